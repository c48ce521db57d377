"""Ratios with intervals. The round is the unit: samples from one process are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from kernelgate.analysis.scatter import run_to_run

Rounds = Sequence[float]
"""One positive value for each round."""

CONFIDENCE = 0.95

VERDICT_CONFIDENCE = 0.99
"""Stricter than the intervals shown: at 95%, a table of twenty cases would crown a false winner in one."""

MARGIN = 1.01
"""A difference must be surely past this, since where code and data lie in memory moves times as much."""


class Unturned(tuple[float]):
    """Stands for the rounds of a value that took no turns with the others. Earlier runs tell its noise."""

    course: Sequence[float]
    """Its value in each recent run, NaN where it has none. The last is its own."""

    def __new__(cls, course: Sequence[float]) -> Self:
        made = super().__new__(cls, course[-1:])
        made.course = course
        return made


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
    courses = [(a.course, b.course) for a, b in pairs if isinstance(a, Unturned) and isinstance(b, Unturned)]
    centre, error, freedom = _from_runs(courses) if courses else _from_rounds(pairs)
    if not freedom:
        return Ratio(math.exp(centre), 0.0, math.inf)
    reach = float(stdtrit(freedom, (1 + confidence) / 2)) * error
    return Ratio(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))


def _from_rounds(pairs: Sequence[tuple[Rounds, Rounds]]) -> tuple[float, float, float]:
    rounds = min(len(side) for pair in pairs for side in pair)  # An interrupted run's cases may differ.
    logs = np.mean([np.log(np.divide(over[:rounds], under[:rounds])) for over, under in pairs], axis=0)
    return float(logs.mean()), float(logs.std(ddof=1)) / math.sqrt(rounds) if rounds > 1 else 0, rounds - 1


def _from_runs(courses: Sequence[tuple[Sequence[float], Sequence[float]]]) -> tuple[float, float, float]:
    """The same ratio, run by run. The mood that one run's values share cancels; two machines' moods add."""
    runs = min(len(side) for pair in courses for side in pair)
    logs = np.mean([np.log(np.divide(over[-runs:], under[-runs:])) for over, under in courses], axis=0)
    variance, freedom = run_to_run(logs[None, np.isfinite(logs)])
    return float(logs[-1]), math.sqrt(variance[0]), float(freedom[0])


def is_surely_slower(pairs: Sequence[tuple[Rounds, Rounds]]) -> bool:
    """Whether the first of each pair takes longer than the second, in geomean."""
    return geomean_ratio(pairs, VERDICT_CONFIDENCE).low > MARGIN


def geomean(values: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))
