//! Seeded random graphs with state, weights, views and writes in place, and a plain interpreter for
//! them, in which every tensor is a value of its own.

use std::ops::Range;

use fastrand::Rng;
use streamplan::{
    Backend, DType, Device, Graph, GraphBuilder, Inputs, NodeSpec, OwnedTensor, Weights,
};

use super::{
    conditions::{Conditions, Flag},
    mix, node,
};

/// Elements in the longest tensors. The others have half as many.
const LONG: usize = 8;
const WEIGHT: [i32; LONG] = [3, 1, 4, 1, 5, 9, 2, 6];

#[derive(Clone)]
enum Op {
    Input,
    Weight,
    State {
        first: Vec<i32>,
        next: usize,
    },
    Mix,
    Add,
    /// Of input 0, from `start`.
    Part {
        start: usize,
        step: usize,
    },
    Update,
}

/// A tensor, and the node that makes it.
struct Value {
    op: Op,
    inputs: Vec<usize>,
    after: Option<usize>,
    /// Its condition, and what it equals while that is false.
    when: Option<(Flag, Option<usize>)>,
    len: usize,
    is_view: bool,
    /// It overwrites input 0.
    overwrites: bool,
    /// The tensor whose bytes it has in the end, the one that wrote them, and where they are.
    root: usize,
    owner: usize,
    span: Range<usize>,
}

pub struct Stateful {
    pub builder: GraphBuilder,
    values: Vec<Value>,
    outputs: Vec<usize>,
    conditions: Option<Conditions>,
}

pub(super) fn name(id: usize) -> String {
    format!("t{id}")
}

fn device(rng: &mut Rng, backends: &[Backend]) -> Device {
    if *rng.choice(backends).unwrap() == Backend::Cpu { Device::Cpu } else { Device::Gpu }
}

impl Stateful {
    /// Some of these cannot be ordered; see [`Self::can_be_ordered`].
    pub fn new(seed: u64, backends: &[Backend]) -> Self {
        Self::generate(seed, backends, false)
    }

    /// With conditions, priorities and pinned streams too. It takes [`super::conditions::inputs`].
    pub fn with_conditions(seed: u64, backends: &[Backend]) -> Self {
        Self::generate(seed, backends, true)
    }

