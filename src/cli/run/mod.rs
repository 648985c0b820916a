//! `streamplan run`.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use streamplan::{
    BoxError, Checkpoint, ErrorKind, Inputs, Memory, Outputs, Plan, Runtime, Scope, Shard,
    SubmitError, Weights,
};

use crate::{
    Outcome,
    common::{PlanArgs, check_destination, note, print_line},
    preview,
    runtime_flags::{Progress, RuntimeFlags, counted},
    source_flags::{OrderFile, SourceFlags, data_files},
};

/// Run a plan or a graph, on a GPU or on the CPU
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  streamplan run plans/imagenet.ron --input images=plans/photos --out batches"
)]
pub struct Args {
    /// A .npy file for a tensor input; for the image source a folder, a .txt or .csv list, or
    /// WebDataset shards (a .tar, or a pattern with *)
    #[arg(long = "input", value_name = "NAME=PATH", value_parser = assignment)]
    inputs: Vec<String>,
    /// Set a named dimension that no input gives [default: its bound]
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dimension)]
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
    /// How many iterations to run [default: the source's epoch, or else 1]
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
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

fn assignment(text: &str) -> Result<String, &'static str> {
    let has_path = text.split_once('=').is_some_and(|(_, path)| !path.is_empty());
    has_path.then(|| text.to_owned()).ok_or("expected NAME=PATH, such as images=photos")
}

fn dimension(text: &str) -> Result<(String, usize), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
    parsed.ok_or("expected NAME=N, such as rows=16")
}

/// Names and paths may both hold `=`, so the cut is after a name that the plan knows, if any.
fn split<'a>(assignment: &'a str, plan: &Plan) -> (&'a str, &'a Path) {
    let known =
        |name: &str| plan.source() == Some(name) || plan.inputs().any(|it| it.name() == name);
    let cuts = || assignment.match_indices('=').map(|(at, _)| at);
    let at = cuts().find(|&at| known(&assignment[..at])).or(cuts().next()).unwrap_or(0);
    (&assignment[..at], Path::new(&assignment[at + 1..]))
}

pub fn run(args: Args) -> Outcome {
    let plan = args.plan.plan()?;
    args.source.announce_shard()?;
    let (mut runtime, inputs) = prepare(&args, &plan)?;
    let iterations = match runtime.batches_in_epoch() {
        Some(0) => 0,
        _ => args.iterations.or(runtime.left_in_epoch()).unwrap_or(1),
    };
    if let (None, 0, Some(epoch)) = (args.iterations, iterations, runtime.next_epoch()) {
        // The other shards finish this epoch, so the next run must not find this one still in it.
        runtime.set_epoch(epoch + 1)?;
    }
    let mut results = Results::new(&args, &plan, &runtime)?;
    // After `--out` is made, since these files may lie in it.
    check_destinations(&args, &plan)?;
    if let Some(path) = &args.source.classes {
        save_classes(&runtime, &args.source.own_file(path)?)?;
    }
    note(format_args!("running {} on {}", args.plan.title(&plan), runtime.describe_target()));

    let start = Instant::now();
    let overlaps = args.runtime.in_flight != Some(1);
    let outcome = iterate(&mut runtime, &inputs, iterations, overlaps, &mut results);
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
    print_line(summary + &results.first_shapes)?;
    Ok(ExitCode::SUCCESS)
}

fn save_classes(runtime: &Runtime, path: &Path) -> Result<(), BoxError> {
    if runtime.class_names().is_empty() {
        return Err(
            "--classes needs a folder with subfolders: no other data names its labels".into()
        );
    }
    let text = runtime.class_names().join("\n") + "\n";
    Ok(fs::write(path, text)
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?)
}

