"""Labels and logarithms as 64-bit integers, whose sums do not depend on their order."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_TREES = 100_000
WHOLE_SHARE_BITS = 32
"""Of a class's share of a leaf, as in nodes.cl."""

# A sum of labels stays within 2**61, so that the difference of two cannot overflow.
_SUM_BITS = 61
# Room for a prediction's sum over MOST_TREES.
_LEAST_COUNT_BITS = 16
# float64 holds every integer of the table with bits to spare for the logarithm's error.
_LOG_BITS = 50
# This share of the labels should reach this many steps from the median.
_USUAL_SHARE, _LEAST_STEPS = 0.95, 100
# An outlier lies this many times further out than the label before it.
_OUTLIER_GAP = 1e6
_SAMPLED_LABELS = 1000


class Scale(NamedTuple):
    """The integer i stands for centre + i * 2**exponent."""

    centre: float
    exponent: int

    def fixed(self, values: NDArray[np.float64]) -> NDArray[np.int64]:
        return np.rint(np.ldexp(values - self.centre, -self.exponent)).astype(np.int64)

    def real(self, fixed: NDArray[np.float64] | NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(self.centre + np.ldexp(fixed, self.exponent), np.float64)


SHARES = Scale(0.0, -WHOLE_SHARE_BITS)


def label_scale(labels: NDArray[np.float64], samples: int) -> Scale:
    """The finest at which `samples` labels can be summed."""
    least, most = float(labels.min()), float(labels.max())
    centre = least / 2 + most / 2
    _, reach_bits = math.frexp(max(most - centre, centre - least))
    exponent = reach_bits - _SUM_BITS + max(samples.bit_length(), _LEAST_COUNT_BITS)
    if least < most:  # With the centre on the grid, 0 and whole numbers stay exact.
        centre = math.ldexp(round(math.ldexp(centre, -exponent)), exponent)
    return Scale(centre, exponent)


def refuse_if_coarse(labels: NDArray[np.float64], scale: Scale) -> None:
    """Labels that merely fade towards zero, as probabilities do, lose nothing that matters."""

    def distances(values: NDArray[np.float64]) -> NDArray[np.float64]:
        halves = np.sort(values) / 2  # Their distances cannot overflow.
        found = np.abs(halves - halves[len(halves) // 2])
        return np.sort(found[found > 0])

    step = math.ldexp(1, scale.exponent)
    sample = distances(labels[:: max(1, len(labels) // _SAMPLED_LABELS)])
    if not len(sample) or sample[int(_USUAL_SHARE * (len(sample) - 1))] >= step * _LEAST_STEPS / 2:
        return
    whole = distances(labels)
    if np.diff(np.log(whole[len(whole) // 2 - 1 :])).max(initial=0) > math.log(_OUTLIER_GAP):
        raise ValueError(
            f"y reaches from {labels.min():g} to {labels.max():g}, so its labels would be rounded to "
            f"multiples of {step:g}, which is too coarse for most of them: drop or clip its outliers"
        )


def log_scale(samples: int) -> Scale:
    return Scale(0.0, (samples * samples.bit_length()).bit_length() - _LOG_BITS)


def log_table(samples: int) -> NDArray[np.int64]:
    """c log2 c for every count c."""
    counts = np.arange(samples + 1, dtype=np.float64)
    return log_scale(samples).fixed(counts * np.log2(np.maximum(counts, 1)))
