"""Tasks on workers: a panel for each schedule, all on one time scale."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kernelgate.dashboard.charts.figures import Spec, figure, hover, label, scatter
from kernelgate.dashboard.palette import COLOURS, GREY, UNRESOLVED, translucent
from kernelgate.dashboard.schedules import MOST_LISTED, Schedule, Workload

Kind = Literal["task", "next task", "tasks, merged", "idle"]

# Idle time comes first, so that it covers no thin lane.
_MARKERS: dict[Kind, Spec] = {
    "idle": {
        "color": translucent(UNRESOLVED, 0.2),
        "pattern": {"shape": "/", "size": 7, "solidity": 0.2, "fgcolor": UNRESOLVED, "fillmode": "overlay"},
    },
    "task": {"color": COLOURS[0]},
    "next task": {"color": COLOURS[4]},
    "tasks, merged": {"color": COLOURS[2]},
}
# In pixels, which are also the units of the y axis.
_LANE, _THINNEST_LANE, _TALLEST_PANEL, _TITLE_LINE, _BETWEEN_PANELS = 20, 4, 160, 18, 16
_MARGINS = {"t": 64, "b": 50, "l": 56, "r": 20}
# A title of this many characters fits a phone.
_TITLE_WIDTH = 42
# Of a panel, since each is an element for the browser to lay out.
_MOST_MARKS = 1500


class Panel(NamedTuple):
    """One schedule, under the names of the heuristics that give it."""

    names: Sequence[str]
    caption: str
    schedule: Schedule


class _Mark(NamedTuple):
    kind: Kind
    first: int
    workers: int
    start: int
    end: int
    words: str


def merges_workers(workers: int) -> bool:
    return workers * _THINNEST_LANE > _TALLEST_PANEL


def merges_tasks(schedule: Schedule, span: int) -> bool:
    workloads = _workloads(schedule)
    if all(workload.tasks <= 1 for workload in workloads):
        return False
    return (
        schedule.kernel_m * MOST_LISTED < span
        or any(workload.tasks > MOST_LISTED for workload in workloads)
        or sum(workload.tasks for workload in workloads) > _MOST_MARKS
    )


def span_of(panels: Sequence[Panel]) -> int:
    return max(panel.schedule.finish for panel in panels)


def timelines(panels: Sequence[Panel]) -> Spec:
    span, workers = span_of(panels), panels[0].schedule.problem.workers
    height = min(workers * _LANE, _TALLEST_PANEL)
    lane, gap = height / workers, 0 if merges_workers(workers) else 1
    placed: list[tuple[int, _Mark]] = []
    ticks: dict[float, str] = {}
    titles, bottom = [], 0
    for panel in panels:
        names = textwrap.wrap(", ".join(panel.names), _TITLE_WIDTH)
        lines = [*(f"<b>{label(line)}</b>" for line in names), label(panel.caption)]
        top = bottom + _BETWEEN_PANELS + _TITLE_LINE * len(lines)
        titles.append(
            {
                "text": "<br>".join(lines),
                "xref": "paper",
                "x": 0,
                "y": top,
                "xanchor": "left",
                "yanchor": "bottom",
                "align": "left",
                "showarrow": False,
            }
        )
        ticks |= {top + lane * (worker - 0.5): f"{worker:,}" for worker in (1, workers)}
        placed += [(top, mark) for mark in _marks(panel.schedule, span)]
        bottom = top + height
    traces = [
        _bars(kind, own, lane, gap)
        for kind in _MARKERS
        if (own := [(top, mark) for top, mark in placed if mark.kind == kind])
    ]
    time = {"range": [0, span], "showgrid": True, "zeroline": False, "exponentformat": "SI"}
    time |= {"dtick": 1} if span < 10 else {}  # There is no half a row.
    chart = figure(
        [*traces, scatter([None], [None], xaxis="x2")],  # An unused axis is not drawn.
        bottom + _MARGINS["t"] + _MARGINS["b"],
        margin=_MARGINS,
        barmode="overlay",
        annotations=titles,
        xaxis=time | {"title": {"text": "computed time, in rows"}, "ticks": "outside", "tickcolor": GREY},
        xaxis2=time | {"side": "top", "overlaying": "x", "matches": "x", "showgrid": False},
        yaxis={
            "tickvals": list(ticks),
            "ticktext": list(ticks.values()),
            "range": [bottom, 0],
            "title": {"text": "worker"},
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
    )
    chart["layout"]["legend"] |= {"y": 1 + 22 / bottom, "traceorder": "normal"}
    return chart


def _workloads(schedule: Schedule) -> Sequence[Workload]:
    """One for each lane that is drawn."""
    if merges_workers(schedule.problem.workers):
        return schedule.workloads
    return [workload._replace(workers=1) for workload in schedule.workloads for _ in range(workload.workers)]


def _marks(schedule: Schedule, span: int) -> Iterator[_Mark]:
    is_merged, first = merges_tasks(schedule, span), 0
    for workload in _workloads(schedule):
        if is_merged and workload.tasks:
            yield _Mark(
                "tasks, merged", first, workload.workers, 0, workload.end, f"{workload.tasks:,} of the tasks"
            )
        else:
            for at, (start, end) in enumerate(itertools.pairwise([0, *itertools.accumulate(workload.rows)])):
                kind: Kind = "next task" if at % 2 else "task"
                yield _Mark(kind, first, workload.workers, start, end, f"task {at + 1} of {workload.tasks}")
        if workload.end < schedule.finish:
            yield _Mark("idle", first, workload.workers, workload.end, schedule.finish, "idle")
        first += workload.workers


def _bars(kind: Kind, placed: Sequence[tuple[int, _Mark]], lane: float, gap: int) -> Spec:
    marks = [mark for _, mark in placed]
    return {
        "type": "bar",
        "orientation": "h",
        "name": kind,
        "marker": _MARKERS[kind] | {"line": {"width": 0}},
        "base": [mark.start for mark in marks],
        "x": [mark.end - mark.start for mark in marks],
        "y": [round(top + lane * (mark.first + mark.workers / 2), 3) for top, mark in placed],
        # One busy worker among thousands must still show.
        "width": [round(max(lane * mark.workers - gap, 1), 3) for mark in marks],
        "hoverinfo": "text",
        "hovertext": list(map(_hover, marks)),
    }


def _hover(mark: _Mark) -> str:
    first, last = mark.first + 1, mark.first + mark.workers
    who = f"worker {first:,}" if first == last else f"each of workers {first:,} to {last:,}"
    return hover(who, f"{mark.words}, from {mark.start:,} to {mark.end:,}")
