import contextlib
import dataclasses
import math

import ml_dtypes
import numpy as np
import pyopencl.array as cla
import pytest

from kernelgate.kernels import OPERATIONS, attention
from kernelgate.kernels.dot_attention import gpu_tiles
from kernelgate.kernels.dot_attention.choice import kernels_for_any_size
from kernelgate.kernels.dot_attention.problem import Attention, Operand
from kernelgate.planning import SPLIT_M, split_m
from kernelgate.runtime import release_memory
from kernelgate.runtime.launcher import launcher_for
from tests.support.checks import attention_reference, check_attention, random_values
from tests.support.devices import AMPERE, FORMS, TARGETS, general_variants, queue_for, quick_queue
from tests.support.guarded import Guarded
from tests.support.sampling import sample, variation

VARIANTS = general_variants("attention")
# One width of v, since a GPU has a program for each.
SHAPES = [(2, 3, 37, 77, 40, 40), (1, 1, 197, 131, 7, 33), (1, 2, 1, 1, 1, 39), (1, 1, 70, 200, 64, 40)]


def transposed(array):
    return array.swapaxes(2, 3)


def tokens_first(array):
    return array.swapaxes(1, 2)


def on(queue, *values):
    return [cla.to_device(queue, np.asarray(each, np.float32)) for each in values]


@sample("variant", sorted(VARIANTS, key=lambda name: name != "auto"))
def test_every_variant(product_queue, variant):
    for shape in SHAPES:
        for guard, view in ((64, tokens_first), (37, transposed)):
            check_attention(product_queue, shape, guard=guard, view=view, variant=variant)
        check_attention(
            product_queue, shape, mask=random_values(shape[2:4], float), variant=variant, scale=0.1
        )


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("target", TARGETS)
def test_every_runtime_and_dtype(target, dtype):
    """A stand-in takes up to 40 s to optimise one dtype's programs, so only one does, for float32."""
    mask = random_values((131,), float)
    is_optimised = (target, dtype) == ("system:gpu", np.float32)
    with contextlib.nullcontext(queue_for(target)) if is_optimised else quick_queue(target) as queue:
        for variant in ("auto", "pack_once"):
            check_attention(queue, SHAPES[0], dtype, guard=64, variant=variant, split=64)
            check_attention(queue, SHAPES[1], dtype, mask, transposed, variant=variant, split=64)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("widths", "rows"), [((256, 256), 128), ((80, 80), 128), ((18, 1), 32), ((160, 136), 16)]
)
def test_every_height_and_width(dtype, widths, rows):
    for form in FORMS:
        with quick_queue(form) as queue:
            for guard, mask in ((64, None), (37, random_values((2, 1, 300, 90), float))):
                check_attention(queue, (2, 1, 300, 90, *widths), dtype, mask, guard=guard, split=rows)
            check_attention(queue, (1, 1, 300, 90, *widths), dtype, split="none")


@pytest.mark.parametrize("shape", [(), (77,), (37, 1), (2, 1, 1, 77), (3, 37, 77), (2, 3, 37, 77)])
def test_masks_broadcast(product_queue, shape):
    check_attention(product_queue, SHAPES[0], mask=random_values(shape, float))


@pytest.mark.parametrize("variant", ["auto", "unfused"])
@pytest.mark.parametrize("excluded", [-np.inf, np.finfo(np.float32).min])
def test_whole_blocks_and_rows_may_be_excluded(product_queue, variant, excluded):
    """Minus infinity everywhere gives zeros. The least float swallows the scores, and gives the mean."""
    mask = np.where(np.arange(200) >= 3 * np.arange(70)[:, None], 0, excluded)
    check_attention(product_queue, SHAPES[3], mask=mask, variant=variant)


