"""The ways to look at one ranking. Each draws its chart, and says which report it shows."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st

from kernelgate.analysis import sizes
from kernelgate.analysis.ranking import ERROR_RATE, CaseRanking, Ranking
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures, variants
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.palette import Palette
from kernelgate.dashboard.tables import some_of
from kernelgate.reports.document import Text, and_joined
from kernelgate.reports.rankings import sentences
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.wording import count

_DRAWN_CASES = 40
_SHAPES = "★ wins, ◆ ties for the win, □ is unresolved, and ○ loses."
WHISKERS = f"Further right is better. Whiskers are {1 - ERROR_RATE:.0%} intervals. {_SHAPES}"


class Shown(NamedTuple):
    """The report that a view shows, and the view's own answer if it is not that report's."""

    report: RankingReport
    answer: Text | None = None


def heat_map(view: View, palette: Palette, report: RankingReport) -> Shown:
    ranking = report.ranking
    chart = variants.heat_map(ranking, _drawn(view, ranking), report.results.unit)
    figures.draw(chart, "map", least_width=variants.least_width(chart))
    text.aside(
        f"Speed-up over {ranking.baseline}: blue is better, and orange is worse. ★ wins the case, and ◆ ties "
        "for it. With ?, it is unresolved which is fastest. Hover for the interval."
    )
    return Shown(report)


def intervals(view: View, palette: Palette, report: RankingReport) -> Shown:
    ranking = report.ranking
    drawn = [name for name in ranking.order if name != ranking.baseline] or ranking.order
    figures.draw(
        variants.intervals(
            ranking, _drawn(view, ranking), palette.of(ranking.axes, drawn), report.results.unit
        )
    )
    text.aside(f"The line at 1x is {ranking.baseline}. {WHISKERS}")
    return Shown(report)


def head_to_head(view: View, palette: Palette, report: RankingReport) -> Shown:
    order = report.ranking.order
    if len(order) < 2:
        return Shown(report, ["Only ", report.name(order[0]), " is here, and a head to head takes two."])
    with st.container(horizontal=True):
        first, second = _choose_two(view, order, (order[0], order[1]), ("a", "b"))
    if (two := report.head_to_head(first, second)) is None:
        return Shown(report, [*_both(report, (first, second)), " have no case on which both have a value."])
    ranking = two.ranking
    figures.draw(
        variants.intervals(
            ranking, _drawn(view, ranking), palette.of(ranking.axes, [first]), two.results.unit
        )
    )
    text.aside(WHISKERS)
    return Shown(two, sentences.head_to_head_headline(two, first))


def against_size(view: View, palette: Palette, report: RankingReport) -> Shown:
    ranking, order = report.ranking, report.ranking.order
    if not (measures := sizes.measures(ranking)):
        text.say("That takes a numeric parameter with two values or more, or cases that state their bytes.")
        return Shown(report, "These cases have no sizes to draw against.")
    with st.container(horizontal=True):
        measure = view.choice("Size", "size", measures, inline=True, hidden=len(measures) == 1)
        families = sizes.families(ranking, measure)
        labels = {name: f"{name} ({len(cases)})" for name, cases in families.items()}
        sized = families[view.choice("Cases", "family", labels, inline=True, hidden=len(families) == 1)]
        pairs = list(itertools.combinations(order, 2))
        crossing = next((each for each in pairs if any(sizes.crossovers(sized, *each))), None)
        chosen = _choose_two(view, order, crossing or pairs[0], ("first", "second")) if pairs else None
    found = list(sizes.crossovers(sized, *chosen)) if chosen else []
    figures.draw(
        variants.against_size(sized, measure, palette.of(ranking.axes, order), report.results.unit, found)
    )
    text.aside(
        f"{_SHAPES} A crossover is marked only between sizes at which each of the two is significantly ahead."
    )
    drawn = {case.case for _, case in sized}
    if len(drawn) < len(ranking.cases):
        text.aside(f"The chart and the tables below hold {len(drawn)} of the {len(ranking.cases)} cases.")
    family = RankingReport.of(report.candidates.having(lambda each: each.case in drawn), ranking.baseline)
    if not chosen:
        return Shown(family)
    if len({size for size, case in sized if set(chosen) <= case.samples.keys()}) < 2:
        said = " have too few sizes in common for a crossover to show. That takes two."
        return Shown(family, [*_both(report, chosen), said])
    if not found:
        others = [" ", *_both(report, crossing), " do."] if crossing else []
        return Shown(family, [*_both(report, chosen), f" show no crossover as {measure} grows.", *others])
    return Shown(family, _crossover(report, found, measure))


def _crossover(report: RankingReport, found: Sequence[sizes.Crossover], measure: str) -> Text:
    worded, first = figures.round_quantity("bytes" if measure == "bytes" else ""), found[0]
    return [
        report.name(first.after),
        " overtakes ",
        report.name(first.before),
        f" between {worded(first.below)} and {worded(first.above)}",
        *([] if measure == "bytes" else [" of ", report.name(measure)]),
        f", and they change places {count(len(found) - 1, 'more time')}." if found[1:] else ".",
    ]


def _both(report: RankingReport, names: Sequence[str]) -> list[str]:
    return and_joined([report.name(name) for name in names])


def _drawn(view: View, ranking: Ranking) -> Sequence[CaseRanking]:
    return some_of(view, "chart-from", ranking.cases, _DRAWN_CASES, "Cases drawn", inline=False)


def _choose_two(
    view: View, order: Sequence[str], default: tuple[str, str], keys: tuple[str, str]
) -> tuple[str, str]:
    first = view.choice("This", keys[0], order, default[0], inline=True)
    return first, view.choice(
        "Against", keys[1], [name for name in order if name != first], default[1], inline=True
    )