fn check_destinations(args: &Args, plan: &Plan) -> Result<(), BoxError> {
    let mut read = vec![args.plan.file.clone()];
    read.extend(args.inputs.iter().map(|text| split(text, plan).1.to_owned()));
    read.extend(args.source.order.clone());
    for given in &args.weights {
        read.push(given.clone());
        let in_folder = fs::read_dir(given).into_iter().flatten().flatten().map(|it| it.path());
        read.extend(in_folder.filter(|path| path.extension() == Some("safetensors".as_ref())));
    }
    let state = args.state.as_ref().map(|path| args.source.file_to_read(path)).transpose()?;
    let checkpoints = args.source.checkpoints_to_read()?;
    let mut given = args.inputs.iter().map(|text| split(text, plan));
    let data = given.find(|&(name, _)| plan.source() == Some(name)).map(|(_, path)| path);
    for (flag, path) in [
        ("--preview", &args.preview),
        ("--classes", &args.source.classes),
        ("--checkpoint", &args.checkpoint),
        ("--save-state", &args.save_state),
        ("--profile", &args.profile),
        ("--trace", &args.runtime.trace),
    ] {
        if let Some(path) = path {
            let state = state.iter().filter(|_| flag != "--save-state");
            let checkpoints = checkpoints.iter().filter(|_| flag != "--checkpoint");
            let mut read: Vec<&Path> =
                read.iter().chain(state).chain(checkpoints).map(|it| &**it).collect();
            let path = args.source.own_file(path)?;
            let mut data = data.iter().copied().chain(args.source.masks.as_deref());
            if data.any(|data| data_files::holds(data, &path)) {
                read.push(&path);
            }
            check_destination(flag, &path, &read)?;
        }
    }
    Ok(())
}

