//! Drives a random graph as a live caller would, and checks it against the interpreter.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use streamplan::{
    Backend, CompileOptions, ErrorKind, Memory, Outputs, Plan, Policy, Runtime, SubmitError,
};

use super::{ALL_BACKENDS, conditions, stateful::Stateful};

const POLICIES: [Policy; 5] =
    [Policy::Single, Policy::PerBackend, Policy::Dfs, Policy::Minimal, Policy::Auto];
const SUBMITTED: u64 = 14;

/// A graph with conditions and its plan, read back from its file. `None` if it cannot be ordered.
pub fn case(seed: u64) -> Option<(Stateful, Plan)> {
    let backends = [&[Backend::Gpu], ALL_BACKENDS, &[Backend::Cpu, Backend::Gpu]];
    let case = Stateful::with_conditions(seed, backends[seed as usize % 3]);
    let rng = &mut Rng::with_seed(seed);
    let mut options = CompileOptions::new().policy(POLICIES[seed as usize % 5]);
    if rng.u8(..4) == 0 {
        options = options.max_streams(2);
    }
    let compiled = case.builder.build().and_then(|graph| Ok((graph.compile(&options)?, graph)));
    let (mut plan, graph) = match compiled {
        Ok(both) => both,
        Err(error) => {
            let is_hazard =
                error.kind() == ErrorKind::Graph && error.to_string().contains("overwrites");
            assert!(is_hazard, "seed {seed}: {error}");
            return None;
        }
    };
    if rng.u8(..4) == 0 {
        let arenas = [Memory::Device, Memory::Pinned, Memory::Host].map(|it| plan.arena_bytes(it));
        match graph.compile(&options.max_memory(arenas.iter().sum::<u64>().saturating_sub(256))) {
            Ok(smaller) => plan = smaller,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Limit, "seed {seed}: {error}"),
        }
    }
    Some((case, Plan::parse(&plan.to_ron()).unwrap()))
}

/// How often each thing happened, so that a test can tell that it did.
#[derive(Debug, Default)]
pub struct Tally {
    pub cancelled: usize,
    pub dropped: usize,
    pub timeouts: usize,
    pub early_outputs: usize,
}

/// Submits, cancels, polls and waits at random.
pub fn drive(case: &Stateful, plan: &Plan, mut runtime: Runtime, seed: u64, tally: &mut Tally) {
    let rng = &mut Rng::with_seed(seed);
    let names: Vec<&str> = plan.outputs().map(|(name, _)| name).collect();
    let (mut next, mut pending) = (0, BTreeSet::new());
    let (mut received, mut early) = (Vec::<Outputs>::new(), Vec::new());
    while next < SUBMITTED || !pending.is_empty() {
        let timeout = Duration::from_micros([0, 0, 30, 300][rng.usize(..4)]);
        let chosen = rng.choice(pending.iter().copied().collect::<Vec<u64>>());
        let mut result = None;
        match (rng.u8(..12), chosen) {
            (0..3, _) if next < SUBMITTED => match runtime.submit(conditions::inputs(next)) {
                Ok(iteration) => (_, next) = (pending.insert(iteration), iteration + 1),
                Err(error) => assert!(matches!(error, SubmitError::Full(_)), "{error}"),
            },
            (3..7, _) if next < SUBMITTED => {
                let submitted = runtime.submit_latest(conditions::inputs(next)).unwrap();
                assert_eq!(submitted.iteration, next);
                pending.insert(next);
                next += 1;
                if let Some(dropped) = submitted.dropped {
                    assert!(pending.remove(&dropped));
                    tally.dropped += 1;
                }
            }
            (7 | 8, Some(iteration)) if runtime.cancel(iteration) => {
                pending.remove(&iteration);
                tally.cancelled += 1;
            }
            (9, Some(iteration)) => {
                let name = *rng.choice(&names).unwrap();
                let output = runtime.output(iteration, name, timeout).unwrap();
                // It is read at once, in case it was not yet written.
                early.extend(output.map(|it| (iteration, name, it.to_vec::<i32>().unwrap())));
            }
            (10, Some(_)) => {
                result = runtime.receive_timeout(timeout);
                tally.timeouts += usize::from(result.is_none());
            }
            (11, _) => result = runtime.receive(),
            _ => {}
        }
        if let Some(outputs) = result.map(Result::unwrap) {
            assert_eq!(pending.pop_first(), Some(outputs.iteration()));
            received.push(outputs);
        }
        assert_eq!(runtime.pending(), pending.len());
    }

    let (expected, states) = case.interpret_only(received.iter().map(Outputs::iteration));
    let listing = plan.listing();
    for (outputs, expected) in received.iter().zip(expected) {
        for (name, expected) in expected {
            let place = format!("seed {seed}, `{name}` in iteration {}", outputs.iteration());
            let found = outputs.get(&name).unwrap().to_vec::<i32>().unwrap();
            assert_eq!(found, expected, "{place}\n{listing}");
            let is_same = |it: &mut (u64, &str, _)| (it.0, it.1) == (outputs.iteration(), &*name);
            for (.., found) in early.extract_if(.., is_same) {
                assert_eq!(found, expected, "early, {place}\n{listing}");
                tally.early_outputs += 1;
            }
        }
    }
    assert!(early.is_empty(), "seed {seed}: an iteration that gave an output was withdrawn");
    for (name, expected) in states {
        let found: Vec<i32> = runtime.state().get(&name).unwrap().to_vec().unwrap();
        assert_eq!(found, expected, "seed {seed}, state `{name}`\n{listing}");
    }
}
