"""A search from end to end: heats, finals, probes and held-out shapes, for a few cases at a time."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from kernelgate.analysis.searches import CaseSearch
from kernelgate.harness.interrupts import on_interrupt
from kernelgate.harness.sources.base import Case, DropoutError
from kernelgate.harness.tuning.evidence import Evidence
from kernelgate.harness.tuning.finals import Deadlines, Result, play_finals
from kernelgate.harness.tuning.heats import Heats
from kernelgate.harness.tuning.held_out import HeldOut
from kernelgate.harness.tuning.probes import Prober
from kernelgate.harness.tuning.rule_order import NEAR
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.harness.tuning.subjects import Subject, describe
from kernelgate.harness.tuning.track import Track
from kernelgate.harness.tuning.tuned import Tuned
from kernelgate.planning import tuning
from kernelgate.planning.parameters import Configuration
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Trial
from kernelgate.wording import one_line

SECONDS_A_CASE = 60
"""The default budget."""

_LEAST_SECONDS_A_CASE = 12

# These share each start of a worker. A Ctrl-C costs at most their finals.
_CASES_AT_ONCE = 4
# The share of their time by which the heats, the finals and the probes end, and the seconds that the later
# stages need to start their processes. To leave those, a stage ends up to that much sooner.
_STAGE_ENDS, _MOST_SOONER = ((0.6, 12), (0.8, 7.5), (0.9, 5)), 0.4
# A poor winner's range is worth little, so qualifying may take this share of the time after the finals.
_QUALIFYING_GRACE = 0.5


class Search:
    """One `kernelgate tune`. It hands over the tuning each time that has changed."""

    def __init__(
        self,
        track: Track,
        rulebook: Rulebook,
        earlier: Sequence[Trial],
        scratch: Path,
        timeout: float | None,
        on_change: Callable[[tuning.Tuning], None],
    ) -> None:
        self._track, self._rulebook, self._scratch, self._timeout = track, rulebook, scratch, timeout
        self.evidence, self._on_change = Evidence(earlier, track.trials), on_change
        self._subjects: list[Subject] = []
        self._choices: dict[Subject, str] = {}
        self._published = rulebook.tuning().rules
        self.tuned = Tuned()

    def run(self, cases: Sequence[Case], deadline: float) -> None:
        """Those with the fewest finals come first, so that a short budget reaches others next time."""
        waiting = sorted(
            cases, key=lambda case: sum(each.is_chosen for each in self.evidence.trials_of(case))
        )
        while waiting and (left := deadline - time.monotonic()) > 0:
            affordable = min(int(left / _LEAST_SECONDS_A_CASE), len(waiting))
            if not affordable and (self._subjects or self.tuned.dropped_out):
                return
            count = min(affordable := max(affordable, 1), _CASES_AT_ONCE)
            # OpenBLAS would fit a ranking of 100 or more in threads. They spin into the next race,
            # and on a busy machine they wait for each other for seconds.
            with on_interrupt(self._publish), threadpool_limits(1):
                self._tune(waiting[:count], left * count / affordable)
            waiting = [*waiting[count:], *self._bereft()]

    def _tune(self, cases: Sequence[Case], seconds: float) -> None:
        started = time.monotonic()
        heats_end, finals_end, probes_end = (started + each for each in _stage_ends(seconds))
        end = started + seconds
        searches, taken = self._heats(cases, heats_end, _QUALIFYING_GRACE * (end - finals_end))
        heats_end, finals_end, probes_end = heats_end + taken, finals_end + taken, probes_end + taken / 2
        self._publish()
        for subject, found in searches.items():  # A later case may have barred more.
            if (barred := self.evidence.barred(subject.case).keys()) - {*found.barred, *found.faults}:
                searches[subject] = replace(found, barred=barred)
        deadlines = Deadlines(time.monotonic() + finals_end - heats_end, finals_end, end)
        results = play_finals(self._track, searches, self._rulebook, deadlines)
        for subject, result in results.items():
            self._settle(subject, result)
        self._publish()
        if not results:
            return
        self._extend(self._wins(results), probes_end)
        self._publish()
        held_out = HeldOut(
            self._track, self._rulebook, self.tuned, self.evidence.earlier, self._scratch / "draft"
        )
        held_out.measure(self._wins(results), self._subjects, end)
        self._publish()

    def _publish(self) -> None:
        """No tuning is handed over with a rule that is known to be faulty."""
        self.evidence.withdraw_faulty(self._rulebook, self._subjects, self.tuned)
        if (latest := self._rulebook.tuning()).rules != self._published:
            self._on_change(latest)
            self._published = latest.rules

    def _heats(
        self, cases: Sequence[Case], deadline: float, grace: float
    ) -> tuple[dict[Subject, CaseSearch], float]:
        """Also gives the seconds of `grace` that they took."""
        hints, searches, taken = self._rulebook.configurations, {}, 0.0
        for at, case in enumerate(cases):
            now = time.monotonic()
            try:
                subject = describe(case, self._track.side, self._track.loader, self._timeout)
            except DropoutError as error:
                self._track.loader.close()
                self.tuned.dropped_out.append(error)
                continue
            self._subjects.append(subject)
            heats = Heats(self._track, subject, self.evidence.search_of(case), hints)
            taken += heats.run(now + (deadline + taken - now) / (len(cases) - at), grace / len(cases))
            hints = [*list((found := heats.found).costs)[:2], *hints]
            searches[subject] = found
        return searches, taken

    def _settle(self, subject: Subject, result: Result) -> None:
        gain = f": {result.speedup.ratio:.3f}x" if result.speedup else ""
        remark = one_line(f"{subject.name[1]}{gain}")
        self._rulebook.settle(subject.operation, subject.key, result.configuration, remark)
        self._choices[subject] = result.configuration

        def is_harmless(configuration: Configuration) -> bool:
            """It was faster in the final or else the races, or `auto` would make the built-in choice."""
            if speedup := result.finalists.get(name := subject.candidate_for(configuration)):
                return speedup.ratio > 1
            if name != UNTUNED and (cost := self.evidence.search_of(subject.case).costs.get(name)):
                return cost < 1
            return name not in {*subject.candidates, *subject.faults}

        self._rulebook.make_way(subject.operation, subject.key, is_harmless)

    def _wins(self, results: Mapping[Subject, Result]) -> dict[Subject, Result]:
        return {
            subject: result
            for subject, result in results.items()
            if result.speedup and result.configuration not in self.evidence.barred(subject.case)
        }

    def _extend(self, wins: Mapping[Subject, Result], deadline: float) -> None:
        """Every case gets its first rule before any gets its second."""
        probers = {
            subject: Prober(self._track, subject, name, speedup.ratio, self.evidence, deadline)
            for subject, (name, speedup, *_) in wins.items()
            if speedup
        }
        ranges = [
            (subject, keys)
            for probing in (Prober.along_leading_size, Prober.around)
            for subject, prober in probers.items()
            if (keys := probing(prober))
        ]
        for subject, keys in ranges:
            name, remark = wins[subject].configuration, one_line(f"{NEAR}{subject.name[1]}")
            self._rulebook.extend(subject.operation, [subject.key, *keys], name, remark)
        for subject in self._wins(wins):
            if probers[subject].ran_out_of_time:
                self.tuned.too_late.append(subject)
            elif subject not in dict(ranges):
                self.tuned.uneven.append(subject)
        for subject, prober in probers.items():
            if not (prober.ran_out_of_time and prober.is_unopposed):
                self._rulebook.retire(subject.operation, subject.key)

    def _bereft(self) -> list[Case]:
        """The cases whose winner has been barred since. Each needs another."""
        lost = [
            subject for subject, name in self._choices.items() if name in self.evidence.barred(subject.case)
        ]
        for subject in lost:
            del self._choices[subject]
        return [each.case for each in lost]


def _stage_ends(seconds: float) -> Iterator[float]:
    for share, later in _STAGE_ENDS:
        yield max(min(share * seconds, seconds - later), (1 - _MOST_SOONER) * share * seconds)
