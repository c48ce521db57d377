"""The GPU's tiles, and the choice among them."""

import dataclasses
import itertools

import ml_dtypes
import numpy as np
import pytest

from calibration.tile_sweep import Shape
from kernelgate.kernels import OPERATIONS
from kernelgate.kernels.gemm import geometry, gpu_choice, launches
from kernelgate.planning import UnsupportedError
from kernelgate.runtime import record_launches
from kernelgate.runtime.launcher import launcher_for
from tests.support.devices import AMPERE, FORMS, is_stand_in, quick_queue
from tests.support.products import Batch


def product(matrices, m, n, k, dtype=np.float32):
    return Shape(matrices, m, n, k).product(np.dtype(dtype))


def seeded_products(dtype, count=1500):
    sizes = 2 ** np.random.default_rng(0).uniform(0, (8, 13, 13, 14), (count, 4))
    return [product(*map(int, row), dtype) for row in sizes]


@pytest.mark.sweep
@pytest.mark.parametrize("tile", gpu_choice.TILES, ids=lambda tile: "-".join(map(str, tile)))
def test_every_tile_alone_and_sharing_k(tile, monkeypatch):
    # Plans are kept by the device's traits, so each tile gets its own.
    with quick_queue(FORMS[-1], compute_units=1000 + list(gpu_choice.TILES).index(tile)) as queue:
        if tile.uses_tensor_cores and not launcher_for(queue).traits.has_tensor_cores:
            pytest.skip("this needs NVIDIA's tensor cores")
        monkeypatch.setattr(gpu_choice, "choose_tile", lambda product, *_: (tile, 1 + 2 * (product.k > 300)))
        dtype = ml_dtypes.bfloat16 if tile.uses_tensor_cores else np.float32
        forms = [(False, False), (True, True), (False, True), (True, False)]
        for transposes, (m, n, k, guard) in itertools.product(
            forms[:2] if is_stand_in(queue) else forms, [(136, 200, 264, 64), (131, 70, 405, 37)]
        ):
            with record_launches(queue) as events:
                Batch(m, n, k, 2, "row", *transposes, beta=guard % 2 * 2.0, dtype=dtype, guard=guard).check(
                    queue
                )
            assert len(events) == 1 + (k > 300)


@pytest.mark.sweep
@pytest.mark.parametrize("tile", [tile for tile in gpu_choice.TILES if not tile.uses_tensor_cores], ids=str)
def test_float64_on_tensor_cores(tile, monkeypatch):
    with quick_queue(FORMS[-1], compute_units=2000 + list(gpu_choice.TILES).index(tile)) as queue:
        device = launcher_for(queue).traits
        if not (device.has_tensor_cores and tile.fits(product(1, 64, 64, 64, np.float64), device)):
            pytest.skip("this needs NVIDIA's tensor cores, and room for the tile")
        monkeypatch.setattr(gpu_choice, "choose_tile", lambda product, *_: (tile, 1 + 2 * (product.k > 300)))
        for transposes in itertools.product((False, True), repeat=2):
            for m, n, k, guard in ((136, 200, 264, 64), (131, 70, 405, 37)):
                Batch(m, n, k, 2, "row", *transposes, beta=2.0, dtype=np.float64, guard=guard).check(queue)


@pytest.mark.parametrize(("variant", "source"), [("auto", "gpu_doubles.cl"), ("portable", "gpu_portable.cl")])
def test_only_the_portable_variant_keeps_float64_off_the_tensor_cores(variant, source):
    plan = OPERATIONS["gemm"].plan(variant, product(64, 128, 128, 128, np.float64), AMPERE)
    assert source in [each.name for each in plan.launches.steps[0].kernel.sources]


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_scratch_never_outgrows_the_operands(dtype):
    shares = [
        launches.plan_launches(each, AMPERE).scratch_bytes / each.operand_bytes
        for each in seeded_products(dtype)
    ]
    assert 0 < max(shares) <= 1


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_small_batch_fills_the_device(dtype):
    for m, n, k in [(32, 4096, 4096), (1, 1024, 8192), (128, 1024, 1024)]:
        assert launches.plan_launches(product(1, m, n, k, dtype), AMPERE).steps[0].groups >= 128


def test_every_tile_is_chosen_and_only_16_bit_floats_reach_the_tensor_cores():
    chosen = set()
    for dtype in (np.float32, np.float16, np.float64):
        tiles = {gpu_choice.choose_tile(each, AMPERE, launches.HEIGHTS)[0] for each in seeded_products(dtype)}
        assert {tile.uses_tensor_cores for tile in tiles} == {dtype == np.float16}
        chosen |= tiles
    assert chosen == gpu_choice.TILES.keys()


def test_the_portable_variant_has_no_ptx():
    for variant, flag in (("auto", 1), ("portable", 0)):
        (step,) = OPERATIONS["gemm"].plan(variant, product(9, 64, 64, 64, np.float16), AMPERE).launches.steps
        assert {f"-DUSES_TENSOR_CORES={flag}", f"-DCOPIES_ASYNCHRONOUSLY={flag}"} <= set(
            step.kernel.options.split()
        )


def test_every_dtype_fits_the_least_that_opencl_promises():
    least = dataclasses.replace(AMPERE, local_bytes=32 << 10, max_group_size=64, has_tensor_cores=False)
    assert launches.plan_launches(product(1, 99, 99, 99, np.complex128), least).steps[0].group_size <= 64
    with pytest.raises(UnsupportedError, match="no tile of 128 rows of complex128"):
        OPERATIONS["gemm"].plan("tile_128", product(1, 99, 99, 99, np.complex128), least)


def test_sizes_past_32_bit_counts_are_refused():
    for sizes, message in (((2**31, 1, 1, 1), "work-groups"), ((2**10, 1, 1, 2**32), "terms")):
        with pytest.raises(UnsupportedError, match=message):
            launches.plan_launches(product(*sizes), dataclasses.replace(AMPERE, compute_units=1))


def test_division_by_multiplying_is_exact():
    for size in (1, 2, 3, 7, 641, 65535, 65537, 2**30 + 1, 2**31 - 1):
        _, multiplier, shift = np.frombuffer(geometry._divisor(size), "u4,u4,i8")[0].tolist()
        last = (2**31 - 1) // size * size
        assert all(
            n * multiplier >> shift == n // size for n in (0, size - 1, size, last - 1, last, 2**31 - 1)
        )
