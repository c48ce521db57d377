"""Small calls for Oclgrind to watch: python -m tests.support.simulated SCENARIO."""

import sys

import ml_dtypes
import numpy as np
import pyopencl.array as cla

from kernelgate import graph
from kernelgate.forest import levels, variants
from kernelgate.kernels import OPERATIONS, Mlp, reduce
from kernelgate.kernels.brgemm import Descriptor
from kernelgate.kernels.gemm import gpu_choice
from kernelgate.runtime import programs
from tests.support import checks
from tests.support.devices import general_variants, queue_for
from tests.support.forests import awkward_table, check_forest, coded_table
from tests.support.products import Batch, check_brgemm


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
    for variant in general_variants("mlp"):
        checks.check_mlp(queue, variant, (5, 9), (9, 27, 3), guard=0)
    checks.check_mlp(queue, "fused", (3, 200), (200, 5), "sigmoid", guard=0)


def products(queue):
    for transp in (False, True):
        Batch(9, 19, 18, 2, "row", transp, transp, beta=1.0, guard=0).check(queue, listed=transp)
    Batch(3, 16, 16, 1, guard=0).check(queue)
    Batch(3, 5, 4, dtype="c8", b_transp="conj", guard=0).check(queue)
    for dtype in (ml_dtypes.bfloat16, "i1"):
        for vnni in (False, True):
            check_brgemm(
                queue, Descriptor(3, 9, 17, 32, 16, 9, 96, 272, 1, dtype, dtype, vnni=vnni), 2, guard=0
            )


def attentions(queue):
    mask = checks.random_values((19, 67), float)
    for variant in ("unfused", "pack_each", "pack_once"):
        checks.check_attention(
            queue, (1, 1, 19, 67, 20, 12), mask=mask, guard=0, variant=variant, split="none"
        )
    checks.check_attention(queue, (1, 2, 9, 9, 9, 3), "f2", view=lambda each: each.swapaxes(2, 3), guard=0)
    later_keys = np.where(np.arange(330) > 70 + np.arange(3)[:, None], 0, -np.inf)
    checks.check_attention(queue, (1, 1, 3, 330, 20, 12), mask=later_keys, guard=0)  # A GPU shares these out.


def graphs(queue):
    x, bias = graph.input("x", ("n", "m")), graph.input("bias", ("n",))
    layer = graph.relu(graph.softmax(x * 2, 0) @ graph.transpose(x, (1, 0)) + bias)
    check = checks.graph_checker(queue, graph.Graph(y=layer, z=graph.softmax(x)), guard=0)
    check(n=3, m=2100)
    check(n=9, m=5)


def tiles(queue):
    for rows, tile in enumerate((each for each in gpu_choice.TILES if not each.uses_tensor_cores), start=3):
        gpu_choice.choose_tile = lambda *_, choice=(tile, 1 + rows % 2): choice
        Batch(rows, 8, tile.stages * tile.depth + 4, 1, guard=0).check(queue)


def forests(queue):
    # Oclgrind lacks the intrinsics that LLVM makes of `label_of`, and of inlining a returned struct.
    _build_with("-cl-opt-disable -Dalways_inline=")
    variants._GROUP_PART_DRAWS = variants._CPU_PART_DRAWS = 40  # So that small nodes are shared among groups.
    levels._FEW_HISTOGRAMS["gpu"] = 1
    for variant, criterion, classes in (
        ("auto", "gini", 3),
        ("auto", "squared_error", 0),
        ("before", "entropy", 2),
    ):
        check_forest(
            queue, variant, criterion, classes, rows=90, columns=4, features=2, bins=13, max_depth=3, trees=1
        )
    for make, criterion, classes in ((awkward_table, "gini", 3), (coded_table, "squared_error", 0)):
        size = {"rows": 300, "columns": 2, "features": 2, "max_depth": 2, "trees": 1}
        check_forest(queue, "auto", criterion, classes, make=make, **size)
    check_forest(queue, "auto", "gini", 200, rows=70, columns=2, features=2, bins=70, max_depth=1, trees=1)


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
