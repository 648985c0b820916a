"""Checks and times the CUDA path on the first GPU, within eight minutes, from a prebuilt kit.

Exit status: 0 if all that could run passed and met its target, 1 if anything failed or ran out of
time, 2 for usage, 3 if only a target was missed, and 128 + N if signal N ended the run.
"""

import argparse
import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import card
import correctness
import readme
import record
import results
import speed
from jobs import Harness
from results import Result

ROOT = Path(__file__).resolve().parents[3]
NOT_HARDWARE = "THIS IS THE TEST DRIVER, NOT A GPU: NOTHING HERE IS A HARDWARE RESULT"
# The test driver's kernels run on the host, perhaps a busy one.
TEST_DRIVER_PATIENCE = 5


class Part(NamedTuple):
    name: str
    seconds: int
    title: str
    run: Callable[[Harness], list[Result]]


# 465 seconds in all. Time that a part leaves goes to those after it, so the long ones are last.
PARTS = [
    Part("startup", 20, "imagenet, up to its first batch", speed.startup),
    Part("programs", 15, "whole programs", correctness.programs),
    Part("readme", 10, "the README's first command", readme.first_command),
    Part("conformance", 30, "the suite", correctness.conformance),
    Part("nvrtc", 10, "compiling with NVRTC", correctness.nvrtc),
    Part("jitter", 20, "races", correctness.jitter),
    Part("issue", 5, "host time to issue", speed.benchmark("issue")),
    Part("replay", 10, "a plan's CUDA graph", speed.benchmark("replay")),
    Part("costs", 10, "constants for the cost model", speed.benchmark("costs")),
    Part("policies", 25, "auto, replayed, on real kernels", speed.benchmark("policies")),
    Part("networks", 20, "auto, replayed, on STAND-IN kernels", speed.benchmark("networks")),
    Part("bandwidth", 30, "kernels on large tensors", speed.benchmark("bandwidth")),
    Part("bus", 10, "copies from and to pinned memory", speed.benchmark("bus")),
    Part("pipelines", 25, "decoding, upload and kernels", speed.benchmark("pipelines")),
    Part("torchvision", 45, "the device part, batch 32", speed.torchvision),
    Part("decoder", 30, "a Llama of SmolLM2's size", speed.decoder),
    Part("encoder", 20, "MiniLM, imported from ONNX", speed.encoder),
    Part("affinity", 20, "NVML", speed.affinity),
    Part("matrix", 65, "the suite under every setting", correctness.matrix),
    Part("sanitizer", 45, "the suite under compute-sanitizer", correctness.sanitizer),
]


def parse_arguments() -> argparse.Namespace:
    names = [part.name for part in PARTS]
    parser = argparse.ArgumentParser(prog="tests/gpu/run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, metavar="PART", help=" ".join(names))
    kit = ROOT if (ROOT / "kit.json").exists() else ROOT / "target/gpu"
    parser.add_argument("--kit", type=Path, default=kit, help="what tests/gpu/build made")
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "target/gpu-results",
        help="the folder for results.json and logs.tar.gz [default: target/gpu-results]",
    )
    parser.add_argument(
        "--test-driver",
        action="store_true",
        help="exercise every part at tiny sizes with no GPU; needs the repository and g++",
    )
    return parser.parse_args()


def stand_in_libraries(scratch: str) -> tuple[str, dict[str, str]]:
    """The test driver, and the variables that make a child load it and a stand-in for NVML."""
    build = [str(ROOT / "tests/driver/build")]
    folder = subprocess.run(build, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    source, nvml = str(ROOT / "tests/pool/nvml.c"), f"{scratch}/libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", nvml], check=True)
    return f"{folder}/libcuda.so", {
        "LD_LIBRARY_PATH": f"{folder}:{scratch}",
        "STREAMPLAN_TEST_DRIVER": "seed 1",
        "NVML_LOG": os.devnull,
        "NVML_NEAR_0": str(max(os.sched_getaffinity(0))),
    }


