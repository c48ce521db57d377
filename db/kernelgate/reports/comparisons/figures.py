"""The parts of a comparison that only a page can show: the interval plot, and every case with its rounds."""

import math
from collections.abc import Sequence

from kernelgate.analysis import evidence
from kernelgate.analysis.verdict import Check, Judgement
from kernelgate.reports import numbers
from kernelgate.reports.comparisons.report import worst_first
from kernelgate.reports.comparisons.tables import result_word, side_cells
from kernelgate.reports.document import Interval, IntervalPlot, Name, Table, Text, columns

_DRAWN_SUITES, _DRAWN_WORST, _DRAWN_BEST = 6, 14, 4
_PREFIXES = {"geomean": "geomean of ", "reached": "reached cases' ", "suite": "suite ", "case": ""}


def interval_plot(judgement: Judgement, cases: Sequence[Check]) -> IntervalPlot:
    """Of the geomeans, the worst suites, and the worst and best of those cases, which come worst first."""
    suites, geomeans = worst_first(judgement.overall("suite")), judgement.overall("geomean")
    few = [*cases[:_DRAWN_WORST], *cases[_DRAWN_WORST:][-_DRAWN_BEST:]]
    drawn = suites[:_DRAWN_SUITES] if len(suites) > len(geomeans) else ()
    checks = [*geomeans, *judgement.overall("reached"), *drawn, *few]
    caption = "Further right is worse."
    if any(check.ratio.has_interval for check in checks):
        caption += " The whiskers allow for how many suites and cases there are."
    if len(few) < len(cases):
        caption += f" Of {len(cases):,} cases, the worst {_DRAWN_WORST} and the best {_DRAWN_BEST} are drawn."
    rows = [
        Interval(_name(each), each.ratio, result_word(judgement, each), 1 + each.threshold) for each in checks
    ]
    return IntervalPlot(rows, caption)


def rounds_table(judgement: Judgement, *, is_paired: bool) -> Table[Check]:
    """Rounds have ratios only where the two sides were interleaved."""
    cases = {case.name: case for case in judgement.cases}

    def row(check: Check) -> list[Text]:
        case = cases[check.name]
        if is_paired:
            logs = evidence.paired([case]).ratios[case.name]
            rounds = [numbers.rounds([math.exp(min(each, 700)) for each in logs], "x"), "-", "-"]
        else:
            sides = (case.base, case.head)
            rounds = ["-", *(numbers.rounds(each.round_values, each.unit) if each else "-" for each in sides)]
        name, *values = side_cells(case)
        return [
            name,
            Name(case.suite),
            *values,
            numbers.fine_ratio(check.ratio),
            result_word(judgement, check),
            *rounds,
        ]

    headers = columns(
        "case", "suite", "base", "head", "ratio", "finding", "rounds", "base_rounds", "head_rounds"
    )
    return Table(
        "rounds", "Every measured case, with its rounds", headers, worst_first(judgement.overall("case")), row
    )


def _name(check: Check) -> str:
    needs_metric = check.level == "suite" and check.metric != "time"
    return _PREFIXES[check.level] + check.name + (f" ({check.metric})" if needs_metric else "")
