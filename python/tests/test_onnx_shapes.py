"""Shape arithmetic, named dimensions, and the patterns that become one built-in."""

import numpy as np
import pytest
from onnx_support import assert_agrees, convert, ops_in, parse, random_inputs, run

DIMS = {"b": 3, "s": 5}
CONSTANTS = {
    "zero": 0,
    "one": 1,
    "at0": [0],
    "at1": [1],
    "at2": [2],
    "last": [-1],
    "far": [2**63 - 1],
    "heads": [2, 3],
    "same": [0, 0, 3, -1],
    "rows": [-1, 6],
    "table": np.arange(48, dtype=np.float32).reshape(8, 6),
    "short": np.arange(24, dtype=np.float32).reshape(4, 6),
    "gain": np.linspace(1, 2, 6, dtype=np.float32),
    "half": np.float32(0.5),
    "two": np.float32(2),
    "root": np.sqrt(np.float32(2)),
    "unit": np.float32(1),
    "cells": [[0, 1], [-1, -2]],
}
BATCH = "n = Shape <end = 1> (x)"
LENGTH = "n = Shape <start = 1, end = 2> (x)"
SCALAR_LENGTH = "all = Shape (x) n = Gather (all, one)"


def model_of(body, opset=18):
    return parse(f"g (float[b, s, 6] x) => (y) {{ {body} }}", opset, **CONSTANTS)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("y = Reshape (x, same)", "bs"),
        ("n = Shape <end = 2> (x) to = Concat <axis = 0> (n, heads) y = Reshape (x, to)", "bs"),
        (f"{BATCH} to = Concat <axis = 0> (n, last, heads) y = Reshape (x, to)", "bs"),
        ("n = Shape (x) i = Cast <to = 6> (n) j = Cast <to = 7> (i) y = Reshape (x, j)", "bs"),
        ("n = Shape (x) i = Add (zero, n) j = Mul (i, one) y = Reshape (x, j)", "bs"),
        (f"{LENGTH} part = Slice (table, at0, n) y = Add (x, part)", "bs"),
        (f"{SCALAR_LENGTH} i = Range (zero, n, one) p = Gather (table, i) y = Mul (x, p)", "bs"),
        ("n = Shape (x) y = ConstantOfShape <value = int32[1] {7}> (n)", "bs"),
        ("n = Shape (x) e = Equal (n, last) m = Where (e, one, n) y = Expand (gain, m)", "bs"),
        ("y = Slice (x, at0, far, at1)", "bs"),
        ("y = Slice (x, last, far, at1)", "bs"),
        ("y = Slice (x, at0, at1, at1)", "bs"),
        ("y = Gather <axis = 1> (x, last)", "bs"),
        ("y = ReduceMean (x, at1)", "bs"),
        ("y = Concat <axis = 2> (x, x)", "bs"),
        ("t = Transpose <perm = [0, 2, 1]> (x) y = MatMul (x, t)", "bs"),
        ("n = Shape <start = 2> (x) f = Cast <to = 1> (n) y = Div (x, f)", "bs"),
        ("n = IsNaN (x) y = Where (n, half, x)", "bs"),
        ("y = Flatten (x)", "b"),
        ("y = Concat <axis = 1> (x, x)", "b"),
        ("y = Slice (x, at1, far, at1)", "b"),
        ("y = Slice (x, at0, at2, at0)", "s"),
        ("y, z = Split <axis = 1, num_outputs = 2> (x)", "b"),
        (f"{LENGTH} y = Slice (short, at0, n)", "b"),
        (f"{LENGTH} f = Cast <to = 1> (n) y = Div (x, f)", "b"),
        (f"{LENGTH} e = Equal (n, at2) y = Where (e, half, x)", "b"),
        (f"{LENGTH} y = Identity (n)", "b"),
        (f"{SCALAR_LENGTH} y = Range (one, n, one)", "b"),
        (f"{LENGTH} m = Concat <axis = 0> (n, n) o = Expand (unit, m) y = Trilu (o)", "b"),
        ("y = Reshape (x, rows)", ""),
        ("y = Size (x)", ""),
        ("y = Squeeze (x)", ""),
        ("y = GatherND (x, cells)", ""),
    ],
)
def test_a_dimension_stays_named_where_every_value_is_right(body, named, tmp_path):
    model = model_of(body)
    done = convert(model, tmp_path, DIMS)
    assert done.named == {name: DIMS[name] for name in named}
    assert set(done.fixed) == set(DIMS) - set(named) and not done.externals
    for less in range(3):
        sizes = {name: size - less * (name in named) for name, size in DIMS.items()}
        assert_agrees(model, done, random_inputs(model, sizes))


def test_fixed_and_a_size_of_one_leave_no_names(tmp_path):
    model = model_of("y = Relu (x)")
    assert convert(model, tmp_path, DIMS, fixed=True).named == {}
    assert convert(model, tmp_path, {"b": 1, "s": 2}).named == {"s": 2}


def test_two_names_that_must_be_equal_are_fixed(tmp_path):
    model = parse("g (float[a] x, float[b] z) => (y) { [sum] y = Add (x, z) }")
    done = convert(model, tmp_path, {"a": 4, "b": 4})
    assert done.fixed == {"a": "node `sum` (Add)", "b": "node `sum` (Add)"}


