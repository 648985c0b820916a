//! Plans that only cross the bus, each against the driver's bare copy of as many pinned bytes.

use std::slice;

use cudarc::driver::{DevicePtr, result};
use streamplan::{Graph, Inputs, Policy, Runtime, Scope};

use crate::measure::{Bench, Outcome, Rate, compare_rates, compile, pipelined, time};

/// What the upload's host step writes at both ends of its output.
const MARK: u8 = 0xa5;

pub fn measure(bench: &Bench) -> Outcome {
    for mebibytes in bench.size(vec![1, 64], vec![1]) {
        let (bytes, iterations) = (mebibytes << 20, bench.size(20, 3));
        let data: Vec<u8> = (0..bytes).map(|index| (index % 251) as u8).collect();
        let rate = Rate { amount: bytes as f64 / 1e9, unit: "GB/s" };

        let stream = bench.context.new_stream()?;
        let device = stream.alloc_zeros::<u8>(bytes)?;
        let (address, queue) = (device.device_ptr(&stream).0, stream.cu_stream());
        let mut pinned = Pinned::copy_of(bench, &data)?;

        let mut runtime = uploader(bench, bytes)?;
        let mut bare_uploads = || {
            for _ in 0..iterations {
                // SAFETY: both buffers have `bytes` bytes, and outlive the synchronization.
                unsafe { result::memcpy_htod_async(address, pinned.bytes(), queue) }?;
            }
            Ok(stream.synchronize()?)
        };
        let [ours, bare] = bench.side_by_side([
            Box::new(|| pipelined(&mut runtime, &Inputs::new(), iterations)),
            Box::new(|| time(iterations, &mut bare_uploads)),
        ])?;
        let uploaded = runtime.run(Inputs::new())?.get("x")?.to_vec::<u8>()?;
        if uploaded[0] != MARK || uploaded[bytes - 1] != MARK {
            return Err("the upload changed the data".into());
        }
        compare_rates(&format!("upload {mebibytes} MiB"), ours, "a bare copy", bare, rate);

        let (scope, mut runtime) = (Scope::new(), downloader(bench, bytes)?);
        let on_device = runtime.upload(&scope, &scope.tensor(&[bytes], &data)?)?;
        let inputs = Inputs::new().tensor("x", &on_device);
        let mut bare_downloads = || {
            for _ in 0..iterations {
                // SAFETY: both buffers have `bytes` bytes, and outlive the synchronization.
                unsafe { result::memcpy_dtoh_async(pinned.bytes(), address, queue) }?;
            }
            Ok(stream.synchronize()?)
        };
        let [ours, bare] = bench.side_by_side([
            Box::new(|| pipelined(&mut runtime, &inputs, iterations)),
            Box::new(|| time(iterations, &mut bare_downloads)),
        ])?;
        if runtime.run(inputs)?.get("x")?.as_slice::<u8>()? != data {
            return Err("the download changed the data".into());
        }
        compare_rates(&format!("download {mebibytes} MiB"), ours, "a bare copy", bare, rate);
    }
    Ok(())
}

/// A host step's output is pinned, as a decoder's is. This one writes two bytes, to take no time.
fn uploader(bench: &Bench, bytes: usize) -> Outcome<Runtime> {
    let graph = Graph::parse(&format!(
        r#"(name: "upload", outputs: [(name: "x", device: Gpu)], nodes: [
            (name: "x", op: "bench.mark", backend: Cpu, cost_us: 1,
             outputs: [(name: "x", dtype: U8, shape: [{bytes}])]),
        ])"#
    ))?;
    let builder = bench.builder(&compile(&graph, Policy::Auto)?);
    let builder = builder.host_fn("bench.mark", move |step| {
        let output = step.output::<u8>(0)?;
        (output[0], output[bytes - 1]) = (MARK, MARK);
        Ok(())
    });
    Ok(builder.build()?)
}

fn downloader(bench: &Bench, bytes: usize) -> Outcome<Runtime> {
    let graph = Graph::parse(&format!(
        r#"(name: "download", nodes: [],
            inputs: [(name: "x", dtype: U8, shape: [{bytes}], device: Gpu)],
            outputs: [(name: "x", device: Cpu)])"#
    ))?;
    Ok(bench.builder(&compile(&graph, Policy::Auto)?).build()?)
}

/// Ordinary pinned memory. cudarc's own is write-combined, which a runtime's is not.
struct Pinned {
    start: *mut u8,
    length: usize,
}

impl Pinned {
    fn copy_of(bench: &Bench, data: &[u8]) -> Outcome<Self> {
        bench.context.bind_to_thread()?;
        // SAFETY: the new allocation is as long as `data`, and is filled before anything reads it.
        unsafe {
            let start = result::malloc_host(data.len(), 0)?.cast::<u8>();
            start.copy_from_nonoverlapping(data.as_ptr(), data.len());
            Ok(Self { start, length: data.len() })
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is ours, and was filled when it was made.
        unsafe { slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is not used again.
        let _ = unsafe { result::free_host(self.start.cast()) };
    }
}
