"""Holds the geomeans, the suites and the cases to their thresholds."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Literal

from kernelgate.analysis.cases import CasePair, PairStatus
from kernelgate.analysis.estimates import Estimate, Finding, Ratio, ratio_from_logs
from kernelgate.analysis.evidence import Evidence, Weights
from kernelgate.analysis.rules import Rules
from kernelgate.store.records import METRICS, GateRatio, Level, Metric, Verdict

CheckResult = Literal["regression", "improvement", "clear", "open"]

SEVERITY: tuple[Verdict, ...] = ("pass", "inconclusive", "regression", "broken")
"""The verdicts, mildest first. That of several environments is the most severe of theirs."""

ALARM_CHANCES: dict[Level, float] = {"geomean": 0.005, "reached": 0.005, "suite": 0.0025, "case": 0.0025}
"""The chance of a false alarm, 1% in all. Each level's share is divided among its members, and the
geomeans of the reached cases take theirs from that of the other geomeans."""

MISS_CHANCE = 0.025
"""The chance of clearing a suite or a case that is at its threshold. A pass needs them all: no division."""

# Exact values, such as sizes, may sit right on a threshold, which is not past it.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Check:
    """One geomean, suite or case, held to its threshold."""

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
    leeway: float = 0
    """How far past the threshold its interval may reach in a pass. Its estimate may not."""

    @cached_property
    def ratio(self) -> Ratio:
        """Its high end takes the lenient tail, but falls below 1 only if that of the strict tail does."""
        mean = self.estimate.mean
        strict, lenient = self.estimate.half_width(self.alarm_tail), self.estimate.half_width(self.clear_tail)
        return ratio_from_logs(mean, mean - strict, max(mean + lenient, min(mean + strict, 0)))

    @property
    def is_significant(self) -> bool:
        """Whether it changed at all, however little."""
        return self.ratio.excludes_one

    @property
    def is_tolerated(self) -> bool:
        """Whether it is significantly worse, but within its threshold."""
        return self.result == "clear" and self.ratio.finding() is Finding.SLOWER

    @cached_property
    def result(self) -> CheckResult:
        limit = 1 + self.threshold + _ROUNDING
        if self.is_significant and self.ratio.ratio > limit:
            return "regression"
        if self.ratio.finding() is Finding.FASTER:
            return "improvement"
        return "clear" if self.ratio.ratio <= limit and self.ratio.high <= limit + self.leeway else "open"


@dataclass(frozen=True)
class Judgement:
    """A verdict, with the cases and the checks that it rests on."""

    verdict: Verdict
    cases: Sequence[CasePair]
    checks: Sequence[Check]

    def gated(self, result: CheckResult) -> list[Check]:
        return [check for check in self.checks if check.is_gated and check.result == result]

    def with_status(self, status: PairStatus) -> list[CasePair]:
        return [case for case in self.cases if case.status == status]

    def overall(self, level: Level, metric: Metric | None = None) -> list[Check]:
        """One check for each name, over all its cases, the accepted ones too."""
        chosen = (check for check in self.checks if check.level == level and metric in (None, check.metric))
        return list({(check.metric, check.name): check for check in chosen}.values())

    def stored_ratios(self) -> list[GateRatio]:
        cases, found = {case.name: case for case in self.cases}, []
        for level in ALARM_CHANCES:
            for check in self.overall(level):
                ratio = GateRatio(level, check.metric, check.name, *astuple(check.ratio))
                if level == "case" and (head := cases[check.name].head):
                    ratio = ratio._replace(direction=cases[check.name].direction, value=head.value)
                found.append(ratio)
        return found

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
    counts["geomean"] = counts["reached"] = counts["geomean"] + counts["reached"]
    narrowed = {case.either.metric for case in cases if case.status == "identical"}
    if any(case.is_reached for case in cases):  # While they run ahead, theirs is the only geomean.
        narrowed |= {case.either.metric for case in waiting}
    checks = []
    for groups in (gated, with_accepted):
        for (level, metric, name), weights in groups.items():
            alarm = ALARM_CHANCES[level] / counts[level] / rules.environments / evidence.looks
            is_part = level == "reached" or (level == "geomean" and metric in narrowed)
            clear = alarm if level == "geomean" and not is_part else MISS_CHANCE / evidence.looks
            estimate, threshold = evidence.estimate(weights), rules.threshold_of(level)
            leeway = (
                _leeway([case for case in cases if case.either.metric == metric], weights, rules)
                if is_part
                else 0
            )
            checks.append(
                Check(
                    level, metric, name, weights, estimate, threshold, alarm, clear, groups is gated, leeway
                )
            )
    return Judgement(_verdict(cases, checks), cases, checks)


def _leeway(cases: Sequence[CasePair], part: Weights, rules: Rules) -> float:
    """A geomean of a few cases is as noisy as a suite, so to pass it need only rule out a suite's threshold.

    It must also rule out what would take the geomean of all the cases past its own.
    """
    suites = {case.suite for case in cases if case.status in ("compared", "identical", "unmeasured")}
    share = len({case.suite for case in cases if case.name in part}) / len(suites)
    return max(min(rules.threshold_of("suite"), rules.threshold / share) - rules.threshold, 0)


def _verdict(cases: Sequence[CasePair], checks: Sequence[Check]) -> Verdict:
    statuses = {case.status for case in cases}
    results = {check.result for check in checks if check.is_gated}
    if "broken" in statuses:
        return "broken"
    if "regression" in results:
        return "regression"
    has_basis = bool(checks) or "identical" in statuses
    return "pass" if has_basis and "open" not in results and "unmeasured" not in statuses else "inconclusive"


def _groups(cases: Sequence[CasePair]) -> dict[tuple[Level, Metric, str], Weights]:
    groups: dict[tuple[Level, Metric, str], Weights] = {}
    for metric in METRICS:
        own = [case for case in cases if case.either.metric == metric]
        suites, reached = _by_suite(own), _by_suite([case for case in own if case.is_reached])
        if suites:
            groups["geomean", metric, metric] = _geomean_weights(suites)
        if reached and reached != suites:
            groups["reached", metric, metric] = _geomean_weights(reached)
        for suite, names in suites.items():
            groups["suite", metric, suite] = dict.fromkeys(names, 1 / len(names))
            groups.update({("case", metric, name): {name: 1.0} for name in names})
    return groups


def _by_suite(cases: Sequence[CasePair]) -> dict[str, list[str]]:
    suites: dict[str, list[str]] = {}
    for case in cases:
        suites.setdefault(case.suite, []).append(case.name)
    return suites


def _geomean_weights(suites: Mapping[str, Sequence[str]]) -> Weights:
    return {name: 1 / len(suites) / len(names) for names in suites.values() for name in names}


def carrier(judgement: Judgement, geomean: Check) -> tuple[str, float] | None:
    """The case, if any, that makes most of a geomean's change, and the geomean had that case not changed."""
    whole = geomean.estimate.mean
    if len(geomean.weights) < 2 or abs(whole) < math.log1p(geomean.threshold) / 3:
        return None
    cases = judgement.overall("case", geomean.metric)
    shares = {case.name: case.estimate.mean * geomean.weights[case.name] for case in cases}
    top = max(cases, key=lambda case: shares[case.name] / whole)
    # A case that merely weighs much, as one alone in its suite does, has not moved more than the rest.
    fair_share = geomean.weights[top.name]
    if top.is_significant and shares[top.name] / whole > (1 + fair_share) / 2:
        return top.name, math.exp(whole - shares[top.name])
    return None
