"""The Hopper form of attention. Tests that run it skip on other devices."""

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import attention
from kernelgate.kernels.dot_attention import hopper_tiles
from tests.support.checks import attention_reference, check_attention, random_values
from tests.support.devices import hopper_queue

BFLOAT16 = ml_dtypes.bfloat16
WIDTHS = [(8, 8), (40, 40), (64, 64), (80, 80), (128, 128), (192, 128), (72, 136), (256, 256)]


@pytest.mark.parametrize(
    ("widths", "consumers"),
    [(widths, count) for widths in WIDTHS for count in (1, 2, 3) if count < 3 or max(widths) <= 64],
    ids=str,
)
def test_every_tile_and_width(widths, consumers, monkeypatch, launches):
    def choose(problem, device):
        own = [each for each in hopper_tiles.choices(problem, device) if each[0].consumers == consumers]
        return own[-1]

    monkeypatch.setattr(hopper_tiles, "choose_tile", choose)
    # Plans are kept by the device's traits, so each tile gets its own. A group takes several jobs.
    queue = hopper_queue(compute_units=5, max_group_size=1000 + consumers)
    for sizes, options in [
        ((2, 3, 300, 517), {}),
        ((2, 4, 517, 517), {"is_causal": True, "key_heads": 2, "view": lambda array: array.swapaxes(1, 2)}),
        ((1, 3, 401, 130), {"is_causal": True}),
        ((1, 3, 130, 401), {"is_causal": True, "scale": 0.05}),
        ((2, 8, 1, 1100), {"key_heads": 2}),
        ((1, 2, 70, 1100), {}),
        ((1, 1, 1, 1), {}),
    ]:
        check_attention(queue, (*sizes, *widths), BFLOAT16, guard=64, variant="hopper", **options)
    assert "join" in [each.kernel.name for each in launches]


@pytest.mark.parametrize("widths", [(64, 64), (128, 128), (40, 256)], ids=str)
def test_a_decoding_step_shares_its_keys_in_one_launch(widths, launches):
    for _ in range(3):  # Each call must leave the counters at 0.
        check_attention(hopper_queue(), (2, 12, 1, 7001, *widths), BFLOAT16, guard=64, key_heads=3)
    assert [(each.kernel.name, each.groups > 6) for each in launches] == [("attention", True)] * 3


@pytest.mark.parametrize("dtype", [BFLOAT16, np.float16])
@pytest.mark.parametrize("is_causal", [False, True])
def test_long_rows_on_the_whole_device(dtype, is_causal):
    check_attention(
        hopper_queue(), (1, 12, 1500, 1500, 64, 64), dtype, guard=64, variant="hopper", is_causal=is_causal
    )


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("size", [1.0, 64.0, 2.0**40])
def test_scores_far_past_the_exponentials_range(order, size):
    queue, k = hopper_queue(), np.zeros((1, 1, 500, 64), BFLOAT16)
    k[..., 0] = ((np.arange(500) - 300) * size)[::order]
    q, v = np.ones((1, 1, 3, 64), BFLOAT16), random_values(k.shape, BFLOAT16)
    q[0, 0, 1] = -1
    result = attention(*(cla.to_device(queue, each) for each in (q, k, v)), variant="hopper")
    np.testing.assert_allclose(result.get().astype(float), attention_reference(q, k, v), atol=0.02)


def test_nan_reaches_only_its_own_row():
    queue = hopper_queue()
    q, k = random_values((1, 1, 90, 64), BFLOAT16), random_values((1, 1, 300, 64), BFLOAT16)
    q[0, 0, 70, 3] = np.nan
    result = attention(*(cla.to_device(queue, each) for each in (q, k, k)), variant="hopper")
    assert np.argwhere(np.isnan(result.get()[0, 0]).any(axis=1)).tolist() == [[70]]


def test_auto_takes_another_form_for_arrays_that_start_off_16_bytes(launches):
    for guard in (64, 37):
        check_attention(hopper_queue(), (1, 8, 1024, 1024, 64, 64), BFLOAT16, guard=guard)
    forms = ["CONSUMERS" in each.kernel.options for each in launches if each.kernel.name == "attention"]
    assert forms == [True, False]
