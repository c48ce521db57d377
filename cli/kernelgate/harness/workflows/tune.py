"""A search from end to end: heats, finals, probes and held-out shapes, for a few cases at a time."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelgate.analysis.estimates import Finding
from kernelgate.analysis.samples import samples_of
from kernelgate.analysis.searches import CaseSearch, Fault, fault_of, geomean_ratio
from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import Case, DropoutError
from kernelgate.harness.tuning import neighbours
from kernelgate.harness.tuning.finals import Result, play_finals
from kernelgate.harness.tuning.heats import Heats
from kernelgate.harness.tuning.rulebook import NEAR, Rulebook, is_searched_range
from kernelgate.harness.tuning.subjects import Subject, describe
from kernelgate.harness.tuning.track import CALLS_FOR_FRESH_ROUNDS, Track, by_configuration
from kernelgate.planning import tuning
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Stage, Trial
from kernelgate.wording import one_line

SECONDS_A_CASE = 60
"""The default budget."""

LEAST_SECONDS_A_CASE = 15

# These share each start of a worker. A Ctrl-C costs at most their finals.
_CASES_AT_ONCE = 4
# The share of their time by which the heats, the finals and the probes end, and the seconds that the later
# stages need to start their processes. To leave those, a stage ends up to that much sooner.
_STAGE_ENDS, _MOST_SOONER = ((0.6, 12), (0.8, 7.5), (0.9, 5)), 0.4
_HELD_OUT_ROUNDS, _MOST_HELD_OUT_ROUNDS, _HELD_OUT_RIVALS = 3, 8, 3


@dataclass
class Tuned:
    """What a search leaves besides its trials and its rules."""

    dropped_out: list[DropoutError] = field(default_factory=list)
    """The cases that the built-in choice fails or skips."""
    withdrawn: list[tuning.Rule] = field(default_factory=list)
    """The rules that were surely slower on a held-out shape."""
    harmful: list[tuning.Rule] = field(default_factory=list)
    """As those, but the user wrote them, so they stay."""
    wrong: list[tuning.Rule] = field(default_factory=list)
    """The rules that were withdrawn since their configuration is wrong on a shape that they cover."""
    suspect: dict[str, Trial] = field(default_factory=dict)
    """The other rules whose configuration failed on some case, by their text."""
    too_small: list[Subject] = field(default_factory=list)
    """The cases with a winner and no size to vary."""
    too_late: list[Subject] = field(default_factory=list)
    """Those whose probes or held-out shapes were cut short."""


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
        self._earlier, self._on_change = earlier, on_change
        self._subjects: list[Subject] = []
        self.tuned = Tuned()

    def run(self, cases: Sequence[Case], deadline: float) -> None:
        """Those with the fewest finals come first, so that a short budget reaches others next time."""
        waiting = sorted(cases, key=lambda case: sum(each.is_chosen for each in self._earlier_of(case)))
        while waiting and (left := deadline - time.monotonic()) > 0:
            affordable = min(int(left / LEAST_SECONDS_A_CASE), len(waiting))
            if not affordable and len(waiting) < len(cases):
                return
            count = min(max(affordable, 1), _CASES_AT_ONCE)
            self._tune(waiting[:count], left * count / max(affordable, 1))
            del waiting[:count]

    def _tune(self, cases: Sequence[Case], seconds: float) -> None:
        started = time.monotonic()
        heats_end, finals_end, probes_end = (started + each for each in _stage_ends(seconds))
        end = started + seconds
        searches = dict(self._heats(cases, heats_end))
        results = play_finals(self._track, searches, self._rulebook, finals_end, end)
        for subject in searches:
            self._withdraw_faulty(subject)
        for subject, result in results.items():
            gain = f": {result.speedup.ratio:.3f}x" if result.speedup else ""
            remark = one_line(f"{subject.name[1]}{gain}")
            self._rulebook.settle(subject.operation, subject.key, result.configuration, remark)
            if not result.speedup:
                self._rulebook.retire(subject.operation, subject.key)
        if results or self.tuned.wrong:
            self._on_change(self._rulebook.tuning())
            wins = {subject: result for subject, result in results.items() if result.speedup}
            self._extend(wins, probes_end)
            self._hold_out(wins, end)

    def _heats(self, cases: Sequence[Case], deadline: float) -> Iterator[tuple[Subject, CaseSearch]]:
        hints = self._rulebook.configurations
        for at, case in enumerate(cases):
            now = time.monotonic()
            try:
                subject = describe(case, self._track.side, self._track.loader, self._timeout)
            except DropoutError as error:
                self._track.loader.close()
                self.tuned.dropped_out.append(error)
                continue
            self._subjects.append(subject)
            heats = Heats(self._track, subject, self._earlier_of(case), hints)
            heats.run(now + (deadline - now) / (len(cases) - at))
            hints = [*list((found := heats.found).costs)[:2], *hints]
            yield subject, found

    def _withdraw_faulty(self, subject: Subject) -> None:
        """A rule goes if its configuration is wrong on a shape that it covers, whoever wrote it."""
        own = [each for each in self._track.trials if each.case == subject.name]
        for name, trial in CaseSearch(*subject.name, [*self._earlier_of(subject.case), *own]).faults.items():
            for rule in self._rulebook.naming(subject.operation, name):
                if fault_of(trial) is Fault.WRONG and rule.covers(subject.key):
                    self._rulebook.withdraw(rule)
                    self.tuned.wrong.append(rule)
                elif fault_of(trial) is not Fault.UNSUPPORTED and rule.line:
                    self.tuned.suspect.setdefault(str(rule), trial)

    def _extend(self, wins: Mapping[Subject, Result], deadline: float) -> None:
        """Every case gets its first rule before any gets its second."""
        probers = {
            subject: neighbours.Prober(self._track, subject, name, speedup.ratio, deadline)
            for subject, (name, speedup, *_) in wins.items()
            if speedup
        }
        for probing in (neighbours.Prober.along_leading_size, neighbours.Prober.around):
            for subject, prober in probers.items():
                if keys := probing(prober):
                    name, remark = wins[subject].configuration, one_line(f"{NEAR}{subject.name[1]}")
                    self._rulebook.extend(subject.operation, [subject.key, *keys], name, remark)
        self.tuned.too_late += [subject for subject, prober in probers.items() if prober.ran_out_of_time]
        if time.monotonic() < deadline:
            for subject in probers:
                self._rulebook.retire(subject.operation, subject.key)

    def _hold_out(self, wins: Mapping[Subject, Result], deadline: float) -> None:
        """Measures the real `auto`, under the file as it stands."""
        track, draft = self._track, self._scratch / "draft"
        draft.write_text((drafted := self._rulebook.tuning()).text(), encoding="utf-8")
        side = replace(track.side, environment=(*track.side.environment, (tuning.VARIABLE, str(draft))))
        groups: dict[Group, Subject] = {}
        # Their first round builds and checks too, so it takes about two of the final's.
        spare = deadline - time.monotonic() - 2 * track.round_seconds
        for subject, result in wins.items():
            rivals = list(dict.fromkeys([result.configuration, *result.finalists]))[:_HELD_OUT_RIVALS]
            shapes = neighbours.held_out_sizes(subject.sizes, self._sizes_seen(subject.case.suite), track.rng)
            if not shapes:
                self.tuned.too_small.append(subject)
            for sizes in shapes:
                if (seconds := (1 + len(rivals)) * CALLS_FOR_FRESH_ROUNDS * result.call_seconds) < spare:
                    groups[track.group(subject, (UNTUNED, "auto", *rivals), sizes, side)] = subject
                    spare -= seconds
                elif subject not in self.tuned.too_late:
                    self.tuned.too_late.append(subject)
        track.play_fresh(
            lambda rounds: groups if rounds < _MOST_HELD_OUT_ROUNDS else (),
            _HELD_OUT_ROUNDS,
            deadline,
            deadline,
        )
        for group, subject in groups.items():
            if group.rounds >= _HELD_OUT_ROUNDS or not group.rounds or _does_harm(group):
                track.store(subject, Stage.HELD_OUT, group.measurements())
            elif subject not in self.tuned.too_late:
                self.tuned.too_late.append(subject)
            if _does_harm(group):
                self._withdraw(drafted, subject, track.key_of(group) or {})
        self._on_change(self._rulebook.tuning())

    def _sizes_seen(self, suite: str) -> set[neighbours.Sizes]:
        """A shape that another case tuned or probed has had a say in the rules too."""
        probed = (each.sizes for each in self._track.trials if each.case[0] == suite and each.sizes)
        tuned = (tuple(each.sizes) for each in self._subjects if each.case.suite == suite)
        return {*tuned, *(tuple(map(int, sizes.split("x"))) for sizes in probed)}

    def _withdraw(self, drafted: tuning.Tuning, subject: Subject, harmed: tuning.Key) -> None:
        """The ranges that cover either shape. The harm may be that of a neighbouring case's rule."""
        if (cause := drafted.rule_for(subject.operation, harmed)) and not is_searched_range(cause):
            self.tuned.harmful += [cause] if cause not in self.tuned.harmful else []
            return
        for rule in filter(is_searched_range, drafted.rules):
            is_own = rule.operation == subject.operation and any(map(rule.covers, (subject.key, harmed)))
            if is_own and rule not in self.tuned.withdrawn:
                self._rulebook.withdraw(rule)
                self.tuned.withdrawn.append(rule)

    def _earlier_of(self, case: Case) -> list[Trial]:
        own = (case.suite, case.params["case"]), case.version
        return [each for each in self._earlier if (each.case, each.measurement.version) == own]


def _stage_ends(seconds: float) -> Iterator[float]:
    for share, later in _STAGE_ENDS:
        yield max(min(share * seconds, seconds - later), (1 - _MOST_SOONER) * share * seconds)


def _does_harm(group: Group) -> bool:
    measured = by_configuration(group)
    if len(samples := samples_of({name: measured[name] for name in ("auto", UNTUNED)})) < 2:
        return measured["auto"].status == "failed" and measured[UNTUNED].status != "failed"
    return geomean_ratio([(samples["auto"], samples[UNTUNED])]).finding() is Finding.SLOWER
