"""A call that is replayed must act on its own arguments, and be refused as a first call would."""

import gc
import threading
import weakref

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from pyopencl.tools import SVMAllocator, SVMPool

from kernelgate.kernels import (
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
from kernelgate.runtime import calls, known_calls, record_launches, release_memory
from kernelgate.runtime.launcher import launcher_for
from tests.support.devices import FORMS, queue_apart, queue_for


@pytest.fixture
def draw(product_queue):
    """Small integers, whose sums are exact. It gives them on the host, and on the device."""
    rng = np.random.default_rng(0)

    def drawn(*shape):
        values = rng.integers(-4, 5, shape).astype(np.float32)
        return values, cla.to_device(product_queue, values)

    return drawn


def gemm(a, b, c, alpha=1.0, beta=0.0, m=4, **options):
    return gemm_strided_batched(a.queue, m, 4, 4, 2, a, b, c, 4, 4, 4, 16, 16, 16, alpha, beta, **options)


def test_calls_that_share_a_kernel_keep_their_own_sizes_buffers_and_offsets(draw):
    for side, first, has_out in [(5, 0, 0), (5, 0, 0), (6, 0, 0), (5, 0, 0), (5, 1, 0), (5, 1, 1), (5, 1, 1)]:
        (a, on_a), (b, on_b), (_, out) = draw(3, side, side), draw(side, side), draw(3, side, side)
        result = matmul(on_a[first : first + 2], on_b, out=out[1:] if has_out else None)
        np.testing.assert_array_equal(result.get(), a[first : first + 2] @ b)


def test_a_launch_by_lists_between_two_replays_leaves_nothing_behind(draw, product_queue):
    (a, on_a), (b, on_b), (_, c) = draw(2, 4, 4), draw(2, 4, 4), draw(2, 4, 4)
    for _ in range(2):
        gemm(on_a, on_b, c)
        np.testing.assert_array_equal(c.get(), a @ b)
        gemm_batched(product_queue, 3, 4, 4, on_b, on_a, c, [2, 3], [0, 0], 4, 4, 4, *[[0, 16]] * 3)


@pytest.mark.parametrize("variant", ["auto", "loop", "offsets"])
def test_each_call_has_its_own_scalars(draw, product_queue, variant):
    (a, on_a), (b, on_b), (c, on_c) = draw(2, 4, 4), draw(2, 4, 4), draw(2, 4, 4)
    for alpha, beta in [(1.0, 0.0), (1.0, 0.0), (2, 0.0), (2, 1.0), (np.float32(-1), 2)]:
        gemm(on_a, on_b, on_c, alpha, beta, variant=variant)
        axpy_strided_batched(product_queue, 16, 2, on_a, on_c, alpha, 16, 16, variant=variant)
        np.testing.assert_array_equal(on_c.get(), c := alpha * (a @ b + a) + beta * c)


def test_one_array_in_two_places_does_not_tie_them_together(draw):
    (a, on_a), (b, on_b) = draw(4, 4), draw(4, 4)
    matmul(on_a, on_a)
    np.testing.assert_array_equal(matmul(on_a, on_b).get(), a @ b)


def test_a_mask_is_not_taken_for_an_out_of_its_shape(draw):
    (_, q), (mask, on_mask) = draw(1, 1, 8, 8), draw(1, 1, 8, 8)
    plain = attention(q, q, q, out=cla.empty_like(q)).get()
    assert not np.allclose(attention(q, q, q, on_mask).get(), plain)
    np.testing.assert_array_equal(on_mask.get(), mask)


def test_a_known_call_still_refuses_what_only_looks_the_same(draw, product_queue):
    (host, a), (_, b), (_, c) = draw(2, 4, 4), draw(2, 4, 4), draw(2, 4, 4)
    gemm(a, b, c), matmul(a, b, out=c), reduce(a, "sum", 1)
    foreign = cla.to_device(queue_apart(product_queue.device), host)
    for error, words, call in [
        (ValueError, "out overlaps the input", lambda: matmul(a, b, out=b)),
        (ValueError, "c overlaps a", lambda: gemm(a, b, a)),
        (ValueError, "b belongs to another OpenCL context", lambda: matmul(a, foreign, out=c)),
        (TypeError, "out must be a pyopencl array", lambda: matmul(a, b, out=host)),
        (TypeError, "c must be a pyopencl array", lambda: gemm(a, b, None)),
        (TypeError, "m must be an integer", lambda: gemm(a, b, c, m=4.0)),
        (TypeError, "alpha must be a real number", lambda: gemm(a, b, c, True)),
        (TypeError, "axis must be", lambda: reduce(a, "sum", True)),
        (ValueError, "variant must be one of", lambda: matmul(a, b, variant=["auto"])),
    ]:
        with record_launches(product_queue) as events, pytest.raises(error, match=words):
            call()
        assert not events


@pytest.mark.parametrize("name", ["matmul", "gemm_strided_batched", "gemm_batched", "brgemm"])
def test_a_product_into_a_sub_buffer_that_overlaps_its_input_is_refused(one_queue, name):
    whole, b = (cla.to_device(one_queue, np.ones(shape, np.float32)) for shape in (3072, (32, 32)))
    a, near, far = (
        cla.Array(one_queue, (32, 32), np.float32, data=whole.data.get_sub_region(first, 4096))
        for first in (0, 2048, 4096)
    )
    sides = 32, 32, 32
    call = {
        "matmul": lambda c: matmul(a, b, out=c),
        "gemm_strided_batched": lambda c: gemm_strided_batched(
            one_queue, *sides, 1, a, b, c, *sides, 0, 0, 0
        ),
        "gemm_batched": lambda c: gemm_batched(one_queue, *sides, a, b, c, [1], [0], *sides, [0], [0], [0]),
        "brgemm": lambda c: brgemm.execute(
            brgemm.dispatch(brgemm.Descriptor(*sides, *sides, 0, 0, beta=0), one_queue), a, b, c, 1
        ),
    }[name]
    call(far)
    with pytest.raises(ValueError, match="sub-buffers that overlap"):
        call(near)
    assert whole.get()[[1023, 1024]].tolist() == [1, 32]


def test_a_replay_waits_for_an_upload_that_is_under_way(one_queue):
    x, other = cla.zeros(one_queue, 8, np.float32), cl.CommandQueue(one_queue.context, one_queue.device)
    reduce(x, "sum").get()
    gate = cl.UserEvent(one_queue.context)
    x.add_event(cl.enqueue_copy(other, x.data, np.ones(8, np.float32), is_blocking=False, wait_for=[gate]))
    try:
        reduce(x, "sum")
        assert any(type(each) is cl.NannyEvent for each in x.events)
        total = reduce(x, "sum")
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert total.get() == 8
    reduce(x, "sum")
    assert not any(type(each) is cl.NannyEvent for each in x.events)


def test_a_deep_network_holds_two_layers_outputs_and_its_weights_die_with_it():
    queue = queue_for(FORMS[0])
    network = Mlp(queue, [np.eye(64, dtype=np.float32)] * 12, None, variant="unfused")
    x = cla.to_device(queue, np.ones((64, 64), np.float32))
    assert (network(x).get() == 1).all()
    assert launcher_for(queue).pool.managed_bytes < 4 * x.nbytes
    layers = weakref.ref(network._layers)
    gc.disable()
    try:
        del network
        assert layers() is None
    finally:
        gc.enable()


def test_a_stream_of_new_offsets_is_seldom_captured_and_a_repeated_call_soon_is(monkeypatch):
    monkeypatch.setattr(known_calls, "CALLS_KEPT", 4)
    captured, capture = [], calls.capture
    monkeypatch.setattr(calls, "capture", lambda *given: captured.append(given) or capture(*given))
    queue = queue_for(FORMS[0])
    x, known = cla.to_device(queue, np.arange(99, dtype=np.float32)), launcher_for(queue).thread.known_calls
    for firsts, captures in [(range(36), 4 + 2), ([98] * 40, 4 + 2 + 1)]:
        assert [reduce(x[first : first + 1], "sum").get() for first in firsts] == list(firsts)
        assert (len(captured), len(known)) == (captures, 4)
    release_memory(queue)
    assert not known


def test_arrays_in_shared_virtual_memory_mix_with_others(one_queue):
    if not one_queue.device.svm_capabilities:
        pytest.skip("this device has no shared virtual memory")
    pool, ones = SVMPool(SVMAllocator(one_queue.context, queue=one_queue)), np.ones((4, 4), np.float32)
    for first, second in [(pool, None), (None, pool), (pool, pool)]:
        x, y = (cla.to_device(one_queue, ones, allocator=each) for each in (first, second))
        matmul(x, x, out=y)
        axpy_strided_batched(one_queue, 16, 1, x, y, 2, 0, 0)
        gemm_batched(one_queue, 4, 4, 4, x, x, y, [1], [1], 4, 4, 4, [0], [0], [0])
        assert (y.get() == 10).all()
        with pytest.raises(ValueError, match="out overlaps the input"):
            matmul(x, y, out=y)


def test_threads_replay_the_same_call_on_their_own_arrays(one_queue):
    x = cla.to_device(one_queue, np.ones(64, np.float32))
    totals = [cla.zeros(one_queue, 64, np.float32) for _ in range(4)]

    def add(alpha):
        for _ in range(200):
            axpy_strided_batched(one_queue, 64, 1, x, totals[alpha], alpha, 0, 0)
            axpy_batched(one_queue, 64, x, totals[alpha], [1], [0], [0])

    threads = [threading.Thread(target=add, args=[alpha]) for alpha in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [set(each.get()) for each in totals] == [{200 * (alpha + 1)} for alpha in range(4)]
