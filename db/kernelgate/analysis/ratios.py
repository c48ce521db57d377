"""Ratios with intervals. The round is the unit: samples from one process are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

Rounds = Sequence[float]
"""One positive value for each round."""

CONFIDENCE = 0.95

MARGIN = 1.01
"""A difference must be surely past this, since where code and data lie in memory moves times as much."""


@dataclass(frozen=True)
class Ratio:
    ratio: float
    low: float
    high: float

    @property
    def is_surely_above_one(self) -> bool:
        return self.low > MARGIN

    @property
    def is_surely_below_one(self) -> bool:
        return self.high < 1 / MARGIN


def paired_ratio(numerator: Rounds, denominator: Rounds) -> Ratio:
    """The geomean of the rounds' ratios, with Student's interval. Noise that moves both sides cancels."""
    return geomean_ratio([(numerator, denominator)])


def geomean_ratio(pairs: Sequence[tuple[Rounds, Rounds]]) -> Ratio:
    """The geomean over cases. It is taken within each round, as one round's cases share a process."""
    logs = np.mean([np.log(np.divide(numerator, denominator)) for numerator, denominator in pairs], axis=0)
    centre, rounds = float(logs.mean()), len(logs)
    if rounds < 2:
        return Ratio(math.exp(centre), 0.0, math.inf)
    reach = float(stdtrit(rounds - 1, (1 + CONFIDENCE) / 2) * logs.std(ddof=1)) / math.sqrt(rounds)
    return Ratio(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def geomean(values: Sequence[float]) -> float:
    return math.exp(float(np.mean(np.log(values))))
