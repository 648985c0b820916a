"""Times a Llama decoder in PyTorch, eagerly and as a CUDA graph, on the weights of decoder.rs.

It is written for speed: BF16 throughout, one product for queries, keys and values and one for gate
and up, a static cache, and PyTorch's fused attention and normalization. The host waits for each
token. Prints a line of JSON for each way.
"""

# torch need not be installed where this is checked.
# mypy: disable-error-code="import-not-found"

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from cuda_graph import as_cuda_graph
from torch.nn import functional

# As decoder.rs and plans/llama.ron have them.
WIDTH, THETA, EPSILON = 64, 100_000.0, 1e-5
# Of the logits' length. BF16 values have 8 bits, where ours have 24.
MOST_ERROR = 0.1


def read_weights(path: Path, device: str) -> dict[str, torch.Tensor]:
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for key, entry in json.loads(data[8:start]).items():
        first, end = entry["data_offsets"]
        flat = torch.frombuffer(data[start + first : start + end], dtype=torch.bfloat16)
        name = key.removeprefix("model.").removesuffix(".weight")
        weights[name] = flat.view(entry["shape"]).to(device)
    return weights


def norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, EPSILON)


class Layer:
    def __init__(self, weights: dict[str, torch.Tensor], number: int, context: int) -> None:
        def of(*names: str) -> torch.Tensor:
            return torch.cat([weights[f"layers.{number}.{name}"] for name in names])

        self.norms = of("input_layernorm"), of("post_attention_layernorm")
        self.qkv = of("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
        self.out, self.down = of("self_attn.o_proj"), of("mlp.down_proj")
        self.gate_up = of("mlp.gate_proj", "mlp.up_proj")
        self.shared = len(of("self_attn.k_proj")) // WIDTH
        self.keys, self.values = self.qkv.new_zeros(2, 1, self.shared, context, WIDTH)

    def __call__(
        self, x: torch.Tensor, position: torch.Tensor, angles: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        heads = functional.linear(norm(x, self.norms[0]), self.qkv).view(1, -1, 1, WIDTH)
        turning, values = heads[:, : -self.shared], heads[:, -self.shared :]
        turned = torch.addcmul(turning * angles[0], turning.roll(WIDTH // 2, 3), angles[1])
        self.keys.index_copy_(2, position, turned[:, -self.shared :])
        self.values.index_copy_(2, position, values)
        # Heads that share keys are rows of one head.
        queries = turned[:, : -self.shared].view(1, self.shared, -1, WIDTH)
        attended = functional.scaled_dot_product_attention(queries, self.keys, self.values, mask)
        x = torch.addmm(x, attended.reshape(1, -1), self.out.T)
        gate, up = functional.linear(norm(x, self.norms[1]), self.gate_up).chunk(2, 1)
        return torch.addmm(x, functional.silu(gate) * up, self.down.T)


class Decoder:
    def __init__(self, weights: dict[str, torch.Tensor], context: int) -> None:
        self.embedding, self.final = weights["embed_tokens"], weights["norm"]
        count = sum(name.endswith("input_layernorm") for name in weights)
        self.layers = [Layer(weights, number, context) for number in range(count)]
        rates = THETA ** (-torch.arange(0, WIDTH, 2, dtype=torch.float64) / WIDTH)
        angles = torch.arange(context)[:, None] * rates
        cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
        self.angles = torch.stack([cos, sin]).to(self.embedding)
        self.masks = torch.full((context, context), -torch.inf).triu(1).to(self.embedding)
        # A token's id is also its position.
        self.token = torch.zeros(1, dtype=torch.long, device=self.embedding.device)
        self.logits = self.embedding.new_zeros(0)

    def step(self) -> torch.Tensor:
        x, angles = self.embedding[self.token], self.angles[:, self.token]
        mask = self.masks[self.token]
        for layer in self.layers:
            x = layer(x, self.token, angles, mask)
        self.logits = functional.linear(norm(x, self.final), self.embedding)
        return self.logits.argmax()


def report(
    against: str, decoder: Decoder, step: Callable[[], torch.Tensor], args: argparse.Namespace
) -> None:
    samples = []
    for _ in range(1 + args.rounds):
        start = time.perf_counter()
        for token in range(args.tokens):
            decoder.token.fill_(token)
            step().item()
        samples.append((time.perf_counter() - start) * 1e6 / args.tokens)
    ours = torch.from_numpy(np.load(args.folder / "logits.npy"))
    error = float((decoder.logits.float().cpu() - ours).norm() / ours.norm())
    if not error <= MOST_ERROR:
        raise SystemExit(f"the logits of {against} differ from ours by {error:.2f}")
    low, median, high = statistics.quantiles(samples[1:], method="inclusive")
    times = {"low": low, "median": median, "high": high}
    row = {"against": against, "theirs": times, "error": error, "torch": torch.__version__}
    print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with model.safetensors and logits.npy")
    parser.add_argument("--tokens", type=int, required=True)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rounds", type=int, default=3, help="at least 2")
    args = parser.parse_args()

    if args.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit(f"absent: torch {torch.__version__} cannot use this GPU")
    if not hasattr(functional, "rms_norm"):
        raise SystemExit(f"absent: torch {torch.__version__} has no rms_norm")
    with torch.inference_mode():
        decoder = Decoder(read_weights(args.folder / "model.safetensors", args.device), args.tokens)
        report("PyTorch eager", decoder, decoder.step, args)
        if args.device == "cuda":
            report("PyTorch graph", decoder, as_cuda_graph(decoder.step), args)


if __name__ == "__main__":
    main()
