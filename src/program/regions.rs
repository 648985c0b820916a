//! Finds the regions that a program reads of its source's pictures.
//!
//! The compiler tells them to the source, and the checker compares them with what it was told.

use foldhash::HashMap;

use super::{Operator, Program, Step, TensorId};
use crate::ops::{
    SOURCE_KEYS,
    image::{Chain, Follower, Reading, Region, Route},
};

#[derive(Default)]
pub(crate) struct Readers {
    /// In the order of the steps.
    pub regions: Vec<Region>,
    /// Whether some step takes the pictures as they are.
    pub reads_whole: bool,
}

/// The steps must be in topological order.
pub(crate) fn find(program: &Program, source: &Step) -> Readers {
    let mut routes: HashMap<TensorId, Route> = HashMap::default();
    routes.insert(source.outputs[0], Route::default());
    let mut is_source_keys = vec![false; program.tensors.len()];
    is_source_keys[source.outputs[SOURCE_KEYS].index()] = true;
    let mut readers = Readers::default();
    for step in &program.steps {
        if step.copy().is_some() {
            is_source_keys[step.outputs[0].index()] = is_source_keys[step.inputs[0].index()];
        }
        let Some(route) = step.inputs.iter().find_map(|input| routes.get(input)) else { continue };
        let has_source_keys = step.operands().last().is_some_and(|id| is_source_keys[id.index()]);
        let reading = match &step.operator {
            _ if step.fallbacks().any(|(_, other)| routes.contains_key(&other)) => Reading::Whole,
            Operator::Copy(_) => Reading::PassesOn(route.clone()),
            Operator::Builtin(op) if op.downcast::<Follower>().is_some() => continue,
            Operator::Builtin(op) => match op.downcast::<Chain>() {
                Some(chain) => chain.reading(route, has_source_keys),
                None => Reading::Whole,
            },
            Operator::External(_) => Reading::Whole,
        };
        match reading {
            Reading::Whole => readers.reads_whole = true,
            Reading::Region(region) => readers.regions.push(region),
            Reading::PassesOn(route) => drop(routes.insert(step.outputs[0], route)),
        }
    }
    readers
}
