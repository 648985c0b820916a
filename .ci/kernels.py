#!/usr/bin/env python3
"""Compiles the built-in kernels, src/**/*.cu, to the PTX that is committed in src/generated.

A .cu file of the tests, examples or benchmarks is kept fresh too, once it has a .ptx beside it.
Needs no GPU and no toolkit. The pinned wheels are installed with pip on first use, into
$STREAMPLAN_KERNEL_TOOLS or else target/kernel-tools.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The oldest CUDA 12 compiler, since a driver refuses PTX that is newer than itself.
NVRTC = ("nvidia-cuda-nvrtc-cu12==12.0.140", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
PTXAS = ("nvidia-cuda-nvcc==13.0.88", "nvidia/cu13/bin/ptxas")
OPTIONS = [
    b"--gpu-architecture=compute_60",
    b"--std=c++17",
    b"-default-device",
    b"--include-path=src/ops",
]
ENTRY_REPORT = re.compile(
    r"Function properties for (\S+)\s+(\d+) bytes stack frame, "
    r"(\d+) bytes spill stores, (\d+) bytes spill loads"
)


class KernelError(Exception):
    """What is wrong with one source file."""


def tool(requirement: str, member: str) -> Path:
    """A file of a pinned wheel, installed if need be."""
    cache = Path(os.environ.get("STREAMPLAN_KERNEL_TOOLS", ROOT / "target/kernel-tools"))
    home = cache.resolve() / requirement.replace("==", "-")
    if not (home / member).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            staged = Path(scratch, "wheel")
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            if subprocess.run([*pip, "--target", str(staged), requirement], check=False).returncode:
                sys.exit(f"pip could not install {requirement}")
            if not home.exists():  # Another run may have been quicker.
                staged.rename(home)
    return home / member


def load_nvrtc(library: Path) -> ctypes.CDLL:
    # NVRTC opens this one by its bare name, which works only if it is loaded already.
    for builtins in library.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(library))


def program_text(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, part: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{part}")(program, text)
    return text.value.decode()


def without_process_id(ptx: str) -> str:
    """Private symbols are mangled as LENGTH PREFIX HASH_FILE_HASH_PID. Gives them fixed names."""
    for prefix, fixed in [("_INTERNAL_", "8internal"), ("_GLOBAL__N_", "9anonymous")]:
        if found := re.search(rf"(\d\d){prefix}", ptx):
            ptx = ptx.replace(ptx[found.start() : found.end(1) + int(found[1])], fixed)
    # This NVRTC also emits its unused constants for `nv::target`.
    return re.sub(r"(?m)^\.global .* _ZN8internal2nv6target.*\n", "", ptx)


def tables_of(source: Path) -> str:
    """The generated headers that `source` includes, as comments. By them a test sees stale PTX."""
    names = re.findall(r'#include ".*/generated/(.*)"', source.read_text())
    lines = [
        line for name in names for line in Path("src/generated", name).read_text().splitlines()
    ]
    return "".join(f"// {line.strip()}\n" for line in lines if line.startswith("    CASE("))


def compile_ptx(nvrtc: ctypes.CDLL, source: Path) -> str:
    """`source` is relative to the root, so that no symbol depends on where the checkout is."""
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), bytes(source), 0, None, None
    )
    try:
        options = (ctypes.c_char_p * len(OPTIONS))(*OPTIONS)
        status = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), options)
        log = program_text(nvrtc, program, "ProgramLog").strip()
        if status:
            raise KernelError(f"NVRTC failed\n{log}")
        if log:
            print(log, file=sys.stderr)
        return tables_of(source) + without_process_id(program_text(nvrtc, program, "PTX"))
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def assemble(ptxas: Path, ptx: Path, verbose: bool) -> None:
    command = [str(ptxas), "--gpu-name=sm_90", "--verbose", "--output-file", os.devnull, str(ptx)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    reports = ENTRY_REPORT.findall(done.stderr)
    if done.returncode or not reports:
        raise KernelError(f"ptxas failed or found no kernel\n{done.stderr}")
    if verbose:
        print(done.stderr, end="")
    slow = [
        f"  {name}: {stack} bytes of stack, {stores} spilled, {loads} reloaded"
        for name, stack, stores, loads in reports
        if int(stack) or int(stores) or int(loads)
    ]
    if slow:
        raise KernelError("\n".join(["kernels use local memory", *slow]))


def ptx_of(source: Path) -> Path:
    ptx = source.with_suffix(".ptx")
    return Path("src/generated", ptx.name) if source.parts[0] == "src" else ptx


def all_sources() -> list[Path]:
    folders = ["tests", "examples", "benches"]
    compiled = {ptx.with_suffix(".cu") for name in folders for ptx in Path(name).rglob("*.ptx")}
    return sorted(compiled.union(Path("src").rglob("*.cu")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="only these .cu files")
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing; fail on stale PTX, and on spills or a stack for sm_90",
    )
    parser.add_argument("--verbose", action="store_true", help="with --check, show ptxas's report")
    args = parser.parse_args()

    named = [Path(os.path.relpath(file.resolve(), ROOT)) for file in args.files]
    nvrtc = load_nvrtc(tool(*NVRTC))
    ptxas = tool(*PTXAS) if args.check else None
    os.chdir(ROOT)
    problems = []
    for source in named or all_sources():
        target = ptx_of(source)
        try:
            ptx = compile_ptx(nvrtc, source)
            fresh = target.exists() and target.read_text() == ptx
            if ptxas:
                if not fresh:
                    raise KernelError(f"{target} is stale; run .ci/kernels.py")
                assemble(ptxas, target, args.verbose)
            elif not fresh:
                target.write_text(ptx)
                print(f"wrote {target}")
        except (KernelError, OSError) as error:
            problems.append(f"{source}: {error}")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
