"""A comparison's tables, worst first."""

from collections.abc import Callable, Sequence
from typing import Any

from kernelgate.analysis.cases import CasePair, PairStatus
from kernelgate.analysis.verdict import Check, Judgement
from kernelgate.reports import numbers
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.document import Name, Table, Text, columns
from kernelgate.store.records import NOT_REACHED, Measurement

_WORST_ROWS, _LIST_ROWS = 10, 40
_RESULTS = {"regression": "regression", "improvement": "better", "clear": "ok", "open": "unresolved"}
_UNCOMPARED: dict[PairStatus, str] = {
    "failing": "already failing",
    "fixed": "runs on head only",
    "new": "new",
    "removed": "removed",
    "skipped": "skipped",
    "changed": "benchmark edited",
    "ungated": "no direction set",
    "unmeasured": "not measured",
}


def result_word(judgement: Judgement, check: Check) -> str:
    """Of a check that holds accepted cases, it is that of the others."""
    rest = judgement.unaccepted(check)
    if rest is None:
        return "accepted"
    return "worse, within limit" if rest.is_tolerated else _RESULTS[rest.result]


def comparison_tables(
    comparison: Comparison, is_wanted: Callable[[str], bool] = lambda name: True
) -> list[Table[Any]]:
    """`is_wanted` chooses cases by their names."""
    judgement, sides = comparison.judgement, ("base", "head") if comparison.has_comparable_values else ()
    cases = {case.name: case for case in judgement.cases if is_wanted(case.name)}
    checks = [check for check in worst_first(judgement.overall("case")) if check.name in cases]

    def judged(check: Check) -> list[Text]:
        word = result_word(judgement, check)
        is_partial = not check.is_gated and word != "accepted"
        return [numbers.fine_ratio(check.ratio), f"{word} without the accepted" if is_partial else word]

    def of_cases(key: str, title: str, chosen: Sequence[Check], limit: int) -> Table[Check]:
        def row(check: Check) -> list[Text]:
            return [*side_cells(cases[check.name])[: 1 + len(sides)], *judged(check)]

        return Table(key, title, columns("case", *sides, "ratio", "finding"), chosen, row, limit)

    def suite_row(check: Check) -> list[Text]:
        return [Name(check.name), check.metric, numbers.integer(len(check.weights)), *judged(check)]

    def uncompared_row(case: CasePair) -> list[Text]:
        why = _UNCOMPARED[case.status]
        return [*side_cells(case), f"{why}, accepted" if case.accepted and case.status == "skipped" else why]

    worst = [check for check in checks if check.is_gated and check.result != "improvement"]
    worst.sort(key=lambda check: (check.result != "regression", check.result != "open"))
    pressing = sum(check.result != "clear" for check in worst)
    better = [check for check in reversed(checks) if check.is_gated and check.result == "improvement"]
    broken = [case for case in cases.values() if case.status == "broken"]
    uncompared = [case for status in _UNCOMPARED for case in cases.values() if case.status == status]
    suite_headers = columns("suite", "metric", "cases", "ratio", "finding")
    return [
        Table("broken", "Broken", columns("case", "base", "head"), broken, side_cells, _LIST_ROWS),
        Table(
            "suites", "Suites", suite_headers, worst_first(judgement.overall("suite")), suite_row, _LIST_ROWS
        ),
        of_cases("cases", "Worst cases", worst, min(max(pressing, _WORST_ROWS), _LIST_ROWS)),
        of_cases("accepted", "Accepted", [check for check in checks if not check.is_gated], _LIST_ROWS),
        of_cases("better", "Significant improvements", better, _WORST_ROWS),
        Table(
            "uncompared",
            "Not compared",
            columns("case", "base", "head", "why"),
            uncompared,
            uncompared_row,
            _LIST_ROWS,
        ),
    ]


def identical_table(
    judgement: Judgement, is_wanted: Callable[[str], bool] = lambda name: True
) -> Table[CasePair]:
    cases = [case for case in judgement.with_status("identical") if is_wanted(case.name)]
    return Table(
        "identical",
        "Identical on both sides, and not measured",
        columns("case", "suite"),
        cases,
        lambda case: [Name(case.name), Name(case.suite)],
        _WORST_ROWS,
    )


def side_cells(case: CasePair) -> list[Text]:
    def side(measurement: Measurement | None) -> Text:
        if measurement is None or measurement.reason == NOT_REACHED:
            return "-"
        if measurement.value is not None:
            return numbers.amount(measurement.value, measurement.unit)
        return (
            [f"{measurement.status}: ", Name(measurement.reason)]
            if measurement.reason
            else measurement.status
        )

    name = [Name(case.name), " (higher is better)" if case.direction < 0 else ""]
    return [name, side(case.base), side(case.head)]
