"""How a case is named from its benchmark and parameters, and matched by a pattern."""

import re
from collections.abc import Mapping
from typing import Any, Literal

Metric = Literal["time", "device", "memory", "tracked"]
METRICS: tuple[Metric, ...] = ("time", "device", "memory", "tracked")


def case_name(benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    """Such as `module.Class.time_it(10, 'auto')`."""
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
    """The name, or the name with its parameters. What is recorded beside a match goes with it."""
    names = filter(None, (benchmark, facts.get("beside")))
    return any(pattern.search(text) for name in names for text in (name, case_name(name, params, facts)))
