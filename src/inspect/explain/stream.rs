//! Why a step has its stream.

use std::collections::BTreeMap;

use super::{Subject, sharing};
use crate::{
    Backend, Policy,
    inspect::{
        relations::step_ids,
        words::{self, Time, lane},
    },
    program::{StepId, StreamId},
};

/// How another step stands to the subject in the graph.
#[derive(Clone, Copy, PartialEq)]
enum Kin {
    Ancestor,
    Descendant,
    Independent,
}

pub(super) fn explain(subject: &Subject) -> Vec<String> {
    let Some(stream) = subject.step.stream else {
        return vec!["None: its backend is Cpu, so a host thread runs it.".to_owned()];
    };
    let kin = kinship(subject);
    let mut sentences = vec![policy(subject, stream)];
    sentences.push(match subject.relations.previous(subject.id) {
        None => "It is the first step there.".to_owned(),
        Some(previous) => follows(subject, previous, kin[previous.index()]),
    });
    if subject.step.priority() != 0 {
        let priority = subject.step.priority();
        sentences.push(format!(
            "Its priority is {priority}, as its node states or as the steps around it demand."
        ));
    }
    sentences.extend(other_streams(subject, stream, &kin));
    sentences.extend(company(subject));
    sentences
}

fn kinship(subject: &Subject) -> Vec<Kin> {
    let Subject { program, relations, id, .. } = subject;
    let mut kin = vec![Kin::Independent; program.steps.len()];
    for step in step_ids(program).rev() {
        if step == *id || kin[step.index()] == Kin::Ancestor {
            for it in relations.dependencies(step) {
                kin[it.on.index()] = Kin::Ancestor;
            }
        }
    }
    for step in step_ids(program).skip(id.index()) {
        if relations
            .dependencies(step)
            .any(|it| it.on == *id || kin[it.on.index()] == Kin::Descendant)
        {
            kin[step.index()] = Kin::Descendant;
        }
    }
    kin
}

/// A policy's rule is given as the reason only where the plan bears it out.
fn policy(subject: &Subject, stream: StreamId) -> String {
    let (program, backend) = (subject.program, subject.step.backend);
    let (policy, streams) = (program.settings.policy, program.streams);
    let all_here = |backend: Backend| {
        program.steps.iter().all(|step| step.backend != backend || step.stream == Some(stream))
    };
    let place = format!("Stream {}, of {streams} in all", stream.0);
    match policy {
        _ if subject.step.pinned.is_some() => format!("{place}: its node is pinned there."),
        Policy::Single if streams == 1 => {
            format!("{place}: policy single puts every device step there.")
        }
        Policy::PerBackend if all_here(backend) => {
            format!("{place}: policy per-backend puts every {backend:?} step there.")
        }
        _ if program.settings.max_streams == Some(streams) => {
            format!("{place}, under policy {policy}. The cap on streams allows no more.")
        }
        _ => format!("{place}, under policy {policy}."),
    }
}

fn follows(subject: &Subject, previous: StepId, kin: Kin) -> String {
    let name = subject.name(previous);
    let dependencies = || subject.relations.dependencies(subject.id);
    if let Some(direct) = dependencies().find(|dependency| dependency.on == previous) {
        let link = if direct.tensor.is_some() {
            "whose output it reads"
        } else if sharing::overwritten_input(subject, previous).is_some() {
            "whose input it overwrites"
        } else {
            "which its `after` names"
        };
        return format!("It follows {name} there, {link}, so that needs no wait.");
    }
    if kin == Kin::Ancestor {
        return format!("It follows {name} there, on which it depends through other steps.");
    }
    let ready = dependencies().map(|it| subject.released_by(it.on)).fold(0.0, f64::max);
    let effect = match subject.released_by(previous) - ready {
        delay if delay > 0.0 => format!("that step ends {} after this one is ready", Time(delay)),
        _ => "that step ends before this one is ready".to_owned(),
    };
    format!("It follows {name} there, on which it does not depend; {effect}.")
}

/// The device steps that run at the same time as the subject: what its own stream gains.
fn company(subject: &Subject) -> Option<String> {
    let (program, times) = (subject.program, &subject.timeline.steps);
    let own = times[subject.id.index()];
    let overlaps = |&other: &StepId| {
        let time = times[other.index()];
        other != subject.id
            && program[other].stream.is_some()
            && time.start.max(own.start) < time.finish.min(own.finish)
    };
    let beside: Vec<StepId> = step_ids(program).filter(overlaps).collect();
    (program.streams > 1).then(|| {
        match words::short_list(beside.iter().map(|&it| subject.located(it))) {
            none if none.is_empty() => {
                "In the model, no other stream works while it runs.".to_owned()
            }
            steps => {
                format!("In the model it runs beside {steps}.")
            }
        }
    })
}

/// For each other stream that it has a dependency on, what that stream does instead.
fn other_streams(subject: &Subject, own: StreamId, kin: &[Kin]) -> Vec<String> {
    let program = subject.program;
    // The stream's last ancestor of the subject, and the step after that.
    let mut streams: BTreeMap<StreamId, (StepId, Option<StepId>)> = (subject.relations)
        .dependencies(subject.id)
        .filter_map(|it| {
            Some((program[it.on].stream.filter(|&other| other != own)?, (it.on, None)))
        })
        .collect();
    for step in step_ids(program) {
        let Some((last, next)) = program[step].stream.and_then(|it| streams.get_mut(&it)) else {
            continue;
        };
        if kin[step.index()] == Kin::Ancestor {
            (*last, *next) = (step, None);
        } else {
            next.get_or_insert(step);
        }
    }
    let sentence = |(stream, (last, next)): (StreamId, (StepId, Option<StepId>))| {
        let rest = match next {
            None => "ends there".to_owned(),
            Some(next) if kin[next.index()] == Kin::Descendant => {
                format!("goes on with {}, which needs this step", subject.name(next))
            }
            Some(next) => {
                format!("goes on with {}, which is independent of this step", subject.name(next))
            }
        };
        format!(
            "It needs {} as far as {}; that stream {rest}.",
            lane(Some(stream)),
            subject.name(last)
        )
    };
    streams.into_iter().map(sentence).collect()
}
