"""The pilot: watches each instance in an unbroken loop, to learn how its rounds must be scheduled.

Its processes are thrown away, and none of its times is reported.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelgate.harness.measure.interference import cost, cost_the_same, lumps
from kernelgate.harness.measure.protocol import Profile, call_duration, duration
from kernelgate.harness.measure.steps import batches_before_step
from kernelgate.harness.sources.base import Batch, Footprint, Loaded

# Slow calls get this many, time allowing, so that a cost on one call in eight is seen.
_LEAST_CALLS = 16
# A queue before a slower consumer shows nothing until it is full.
_BACKGROUND_SECONDS = 0.5
_BATCH_SECONDS = 0.0005
_MOST_BATCHES = 128
_MOST_GROWTH = 8
# A stage is cut short once it takes this much longer than planned, as when the cost steps up within it.
_OVERRUN_FACTOR, _OVERRUN_SECONDS = 2, 0.25
_STAGES_FOR_A_TREND = 3
_MOSTLY = 0.5
_ENOUGH_LUMPS, _MUCH = 8, 0.15
# Two stages cost the same if they lie within this factor, beyond what the core's own pace explains.
_LEVEL_FACTOR = 1.3
_FLAT_FACTOR, _STEP_FACTOR = 1.1, 2
# Once a stage of this length has been on the final level, a later excursion from it is no warming up.
_SETTLED_SECONDS = 0.1
_FIRST_FOOTPRINT_SECONDS = 0.01
# Memory grows when a stage keeps this many objects, and one for so many calls; or this many bytes.
_GROWTH_OBJECTS, _CALLS_AN_OBJECT, _GROWTH_BYTES = 4, 200, 1 << 20


class _Stage(NamedTuple):
    """A part of the pilot's loop, about as long as all before it."""

    batches: Sequence[Batch]
    end: int
    """The calls made by its end."""
    has_grown: bool

    @property
    def start(self) -> int:
        return self.end - sum(each.calls for each in self.batches)


class Pilot:
    """One instance's loop so far. Its memory counts too: a cache that is filling has a level cost."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded, self._stages = loaded, list[_Stage]()
        self._first: Sequence[Batch] = ()
        self._latest: Sequence[Batch] = ()
        self._peak: Footprint | None = None
        self._has_background = False
        self.seconds = 0.0

    def watch(self, least: float, most: float) -> Profile:
        """Goes on until it has run for `least` seconds and is steady, or for about `most`."""
        demands = self._loaded.demands
        if demands.most_calls or demands.is_whole_process:  # One call must show what they cost.
            if demands.most_calls != 1 and not self._latest:
                self._latest = self._loaded.run([1], None, 0).batches
            return Profile(demands, self._latest)
        least = max(least, demands.warm_up_seconds + 4 * demands.turn_seconds)
        # A first call may build anything, so it is no stage.
        if not self._first:
            self._first = self._latest = self._loaded.run([1], None, 0).batches
        while not self._has_seen_enough(least, most):
            self._run_stage(self._next_size(least))
            least = max(least, _BACKGROUND_SECONDS if self._has_background else 0)
        stages = self._stages
        has_two_level = _is_level(stages) and not _has_sure_step_from(stages, -2)
        last = [batch for stage in stages[-2 if has_two_level else -1 :] for batch in stage.batches]
        is_growing = all(stage.has_grown for stage in stages[-2:])
        timeline = [*self._first, *(batch for stage in stages for batch in stage.batches)]
        profile = Profile(demands, last, has_background=self._has_background, timeline=timeline)
        if _is_drifting(stages, is_growing=is_growing):
            # No warm-up would end that, so rounds go as far as the horizon.
            return replace(profile, warm_up=profile.calls_within(least), is_drifting=True)
        return replace(profile, warm_up=_warm_up(stages, last), is_growing=is_growing)

    @property
    def _made(self) -> int:
        return self._stages[-1].end if self._stages else 1

    def _has_seen_enough(self, least: float, most: float) -> bool:
        if self.seconds > max(most, 2 * least) * 0.7:  # The next stage would take as long again.
            return True
        stages = self._stages
        if self.seconds <= least * 0.9 or self._made < _LEAST_CALLS or not _is_level(stages):
            return False
        return not (_has_sure_step_from(stages, -1) or stages[-1].has_grown or _has_few_lumps(stages))

    def _next_size(self, least: float) -> int:
        """The calls of a stage that doubles the time so far, or ends at the horizon if that is near."""
        if not self._stages:
            return 1
        left = max(least - self.seconds, (_LEAST_CALLS - self._made) * call_duration(self._latest))
        is_near = 0 < left < 2 * self.seconds
        seconds = max(left, self.seconds / 3) if is_near else max(self.seconds, least / 16)
        return min(math.ceil(seconds / call_duration(self._latest)), _MOST_GROWTH * self._made)

    def _run_stage(self, calls: int) -> None:
        seconds = calls * call_duration(self._latest)
        parts = min(max(int(seconds / _BATCH_SECONDS), 1), calls, _MOST_BATCHES)
        counts = [(calls + at) // parts for at in range(parts)]
        stretch = self._loaded.run(counts, None, seconds, limit=_OVERRUN_FACTOR * seconds + _OVERRUN_SECONDS)
        self._latest, calls = stretch.batches, sum(each.calls for each in stretch.batches)
        self._has_background = self._has_background or (stretch.has_background and not self._loaded.is_idle())
        self.seconds += duration(stretch.batches)
        peak, now = self._peak, self._loaded.footprint() if self.seconds > _FIRST_FOOTPRINT_SECONDS else None
        has_grown = bool(now and peak and _has_grown(peak, now, calls))
        self._stages.append(_Stage(stretch.batches, self._made + calls, has_grown))
        self._peak = Footprint(*map(max, peak, now)) if peak and now else now


def differ(profiles: Sequence[Profile]) -> bool:
    """Whether a case's sides do, by more than a pilot can put down to noise."""
    watched = [each.steady_calls for each in profiles if each.steady_calls]
    return not all(cost_the_same(watched[0], each, _LEVEL_FACTOR) for each in watched[1:])


