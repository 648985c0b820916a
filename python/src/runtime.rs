//! The native side of `streamplan.Runtime`.

use std::{
    collections::BTreeMap,
    mem,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use pyo3::{prelude::*, types::PyDict};
use streamplan::{ErrorKind, Inputs, Outputs, OwnedTensor, RuntimeBuilder, Target, Until};

use crate::{
    caller::Caller,
    error::{OrRaise, refusal},
    operator::Operator,
    plan::Plan,
    process::{GRACE, Inheritable, Process, lock},
    queue::{Queue, Results, Ticket, by_name},
    source::Source,
    state::{State, Weights},
    tensor::{Held, Tensor},
    waiting::{Turns, briefly, dispose, wait, wait_with},
};

/// Built-in steps that are modelled to take less than this in all run on the calling thread. They
/// end before anyone misses Ctrl-C, and a helper would take longer to wake.
const BRIEF_US: f64 = 100.0;

type Tensors<'py> = Vec<(String, Bound<'py, Tensor>)>;

#[pyclass(frozen, module = "streamplan._native")]
pub struct Runtime {
    /// `None` once it is closed. The outer lock is only held together with the GIL.
    queue: Mutex<Option<Arc<Turns<Queue>>>>,
    target: Target,
    is_brief: bool,
    caller: Caller,
    /// Tells its source.
    is_closed: Arc<AtomicBool>,
    process: &'static Process,
}

