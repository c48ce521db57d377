"""Causal attention, boolean masks and grouped heads, in every form."""

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import attention
from tests.support.checks import attention_reference, check_attention, random_values
from tests.support.devices import quick_queue
from tests.support.sampling import sample

# One width of v, since a GPU has a program for each.
WIDTHS = (40, 40)
every_variant = sample("variant", ["auto", "unfused", "pack_once"], kept=2)
variants_and_sizes = sample(
    ("variant", "dtype"),
    [("auto", np.float32), ("unfused", np.float32), ("pack_once", np.float32), ("auto", ml_dtypes.bfloat16)],
    kept=2,
)


def keeps(shape, share=0.7):
    return np.asarray(np.random.default_rng(0).random(shape) < share)


@variants_and_sizes
def test_query_i_sees_keys_0_to_i(product_queue, variant, dtype):
    for m, keys in [(197, 197), (70, 200), (300, 67), (1, 9), (5, 5), (3, 0)]:
        for split in ("auto", 5, 150):
            shape = (1, 2, m, keys, *WIDTHS)
            check_attention(product_queue, shape, dtype, is_causal=True, variant=variant, split=split)


@every_variant
def test_a_mask_may_join_causality(product_queue, variant):
    for mask in (random_values((131,), float), keeps((2, 1, 1, 131)), keeps((140, 131))):
        check_attention(product_queue, (2, 2, 140, 131, *WIDTHS), mask=mask, is_causal=True, variant=variant)


def test_causal_attention_never_reads_the_keys_past_a_tasks_last_row(product_queue):
    q, k, v = (random_values((1, 1, 256, 40), np.float32, seed) for seed in range(3))
    expected = attention_reference(q, k, v, is_causal=True)[:, :, :128]
    k[:, :, 128:] = v[:, :, 128:] = np.nan
    result = attention(*(cla.to_device(product_queue, each) for each in (q, k, v)), is_causal=True, split=32)
    np.testing.assert_allclose(result.get()[:, :, :128], expected, atol=1e-5)


@sample("dtype", [np.float32, ml_dtypes.bfloat16])
def test_groups_share_the_keys_of_causal_rows(dtype, launches):
    with quick_queue("any:gpu", max_group_size=32, compute_units=1000) as queue:
        check_attention(queue, (1, 1, 1100, 1100, *WIDTHS), dtype, is_causal=True, split=16)
    assert [each.kernel.name for each in launches] == ["attention", "join"]


@variants_and_sizes
def test_a_boolean_mask_keeps_where_it_is_true(product_queue, variant, dtype):
    window = abs(np.arange(200) - 3 * np.arange(70)[:, None] - 40) < 30
    masks = [keeps(shape) for shape in [(), (200,), (70, 1), (2, 1, 1, 200), (2, 3, 70, 200)]]
    for mask in (*masks, window, keeps((70, 200), 0.01)):
        for guard in (64, 37):
            check_attention(
                product_queue, (2, 3, 70, 200, *WIDTHS), dtype, mask, guard=guard, variant=variant
            )
    check_attention(product_queue, (1, 2, 3, 77, *WIDTHS), dtype, keeps((3, 77)), variant=variant)


def test_a_boolean_mask_may_be_any_view(product_queue):
    q, k = random_values((1, 1, 37, 40), np.float32), random_values((1, 1, 77, 40), np.float32)
    mask, on_device = keeps((77, 74)), lambda values: cla.to_device(product_queue, values)
    result = attention(on_device(q), on_device(k), on_device(k), on_device(mask).T[::-2])
    np.testing.assert_allclose(result.get(), attention_reference(q, k, k, mask.T[::-2]), atol=1e-5)


@every_variant
@pytest.mark.parametrize("m", [1, 3, 37])
def test_neighbouring_heads_share_their_keys(product_queue, variant, m):
    for options in (
        {},
        {"view": lambda array: array.swapaxes(1, 2)},
        {"is_causal": True},
        {"mask": keeps((2, 1, 1, 77))},
        {"mask": random_values((12, m, 77), float)},
        {"mask": random_values((m, 77), float)},
    ):
        check_attention(product_queue, (2, 12, m, 77, *WIDTHS), key_heads=3, variant=variant, **options)


def test_k_and_v_may_have_different_counts_of_heads(product_queue):
    for k_heads, v_heads in ((6, 2), (1, 4), (12, 3)):
        shapes = [(2, 12, 5, 40), (2, k_heads, 11, 40), (1, v_heads, 11, 40)]
        values = [random_values(shape, np.float32, seed) for seed, shape in enumerate(shapes)]
        result = attention(*(cla.to_device(product_queue, each) for each in values))
        np.testing.assert_allclose(result.get(), attention_reference(*values), atol=1e-5)


def test_a_decoding_step_reads_each_key_head_in_one_task(one_queue, launches):
    check_attention(one_queue, (32, 8, 1, 77, *WIDTHS), key_heads=2)
    assert [each.groups for each in launches] == [32 * 2]
