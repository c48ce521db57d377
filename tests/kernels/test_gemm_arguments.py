"""A bad argument is named before anything is launched."""

import itertools

import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import gemm_batched, gemm_strided_batched, matmul
from kernelgate.kernels.gemm.storage import Storage, refuse_aliasing
from kernelgate.planning import UnsupportedError
from kernelgate.runtime import record_launches
from tests.support.devices import FORMS, queue_apart, queue_for

SHAPE = {"m": 2, "n": 3, "k": 4, "a_ld": 4, "b_ld": 3, "c_ld": 3}
STRIDED = {"batch_count": 2, "a_stride": 8, "b_stride": 12, "c_stride": 6}
LISTED = {"alphas": [1, 1], "betas": [0, 0], "a_offsets": [0, 8], "b_offsets": [0, 12], "c_offsets": [0, 6]}


def ones(queue, shape, dtype=np.float32):
    return cla.to_device(queue, np.ones(shape, dtype))


def assert_refused(queue, call, own, change, error, message):
    given = {"a": ones(queue, 16), "b": ones(queue, 24), "c": ones(queue, 12), **SHAPE, **own}
    given |= {name: value(given) if callable(value) else value for name, value in change.items()}
    with record_launches(queue) as events, pytest.raises(error, match=message):
        call(queue, **given)
    assert not events


@pytest.mark.parametrize(("call", "own"), [(gemm_batched, LISTED), (gemm_strided_batched, STRIDED)])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"m": -1}, ValueError, "m must be from 0"),
        ({"k": 4.0}, TypeError, "k must be an integer"),
        ({"n": 2**70}, ValueError, "n must be from 0"),
        ({"a_ld": 3}, ValueError, "a_ld must be at least 4"),
        ({"b_transp": True}, ValueError, "b_ld must be at least 4"),
        ({"c_ld": 2}, ValueError, "c_ld must be at least 3"),
        ({"layout": "col"}, ValueError, "b_ld must be at least 4"),
        ({"a_ld": 2**62}, ValueError, "a has 16 elements"),
        ({"b": lambda given: given["b"][1:]}, ValueError, "b has 23 elements.*needs 24"),
        ({"c": lambda given: given["c"][1:]}, ValueError, "c has 11 elements"),
        ({"a": lambda given: given["b"][::2]}, ValueError, "a must be contiguous"),
        ({"c": lambda given: given["b"][12:]}, ValueError, "c overlaps b"),
        ({"c": lambda given: given["a"][4:]}, ValueError, "c overlaps a"),
        ({"a_transp": "T"}, ValueError, "a_transp must be"),
        ({"b_transp": [True]}, TypeError, "b_transp"),
        ({"layout": "C"}, ValueError, "layout must be"),
        ({"variant": "fast"}, ValueError, "variant must be one of"),
        ({"b": np.ones(24, np.float32)}, TypeError, "b must be a pyopencl array"),
        ({"a": lambda given: given["a"].view(np.int32)}, TypeError, "a has dtype int32"),
        ({"c": lambda given: ones(given["c"].queue, 12, "f8")}, TypeError, "c has dtype float64, but a has"),
        (
            {"b": lambda given: ones(queue_apart(given["b"].queue.device), 24)},
            ValueError,
            "b belongs to another OpenCL context",
        ),
    ],
)
def test_both_calls(one_queue, call, own, change, error, message):
    assert_refused(one_queue, call, own, change, error, message)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"c_stride": 0}, ValueError, "overlap.*c_stride"),  # All would write to one C.
        ({"c_stride": 5}, ValueError, "overlap.*c_stride"),
        ({"a_stride": -8}, ValueError, "a_stride must be from 0"),
        ({"c_offset": 1}, ValueError, "c has 12 elements"),
        ({"batch_count": 3}, ValueError, "a has 16 elements"),
        ({"alpha": 1j}, TypeError, "alpha must be a real number"),
        ({"beta": [0, [1]]}, TypeError, "beta must be a real number"),
    ],
)
def test_the_strided_call(one_queue, change, error, message):
    assert_refused(one_queue, gemm_strided_batched, STRIDED, change, error, message)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"c_offsets": [6, 1]}, ValueError, "overlap.*c_offsets"),
        ({"a_offsets": [0, -1]}, ValueError, "a_offsets must be from 0"),
        ({"b_offsets": [0]}, ValueError, "b_offsets has 1 entries, but alphas has 2"),
        ({"betas": [0]}, ValueError, "betas has 1 entries"),
        ({"betas": [0, 1j]}, TypeError, "betas must be numbers that suit float32"),
    ],
)
def test_the_listed_call(one_queue, change, error, message):
    assert_refused(one_queue, gemm_batched, LISTED, change, error, message)


@pytest.mark.parametrize("form", FORMS)
def test_a_dtype_that_the_device_lacks(form):
    queue = queue_for(form, has_float64=False)
    for dtype in ("float64", "complex128"):
        with pytest.raises(UnsupportedError, match=f"dtype {dtype} needs float64"):
            matmul(ones(queue, (2, 2), dtype), ones(queue, (2, 2), dtype))


def test_overlap_is_found_exactly():
    def elements(storage, offset):
        return {
            offset + line * storage.ld + at for line in range(storage.lines) for at in range(storage.length)
        }

    storages = [
        Storage(lines, length, length + gap) for lines in (1, 3) for length in (1, 2) for gap in (0, 1, 4)
    ]
    for storage, stride in itertools.product(storages, range(16)):
        covered = set().union(*(elements(storage, index * stride) for index in range(3)))
        expected = len(covered) < 3 * storage.lines * storage.length
        assert storage.evenly_spaced_collide(3, stride) == expected
        assert storage.collide(np.arange(3) * stride, max(covered) + 1) == expected
        joined, starts = storage.spaced(0, 3, stride)
        assert set().union(*(elements(joined, start) for start in starts)) == covered
        for other in storages:
            arguments = "a", storage, np.array([8]), other, np.array([stride])
            if elements(storage, 8) & elements(other, stride):
                with pytest.raises(ValueError, match="c overlaps a"):
                    refuse_aliasing(*arguments)
            else:
                refuse_aliasing(*arguments)
