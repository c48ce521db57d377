"""Lengthens an instance's turns until they cost what an unbroken loop does.

A pause may leave the CPU's caches cold, or let a timer, a device or a sleeper catch up. A lead-in may be too
short to make up for that.
"""

import math
from collections.abc import Mapping, Sequence

from kernelgate.harness.measure.interference import at_pace_of, cost, cost_the_same
from kernelgate.harness.measure.protocol import Effort, Profile, schedule_for
from kernelgate.harness.sources.base import Batch, Instance, Loaded

_PAUSE_FACTOR = 1.15
# Lead-ins that cost this much more than the loop have taken lumps that came due during the pause.
_OVERDUE_FACTOR = 1.5
# Turns grow fourfold after this many trials have felt the pause, until they are as good as unbroken.
_TRIALS, _GROWTH, _UNBROKEN_SECONDS = 3, 4, 0.05
_MOST_TRIALS = 10
# A trial has this much of a lead-in, since the same calls may be over in half the time in a later round.
_TRIAL_LEAD_SHARE = 0.5


def lengthen_turns(
    loaded: Mapping[Instance, Loaded], profiles: Mapping[Instance, Profile], effort: Effort
) -> None:
    ring = [
        each for each in loaded if not profiles[each].demands.most_calls and not profiles[each].is_drifting
    ]
    last, core = ring[-1] if ring else None, None

    def turn(instance: Instance, lead_share: float = 1) -> Sequence[Batch]:
        nonlocal last, core
        schedule = schedule_for([profiles[instance]], effort)
        counts = [math.ceil(schedule.lead_in * lead_share), schedule.calls]
        stretch = loaded[instance].run(counts, core, sum(counts) * profiles[instance].call_seconds)
        last, core = instance, stretch.core
        return stretch.batches

    def turn_after_a_pause(instance: Instance, lead_share: float = 1) -> Sequence[Batch]:
        if last == instance:
            turn(ring[ring.index(instance) - 1])
        return turn(instance, lead_share)

    for instance in ring if len(ring) > 1 else ():
        own, trials = profiles[instance], list[bool | None]()
        while (schedule := schedule_for([own], effort)).calls * own.call_seconds < _UNBROKEN_SECONDS:
            if schedule.least_turns > effort.least_turns:  # It takes that many turns to gather its lumps.
                turns = [turn_after_a_pause(instance) for _ in range(schedule.least_turns)]
                lead_ins, timed = zip(*turns, strict=True)
                is_overdue = cost(lead_ins) > _OVERDUE_FACTOR * cost(timed)
                if is_overdue or not cost_the_same(timed, own.steady_calls, _PAUSE_FACTOR):
                    own.least_turn_seconds = _UNBROKEN_SECONDS
                break
            trial = turn_after_a_pause(instance, _TRIAL_LEAD_SHARE)[-1]
            trials.append(_feels_the_pause(loaded[instance], own, trial))
            if trials[-1] is False or len(trials) == _MOST_TRIALS:
                break
            if trials.count(True) == _TRIALS:
                own.least_turn_seconds, trials = _GROWTH * schedule.calls * own.call_seconds, []


def _feels_the_pause(loaded: Loaded, profile: Profile, turn: Batch) -> bool | None:
    """None if the core's pace changed, so that the turn cannot be held against a loop."""
    if not at_pace_of(turn, [turn]):
        return None
    if (alike := at_pace_of(turn, profile.steady_calls)) and _is_near(turn, alike):
        return False
    # The machine may have changed since the pilot, so the turn gets an unbroken loop right after it.
    counts = [math.ceil(_UNBROKEN_SECONDS / 2 / profile.call_seconds), turn.calls]
    _, *sequel = loaded.run(counts, None, sum(counts) * profile.call_seconds).batches
    return not _is_near(turn, sequel) if at_pace_of(turn, sequel) else None


def _is_near(turn: Batch, loop: Sequence[Batch]) -> bool:
    return max(cost([turn]), cost(loop)) <= _PAUSE_FACTOR * min(cost([turn]), cost(loop))
