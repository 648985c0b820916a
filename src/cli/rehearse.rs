//! `streamplan rehearse`.

use std::{process::ExitCode, time::Instant};

use crate::{
    Outcome,
    common::{PlanArgs, print_line},
    destinations::Destinations,
    runtime_flags::{Progress, RuntimeFlags, counted},
};

/// Run a plan before its operators exist, with a timed stand-in for each step
///
/// Each stand-in checks the stamps on its inputs and stamps its outputs, so a race fails the run.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  streamplan rehearse network.ron --iterations 1000 --in-flight 1"
)]
pub struct Args {
    /// How many iterations to time, after a few that warm up
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    iterations: u64,
    /// Each step takes its cost_us times this
    #[arg(long, value_name = "X", default_value_t = 1.0, allow_negative_numbers = true)]
    #[arg(value_parser = scale)]
    cost_scale: f64,
    /// Multiply each step's time by a random factor from 0 to 2, to shake out races
    #[arg(long, value_name = "SEED")]
    jitter: Option<u64>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    runtime: RuntimeFlags,
    #[command(flatten)]
    plan: PlanArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn scale(text: &str) -> Result<f64, &'static str> {
    let parsed = text.parse().ok().filter(|scale: &f64| scale.is_finite() && *scale >= 0.0);
    parsed.ok_or("the cost scale must be a finite number from 0 up")
}

/// Warming up starts workers and lets each slot capture its graphs. It is cut short, or left
/// out, where iterations are so long that this would not show.
const WARM_UP: u64 = 8;
const WARM_UP_US: f64 = 100_000.0;
/// Iterations run in batches of about this long, between looks at the progress bar.
const BATCH_US: f64 = 250_000.0;

pub fn run(args: Args) -> Outcome {
    let (plan, files) = args.plan.plan_and_files()?;
    if let Some(path) = &args.runtime.trace {
        Destinations::reading(files).claim("--trace", path)?;
    }
    let mut rehearsal = args.runtime.builder(&plan)?.rehearsal(args.cost_scale, args.jitter)?;
    let modelled_us = rehearsal.modelled_us();
    let expected_us = modelled_us + 0.05 * plan.steps().len() as f64 + 1.0;
    if args.runtime.trace.is_none() {
        rehearsal.run(WARM_UP.min((WARM_UP_US / expected_us) as u64))?;
    }

    let progress = Progress::new(args.iterations);
    let batch =
        ((BATCH_US / expected_us) as u64).max(4 * args.runtime.in_flight.unwrap_or(3) as u64);
    let (start, mut done) = (Instant::now(), 0);
    while done < args.iterations {
        let count = batch.min(args.iterations - done);
        rehearsal.run(count)?;
        done += count;
        progress.reach(done);
    }
    let measured_us = start.elapsed().as_secs_f64() * 1e6 / done as f64;
    drop(progress);

    let runtime = rehearsal.runtime();
    if let Some((path, trace)) = args.runtime.trace.zip(runtime.trace()) {
        trace.save(path)?;
    }
    match args.format {
        Format::Json => print_line(serde_json::json!({
            "device": runtime.target().to_string(),
            "iterations": done,
            "steps": plan.steps().len(),
            "us_per_iteration": measured_us,
            "modelled_us": modelled_us,
        })),
        Format::Text => print_line(format_args!(
            "rehearsed {} of {} on {}, with no race\n\
             measured  {measured_us:.1} us an iteration\n\
             modelled  {modelled_us:.1} us for one iteration alone",
            counted(done, "iteration"),
            args.plan.title(&plan),
            runtime.describe_target(),
        )),
    }?;
    Ok(ExitCode::SUCCESS)
}
