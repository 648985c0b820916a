//! What the page's scripts know of the plan. Steps and tensors refer to each other by position.

use bytesize::ByteSize;
use serde::Serialize;

use crate::{
    Plan,
    inspect::{
        explain::Subject,
        lifetimes,
        listing::is_copy,
        nodes,
        picture::{
            colours::{HOST_COLOUR, STREAM_COLOURS},
            scene::{Shape, StandsFor},
            svg::Drawing,
        },
        relations::Facts,
        words::{self, visible},
    },
    plan::model,
    program::{Place, StepId, TensorId},
};

#[derive(Serialize)]
pub(super) struct Data {
    name: String,
    report: String,
    streams: u32,
    makespan: f64,
    critical: Vec<usize>,
    /// The host's, then the streams'.
    colours: Vec<&'static str>,
    /// Those that are used.
    arenas: Vec<ArenaData>,
    /// The last is the whole plan.
    sheets: Vec<SheetData>,
    steps: Vec<StepData>,
    tensors: Vec<TensorData>,
}

#[derive(Serialize)]
struct ArenaData {
    name: &'static str,
    bytes: u64,
    peak: u64,
    time: f64,
    live: Vec<usize>,
}

#[derive(Serialize)]
pub(super) struct SheetData {
    title: String,
    size: [f64; 2],
    boxes: Vec<BoxData>,
    /// Each arrow's ends, as the drawing orders them.
    arrows: Vec<(usize, usize)>,
}

