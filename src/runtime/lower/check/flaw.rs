//! What the check can find.

use std::fmt;

use crate::{
    program::StepId,
    runtime::lower::{EventId, TaskId},
};

/// A fault of the lowering. A checked plan can cause none.
#[derive(Debug, PartialEq)]
pub(in crate::runtime::lower) enum Flaw {
    Misplaced(StepId),
    Malformed(TaskId),
    Cycle,
    Unordered { earlier: StepId, later: StepId },
    IssuedTooSoon { writer: StepId, reader: StepId },
    Unrecorded(EventId),
    RecordedTwice(EventId),
    Unforked(TaskId),
    Unjoined(TaskId),
    BeforeStart(TaskId),
    AfterEnd(TaskId),
    StateUnordered(StepId),
    SlotReusedTooSoon(TaskId),
    NotOneGraph,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Misplaced(step) => write!(f, "step {} does not run once, in its place", step.0),
            Self::Malformed(task) => write!(f, "{task} does not fit its kind or its script"),
            Self::Cycle => write!(f, "tasks wait for each other"),
            Self::Unordered { earlier, later } => {
                write!(f, "step {} may start before step {} has finished", later.0, earlier.0)
            }
            Self::IssuedTooSoon { writer, reader } => {
                write!(f, "step {} may be issued before step {} has finished", reader.0, writer.0)
            }
            Self::Unrecorded(event) => write!(f, "{event} may be awaited before it is recorded"),
            Self::RecordedTwice(event) => write!(f, "{event} is recorded twice"),
            Self::Unforked(task) => write!(f, "{task} uses a stream that is ahead of its lead"),
            Self::Unjoined(task) => write!(f, "{task} leaves work that its lead does not follow"),
            Self::BeforeStart(task) => write!(f, "{task} may run before its iteration starts"),
            Self::AfterEnd(task) => write!(f, "{task} may run after its iteration ends"),
            Self::StateUnordered(step) => {
                write!(f, "step {} has state, and may see iterations out of order", step.0)
            }
            Self::SlotReusedTooSoon(task) => write!(f, "a slot may be reused while {task} runs"),
            Self::NotOneGraph => write!(f, "an iteration cannot go on just any stream"),
        }
    }
}
