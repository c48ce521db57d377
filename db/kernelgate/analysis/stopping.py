"""When a gate has measured enough, and how much more an inconclusive one would need."""

import math
from dataclasses import replace

from kernelgate.analysis.evidence import LOOKS, Estimate
from kernelgate.analysis.verdict import Check, Judgement

# A nightly goes on until the size of a sure change has a standard error of at most this.
_KNOWN_ERROR = 0.03


def open_cases(judgement: Judgement) -> set[str]:
    """Those that need more rounds after this look; none once the verdict is sure."""
    if judgement.verdict in ("regression", "broken"):
        return set()
    return {name for check in judgement.gated("open") for name in check.weights}


def unclear_cases(judgement: Judgement) -> set[str]:
    """For a nightly, which wants every change either way, and not only a verdict."""

    def is_settled(check: Check) -> bool:
        size, reach = abs(check.estimate.centre), check.estimate.reach
        is_known = size > reach(check.alarm_tail) and check.estimate.error <= _KNOWN_ERROR
        return is_known or size + reach(check.clear_tail) <= math.log1p(check.threshold)

    return {name for check in judgement.checks if not is_settled(check) for name in check.weights}


def smallest_change(check: Check) -> float:
    """The least slowdown whose interval would have lain above 1; infinite if there is no interval."""
    reach = check.estimate.reach(check.alarm_tail)
    return math.expm1(reach) if reach < math.log(1e6) else math.inf


def rounds_needed(judgement: Judgement) -> int | None:
    """The first look at which the noise seen so far should allow a verdict; None if there is none."""
    unsettled = judgement.gated("open")
    done = max((int(check.estimate.freedom) + 1 for check in unsettled), default=0)
    if done < LOOKS[0]:
        return LOOKS[3]  # Too few rounds to tell the noise from, and few gates are sure sooner.
    for rounds in (look for look in LOOKS if look > done):
        findings = {_foreseen(check, rounds).finding for check in unsettled}
        if "regression" in findings or "open" not in findings:
            return rounds
    return None


def _foreseen(check: Check, rounds: int) -> Check:
    """The check after more rounds, should its estimate then lie a standard error nearer the threshold."""
    now, limit = check.estimate, math.log1p(check.threshold)
    error = now.error * math.sqrt((now.freedom + 1) / rounds)
    truth = now.centre if abs(now.centre) > 2 * now.error else 0.0
    centre = max(truth - error, limit) if truth > limit else min(truth + error, limit)
    return replace(check, estimate=Estimate(centre, error, rounds - 1))
