//! Small graphs that use every operator between them, and plans of those.

use fastrand::Rng;
use streamplan::{CompileOptions, ErrorKind, Graph, Plan, Policy};

pub const GRAPHS: &[&str] = &[
    include_str!("seeds/algebra.ron"),
    include_str!("seeds/binary.ron"),
    include_str!("seeds/blocks.ron"),
    include_str!("seeds/conditions.ron"),
    include_str!("seeds/dense.ron"),
    include_str!("seeds/external.ron"),
    include_str!("seeds/fusion.ron"),
    include_str!("seeds/layout.ron"),
    include_str!("seeds/masks.ron"),
    include_str!("seeds/ragged.ron"),
    include_str!("seeds/random.ron"),
    include_str!("seeds/recipes.ron"),
    include_str!("seeds/skipping.ron"),
    include_str!("seeds/state.ron"),
    include_str!("seeds/training.ron"),
    include_str!("seeds/unary.ron"),
];

/// Compiles under random options, if the text is a graph and they can be met.
pub fn compile(text: &str, random: &mut Rng) -> Option<Plan> {
    use Policy::*;
    let policy = random.choice([Single, PerBackend, Dfs, Minimal, Auto])?;
    let options = CompileOptions::new().policy(policy).fusion(random.bool());
    let options = match random.usize(..8) {
        0 => options.max_streams(random.usize(1..4)),
        1 => options.max_memory(random.u64(..1 << 16)),
        _ => options,
    };
    let outcome = Graph::parse(text).ok()?.compile(&options);
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Plan, "{error}")).ok()
}
