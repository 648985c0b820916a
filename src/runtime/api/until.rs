//! Running a plan again and again, until one of its outputs says that it is done.

use super::Runtime;
use crate::{DType, Error, ErrorKind, Inputs, Outputs, Result, runtime::messages::bad_input};

/// When [`Runtime::run_until`] stops.
#[derive(Clone, Debug)]
#[must_use]
pub struct Until {
    output: String,
    every: u64,
    at_most: u64,
}

impl Until {
    /// After the first iteration in which this output, a Bool scalar, is true.
    pub fn new(output: &str) -> Self {
        Self { output: output.to_owned(), every: 1, at_most: u64::MAX }
    }

    /// Tests only every `n`th iteration. Those between overlap, and nothing of them is read.
    pub fn every(self, n: u64) -> Self {
        Self { every: n, ..self }
    }

    /// Also stops after this many iterations.
    pub fn at_most(self, iterations: u64) -> Self {
        Self { at_most: iterations, ..self }
    }
}

impl Runtime {
    /// Runs iterations on the same inputs, and returns the results of the last. No later one has
    /// started, so the state is what that one left.
    ///
    /// ```
    /// use streamplan::{CompileOptions, Graph, Inputs, Runtime, Until};
    ///
    /// let graph = Graph::parse(r#"(state: [(name: "count", dtype: I64, shape: [], next: "more")],
    ///     nodes: [(name: "more", op: "add", backend: Cpu, inputs: ["count"], params: (scalar: 1)),
    ///             (name: "done", op: "greater", backend: Cpu, inputs: ["more"], params: (scalar: 4))],
    ///     outputs: ["more", "done"])"#)?;
    /// let mut runtime = Runtime::builder(&graph.compile(&CompileOptions::new())?).build()?;
    /// let last = runtime.run_until(Inputs::new(), &Until::new("done").at_most(100))?;
    /// assert_eq!(last.get("more")?.to_vec::<i64>()?, [5]);
    /// # Ok::<(), streamplan::Error>(())
    /// ```
    pub fn run_until(&mut self, inputs: Inputs, until: &Until) -> Result<Outputs> {
        let mut results = self.pipeline_until(inputs, until)?;
        loop {
            // Each is freed before the next starts, so that addresses recur.
            let outputs = results.next().expect("it has not stopped")?;
            if results.has_stopped() {
                return Ok(outputs);
            }
        }
    }

    /// As [`run_until`](Self::run_until), but yields every iteration's results. It ends after an
    /// error. If it is dropped sooner, the iterations that it has started are left to be received.
    pub fn pipeline_until(&mut self, inputs: Inputs, until: &Until) -> Result<UntilResults<'_>> {
        if until.every == 0 || until.at_most == 0 {
            let message = "`every` and `at_most` count iterations, and must be at least 1";
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let executor = self.executor();
        let (name, program) = (&until.output, executor.program());
        let ty = &program[program.outputs[executor.ports.output_position(name)?].1].ty;
        if ty.dtype != DType::Bool || !ty.shape.is_empty() {
            let message = format!("only a Bool scalar can end a run, and output `{name}` is {ty}");
            return Err(bad_input(message));
        }
        let inputs = executor.ports.upload_once(inputs, &executor.allocator)?;
        if self.ring.pending() > 0 {
            return Err(bad_input("iterations that were submitted before must be received first"));
        }
        // Any that are left were cancelled.
        self.ring.receive();
        Ok(UntilResults {
            runtime: self,
            inputs,
            until: until.clone(),
            started: 0,
            received: 0,
            refusal: None,
            has_stopped: false,
        })
    }
}

/// The iterator of [`Runtime::pipeline_until`].
#[derive(Debug)]
#[must_use]
pub struct UntilResults<'a> {
    runtime: &'a mut Runtime,
    inputs: Inputs,
    until: Until,
    started: u64,
    received: u64,
    /// Why an iteration could not start. It is told after the results of those before it.
    refusal: Option<Error>,
    has_stopped: bool,
}

impl UntilResults<'_> {
    /// Whether it has yielded its last result.
    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    /// The runtime, as for a checkpoint between results.
    pub fn runtime(&self) -> &Runtime {
        self.runtime
    }

    fn advance(&mut self) -> Result<Outputs> {
        let Until { ref output, every, at_most } = self.until;
        let ring = &mut self.runtime.ring;
        let next_test = (self.received / every + 1).saturating_mul(every).min(at_most);
        let outputs = if self.started == self.received && self.started + 1 == next_test {
            self.started += 1;
            ring.run(&self.inputs, None)?
        } else {
            while self.started < next_test && !ring.is_full() && self.refusal.is_none() {
                self.refusal = ring.submit(&self.inputs).err();
                self.started += 1;
            }
            let refused = || Err(self.refusal.take().expect("else an iteration has started"));
            ring.receive().unwrap_or_else(refused)?
        };
        self.received += 1;
        if self.received == next_test {
            self.has_stopped = next_test == at_most || outputs.get(output)?.to_vec::<u8>()? != [0];
        }
        Ok(outputs)
    }
}

impl Iterator for UntilResults<'_> {
    type Item = Result<Outputs>;

    fn next(&mut self) -> Option<Result<Outputs>> {
        if self.has_stopped {
            return None;
        }
        let result = self.advance();
        if result.is_err() {
            self.has_stopped = true;
            while self.runtime.receive().is_some() {}
        }
        Some(result)
    }
}
