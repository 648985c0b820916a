//! Random graphs of what can be fused, with some of what cannot in between.

use fastrand::Rng;
use streamplan::DType::{self, *};

/// In a shape, the named dimension, which is at most 8.
pub const ROWS: usize = usize::MAX;

const TYPES: [DType; 12] = [Bool, I8, U8, I16, U16, I32, U32, I64, F16, BF16, F32, F64];
const OF_FLOATS: [&str; 13] = [
    "gelu", "floor", "ceil", "round", "sqrt", "exp", "log", "tanh", "sigmoid", "rsqrt", "erf",
    "sin", "cos",
];
const ARITHMETIC: [&str; 9] =
    ["add", "add", "sub", "mul", "mul", "div", "minimum", "maximum", "pow"];
const COMPARISONS: [&str; 6] =
    ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Elementwise,
    Products,
    Reductions,
}

pub struct Case {
    pub seed: u64,
    pub kind: Kind,
    pub text: String,
    pub inputs: Vec<Value>,
    pub outputs: Vec<String>,
}

pub type Value = (String, DType, Vec<usize>);

struct Maker {
    rng: Rng,
    /// What casts and new inputs choose from.
    types: &'static [DType],
    inputs: Vec<Value>,
    values: Vec<Value>,
    nodes: Vec<String>,
    unread: Vec<String>,
}

fn written(shape: &[usize]) -> String {
    format!("{shape:?}").replace(&ROWS.to_string(), "\"rows\"")
}

impl Maker {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn input(&mut self, dtype: DType, shape: &[usize]) -> Value {
        self.inputs.push((format!("in{}", self.inputs.len()), dtype, shape.to_vec()));
        self.inputs[self.inputs.len() - 1].clone()
    }

    fn node(
        &mut self,
        op: &str,
        inputs: &[&Value],
        params: &str,
        dtype: DType,
        shape: &[usize],
    ) -> Value {
        let (name, count) = (format!("n{}", self.nodes.len()), self.nodes.len());
        let inputs: Vec<&String> = inputs.iter().map(|value| &value.0).collect();
        let mut more =
            if params.is_empty() { String::new() } else { format!("params: ({params}), ") };
        if count > 0 && self.rng.u8(..16) == 0 {
            more += &format!("after: [\"n{}\"]", self.rng.usize(..count));
        }
        self.nodes.push(format!(
            "(name: {name:?}, op: {op:?}, backend: Gpu, inputs: {inputs:?}, {more}),\n"
        ));
        self.unread.retain(|name| !inputs.contains(&name));
        self.unread.push(name.clone());
        self.values.push((name, dtype, shape.to_vec()));
        self.values[self.values.len() - 1].clone()
    }

    /// A value of `dtype` that broadcasts to `shape`.
    fn partner(&mut self, dtype: DType, shape: &[usize]) -> Value {
        let fits = |(_, own, axes): &&Value| {
            let mut pairs = axes.iter().rev().zip(shape.iter().rev());
            *own == dtype && axes.len() <= shape.len() && pairs.all(|(a, b)| a == b || *a == 1)
        };
        let known: Vec<Value> = self.values.iter().filter(fits).cloned().collect();
        if !known.is_empty() && self.rng.u8(..3) > 0 {
            return self.pick(&known);
        }
        let skipped = if self.rng.bool() { 0 } else { self.rng.usize(..=shape.len()) };
        let thin = shape[skipped..].iter().map(|&it| if self.rng.u8(..4) == 0 { 1 } else { it });
        let thin: Vec<usize> = thin.collect();
        let input = self.input(dtype, &thin);
        match self.rng.u8(..6) {
            0 => self.arithmetic(&input),
            1 => self.rearrange(&input, true),
            _ => input,
        }
    }

