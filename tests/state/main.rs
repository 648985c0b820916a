//! What the compiler, the checker and the command make of state, views, writes in place,
//! conditions and priorities.
//! `tests/conformance/state` runs such plans on each backend.
#![cfg(feature = "cli")]

mod checker;
mod command;
mod conditions;
mod inspecting;
#[path = "../mix/mod.rs"]
mod mix;
mod ordering;
mod priorities;
mod refusals;

use streamplan::Policy;

const POLICIES: [Policy; 5] =
    [Policy::Single, Policy::PerBackend, Policy::Dfs, Policy::Minimal, Policy::Auto];

fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots/state"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}
