"""Lengthens an instance's turns until they cost what an unbroken loop does.

A pause may leave the CPU's caches cold, or let a timer, a device or a sleeper catch up. A lead-in may be too
short to make up for that.
"""

import math
import statistics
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
# A new loop runs at least this long untimed, and then this long.
_RECOVERY_SECONDS, _LOOP_SECONDS = 0.025, 0.01
_MOST_TRIALS = 10
_SELDOM = 0.5
# A trial has this much of a lead-in, since the same calls may be over in half the time in a later round.
_TRIAL_LEAD_SHARE = 0.5


def lengthen_turns(
    loaded: Mapping[Instance, Loaded], profiles: Mapping[Instance, Profile], effort: Effort
) -> None:
    instances = [each for each in loaded if profiles[each].is_looped and not profiles[each].is_drifting]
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
        return _GROWTH * seconds if self._feels_the_pause(instance) else None

    def _feels_the_pause(self, instance: Instance) -> bool:
        felt, loop = 0, list[Batch]()
        for _ in range(_MOST_TRIALS):
            trial = self._turn_after_a_pause(instance, _TRIAL_LEAD_SHARE)[-1]
            if (differs := self._differs(instance, trial, loop)) is False:
                break
            if (felt := felt + bool(differs)) == _TRIALS:
                return True
        return False

    def _differs(self, instance: Instance, trial: Batch, loop: list[Batch]) -> bool | None:
        """From the pilot's loop, and from a newer `loop`, which it extends: the machine may have changed.

        None if the core's pace changed, so that the trial cannot be held against a loop.
        """
        piloted = self._profiles[instance].steady_calls
        if trial.is_alone and statistics.fmean(each.is_alone for each in piloted) < _SELDOM:
            return True  # The loop had to wait for something, and the pause has spared the trial that.
        if not at_pace_of(trial, [trial]):
            return None
        if _is_near(trial, piloted):
            return False
        if not at_pace_of(trial, loop):
            loop += self._loop(instance, trial.calls)
        return not _is_near(trial, loop) if at_pace_of(trial, loop) else None

    def _loop(self, instance: Instance, calls: int) -> Sequence[Batch]:
        """Batches of that many calls, after a whole warm-up: a pause may renew a rate limit's credit."""
        own = self._profiles[instance]
        recovery = max(math.ceil(_RECOVERY_SECONDS / own.call_seconds), own.warm_up)
        counts = [recovery, *[calls] * math.ceil(_LOOP_SECONDS / (calls * own.call_seconds))]
        return self._loaded[instance].run(counts, None, sum(counts) * own.call_seconds).batches[1:]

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
    if not (alike := at_pace_of(turn, loop)):
        return False
    return max(cost([turn]), cost(alike)) <= _PAUSE_FACTOR * min(cost([turn]), cost(alike))
