//! `test.mix`, an external operator for every backend, and seeded random graphs of it.
//!
//! Each element of its I32 output depends on every input and on the parameter `k`, and it works
//! through its scratch, so any wrong order or overlap changes the result.
#![allow(dead_code, reason = "each test binary uses its own part of this module")]

pub mod conditions;
pub mod live;
pub mod stateful;

use std::{
    ffi::{CString, c_void},
    ptr,
    sync::{Arc, OnceLock},
};

use cudarc::driver::sys;
use streamplan::{
    Backend, BoxError, DType, Device, DeviceStep, Graph, HostStep, Inputs, NodeSpec, Outputs,
    RuntimeBuilder,
};

pub fn mix(inputs: &[&[i32]], k: i32, count: usize) -> Vec<i32> {
    let term = |sum: i32, input: &&[i32], i: usize| {
        sum.wrapping_mul(31).wrapping_add(if input.is_empty() { 0 } else { input[i % input.len()] })
    };
    (0..count).map(|i| inputs.iter().fold(k, |sum, input| term(sum, input, i))).collect()
}

pub fn node(name: &str, backend: Backend, inputs: &[&str], count: usize) -> NodeSpec {
    NodeSpec::new(name, "test.mix", backend)
        .inputs(inputs)
        .output(name, DType::I32, [count])
        .scratch_bytes(4 * count as u64)
}

fn k(node: streamplan::Node) -> i32 {
    node.param("k").and_then(|k| k.as_i64()).unwrap_or(0) as i32
}

pub fn on_host(step: &HostStep) -> Result<(), BoxError> {
    let inputs = (0..step.node().input_count()).map(|i| step.input(i));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let output = step.output::<i32>(0)?;
    let scratch = &mut step.scratch::<i32>()?[..output.len()];
    scratch.copy_from_slice(&mix(&inputs, k(step.node()), output.len()));
    output.copy_from_slice(scratch);
    Ok(())
}

/// The kernel, loaded at first use into whichever context is current, and unloaded on drop.
#[derive(Default)]
pub struct Kernel(OnceLock<[usize; 3]>);

fn check(status: sys::CUresult) -> Result<(), BoxError> {
    if status == sys::CUresult::CUDA_SUCCESS { Ok(()) } else { Err(format!("{status:?}").into()) }
}

impl Kernel {
    fn function(&self) -> Result<sys::CUfunction, BoxError> {
        if self.0.get().is_none() {
            let ptx = CString::new(include_str!("mix.ptx"))?;
            let (mut context, mut module, mut function) =
                (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            // SAFETY: the pointers are to locals and to C strings, and a context is current.
            unsafe {
                check(sys::cuCtxGetCurrent(&mut context))?;
                check(sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast()))?;
                check(sys::cuModuleGetFunction(&mut function, module, c"mix_term".as_ptr()))
                    .inspect_err(|_| {
                        sys::cuModuleUnload(module);
                    })?;
            }
            self.0.get_or_init(|| [context as usize, module as usize, function as usize]);
        }
        Ok(self.0.get().unwrap()[2] as sys::CUfunction)
    }

    /// Queues `out = (keep ? 31 * out : 0) + input + constant`.
    pub fn term(
        &self,
        stream: *mut c_void,
        out: (u64, usize),
        input: (u64, usize),
        keep: bool,
        constant: i32,
    ) -> Result<(), BoxError> {
        let mut words =
            [out.0, out.1 as u64, input.0, input.1 as u64, keep.into(), u64::from(constant as u32)];
        let mut arguments = words.each_mut().map(|word| ptr::from_mut(word).cast::<c_void>());
        let (function, blocks) = (self.function()?, out.1.div_ceil(64).max(1) as u32);
        // SAFETY: these are the kernel's parameters, and it keeps within the lengths.
        check(unsafe {
            sys::cuLaunchKernel(
                function,
                blocks,
                1,
                1,
                64,
                1,
                1,
                0,
                stream.cast(),
                arguments.as_mut_ptr(),
                ptr::null_mut(),
            )
        })
    }

    /// Two launches more than the node has inputs.
    pub fn launch(&self, step: &DeviceStep) -> Result<(), BoxError> {
        let (stream, output) = (step.stream_raw(), step.output(0)?);
        let scratch = (step.scratch()?.address(), output.elements());
        self.term(stream, scratch, (0, 0), false, k(step.node()))?;
        for position in 0..step.node().input_count() {
            // A kernel can read pinned memory, and does so late, as an upload does.
            let pinned =
                step.host_input::<i32>(position).map(|input| (input.as_ptr() as u64, input.len()));
            let input = pinned.or_else(|_| {
                step.input(position).map(|input| (input.address(), input.elements()))
            })?;
            self.term(stream, scratch, input, true, 0)?;
        }
        self.term(stream, (output.address(), output.elements()), scratch, false, 0)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let Some(&[context, module, _]) = self.0.get() else { return };
        // SAFETY: the runtime drops its operators before its context.
        unsafe {
            let pushed =
                sys::cuCtxPushCurrent_v2(context as sys::CUcontext) == sys::CUresult::CUDA_SUCCESS;
            sys::cuModuleUnload(module as sys::CUmodule);
            if pushed {
                sys::cuCtxPopCurrent_v2(&mut ptr::null_mut());
            }
        }
    }
}

