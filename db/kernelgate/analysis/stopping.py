"""When a gate has measured enough, and how much more an inconclusive one would need."""

import math
from dataclasses import replace

from kernelgate.analysis.estimates import Estimate
from kernelgate.analysis.evidence import LOOKS
from kernelgate.analysis.verdict import Check, Judgement

# A nightly goes on until the size of a significant change has a standard error of at most this.
_KNOWN_ERROR = 0.03


def open_cases(judgement: Judgement) -> set[str]:
    """Those that need more rounds after this look; none once the verdict is reached."""
    if judgement.verdict in ("regression", "broken"):
        return set()
    return {name for check in judgement.gated("open") for name in check.weights}


def unclear_cases(judgement: Judgement) -> set[str]:
    """For a nightly, which wants every change either way, and not only a verdict."""

    def is_settled(check: Check) -> bool:
        is_known = check.is_significant and check.estimate.standard_error <= _KNOWN_ERROR
        furthest = abs(check.estimate.mean) + check.estimate.half_width(check.clear_tail)
        return is_known or furthest <= math.log1p(check.threshold)

    return {name for check in judgement.checks if not is_settled(check) for name in check.weights}


def smallest_change(check: Check) -> float:
    """The least slowdown whose interval would have lain above 1; infinite if there is no interval."""
    half_width = check.estimate.half_width(check.alarm_tail)
    return math.expm1(half_width) if half_width < math.log(1e6) else math.inf


def rounds_needed(judgement: Judgement) -> int | None:
    """The first look at which the noise seen so far should allow a verdict; None if there is none."""
    unsettled = judgement.gated("open")
    done = max((int(check.estimate.degrees_of_freedom) + 1 for check in unsettled), default=0)
    if done < LOOKS[0]:
        return LOOKS[3]  # Too few rounds to tell the noise from, and few gates end sooner.
    for rounds in (look for look in LOOKS if look > done):
        results = {_foreseen(check, rounds).result for check in unsettled}
        if "regression" in results or "open" not in results:
            return rounds
    return None


def _foreseen(check: Check, rounds: int) -> Check:
    """The check after more rounds, should its estimate then lie a standard error nearer the threshold."""
    now, limit = check.estimate, math.log1p(check.threshold)
    error = now.standard_error * math.sqrt((now.degrees_of_freedom + 1) / rounds)
    truth = now.mean if abs(now.mean) > 2 * now.standard_error else 0.0
    mean = max(truth - error, limit) if truth > limit else min(truth + error, limit)
    return replace(check, estimate=Estimate(mean, error, rounds - 1))
