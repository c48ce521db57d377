"""Figures: a ranking in, a Plotly figure out."""

import html
import math

import plotly.graph_objects as go

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import CaseRanking, Ranking

# Okabe and Ito's palette for colour-blind readers, less its black and yellow, which one theme would hide.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_BASELINE_COLOUR = "#888888"
_SYMBOLS = {"win": "star", "tie": "diamond", "loss": "circle-open", "alone": "circle"}
_ROW_PIXELS_PER_VARIANT = 12
_TICKS = (0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 10)


def speedup_chart(ranking: Ranking, unit: str) -> go.Figure:
    """A row for each case, with each variant's speed-up over the baseline and its interval."""
    figure = go.Figure()
    count = len(ranking.variants)
    for index, variant in enumerate(ranking.variants):
        rows = [(row, case) for row, case in enumerate(ranking.cases) if variant in case.speedups]
        ratios = [case.speedups[variant] for _, case in rows]
        colour = (
            _BASELINE_COLOUR if variant == ranking.baseline else _COLOURS[(count - 1 - index) % len(_COLOURS)]
        )
        style = {"name": html.escape(variant), "legendgroup": str(index), "mode": "markers"}
        # The legend shows colours alone, since shapes mean outcomes.
        figure.add_scatter(
            x=[None], y=[None], marker={"color": colour, "symbol": "square", "size": 12}, **style
        )
        figure.add_scatter(
            x=[each.ratio for each in ratios],
            y=[row + 0.8 * ((index + 0.5) / count - 0.5) for row, _ in rows],
            error_x={
                "array": [each.high - each.ratio for each in ratios],
                "arrayminus": [each.ratio - each.low for each in ratios],
                "color": colour,
                "thickness": 1.5,
                "width": 3,
            },
            marker={
                "color": colour,
                "size": 10,
                "symbol": [_SYMBOLS[case.outcome(variant)] for _, case in rows],
            },
            hovertext=[_hover(case, variant, unit) for _, case in rows],
            hoverinfo="text",
            showlegend=False,
            **style,
        )
    for row in range(0, len(ranking.cases), 2):
        figure.add_hrect(
            row - 0.5, row + 0.5, fillcolor=_BASELINE_COLOUR, opacity=0.1, line_width=0, layer="below"
        )
    figure.add_vline(1, line={"color": _BASELINE_COLOUR, "width": 1})
    ticks = _ticks(ranking)
    figure.update_xaxes(
        type="log",
        title=f"speed-up over {html.escape(ranking.baseline)}",
        tickvals=ticks,
        ticktext=[f"{tick:,g}x" for tick in ticks],
        showgrid=True,
    )
    figure.update_yaxes(
        tickvals=list(range(len(ranking.cases))),
        ticktext=[html.escape(case.case) for case in ranking.cases],
        range=[len(ranking.cases) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )
    figure.update_layout(
        height=130 + len(ranking.cases) * (count + 1) * _ROW_PIXELS_PER_VARIANT,
        legend={"orientation": "h", "yanchor": "bottom", "y": 1},
        margin={"t": 40, "b": 50},
    )
    return figure


def _hover(case: CaseRanking, variant: str, unit: str) -> str:
    time = phrases.quantity(case.results[variant].value or 0, unit)
    return html.escape(
        f"{variant} on {case.case}: {phrases.ratio(case.speedups[variant])}, {time}, {case.outcome(variant)}"
    )


def _ticks(ranking: Ranking) -> list[float]:
    """Finer ticks for a narrower spread of ratios."""
    ratios = [1.0, *(each.ratio for case in ranking.cases for each in case.speedups.values())]
    low, high = min(ratios), max(ratios)
    if high / low < 5 and low > _TICKS[0] and high < _TICKS[-1]:
        return list(_TICKS)
    steps = (1,) if high / low > 1000 else (1, 2, 5)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [step * 10.0**decade for decade in decades for step in steps]
