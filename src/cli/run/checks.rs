//! What a run refuses before it writes anything: flags of no use, and files that it would damage.

use std::path::{Path, PathBuf};

use streamplan::{BoxError, Plan, Runtime};

use super::{Args, data_files, inputs::InputFiles, out_folder::OutFolder};
use crate::destinations::{
    Destinations, Place, both_write, is_same_file, refuse_dash, replaces_input, resolved,
};

/// Finds flags that the plan has no use for, or that need another.
pub fn flags(args: &Args, plan: &Plan) -> Result<(), BoxError> {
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

/// Sees that no result replaces an input or another result. `plan_files` were read for the plan.
pub fn destinations(
    args: &Args,
    plan_files: &[PathBuf],
    inputs: &InputFiles,
    out: Option<&OutFolder>,
) -> Result<(), BoxError> {
    let mut written = Vec::new();
    for (flag, path) in [
        ("--preview", &args.preview),
        ("--classes", &args.source.classes),
        ("--checkpoint", &args.checkpoint),
        ("--save-state", &args.save_state),
        ("--profile", &args.profile),
        ("--trace", &args.runtime.trace),
    ] {
        if let Some(path) = path {
            refuse_dash(flag, path)?;
            let path = args.source.own_file(path)?;
            if out.is_some_and(|out| out.writes(&path)) {
                return Err(both_write("--out", flag, &path));
            }
            written.push((flag, path));
        }
    }
    written.extend(out.into_iter().flat_map(OutFolder::to_be_replaced).map(|it| ("--out", it)));
    if written.is_empty() {
        return Ok(());
    }

    let mut files = Destinations::reading(plan_files);
    for path in inputs.paths().chain(args.source.order.as_deref()) {
        files.add_read(path);
    }
    for path in args.weights.iter().flat_map(|given| safetensors_files(given)) {
        files.add_read(&path);
    }
    if let Some(out) = out {
        files.add_new_folder(&out.path);
    }
    let renewed = renewed_files(args)?;
    for (flag, path) in &written {
        if renewed.iter().any(|(renewer, read)| renewer != flag && is_same_file(read, path)) {
            return Err(replaces_input(flag, path));
        }
        files.claim(flag, path)?;
        refuse_among_tensors(args, flag, path)?;
        if *flag == "--out" && !path.is_symlink() {
            continue;
        }
        let pictures = inputs.pictures.iter().map(|it| it.1);
        if pictures.chain(args.source.masks.as_deref()).any(|data| data_files::holds(data, path)) {
            return Err(replaces_input(flag, path));
        }
        // One output's link may lead to where another is still to be written.
        if *flag == "--out" && out.is_some_and(|out| out.writes(path)) {
            return Err(both_write(flag, flag, path));
        }
        for (_, folder) in &inputs.pictures {
            if data_files::would_list(folder, path, *flag == "--preview") {
                let (path, folder) = (path.display(), folder.display());
                let problem = format!("a later run would take {path} for a picture of {folder}");
                return Err(format!("{problem}; give {flag} a place outside that folder").into());
            }
        }
    }
    Ok(())
}

/// A folder given to `--weights` or `--state` is read whole, with any file that is added to it.
fn refuse_among_tensors(args: &Args, flag: &str, path: &Path) -> Result<(), BoxError> {
    let weights = args.weights.iter().map(|given| ("--weights", given));
    for (reader, folder) in weights.chain(args.state.iter().map(|given| ("--state", given))) {
        let is_added = |file: &Path| {
            data_files::has_extension(file, &["safetensors"]) && is_directly_in(folder, file)
        };
        // A link adds its own name to one folder, and its target's to another.
        if !path.exists() && (is_added(path) || is_added(&resolved(path))) {
            let (path, folder) = (path.display(), folder.display());
            let problem = format!("a later run would read {path} as part of {reader} {folder}");
            return Err(format!("{problem}; give {flag} a place outside that folder").into());
        }
    }
    Ok(())
}

fn is_directly_in(folder: &Path, path: &Path) -> bool {
    Path::new(".").join(path).parent().is_some_and(|it| Place::of(it) == Place::of(folder))
}

/// Files that are read, each with the one flag that may write its next version.
fn renewed_files(args: &Args) -> Result<Vec<(&'static str, PathBuf)>, BoxError> {
    let mut files = Vec::new();
    if let Some(given) = &args.state {
        let states = safetensors_files(&args.source.file_to_read(given)?);
        files.extend(states.into_iter().map(|path| ("--save-state", path)));
    }
    files.extend(args.source.checkpoints_to_read()?.into_iter().map(|path| ("--checkpoint", path)));
    Ok(files)
}

/// The file, or those in the folder.
fn safetensors_files(given: &Path) -> Vec<PathBuf> {
    let Ok(entries) = given.read_dir() else { return vec![given.to_owned()] };
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|path| data_files::has_extension(path, &["safetensors"])).collect()
}

/// Each subfolder of the pictures' folder takes a label, so a new one would shift the others.
pub fn labels(inputs: &InputFiles, out: &OutFolder, runtime: &Runtime) -> Result<(), BoxError> {
    for (_, folder) in &inputs.pictures {
        let Some(class) = data_files::class_of(folder, &out.path) else { continue };
        let classes = runtime.class_names();
        // With no other subfolder, every label stays 0.
        let shifts_labels = !classes.is_empty() && !classes.contains(&class);
        // Other shards make theirs beside `shard-I`.
        if shifts_labels || (class.starts_with("shard-") && is_directly_in(folder, &out.path)) {
            return Err(format!(
                "--out is inside {}, where each subfolder is a class and `{class}` would count as \
                 one; choose a folder outside it",
                folder.display()
            )
            .into());
        }
    }
    Ok(())
}
