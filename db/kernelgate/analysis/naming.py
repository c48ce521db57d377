"""What a benchmark's name and parameters tell, by asv's conventions."""

import re
from collections.abc import Mapping
from typing import Any, Literal

Metric = Literal["time", "memory", "tracked"]
METRICS: tuple[Metric, ...] = ("time", "memory", "tracked")


def case_name(benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    """As asv prints it: `module.Class.time_it(10, 'auto')`."""
    texts = facts.get("reprs") or [repr(value) for value in params.values()]
    return f"{benchmark}({', '.join(texts)})" if texts else benchmark


def params_label(params: Mapping[str, Any]) -> str:
    """`size=100, auto`: the name of a case or a variant speaks for itself."""
    named = (
        str(value) if name in ("case", "variant") else f"{name}={value}" for name, value in params.items()
    )
    return ", ".join(named) or "the only case"


def matches(
    pattern: re.Pattern[str], benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]
) -> bool:
    """As in asv: the name, or the name with its parameters. What is recorded beside a match goes with it."""
    names = filter(None, (benchmark, facts.get("beside")))
    return any(pattern.search(text) for name in names for text in (name, case_name(name, params, facts)))


def suite_of(benchmark: str, facts: Mapping[str, Any]) -> str:
    """The benchmark's module: its name less the function, and less a class, which has a capital."""
    *owners, _ = benchmark.split(".")
    module = owners[:-1] if owners and owners[-1][:1].isupper() else owners
    return str(facts.get("suite") or ".".join(module) or "__init__")


def metric_of(benchmark: str) -> Metric:
    function = benchmark.rpartition(".")[2]
    if re.match("time(raw)?_|Time(raw)?[A-Z_]", function):
        return "time"
    return "memory" if re.match("(peak)?mem_|(Peak)?Mem[A-Z_]", function) else "tracked"
