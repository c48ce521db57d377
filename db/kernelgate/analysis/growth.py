"""Whether a quantity that was observed on both sides in turn has grown by more than noise."""

import statistics
from collections.abc import Sequence

from scipy.special import bdtrc

from kernelgate.analysis.estimates import Estimate
from kernelgate.store.explanations import Amounts

_TAIL = 0.002


def amounts(base: Sequence[float], head: Sequence[float]) -> Amounts:
    return Amounts(statistics.fmean(base), statistics.fmean(head))


def sure_growth(base: Sequence[float], head: Sequence[float], plain: float) -> Amounts | None:
    """Values of one index were taken together. None if the head's could be greater by chance.

    The means show a cost that falls on few calls, and the medians a steady one that a stall would hide.
    Passes that are too few for either show a gap of at least `plain` between all the sides' values.
    """
    gaps = [new - old for old, new in zip(base, head, strict=True)]
    estimate = Estimate.from_rounds(gaps)
    if estimate.mean > estimate.half_width(_TAIL) or min(head) - max(base) >= plain > 0:
        return amounts(base, head)
    medians = Amounts(statistics.median(base), statistics.median(head))
    is_mostly_greater = bdtrc(sum(gap > 0 for gap in gaps) - 1, len(gaps), 0.5) < _TAIL
    return medians if is_mostly_greater and medians.growth > 0 else None