#[pymethods]
impl Runtime {
    #[new]
    #[pyo3(signature = (plan, *, device, threads, in_flight, seed, weights, state, operators, trust_kernels, source, backlog = 1))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        plan: &Plan,
        device: &str,
        threads: Option<usize>,
        in_flight: Option<usize>,
        seed: u64,
        weights: Option<&Weights>,
        state: Option<&State>,
        operators: BTreeMap<String, Py<PyAny>>,
        trust_kernels: bool,
        source: Option<&Source>,
        backlog: usize,
    ) -> PyResult<Self> {
        let (plan, process) = (plan.0.clone(), Process::current());
        let target = match device.parse().or_raise(py)? {
            Target::Auto if process.inherited_cuda => Target::Cpu,
            cuda @ Target::Cuda(_) => process.use_cuda(py).map(|()| cuda)?,
            other => other,
        };
        let source_name = match (plan.source(), source) {
            (Some(name), Some(_)) => name.to_owned(),
            (None, None) => String::new(),
            (Some(name), None) => {
                let message = format!("the plan reads pictures in `{name}`: run it with a Loader");
                return Err(refusal(py, ErrorKind::Unbound, message));
            }
            (None, Some(_)) => {
                let message = "a Loader needs a plan with a source, a `read_images` node";
                return Err(refusal(py, ErrorKind::Input, message));
            }
        };
        let cost_us: f64 = plan.steps().map(|step| step.cost_us()).sum();
        let is_brief = cost_us < BRIEF_US && operators.is_empty() && source.is_none();
        let caller = source.map_or_else(Caller::new, |source| source.caller);
        let is_closed = source.map(|source| source.is_closed.clone()).unwrap_or_default();
        let source = source.map(|it| (it.folder.clone(), it.shard.local_rank().unwrap_or(0)));
        let weights = weights.map(|weights| weights.share(py)).transpose()?.unwrap_or_default();
        let state = state.map(|state| state.share(py)).transpose()?;
        crate::messages::listen();
        let pool = process.pool(py, threads).or_raise(py)?;

        // A builder cannot go to another thread.
        let build = move || {
            let mut builder =
                streamplan::Runtime::builder(&plan).target(target).pool(pool).backlog(backlog);
            builder = bind(builder, &plan, operators, caller).seed(seed).weights(&weights);
            if let Some(iterations) = in_flight {
                builder = builder.in_flight(iterations);
            }
            if let Some(state) = &state {
                builder = builder.state(state);
            }
            if let Some((folder, local_rank)) = source {
                builder = builder.source(&source_name, folder).local_rank(local_rank);
            }
            if trust_kernels {
                // SAFETY: the user vouches for them with the keyword.
                builder = unsafe { builder.trust_kernels() };
            }
            builder.build()
        };
        let runtime = wait(py, build)?.or_raise(py)?;
        let target = runtime.target();
        if target != Target::Cpu {
            process.use_cuda(py)?;
        }
        let queue = Mutex::new(Some(Arc::new(Turns::new(Queue::new(runtime)))));
        Ok(Self { queue, target, is_brief, caller, is_closed, process })
    }

    #[getter]
    fn device(&self) -> String {
        self.target.to_string()
    }

    fn state(&self, py: Python<'_>) -> PyResult<State> {
        self.with(py, |queue| queue.runtime.state()).map(State::new)
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        tensors: Tensors<'py>,
        dims: Vec<(String, usize)>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let inputs = inputs(py, tensors, dims)?;
        self.to_python(py, self.with(py, |queue| queue.run(inputs))?)
    }

    fn run_until<'py>(
        &self,
        py: Python<'py>,
        tensors: Tensors<'py>,
        dims: Vec<(String, usize)>,
        output: &str,
        every: u64,
        at_most: u64,
    ) -> PyResult<(u64, Bound<'py, PyDict>)> {
        let inputs = inputs(py, tensors, dims)?;
        let until = Until::new(output).every(every).at_most(at_most);
        // The loop may never end by itself, so it must not outlive a Ctrl-C.
        let is_wanted = Arc::new(());
        let wanted = Arc::downgrade(&is_wanted);
        let last = wait_with(py, self.queue(py)?, move |queue| {
            queue.finish_all();
            let last = run_while_wanted(&mut queue.runtime, inputs, &until, &wanted);
            while queue.runtime.receive().is_some() {}
            last
        })?;
        let (count, outputs) = last.or_raise(py)?;
        Ok((count, self.to_python(py, Ok(by_name(outputs)))?))
    }

    fn submit(
        &self,
        py: Python<'_>,
        tensors: Tensors<'_>,
        dims: Vec<(String, usize)>,
        drop_oldest: bool,
    ) -> PyResult<Pending> {
        let inputs = inputs(py, tensors, dims)?;
        let submit = if drop_oldest { Queue::submit_latest } else { Queue::submit };
        let ticket = self.with(py, move |queue| submit(queue, inputs))?.or_raise(py)?;
        Ok(Pending(Inheritable::new(ticket)))
    }

    /// Returns whether the iteration has ended. If the caller `will_persist` and is an operator, it
    /// may hold the only permit, and so must work on the iteration to its end.
    fn wait(
        &self,
        py: Python<'_>,
        pending: &Pending,
        timeout: Duration,
        will_persist: bool,
    ) -> PyResult<bool> {
        let timeout = Some(timeout).filter(|_| !(will_persist && Caller::any_is_calling()));
        let ticket = pending.ticket(py)?;
        if ticket.end().is_none() {
            let ticket = ticket.clone();
            self.with(py, move |queue| queue.redeem(&ticket, timeout))?;
        }
        Ok(ticket.end().is_some())
    }

    fn cancel(&self, py: Python<'_>, pending: &Pending) -> PyResult<()> {
        let ticket = pending.ticket(py)?;
        if ticket.end().is_none() {
            self.with(py, move |queue| queue.cancel(&ticket))?;
        }
        Ok(())
    }

    /// `None` unless the iteration has run to its end.
    fn result<'py>(
        &self,
        py: Python<'py>,
        pending: &Pending,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let results = pending.ticket(py)?.end().cloned().flatten();
        results.map(|results| self.to_python(py, results)).transpose()
    }

    /// `None` once the time is up, or if the iteration has ended.
    fn output(
        &self,
        py: Python<'_>,
        pending: &Pending,
        name: String,
        timeout: Duration,
    ) -> PyResult<Option<Tensor>> {
        let ticket = pending.ticket(py)?;
        let output = self.with(py, move |queue| match ticket.end() {
            Some(_) => Ok(None),
            None => queue.runtime.output(ticket.iteration, &name, timeout),
        })?;
        Ok(output.or_raise(py)?.map(|tensor| self.tensor(tensor)))
    }

    /// A tensor on the host, and the address at which to fill it.
    fn input_buffer(
        &self,
        py: Python<'_>,
        name: String,
        shape: Vec<usize>,
    ) -> PyResult<(Tensor, usize)> {
        let buffer = self.with(py, move |queue| queue.runtime.input_buffer(&name, &shape))?;
        let mut buffer = buffer.or_raise(py)?;
        let address = buffer.as_mut_bytes().as_mut_ptr() as usize;
        Ok((self.tensor(buffer.into()), address))
    }

    fn close(&self, py: Python<'_>) {
        let Some(queue) = lock(&self.queue).take() else { return };
        if !self.process.is_current() {
            return mem::forget(queue);
        }
        self.is_closed.store(true, SeqCst);
        dispose(py, queue, if self.caller.is_calling() { Duration::ZERO } else { GRACE });
    }
}

