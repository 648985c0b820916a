//! Built-in operators: parameters, shape rules, costs, CPU code and CUDA kernels.

mod args;
#[cfg(feature = "runtime")]
mod call;
mod catalog;
pub(crate) mod image;
pub(crate) mod numeric;
pub(crate) mod random;
mod value;

use std::ops::RangeInclusive;

pub(crate) use args::{Args, Blame, OpError, Param, SALT};
#[cfg(feature = "runtime")]
pub(crate) use call::{Buffer, CpuCall, DeviceCall, Execute, Launcher};
pub use catalog::BuiltinOperator;
pub(crate) use value::Params;
pub use value::Value;

use crate::tensor::{Dim, TensorType};

/// A built-in operator, before it meets a node.
pub(crate) struct Builtin {
    pub name: &'static str,
    pub summary: &'static str,
    /// How many tensors a node lists in `inputs`.
    pub arity: RangeInclusive<usize>,
    /// The inputs and outputs, in words.
    pub signature: &'static str,
    /// Output 0 is named after the node, and later ones `NODE.suffix`.
    pub output_suffixes: &'static [&'static str],
    pub params: &'static [Param],
    /// Whether it lacks a kernel, and so needs backend `Cpu`.
    pub host_only: bool,
    /// Whether only the compiler may use it. Its name and parameters are still part of the format.
    pub internal: bool,
    /// If the node draws random numbers, the dimension that counts its samples. The front end
    /// then appends the samples' keys to the inputs and sets [`SALT`].
    pub random_over: fn(&Args) -> Option<Dim>,
    pub build: fn(&Args) -> Result<Box<dyn Op>, OpError>,
}

impl Builtin {
    /// The usual values, for `..Builtin::BASE`.
    pub const BASE: Self = Self {
        name: "",
        summary: "",
        arity: 1..=1,
        signature: "",
        output_suffixes: &[],
        params: &[],
        host_only: false,
        internal: false,
        random_over: |_| None,
        build: |_| Err(OpError::new("this operator has no shape rule")),
    };

    pub fn instantiate(
        &self,
        params: &Params,
        inputs: &[TensorType],
        dims: &[Dim],
    ) -> Result<Box<dyn Op>, OpError> {
        let args = Args { table: self.params, params, inputs, dims };
        args.refuse_unknown()?;
        (self.build)(&args)
    }
}

/// A built-in operator at one node's parameters and input types.
pub(crate) trait Op: Execute + Send + Sync {
    fn outputs(&self) -> Vec<TensorType>;

    /// Estimated microseconds at the shapes' bounds, on one host thread or on a GPU.
    fn cost_us(&self, on_device: bool) -> f64;

    /// Working memory that the planner should place.
    fn scratch_bytes(&self, _on_device: bool) -> u64 {
        0
    }

    /// Whether output 0 may have exactly the bytes of this input, which has its size.
    fn works_in_place(&self, _input: usize) -> bool {
        false
    }

    /// Set for the source. It names the dimension [`BATCH`], and output [`SOURCE_KEYS`] has keys.
    fn source(&self) -> Option<SourceSpec> {
        None
    }
}

#[cfg(not(feature = "runtime"))]
pub(crate) trait Execute {}
#[cfg(not(feature = "runtime"))]
impl<T> Execute for T {}

/// The dimension that a source sets in each iteration.
pub(crate) const BATCH: &str = "batch";
/// A source's outputs are pictures, labels and keys.
pub(crate) const SOURCE_KEYS: usize = 2;
/// The internal host operator that makes keys for samples that come from no source. It has no
/// input, and one parameter, `samples`: a number or a dimension's name.
pub(crate) const SAMPLE_KEYS: &str = "sample_keys";

/// How a source cuts its files into batches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SourceSpec {
    pub batch: usize,
    pub shuffle: bool,
    pub last_batch: LastBatch,
    pub skip_broken: bool,
}

/// What becomes of an epoch's last batch when samples run short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum LastBatch {
    /// It is shorter.
    Partial,
    /// It is filled by repeating its last sample.
    Pad,
    /// It is left out.
    Drop,
}

pub(crate) fn all() -> impl Iterator<Item = &'static Builtin> {
    [image::BUILTINS, random::BUILTINS, numeric::BUILTINS].into_iter().flatten().copied()
}

pub(crate) fn find(name: &str) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name)
}
