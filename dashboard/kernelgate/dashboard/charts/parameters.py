"""A search's times against one parameter."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from kernelgate.dashboard.charts import figures
from kernelgate.dashboard.charts.figures import Spec, figure, label, log_axis, scatter
from kernelgate.dashboard.palette import BETTER, GREY, WORSE, translucent

_JITTER = 0.18


class Tried(NamedTuple):
    """One configuration, at its value of the parameter."""

    value: str
    seconds: float
    hover: str
    is_chosen: bool


def against_parameter(name: str, values: Sequence[str], tried: Sequence[Tried], built_in: float) -> Spec:
    """A line joins the fastest at each value."""
    rng, places = random.Random(0), {value: at for at, value in enumerate(values)}
    fastest = [min(each.seconds for each in tried if each.value == value) for value in values]
    others, chosen = ([each for each in tried if each.is_chosen is flag] for flag in (False, True))
    traces = [
        scatter(range(len(values)), fastest, mode="lines", line={"color": BETTER, "width": 2}),
        scatter(
            (places[each.value] + rng.uniform(-_JITTER, _JITTER) for each in others),
            (each.seconds for each in others),
            (each.hover for each in others),
            marker={"color": translucent(BETTER, 0.45), "size": 7},
        ),
        scatter(
            (places[each.value] for each in chosen),
            (each.seconds for each in chosen),
            (each.hover for each in chosen),
            marker={"color": WORSE, "size": 15, "symbol": "star"},
        ),
    ]
    times = [built_in, *(each.seconds for each in tried)]
    return figure(
        traces,
        300,
        showlegend=False,
        shapes=[figures.rule("y", built_in, color=GREY, width=2, dash="dash")],
        xaxis={
            "title": {"text": label(name)},
            "tickvals": list(places.values()),
            "ticktext": list(map(label, values)),
            "zeroline": False,
        },
        yaxis=log_axis(times, "time", figures.round_quantity("seconds")),
    )
