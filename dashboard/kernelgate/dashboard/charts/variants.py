"""The charts of a ranking."""

import math
from collections.abc import Mapping, Sequence

from kernelgate.analysis.ranking import CaseRanking, Placing, Ranking
from kernelgate.analysis.sizes import Crossover, Sized
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.figures import Spec, figure, hover, label, log_axis, scatter
from kernelgate.dashboard.charts.forest import Dot, forest
from kernelgate.dashboard.palette import GREY
from kernelgate.reports import numbers

MARKS = {Placing.WIN: "★", Placing.TIE: "◆", Placing.UNRESOLVED: "?", Placing.FAILED: "✕"}
SYMBOLS = dict.fromkeys(Placing, "circle-open") | {
    Placing.WIN: "star",
    Placing.TIE: "diamond",
    Placing.UNRESOLVED: "square-open",
    Placing.ALONE: "circle",
}

# Orange to blue, light enough for black text all along.
_SCALE = ((0, "#e8903a"), (0.5, "#f4f4f4"), (1, "#5aa7da"))
_ABSENT = {"failed": "#a3155f", "skipped": "#6b6b6b"}
_FULL_COLOUR = 1.5
_ROW_PIXELS = 28
_TICK_PIXELS = 45
_LETTER_PIXELS, _FRAME_PIXELS = 8, 120


def describe(case: CaseRanking, variant: str, unit: str) -> str:
    result = case.results[variant]
    if result.value is None:
        return hover(f"{variant} on {case.case}", result.status, result.reason or "")
    ratio = numbers.ratio(case.speedups.get(variant))
    return hover(
        f"{variant} on {case.case}",
        f"{numbers.quantity(result.value, unit)}, {ratio}",
        case.placing_of(variant),
    )


