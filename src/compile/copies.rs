//! Inserts the copies between host and device, once for each tensor and direction.
//!
//! A copy is asynchronous only with pinned memory on its host side. A host temporary or output is
//! therefore pinned where it is. Any other tensor is not ours to pin, and is staged first.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use crate::{
    program::{
        AliasKind, Backend, CopyKind, FreshNames, Memory, Operator, Place, Program, Step, StepId,
        Tensor, TensorId,
    },
    tensor::Device,
};

/// Rough costs of a copy: microseconds to start, and bytes a microsecond.
const HOST_COPY: (f64, f64) = (0.5, 8_000.0);
const BUS_COPY: (f64, f64) = (2.0, 20_000.0);

/// `destinations` has, for each of the program's outputs, the device on which it is wanted.
pub(super) fn insert(program: &mut Program, destinations: &[Option<Device>]) {
    let nodes = program.steps.iter().flat_map(|step| step.fused.iter().chain([&step.name]));
    let steps = program.steps.len();
    let mut copier = Copier {
        step_names: FreshNames::new(nodes.map(String::as_str)),
        tensor_names: FreshNames::new(program.tensors.iter().map(|tensor| tensor.name.as_str())),
        copies: HashMap::default(),
        weight_views: HashSet::default(),
        zero_unless: HashMap::default(),
        order: Vec::with_capacity(steps),
        program,
    };
    for step in (0..steps).map(StepId::new) {
        for position in 0..copier.program[step].inputs.len() {
            let reader = &copier.program[step];
            let (input, memory) = (reader.inputs[position], read_in(reader, position));
            copier.program[step].inputs[position] = copier.bring(input, memory);
        }
        copier.note_condition(step);
        copier.program.link_outputs(step);
        copier.note_weight_views(step);
        copier.order.push(step);
    }
    for (state, next) in copier.program.states().collect::<Vec<_>>() {
        let next = copier.bring(next, copier.program[state].memory);
        copier.program.set_next(state, next);
    }
    copier.move_outputs(destinations);
    copier.program.reorder(&copier.order);
    // A root may have been pinned after its aliases were made.
    for id in program.tensor_ids() {
        program[id].memory = program[program.root(id)].memory;
    }
}

/// Where a step needs its input at `position`.
fn read_in(step: &Step, position: usize) -> Memory {
    match (position.cmp(&step.operands().len()), step.backend) {
        (_, Backend::Cpu) => Memory::Host,
        // The host decides whether the step runs.
        (Ordering::Equal, _) => Memory::Host,
        (Ordering::Less, Backend::Mixed) => Memory::Pinned,
        _ => Memory::Device,
    }
}

struct Copier<'a> {
    program: &'a mut Program,
    step_names: FreshNames,
    tensor_names: FreshNames,
    /// A tensor's copy in another memory.
    copies: HashMap<(TensorId, Memory), TensorId>,
    /// Views of weights whose steps order nothing, so that they can be made again anywhere.
    weight_views: HashSet<TensorId>,
    /// Tensors that are zero while a condition is false. Their copies are skipped then too.
    zero_unless: HashMap<TensorId, TensorId>,
    /// The steps so far, with each copy just before its first reader.
    order: Vec<StepId>,
}

