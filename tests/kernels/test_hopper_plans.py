"""When the Hopper forms are chosen, and what runs in their place. These tests need no GPU."""

import dataclasses
import warnings

import ml_dtypes
import numpy as np
import pytest

from calibration.hopper_attention import seeded_problems
from calibration.hopper_products import shapes_for
from calibration.tile_sweep import Shape
from kernelgate.kernels import OPERATIONS
from kernelgate.kernels.brgemm.cache import KernelCache, Request
from kernelgate.kernels.dot_attention import hopper_tiles as attention_tiles
from kernelgate.kernels.dot_attention.hopper_launches import OnHopper
from kernelgate.kernels.dot_attention.problem import Operand
from kernelgate.kernels.gemm import hopper_choice, hopper_tiles
from kernelgate.kernels.mlp.problem import Network
from kernelgate.planning import UnsupportedError
from kernelgate.runtime.launcher import TICKET_COUNTERS, launcher_for
from kernelgate.runtime.ptx import HopperBuildError
from tests.support.checks import check_attention, check_mlp
from tests.support.devices import AMPERE, HOPPER, is_stand_in, quick_queue
from tests.support.products import Batch

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
LARGE = Shape(1, 4096, 4096, 4096).product(BFLOAT16)


def is_on_hopper(product, variant="auto", device=HOPPER):
    return OPERATIONS["gemm"].plan(variant, product, device).launches.hopper is not None


def test_only_large_products_on_hopper_take_its_form():
    assert is_on_hopper(LARGE)
    assert is_on_hopper(Shape(1, 4096, 4096, 4096).product(np.dtype("float32")))
    assert not is_on_hopper(LARGE, device=AMPERE)
    assert not is_on_hopper(Shape(4096, 16, 16, 16).product(BFLOAT16))
    assert not is_on_hopper(Shape(1, 4096, 4096, 4096).product(np.dtype("float64")))
    others = set(OPERATIONS["gemm"].variants) - {"auto", "hopper", "loop", "strided"}
    assert not any(is_on_hopper(LARGE, variant) for variant in others)


@pytest.mark.parametrize(
    ("product", "device", "words"),
    [
        (LARGE, AMPERE, "an NVIDIA Hopper GPU, with driver 580"),
        (
            Shape(1, 9, 9, 9).product(np.dtype("float64")),
            HOPPER,
            "float32 or bfloat16 or float16, not float64",
        ),
        (LARGE._replace(is_listed=True), HOPPER, "evenly spaced matrices"),
        (LARGE._replace(k=0), HOPPER, "sizes, and a count of tiles, from 1"),
    ],
)
def test_the_named_variant_says_what_it_needs(product, device, words):
    with pytest.raises(UnsupportedError, match=f"variant 'hopper' needs {words}"):
        OPERATIONS["gemm"].plan("hopper", product, device)


def test_brgemm_and_the_mlp_have_both_variants(one_queue):
    kernels, small = KernelCache(one_queue.context), Shape(1, 8, 8, 8).product(BFLOAT16)
    indexes = [kernels.dispatch(Request(product, b"", HOPPER)) for product in (small, LARGE)]
    for variant, expected in {"auto": [False, True], "ampere": [False] * 2, "hopper": [True] * 2}.items():
        lookup = OPERATIONS["brgemm"].plan(variant, kernels, HOPPER)
        assert [lookup(index).launches.hopper is not None for index in indexes] == expected
    network = Network(4, (8, 8, 8), 8, BFLOAT16, (True, True), "relu")
    layers = OPERATIONS["mlp"].plan("hopper", network, HOPPER)
    assert [step.request.plan().steps for (step,) in layers] == [(), ()]
    with pytest.raises(UnsupportedError, match="variant 'hopper' needs an NVIDIA Hopper GPU"):
        check_mlp(one_queue, "hopper", (4, 8), (8, 8, 8))


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype("float32")])
def test_a_schedule_takes_each_tile_once_within_the_queues_counters(dtype):
    for product in (shape.product(dtype) for shape in shapes_for(dtype.name, seed=5)):
        for each in hopper_tiles.schedules(hopper_choice.tiles_for(product), product, HOPPER):
            assert each.whole_tiles + each.shared_tiles == each.tile.count(product)
            assert each.shared_tiles * each.parts <= HOPPER.compute_units
            assert each.shared_tiles * each.tile.consumers * 4 <= TICKET_COUNTERS


def test_every_part_of_attentions_keys_has_some():
    for problem in seeded_problems(5):
        for tile, parts in attention_tiles.choices(problem, HOPPER):
            assert (
                (parts - 1) * tile.part_keys(problem, parts)
                < problem.keys
                <= parts * tile.part_keys(problem, parts)
            )


def test_attention_keeps_the_other_form_for_masks_odd_rows_and_a_callers_own_tasks():
    problem = next(each for each in seeded_problems(5) if each.m > 1000)._replace(
        kernel_m=128, keeps_tasks=False
    )
    assert isinstance(OPERATIONS["attention"].plan("auto", problem, HOPPER), OnHopper)
    for change in (
        {"keeps_tasks": True},
        {"mask": Operand(0, 1, problem.q.batch)},
        {"k": problem.k._replace(row=problem.k.row + 4)},
        {"v": problem.v._replace(row=-problem.v.row)},
        {"q": problem.q._replace(column=2)},
        {"value_width": 36},
        {"dtype": np.dtype("float32")},
    ):
        assert not isinstance(
            OPERATIONS["attention"].plan("auto", problem._replace(**change), HOPPER), OnHopper
        )


@pytest.mark.variation
@pytest.mark.parametrize(
    "check",
    [
        lambda queue, variant: Batch(256, 256, 256, guard=64).check(queue, variant),
        lambda queue, variant: check_attention(
            queue, (1, 2, 37, 77, 40, 40), BFLOAT16, guard=64, variant=variant
        ),
    ],
    ids=["product", "attention"],
)
def test_a_failed_build_falls_back_with_one_warning(check):
    """A CPU that is taken for a Hopper GPU really cannot build its kernels."""
    with quick_queue("any:gpu", max_group_size=32) as queue:
        if not is_stand_in(queue):
            pytest.skip("this needs a CPU that stands in for a GPU")
        launcher = launcher_for(queue)
        launcher.traits = dataclasses.replace(launcher.traits, has_wgmma=True)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            check(queue, "auto")
            check(queue, "auto")
        (warning,) = (str(each.message) for each in caught if each.category is RuntimeWarning)
        assert warning.startswith("slower kernels will run, as this driver does not build the Hopper kernels")
        with pytest.raises(HopperBuildError):
            check(queue, "hopper")
