"""How `--axis` and `--variant` apply to a benchmark, whether it is stored or about to be measured."""

from collections.abc import Iterable, Sequence

from kernelgate.analysis.axes import Axes, candidate_name
from kernelgate.analysis.naming import Named
from kernelgate.analysis.variant_patterns import valid_names
from kernelgate.wording import listed


def variant_name(case: Named, axes: Axes) -> str | None:
    """What `--variant` is matched with: the parameter `variant`, or without one the candidate's name."""
    if "variant" in case.params:
        return str(case.params["variant"])
    return candidate_name(case.params, axes) if axes and case.params.keys() >= set(axes) else None


def axes_complaint(axes: Axes, offered: Iterable[Sequence[str]]) -> str:
    """Why no benchmark can be ranked along the axes. `offered` has the valid axes of each benchmark."""
    sets = list(dict.fromkeys(map(tuple, filter(None, offered))))
    names = dict.fromkeys(name for each in sets for name in each)
    for axis in axes:
        if axis not in names:
            remedy = f"use {valid_names(names)}" if names else "they have none, so there is nothing to rank"
            return f"--axis {axis!r} is no parameter of these benchmarks: {remedy}"
    choices = valid_names([f"({', '.join(each)})" for each in sets])
    return f"no benchmark has {listed(list(map(repr, axes)))} together: take the axes from one of {choices}"
