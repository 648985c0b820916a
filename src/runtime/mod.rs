//! Runs a plan. Each folder uses only those below it.
//!
//! | folder | job |
//! |---|---|
//! | `api` | [`Runtime`] and its builder, which puts the rest together. |
//! | `engine` | When a task starts, and on which thread. |
//! | `executor` | Running one task in one slot: calling operators, and issuing device work. |
//! | `operators` | The code that each step is bound to, and what a user's operator is given. |
//! | `lasting` | Weights and state, which runtimes can share. |
//! | `io` | What the caller gives and gets: inputs, outputs, tensors and scopes. |
//! | `memory` | Allocating, recycling and reading memory. |
//! | `lower` | From the plan to tasks, events, scripts and slots, as checked data. |

mod api;
mod engine;
mod executor;
mod io;
mod lasting;
mod lower;
mod memory;
mod messages;
mod operators;

#[cfg(feature = "cudarc-0_19")]
pub(crate) use self::memory::Consumer;
pub use self::{
    api::{
        Latencies, Latency, Rehearsal, Runtime, RuntimeBuilder, Stats, SubmitError, Submitted,
        Target, Until, UntilResults,
    },
    executor::Trace,
    io::{InputBuffer, Inputs, Outputs, OwnedTensor, Scope, Tensor},
    lasting::{State, Weights},
    operators::{DeviceBuffer, DeviceOperator, DeviceStep, HostOperator, HostStep, Node},
};
