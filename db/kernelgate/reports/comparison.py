"""What `gate` and `compare` found, and its JSON form."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.analysis import stopping
from kernelgate.analysis.cases import CasePair, Reading
from kernelgate.analysis.evidence import LOOKS
from kernelgate.analysis.naming import METRICS, Metric
from kernelgate.analysis.phrases import count
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import ALARM_CHANCES, SEVERITY, Check, Judgement, carrier
from kernelgate.reports.document import Text
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.store.records import Run

EXIT_CODES = {"pass": 0, "regression": 1, "broken": 3, "inconclusive": 4}

# Reports are stored and read back, so their keys do not follow the fields of a class.
_THRESHOLD_KEYS = ("threshold", "suite_threshold", "case_threshold")
_PATTERN_KEYS = ("lower_is_better", "higher_is_better", "accept")
_SPENT_KEYS = ("rounds", "seconds", "budget", "interrupted")


@dataclass(frozen=True)
class Spent:
    """What a gate's measuring took."""

    rounds: int
    seconds: float
    budget: float
    seconds_a_round: float
    interrupted: bool


@dataclass(frozen=True)
class Comparison:
    judgement: Judgement
    rules: Rules
    base: Run
    head: Run
    command: str
    is_paired: bool = True
    spent: Spent | None = None
    notes: Sequence[Text] = ()
    edits: dict[str, Any] = field(default_factory=dict)
    build_log: str | None = None
    others: Sequence["Comparison"] = ()
    """Those of a gate's other environments, none of which has a more severe verdict."""

    def geomean(self, metric: Metric) -> Check | None:
        return next(iter(self.judgement.overall("geomean", metric)), None)

    @property
    def smallest_change(self) -> float | None:
        """Of the first geomean: that of time, where there is one."""
        changes = map(stopping.smallest_change, self.judgement.overall("geomean"))
        return change if math.isfinite(change := next(changes, math.inf)) else None

    @property
    def budget_needed(self) -> int | None:
        spent, judgement = self.spent, self.judgement
        if not spent or judgement.verdict != "inconclusive":
            return None
        if not judgement.gated("open") and not judgement.with_status("unmeasured"):
            return None
        rounds = stopping.rounds_needed(judgement) if spent.rounds < LOOKS[-1] else None
        if rounds is None:
            return None
        # Rounds vary in length, and the gate starts none that might not fit.
        seconds = spent.seconds + (rounds + 1 - spent.rounds) * spent.seconds_a_round
        return math.ceil(
            max(seconds, 0 if spent.interrupted else spent.budget) * 1.1 * self.rules.environments
        )


def deciding(environments: Sequence[Comparison], omitted: int = 0) -> Comparison:
    """The comparison whose verdict is the gate's, with the others attached. `omitted` more have none."""
    top = max(environments, key=lambda each: SEVERITY.index(each.judgement.verdict))
    whole = replace(top, others=[each for each in environments if each is not top])
    left = top.rules.environments - len(environments) - omitted
    if not whole.spent or not (left or any(each.spent and each.spent.interrupted for each in environments)):
        return whole
    verdict = "inconclusive" if left and top.judgement.verdict == "pass" else top.judgement.verdict
    return replace(
        whole,
        judgement=replace(top.judgement, verdict=verdict),
        spent=replace(whole.spent, interrupted=True),
        notes=[
            *top.notes,
            *([f"It was interrupted with {count(left, 'environment')} left."] if left else []),
        ],
    )


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    judgement, spent = comparison.judgement, comparison.spent
    by_case = {check.name: check for check in judgement.overall("case")}

    def judged(check: Check | None) -> dict[str, Any]:
        if check is None:
            return {"ratio": None, "low": None, "high": None, "finding": None}
        rest = judgement.unaccepted(check)
        without = {} if check.is_gated else {"without_accepted": ratio_json(rest.ratio if rest else None)}
        return {**(ratio_json(check.ratio) or {}), "finding": rest.finding if rest else "accepted", **without}

    def geomean(metric: Metric) -> dict[str, Any] | None:
        if (check := comparison.geomean(metric)) is None:
            return None
        return {**judged(check), "carried_by": (carrier(judgement, check) or [None])[0]}

    return {
        "verdict": judgement.verdict,
        **{"geomean" if metric == "time" else f"{metric}_geomean": geomean(metric) for metric in METRICS},
        "suites": [
            {"name": check.name, "metric": check.metric, "cases": len(check.weights), **judged(check)}
            for check in worst_first(judgement.overall("suite"))
        ],
        "cases": [
            {**_case_json(case), **judged(by_case.get(case.name))}
            for case in sorted(judgement.cases, key=lambda case: _urgency(case, by_case.get(case.name)))
        ],
        "thresholds": {level: comparison.rules.threshold_of(level) for level in ALARM_CHANCES},
        "rules": _rules_json(comparison.rules),
        "smallest_change": comparison.smallest_change,
        "budget_needed": comparison.budget_needed,
        "paired": comparison.is_paired,
        "measuring": spent and {key: getattr(spent, key) for key in _SPENT_KEYS},
        "base": run_json(comparison.base),
        "head": run_json(comparison.head),
        "edits": comparison.edits or None,
        "notes": ["".join(note) for note in comparison.notes],
        "build_log": comparison.build_log,
        "command": comparison.command,
        "other_environments": list(map(comparison_json, comparison.others)),
    }


def _rules_json(rules: Rules) -> dict[str, Any]:
    patterns = {key: [each.pattern for each in getattr(rules, key)] for key in _PATTERN_KEYS}
    return {**{key: getattr(rules, key) for key in (*_THRESHOLD_KEYS, "environments")}, **patterns}


def rules_of(report: Mapping[str, Any]) -> Rules:
    """A stored gate is judged by the rules that it ran under, wherever it is opened."""
    stated = report["rules"]
    patterns: dict[str, Any] = {key: tuple(map(re.compile, stated[key])) for key in _PATTERN_KEYS}
    return Rules(
        **{key: stated[key] for key in _THRESHOLD_KEYS} | patterns, environments=stated.get("environments", 1)
    )


def worst_first(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: (check.finding != "regression", -check.estimate.centre))


def _urgency(case: CasePair, check: Check | None) -> tuple[bool, bool, bool, float]:
    is_regression = check is not None and check.finding == "regression"
    return case.status != "broken", not is_regression, check is None, -check.estimate.centre if check else 0


def _case_json(case: CasePair) -> dict[str, Any]:
    def side(reading: Reading | None) -> dict[str, Any] | None:
        return {key: getattr(reading, key) for key in ("status", "value", "reason")} if reading else None

    return {
        "name": case.name,
        "benchmark": case.reading.benchmark,
        "params": case.reading.params,
        "suite": case.suite,
        "metric": case.metric,
        "unit": case.reading.unit,
        "higher_is_better": case.direction < 0,
        "status": case.status,
        "new": case.is_new or case.status == "new",
        "accepted": case.accepted,
        "steady": not case.reading.is_unsteady,
        "base": side(case.base),
        "head": side(case.head),
    }
