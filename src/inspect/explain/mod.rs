//! Why a step is where it is. Every sentence is worked out from the plan, and none is recalled
//! from the compiler, so it holds for a loaded or edited plan too.

mod memory;
mod sharing;
mod stream;
mod waits;

use super::{
    listing::{call, is_copy},
    nodes,
    relations::{self, Dependency, Facts, Relations, step_ids},
    words::{self, Name, Time, lane},
};
use crate::{
    Error, ErrorKind, Plan, Result,
    plan::model::{self, Timeline, WAIT_US},
    program::{Place, Program, Step, StepId, TensorId},
    suggest::did_you_mean,
    text::shorten,
};

/// Sentences under one heading, past which the rest are only counted.
const SENTENCES_SHOWN: usize = 40;

impl Plan {
    /// Says why a node has its stream, which dependency each of its waits serves, how much slack
    /// it has, and whose memory it reuses. A fused node is explained by the step that does it.
    ///
    /// The text is for people, and its wording may change. An unknown name is an error of kind
    /// [`ErrorKind::Input`].
    pub fn explain(&self, node: &str) -> Result<String> {
        let program = self.program();
        let mut views = relations::views_without_steps(program).into_iter();
        if program.steps.iter().all(|step| step.name != node)
            && let Some(place) = views
                .find(|&id| program[id].name == node)
                .and_then(|id| sharing::place(program, id))
        {
            return Ok(format!("`{}` {place}. It needs no step.", words::visible(node)));
        }
        let facts = Facts::of(program);
        let subject = Subject::new(&facts, find(program, node)?);
        let mut text = format!("{} = {}", Name(&subject.step.name), call(program, subject.step));
        for (heading, mut sentences) in [
            ("origin", subject.origin(node)),
            ("when", subject.condition()),
            ("stream", stream::explain(&subject)),
            ("waits", waits::explain(&subject)),
            ("state", sharing::explain(&subject)),
            ("time", subject.timing()),
            ("memory", memory::explain(&subject)),
        ] {
            if sentences.len() > SENTENCES_SHOWN + 1 {
                let more = sentences.drain(SENTENCES_SHOWN..).count();
                sentences.push(format!("And {more} more."));
            }
            if !sentences.is_empty() {
                text += &format!("\n\n{heading:<8}{}", sentences.join("\n        "));
            }
        }
        Ok(text)
    }
}

fn find(program: &Program, node: &str) -> Result<StepId> {
    let named = step_ids(program).find(|&id| program[id].name == node);
    let fused = || step_ids(program).find(|&id| program[id].fused.iter().any(|it| it == node));
    named.or_else(fused).ok_or_else(|| {
        let tensor = program.tensors.iter().position(|tensor| tensor.name == node);
        let hint = match tensor
            .map(|index| (program.writers()[index], &program.tensors[index].place))
        {
            Some((Some(writer), _)) => {
                format!("; that is a tensor, written by `{}`", program[writer].name)
            }
            Some((None, Place::Weight(_))) => "; that is a weight".to_owned(),
            Some((None, &Place::State { next, .. })) => match program.writers()[next.index()] {
                Some(writer) => {
                    format!("; that is a state, last written by `{}`", program[writer].name)
                }
                None => "; that is a state".to_owned(),
            },
            Some((None, _)) => "; that is an input or a constant".to_owned(),
            None => {
                let names = program.steps.iter().flat_map(|it| it.fused.iter().chain([&it.name]));
                did_you_mean(node, names.map(String::as_str))
            }
        };
        let message = format!("the plan has no node `{node}`{hint}");
        Error::new(ErrorKind::Input, shorten(&words::visible(&message)))
    })
}

/// The step to explain, and what is known of its plan.
pub(super) struct Subject<'a> {
    program: &'a Program,
    id: StepId,
    step: &'a Step,
    relations: &'a Relations<'a>,
    timeline: &'a Timeline,
    holders: &'a [Vec<TensorId>],
}

impl<'a> Subject<'a> {
    pub fn new(Facts { relations, timeline, holders }: &'a Facts<'a>, id: StepId) -> Self {
        let program = relations.program;
        Self { program, id, step: &program[id], relations, timeline, holders }
    }

    fn name(&self, step: StepId) -> String {
        format!("`{}`", words::visible(&self.program[step].name))
    }

    fn tensor(&self, tensor: TensorId) -> String {
        format!("`{}`", words::visible(&self.program[tensor].name))
    }

