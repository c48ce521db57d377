"""Searches one case: new configurations qualify beside the leaders, and the best then race in heats."""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kernelgate.analysis.searches import CaseSearch, fault_of
from kernelgate.harness.interrupts import interrupts_deferred
from kernelgate.harness.measure.group import Group, Outcome
from kernelgate.harness.tuning.optimiser import Optimiser
from kernelgate.harness.tuning.qualifying import Qualifier
from kernelgate.harness.tuning.race import Length
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import Measurement
from kernelgate.store.trials import Stage, Trial

_NEWCOMERS_A_PROCESS, _LEAST_NEWCOMERS, _LEADERS = 3, 8, 2
# The first batch is drawn at random.
_LEAST_BATCHES, _IMPROVEMENT = 3, 1.05
# A leader may owe its place to luck, and a rival its own to a burst of noise, so the best meet several times.
_HEATS_SHARE, _FIELDS, _MOST_TURNS = 0.2, (16, 8, 6), 150
_FIELD_FACTOR = 1.35
# What the check and the shortest race take of a configuration whose calls are long.
_HEAT_CALLS = 5
_SECOND_LOOK_FACTOR, _SECOND_LOOK_TURNS = 10, 64


class Heats:
    """The search of one case, which goes on from its earlier trials."""

    def __init__(self, track: Track, subject: Subject, earlier: CaseSearch, hints: Sequence[str]) -> None:
        """`hints` are tried first, such as the winners of other cases."""
        self._track, self._subject = track, subject
        valid = {UNTUNED, *subject.candidates, *subject.faults}
        kept = (each for each in earlier.trials if each.configuration in valid)
        self.found = replace(earlier, trials=[each for each in kept if _still_holds(each, subject)])
        names = [*subject.candidates, *filter(None, [subject.untuned])]
        self._optimiser = Optimiser(names, subject.choices, [*hints, *subject.starts], track.rng)

    def run(self, deadline: float, grace: float) -> float:
        """Returns the seconds of `grace` that qualifying took, by which the heats end later too."""
        self._record_unplanned()
        qualifying_end = deadline - _HEATS_SHARE * (deadline - time.monotonic())
        with self._track.qualifier(self._subject) as qualifier:
            self._qualify(qualifier, qualifying_end, qualifying_end + grace)
            deadline += (taken := min(max(time.monotonic() - qualifying_end, 0), grace))
        self._look_again(qualifying_end)
        for at, size in enumerate(_FIELDS):
            seconds = (deadline - time.monotonic()) / (len(_FIELDS) - at)
            field = self._field(_FIELD_FACTOR, seconds, _HEAT_CALLS)[:size]
            # Every search has a heat, since its trials say which version of the case it is of.
            if at and len(field) < 2:
                break
            self._play([*field, UNTUNED], partial(self._track.race, length=Length(_MOST_TURNS, seconds)))
        return taken

    def _look_again(self, deadline: float) -> None:
        """Spends time that qualifying left on those that dropped out early, which may be slow to warm up."""
        near = self._field(_SECOND_LOOK_FACTOR, deadline - time.monotonic(), _SECOND_LOOK_TURNS)
        waiting = [name for name in near if self.found.turns_of(name) < _SECOND_LOOK_TURNS]
        while waiting and (seconds := deadline - time.monotonic()) > 0:
            field, length = waiting[: _FIELDS[0]], Length(_SECOND_LOOK_TURNS, seconds, drops=False)
            self._play([*list(self.found.costs)[:1], *field], partial(self._track.race, length=length))
            del waiting[: len(field)]

    def _field(self, factor: float, seconds: float, calls: int) -> list[str]:
        """The best of those within that factor of the leader, as far as the time lets each make the calls."""
        found, field = self.found, []
        for name, prospect in found.prospects.items():
            seconds -= calls * found.costs[name] * found.call_seconds
            if prospect >= factor or seconds < 0:
                break
            field.append(name)
        return field

    def _qualify(self, qualifier: Qualifier, usual_end: float, last_end: float) -> None:
        """The leaders take turns with each batch of newcomers, and so link it to all the others."""
        latest: list[str] = []
        while UNTUNED not in (found := self.found).faults:
            count = max(_NEWCOMERS_A_PROCESS * len(qualifier.loaders), _LEAST_NEWCOMERS)
            end = last_end if _is_unsettled(found, latest, count) else usual_end
            if time.monotonic() >= end or not (newcomers := self._propose(found, count)):
                break
            leaders = list(found.prospects)[:_LEADERS] or [UNTUNED]
            self._play([*leaders, *(latest := newcomers)], partial(qualifier.qualify, deadline=end))

    def _propose(self, found: CaseSearch, count: int) -> list[str]:
        costs = found.prospects | dict.fromkeys([*found.faults, *found.barred], math.inf)
        if (same := self._subject.untuned) and UNTUNED in costs:
            costs[same] = costs[UNTUNED]
        return self._optimiser.propose(costs, [same] if same else [], count)

    def _play(self, names: Sequence[str], play: Callable[[Group], None]) -> None:
        group = self._track.group(self._subject, names)
        try:
            play(group)
        finally:
            with interrupts_deferred():
                self._store(group.measurements())

    def _record_unplanned(self) -> None:
        subject, known = self._subject, self.found.faults
        failures = [
            Outcome("failed", reason).measurement(subject.instance(name, self._track.side).case)
            for name, reason in subject.faults.items()
            if name not in known
        ]
        if failures:
            self._store(failures)

    def _store(self, measurements: Sequence[Measurement]) -> None:
        trials = self._track.store(self._subject, Stage.HEAT, measurements, self._subject.shape)
        self.found = replace(self.found, trials=[*self.found.trials, *trials])


def _is_unsettled(found: CaseSearch, latest: Sequence[str], batch: int) -> bool:
    """Whether the optimiser has hardly had a say, or its latest batch is well ahead of all before it."""
    if not found.trials or found.tried < _LEAST_BATCHES * batch:
        return True
    before = min((cost for name, cost in found.costs.items() if name not in latest), default=1)
    return any(_IMPROVEMENT * found.costs.get(name, math.inf) < before for name in latest)


def _still_holds(earlier: Trial, subject: Subject) -> bool:
    """The built-in choice has just run, and a configuration that hung may get through in more time."""
    if fault_of(earlier) and earlier.configuration == UNTUNED:
        return False
    waited = re.match(r"timed out after ([0-9.]+) s", earlier.measurement.reason or "")
    return not waited or float(waited[1]) >= (subject.case.timeout or 0)
