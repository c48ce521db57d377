"""What differs between two commits, runs or machines?"""

import functools
from collections.abc import Iterable

import streamlit as st

from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.palette import BETTER, GREY, UNRESOLVED, WORSE
from kernelgate.dashboard.source import Source
from kernelgate.dashboard.tables import show_tables
from kernelgate.dashboard.views.sides import choose_request
from kernelgate.history.results import ProjectResults
from kernelgate.reports.comparisons import sentences
from kernelgate.reports.comparisons.figures import interval_plot
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.comparisons.stored import CompareRequest, compare_stored
from kernelgate.reports.comparisons.tables import comparison_tables, identical_table
from kernelgate.reports.document import (
    Block,
    FlameGraph,
    IntervalPlot,
    NumberedList,
    PageOnly,
    Paragraph,
    Subheading,
    Table,
    parts_of,
)
from kernelgate.reports.explanations import explanation_blocks
from kernelgate.reports.html.flames import flame_graph
from kernelgate.reports.numbers import fine_ratio

_PAIRED = "A ratio comes from interleaved turns, so it may differ a little from that of the two times."
_MARKS = {
    "regression": (WORSE, "triangle-right"),
    "worse, within limit": (WORSE, "triangle-right-open"),
    "unresolved": (UNRESOLVED, "circle-open"),
    "ok": (GREY, "circle"),
    "better": (BETTER, "triangle-left"),
    "accepted": (GREY, "square"),
}


def show(view: View, project: OpenProject) -> None:
    if (request := choose_request(view, project)) is None:
        return
    comparison = _compared(project.results, request, project.source)
    judgement, typed = comparison.judgement, view.search("Cases containing", "find")

    def is_wanted(name: str) -> bool:
        return typed in name.lower()

    first, *rest = sentences.answer(comparison)
    text.answer([f"Verdict: {judgement.verdict}. ", *parts_of(first)])
    text.say(*sentences.sides(comparison), *rest, *sentences.geomeans(judgement), *sentences.reach(judgement))
    if gate := _gate_of_the_same(project.results, comparison):
        link = view.link("see its verdict", "compare", gate=gate)
        text.notice(["A stored gate measured these two commits in pairs: ", link, "."])
    text.aside(*comparison.notes)
    if comparison.build_log:
        text.command(comparison.build_log)
    if judgement.checks:
        cases = [check for check in worst_first(judgement.overall("case")) if is_wanted(check.name)]
        _plot(interval_plot(judgement, cases))
    _explain(view, explanation_blocks([each for each in comparison.explanations if is_wanted(each.case)]))
    show_tables(view, [*comparison_tables(comparison, is_wanted), identical_table(judgement, is_wanted)])
    text.aside(_PAIRED if comparison.is_paired else "", sentences.method(comparison))
    text.command(comparison.command)


@functools.lru_cache(maxsize=2)
def _compared(results: ProjectResults, request: CompareRequest, source: Source) -> Comparison:
    """Kept for paging and searching. New results come as another `results`."""
    return compare_stored([results], request, lambda: source.scope)


def _gate_of_the_same(results: ProjectResults, comparison: Comparison) -> str | None:
    """The head's id in the latest gate of two commits that are shown from separate runs."""
    if comparison.is_paired or comparison.base.dirty or comparison.head.dirty:
        return None
    commits = {run.uid: run.commit for run in results.stored if not run.dirty}
    wanted = (comparison.base.commit, comparison.head.commit)
    heads = (run.uid for run in results.runs if run.uid in results.links)
    return next((uid for uid in heads if (commits.get(results.links[uid]), commits.get(uid)) == wanted), None)


def _plot(plot: IntervalPlot) -> None:
    dots = [
        Dot(at, word, ratio, figures.hover(name, fine_ratio(ratio), word), _MARKS[word][1])
        for at, (name, ratio, word, _) in enumerate(plot.rows)
    ]
    colours, symbols = ({word: mark[at] for word, mark in _MARKS.items()} for at in (0, 1))
    names, limits = [each.name for each in plot.rows], {at: each.limit for at, each in enumerate(plot.rows)}
    figures.draw(forest(names, dots, colours, "head over base", symbols=symbols, limits=limits))
    text.aside(plot.caption)


def _explain(view: View, blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Subheading():
                text.heading(block.text)
            case Paragraph():
                text.say(block.text)
            case NumberedList():
                text.numbered(block.items)
            case Table():
                show_tables(view, [block])
            case PageOnly([FlameGraph() as graph]):
                st.html(f'<div class="kg">{flame_graph(graph)}</div>')
