"""Conditions, loops, timeouts, cancelling and early outputs."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pytest
import streamplan as sp


def sums(slow=False):
    g = sp.GraphBuilder(backend="cpu")
    x, total = g.input("x", "I32", []), g.state("total", "I32", [])
    now = g.add(total, x)
    g.carry(total, now)
    if slow:
        g.output("slow", g.schedule(g.node("my.slow", x, outputs=[("I32", [])]), priority=-1))
    return g.build(sum=now, done=g.greater(now, scalar=20)).compile()


def number(tensor):
    return np.asarray(tensor).item()


def test_a_skipped_node_falls_back_and_an_output_has_two_names():
    g = sp.GraphBuilder()
    x, go = g.input("x", "F32", [2]), g.input("go", "Bool", [], device="cpu")
    y = g.schedule(g.neg(x), when=go, otherwise=[x], stream=2)
    plan = g.output("y", y).output("seen", y, device="cpu").build().compile()
    assert "stream: 2" in plan.to_ron()
    for go, expected in (True, [-1, -2]), (False, [1, 2]):
        outputs = sp.Runtime(plan, "cpu").run({"x": [1, 2], "go": go})
        assert [np.asarray(outputs[name]).tolist() for name in ("y", "seen")] == [expected] * 2


@pytest.mark.parametrize(("options", "count"), [({}, 7), ({"every": 5}, 10), ({"at_most": 2}, 2)])
def test_a_run_ends_at_the_first_test_that_passes(options, count):
    runtime = sp.Runtime(sums(), "cpu", in_flight=4)
    outputs, ran = runtime.run_until("done", {"x": 3}, **options)
    assert (ran, number(outputs["sum"])) == (count, 3 * count)
    assert number(runtime.state["total"]) == 3 * count


def test_ctrl_c_ends_a_run_that_never_would(request):
    # A background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    runtime = sp.Runtime(sums(), "cpu")
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        runtime.run_until("done", {"x": 0}, every=3)
    assert number(runtime.submit({"x": 5}).result()["sum"]) == 5


def test_timeouts_early_outputs_cancelling_and_dropping():
    release = threading.Event()
    operators = {"my.slow": lambda x: release.wait(60) and x}
    runtime = sp.Runtime(sums(slow=True), "cpu", threads=2, in_flight=1, operators=operators)
    first, dropped, cancelled = (runtime.submit({"x": x}, drop_oldest=True) for x in (1, 10, 100))
    assert number(first.output("sum", timeout=60)) == 1
    for wait in lambda: first.result(0.03), lambda: first.output("slow", 0):
        with pytest.raises(TimeoutError):
            wait()
    assert dropped.cancelled() and dropped.done() and cancelled.cancel()
    assert not (first.done() or first.cancel())
    for wait in dropped.result, lambda: cancelled.output("sum"):
        with pytest.raises(CancelledError):
            wait()

    last = runtime.submit({"x": 1000}, drop_oldest=True)
    release.set()
    assert number(last.output("sum")) == number(last.result(60)["sum"]) == 1001
    assert first.done() and number(first.output("slow")) == 1


def test_a_buffer_is_filled_in_place():
    g = sp.GraphBuilder(backend="cpu")
    runtime = sp.Runtime(g.build(y=g.neg(g.input("x", "F32", [g.dim("n", 4), 2]))).compile(), "cpu")
    buffer = runtime.input_buffer("x", (3, 2))
    buffer.array[:] = [1, 2]
    assert np.asarray(runtime.run({"x": buffer})["y"]).tolist() == [[-1, -2]] * 3
    with pytest.raises(sp.Error, match="at most"):
        runtime.input_buffer("x", (5, 2))


def test_the_solver_agrees_with_numpy():
    example = Path(__file__).parents[2] / "examples" / "conjugate_gradient.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert float(done.stdout.split()[-1]) < 1e-8


def test_a_waiting_consumer_lets_another_thread_submit_and_cancel():
    started, release = threading.Event(), threading.Event()
    operators = {"my.slow": lambda x: started.set() or (release.wait(60) and x)}
    runtime = sp.Runtime(sums(slow=True), "cpu", threads=2, in_flight=1, operators=operators)
    consumer = threading.Thread(target=runtime.submit({"x": 1}).result)
    consumer.start()
    started.wait(60)
    consumer.join(0.05)
    assert runtime.submit({"x": 2}, drop_oldest=True).cancel() and consumer.is_alive()
    release.set()
    consumer.join()
