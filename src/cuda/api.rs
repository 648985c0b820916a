//! The driver's functions that we call.
//!
//! cudarc's bindings return an enum, of which a code from a newer driver would be an invalid value,
//! and they panic on a missing symbol. These take the same library and types, and return numbers.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "these are the driver's names")]

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
    sync::OnceLock,
};

use cudarc::driver::sys::{self, *};

use super::Launch;
use crate::{Error, ErrorKind, Result};

/// `CUDA_KERNEL_NODE_PARAMS_v2`, which cudarc's bindings for CUDA 11 lack.
#[repr(C)]
pub(super) struct KernelNode {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    /// These two are read only if `function` is null.
    pub library_kernel: *mut c_void,
    pub context: CUcontext,
}

impl KernelNode {
    /// It is valid for as long as `arguments` are.
    pub fn new(function: CUfunction, shape: Launch, arguments: &mut [*mut c_void]) -> Self {
        Self {
            function,
            grid: shape.grid,
            block: shape.block,
            shared_bytes: shape.shared_bytes,
            arguments: arguments.as_mut_ptr(),
            extra: ptr::null_mut(),
            library_kernel: ptr::null_mut(),
            context: ptr::null_mut(),
        }
    }

    pub fn as_ptr(&self) -> *const CUDA_KERNEL_NODE_PARAMS {
        ptr::from_ref(self).cast()
    }
}

#[cfg(all(test, feature = "cuda-12000"))]
const _: () = assert!(size_of::<KernelNode>() == size_of::<CUDA_KERNEL_NODE_PARAMS>());

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        /// The driver is installed, and the arguments are as its documentation asks.
        #[inline]
        pub(super) unsafe fn $name($($argument: $type),*) -> Result<()> {
            type Function = unsafe extern "C" fn($($type),*) -> u32;
            static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
            #[cfg(all(test, feature = "cuda-12000"))]
            const _SAME_AS_IN_CUDARC: unsafe fn($($type),*) -> CUresult = sys::$name;

            // SAFETY: this is the function's type.
            let function = FUNCTION.get_or_init(|| unsafe { symbol(stringify!($name)) });
            let function = function.ok_or_else(|| missing(stringify!($name)))?;
            // SAFETY: the caller's promise.
            match unsafe { function($($argument),*) } {
                0 => Ok(()),
                code => Err(failure(stringify!($name), code)),
            }
        }
    )*};
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetName(name: *mut c_char, length: i32, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);

    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);

    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext,
        bytes: usize, stream: CUstream
    );
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);

    cuStreamCreateWithPriority(stream: *mut CUstream, flags: u32, priority: i32);
    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: i32);
    cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
        stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );

    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuStreamGetCaptureInfo_v2(
        stream: CUstream, status: *mut CUstreamCaptureStatus, id: *mut u64, graph: *mut CUgraph,
        last_nodes: *mut *const CUgraphNode, last_count: *mut usize
    );
    cuGraphCreate(graph: *mut CUgraph, flags: u32);
    cuGraphDestroy(graph: CUgraph);
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, after_count: usize,
        kernel: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphExecKernelNodeSetParams_v2(
        executable: CUgraphExec, node: CUgraphNode, kernel: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphNodeSetEnabled(executable: CUgraphExec, node: CUgraphNode, is_enabled: u32);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

/// Whether the event's work has finished. "Not yet" is no error here.
///
/// # Safety
/// The driver is installed, and the event is alive.
pub(super) unsafe fn cuEventQuery(event: CUevent) -> Result<bool> {
    static FUNCTION: OnceLock<Option<unsafe extern "C" fn(CUevent) -> u32>> = OnceLock::new();
    // SAFETY: this is the function's type.
    let function = FUNCTION.get_or_init(|| unsafe { symbol("cuEventQuery") });
    // SAFETY: the caller's promise.
    match unsafe { function.ok_or_else(|| missing("cuEventQuery"))?(event) } {
        0 => Ok(true),
        code if code == CUresult::CUDA_ERROR_NOT_READY as u32 => Ok(false),
        code => Err(failure("cuEventQuery", code)),
    }
}

/// # Safety
/// The driver is installed, and `F` is the type of its function `name`.
unsafe fn symbol<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise. The library is never unloaded.
    unsafe { sys::culib().get::<F>(name.as_bytes()) }.ok().map(|function| *function)
}

#[cold]
fn missing(call: &str) -> Error {
    let message = format!("the driver has no {call}; CUDA 12.0 (driver 525) is needed");
    Error::new(ErrorKind::Device, message)
}

#[cold]
fn failure(call: &str, code: u32) -> Error {
    let is = |status: CUresult| code == status as u32;
    if is(CUresult::CUDA_ERROR_STUB_LIBRARY) {
        return stub_library();
    }
    let kind = if is(CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
        ErrorKind::OutOfMemory
    } else {
        ErrorKind::Device
    };
    let advice = if is(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
        ": the PTX comes from an NVRTC newer than the driver; update the driver, or compile with NVRTC 12.0"
    } else if is(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU) || is(CUresult::CUDA_ERROR_INVALID_PTX) {
        ": built-in kernels need compute capability 6.0, and a graph's own 7.0, or 7.5 with NVRTC 13"
    } else {
        ""
    };
    Error::new(kind, format!("{call} failed with {}{advice}", error_name(code)))
}

fn stub_library() -> Error {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let file = files.find(|file| file.contains("/libcuda.so")).unwrap_or("libcuda.so");
    let message = format!(
        "{file} is NVIDIA's stub, which is only for linking and hides the driver; \
         take its folder out of LD_LIBRARY_PATH"
    );
    Error::new(ErrorKind::Device, message)
}

fn error_name(code: u32) -> String {
    type GetName = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let mut name = ptr::null();
    // SAFETY: a call has just been made, so the library is loaded. This is the function's
    // signature, and what it gives is a static C string.
    unsafe {
        match symbol::<GetName>("cuGetErrorName") {
            Some(get_name) if get_name(code, &mut name) == 0 && !name.is_null() => {
                CStr::from_ptr(name).to_string_lossy().into_owned()
            }
            _ => format!("CUDA error {code}"),
        }
    }
}
