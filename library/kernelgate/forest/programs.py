"""Specialises the forest's kernels for a problem, a plan and a device."""

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from kernelgate.forest.problem import CRITERIA, WINDOW_BITS, Problem
from kernelgate.forest.variants import MOST_TILE, Plan
from kernelgate.runtime.launcher import Launcher
from kernelgate.runtime.programs import KernelSpec, Source, define_options

# Work-items that need no barrier: PoCL runs a group of them as one loop.
_CPU_ITEMS = 64
RANKED_ROWS = {"cpu": 8, "gpu": 1}
"""By each work-item of `store_ranks`."""


class Kernel(NamedTuple):
    spec: KernelSpec
    group_size: int


def feature_dtype(problem: Problem, plan: Plan) -> np.dtype[Any]:
    if problem.is_adaptive:
        return np.dtype(np.uint32)
    return np.dtype(np.float32 if not plan.is_binned else np.min_scalar_type(problem.bins - 1))


def specialise(launcher: Launcher, problem: Problem, plan: Plan) -> dict[str, Kernel]:
    """Defines that a program does not depend on stay neutral, so that variants and criteria share it."""
    is_cpu = launcher.traits.kind == "cpu"
    items = min(_CPU_ITEMS, launcher.traits.group_size) if is_cpu else launcher.traits.group_size
    team = 1 if is_cpu else items
    neutral = {"CRITERION": 0, "FEATURE": "uchar", "BINNED": 1, "ADAPTIVE": 0, "GROUP": 1, "WIDTH": 1}
    neutral["WEIGHT_BITS"] = problem.weight_bits
    adaptive = {"ADAPTIVE": int(problem.is_adaptive)}
    criterion = {"CRITERION": CRITERIA.index(problem.criterion)}
    feature = {"float32": "float", "uint8": "uchar", "uint16": "ushort", "uint32": "uint"}[
        feature_dtype(problem, plan).name
    ]
    table = {"FEATURE": feature, "BINNED": int(plan.is_binned)} | adaptive
    wide = {
        "GROUP": plan.group_size,
        "WIDTH": plan.width,
        "SPACE": "local" if plan.is_local else "global",
        "IS_LOCAL": int(plan.is_local),
        "MOST_TILE": MOST_TILE,
        "WINDOW_BITS": WINDOW_BITS,
        "VOLATILE_RECORD": int(plan.volatile_record),
        "GENERIC_SEARCH": int(plan.generic_search),
        "EXTRA_BARRIER": int(plan.extra_barrier),
        "TWO_HISTOGRAMS": int(plan.two_histograms),
    }
    small = {"MOST_DRAWS": plan.small_draws, "WIDTH": plan.width}
    sums = {"CRITERION": 0} if problem.classes else criterion
    kernels = {}

    def declare(files: str, defines: dict[str, Any], group_size: int, **buffer_counts: int) -> None:
        sources = tuple(Source(__package__, f"{name}.cl") for name in ("common", *files.split()))
        options = define_options(neutral | defines) + _division_option(launcher.queue.device)
        for name, buffers in buffer_counts.items():
            kernels[name] = Kernel(KernelSpec(sources, options, name, "p" * buffers + "b"), group_size)

    declare("lower_bound features", table | {"SPACE": "global"}, items, store_features=3)
    ranks = {"ADAPTIVE": 1, "WIDTH": RANKED_ROWS[launcher.traits.kind], "WINDOW_BITS": WINDOW_BITS}
    declare("windows ranks", ranks, items, store_ranks=2)
    declare("sampling", {}, items, list_rows=2, draw_rows=2)
    search = (
        f"lower_bound gains windows histograms scoring_{'group' if plan.width == 1 else 'cpu'} search_wide"
    )
    declare(search, criterion | table | wide, plan.group_size, bound_parts=6, sum_parts=9, search_wide=12)
    declare("gains search_small", criterion | table | small, team, search_small=7)
    declare("partition", sums | table | {"GROUP": team}, team, partition_nodes=8, partition_parts=9)
    declare("gathering", {"ADAPTIVE": 1, "GROUP": team}, team, gather_ranks=5)
    declare("gains nodes", criterion | adaptive, items, open_children=12, choose_splits=5, value_leaves=4)
    return kernels


def _division_option(device: cl.Device) -> str:
    """With it, every device that can rounds gains alike."""
    rounds_correctly = device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    return " -cl-fp32-correctly-rounded-divide-sqrt" if rounds_correctly else ""
