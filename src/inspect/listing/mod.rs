//! A plan as text: its steps and waits, stream by stream or node by node.
//!
//! No line holds a step's number or is padded to fit another, so that a change to one node leaves
//! the other lines alone.

mod graph_order;

use std::fmt;

use super::{
    nodes,
    relations::{self, Relations},
    words::{self, Name},
};
use crate::{
    Memory, Plan,
    program::{Program, Step, StepId, TensorId},
};

/// A plan's steps and waits, stream by stream. See [`Plan::listing`] and [`Plan::snapshot`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Listing<'a> {
    plan: &'a Plan,
    offsets: bool,
    costs: bool,
    stream_numbers: bool,
    by_node: bool,
}

impl Plan {
    /// Displays each stream's steps and waits, with offsets and costs.
    pub fn listing(&self) -> Listing<'_> {
        Listing { plan: self, offsets: true, costs: true, stream_numbers: true, by_node: false }
    }

    /// The listing to keep in a test. It has no offsets or costs, and names each stream after its
    /// first step, so that a small change to the graph changes few lines. The fewest change
    /// [by node](Listing::by_node).
    ///
    /// ```no_run
    /// # use streamplan::{CompileOptions, Graph};
    /// let plan = Graph::load("graph.ron")?.compile(&CompileOptions::new())?;
    /// insta::assert_snapshot!(plan.snapshot().by_node(true));
    /// # Ok::<(), streamplan::Error>(())
    /// ```
    pub fn snapshot(&self) -> Listing<'_> {
        Listing { plan: self, offsets: false, costs: false, stream_numbers: false, by_node: false }
    }
}