/// Finds flags that are missing, repeated or of no use. The runtime reports unknown names.
fn check_flags(args: &Args, plan: &Plan) -> Result<(), BoxError> {
    let mut given = HashSet::new();
    for (name, _) in args.inputs.iter().map(|text| split(text, plan)) {
        if !given.insert(name) {
            return Err(format!("`{name}` is given twice").into());
        }
    }
    let missing: Vec<_> = plan.inputs().filter(|input| !given.remove(input.name())).collect();
    let only_known = given.iter().all(|&name| plan.source() == Some(name));
    if let Some(input) = missing.first().filter(|_| only_known) {
        let name = input.name();
        return Err(format!(
            "no value is given for input `{name}`: give `--input {name}=FILE.npy`"
        )
        .into());
    }
    for (flag, path) in [("--state", &args.state), ("--save-state", &args.save_state)] {
        if path.is_some() && plan.states().next().is_none() {
            return Err(format!("{flag} needs a plan with `state`").into());
        }
    }
    if plan.source().is_some() && plan.states().next().is_some() {
        let reason = "since a checkpoint does not hold the plan's state";
        if args.checkpoint.is_some() && args.save_state.is_none() {
            return Err(format!("--checkpoint needs --save-state, {reason}").into());
        }
        if args.source.resumes() && args.state.is_none() {
            return Err(format!("--resume needs --state, {reason}").into());
        }
    }
    if args.source.masks.is_some() && plan.steps().all(|step| step.op() != "follow_masks") {
        return Err("--masks needs a plan with a `read_masks` node".into());
    }
    let checkpoint = args.checkpoint.as_ref().map(|_| "--checkpoint");
    match checkpoint.or(args.source.needing_a_source()) {
        Some(flag) if plan.source().is_none() => {
            Err(format!("{flag} needs a plan with a source, a `read_images` node").into())
        }
        _ => Ok(()),
    }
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

fn prepare(args: &Args, plan: &Plan) -> Result<(Runtime, Inputs), BoxError> {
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
    let given = args.inputs.iter().map(|text| split(text, plan));
    let is_tensor = |name| plan.inputs().any(|input| input.name() == name);
    let (folders, files): (Vec<_>, Vec<_>) = given.partition(|&(name, path)| {
        plan.source() == Some(name) || (path.is_dir() && !is_tensor(name))
    });
    if let Some(name) = plan.source().filter(|_| folders.is_empty()) {
        return Err(format!("the plan reads pictures: give `--input {name}=FOLDER`").into());
    }
    let order = args.source.order.as_deref().map(OrderFile::read).transpose()?;
    for (name, path) in folders {
        let mut folder = args.source.folder(path, args.checkpoint.as_deref())?;
        if let Some(order) = &order {
            folder = order.apply(folder);
        }
        builder = builder.source(name, folder);
    }
    let runtime = builder.build().map_err(|error| with_advice(error, plan))?;
    // After building, so that nobody gathers inputs for a plan that this command cannot run.
    check_flags(args, plan)?;
    if let Some((order, start)) = order.zip(runtime.checkpoint()) {
        order.check(start.pictures())?;
    }
    if let Some(path) = &args.state {
        runtime.state().load(args.source.file_to_read(path)?)?;
    }

    let scope = Scope::new();
    let mut inputs =
        args.dims.iter().fold(Inputs::new(), |inputs, (name, value)| inputs.dim(name, *value));
    for (name, path) in files {
        let mut tensor = scope.load_npy(path)?;
        let on_device =
            plan.inputs().any(|input| input.name() == name && input.memory() == Memory::Device);
        if on_device && runtime.context_raw().is_some() {
            tensor = runtime.upload(&scope, &tensor)?;
        }
        inputs = inputs.tensor(name, &tensor);
    }
    Ok((runtime, inputs))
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

/// What becomes of each iteration's outputs.
struct Results {
    folder: Option<PathBuf>,
    preview: Option<PathBuf>,
    checkpoint_file: Option<PathBuf>,
    /// Never past an iteration whose outputs are not yet written.
    checkpoint: Option<Checkpoint>,
    checkpoint_saved: Instant,
    plan: Plan,
    pictures: u64,
    first_shapes: String,
}

impl Results {
    fn new(args: &Args, plan: &Plan, runtime: &Runtime) -> Result<Self, BoxError> {
        let own = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| args.source.own_file(path)).transpose()
        };
        let shard = args.source.shard()?.map(|shard| format!("shard-{}", shard.index()));
        let folder = args
            .out
            .as_ref()
            .map(|out| shard.iter().fold(out.clone(), |out, shard| out.join(shard)));
        if let Some(folder) = &folder {
            fs::create_dir_all(folder)
                .map_err(|cause| format!("cannot create {}: {cause}", folder.display()))?;
        }
        Ok(Self {
            folder,
            preview: own(&args.preview)?,
            checkpoint_file: own(&args.checkpoint)?,
            checkpoint: runtime.checkpoint(),
            checkpoint_saved: Instant::now(),
            plan: plan.clone(),
            pictures: 0,
            first_shapes: String::new(),
        })
    }

    fn keep(&mut self, outputs: &Outputs, runtime: &Runtime) -> Result<(), BoxError> {
        if self.first_shapes.is_empty() {
            let line = |(name, tensor): (&str, streamplan::Tensor)| {
                format!("\n  {name}: {}{:?}", tensor.dtype(), tensor.shape())
            };
            self.first_shapes = outputs.iter().map(line).collect();
        }
        if let Some(folder) = &self.folder {
            for (name, tensor) in outputs.iter() {
                tensor.save_npy(folder.join(format!(
                    "{}.{:06}.npy",
                    file_name(name),
                    outputs.iteration()
                )))?;
            }
        }
        if let Some(path) = self.preview.take() {
            preview::save(&self.plan, outputs, &path)?;
        }
        if self.plan.source().is_some() {
            self.pictures += outputs.dim("batch").unwrap_or(0) as u64;
            self.checkpoint = runtime.checkpoint();
            let is_due = self.checkpoint_saved.elapsed() > Duration::from_secs(1);
            if is_due && self.plan.states().next().is_none() {
                self.save_checkpoint()?;
            }
        }
        Ok(())
    }

    fn save_checkpoint(&mut self) -> Result<(), BoxError> {
        self.checkpoint_saved = Instant::now();
        let to_save = self.checkpoint.as_ref().zip(self.checkpoint_file.as_ref());
        Ok(to_save.map_or(Ok(()), |(checkpoint, path)| checkpoint.save(path))?)
    }
}

/// Percent-encodes what some file system refuses. Letters of any script stay as they are.
fn file_name(name: &str) -> String {
    let encode = |c: char| match c.is_ascii_control() || r#"/\:*?"<>|%"#.contains(c) {
        true => format!("%{:02X}", c as u8),
        false => c.to_string(),
    };
    name.chars().map(encode).collect()
}
