"""Times PyTorch on the device work of plans/imagenet.ron and multicrop.ron, in three ways.

"v2 loop" is torchvision's transforms.v2. A transform draws one set of parameters for each call, so
the random ones are called for each sample, and the time is mostly Python's. "batched" is
batched_peer.py, and "batched graph" is the same replayed as a CUDA graph.

Prints a line of JSON for each. The pictures are decoded and on the device before the clock starts.
"""

# torch need not be installed where this is checked, and torchvision has no types.
# mypy: disable-error-code="import-not-found,import-untyped"

import argparse
import json
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
import torchvision
from batched_peer import BLUR_TAPS, DEVIATION, MEAN, Crops, Pipeline
from cuda_graph import as_cuda_graph
from torchvision.transforms import v2

# Makes the crops of one batch.
Work = Callable[[], list[torch.Tensor]]

PLANS = {
    "imagenet": [Crops(1, 224, (0.08, 1.0), jitter_and_blur=False)],
    "multicrop": [
        Crops(2, 224, (0.4, 1.0), jitter_and_blur=True),
        Crops(8, 96, (0.05, 0.4), jitter_and_blur=True),
    ],
}
# The batched peer rounds to F16 a few times, and the colour jitter can double that.
MOST_LEVELS = 2.0


def v2_loop(pictures: torch.Tensor, kinds: list[Crops]) -> Work:
    planes = pictures.permute(0, 3, 1, 2).contiguous()
    finish = v2.Compose(
        [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, DEVIATION, inplace=True)]
    )
    views = []
    for kind in kinds:
        steps = [v2.RandomResizedCrop(kind.side, scale=kind.area, antialias=True)]
        if kind.jitter_and_blur:
            # A hue of 0.1 is the plan's 36 degrees.
            steps += [v2.ColorJitter(0.4, 0.4, 0.2, 0.1), v2.GaussianBlur(BLUR_TAPS, (0.1, 2.0))]
        views += [v2.Compose([*steps, v2.RandomHorizontalFlip(0.5)])] * kind.views
    return lambda: [finish(torch.stack([view(picture) for picture in planes])) for view in views]


def as_random_cuda_graph(work: Work) -> Work:
    replay = as_cuda_graph(work)
    before = replay()[0].clone()
    if torch.equal(before, replay()[0]):
        raise SystemExit("the replayed graph draws no new parameters")
    return replay


def microseconds(work: Work, batches: int) -> float:
    """A batch's time, when so many are issued before waiting for the device."""
    start = time.perf_counter()
    for _ in range(batches):
        outputs = work()
    if outputs[0].is_cuda:
        torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    if not all(output.std() > 0 for output in outputs):
        raise SystemExit("an output is blank")
    return elapsed * 1e6 / batches


def report(name: str, against: str, work: Work, rounds: int, batches: int) -> None:
    # The first rounds load kernels and fill the allocator's cache.
    samples = [microseconds(work, batches) for _ in range(2 + rounds)][2:]
    low, median, high = statistics.quantiles(samples, method="inclusive")
    times = {"low": low, "median": median, "high": high}
    versions = {"torch": torch.__version__, "torchvision": torchvision.__version__}
    print(json.dumps({"name": name, "against": against, "theirs": times, **versions}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", help="a .npy file of U8[N, height, width, 3]")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rounds", type=int, default=11, help="at least 2")
    args = parser.parse_args()

    on_gpu = args.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        raise SystemExit(f"absent: torch {torch.__version__} cannot use this GPU")
    torch.manual_seed(0)
    pictures = torch.from_numpy(np.load(args.pictures)).to(args.device)
    dtype, batches = (torch.float16, 30) if on_gpu else (torch.float32, 1)
    # The simplest way goes first, so that a failure in another keeps its figures.
    with torch.inference_mode():
        for name, kinds in PLANS.items():
            report(name, "v2 loop", v2_loop(pictures, kinds), args.rounds, 1)
        pipelines = {name: Pipeline(pictures, kinds, dtype) for name, kinds in PLANS.items()}
        for name, pipeline in pipelines.items():
            error = pipeline.largest_error()
            if not error <= MOST_LEVELS:
                raise SystemExit(f"batched {name} is {error:.2f} levels from torchvision")
            report(name, "batched", pipeline, args.rounds, batches)
        if on_gpu:
            for name, pipeline in pipelines.items():
                report(name, "batched graph", as_random_cuda_graph(pipeline), args.rounds, batches)


if __name__ == "__main__":
    main()
