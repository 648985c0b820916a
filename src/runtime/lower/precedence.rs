//! The order that a plan's streams and waits put on its steps, as a graph.

use super::StepTraits;
use crate::program::{Program, StepId};

pub(super) struct Precedence {
    /// For each step, its waits and the step before it on its stream.
    pub parents: Vec<Vec<StepId>>,
    /// For each step, the cost of the longest path that starts with it.
    pub tail_us: Vec<f64>,
}

impl Precedence {
    pub fn new(program: &Program, traits: &[StepTraits]) -> Self {
        let mut latest_on_stream = vec![None; program.streams as usize];
        let mut parents = Vec::with_capacity(program.steps.len());
        for (index, step) in program.steps.iter().enumerate() {
            let mut own = step.waits.clone();
            if let Some(stream) = step.stream {
                own.extend(latest_on_stream[stream.index()].replace(StepId::new(index)));
            }
            debug_assert!(own.iter().all(|parent| parent.index() < index), "waits point backwards");
            parents.push(own);
        }

        let mut tail_us = vec![0.0f64; parents.len()];
        for step in (0..parents.len()).rev() {
            tail_us[step] += traits[step].cost_us;
            for parent in &parents[step] {
                tail_us[parent.index()] = tail_us[parent.index()].max(tail_us[step]);
            }
        }
        Self { parents, tail_us }
    }
}
