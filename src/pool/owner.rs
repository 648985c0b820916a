//! Whose work a thread is doing.
//!
//! A thread that runs a step has that step's iteration as its owner. So has a loop that it opens,
//! and each helper for as long as it is in that loop. A thread's own loops have no owner.

use std::{cell::Cell, num::NonZeroU64};

use crate::sync;

/// Unique in the process.
pub(crate) type RuntimeId = NonZeroU64;

/// One iteration of one runtime.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub runtime: RuntimeId,
    /// Counts the iterations that the runtime has started.
    pub sequence: u64,
    /// Whether the step yields to more urgent ones, so that its loops leave them a thread.
    pub is_deferred: bool,
}

sync::per_thread! {
    static OWNER: Cell<Option<Owner>> = const { Cell::new(None) };
}

impl Owner {
    #[inline]
    pub fn of_this_thread() -> Option<Self> {
        OWNER.with(Cell::get)
    }

    /// Makes `owner` this thread's while `work` runs, which must not unwind.
    #[inline]
    pub fn during<T>(owner: Option<Self>, work: impl FnOnce() -> T) -> T {
        let previous = OWNER.with(|current| current.replace(owner));
        let result = work();
        OWNER.with(|current| current.set(previous));
        result
    }

    /// Whether `other` is this iteration, or an earlier one of the same runtime.
    pub(super) fn covers(self, other: Option<Self>) -> bool {
        other.is_some_and(|other| other.runtime == self.runtime && other.sequence <= self.sequence)
    }
}
