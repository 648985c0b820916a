//! One suite for every backend: the CPU, the test driver and, with `--ignored gpu::`, a real GPU.
//!
//! `STREAMPLAN_TEST_POLICY`, `STREAMPLAN_TEST_ALIGNMENT`, `STREAMPLAN_TEST_REPLAY` and
//! `STREAMPLAN_TEST_IN_FLIGHT` vary how the cases compile and run, unless a case chooses for itself.
#![cfg(feature = "runtime")]

/// Makes three tests of each case, which is a `fn(Target)`. After `on CUDA:`, it leaves out the CPU.
macro_rules! conformance {
    ($($case:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $case() {
                super::$case(streamplan::Target::Cpu);
            })*
        }

        conformance!(on CUDA: $($case),*);
    };
    (on CUDA: $($case:ident),* $(,)?) => {
        mod test_driver {
            $(#[test]
            fn $case() {
                crate::on_test_driver(stringify!($case), super::$case);
            })*
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $case() {
                crate::on_gpu(super::$case);
            })*
        }
    };
}

mod algebra;
mod alignment;
mod conditions;
mod decoder;
mod dimensions;
#[path = "../driver/mod.rs"]
mod driver;
mod epochs;
mod fusion;
mod graphs;
mod images;
mod layout;
mod live;
#[path = "../llama/mod.rs"]
mod llama;
#[path = "../mix/mod.rs"]
mod mix;
mod neighbours;
mod operators;
mod random;
mod running;
mod scopes;
mod state;
mod tensors;
mod version1;
mod weights;

use std::{
    fmt::Debug,
    str::FromStr,
    sync::{LazyLock, Mutex},
};

use streamplan::{CompileOptions, Plan, Runtime, RuntimeBuilder, Target};

fn on_test_driver(name: &str, case: fn(Target)) {
    let seed =
        name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let session = driver::Session::new(seed % 1_000_000);
    case(Target::Cuda(0));
    session.assert_clean();
}

fn on_gpu(case: fn(Target)) {
    // Making the context anew for each runtime would take most of a second.
    // Its lock also keeps apart the cases that capture and those that synchronize the context.
    static KEEPS_CONTEXT: LazyLock<Mutex<Runtime>> = LazyLock::new(|| {
        let plan = mix::chain(&[streamplan::Backend::Gpu]).compile(&options()).unwrap();
        mix::bind(builder(&plan, Target::Cuda(0))).build().unwrap().into()
    });
    let _alone = KEEPS_CONTEXT.lock();
    case(Target::Cuda(0));
}

fn setting<T: FromStr<Err: Debug>>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

/// The options that a case starts from.
fn options() -> CompileOptions {
    let policy = setting("STREAMPLAN_TEST_POLICY").unwrap_or_default();
    let options = CompileOptions::new().policy(policy);
    setting("STREAMPLAN_TEST_ALIGNMENT").into_iter().fold(options, CompileOptions::alignment)
}

/// The builder that a case starts from.
fn builder(plan: &Plan, target: Target) -> RuntimeBuilder {
    let builder = Runtime::builder(plan)
        .target(target)
        .replay(setting("STREAMPLAN_TEST_REPLAY").unwrap_or(true));
    setting("STREAMPLAN_TEST_IN_FLIGHT").into_iter().fold(builder, RuntimeBuilder::in_flight)
}
