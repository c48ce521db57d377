"""Confirms each case's best configurations against the built-in choice, on fresh rounds."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import MARGIN, Ratio
from kernelgate.analysis.samples import samples_of
from kernelgate.analysis.searches import CaseSearch, race_of
from kernelgate.harness.interrupts import on_interrupt
from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import DropoutError
from kernelgate.harness.tuning.finalists import challengers, finalists
from kernelgate.harness.tuning.rulebook import Rulebook
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import CALLS_FOR_FRESH_ROUNDS, Track, by_configuration, has_failures
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import NOT_REACHED
from kernelgate.store.trials import CHOSEN, Stage

_LEAST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 4, 12, 30
# These may confirm a clear winner, but their intervals are too wide to speak for the built-in choice.
_ROUNDS_FOR_A_WIN = 3
# A final with fewer gives nothing, so it may overrun by this share of the later stages' time.
_GRACE = 0.2
# A final that is running late keeps only this many.
_HURRIED_FINALISTS = 2
# So far above the margin that looking for it after every round adds no false wins.
_CLEAR_SPEEDUP = 1.1


class Deadlines(NamedTuple):
    """When the finals should end, by the monotonic clock."""

    clear: float
    """For those with a clear winner, which leave the time that the heats saved to the probes."""
    usual: float
    last: float
    """The later stages' too. Only the fewest rounds may go on until about then."""


class Result(NamedTuple):
    """How one case's final ended."""

    configuration: str
    speedup: Ratio | None
    """None where the built-in choice stays."""
    finalists: Mapping[str, Ratio]
    """With their speed-ups."""
    call_seconds: float
    """Of the built-in choice."""


@dataclass(eq=False)
class _Finals:
    """The finals of one case."""

    subject: Subject
    search: CaseSearch
    incumbent: str
    """What the tuning file gives the case so far."""
    waiting: Sequence[str]
    """The finalists of its next final, if it needs one."""
    played: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    latest: Group | None = None
    deciding: Group | None = None
    """The latest that got enough rounds."""
    winners: Sequence[str] = ()
    """Of that final, best first."""
    defence: Ratio | None = None
    """The incumbent's speed-up, from the latest deciding final that it played."""
    sound: set[str] = field(default_factory=set)
    """Those that stayed right through many checked calls."""

    def next_group(self, track: Track, seconds: float) -> Group:
        """Where calls are long, it has only as many finalists as fit in that time."""
        affordable = int(seconds / (CALLS_FOR_FRESH_ROUNDS * self.search.call_seconds)) - 1
        self.latest = track.group(self.subject, [UNTUNED, *self.waiting[: max(affordable, 1)]])
        return self.latest

    def end(self, track: Track, group: Group) -> None:
        measured, self.waiting = by_configuration(group), []
        self.played |= {UNTUNED, *(name for name, each in measured.items() if each.reason != NOT_REACHED)}
        self.failed |= {name for name, each in measured.items() if each.status == "failed"}
        rounds = len(measured[UNTUNED].rounds)
        winners = self._winners_of(group) if rounds >= _ROUNDS_FOR_A_WIN else []
        if rounds < _LEAST_ROUNDS and not winners:
            _store(track, self.subject, group, None)
            if self.deciding and not self.winners and has_failures(self.deciding):
                # The next best never got their chance, so nothing speaks for the built-in choice.
                _store(track, self.subject, self.deciding, None)
                self.deciding = None
            return
        if self.deciding:
            _store(track, self.subject, self.deciding, None)
        self.deciding, self.winners = group, winners
        self.defence = _speedups(group).get(self.incumbent, self.defence)
        while self.winners and not self.stays_right(track, self.winners[0]):
            pass
        if newcomers := challengers(self.search, _speedups(group), self.played):
            self.waiting = [*self.winners[:1], *newcomers]

    def stays_right(self, track: Track, winner: str) -> bool:
        """If not, the final has other winners."""
        if self.deciding and winner not in self.sound:
            if track.stays_right(self.deciding, winner):
                self.sound.add(winner)
            else:
                self.winners = self._winners_of(self.deciding)
        return winner in self.sound

    def is_inconclusive(self, chosen: str, speedups: Mapping[str, Ratio]) -> bool:
        """Whether noise alone may have kept the incumbent, or a far faster finalist, from being chosen."""
        if self.incumbent != UNTUNED:
            return self._may_defend(chosen, speedups.get(chosen))
        promises = (min(each.ratio, 1 / self.search.costs.get(name, 1)) for name, each in speedups.items())
        return chosen == UNTUNED and max(promises, default=0) > _CLEAR_SPEEDUP

    def _may_defend(self, chosen: str, speedup: Ratio | None) -> bool:
        """Whether the races put the incumbent ahead of that choice, and no final has ruled that out."""
        costs, defence = self.search.costs, self.defence
        if self.incumbent in self.failed or (defence and (racing.is_win(defence) or defence.ratio < 1)):
            return False
        is_ahead = MARGIN * costs.get(self.incumbent, math.inf) < costs.get(chosen, 0)
        return is_ahead and (not defence or defence.high > MARGIN * (speedup.ratio if speedup else 1))

    def _winners_of(self, final: Group) -> list[str]:
        """The races have a say in which of the confirmed finalists is best, though none in confirming them.

        Among equals the incumbent comes first, so that its ranges stay.
        """
        measured = by_configuration(final)
        costs = racing.relative_costs([*self.search.races, race_of(measured, Stage.FINAL)], UNTUNED)
        return sorted(racing.winners(samples_of(measured), UNTUNED, costs), key=self.incumbent.__ne__)