    /// A node that keeps the type and shape of `x`.
    fn arithmetic(&mut self, x: &Value) -> Value {
        let (_, dtype, shape) = x;
        let is_float = matches!(dtype, F16 | BF16 | F32 | F64);
        let scalar = if is_float { "0.3" } else { "3" };
        let (op, params) = match self.rng.u8(..8) {
            0 | 1 if *dtype == Bool => ("not", String::new()),
            2 if *dtype == Bool => {
                (self.pick(&["and", "or", "xor"]), format!("scalar: {}", self.rng.bool()))
            }
            0 if is_float => (self.pick(&OF_FLOATS), String::new()),
            0 | 1 => (self.pick(&["neg", "abs", "relu"]), String::new()),
            2 => self
                .pick(&[("clamp", format!("min: {scalar}")), ("clamp", format!("max: {scalar}"))]),
            3 if *dtype != Bool => (self.pick(&ARITHMETIC), format!("scalar: {scalar}")),
            4 if *dtype != Bool => {
                (self.pick(&["sub", "div", "pow"]), format!("scalar: {scalar}, scalar_first: true"))
            }
            _ => {
                let op = self.pick(if *dtype == Bool {
                    &["and", "or", "xor", "minimum"]
                } else {
                    &ARITHMETIC
                });
                let other = self.partner(*dtype, shape);
                let operands = if self.rng.bool() { [x, &other] } else { [&other, x] };
                return self.node(op, &operands, "", *dtype, shape);
            }
        };
        self.node(op, &[x], &params, *dtype, shape)
    }

    fn change_type(&mut self, x: &Value) -> Value {
        let (_, dtype, shape) = x;
        let to = self.pick(self.types);
        if self.rng.bool() {
            return self.node("cast", &[x], &format!("dtype: \"{to}\""), to, shape);
        }
        if *dtype != Bool {
            let (op, other) = (self.pick(&COMPARISONS), self.partner(*dtype, shape));
            return match self.rng.bool() {
                true => self.node(op, &[x, &other], "", Bool, shape),
                false => self.node(op, &[x], "scalar: 1", Bool, shape),
            };
        }
        let [first, second] = [(); 2].map(|()| self.partner(to, shape));
        match self.rng.u8(..4) {
            0 => self.node(
                "where",
                &[x],
                &format!("if_true: 1, if_false: 0, dtype: \"{to}\""),
                to,
                shape,
            ),
            1 => self.node("where", &[x, &first], "if_true: 1", to, shape),
            _ => self.node("where", &[x, &first, &second], "", to, shape),
        }
    }

    fn rearrange(&mut self, x: &Value, keeps_shape: bool) -> Value {
        let (dtype, mut shape) = (x.1, x.2.clone());
        if shape.is_empty() {
            return x.clone();
        }
        let (axis, other) = (self.rng.usize(..shape.len()), self.rng.usize(..shape.len()));
        let (op, params) = match if keeps_shape { 0 } else { self.rng.u8(..5) } {
            0 | 1 if shape[axis] == ROWS => return x.clone(),
            0 => ("slice", format!("axis: {axis}, step: -1")),
            1 => {
                shape[axis] /= 2;
                (
                    "slice",
                    format!(
                        "axis: {axis}, {}",
                        self.pick(&["start: 1, step: 2", "start: -2, step: -2"])
                    ),
                )
            }
            2 => {
                let mut axes: Vec<usize> = (0..shape.len()).collect();
                axes.swap(axis, other);
                shape.swap(axis, other);
                ("transpose", format!("axes: {axes:?}"))
            }
            _ => {
                shape.swap(axis, other);
                ("reshape", format!("shape: {}", written(&shape)))
            }
        };
        self.node(op, &[x], &params, dtype, &shape)
    }

    fn recent(&mut self) -> Value {
        let recent = self.values[self.values.len().saturating_sub(3)..].to_vec();
        self.pick(&recent)
    }

    fn elementwise(&mut self, count: usize) {
        for _ in 0..count {
            let x = self.recent();
            match self.rng.u8(..8) {
                0 | 1 => self.change_type(&x),
                2 => self.rearrange(&x, false),
                _ => self.arithmetic(&x),
            };
        }
    }

    /// Two states like `x`, which may each be made from the other. Returns their rows.
    fn states(&mut self, x: &Value) -> String {
        let (_, dtype, shape) = x;
        let states = ["s0", "s1"].map(|name| (name.to_owned(), *dtype, shape.clone()));
        self.values.extend(states.clone());
        let mut rows = String::new();
        for state in &states {
            let op = if *dtype == Bool { "xor" } else { "add" };
            let mut next = self.node(op, &[state, x], "", *dtype, shape);
            if self.rng.bool() {
                next = self.arithmetic(&next);
            }
            let (name, shape, next) = (&state.0, written(shape), next.0);
            rows += &format!(
                "(name: {name:?}, dtype: {dtype}, shape: {shape}, device: Gpu, next: {next:?}),"
            );
        }
        rows
    }

