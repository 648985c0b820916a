//! The scene of a whole plan: its steps in issue order, then inputs, states, views and outputs.

use super::scene::{Arrow, Item, Link, Scene, Shape, StandsFor};
use crate::{
    Error, ErrorKind, Result,
    inspect::{listing::is_copy, nodes, relations},
    program::{Place, Program, Step, StepId, TensorId},
};

/// Steps, inputs and outputs in an SVG or HTML picture. Browsers crawl past this.
const MAX_BOXES: usize = 5_000;
/// Dependencies and waits in an SVG or HTML picture.
const MAX_ARROWS: usize = 100_000;

/// Where they would not fit the limits, views and states' next values are left out.
pub(super) fn scene_within_limits(program: &Program) -> Result<Scene> {
    let fits = |it: &Scene| it.items.len() <= MAX_BOXES && it.arrows.len() <= MAX_ARROWS;
    let full = scene(program);
    let drawn = if fits(&full) { full } else { build(program, false) };
    if fits(&drawn) {
        return Ok(drawn);
    }
    let (boxes, arrows) = (drawn.items.len(), drawn.arrows.len());
    let message = format!(
        "the plan is too large to draw: it has {boxes} steps, inputs and outputs and {arrows} \
         arrows, and the limits are {MAX_BOXES} and {MAX_ARROWS}; the formats text, json and \
         dot have no limit"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

pub(super) fn scene(program: &Program) -> Scene {
    build(program, true)
}

fn build(program: &Program, is_detailed: bool) -> Scene {
    let mut items: Vec<Item> = program.step_ids().map(|id| step_item(program, id)).collect();
    let mut add = |name: &str, caption: &str, shape, id| {
        items.push(Item::new(name, caption, shape, StandsFor::Tensor(id)));
        items.len() - 1
    };
    // For each tensor, the item that its arrows start from. Constants and weights have none.
    let mut sources: Vec<Option<usize>> =
        program.writers().into_iter().map(|writer| writer.map(StepId::index)).collect();
    for id in program.tensor_ids() {
        let (caption, shape) = match program[id].place {
            Place::Input => ("input", Shape::Terminal),
            Place::State { .. } => ("state", Shape::State),
            _ => continue,
        };
        sources[id.index()] = Some(add(&program[id].name, caption, shape, id));
    }
    let views = relations::views_without_steps(program);
    for &id in &views {
        sources[id.index()] = match is_detailed {
            true => Some(add(&program[id].name, "view", Shape::View, id)),
            false => sources[id.index()].or(sources[program.home(id).owner.index()]),
        };
    }

    let mut arrows = Vec::new();
    let mut read = |tensor: TensorId, to, link| {
        arrows.extend(sources[tensor.index()].map(|from| Arrow { from, to, link }));
    };
    if is_detailed {
        for id in views {
            if let (Some(alias), Some(to)) = (program.alias(id), sources[id.index()]) {
                read(alias.of, to, Link::Data);
            }
        }
        for (state, next) in program.states().filter(|(state, next)| state != next) {
            read(next, add(&program[state].name, "next state", Shape::State, state), Link::Data);
        }
    }
    for (name, id) in &program.outputs {
        read(*id, add(name, "output", Shape::Terminal, *id), Link::Data);
    }
    for (to, step) in program.steps.iter().enumerate() {
        step.operands().iter().for_each(|&operand| read(operand, to, Link::Data));
        step.when().into_iter().for_each(|when| read(when, to, Link::When));
        step.otherwise().flatten().for_each(|otherwise| read(otherwise, to, Link::Otherwise));
    }
    for (to, step) in program.steps.iter().enumerate() {
        for (earlier, link) in [(&step.after, Link::After), (&step.waits, Link::Wait)] {
            arrows.extend(earlier.iter().map(|from| Arrow { from: from.index(), to, link }));
        }
    }
    Scene::new(items, arrows)
}

fn step_item(program: &Program, id: StepId) -> Item {
    let step = &program[id];
    let mut caption = match step.fused.len() {
        0 => nodes::own(program, step).op.to_owned(),
        _ => fused_work(program, step),
    };
    if let Some(when) = step.when() {
        caption += &format!(" when {}", program[when].name);
    }
    let mut tags = vec![step.stream.map_or("host".to_owned(), |stream| format!("s{}", stream.0))];
    if step.pinned.is_some() {
        tags.push("pinned".to_owned());
    }
    if step.priority() != 0 {
        tags.push(format!("priority {}", step.priority()));
    }
    let shape = if is_copy(step) { Shape::Copy } else { Shape::Step };
    let item = Item::new(&step.name, caption, shape, StandsFor::Step(id));
    Item { tags, stream: step.stream, is_conditional: step.when().is_some(), ..item }
}

/// `matmul + add` or `3 matmul`, or only the number of nodes where that would be long.
fn fused_work(program: &Program, step: &Step) -> String {
    const LONGEST: usize = 20;
    let nodes = nodes::fused(program, step);
    let runs = nodes.chunk_by(|a, b| a.op == b.op).map(|run| match run.len() {
        1 => run[0].op.to_owned(),
        count => format!("{count} {}", run[0].op),
    });
    let work = runs.collect::<Vec<_>>().join(" + ");
    if (1..=LONGEST).contains(&work.len()) {
        work
    } else {
        format!("{} nodes fused", step.fused.len() + 1)
    }
}
