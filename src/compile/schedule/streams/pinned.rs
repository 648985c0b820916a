//! Puts steps on the streams that their nodes state.

use crate::{
    compile::schedule::dag::{Streams, stream_count},
    program::{Policy, Program, StreamId},
};

/// The policy has chosen `streams` as if no step were pinned.
pub(in crate::compile::schedule) fn apply(program: &Program, streams: &mut Streams) {
    let Some(highest) = program.steps.iter().filter_map(|step| step.pinned).max() else { return };
    // The other policies promise their numbers.
    if matches!(program.settings.policy, Policy::Auto | Policy::Minimal) {
        follow_pins(program, streams, highest);
    }
    for (stream, step) in streams.iter_mut().zip(&program.steps) {
        *stream = step.pinned.or(*stream);
    }
    close_gaps_above(streams, highest);
}

/// Renumbers whole streams after their first pinned step, so that its neighbours stay with it.
fn follow_pins(program: &Program, streams: &mut Streams, highest: StreamId) {
    let mut numbers = vec![None; stream_count(streams)];
    let mut is_taken = vec![false; numbers.len() + highest.index() + 1];
    for (stream, step) in streams.iter().zip(&program.steps) {
        if let (Some(stream), Some(pin)) = (stream, step.pinned)
            && numbers[stream.index()].is_none()
            && !is_taken[pin.index()]
        {
            (numbers[stream.index()], is_taken[pin.index()]) = (Some(pin), true);
        }
    }
    let mut free = (0..is_taken.len()).filter(|&number| !is_taken[number]).map(StreamId::new);
    for number in numbers.iter_mut().filter(|number| number.is_none()) {
        *number = free.next();
    }
    for stream in streams.iter_mut() {
        *stream = stream.and_then(|old| numbers[old.index()]);
    }
}

/// A stream may have lost all its steps to pins.
fn close_gaps_above(streams: &mut Streams, highest: StreamId) {
    let mut above: Vec<StreamId> = streams.iter().flatten().copied().collect();
    above.retain(|&stream| stream > highest);
    above.sort_unstable();
    above.dedup();
    for stream in streams.iter_mut().flatten() {
        if let Ok(position) = above.binary_search(stream) {
            *stream = StreamId::new(highest.index() + 1 + position);
        }
    }
}