impl Copier<'_> {
    /// The tensor, or a copy of it, where a reader of `wanted` memory can reach it.
    fn bring(&mut self, id: TensorId, wanted: Memory) -> TensorId {
        if let Some(&copy) = self.copies.get(&(id, wanted)) {
            return copy;
        }
        let (root, is_weight) = (self.program.root(id), self.is_weight(id));
        let tensor = &mut self.program[root];
        let copy = match (tensor.memory, wanted) {
            (Memory::Device, Memory::Device)
            | (Memory::Pinned, Memory::Pinned)
            | (Memory::Host | Memory::Pinned, Memory::Host) => return id,
            (Memory::Host, Memory::Pinned)
                if matches!(tensor.place, Place::Arena(_) | Place::Output) =>
            {
                tensor.memory = Memory::Pinned;
                return id;
            }
            (Memory::Host, Memory::Pinned) => self.copy(id, id, CopyKind::Stage),
            (Memory::Device, Memory::Pinned) => self.copy(id, id, CopyKind::Download),
            (Memory::Host, Memory::Device) | (Memory::Device, Memory::Host) if is_weight => {
                self.second_weight(id, wanted)
            }
            (Memory::Device, Memory::Host) => self.bring(id, Memory::Pinned),
            (Memory::Host | Memory::Pinned, Memory::Device) => {
                let pinned = self.bring(id, Memory::Pinned);
                self.copy(id, pinned, CopyKind::Upload)
            }
        };
        self.copies.insert((id, wanted), copy);
        copy
    }

    fn note_condition(&mut self, id: StepId) {
        let step = &self.program[id];
        let Some(when) = step.when() else { return };
        for (&output, otherwise) in step.outputs.iter().zip(step.otherwise()) {
            if otherwise.is_none() && !self.program.is_view(output) {
                self.zero_unless.insert(output, when);
            }
        }
    }

    fn is_weight(&self, id: TensorId) -> bool {
        matches!(self.program[id].place, Place::Weight(_)) || self.weight_views.contains(&id)
    }

    fn note_weight_views(&mut self, id: StepId) {
        let step = &self.program[id];
        let reads_a_weight = matches!(step.inputs[..], [only] if self.is_weight(only));
        if reads_a_weight && step.only_makes_views() && step.after.is_empty() {
            self.weight_views.extend(&step.outputs);
        }
    }

    /// A weight that both sides read is bound on each, and not copied in every iteration.
    fn second_weight(&mut self, id: TensorId, memory: Memory) -> TensorId {
        let name = self.tensor_names.make(&self.program[id].name, memory.name());
        let second = self.program.add_tensor(Tensor { name, memory, ..self.program[id].clone() });
        let home = self.program.home(id);
        if home.root != id {
            let weight = self.bring(home.root, memory);
            self.program.set_alias(second, AliasKind::View(home.offset), weight);
        }
        second
    }

    /// Adds a step that copies `from`, named after the `original` whose contents that holds.
    fn copy(&mut self, original: TensorId, from: TensorId, kind: CopyKind) -> TensorId {
        let (memory, (start_us, rate)) = match kind {
            CopyKind::Stage => (Memory::Pinned, HOST_COPY),
            CopyKind::Upload => (Memory::Device, BUS_COPY),
            CopyKind::Download => (Memory::Pinned, BUS_COPY),
        };
        let Tensor { name, ty, alignment, .. } = &self.program[original];
        log::trace!("`{name}` is copied to {} memory", memory.name());
        let step_name = self.step_names.make(name, kind.name());
        let mut step = Step::new(step_name, Operator::Copy(kind), kind.backend());
        step.set_cost(((start_us + ty.bytes() as f64 / rate) * 10.0).round() / 10.0);
        let name = self.tensor_names.make(name, memory.name());
        let (ty, alignment) = (ty.clone(), *alignment);
        let tensor = Tensor { name, ty, memory, place: Place::Arena(0), alignment };
        let to = self.program.add_tensor(tensor);
        (step.inputs, step.outputs) = (vec![from], vec![to]);
        if let Some(&when) = self.zero_unless.get(&self.program.home(from).owner) {
            step.set_condition(when, &[]);
        }
        self.order.push(self.program.add_step(step));
        to
    }

    fn move_outputs(&mut self, destinations: &[Option<Device>]) {
        for (position, device) in destinations.iter().enumerate() {
            let Some(device) = *device else { continue };
            let original = self.program.outputs[position].1;
            self.program.outputs[position].1 = self.bring(original, Memory::on(device));
            if self.program[original].place == Place::Output {
                self.program[original].place = Place::Arena(0);
            }
        }
        for position in 0..destinations.len() {
            let output = self.program.outputs[position].1;
            // Any other is settled with the aliases.
            if matches!(self.program[output].place, Place::Arena(_)) {
                self.program[output].place = Place::Output;
            }
        }
    }
}
