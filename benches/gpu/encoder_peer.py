"""Times MiniLM in PyTorch, eagerly and as a CUDA graph, on the weights of encoder.rs.

It has one product for queries, keys and values, and PyTorch's fused attention, normalization and
GELU, all in F32. Each call uploads its ids and waits. Prints a line of JSON for each size and way.
"""

# torch need not be installed where this is checked.
# mypy: disable-error-code="import-not-found"

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from cuda_graph import as_cuda_graph
from torch.nn import functional

HEADS, EPSILON = 12, 1e-12
MOST_ERROR = 1e-3
CALLS, ROUNDS = 20, 5


def read_weights(path: Path, device: str) -> list[torch.Tensor]:
    """Those of F32, in the order of the graph, which is that of their first use."""
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    entries, weights = json.loads(data[8:start]), []
    graph = Path(__file__).with_name("minilm.ron").read_text()
    for key in re.findall(r'\(name: "([^"]+)", dtype: F32', graph):
        first, end = entries[key]["data_offsets"]
        flat = torch.frombuffer(data[start + first : start + end], dtype=torch.float32)
        weights.append(flat.view(entries[key]["shape"]).to(device))
    return weights


def norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, EPSILON)


class Encoder:
    def __init__(self, weights: list[torch.Tensor]) -> None:
        self.words, self.kinds, self.positions, *self.first_norm = weights[:5]
        self.layers = []
        for first in range(5, len(weights), 16):
            own = weights[first : first + 16]
            self.layers.append([torch.cat(own[0:6:2], 1), torch.cat(own[1:6:2]), *own[6:]])

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        ids, mask, kinds = inputs
        batch, length = ids.shape
        x = self.words[ids] + self.kinds[kinds] + self.positions[:length]
        x, seen = norm(x.flatten(0, 1), *self.first_norm), mask.bool()[:, None, None]
        for qkv, qkv_bias, out, out_bias, *rest in self.layers:
            gain, shift, up, up_bias, down, down_bias, *last_norm = rest
            heads = torch.addmm(qkv_bias, x, qkv).view(batch, length, 3, HEADS, -1)
            q, k, v = heads.permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(q, k, v, seen).transpose(1, 2)
            x = norm(x + torch.addmm(out_bias, attended.reshape(x.shape), out), gain, shift)
            inner = functional.gelu(torch.addmm(up_bias, x, up))
            x = norm(x + torch.addmm(down_bias, inner, down), *last_norm)
        return x.view(batch, length, -1)


def measure(encoder: Encoder, name: str, args: argparse.Namespace) -> None:
    ours = torch.from_numpy(np.load(args.folder / f"{name}.npy"))
    ids = torch.arange(ours.shape[0] * ours.shape[1]).view(ours.shape[:2])
    on_host = torch.stack([ids, (ids < ids.max()).long(), torch.zeros_like(ids)])
    inputs = on_host.to(args.device, copy=True)
    ways: dict[str, Callable[[], torch.Tensor]] = {"PyTorch eager": lambda: encoder(inputs)}
    if args.device == "cuda":
        ways["PyTorch graph"] = as_cuda_graph(ways["PyTorch eager"])
    for against, step in ways.items():
        samples = []
        for _ in range(1 + ROUNDS):
            start = time.perf_counter()
            for _ in range(CALLS):
                inputs.copy_(on_host)
                step()
                if args.device == "cuda":
                    torch.cuda.synchronize()
            samples.append((time.perf_counter() - start) * 1e6 / CALLS)
        error = float((step().cpu() - ours).abs().max())
        if not error <= MOST_ERROR:
            raise SystemExit(f"at {name}, {against} differs from ours by {error:.1e}")
        low, median, high = statistics.quantiles(samples[1:], method="inclusive")
        times = {"low": low, "median": median, "high": high}
        row = {"name": name, "against": against, "theirs": times, "error": error}
        print(json.dumps({**row, "torch": torch.__version__}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with model.safetensors, and SIZE.npy for each")
    parser.add_argument("sizes", nargs="+", metavar="SIZE")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()

    if args.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit(f"absent: torch {torch.__version__} cannot use this GPU")
    with torch.inference_mode():
        encoder = Encoder(read_weights(args.folder / "model.safetensors", args.device))
        for name in args.sizes:
            measure(encoder, name, args)


if __name__ == "__main__":
    main()
