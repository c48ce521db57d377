"""How a case is labelled by its parameters, and matched by a pattern."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from kernelgate.store.facts import CaseFacts, case_name
from kernelgate.store.records import Measurement, Metric

CaseTable = Mapping[str, Mapping[str, Measurement]]
"""One benchmark's measurements by case, then by variant or peer."""


class Named(Protocol):
    """A case, either stored or about to be measured."""

    @property
    def benchmark(self) -> str: ...
    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def facts(self) -> CaseFacts: ...
    @property
    def metric(self) -> Metric: ...
    @property
    def direction(self) -> int: ...


def params_label(params: Mapping[str, Any]) -> str:
    """`size=100, auto`: the name of a case or a variant speaks for itself."""
    named = (
        str(value) if name in ("case", "variant") else f"{name}={value}" for name, value in params.items()
    )
    return ", ".join(named) or "the only case"


def by_case(measurements: Iterable[Measurement]) -> CaseTable:
    table: dict[str, dict[str, Measurement]] = {}
    for each in measurements:
        label = params_label({name: value for name, value in each.params.items() if name != "variant"})
        table.setdefault(label, {})[str(each.params["variant"])] = each
    return table


def is_named(patterns: Iterable[re.Pattern[str]], case: Named, *, with_readings: bool = False) -> bool:
    """Whether a pattern matches the benchmark's name, alone or with the case's parameters.

    A pattern that names a time names its device time too, and `with_readings` all else beside it.
    """
    names = [case.benchmark]
    if case.facts.beside and (with_readings or case.metric == "device"):
        names.append(case.facts.beside)
    return any(
        pattern.search(text)
        for pattern in patterns
        for name in names
        for text in (name, case_name(name, case.params, case.facts))
    )