#[derive(Serialize)]
struct BoxData {
    /// Its left edge, middle height and width.
    place: (f64, f64, f64),
    column: usize,
    /// `step`, `tensor` or `sheet`, and which.
    shows: (&'static str, usize),
    outside: bool,
}

#[derive(Serialize)]
struct StepData {
    name: String,
    op: String,
    params: Vec<String>,
    /// The name and the summary of each node in it.
    fused: Vec<(String, String)>,
    copy: bool,
    stream: Option<usize>,
    pinned: bool,
    priority: i8,
    when: Option<usize>,
    otherwise: Vec<Option<usize>>,
    previous: Option<usize>,
    /// Each with its purpose.
    waits: Vec<(usize, String)>,
    /// Why its other dependencies need none.
    spared: Vec<String>,
    /// Each with the state that the two share.
    waits_previous: Vec<(usize, Option<usize>)>,
    held_up_by: Option<usize>,
    after: Vec<usize>,
    reads: Vec<usize>,
    writes: Vec<usize>,
    start: f64,
    finish: f64,
    slack: f64,
}

#[derive(Serialize)]
struct TensorData {
    name: String,
    about: String,
    bytes: u64,
    arena: &'static str,
    offset: Option<u64>,
    /// The tensor that it is a view of.
    views: Option<usize>,
    /// Of a state.
    next: Option<usize>,
    /// The names under which the graph gives it out.
    outputs: Vec<String>,
    /// From when until when it is live, if it is a temporary.
    life: Option<[f64; 2]>,
    reuses: Vec<usize>,
}

impl Data {
    pub fn new(plan: &Plan, sheets: Vec<SheetData>) -> Self {
        let (program, facts) = (plan.program(), Facts::of(plan.program()));
        let mut tensors: Vec<_> = program.tensor_ids().map(|id| tensor_data(&facts, id)).collect();
        for (name, id) in &program.outputs {
            tensors[id.index()].outputs.push(visible(name).into());
        }
        let lifetimes = lifetimes::of_temporaries(&facts);
        for lifetime in &lifetimes {
            tensors[lifetime.tensor.index()].life = Some(lifetime.span());
        }
        let arenas = lifetimes::peaks(program, &lifetimes).into_iter().map(|peak| ArenaData {
            name: peak.memory.name(),
            bytes: plan.arena_bytes(peak.memory),
            peak: peak.bytes,
            time: peak.time,
            live: peak.live.iter().map(|tensor| tensor.index()).collect(),
        });
        Self {
            name: visible(&program.name).into(),
            report: plan.report().to_string(),
            streams: program.streams,
            makespan: facts.timeline.makespan,
            critical: positions(&model::critical_path(program).steps),
            colours: [HOST_COLOUR].iter().chain(&STREAM_COLOURS).map(|colour| colour.0).collect(),
            arenas: arenas.collect(),
            sheets,
            steps: program.step_ids().map(|id| step_data(&facts, id)).collect(),
            tensors,
        }
    }
}

impl SheetData {
    pub fn new(title: &str, drawing: &Drawing) -> Self {
        let boxes = drawing.scene.items.iter().enumerate().map(|(index, item)| BoxData {
            place: drawing.place(index),
            column: drawing.column(index),
            shows: match item.stands_for {
                StandsFor::Step(id) => ("step", id.index()),
                StandsFor::Tensor(id) => ("tensor", id.index()),
                StandsFor::Sheet(sheet) => ("sheet", sheet),
            },
            outside: item.shape == Shape::Outside,
        });
        let arrows = drawing.paint_order().into_iter().map(|index| drawing.scene.arrows[index]);
        Self {
            title: visible(title).into(),
            size: [drawing.width, drawing.height],
            boxes: boxes.collect(),
            arrows: arrows.map(|arrow| (arrow.from, arrow.to)).collect(),
        }
    }
}

fn positions(steps: &[StepId]) -> Vec<usize> {
    steps.iter().map(|step| step.index()).collect()
}

fn step_data(facts: &Facts, id: StepId) -> StepData {
    let (program, time) = (facts.relations.program, facts.timeline.steps[id.index()]);
    let (step, subject) = (&program[id], Subject::new(facts, id));
    let (work, reasons) = (nodes::own(program, step), subject.wait_reasons());
    let mut fused: Vec<_> = nodes::fused(program, step)
        .iter()
        .map(|it| (visible(it.name).into(), it.summary()))
        .collect();
    if fused.is_empty() {
        fused.extend(step.fused.iter().map(|name| (visible(name).into(), visible(name).into())));
    }
    let with_state =
        |&it: &StepId| (it.index(), subject.state_shared_with(it).map(TensorId::index));
    StepData {
        name: visible(&step.name).into(),
        op: visible(work.op).into(),
        params: work.arguments().collect(),
        fused,
        copy: is_copy(step),
        stream: step.stream.map(|stream| stream.index()),
        pinned: step.pinned.is_some(),
        priority: step.priority(),
        when: step.when().map(TensorId::index),
        otherwise: step.otherwise().map(|tensor| tensor.map(TensorId::index)).collect(),
        previous: facts.relations.previous(id).map(StepId::index),
        waits: positions(&step.waits).into_iter().zip(reasons.purposes).collect(),
        spared: reasons.spared,
        waits_previous: step.waits_previous.iter().map(with_state).collect(),
        held_up_by: subject.held_up_by().map(StepId::index),
        after: positions(&step.after),
        reads: step.operands().iter().map(|tensor| tensor.index()).collect(),
        writes: step.written().map(|tensor| tensor.index()).collect(),
        start: time.start,
        finish: time.finish,
        slack: time.slack,
    }
}

fn tensor_data(facts: &Facts, id: TensorId) -> TensorData {
    let program = facts.relations.program;
    let tensor = &program[id];
    let (memory, bytes) = (tensor.memory.name(), tensor.ty.bytes());
    let place = match &tensor.place {
        Place::Arena(offset) => format!("at {memory}+{offset}"),
        Place::Alias(_) => words::alias(program, id).unwrap_or_default(),
        Place::Weight(key) => format!("{memory} weight, key {key}"),
        other => format!("{memory} {}", other.given_as().unwrap_or("output")),
    };
    TensorData {
        name: visible(&tensor.name).into(),
        about: visible(&format!("{}, {}, {place}", tensor.ty, ByteSize(bytes))).into(),
        bytes,
        arena: memory,
        offset: program.arena_offset(id),
        views: program.alias(id).filter(|_| program.is_view(id)).map(|alias| alias.of.index()),
        next: if let Place::State { next, .. } = tensor.place { Some(next.index()) } else { None },
        outputs: Vec::new(),
        life: None,
        reuses: facts.holders[id.index()].iter().map(|holder| holder.index()).collect(),
    }
}
