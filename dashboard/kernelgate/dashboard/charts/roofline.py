"""Cases under the device's ceilings."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.figures import Spec, figure, label, legend_entry, log_axis, scatter
from kernelgate.dashboard.palette import GREY
from kernelgate.reports import numbers

_SYMBOLS = ("circle", "triangle-up", "diamond", "pentagon", "cross", "hexagram")
_DASHES = ("solid", "dash", "dot", "dashdot")


@dataclass(frozen=True)
class Point:
    """One variant or peer on one case."""

    suite: str
    name: str
    """Of a variant or a peer."""
    intensity: float
    """FLOPs a byte."""
    flops_per_second: float
    is_in_cache: bool
    is_ours: bool
    hover: str


def roofline(
    points: Sequence[Point], colours: Mapping[str, str], bandwidth: float, computes: Mapping[str, float]
) -> Spec:
    ridges = {name: compute / bandwidth for name, compute in computes.items()}
    ridge = min(ridges.values())
    intensities = [ridge / 4, max(ridges.values()) * 4, *(point.intensity for point in points)]
    left, right = min(intensities) / 1.5, max(intensities) * 1.5
    roofs = {
        name: [min(computes[name], bandwidth * x) / 1e9 for x in (left, ridges[name], right)]
        for name in ridges
    }
    traces = [
        scatter(
            (left, ridges[name], right),
            roof,
            mode="lines",
            line={"color": GREY, "width": 3, "dash": dash},
            name=label(name),
            showlegend=True,
        )
        for (name, roof), dash in zip(roofs.items(), itertools.cycle(_DASHES))
    ]
    suites = dict.fromkeys(point.suite for point in points)
    symbols = {suite: _SYMBOLS[at % len(_SYMBOLS)] for at, suite in enumerate(suites)}
    ours = {point.name for point in points if point.is_ours}
    for name, colour in sorted(colours.items(), key=lambda each: each[0] not in ours):
        if own := [point for point in points if point.name == name]:
            shapes = [symbols[point.suite] + ("-open" if point.is_in_cache else "") for point in own]
            size = 14 if name in ours else 7  # So that a peer that ties hides nothing.
            outline = {"width": 2, "color": colour}
            marks = scatter(
                (point.intensity for point in own),
                (point.flops_per_second / 1e9 for point in own),
                (point.hover for point in own),
                marker={"color": colour, "symbol": shapes, "size": size, "line": outline},
            )
            traces += [legend_entry(name, colour), marks]
    traces += [legend_entry(suite, GREY, symbol) for suite, symbol in symbols.items()]
    rates = [
        bandwidth * left / 1e9,
        1.5 * max(computes.values()) / 1e9,
        *(point.flops_per_second / 1e9 for point in points),
    ]
    plain = figures.round_quantity("")
    return figure(
        traces,
        500,
        xaxis=log_axis(
            [left, right], f"FLOPs a byte. The slope is {numbers.number(bandwidth / 1e9)} GB/s", plain
        ),
        yaxis=log_axis(rates, "GFLOP/s", plain),
    )
