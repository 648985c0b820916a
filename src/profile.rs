//! Measured costs of a graph's steps, for the compiler to schedule by.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, files, program::Program, text::SourceFile};

const VERSION: u32 = 1;

/// The measured microseconds of each step, by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    graph: String,
    costs_us: BTreeMap<String, f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Profile", deny_unknown_fields)]
struct Saved {
    version: u32,
    graph: String,
    // A list, since a map would keep the last of two equal names in silence.
    costs_us: Vec<(String, f64)>,
}

impl Profile {
    #[cfg(feature = "runtime")]
    pub(crate) fn new(graph: &str, costs_us: impl Iterator<Item = (String, f64)>) -> Self {
        let rounded = costs_us.map(|(name, us)| (name, (us.max(0.0) * 1e3).round() / 1e3));
        Self { graph: graph.to_owned(), costs_us: rounded.collect() }
    }

    /// Reads a file that [`Self::save`] wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (label, text) = (path.display().to_string(), files::read_text(path)?);
        let saved = SourceFile::new(&label, &text, ErrorKind::Input)
            .parse(VERSION, |it: &Saved| it.version)?;
        let mut costs_us = BTreeMap::new();
        for (name, cost) in saved.costs_us {
            let problem = match costs_us.insert(name.clone(), cost) {
                Some(_) => "is listed twice",
                None if !(0.0..1e18).contains(&cost) => "must cost from 0 to 1e18 microseconds",
                None => continue,
            };
            return Err(Error::new(
                ErrorKind::Input,
                format!("{}: `{name}` {problem}", path.display()),
            ));
        }
        Ok(Self { graph: saved.graph, costs_us })
    }

    /// Writes RON atomically: any failure leaves the old file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let costs_us = self.costs_us.clone().into_iter().collect();
        let saved = Saved { version: VERSION, graph: self.graph.clone(), costs_us };
        files::write_atomically(path.as_ref(), |file| {
            let style = ron::ser::PrettyConfig::new().new_line("\n").struct_names(true);
            writeln!(
                file,
                "{}",
                ron::ser::to_string_pretty(&saved, style).map_err(std::io::Error::other)?
            )
        })
    }

    /// A step's measured microseconds.
    pub fn cost_us(&self, step: &str) -> Option<f64> {
        self.costs_us.get(step).copied()
    }

    /// Replaces the costs of the steps that it names. Others keep their estimates.
    pub(crate) fn apply(&self, program: &mut Program) -> Result<()> {
        let mut unmeasured = Vec::new();
        for step in &mut program.steps {
            match self.cost_us(&step.name) {
                Some(cost) => step.set_cost(cost),
                None => unmeasured.push(&step.name),
            }
        }
        let (count, graph) = (unmeasured.len(), &self.graph);
        let Some(first) = unmeasured.first().map(|name| name.to_string()) else { return Ok(()) };
        if count == program.steps.len() {
            let message =
                format!("the profile, of `{graph}`, measures no step of `{}`", program.name);
            return Err(Error::new(ErrorKind::Input, message));
        }
        log::warn!(
            "the profile lacks {count} of the steps, such as `{first}`; they keep their estimates"
        );
        Ok(())
    }
}
