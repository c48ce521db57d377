"""Ratios between the costs of variants, peers or testbeds, from their rounds or from earlier runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernelgate.analysis.estimates import Estimate, Ratio, geomean
from kernelgate.analysis.scatter import run_to_run
from kernelgate.store.records import Measurement


@dataclass(frozen=True)
class Sample:
    """A positive cost, of which less is better, and the repeats that show its noise."""

    cost: float
    repeats: Sequence[float]
    """The cost in each round. For an unpaired sample, in each recent run: NaN where it has none."""
    is_paired: bool = True
    """Whether its rounds were interleaved with those of the samples that it is held against."""


Pair = tuple[Sample, Sample]
"""A numerator and a denominator."""


def sample_of(measurement: Measurement, direction: int = 1) -> Sample | None:
    """None unless every round has a positive, finite value. A direction of -1 inverts the values."""
    values = measurement.round_values
    if not (measurement.value and min(values) > 0 and max(values) < math.inf):
        return None
    return Sample(measurement.value**direction, [value**direction for value in values])


def samples_of(row: Mapping[str, Measurement]) -> dict[str, Sample]:
    """Of those that can stand in a ratio."""
    return {name: sample for name, each in row.items() if (sample := sample_of(each))}


def ratio_of(pairs: Sequence[Pair], error_rate: float) -> Ratio:
    """The geomean over the pairs of one cost over the other.

    The interval comes from the repeats' own ratios, in which noise that moves both sides cancels. It is
    stretched to hold the ratio of the costs, so that no finding contradicts the times shown beside it.
    """
    ratio = geomean([over.cost / under.cost for over, under in pairs])
    interval = _estimate(pairs).interval(error_rate)
    return Ratio(ratio, min(interval.low, ratio), max(interval.high, ratio))


def _estimate(pairs: Sequence[Pair]) -> Estimate:
    """The geomean is taken within each repeat, as one round's cases share a process."""
    is_paired = pairs[0][0].is_paired
    repeats = min(len(side.repeats) for pair in pairs for side in pair)  # An interrupted run's cases differ.
    shared = slice(repeats) if is_paired else slice(-repeats, None)
    logs = np.log([np.divide(over.repeats[shared], under.repeats[shared]) for over, under in pairs]).mean(0)
    if is_paired:
        return Estimate.from_rounds(logs)
    variance, degrees_of_freedom = run_to_run(logs[None, np.isfinite(logs)])
    return Estimate(float(logs[-1]), math.sqrt(variance[0]), float(degrees_of_freedom[0]))
