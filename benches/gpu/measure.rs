//! Timing contenders side by side, and reporting their figures.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cudarc::driver::CudaContext;
use serde::Serialize;
use serde_json::json;
use streamplan::{
    BoxError, CompileOptions, DType, Graph, Inputs, Plan, Policy, Runtime, RuntimeBuilder, Target,
    Tensor,
};

pub type Outcome<T = ()> = Result<T, BoxError>;

/// Microseconds, or `None` while a runtime that should replay is still capturing.
pub type Sample = Outcome<Option<f64>>;

pub type Contender<'a> = Box<dyn FnMut() -> Sample + 'a>;

/// After this many rounds in which some contender did not replay, it never will.
const MOST_UNSTEADY_ROUNDS: usize = 20;

pub struct Bench {
    pub context: Arc<CudaContext>,
    /// Just enough work to exercise the code, for the test driver.
    tiny: bool,
}

/// Quartiles of one contender's samples, in microseconds.
#[derive(Clone, Copy, Serialize)]
pub struct Times {
    low: f64,
    pub median: f64,
    high: f64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Our time over theirs.
    AtMost(f64),
    /// Their time over ours.
    AtLeast(f64),
}

/// What one sample gets done, for a figure that is shown as so much a second.
#[derive(Clone, Copy, Serialize)]
pub struct Rate {
    pub amount: f64,
    pub unit: &'static str,
}

impl Bench {
    pub fn new(tiny: bool) -> Outcome<Self> {
        // Where there is no driver, a runtime says so, and cudarc would panic.
        let plan = compile(&crate::blend::chain(1)?, Policy::Single)?;
        let _probe = Runtime::builder(&plan).target(Target::Cuda(0)).rehearsal(0.0, None)?;
        let context = CudaContext::new(0)?;
        // SAFETY: the benchmarks synchronize before a buffer goes from one stream to another.
        unsafe { context.disable_event_tracking() };
        Ok(Self { context, tiny })
    }

    pub fn size<T>(&self, full: T, tiny: T) -> T {
        if self.tiny { tiny } else { full }
    }

    pub fn builder(&self, plan: &Plan) -> RuntimeBuilder {
        Runtime::builder(plan).context(&self.context)
    }

    /// The contenders take turns, so that clocks and heat treat them alike.
    pub fn side_by_side<const N: usize>(&self, all: [Contender; N]) -> Outcome<[Times; N]> {
        self.in_rounds(self.size(21, 1), all)
    }

    /// As [`Self::side_by_side`], for contenders so slow that they get fewer rounds.
    pub fn in_rounds<const N: usize>(
        &self,
        count: usize,
        mut all: [Contender; N],
    ) -> Outcome<[Times; N]> {
        let mut unsteady = 0;
        let mut round = || loop {
            let samples = all.iter_mut().map(|sample| sample()).collect::<Outcome<Vec<_>>>()?;
            match samples.into_iter().collect::<Option<Vec<f64>>>() {
                Some(samples) => return Outcome::Ok(samples),
                None if unsteady < MOST_UNSTEADY_ROUNDS => unsteady += 1,
                None => return Err("the plan is not replayed in every iteration".into()),
            }
        };
        // The first round loads code and allocates; the rest let an idle card's clocks rise.
        round()?;
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(self.size(150, 0)) {
            round()?;
        }
        let rounds = (0..count).map(|_| round()).collect::<Outcome<Vec<_>>>()?;
        Ok(std::array::from_fn(|contender| {
            let mut samples: Vec<f64> = rounds.iter().map(|round| round[contender]).collect();
            samples.sort_by(f64::total_cmp);
            let [low, median, high] = [1, 2, 3].map(|part| samples[samples.len() * part / 4]);
            Times { low, median, high }
        }))
    }
}

pub fn compile(graph: &Graph, policy: Policy) -> Outcome<Plan> {
    Ok(graph.compile(&CompileOptions::new().policy(policy))?)
}

/// The time of `work`, shared among the `count` things that it does.
pub fn time(count: usize, work: impl FnOnce() -> Outcome) -> Sample {
    let start = Instant::now();
    work()?;
    Ok(Some(start.elapsed().as_secs_f64() * 1e6 / count as f64))
}

/// An iteration's time with the device kept busy.
pub fn pipelined(runtime: &mut Runtime, inputs: &Inputs, iterations: usize) -> Sample {
    let inputs = vec![inputs.clone(); iterations];
    time(iterations, || Ok(runtime.pipeline(inputs).try_for_each(|outputs| outputs.map(drop))?))
}

/// A sample that counts only if each of its iterations was a replay.
pub fn replayed(
    runtime: &mut Runtime,
    iterations: usize,
    sample: impl FnOnce(&mut Runtime) -> Sample,
) -> Sample {
    let before = runtime.stats().graph_launches;
    let sample = sample(runtime)?;
    Ok(sample.filter(|_| runtime.stats().graph_launches - before >= iterations as u64))
}

pub fn bytes_of(tensor: &Tensor) -> Outcome<Vec<u8>> {
    Ok(match tensor.dtype() {
        DType::F32 => bytemuck::pod_collect_to_vec(&tensor.to_vec::<f32>()?),
        DType::F16 => bytemuck::pod_collect_to_vec(&tensor.to_vec::<half::f16>()?),
        DType::F64 => bytemuck::pod_collect_to_vec(&tensor.to_vec::<f64>()?),
        _ => tensor.to_vec()?,
    })
}

pub fn compare(name: &str, ours: Times, against: &str, theirs: Times, goal: Option<Goal>) {
    let row =
        json!({"name": name, "ours": ours, "against": against, "theirs": theirs, "goal": goal});
    println!("{row}");
}

pub fn compare_rates(name: &str, ours: Times, against: &str, theirs: Times, rate: Rate) {
    let row =
        json!({"name": name, "ours": ours, "against": against, "theirs": theirs, "rate": rate});
    println!("{row}");
}

/// A figure with nothing beside it.
pub fn report(name: &str, value: f64, unit: &str) {
    println!("{}", json!({"name": name, "value": value, "unit": unit}));
}