@sample("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("order", ["C", "F"])
def test_one_key_keeps_its_block_from_being_skipped(product_queue, dtype, order):
    for place in ((0, 63), (69, 64), (31, 133), (32, 202), (5, 199), (40, 1)):
        alone = np.full((70, 203), -np.inf, order=order)
        alone[place] = 0
        q, k, v = (random_values((1, 1, rows, 40), dtype, seed) for seed, rows in enumerate((70, 203, 203)))
        expected = np.zeros(q.shape)
        expected[0, 0, place[0]] = v[0, 0, place[1]]
        arrays = (cla.to_device(product_queue, each) for each in (q, k, v, alone.astype(dtype)))
        np.testing.assert_allclose(attention(*arrays).get().astype(float), expected, rtol=1e-6)


@sample("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("order", [1, -1])
def test_scores_far_past_the_exponentials_range(product_queue, dtype, order):
    k = np.zeros((1, 1, 200, 40), dtype)
    k[..., 0] = (np.arange(200) * 64 - 6400)[::order]
    q, v = np.ones((1, 1, 3, 40), dtype), random_values(k.shape, dtype)
    result = attention(*(cla.to_device(product_queue, each) for each in (q, k, v))).get().astype(float)
    np.testing.assert_allclose(
        result, attention_reference(q, k, v), atol=3 * float(ml_dtypes.finfo(dtype).eps) + 1e-6
    )


@sample("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("rows", [1, 6])
def test_few_queries(one_queue, dtype, rows):
    later_keys = np.where(np.arange(203) >= 41 * np.arange(6 - rows, 6)[:, None], 0, -np.inf)
    for mask in (None, later_keys, random_values((3, 1, 203), float)):
        check_attention(one_queue, (2, 3, rows, 203, 256, 24), dtype, mask, guard=37)
    for keys in (0, 1, 64):
        check_attention(one_queue, (1, 2, rows, keys, 8, 256), dtype)


def test_a_gpu_never_reads_the_excluded_keys_at_either_end():
    q, k, v = (random_values((1, 2, rows, 40), float, seed) for seed, rows in enumerate((9, 300, 300)))
    mask = np.where(abs(np.arange(300) - 150 - np.arange(9)[:, None]) < 40, 0, -np.inf)
    expected = attention_reference(q, k, v, mask)
    for each in (k, v):
        each[:, :, np.isinf(mask).all(axis=0)] = np.nan
    with quick_queue("any:gpu", max_group_size=32) as queue:
        np.testing.assert_allclose(attention(*on(queue, q, k, v, mask)).get(), expected, atol=1e-5)


@sample("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_gpus_groups_share_many_keys(dtype, launches):
    keys = np.arange(4100)
    # Among these rows, the whole of some parts is excluded, and of all.
    window = np.where((keys >= 900 * np.arange(6)[:, None]) & (keys != 2000), 0, -np.inf)
    least = np.full(len(keys), float(ml_dtypes.finfo(dtype).min) if dtype == np.float32 else -8.0)
    with quick_queue("any:gpu", max_group_size=32, compute_units=132) as queue:
        for mask in (None, window, window[3], least):
            check_attention(queue, (1, 2, 6, len(keys), 40, 33), dtype, mask, guard=37)
        check_attention(queue, (1, 2, 37, len(keys), 40, 40), dtype, split=16, scale=0.3)
    assert [each.kernel.name for each in launches] == ["attention", "join"] * 5


def test_every_task_of_many_masked_matrices_is_taken(product_queue):
    causal = np.where(np.tri(37, 40), 0, -np.inf)
    check_attention(product_queue, (5, 7, 37, 40, 40, 40), mask=causal, split=16)


def test_an_infinite_last_value_stays_infinite(one_queue):
    q, k = np.ones((1, 1, 1, 8)), np.ones((1, 1, 5, 8))
    v = np.where(np.arange(5)[:, None] == 4, np.inf, k)
    assert attention(*on(one_queue, q, k, v)).get().ravel().tolist() == [np.inf] * 8


@pytest.mark.parametrize("rows", [3, 20])
def test_nan_reaches_only_its_own_row(product_queue, rows):
    q, k = random_values((1, 1, rows, 40), float), random_values((1, 1, 70, 40), float)
    q[0, 0, -3, 3] = np.nan
    is_nan = np.isnan(attention(*on(product_queue, q, k, k)).get()[0, 0])
    assert is_nan[-3].all()
    assert is_nan.sum() == 40


def test_heads_may_share_keys(product_queue):
    q, k, v = (random_values(shape, float) for shape in [(2, 3, 9, 40), (2, 1, 11, 40), (1, 3, 11, 40)])
    for variant in VARIANTS:
        result = attention(*on(product_queue, q, k, v), variant=variant).get()
        np.testing.assert_allclose(result, attention_reference(q, k, v), atol=1e-5)


def test_empty_sizes(product_queue):
    for variant in VARIANTS:
        check_attention(product_queue, (1, 2, 5, 0, 40, 40), variant=variant)
    check_attention(product_queue, (1, 2, 0, 5, 40, 40))
    check_attention(product_queue, (0, 2, 5, 5, 40, 40))


@pytest.mark.parametrize("split", SPLIT_M.variants)
def test_the_split_decides_the_launched_work(product_queue, split, launches):
    check_attention(product_queue, (1, 2, 4225, 3, 40, 40), split=split)
    device = launcher_for(product_queue).traits
    batch_m, kernel_m = split_m(2, 4225, device.compute_units, variant=split) or (1, 4225)
    if device.kind == "gpu" and kernel_m == 128:
        batch_m = math.ceil(4225 / 64)
    assert [each.groups for each in launches] == [2 * batch_m]


def test_memory_is_linear_in_the_tokens():
    queue = queue_for(FORMS[0])
    (x,) = on(queue, random_values((1, 1, 2048, 8), float))
    for variant, least, most in (("auto", 1, 1), ("pack_once", 3, 3), ("unfused", 256, 300)):
        attention(x, x, x, variant=variant).finish()
        assert least <= launcher_for(queue).pool.managed_bytes // x.nbytes <= most
        release_memory(queue)


def problem(dtype, width, value_width=None, kernel_m=64):
    rows = Operand(width, 1, ())
    return Attention(
        np.dtype(dtype), 4096, 4096, width, value_width or width, 1, (), kernel_m, rows, rows, rows
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_every_width_has_a_tile_on_any_gpu(dtype):
    least = dataclasses.replace(AMPERE, local_bytes=32 << 10, max_group_size=64, has_tensor_cores=False)
    for width in range(1, 257):
        assert gpu_tiles.choose_tile(problem(dtype, width), least).group_size <= 64
        for rows in (16, 32, 64):
            tile = gpu_tiles.choose_tile(problem(dtype, width, kernel_m=rows), AMPERE)
            assert (tile.rows, tile.uses_tensor_cores) == (rows, dtype == np.float16)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_keys_are_shared_only_to_fill_the_device(dtype):
    def planned(matrices, m, keys, kernel_m=64, variant="auto"):
        asked = problem(dtype, 64, kernel_m=min(m, kernel_m))._replace(m=m, keys=keys, batch=(matrices,))
        return OPERATIONS["attention"].plan(variant, asked, AMPERE)

    assert planned(8, 1, 8192).launch.groups >= AMPERE.compute_units / 2
    assert planned(8, 1, 8192, variant="pack_each").join is None
    assert planned(8, 1, 64).join is None
    assert planned(4096, 1024, 1024).join is None
    assert planned(1, 4096, 8192, kernel_m=4096).join is None
    sizes = 2 ** np.random.default_rng(0).uniform(0, (9, 13, 17), (500, 3))
    most = max(planned(*map(int, each), kernel_m=128).partial_bytes for each in sizes)
    assert 0 < most <= 64 << 20


@pytest.mark.parametrize(
    ("variant", "dtype", "width", "is_causal", "rows"),
    [
        ("auto", np.float16, 64, False, 128),
        ("auto", np.float16, 64, True, 64),
        ("auto", np.float32, 64, False, 32),
        ("auto", np.float32, 64, True, 32),
        ("auto", np.float32, 80, False, 64),
        ("portable", np.float16, 64, False, 32),
        ("pack_each", np.float32, 64, True, 128),
    ],
)
def test_groups_share_the_rows_of_the_highest_task(variant, dtype, width, is_causal, rows):
    mask = Operand(4096, 1, (0,)) if is_causal else None
    asked = problem(dtype, width, kernel_m=128)._replace(batch=(100,), mask=mask)
    assert OPERATIONS["attention"].plan(variant, asked, AMPERE).launch.groups == 100 * 4096 // rows


def free_problem(matrices, m, keys, width, **others):
    rows = Operand(width, 1, (max(m, keys) * width,))
    asked = Attention(np.dtype("f4"), m, keys, width, width, 1, (matrices,), min(m, 64), rows, rows, rows)
    return asked._replace(**{"keeps_tasks": False, **others})


@pytest.mark.parametrize(
    ("asked", "rows", "item_rows"),
    [
        (free_problem(8, 49, 49, 16), 16, 2),
        (free_problem(8, 49, 49, 16, keeps_tasks=True), 64, 4),
        (free_problem(8, 49, 49, 128), 64, 4),
        (free_problem(8, 1024, 1024, 80), 64, 8),
        (free_problem(8, 1024, 1024, 80, keeps_tasks=True), 64, 4),
        (free_problem(8, 1024, 1024, 80, is_causal=True), 64, 4),
        (free_problem(8, 1024, 1024, 64), 64, 4),
        (free_problem(8, 1024, 1024, 120), 64, 4),
        (free_problem(800, 1, 1024, 80), 16, 2),
        (free_problem(44, 104, 26, 128, kernel_m=104), 64, 4),
    ],
)
def test_a_free_call_gets_the_tile_for_its_size(asked, rows, item_rows):
    plan = OPERATIONS["attention"].plan("auto", asked, AMPERE)
    assert {f"-DROWS={rows}", f"-DITEM_ROWS={item_rows}"} <= set(plan.launch.kernel.options.split())
    assert plan.launch.groups % (asked.matrices * math.ceil(asked.m / rows)) == 0
    assert plan.launch.kernel in kernels_for_any_size(asked._replace(m=1, keys=1, kernel_m=1), AMPERE)


def test_the_longest_causal_task_is_shared_if_it_would_finish_alone():
    def is_shared(matrices, tokens):
        asked = free_problem(matrices, tokens, tokens, 128, is_causal=True)
        return OPERATIONS["attention"].plan("auto", asked, AMPERE).join is not None

    assert is_shared(3, 5419)
    assert not is_shared(300, 1024)
    assert not is_shared(3, 64)


@pytest.mark.parametrize("tile", [gpu_tiles.LOW_TILE, variation(gpu_tiles.DENSE_TILE)])
def test_the_special_tiles_are_right(tile):
    name = f"gpu_tiling(rows={tile.rows}, item_rows={tile.item_rows}, keys=64, depth={tile.depth}, parts=2)"
    check_attention(queue_for("any:gpu"), (1, 2, 93, 197, 72, 80), variant=name)


def test_the_portable_variant_has_no_ptx():
    plan = OPERATIONS["attention"].plan
    assert (
        "-DCOPIES_ASYNCHRONOUSLY=0" in plan("portable", problem(np.float16, 40), AMPERE).launch.kernel.options
    )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": (2, 5, 8)}, ValueError, r"q must have shape \[batch, heads"),
        ({"k": (1, 2, 7, 9)}, ValueError, "k has width 9, but q has 8"),
        (
            {"k": (1, 3, 7, 8)},
            ValueError,
            r"heads of k, of shape \(1, 3, 7, 8\), must divide .*\(1, 2, 5, 8\)",
        ),
        ({"v": (1, 0, 7, 8)}, ValueError, "heads of v"),
        ({"v": (3, 2, 7, 8)}, ValueError, r"v of shape \(3, 2, 7, 8\) must have a batch of 1"),
        (
            {"q": (1, 6, 5, 8), "v": (1, 3, 7, 8)},
            ValueError,
            "the heads of one must divide those of the other",
        ),
        ({"is_causal": 1}, TypeError, "is_causal must be True or False"),
        ({"v": (1, 2, 6, 8)}, ValueError, "v has 6 tokens, but k has 7"),
        ({"v": (1, 2, 7, 257)}, ValueError, "v must have a width from 1 to 256"),
        ({"mask": (7, 5)}, ValueError, "mask of shape"),
        ({"mask": (2, 2, 5, 7)}, ValueError, "mask of shape"),
        ({"mask": np.ones((5, 7), "u1")}, TypeError, "mask has dtype uint8.*or bool"),
        ({"q": np.ones((1, 2, 5, 8))}, TypeError, "q has dtype float64"),
        ({"v": [1.0]}, TypeError, "v must be a pyopencl array"),
        ({"scale": -1}, ValueError, "scale must be from"),
        ({"scale": "1"}, TypeError, "scale must be a number"),
        ({"split": "best"}, ValueError, "split must be one of none, legacy"),
        ({"scale": True}, TypeError, "scale must be a number"),
        ({"scale": 10**400}, ValueError, "scale must be from"),
        ({"split": None}, ValueError, "split must be one of none, legacy"),
        ({"variant": ["auto"]}, ValueError, "variant must be one of unfused"),
        ({"split": 0}, ValueError, "split must be from 1"),
        ({"variant": "flash"}, ValueError, "variant must be one of unfused"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(one_queue, change, error, message):
    def argument(value):
        value = np.ones(value, np.float32) if isinstance(value, tuple) else value
        return cla.to_device(one_queue, value) if isinstance(value, np.ndarray) else value

    out = Guarded(one_queue, np.zeros((1, 2, 5, 8), np.float32))
    given = {"q": (1, 2, 5, 8), "k": (1, 2, 7, 8), "v": (1, 2, 7, 8), **change}
    with pytest.raises(error, match=message):
        attention(**{name: argument(value) for name, value in given.items()}, out=out.array)
    assert out.is_untouched()
