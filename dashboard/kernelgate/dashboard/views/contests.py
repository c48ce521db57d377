"""The ways to look at a ranking. Each draws its chart, and gives its answer in a sentence."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import streamlit as st

from kernelgate.analysis import phrases, sizes
from kernelgate.analysis.phrases import count
from kernelgate.analysis.ranking import CaseRanking, Ranking, head_to_head, timed
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures, variants
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.tables import some_of
from kernelgate.history.lineups import Lineup
from kernelgate.store.selection import BenchmarkResults

_DRAWN_CASES = 40
_SHAPES = "★ wins, ◆ ties for the win, and ○ is surely behind."
WHISKERS = f"Further right is better. Whiskers are {CONFIDENCE:.0%} intervals. {_SHAPES}"


@dataclass(frozen=True)
class Contest:
    project: Project
    results: BenchmarkResults
    lineup: Lineup
    only: Mapping[str, str]
    """The values that other parameters are held to."""
    ranking: Ranking

    @property
    def headline(self) -> str:
        return phrases.headline(self.ranking, self.results.unit)

    @property
    def order(self) -> list[str]:
        return [standing.variant for standing in self.ranking.standings]

    def name(self, value: str) -> str:
        return phrases.entrant(self.ranking, value)

    def listed(self, values: Sequence[str]) -> str:
        return phrases.listed(list(map(self.name, values)))

    def colours(self, names: Sequence[str] | None = None) -> dict[str, str]:
        return self.project.palette.of(self.ranking.axis, self.order if names is None else names)


def heat_map(view: View, contest: Contest) -> str:
    ranking = contest.ranking
    figures.draw(variants.heat_map(ranking, _drawn(view, ranking), contest.results.unit), "map")
    text.aside(
        f"Speed-up over {ranking.baseline}: blue is better, and orange is worse. "
        "★ wins the case, and ◆ ties for it. Hover for the interval."
    )
    return contest.headline


def intervals(view: View, contest: Contest) -> str:
    ranking = contest.ranking
    colours = contest.colours([name for name in contest.order if name != ranking.baseline] or None)
    figures.draw(variants.intervals(ranking, _drawn(view, ranking), colours, contest.results.unit))
    text.aside(f"The line at 1x is {ranking.baseline}. {WHISKERS}")
    return contest.headline


def pair(view: View, contest: Contest) -> str:
    order = contest.order
    if len(order) < 2:
        return f"Only {contest.name(order[0])} is here, and a head to head takes two."
    with st.container(horizontal=True):
        first, second = _choose_pair(view, order, (order[0], order[1]), ("a", "b"))
    duel = head_to_head(contest.ranking, first, second)
    standing = next((each for each in duel.standings if each.variant == first and each.speedup), None)
    if standing is None:
        return f"{contest.listed([first, second])} have no case on which both have a value."
    figures.draw(variants.intervals(duel, _drawn(view, duel), contest.colours([first]), contest.results.unit))
    text.aside(WHISKERS)
    verdict = "ties with" if len(duel.leaders) > 1 else "beats" if duel.leaders == (first,) else "loses to"
    losses = f"{standing.losses} {'loss' if standing.losses == 1 else 'losses'}"
    return (
        f"{contest.name(first)} {verdict} {contest.name(second)}: "
        f"{phrases.ratio(standing.speedup)} in geomean, "
        f"with {count(standing.wins, 'win')}, {count(standing.ties, 'tie')} and {losses}."
    )


def against_size(view: View, contest: Contest) -> str:
    ranking, order = contest.ranking, contest.order
    if not (measures := sizes.measures(ranking)):
        text.say("That takes a numeric parameter with two values or more, or cases that state their bytes.")
        return "These cases have no sizes to draw against."
    with st.container(horizontal=True):
        measure = view.choice("Size", "size", measures, inline=True, hidden=len(measures) == 1)
        families = sizes.families(ranking, measure)
        labels = {name: f"{name} ({len(cases)})" for name, cases in families.items()}
        sized = families[view.choice("Cases", "family", labels, inline=True, hidden=len(families) == 1)]
        pairs = list(itertools.combinations(order, 2))
        crossing = next((each for each in pairs if any(sizes.crossovers(sized, *each))), None)
        chosen = _choose_pair(view, order, crossing or pairs[0], ("first", "second")) if pairs else None
    found = list(sizes.crossovers(sized, *chosen)) if chosen else []
    figures.draw(variants.against_size(sized, measure, contest.colours(), contest.results.unit, found))
    text.aside(
        f"{_SHAPES} A crossover is marked only between sizes at which each of the two is surely ahead."
    )
    if not chosen:
        return contest.headline
    if len({size for size, case in sized if set(chosen) <= timed(case.results).keys()}) < 2:
        return (
            f"{contest.listed(chosen)} both have a value at fewer than two sizes, so no crossover can show."
        )
    if not found:
        others = f" {contest.listed(crossing)} do." if crossing else " Nor do any others." * (len(pairs) > 1)
        return f"{contest.listed(chosen)} do not change places as {measure} grows.{others}"
    worded, first = figures.round_quantity("bytes" if measure == "bytes" else ""), found[0]
    return (
        f"{contest.name(first.after)} overtakes {contest.name(first.before)} "
        f"between {worded(first.below)} and {worded(first.above)}"
        + f" of {measure}" * (measure != "bytes")
        + (f", and they change places {count(len(found) - 1, 'more time')}." if found[1:] else ".")
    )


def _drawn(view: View, ranking: Ranking) -> Sequence[CaseRanking]:
    return some_of(view, "chart-from", ranking.cases, _DRAWN_CASES, "Cases drawn", inline=False)


def _choose_pair(
    view: View, order: Sequence[str], default: tuple[str, str], keys: tuple[str, str]
) -> tuple[str, str]:
    first = view.choice("This", keys[0], order, default[0], inline=True)
    return first, view.choice(
        "Against", keys[1], [name for name in order if name != first], default[1], inline=True
    )
