"""Finds where the cost of a call steps to another level within a pilot's stage."""

import itertools
from collections.abc import Sequence

from kernelgate.harness.measure.interference import cost, cost_the_same, usually_cost_the_same
from kernelgate.harness.sources.base import Batch

_STEP_FACTOR = 1.2
_LEAST_BATCHES = 8


def batches_before_step(before: Sequence[Batch], stage: Sequence[Batch], after: Sequence[Batch]) -> int:
    """How many of the stage's batches come before a step in it; 0 if it has none.

    The stages on both sides lend their batches to the two levels. The stage's own mean lies between those,
    and may be too near to either to stand out.
    """
    batches = [*before, *stage, *after]
    mean, places = cost(batches), range(len(before), len(before) + len(stage) + 1)
    # The running sum of the excess over the mean lies farthest from 0 at a step.
    sums = [0, *itertools.accumulate(each.total - mean * each.calls for each in batches)]
    at = max(places, key=lambda place: abs(sums[place]))
    early, late = batches[:at], batches[at:]
    if min(len(early), len(late)) < _LEAST_BATCHES:
        return 0
    if cost_the_same(early, late, _STEP_FACTOR) or usually_cost_the_same(early, late, _STEP_FACTOR):
        return 0
    return at - len(before)
