"""Holds the geomeans, the suites and the cases to their thresholds."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.evidence import Estimate, Evidence, Weights
from kernelgate.analysis.naming import METRICS, Metric
from kernelgate.analysis.ratios import Ratio
from kernelgate.analysis.rules import Level, Rules

Verdict = Literal["pass", "regression", "broken", "inconclusive"]
Finding = Literal["regression", "improvement", "clear", "open"]

SEVERITY: tuple[Verdict, ...] = ("pass", "inconclusive", "regression", "broken")
"""The verdicts, mildest first. That of several environments is the most severe of theirs."""

ALARM_CHANCES: dict[Level, float] = {"geomean": 0.005, "suite": 0.0025, "case": 0.0025}
"""The chance of a false alarm, 1% in all. Each level's share is divided among its members."""

MISS_CHANCE = 0.025
"""The chance of clearing a suite or a case that is at its threshold. A pass needs them all: no division."""

_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Check:
    level: Level
    metric: Metric
    name: str
    weights: Weights
    estimate: Estimate
    threshold: float
    alarm_tail: float
    """The chance, at one look, that the truth lies below the interval."""
    clear_tail: float
    """The chance, at one look, that it lies above."""
    is_gated: bool = True
    """False when it holds an accepted case."""

    @cached_property
    def ratio(self) -> Ratio:
        centre, reach = self.estimate.centre, self.estimate.reach
        logs = (centre, centre - reach(self.alarm_tail), centre + reach(self.clear_tail))
        return Ratio(*(math.exp(log) if log < _LARGEST_LOG else math.inf for log in logs))

    @cached_property
    def finding(self) -> Finding:
        centre, limit = self.estimate.centre, math.log1p(self.threshold)
        is_sure = abs(centre) > self.estimate.reach(self.alarm_tail)
        # Exact values, such as sizes, may sit right on the threshold, which is not past it.
        if is_sure and centre > limit + 1e-12:
            return "regression"
        if is_sure and centre < 0:
            return "improvement"
        return "clear" if centre + self.estimate.reach(self.clear_tail) <= limit + 1e-12 else "open"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    cases: Sequence[CasePair]
    checks: Sequence[Check]

    def gated(self, finding: Finding) -> list[Check]:
        return [check for check in self.checks if check.is_gated and check.finding == finding]

    def with_status(self, status: str) -> list[CasePair]:
        return [case for case in self.cases if case.status == status]

    def overall(self, level: Level, metric: Metric | None = None) -> list[Check]:
        """One check for each name, over all its cases, the accepted ones too."""
        chosen = (check for check in self.checks if check.level == level and metric in (None, check.metric))
        return list({(check.metric, check.name): check for check in chosen}.values())

    def unaccepted(self, check: Check) -> Check | None:
        """The same check, less the accepted cases: the one that the verdict rests on."""
        if check.is_gated:
            return check
        key = (check.level, check.metric, check.name)
        return next((c for c in self.checks if c.is_gated and (c.level, c.metric, c.name) == key), None)


def judge(cases: Sequence[CasePair], evidence: Evidence, rules: Rules) -> Judgement:
    compared = [case for case in cases if case.status == "compared"]
    gated = _groups([case for case in compared if not case.accepted])
    with_accepted = {key: group for key, group in _groups(compared).items() if group != gated.get(key)}
    # Counted over all that is or may yet be compared, so that neither accepting a case nor looking early
    # narrows an interval.
    waiting = [case for case in cases if case.status == "unmeasured" and case.direction]
    counts = Counter(level for level, _, _ in _groups([*compared, *waiting]))
    checks = []
    for groups in (gated, with_accepted):
        for (level, metric, name), weights in groups.items():
            alarm = ALARM_CHANCES[level] / counts[level] / rules.environments / evidence.looks
            clear = alarm if level == "geomean" else MISS_CHANCE / evidence.looks
            estimate, threshold = evidence.estimate(weights), rules.threshold_of(level)
            checks.append(
                Check(level, metric, name, weights, estimate, threshold, alarm, clear, groups is gated)
            )
    return Judgement(_verdict(cases, checks), cases, checks)


def _verdict(cases: Sequence[CasePair], checks: Sequence[Check]) -> Verdict:
    statuses = {case.status for case in cases}
    findings = {check.finding for check in checks if check.is_gated}
    if "broken" in statuses:
        return "broken"
    if "regression" in findings:
        return "regression"
    return "inconclusive" if not checks or "open" in findings or "unmeasured" in statuses else "pass"


def _groups(cases: Sequence[CasePair]) -> dict[tuple[Level, Metric, str], Weights]:
    groups: dict[tuple[Level, Metric, str], Weights] = {}
    for metric in METRICS:
        suites: dict[str, list[str]] = {}
        for case in cases:
            if case.metric == metric:
                suites.setdefault(case.suite, []).append(case.name)
        if suites:
            groups["geomean", metric, metric] = {
                name: 1 / len(suites) / len(names) for names in suites.values() for name in names
            }
        for suite, names in suites.items():
            groups["suite", metric, suite] = dict.fromkeys(names, 1 / len(names))
            groups.update({("case", metric, name): {name: 1.0} for name in names})
    return groups


def carrier(judgement: Judgement, geomean: Check) -> tuple[str, float] | None:
    """The case, if any, that makes most of a geomean's change, and the geomean had that case not changed."""
    whole = geomean.estimate.centre
    if len(geomean.weights) < 2 or abs(whole) < math.log1p(geomean.threshold) / 3:
        return None
    cases = judgement.overall("case", geomean.metric)
    shares = {case.name: case.estimate.centre * geomean.weights[case.name] for case in cases}
    top = max(cases, key=lambda case: shares[case.name] / whole)
    is_sure = abs(top.estimate.centre) > top.estimate.reach(top.alarm_tail)
    # A case that merely weighs much, as one alone in its suite does, has not moved more than the rest.
    fair_share = geomean.weights[top.name]
    if is_sure and shares[top.name] / whole > (1 + fair_share) / 2:
        return top.name, math.exp(whole - shares[top.name])
    return None
