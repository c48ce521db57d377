"""Estimates a weighted mean of the log ratios of head to base."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelgate.analysis.cases import CasePair
from kernelgate.analysis.estimates import Estimate

Weights = Mapping[str, float]
"""By the case's name; they add up to 1."""

_ACROSS_ZERO = math.log(1000)


class Evidence(Protocol):
    """Measurements of two sides, from which any geomean of their ratios can be estimated."""

    @property
    def looks(self) -> int:
        """How many times a verdict may be asked of it as it grows."""
        ...

    def estimate(self, weights: Weights) -> Estimate: ...


def log_ratio(head: ArrayLike, base: ArrayLike) -> NDArray[np.float64]:
    """Above 0 when head is the greater. To, from or across zero or infinity, a value has moved 1000-fold."""
    over, under = np.asarray(head, float), np.asarray(base, float)
    with np.errstate(all="ignore"):
        size = np.abs(np.log(np.abs(over)) - np.log(np.abs(under)))
        has_ratio = (np.sign(over) * np.sign(under) > 0) & np.isfinite(size)
        return np.where(over == under, 0.0, np.sign(over - under) * np.where(has_ratio, size, _ACROSS_ZERO))


def round_ratio(head: Sequence[float], base: Sequence[float], *, is_mean: bool) -> float:
    """One round's log ratio. Samples with the same index were taken one after the other."""
    if is_mean:
        return float(log_ratio(statistics.fmean(head), statistics.fmean(base)))
    if len(head) != len(base):
        return float(log_ratio(np.median(head), np.median(base)))
    return float(np.median(log_ratio(head, base)))


LOOKS = (5, 6, 7, 9, 11, 14, 20, 35, 80, 300)
"""The rounds after which a gate asks for a verdict. One that runs out of budget takes its next look early."""


@dataclass(frozen=True)
class Paired:
    """Evidence from interleaved sides. One round's cases share its processes."""

    ratios: Mapping[str, Sequence[float]]
    """Each case's log ratio in each round; above 0 is worse."""
    looks: int = len(LOOKS)

    def estimate(self, weights: Weights) -> Estimate:
        rounds = min(len(self.ratios[name]) for name in weights)
        logs = [self.ratios[name][:rounds] for name in weights]
        return Estimate.from_rounds(np.dot(list(weights.values()), logs))


@dataclass(frozen=True)
class Chained:
    """Evidence from paired comparisons of which each starts at the commit where the one before ended."""

    links: Sequence[Paired]
    looks: int = len(LOOKS)

    def estimate(self, weights: Weights) -> Estimate:
        return Estimate.of_product([link.estimate(weights) for link in self.links])


def paired(cases: Iterable[CasePair]) -> Paired:
    return Paired(
        {
            case.name: [
                case.direction * round_ratio(head, base, is_mean=case.either.is_mean)
                for head, base in zip(case.head.rounds, case.base.rounds, strict=False)
            ]
            for case in cases
            if case.base and case.head and case.status == "compared"
        }
    )
