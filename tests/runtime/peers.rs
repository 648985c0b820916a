//! A tensor that passes from a runtime on one GPU to a runtime on another.

use cudarc::driver::CudaContext;
use streamplan::{Graph, Inputs, Plan, Policy, Runtime, Target};

use crate::{
    compile,
    driver::{Kind, Session},
};

fn adds_one() -> Plan {
    let text = r#"(inputs: [(name: "x", dtype: I32, shape: [4], device: Gpu)],
        nodes: [(name: "y", op: "add", backend: Gpu, inputs: ["x"], params: (scalar: 1))], outputs: ["y"])"#;
    compile(&Graph::parse(text).unwrap(), Policy::Auto)
}

#[test]
fn it_goes_by_a_peer_copy() {
    let session = Session::new(1);
    session.devices(2);
    let on = |gpu| Runtime::builder(&adds_one()).target(Target::Cuda(gpu)).build().unwrap();
    let mut runtimes = [on(0), on(1)];
    let mut inputs = Inputs::new().host("x", &[4], &[0; 4]);
    for turn in 0..5 {
        let y = runtimes[turn % 2].run(inputs).unwrap().take_owned("y").unwrap();
        inputs = Inputs::new().owned("x", &y);
    }
    assert!(session.report().log.iter().all(|entry| entry.kind != Kind::Download));
    let y = runtimes[1].run(inputs).unwrap().take_owned("y").unwrap();
    assert_eq!((y.to_vec::<i32>().unwrap(), session.calls("cuMemcpyPeerAsync")), (vec![6; 4], 5));
}

#[test]
fn events_order_the_copy_after_its_writer_and_before_the_memory_is_reused() {
    for starved in 0..8 {
        let session = Session::new(starved as u64);
        session.devices(2).starve(starved);
        let contexts = [0, 1].map(|gpu| CudaContext::new(gpu).unwrap());
        let streams = contexts.each_ref().map(|context| context.new_stream().unwrap());
        let on = |context| Runtime::builder(&adds_one()).context(context).build().unwrap();
        let [mut first, mut second] = contexts.each_ref().map(on);
        let mut x =
            first.run(Inputs::new().host("x", &[4], &[0; 4])).unwrap().take_owned("y").unwrap();
        second.run(Inputs::new().owned("x", &x)).unwrap();

        // Any wait on the host would now block for good.
        session.pause();
        let mut results = Vec::new();
        for _ in 0..5 {
            let pass_on = |runtime: &mut Runtime, stream, x| {
                let outputs =
                    runtime.on_stream(stream).inputs(Inputs::new().owned("x", x)).enqueue();
                outputs.unwrap().take_owned("y").unwrap()
            };
            let y = pass_on(&mut first, &streams[0], &x);
            results.push(pass_on(&mut second, &streams[1], &y));
            x = y;
        }
        session.resume();
        let found: Vec<i32> = results.iter().map(|y| y.to_vec().unwrap()[0]).collect();
        assert_eq!(found, [3, 4, 5, 6, 7], "with stream {starved} starved");
    }
}
