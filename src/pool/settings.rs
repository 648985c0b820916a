//! A pool's settings, and where each came from.

use std::{ffi::OsString, fmt, path::PathBuf, str::FromStr};

use super::{
    affinity::{Affinity, Pinning},
    cpus::Cpus,
    os,
};
use crate::{
    DType, Error, ErrorKind, Result,
    launcher::{LocalSize, Variables},
    limits,
};

/// When a pool shares work out. As text: `auto`, `never` or `always`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parallelism {
    /// Where the gain exceeds the overhead.
    #[default]
    Auto,
    /// Loops run on one thread, and no worker is woken to share steps.
    Never,
    /// However small the work.
    Always,
}

impl Parallelism {
    const FORMS: &str = "`auto`, `never` or `always`";
}

impl FromStr for Parallelism {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::Auto, Self::Never, Self::Always]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::new(ErrorKind::Setting, format!("expected {}", Self::FORMS)))
    }
}

impl fmt::Display for Parallelism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Never => "never",
            Self::Always => "always",
        })
    }
}

/// Where a setting's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The builder, or a command-line flag.
    Option,
    /// The environment variable of this name.
    Variable(&'static str),
    /// The number of CPUs that the workers may run on.
    AffinityMask,
    /// The cgroup's CPU quota.
    CgroupQuota,
    /// Nothing set it.
    Default,
    /// The CPUs, divided among a launcher's ranks on this machine. The environment variable of this
    /// name counts those.
    ShareOfCpus(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option => f.pad("option"),
            Self::Variable(name) => f.pad(name),
            Self::AffinityMask => f.pad("affinity mask"),
            Self::CgroupQuota => f.pad("cgroup quota"),
            Self::Default => f.pad("default"),
            Self::ShareOfCpus(variable) => f.pad(&format!("share of the CPUs, by {variable}")),
        }
    }
}

/// One of a pool's settings, for reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    name: &'static str,
    value: String,
    origin: Origin,
}

impl Setting {
    /// The name of the [`PoolBuilder`](super::PoolBuilder) method that sets it.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The value in effect, as its environment variable would spell it.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// Where the value came from.
    pub fn origin(&self) -> Origin {
        self.origin
    }
}

/// What the builder was told.
#[derive(Clone, Debug, Default)]
pub(super) struct Given {
    pub threads: Option<usize>,
    pub step_threads: Option<usize>,
    pub loop_threads: Option<usize>,
    pub affinity: Option<Affinity>,
    pub parallel: Option<Parallelism>,
    pub tune_types: Option<Vec<DType>>,
    pub tune_cores: Option<usize>,
    pub tuning_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Chosen<T> {
    pub value: T,
    origin: Origin,
}

impl<T> Chosen<T> {
    fn by_default(value: T) -> Self {
        Self { value, origin: Origin::Default }
    }

    fn by_option(value: T) -> Self {
        Self { value, origin: Origin::Option }
    }

