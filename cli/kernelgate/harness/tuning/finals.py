"""Confirms each case's best configurations against the built-in choice, on rounds that chose none of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.samples import samples_of
from kernelgate.analysis.searches import CaseSearch, race_of
from kernelgate.harness.measure.group import Group
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track, by_configuration
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import CHOSEN, Stage

_FINALISTS, _GUESTS = 4, 2
# A finalist must have measured within this factor of the case's best.
_FINAL_FACTOR = 1.15
_LEAST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 4, 12, 30


class Result(NamedTuple):
    """How one case's final ended."""

    configuration: str
    speedup: Ratio | None
    """None where the built-in choice stays."""
    finalists: Sequence[str]


def play_finals(
    track: Track,
    searches: Mapping[Subject, CaseSearch],
    favoured: Sequence[str],
    deadline: float,
    last: float,
) -> dict[Subject, Result]:
    """`favoured` are already in the tuning file. A case whose final gets too few rounds has no result."""
    leaders = [name for search in searches.values() for name in list(search.costs)[:1]]
    groups = {
        subject: track.group(subject, [UNTUNED, *_finalists(search, [*favoured, *leaders])])
        for subject, search in searches.items()
        if UNTUNED in search.costs
    }
    unsettled = list(groups.values())

    def playing(rounds: int) -> list[Group]:
        if rounds == _USUAL_ROUNDS:
            unsettled[:] = [each for each in unsettled if not racing.is_settled(_speedups(each))]
        has_rivals = [each for each in unsettled if len(each.live) > 1 or rounds < _LEAST_ROUNDS]
        return has_rivals if rounds < _MOST_ROUNDS else []

    track.play_fresh(playing, _LEAST_ROUNDS, deadline, last)
    ended = {
        subject: _speedups(group)
        for subject, group in groups.items()
        if len(by_configuration(group)[UNTUNED].rounds) >= _LEAST_ROUNDS
    }
    chosen = racing.fewest_winners(
        {
            subject: racing.winners(own, _costs(searches[subject], groups[subject]))
            for subject, own in ended.items()
        }
    )
    results = {}
    for subject, group in groups.items():
        name = chosen.get(subject, UNTUNED) if subject in ended else None
        measured = by_configuration(group)
        track.store(
            subject,
            Stage.FINAL,
            (replace(each, reason=CHOSEN) if own == name else each for own, each in measured.items()),
        )
        if name:
            results[subject] = Result(name, ended[subject].get(name), list(ended[subject]))
    return results


def _finalists(search: CaseSearch, shared: Sequence[str]) -> list[str]:
    """The case's best, and some that other cases use, so that the file may need fewer configurations."""
    costs = {name: cost for name, cost in search.costs.items() if name != UNTUNED}
    near = [name for name in costs if costs[name] < _FINAL_FACTOR * min(search.costs.values())]
    return near[:_FINALISTS] + [name for name in near[_FINALISTS:] if name in shared][:_GUESTS]


def _costs(search: CaseSearch, final: Group) -> dict[str, float]:
    """The heats have a say in which of the confirmed finalists is best, though none in confirming them."""
    return racing.relative_costs([*search.races, race_of(by_configuration(final), Stage.FINAL)], UNTUNED)


def _speedups(group: Group) -> dict[str, Ratio]:
    return racing.final_speedups(samples_of(by_configuration(group)), UNTUNED)