pub fn bind(builder: RuntimeBuilder) -> RuntimeBuilder {
    let kernel = Arc::new(Kernel::default());
    // SAFETY: it launches on the step's stream, within the step's buffers.
    unsafe {
        builder.host_fn("test.mix", on_host).device_fn("test.mix", move |step| kernel.launch(step))
    }
}

/// A random graph over the input `x`, and how to work out its outputs one node at a time.
pub struct Case {
    pub graph: Graph,
    /// Each node's inputs and element count, and whether it is the built-in `add`. Tensor 0 is `x`.
    nodes: Vec<(Vec<usize>, usize, bool)>,
    outputs: Vec<usize>,
}

pub const X: usize = 48;

impl Case {
    pub fn new(seed: u64, backends: &[Backend]) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let name = |tensor: usize| if tensor == 0 { "x".to_owned() } else { format!("n{tensor}") };
        let on_host = backends.contains(&Backend::Cpu) && rng.bool();
        let mut graph = Graph::builder("random");
        graph.input("x", DType::I32, [X], if on_host { Device::Cpu } else { Device::Gpu });
        let (mut nodes, mut counts, mut read) = (Vec::new(), vec![X], vec![true]);
        for tensor in 1..=rng.usize(3..16) {
            let backend = backends[rng.usize(..backends.len())];
            let inputs: Vec<usize> =
                (0..rng.usize(1..4)).map(|_| rng.usize(tensor.saturating_sub(6)..tensor)).collect();
            let names: Vec<String> = inputs.iter().map(|&input| name(input)).collect();
            let adds =
                backend != Backend::Mixed && matches!(inputs[..], [a, b] if counts[a] == counts[b]);
            let count = if adds { counts[inputs[0]] } else { [X, X, 1, 200][rng.usize(..4)] };
            let mut spec = match adds {
                true => NodeSpec::new(name(tensor), "add", backend).inputs(&names),
                false => node(&name(tensor), backend, &[], count)
                    .inputs(&names)
                    .param("k", tensor as i32),
            };
            if tensor > 1 && rng.u8(..6) == 0 {
                spec = spec.after([name(rng.usize(1..tensor))]);
            }
            graph.node(spec.cost_us([2.0, 30.0, 200.0][rng.usize(..3)]));
            inputs.iter().for_each(|&input| read[input] = true);
            nodes.push((inputs, count, adds));
            counts.push(count);
            read.push(false);
        }
        let outputs: Vec<usize> =
            (1..read.len()).filter(|&it| !read[it] || rng.u8(..8) == 0).collect();
        for &output in &outputs {
            match backends.contains(&Backend::Cpu) && rng.bool() {
                true => graph.output_on(&name(output), [Device::Cpu, Device::Gpu][rng.usize(..2)]),
                false => graph.output(&name(output)),
            };
        }
        Self { graph: graph.build().unwrap(), nodes, outputs }
    }

    #[track_caller]
    pub fn assert_right(&self, outputs: &Outputs) {
        assert!(
            self.is_right(outputs).unwrap(),
            "iteration {} of\n{}",
            outputs.iteration(),
            self.graph.to_ron()
        );
    }

    /// For an iteration that was given [`inputs`] of its own number.
    pub fn is_right(&self, outputs: &Outputs) -> streamplan::Result<bool> {
        let mut values = vec![x(outputs.iteration())];
        for (index, (inputs, count, adds)) in self.nodes.iter().enumerate() {
            let inputs: Vec<&[i32]> = inputs.iter().map(|&input| &values[input][..]).collect();
            values.push(match adds {
                true => inputs[0].iter().zip(inputs[1]).map(|(a, b)| a.wrapping_add(*b)).collect(),
                false => mix(&inputs, index as i32 + 1, *count),
            });
        }
        self.outputs.iter().try_fold(true, |right, &output| {
            Ok(right && outputs.get(&format!("n{output}"))?.to_vec::<i32>()? == values[output])
        })
    }
}

pub fn x(iteration: u64) -> Vec<i32> {
    (0..X as i32).map(|i| 1000 * iteration as i32 + i).collect()
}

pub fn inputs(iteration: u64) -> Inputs {
    Inputs::new().host("x", &[X], &x(iteration))
}

pub const ALL_BACKENDS: &[Backend] =
    &[Backend::Gpu, Backend::Gpu, Backend::Gpu, Backend::Cpu, Backend::Mixed];

/// `x`, then a chain of nodes `a`, `b` and so on, the last of which is the output.
pub fn chain(backends: &[Backend]) -> Graph {
    let mut graph = Graph::builder("chain");
    graph.input(
        "x",
        DType::I32,
        [X],
        if backends[0] == Backend::Gpu { Device::Gpu } else { Device::Cpu },
    );
    let mut last = "x".to_owned();
    for (letter, &backend) in ('a'..).zip(backends) {
        graph.node(node(&letter.to_string(), backend, &[&last], X).param("k", 1));
        last = letter.to_string();
    }
    graph.output(&last).build().unwrap()
}

pub fn chain_result(length: usize, iteration: u64) -> Vec<i32> {
    (0..length).fold(x(iteration), |value, _| mix(&[&value], 1, X))
}
