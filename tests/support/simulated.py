"""Small calls for Oclgrind to watch: python -m tests.support.simulated SCENARIO."""

import sys

import ml_dtypes
import numpy as np
import pyopencl.array as cla

from kernelgate.kernels import OPERATIONS, Mlp, reduce
from kernelgate.kernels.brgemm import tiling
from kernelgate.runtime import programs
from tests.support import checks
from tests.support.devices import queue_for


def reductions(queue):
    # With no guards, an array ends where its buffer does, so Oclgrind sees any read past it.
    for variant in OPERATIONS["reduce"].variants:
        checks.check_reduce(
            queue, checks.reducible_values((5, 9, 7), "f4", "sum"), "sum", None, variant, guard=0
        )
    cases = [((9001,), None), ((5, 93), 1), ((701, 3), 0), ((301, 35), 0), ((40, 3, 6), (0, 2))]
    for dtype, op in (("f4", "sum"), ("f2", "max"), (ml_dtypes.bfloat16, "min"), ("i1", "sum")):
        for shape, axis in cases if dtype == "f4" else cases[1:3]:
            checks.check_reduce(queue, checks.reducible_values(shape, dtype, op), op, axis, "tree", guard=0)


def updates(queue):
    for variant in OPERATIONS["axpy"].variants:
        checks.check_strided_axpy(queue, variant, "f4", 93, 3, (97, 101), guard=0)
        checks.check_strided_axpy(queue, variant, "f4", 7, 5, (1, 1), incs=(5, 6), guard=0)
    for dtype in ("f4", "f2", "c8"):
        checks.check_strided_axpy(queue, "auto", dtype, 4201, 1, (0, 0), (1, 1), guard=0)


def layers(queue):
    for variant in OPERATIONS["mlp"].variants:
        checks.check_mlp(queue, variant, (5, 9), (9, 27, 3), guard=0)
    checks.check_mlp(queue, "fused", (3, 200), (200, 5), "sigmoid", guard=0)


def tiles(queue):
    for batch, tile in enumerate(tiling.GPU_TILES, start=3):
        tiling.GPU_TILES = (tile,)
        depth = 2 * tile.slices * tile.slice_depth + 4
        checks.check_mlp(queue, "fused", (batch, depth), (depth, 7), guard=0)


def planted_race(queue):
    """The real reduction, less its barriers."""
    _build_with(r"-Dbarrier(flags)=")
    reduce(cla.to_device(queue, np.ones(3000, np.float32)), "sum").get()


def planted_overrun(queue):
    """The real product, on an input that claims a row more than its buffer has."""
    x = cla.to_device(queue, np.ones((4, 8), np.float32))
    Mlp(queue, [np.ones((8, 8), np.float32)], None)(cla.Array(queue, (5, 8), np.float32, data=x.data)).get()


def _build_with(option):
    build = programs.build_program
    programs.build_program = lambda context, device, sources, options: build(
        context, device, sources, f"{options} {option}"
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](queue_for(f"simulator:{sys.argv[2]}", local_bytes=48 << 10))
    print("done")