impl Listing<'_> {
    /// Whether to show each temporary's offset, and the arenas' sizes.
    pub fn offsets(self, offsets: bool) -> Self {
        Self { offsets, ..self }
    }

    /// Whether to show each step's cost.
    pub fn costs(self, costs: bool) -> Self {
        Self { costs, ..self }
    }

    /// Whether to keep the graph's order, and say under each step what it follows on its stream and
    /// what it waits for. A step's lines then change only if its own work or those steps do.
    pub fn by_node(self, by_node: bool) -> Self {
        Self { by_node, ..self }
    }

    fn write_interface(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.plan.program();
        writeln!(f, "plan {}", Name(&program.name))?;
        for (name, max) in self.plan.dims() {
            writeln!(f, "  dim {} <= {max}", Name(name))?;
        }
        for id in program.tensor_ids() {
            if let Some(kind) = program[id].place.given_as() {
                writeln!(f, "  {kind} {} {}", Name(&program[id].name), words::given(program, id))?;
            }
        }
        for id in relations::views_without_steps(program) {
            writeln!(f, "  view {} {}{}", Name(&program[id].name), program[id].ty, self.place(id))?;
        }
        for (name, id) in &program.outputs {
            let tensor = &program[*id];
            write!(f, "  output {}", Name(name))?;
            if *name != tensor.name {
                write!(f, " = {}", Name(&tensor.name))?;
            }
            writeln!(f, " in {}", tensor.memory.name())?;
        }
        for memory in Memory::ALL.into_iter().filter(|_| self.offsets) {
            match self.plan.arena_bytes(memory) {
                0 => {}
                bytes => writeln!(f, "  arena {} {bytes} bytes", memory.name())?,
            }
        }
        Ok(())
    }

    fn write_by_stream(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.plan.program();
        let mut lanes: Vec<Vec<&Step>> = vec![Vec::new(); 1 + self.plan.streams()];
        for step in &program.steps {
            lanes[step.stream.map_or(0, |stream| 1 + stream.index())].push(step);
        }
        if !self.stream_numbers {
            lanes[1..].sort_by_key(|steps| steps.first().map(|&step| &step.name));
        }
        for steps in lanes {
            let Some(first) = steps.first() else { continue };
            match first.stream {
                None => writeln!(f, "host")?,
                Some(stream) if self.stream_numbers => writeln!(f, "stream {}", stream.0)?,
                Some(_) => writeln!(f, "stream of {}", Name(&first.name))?,
            }
            for step in steps {
                for earlier in sorted_names(program, &step.waits) {
                    writeln!(f, "  wait {earlier}")?;
                }
                for earlier in sorted_names(program, &step.waits_previous) {
                    writeln!(f, "  wait previous {earlier}")?;
                }
                write!(f, "  ")?;
                self.write_work(f, step)?;
                write_fused(f, program, step, "    ")?;
            }
        }
        Ok(())
    }

    fn write_by_node(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.plan.program();
        let relations = Relations::new(program);
        for id in graph_order::steps(&relations) {
            let step = &program[id];
            self.write_work(f, step)?;
            match (step.stream, relations.previous(id)) {
                (None, _) => write!(f, "  on the host")?,
                (Some(_), None) => write!(f, "  starts a stream")?,
                (Some(_), Some(previous)) => {
                    write!(f, "  follows {}", Name(&program[previous].name))?
                }
            }
            if let Some(stream) = step.stream.filter(|_| self.stream_numbers) {
                write!(f, " (stream {})", stream.0)?;
            }
            for (label, waits) in [("for", &step.waits), ("for previous", &step.waits_previous)] {
                if !waits.is_empty() {
                    write!(f, "; waits {label} {}", words::list(sorted_names(program, waits)))?;
                }
            }
            writeln!(f)?;
            write_fused(f, program, step, "  ")?;
        }
        Ok(())
    }

    fn write_work(&self, f: &mut fmt::Formatter<'_>, step: &Step) -> fmt::Result {
        let program = self.plan.program();
        write!(f, "{} = {}", Name(&step.name), call(program, step))?;
        if !step.outputs.is_empty() {
            write!(f, " -> {}", words::list(step.outputs.iter().map(|&id| self.output(step, id))))?;
        }
        if let Some(kernel) = step.kernel() {
            write!(f, "; kernel {}", Name(&kernel.entry))?;
        }
        if !step.after.is_empty() {
            write!(f, "; after {}", words::list(sorted_names(program, &step.after)))?;
        }
        for demand in words::demands(program, step) {
            write!(f, "; {demand}")?;
        }
        if let Some(scratch) = step.scratch.filter(|_| self.offsets) {
            write!(f, "; scratch {} bytes{}", program[scratch].ty.bytes(), self.place(scratch))?;
        }
        if self.costs {
            write!(f, "; {}", words::Time(step.cost_us))?;
        }
        writeln!(f)
    }

    /// The type, after the tensor's name unless that is the step's. A copy keeps its input's type.
    fn output(&self, step: &Step, id: TensorId) -> String {
        let (tensor, place) = (&self.plan.program()[id], self.place(id));
        if is_copy(step) {
            format!("{}{place}", Name(&tensor.name))
        } else if tensor.name == step.name {
            format!("{}{place}", tensor.ty)
        } else {
            format!("{} {}{place}", Name(&tensor.name), tensor.ty)
        }
    }

    fn place(&self, id: TensorId) -> String {
        let program = self.plan.program();
        let mut place =
            words::alias(program, id).map_or(String::new(), |alias| format!(" {alias}"));
        if let Some(offset) = program.arena_offset(id).filter(|_| self.offsets) {
            place += &format!(" @{}+{offset}", program[id].memory.name());
        }
        place
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_interface(f)?;
        if self.by_node { self.write_by_node(f) } else { self.write_by_stream(f) }
    }
}

fn sorted_names<'a>(program: &'a Program, steps: &[StepId]) -> impl Iterator<Item = Name<'a>> {
    let mut names: Vec<&str> = steps.iter().map(|&id| &*program[id].name).collect();
    names.sort_unstable();
    names.into_iter().map(Name)
}

fn write_fused(
    f: &mut fmt::Formatter<'_>,
    program: &Program,
    step: &Step,
    indent: &str,
) -> fmt::Result {
    let fused = nodes::fused(program, step);
    if fused.is_empty() {
        step.fused.iter().try_for_each(|node| writeln!(f, "{indent}| {}", Name(node)))
    } else {
        fused.iter().try_for_each(|node| writeln!(f, "{indent}| {}", node.summary()))
    }
}

pub(super) fn is_copy(step: &Step) -> bool {
    step.copy().is_some()
}

/// `op(inputs, parameters)`.
pub(super) fn call(program: &Program, step: &Step) -> String {
    let work = nodes::own(program, step);
    let inputs = step.operands().iter().map(|&id| Name(&program[id].name).to_string());
    format!("{}({})", Name(work.op), words::list(inputs.chain(work.arguments())))
}
