//! Orders an iteration after the last one that used its slot.

use super::{EventId, Slots};
use crate::program::{Backend, Program};

pub(super) fn build(program: &Program, last_events: &[EventId], depth: usize) -> Slots {
    // If only the device touches a slot's memory, streams can do the waiting, and the caller can
    // run ahead of the device.
    if program.steps.iter().all(|step| step.backend == Backend::Gpu) {
        Slots { count: depth, host_waits: Vec::new(), stream_waits: last_events.to_vec() }
    } else {
        Slots { count: depth, host_waits: last_events.to_vec(), stream_waits: Vec::new() }
    }
}
