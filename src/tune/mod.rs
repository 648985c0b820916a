//! Measures the built-in operators and the pool, on request only.
//!
//! The pool reads the result, and decides by it, in `pool::tuning`.

mod median;
mod operators;
mod overheads;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use self::operators::Trial;
use crate::{
    DType, Error, ErrorKind, Pool, Result, ops,
    pool::{Costs, Overheads, Rate},
};

/// What work costs on this machine.
///
/// ```no_run
/// use streamplan::{Pool, Tuning};
///
/// let tuning = Tuning::measure(&Pool::shared()?)?;
/// println!("{tuning}\nstored in {}", tuning.save()?.display());
/// # Ok::<(), streamplan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tuning {
    costs: Costs,
    overheads_are_measured: bool,
    file: Option<PathBuf>,
}

impl Tuning {
    /// Times the pool's overheads, and each built-in operator for each of the pool's
    /// [`tune_types`](crate::PoolBuilder::tune_types). An optimized build takes under a second.
    ///
    /// # Errors
    /// If a thread cannot be started.
    pub fn measure(pool: &Pool) -> Result<Self> {
        let recorder = pool.recorder();
        let mut found: BTreeMap<(&str, usize), Vec<Rate>> = BTreeMap::new();
        for builtin in ops::all().filter(|builtin| !builtin.internal) {
            for &dtype in pool.tune_types() {
                let Some(trial) = Trial::of(builtin, dtype) else { continue };
                let Some((work, ns_per_element)) = trial.time(&recorder) else { continue };
                let (op, estimate) = (work.op.to_owned(), work.ns_per_element);
                let rate = Rate { op, dtype: work.dtype, ns_per_element, estimate };
                if rate.is_usable() && pool.tune_types().contains(&work.dtype) {
                    found.entry((work.op, work.dtype as usize)).or_default().push(rate);
                }
            }
        }
        // The image operators share one loop, for which the middle one stands.
        let operators = found.into_values().map(|mut rates| {
            rates.sort_by(|a, b| a.correction().total_cmp(&b.correction()));
            rates.swap_remove(rates.len() / 2)
        });
        let overheads = overheads::measure(pool)?;
        Ok(Self {
            costs: Costs {
                overheads: overheads.unwrap_or_default(),
                operators: operators.collect(),
            },
            overheads_are_measured: overheads.is_some(),
            file: pool.tuning_file().map(Path::to_owned),
        })
    }

    /// Replaces the pool's [`tuning_file`](crate::PoolBuilder::tuning_file), atomically, and
    /// returns its path. Pools built from now on use it.
    ///
    /// # Errors
    /// If the file cannot be written, or the user has no cache folder.
    pub fn save(&self) -> Result<&Path> {
        let nowhere = "there is no cache folder: set STREAMPLAN_TUNING_FILE or HOME";
        let file = self.file.as_deref().ok_or_else(|| Error::new(ErrorKind::Setting, nowhere))?;
        self.costs.store(file)?;
        Ok(file)
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rates = &self.costs.operators;
        let is_measured = |dtype: &DType| rates.iter().any(|rate| rate.dtype == *dtype);
        let types: Vec<DType> = DType::ALL.into_iter().filter(is_measured).collect();
        if !rates.is_empty() {
            write!(f, "{:<14}", "ns an element")?;
            for dtype in &types {
                write!(f, "{dtype:>8}")?;
            }
            for row in rates.chunk_by(|a, b| a.op == b.op) {
                write!(f, "\n{:<14}", row[0].op)?;
                for &dtype in &types {
                    match row.iter().find(|rate| rate.dtype == dtype) {
                        Some(rate) => write!(f, "{:>8.3}", rate.ns_per_element)?,
                        None => write!(f, "{:>8}", "-")?,
                    }
                }
            }
            f.write_str("\n\n")?;
        }
        if !self.overheads_are_measured {
            return f.write_str("the pool's overheads keep their defaults: there is only one CPU");
        }
        let Overheads { wake_us, cold_loop_us, warm_loop_us } = self.costs.overheads;
        writeln!(f, "waking a worker: {wake_us:.1} us")?;
        write!(
            f,
            "sharing a loop: {cold_loop_us:.1} us, or {warm_loop_us:.1} us with helpers awake"
        )
    }
}
