"""Brief launches on the calling thread, under PoCL."""

import functools
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate import graph
from kernelgate.kernels import Mlp, attention, axpy_batched, axpy_strided_batched, brgemm, matmul, reduce
from kernelgate.runtime import inline, pocl_structs, record_launches
from kernelgate.runtime.programs import build_program
from tests.support.devices import find_device
from tests.support.sampling import variation

COMPLETE = cl.command_execution_status.COMPLETE


@functools.cache
def context_on(runtime):
    context = inline.new_context(find_device(runtime))
    if len(context.devices) == 1:
        pytest.skip("this needs PoCL with its basic device")
    return context


@pytest.fixture(params=["cpu", variation("embedded")])
def queue(request):
    return cl.CommandQueue(context_on(request.param))


def were_inline(queue, call):
    queue.finish()
    with record_launches(queue) as events:
        call()
    return [event.command_queue != queue for event in events]


def ones(queue, *shape):
    return cla.to_device(queue, np.ones(shape, np.float32))


def test_a_brief_call_is_complete_when_it_returns_and_a_long_one_uses_the_threads(queue):
    (event,) = (total := reduce(ones(queue, 8, 8), "sum")).events
    assert (event.command_execution_status, event.command_queue.device.max_compute_units) == (COMPLETE, 1)
    assert total.get() == 64
    # Its brief second pass follows the first, however soon that ends.
    assert were_inline(queue, functools.partial(reduce, ones(queue, 1 << 22), "sum")) == [False, False]


def test_a_call_keeps_its_place_behind_commands_that_the_library_never_saw(queue):
    x, before, gate = ones(queue, 64), np.empty(64, np.float32), cl.UserEvent(queue.context)
    out = cla.zeros(queue, 1, np.float32).reshape(())
    out.finish()
    cl.enqueue_fill_buffer(queue, x.data, np.float32(2), 0, x.nbytes, wait_for=[gate])
    read = cl.enqueue_copy(queue, before[:1], out.data, is_blocking=False)
    reduce(x, "sum", out=out)
    gate.set_status(COMPLETE)
    read.wait()
    assert (before[0], out.get()) == (0, 128)


@pytest.mark.parametrize("given_as", ["wait_for", "events"])
def test_a_call_waits_for_another_queue_without_blocking(queue, given_as):
    x, gate, other = ones(queue, 64), cl.UserEvent(queue.context), cl.CommandQueue(queue.context)
    filled = cl.enqueue_fill_buffer(other, x.data, np.float32(3), 0, x.nbytes, wait_for=[gate])
    if given_as == "events":
        x.add_event(filled)
    total = reduce(x, "sum", wait_for=[filled] if given_as == "wait_for" else None)
    gate.set_status(COMPLETE)
    assert total.get() == 192


def test_threads_that_mix_brief_and_long_calls_on_one_queue(queue):
    def work(seed):
        rng, y, x = np.random.default_rng(seed), ones(queue, 1 << 19), ones(queue, 1 << 19)
        sizes = rng.choice([16, 16, 16, 1 << 19], 150)
        firsts = []
        for index, n in enumerate(sizes.tolist()):
            if index % 3:
                axpy_strided_batched(queue, n, 1, x, y, 1.0, 0, 0)
            else:
                axpy_batched(queue, n, x, y, [1], [0], [0], variant="offsets")
            firsts.append(reduce(y[:16], "sum"))
            if rng.random() < 0.3:
                queue.finish()
        assert [each.get() for each in firsts] == [16 * (2 + index) for index in range(len(sizes))]
        assert y.get()[-1] == 1 + (sizes > 16).sum()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))


def test_both_devices_give_the_same_bits(queue):
    rng = np.random.default_rng(0)
    q, k, v = (cla.to_device(queue, rng.standard_normal((1, 2, 17, 24), np.float32)) for _ in "qkv")
    network = Mlp(queue, [rng.standard_normal((24, 24), np.float32)] * 2, None, "sigmoid")
    for call in (
        lambda **more: reduce(q, "sum", **more),
        lambda **more: matmul(q, k.transpose((0, 1, 3, 2)), **more),
        lambda **more: attention(q, k, v, **more),
        lambda **more: network(q, **more),
    ):
        assert set(were_inline(queue, call)) == {True}
        gate = cl.UserEvent(queue.context)
        threaded = call(wait_for=[gate])
        gate.set_status(COMPLETE)
        assert threaded.get().tobytes() == call().get().tobytes()


