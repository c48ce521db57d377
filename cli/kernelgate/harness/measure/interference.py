"""Tells a benchmark's own slow calls from a slow core, by the fixed loop that is timed around each batch.

A core that shares its execution units with another machine's runs at as little as half its speed, for
milliseconds or for seconds. The operating system sees nothing of that, but the fixed loop does.
"""

import statistics
from collections.abc import Sequence

from kernelgate.harness.sources.base import Batch

# A core has changed its speed when two readings of its pace lie this far apart.
_PACE_FACTOR = 1.3
# No change of pace makes a batch cost this much more than most.
_OWN_FACTOR = 2.2
# A lump costs this much more than most batches, beyond what the core's pace explains.
_LUMP_FACTOR = 1.15


def cost(batches: Sequence[Batch]) -> float:
    return sum(each.total for each in batches) / sum(each.calls for each in batches)


def cost_the_same(one: Sequence[Batch], other: Sequence[Batch], factor: float) -> bool:
    """Calls may follow a change of pace wholly, partly or not at all."""
    least, most = sorted((1, _mean_pace(one) / _mean_pace(other)))
    return cost(other) * least / factor <= cost(one) <= cost(other) * most * factor


def usually_cost_the_same(one: Sequence[Batch], other: Sequence[Batch], factor: float) -> bool:
    """As `cost_the_same`, for the batch of median cost, which no stall or lump moves."""
    return cost_the_same([_median_batch(one)], [_median_batch(other)], factor)


def at_pace_of(model: Batch, batches: Sequence[Batch]) -> list[Batch]:
    """Those around which the core had the same pace as around the model. There are none if that changed."""
    return [each for each in batches if _is_one_pace([*model.paces, *each.paces])]


def lumps(batches: Sequence[Batch]) -> list[float]:
    """The seconds over the usual of each batch that holds a cost of its own, such as a flush."""
    usual, usual_pace = _usual_cost(batches), statistics.median(map(_slowest_pace, batches))
    return [
        each.total - usual * each.calls
        for each in batches
        if cost([each]) > usual * _LUMP_FACTOR * max(_slowest_pace(each) / usual_pace, 1)
    ]


def undisturbed_turns(sides: Sequence[Sequence[Batch]]) -> list[int]:
    """The turns through which the core kept one pace, slow or fast, for every side.

    All are kept if any call slept or had helpers at work, which may move the pace itself. So too if a batch
    holds a large lump: a long batch is likelier to span a change of pace, and must not be likelier to go.
    """
    turns = list(zip(*sides, strict=True))
    has_evidence = all(each.is_alone and each.paces for turn in turns for each in turn)
    if len(sides) < 2 or not turns or not has_evidence or any(map(_has_large_lump, sides)):
        return list(range(len(turns)))
    # Each interpreter, and to a degree each process, has a pace of its own.
    scales = [
        statistics.median(
            min(own.paces) / min(first.paces) for own, first in zip(side, sides[0], strict=True)
        )
        for side in sides
    ]
    paces = (
        [pace / scale for each, scale in zip(turn, scales, strict=True) for pace in each.paces]
        for turn in turns
    )
    return [at for at, own in enumerate(paces) if _is_one_pace(own)]


def _is_one_pace(paces: Sequence[float]) -> bool:
    return not paces or max(paces) <= _PACE_FACTOR * min(paces)


def _has_large_lump(batches: Sequence[Batch]) -> bool:
    return max(cost([each]) for each in batches) > _OWN_FACTOR * _usual_cost(batches)


def _usual_cost(batches: Sequence[Batch]) -> float:
    return statistics.median(each.total / each.calls for each in batches)


def _median_batch(batches: Sequence[Batch]) -> Batch:
    return sorted(batches, key=lambda each: each.total / each.calls)[len(batches) // 2]


def _mean_pace(batches: Sequence[Batch]) -> float:
    return statistics.fmean([pace for each in batches for pace in each.paces] or [1])


def _slowest_pace(batch: Batch) -> float:
    return max(batch.paces, default=1)
