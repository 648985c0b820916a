"""DLPack on CUDA, against the test driver, which runs queued work late and in a hostile order."""

import ctypes as c
import json
import os
import sys

import capsules
import numpy as np
import pytest
import streamplan as sp
from support import contents, copy_plan, isolated, operator_plan, picture_plan, samples

COUNT = 100
LEGACY = 1


class Cuda:
    """Another library in the same process."""

    def __init__(self, commands=""):
        self.driver = c.CDLL("libcuda.so")
        self.driver.streamplanTestDriver.restype = c.c_char_p
        for command in filter(None, commands.split("; ")):
            self.control(command)
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))

    def control(self, command):
        reply = self.driver.streamplanTestDriver(command.encode())
        assert reply is not None
        return reply

    def report(self):
        return json.loads(self.control("report"))

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*map(c.c_uint64, arguments)) == 0, name

    def make(self, name, *arguments):
        made = c.c_uint64()
        self.call(name, c.addressof(made), *arguments)
        return made.value

    def stream(self):
        return self.make("cuStreamCreate", 1)

    def queue_read(self, address, stream):
        """An array that is filled when the stream gets there."""
        pinned = self.make("cuMemHostAlloc", 4 * COUNT, 0)
        self.call("cuMemcpyDtoHAsync_v2", pinned, address, 4 * COUNT, stream)
        return np.ctypeslib.as_array((c.c_float * COUNT).from_address(pinned))

    def produce(self, value):
        """A tensor whose values are still queued on a stream of its own."""
        address, stream = self.make("cuMemAlloc_v2", 4 * COUNT), self.stream()
        self.call("cuMemsetD32Async", address, int(np.float32(value).view("u4")), COUNT, stream)
        producer = capsules.Producer(address, [COUNT], device=(2, 0))

        def order(consumer):
            event = self.make("cuEventCreate", 2)
            self.call("cuEventRecord", event, stream)
            self.call("cuStreamWaitEvent", consumer, event, 0)

        producer.before_export = order
        return producer


def negating():
    g = sp.GraphBuilder()
    return sp.Runtime(g.build(y=-g.input("x", "F32", [COUNT])).compile(), "cuda")


def full(value):
    return {"x": np.full(COUNT, value, np.float32)}


@pytest.mark.parametrize("stream", ["own", None, 1, 2])
@isolated(driver="")
def test_memory_is_not_reused_before_the_consumer_has_read_it(stream):
    cuda = Cuda("starve 0")
    own = cuda.stream()
    runtime, reads, addresses = negating(), [], set()
    told = own if stream == "own" else stream
    for value in range(12):
        managed = capsules.consume(runtime.run(full(value))["y"].__dlpack__(stream=told))
        assert (managed.tensor.device_type, managed.tensor.device_id) == (2, 0)
        addresses.add(managed.tensor.data)
        reads.append(cuda.queue_read(managed.tensor.data, told or LEGACY))
        capsules.delete(managed)
    cuda.call("cuCtxSynchronize")
    assert [set(read) for read in reads] == [{-value} for value in range(12)]
    assert len(addresses) == 1


@isolated(driver="")
def test_without_a_stream_the_same_consumer_is_overtaken():
    cuda = Cuda("starve 0")
    own, runtime = cuda.stream(), negating()
    managed = capsules.consume(runtime.run(full(1))["y"].__dlpack__(stream=-1))
    read = cuda.queue_read(managed.tensor.data, own)
    capsules.delete(managed)
    runtime.run(full(2))
    cuda.call("cuCtxSynchronize")
    assert set(read) == {-2}


@pytest.mark.parametrize("seed", range(3))
@isolated(driver="")
def test_an_input_is_read_in_place_after_its_producers_work(seed):
    cuda = Cuda(f"seed {seed}; starve 0")
    x, runtime = cuda.produce(3), negating()
    pending = runtime.submit({"x": x})
    assert x.deleted == 0
    y = pending.result()["y"]
    calls = cuda.report()["calls"]
    assert calls["cuLaunchKernel"] == 1 and not [it for it in calls if it.startswith("cuMemcpy")]
    assert (y.device, set(np.asarray(y)), x.deleted) == ("cuda:0", {-3}, 1)
    assert set(np.asarray(runtime.run({"x": y})["y"])) == {3}


@isolated(driver="")
def test_weights_and_states_come_from_the_gpu():
    cuda = Cuda("starve 0")
    weight, first = cuda.produce(2), cuda.produce(5)
    g = sp.GraphBuilder()
    total = g.state("total", "F32", [COUNT])
    g.carry(total, more := total + g.weight("w", "F32", [COUNT]))
    runtime = sp.Runtime(g.build(y=more).compile(), "cuda", weights={"w": weight})
    runtime.state["total"] = first
    assert set(np.asarray(runtime.run()["y"])) == {7}
    assert (weight.deleted, first.deleted) == (0, 1)
    runtime.close()
    assert weight.deleted == 1