impl Runtime {
    /// Does `work` when it is this thread's turn, without the GIL.
    pub fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Queue) -> T + Send + 'static,
    ) -> PyResult<T> {
        let queue = self.queue(py)?;
        if self.is_brief {
            return briefly(py, move || work(&mut queue.take()));
        }
        wait_with(py, queue, work)
    }

    fn queue(&self, py: Python<'_>) -> PyResult<Arc<Turns<Queue>>> {
        self.process.check(py, "runtime")?;
        if self.caller.is_calling() {
            let message = "an operator or a sequence cannot use the runtime that calls it";
            return Err(refusal(py, ErrorKind::Input, message));
        }
        let queue = lock(&self.queue).clone();
        queue.ok_or_else(|| refusal(py, ErrorKind::Poisoned, "it has been closed"))
    }

    fn tensor(&self, tensor: OwnedTensor) -> Tensor {
        let gpu = if let Target::Cuda(gpu) = self.target { Some(gpu) } else { None };
        Tensor::new(Held::new(tensor, gpu))
    }

    pub fn to_python<'py>(
        &self,
        py: Python<'py>,
        results: Results,
    ) -> PyResult<Bound<'py, PyDict>> {
        let outputs = PyDict::new(py);
        for (name, tensor) in results.or_raise(py)? {
            outputs.set_item(name, self.tensor(tensor))?;
        }
        Ok(outputs)
    }
}

/// The number of iterations, and the results of the last.
fn run_while_wanted(
    runtime: &mut streamplan::Runtime,
    inputs: Inputs,
    until: &Until,
    wanted: &Weak<()>,
) -> streamplan::Result<(u64, Outputs)> {
    let (mut results, mut count) = (runtime.pipeline_until(inputs, until)?, 0);
    loop {
        let outputs = results.next().expect("it has not stopped")?;
        count += 1;
        if results.has_stopped() || wanted.strong_count() == 0 {
            return Ok((count, outputs));
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: only Python drops it, and so holds the GIL. `attach` would refuse during the exit.
        self.close(unsafe { Python::assume_attached() });
    }
}

/// An iteration that has been submitted.
#[pyclass(frozen, module = "streamplan._native")]
pub struct Pending(Inheritable<Ticket>);

#[pymethods]
impl Pending {
    fn is_cancelled(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(matches!(self.ticket(py)?.end(), Some(None)))
    }
}

impl Pending {
    fn ticket(&self, py: Python<'_>) -> PyResult<Ticket> {
        self.0.get(py, "runtime").cloned()
    }
}

pub fn inputs(
    py: Python<'_>,
    tensors: Tensors<'_>,
    dims: Vec<(String, usize)>,
) -> PyResult<Inputs> {
    let mut inputs = Inputs::new();
    for (name, tensor) in tensors {
        inputs = inputs.owned(&name, &tensor.get().owned(py)?);
    }
    for (name, value) in dims {
        inputs = inputs.dim(&name, value);
    }
    Ok(inputs)
}

fn bind(
    mut builder: RuntimeBuilder,
    plan: &streamplan::Plan,
    operators: BTreeMap<String, Py<PyAny>>,
    caller: Caller,
) -> RuntimeBuilder {
    for (op, function) in operators {
        let mut params_by_node = BTreeMap::new();
        for step in plan.steps().filter(|step| step.op() == op) {
            let params = step.params().map(|(name, value)| (name.to_owned(), value.clone()));
            params_by_node.insert(step.name().to_owned(), params.collect());
        }
        let function = Arc::new(function);
        builder = builder.host_operator(&op, move |node| {
            let params = params_by_node.remove(node.name()).unwrap_or_default();
            Ok(Operator { function: function.clone(), params, caller })
        });
    }
    builder
}
