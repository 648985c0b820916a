//! The values of `--input` and `--dim`.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use streamplan::{BoxError, Inputs, Memory, Plan, PlanTensor, Runtime, Scope};

pub fn parse_assignment(text: &str) -> Result<String, &'static str> {
    let has_path = text.split_once('=').is_some_and(|(_, path)| !path.is_empty());
    has_path.then(|| text.to_owned()).ok_or("expected NAME=PATH, such as images=photos")
}

pub fn parse_dimension(text: &str) -> Result<(String, usize), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
    parsed.ok_or("expected NAME=N, such as rows=16")
}

/// Each `--input`, by what the plan makes of its name.
#[derive(Default)]
pub struct InputFiles<'a> {
    /// The source's data. A folder under an unknown name is here too, for the runtime to refuse.
    pub pictures: Vec<(&'a str, &'a Path)>,
    tensors: Vec<(PlanTensor<'a>, &'a Path)>,
    unknown: Vec<&'a str>,
}

impl<'a> InputFiles<'a> {
    pub fn new(assignments: &'a [String], plan: &'a Plan) -> Self {
        let inputs: HashMap<_, _> = plan.inputs().map(|input| (input.name(), input)).collect();
        let source = plan.source();
        let mut files = Self::default();
        for text in assignments {
            // Names and paths may both hold `=`, so the cut is after a name that the plan knows.
            let is_known = |name| source == Some(name) || inputs.contains_key(name);
            let cuts = || text.match_indices('=').map(|(at, _)| at);
            let at = cuts().find(|&at| is_known(&text[..at])).or(cuts().next()).unwrap_or(0);
            let (name, path) = (&text[..at], Path::new(&text[at + 1..]));
            match inputs.get(name) {
                _ if source == Some(name) => files.pictures.push((name, path)),
                Some(&input) => files.tensors.push((input, path)),
                None if path.is_dir() => files.pictures.push((name, path)),
                None => files.unknown.push(name),
            }
        }
        files
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a Path> {
        self.pictures.iter().map(|it| it.1).chain(self.tensors.iter().map(|it| it.1))
    }

    /// Finds names that are repeated, unknown or missing, before any file is read.
    pub fn check_names(&self, plan: &Plan, runtime: &mut Runtime) -> Result<(), BoxError> {
        let mut given = HashSet::new();
        let tensors = self.tensors.iter().map(|(input, _)| input.name());
        for name in self.pictures.iter().map(|it| it.0).chain(tensors) {
            if !given.insert(name) {
                return Err(format!("`{name}` is given twice").into());
            }
        }
        if let Some(name) = self.unknown.first() {
            // The runtime refuses the name, with a suggestion, and starts nothing.
            runtime.run(Inputs::new().host::<u8>(name, &[0], &[]))?;
        }
        match plan.inputs().map(PlanTensor::name).find(|name| !given.contains(name)) {
            Some(name) => {
                let advice = format!("give `--input {name}=FILE.npy`");
                Err(format!("no value is given for input `{name}`: {advice}").into())
            }
            None => Ok(()),
        }
    }

    /// Reads each tensor, and keeps it only where the plan takes it.
    pub fn load(&self, runtime: &Runtime, dims: &[(String, usize)]) -> Result<Inputs, BoxError> {
        let mut inputs = Inputs::new();
        for (name, value) in dims {
            inputs = inputs.dim(name, *value);
        }
        for &(input, path) in &self.tensors {
            let scope = Scope::new();
            let mut tensor = scope.load_npy_for(input, path)?;
            if input.memory() == Memory::Device && runtime.context_raw().is_some() {
                tensor = runtime.upload(&scope, &tensor)?;
            }
            inputs = inputs.tensor(input.name(), &tensor);
        }
        Ok(inputs)
    }
}
