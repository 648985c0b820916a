//! A plan's figures, each beside what it is measured against.

use std::{collections::BTreeSet, fmt};

use bytesize::ByteSize;

use super::{
    lifetimes,
    packing::Packing,
    relations::Facts,
    words::{self, Name, Time},
};
use crate::{
    Memory, Plan,
    plan::{model, period},
    program::{Place, TensorId},
};

/// How good a plan is. See [`Plan::report`]. Times are modelled from the steps' costs.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a>(&'a Plan);

impl Plan {
    /// Displays streams against the graph's width, waits, modelled time against the critical path
    /// and one stream, bytes against no reuse and against the least possible, and each arena's peak.
    pub fn report(&self) -> Report<'_> {
        Report(self)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (plan, program) = (self.0, self.0.program());
        let on_host = plan.steps().filter(|step| step.stream().is_none()).count();
        writeln!(f, "plan     {} (policy {})", Name(plan.name()), plan.policy())?;
        writeln!(f, "steps    {} ({on_host} on the host)", plan.steps().len())?;
        match program.width {
            Some(width) => writeln!(f, "streams  {} (graph width {width})", plan.streams())?,
            None => writeln!(f, "streams  {} (graph width not computed)", plan.streams())?,
        }

        let pairs = plan.steps().flat_map(|step| step.waits().map(move |other| (step, other)));
        let switches = pairs.filter(|(a, b)| a.stream().is_some() && b.stream().is_some()).count();
        let waits: usize = plan.steps().map(|step| step.waits().len()).sum();
        writeln!(f, "waits    {waits} ({switches} between streams)")?;

        let facts = Facts::of(program);
        writeln!(
            f,
            "time     {} modelled (critical path {}, one stream {})",
            Time(facts.timeline.makespan),
            Time(model::critical_path(program).time),
            Time(model::one_stream_time(program)),
        )?;

        if plan.steps().any(|step| step.waits_previous().len() > 0) {
            match period::shortest(program) {
                Some(period) => {
                    writeln!(f, "period   {} at least, because of state", Time(period))?
                }
                None => writeln!(f, "period   not computed")?,
            }
        }
        for (label, kind) in [("weights", "weight"), ("state", "state")] {
            let tensors = program.tensors.iter().filter(|it| it.place.given_as() == Some(kind));
            // Weights of one key, in one memory, are stored once.
            let mut keys = BTreeSet::new();
            let sizes: Vec<u64> = (tensors.filter(|it| match &it.place {
                Place::Weight(key) => keys.insert((key, it.memory as usize)),
                _ => true,
            }))
            .map(|it| it.ty.bytes())
            .collect();
            let (count, bytes) = (sizes.len(), sizes.iter().sum());
            if count > 0 {
                let plural = if count == 1 { "" } else { "s" };
                writeln!(f, "{label:<8} {} in {count} tensor{plural}", ByteSize(bytes))?;
            }
        }
        let temporaries =
            plan.tensors().filter(|it| it.offset().is_some() && it.within().is_none());
        let alignments = program.root_alignments();
        let padded = |index| program.padded_bytes(TensorId::new(index), alignments[index]);
        let apart = temporaries.map(|tensor| padded(tensor.index())).sum();
        let total = program.arenas.iter().sum();
        write!(f, "memory   {} (without reuse {})", ByteSize(total), ByteSize(apart))?;
        let used = Memory::ALL.into_iter().filter(|&memory| plan.arena_bytes(memory) > 0);
        let parts: Vec<_> =
            used.map(|it| format!("{} {}", it.name(), ByteSize(plan.arena_bytes(it)))).collect();
        if parts.len() > 1 {
            write!(f, ": {}", parts.join(", "))?;
        }
        if total > 0 {
            write!(f, "\npacking  {}", Packing::of(program))?;
        }
        for peak in lifetimes::peaks(program, &lifetimes::of_temporaries(&facts)) {
            let live = words::short_list(peak.live.iter().map(|&id| Name(&program[id].name)));
            let (bytes, memory, time) = (ByteSize(peak.bytes), peak.memory.name(), Time(peak.time));
            write!(f, "\npeak     {bytes} live in {memory} at {time}: {live}")?;
        }
        Ok(())
    }
}
