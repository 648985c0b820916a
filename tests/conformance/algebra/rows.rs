//! `softmax`, the norms, `gelu`, `argmax` and `argmin`.

use fastrand::Rng;
use streamplan::{
    DType::{self, BF16, F16, F32, F64, I32, I64, U8},
    Inputs, Target,
};

use super::cases::{Case, FLOATS, check, filled, random_shape, rows_along};
use crate::tensors::arrays::{Array, Number, compile};

pub fn softmax(row: &[f64]) -> Vec<f64> {
    if row.iter().all(|&it| it == f64::NEG_INFINITY) {
        return vec![0.0; row.len()];
    }
    let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = row.iter().map(|it| (it - peak).exp()).sum();
    row.iter().map(|it| (it - peak).exp() / sum).collect()
}

pub fn normalized(row: &[f64], centred: bool, epsilon: f64) -> Vec<f64> {
    let length = row.len() as f64;
    let mean = if centred { row.iter().sum::<f64>() / length } else { 0.0 };
    let variance = row.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / length;
    row.iter().map(|it| (it - mean) / (variance + epsilon).sqrt()).collect()
}

/// Random shapes and axes, and then some for the largest teams and for the most rows.
fn shapes_and_axes(rng: &mut Rng) -> Vec<(Vec<usize>, usize)> {
    let mut all = Vec::new();
    for rank in (1..=4).cycle().take(60) {
        let axis = if rng.bool() { rank - 1 } else { rng.usize(..rank) };
        all.push((random_shape(rng, rank, 2500), axis));
    }
    all.extend([(vec![3, 4500], 1), (vec![3, 4100], 0), (vec![2, 1100, 2], 1), (vec![4100, 2], 1)]);
    all
}

fn softmax_case(x: Array, axis: usize, causal: bool) -> Case {
    let (values, rank) = (x.reals(), x.shape.len());
    let mask_rows = if causal && rank > 1 { x.shape[rank - 2] } else { 1 };
    let mut wanted = vec![0.0; values.len()];
    for (row, places) in rows_along(&x.shape, axis).into_iter().enumerate() {
        let seen = (row % mask_rows + 1 + places.len()).saturating_sub(mask_rows);
        let scores: Vec<f64> = places[..seen].iter().map(|&place| values[place]).collect();
        for (place, odds) in places.into_iter().zip(softmax(&scores)) {
            wanted[place] = odds;
        }
    }
    let params = format!("axis: {}, causal: {causal}", axis as i64 - rank as i64);
    let wanted = Array::new(x.dtype, &x.shape, wanted);
    Case { op: "softmax", params, inputs: vec![x], wanted, magnitude: Some(0.0) }
}

fn softmax_is_stable_along_any_axis(target: Target) {
    let (rng, mut cases) = (&mut Rng::with_seed(1), Vec::new());
    for (shape, axis) in shapes_and_axes(rng) {
        let (dtype, offset) =
            (rng.choice(FLOATS).unwrap(), rng.choice([0.0, 900.0, -900.0]).unwrap());
        let score = || if rng.u8(..6) == 0 { f64::NEG_INFINITY } else { offset + rng.f64() * 8.0 };
        let x = filled(dtype, &shape, score);
        cases.push(softmax_case(x, axis, axis + 1 == shape.len() && rng.bool()));
    }
    // A NaN spoils its own row, unless the mask hides it.
    let x = Array::new(F32, &[3, 3], [1.0, f64::NAN, 3.0, f64::NAN, 1.0, 2.0, 1.0, 2.0, 3.0]);
    cases.extend([false, true].map(|causal| softmax_case(x.clone(), 1, causal)));
    let x = Array::new(F32, &[2, 2], [f64::NAN, f64::NAN, f64::NEG_INFINITY, f64::NAN]);
    cases.push(softmax_case(x, 1, false));
    check(target, &cases);
}