@isolated(driver="devices 2")
def test_copies_devices_and_refusals():
    cuda, y = Cuda(), negating().run(full(4))["y"]
    original, copy = (
        capsules.consume(y.__dlpack__(max_version=(1, 0), copy=it)) for it in (None, True)
    )
    assert copy.tensor.data != original.tensor.data and (copy.flags, copy.tensor.device_type) == (
        2,
        2,
    )
    read = cuda.queue_read(copy.tensor.data, LEGACY)
    capsules.delete(copy)
    cuda.call("cuCtxSynchronize")
    assert set(read) == set(np.from_dlpack(y, device="cpu")) == {-4}
    for options in {"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}:
        with pytest.raises(BufferError, match="on cuda:0"):
            y.__dlpack__(**options)
    with pytest.raises(ValueError, match="stream=0"):
        y.__dlpack__(stream=0)

    plan = copy_plan("F32", [COUNT], "gpu")
    second = sp.Runtime(plan, "cuda:1")
    assert second.run(full(1))["y"].__dlpack_device__() == (2, 1)
    from_first = second.run({"x": cuda.produce(3)})["y"]
    assert set(np.asarray(from_first)) == set(np.asarray(second.run(full(3))["y"]))
    with pytest.raises(sp.Error, match="needed on the host"):
        sp.Runtime(plan, "cpu").run({"x": y})
    strided = capsules.Producer(original.tensor.data, [2], strides=[2], device=(2, 0))
    with pytest.raises(BufferError, match="not contiguous"):
        second.run({"x": strided})


@isolated(driver="")
def test_pinned_results_outlast_a_consumers_upload():
    cuda, g = Cuda("starve 0"), sp.GraphBuilder()
    # The legacy stream follows this one, and so is late too.
    blocking = cuda.make("cuStreamCreate", 0)
    plan = g.output("y", -g.input("x", "F32", [COUNT]), device="cpu").build().compile()
    runtime, uploads = sp.Runtime(plan, "cuda"), []
    for value in range(8):
        managed = capsules.consume(runtime.run(full(value))["y"].__dlpack__())
        assert managed.tensor.device_type == 1
        uploads.append(address := cuda.make("cuMemAlloc_v2", 4 * COUNT))
        cuda.call("cuMemsetD32Async", address, 0, COUNT, blocking)
        cuda.call("cuMemcpyHtoDAsync_v2", address, managed.tensor.data, 4 * COUNT, LEGACY)
        capsules.delete(managed)
    reads = [cuda.queue_read(address, LEGACY) for address in uploads]
    cuda.call("cuCtxSynchronize")
    assert [set(read) for read in reads] == [{-value} for value in range(8)]


@isolated(driver="seed 5")
def test_a_loaders_batches_outlive_it_and_then_all_is_freed():
    cuda = Cuda()
    before = cuda.report()["live"]
    batches = sp.Loader(picture_plan(), samples(10))
    held = list(batches)
    assert (batches.device, held[0]["batch"].device, held[0]["labels"].device) == (
        "cuda:0",
        "cuda:0",
        "cpu",
    )
    del batches
    for ours, on_cpu in zip(
        held, sp.Loader(picture_plan(), samples(10), device="cpu"), strict=True
    ):
        np.testing.assert_allclose(
            np.asarray(ours["batch"]), np.asarray(on_cpu["batch"]), atol=0.005
        )
    del held, ours
    assert cuda.report()["live"] == before


@isolated(driver="seed 2")
def test_an_operator_between_device_steps_and_an_exit_with_work_in_flight():
    g = sp.GraphBuilder()
    middle = g.node("my.op", -g.input("x", "F32", [COUNT]), outputs=[("F32", [COUNT])])
    runtime = sp.Runtime(g.build(y=middle * 2).compile(), "cuda", operators={"my.op": np.square})
    pending = [runtime.submit(full(value)) for value in range(8)]
    assert [set(np.asarray(it.result()["y"])) for it in pending[:5]] == [
        {2 * i * i} for i in range(5)
    ]
    return pending


@isolated(driver="")
def test_a_child_of_fork_has_the_cpu_and_not_cuda():
    y = negating().run(full(1))["y"]
    if (child := os.fork()) == 0:
        for use in y.__dlpack__, negating:
            with pytest.raises(sp.Error, match="before `fork`"):
                use()
        runtime = sp.Runtime(operator_plan(), operators={"my.op": np.negative})
        assert runtime.device == "cpu" and contents([runtime.run({"x": [1, 2, 3]})])
        sys.exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
