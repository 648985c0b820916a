//! Measures what it costs to involve another thread.

use std::{
    hint::spin_loop,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::median::median;
use crate::{
    Pool, Result,
    pool::{LINGER, Overheads, linger_until},
};

/// Long enough for a worker to stop lingering and for its core to go idle.
const DOZE: Duration = LINGER.saturating_mul(10);

fn microseconds(time: Duration) -> f32 {
    time.as_secs_f32() * 1e6
}

/// Times two threads placed as this pool's are, or `None` if they would share a core.
pub(super) fn measure(pool: &Pool) -> Result<Option<Overheads>> {
    let Some(pair) = pool.pair()? else { return Ok(None) };
    let allowance = Duration::from_millis(60);
    // The first call starts the worker, and is the only one that can fail.
    time_waking(&pair)?;
    let wake_us = median(41, allowance, || time_waking(&pair).unwrap_or(f32::INFINITY));
    let cold_loop_us = median(41, allowance, || time_sharing(&pair, 200, DOZE));
    let warm_loop_us = median(201, allowance, || time_sharing(&pair, 8, Duration::ZERO));
    Ok(Some(Overheads { wake_us, cold_loop_us, warm_loop_us }))
}

fn time_waking(pool: &Pool) -> Result<f32> {
    let (send, receive) = mpsc::channel();
    thread::sleep(DOZE);
    let start = Instant::now();
    pool.spawn(move || _ = send.send(start.elapsed()))?;
    // A caller that hands work over goes on with its own, so this core stays busy.
    linger_until(|| false);
    Ok(receive.recv().map_or(f32::INFINITY, microseconds))
}

/// What a loop that is `serial_us` long on one thread takes on two, beyond half of that.
fn time_sharing(pool: &Pool, serial_us: usize, pause: Duration) -> f32 {
    thread::sleep(pause);
    let start = Instant::now();
    pool.parallel_for(serial_us, |range| {
        let end = Instant::now() + Duration::from_micros(range.len() as u64);
        while Instant::now() < end {
            spin_loop();
        }
    });
    (microseconds(start.elapsed()) - serial_us as f32 / 2.0).max(0.01)
}
