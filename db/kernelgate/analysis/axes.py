"""The axes of a ranking: which parameters are ranked, and what their values are called."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kernelgate.analysis.naming import Named, params_label
from kernelgate.store.records import Measurement

Axes = tuple[str, ...]
"""The parameters whose combinations of values are the candidates. The other parameters make the cases."""

VARIANT: Axes = ("variant",)

_IMPLEMENTATIONS = ("algorithm", "backend", "engine", "impl", "implementation", "kernel", "method", "solver")
# A number, or a shape such as (64, 64) or 64x64.
_SIZE = re.compile(r"[(\[]?-?\d[\d\s.,xe+-]*[)\]]?")


def axes_label(axes: Axes) -> str:
    return " x ".join(axes)


def candidate_name(params: Mapping[str, Any], axes: Axes) -> str:
    """The value of a single axis, or a combination such as `block=32 unroll=4`."""
    if len(axes) == 1:
        return str(params[axes[0]])
    return " ".join(f"{name}={params[name]}" for name in axes)


def case_params(params: Mapping[str, Any], axes: Axes) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name not in axes}


def case_label(case: Named, axes: Axes) -> str:
    return params_label(case_params(case.params, axes))


def among_params(params: Mapping[str, Any], axes: Axes) -> Axes:
    """The axes in the order of the parameters, so that a combination has one name. Empty if one is absent."""
    return tuple(name for name in params if name in axes) if params.keys() >= set(axes) else ()


def default_axes(cases: Sequence[Named]) -> Axes:
    """For one benchmark: `variant`, or else the parameter that most likely chooses an implementation."""
    names = list(cases[0].params)
    if "variant" in names:
        return VARIANT

    def fitness(name: str) -> tuple[bool, ...]:
        values = {str(each.params.get(name)) for each in cases}
        return name.lower() in _IMPLEMENTATIONS, len(values) > 1, not all(map(_SIZE.fullmatch, values))

    return (max(reversed(names), key=fitness),) if names else ()


def interleaved_axes(measurements: Sequence[Measurement]) -> Axes:
    """The parameters of one benchmark that differ within an interleaved group."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for each in measurements:
        if each.method.group_uid:
            for name, value in each.params.items():
                values[each.method.group_uid, name].add(str(value))
    varying = {name for (_, name), own in values.items() if len(own) > 1}
    return tuple(name for name in measurements[0].params if name in varying)


def were_interleaved(measurements: Iterable[Measurement], axes: Axes) -> bool:
    """Whether, in every case, all the candidates were measured in one interleaved group."""
    groups: dict[str, set[str | None]] = defaultdict(set)
    for each in measurements:
        if each.status == "ok":
            groups[case_label(each, axes)].add(each.method.group_uid)
    return all(len(uids) == 1 and None not in uids for uids in groups.values())


def named_candidate(text: str, cases: Iterable[Named], axes: Axes) -> str | None:
    """The candidate that a user's text names. A combination's parts may be reordered, and have commas."""
    by_name = {candidate_name(each.params, axes): each.params for each in cases}
    if text in by_name:
        return text
    starts = "|".join(re.escape(f"{name}=") for name in axes)
    parts = sorted(re.split(rf"[,\s]+(?={starts})", text.strip()))
    spelled = {name: sorted(f"{axis}={params[axis]}" for axis in axes) for name, params in by_name.items()}
    return next((name for name, own in spelled.items() if own == parts), None)
