"""What differs between two commits, runs or machines?"""

import functools
import math
from collections.abc import Sequence

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.phrases import fine_ratio
from kernelgate.analysis.verdict import Check, Judgement
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.palette import BETTER, GREY, UNSURE, WORSE
from kernelgate.dashboard.source import Source
from kernelgate.dashboard.tables import Record, ratio_fields, table
from kernelgate.dashboard.views.sides import choose_request
from kernelgate.history.ledger import Ledger
from kernelgate.reports import verdicts
from kernelgate.reports.comparing import CompareRequest, compare_stored
from kernelgate.reports.comparison import Comparison, worst_first
from kernelgate.store.gates import read_gate

_DRAWN_SUITES, _DRAWN_WORST, _DRAWN_BEST = 6, 14, 4
_PAIRED = "A ratio comes from turns taken side by side, so it may differ from that of the two times."
_MARKS = {
    "regression": (WORSE, "triangle-right"), "worse, within limit": (WORSE, "triangle-right-open"),
    "not sure": (UNSURE, "circle-open"), "ok": (GREY, "circle"), "better": (BETTER, "triangle-left"),
    "accepted": (GREY, "square"),
}  # fmt: skip


def show(view: View, project: Project) -> None:
    if (request := choose_request(view, project)) is None:
        return
    comparison = _compared(project.ledger, request, project.source)
    judgement, typed = comparison.judgement, view.search("Cases containing", "find")
    first, *rest = verdicts.answer(comparison)
    text.answer([f"Verdict: {judgement.verdict}. ", *text.parts_of(first)])
    text.say(*rest, *verdicts.geomeans(judgement))
    if gate := _gate_of_the_same(project.ledger, comparison):
        link = view.link("see its verdict", "compare", gate=gate)
        text.notice(["A stored gate measured these two commits in pairs: ", link, "."])
    text.aside(*comparison.notes, *_gate_notes(project, comparison))
    if comparison.build_log:
        text.command(comparison.build_log)
    checks = [check for check in worst_first(judgement.overall("case")) if typed in check.name.lower()]
    if judgement.checks:
        _plot(judgement, checks)
    _tables(view, judgement, checks, typed)
    text.aside(_PAIRED * comparison.is_paired, verdicts.method(comparison))
    text.command(comparison.command)


@functools.lru_cache(maxsize=2)
def _compared(ledger: Ledger, request: CompareRequest, source: Source) -> Comparison:
    """Kept for paging and searching. New results make a new ledger."""
    return compare_stored([ledger], request, lambda: source.scope)


def _gate_of_the_same(ledger: Ledger, comparison: Comparison) -> str | None:
    """The head's id in the latest gate of two commits that are shown from separate runs."""
    if comparison.is_paired or comparison.base.dirty or comparison.head.dirty:
        return None
    commits = {run.uid: run.commit for run in ledger.stored if not run.dirty}
    wanted = (comparison.base.commit, comparison.head.commit)
    heads = (run.uid for run in ledger.runs if run.uid in ledger.links)
    return next((uid for uid in heads if (commits.get(ledger.links[uid]), commits.get(uid)) == wanted), None)


def _gate_notes(project: Project, comparison: Comparison) -> list[str]:
    """What the gate said as it ran, such as that the change edits its benchmarks."""
    if not comparison.is_paired or comparison.head.uid not in project.ledger.links:
        return []
    said = {"".join(note) for note in comparison.notes}
    return [
        note
        for note in read_gate(project.ledger.database, comparison.head.uid).report["notes"]
        if note not in said
    ]


def _plot(judgement: Judgement, cases: Sequence[Check]) -> None:
    suites = worst_first(judgement.overall("suite"))
    geomeans = judgement.overall("geomean")
    few = [*cases[:_DRAWN_WORST], *cases[_DRAWN_WORST:][-_DRAWN_BEST:]]
    checks = [*geomeans, *(suites[:_DRAWN_SUITES] if len(suites) > len(geomeans) else ()), *few]
    names = [
        {"geomean": f"geomean of {each.metric}", "suite": f"suite {each.name}", "case": each.name}[each.level]
        for each in checks
    ]
    findings = [verdicts.finding_of(judgement, each).removesuffix(" without the accepted") for each in checks]
    dots = [
        Dot(
            row,
            finding,
            check.ratio,
            figures.hover(name, fine_ratio(check.ratio), finding),
            _MARKS[finding][1],
        )
        for row, (check, name, finding) in enumerate(zip(checks, names, findings, strict=True))
    ]
    colours, symbols = ({finding: mark[at] for finding, mark in _MARKS.items()} for at in (0, 1))
    limits = {row: 1 + check.threshold for row, check in enumerate(checks)}
    figures.draw(forest(names, dots, colours, "head over base", symbols=symbols, limits=limits))
    text.aside(
        "Further right is worse."
        + " The whiskers allow for how many suites and cases there are."
        * any(check.ratio.high < math.inf for check in checks)
        + f" Of {len(cases):,} cases, the worst {_DRAWN_WORST} and the best {_DRAWN_BEST} are drawn."
        * (len(few) < len(cases))
    )


def _tables(view: View, judgement: Judgement, checks: Sequence[Check], typed: str) -> None:
    cases = {case.name: case for case in judgement.cases}

    def sides(case: CasePair) -> Record:
        base, head = (each and each.value for each in (case.base, case.head))
        return {"case": case.name, "base": base, "head": head, "unit": case.reading.unit}

    def judged(check: Check) -> Record:
        return {**ratio_fields("ratio", check.ratio), "finding": verdicts.finding_of(judgement, check)}

    def words(check: Check) -> list[str]:
        return [fine_ratio(check.ratio), verdicts.finding_of(judgement, check)]

    def unjudged(name: str, title: str, listed: Sequence[tuple[CasePair, str]]) -> None:
        table(
            view, name, title, [each for each in listed if typed in each[0].name.lower()],
            ("case", "base", "head", "why"), lambda each: [*verdicts.sides_of(each[0]), each[1]],
            lambda each: [{**sides(each[0]), "why": each[1]}], rows=10,
        )  # fmt: skip

    unjudged("broken", "Broken", [(case, "broken") for case in judgement.with_status("broken")])
    table(
        view, "cases", "Cases, worst first", checks, ("case", "base", "head", "ratio", "finding"),
        lambda each: [*verdicts.sides_of(cases[each.name]), *words(each)],
        lambda each: [{**sides(cases[each.name]), **judged(each)}], rows=20,
    )  # fmt: skip
    table(
        view, "suites", "Suites", worst_first(judgement.overall("suite")),
        ("suite", "metric", "cases", "ratio", "finding"),
        lambda each: [each.name, each.metric, str(len(each.weights)), *words(each)],
        lambda each: [{"suite": each.name, "metric": each.metric, **judged(each)}], rows=10,
    )  # fmt: skip
    unjudged("uncompared", "Not compared", verdicts.uncompared(judgement))
