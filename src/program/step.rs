//! A step, and the three kinds of operator that it can have.

use super::{Backend, StepId, StreamId, TensorId, UserKernel};
use crate::ops::{Instance, Params, Share, Sharing};

/// The cost of an external node that states none.
pub(crate) const UNSTATED_COST_US: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub name: String,
    pub operator: Operator,
    pub backend: Backend,
    /// All that it may read: its [operands](Self::operands), then what its condition names.
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
    /// An arena tensor of bytes that this step alone uses, in the memory of its outputs.
    pub scratch: Option<TensorId>,
    /// Dependencies that move no data.
    pub after: Vec<StepId>,
    pub cost_us: f64,
    /// Whether `cost_us` is stated, estimated or measured, and not just [`UNSTATED_COST_US`].
    pub cost_is_known: bool,
    pub condition: Option<Box<Condition>>,
    /// Higher is more urgent. As its node states it; once compiled, as it is in effect, if not 0.
    pub priority: Option<i8>,
    /// The stream that its node states.
    pub pinned: Option<StreamId>,
    /// The other nodes whose work this step has taken over.
    pub fused: Vec<String>,
    /// `None` for a host step, and until scheduled.
    pub stream: Option<StreamId>,
    /// Earlier steps that this one waits for, beyond the one before it on its stream.
    pub waits: Vec<StepId>,
    /// Steps of the iteration before that this one waits for, because of a state.
    pub waits_previous: Vec<StepId>,
}

/// How the inputs of a step that may be skipped divide. `condition.rs` has the ways to ask.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub(super) operands: usize,
    /// For each output.
    pub(super) has_otherwise: Vec<bool>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operator {
    Builtin(Instance),
    External(Box<External>),
    /// Added by the compiler.
    Copy(CopyKind),
}

/// A user's operator. It is bound by name at run time, unless the graph gives it a kernel.
#[derive(Clone, Debug)]
pub(crate) struct External {
    pub name: String,
    pub params: Params,
    pub kernel: Option<Box<UserKernel>>,
    /// In the order of the outputs.
    pub sharing: Vec<Sharing>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CopyKind {
    /// From a host input or constant to pinned memory.
    Stage,
    /// From pinned memory to the device.
    Upload,
    /// From the device to pinned memory.
    Download,
}

impl CopyKind {
    pub fn named(op: &str) -> Option<Self> {
        [Self::Stage, Self::Upload, Self::Download].into_iter().find(|copy| copy.name() == op)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stage => "stage",
            Self::Upload => "upload",
            Self::Download => "download",
        }
    }

    pub fn backend(self) -> Backend {
        match self {
            Self::Stage => Backend::Cpu,
            Self::Upload => Backend::Mixed,
            Self::Download => Backend::Gpu,
        }
    }
}

impl Step {
    /// An unscheduled step, with no tensors or cost yet.
    pub fn new(name: String, operator: Operator, backend: Backend) -> Self {
        Self {
            name,
            operator,
            backend,
            inputs: Vec::new(),
            outputs: Vec::new(),
            scratch: None,
            after: Vec::new(),
            cost_us: UNSTATED_COST_US,
            cost_is_known: false,
            condition: None,
            priority: None,
            pinned: None,
            fused: Vec::new(),
            stream: None,
            waits: Vec::new(),
            waits_previous: Vec::new(),
        }
    }

    pub fn set_cost(&mut self, cost_us: f64) {
        (self.cost_us, self.cost_is_known) = (cost_us, true);
    }

    pub fn priority(&self) -> i8 {
        self.priority.unwrap_or(0)
    }

    /// Whether the two may be one step, as far as when and where they run.
    pub fn runs_like(&self, other: &Self) -> bool {
        (self.when(), self.priority, self.pinned) == (other.when(), other.priority, other.pinned)
    }

    /// The operator's name.
    pub fn op(&self) -> &str {
        match &self.operator {
            Operator::Builtin(op) => op.builtin().name,
            Operator::External(external) => &external.name,
            Operator::Copy(copy) => copy.name(),
        }
    }

    /// As a plan stores them.
    pub fn params(&self) -> &Params {
        static NONE: Params = Params::new();
        match &self.operator {
            Operator::Builtin(op) => op.params(),
            Operator::External(external) => &external.params,
            Operator::Copy(_) => &NONE,
        }
    }

    pub fn builtin(&self) -> Option<&Instance> {
        if let Operator::Builtin(op) = &self.operator { Some(op) } else { None }
    }

    pub fn kernel(&self) -> Option<&UserKernel> {
        if let Operator::External(it) = &self.operator { it.kernel.as_deref() } else { None }
    }

    pub fn copy(&self) -> Option<CopyKind> {
        if let Operator::Copy(copy) = self.operator { Some(copy) } else { None }
    }

    /// Its outputs and its scratch.
    pub fn written(&self) -> impl Iterator<Item = TensorId> + Clone {
        self.outputs.iter().chain(&self.scratch).copied()
    }

    /// Its inputs, its outputs and its scratch.
    pub fn tensors(&self) -> impl Iterator<Item = TensorId> + Clone {
        self.inputs.iter().copied().chain(self.written())
    }

    pub fn is_source(&self) -> bool {
        self.builtin().is_some_and(|op| op.source().is_some())
    }

    /// The outputs that have, or may have, an input's bytes, in order.
    pub fn sharing(&self) -> &[Sharing] {
        match &self.operator {
            Operator::Builtin(op) => op.sharing(),
            Operator::External(external) => &external.sharing,
            Operator::Copy(_) => &[],
        }
    }

    /// The output and the input that `sharing` speaks of.
    pub fn shared(&self, sharing: Sharing) -> (TensorId, TensorId) {
        (self.outputs[sharing.output], self.inputs[sharing.input])
    }

    /// Such a step runs no code.
    pub fn only_makes_views(&self) -> bool {
        let sharing = self.sharing();
        !sharing.is_empty()
            && sharing.len() == self.outputs.len()
            && sharing.iter().all(|it| matches!(it.how, Share::View(_)))
    }

    /// Whether `output` may be written over `input`, as far as this step is concerned.
    pub fn may_overwrite(&self, output: TensorId, input: TensorId) -> bool {
        if self.fallbacks().any(|(other, otherwise)| otherwise == input && other != output) {
            return false;
        }
        if !self.operands().contains(&input) {
            // A condition is read before anything is written, and an `otherwise` stays as it is.
            return self.inputs.contains(&input);
        }
        let Some(op) = self.builtin() else {
            let allows = |&it: &Sharing| {
                !matches!(it.how, Share::View(_)) && self.shared(it) == (output, input)
            };
            return self.sharing().iter().any(allows);
        };
        let mut reads = self.operands().iter().enumerate().filter(|&(_, &id)| id == input);
        self.outputs.first() == Some(&output)
            && reads.all(|(position, _)| op.works_in_place(position))
    }
}
