"""Ratios with their intervals, in named rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.analysis.estimates import Ratio
from kernelgate.dashboard.charts.figures import (
    Spec,
    figure,
    legend_entry,
    log_axis,
    row_axis,
    rule,
    scatter,
    times,
)
from kernelgate.dashboard.palette import FAINT, GREY

# An interval far wider than the spread of the ratios runs off the chart, or it would squeeze them together.
_WIDEST_MARGIN = 1.4
_ONE_SCREEN, _TICK_HEIGHT = 650, 30


@dataclass(frozen=True)
class Dot:
    """One ratio in a row."""

    row: int
    group: str
    ratio: Ratio
    hover: str
    symbol: str = "circle"


def forest(
    rows: Sequence[str],
    dots: Sequence[Dot],
    colours: Mapping[str, str],
    title: str,
    *,
    symbols: Mapping[str, str] | None = None,
    limits: Mapping[int, float] | None = None,
    worded: Callable[[float], str] = times,
) -> Spec:
    """`colours` and the legend's `symbols` are by group. `limits` mark a ratio in some rows."""
    sizes, placed, heights = Counter(dot.row for dot in dots), Counter[int](), []
    for dot in dots:
        heights.append(dot.row + 0.8 * ((placed[dot.row] + 0.5) / sizes[dot.row] - 0.5))
        placed[dot.row] += 1
    traces = []
    for group, colour in colours.items():
        if own := [(dot, y) for dot, y in zip(dots, heights, strict=True) if dot.group == group]:
            traces += [legend_entry(group, colour, (symbols or {}).get(group, "square")), _marks(own, colour)]
    centres = [1, *(dot.ratio.ratio for dot in dots)]
    low, high = min(centres) / _WIDEST_MARGIN, max(centres) * _WIDEST_MARGIN
    ends = [
        min(max(end, low), high)
        for dot in dots
        if dot.ratio.has_interval
        for end in (dot.ratio.low, dot.ratio.high)
    ]
    if limits:
        tick = {"symbol": "line-ns-open", "color": GREY, "size": 14}
        traces += [
            legend_entry("threshold", GREY, "line-ns-open"),
            scatter(limits.values(), limits, marker=tick),
        ]
    stripes = [
        {
            "type": "rect",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": row - 0.5,
            "y1": row + 0.5,
            "fillcolor": FAINT,
            "line": {"width": 0},
            "layer": "below",
        }
        for row in range(0, len(rows), 2)
    ]
    height = 130 + len(rows) * (14 + 11 * max(sizes.values(), default=1))
    axis = log_axis([*centres, *ends, *(limits or {}).values()], title, worded)
    chart = figure(traces, height, shapes=[*stripes, rule("x", 1)], xaxis=axis, yaxis=row_axis(rows))
    return _with_axis_on_top(chart) if height > _ONE_SCREEN else chart


def _with_axis_on_top(chart: Spec) -> Spec:
    layout = chart["layout"]
    copy = layout["xaxis"] | {
        "side": "top",
        "overlaying": "x",
        "matches": "x",
        "title": {},
        "showgrid": False,
    }
    above = {"y": 1 + _TICK_HEIGHT / layout["height"]}
    return {
        "data": [*chart["data"], scatter([None], [None], xaxis="x2")],  # An unused axis is not drawn.
        "layout": layout | {"xaxis2": copy, "legend": layout["legend"] | above},
    }


def _marks(own: Sequence[tuple[Dot, float]], colour: str) -> Spec:
    ratios = [dot.ratio for dot, _ in own]
    whiskers = {
        "array": [each.high - each.ratio if each.has_interval else 0 for each in ratios],
        "arrayminus": [each.ratio - each.low if each.has_interval else 0 for each in ratios],
        "type": "data",
        "symmetric": False,
        "color": colour,
        "thickness": 2,
        "width": 0,
    }
    return scatter(
        (each.ratio for each in ratios),
        (y for _, y in own),
        (dot.hover for dot, _ in own),
        error_x=whiskers,
        marker={"color": colour, "size": 10, "symbol": [dot.symbol for dot, _ in own]},
    )
