"""What all the public calls promise: events, threads and memory."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate import graph
from kernelgate.kernels import (
    OPERATIONS,
    Mlp,
    attention,
    axpy_batched,
    axpy_strided_batched,
    brgemm,
    gemm_batched,
    gemm_strided_batched,
    matmul,
    reduce,
)
from kernelgate.kernels.reduction.problem import Reduction
from kernelgate.planning import DeviceTraits
from kernelgate.runtime import launcher, release_memory
from kernelgate.runtime.arrays import dense_strides
from tests.support.checks import random_layers
from tests.support.devices import FORMS, SAMPLED_FORMS, general_variants, queue_apart, queue_for
from tests.support.sampling import sample


def ones(queue, *shape):
    return cla.to_device(queue, np.ones(shape, np.float32))


def summed(queue, x, y, **keywords):
    return reduce(x, "sum", 0, **keywords)


def multiplied(queue, x, y, **keywords):
    return Mlp(queue, [np.full((4, 4), 1, np.float32)], None)(x, **keywords)[0]


def added(queue, x, y, **keywords):
    axpy_batched(queue, 4, x, y, [4], [0], [0], **keywords)
    return y


def added_strided(queue, x, y, **keywords):
    axpy_strided_batched(queue, 4, 1, x, y, 4, 0, 0, **keywords)
    return y


def by_matmul(queue, x, y, **keywords):
    return matmul(ones(queue, 4), x, **keywords)


def by_gemm(queue, x, y, **keywords):
    gemm_strided_batched(queue, 1, 4, 4, 1, x, x, y, 4, 4, 4, 0, 0, 0, 0.5, **keywords)
    return y


def by_listed_gemm(queue, x, y, **keywords):
    gemm_batched(queue, 1, 4, 4, x, x, y, [0.5], [0], 4, 4, 4, [0], [0], [0], **keywords)
    return y


def by_brgemm(queue, x, y, **keywords):
    brgemm.execute(brgemm.dispatch(brgemm.Descriptor(1, 4, 1, 1, 4, 4, 0, 0), queue), x, x, y, 2, **keywords)
    return y


def attended(queue, x, y, **keywords):
    rows = x.reshape(1, 1, 4, 4)
    return reduce(attention(rows, rows, rows, **keywords), "sum", (0, 1, 2))


def by_graph(queue, x, y, **keywords):
    summing = graph.Graph(y=graph.reduce(graph.input("x", (4, 4)), "sum", 0))
    return graph.Executor(queue, summing)({"x": x}, **keywords)["y"]


KERNEL_CALLS = [
    attended,
    summed,
    multiplied,
    added,
    added_strided,
    by_matmul,
    by_gemm,
    by_listed_gemm,
    by_brgemm,
]


@pytest.mark.parametrize("variant", [[], "best", 3])
@pytest.mark.parametrize("call", KERNEL_CALLS)
def test_a_bad_variant_is_named(one_queue, call, variant):
    with pytest.raises(ValueError, match=r"^variant must be one of"):
        call(one_queue, ones(one_queue, 4, 4), ones(one_queue, 4), variant=variant)


@pytest.mark.parametrize("call", [*KERNEL_CALLS, by_graph])
@pytest.mark.parametrize("given_by", ["wait_for", "x.events"])
def test_a_call_waits_for_events_without_blocking_the_host(one_queue, call, given_by):
    writer, reader = cl.CommandQueue(one_queue.context), cl.CommandQueue(one_queue.context)
    x, twos = ones(one_queue, 4, 4), cla.to_device(writer, np.full((4, 4), 2, np.float32))
    y = cla.to_device(one_queue, np.zeros(4, np.float32))
    one_queue.finish()  # A blocking write may return before it lands, as Intel's does.
    gate = cl.UserEvent(one_queue.context)
    written = cl.enqueue_copy(writer, x.data, twos.data, wait_for=[gate])
    try:
        if given_by == "x.events":
            x.add_event(written)
        result = call(one_queue, x, y, **({"wait_for": [written]} if given_by == "wait_for" else {}))
        assert result.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    writer.flush()
    one_queue.flush()
    assert result.get(reader).tolist() == [8, 8, 8, 8]


def test_a_result_is_an_ordinary_array(one_queue):
    result = reduce(ones(one_queue, 2, 3, 4), "sum", 1)
    plain = cla.empty(one_queue, (2, 4), np.float32)
    for attribute in ("shape", "strides", "dtype", "size", "nbytes", "offset", "queue", "context"):
        assert getattr(result, attribute) == getattr(plain, attribute)
    assert (result + result).get().tolist() == [[6] * 4] * 2
    assert reduce(result.T, "max").get() == 3


@pytest.mark.parametrize("contexts", [1, 2])
def test_eight_threads_make_the_same_first_call(one_queue, contexts):
    """CLBlast's users met races in its cache of programs this way."""
    queues = [queue_apart(one_queue.device) for _ in range(contexts)]
    start = threading.Barrier(8)

    def work(index):
        queue, size = queues[index % contexts], 200_000 + index
        x, y = ones(queue, size), ones(queue, size)
        start.wait()
        for _ in range(20):
            axpy_batched(queue, size, x, y, [index], [0], [0])
            total = reduce(y, "max")
        return float(total.get())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [1 + 20 * index for index in range(8)]


