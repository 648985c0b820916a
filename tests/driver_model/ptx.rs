//! Loading PTX, and instructions whose meaning differs from the host's. The wanted values follow
//! NVIDIA's "Parallel Thread Execution ISA".

use std::{ffi::CString, ptr::null_mut};

use crate::raw::*;

const HEADER: &str = ".version 8.0 .target sm_60 .address_size 64\n";

/// A kernel `k` that runs `body`, and then stores `%r0` at its thread's place in its parameter.
fn module(body: &str) -> String {
    format!(
        "{HEADER}.const .align 4 .b8 table[8] = {{1, 0, 0, 0, 7}};
        .visible .entry k(.param .u64 to) {{
            .reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .b16 %h; .reg .pred %p;
            {body}
            ld.param.u64 %rd0, [to]; mov.u32 %r1, %tid.x; mad.wide.u32 %rd0, %r1, 4, %rd0;
            st.global.u32 [%rd0], %r0;
            ret;
        }}"
    )
}

fn results(gpu: &mut Gpu, body: &str, threads: u32) -> Vec<u32> {
    gpu.module = load(&module(body));
    let to = words(threads as usize);
    gpu.launch("k", threads, null_mut(), &[to]);
    read(to, threads as usize)
}

fn try_load(text: &str) -> CUresult {
    let text = CString::new(text).unwrap();
    cu!(cuModuleLoadData(&mut null_mut(), text.as_ptr().cast()))
}

#[test]
fn instructions_mean_what_they_mean_on_a_gpu() {
    let high = "shr.u64 %rd1, %rd1, 32; cvt.u32.u64 %r0, %rd1;";
    let cases: &[(&str, u32)] = &[
        // Conversions saturate. The values are 1e10, -1, NaN, 2.5 and -2.5.
        ("cvt.rzi.s32.f32 %r0, 0f501502F9;", 0x7fff_ffff),
        ("cvt.rzi.u32.f32 %r0, 0fBF800000;", 0),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0),
        (&format!("cvt.rzi.s64.f32 %rd1, 0f7FC00000; {high}"), 0x8000_0000),
        ("cvt.rni.s32.f32 %r0, 0f40200000;", 2),
        ("cvt.rmi.s32.f32 %r0, 0fC0200000;", -3i32 as u32),
        ("cvt.rpi.f32.f32 %r0, 0f40200000;", 3f32.to_bits()),
        ("cvt.sat.f32.f32 %r0, 0f7FC00000;", 0),
        ("cvt.rz.f32.u32 %r0, 0xffffffff;", 0x4f7f_ffff),
        ("cvt.s32.s8 %r0, 0x180;", -128i32 as u32),
        ("cvt.rn.f16.f32 %h, 0f477FF000; cvt.u32.u16 %r0, %h;", 0x7c00),
        // (1 + 2^-23)^2 - (1 + 2^-22) is 2^-46 only if the product is not rounded.
        ("fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", (127 - 46) << 23),
        ("fma.rm.f32 %r0, 0f3F800000, 0f3F800000, 0f80000001;", 0x3f7f_ffff),
        ("add.f32 %r0, 0f00000001, 0f00000001;", 2),
        ("add.ftz.f32 %r0, 0f00000001, 0f00000001;", 0),
        ("min.f32 %r0, 0f7FC00000, 0f3F800000;", 1f32.to_bits()),
        ("max.f32 %r0, 0f80000000, 0f00000000;", 0),
        ("setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.u32 %r0, 1, 0, %p;", 0),
        ("setp.neu.f32 %p, 0f7FC00000, 0f00000000; selp.u32 %r0, 1, 0, %p;", 1),
        // Shifts are clamped, where the host's wrap.
        ("shl.b32 %r0, 1, 32;", 0),
        ("shr.s32 %r0, -2, 40;", u32::MAX),
        ("shf.r.wrap.b32 %r0, 0x44332211, 0x88776655, 40;", 0x5544_3322),
        ("div.s32 %r0, 0x80000000, -1;", 0x8000_0000),
        ("rem.s32 %r0, -7, 2;", u32::MAX),
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        (&format!("mul.wide.u32 %rd1, -1, -1; {high}"), 0xffff_fffe),
        ("bfe.s32 %r0, 0x0f00, 8, 4;", u32::MAX),
        ("bfi.b32 %r0, 0xab, 0x11111111, 28, 8;", 0xb111_1111),
        ("prmt.b32 %r0, 0x44332211, 0x88776655, 0xf470;", 0xff55_8811),
        ("ld.const.u32 %r0, [table+4];", 7),
        (
            ".local .b32 own; cvta.local.u64 %rd1, own; st.u32 [%rd1], 5; ld.local.u32 %r0, [own];",
            5,
        ),
    ];
    let mut gpu = Gpu::new(0);
    for &(body, wanted) in cases {
        // A full warp and a partial one take different routes.
        assert_eq!(results(&mut gpu, body, 33), [wanted; 33], "{body}");
    }
}

