//! Offsets in the arenas.
//!
//! Two tensors may share bytes only if every use of one finishes before the other's writer
//! starts, in the order that the plan enforces.

mod blocks;
mod conflicts;
mod happens_before;
mod pack;
mod placement;
mod slots;
mod squeeze;

use happens_before::HappensBefore;
use placement::Placement;
pub(super) use placement::total;
pub(super) use squeeze::squeeze;

use super::sweep::Sweep;
use crate::program::Program;

/// Fills in the offsets and the arenas' sizes, adding no order to that of `sweep`.
pub(super) fn place(program: &mut Program, sweep: &Sweep) {
    Placement::new(program, HappensBefore { sweep, window: usize::MAX }).store(program);
}
