//! One process's share of a data-parallel job.

use std::{fmt, str::FromStr};

use crate::{Error, ErrorKind, Result, launcher::Variables};

/// Share `index` of `count`, counted from 0. The default is the whole, `0/1`.
///
/// ```
/// let shard: streamplan::Shard = "1/4".parse()?;
/// assert_eq!((shard.index(), shard.count()), (1, 4));
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
    local_rank: Option<usize>,
}

impl Shard {
    /// Fails unless `index` is less than `count`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if index >= count {
            return Err(refusal(format!(
                "there is no shard {index}/{count}: shards count from 0, so I must be less than N"
            )));
        }
        Ok(Self { index, count, local_rank: None })
    }

    /// The shard that torchrun, Open MPI or Slurm's `srun` gave this process, which it logs with
    /// its origin. Under none of them, as in a Slurm batch script itself, it warns and gives the
    /// whole.
    pub fn from_launcher() -> Result<Self> {
        let variables = Variables(&|name| std::env::var_os(name));
        if let Some(rank) = variables.rank()? {
            let shard = Self { index: rank.index, count: rank.count, local_rank: rank.local };
            log::info!("this is shard {shard}, from {}", rank.origin);
            return Ok(shard);
        }
        if variables.is_in_slurm_job() {
            log::warn!(
                "this process is in a Slurm job but is no task of a job step, so it is shard 0/1 \
                 and reads everything; start it with `srun` to give each task a shard"
            );
        } else {
            log::warn!("no rank from torchrun, Open MPI or Slurm was found, so this is shard 0/1");
        }
        Ok(Self::default())
    }

    /// Which share this is, from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// How many shares there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// The process's number on its own machine, where a launcher gave one. It picks the GPU.
    pub fn local_rank(self) -> Option<usize> {
        self.local_rank
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Setting, message)
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1, local_rank: None }
    }
}

/// Reads `I/N`.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = (text.split_once('/'))
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let (index, count) = numbers
            .ok_or_else(|| refusal(format!("`{text}` is no shard: write I/N, as in 0/4")))?;
        Self::new(index, count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shards_that_exist_parse() {
        assert_eq!("3/4".parse::<Shard>().unwrap(), Shard::new(3, 4).unwrap());
        for text in ["4/4", "0/0", "-1/4", "1", "1/2/3", "a/b", "0/99999999999999999999"] {
            assert!(text.parse::<Shard>().unwrap_err().to_string().contains(text));
        }
    }
}
