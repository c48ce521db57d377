"""Draws a differential flame graph. Its styles are inline, since the dashboard shows it too."""

from kernelgate.reports import numbers
from kernelgate.reports.document import FlameGraph
from kernelgate.reports.html.plots import escaped
from kernelgate.store.explanations import Frame

_GREW, _SHRANK = "213, 94, 0", "43, 140, 196"
_LEAST_OPACITY, _MOST_OPACITY = 0.08, 0.85
_BOX = (
    "margin: 0 1px 1px 0; padding: 0 3px; font-size: 12px; line-height: 20px; white-space: nowrap; "
    "overflow: hidden; text-overflow: ellipsis"
)
_CAPTION = (
    "A flame graph of one call, with callers above their callees. A frame's width is its time on the head. "
    "It is orange where that time grew and blue where it shrank, the darker the more. Hover for the times. "
    "cProfile records only direct callers, so the time of a function with several is shared out by them."
)


def flame_graph(graph: FlameGraph) -> str:
    frames = _frame(graph.root, graph.root.seconds.head, _greatest_change(graph.root))
    return f'<figure class="flame">{frames}<figcaption>{_CAPTION}</figcaption></figure>'


def _frame(frame: Frame, around: float, greatest: float) -> str:
    """`around` is the seconds that its parent's width stands for."""
    seconds = frame.seconds
    opacity = max(_MOST_OPACITY * abs(seconds.growth) / greatest if greatest else 0, _LEAST_OPACITY)
    colour = f"rgba({_GREW if seconds.growth > 0 else _SHRANK}, {opacity:.2f})"
    hover = f"{frame.label}: {numbers.quantity(seconds.base)} to {numbers.quantity(seconds.head)}"
    within = max(seconds.head, sum(each.seconds.head for each in frame.children))
    children = "".join(_frame(each, within, greatest) for each in frame.children)
    return (
        f'<div class="frame" style="width: {100 * seconds.head / around:.2f}%; min-width: 0">'
        f'<div title="{escaped(hover)}" style="{_BOX}; background: {colour}">{escaped(frame.label)}</div>'
        f'<div style="display: flex">{children}</div></div>'
    )


def _greatest_change(frame: Frame) -> float:
    return max([abs(frame.seconds.growth), *map(_greatest_change, frame.children)])