def sketch(loaded: Loaded) -> Profile:
    """Just enough to size a turn."""
    loaded.run([1], None, 0)
    return Profile(loaded.demands, loaded.run([1], None, 0).batches, 1)


def _has_grown(before: Footprint, after: Footprint, calls: int) -> bool:
    kept = after.objects - before.objects
    has_more_bytes = after.resident_bytes - before.resident_bytes >= _GROWTH_BYTES
    return kept >= max(_GROWTH_OBJECTS, calls / _CALLS_AN_OBJECT) or has_more_bytes


def _is_level(stages: Sequence[_Stage]) -> bool:
    return len(stages) > 1 and cost_the_same(stages[-1].batches, stages[-2].batches, _LEVEL_FACTOR)


def _has_few_lumps(stages: Sequence[_Stage]) -> bool:
    """Whether much of the latest cost came in lumps, and they were too few to say how often they come."""
    batches = [batch for stage in stages[-2:] for batch in stage.batches]
    found = lumps(batches)
    return len(found) < _ENOUGH_LUMPS and sum(found) > _MUCH * sum(each.total for each in batches)


def _is_drifting(stages: Sequence[_Stage], *, is_growing: bool) -> bool:
    """Whether the cost ends on a slope. One that jumps up and down is steady, and only noisy."""
    latest = stages[-_STAGES_FOR_A_TREND:]
    if len(latest) > 1 and _follows_a_step(latest[-2].batches, latest[-1].batches):
        return False
    costs = [cost(stage.batches) for stage in latest]
    if (
        is_growing
        and costs[-1] > costs[0]
        and not cost_the_same(latest[0].batches, latest[-1].batches, _LEVEL_FACTOR)
    ):
        return True
    has_slope = len(latest) == _STAGES_FOR_A_TREND and sorted(costs) in (costs, costs[::-1])
    return (
        has_slope
        and not _is_level(latest)
        and not cost_the_same(latest[0].batches, latest[1].batches, _FLAT_FACTOR)
    )


def _follows_a_step(before: Sequence[Batch], last: Sequence[Batch]) -> bool:
    """Whether the last stage lies far from the one before it, and yet is flat."""
    half = len(last) // 2
    is_flat = half > 0 and cost_the_same(last[:half], last[half:], _FLAT_FACTOR)
    return is_flat and not cost_the_same(before, last, _STEP_FACTOR)


def _steps(stages: Sequence[_Stage]) -> list[int]:
    """The calls up to each step in the cost, with the batch after it, in which the step may lie."""
    padded = [(), *(stage.batches for stage in stages), ()]
    return [
        stage.start + sum(each.calls for each in stage.batches[: early + 1])
        for at, stage in enumerate(stages)
        if (early := batches_before_step(*padded[at : at + 3]))
    ]


def _are_steps_sure(stages: Sequence[_Stage]) -> bool:
    """Only the core's pace tells a small step from the machine's noise, and only for calls that run alone.

    Calls that have just begun to sleep have surely changed too.
    """
    return any(
        statistics.fmean(each.is_alone and bool(each.paces) for each in stage.batches) > _MOSTLY
        for stage in stages[-2:]
    )


def _has_sure_step_from(stages: Sequence[_Stage], first: int) -> bool:
    return _are_steps_sure(stages) and any(calls > stages[first].start for calls in _steps(stages))


def _warm_up(stages: Sequence[_Stage], level: Sequence[Batch]) -> int:
    """The calls up to the end of the last stage that was off the level, or that filled something now full.

    The next stage may still begin on the old level, so they go on to a step in that, or to any sure one.
    """
    calls = 1
    for stage in stages:
        if not cost_the_same(stage.batches, level, _LEVEL_FACTOR):
            calls = stage.end
        elif duration(stage.batches) >= _SETTLED_SECONDS:
            break
    next_end = next((stage.end for stage in stages if stage.end > calls), math.inf)
    reach = math.inf if _are_steps_sure(stages) else next_end
    filling = [stage.end for stage in stages if stage.has_grown and not stages[-1].has_grown]
    return max([calls, *filling, *(each for each in _steps(stages) if each <= reach)])
