//! Repeating a measurement.

use std::time::{Duration, Instant};

/// The median of up to `most` samples: fewer, but at least three, once `allowance` has passed.
pub(super) fn median(most: usize, allowance: Duration, mut sample: impl FnMut() -> f32) -> f32 {
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < 3 || (samples.len() < most && start.elapsed() < allowance) {
        samples.push(sample());
    }
    samples.sort_by(f32::total_cmp);
    samples[samples.len() / 2]
}
