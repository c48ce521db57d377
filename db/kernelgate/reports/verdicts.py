"""Words a comparison: the answer first, then what it rests on, worst first."""

import math
from collections.abc import Iterator, Sequence

from kernelgate.analysis import phrases, stopping
from kernelgate.analysis.cases import NOT_REACHED, CasePair, Reading, name_of
from kernelgate.analysis.naming import matches
from kernelgate.analysis.phrases import count, fine_ratio, percent
from kernelgate.analysis.ratios import MARGIN
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.scatter import MIN_CHANGES
from kernelgate.analysis.verdict import Check, Judgement, carrier
from kernelgate.reports.comparison import Comparison, worst_first
from kernelgate.reports.document import (
    Block,
    Heading,
    Name,
    Paragraph,
    Table,
    Text,
    Verbatim,
    amount,
    name_list,
)
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Run

_WORST_ROWS = 10
_LIST_ROWS = 40
_NAMED = 3
_METRIC_NAMES = {"time": "time", "device": "device time", "memory": "memory", "tracked": "tracked metrics"}
_FINDINGS = {"regression": "regression", "improvement": "better", "clear": "ok", "open": "not sure"}
_LISTED = {
    "failing": "already failing", "fixed": "runs on head only", "new": "new", "removed": "removed",
    "skipped": "skipped", "changed": "benchmark edited", "ungated": "no direction set",
    "unmeasured": "not measured",
}  # fmt: skip


def verdict_blocks(comparison: Comparison) -> list[Block]:
    judgement = comparison.judgement
    blocks: list[Block] = [
        Heading(f"Verdict: {judgement.verdict}"),
        *map(Paragraph, (*answer(comparison), *geomeans(judgement), *comparison.notes)),
        *(_environments(comparison) if comparison.others else ()),
        *([Verbatim(comparison.build_log)] if comparison.build_log else []),
        *(table for table in _tables(judgement) if table.rows),
        Paragraph(method(comparison)),
    ]
    return [*blocks, Verbatim(comparison.command, is_command=True)]


def _environments(comparison: Comparison) -> Iterator[Block]:
    def row(each: Comparison) -> list[Text]:
        time = each.geomean("time")
        said = [
            part for text in answer(each) for part in ([" ", text] if isinstance(text, str) else [" ", *text])
        ]
        verdict = each.judgement.verdict
        return [
            Name(each.head.environment.name),
            verdict,
            fine_ratio(time.ratio) if time else "-",
            "" if verdict == "pass" else said[1:],
        ]

    every = (comparison, *comparison.others)
    yield Paragraph(["The figures of this report are from ", Name(comparison.head.environment.name), "."])
    yield Table(
        "Environments",
        ("environment", "verdict", "geomean of time", "why"),
        list(map(row, every)),
        _LIST_ROWS,
    )


def names(texts: Sequence[str]) -> list[str]:
    """The first few, and a count of the rest."""
    parts = name_list(texts[:_NAMED])
    return [*parts, f" and {len(texts) - _NAMED} more"] if len(texts) > _NAMED else parts


def steadiness_notes(readings: Sequence[Reading]) -> Iterator[Text]:
    if unsteady := [name_of(each) for each in readings if each.is_unsteady]:
        yield [
            "Warning: ",
            *names(unsteady),
            " did not become steady: the cost of a call, or the memory in use, kept changing. Ratios there "
            "compare the same calls of each process, and a longer loop may give others.",
        ]
    if counted := [name_of(each) for each in readings if each.is_counted]:
        yield [
            "Only the first calls of each process were timed in ",
            *names(counted),
            ", where the benchmark limits its calls. A cost that comes later in a loop is not seen there.",
        ]


def case_notes(judgement: Judgement, rules: Rules) -> Iterator[Text]:
    yield from steadiness_notes([case.reading for case in judgement.with_status("compared")])
    readings = [case.reading for case in judgement.cases]
    for pattern in rules.accept if readings else ():
        if not any(matches(pattern, each.benchmark, each.params, each.facts) for each in readings):
            yield ["Warning: ", Name(f"--accept {pattern.pattern}"), " matches no case."]