def test_the_pool_grows_while_other_threads_wait_on_the_queue():
    """NVIDIA's driver crashes if the new buffers are migrated on that queue."""
    queue = queue_for("any:gpu")
    x = ones(queue, 1 << 12, 2)

    def work(first):
        results = [reduce(x[:rows], "sum", 1) for rows in range(first, 1 << 12, 256)]
        return {value for result in results for value in result.get()}

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(200, 232))) == 32 * [{2}]


def test_many_launches_use_one_kernel_object_for_each_thread(monkeypatch):
    """A kernel object for each launch is dear, as pyopencl's users found."""
    queue, created, create = queue_for(FORMS[0]), [], launcher.create_kernel_for
    monkeypatch.setattr(launcher, "create_kernel_for", lambda *given: created.append(given) or create(*given))
    x, y = ones(queue, 1000), ones(queue, 1000)
    for n in range(1, 1001):
        axpy_strided_batched(queue, n, 1, x, y, 1, 0, 0)
    assert (len(created), len(y.events)) == (1, 1)
    assert y.get()[[0, -1]].tolist() == [1001, 2]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(axpy_strided_batched, queue, 1, 1, x, y, 1, 0, 0).result()
    assert len(created) == 2


def test_an_out_of_order_queue_is_refused(one_queue):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = cl.CommandQueue(one_queue.context, properties=unordered)
    with pytest.raises(ValueError, match="in-order"):
        reduce(ones(queue, 4), "sum")


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@sample("dtype", ["float32", "int8", "float16"])
def test_reduce_needs_under_a_tenth_of_its_input(kind, dtype):
    device = DeviceTraits(
        kind=kind,
        compute_units=132,
        max_group_size=1024,
        local_bytes=48 << 10,
        has_float64=True,
        has_device_fence=False,
        vector_floats=8,
    )
    rng, shares = np.random.default_rng(0), []
    for _ in range(3000):
        shape = tuple(int(2**size) for size in rng.uniform(0, 13, rng.integers(1, 4)))
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.6)
        problem = Reduction("sum", np.dtype(dtype), shape, dense_strides(shape), axes)
        scratch = sum(step.scratch_bytes for step in OPERATIONS["reduce"].plan("auto", problem, device))
        shares.append(scratch / (np.prod(shape) * np.dtype(dtype).itemsize))
    assert 0 < max(shares) < 0.1


@pytest.mark.parametrize("form", FORMS)
def test_repeated_calls_reuse_their_memory(form):
    queue = queue_for(form)
    pool, x, y = launcher.launcher_for(queue).pool, ones(queue, 200, 8192), ones(queue, 200, 8192)
    axpy_strided_batched(queue, 8192, 200, x, y, 1, 8192, 8192)
    assert pool.managed_bytes == 0
    for _ in range(10):
        axpy_strided_batched(queue, 8192, 200, x, y, 1, 8192, 8192, variant="offsets")
        assert reduce(x, "sum").get() == x.size
    assert 0 < pool.managed_bytes < x.nbytes / 100
    release_memory(queue)
    assert pool.managed_bytes == 0


@pytest.mark.parametrize("form", SAMPLED_FORMS)
def test_an_mlp_keeps_one_packed_copy_of_its_weights(form):
    queue = queue_for(form)
    weights, biases = random_layers((512, 1024, 1024, 512, 256))
    mlp, x = Mlp(queue, weights, biases), ones(queue, 4, 512)
    for variant in general_variants("mlp"):
        mlp(x, variant=variant).finish()
    held = sum(buffer.size for buffer in mlp._packed) + launcher.launcher_for(queue).pool.managed_bytes
    assert held < 1.05 * sum(layer.nbytes for layer in weights)


def test_a_thread_may_end_while_its_calls_still_wait(one_queue):
    x, y, gate = ones(one_queue, 4), ones(one_queue, 4), cl.UserEvent(one_queue.context)
    thread = threading.Thread(
        target=lambda: [axpy_batched(one_queue, 4, x, y, [1], [0], [0], wait_for=[gate]) for _ in range(2)]
    )
    thread.start()
    thread.join(60)
    has_ended = not thread.is_alive()
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert has_ended
    assert y.get().tolist() == [3] * 4


def test_sub_buffers_that_overlap_are_refused(one_queue):
    whole = ones(one_queue, 3072)

    def part(first):
        return cla.Array(one_queue, 1024, np.float32, data=whole.data.get_sub_region(4 * first, 4096))

    for x in (part(512), whole):
        with pytest.raises(ValueError, match="sub-buffers that overlap"):
            axpy_strided_batched(one_queue, 1024, 1, x, part(0), 1, 0, 0)
    axpy_strided_batched(one_queue, 0, 1, whole, part(0), 1, 0, 0)
    axpy_strided_batched(one_queue, 1024, 1, part(1024), part(0), 1, 0, 0).wait()
    assert whole.get()[[1023, 1024]].tolist() == [2, 1]
