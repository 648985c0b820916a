//! Counts the PTX instructions that the built-in kernels execute for each byte that they move, on
//! the test driver. These are counts, not times; see docs/performance.md.

mod counting;
#[path = "../../tests/driver/mod.rs"]
mod driver;
#[path = "../gpu/kernel_cases.rs"]
mod kernel_cases;

use counting::{Counts, budget, count};
use fastrand::Rng;
use kernel_cases::Case;
use streamplan::{BoxError, DType};

const USAGE: &str = "usage: instructions [--random COUNT]";

fn random_shape(rng: &mut Rng) -> Vec<usize> {
    const SIZES: [usize; 16] = [2, 3, 4, 5, 7, 8, 12, 16, 32, 49, 64, 100, 224, 299, 768, 1000];
    loop {
        let shape: Vec<usize> = (0..rng.usize(2..=4)).map(|_| SIZES[rng.usize(..16)]).collect();
        if (200_000..1_000_000).contains(&shape.iter().product::<usize>()) {
            return shape;
        }
    }
}

/// A broadcast, transpose, concat or reduction, of any shape along any axes.
fn random_case(rng: &mut Rng) -> Case {
    let (shape, dtype) = (random_shape(rng), [DType::F32, DType::F16, DType::U8][rng.usize(..3)]);
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    rng.shuffle(&mut axes);
    let some_axes = &axes[..rng.usize(1..axes.len())];
    let mut thin = shape.clone();
    let (op, params, shapes): (_, _, &[&[usize]]) = match rng.u8(..5) {
        0 => {
            some_axes.iter().for_each(|&axis| thin[axis] = 1);
            ("add", String::new(), &[&shape, &thin])
        }
        1 => {
            thin[axes[0]] = 1;
            ("concat", format!("axis: {}", axes[0]), &[&shape, &thin])
        }
        2 => ("transpose", format!("axes: {axes:?}"), &[&shape]),
        3 => ("mean", format!("axes: {some_axes:?}"), &[&shape]),
        _ => ("max", format!("axes: {some_axes:?}"), &[&shape]),
    };
    Case::new(&format!("{op}({params}) of {shapes:?}"), op, &params, dtype, shapes)
}

fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let cases = match &arguments[..] {
        [] => kernel_cases::all(2, [375, 500]),
        [flag, count] if flag == "--random" => {
            (0..count.parse()?).map(|seed| random_case(&mut Rng::with_seed(seed))).collect()
        }
        _ => return Err(USAGE.into()),
    };
    println!("PTX instructions for each byte moved. COUNTS on the test driver, NOT TIMES.");
    println!("threads   warps  target  case");
    let mut missed = 0;
    for case in &cases {
        let Counts { of_threads, of_warps } = count(case)?;
        let target = budget(case);
        let verdict = if of_threads > target { "  MISSED" } else { "" };
        missed += usize::from(of_threads > target);
        println!("{of_threads:7.1} {of_warps:7.1} {target:7}  {}{verdict}", case.name);
    }
    println!("{} of {} cases are within their target", cases.len() - missed, cases.len());
    Ok(())
}