#[test]
fn instructions_are_counted_for_threads_and_for_warps() {
    // The odd lanes take a detour of three instructions, which stands after the place where they
    // meet the others again.
    let body = "mov.u32 %r0, %tid.x; and.b32 %r1, %r0, 1; setp.eq.u32 %p, %r1, 1; @%p bra odd;
        bra meet;
        meet: bra end;
        odd: add.u32 %r0, %r0, 50; add.u32 %r0, %r0, 50; bra meet;
        end:";
    let mut gpu = Gpu::new(0);
    let wanted: Vec<u32> = (0..64).map(|thread| thread + thread % 2 * 100).collect();
    assert_eq!(results(&mut gpu, body, 64), wanted);
    let (report, common) = (gpu.session.report(), 4 + 1 + 5);
    assert_eq!(report.instructions, 64 * common + 32 + 32 * 3);
    assert_eq!(report.warp_instructions, 2 * (common + 1 + 3));
}

#[test]
fn the_version_and_the_target_are_honoured() {
    for (command, version, target, wanted) in [
        ("version 12000", "8.0", "60", CUDA_SUCCESS),
        ("version 12000", "8.1", "60", CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
        ("version 12080", "8.7", "60", CUDA_SUCCESS),
        ("version 12080", "8.8", "60", CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
        ("version 13000", "9.0", "90a", CUDA_SUCCESS),
        ("version 13000", "9.1", "90", CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
        ("capability 90", "9.0", "100", CUDA_ERROR_INVALID_PTX),
        ("capability 61", "8.0", "70", CUDA_ERROR_INVALID_PTX),
        ("capability 120", "8.0", "90", CUDA_SUCCESS),
        ("capability 120", "8.0", "90a", CUDA_ERROR_INVALID_PTX),
    ] {
        let gpu = Gpu::new(0);
        gpu.session.command(command);
        let text = format!(".version {version} .target sm_{target} .address_size 64");
        assert_eq!(try_load(&text), wanted, "{command}: {text}");
    }
}

#[test]
fn what_is_malformed_or_not_modelled_is_refused_by_line() {
    let gpu = Gpu::new(0);
    let (invalid, unsupported) = (CUDA_ERROR_INVALID_PTX, CUDA_ERROR_NOT_SUPPORTED);
    for (text, code, words) in [
        (module("add.u32 %r0, %r9, 1;"), invalid, "line 5: `%r9` is not declared"),
        (module("add.u32 %r0, 1;"), invalid, "line 5: `add.u32` has the wrong number"),
        (module("bra nowhere;"), invalid, "no label nowhere"),
        (module("{"), invalid, "ends early"),
        (HEADER.replace("8.0 .target sm_60", "7.0 .target sm_90"), invalid, "know the target"),
        (module("add.sat.s32 %r0, 1, 1;"), unsupported, "line 5: the test driver does not model"),
        (format!("{HEADER}.func f() {{}}"), unsupported, "`.func`"),
    ] {
        gpu.refused(try_load(&text), code, words);
    }
    assert_eq!(try_load("text"), CUDA_ERROR_INVALID_IMAGE);
    let absent = cu!(cuModuleGetFunction(&mut null_mut(), gpu.module, c"absent".as_ptr()));
    assert_eq!(absent, CUDA_ERROR_NOT_FOUND);
}

#[test]
fn every_built_in_kernel_loads_on_the_oldest_driver_and_card() {
    let mut gpu = Gpu::new(0);
    gpu.session.command("version 12000").command("capability 60");
    let mut found = 0;
    for file in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")) {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "ptx") {
            let ptx = std::fs::read_to_string(path).unwrap();
            gpu.module = load(&ptx);
            for entry in ptx.split(".entry ").skip(1) {
                gpu.function(entry.split('(').next().unwrap());
                found += 1;
            }
        }
    }
    assert!(found > 0);
}
