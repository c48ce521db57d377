"""The ways to search for splits. All find the same ones."""

from dataclasses import dataclass, replace

from kernelgate.forest.problem import EXACT_DRAWS, Problem
from kernelgate.planning import DeviceTraits, Operation
from kernelgate.planning.integers import ceil_div, power_of_two_at_most, round_up

MOST_TILE = 32
SPLIT_BYTES = 16
_WINDOW_BYTES = 16

_UPSTREAM_GROUP = 128
# A group adds its part to the node's histograms, which costs about as much as a row for each cell.
_GROUP_PART_DRAWS = 2048
_CPU_WIDTH = 8
_CPU_PART_DRAWS = 32768
# Tiles that stay in a core's first cache, or leave a multiprocessor room for a dozen groups.
_TILE_BYTES = {"cpu": 24 << 10, "gpu": 16 << 10}
# Trying every pair of draws beats clearing and scoring 128 bins up to about here.
_SMALL_DRAWS = {"cpu": 24, "gpu": 16}


@dataclass(frozen=True, kw_only=True)
class Plan:
    volatile_record: bool = False
    generic_search: bool = False
    extra_barrier: bool = False
    two_histograms: bool = False
    is_binned: bool = False
    """Whether the device holds bins or ranks, so that no node searches the quantiles."""
    width: int = 1
    """The splits that a work-item scores side by side."""
    group_size: int
    tile: int = 1
    """The features whose histograms a group fills in one pass over the rows."""
    small_draws: int = 0
    """Nodes up to this size need no histograms."""
    part_draws: int
    """Longer nodes are shared among groups."""
    histogram_bins: int = 0
    histogram_bytes: int = 0
    workspace_bytes: int = 0
    is_local: bool = True
    """Whether the workspace fits in local memory."""


FOREST: Operation[Problem, DeviceTraits, Plan] = Operation("forest", baseline="before", gives=Plan)


@FOREST.variant
def before(problem: Problem, device: DeviceTraits) -> Plan:
    """cuML's kernel before it was tuned. The tuning was four changes."""
    return _upstream(problem, device)


@FOREST.variant
def plain_record(problem: Problem, device: DeviceTraits) -> Plan:
    """`before`, with its best split in a record that is not volatile."""
    return _upstream(problem, device, volatile_record=False)


@FOREST.variant
def own_search(problem: Problem, device: DeviceTraits) -> Plan:
    """`before`, with a search of its own for each value's bin."""
    return _upstream(problem, device, generic_search=False)


@FOREST.variant
def fewer_barriers(problem: Problem, device: DeviceTraits) -> Plan:
    """`before`, without the extra barrier."""
    return _upstream(problem, device, extra_barrier=False)


@FOREST.variant
def one_histogram(problem: Problem, device: DeviceTraits) -> Plan:
    """`before`, with the prefix sums taken in place, in one histogram."""
    return _upstream(problem, device, two_histograms=False)


@FOREST.variant
def after(problem: Problem, device: DeviceTraits) -> Plan:
    """All four changes."""
    return _upstream(
        problem,
        device,
        volatile_record=False,
        generic_search=False,
        extra_barrier=False,
        two_histograms=False,
    )


@FOREST.variant
def auto(problem: Problem, device: DeviceTraits) -> Plan:
    """Bins found once, several features in a pass, and no histograms for small nodes."""
    is_cpu = device.kind == "cpu"
    room = min(_TILE_BYTES[device.kind], device.local_bytes // 2)
    widest = max(1, min(MOST_TILE, room // (problem.planes * problem.bins * problem.sum_bytes)))
    plan = Plan(
        is_binned=True,
        width=_CPU_WIDTH if is_cpu else 1,
        group_size=1 if is_cpu else _group_size(device),
        tile=ceil_div(problem.features, ceil_div(problem.features, widest)),
        small_draws=_SMALL_DRAWS[device.kind],
        part_draws=_CPU_PART_DRAWS if is_cpu else _GROUP_PART_DRAWS,
    )
    return _fitted(plan, problem, device)


def _upstream(
    problem: Problem,
    device: DeviceTraits,
    *,
    volatile_record: bool = True,
    generic_search: bool = True,
    extra_barrier: bool = True,
    two_histograms: bool = True,
) -> Plan:
    plan = Plan(
        volatile_record=volatile_record,
        generic_search=generic_search,
        extra_barrier=extra_barrier,
        two_histograms=two_histograms,
        group_size=_group_size(device),
        part_draws=_GROUP_PART_DRAWS,
    )
    return _fitted(plan, problem, device)


def _fitted(plan: Plan, problem: Problem, device: DeviceTraits) -> Plan:
    if problem.is_adaptive:  # These two decide the trees, so no variant or device may choose them.
        plan = replace(plan, is_binned=True, small_draws=EXACT_DRAWS)
    bins = round_up(problem.bins, plan.width)
    histogram = problem.planes * bins * problem.sum_bytes
    quantiles = 0 if plan.is_binned else 4 * bins
    workspace = round_up((1 + plan.two_histograms) * plan.tile * histogram + quantiles, 16)
    feature_bytes = 4 + _WINDOW_BYTES * problem.is_adaptive
    declared = (
        feature_bytes * MOST_TILE + SPLIT_BYTES * plan.group_size + 256
    )  # With room for a driver's alignment.
    return replace(
        plan,
        histogram_bins=bins,
        histogram_bytes=histogram,
        workspace_bytes=workspace,
        is_local=workspace + declared <= device.local_bytes,
        # The shared histograms then never outgrow the table.
        part_draws=max(plan.part_draws, histogram // 2),
    )


def _group_size(device: DeviceTraits) -> int:
    fitting = min(_UPSTREAM_GROUP, device.max_group_size, device.local_bytes // 2 // SPLIT_BYTES)
    return power_of_two_at_most(fitting)