    fn row(&self, name: &'static str, show: impl FnOnce(&T) -> String) -> Setting {
        Setting { name, value: show(&self.value), origin: self.origin }
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    pub threads: Chosen<usize>,
    /// Whether `threads` is the process's budget, and not the pool's own.
    pub shares_budget: bool,
    /// How many CPUs the workers can keep busy.
    pub cpus: usize,
    pub step_threads: Chosen<usize>,
    pub loop_threads: Chosen<usize>,
    pub affinity: Chosen<Affinity>,
    pub parallel: Chosen<Parallelism>,
    pub tune_types: Chosen<Vec<DType>>,
    pub tune_cores: Chosen<usize>,
    /// `None` for a user without a cache folder.
    pub tuning_file: Chosen<Option<PathBuf>>,
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Settings {
    pub fn resolve(given: Given, lookup: Lookup) -> Result<(Self, Pinning)> {
        let env = Environment(lookup);
        let affinity = env
            .choose(given.affinity, "STREAMPLAN_AFFINITY", Affinity::FORMS, |it| it.parse().ok())?
            .unwrap_or(Chosen::by_default(Affinity::Off));
        let pinning = Pinning::new(&affinity.value, os::allowed_cpus());

        let of_process = usable_cpus(pinning.allowed());
        let cpus = match pinning.pinned().map(|cpus| cpus.0.len()) {
            Some(value) if value < of_process.value => {
                Chosen { value, origin: Origin::AffinityMask }
            }
            _ => of_process.clone(),
        };
        let (threads, shares_budget) = match env.budget(given.threads)? {
            Some(threads) => (threads, given.threads.is_none()),
            None => {
                let of_rank = match Variables(lookup).local_size()? {
                    Some(size) => share_of_rank(of_process, pinning.allowed(), &size),
                    None => of_process,
                };
                if cpus.value < of_rank.value { (cpus.clone(), false) } else { (of_rank, true) }
            }
        };
        let limit = |given, option, variable| -> Result<Chosen<usize>> {
            let limit = env.count(given, option, variable)?;
            let limit = limit.unwrap_or(Chosen::by_default(threads.value));
            Ok(Chosen { value: limit.value.min(threads.value), ..limit })
        };
        let types = "`all`, `none` or a list of element types such as `F32,U8`";
        let settings = Self {
            step_threads: limit(given.step_threads, "step_threads", "STREAMPLAN_STEP_THREADS")?,
            loop_threads: limit(given.loop_threads, "loop_threads", "STREAMPLAN_LOOP_THREADS")?,
            parallel: env
                .choose(given.parallel, "STREAMPLAN_PARALLEL", Parallelism::FORMS, |it| {
                    it.parse().ok()
                })?
                .unwrap_or(Chosen::by_default(Parallelism::Auto)),
            tune_types: env
                .choose(given.tune_types, "STREAMPLAN_TUNE_TYPES", types, parse_types)?
                .unwrap_or(Chosen::by_default(DType::ALL.into())),
            tune_cores: env
                .count(given.tune_cores, "tune_cores", "STREAMPLAN_TUNE_CORES")?
                .unwrap_or(Chosen::by_default(cpus.value.min(threads.value))),
            tuning_file: env.tuning_file(given.tuning_file),
            threads,
            shares_budget,
            cpus: cpus.value,
            affinity,
        };
        Ok((settings, pinning))
    }

    pub fn report(&self) -> Vec<Setting> {
        vec![
            self.threads.row("threads", usize::to_string),
            self.step_threads.row("step_threads", usize::to_string),
            self.loop_threads.row("loop_threads", usize::to_string),
            self.affinity.row("affinity", Affinity::to_string),
            self.parallel.row("parallel", Parallelism::to_string),
            self.tune_types.row("tune_types", |types| show_types(types)),
            self.tune_cores.row("tune_cores", usize::to_string),
            self.tuning_file.row("tuning_file", |path| {
                path.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
            }),
        ]
    }
}

/// The standard library reads both the mask and the quota, under either version of cgroups.
fn usable_cpus(allowed: Option<&Cpus>) -> Chosen<usize> {
    let usable = std::thread::available_parallelism().map_or(1, usize::from);
    let has_quota = allowed.is_some_and(|allowed| usable < allowed.0.len());
    let origin = if has_quota { Origin::CgroupQuota } else { Origin::AffinityMask };
    Chosen { value: usable.min(limits::THREADS), origin }
}

/// What is left of the `usable` CPUs when the machine's other ranks take theirs.
fn share_of_rank(usable: Chosen<usize>, allowed: Option<&Cpus>, size: &LocalSize) -> Chosen<usize> {
    let launcher = os::launchers_cpus(size.variable);
    let value = match allowed {
        Some(allowed) => allowed.share(usable.value, size.ranks, launcher.as_ref()),
        None => (usable.value / size.ranks).max(1),
    };
    if value < usable.value {
        Chosen { value, origin: Origin::ShareOfCpus(size.variable) }
    } else {
        usable
    }
}

struct Environment<'a>(Lookup<'a>);

impl Environment<'_> {
    /// An empty variable counts as unset.
    fn get(&self, name: &str) -> Option<OsString> {
        (self.0)(name).filter(|value| !value.is_empty())
    }

