"""The charts along a project's commits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from kernelgate.analysis.events import Event
from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.figures import (
    Spec,
    figure,
    hover,
    label,
    legend_entry,
    log_axis,
    rule,
    scatter,
)
from kernelgate.dashboard.palette import BETTER, GREY, UNRESOLVED, WORSE, translucent
from kernelgate.history.changes import Changes
from kernelgate.history.pairs import Trend
from kernelgate.history.suites import SuiteTrend
from kernelgate.history.timelines import Line, Timeline
from kernelgate.reports import numbers
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Commit, Measurement
from kernelgate.wording import count

EVENT_MARKS = {
    "open": (WORSE, "triangle-up"),
    "acknowledged": (UNRESOLVED, "square"),
    "recovered": (GREY, "circle-open"),
    "improvement": (BETTER, "triangle-down"),
    "changed": (GREY, "diamond"),
}

_MOST_NAMED_BREAKS = 8


def commit_words(commit: Commit) -> list[str]:
    return [short_hash(commit.hash), *([f"{commit.authored_at:%Y-%m-%d}"] if commit.authored_at else [])]


def suite_trends(
    trends: Sequence[SuiteTrend], colours: Mapping[str, str], paired: Trend | None, commits: Sequence[Commit]
) -> Spec:
    # Nights and suites number in the thousands, so each line's hover is a template.
    traces = [
        scatter(
            trend.commits.tolist(),
            np.round(trend.levels, 4).tolist(),
            mode="lines",
            name=label(trend.suite),
            line={"color": colours[trend.suite], "width": 2},
            showlegend=True,
            hoverinfo="all",
            text=[label(short_hash(commits[at].hash)) for at in trend.commits.tolist()],
            hovertemplate="%{y:.3f}x at %{text}",
            hoverlabel={"namelength": -1},
        )
        for trend in trends
    ]
    levels = [level for trend in trends for level in (trend.levels.min(), trend.levels.max())]
    indices = [int(at) for trend in trends for at in (trend.commits[0], trend.commits[-1])]
    if paired:
        along = [paired.start, *(at for at, _ in paired.points)]
        lows, centres, highs = (
            [1, *(getattr(each, end) for _, each in paired.points)] for end in ("low", "ratio", "high")
        )
        told = ["the start of the pairs", *(numbers.fine_ratio(each) for _, each in paired.points)]
        line = {"color": GREY, "width": 3, "dash": "dot"}
        traces += [
            _area([*along, *along[::-1]], [*lows, *highs[::-1]], GREY),
            scatter(
                along, centres, told, mode="lines", name="all, measured in pairs", line=line, showlegend=True
            ),
        ]
        levels, indices = [*levels, *lows, *highs], [*indices, *along]
    return figure(
        traces,
        380,
        shapes=[rule("y", 1)],
        yaxis=log_axis([1, *levels], "time over the first", figures.times, 1.2),
        xaxis=figures.index_axis(min(indices), max(indices), lambda at: commit_words(commits[at])),
    )


def events(changes: Changes, shown: Sequence[Event], chosen: Event | None) -> Spec:
    """Each at its geomean, with a whisker from its best case to its worst."""
    traces, ends, states = [], [1.0], list(map(changes.state_of, shown))
    for state, (colour, symbol) in EVENT_MARKS.items():
        if not (own := [event for event, its in zip(shown, states, strict=True) if its == state]):
            continue
        ratios = np.array([event.ratio for event in own])
        lows, highs = np.exp(
            [[pick(point.harm for point in event.points) for event in own] for pick in (min, max)]
        )
        ends += [lows.min(), highs.max()]
        whiskers = {
            "array": (highs - ratios).tolist(),
            "arrayminus": (ratios - lows).tolist(),
            "symmetric": False,
        }
        told = (
            hover(
                f"{changes.id_of(event)}: {state}",
                f"{event.ratio:.3f}x over {count(len(event.points), 'case')}",
                changes.commits[event.span.at].subject or "",
            )
            for event in own
        )
        marks = scatter(
            (event.span.at for event in own),
            ratios.tolist(),
            told,
            marker=_marker(colour, symbol, 12),
            error_y=whiskers | {"color": translucent(colour, 0.5), "width": 0, "thickness": 2},
            customdata=[[changes.id_of(event)] for event in own],
            unselected={"marker": {"opacity": 1}},
        )
        traces += [legend_entry(state, colour, symbol), marks]
    shapes = [rule("y", 1), *([rule("x", chosen.span.at, dash="dot")] if chosen else [])]
    return figure(
        traces,
        340,
        shapes=shapes,
        yaxis=log_axis(ends, "after over before", figures.times, 1.2),
        xaxis=figures.index_axis(0, len(changes.commits) - 1, lambda at: commit_words(changes.commits[at])),
    )


def series(
    timeline: Timeline,
    labels: Mapping[str, str],
    colours: Mapping[str, str],
    commits: Mapping[str, Commit],
    chosen: int | None,
) -> Spec:
    """`labels` and `colours` are by the name of a line. A mark's data are its run and that name's label."""
    runs, unit = timeline.runs, timeline.lines[0].case.unit
    about = [
        hover(f"{short_hash(run.commit)}, {run.started_at:%Y-%m-%d %H:%M}", commits[run.commit].subject or "")
        for run in runs
    ]
    traces = [
        trace
        for line in timeline.lines
        for trace in _line(timeline, line, labels[line.name], colours[line.name], about)
    ]
    traces += _absences(timeline, labels, about)
    values = np.concatenate([line.values[np.isfinite(line.values)] for line in timeline.lines]).tolist() or [
        1.0
    ]
    title = "time" if unit == "seconds" else unit
    extremes = [min(values), max(values)]
    axis = (
        log_axis(extremes, title, figures.round_quantity(unit), 1.2)
        if min(values) > 0
        else {"title": {"text": label(title)}}
    )
    breaks = _breaks(timeline)
    shapes = [rule("x", at - 0.5, dash="dash") for at in breaks]
    notes = [
        {
            "x": at - 0.5,
            "y": 1,
            "yref": "paper",
            "text": cause,
            "hovertext": detail,
            "showarrow": False,
            "textangle": -90,
            "xanchor": "right",
            "yanchor": "top",
        }
        for at, (cause, detail) in list(breaks.items())[-_MOST_NAMED_BREAKS:]
    ]

    def tick(at: int) -> list[str]:
        return [
            short_hash(runs[at].commit),
            f"{commits[runs[at].commit].authored_at or runs[at].started_at:%Y-%m-%d}",
        ]

    return figure(
        traces,
        460,
        shapes=[*shapes, *([] if chosen is None else [rule("x", chosen, dash="dot", width=2)])],
        annotations=notes,
        xaxis=figures.index_axis(0, len(runs) - 1, tick),
        yaxis=axis,
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    )


def samples(measurement: Measurement, colour: str) -> Spec:
    worded: Callable[[float], str] = figures.round_quantity(measurement.unit)
    points = [(at, value) for at, values in enumerate(measurement.rounds, 1) for value in values]
    values = [value for _, value in points]
    marks = scatter(
        (at for at, _ in points),
        values,
        (label(numbers.quantity(value, measurement.unit)) for value in values),
        marker={"color": translucent(colour, 0.6), "size": 7},
    )
    rounds = {"title": {"text": "round"}, "dtick": math.ceil(len(measurement.rounds) / 20), "tick0": 1}
    axis = log_axis(values, "sample", worded) if min(values) > 0 else {}
    return figure(
        [marks], 260, xaxis=rounds, yaxis=axis, shapes=[rule("y", measurement.value or 0)], showlegend=False
    )


def _marker(colour: str, symbol: object, size: int) -> Spec:
    return {"color": colour, "symbol": symbol, "size": size}


def _area(x: Sequence[float | None], y: Sequence[float | None], colour: str) -> Spec:
    return scatter(x, y, mode="lines", fill="toself", fillcolor=translucent(colour, 0.18), line={"width": 0})


def _line(timeline: Timeline, line: Line, name: str, colour: str, about: Sequence[str]) -> Iterator[Spec]:
    runs, indices = timeline.runs, np.flatnonzero(np.isfinite(line.values)).tolist()
    bands = list(timeline.bands(line))
    yield legend_entry(name, colour)
    sides = [(band.first - 0.5, band.last + 0.5) for band in bands]
    yield _area(
        [x for left, right in sides for x in (left, right, right, left, None)],
        [y for band in bands for y in (band.low, band.low, band.high, band.high, None)],
        colour,
    )
    values, shown = line.values[indices].tolist(), label(name)
    symbols = ["circle-open" if runs[at].dirty else "circle" for at in indices]
    worded = (label(numbers.quantity(value, line.case.unit)) for value in values)
    yield scatter(
        indices,
        values,
        (f"{shown}: {said}<br>{about[at]}" for at, said in zip(indices, worded, strict=True)),
        mode="lines+markers",
        line={"color": colour, "width": 1},
        unselected={"marker": {"opacity": 1}},
        marker=_marker(
            colour, symbols if "circle-open" in symbols else "circle", 8 if len(indices) < 40 else 4
        ),
        customdata=[[runs[at].uid, name] for at in indices],
    )
    stepped = {at: point for at, (_, point) in line.steps.items()}
    triangles = [f"triangle-{'up' if each.size > 0 else 'down'}" for each in stepped.values()]
    yield scatter(
        stepped,
        (point.value for point in stepped.values()),
        (f"{shown}: a step of {math.exp(point.size):.3f}x<br>{about[at]}" for at, point in stepped.items()),
        marker=_marker(colour, triangles, 15) | {"line": {"color": GREY, "width": 1}},
        customdata=[[runs[at].uid, name] for at in stepped],
        unselected={"marker": {"opacity": 1}},
    )


def _absences(timeline: Timeline, labels: Mapping[str, str], about: Sequence[str]) -> Iterator[Spec]:
    """Along the bottom of the chart."""

    def where(is_so: Callable[[Line], object]) -> list[tuple[int, str]]:
        return [
            (at, labels[line.name])
            for line in timeline.lines
            for at in np.flatnonzero(np.asarray(is_so(line))).tolist()
        ]

    first = labels[timeline.lines[0].name]
    kinds = (
        ("failed", WORSE, "x", 0.03, where(lambda line: line.is_failed)),
        ("did not build", WORSE, "square-x-open", 0.03, [(at, first) for at in timeline.unbuilt]),
        ("module did not load", WORSE, "circle-x-open", 0.03, [(at, first) for at in timeline.unloaded]),
        ("skipped", GREY, "line-ew-open", 0.01, where(lambda line: line.is_skipped)),
    )
    for word, colour, symbol, height, found in kinds:
        if found:
            yield legend_entry(word, colour, symbol)
            yield scatter(
                (at for at, _ in found),
                [height] * len(found),
                (f"{label(name)}: {word}<br>{about[at]}" for at, name in found),
                yaxis="y2",
                marker=_marker(colour, symbol, 8),
                unselected={"marker": {"opacity": 1}},
                customdata=[[timeline.runs[at].uid, name] for at, name in found],
            )


def _breaks(timeline: Timeline) -> dict[int, tuple[str, str]]:
    found = {at: (f"new {cause}", hover(detail)) for at, cause, detail in timeline.breaks()}
    edits = {at: ("benchmark edited", "its version changed") for line in timeline.lines for at in line.edits}
    return dict(sorted((found | edits).items()))
