"""An estimate of a ratio, its interval, and the one rule that turns an interval into a finding."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit

LEAST_CHANGE = 0.01
"""A difference counts once it is past this, since where code and data lie in memory moves times as much."""
MARGIN = 1 + LEAST_CHANGE

_LARGEST_LOG = 700.0


class Finding(StrEnum):
    """What an interval shows of one cost against another. For a time, a greater cost is slower."""

    FASTER = "faster"
    SLOWER = "slower"
    EQUAL = "equal"
    UNRESOLVED = "unresolved"

    @property
    def is_significant(self) -> bool:
        return self in (Finding.FASTER, Finding.SLOWER)


@dataclass(frozen=True)
class Ratio:
    """One cost over another, with its interval. Where the noise is unknown, that runs from 0 to infinity."""

    ratio: float
    low: float = 0.0
    high: float = math.inf

    @property
    def has_interval(self) -> bool:
        return self.low > 0 and self.high < math.inf

    @property
    def excludes_one(self) -> bool:
        """Whether the costs differ at all, however little."""
        return self.finding(margin=1).is_significant

    def over(self, reference: float) -> "Ratio":
        return Ratio(self.ratio / reference, self.low / reference, self.high / reference)

    def finding(self, margin: float = MARGIN, equal_within: float | None = None) -> Finding:
        """Every verdict rests on this rule, so the interval that a report shows is the one that decided.

        The first cost is slower, or faster, when the whole interval lies past the margin. Otherwise the two
        are equal when it lies within `equal_within`, which is the margin by default.
        """
        if self.low > margin:
            return Finding.SLOWER
        if self.high < 1 / margin:
            return Finding.FASTER
        band = equal_within or margin
        return Finding.EQUAL if 1 / band <= self.low and self.high <= band else Finding.UNRESOLVED


@dataclass(frozen=True)
class Estimate:
    """An estimate of the logarithm of a ratio. With no degrees of freedom, its noise is unknown."""

    mean: float
    standard_error: float = math.inf
    degrees_of_freedom: float = 0

    @classmethod
    def from_rounds(cls, log_ratios: ArrayLike) -> Self:
        """The round is the unit, since the samples of one process are not independent."""
        logs = np.asarray(log_ratios, float)
        if len(logs) < 2:
            return cls(float(logs[0]))
        return cls(float(logs.mean()), float(logs.std(ddof=1)) / math.sqrt(len(logs)), len(logs) - 1)

    @classmethod
    def of_product(cls, parts: Sequence["Estimate"]) -> Self:
        """Of independent ratios, multiplied. The fewest degrees of freedom hold for the whole."""
        return cls(
            sum(part.mean for part in parts),
            math.hypot(*(part.standard_error for part in parts)),
            min(part.degrees_of_freedom for part in parts),
        )

    def half_width(self, tail: float) -> float:
        """How far the truth may lie to one side, but for a chance of `tail`."""
        if self.degrees_of_freedom <= 0:
            return math.inf
        return _quantile(self.degrees_of_freedom, tail) * self.standard_error

    def interval(self, error_rate: float) -> Ratio:
        """Student's. It misses the truth with that chance, half of it on each side."""
        half_width = self.half_width(error_rate / 2)
        return ratio_from_logs(self.mean, self.mean - half_width, self.mean + half_width)


def ratio_from_logs(mean: float, low: float, high: float) -> Ratio:
    return Ratio(*(math.exp(log) if log < _LARGEST_LOG else math.inf for log in (mean, low, high)))


def error_rate_at(sigmas: float) -> float:
    """The chance that normal noise lies more than so many standard deviations from its mean."""
    return 2 * float(ndtr(-sigmas))


def geomean(values: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))


@functools.lru_cache(maxsize=1024)
def _quantile(degrees_of_freedom: float, tail: float) -> float:
    return -float(ndtri(tail) if math.isinf(degrees_of_freedom) else stdtrit(degrees_of_freedom, tail))
