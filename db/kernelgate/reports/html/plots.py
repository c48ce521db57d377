"""Draws ratios with their intervals, and rounds, as SVG."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from kernelgate.analysis.estimates import Ratio
from kernelgate.reports import numbers
from kernelgate.reports.document import Figure, Interval, IntervalPlot
from kernelgate.wording import one_line

# An interval far wider than the spread of the ratios runs off the plot, or it would squeeze them together.
_WIDEST_MARGIN, _LEAST_MARGIN = 1.4, 1.02
_EXTREME = 1e12
_TICKS = 5
_CLASSES = {
    "regression": "worse",
    "worse, within limit": "worse open",
    "unresolved": "unresolved open",
    "better": "better",
}


@dataclass(frozen=True)
class _Scale:
    """A logarithmic axis, which gives positions as percentages of a drawing's width."""

    low: float
    high: float

    @classmethod
    def around(cls, centres: Sequence[float], ends: Sequence[float] = ()) -> Self:
        centres = list(map(_drawable, centres))
        low, high = min(centres) / _WIDEST_MARGIN, max(centres) * _WIDEST_MARGIN
        shown = [*centres, *(min(max(each, low), high) for each in ends)]
        return cls(min(shown) / _LEAST_MARGIN, max(shown) * _LEAST_MARGIN)

    def at(self, value: float) -> str:
        share = math.log(_drawable(value) / self.low) / math.log(self.high / self.low)
        return f"{4 + 92 * min(max(share, -0.04), 1.04):.1f}%"

    def rule(self, value: float, kind: str) -> str:
        return f'<line class="{kind}" x1="{self.at(value)}" x2="{self.at(value)}" y1="0" y2="100%"/>'

    def dot(self, value: float) -> str:
        return f'<circle cx="{self.at(value)}" cy="50%" r="3.5"/>'

    def interval(self, ratio: Ratio) -> str:
        whisker = (
            f'<line class="whisker" x1="{self.at(ratio.low)}" x2="{self.at(ratio.high)}" y1="50%" y2="50%"/>'
        )
        return self.rule(1, "one") + (whisker if ratio.has_interval else "") + self.dot(ratio.ratio)


def escaped(text: str) -> str:
    return html.escape(one_line(text))


def interval_plot(plot: IntervalPlot) -> str:
    if not plot.rows:
        return ""
    ratios = [each.ratio for each in plot.rows]
    scale = _Scale.around(
        [1, *(each.ratio for each in ratios)], [*_ends(ratios), *(each.limit for each in plot.rows)]
    )
    rows = "\n".join(_row(each, scale) for each in plot.rows)
    ticks = (scale.low * (scale.high / scale.low) ** (at / (_TICKS - 1)) for at in range(_TICKS))
    axis = "".join(f'<text x="{scale.at(each)}" y="14">{numbers.factor(each)}</text>' for each in ticks)
    return (
        f'<figure class="intervals"><div>\n{rows}\n<span></span><svg class="axis">{axis}</svg></div>'
        f"<figcaption>{escaped(plot.caption)} The solid line is at 1x, and a dashed one at a threshold."
        "</figcaption></figure>"
    )


def _row(row: Interval, scale: _Scale) -> str:
    limit = scale.rule(row.limit, "limit") if row.limit < scale.high else ""
    return (
        f"<span>{escaped(row.name)}</span>"
        f'<svg class="{_CLASSES.get(row.finding, "")}">{limit}{scale.interval(row.ratio)}</svg>'
        f"<span>{escaped(numbers.fine_ratio(row.ratio))} {escaped(row.finding)}</span>"
    )


def drawings(column: Sequence[Figure | None]) -> list[str]:
    """A small plot for each of a column's figures that has an interval or rounds. They share a scale."""
    values: list[Any] = [each.values if each else {} for each in column]
    ratios = [
        Ratio(each[""], each["_low"] or 0, each["_high"] or math.inf) if "_low" in each else None
        for each in values
    ]
    if known := [each for each in ratios if each]:
        scale = _Scale.around([1, *(each.ratio for each in known)], _ends(known))
        return [f'<svg class="small">{scale.interval(each)}</svg>' if each else "" for each in ratios]
    rounds = [each.get("_rounds", ()) for each in values]
    scale = _Scale.around([1, *(value for each in rounds for value in each)])
    return [
        f'<svg class="small dots">{scale.rule(1, "one")}{"".join(map(scale.dot, each))}</svg>' if each else ""
        for each in rounds
    ]


def _ends(ratios: Sequence[Ratio]) -> list[float]:
    return [end for each in ratios if each.has_interval for end in (each.low, each.high)]


def _drawable(value: float) -> float:
    return min(value, _EXTREME) if value > 1 / _EXTREME else 1 / _EXTREME
