//! Systems on which the pool knows no affinity masks.

use std::io;

use nvml_wrapper::{Device, error::NvmlError};

use crate::pool::cpus::Cpus;

#[derive(Clone, Copy)]
pub struct ThreadId;

pub fn this_thread() -> ThreadId {
    ThreadId
}

pub fn allowed_cpus() -> io::Result<Cpus> {
    Err(unsupported())
}

pub fn launchers_cpus(_variable: &str) -> Option<Cpus> {
    None
}

pub fn confine(_thread: ThreadId, _cpus: &Cpus) -> io::Result<()> {
    Err(unsupported())
}

pub fn cpus_near(_gpu: &Device) -> Result<Cpus, NvmlError> {
    Err(NvmlError::NotSupported)
}

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "affinity is supported on Linux only")
}
