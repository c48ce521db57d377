"""Ratios with intervals. The round is the unit: samples from one process are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

Rounds = Sequence[float]
"""One positive value for each round."""

CONFIDENCE = 0.95

VERDICT_CONFIDENCE = 0.99
"""Stricter than the intervals shown: at 95%, a table of twenty cases would crown a false winner in one."""

MARGIN = 1.01
"""A difference must be surely past this, since where code and data lie in memory moves times as much."""


@dataclass(frozen=True)
class Ratio:
    ratio: float
    low: float
    high: float


def paired_ratio(numerator: Rounds, denominator: Rounds) -> Ratio:
    """The geomean of the rounds' ratios, with Student's interval. Noise that moves both sides cancels."""
    return geomean_ratio([(numerator, denominator)])


def geomean_ratio(pairs: Sequence[tuple[Rounds, Rounds]], confidence: float = CONFIDENCE) -> Ratio:
    """The geomean over cases. It is taken within each round, as one round's cases share a process."""
    rounds = min(len(side) for pair in pairs for side in pair)  # An interrupted run's cases may differ.
    logs = np.mean([np.log(np.divide(over[:rounds], under[:rounds])) for over, under in pairs], axis=0)
    centre = float(logs.mean())
    if rounds < 2:
        return Ratio(math.exp(centre), 0.0, math.inf)
    reach = float(stdtrit(rounds - 1, (1 + confidence) / 2) * logs.std(ddof=1)) / math.sqrt(rounds)
    return Ratio(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def is_surely_slower(pairs: Sequence[tuple[Rounds, Rounds]]) -> bool:
    """Whether the first of each pair takes longer than the second, in geomean."""
    return geomean_ratio(pairs, VERDICT_CONFIDENCE).low > MARGIN


def geomean(values: Sequence[float]) -> float:
    return math.exp(float(np.mean(np.log(values))))
