import dataclasses
import itertools

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import brgemm
from kernelgate.kernels.brgemm import Descriptor
from kernelgate.runtime import default_queue, record_launches
from tests.support.checks import random_values
from tests.support.devices import FORMS, queue_apart, queue_for, quick_queue
from tests.support.products import check_brgemm
from tests.support.sampling import sample

BFLOAT16 = ml_dtypes.bfloat16
SMALL = Descriptor(2, 3, 4, 4, 3, 3, 8, 12)


def uncancelling(size, dtype, seed):
    """A relative tolerance means nothing for a sum that cancels."""
    values = random_values(size, dtype, seed)
    return values if values.dtype.kind in "iu" else abs(values)


@pytest.mark.parametrize("beta", [0, 1])
@sample("dtypes", [("float32", "float32"), (BFLOAT16, BFLOAT16), ("uint8", "int8")])
def test_graph_compilers_cases(product_queue, dtypes, beta):
    """The six of its BrgemmRuntime.cpp, with its tolerances, and with B packed as it is there."""
    for vnni in (False, True):
        descriptor = Descriptor(32, 32, 32, 32, 32, 32, 1024, 1024, beta, *dtypes, vnni=vnni)
        result, expected = check_brgemm(product_queue, descriptor, 4, guard=64, values=uncancelling)
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-6)


@sample(
    "dtypes",
    [(each, each) for each in ("float32", "float16", BFLOAT16)]
    + list(itertools.product(["i1", "u1"], repeat=2)),
)
def test_awkward_sizes(product_queue, dtypes):
    for vnni, (m, n, k, batch) in itertools.product(
        (False, True), [(7, 93, 31, 3), (5, 9, 203, 2), (1, 1, 5, 9)]
    ):
        descriptor = Descriptor(m, n, k, k + 3, n + 2, n + 5, 11, 17, -3, *dtypes, vnni=vnni)
        check_brgemm(product_queue, descriptor, batch, offsets=(1, 2, 3))


def test_a_beta_of_zero_clears_rows_and_not_the_gaps_between_them(product_queue):
    a, c = (cla.to_device(product_queue, np.full(24, value, np.float32)) for value in (1, np.nan))
    brgemm.execute(brgemm.dispatch(dataclasses.replace(SMALL, ldc=4), product_queue), a, a, c, 2)
    np.testing.assert_array_equal(c.get()[:8], [8, 8, 8, np.nan] * 2)


@pytest.mark.parametrize(("change", "batch"), [({}, 0), ({"k": 0}, 2), ({"m": 0}, 2), ({"n": 0}, 2)])
def test_empty_sums_leave_beta_times_c(product_queue, change, batch):
    check_brgemm(product_queue, dataclasses.replace(SMALL, beta=2, **change), batch)


def test_groups_that_share_k_each_walk_every_block():
    with quick_queue(FORMS[-1], max_group_size=32) as queue, record_launches(queue) as events:
        check_brgemm(queue, Descriptor(5, 9, 1003, 1003, 9, 9, 11, 17, 2), 3)
    assert len(events) == 2


@pytest.mark.variation
def test_a_long_batch_stays_accurate(product_queue):
    a, b, c = (cla.to_device(product_queue, np.full(64, value, np.float32)) for value in (0.1, 1, 1))
    brgemm.execute(brgemm.dispatch(Descriptor(2, 2, 32, 32, 2, 2, 0, 0, 3), product_queue), a, b, c, 4096)
    np.testing.assert_allclose(c.get()[:4], 13107.2 + 3, rtol=1e-4)
    check_brgemm(product_queue, Descriptor(2, 2, 200, 200, 2, 2, 3, 5, -3, "i1", "u1"), 100)


def test_bytes_may_lie_right_beside_c_in_one_buffer(one_queue):
    memory = cla.to_device(one_queue, np.ones(64, np.int8))
    handle = brgemm.dispatch(dataclasses.replace(SMALL, dtype_a="i1", dtype_b="i1"), one_queue)
    c = memory[16:40].view(np.int32)
    with pytest.raises(ValueError, match="c overlaps b"):
        brgemm.execute(handle, memory, memory, c, 2, b_offset=39)
    brgemm.execute(handle, memory, memory, c, 2, b_offset=40)
    assert c.get().tolist() == [8] * 6


def test_the_default_queue_serves_when_none_is_given():
    assert brgemm.dispatch(SMALL) == brgemm.dispatch(SMALL, default_queue())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"m": -1}, ValueError, "m must be from 0"),
        ({"stride_b": 1.5}, TypeError, "stride_b must be an integer"),
        ({"lda": 3}, ValueError, "lda must be at least 4"),
        ({"ldb": 2}, ValueError, "ldb must be at least 3"),
        ({"ldc": 2}, ValueError, "ldc must be at least 3"),
        ({"dtype_a": "float64"}, TypeError, "dtype_a has dtype float64"),
        ({"dtype_b": "f32"}, TypeError, "dtype_b must be one of"),
        ({"dtype_b": "int8"}, TypeError, "dtype_b is int8, but dtype_a is float32"),
        ({"beta": "1"}, TypeError, "beta must be a real number"),
        ({"beta": 0.5, "dtype_a": "u1", "dtype_b": "u1"}, ValueError, "beta must be a 32-bit integer"),
        ({"vnni": "no"}, TypeError, "vnni must be"),
    ],
)
def test_bad_descriptors_are_named(one_queue, change, error, message):
    with pytest.raises(error, match=message):
        brgemm.dispatch(dataclasses.replace(SMALL, **change), one_queue)


def test_bad_calls_are_named_before_any_launch(one_queue):
    a, b, c = (cla.to_device(one_queue, np.ones(size, np.float32)) for size in (16, 24, 6))
    elsewhere = queue_apart(one_queue.device)
    good = {"handle": brgemm.dispatch(SMALL, one_queue), "a": a, "b": b, "c": c, "batch": 2}
    for change, error, message in [
        ({"handle": 0}, TypeError, "handle must be what brgemm.dispatch returned"),
        (
            {"handle": brgemm.dispatch(SMALL, elsewhere)},
            ValueError,
            "handle was dispatched in another OpenCL context",
        ),
        (
            {"handle": brgemm.dispatch(SMALL, queue_for("cpu:cpu", compute_units=9))},
            ValueError,
            "another device",
        ),
        ({"a": cla.to_device(elsewhere, a.get())}, ValueError, "a belongs to another OpenCL context"),
        ({"batch": 3}, ValueError, "a has 16 elements"),
        ({"batch": -1}, ValueError, "batch must be from 0"),
        ({"b_offset": 1}, ValueError, "b has 24 elements"),
        ({"c_offset": -1}, ValueError, "c_offset must be from 0"),
        ({"b": b.view(np.int32)}, TypeError, "b has dtype int32, but the handle's kernel takes float32"),
        ({"c": b[18:]}, ValueError, "c overlaps b"),
        ({"variant": "fast"}, ValueError, "variant must be one of"),
    ]:
        with record_launches(one_queue) as events, pytest.raises(error, match=message):
            brgemm.execute(**good | change)
        assert not events