    /// A step's name with where it runs.
    fn located(&self, step: StepId) -> String {
        format!("{} on {}", self.name(step), lane(self.program[step].stream))
    }

    /// What a dependency is for, as a noun.
    fn need(&self, Dependency { on, tensor }: Dependency) -> String {
        match tensor {
            Some(tensor) if self.step.when() == Some(tensor) => {
                format!("condition {}", self.tensor(tensor))
            }
            Some(tensor) if self.program[tensor].name == self.program[on].name => {
                format!("input {}", self.tensor(tensor))
            }
            Some(tensor) => format!("input {} from {}", self.tensor(tensor), self.name(on)),
            None => match sharing::overwritten_input(self, on) {
                Some(old) => {
                    format!("write over {}, which {} reads", self.tensor(old), self.name(on))
                }
                None => format!("`after` on {}", self.name(on)),
            },
        }
    }

    fn origin(&self, node: &str) -> Vec<String> {
        let mut sentences = Vec::new();
        if node != self.step.name {
            let (node, step) = (words::visible(node), self.name(self.id));
            sentences.push(format!("`{node}` is fused into {step}, and has no step of its own."));
        }
        if !self.step.fused.is_empty() {
            let names = self.step.fused.iter().chain([&self.step.name]).map(|node| Name(node));
            sentences.push(format!("One pass does the work of {}.", words::list(names)));
            let fused = nodes::fused(self.program, self.step);
            sentences.extend(fused.iter().map(|node| format!("  {}", node.summary())));
        }
        if is_copy(self.step) {
            let (from, to) = (self.step.inputs[0], self.step.outputs[0]);
            let readers = self.relations.last_users(to).iter().filter(|&&user| user != self.id);
            let mut purposes: Vec<String> = readers.map(|&reader| self.name(reader)).collect();
            let outputs = self.program.outputs.iter().filter(|(_, tensor)| *tensor == to);
            purposes.extend(outputs.map(|(name, _)| format!("output `{}`", words::visible(name))));
            let [source, target] = [from, to].map(|id| self.program[id].memory.name());
            let mut sentence = format!(
                "The compiler added it to copy {} from {source} to {target} memory",
                self.tensor(from)
            );
            if !purposes.is_empty() {
                sentence += &format!(", for {}", words::short_list(purposes));
            }
            sentences.push(sentence + ".");
        }
        sentences
    }

    fn condition(&self) -> Vec<String> {
        let Some(when) = self.step.when() else { return Vec::new() };
        let when = self.tensor(when);
        let mut sentences =
            vec![format!("It runs only while {when} is true. The host reads that.")];
        for (&output, otherwise) in self.step.outputs.iter().zip(self.step.otherwise()) {
            let value = otherwise.map_or("zero".to_owned(), |tensor| self.tensor(tensor));
            sentences.push(format!("When it is skipped, {} equals {value}.", self.tensor(output)));
        }
        sentences
    }

    /// The step whose end decides when this one starts.
    pub fn held_up_by(&self) -> Option<StepId> {
        let needed = self.relations.dependencies(self.id).map(|dependency| dependency.on);
        (needed.chain(self.relations.enforced(self.id)))
            .max_by(|&a, &b| self.released_by(a).total_cmp(&self.released_by(b)))
    }

    /// When `earlier` lets this step start.
    fn released_by(&self, earlier: StepId) -> f64 {
        let gap = if self.program[earlier].stream == self.step.stream { 0.0 } else { WAIT_US };
        self.timeline.steps[earlier.index()].finish + gap
    }

    fn timing(&self) -> Vec<String> {
        let time = self.timeline.steps[self.id.index()];
        let mut sentences = vec![format!(
            "Modelled from {} to {}, in a plan of {}.",
            Time(time.start),
            Time(time.finish),
            Time(self.timeline.makespan)
        )];
        let last = self.held_up_by();
        sentences
            .extend(last.map(|last| format!("The last to hold it up is {}.", self.located(last))));
        sentences.push(if time.slack > 0.0 {
            format!(
                "Slack {}: it could end that much later without delaying the plan.",
                Time(time.slack)
            )
        } else {
            "No slack: any delay here delays the plan.".to_owned()
        });
        if model::critical_path(self.program).steps.contains(&self.id) {
            sentences.push("It is on the graph's critical path.".to_owned());
        }
        sentences
    }
}
