"""asv gives a parameter's value as its repr. The store keeps strings and integers as themselves."""

import ast
import functools
import warnings
from collections.abc import Sequence
from typing import Any

from kernelgate.store.records import Measurement

_LONGEST_LITERAL = 10_000


def decode_params(names: Sequence[str], texts: Sequence[str]) -> tuple[dict[str, Any], list[str] | None]:
    """The values by name; and the reprs, if the values do not tell them."""
    params = dict(zip(names, map(_plain, texts), strict=True))
    return params, None if list(map(repr, params.values())) == list(texts) else list(texts)


def reprs_of(measurement: Measurement) -> tuple[str, ...]:
    return tuple(measurement.facts.reprs or map(repr, measurement.params.values()))


@functools.lru_cache(maxsize=1 << 14)
def _plain(text: str) -> str | int:
    """Any value but a string or an integer keeps its repr."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text) if len(text) < _LONGEST_LITERAL else text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
    return value if isinstance(value, str) or type(value) is int else text
