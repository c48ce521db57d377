"""The configurations that `tune` searches, on other shapes than any that it tunes."""

import random

import ml_dtypes
import numpy as np
import pytest

from calibration.tile_sweep import Shape
from kernelgate.kernels import OPERATIONS
from kernelgate.planning import UnsupportedError
from kernelgate.planning.parameters import Configuration, space_of
from kernelgate.runtime.launcher import launcher_for
from tests.support.checks import (
    check_attention,
    check_mlp,
    check_reduce,
    check_strided_axpy,
    reducible_values,
)
from tests.support.devices import AMPERE, FORMS, is_stand_in, queue_for, quick_queue
from tests.support.products import check_matmul
from tests.support.sampling import variation

DTYPES = (np.float32, ml_dtypes.bfloat16)


class AskedError(Exception):
    pass


def gemm(rng, dtype):
    m, n, k = rng.randint(1, 300), rng.randint(1, 300), rng.choice([rng.randint(1, 700), 1024])
    n = rng.choice([n, -(-n // 8) * 8])
    stack, turn = rng.choice([(), (3,)]), rng.choice([None, lambda b: b.swapaxes(-1, -2)])
    b_shape = (*stack, n, k) if turn else (*stack, k, n)
    return lambda queue, name: check_matmul(queue, (*stack, m, k), b_shape, None, turn, name, dtype)


def mlp(rng, dtype):
    batch, widths = rng.randint(1, 200), [rng.randint(1, 500) for _ in range(3)]
    return lambda queue, name: check_mlp(queue, name, (batch, widths[0]), widths, dtype=dtype)


def attention(rng, dtype):
    width = rng.choice([24, 64, 80, 128])
    shape = (2, 4, rng.choice([1, rng.randint(2, 200)]), rng.randint(1, 500), width, width)
    options = rng.choice([{}, {"is_causal": True}, {"key_heads": 2}, {"mask": np.arange(shape[3]) % 3 != 1}])
    return lambda queue, name: check_attention(queue, shape, dtype, variant=name, **options)


def reduce(rng, dtype):
    shape, op = (rng.randint(1, 5), rng.randint(1, 3000), rng.randint(1, 70)), rng.choice(["max", "sum"])
    values, axis = reducible_values(shape, np.float32, op), rng.choice([None, 1, 2, (0, 2)])
    return lambda queue, name: check_reduce(queue, values, op, axis, name)


def axpy(rng, dtype):
    n, count, gap = rng.randint(1, 40000), rng.randint(1, 9), rng.choice([0, 3])
    return lambda queue, name: check_strided_axpy(queue, name, dtype, n, count, (n + gap, n + gap))


def problem_of(operation, check, queue):
    def ask(problem, device):
        raise AskedError(problem)

    with operation.lent("ask", ask), pytest.raises(AskedError) as asked:
        check(queue, "ask")
    return asked.value.args[0]


def check_some(queue, draw, seed, count):
    """Returns how many configurations it checked: up to `count` of each family."""
    rng, operation, device = random.Random(seed), OPERATIONS[draw.__name__], launcher_for(queue).traits
    check, checked = draw(rng, DTYPES[seed % 2]), 0
    problem = problem_of(operation, check, queue)
    for family in operation.families:
        admitted, left = list(space_of(operation.planner(family)).admitted(problem, device)), count
        for values in rng.sample(admitted, len(admitted)):
            try:
                operation.plan(name := str(Configuration.of(family, values)), problem, device)
            except UnsupportedError:
                continue
            print(problem, name)
            check(queue, name)
            checked, left = checked + 1, left - 1
            if not left:
                break
    return checked


@pytest.mark.parametrize("draw", [gemm, mlp, attention, reduce, axpy])
@pytest.mark.parametrize(
    ("form", "seed"), [(FORMS[0], 0), *(variation(form, seed) for form in FORMS for seed in range(1, 7))]
)
def test_any_configuration_is_right_on_any_shape(form, seed, draw):
    # A CPU that stands in would allow groups of 4,096, which no GPU does, and overflow its stack.
    limits = {"max_group_size": 256, "local_bytes": 48 << 10} if is_stand_in(queue_for(form)) else {}
    with quick_queue(form, **limits) as queue:
        assert check_some(queue, draw, seed, 1 if is_stand_in(queue) else 6)


def test_a_search_can_split_a_deep_product_as_finely_as_the_built_in_choice():
    problem = Shape(1, 16, 16, 65536).product(np.dtype("float32"))
    space = space_of(OPERATIONS["gemm"].planner("gpu_tiling"))
    first = space.starts(problem, AMPERE)[0]
    assert first["parts"] > 64
    assert first in list(space.admitted(problem, AMPERE))