def prepare(args: argparse.Namespace, scratch: str) -> tuple[Harness, dict[str, str]]:
    library, variables = stand_in_libraries(scratch) if args.test_driver else ("libcuda.so.1", {})
    try:
        found = card.find(library)
    except card.NoGpu as cause:
        sys.exit(f"no GPU: {cause}")
    if found.name == card.TEST_DRIVER_NAME and not args.test_driver:
        sys.exit("no GPU: this is the test driver, which needs --test-driver")
    if not (args.kit / "kit.json").exists():
        sys.exit(f"there is no kit in {args.kit}: make one with tests/gpu/build")
    build = json.loads((args.kit / "kit.json").read_text())
    if build["profile"] != "release" and not args.test_driver:
        sys.exit("this kit is not optimized: make one with tests/gpu/build, without --debug")
    logs = Path(scratch, "logs")
    logs.mkdir()
    # Every process would compile the PTX anew if the driver could not write its usual cache.
    variables["CUDA_CACHE_PATH"] = f"{scratch}/ptx-cache"
    variables["CUDA_CACHE_DISABLE"] = "0"
    kit = shutil.copytree(args.kit, Path(scratch, "kit"))
    shutil.unpack_archive(kit / "bin.tar.gz", kit)
    return Harness(kit, logs, found, not args.test_driver, variables), build


def chosen_parts(names: list[str]) -> list[Part]:
    """The named parts, or all. Their budgets grow to fill the time of a whole run."""
    parts = [part for part in PARTS if not names or part.name in names]
    growth = sum(part.seconds for part in PARTS) / sum(part.seconds for part in parts)
    return [part._replace(seconds=int(part.seconds * growth)) for part in parts]


def run_part(harness: Harness, part: Part) -> list[Result]:
    try:
        return part.run(harness)
    except Exception as fault:  # noqa: BLE001 - Time on a GPU is scarce, so the other parts go on.
        (harness.logs / f"harness-{part.name}.err").write_text(traceback.format_exc())
        return [Result(part.name, "FAILED", f"{type(fault).__name__}: {fault}"[:200])]


def run_parts(harness: Harness, parts: list[Part], out: Path, commit: str) -> int:
    """Saves and prints what each part finds as it ends, until all have run or the harness stops."""
    found: dict[str, list[Result]] = {}
    saved: dict[str, object] = {}
    not_run = [part.name for part in parts]
    report = {
        "hardware": harness.on_hardware,
        "card": harness.card.name,
        "driver": harness.card.driver,
        "cuda": harness.card.cuda_version,
        "cpus": len(os.sched_getaffinity(0)),
        "commit": commit,
        "parts": saved,
        "not_run": not_run,
    }
    try:
        record.save(out, report, harness.logs)
    except OSError as cause:
        sys.exit(f"cannot write to {out}: {cause.strerror}")
    heading = [
        "{card}, driver {driver}, CUDA {cuda}, {cpus} CPUs, commit {commit}".format(**report)
    ]
    heading += [] if harness.on_hardware else [NOT_HARDWARE]
    print(*heading, sep="\n", flush=True)

    start = harness.deadline = time.monotonic()
    for part in parts:
        if harness.is_stopped:
            break
        harness.deadline += part.seconds * (1 if harness.on_hardware else TEST_DRIVER_PATIENCE)
        began = time.monotonic()
        rows = found[part.name] = run_part(harness, part)
        seconds = round(time.monotonic() - began, 1)
        saved[part.name] = {"seconds": seconds, "results": [dataclasses.asdict(it) for it in rows]}
        not_run.remove(part.name)
        record.save(out, report, harness.logs)
        print(f"{part.name}: {part.title} ({seconds} s)", *results.rows(rows), sep="\n", flush=True)

    ending = results.totals(found) + ([f"not run: {' '.join(not_run)}"] if not_run else [])
    ending.append(
        f"{time.monotonic() - start:.0f} s; {record.RESULTS} and {record.LOGS} are in {out}"
    )
    print("", *ending, *heading, sep="\n")
    return results.exit_status([row for rows in found.values() for row in rows])


def main(args: argparse.Namespace, scratch: str) -> int:
    harness, build = prepare(args, scratch)
    signals = []

    def interrupt(number: int, _frame: object) -> None:
        # The part in progress then ends at once, and keeps the figures and logs that it has.
        signals.append(number)
        harness.stop()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    parts = chosen_parts(args.only or [])
    status = run_parts(harness, parts, args.out, build["commit"])
    return 128 + signals[0] if signals else status


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(parse_arguments(), temporary))
