"""Chains paired ratios into a trend. Common-mode noise cancels within each of them."""

import math
from collections.abc import Iterable, Sequence

from kernelgate.analysis.estimates import Ratio, ratio_from_logs


def chain(links: Iterable[Ratio]) -> list[Ratio]:
    """The level after each link, over that before the first. The links' errors add as independent ones do."""
    points: list[Ratio] = []
    for link in links:
        points.append(product([*points[-1:], link]))
    return points


def product(ratios: Sequence[Ratio], powers: Sequence[float] | None = None) -> Ratio:
    centre = below = above = 0.0
    for each, power in zip(ratios, powers or [1.0] * len(ratios), strict=True):
        centre += power * math.log(each.ratio)
        below = math.hypot(below, power * math.log(each.ratio / each.low) if each.low else math.inf)
        above = math.hypot(above, power * math.log(each.high / each.ratio))
    return ratio_from_logs(centre, centre - below, centre + above)