fn gelu_weighs_by_the_normal_distribution(target: Target) {
    /// By the series `1/2 + density(x) (x + x^3/3 + x^5/15 + ..)`.
    fn share_below(x: f64) -> f64 {
        let (mut term, mut sum) = (x, 0.0);
        for odd in (3..300).step_by(2) {
            (sum, term) = (sum + term, term * x * x / f64::from(odd));
        }
        0.5 + sum * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
    }
    let (rng, mut cases) = (&mut Rng::with_seed(5), Vec::new());
    for dtype in FLOATS {
        let x = filled(dtype, &[1001], || rng.f64() * 14.0 - 7.0);
        let wanted = Array::new(dtype, &x.shape, x.reals().iter().map(|&x| x * share_below(x)));
        let magnitude = Some(if dtype == F64 { 8.0 } else { 0.1 });
        cases.push(Case { op: "gelu", params: String::new(), inputs: vec![x], wanted, magnitude });

        let x =
            Array::new(dtype, &[6], [0.0, 64.0, -64.0, f64::INFINITY, -f64::INFINITY, f64::NAN]);
        let wanted = Array::new(dtype, &[6], [0.0, 64.0, 0.0, f64::INFINITY, 0.0, f64::NAN]);
        let (inputs, magnitude) = (vec![x], None);
        cases.push(Case { op: "gelu", params: String::new(), inputs, wanted, magnitude });
    }
    check(target, &cases);
}

fn rows_are_normalized(target: Target) {
    let (rng, mut cases) = (&mut Rng::with_seed(2), Vec::new());
    for (shape, axis) in shapes_and_axes(rng) {
        let (dtype, centred) = (rng.choice(FLOATS).unwrap(), rng.bool());
        let mut inputs = vec![filled(dtype, &shape, || rng.f64() * 4.0 - 1.0)];
        for _ in 0..rng.usize(..=1 + usize::from(centred)) {
            let dtype = if dtype == F64 { F64 } else { rng.choice([F16, BF16, F32]).unwrap() };
            let shape = [&vec![1; rng.usize(..2)], &shape[axis..]].concat();
            inputs.push(filled(dtype, &shape, || rng.f64() * 2.0 - 1.0));
        }
        let (epsilon, given) = rng.choice([(1e-5, ""), (0.5, "epsilon: 0.5")]).unwrap();
        let mut wanted = Vec::new();
        for row in inputs[0].reals().chunks(shape[axis..].iter().product::<usize>().max(1)) {
            for (i, value) in normalized(row, centred, epsilon).into_iter().enumerate() {
                let of = |input: usize| inputs.get(input).map(|it| it.values[i].real());
                wanted.push(value * of(1).unwrap_or(1.0) + of(2).unwrap_or(0.0));
            }
        }
        cases.push(Case {
            op: if centred { "layer_norm" } else { "rms_norm" },
            params: format!("axis: {axis}, {given}"),
            inputs,
            wanted: Array::new(dtype, &shape, wanted),
            magnitude: Some(1.0),
        });
    }
    // The mean of the squares, less the square of the mean, would lose this variance.
    let mut rows = vec![[10_001.0, 9_999.0].repeat(50)];
    // An error in the mean of these would be divided by the root of epsilon.
    rows.extend([100.1f32, 1000.1, 1_000_000.1].map(|value| vec![value.into(); 768]));
    for row in rows {
        cases.push(Case {
            op: "layer_norm",
            params: String::new(),
            wanted: Array::new(F32, &[row.len()], normalized(&row, true, 1e-5)),
            inputs: vec![Array::new(F32, &[row.len()], row)],
            magnitude: Some(1.0),
        });
    }
    check(target, &cases);
}

