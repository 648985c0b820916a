//! Affinity masks, from the kernel and from NVML.

use std::{ffi::c_ulong, io};

use nvml_wrapper::{Device, error::NvmlError};
use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_setaffinity};

use crate::{
    launcher,
    pool::cpus::{Cpus, MOST_CPUS},
};

#[derive(Clone, Copy)]
pub struct ThreadId(Pid);

pub fn this_thread() -> ThreadId {
    ThreadId(gettid())
}

/// The calling thread's affinity mask.
pub fn allowed_cpus() -> io::Result<Cpus> {
    Ok(from_kernel(&sched_getaffinity(None)?))
}

/// The affinity mask of the launcher that gave this process `variable`.
pub fn launchers_cpus(variable: &str) -> Option<Cpus> {
    let launcher = launcher::find_process(rustix::process::getppid()?, variable)?;
    Some(from_kernel(&sched_getaffinity(Some(launcher)).ok()?))
}

pub fn confine(thread: ThreadId, cpus: &Cpus) -> io::Result<()> {
    Ok(sched_setaffinity(Some(thread.0), &to_kernel(cpus))?)
}

pub fn cpus_near(gpu: &Device) -> Result<Cpus, NvmlError> {
    Ok(from_mask(&gpu.cpu_affinity(MOST_CPUS / c_ulong::BITS as usize)?))
}

fn from_mask(words: &[c_ulong]) -> Cpus {
    let bits = c_ulong::BITS as usize;
    let is_set = |cpu: &usize| words[cpu / bits] >> (cpu % bits) & 1 == 1;
    Cpus((0..words.len() * bits).filter(is_set).collect())
}

fn from_kernel(set: &CpuSet) -> Cpus {
    Cpus((0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect())
}

fn to_kernel(cpus: &Cpus) -> CpuSet {
    let mut set = CpuSet::new();
    for &cpu in cpus.0.range(..CpuSet::MAX_CPU) {
        set.set(cpu);
    }
    set
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_past_the_first_word_survive_each_form() {
        let cpus = from_mask(&[1 << 63, 0b11, 0, 1 << 8]);
        assert_eq!(cpus.to_string(), "63-65,200");
        assert_eq!(from_kernel(&to_kernel(&cpus)), cpus);
    }
}
