"""Tells which side of a step a commit is on, from its pair with a commit before the step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from kernelgate.analysis import evidence, stopping
from kernelgate.analysis.evidence import LOOKS, Estimate
from kernelgate.analysis.ratios import Ratio
from kernelgate.analysis.verdict import Check, Judgement

Side = Literal["good", "bad"]

_INDICATORS = 4
# A wrong turn ends on a commit whose own pair shows no step, so it wastes a search but blames nobody.
_TAIL = 0.005 / len(LOOKS)


@dataclass(frozen=True)
class IndicatorCases:
    """The few cases that show a step most clearly."""

    weights: Mapping[str, float]
    size: float
    """The log of their geomean's step; above 0 is worse."""

    def estimate(self, judgement: Judgement) -> Estimate | None:
        """None if one of them does not run."""
        paired = evidence.paired(judgement.cases)
        return paired.estimate(self.weights) if self.weights.keys() <= paired.ratios.keys() else None

    def side(self, judgement: Judgement) -> Side | None:
        """The level that is nearer, once the other is ruled out."""
        if (found := self.estimate(judgement)) is None:
            return None
        share, reach = found.centre / self.size, found.reach(_TAIL) / abs(self.size)
        if share >= 0.5:
            return "bad" if share > reach else None
        return "good" if 1 - share > reach else None

    def in_doubt(self, judgement: Judgement) -> set[str]:
        return set() if self.side(judgement) or not self.estimate(judgement) else set(self.weights)

    def ratio(self, judgement: Judgement) -> Ratio | None:
        if (found := self.estimate(judgement)) is None:
            return None
        reach = min(found.reach(_TAIL), 100)
        return Ratio(*(math.exp(found.centre + offset) for offset in (0, -reach, reach)))


def find_indicators(judgement: Judgement, sign: int | None, least: float) -> IndicatorCases | None:
    """Of a sure step of at least that size: with that sign, or else preferably a slowdown."""
    for wanted in (sign,) if sign else (1, -1):
        for level in ("case", "suite", "geomean"):
            sure = [check for check in judgement.overall(level) if _is_step(check, wanted, least)]
            if not sure:
                continue
            if level != "case":
                return IndicatorCases(sure[0].weights, sure[0].estimate.centre)
            sure.sort(key=lambda check: -abs(check.estimate.centre))
            # A much smaller change may well come from another commit.
            chosen = [
                check for check in sure[:_INDICATORS] if check.estimate.centre / sure[0].estimate.centre > 0.5
            ]
            size = sum(check.estimate.centre for check in chosen) / len(chosen)
            return IndicatorCases({check.name: 1 / len(chosen) for check in chosen}, size)
    return None


def unshown(judgement: Judgement, sign: int | None, least: float) -> set[str]:
    """The cases that go on while it looks for indicators: none, once the greatest change is among them."""
    found, unclear = find_indicators(judgement, sign, least), stopping.unclear_cases(judgement)
    way = sign or 1
    rivals = [way * check.estimate.centre for check in judgement.overall("case") if check.name in unclear]
    return set() if found and way * found.size > max(rivals, default=0) / 2 else unclear


def _is_step(check: Check, sign: int, least: float) -> bool:
    return sign * check.estimate.centre > max(check.estimate.reach(check.alarm_tail), least)
