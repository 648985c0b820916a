//! Ways to look at a plan. They read the plan alone, so they hold for a loaded one too.

mod diff;
mod explain;
mod json;
mod lifetimes;
mod listing;
mod nodes;
mod packing;
mod picture;
mod relations;
mod report;
mod words;

pub use diff::Diff;
pub use listing::Listing;
pub use report::Report;
