"""all-MiniLM-L6-v2 on the CPU, beside ONNX Runtime with all its optimizations.

One imported graph, with both dimensions named, serves every size. The contenders take turns, and
each figure is the median of the rounds' medians. It needs a release wheel, and `onnxruntime`.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import streamplan as sp
import streamplan.onnx

BOUNDS = {"batch_size": 8, "sequence_length": 128}
SIZES = [(1, 32), (8, 128)]
MOST_ERROR = 1e-4
ROUND_SECONDS = 0.5
# ONNX Runtime's threads spin for a while after a run, which would be at the next one's cost.
PAUSE_SECONDS = 0.2


def download() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def sentences(batch: int, length: int) -> dict[str, Any]:
    """Random tokens. Each row but the first ends in some padding."""
    rng = np.random.default_rng(0)
    used = np.array([length, *rng.integers(length // 2, length, batch - 1)])
    mask = (np.arange(length) < used[:, None]).astype(np.int64)
    ids = rng.integers(1000, 30000, (batch, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def milliseconds(run: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    run()
    times: list[float] = []
    while sum(times) < ROUND_SECONDS or len(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="by default, Xenova's from Hugging Face")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--save-graph", metavar="FILE", help="such as benches/gpu/minilm.ron")
    args = parser.parse_args()
    model = args.model or download()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    with tempfile.TemporaryDirectory() as folder:
        done = streamplan.onnx.convert(model, Path(folder, "minilm.ron"), BOUNDS)
        if args.save_graph:
            shutil.copy(done.graph, args.save_graph)
        plan = sp.Graph.load(done.graph).compile()
        print(f"| tokens | ours, ms | ONNX Runtime {onnxruntime.__version__}, ms ", end="")
        print("| our speed over it | least | most | difference |\n|---|" + "---:|" * 6)
        with sp.Runtime(plan, "cpu", threads=args.threads, weights=done.weights) as runtime:
            for batch, length in SIZES:
                inputs = sentences(batch, length)
                ours, theirs = partial(runtime.run, inputs), partial(session.run, None, inputs)
                error = np.abs(np.asarray(ours()["last_hidden_state"]) - theirs()[0]).max()
                if not error <= MOST_ERROR:
                    raise SystemExit(f"at {batch} x {length}, the results differ by {error:.1e}")
                rounds = [(milliseconds(ours), milliseconds(theirs)) for _ in range(args.rounds)]
                own, peer = map(statistics.median, zip(*rounds))
                speeds = [other / mine for mine, other in rounds]
                spread = f"{statistics.median(speeds):.2f} | {min(speeds):.2f} | {max(speeds):.2f}"
                print(f"| {batch} x {length} | {own:.1f} | {peer:.1f} | {spread} | {error:.1e} |")


if __name__ == "__main__":
    main()
