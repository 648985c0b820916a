//! Staying awake for a moment, in case more work comes.

use std::{
    hint::spin_loop,
    time::{Duration, Instant},
};

use crate::sync;

/// How long an idle thread stays awake: about what it would cost to sleep and be woken.
pub(crate) const LINGER: Duration = Duration::from_micros(50);

/// Spins until `ready`, for at most [`LINGER`].
pub(crate) fn linger_until(ready: impl Fn() -> bool) {
    let mut deadline = None;
    loop {
        for _ in 0..sync::spin_rounds(32) {
            if ready() {
                return;
            }
            spin_loop();
        }
        let now = Instant::now();
        if now >= *deadline.get_or_insert(now + LINGER) || sync::is_exploring() {
            return;
        }
    }
}
