//! The locks, atomics and threads that the pool and the engine are built from.
//!
//! They are the usual ones, except in unit tests. There they can also run under shuttle, which
//! explores the orders in which threads take their steps; see `crate::interleavings`.

#[cfg(test)]
mod explored;
mod plain;

#[cfg(test)]
pub(crate) use explored::*;
#[cfg(not(test))]
pub(crate) use plain::*;

/// How often a thread polls in a spin of this many rounds. Further rounds show an exploration
/// nothing new.
#[inline]
pub(crate) fn spin_rounds(rounds: u32) -> u32 {
    if is_exploring() { 1 } else { rounds }
}
