//! What each of a step's waits is for.

use foldhash::{HashMap, HashSet};

use super::Subject;
use crate::{
    inspect::{relations::step_ids, words},
    program::StepId,
};

/// Why a step's dependencies are met.
pub(in crate::inspect) struct WaitReasons {
    /// For each of its waits, words that follow the awaited step's name.
    pub purposes: Vec<String>,
    /// A sentence for each dependency that its stream already meets.
    pub spared: Vec<String>,
}

pub(super) fn explain(subject: &Subject) -> Vec<String> {
    let WaitReasons { purposes, spared } = subject.wait_reasons();
    let mut sentences = Vec::new();
    for (&wait, purpose) in subject.step.waits.iter().zip(purposes) {
        sentences.push(format!("It waits for {}, {purpose}.", subject.located(wait)));
    }
    if sentences.is_empty() {
        sentences.push("It waits for nothing.".to_owned());
    }
    sentences.extend(spared);
    let waiters =
        step_ids(subject.program).filter(|&id| subject.program[id].waits.contains(&subject.id));
    let waiters = words::short_list(waiters.map(|id| subject.name(id)).collect::<Vec<_>>());
    if !waiters.is_empty() {
        sentences.push(format!("It is awaited by {waiters}."));
    }
    sentences
}

impl Subject<'_> {
    pub(in crate::inspect) fn wait_reasons(&self) -> WaitReasons {
        let previous = self.relations.previous(self.id);
        // Without a wait, the plan's proof says that the stream meets every dependency.
        let routes = (!self.step.waits.is_empty()).then(|| routes(self));
        let mut served = routes.as_ref().map(|routes| served(self, routes)).unwrap_or_default();
        let purpose = |wait| match served.remove(wait) {
            Some(needs) => format!("for {}", words::short_list(needs)),
            None if self.program.settings.max_memory.is_some() => {
                "which orders the two under the cap on memory; this step needs nothing of it"
                    .to_owned()
            }
            None => "which only adds order: this step's needs are met without it".to_owned(),
        };
        let purposes = self.step.waits.iter().map(purpose).collect();

        let (mut spared, mut seen) = (Vec::new(), HashSet::default());
        for dependency in self.relations.dependencies(self.id) {
            let route = routes.as_ref().map_or(previous, |routes| routes[dependency.on.index()]);
            let Some(route) = route.filter(|_| route == previous) else { continue };
            if route != dependency.on && seen.insert(dependency.on) {
                let reason = if self.program[dependency.on].stream == self.step.stream {
                    format!("{} is earlier on its stream", self.name(dependency.on))
                } else {
                    format!("{}, before it on its stream, already follows that", self.name(route))
                };
                spared.push(format!("Its {} needs no wait: {reason}.", self.need(dependency)));
            }
        }
        WaitReasons { purposes, spared }
    }
}

/// For each step that is sure to finish before the subject starts, what ensures it: the step
/// before the subject on its stream if that is enough, or else one of its waits.
fn routes(subject: &Subject) -> Vec<Option<StepId>> {
    let relations = &subject.relations;
    let mut routes = vec![None; subject.program.steps.len()];
    let mut waits = subject.step.waits.clone();
    // Only a later wait can imply an earlier one.
    waits.sort_unstable_by(|a, b| b.cmp(a));
    for route in relations.previous(subject.id).into_iter().chain(waits) {
        let mut pending = vec![route];
        while let Some(step) = pending.pop() {
            if routes[step.index()].is_none() {
                routes[step.index()] = Some(route);
                pending.extend(relations.enforced(step));
            }
        }
    }
    routes
}

/// What each route serves. Dependencies come first; a route that serves none may free memory, or
/// spare a later step on the stream its own wait.
fn served(subject: &Subject, routes: &[Option<StepId>]) -> HashMap<StepId, Vec<String>> {
    let Subject { program, relations, id, step, .. } = subject;
    let own = relations.dependencies(*id).map(|dependency| {
        let is_direct = routes[dependency.on.index()] == Some(dependency.on);
        let how = if is_direct { "" } else { " (finished by then)" };
        (dependency.on, format!("its {}{how}", subject.need(dependency)))
    });
    let mut holders: Vec<_> =
        subject.step.written().flat_map(|it| &subject.holders[it.index()]).collect();
    holders.sort_unstable();
    holders.dedup();
    let memory = holders.into_iter().flat_map(|&holder| {
        let need = move |&user| {
            (user, format!("the memory of {}, which it reuses", subject.tensor(holder)))
        };
        relations.last_users(holder).iter().map(need)
    });
    let later = (step_ids(program).skip(id.index() + 1))
        .filter(|&later| step.stream.is_some() && program[later].stream == step.stream)
        .flat_map(|later| relations.dependencies(later).map(move |dependency| (later, dependency)))
        .filter(|(_, it)| {
            routes[it.on.index()].is_some_and(|by| Some(by) != relations.previous(*id))
        })
        .map(|(later, dependency)| {
            let (need, later) = (subject.need(dependency), subject.name(later));
            (dependency.on, format!("{later}, later on its stream ({need})"))
        });

    let mut served = HashMap::default();
    let kinds: [Box<dyn Iterator<Item = (StepId, String)>>; 3] =
        [Box::new(own), Box::new(memory), Box::new(later)];
    for needs in kinds {
        if step.waits.iter().all(|wait| served.contains_key(wait)) {
            break;
        }
        let (mut found, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for (on, need) in needs {
            if let Some(route) = routes[on.index()]
                && !served.contains_key(&route)
                && seen.insert((route, need.clone()))
            {
                found.entry(route).or_default().push(need);
            }
        }
        served.extend(found);
    }
    served
}
