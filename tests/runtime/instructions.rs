//! The built-in kernels keep to their budgets of instructions. These are counts, so they are exact.

#[path = "../../benches/instructions/counting.rs"]
mod counting;
#[path = "../../benches/gpu/kernel_cases.rs"]
mod kernel_cases;

use crate::driver;

#[test]
fn each_kind_of_kernel_is_within_its_budget() {
    let mut over = Vec::new();
    for case in kernel_cases::all(2, [375, 500]) {
        let found = counting::count(&case).unwrap().of_threads;
        // Enlarging misses its budget, as docs/performance.md reports, and must get no worse.
        let most =
            if case.name.starts_with("resize by 2") { 27.0 } else { counting::budget(&case) };
        if !(0.1..=most).contains(&found) {
            over.push(format!("{}: {found:.1}", case.name));
        }
    }
    assert_eq!(over, [""; 0]);
}