def test_brgemm_runs_inline_by_its_blocks_and_builds_only_in_dispatch(queue):
    queue = cl.CommandQueue(context := inline.new_context(queue.device))
    handle = brgemm.dispatch(brgemm.Descriptor(16, 16, 16, 16, 16, 16, 0, 0), queue)
    built = build_program.cache_info().misses
    run = functools.partial(brgemm.execute, handle, *(ones(queue, 16, 16) for _ in "abc"))
    assert [were_inline(queue, functools.partial(run, batch)) for batch in (2, 10_000)] == [[True], [False]]
    assert (build_program.cache_info().misses, queue.context) == (built, context)
    handle = brgemm.dispatch(brgemm.Descriptor(2048, 2048, 1, 1, 2048, 2048, 0, 0, beta=2), queue)
    large = ones(queue, 2048, 2048)
    scaling = functools.partial(brgemm.execute, handle, ones(queue, 1), ones(queue, 1), large, 0)
    assert were_inline(queue, scaling) == [False]


@pytest.mark.parametrize(
    ("given", "rows", "is_inline"), [(4, 4, True), ("rows", 4, False), (9000, 9000, False)]
)
def test_only_a_small_graph_of_fixed_sizes_runs_inline_and_none_builds_later(queue, given, rows, is_inline):
    executor = graph.Executor(queue, graph.Graph(y=graph.relu(graph.input("x", (given, 8)))))
    x, built = ones(queue, rows, 8), build_program.cache_info().misses
    assert were_inline(queue, lambda: executor({"x": x})) == [is_inline]
    assert build_program.cache_info().misses == built
    assert were_inline(queue, lambda: reduce(x, "sum")) == [True]


def test_a_thread_with_a_small_stack_runs_no_kernel(queue):
    x, seen = ones(queue, 1, 1, 8, 8), []
    for _ in range(2):  # Here, since the compiler needs a large stack too.
        attention(x, x, x, wait_for=[gate := cl.UserEvent(queue.context)])
        gate.set_status(COMPLETE)
    queue.finish()
    thread = threading.Thread(target=lambda: seen.extend(were_inline(queue, lambda: attention(x, x, x))))
    usual = threading.stack_size(256 << 10)
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert seen == [False]


def test_an_inline_launch_is_profiled(queue):
    profiled = cl.CommandQueue(queue.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    (event,) = reduce(ones(profiled, 4096), "sum").events
    assert event.command_queue != profiled
    assert event.profile.end > event.profile.start > 0


def test_a_queue_on_the_inline_device_is_refused(queue):
    """It would deadlock on a user's event."""
    (device,) = set(queue.context.devices) - {queue.device}
    with pytest.raises(ValueError, match="make it on default_queue"):
        reduce(ones(cl.CommandQueue(queue.context, device), 4), "sum")


def test_a_driver_whose_count_lies_elsewhere_gets_no_inline_queue(queue, monkeypatch):
    assert inline.inline_queue_for(queue) is not None
    for words in (3, 4, 6):
        monkeypatch.setattr(pocl_structs, "_WORDS_TO_COUNT", words)
        assert inline.inline_queue_for(queue) is None


def test_threads_that_upload_new_lists(queue):
    def work(_):
        x, y = ones(queue, 64), ones(queue, 64)
        for turn in range(1000):
            axpy_batched(queue, 4, x, y, [turn, 1], [0, 4], [0, 8])
        return y.get()[[0, 8]].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[1 + sum(range(1000)), 1001]] * 4


def said_by(script, **settings):
    """In a fresh process, since PoCL starts its devices only once."""
    head = "import os, pyopencl as cl; from kernelgate.runtime import default_queue\n"
    command = [sys.executable, "-c", head + textwrap.dedent(script)]
    return subprocess.check_output(command, env=os.environ | settings, text=True, timeout=100).splitlines()


def test_the_programs_own_contexts_and_children_get_the_usual_devices(queue):
    script = """
        print(len(default_queue("cpu").context.devices), os.environ.get("POCL_DEVICES"))
        print([each.name for platform in cl.get_platforms() for each in platform.get_devices()])
        print([each.name for each in cl.Context().devices])
    """
    default, chosen = said_by(script), said_by(script, POCL_DEVICES="pthread")
    assert (default[0], chosen[0]) == ("2 None", "1 pthread")
    assert default[1:] == chosen[1:]


def test_the_programs_own_builds_work_on_the_embedded_runtime():
    find_device("embedded")
    script = """
        context = default_queue("embedded").context
        print(cl.Program(context, "kernel void own(global int* x) { *x = 1; }").build().kernel_names)
    """
    assert said_by(script) == ["own"]
