"""Chains paired ratios into a trend. Each link was measured on one night, so no night's mood is in it."""

import math
from collections.abc import Iterable, Sequence

from kernelgate.analysis.ratios import Ratio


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
    return Ratio(
        math.exp(centre), math.exp(centre - below), math.exp(centre + above) if above < 700 else math.inf
    )
