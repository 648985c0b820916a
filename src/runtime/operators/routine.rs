//! Binds each step of a plan to the code that runs it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    device::{DeviceOperator, DeviceStep},
    host::{HostOperator, HostStep},
    kernels::BuiltinKernels,
    node::Node,
};
use crate::{
    BoxError, Error, ErrorKind, Result,
    cuda::{Function, Module, Stream},
    ops::Instance,
    program::{Backend, CopyKind, Operator, Program, Step},
    runtime::{lower::StepTraits, memory::Gpu, messages::listed},
    suggest::did_you_mean,
};

pub(crate) type HostFn = Arc<dyn Fn(&HostStep) -> Result<(), BoxError> + Send + Sync>;
pub(crate) type DeviceFn = Arc<dyn Fn(&DeviceStep) -> Result<(), BoxError> + Send + Sync>;

/// Makes the routine for each node of one operator.
pub(crate) type Factory = Box<dyn FnMut(&Node) -> Result<Routine, BoxError>>;

pub(crate) enum Routine {
    /// With its kernels, if it runs on the device.
    Builtin(Instance, Option<BuiltinKernels>),
    Copy,
    Kernel(Function),
    HostFn(HostFn),
    HostOperator(Mutex<Box<dyn HostOperator>>),
    DeviceFn(DeviceFn),
    DeviceOperator(Mutex<Box<dyn DeviceOperator>>),
    StandIn,
}

/// The operators that the user has registered, by name.
#[derive(Default)]
pub(crate) struct Registry {
    pub host: BTreeMap<String, Factory>,
    pub device: BTreeMap<String, Factory>,
    pub trust_kernels: bool,
}

/// A step of unknown cost may take any time, so it is treated as long enough to deserve a thread.
const ASSUMED_US: f64 = 1000.0;

impl Routine {
    /// Only a capture can tell what such a routine queues.
    pub fn is_users_device_code(&self) -> bool {
        matches!(self, Self::DeviceFn(_) | Self::DeviceOperator(_))
    }

    pub fn traits(&self, step: &Step, on_device: bool, cost_scale: f64) -> StepTraits {
        let (stateful, replayable) = match self {
            // Outside a graph, copies overlap the kernels of other iterations.
            Self::Copy => (false, false),
            Self::StandIn => (false, step.copy() != Some(CopyKind::Download)),
            Self::HostOperator(_) => (true, false),
            Self::DeviceOperator(operator) => (true, operator.lock().replayable()),
            _ => (false, true),
        };
        let cost_us = match self {
            Self::Builtin(op, _) if !on_device && step.backend != Backend::Cpu => op.cost_us(false),
            Self::HostFn(_) | Self::HostOperator(_) if !step.cost_is_known => ASSUMED_US,
            _ => step.cost_us * cost_scale,
        };
        let replayable = replayable && on_device && step.backend == Backend::Gpu;
        let launches_several =
            matches!(self, Self::Builtin(_, Some(kernels)) if kernels.launches_at_bounds > 1);
        StepTraits { on_device, stateful, replayable, launches_several, cost_us }
    }
}

impl Registry {
    pub fn bind(
        mut self,
        program: &Program,
        gpu: Option<&Gpu>,
        streams: &[Stream],
    ) -> Result<Vec<Routine>> {
        self.refuse_unbound(program, gpu.is_some())?;
        // Runtimes share none of these, since a user's module may have variables.
        let mut modules: BTreeMap<Arc<str>, Arc<Module>> = BTreeMap::new();
        let mut bind = |step| -> Result<Routine, BoxError> {
            let Step { operator, stream, .. }: &Step = step;
            let gpu = gpu.filter(|_| stream.is_some());
            Ok(match (operator, step.kernel().zip(gpu)) {
                (Operator::Copy(_), _) => Routine::Copy,
                (Operator::Builtin(op), _) => {
                    let load = |gpu: &Gpu| BuiltinKernels::new(&gpu.context, &**op, program, step);
                    let kernels = gpu.map(load).transpose()?;
                    Routine::Builtin(op.clone(), kernels)
                }
                (Operator::External(_), Some((kernel, gpu))) => {
                    let module = match modules.entry(kernel.ptx.clone()) {
                        Entry::Occupied(loaded) => loaded.into_mut(),
                        Entry::Vacant(new) => new.insert(Module::load(&gpu.context, &kernel.ptx)?),
                    };
                    let function = module.clone().function(&kernel.entry)?;
                    function.prepare(kernel.block, kernel.shared_bytes)?;
                    Routine::Kernel(function)
                }
                (Operator::External(_), None) => {
                    let stream = gpu.and(*stream).map(|stream| *streams[stream.index()]);
                    let factories = if gpu.is_some() { &mut self.device } else { &mut self.host };
                    factories.get_mut(step.op()).ok_or("it is unbound")?(&Node {
                        program,
                        step,
                        stream,
                    })?
                }
            })
        };
        let failed = |step: &Step, cause: BoxError| {
            let kind = cause.downcast_ref().map_or(ErrorKind::Operator, Error::kind);
            Error::new(kind, format!("cannot set up node `{}`", step.name)).caused_by(cause)
        };
        program.steps.iter().map(|step| bind(step).map_err(|cause| failed(step, cause))).collect()
    }

    fn refuse_unbound(&self, program: &Program, has_gpu: bool) -> Result<()> {
        let mut unbound: BTreeMap<(&str, String), Vec<&str>> = BTreeMap::new();
        for step in &program.steps {
            let on_device = has_gpu && step.stream.is_some();
            let factories = if on_device { &self.device } else { &self.host };
            let Operator::External(external) = &step.operator else { continue };
            let (op, kernel) = (step.op(), &external.kernel);
            let need = match kernel {
                Some(_) if on_device && self.trust_kernels => continue,
                Some(_) if on_device => {
                    "has a kernel inside the plan, which runs only when trusted (`--trust-kernels`, \
                     or `RuntimeBuilder::trust_kernels`)"
                }
                _ if factories.contains_key(op) => continue,
                Some(_) => "has a CUDA kernel, and needs a GPU or else a host operator",
                None if on_device => "needs a device operator",
                None if step.stream.is_some() => "needs a host operator to run on the CPU",
                None => "needs a host operator",
            };
            unbound.entry((op, need.to_owned())).or_default().push(&step.name);
        }
        if unbound.is_empty() {
            return Ok(());
        }
        let mut message = String::from("the plan has operators that are not bound:");
        for ((op, need), nodes) in unbound {
            let nodes = listed(nodes.iter().map(|node| format!("`{node}`"))).unwrap_or_default();
            let registered = self.host.keys().chain(self.device.keys()).map(String::as_str);
            let unused =
                registered.filter(|name| program.steps.iter().all(|step| step.op() != *name));
            message += &format!("\n  `{op}` {need}, for {nodes}{}", did_you_mean(op, unused));
        }
        Err(Error::new(ErrorKind::Unbound, message))
    }
}
