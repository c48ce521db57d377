"""What the charts share. A figure is a plain dictionary, as Plotly's objects are slow to build."""

import html
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from kernelgate.dashboard import controls
from kernelgate.dashboard.palette import GREY
from kernelgate.reports import numbers
from kernelgate.wording import one_line

Spec = dict[str, Any]

_LONGEST_LABEL = 56
_MOST_TICKS = 9
_TICK_STEPS = ((1, 1.2, 1.5, 2, 3, 4, 5, 7), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))
_INDEX_TICKS = 7
_HIDDEN_BUTTONS = ["select2d", "lasso2d", "sendChartToCloud", "zoomIn2d", "zoomOut2d", "autoScale2d"]
_CONFIG = {"displaylogo": False, "modeBarButtonsToRemove": _HIDDEN_BUTTONS}


def label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Plotly reads tags in its texts. Both ends of a long name are kept, as they tell the most."""
    name = one_line(name)
    if len(name) > longest:
        name = f"{name[: longest // 3]}…{name[longest // 3 - longest + 1 :]}"
    return html.escape(name, quote=False)


def hover(*lines: str) -> str:
    return "<br>".join(label(line, 100) for line in lines if line)


def figure(traces: Sequence[Spec], height: int, **layout: Any) -> Spec:
    legend = {
        "orientation": "h",
        "yanchor": "bottom",
        "y": 1,
        "x": 0,
        "itemclick": False,
        "itemdoubleclick": False,
    }
    usual = {"height": height, "margin": {"t": 36, "b": 10, "l": 10, "r": 20}, "legend": legend}
    hovering = {"hovermode": "closest", "hoverlabel": {"align": "left"}}
    return {"data": list(traces), "layout": usual | hovering | {"showlegend": True} | layout}


def scatter(x: Iterable[Any], y: Iterable[Any], hovers: Iterable[str] | None = None, **more: Any) -> Spec:
    told = {"hoverinfo": "skip"} if hovers is None else {"hoverinfo": "text", "hovertext": list(hovers)}
    return (
        {"type": "scatter", "mode": "markers", "x": list(x), "y": list(y), "showlegend": False} | told | more
    )


def legend_entry(name: str, colour: str, symbol: str = "square") -> Spec:
    """Apart from the marks, whose shapes may mean something else."""
    marker = {"color": colour, "symbol": symbol, "size": 11}
    return scatter([None], [None], name=label(name), marker=marker, showlegend=True)


def rule(axis: str, at: float, **line: Any) -> Spec:
    """Right across the chart, at that x or y."""
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": at, f"{axis}1": at, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "layer": "below", "line": {"color": GREY, "width": 1} | line, **ends}


def times(ratio: float) -> str:
    return f"{ratio:,.4g}x" if ratio < 1e4 else f"{ratio:,.0f}x"


def round_quantity(unit: str) -> Callable[[float], str]:
    """For a tick: `2 ms`, with no zeros for show."""

    def worded(value: float) -> str:
        number, _, name = numbers.quantity(value, unit).partition(" ")
        return f"{number.rstrip('0').rstrip('.') if '.' in number else number} {name}".rstrip()

    return worded


def log_axis(
    values: Iterable[float], title: str, worded: Callable[[float], str], least_span: float = 1.05
) -> Spec:
    """It spans the values, and has round ticks however near or far apart they lie."""
    logs = [math.log10(value) for value in values if 0 < value < math.inf] or [0]
    low, high = min(logs), max(logs)
    margin = max(0.06 * (high - low), (math.log10(least_span) - high + low) / 2)
    ticks = log_ticks(10 ** (low - margin), 10 ** (high + margin))
    return {
        "type": "log",
        "range": [low - margin, high + margin],
        "title": {"text": label(title, 90)},
        "tickvals": ticks,
        "ticktext": [label(worded(tick)) for tick in ticks],
        "showgrid": True,
    }


def log_ticks(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    if high / low < 2.5:
        scale = 10 ** math.floor(math.log10((high - low) / _MOST_TICKS))
        step = next(each * scale for each in (1, 2, 5, 10, 20) if (high - low) / (each * scale) < _MOST_TICKS)
        return [at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
    for steps in _TICK_STEPS:
        ticks = [tick for decade in decades for step in steps if low <= (tick := step * 10.0**decade) <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]


def index_axis(first: int, last: int, worded: Callable[[int], Sequence[str]]) -> Spec:
    """For commits or runs, evenly spaced. `worded` gives the lines of one's tick."""
    count = min(_INDEX_TICKS, last - first + 1)
    ticks = [first + round(at * (last - first) / max(count - 1, 1)) for at in range(count)]
    margin = max(0.03 * (last - first), 0.5)
    texts = ["<br>".join(label(line, 14) for line in worded(tick)) for tick in ticks]
    return {"tickvals": ticks, "ticktext": texts, "range": [first - margin, last + margin], "zeroline": False}


def row_axis(rows: Sequence[str]) -> Spec:
    return {
        "tickvals": list(range(len(rows))),
        "ticktext": list(map(label, rows)),
        "showgrid": False,
        "range": [len(rows) - 0.5, -0.5],
        "zeroline": False,
        "fixedrange": True,
    }


def draw(spec: Spec, key: str = "chart", picks: Sequence[str] = (), least_width: int = 0) -> None:
    """A click on a mark gives the URL's keys in `picks` the values in that mark's `customdata`.

    On a screen narrower than `least_width` pixels, the chart scrolls sideways.
    """

    def pick() -> None:
        for point in st.session_state[key]["selection"]["points"][:1]:
            for name, value in zip(picks, point.get("customdata") or (), strict=False):
                controls.change(name, value)

    if least_width:
        st.html(f"<style>.st-key-{key} > div {{ min-width: {least_width}px; }}</style>")
    st.plotly_chart(
        go.Figure(spec, _validate=False),
        key=key,
        config=_CONFIG,
        selection_mode="points",
        on_select=pick if picks else "ignore",
    )


def warm_up() -> None:
    """Plotly loads most of itself at its first figure."""
    go.Figure(figure([scatter([0], [0]), {"type": "heatmap", "z": [[0]]}], 100)).to_json()