def answer(comparison: Comparison) -> Iterator[Text]:
    judgement = comparison.judgement
    if comparison.build_log:
        yield "The head does not build. The log ends as below."
    elif broken := judgement.with_status("broken"):
        verb = "works" if len(broken) == 1 else "work"
        yield [*names([case.name for case in broken]), f" {verb} on the base, and not on the head."]
    elif judgement.verdict == "regression":
        for level in ("geomean", "suite", "case"):
            found = worst_first([check for check in judgement.gated("regression") if check.level == level])
            if found:
                others = (
                    [f" So are {len(found) - 1} more."]
                    if len(found) > 2
                    else [" So is 1 more."] * (len(found) - 1)
                )
                yield [
                    "The ",
                    *_subject(found[0]),
                    f" is {_change(found[0])}, past its {percent(found[0].threshold)} threshold.",
                    *others,
                ]
    elif judgement.verdict == "pass":
        limits = [percent(comparison.rules.threshold_of(level)) for level in ("geomean", "suite", "case")]
        apart = "Apart from what was accepted, no" if any(case.accepted for case in judgement.cases) else "No"
        yield f"{apart} geomean is worse by {limits[0]}, no suite by {limits[1]}, and no case by {limits[2]}."
        yield from _tolerated(judgement)
    else:
        yield from _doubts(comparison)


def _tolerated(judgement: Judgement) -> Iterator[Text]:
    """A pass must not be read as "nothing changed"."""
    if worse := worst_first(list(filter(_is_surely_worse, judgement.gated("clear")))):
        top = worse[0]
        yield [
            "Warning: the ",
            *_subject(top),
            f" is surely worse: {_change(top)}, within its {percent(top.threshold)} threshold.",
        ]


def _is_surely_worse(check: Check) -> bool:
    return check.ratio.low > MARGIN


def _doubts(comparison: Comparison) -> Iterator[Text]:
    judgement, spent = comparison.judgement, comparison.spent
    unsettled = sorted(judgement.gated("open"), key=lambda check: check.level != "geomean")
    if unmeasured := judgement.with_status("unmeasured"):
        yield f"The run ended before {count(len(unmeasured), 'case')} had a turn."
    elif judgement.checks and not unsettled:
        yield "No case was worse in the environments that were measured."
    elif not judgement.checks:
        yield "No case could be compared, and that is never a pass."
    elif math.isfinite(seen := stopping.smallest_change(first := unsettled[0])):
        others = f", nor for {len(unsettled) - 1} more of the suites and cases" * (len(unsettled) > 1)
        yield [
            f"A change of {percent(first.threshold)} is neither shown nor ruled out for the ",
            *_subject(first),
            f"{others}.",
        ]
        overall = comparison.smallest_change
        there = f", and {percent(seen)} there" * (first.level != "geomean")
        yield f"The smallest change it could have seen is {percent(overall or seen)} in the geomean{there}."
    elif comparison.is_paired:
        yield "There were too few rounds to see a change of any size."
    else:
        yield f"Any change could be noise: telling takes {MIN_CHANGES + 2} stored runs in each place."
    if comparison.budget_needed:
        yield ["It would need about ", Name(f"--budget {comparison.budget_needed}"), "."]
    elif spent and unsettled:
        yield "No budget is likely to settle it: the change lies too near its threshold for this much noise."
    elif not comparison.is_paired and unsettled:
        yield ["Measure them in pairs with ", Name("kernelgate gate"), ", or store more runs."]


def geomeans(judgement: Judgement) -> Iterator[Text]:
    for check in judgement.overall("geomean"):
        suites = len(judgement.overall("suite", check.metric))
        rest = judgement.unaccepted(check)
        without = (
            f" Without the accepted cases: {fine_ratio(rest.ratio)}." if rest and not check.is_gated else ""
        )
        yield (
            f"Geomean of {_METRIC_NAMES[check.metric]}: {fine_ratio(check.ratio)}, "
            f"over {count(len(check.weights), 'case')} in {count(suites, 'suite')}.{without}"
        )
        if carried := carrier(judgement, check):
            yield [
                "Warning: ",
                Name(carried[0]),
                f" carries this geomean. Were it unchanged, that would be {carried[1]:.3f}x.",
            ]


