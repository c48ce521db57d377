"""Lengthens an instance's turns until they cost what an unbroken loop does.

A pause may leave the CPU's caches cold, or let a timer, a device or a sleeper catch up. A lead-in may be too
short to make up for that.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelgate.harness.measure.interference import at_pace_of, cost, cost_the_same
from kernelgate.harness.measure.protocol import UNBROKEN_SECONDS, Effort, Profile, schedule_for
from kernelgate.harness.sources.base import Batch, Instance, Loaded

_PAUSE_FACTOR = 1.15
# Lead-ins that cost this much more than the loop have taken lumps that came due during the pause.
_OVERDUE_FACTOR = 1.5
# Turns grow fourfold after this many trials have felt the pause.
_TRIALS, _GROWTH = 3, 4
_LUMPY_TURN_SECONDS = 0.05
# The unbroken calls that come between a trial and the calls that it is held against.
_RECOVERY_SECONDS = 0.025
_MOST_TRIALS = 10
# A trial has this much of a lead-in, since the same calls may be over in half the time in a later round.
_TRIAL_LEAD_SHARE = 0.5


def lengthen_turns(
    loaded: Mapping[Instance, Loaded], profiles: Mapping[Instance, Profile], effort: Effort
) -> None:
    instances = [
        each for each in loaded if not profiles[each].demands.most_calls and not profiles[each].is_drifting
    ]
    if len(instances) > 1:
        trials = _Trials(loaded, {each: profiles[each] for each in instances}, effort)
        for instance in instances:
            own = profiles[instance]
            while own.least_turn_seconds < UNBROKEN_SECONDS and (seconds := trials.longer_turn(instance)):
                own.least_turn_seconds = min(seconds, UNBROKEN_SECONDS)


class _Trials:
    """Turns that a group's instances take in the pilot's processes, to see what a pause does to each."""

    def __init__(
        self, loaded: Mapping[Instance, Loaded], profiles: Mapping[Instance, Profile], effort: Effort
    ) -> None:
        self._loaded, self._profiles, self._effort, self._ring = loaded, profiles, effort, list(profiles)
        self._last = self._ring[-1]
        self._core: int | None = None
        self._owed_calls = {each: own.warm_up for each, own in profiles.items()}
        """Each waited through the others' pilots, and may need its whole warm-up again."""

    def longer_turn(self, instance: Instance) -> float | None:
        """The seconds to try next; None if the instance's present turns do not feel the pause."""
        own = self._profiles[instance]
        schedule = schedule_for([own], self._effort)
        seconds = schedule.calls * own.call_seconds
        if schedule.least_turns == 1:
            return None
        if schedule.least_turns > self._effort.least_turns:  # It takes that many turns to gather its lumps.
            turns = [self._turn_after_a_pause(instance) for _ in range(schedule.least_turns)]
            lead_ins, timed = zip(*turns, strict=True)
            is_overdue = cost(lead_ins) > _OVERDUE_FACTOR * cost(timed)
            is_felt = is_overdue or not cost_the_same(timed, own.steady_calls, _PAUSE_FACTOR)
            return max(_LUMPY_TURN_SECONDS, _GROWTH * seconds) if is_felt else None
        felt = 0
        for _ in range(_MOST_TRIALS):
            trial = self._turn_after_a_pause(instance, _TRIAL_LEAD_SHARE)[-1]
            if (finding := self._feels_the_pause(instance, trial)) is False:
                break
            if (felt := felt + bool(finding)) == _TRIALS:
                return _GROWTH * seconds
        return None

    def _feels_the_pause(self, instance: Instance, turn: Batch) -> bool | None:
        """None if the core's pace changed, so that the turn cannot be held against a loop."""
        own = self._profiles[instance]
        if not at_pace_of(turn, [turn]):
            return None
        if (alike := at_pace_of(turn, own.steady_calls)) and _is_near(turn, alike):
            return False
        # The machine may have changed since the pilot, so the turn gets an unbroken loop right after it.
        recovery = max(math.ceil(_RECOVERY_SECONDS / own.call_seconds), self._owed_calls.pop(instance, 0))
        counts = [recovery, turn.calls]
        _, *sequel = self._loaded[instance].run(counts, None, sum(counts) * own.call_seconds).batches
        return not _is_near(turn, sequel) if at_pace_of(turn, sequel) else None

    def _turn_after_a_pause(self, instance: Instance, lead_share: float = 1) -> Sequence[Batch]:
        """The pause is another's turn, which in a round is lengthened along with this one's."""
        least = self._profiles[instance].least_turn_seconds
        if self._last == instance:
            self._turn(self._ring[self._ring.index(instance) - 1], least, 1)
        return self._turn(instance, least, lead_share)

    def _turn(self, instance: Instance, least_seconds: float, lead_share: float) -> Sequence[Batch]:
        own = self._profiles[instance]
        least_seconds = max(least_seconds, own.least_turn_seconds)
        schedule = schedule_for([replace(own, least_turn_seconds=least_seconds)], self._effort)
        counts = [math.ceil(schedule.lead_in * lead_share), schedule.calls]
        stretch = self._loaded[instance].run(counts, self._core, sum(counts) * own.call_seconds)
        self._last, self._core = instance, stretch.core
        return stretch.batches


def _is_near(turn: Batch, loop: Sequence[Batch]) -> bool:
    return max(cost([turn]), cost(loop)) <= _PAUSE_FACTOR * min(cost([turn]), cost(loop))