fn search_case(x: Array, axis: usize, [is_minimum, last, keep_dims]: [bool; 3]) -> Case {
    let beats = |a: Number, b: Number| match (a, b) {
        (Number::Whole(a), Number::Whole(b)) => a != b && (a < b) == is_minimum,
        _ if a.real().is_nan() => !b.real().is_nan(),
        _ if is_minimum => a.real() < b.real(),
        _ => a.real() > b.real(),
    };
    let mut found = Vec::new();
    for places in rows_along(&x.shape, axis) {
        let mut best = 0;
        for (i, &place) in places.iter().enumerate() {
            let (own, other) = (x.values[place], x.values[places[best]]);
            if beats(own, other) || (last && !beats(other, own)) {
                best = i;
            }
        }
        found.push(best as f64);
    }
    let mut shape = x.shape.clone();
    shape.splice(axis..=axis, keep_dims.then_some(1));
    Case {
        op: if is_minimum { "argmin" } else { "argmax" },
        params: format!("axis: {axis}, last: {last}, keep_dims: {keep_dims}"),
        inputs: vec![x],
        wanted: Array::new(I64, &shape, found),
        magnitude: None,
    }
}

fn extremes_are_found(target: Target) {
    const TYPES: [DType; 7] = [U8, I32, I64, F16, BF16, F32, F64];
    let (rng, mut cases) = (&mut Rng::with_seed(3), Vec::new());
    let mut shapes = shapes_and_axes(rng);
    // The device cuts these into parts.
    shapes.extend([(vec![128_000], 0), (vec![2, 16_500], 1), (vec![17_001, 2], 0)]);
    for (shape, axis) in shapes.into_iter().filter(|(shape, axis)| shape[*axis] > 0) {
        let (dtype, spread) =
            (TYPES[cases.len() % TYPES.len()], rng.choice([2, 99, 9999]).unwrap());
        let x = filled(dtype, &shape, || rng.i32(-spread..=spread).into());
        cases.push(search_case(x, axis, [rng.bool(), rng.bool(), rng.bool()]));
    }
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    let special = [
        [0.0, -0.0, 0.0, -0.0],
        [-0.0, 0.0, -0.0, 0.0],
        [infinity, nan, -nan, -infinity],
        [-infinity; 4],
        [infinity; 4],
    ];
    let mut long = filled(F32, &[1500], || rng.f64());
    long.values[600] = Number::Real(nan);
    long.values[1100] = Number::Real(nan);
    let ends = [i64::MIN + 1, i64::MAX - 1, i64::MIN, i64::MAX, 0].map(Number::Whole);
    for flags in [[false; 3], [true, false, false], [false, true, false], [true, true, false]] {
        for dtype in FLOATS {
            cases.push(search_case(Array::new(dtype, &[5, 4], special.concat()), 1, flags));
        }
        cases.push(search_case(long.clone(), 0, flags));
        cases.push(search_case(
            Array { dtype: I64, shape: vec![5], values: ends.into() },
            0,
            flags,
        ));
    }
    check(target, &cases);
}

fn a_named_axis_may_be_short_or_empty(target: Target) {
    let plan = compile(
        r#"(dims: [(name: "n", max: 20000)],
            inputs: [(name: "x", dtype: F32, shape: ["n"])],
            nodes: [
                (name: "a", op: "neg", backend: Gpu, inputs: ["x"]),
                (name: "b", op: "layer_norm", backend: Gpu, inputs: ["a"]),
                (name: "c", op: "softmax", backend: Gpu, inputs: ["b"]),
                (name: "least", op: "argmin", backend: Gpu, inputs: ["c"]),
                (name: "flags", op: "cast", backend: Gpu, inputs: ["x"], params: (dtype: "Bool")),
                (name: "first_true", op: "argmax", backend: Gpu, inputs: ["flags"]),
            ],
            outputs: ["least", "first_true"])"#,
    );
    let mut runtime = crate::builder(&plan, target).build().unwrap();
    for (n, place) in [(20_000, 19_999), (5, 4), (0, -1), (1, 0), (700, 350)] {
        let x: Vec<f32> = (0..n).map(|i| f32::from(i as i64 == place)).collect();
        let outputs = runtime.run(Inputs::new().host("x", &[n], &x)).unwrap();
        for (name, found) in outputs.iter() {
            assert_eq!(found.to_vec::<i64>().unwrap(), [place], "{name} of {n}");
        }
    }
}

conformance![
    softmax_is_stable_along_any_axis,
    rows_are_normalized,
    gelu_weighs_by_the_normal_distribution,
    extremes_are_found,
    a_named_axis_may_be_short_or_empty,
];
