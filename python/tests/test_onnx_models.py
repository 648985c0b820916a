"""Whole models: their ends and names, external nodes, files, errors and the command."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import streamplan as sp
from onnx_support import assert_agrees, convert, onnx, ops_in, parse, random_inputs, run
from streamplan.onnx import ConversionError
from support import ROOT

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
NETWORKS = """bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet
    vgg19 zfnet512"""
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
PRODUCT = "g (float[n, 2] x) => (y) { y = MatMul (x, w) }"


def python(*arguments):
    line = [sys.executable, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize("name", NETWORKS.split())
def test_a_light_network_compiles_and_is_rehearsed(name, tmp_path):
    done = convert(LIGHT / f"light_{name}.onnx", tmp_path)
    done.weights.unlink()  # They are up to 550 MiB, and a rehearsal needs none.
    assert "onnx.Conv" in done.externals
    flags = ["--device=cpu", "--iterations=2", "--format=json"]
    ended = python("-m", "streamplan", "rehearse", done.graph, *flags)
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout)["us_per_iteration"] > 0


def test_the_example_binds_a_network():
    ended = python(ROOT / "examples/onnx_network.py")
    assert ended.returncode == 0, ended.stderr
    assert "'onnx.Conv': 2" in ended.stdout and float(ended.stdout.split()[-1]) < 1e-5


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "g (float[batch, 2] x) => (y) { p = MatMul (x, w) y = LeakyRelu <alpha = 0.5> (p) }"
    onnx.save(parse(text, w=-WEIGHT), "model.onnx")
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/onnx.md").read_text(), re.DOTALL
    ):
        exec(example, names)  # noqa: S102
    assert names["y"].tolist() == [[-1.5, -2.5, -3.5]] * 3


def test_outputs_may_be_inputs_constants_or_repeated(tmp_path):
    text = """g (float[2, 3] x, float[2, 3] w, int64[1] unread) => (x, w, c, a, b, a, same, view) {
        c = Constant <value = float[2] {1, -inf}> ()
        a = Add (x, w)
        b = Identity (a)
        same = Identity (x)
        view = Flatten <axis = 0> (x)
    }"""
    model = parse(text, w=WEIGHT)
    done = convert(model, tmp_path)
    assert list(sp.Graph.load(done.graph).compile().inputs) == ["x", "unread"]
    assert_agrees(model, done, random_inputs(model, {}))


def test_names_stay_text(tmp_path):
    names = ["0", 'a"b\\', "{i}", "../é 名", "__metadata__", "x\ny", "x\\x0ay", "y.copy", "y"]
    model = parse(f"g (float[3] x) => (y) {{ {'y = Add (x, x) ' * (len(names) - 1)} }}")
    model.graph.name, model.graph.input[0].name = "two\nlines", names[0]
    for node, before, name in zip(model.graph.node, names, names[1:]):
        node.name, node.input[:], node.output[:] = 'all "alike"', [before, f"{name}w"], [name]
        model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT[1], f"{name}w"))
    model.graph.node[0].input[1] = model.graph.initializer[0].name = "__metadata__"
    model.graph.node[3].output[0] = model.graph.node[4].input[0] = "F32"
    assert_agrees(model, convert(model, tmp_path), random_inputs(model, {}))


def test_nodes_may_be_unsorted_dead_or_in_functions(tmp_path):
    text = """g (float[3] x) => (y) { y = my.ops.twice (a) dead = NonZero (x) a = Neg (x) }
        <domain: "my.ops", opset_import: ["" : 18]> twice (p) => (q) { q = Add (p, p) }"""
    done = convert(parse(text), tmp_path)
    assert run(done, {"x": [1, 2, 3]})["y"].tolist() == [-2, -4, -6]
    assert done.weights is None and [file.name for file in tmp_path.iterdir()] == ["graph.ron"]


def test_old_opsets_broadcast_by_their_own_rule(tmp_path):
    text = "g (float[2, 3] x, float[2] z) => (y) { y = Add <broadcast = 1, axis = 0> (x, z) }"
    ours = run(convert(parse(text, opset=6), tmp_path), {"x": WEIGHT, "z": [10, 20]})["y"]
    assert ours.tolist() == [[10, 11, 12], [23, 24, 25]]


def test_weights_of_every_width_are_read_back(tmp_path):
    dtypes = ["bool", "int8", "float16", "float32", "int64", "float64"]
    weights = {name: np.arange(3 + 13 * (i % 2)).astype(name) for i, name in enumerate(dtypes)}
    weights = {f"w_{name}": value for name, value in weights.items()}
    model = parse(f"g () => ({', '.join(weights)}) {{ }}", **weights)
    assert_agrees(model, convert(model, tmp_path), {})


def test_external_data_is_found_beside_the_model(tmp_path):
    model, path = parse(PRODUCT, w=WEIGHT), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    assert run(convert(path, tmp_path, {"n": 1}), {"x": [[1, 1]]})["y"].tolist() == [[3, 5, 7]]
    with pytest.raises(ConversionError, match="`w` is in another file; give the model's path"):
        convert(onnx.load(path, load_external_data=False), tmp_path, {"n": 1})
    (tmp_path / "data").unlink()
    with pytest.raises(ConversionError, match="cannot read .*data"):
        convert(path, tmp_path, {"n": 1})


def test_an_external_node_has_its_attributes_shape_cost_and_right_to_overwrite(tmp_path):
    text = """g (float[n, 8, h, 64] x) => (y) <float[n, 16, 60, 128] y> {
        [conv] a = Conv <dilations = [2, 1], pads = [0, 1, 0, 1]> (x, w)
        [leak] b = LeakyRelu <alpha = 0.1> (a)
        [drop] c, mask = Dropout (b)
        [grow] d = Resize <mode = "linear"> (c, "", scales)
        [own] y = my.ops.Mix <table = float[2] {0.5, inf}, names = ["a", "b"]> (d)
    }"""
    model = parse(text, w=np.ones((16, 8, 3, 3), np.float32), scales=np.float32([1, 1, 1, 2]))
    model.graph.output[0].CopyFrom(model.graph.value_info.pop())
    done = convert(model, tmp_path, {"n": 4, "h": 64}, external_backend="cpu")
    ops = ["onnx.Conv", "onnx.LeakyRelu", "onnx.Dropout", "onnx.Resize", "my.ops.Mix"]
    assert (ops_in(done), done.externals) == (ops, dict.fromkeys(ops, 1))
    assert (done.named, done.fixed) == ({"n": 4}, {"h": "node `conv` (Conv)"})

    conv, leak, drop, grow, own = re.findall(r".*op: .*", done.graph.read_text())
    assert 'outputs: [(name: "a", dtype: F32, shape: ["n", 16, 60, 64])]' in conv
    # 4 * 16 * 60 * 64 results, of 8 * 3 * 3 multiplications each, at 25,000 a microsecond.
    assert "params: (dilations: [2, 1], pads: [0, 1, 0, 1]), cost_us: 708.0" in conv
    assert 'may_overwrite: "a")], params: (alpha: 0.1)' in leak
    assert 'may_overwrite: "b")]' in drop and "mask" not in drop
    assert 'shape: ["n", 16, 60, 128])], params: (mode: "linear", absent_inputs: [1])' in grow
    assert 'table: (dtype: "F32", shape: [2], values: [0.5, "inf"]), names: ["a", "b"]' in own
    assert "<svg" in sp.Graph.load(done.graph).compile().to_svg()


def test_an_input_that_is_read_twice_or_broadcast_is_not_overwritten(tmp_path):
    text = "g (float[3] x) => (y) { a = Neg (x) b = Sum (a, x, a) y = Sum (b, w) }"
    assert "may_overwrite" not in convert(parse(text, w=WEIGHT), tmp_path).graph.read_text()


def test_random_numbers_are_not_folded(tmp_path):
    model = parse("g () => (y) { y = RandomUniform <shape = [2]> () }")
    assert convert(model, tmp_path).externals == {"onnx.RandomUniform": 1}


@pytest.mark.parametrize(
    ("opset", "node", "constant", "wanted"),
    [
        (11, "Unsqueeze <axes = [-2, -1]> (c)", np.float32([1, 2]), [[[1]], [[2]]]),
        (18, "Slice (c, before, before, first, back)", np.float32([1, 2, 3]), [1]),
        (18, "ReduceMean (c)", np.int32([2**30, 2**30]), [2**30]),
        (18, "Erf (c)", np.float64([0.3]), [math.erf(0.3)]),
    ],
)
def test_constants_keep_onnxs_meaning_where_numpys_differs(opset, node, constant, wanted, tmp_path):
    lists = {"before": [-100], "first": [0], "back": [-1]}
    model = parse(f"g () => (y) {{ y = {node} }}", opset, c=constant, **lists)
    ours = run(convert(model, tmp_path), {})["y"]
    np.testing.assert_allclose(ours, np.array(wanted, constant.dtype), 1e-14, strict=True)


def test_an_old_batch_normalization_is_not_folded_as_if_it_trained(tmp_path):
    text = "g () => (y) { y = BatchNormalization (c, one, one, one, one) }"
    model = parse(text, 9, c=np.float32([[[10, 20]]]), one=np.float32([1]))
    assert convert(model, tmp_path).externals == {"onnx.BatchNormalization": 1}


def test_a_product_leaves_out_scales_that_keep_it_finite(tmp_path):
    text = "g (float[2, 2] x) => (y) { a = Mul (x, tiny) y = MatMul (a, a) }"
    model = parse(text, tiny=np.float32(1e-8))
    assert_agrees(model, convert(model, tmp_path), {"x": np.full((2, 2), 1e20, np.float32)})


@pytest.mark.parametrize(("data", "graph"), [("m.safetensors", "m.ron"), ("m.data", "m.data")])
def test_only_an_imports_own_files_are_replaced(data, graph, tmp_path):
    model, path = parse(PRODUCT, w=WEIGHT), tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location=data, size_threshold=0)
    with pytest.raises(ConversionError, match=f"would overwrite .*{data}, which no import wrote"):
        sp.onnx.convert(path, tmp_path / graph, {"n": 1})
    assert (tmp_path / data).read_bytes() == WEIGHT.tobytes()
    for bound in (2, 3):
        assert sp.onnx.convert(path, tmp_path / "g.txt", {"n": bound}).named == {"n": bound}


def test_a_declared_shape_stands_in_for_one_that_is_an_input(tmp_path, caplog):
    model = parse("g (float[6] x, int64[2] to) => (float[2, 3] y) { y = Reshape (x, to) }")
    assert_agrees(model, convert(model, tmp_path), {"x": WEIGHT.ravel(), "to": np.array([2, 3])})
    [warning] = caplog.messages
    assert "(Reshape) always gives the declared shape, [2, 3], since `to` is known only" in warning


def test_the_dimension_that_an_error_asks_for_helps(tmp_path):
    model = parse("g (float[?] x) => (y) { y = NonZero (x) }")
    dims = {}
    for _ in range(2):
        with pytest.raises(ConversionError) as caught:
            convert(model, tmp_path, dims)
        dims[re.search(r"--dim (\w+)=N", str(caught.value))[1]] = 2
    assert dims == {"x_0": 2, "y_1": 2}
    operators = {"onnx.NonZero": lambda x: np.stack(x.nonzero())}
    assert_agrees(model, convert(model, tmp_path, dims), {"x": np.float32([3, 4])}, operators)


BRANCHES = "then_branch = t () => (p) { p = Neg (x) }, else_branch = e () => (q) { q = Abs (x) }"


@pytest.mark.parametrize(
    ("inputs", "node", "message"),
    [
        ("float[a, b] x", "Relu (x)", "input `x`, which node `it` reads, .* --dim a=N --dim b=N"),
        ("float[2] x, bool c", f"If <{BRANCHES}> (c)", r"node `it` \(If\): control flow"),
        ("float[2] x", "Cast <to = 13> (x)", r"node `it` \(Cast\): .* no type UINT64"),
        ("string[2] x", "Identity (x)", "no type STRING"),
        ("float[2] x", "SplitToSequence (x)", "node `it` .* no sequence type"),
        ("float[2] x, int64[2] s", "Reshape (x, s)", "node `it` .* `s` is known only when"),
        ("float[2] x", "my.ops.Mix (x)", "node `it` .* not ONNX's; declare its type"),
        ("float[2] x, float[3] z", "Add (x, z)", r"node `it` \(Add\): .*dimensions"),
        ("float[2] x", "Softmax <axis = 4> (x)", "node `it` .*axis"),
        ("float[2] x", "Add (x, nothing)", "node `it` .* `nothing` is no input"),
        ("float[2] x", "Gather (x, nine)", "node `it` .* index 9 is out of range"),
        ("float[2] x", "Add (x, y)", "node `it` .* no earlier node makes it"),
    ],
)
def test_an_error_names_the_node_and_leaves_no_file(inputs, node, message, tmp_path):
    with pytest.raises(sp.Error, match=message) as caught:
        convert(parse(f"g ({inputs}) => (y) {{ [it] y = {node} }}", nine=9), tmp_path)
    assert caught.value.node == "it" and not list(tmp_path.iterdir())


def test_damaged_files_are_refused_or_imported(tmp_path):
    text = """g (float[n, 2] x) => (y) {
        p = MatMul (x, w) s = Shape (p) r = Reshape (p, s) t = Transpose <perm = [1, 0]> (r)
        e = Elu <alpha = 0.5> (t) y = Softmax <axis = 0> (e)
    }"""
    whole, path = parse(text, w=WEIGHT).SerializeToString(), tmp_path / "model.onnx"
    rng, refused = np.random.default_rng(0), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            convert(path, tmp_path, {"n": 2})
        except ConversionError:
            refused += 1
    assert len(whole) // 2 < refused < len(whole)


def test_the_command_lists_what_it_wrote_and_what_to_bind(tmp_path):
    model, graph = tmp_path / "model.onnx", tmp_path / "graph.ron"
    onnx.save(
        parse(PRODUCT.replace("y = MatMul (x, w)", "p = MatMul (x, w) y = Elu (p)"), w=WEIGHT),
        model,
    )
    command = ["-m", "streamplan.onnx", model, "-o", graph]
    ended = python(*command, "--dim", "n=4", "--dim", "typo=1")
    assert (ended.returncode, ended.stderr) == (0, "warning: the model has no dimension `typo`\n")
    assert ended.stdout.splitlines() == [
        f"wrote {graph} and {tmp_path / 'graph.safetensors'}",
        "n may be up to 4",
        "to run it, bind these operators, as opset 18 defines them:",
        "  onnx.Elu: 1 node",
    ]
    ended = python(*command)
    assert ended.returncode == 1 and re.fullmatch(r"error: .* --dim n=N\n", ended.stderr)
    assert python(*command, "--dim", "n").returncode == 2