def _tables(judgement: Judgement) -> Iterator[Table]:
    cases = {case.name: case for case in judgement.cases}
    checks = worst_first(judgement.overall("case"))
    headers = ("case", "base", "head", "ratio", "finding")

    def rows(chosen: Sequence[Check]) -> list[list[Text]]:
        return [
            [*sides_of(cases[check.name]), fine_ratio(check.ratio), finding_of(judgement, check)]
            for check in chosen
        ]

    yield Table(
        "Broken",
        ("case", "base", "head"),
        [sides_of(case) for case in judgement.with_status("broken")],
        _LIST_ROWS,
    )
    suites = [
        [
            Name(check.name),
            check.metric,
            str(len(check.weights)),
            fine_ratio(check.ratio),
            finding_of(judgement, check),
        ]
        for check in worst_first(judgement.overall("suite"))
    ]
    yield Table("Suites", ("suite", "metric", "cases", "ratio", "finding"), suites, _LIST_ROWS)
    worst = [check for check in checks if check.is_gated and not _is_better(check)]
    worst.sort(key=lambda check: (check.finding != "regression", check.finding != "open"))
    pressing = sum(check.finding in ("regression", "open") for check in worst)
    yield Table("Worst cases", headers, rows(worst), min(max(pressing, _WORST_ROWS), _LIST_ROWS))
    yield Table("Accepted", headers, rows([check for check in checks if not check.is_gated]), _LIST_ROWS)
    better = [check for check in reversed(checks) if check.is_gated and _is_better(check)]
    yield Table("Sure improvements", headers, rows(better), _WORST_ROWS)
    listed = [[*sides_of(case), why] for case, why in uncompared(judgement)]
    yield Table("Not compared", ("case", "base", "head", "why"), listed, _LIST_ROWS)


def finding_of(judgement: Judgement, check: Check) -> str:
    rest = judgement.unaccepted(check)
    if rest is None:
        return "accepted"
    said = "ok" if rest.finding == "improvement" and not _is_better(rest) else _FINDINGS[rest.finding]
    if rest.finding == "clear" and _is_surely_worse(rest):
        said = "worse, within limit"
    return said + " without the accepted" * (not check.is_gated)


def _is_better(check: Check) -> bool:
    return check.finding == "improvement" and check.ratio.high * MARGIN < 1


def uncompared(judgement: Judgement) -> list[tuple[CasePair, str]]:
    """Each with why, but for the broken ones."""
    return [
        (case, why + ", accepted" * (case.accepted and status == "skipped"))
        for status, why in _LISTED.items()
        for case in judgement.with_status(status)
    ]


def sides_of(case: CasePair) -> list[Text]:
    def side(reading: Reading | None) -> Text:
        if reading is None or reading.reason == NOT_REACHED:
            return "-"
        if reading.value is None:
            return [f"{reading.status}: ", Name(reading.reason)] if reading.reason else reading.status
        return amount(reading.value, reading.unit)

    return [[Name(case.name), " (higher is better)" * (case.direction < 0)], side(case.base), side(case.head)]


def method(comparison: Comparison) -> Text:
    spent, device = comparison.spent, comparison.head.device
    how = (
        "measured in pairs"
        if comparison.is_paired
        else "from separate runs, with the noise between stored runs"
    )
    if spent and spent.rounds:
        budget = round(spent.budget, 1) or spent.budget
        how += f": {count(spent.rounds, 'round')} in {spent.seconds:.0f} s of a {budget:g} s budget"
    sides = ["Base ", *_side(comparison.base), ", head ", *_side(comparison.head)]
    if not comparison.judgement.checks:
        return [*sides, ". To reproduce:"]
    where = [" on ", Name(device.name)] if device else []
    return [
        *sides,
        f", {how}",
        *where,
        ". Above 1x is worse; a geomean's brackets hold its 99% interval. To reproduce:",
    ]


def _side(run: Run) -> list[str]:
    return [Name(short_hash(run.commit, 10)), " with uncommitted edits" * bool(run.dirty)]


def _subject(check: Check) -> list[str]:
    if check.level == "geomean":
        return [f"geomean of {_METRIC_NAMES[check.metric]}"]
    return [f"{check.level} ", Name(check.name)]


def _change(check: Check) -> str:
    word = {"time": "slower", "device": "slower", "memory": "larger", "tracked": "worse"}[check.metric]
    ratio = check.ratio.ratio
    return f"{percent(ratio - 1)} {word}" if ratio < 1.9 else f"{phrases.number(ratio)}x {word}"