def play_finals(
    track: Track, searches: Mapping[Subject, CaseSearch], rulebook: Rulebook, deadlines: Deadlines
) -> dict[Subject, Result]:
    """A case with too few rounds, or an inconclusive final, has no result."""
    shared = [
        *rulebook.configurations,
        *(name for each in searches.values() for name in list(each.costs)[:1]),
    ]
    cases = []
    for subject, search in searches.items():
        if UNTUNED in search.costs:
            incumbent = subject.candidate_for(rulebook.choice_at(subject.operation, subject.key))
            cases.append(_Finals(subject, search, incumbent, finalists(search, incumbent, shared)))
    with on_interrupt(lambda: _store_failures(track, cases)):
        _play_until_decided(track, cases, deadlines)
        chosen, results = _sound_winners(track, cases), {}
    for each in cases:
        if final := each.deciding:
            name, speedups = chosen.get(each, UNTUNED), _speedups(final)
            if each.is_inconclusive(name, speedups):
                _store(track, each.subject, final, None)
                continue
            _store(track, each.subject, final, name)
            results[each.subject] = Result(name, speedups.get(name), speedups, each.search.call_seconds)
    return results


def _play_until_decided(track: Track, cases: Sequence[_Finals], deadlines: Deadlines) -> None:
    while playing := [each for each in cases if each.waiting or not each.played]:
        groups = [
            each.next_group(track, (deadlines.last - time.monotonic()) / len(playing)) for each in playing
        ]
        _play(track, groups, deadlines)
        for each, group in zip(playing, groups, strict=True):
            each.end(track, group)


def _play(track: Track, groups: Collection[Group], deadlines: Deadlines) -> None:
    unsettled = list(groups)

    def playing(rounds: int) -> list[Group]:
        if rounds == _USUAL_ROUNDS:
            unsettled[:] = [each for each in unsettled if not racing.is_settled(_speedups(each))]
        if rounds >= _LEAST_ROUNDS and time.monotonic() > deadlines.clear:
            unsettled[:] = [each for each in unsettled if not _has_clear_winner(each)]
        lacking = _LEAST_ROUNDS - rounds
        if rounds and lacking > 0 and time.monotonic() + lacking * track.round_seconds > deadlines.last:
            for group in groups:
                for instance in group.live[1 + _HURRIED_FINALISTS :]:
                    group.drop(DropoutError(instance, "skipped", NOT_REACHED))
        has_rivals = [each for each in unsettled if len(each.live) > 1 or rounds < _LEAST_ROUNDS]
        return has_rivals if rounds < _MOST_ROUNDS else []

    later = deadlines.last - deadlines.usual
    track.play_fresh(playing, deadlines.usual, [*[(1 + _GRACE) * later] * _ROUNDS_FOR_A_WIN, later])


def _sound_winners(track: Track, cases: Sequence[_Finals]) -> dict[_Finals, str]:
    while True:
        chosen = racing.fewest_winners({each: each.winners for each in cases})
        if all(each.stays_right(track, name) for each, name in chosen.items()):
            return chosen


def _has_clear_winner(final: Group) -> bool:
    return any(each.low > _CLEAR_SPEEDUP for each in _speedups(final).values())


def _store(track: Track, subject: Subject, final: Group, chosen: str | None) -> None:
    measured = by_configuration(final)
    marked = (replace(each, reason=CHOSEN) if name == chosen else each for name, each in measured.items())
    track.store(subject, Stage.FINAL, marked, subject.shape)


def _store_failures(track: Track, cases: Sequence[_Finals]) -> None:
    for each in cases:
        for group in filter(None, dict.fromkeys((each.deciding, each.latest))):
            track.store_failures(each.subject, Stage.FINAL, group)


def _speedups(group: Group) -> dict[str, Ratio]:
    return racing.final_speedups(samples_of(by_configuration(group)), UNTUNED)
