//! Creates a plan's streams, each with the priority of its most urgent step.

use crate::{
    Error, ErrorKind, Result, cuda::Stream, limits, program::Program, runtime::memory::Gpu,
};

pub(super) fn open(gpu: &Gpu, program: &Program) -> Result<Vec<Stream>> {
    if program.streams as usize > limits::STREAMS {
        let (streams, limit) = (program.streams, limits::STREAMS);
        let message = format!(
            "the plan has {streams} streams, and at most {limit} can run: compile it with `--max-streams`"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let mut priorities = vec![None; program.streams as usize];
    for step in &program.steps {
        if let Some(stream) = step.stream {
            priorities[stream.index()] = priorities[stream.index()].max(Some(step.priority()));
        }
    }
    // CUDA has no priority below its default, so the lowest gets that, and the others rank above it.
    let mut ranked: Vec<i8> = priorities.iter().flatten().copied().chain([0]).collect();
    ranked.sort_unstable();
    ranked.dedup();
    let available = if ranked.len() > 1 { Stream::higher_priorities()? } else { 0 };
    let merged_with_lowest = (ranked.len() - 1).saturating_sub(available);
    let level = |priority: Option<i8>| {
        let rank = priority.map_or(0, |own| ranked.partition_point(|&other| other < own));
        rank.saturating_sub(merged_with_lowest)
    };
    priorities.into_iter().map(|priority| Stream::raised(&gpu.context, level(priority))).collect()
}
