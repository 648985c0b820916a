//! Turns a graph's program into a scheduled one: one pass after another, then proof.

mod build_script;
mod carry;
mod copies;
mod document;
mod fuse;
mod in_place;
mod narrow_source;
mod options;
mod priorities;
mod schedule;

pub use build_script::{build_plan, build_plan_with};
pub use document::Document;
pub use options::CompileOptions;
pub(crate) use schedule::least_arenas;

use crate::{
    Error, ErrorKind, Graph, Plan, Result, check,
    ops::fused::FUSED,
    program::{MAX_COST_US, MAX_TOTAL_BYTES, Program},
    tensor::Device,
};

impl Graph {
    /// Compiles the graph, and proves the result safe.
    pub fn compile(&self, options: &CompileOptions) -> Result<Plan> {
        let (program, destinations) = self.parts();
        compile(program.clone(), destinations, options)
    }
}

fn compile(
    mut program: Program,
    destinations: &[Option<Device>],
    options: &CompileOptions,
) -> Result<Plan> {
    program.settings = options.settings()?;
    fuse::fuse_pairs(&mut program);
    after_pass("fuse_pairs", &program);
    narrow_source::narrow_source(&mut program)?;
    after_pass("narrow_source", &program);
    copies::insert(&mut program, destinations);
    after_pass("copies", &program);
    in_place::settle(&mut program)?;
    after_pass("in_place", &program);
    priorities::spread(&mut program);
    fuse::fuse_arithmetic(&mut program);
    after_pass("fuse_arithmetic", &program);
    settle_costs(&mut program, options)?;
    refuse_too_large(&program)?;
    schedule::schedule(&mut program)?;
    carry::add_waits(&mut program);
    after_pass("schedule", &program);
    check::prove(program).map(Plan::new).map_err(|fault| {
        let message = format!("the checker refused the compiled plan, which is a bug: {fault}");
        Error::new(fault.kind(), message)
    })
}

fn after_pass(pass: &str, program: &Program) {
    log::debug!("after {pass}: {} steps, {} tensors", program.steps.len(), program.tensors.len());
    check::debug_verify(program, pass);
}

fn settle_costs(program: &mut Program, options: &CompileOptions) -> Result<()> {
    if let Some(profile) = &options.profile {
        profile.apply(program)?;
        // A profile of the unfused plan has each node, and their step takes as long as any of them.
        for step in program.steps.iter_mut().filter(|step| step.op() == FUSED.name) {
            let measured = step.fused.iter().filter_map(|node| profile.cost_us(node));
            step.cost_us = measured.fold(step.cost_us, f64::max);
        }
    }
    // Estimates, their sums and measurements have no bound of their own.
    for step in &mut program.steps {
        step.cost_us = step.cost_us.min(MAX_COST_US);
    }
    Ok(())
}

fn refuse_too_large(program: &Program) -> Result<()> {
    if program.total_bytes() > MAX_TOTAL_BYTES {
        let limit = bytesize::ByteSize(MAX_TOTAL_BYTES);
        let message = format!("the graph's tensors together pass the limit of {limit}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