    fn generate(seed: u64, backends: &[Backend], has_conditions: bool) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut builder = Graph::builder("random");
        let conditions = has_conditions.then(|| Conditions::declare(&mut builder, rng));
        let mut case = Self { builder, values: Vec::new(), outputs: Vec::new(), conditions };
        case.builder.input("t0", DType::I32, [LONG], device(rng, backends));
        case.builder.input("at", DType::I64, [], device(rng, backends));
        case.builder.weight("t1", DType::I32, [LONG], "w");
        case.push(Op::Input, vec![], LONG);
        case.push(Op::Weight, vec![], LONG);
        let states = 2..rng.usize(3..6);
        for id in states.clone() {
            let len = if rng.u8(..4) == 0 { LONG / 2 } else { LONG };
            let first =
                if rng.bool() { vec![0; len] } else { (0..len).map(|_| rng.i32(-9..9)).collect() };
            case.push(Op::State { first, next: id }, vec![], len);
        }
        for _ in 0..rng.usize(1..12) {
            let backend = *rng.choice(backends).unwrap();
            case.add_node(rng, backend, states.end);
        }
        for id in states {
            case.declare_state(rng, id, backends);
        }
        for id in 2..case.values.len() {
            if id + 1 == case.values.len() || rng.u8(..5) == 0 {
                case.outputs.push(id);
                match rng.u8(..4) {
                    0 => case.builder.output_on(&name(id), device(rng, backends)),
                    _ => case.builder.output(&name(id)),
                };
            }
        }
        case
    }

    fn push(&mut self, op: Op, inputs: Vec<usize>, len: usize) {
        let id = self.values.len();
        let (after, is_view, overwrites) = (None, false, false);
        self.values.push(Value {
            op,
            inputs,
            after,
            when: None,
            len,
            is_view,
            overwrites,
            root: id,
            owner: id,
            span: 0..len,
        });
    }

    fn pick(&self, rng: &mut Rng, suits: impl Fn(&Value) -> bool) -> Option<usize> {
        let all: Vec<usize> =
            (0..self.values.len()).filter(|&id| suits(&self.values[id])).collect();
        // Later ones are likelier, which makes chains.
        let mut draw = || rng.choice(all.iter().copied());
        draw().max(draw())
    }

    fn add_node(&mut self, rng: &mut Rng, backend: Backend, first_node: usize) {
        let id = self.values.len();
        let (own, first) = (name(id), self.pick(rng, |_| true).unwrap());
        let (len, is_writable) = (self.values[first].len, self.values[first].root > 1);
        let other = self.pick(rng, |_| true).unwrap();
        let builtin = |op, inputs: &[usize]| {
            NodeSpec::new(&own, op, backend).inputs(inputs.iter().map(|&it| name(it)))
        };
        let mixing =
            |len| node(&own, backend, &[&name(first), &name(other)], len).param("k", id as i32);
        let half = self.pick(rng, |it| it.len == LONG / 2);
        let start = if len == LONG { rng.usize(..=LONG / 2) } else { 0 };

        let (mut is_view, mut overwrites) = (false, false);
        let (op, inputs, len, mut spec) =
            match (if backend == Backend::Mixed { 0 } else { rng.u8(..10) }, half) {
                (1 | 2, _) => {
                    let inputs = vec![first, self.pick(rng, |it| it.len == len).unwrap()];
                    (Op::Add, inputs.clone(), len, builtin("add", &inputs))
                }
                (3, _) if is_writable => {
                    overwrites = true;
                    let len = if rng.u8(..4) == 0 { LONG / 2 } else { len };
                    (Op::Mix, vec![first, other], len, mixing(len).overwrites(&name(first)))
                }
                (4, Some(rows)) if is_writable && len == LONG => {
                    overwrites = true;
                    (
                        Op::Update,
                        vec![first, rows],
                        len,
                        builtin("update", &[first, rows]).inputs(["at"]),
                    )
                }
                (5, _) => {
                    (Op::Mix, vec![first, other], len, mixing(len).may_overwrite(&name(first)))
                }
                (6, _) => {
                    let step = if len == LONG && rng.u8(..4) == 0 { 2 } else { 1 };
                    let start = if step == 2 { 1 } else { start };
                    is_view = step == 1;
                    let end = start + LONG / 2 * step;
                    let spec = builtin("slice", &[first])
                        .param("start", start as i32)
                        .param("end", end as i32);
                    (
                        Op::Part { start, step },
                        vec![first],
                        LONG / 2,
                        spec.param("step", step as i32),
                    )
                }
                (7, _) => {
                    is_view = true;
                    let spec = builtin("reshape", &[first]).param("shape", [-1]);
                    (Op::Part { start: 0, step: 1 }, vec![first], len, spec)
                }
                (8, _) => {
                    is_view = true;
                    let inputs = if rng.bool() { vec![first] } else { vec![first, other] };
                    let spec = builtin("test.view", &inputs).output(&own, DType::I32, [LONG / 2]);
                    (
                        Op::Part { start, step: 1 },
                        inputs,
                        LONG / 2,
                        spec.view_of(&name(first), 4 * start as u64),
                    )
                }
                _ => {
                    let len = if rng.u8(..4) == 0 { LONG / 2 } else { LONG };
                    (Op::Mix, vec![first, other], len, mixing(len))
                }
            };
        let after = (id > first_node && rng.u8(..8) == 0).then(|| rng.usize(first_node..id));
        spec = spec.after(after.map(name)).keep().cost_us([2.0, 30.0, 200.0][rng.usize(..3)]);
        let mut when = None;
        if let Some(mut conditions) = self.conditions.take() {
            let otherwise = match rng.u8(..3) {
                0 => None,
                1 if self.values[first].len == len => Some(first),
                _ => self.pick(rng, |it| it.len == len),
            };
            when = conditions.pick(&mut self.builder, rng, id, backend).map(|it| (it, otherwise));
            spec = conditions.place(spec, rng, backend);
            self.conditions = Some(conditions);
        }
        if let Some((flag, otherwise)) = when {
            spec = spec.when(flag.name()).otherwise(otherwise.map(name));
        }
        self.builder.node(spec);

        let mut value = Value {
            op,
            inputs,
            after,
            when,
            len,
            is_view,
            overwrites,
            root: id,
            owner: id,
            span: 0..len,
        };
        if is_view || overwrites {
            let of = &self.values[first];
            let start =
                of.span.start + if let Op::Part { start, .. } = value.op { start } else { 0 };
            (value.root, value.span) = (of.root, start..start + len);
            value.owner = if is_view { of.owner } else { id };
        }
        self.values.push(value);
    }

    fn declare_state(&mut self, rng: &mut Rng, id: usize, backends: &[Backend]) {
        let len = self.values[id].len;
        let chosen = self.pick(rng, |it| it.len == len).unwrap();
        let Op::State { first, next } = &mut self.values[id].op else { unreachable!() };
        *next = chosen;
        let (own, next, device) = (name(id), name(chosen), device(rng, backends));
        if first.iter().all(|&it| it == 0) {
            self.builder.state(&own, DType::I32, [len], device, &next);
        } else {
            self.builder.state_from(&own, DType::I32, [len], device, &next, first.clone());
        }
    }

    fn is_overwritten_by(&self, old: usize, writer: usize) -> bool {
        let (old, new) = (&self.values[old], &self.values[writer]);
        new.overwrites
            && self.values[new.inputs[0]].owner == old.owner
            && old.span.start.max(new.span.start) < old.span.end.min(new.span.end)
    }

    /// Whether the nodes can run in some order in which nothing is read once it is overwritten.
    /// `None` where that rests on when a view is made, of a tensor that is copied afterwards.
    pub fn can_be_ordered(&self) -> Option<bool> {
        let ids = 0..self.values.len();
        let is_overwritten = |old| ids.clone().any(|writer| self.is_overwritten_by(old, writer));
        let is_in_state =
            |id: usize| matches!(self.values[self.values[id].root].op, Op::State { .. });
        if self.outputs.iter().any(|&id| is_overwritten(id) && !is_in_state(id)) {
            return Some(false);
        }
        let mut is_done = vec![false; ids.len()];
        let can_run = |is_done: &[bool], id: usize| {
            let value = &self.values[id];
            let is_in_the_way = |(reader, it): (usize, &Value)| {
                let mut old = it.inputs.iter().filter(|&&old| self.is_overwritten_by(old, id));
                match reader == id {
                    true if matches!(it.op, Op::Update) => old.count() > 1,
                    true => old.any(|&old| old != it.inputs[0]),
                    false => !it.is_view && !is_done[reader] && old.next().is_some(),
                }
            };
            value.inputs.iter().chain(&value.after).all(|&earlier| is_done[earlier])
                && !self.values.iter().enumerate().any(is_in_the_way)
        };
        while let Some(id) = ids.clone().find(|&id| !is_done[id] && can_run(&is_done, id)) {
            is_done[id] = true;
        }
        if is_done.contains(&false) {
            return Some(false);
        }
        let nexts = self.values.iter().filter_map(|it| match it.op {
            Op::State { next, .. } => Some(next),
            _ => None,
        });
        let mut kept = nexts.chain(self.outputs.iter().copied());
        let has_late_views =
            self.values.iter().any(|it| it.is_view && (it.after.is_some() || it.inputs.len() > 1));
        (!has_late_views || !kept.any(|id| self.values[id].is_view && is_overwritten(id)))
            .then_some(true)
    }

    /// For each of the first `iterations`, every output with its name. Then each state.
    pub fn interpret(&self, iterations: u64) -> (Vec<Named>, Named) {
        self.interpret_only(0..iterations)
    }

    /// The same, where only the iterations with these inputs run.
    pub fn interpret_only(&self, iterations: impl IntoIterator<Item = u64>) -> (Vec<Named>, Named) {
        let mut last: Vec<Vec<i32>> = Vec::new();
        let state = |last: &[Vec<i32>], op: &Op| match op {
            Op::State { first, next } => Some(last.get(*next).unwrap_or(first).clone()),
            _ => None,
        };
        let mut results = Vec::new();
        for iteration in iterations {
            let mut now: Vec<Vec<i32>> = Vec::new();
            for (id, value) in self.values.iter().enumerate() {
                if let Some((flag, otherwise)) = value.when
                    && !flag.is_true(iteration, results.len(), &now)
                {
                    now.push(otherwise.map_or(vec![0; value.len], |other| now[other].clone()));
                    continue;
                }
                let inputs: Vec<&[i32]> =
                    value.inputs.iter().map(|&input| &now[input][..]).collect();
                now.push(match value.op {
                    Op::Input => x(iteration),
                    Op::Weight => WEIGHT.to_vec(),
                    Op::State { .. } => state(&last, &value.op).unwrap(),
                    Op::Mix => mix(&inputs, id as i32, value.len),
                    Op::Add => {
                        inputs[0].iter().zip(inputs[1]).map(|(a, b)| a.wrapping_add(*b)).collect()
                    }
                    Op::Part { start, step } => {
                        inputs[0][start..].iter().copied().step_by(step).take(value.len).collect()
                    }
                    Op::Update => {
                        let mut updated = inputs[0].to_vec();
                        updated[at(iteration)..][..LONG / 2].copy_from_slice(inputs[1]);
                        updated
                    }
                });
            }
            results.push(self.outputs.iter().map(|&id| (name(id), now[id].clone())).collect());
            last = now;
        }
        let states = self.values.iter().enumerate();
        (results, states.filter_map(|(id, it)| Some((name(id), state(&last, &it.op)?))).collect())
    }
}

pub type Named = Vec<(String, Vec<i32>)>;

fn x(iteration: u64) -> Vec<i32> {
    (0..LONG as i32).map(|i| 1000 * iteration as i32 + i).collect()
}

fn at(iteration: u64) -> usize {
    iteration as usize * 3 % (LONG / 2 + 1)
}

pub fn inputs(iteration: u64) -> Inputs {
    Inputs::new().host("t0", &[LONG], &x(iteration)).host("at", &[], &[at(iteration) as i64])
}

pub fn weights() -> Weights {
    Weights::new().tensor("w", &OwnedTensor::new(&[LONG], &WEIGHT).unwrap())
}
