//! Compiles one CUDA source file.

use std::{ffi::CString, path::Path, ptr};

use super::library::{Nvrtc, Program, TextCalls};
use crate::{Error, ErrorKind, Result};

/// NVRTC's version and place, or why it is absent.
#[cfg_attr(not(feature = "runtime"), allow(dead_code))]
pub(crate) fn describe() -> Result<String> {
    let Nvrtc { version: (major, minor), path, .. } = Nvrtc::get()?;
    Ok(format!("{major}.{minor} ({})", path.display()))
}

/// The same source, name and NVRTC give the same PTX. `file_name` is what diagnostics show, and
/// `#include` looks only in `include_dir`.
pub(crate) fn compile(source: &str, file_name: &str, include_dir: Option<&Path>) -> Result<String> {
    let nvrtc = Nvrtc::get()?;
    let failed =
        |why: &str| Error::new(ErrorKind::Graph, format!("cannot compile {file_name}{why}"));
    let c_string = |text: Vec<u8>| CString::new(text).map_err(|_| failed(": it holds a NUL byte"));

    // Version 13 knows nothing older than Turing.
    let architecture = if nvrtc.version.0 >= 13 { 75 } else { 70 };
    let mut options = vec![
        c_string(format!("--gpu-architecture=compute_{architecture}").into())?,
        c"--std=c++17".into(),
        c"--no-source-include".into(),
    ];
    if let Some(folder) = include_dir {
        // Joining makes the parent of a bare file name, which is empty, into `.`.
        let folder = folder.join(".").into_os_string();
        options.push(c_string([b"--include-path=", folder.as_encoded_bytes()].concat())?);
    }
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let source = c_string(source.trim_start_matches('\u{feff}').into())?;
    let name = c_string(file_name.into())?;

    let mut program = ptr::null_mut();
    // SAFETY: the strings outlive the calls, and the program is used only while it exists.
    let (status, log, ptx) = unsafe {
        let none = ptr::null();
        let status = (nvrtc.create)(&mut program, source.as_ptr(), name.as_ptr(), 0, none, none);
        if status != 0 {
            return Err(failed(&format!(": NVRTC's status is {status}")));
        }
        let status = (nvrtc.compile)(program, options.len() as _, options.as_ptr());
        let outcome = (status, text(program, &nvrtc.log), text(program, &nvrtc.ptx));
        (nvrtc.destroy)(&mut program);
        outcome
    };
    let log = log.as_deref().unwrap_or_default().trim();
    match ptx {
        Some(ptx) if status == 0 => {
            if !log.is_empty() {
                log::warn!("{log}");
            }
            Ok(without_process_id(ptx))
        }
        _ if log.is_empty() => Err(failed(&format!(": NVRTC's status is {status}"))),
        _ => Err(failed(&format!(":\n{log}"))),
    }
}

/// # Safety
/// `program` is live.
unsafe fn text(program: Program, calls: &TextCalls) -> Option<String> {
    let mut size = 0;
    // SAFETY: the caller's promise.
    if unsafe { (calls.size)(program, &mut size) } != 0 || size == 0 {
        return None;
    }
    let mut bytes = vec![0u8; size];
    // SAFETY: the caller's promise, and the buffer has the size that NVRTC asked for.
    if unsafe { (calls.copy)(program, bytes.as_mut_ptr().cast()) } != 0 {
        return None;
    }
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
}

/// Private symbols are mangled as a length, a prefix, and hashes of the file's path and of the
/// process. Gives them fixed names.
fn without_process_id(mut ptx: String) -> String {
    for (prefix, fixed) in [("_INTERNAL_", "8internal"), ("_GLOBAL__N_", "9anonymous")] {
        let mangled = ptx.match_indices(prefix).find_map(|(at, _)| {
            let start = ptx[..at].trim_end_matches(|c: char| c.is_ascii_digit()).len();
            let length: usize = ptx[start..at].parse().ok()?;
            ptx.get(start..at.checked_add(length)?).filter(|name| {
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            })
        });
        if let Some(mangled) = mangled {
            ptx = ptx.replace(mangled, fixed);
        }
    }
    ptx
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::ptx::signatures;

    const SOURCE: &str = r#"
        #include "factor.cuh"
        namespace { __device__ const float table[3] = {FACTOR, 2, 3}; }
        extern "C" __global__ void scale(float* x, int n) { x[n] *= table[n]; }
    "#;

    #[test]
    fn private_names_lose_the_process_id() {
        let name = "_ZN40_INTERNAL_1a2b3c4d_4_t_cu_98a5d4e1_13807\
                    42_GLOBAL__N__1a2b3c4d_4_t_cu_98a5d4e1_138073tabE";
        assert_eq!(without_process_id(name.into()), "_ZN8internal9anonymous3tabE");
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn ptx_depends_on_neither_place_nor_editor() {
        let compile_in_a_new_folder = |source: &str| {
            let folder = tempfile::Builder::new().prefix("my kernels é").tempdir().unwrap();
            std::fs::write(folder.path().join("factor.cuh"), "#define FACTOR 5").unwrap();
            compile(source, "größe.cu", Some(folder.path())).unwrap()
        };
        let ptx = compile_in_a_new_folder(SOURCE);
        assert_eq!(signatures(&ptx).remove("scale"), Some(vec![8, 4]));
        assert!(!ptx.contains("_INTERNAL_") && !ptx.contains("_GLOBAL__N_"), "{ptx}");
        let from_windows = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
        assert_eq!(compile_in_a_new_folder(&from_windows), ptx);
        assert!(describe().unwrap().contains("libnvrtc"));
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_mistake_is_reported_with_its_line() {
        let error = compile("\n__global__ void k() { oops; }", "k.cu", None).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Graph);
        assert!(error.to_string().contains("k.cu(2): error: identifier \"oops\""), "{error}");
        assert!(compile("\0", "k.cu", None).unwrap_err().to_string().contains("NUL"));
    }
}
