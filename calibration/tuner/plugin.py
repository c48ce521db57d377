"""The operation that the calibration tunes: a plain matrix product, with 256 configurations."""

import functools
import json
import os
from typing import Any

from kernelgate.kernels import own_operation, tunable
from kernelgate.planning import DeviceTraits
from kernelgate.planning.integers import ceil_div

SPACE = {"across": (4, 8, 16, 32), "down": (1, 2, 4, 8), "rows": (1, 2, 4, 8), "lanes": (2, 4, 8, 16)}

RANKED = "CALIBRATION_RANKED"
"""A variable with the values of each configuration that is to be a variant of its own, by its name."""


@own_operation("(m,k),(k,n)->(m,n)", flops=lambda p: 2 * p.m * p.n * p.k, source="product.cl")
def product(a: Any, b: Any) -> Any:
    return a @ b


@product.variant
@tunable(**SPACE, where=lambda problem, lanes: problem.n % lanes == 0)  # type: ignore[arg-type]
def tiled(
    problem: Any, device: DeviceTraits, across: int = 16, down: int = 4, rows: int = 2, lanes: int = 4
) -> Any:
    return product.launch(
        "product",
        groups=(ceil_div(problem.n, across * lanes), ceil_div(problem.m, down * rows)),
        group_size=(across, down),
        defines={"ROWS": rows, "LANES": lanes},
        scalars=(problem.m, problem.k, problem.n),
    )


for _name, _values in json.loads(os.environ.get(RANKED, "{}")).items():
    product.variant(functools.partial(tiled, **_values), name=_name)
