"""Tells which side of a step a commit is on, from its pair with a commit before the step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from kernelgate.analysis import evidence, stopping
from kernelgate.analysis.estimates import Finding, Ratio
from kernelgate.analysis.evidence import LOOKS
from kernelgate.analysis.verdict import Check, Judgement

End = Literal["good", "bad"]

_INDICATORS = 4
# A wrong turn ends on a commit whose own pair shows no step, so it wastes a search but blames nobody.
_ERROR_RATE = 0.01 / len(LOOKS)


@dataclass(frozen=True)
class IndicatorCases:
    """The few cases that show a step most clearly."""

    weights: Mapping[str, float]
    size: float
    """The log of their geomean's step; above 0 is worse."""

    def ratio(self, judgement: Judgement) -> Ratio | None:
        """None if one of the cases does not run."""
        paired = evidence.paired(judgement.cases)
        if not self.weights.keys() <= paired.ratios.keys():
            return None
        return paired.estimate(self.weights).interval(_ERROR_RATE)

    def shows_step(self, ratio: Ratio) -> bool:
        return ratio.finding(margin=1) is (Finding.SLOWER if self.size > 0 else Finding.FASTER)

    def nearer_end(self, judgement: Judgement) -> End | None:
        """The end whose level is nearer, once the other's is ruled out."""
        if (ratio := self.ratio(judgement)) is None:
            return None
        if math.log(ratio.ratio) / self.size >= 0.5:
            return "bad" if self.shows_step(ratio) else None
        return "good" if ratio.over(math.exp(self.size)).excludes_one else None

    def in_doubt(self, judgement: Judgement) -> set[str]:
        return set() if self.nearer_end(judgement) or not self.ratio(judgement) else set(self.weights)


def find_indicators(judgement: Judgement, sign: int | None, least: float) -> IndicatorCases | None:
    """Those of a significant step of at least that size: with that sign, or else preferably a slowdown."""
    for wanted in (sign,) if sign else (1, -1):
        for level in ("case", "suite", "geomean"):
            steps = [check for check in judgement.overall(level) if _is_step(check, wanted, least)]
            if not steps:
                continue
            if level != "case":
                return IndicatorCases(steps[0].weights, steps[0].estimate.mean)
            steps.sort(key=lambda check: -abs(check.estimate.mean))
            # A much smaller change may well come from another commit.
            chosen = [
                check for check in steps[:_INDICATORS] if check.estimate.mean / steps[0].estimate.mean > 0.5
            ]
            size = sum(check.estimate.mean for check in chosen) / len(chosen)
            return IndicatorCases({check.name: 1 / len(chosen) for check in chosen}, size)
    return None


def cases_to_watch(judgement: Judgement, sign: int | None, least: float) -> set[str]:
    """The cases that go on while it looks for indicators: none, once the greatest change is among them."""
    found, unclear = find_indicators(judgement, sign, least), stopping.unclear_cases(judgement)
    way = sign or 1
    rivals = [way * check.estimate.mean for check in judgement.overall("case") if check.name in unclear]
    return set() if found and way * found.size > max(rivals, default=0) / 2 else unclear


def _is_step(check: Check, sign: int, least: float) -> bool:
    return check.is_significant and sign * check.estimate.mean > least
