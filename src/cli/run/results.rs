//! What becomes of each iteration's outputs, and of the place that the run has reached.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use streamplan::{BoxError, Checkpoint, Outputs, Plan, Runtime, Tensor};

use super::{Args, out_folder::OutFolder};
use crate::{
    destinations::{is_same_file, resolved},
    preview,
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Results {
    folder: Option<OutFolder>,
    preview: Option<PathBuf>,
    checkpoint_file: Option<PathBuf>,
    /// Never past an iteration whose outputs are not yet written.
    checkpoint: Option<Checkpoint>,
    checkpoint_saved: Instant,
    /// Then a checkpoint is only good beside the state, which is saved at the end.
    has_state: bool,
    plan: Plan,
    pub pictures: u64,
    pub first_shapes: String,
}

impl Results {
    /// Makes the folder, and sees that no earlier run's place stays in the checkpoint's file.
    pub fn start(
        args: &Args,
        plan: &Plan,
        runtime: &Runtime,
        folder: Option<OutFolder>,
    ) -> Result<Self, BoxError> {
        let has_state = plan.states().next().is_some();
        if let (Some(given), Some(start)) = (&args.checkpoint, runtime.checkpoint()) {
            args.source.set_earlier_job_aside(given, &start, has_state)?;
        }
        if let Some(folder) = &folder {
            folder.create()?;
        }
        let own = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| args.source.own_file(path)).transpose()
        };
        let mut results = Self {
            folder,
            preview: own(&args.preview)?,
            checkpoint_file: own(&args.checkpoint)?,
            checkpoint: runtime.checkpoint(),
            checkpoint_saved: Instant::now(),
            has_state,
            plan: plan.clone(),
            pictures: 0,
            first_shapes: String::new(),
        };
        if !results.has_state {
            results.save_checkpoint()?;
        } else if let Some(path) = &results.checkpoint_file
            && path.is_file()
            && !args.source.checkpoints_to_read()?.iter().any(|read| is_same_file(read, path))
        {
            fs::remove_file(resolved(path))
                .map_err(|cause| format!("cannot replace {}: {cause}", path.display()))?;
        }
        Ok(results)
    }

    pub fn keep(&mut self, outputs: &Outputs, runtime: &Runtime) -> Result<(), BoxError> {
        if self.first_shapes.is_empty() {
            let line = |(name, tensor): (&str, Tensor)| {
                format!("\n  {name}: {}{:?}", tensor.dtype(), tensor.shape())
            };
            self.first_shapes = outputs.iter().map(line).collect();
        }
        if let Some(folder) = &self.folder {
            folder.save(outputs)?;
        }
        if let Some(path) = self.preview.take() {
            preview::save(&self.plan, outputs, &path)?;
        }
        if let Some(checkpoint) = runtime.checkpoint() {
            self.pictures += outputs.dim("batch").unwrap_or(0) as u64;
            self.checkpoint = Some(checkpoint);
            if !self.has_state && self.checkpoint_saved.elapsed() > CHECKPOINT_INTERVAL {
                self.save_checkpoint()?;
            }
        }
        Ok(())
    }

    pub fn save_checkpoint(&mut self) -> Result<(), BoxError> {
        if let (Some(checkpoint), Some(path)) = (&self.checkpoint, &self.checkpoint_file) {
            checkpoint.save(path)?;
        }
        self.checkpoint_saved = Instant::now();
        Ok(())
    }
}
