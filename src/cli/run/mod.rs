//! `streamplan run`.

mod checks;
mod data_files;
mod inputs;
mod out_folder;
mod results;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use streamplan::{BoxError, ErrorKind, Inputs, Plan, Runtime, Shard, SubmitError, Until, Weights};

use self::{inputs::InputFiles, out_folder::OutFolder, results::Results};
use crate::{
    Outcome,
    common::{PlanArgs, note, print_line},
    destinations,
    runtime_flags::{Progress, RuntimeFlags, counted},
    source_flags::{OrderFile, SourceFlags},
};

/// Run a plan or a graph, on a GPU or on the CPU
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  streamplan run plans/imagenet.ron --input images=plans/photos --out batches"
)]
pub struct Args {
    /// A .npy file for a tensor input; for the image source a folder, a .txt or .csv list, or
    /// WebDataset shards (a .tar, or a pattern with *)
    #[arg(long = "input", value_name = "NAME=PATH", value_parser = inputs::parse_assignment)]
    inputs: Vec<String>,
    /// Set a named dimension that no input gives [default: its bound]
    #[arg(long = "dim", value_name = "NAME=N", value_parser = inputs::parse_dimension)]
    dims: Vec<(String, usize)>,
    /// A safetensors file with the plan's weights, or a folder of such files
    #[arg(long, value_name = "FILE")]
    weights: Vec<PathBuf>,
    /// Start the plan's states from this safetensors file
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Write the plan's states to this safetensors file after the last iteration
    #[arg(long, value_name = "FILE")]
    save_state: Option<PathBuf>,
    /// Write output NAME of iteration 7 to DIR/NAME.000007.npy [default: drop the outputs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many iterations to run, or with --until the most [default: the source's epoch, or else 1]
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// Stop after the first iteration in which this output, a Bool scalar, is true
    #[arg(long, value_name = "NAME")]
    until: Option<String>,
    /// Test that output only in every Nth iteration, so that those between overlap [default: 1]
    #[arg(long, value_name = "N", requires = "until", value_parser = clap::value_parser!(u64).range(1..))]
    test_every: Option<u64>,
    /// The seed of shuffling and of random operators [default: that of --resume, or else 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Write a contact sheet of the first batch
    #[arg(long, value_name = "FILE.png")]
    preview: Option<PathBuf>,
    /// Keep the place reached in this file, for --resume
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Write each step's measured cost, for `compile --profile`
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Run the CUDA kernels inside the plan, which can write to any memory of this process
    #[arg(long)]
    trust_kernels: bool,
    #[command(flatten)]
    runtime: RuntimeFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    plan: PlanArgs,
}

pub fn run(args: Args) -> Outcome {
    let (plan, plan_files) = args.plan.plan_and_files()?;
    args.source.announce_shard()?;
    let files = InputFiles::new(&args.inputs, &plan);
    let mut runtime = build_runtime(&args, &plan, &files)?;
    // After building, so that nobody gathers inputs for a plan that this command cannot run.
    files.check_names(&plan, &mut runtime)?;
    checks::flags(&args, &plan)?;
    let mut iterations = count_iterations(&args, &mut runtime)?;
    if let Some(name) = &args.until {
        // It starts nothing, but refuses a wrong name before any file is touched.
        drop(runtime.pipeline_until(Inputs::new(), &Until::new(name))?);
    }
    let mut out = None;
    if let Some(given) = &args.out {
        let first = runtime.checkpoint().map_or(0, |start| start.next_iteration());
        let numbers = first..first.saturating_add(iterations);
        let folder = OutFolder::new(given, args.source.shard()?, &plan, numbers)?;
        checks::labels(&files, &folder, &runtime)?;
        out = Some(folder);
    }
    checks::destinations(&args, &plan_files, &files, out.as_ref())?;
    if args.source.classes.is_some() && runtime.class_names().is_empty() {
        let reason = "no other data names its labels";
        return Err(format!("--classes needs a folder with subfolders: {reason}").into());
    }

    if let Some(path) = &args.state {
        runtime.state().load(args.source.file_to_read(path)?)?;
    }
    let inputs = files.load(&runtime, &args.dims)?;
    let mut results = Results::start(&args, &plan, &runtime, out)?;
    if let Some(path) = &args.source.classes {
        let text = runtime.class_names().join("\n") + "\n";
        destinations::write(&args.source.own_file(path)?, text.as_bytes())?;
    }
    note(format_args!("running {} on {}", args.plan.title(&plan), runtime.describe_target()));

    let start = Instant::now();
    let overlaps = args.runtime.in_flight != Some(1);
    let outcome = match args.until.as_deref().filter(|_| iterations > 0) {
        Some(name) => {
            let (every, most) = (args.test_every.unwrap_or(1), iterations);
            let ran = iterate_until(&mut runtime, inputs, (name, every, most), &mut results);
            ran.map(|count| iterations = count)
        }
        None => iterate(&mut runtime, &inputs, iterations, overlaps, &mut results),
    };
    let seconds = start.elapsed().as_secs_f64();
    if let Some(path) = &args.save_state {
        // A failure loses the state, and a checkpoint must not get ahead of that.
        outcome?;
        runtime.state().save(args.source.own_file(path)?)?;
        results.save_checkpoint()?;
    } else {
        outcome.and(results.save_checkpoint())?;
    }

    if let Some(trace) = runtime.trace() {
        if let Some(path) = &args.runtime.trace {
            trace.save(args.source.own_file(path)?)?;
        }
        if let Some(path) = &args.profile {
            trace.profile().save(args.source.own_file(path)?)?;
        }
    }
    print_line(summary(&plan, &runtime, &results, iterations, seconds))?;
    Ok(ExitCode::SUCCESS)
}

