//! The latency of an urgent output, with and without a 20 ms optional branch, on the CPU.
//!
//! `cargo bench --bench live`. Both branches are a fixed amount of arithmetic, and the optional one
//! is a parallel loop, as a built-in operator is. The variants take turns, so that they meet the same noise.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use streamplan::{
    Backend, BoxError, CompileOptions, DType, Device, Graph, Inputs, NodeSpec, Pool, Runtime,
    Target,
};

const URGENT_MS: f64 = 1.0;
const OPTIONAL_MS: f64 = 20.0;
const ROUNDS: usize = 5;
const FRAMES: u32 = 60;

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Alone,
    WithPriority,
    WithoutPriority,
    /// As with priority, but the caller waits for the whole iteration.
    Received,
}

const VARIANTS: [(Variant, &str); 4] = [
    (Variant::Alone, "no optional branch"),
    (Variant::WithPriority, "`priority` and `output`"),
    (Variant::WithoutPriority, "`output` alone"),
    (Variant::Received, "`receive`"),
];

fn main() -> Result<(), BoxError> {
    let start = Instant::now();
    work(50_000_000);
    let rounds_a_ms = 5e4 / start.elapsed().as_secs_f64();
    println!(
        "| frames a second | the optional branch runs | variant | median ms | 99% ms | over alone | dropped |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (rate, every) in [(30, 1), (100, 3), (200, 10)] {
        let mut times = VARIANTS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for ((variant, _), times) in VARIANTS.iter().zip(&mut times) {
                times.extend(feed(*variant, rate, every, rounds_a_ms)?);
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let alone = times[0][times[0].len() / 2];
        for ((_, name), times) in VARIANTS.iter().zip(&times) {
            let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
            let (ratio, dropped) = (median / alone, ROUNDS * FRAMES as usize - times.len());
            println!(
                "| {rate} | 1 in {every} | {name} | {median:.3} | {p99:.3} | {ratio:.3} | {dropped} |"
            );
        }
    }
    Ok(())
}

fn work(rounds: u64) -> u64 {
    let mut value = black_box(1u64);
    for _ in 0..rounds {
        value = value.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17);
    }
    black_box(value)
}

fn runtime(variant: Variant, rounds_a_ms: f64) -> Result<Runtime, BoxError> {
    let branch = |name: &str, ms: f64| {
        let node = NodeSpec::new(name, "bench.work", Backend::Cpu).output(name, DType::U8, []);
        node.param("rounds", (ms * rounds_a_ms) as i64).cost_us(ms * 1e3)
    };
    let mut graph = Graph::builder("live");
    graph.input("wanted", DType::Bool, [], Device::Cpu);
    if variant != Variant::Alone {
        let priority = if variant == Variant::WithoutPriority { 0 } else { -1 };
        graph.node(branch("optional", OPTIONAL_MS).when("wanted").priority(priority));
        graph.output("optional");
    }
    graph.node(branch("urgent", URGENT_MS)).output("urgent");
    let plan = graph.build()?.compile(&CompileOptions::new())?;
    let builder = Runtime::builder(&plan).target(Target::Cpu).in_flight(8);
    let builder = builder.pool(Pool::builder().threads(2).build()?).host_fn("bench.work", |step| {
        let rounds = step.node().param("rounds").and_then(|it| it.as_i64()).ok_or("no rounds")?;
        let parts = if step.node().name() == "optional" { 100 } else { 1 };
        let part = |_| _ = work(rounds as u64 / parts as u64);
        step.pool().parallel_for(parts, |range| range.for_each(part));
        step.output(0)?[0] = 1u8;
        Ok(())
    });
    Ok(builder.build()?)
}

/// Milliseconds from when each frame is due until the caller has its urgent output. A frame is
/// dropped if the caller is not back before the next is due.
fn feed(variant: Variant, rate: u32, every: u32, rounds_a_ms: f64) -> Result<Vec<f64>, BoxError> {
    let mut runtime = runtime(variant, rounds_a_ms)?;
    let (start, period, mut times) = (Instant::now(), Duration::from_secs(1) / rate, Vec::new());
    for frame in 0..FRAMES {
        let due = start + period * frame;
        if due.elapsed() > period {
            continue;
        }
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let inputs = Inputs::new().host("wanted", &[], &[u8::from(frame % every == 0)]);
        let iteration = runtime.submit_latest(inputs)?.iteration;
        if variant == Variant::Received {
            runtime.receive().transpose()?;
        } else {
            runtime.output(iteration, "urgent", Duration::MAX)?;
        }
        times.push(due.elapsed().as_secs_f64() * 1e3);
        while runtime.try_receive().transpose()?.is_some() {}
    }
    Ok(times)
}
