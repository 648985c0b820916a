//! What `run` and `rehearse` share: choosing the runtime, showing progress, and saving a trace.

use std::{path::PathBuf, time::Duration};

use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressStyle};
use streamplan::{Plan, Result, Runtime, RuntimeBuilder, Target};

use crate::pool_flags::PoolFlags;

#[derive(clap::Args)]
pub struct RuntimeFlags {
    /// Where to run: auto (a GPU if there is one), cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Target,
    /// How many iterations may be under way at once [default: 3 on a GPU, 2 on the CPU]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    pub in_flight: Option<usize>,
    /// Launch each step on its stream, and replay no CUDA graph
    #[arg(long)]
    no_replay: bool,
    /// Write each step's measured time as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pool: PoolFlags,
}

impl RuntimeFlags {
    pub fn builder(&self, plan: &Plan) -> Result<RuntimeBuilder> {
        let builder = Runtime::builder(plan).target(self.device).pool(self.pool.pool()?);
        let builder = builder.replay(!self.no_replay).trace(self.trace.is_some());
        Ok(self.in_flight.into_iter().fold(builder, RuntimeBuilder::in_flight))
    }
}

/// A bar on standard error, if that is a terminal, once a run has lasted long enough to want one.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn without_end() -> Self {
        let style = ProgressStyle::with_template("{pos} iterations in {elapsed}");
        Self(
            ProgressBar::no_length()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner())),
        )
    }

    pub fn new(iterations: u64) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} iterations, {eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(iterations).with_style(style))
    }

    pub fn reach(&self, iterations: u64) {
        if self.0.elapsed() > Duration::from_millis(500) {
            self.0.set_position(iterations);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// "1 iteration", "2 iterations".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
