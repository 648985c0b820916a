//! What work costs on a machine, and the file that keeps it.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use crate::{DType, Error, ErrorKind, Result, files};

const VERSION: u32 = 1;
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// What it costs to involve another thread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overheads {
    /// From handing a job to a sleeping worker until it runs.
    pub wake_us: f32,
    /// What a shared loop takes beyond `serial / threads`, when its helpers are asleep.
    pub cold_loop_us: f32,
    /// The same when they are still awake from the loop before.
    pub warm_loop_us: f32,
}

impl Default for Overheads {
    fn default() -> Self {
        Self { wake_us: 30.0, cold_loop_us: 17.0, warm_loop_us: 2.0 }
    }
}

/// One operator's speed on one thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub op: String,
    pub dtype: DType,
    pub ns_per_element: f32,
    /// What the operator expected. Its estimates for other parameters are corrected in proportion.
    pub estimate: f32,
}

impl Rate {
    /// The factor by which the operator's estimates are off.
    pub fn correction(&self) -> f32 {
        self.ns_per_element / self.estimate
    }

    pub fn is_usable(&self) -> bool {
        is_time(self.ns_per_element) && is_time(self.estimate)
    }
}

fn is_time(time: f32) -> bool {
    time.is_normal() && time > 0.0
}

/// The default is what ships.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Costs {
    pub overheads: Overheads,
    pub operators: Vec<Rate>,
}

/// The file. Measurements hold for one release's operators on one model of processor.
/// It is JSON since a runtime reads it as it starts, and RON takes most of a millisecond.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    release: String,
    processor: String,
    costs: Costs,
}

impl Costs {
    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let refuse = |why| Err(Error::new(ErrorKind::Setting, format!("{} {why}", path.display())));
        // Opening a pipe could block the first operator for ever.
        if !path.is_file() {
            return refuse("is not a file");
        }
        let text = files::read_text(path)?;
        let Stored { release, processor, costs, .. } = match serde_json::from_str(&text) {
            Ok(stored @ Stored { version: VERSION, .. }) => stored,
            _ if is_newer(&text) => return refuse("was written by a newer release"),
            _ => return refuse("is damaged, or is not a tuning file"),
        };
        if release != RELEASE || processor != this_processor() {
            return refuse("is for another processor or release");
        }
        let Overheads { wake_us, cold_loop_us, warm_loop_us } = costs.overheads;
        let overheads_are_usable = [wake_us, cold_loop_us, warm_loop_us].into_iter().all(is_time);
        if !overheads_are_usable || !costs.operators.iter().all(Rate::is_usable) {
            return refuse("holds a time that is not a positive number");
        }
        Ok(Some(costs))
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
        }
        let (release, processor) = (RELEASE.into(), this_processor());
        let stored = Stored { version: VERSION, release, processor, costs: self.clone() };
        files::write_atomically(path, |out| {
            serde_json::to_writer(&mut *out, &stored)?;
            writeln!(out)
        })
    }
}

fn is_newer(text: &str) -> bool {
    let file: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    file["version"].as_u64().is_some_and(|version| version > VERSION.into())
}

/// Tells apart the machines that share a home folder. `/proc/cpuinfo` would be slow to read.
fn this_processor() -> String {
    // As in `cpu:type:x86,ven0000fam0006mod008F:feature:,0000,0001`.
    let alias = fs::read_to_string("/sys/devices/system/cpu/modalias").unwrap_or_default();
    alias.split(':').nth(2).unwrap_or(std::env::consts::ARCH).to_owned()
}
