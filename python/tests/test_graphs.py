"""Graphs, the builder and plans, against what the command prints."""

import json
import logging
import pickle

import numpy as np
import pytest
import streamplan as sp
from support import ROOT, command, contents, samples

FORK_JOIN = ROOT / "plans/fork_join.ron"


def run(graph, **inputs):
    outputs = sp.Runtime(graph.compile(), "cpu").run(inputs)
    return {name: np.asarray(tensor).tolist() for name, tensor in outputs.items()}


def test_a_plan_shows_what_the_command_shows():
    plan = sp.Graph.load(FORK_JOIN).compile(policy="dfs")
    shown = {"snapshot": plan.snapshot(), "json": plan.to_json(), "dot": plan.to_dot()}
    shown |= {"svg": plan.to_svg(), "html": plan.to_html()}
    for form, text in shown.items():
        printed = command("inspect", FORK_JOIN, "--policy", "dfs", "--format", form).stdout
        assert text.strip() == printed.strip()
    printed = command("inspect", FORK_JOIN, "--policy", "dfs").stdout
    assert plan.listing() == str(plan) and plan.listing() in printed and plan.report() in printed
    printed = command("explain", FORK_JOIN, "left", "--policy", "dfs").stdout
    assert plan.explain("left").strip() == printed.strip()
    assert plan.inputs == {"x": ("F32", (1024, 1024))} and list(plan.outputs) == ["y"]


def test_options_reach_the_compiler():
    graph = sp.Graph.load(FORK_JOIN)
    assert json.loads(graph.compile().to_json())["streams"] == 2
    assert json.loads(graph.compile(max_streams=1).to_json())["streams"] == 1
    assert "moved" in graph.compile("single").diff(graph.compile("dfs"))
    with pytest.raises(sp.Error) as caught:
        graph.compile(max_memory=1)
    assert caught.value.kind == "Limit"
    aligned = json.loads(graph.compile(alignment=4096).to_json())
    assert aligned["packing"]["device"]["alignment"] == 4096
    with pytest.raises(sp.Error, match="power of two"):
        graph.compile(alignment=3)
    with pytest.raises(sp.Error, match="fastest"):
        graph.compile("fastest")
    pictures = sp.Graph.load(ROOT / "plans/imagenet.ron")
    assert "fused_image" in str(pictures.compile())
    assert "fused_image" not in str(pictures.compile(fusion=False))


def test_a_plan_survives_saving_and_pickling_and_a_damaged_one_is_refused(tmp_path):
    plan, path = sp.check(FORK_JOIN), tmp_path / "plan.ron"
    plan.save(path)
    for again in sp.Plan.load(path), sp.check(path), pickle.loads(pickle.dumps(plan)):
        assert again.to_ron() == plan.to_ron() and again.diff(plan) == ""
    with pytest.raises(sp.Error) as caught:
        sp.Plan.parse(plan.to_ron().replace('waits: ["left"]', "waits: []"))
    assert caught.value.kind == "Plan"


def test_a_plan_draws_itself_unless_it_is_too_large():
    assert "<svg" in sp.check(FORK_JOIN)._repr_svg_()
    g = sp.GraphBuilder()
    for _ in range(5001):
        g.node("my.op")
    assert g.build().compile()._repr_svg_() is None


def test_errors_have_the_commands_diagnostics(tmp_path):
    path = tmp_path / "bad.ron"
    path.write_text(FORK_JOIN.read_text().replace('["squashed"]', '["squased"]'))
    with pytest.raises(sp.Error, match="did you mean `squashed`") as caught:
        sp.Graph.load(path)
    assert str(caught.value).strip() == command("check", path).stderr.strip()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.node, error.iteration) == ("Graph", None, None)


def test_warnings_reach_logging(caplog):
    g = sp.GraphBuilder()
    x = g.input("x", "F32", [1])
    x.neg(name="unused")
    g.build(y=x.abs())
    [(logger, level, message)] = caplog.record_tuples
    assert (logger, level) == ("streamplan", logging.WARNING) and "unused" in message


def test_parameters_and_sorting():
    text = """(parameters: (width: 1, by: 1.0, kind: "F32"), outputs: ["z"],
        inputs: [(name: "x", dtype: kind, shape: [width])],
        nodes: [(name: "z", op: "neg", backend: Cpu, inputs: ["y"]),
                (name: "y", op: "mul", backend: Cpu, inputs: ["x"], params: (scalar: by))])"""
    graph = sp.Graph.parse(text, parameters={"width": 2, "by": 0.5, "kind": "F64"}, sort=True)
    assert run(graph, x=np.array([2.0, 4.0])) == {"z": [-1, -2]}
    with pytest.raises(sp.Error, match="width"):
        sp.Graph.parse(text, parameters={"widht": 2}, sort=True)
    with pytest.raises(TypeError, match="`by`"):
        sp.Graph.parse(text, parameters={"by": None})


def test_the_builder_gives_the_bytes_of_the_file_whose_names_it_has():
    g = sp.GraphBuilder("imagenet")
    images = g.read_images(batch=32, shuffle=True, name="images")
    batch = (
        images.random_resized_crop(size=(224, 224), area=(0.08, 1.0), name="cropped")
        .flip(probability=0.5, name="flipped")
        .normalize(mean=(0.485, 0.456, 0.406), std=np.array([0.229, 0.224, 0.225]), name="batch")
    )
    built = g.build(batch=batch, labels=images["labels"]).compile()
    loaded = sp.check(ROOT / "plans/imagenet.ron")
    ours, theirs = (contents(sp.Loader(it, samples(3), device="cpu")) for it in (built, loaded))
    assert ours == theirs


def test_arithmetic_constants_and_dimensions():
    g = sp.GraphBuilder()
    x = g.input("x", "F32", [g.dim("rows", 4), 2])
    w = g.constant(np.array([[1, 2], [3, 4]], np.float32).T)
    y = (1 - x @ w) / 2 + np.float32(3) * -x + 8 / x - g.constant([1, 2], "F32")
    given = np.array([[1, 2], [4, 8], [2, 2]], np.float32)
    expected = (1 - given @ [[1, 3], [2, 4]]) / 2 - 3 * given + 8 / given - [1, 2]
    graph = g.output("top", y.max(), device="cpu").build(y=y)
    assert run(graph, x=given) == {"top": expected.max(), "y": expected.tolist()}


def test_any_name_can_be_written():
    name = 'a "b" \\ {c} é'
    g = sp.GraphBuilder(name)
    graph = g.build(**{name + "!": g.input(name, "I32", []).neg()})
    assert graph.name == name and run(graph, **{name: 3}) == {name + "!": -3}


def test_the_builders_mistakes_are_named():
    g = sp.GraphBuilder()
    x = g.input("x", "F32", [2])
    with pytest.raises(AttributeError, match="did you mean `sigmoid`"):
        x.sigmod()
    with pytest.raises(TypeError, match="parameters are keywords"):
        x.mul(2)
    with pytest.raises(ValueError, match="F32"):
        g.input("z", "float", [])
    with pytest.raises(ValueError, match="no tensor of this graph"):
        sp.GraphBuilder().build(y=x)
    y = x.sum(axis=[0])
    with pytest.raises(sp.Error, match="did you mean `axes`"):
        g.build(y=y)
