"""Writes an ONNX model as a graph file, and its weights as safetensors beside it."""

import argparse
import logging
import sys

from . import Conversion, ConversionError, convert


def _dimension(given: str) -> tuple[str, int]:
    name, _, size = given.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"write NAME=N, as in batch=8, not {given!r}")
    return name, int(size)


def _report(done: Conversion, dims: dict[str, int]) -> None:
    print(f"wrote {done.graph}" + (f" and {done.weights}" if done.weights else ""))
    for name, bound in done.named.items():
        print(f"{name} may be up to {bound}")
    for name, place in done.fixed.items():
        print(f"{name} is fixed at {dims[name]}, for {place}")
    if done.externals:
        print(f"to run it, bind these operators, as opset {done.opset} defines them:")
    for op, count in done.externals.items():
        print(f"  {op}: {count} node{'' if count == 1 else 's'}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m streamplan.onnx", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    parser.add_argument("-o", "--output", metavar="GRAPH", required=True, help="the file to write")
    parser.add_argument(
        "--dim",
        metavar="NAME=N",
        type=_dimension,
        action="append",
        default=[],
        help="a symbolic dimension's value, which is its bound if it can stay named",
    )
    parser.add_argument("--fixed", action="store_true", help="keep no dimension named")
    parser.add_argument("--backend", choices=["gpu", "cpu"], default="gpu", help="of the nodes")
    parser.add_argument("--external-backend", choices=["gpu", "cpu"], help="of external nodes")
    args = parser.parse_args()
    logging.basicConfig(format="warning: %(message)s")
    dims = dict(args.dim)
    try:
        done = convert(
            args.model,
            args.output,
            dims,
            fixed=args.fixed,
            backend=args.backend,
            external_backend=args.external_backend,
        )
    except ConversionError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    _report(done, dims)
    return 0


if __name__ == "__main__":
    sys.exit(main())