    /// The option if it is given, or else the variable; `wanted` completes "expected ...".
    fn choose<T>(
        &self,
        given: Option<T>,
        variable: &'static str,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<Chosen<T>>> {
        if given.is_some() {
            return Ok(given.map(Chosen::by_option));
        }
        let Some(text) = self.get(variable) else { return Ok(None) };
        match text.to_str().map(str::trim).and_then(parse) {
            Some(value) => Ok(Some(Chosen { value, origin: Origin::Variable(variable) })),
            None => Err(unusable(variable, &text, wanted)),
        }
    }

    fn count(
        &self,
        given: Option<usize>,
        option: &str,
        variable: &'static str,
    ) -> Result<Option<Chosen<usize>>> {
        match given {
            Some(count) if !is_count(&count) => Err(unusable(option, &count, &counts())),
            _ => self.choose(given, variable, &counts(), parse_count),
        }
    }

    fn budget(&self, given: Option<usize>) -> Result<Option<Chosen<usize>>> {
        if let Some(own) = self.count(given, "threads", "STREAMPLAN_THREADS")? {
            return Ok(Some(own));
        }
        // To rayon, 0 means that it is not set.
        let rayon = self.choose(None, "RAYON_NUM_THREADS", &counts(), |text| {
            text.parse().ok().filter(|count| *count <= limits::THREADS)
        })?;
        if let Some(rayon) = rayon.filter(|rayon| rayon.value > 0) {
            return Ok(Some(rayon));
        }
        // OpenMP takes a count for each level of nesting.
        let open_mp = self.choose(None, "OMP_NUM_THREADS", &counts(), |text| {
            text.split(',').map(parse_count).reduce(|outer, inner| inner.and(outer))?
        })?;
        // torchrun sets it to 1 unasked, which would leave one thread to decode for a whole GPU.
        let is_under_torchrun = Variables(self.0).is_under_torchrun();
        Ok(open_mp.filter(|count| count.value > 1 || !is_under_torchrun))
    }

    fn tuning_file(&self, given: Option<PathBuf>) -> Chosen<Option<PathBuf>> {
        const VARIABLE: &str = "STREAMPLAN_TUNING_FILE";
        if given.is_some() {
            return Chosen::by_option(given);
        }
        if let Some(path) = self.get(VARIABLE) {
            return Chosen { value: Some(path.into()), origin: Origin::Variable(VARIABLE) };
        }
        let folder = |name| self.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        Chosen::by_default(cache.map(|cache| cache.join("streamplan/tuning.json")))
    }
}

fn unusable(name: &str, value: &dyn fmt::Debug, wanted: &str) -> Error {
    Error::new(ErrorKind::Setting, format!("`{name}` is {value:?}: expected {wanted}"))
}

fn counts() -> String {
    format!("a whole number from 1 to {}", limits::THREADS)
}

fn is_count(count: &usize) -> bool {
    (1..=limits::THREADS).contains(count)
}

fn parse_count(text: &str) -> Option<usize> {
    text.trim().parse().ok().filter(is_count)
}

fn parse_types(text: &str) -> Option<Vec<DType>> {
    match text.to_ascii_lowercase().as_str() {
        "all" => Some(DType::ALL.into()),
        "none" => Some(Vec::new()),
        list => list.split(',').map(|name| DType::named(name.trim())).collect(),
    }
}

fn show_types(types: &[DType]) -> String {
    let listed = DType::ALL.into_iter().filter(|dtype| types.contains(dtype));
    let names: Vec<&str> = listed.map(DType::name).collect();
    match names.len() {
        0 => "none".into(),
        count if count == DType::ALL.len() => "all".into(),
        _ => names.join(","),
    }
}
