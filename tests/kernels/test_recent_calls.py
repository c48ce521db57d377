"""What a call remembers must never stand in for other arguments."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

from kernelgate.kernels import arguments, axpy_batched, axpy_strided_batched, gemm_batched, reduce
from kernelgate.runtime import release_memory
from kernelgate.runtime.launcher import Launcher, launcher_for
from tests.support.devices import FORMS, queue_for


def by_axpy(queue, x, y, alphas, x_offsets, y_offsets, **options):
    axpy_batched(queue, 1, x, y, alphas, x_offsets, y_offsets, **options)


def by_gemm(queue, x, y, alphas, x_offsets, y_offsets, **options):
    """The same update, since x[1] is 1."""
    ones = np.ones(len(alphas), np.int64)
    gemm_batched(queue, 1, 1, 1, x, x, y, alphas, ones, 1, 1, 1, x_offsets, ones, y_offsets, **options)


listed_calls = pytest.mark.parametrize("call", [by_axpy, by_gemm])


@pytest.fixture
def x(one_queue):
    return cla.to_device(one_queue, np.arange(8, dtype=np.float32))


@pytest.fixture
def y(one_queue):
    return cla.to_device(one_queue, np.zeros(4, np.float32))


@listed_calls
@pytest.mark.parametrize("variant", ["auto", "offsets", "loop"])
def test_lists_may_change_in_place(one_queue, x, y, call, variant):
    first = np.float32([1, 2]), np.array([3, 5]), np.array([0, 2])
    given, expected = [each.copy() for each in first], np.zeros(4)
    for changed in (None, None, 0, 1, 2, None):
        if changed is not None:
            given[changed] += 1
        for lists in (given, first):
            call(one_queue, x, y, *lists, variant=variant)
            expected[lists[2]] += lists[0] * lists[1]
    assert y.get().tolist() == expected.tolist()


@listed_calls
def test_known_lists_are_still_held_to_the_arrays(one_queue, x, y, call):
    lists = np.float32([1, 1]), np.array([3, 2]), np.array([2, 3])
    call(one_queue, x, y, *lists)
    with pytest.raises(ValueError, match="has 3 elements"):
        call(one_queue, x, y[:3], *lists)
    with pytest.raises(ValueError, match="overlaps"):
        call(one_queue, x, x[:4], *lists)
    with pytest.raises(TypeError, match="must be 64-bit integers"):
        call(one_queue, x, y, lists[0], lists[1].view(float), lists[2])
    assert y.get().tolist() == [0, 0, 3, 2]


@listed_calls
@pytest.mark.parametrize(("variant", "uploads"), [("auto", 1), ("offsets", 3)])
def test_auto_keeps_its_table_until_memory_is_released(monkeypatch, call, variant, uploads):
    queue, made, upload = queue_for(FORMS[0]), [], Launcher.upload
    monkeypatch.setattr(Launcher, "upload", lambda *given: made.append(given[1]) or upload(*given))
    x, y = (cla.to_device(queue, np.ones(4, np.float32)) for _ in "xy")
    for _ in range(3):
        call(queue, x, y, [1, 2], [0, 1], [3, 0], variant=variant)
    assert (len(made), y.get().tolist()) == (uploads, [7, 1, 1, 4])
    release_memory(queue)
    assert launcher_for(queue).pool.managed_bytes == 0


def test_a_table_in_steady_use_outlasts_many_others(monkeypatch):
    queue, made, upload = queue_for(FORMS[0]), [], Launcher.upload
    monkeypatch.setattr(Launcher, "upload", lambda *given: made.append(given[1]) or upload(*given))
    x, y = (cla.to_device(queue, np.ones(50, np.float32)) for _ in "xy")
    for offset in range(1, 50):
        by_axpy(queue, x, y, [1], [0], [0])
        by_axpy(queue, x, y, [1], [offset], [0])
    assert len(made) == 50


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_python_numbers_are_packed_as_numpy_would(dtype):
    for number in (0.0, -0.0, 0.1, 1e-46, -3, 2**24 + 1, 2**53 + 2**29 + 1, 1e30, np.inf, np.nan):
        expected = arguments.scalar(number, "alpha", np.dtype(dtype)).tobytes()
        assert arguments.scalars_packer(np.dtype(dtype), "alpha")(number) == expected


def test_an_increment_must_be_positive(one_queue, x, y):
    with pytest.raises(ValueError, match="x_inc must be from 1 "):
        axpy_strided_batched(one_queue, 2, 2, x, y, 1, 2, 2, x_inc=-1)


def test_few_tables_are_kept():
    queue = queue_for(FORMS[0])
    x, y = (cla.to_device(queue, np.ones(40000, np.float32)) for _ in "xy")
    by_axpy(queue, x, y, np.ones(40000), np.arange(40000), np.arange(40000))
    assert launcher_for(queue).pool.active_blocks == 0
    for offset in range(50):
        by_axpy(queue, x, y, [1], [offset], [0])
    assert launcher_for(queue).pool.active_blocks == 16
    with pytest.raises(ValueError, match="x_offsets has 1099511627776 entries"):
        by_axpy(queue, x, y, [1], np.broadcast_to(0, 2**40), [0])


def test_a_number_passes_for_no_equal_one_of_another_type(one_queue, x, y):
    axpy_strided_batched(one_queue, 2, 2, x, y, 1, 2, 2)
    with pytest.raises(TypeError, match="n must be an integer"):
        axpy_strided_batched(one_queue, 2.0, 2, x, y, 1, 2, 2)
    with pytest.raises(TypeError, match="alpha must be a real number"):
        axpy_strided_batched(one_queue, 2, 2, x, y, 1 + 0j, 2, 2)
    for plain, other in ((0, False), ((0,), (0.0,))):
        assert reduce(x, "max", plain).get() == 7
        with pytest.raises(TypeError, match="axis must be"):
            reduce(x, "max", other)


def test_a_number_may_change_in_place(one_queue, x, y):
    class Counter:
        value = 0

        def __index__(self):
            return self.value

    alpha, offset = np.array(1.0), Counter()
    for given in (alpha, alpha, 1, 1):
        axpy_strided_batched(one_queue, 1, 1, x, y, given, 0, 0, x_offset=5, y_offset=offset)
        alpha += 1
        offset.value += 1
    assert y.get().tolist() == [5, 10, 5, 5]


def test_the_queues_own_last_event_hides_no_other(one_queue, x, y):
    gate = cl.UserEvent(one_queue.context)
    last = axpy_strided_batched(one_queue, 4, 1, x, y, 1, 0, 0)
    last.wait()
    try:
        event = axpy_strided_batched(one_queue, 4, 1, x, y, 1, 0, 0, wait_for=[gate])
        one_queue.flush()
        assert event.command_execution_status > cl.command_execution_status.RUNNING
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert y.get().tolist() == [0, 2, 4, 6]
