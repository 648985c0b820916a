"""Solves a linear system with a graph that is run until it converges, and compares with NumPy."""

from pathlib import Path

import numpy as np
import streamplan as sp

N = 256
GRAPH = Path(__file__).parent.parent / "plans" / "conjugate_gradient.ron"


def main() -> None:
    random = np.random.default_rng(0)
    factor = random.normal(size=(N, N))
    a, b = factor @ factor.T + np.eye(N), random.normal(size=N)

    runtime = sp.Runtime(sp.Graph.load(GRAPH).compile())
    # The host looks at every eighth iteration. The device runs the others without waiting for it.
    outputs, steps = runtime.run_until("done", {"a": a, "b": b}, every=8, at_most=10 * N)

    expected = np.linalg.solve(a, b)
    error = np.linalg.norm(np.asarray(outputs["solution"]) - expected) / np.linalg.norm(expected)
    print(f"{steps} steps on {runtime.device}; relative error against NumPy {error:.1e}")
    assert np.asarray(outputs["done"]) and error < 1e-8


if __name__ == "__main__":
    main()
