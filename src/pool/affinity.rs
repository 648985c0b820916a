//! Which CPUs the workers run on.

use std::{
    fmt,
    str::FromStr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{
    cpus::Cpus,
    nvml,
    os::{self, ThreadId},
    warnings::warn_once,
};
use crate::{Error, ErrorKind, Result};

/// Where a pool's workers may run. Each worker gets the whole set, less the CPUs that the process
/// may not use. If the set cannot be found, or nothing is left, the pool warns and runs unpinned.
///
/// As text: `off`, `gpu`, `numa:1`, or a list such as `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Affinity {
    /// Wherever the process may run.
    #[default]
    Off,
    /// On the CPUs near the GPUs that the pool's runtimes use. Only this loads NVML.
    Gpu,
    /// On the CPUs of a NUMA node.
    Numa(usize),
    /// On these CPUs.
    Cpus(Vec<usize>),
}

impl Affinity {
    pub(super) const FORMS: &str = "`off`, `gpu`, `numa:N` or a list of CPUs such as `0-3,8`";
}

impl FromStr for Affinity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = match text.trim().to_ascii_lowercase().as_str() {
            "off" => Some(Self::Off),
            "gpu" => Some(Self::Gpu),
            "" => None,
            other => match other.strip_prefix("numa:") {
                Some(node) => node.parse().ok().map(Self::Numa),
                None => Cpus::parse(other).map(|cpus| Self::Cpus(cpus.0.into_iter().collect())),
            },
        };
        found.ok_or_else(|| Error::new(ErrorKind::Setting, format!("expected {}", Self::FORMS)))
    }
}

impl fmt::Display for Affinity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("off"),
            Self::Gpu => f.write_str("gpu"),
            Self::Numa(node) => write!(f, "numa:{node}"),
            Self::Cpus(cpus) => Cpus(cpus.iter().copied().collect()).fmt(f),
        }
    }
}

/// Keeps a pool's workers on the CPUs that its [`Affinity`] comes to.
pub(super) struct Pinning {
    follows_gpus: bool,
    /// The mask of the thread that built the pool, or why it is unknown.
    allowed: Result<Cpus, String>,
    is_pinned: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Empty while workers are unpinned.
    cpus: Cpus,
    gpus: Vec<[u8; 16]>,
    threads: Vec<ThreadId>,
}

impl Pinning {
    pub fn new(affinity: &Affinity, allowed: std::io::Result<Cpus>) -> Self {
        let pinning = Self {
            follows_gpus: *affinity == Affinity::Gpu,
            allowed: allowed.map_err(|cause| format!("cannot read the allowed CPUs: {cause}")),
            is_pinned: AtomicBool::new(false),
            state: Mutex::default(),
        };
        let wanted = match affinity {
            Affinity::Off | Affinity::Gpu => return pinning,
            Affinity::Numa(node) => cpus_of_node(*node),
            Affinity::Cpus(cpus) => Ok(Cpus(cpus.iter().copied().collect())),
        };
        pinning.add(&mut pinning.state.lock(), affinity, wanted);
        pinning
    }

    pub fn use_gpu(&self, uuid: [u8; 16]) {
        if !self.follows_gpus {
            return;
        }
        let mut state = self.state.lock();
        if !state.gpus.contains(&uuid) {
            state.gpus.push(uuid);
            let wanted = nvml::cpus_near(uuid)
                .map_err(|cause| format!("NVML cannot name the CPUs near the GPU: {cause}"));
            self.add(&mut state, &Affinity::Gpu, wanted);
        }
    }

    fn add(&self, state: &mut State, affinity: &Affinity, wanted: Result<Cpus, String>) {
        match wanted.and_then(|wanted| self.usable(&wanted)) {
            Ok(usable) => {
                state.cpus.0.extend(usable.0);
                self.is_pinned.store(true, Relaxed);
                for &thread in &state.threads {
                    pin(thread, &state.cpus);
                }
            }
            Err(cause) => warn_once(format!("affinity `{affinity}` is not applied: {cause}")),
        }
    }

    fn usable(&self, wanted: &Cpus) -> Result<Cpus, String> {
        let allowed = self.allowed.as_ref()?;
        let usable = Cpus(&wanted.0 & &allowed.0);
        if usable.0.is_empty() {
            return Err(format!("it names CPUs [{wanted}], and the process may use [{allowed}]"));
        }
        Ok(usable)
    }

    /// Called by each worker as it starts. Workers live as long as their pool, so the id holds.
    pub fn enrol_this_thread(&self) {
        let mut state = self.state.lock();
        state.threads.push(os::this_thread());
        if self.is_pinned() {
            pin(os::this_thread(), &state.cpus);
        } else if let Ok(allowed) = &self.allowed
            && os::allowed_cpus().is_ok_and(|inherited| inherited != *allowed)
        {
            // The thread that happened to start this one is pinned.
            pin(os::this_thread(), allowed);
        }
    }

    pub fn is_pinned(&self) -> bool {
        self.is_pinned.load(Relaxed)
    }

    /// The CPUs that workers are pinned to, if any.
    pub fn pinned(&self) -> Option<Cpus> {
        self.is_pinned().then(|| self.state.lock().cpus.clone())
    }

    pub fn allowed(&self) -> Option<&Cpus> {
        self.allowed.as_ref().ok()
    }
}

fn pin(thread: ThreadId, cpus: &Cpus) {
    if let Err(cause) = os::confine(thread, cpus) {
        warn_once(format!("cannot pin workers to CPUs [{cpus}]: {cause}"));
    }
}

fn cpus_of_node(node: usize) -> Result<Cpus, String> {
    let path = format!("/sys/devices/system/node/node{node}/cpulist");
    let list =
        std::fs::read_to_string(&path).map_err(|why| format!("cannot read {path}: {why}"))?;
    Cpus::parse(&list).ok_or_else(|| format!("{path} is not a list of CPUs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_forms_round_trip() {
        for text in ["off", "gpu", "numa:1", "0-3,8", "64-191"] {
            assert_eq!(text.parse::<Affinity>().unwrap().to_string(), text);
        }
        for bad in ["", "on", "numa", "numa:x", "4-2", ","] {
            assert!(bad.parse::<Affinity>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_large_machine_is_cut_to_the_allowed_cpus() {
        let pinned = |wanted: &str| {
            let pinning =
                Pinning::new(&wanted.parse().unwrap(), Ok(Cpus::parse("60-199").unwrap()));
            pinning.pinned().map(|cpus| cpus.to_string())
        };
        assert_eq!(pinned("0-65,128,190-255").as_deref(), Some("60-65,128,190-199"));
        assert_eq!(pinned("0-59,200"), None);
        assert_eq!(pinned("off"), None);
    }
}
