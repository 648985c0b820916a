//! A graph whose estimates are wrong, and the plan that a profile makes of it.

use std::time::{Duration, Instant};

use streamplan::{CompileOptions, Graph, Inputs, Plan, Pool, Profile, Runtime, Target};

// By these estimates a second stream gains less than its waits cost. The filters really take 5 ms.
const GRAPH: &str = r#"Graph(
    name: "two_filters",
    nodes: [
        (name: "load", op: "my.quick", backend: Gpu, cost_us: 500),
        (name: "left", op: "my.filter", backend: Gpu, after: ["load"], cost_us: 0.5),
        (name: "right", op: "my.filter", backend: Gpu, after: ["load"], cost_us: 0.5),
        (name: "merge", op: "my.quick", backend: Gpu, after: ["left", "right"], cost_us: 500),
    ],
)"#;

fn measure(label: &str, plan: &Plan) -> streamplan::Result<Option<Profile>> {
    let mut runtime = Runtime::builder(plan)
        .target(Target::Cpu)
        .pool(Pool::builder().threads(2).build()?)
        .host_fn("my.quick", |_| Ok(()))
        .host_fn("my.filter", |_| {
            std::thread::sleep(Duration::from_millis(5));
            Ok(())
        })
        .trace(true)
        .build()?;
    let start = Instant::now();
    (0..10).try_for_each(|_| runtime.run(Inputs::new()).map(drop))?;
    println!("{label}: streams {}, {:.1?} an iteration", plan.streams(), start.elapsed() / 10);
    Ok(runtime.trace().map(|trace| trace.profile()))
}

fn main() -> Result<(), streamplan::BoxError> {
    let graph = Graph::parse(GRAPH)?;
    let estimated = graph.compile(&CompileOptions::new())?;
    let profile = measure("by estimates", &estimated)?.ok_or("tracing was on")?;
    let guided = graph.compile(&CompileOptions::new().profile(profile))?;
    measure("by profile", &guided)?;
    assert_eq!((estimated.streams(), guided.streams()), (1, 2));
    Ok(())
}