def test_an_if_that_the_shapes_decide_is_its_branch(tmp_path):
    branches = (
        "then_branch = t () => (p) { p = Neg (x) }, else_branch = e () => (q) { q = Abs (x) }"
    )
    model = model_of(f"{BATCH} c = Equal (n, at2) y = If <{branches}> (c)")
    for batch, op in [(2, "neg"), (3, "abs")]:
        done = convert(model, tmp_path, {"b": batch, "s": 5})
        assert (ops_in(done), done.named) == ([op], {"s": 5})


@pytest.mark.parametrize(
    "body",
    [
        "y = Reshape (x, same)",
        "y = Concat <axis = 1> (x, x)",
        "y = Softmax (x)",
        "y = LayerNormalization (x, gain)",
        "t = Transpose <perm = [0, 2, 1]> (x) y = MatMul (t, x)",
        "y = ReduceSum (x, at1)",
        "y = ReduceMax (x, at1)",
        "y = Slice (x, last, far, at1)",
        "n = Shape (x) y = Expand (gain, n)",
        "y, z = Split <axis = 1, num_outputs = 2> (x)",
    ],
)
def test_an_axis_may_be_empty(body, tmp_path):
    model = model_of(body.replace("same", "rows"))
    sizes = {"b": 2, "s": 0}
    assert_agrees(model, convert(model, tmp_path, sizes), random_inputs(model, sizes))


ROOT = "m = ReduceMean (q, last) e = Add (m, half) r = Sqrt (e)"
CENTRED = f"a = ReduceMean (x, last) c = Sub (x, a) q = Pow (c, two) {ROOT} n = Div (c, r)"
SQUARED = f"q = Mul (x, x) {ROOT}"
STEP = "d = Div (x, root) e = Erf (d) t = Add (e, unit)"
SCORES = "t = Transpose <perm = [0, 2, 1]> (x) p = MatMul (x, t)"


@pytest.mark.parametrize(
    ("body", "ops"),
    [
        (f"{CENTRED} w = Mul (n, gain) y = Add (gain, w)", "layer_norm"),
        (f"{CENTRED} y = Add (n, gain)", "layer_norm add"),
        (f"{CENTRED} y = Mul (n, x)", "layer_norm mul"),
        (f"{CENTRED} w = Mul (n, gain) y = Add (w, n)", "layer_norm mul add"),
        (f"{CENTRED} y = Mul (n, c)", "mean sub layer_norm mul"),
        (f"{SQUARED} i = Reciprocal (r) n = Mul (x, i) y = Mul (gain, n)", "rms_norm"),
        (f"{SQUARED} i = Div (unit, r) y = Mul (i, x)", "rms_norm"),
        (f"{SQUARED} y = Div (r, x)", "mul mean add sqrt div"),
        (f"{SQUARED.replace('last', 'at1')} y = Div (x, r)", "mul mean add sqrt div"),
        (f"{CENTRED.replace('(x, last)', '(x, at1)')} y = Neg (n)", "mean sub rms_norm neg"),
        (f"{STEP} m = Mul (x, t) y = Mul (m, half)", "gelu"),
        (f"{STEP} m = Mul (half, x) y = Mul (t, m)", "gelu"),
        (f"{STEP} m = Div (t, two) y = Mul (x, m)", "gelu"),
        (f"{STEP} y = Mul (x, t)", "div erf add mul"),
        (f"{STEP.replace('root', 'two')} m = Mul (x, t) y = Mul (m, half)", "div erf add mul mul"),
        ("t = Transpose <perm = [0, 2, 1]> (x) h = Mul (t, half) y = MatMul (x, h)", "matmul"),
        (f"{SCORES} y = Div (p, two)", "matmul"),
        (f"{SCORES} y = Div (two, p)", "matmul div"),
        (f"{SCORES} h = Mul (p, two) y = Sub (h, p)", "matmul mul sub"),
    ],
)
def test_patterns_become_one_node_only_where_they_match(body, ops, tmp_path):
    model = model_of(body)
    done = convert(model, tmp_path, DIMS)
    assert ops_in(done) == ops.split()
    assert_agrees(model, done, random_inputs(model, DIMS), tolerance=1e-4)


def test_before_opset_13_softmax_takes_the_later_axes_too(tmp_path):
    model = model_of("y = Softmax (x)", opset=11)
    feeds = random_inputs(model, DIMS)
    powers = np.exp(feeds["x"])
    ours = run(convert(model, tmp_path, DIMS), feeds)["y"]
    np.testing.assert_allclose(ours, powers / powers.sum((1, 2), keepdims=True), 1e-5)


def test_a_backward_slice_from_before_the_start_has_the_first_row(tmp_path):
    """So the standard has it; NumPy would give nothing."""
    text = "g (int32[3] x) => (y) { y = Slice (x, start, end, axes, step) }"
    model = parse(text, start=[-9], end=[-9], axes=[0], step=[-1])
    assert run(convert(model, tmp_path), {"x": [4, 5, 6]})["y"].tolist() == [4]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_integer_division_truncates(dtype, tmp_path):
    limits = np.iinfo(dtype)
    numbers = [limits.min, limits.min + 1, -7, -6, -2, -1, 1, 2, 3, 7, limits.max]
    pairs = [(a, b) for a in [0, *numbers] for b in numbers if (a, b) != (limits.min, -1)]
    model = parse(
        f"g ({dtype}[{len(pairs)}] a, {dtype}[{len(pairs)}] b) => (y) {{ y = Div (a, b) }}"
    )
    ours = run(convert(model, tmp_path), dict(zip("ab", np.array(pairs, dtype).T)))["y"]
    assert ours.tolist() == [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in pairs]
