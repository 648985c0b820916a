"""The parts that measure. Their programs run one at a time."""

import ctypes
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from jobs import Ended, Harness, Job
from results import Result, from_figures

# How many times as fast as each of the PyTorch peers we mean to be.
PEER_GOALS = {"v2 loop": {"at_least": 10.0}}


def _bench(harness: Harness, name: str, *arguments: str) -> Ended:
    size = [] if harness.on_hardware else ["--tiny"]
    return harness.run(Job(name, ["bin/gpu", *size, *arguments], must_say="{"))


def _troubles(*runs: Ended) -> list[Result]:
    return [run.result for run in runs if not run.passed]


def benchmark(part: str) -> Callable[[Harness], list[Result]]:
    def measure(harness: Harness) -> list[Result]:
        run = _bench(harness, part, part)
        return [from_figures(row, harness.on_hardware) for row in run.rows()] + _troubles(run)

    return measure


def startup(harness: Harness) -> list[Result]:
    """Goes first, while the run's cache of compiled PTX is empty, and so also fills it."""
    cache = Path(harness.variables["CUDA_CACHE_PATH"])
    if cache.exists():
        return [Result("cold start", "FAILED", "an earlier part has filled the driver's cache")]
    times: list[float] = []
    for name in ["cold start", "warm start 1", "warm start 2", "warm start 3"]:
        run = _bench(harness, name, "first-batch")
        if not run.passed:
            return _start_figures(harness, times) + [run.result]
        times.append(run.rows()[0]["first_batch_us"] / 1e3)
        if harness.on_hardware and not any(file.is_file() for file in cache.rglob("*")):
            uncached = Result("warm cache", "absent", "the driver cached nothing")
            return _start_figures(harness, times) + [uncached]
    return _start_figures(harness, times)


def _start_figures(harness: Harness, milliseconds: list[float]) -> list[Result]:
    found = []
    for name, samples in [("empty cache", milliseconds[:1]), ("warm cache", milliseconds[1:])]:
        if samples:
            row = {"name": name, "value": statistics.median(samples), "unit": "ms"}
            found.append(from_figures({**row, "samples": samples}, harness.on_hardware))
    return found


def torchvision(harness: Harness) -> list[Result]:
    device, rounds = ("cuda", 11) if harness.on_hardware else ("cpu", 2)
    with tempfile.TemporaryDirectory() as folder:
        pictures = f"{folder}/pictures.npy"
        ours = _bench(harness, "pictures", "pictures", pictures)
        peer_rows, others = [], _troubles(ours)
        if ours.passed:
            script = [sys.executable, "-B", "benches/gpu/torchvision_peer.py", pictures]
            peer = harness.run(
                Job("torchvision", [*script, f"--device={device}", f"--rounds={rounds}"])
            )
            peer_rows, others = peer.rows(), _absence(peer) or _troubles(peer)
    rows = []
    for own in ours.rows():
        peers = [row for row in peer_rows if row["name"] == own["name"]]
        rows += [{**own, **row, "goal": PEER_GOALS.get(row["against"])} for row in peers] or [own]
    return [from_figures(row, harness.on_hardware) for row in rows] + others


def decoder(harness: Harness) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        ours = _bench(harness, "decoder", "decoder", folder)
        rows, others = ours.rows(), _troubles(ours)
        if ours.passed:
            [own], device = rows, "cuda" if harness.on_hardware else "cpu"
            script = [sys.executable, "-B", "benches/gpu/decoder_peer.py", folder]
            flags = [f"--device={device}", f"--tokens={own['tokens']}"]
            peer = harness.run(Job("PyTorch", [*script, *flags]))
            rows += [{**own, **row, "goal": {"at_least": 1.0}} for row in peer.rows()]
            others = _absence(peer) or _troubles(peer)
    return [from_figures(row, harness.on_hardware) for row in rows] + others


def encoder(harness: Harness) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        ours = _bench(harness, "encoder", "encoder", folder)
        rows, others = ours.rows(), _troubles(ours)
        if ours.passed:
            own, device = (
                {row["name"]: row for row in rows},
                "cuda" if harness.on_hardware else "cpu",
            )
            script = [sys.executable, "-B", "benches/gpu/encoder_peer.py", folder, *own]
            peer = harness.run(Job("PyTorch", [*script, f"--device={device}"]))
            rows += [{**own[row["name"]], **row, "goal": {"at_least": 1.0}} for row in peer.rows()]
            rows.sort(key=lambda row: row["name"])
            others = _absence(peer) or _troubles(peer)
    return [from_figures(row, harness.on_hardware) for row in rows] + others


def _absence(peer: Ended) -> list[Result]:
    """Importing torch takes seconds, so nothing but the peer's own run tries it."""
    last_line = peer.errors.strip().rpartition("\n")[2]
    is_absent = re.match(r"absent|.*No module named '(numpy|torch|torchvision)'", last_line)
    return [Result(peer.result.name, "absent", last_line)] if is_absent else []


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def affinity(harness: Harness) -> list[Result]:
    if harness.on_hardware and not _loads("libnvidia-ml.so.1"):
        return [Result("NVML", "absent", "libnvidia-ml.so.1 does not load")]
    # NVML is slow only the first time in a process, so each sample is a process.
    starts: dict[str, list[float]] = {"off": [], "gpu": []}
    cpus: dict[str, set[int]] = {}
    for _ in range(5 if harness.on_hardware else 1):
        for setting, times in starts.items():
            run = _bench(harness, f"start with affinity {setting}", "start", setting)
            if not run.passed:
                return [run.result]
            [row] = run.rows()
            times.append(row["start_us"])
            cpus[setting] = set(row["worker_cpus"])
            if warning := run.errors.partition("warning: ")[2].strip():
                return [Result("workers near the GPU", "FAILED", warning)]
    off, gpu = ({"median": statistics.median(times)} for times in starts.values())
    saved = {"name": "start-up without NVML", "ours": off, "against": "with", "theirs": gpu}
    return [_judge_pinning(harness, cpus), from_figures(saved, harness.on_hardware)]


def _judge_pinning(harness: Harness, cpus: dict[str, set[int]]) -> Result:
    name, allowed = "workers near the GPU", os.sched_getaffinity(0)
    listing = Path("/sys/bus/pci/devices", harness.card.pci_address, "local_cpulist")
    if not harness.on_hardware:
        near = {int(harness.variables["NVML_NEAR_0"])}
    elif listing.exists():
        near = _parse_cpus(listing.read_text()) & allowed
    else:
        return Result(
            name, "absent", f"pinned to {len(cpus['gpu'])} CPUs, but there is no {listing}"
        )
    is_right = cpus == {"off": allowed, "gpu": near}
    summary = f"on {len(cpus['gpu'])} of {len(allowed)} CPUs, where {len(near)} are near it"
    data = {"near": sorted(near), **{setting: sorted(seen) for setting, seen in cpus.items()}}
    return Result(name, "passed" if is_right else "FAILED", summary, data)


def _parse_cpus(text: str) -> set[int]:
    spans = [span.split("-") for span in text.strip().split(",") if span]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
