"""A comparison in words: its answer, and what that rests on."""

import math
from collections.abc import Iterator

from kernelgate.analysis import stopping
from kernelgate.analysis.naming import is_named
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.scatter import MIN_CHANGES
from kernelgate.analysis.verdict import Check, Judgement, carrier
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.document import Name, Text, few_names
from kernelgate.reports.measurements import steadiness_notes
from kernelgate.reports.numbers import change, fine_ratio, percent
from kernelgate.reports.references import commit_reference
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Commit, Run
from kernelgate.wording import count

_METRIC_NAMES = {"time": "time", "device": "device time", "memory": "memory", "tracked": "tracked metrics"}
_WORSE = {"time": "slower", "device": "slower", "memory": "larger", "tracked": "worse"}


def sides(comparison: Comparison) -> Iterator[Text]:
    """For stored runs, which the reader may not have chosen by hand."""

    def side(commit: Commit, run: Run) -> list[str]:
        said: list[str] = [commit_reference(commit)]
        if commit.subject:
            said += [" (", Name(commit.subject), ")"]
        if run.dirty:
            said.append(" with uncommitted edits")
        return [*said, ", which has left the branch"] if commit.is_dropped else said

    if comparison.commits:
        base, head = map(side, comparison.commits, (comparison.base, comparison.head))
        yield ["Base: ", *base, ". Head: ", *head, "."]


def case_notes(judgement: Judgement, rules: Rules) -> Iterator[Text]:
    yield from steadiness_notes([case.either for case in judgement.with_status("compared")])
    readings = [case.either for case in judgement.cases]
    for pattern in rules.accept if readings else ():
        if not any(is_named([pattern], each, with_readings=True) for each in readings):
            yield ["Warning: ", Name(f"--accept {pattern.pattern}"), " matches no case."]


def answer(comparison: Comparison) -> Iterator[Text]:
    judgement = comparison.judgement
    if comparison.build_log:
        yield "The head does not build. The log ends as below."
    elif broken := judgement.with_status("broken"):
        verb = "works" if len(broken) == 1 else "work"
        yield [*few_names([case.name for case in broken]), f" {verb} on the base, and not on the head."]
    elif judgement.verdict == "regression":
        for level in ("geomean", "reached", "suite", "case"):
            found = worst_first([check for check in judgement.gated("regression") if check.level == level])
            if found:
                more = {1: "", 2: " So is 1 more figure of that kind."}
                others = more.get(len(found), f" So are {len(found) - 1} more figures of that kind.")
                yield [
                    "The ",
                    *_subject(found[0]),
                    _coverage(judgement, found[0]),
                    f" is {_change(found[0])}, past its {percent(found[0].threshold)} threshold.",
                    others,
                ]
    elif judgement.verdict == "pass" and not judgement.checks:
        yield "The change reaches no case, so there was nothing to measure."
    elif judgement.verdict == "pass":
        rules, leeway = comparison.rules, max(check.leeway for check in judgement.checks)
        limits = [
            percent(rules.threshold + leeway),
            *(percent(rules.threshold_of(each)) for each in ("suite", "case")),
        ]
        apart = "Apart from what was accepted, no" if any(case.accepted for case in judgement.cases) else "No"
        yield f"{apart} geomean is worse by {limits[0]}, no suite by {limits[1]}, and no case by {limits[2]}."
        yield from _tolerated(judgement)
    else:
        yield from _doubts(comparison)


def _tolerated(judgement: Judgement) -> Iterator[Text]:
    """A pass must not be read as "nothing changed"."""
    slower = [check for check in judgement.gated("clear") if check.is_tolerated]
    if worse := worst_first(slower):
        top = worse[0]
        yield [
            "Warning: the ",
            *_subject(top),
            f" is significantly worse: {_change(top)}, within its {percent(top.threshold)} threshold.",
        ]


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
        others = f", nor for {len(unsettled) - 1} more of the suites and cases" if unsettled[1:] else ""
        yield [
            f"A change of {percent(first.threshold)} is neither shown nor ruled out for the ",
            *_subject(first),
            f"{others}.",
        ]
        overall = comparison.smallest_change
        there = f", and {_size(seen)} there" if first.level != "geomean" else ""
        yield f"The smallest change it could have seen is {_size(overall or seen)} in the geomean{there}."
    elif comparison.is_paired:
        yield "There were too few rounds to see a change of any size."
    else:
        yield f"Any change could be noise: telling takes {MIN_CHANGES + 2} stored runs on each testbed."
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


def reach(judgement: Judgement) -> Iterator[Text]:
    """Which cases the figures are of, where that is not simply all."""
    for check in judgement.overall("reached"):
        yield (
            f"Geomean of {_METRIC_NAMES[check.metric]} in the {count(len(check.weights), 'case')} "
            f"that the change reaches: {fine_ratio(check.ratio)}."
        )
    reached = sum(case.is_reached for case in judgement.cases)
    identical = len(judgement.with_status("identical"))
    in_doubt = sum(
        not case.is_reached for case in judgement.cases if case.status in ("compared", "unmeasured")
    )
    parts = [
        f"{number:,} {what}"
        for number, what in (
            (reached, "that the change reaches"),
            (in_doubt, "that it might reach"),
            (identical, "identical on both sides, and left out of the geomeans"),
        )
        if number
    ]
    if judgement.checks and (identical or (reached and in_doubt)):
        yield f"Cases: {'; '.join(parts)}."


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
    is_narrowed = any(
        check.clear_tail != check.alarm_tail for check in comparison.judgement.overall("geomean")
    )
    level = "" if is_narrowed else ": 99% for a geomean"
    where = [" on ", Name(device.name)] if device else []
    return [
        *sides,
        f", {how}",
        *where,
        f". Above 1x is worse. Brackets hold the intervals that decided{level}. To reproduce:",
    ]


def _side(run: Run) -> list[str]:
    return [Name(short_hash(run.commit, 10)), " with uncommitted edits" if run.dirty else ""]


def _subject(check: Check) -> list[str]:
    if check.level == "geomean":
        return [f"geomean of {_METRIC_NAMES[check.metric]}"]
    if check.level == "reached":
        return [f"geomean of {_METRIC_NAMES[check.metric]} in the reached cases"]
    return [f"{check.level} ", Name(check.name)]


def _coverage(judgement: Judgement, check: Check) -> str:
    """A ratio of some of a geomean's or a suite's cases must not be read as that of all."""
    left_out = [
        case
        for case in judgement.cases
        if case.status in ("identical", "unmeasured") and case.either.metric == check.metric
        if check.level == "geomean" or (check.level == "suite" and case.suite == check.name)
    ]
    return (
        f", in {len(check.weights):,} of its {len(check.weights) + len(left_out):,} cases,"
        if left_out
        else ""
    )


def _size(fraction: float) -> str:
    return change(1 + fraction, "").rstrip()


def _change(check: Check) -> str:
    return change(check.ratio.ratio, _WORSE[check.metric])
