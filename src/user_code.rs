//! Calls the user's code without letting it unwind into ours.
//!
//! Operators are not the only such code. So are the `Display` and `Drop` of their errors, the
//! `Drop` of a panic's payload, and the logger. If one of them unwound, a task would never finish,
//! or a loop would end while other threads still borrow from it.
//!
//! Such code may also block, or call back into this crate. So call it with no lock held that the
//! public API can take.

use std::{
    any::Any,
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Dropping a payload may panic with another. After this many, the next is leaked.
const MOST_PAYLOADS: usize = 4;

/// Runs `work`, and returns the message of its panic, if any.
#[inline]
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(into_message)
}

#[cold]
fn into_message(payload: Box<dyn Any + Send>) -> String {
    let message = if let Some(text) = payload.downcast_ref::<String>() {
        text.clone()
    } else {
        payload.downcast_ref::<&str>().copied().unwrap_or("no message").to_owned()
    };
    discard(payload);
    message
}

/// Drops `value`. A panic is seen by the panic hook, and goes no further.
pub(crate) fn discard<T>(value: T) {
    let mut outcome = catch_unwind(AssertUnwindSafe(|| drop(value)));
    for _ in 0..MOST_PAYLOADS {
        let Err(payload) = outcome else { return };
        outcome = catch_unwind(AssertUnwindSafe(|| drop(payload)));
    }
    std::mem::forget(outcome);
}

/// A value of the user's that is [discarded](discard), wherever it comes to be dropped.
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes the value")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}

/// Logs as `log::log!` does, and outlives a logger that panics: `guarded_log!(Warn, "{cause}")`.
#[cfg(feature = "runtime")]
macro_rules! guarded_log {
    ($level:ident, $($message:tt)+) => {{
        let _ = $crate::user_code::catch(|| log::log!(log::Level::$level, $($message)+));
    }};
}

#[cfg(feature = "runtime")]
pub(crate) use guarded_log;
