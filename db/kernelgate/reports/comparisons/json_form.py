"""The JSON report of a comparison."""

from typing import Any

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.verdict import ALARM_CHANCES, Check, carrier
from kernelgate.reports.comparisons.report import Comparison, worst_first
from kernelgate.reports.explanations import explanation_json
from kernelgate.reports.json_forms import ratio_json, run_json
from kernelgate.store.records import METRICS, Measurement, Metric

_SPENT_KEYS = ("rounds", "seconds", "budget", "interrupted")
_IDENTICAL_GEOMEAN = {"ratio": 1.0, "low": 1.0, "high": 1.0, "finding": "identical", "carried_by": None}


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    judgement, spent = comparison.judgement, comparison.spent
    by_case = {check.name: check for check in judgement.overall("case")}

    def judged(check: Check | None) -> dict[str, Any]:
        if check is None:
            return {"ratio": None, "low": None, "high": None, "finding": None}
        rest = judgement.unaccepted(check)
        without = {} if check.is_gated else {"without_accepted": ratio_json(rest.ratio if rest else None)}
        return {**(ratio_json(check.ratio) or {}), "finding": rest.result if rest else "accepted", **without}

    def geomean(metric: Metric) -> dict[str, Any] | None:
        if (check := comparison.geomean(metric)) is None:
            is_identical = any(case.either.metric == metric for case in judgement.with_status("identical"))
            return _IDENTICAL_GEOMEAN if is_identical and judgement.verdict == "pass" else None
        return {**judged(check), "carried_by": (carrier(judgement, check) or [None])[0]}

    return {
        "verdict": judgement.verdict,
        **{"geomean" if metric == "time" else f"{metric}_geomean": geomean(metric) for metric in METRICS},
        "reached": [
            {"metric": check.metric, "cases": len(check.weights), **judged(check)}
            for check in judgement.overall("reached")
        ],
        "suites": [
            {"name": check.name, "metric": check.metric, "cases": len(check.weights), **judged(check)}
            for check in worst_first(judgement.overall("suite"))
        ],
        "cases": [
            {**_case_json(case), **judged(by_case.get(case.name))}
            for case in sorted(judgement.cases, key=lambda case: _urgency(case, by_case.get(case.name)))
        ],
        "thresholds": {
            level: comparison.rules.threshold_of(level) for level in ALARM_CHANCES if level != "reached"
        },
        "explanations": list(map(explanation_json, comparison.explanations)),
        "explaining_seconds": comparison.explaining_seconds,
        "rules": comparison.rules.stored()._asdict(),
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


def _urgency(case: CasePair, check: Check | None) -> tuple[bool, bool, bool, float]:
    is_regression = check is not None and check.result == "regression"
    return case.status != "broken", not is_regression, check is None, -check.estimate.mean if check else 0


def _case_json(case: CasePair) -> dict[str, Any]:
    def side(reading: Measurement | None) -> dict[str, Any] | None:
        return {key: getattr(reading, key) for key in ("status", "value", "reason")} if reading else None

    return {
        "name": case.name,
        "benchmark": case.either.benchmark,
        "params": case.either.params,
        "suite": case.suite,
        "metric": case.either.metric,
        "unit": case.either.unit,
        "higher_is_better": case.direction < 0,
        "status": case.status,
        "new": case.is_added,
        "reached": case.is_reached,
        "accepted": case.accepted,
        "steady": not case.either.is_unsteady,
        "base": side(case.base),
        "head": side(case.head),
    }