def heat_map(ranking: Ranking, cases: Sequence[CaseRanking], unit: str) -> Spec:
    """The best variant is on the left, and the geomeans are on top."""
    names = [standing.variant for standing in ranking.standings]
    cells: dict[str, dict[tuple[int, int], tuple[float, str, str]]] = {"ok": {}, "failed": {}, "skipped": {}}
    for column, standing in enumerate(ranking.standings):
        name = standing.variant
        if standing.speedup:
            told = hover(f"{name} in geomean", numbers.ratio(standing.speedup))
            colour, said = _cell(standing.speedup.ratio, standing.placing)
            part = (
                f" on {standing.cases} of {len(ranking.cases)}" if standing.cases < len(ranking.cases) else ""
            )
            cells["ok"][0, column] = (0.0 if part else colour, said + part, told)
        for row, case in ((row, case) for row, case in enumerate(cases, 1) if name in case.results):
            result, speedup = case.results[name], case.speedups.get(name)
            if result.status != "ok":
                shown = 0.0, f"{MARKS.get(Placing(result.status), '')} {result.status}".strip()
            elif speedup:
                shown = _cell(speedup.ratio, case.placing_of(name))
            else:
                value = label(numbers.quantity(result.value or 0, unit))
                shown = 0.0, f"{MARKS.get(case.placing_of(name), '')} {value}"
            cells[result.status][row, column] = (*shown, describe(case, name, unit))
    shape = len(cases) + 1, len(names)
    extent = max(math.log(_FULL_COLOUR), *(abs(each[0]) for each in cells["ok"].values()), 0)
    length = min(280, _ROW_PIXELS * shape[0] + 20)
    ticks = _scale_ticks(math.exp(extent), length // _TICK_PIXELS)
    bar = {
        "tickvals": list(map(math.log, ticks)),
        "ticktext": [figures.times(float(f"{tick:.3g}")) for tick in ticks],
        "thickness": 12,
        "ticklabeloverflow": "allow",
    }
    bar |= {
        "lenmode": "pixels",
        "len": length,
        "y": 1,
        "yanchor": "top",
        "outlinewidth": 0,
    }
    traces = [_layer(cells["ok"], shape, "#111", colorscale=_SCALE, zmin=-extent, zmax=extent, colorbar=bar)]
    traces += [
        _layer(cells[status], shape, "#fff", colorscale=[(0, colour), (1, colour)], showscale=False)
        for status, colour in _ABSENT.items()
        if cells[status]
    ]
    columns = figures.row_axis(names) | {"side": "top", "range": [-0.5, len(names) - 0.5]}
    rows = figures.row_axis(["geomean", *(case.case for case in cases)])
    rows["ticktext"][0] = "<b>geomean</b>"
    gap = figures.rule("y", 0.5, width=3) | {"layer": "above"}
    return figure(
        traces, 70 + _ROW_PIXELS * shape[0], xaxis=columns, yaxis=rows, showlegend=False, shapes=[gap]
    )


def least_width(chart: Spec) -> int:
    """In pixels: what a heat map needs for no two of its texts to overlap."""
    rows, names = (chart["layout"][axis]["ticktext"] for axis in ("yaxis", "xaxis"))
    texts = (said for layer in chart["data"] for row in layer["text"] for said in row)
    cell = 1 + max(len(said.replace("<b>", "").replace("</b>", "")) for said in texts)
    return _FRAME_PIXELS + _LETTER_PIXELS * (max(map(len, rows)) + cell * len(names))


def _scale_ticks(top: float, most: int) -> list[float]:
    """1, and about `most` ratios around it: round ones above, and their inverses below."""
    above = [tick for tick in figures.log_ticks(1, top) if tick > 1.001]
    kept = above[:: -math.ceil(len(above) / max(most // 2, 1))]
    return [*(1 / tick for tick in kept), 1, *kept]


def _cell(ratio: float, placing: Placing) -> tuple[float, str]:
    shown = f"{MARKS.get(placing, '')} {numbers.number(ratio)}x".strip()
    return math.log(ratio), f"<b>{shown}</b>" if placing is Placing.WIN else shown


def _layer(
    cells: Mapping[tuple[int, int], tuple[float, str, str]], shape: tuple[int, int], ink: str, **more: object
) -> Spec:
    def grid(part: int, missing: object) -> list[list[object]]:
        return [
            [cells[row, column][part] if (row, column) in cells else missing for column in range(shape[1])]
            for row in range(shape[0])
        ]

    return {
        "type": "heatmap",
        "z": grid(0, None),
        "text": grid(1, ""),
        "hovertext": grid(2, ""),
        "hoverinfo": "text",
        "texttemplate": "%{text}",
        "textfont": {"color": ink, "size": 13},
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        **more,
    }


def intervals(ranking: Ranking, cases: Sequence[CaseRanking], shown: Mapping[str, str], unit: str) -> Spec:
    """`shown` has the colours of the variants to draw."""
    dots = [
        Dot(
            0,
            name,
            each.speedup,
            hover(f"{name} in geomean", numbers.ratio(each.speedup)),
            SYMBOLS[each.placing],
        )
        for name in shown
        for each in ranking.standings
        if each.variant == name and each.speedup
    ]
    dots += [
        Dot(row, name, case.speedups[name], describe(case, name, unit), SYMBOLS[case.placing_of(name)])
        for row, case in enumerate(cases, 1)
        for name in shown
        if name in case.speedups
    ]
    return forest(
        ["geomean", *(case.case for case in cases)], dots, shown, f"speed-up over {ranking.baseline}"
    )


def against_size(
    sized: Sized, measure: str, colours: Mapping[str, str], unit: str, crossings: Sequence[Crossover]
) -> Spec:
    traces, values = [], []
    for name, colour in colours.items():
        points = [
            (size, value, case)
            for size, case in sized
            if name in case.samples and (value := case.results[name].value)
        ]
        values += [value for _, value, _ in points]
        symbols = [SYMBOLS[case.placing_of(name)] for *_, case in points]
        line = scatter(
            (each[0] for each in points),
            (each[1] for each in points),
            (describe(case, name, unit) for *_, case in points),
            mode="lines+markers",
            line={"color": colour},
            marker={"color": colour, "size": 9, "symbol": symbols},
        )
        traces += [figures.legend_entry(name, colour), line]
    sizes = [size for size, _ in sized]
    worded = figures.round_quantity("bytes" if measure == "bytes" else "")
    is_log = min(sizes) > 0
    notes = [
        {
            "x": math.log10(each.size) if is_log else each.size,
            "y": 1,
            "yref": "paper",
            "showarrow": False,
            "text": label(f"crossover near {worded(float(f'{each.size:.2g}'))}"),
            "yanchor": "top",
            "xanchor": "right",
            "textangle": -90,
        }
        for each in crossings
    ]
    return figure(
        traces,
        460,
        annotations=notes,
        shapes=[figures.rule("x", each.size, dash="dash", width=2, color=GREY) for each in crossings],
        xaxis=log_axis(sizes, measure, worded) if is_log else {"title": {"text": label(measure)}},
        yaxis=log_axis(values, "time" if unit == "seconds" else unit, figures.round_quantity(unit)),
    )
