"""Runs the README's first command on the GPU, with replay, and compares its outputs with the CPU's."""

import array
import ast
import math
import operator
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jobs import Harness, Job
from results import Result

# The photos make one batch, and a graph is built only when a slot's addresses come a second time.
ITERATIONS = 12
ARGUMENTS = ["run", "plans/imagenet.ron", "--input", "images=plans/photos"]
ARGUMENTS += ["--iterations", str(ITERATIONS), "--preview"]
# What the plan's `normalize` divides each channel by.
DEVIATIONS = [0.229, 0.224, 0.225]
# docs/images.md allows the GPU one grey level. The rest is for rounding to F32.
MOST_LEVELS = 1.001
# A PNG file's signature, size and colour type.
PNG_HEADER_BYTES = 26


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    values: Sequence[float]


def first_command(harness: Harness) -> list[Result]:
    with tempfile.TemporaryDirectory() as temporary:
        gpu, cpu = Path(temporary, "gpu"), Path(temporary, "cpu")
        sheets = [harness.logs / f"readme-{side}.png" for side in ["gpu", "cpu"]]
        command = ["bin/streamplan", *ARGUMENTS]
        # The README names no device, so this one must find the GPU by itself.
        on_gpu = [*command, str(sheets[0]), f"--out={gpu}"]
        on_cpu = [*command, str(sheets[1]), f"--out={cpu}", "--device=cpu"]
        gpu_run = harness.run(Job("readme gpu", on_gpu, must_say="on cuda:0"))
        cpu_run = harness.run(Job("readme cpu", on_cpu))
        if troubles := [run.result for run in (gpu_run, cpu_run) if not run.passed]:
            return troubles
        if len({sheet.read_bytes()[:PNG_HEADER_BYTES] for sheet in sheets}) > 1:
            return [Result("the preview", "FAILED", "its size is not that of the CPU's")]
        return [judge_replay(gpu_run.output), compare(gpu, cpu, ITERATIONS)]


def judge_replay(summary: str) -> Result:
    """Reads the count in what `run` prints at its end."""
    count = re.search(r"replayed ([1-9]\d*) CUDA graph", summary)
    if not count:
        return Result("replay", "FAILED", f"no CUDA graph in {ITERATIONS} iterations")
    return Result("replay", "passed", f"{count[1]} CUDA graphs in {ITERATIONS} iterations")


def compare(gpu: Path, cpu: Path, iterations: int) -> Result:
    """Judges every iteration's outputs in two folders that `run --out` has filled."""
    name, largest = "against --device cpu", 0.0
    for iteration in range(iterations):
        labels, batch = (f"{output}.{iteration:06}.npy" for output in ["labels", "batch"])
        if read_npy(gpu / labels) != read_npy(cpu / labels):
            return Result(name, "FAILED", f"{labels} differs")
        found, expected = read_npy(gpu / batch), read_npy(cpu / batch)
        if found.shape != expected.shape:
            return Result(name, "FAILED", f"{batch} is {found.shape}, not {expected.shape}")
        levels = _levels_apart(found, expected)
        if levels > MOST_LEVELS:
            return Result(name, "FAILED", f"{batch} is {levels:.2f} levels off")
        largest = max(largest, levels)
    summary = f"{iterations} batches, {largest:.2f} levels off at most"
    return Result(name, "passed", summary, {"largest": largest})


def _levels_apart(found: Tensor, expected: Tensor) -> float:
    """The largest difference between two normalized batches, in grey levels."""
    if not all(map(math.isfinite, [*found.values, *expected.values])):
        return math.inf
    count, channels, height, width = found.shape
    largest = 0.0
    for plane in range(count * channels):
        part = slice(plane * height * width, (plane + 1) * height * width)
        differences = map(operator.sub, found.values[part], expected.values[part])
        largest = max(largest, max(map(abs, differences)) * DEVIATIONS[plane % channels] * 255)
    return largest


def read_npy(file: Path) -> Tensor:
    """Reads version 1 of the format, for F32 and I64, since the machine may lack NumPy."""
    content = file.read_bytes()
    data_start = 10 + int.from_bytes(content[8:10], "little")
    header = ast.literal_eval(content[10:data_start].decode())
    values = array.array({"<f4": "f", "<i8": "q"}[header["descr"]], content[data_start:])
    if len(values) != math.prod(header["shape"]):
        raise ValueError(f"{file.name} has {len(values)} values for the shape {header['shape']}")
    return Tensor(header["shape"], values)
