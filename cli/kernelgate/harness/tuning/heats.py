"""Searches one case: new configurations race the leaders in heats, and the best then race each other."""

import math
import time
from collections.abc import Mapping, Sequence

from kernelgate.analysis.searches import CaseSearch
from kernelgate.harness.measure.group import Outcome
from kernelgate.harness.tuning import compiling
from kernelgate.harness.tuning.optimiser import Optimiser
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Stage, Trial

_NEWCOMERS, _LEADERS, _HEAT_ROUNDS = 4, 2, 2
# A leader may owe its place to a lucky heat, and a rival its own to an unlucky one.
_PLAYOFF_SHARE, _PLAYOFF_FIELDS, _PLAYOFF_ROUNDS = 0.2, (12, 12, 8, 8, 6, 6), 3
_PLAYOFF_FACTOR = 1.25


class Heats:
    """The search of one case, which goes on from its earlier trials."""

    def __init__(
        self, track: Track, subject: Subject, earlier: Sequence[Trial], hints: Sequence[str]
    ) -> None:
        """`hints` are tried first, such as the winners of other cases."""
        self._track, self._subject = track, subject
        valid = {UNTUNED, *subject.candidates, *subject.faults}
        self._trials = [each for each in earlier if each.configuration in valid]
        names = [*subject.candidates, *filter(None, [subject.untuned])]
        self._optimiser = Optimiser(names, subject.choices, [*hints, *subject.starts], track.rng)
        self._is_linked = False

    @property
    def found(self) -> CaseSearch:
        return CaseSearch(*self._subject.name, list(self._trials))

    def run(self, deadline: float) -> None:
        self._record_faults(self._subject.faults)
        most = max(compiling.process_count(self._subject), _NEWCOMERS)
        playoffs = deadline - _PLAYOFF_SHARE * (deadline - time.monotonic())
        count = most
        while count and UNTUNED not in (found := self.found).faults:
            if not (newcomers := self._propose(found, count)):
                break
            started = time.monotonic()
            hung = compiling.compile_together(
                self._track.compilers, self._track.side, self._subject, newcomers
            )
            self._record_faults(hung)
            sound = [name for name in newcomers if name not in hung]
            self._race([*list(found.costs)[:_LEADERS], *sound], _HEAT_ROUNDS, playoffs)
            seconds_each = max((time.monotonic() - started) / len(newcomers), 1e-3)
            count = min(max(round((playoffs - time.monotonic()) / seconds_each), 0), most)
        self._track.compilers.close()
        if not self._is_linked:
            self._race(list(self.found.costs)[:_LEADERS], 1, deadline)
        for size in _PLAYOFF_FIELDS:
            costs = self.found.costs
            field = [name for name in costs if costs[name] < _PLAYOFF_FACTOR * min(costs.values())][:size]
            if len(field) < 2 or time.monotonic() > deadline:
                break
            self._race(field, _PLAYOFF_ROUNDS, deadline)

    def _propose(self, found: CaseSearch, count: int) -> list[str]:
        costs, same = found.costs | dict.fromkeys(found.faults, math.inf), self._subject.untuned
        if same and UNTUNED in costs:
            costs[same] = costs[UNTUNED]
        return self._optimiser.propose(costs, [same] if same else [], count)

    def _race(self, names: Sequence[str], rounds: int, deadline: float) -> None:
        """The built-in choice is in a search's first heat, since all costs refer to it."""
        group = self._track.group(self._subject, names if self._is_linked else [UNTUNED, *names])
        self._is_linked = True
        try:
            self._track.race(group, rounds, deadline)
        finally:
            self._trials += self._track.store(self._subject, Stage.HEAT, group.measurements())

    def _record_faults(self, reasons: Mapping[str, str]) -> None:
        subject, known = self._subject, self.found.faults
        failures = [
            Outcome("failed", reason).measurement(subject.instance(name, self._track.side).case)
            for name, reason in reasons.items()
            if name not in known
        ]
        self._trials += self._track.store(subject, Stage.HEAT, failures) if failures else []
