//! When and where each step ran.

use std::{collections::BTreeSet, fmt, io::Write, path::Path, thread::ThreadId};

use parking_lot::MutexGuard;
use serde_json::json;

use crate::{
    Plan, Profile, Result, files,
    program::{StepId, StreamId},
    user_code::guarded_log,
};

/// Later spans are left out, so that memory stays bounded. Viewers fail on more in any case.
const MOST_SPANS: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Track {
    Stream(StreamId),
    Thread(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub step: StepId,
    pub iteration: u64,
    pub track: Track,
    pub start_us: f64,
    pub duration_us: f64,
}

/// The measured times of a runtime's steps, up to the first million.
#[derive(Clone)]
pub struct Trace {
    plan: Plan,
    spans: Vec<Span>,
    threads: Vec<(ThreadId, String)>,
}

impl Trace {
    pub(crate) fn new(plan: &Plan) -> Self {
        Self { plan: plan.clone(), spans: Vec::new(), threads: Vec::new() }
    }

    /// Takes the lock in order to release it before a logger runs.
    pub(crate) fn add(mut trace: MutexGuard<'_, Self>, span: Span) {
        if trace.spans.len() < MOST_SPANS {
            trace.spans.push(span);
            if trace.spans.len() == MOST_SPANS {
                drop(trace);
                guarded_log!(Warn, "the trace is full: it keeps the first {MOST_SPANS} steps");
            }
        }
    }

    pub(crate) fn track_of_this_thread(&mut self) -> Track {
        let thread = std::thread::current();
        if let Some(known) = self.threads.iter().position(|(id, _)| *id == thread.id()) {
            return Track::Thread(known);
        }
        self.threads.push((thread.id(), thread.name().unwrap_or("caller").to_owned()));
        Track::Thread(self.threads.len() - 1)
    }

    /// Each step's median time, for [`CompileOptions::profile`](crate::CompileOptions::profile).
    pub fn profile(&self) -> Profile {
        let program = self.plan.program();
        let mut times = vec![Vec::new(); program.steps.len()];
        for span in &self.spans {
            times[span.step.index()].push(span.duration_us);
        }
        let mut medians = Vec::new();
        for (step, mut times) in program.steps.iter().zip(times) {
            if !times.is_empty() {
                times.sort_by(f64::total_cmp);
                // Of two, the lower: a first iteration is often slow.
                medians.push((step.name.clone(), times[(times.len() - 1) / 2]));
            }
        }
        Profile::new(&program.name, medians.into_iter())
    }

    /// Writes Chrome's trace format, which Perfetto opens, with a track for each stream and thread.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let program = self.plan.program();
        let ids = |track| match track {
            Track::Thread(thread) => (1, thread + 1),
            Track::Stream(stream) => (2, stream.index() + self.threads.len() + 1),
        };
        let tracks: BTreeSet<Track> = self.spans.iter().map(|span| span.track).collect();
        let mut names = Vec::new();
        for track in tracks {
            let (pid, tid) = ids(track);
            let (group, name) = match track {
                Track::Thread(thread) => ("host", self.threads[thread].1.clone()),
                Track::Stream(stream) => ("device", format!("stream {}", stream.0)),
            };
            for (kind, name) in [("process_name", group), ("thread_name", &name)] {
                let args = json!({"name": name});
                names.push(json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}));
            }
        }
        // There may be a million of these, so each is made as it is written.
        let spans = self.spans.iter().map(|span| {
            let (step, (pid, tid)) = (&program[span.step], ids(span.track));
            json!({
                "ph": "X",
                "name": step.name,
                "pid": pid,
                "tid": tid,
                "ts": span.start_us,
                "dur": span.duration_us,
                "args": {
                    "iteration": span.iteration,
                    "op": step.op(),
                    "stream": step.stream.map(|stream| stream.0),
                    "modelled_us": step.cost_us,
                },
            })
        });
        files::write_atomically(path.as_ref(), |out: &mut dyn Write| {
            write!(out, "{{\"traceEvents\": [")?;
            for (index, event) in names.into_iter().chain(spans).enumerate() {
                write!(out, "{}\n{event}", if index > 0 { "," } else { "" })?;
            }
            writeln!(out, "\n]}}")
        })
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("plan", &self.plan.name())
            .field("spans", &self.spans.len())
            .finish_non_exhaustive()
    }
}
