//! `streamplan rehearse`.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use serde_json::json;
use streamplan::{Latencies, Latency, Plan, Rehearsal};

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
    /// Feed this many iterations a second, drop those that fall behind, and report latencies
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = rate)]
    rate: Option<f64>,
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

fn rate(text: &str) -> Result<f64, &'static str> {
    let parsed = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0);
    parsed.ok_or("the rate must be a finite number above 0")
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

    let start = Instant::now();
    let mut latencies = None;
    match args.rate {
        Some(rate) => latencies = Some(rehearsal.feed(args.iterations, rate)?),
        None => run_flat_out(&mut rehearsal, &args, expected_us)?,
    }
    let ran = args.iterations - latencies.as_ref().map_or(0, |latencies| latencies.dropped);
    let measured_us = micros(start.elapsed()) / ran as f64;

    let runtime = rehearsal.runtime();
    if let Some((path, trace)) = args.runtime.trace.zip(runtime.trace()) {
        trace.save(path)?;
    }
    if let Format::Json = args.format {
        let mut report = json!({
            "device": runtime.target().to_string(),
            "iterations": args.iterations,
            "steps": plan.steps().len(),
            "us_per_iteration": measured_us,
            "modelled_us": modelled_us,
        });
        if let Some(latencies) = &latencies {
            add_latencies(&mut report, &plan, latencies);
        }
        print_line(report)?;
        return Ok(ExitCode::SUCCESS);
    }
    let figures = match args.rate.zip(latencies) {
        Some((rate, latencies)) => latency_table(&plan, rate, &latencies),
        None => format!(
            "measured  {measured_us:.1} us an iteration\n\
             modelled  {modelled_us:.1} us for one iteration alone"
        ),
    };
    print_line(format_args!(
        "rehearsed {} of {} on {}, with no race\n{figures}",
        counted(args.iterations, "iteration"),
        args.plan.title(&plan),
        runtime.describe_target(),
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn run_flat_out(
    rehearsal: &mut Rehearsal,
    args: &Args,
    expected_us: f64,
) -> streamplan::Result<()> {
    let progress = Progress::new(args.iterations);
    let batch =
        ((BATCH_US / expected_us) as u64).max(4 * args.runtime.in_flight.unwrap_or(3) as u64);
    let mut done = 0;
    while done < args.iterations {
        let count = batch.min(args.iterations - done);
        rehearsal.run(count)?;
        done += count;
        progress.reach(done);
    }
    Ok(())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn add_latencies(report: &mut serde_json::Value, plan: &Plan, latencies: &Latencies) {
    let figures = |it: &Latency| json!({"median_us": micros(it.median), "p99_us": micros(it.p99)});
    let outputs = plan.outputs().zip(&latencies.outputs);
    report["outputs"] = outputs.map(|((name, _), latency)| (name, figures(latency))).collect();
    report["latency"] = figures(&latencies.iteration);
    report["dropped"] = latencies.dropped.into();
}

fn latency_table(plan: &Plan, rate: f64, latencies: &Latencies) -> String {
    let mut table = format!("fed {rate} a second, and dropped {}\n", latencies.dropped);
    table += &format!("{:>10}  {:>10}  until", "median us", "99% us");
    let names = plan.outputs().map(|(name, _)| format!("output {name}"));
    let rows = names.zip(&latencies.outputs).chain([("the end".to_owned(), &latencies.iteration)]);
    for (name, latency) in rows {
        table +=
            &format!("\n{:>10.1}  {:>10.1}  {name}", micros(latency.median), micros(latency.p99));
    }
    table
}
