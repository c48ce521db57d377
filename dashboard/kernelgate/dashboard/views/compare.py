"""What differs between two commits, runs or machines?"""

import functools
from collections.abc import Sequence

from kernelgate.analysis.verdict import Check, Judgement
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
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.comparisons.stored import CompareRequest, compare_stored
from kernelgate.reports.comparisons.tables import comparison_tables, result_word
from kernelgate.reports.document import parts_of
from kernelgate.reports.numbers import fine_ratio

_DRAWN_SUITES, _DRAWN_WORST, _DRAWN_BEST = 6, 14, 4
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
    first, *rest = sentences.answer(comparison)
    text.answer([f"Verdict: {judgement.verdict}. ", *parts_of(first)])
    text.say(*sentences.sides(comparison), *rest, *sentences.geomeans(judgement))
    if gate := _gate_of_the_same(project.results, comparison):
        link = view.link("see its verdict", "compare", gate=gate)
        text.notice(["A stored gate measured these two commits in pairs: ", link, "."])
    text.aside(*comparison.notes)
    if comparison.build_log:
        text.command(comparison.build_log)
    if judgement.checks:
        _plot(
            judgement,
            [check for check in worst_first(judgement.overall("case")) if typed in check.name.lower()],
        )
    show_tables(view, comparison_tables(comparison, lambda name: typed in name.lower()))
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


def _plot(judgement: Judgement, cases: Sequence[Check]) -> None:
    suites, geomeans = worst_first(judgement.overall("suite")), judgement.overall("geomean")
    few = [*cases[:_DRAWN_WORST], *cases[_DRAWN_WORST:][-_DRAWN_BEST:]]
    checks = [*geomeans, *(suites[:_DRAWN_SUITES] if len(suites) > len(geomeans) else ()), *few]
    names = [
        {"geomean": "geomean of ", "suite": "suite ", "case": ""}[each.level] + each.name for each in checks
    ]
    dots = []
    for row, (check, name) in enumerate(zip(checks, names, strict=True)):
        word = result_word(judgement, check)
        dots.append(
            Dot(row, word, check.ratio, figures.hover(name, fine_ratio(check.ratio), word), _MARKS[word][1])
        )
    colours, symbols = ({word: mark[at] for word, mark in _MARKS.items()} for at in (0, 1))
    limits = {row: 1 + check.threshold for row, check in enumerate(checks)}
    figures.draw(forest(names, dots, colours, "head over base", symbols=symbols, limits=limits))
    caption = "Further right is worse."
    if any(check.ratio.has_interval for check in checks):
        caption += " The whiskers allow for how many suites and cases there are."
    if len(few) < len(cases):
        caption += f" Of {len(cases):,} cases, the worst {_DRAWN_WORST} and the best {_DRAWN_BEST} are drawn."
    text.aside(caption)
