"""Colours that suit colour-blind readers and both themes, and which name has which."""

from collections import defaultdict
from collections.abc import Iterable

from kernelgate.analysis.axes import Axes, among_params, candidate_name
from kernelgate.history.results import ProjectResults

# Okabe and Ito's, less their black and yellow, which one theme would hide; then three of Paul Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999933", "#AA4499", "#8877DD")
BETTER, WORSE, UNRESOLVED, GREY = "#2b8cc4", "#D55E00", "#E69F00", "#888888"
FAINT = "rgba(136, 136, 136, 0.12)"


class Palette:
    """A value gets its colour when it is first stored, so later results and other pages leave it alone."""

    def __init__(self, results: ProjectResults) -> None:
        self._results = results
        self._by_axes: dict[Axes, dict[str, str]] = {}

    def of(self, axes: Axes, names: Iterable[str]) -> dict[str, str]:
        if axes not in self._by_axes:
            self._by_axes[axes] = self._assigned(axes)
        return {name: self._by_axes[axes].get(name, GREY) for name in names}

    def _assigned(self, axes: Axes) -> dict[str, str]:
        """Values that meet in a benchmark differ, for as long as there are colours."""
        met: dict[str, dict[str, None]] = defaultdict(dict)
        for _, case in sorted(self._results.reader.cases.items()):
            if among_params(case.params, axes):
                met[candidate_name(case.params, axes)][case.benchmark] = None
        if not met:
            names = (getattr(run.testbed, axes[0], None) for run in reversed(self._results.runs))
            return in_turn(dict.fromkeys(filter(None, names)))
        colours: dict[str, str] = {}
        taken: dict[str, list[str]] = defaultdict(list)
        for name, benchmarks in met.items():
            used = [colour for benchmark in benchmarks for colour in taken[benchmark]]
            colours[name] = min(COLOURS, key=used.count)
            for benchmark in benchmarks:
                taken[benchmark].append(colours[name])
        return colours


def in_turn(names: Iterable[str]) -> dict[str, str]:
    return {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(names)}


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"