    /// Writes over a value that other nodes read.
    fn overwrite(&mut self, x: &Value) {
        let (_, dtype, shape) = x;
        let old = self.arithmetic(x);
        let (before, row) = (self.arithmetic(&old), self.input(*dtype, &shape[1..]));
        let zero = ("zero".to_owned(), I64, Vec::new());
        self.values.retain(|value| value.0 != old.0);
        let new = self.node("update", &[&old, &row, &zero], "", *dtype, shape);
        self.node("maximum", &[&before, &new], "", *dtype, shape);
    }

    fn products(&mut self) {
        let (rows, depth) =
            (self.pick(&[&[][..], &[1], &[ROWS], &[2, 3]]), self.pick(&[5, 64, 200]));
        let (x, dtype) =
            (self.input(F32, &[rows, &[depth]].concat()), self.pick(&[F32, F16, BF16]));
        let is_transposed = self.rng.bool();
        for _ in 0..self.rng.usize(1..6) {
            let columns = self.pick(&[1, 7, 40]);
            let w =
                self.input(dtype, &if is_transposed { [columns, depth] } else { [depth, columns] });
            let params = format!("transpose_b: {is_transposed}, scale: 0.7");
            let mut y = self.node("matmul", &[&x, &w], &params, F32, &[rows, &[columns]].concat());
            for _ in 0..self.rng.usize(..4) {
                y = self.arithmetic(&y);
            }
        }
    }

    fn reduction(&mut self) {
        let shape =
            self.pick(&[&[ROWS, 7][..], &[3, 1000], &[2, 70, 3], &[ROWS, 4, 33], &[9001], &[4, 0]]);
        let dtype = self.pick(&[F32, F32, F16, U8]);
        let mut x = self.input(dtype, shape);
        if dtype != F32 {
            x = self.node("cast", &[&x], "dtype: \"F32\"", F32, shape);
        }
        for _ in 0..self.rng.usize(1..4) {
            x = self.arithmetic(&x);
        }
        let first = self.rng.usize(..shape.len());
        let axes = first..self.rng.usize(first..shape.len()) + 1;
        let may_be_empty = shape[axes.clone()].iter().any(|&it| it == 0 || it == ROWS);
        let op =
            self.pick(if may_be_empty { &["sum", "mean"] } else { &["sum", "mean", "min", "max"] });
        let kept = [&shape[..axes.start], &shape[axes.end..]].concat();
        self.node(op, &[&x], &format!("axes: {:?}", axes.collect::<Vec<_>>()), F32, &kept);
        self.values.clear();
    }
}

impl Case {
    pub fn new(seed: u64, kind: Kind) -> Self {
        let types = [&TYPES[..], &[F32, F32, F16, BF16, Bool]][seed as usize % 2];
        let rng = Rng::with_seed(seed);
        let mut maker =
            Maker { rng, types, inputs: vec![], values: vec![], nodes: vec![], unread: vec![] };
        let mut states = String::new();
        match kind {
            Kind::Elementwise => {
                let shapes =
                    [&[ROWS, 6][..], &[2, ROWS, 8], &[3, 4, 5], &[4, 8], &[2, 301], &[2, 0, 3]];
                let (dtype, shape) = (maker.pick(types), maker.pick(&shapes));
                let x = maker.input(dtype, shape);
                maker.values.push(x.clone());
                maker.elementwise(6);
                if !shape.contains(&ROWS) {
                    states = maker.states(&x);
                    maker.overwrite(&x);
                }
                maker.elementwise(seed as usize % 30);
            }
            Kind::Products => maker.products(),
            Kind::Reductions => (0..2).for_each(|_| maker.reduction()),
        }
        let Maker { mut rng, inputs, values, nodes, unread: mut outputs, .. } = maker;
        for (name, ..) in values {
            if name.starts_with('n') && !outputs.contains(&name) && rng.u8(..6) == 0 {
                outputs.push(name);
            }
        }
        let declare = |(name, dtype, shape): &Value| {
            format!("(name: {name:?}, dtype: {dtype}, shape: {}),\n", written(shape))
        };
        let text = format!(
            "Graph(dims: [(name: \"rows\", max: 8)], inputs: [{}], state: [{states}],
             constants: [(name: \"zero\", dtype: I64, values: 0)], nodes: [{}], outputs: {outputs:?})",
            inputs.iter().map(declare).collect::<String>(),
            nodes.concat(),
        );
        Self { seed, kind, text, inputs, outputs }
    }
}