fn build_runtime(args: &Args, plan: &Plan, files: &InputFiles) -> Result<Runtime, BoxError> {
    let mut builder = args.runtime.builder(plan)?;
    if let Some(seed) = args.seed {
        builder = builder.seed(seed);
    }
    builder = builder.local_rank(args.source.shard()?.and_then(Shard::local_rank).unwrap_or(0));
    builder = builder.weights(&args.weights.iter().try_fold(Weights::new(), Weights::file)?);
    if args.profile.is_some() {
        builder = builder.trace(true);
    }
    if args.trust_kernels {
        // SAFETY: the user vouches for them with the flag.
        builder = unsafe { builder.trust_kernels() };
    }
    if let Some(name) = plan.source().filter(|_| files.pictures.is_empty()) {
        return Err(format!("the plan reads pictures: give `--input {name}=FOLDER`").into());
    }
    let order = args.source.order.as_deref().map(OrderFile::read).transpose()?;
    for &(name, path) in &files.pictures {
        let mut folder = args.source.folder(path, args.checkpoint.as_deref())?;
        if let Some(order) = &order {
            folder = order.apply(folder);
        }
        builder = builder.source(name, folder);
    }
    let runtime = builder.build().map_err(|error| with_advice(error, plan))?;
    if let Some((order, start)) = order.zip(runtime.checkpoint()) {
        order.check(start.pictures())?;
    }
    Ok(runtime)
}

/// No flag binds an operator, so the way on is not evident from the library's message.
fn with_advice(error: streamplan::Error, plan: &Plan) -> BoxError {
    if error.kind() == ErrorKind::Unbound
        && plan.steps().any(|step| error.to_string().contains(&format!("`{}`", step.op())))
    {
        let advice = "operators of your own are bound in Rust; `streamplan rehearse` runs the \
                      plan without them";
        return format!("{error}\n{advice}").into();
    }
    error.into()
}

fn count_iterations(args: &Args, runtime: &mut Runtime) -> Result<u64, BoxError> {
    let iterations = match runtime.batches_in_epoch() {
        Some(0) => 0,
        _ if args.until.is_some() => args.iterations.unwrap_or(u64::MAX),
        _ => args.iterations.or(runtime.left_in_epoch()).unwrap_or(1),
    };
    if let (None, 0, Some(epoch)) = (args.iterations, iterations, runtime.next_epoch()) {
        // The other shards finish this epoch, so the next run must not find this one still in it.
        runtime.set_epoch(epoch + 1)?;
    }
    Ok(iterations)
}

fn iterate(
    runtime: &mut Runtime,
    inputs: &Inputs,
    iterations: u64,
    overlaps: bool,
    results: &mut Results,
) -> Result<(), BoxError> {
    let progress = Progress::new(iterations);
    let mut submitted = 0;
    for received in 1..=iterations {
        while overlaps && submitted < iterations {
            match runtime.submit(inputs.clone()) {
                Ok(_) => submitted += 1,
                Err(SubmitError::Full(_)) => break,
                Err(error) => return Err(error.into()),
            }
        }
        // `run` works on this thread, where `submit` would wake another.
        let outputs = runtime.receive().unwrap_or_else(|| runtime.run(inputs.clone()))?;
        results.keep(&outputs, runtime)?;
        progress.reach(received);
    }
    Ok(())
}

/// Returns how many iterations ran.
fn iterate_until(
    runtime: &mut Runtime,
    inputs: Inputs,
    (name, every, most): (&str, u64, u64),
    results: &mut Results,
) -> Result<u64, BoxError> {
    let progress = Progress::without_end();
    let mut iterations =
        runtime.pipeline_until(inputs, &Until::new(name).every(every).at_most(most))?;
    let mut count = 0;
    while let Some(outputs) = iterations.next().transpose()? {
        results.keep(&outputs, iterations.runtime())?;
        count += 1;
        progress.reach(count);
        if iterations.has_stopped() && outputs.get(name)?.to_vec::<u8>()? == [0] {
            log::warn!("`{name}` is still false after {}", counted(count, "iteration"));
        }
    }
    Ok(count)
}

fn summary(
    plan: &Plan,
    runtime: &Runtime,
    results: &Results,
    iterations: u64,
    seconds: f64,
) -> String {
    let mut summary = format!(
        "ran {} on {} in {seconds:.3} s",
        counted(iterations, "iteration"),
        runtime.target()
    );
    if plan.source().is_some() {
        let (pictures, skipped) = (results.pictures, runtime.stats().skipped_pictures);
        summary += &format!(
            ": {}, {:.0} a second",
            counted(pictures, "picture"),
            pictures as f64 / seconds.max(1e-9)
        );
        if skipped > 0 {
            summary += &format!("; skipped {}", counted(skipped, "broken picture"));
        }
    }
    let replays = runtime.stats().graph_launches;
    if replays > 0 {
        summary += &format!("; replayed {}", counted(replays, "CUDA graph"));
    }
    summary + &results.first_shapes
}
