"""The Hopper form of the product. Tests that run it skip on other devices."""

import itertools

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import gemm_batched, matmul
from kernelgate.kernels.brgemm import Descriptor
from kernelgate.kernels.gemm import hopper_choice, hopper_tiles
from tests.support.checks import check_mlp, random_values
from tests.support.devices import hopper_queue
from tests.support.guarded import Guarded
from tests.support.products import Batch, assert_within_rounding, check_brgemm, check_matmul

BFLOAT16 = ml_dtypes.bfloat16
TILES = list(hopper_choice.TILES)


@pytest.fixture(params=TILES, ids=lambda tile: "-".join(map(str, tile)))
def tile(request):
    return request.param


@pytest.fixture
def dtype(tile):
    return BFLOAT16 if tile.uses_tensor_cores else np.float32


@pytest.fixture
def tile_queue(tile, monkeypatch):
    """Every product takes the tile, on so few groups that each makes several. They share the last."""

    def choose(product, device):
        return max(hopper_tiles.schedules([tile], product, device), key=lambda each: each.parts)

    monkeypatch.setattr(hopper_choice, "choose_schedule", choose)
    monkeypatch.setattr(hopper_choice, "faster_than", lambda usual, parts, *given: choose(*given))
    monkeypatch.setattr(hopper_tiles, "_FEWEST_TURNS", 1)
    # Plans are kept by the device's traits, so each tile gets its own.
    return hopper_queue(compute_units=14, max_group_size=1000 + TILES.index(tile))


def kernel_names(launches):
    return [each.kernel.name for each in launches if "CONSUMERS" in each.kernel.options]


@pytest.mark.parametrize("transposes", list(itertools.product((False, True), repeat=2)))
def test_every_tile_and_transpose(tile_queue, transposes, dtype, launches):
    for sizes, settings, copies in [
        ((392, 520, 648), {"guard": 64}, False),
        ((19, 520, 648), {"guard": 64, "lds": (648, 648, 520)}, False),
        ((8, 8, 8), {"guard": 64, "alpha": -2.0}, False),
        ((201, 267, 131), {"guard": 64, "lds": (272, 272, 272)}, False),
        ((201, 264, 131), {"guard": 64, "lds": (272, 272, 272), "alpha": 0.5, "beta": 2.0}, False),
        ((331, 270, 405), {"beta": -1.0}, True),
        ((136, 200, 264), {}, True),
        ((1, 1, 1), {}, True),
    ]:
        launches.clear()
        Batch(*sizes, 2, "row", *transposes, dtype=dtype, **settings).check(tile_queue, "hopper")
        assert kernel_names(launches) == ["copy_operands"] * copies + ["product"]


def test_what_an_earlier_launch_left_past_the_last_row_is_never_stored(tile_queue, dtype):
    poison = cla.to_device(tile_queue, np.full((2048, 2048), np.nan, dtype))
    matmul(poison, poison, variant="hopper")
    Batch(3, 520, 648, guard=64, dtype=dtype).check(tile_queue, "hopper")


@pytest.mark.parametrize("dtype", [BFLOAT16, np.float16, np.float32])
def test_stacks_and_views(dtype):
    queue = hopper_queue()
    for a_shape, b_shape, a_view, b_view in [
        ((3, 1, 72, 40), (1, 5, 40, 136), None, None),
        ((3, 1, 71, 41), (1, 5, 41, 37), None, None),
        ((3, 72, 5, 40), (3, 5, 40, 136), lambda a: a.swapaxes(1, 2), None),
        ((4, 72, 80), (80, 136), lambda a: a[::-1, ::-1, ::2], lambda b: b[::2, ::-1]),
        ((1, 64), (64, 1), lambda a: np.broadcast_to(a, (90, 64)), lambda b: np.broadcast_to(b, (64, 70))),
        ((200,), (200, 72), None, None),
        ((72, 200), (200,), None, None),
        ((2700, 64), (64, 2400), None, None),
    ]:
        for guard in (64, 37):
            check_matmul(queue, a_shape, b_shape, a_view, b_view, "hopper", dtype, guard)


def test_matrices_of_c_in_descending_order(tile_queue, dtype, launches):
    a, c = random_values((3, 72, 72), dtype), Guarded(tile_queue, np.zeros((3, 72, 72), dtype), 64)
    offsets, on_device = np.arange(3) * 72 * 72, cla.to_device(tile_queue, a)
    lists = [1] * 3, [0] * 3, 72, 72, 72, offsets, offsets, offsets[::-1]
    gemm_batched(tile_queue, 72, 72, 72, on_device, on_device, c.array, *lists, variant="strided")
    assert kernel_names(launches) == ["product"]
    wide = a.astype(float)
    assert_within_rounding(c.read()[::-1], wide @ wide, abs(wide) @ abs(wide), dtype)


def test_the_padding_of_a_line_is_never_summed():
    queue, padded = hopper_queue(), np.full((72, 72), np.nan, BFLOAT16)
    padded[:67, :67] = 1
    ones = cla.to_device(queue, padded)[:67, :67]
    for a, b in itertools.product((ones, ones.T), repeat=2):
        assert (matmul(a, b, variant="hopper").get() == 67).all()


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "none"])
def test_layers_with_their_bias_and_activation(tile_queue, activation, dtype, launches):
    for batch, widths in [(333, (136, 328, 72)), (19, (93, 271, 5))]:
        check_mlp(tile_queue, "hopper", (batch, widths[0]), widths, activation, dtype=dtype, guard=64)
    assert kernel_names(launches).count("product") == 4


def test_batch_reduce(tile_queue, dtype, launches):
    for descriptor, offsets in [
        (Descriptor(136, 72, 80, 80, 72, 72, 136 * 80, 80 * 72, 1, dtype, dtype), (0, 0, 0)),
        (Descriptor(136, 72, 80, 88, 72, 72, 8, 0, 0, dtype, dtype), (8, 16, 0)),
        (Descriptor(7, 93, 31, 34, 95, 98, 11, 17, -3, dtype, dtype, vnni=True), (1, 2, 3)),
    ]:
        for batch in (0, 1, 5):
            check_brgemm(tile_queue, descriptor, batch, "hopper", offsets, guard=64)
    assert kernel_names(launches).count("product") == 9
