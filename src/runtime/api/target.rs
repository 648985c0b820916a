//! Choosing where a plan runs.

use std::{fmt, str::FromStr};

use crate::{Error, ErrorKind, Result};

/// Where a plan runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// On a GPU if there is one, else on the CPU.
    #[default]
    Auto,
    /// Every step on host threads.
    Cpu,
    /// On the GPU of this number. Without it, building the runtime fails.
    Cuda(usize),
}

/// Reads `auto`, `cpu`, `cuda` or `cuda:N`.
impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower_case = text.to_lowercase();
        if let Some(Ok(ordinal)) = lower_case.strip_prefix("cuda:").map(str::parse) {
            return Ok(Self::Cuda(ordinal));
        }
        match lower_case.as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                let message = format!("`{text}` is no device: write auto, cpu, cuda or cuda:N");
                Err(Error::new(ErrorKind::Setting, message))
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}
