"""Describes collected tests as cases: a function, and a plain value for each of its parameters.

Workers load this file too, so it keeps to Python 3.8.
"""

from __future__ import annotations

import contextlib
import enum
import hashlib
import inspect
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Message = dict[str, Any]

NAMES = ("benchmark", "codspeed_benchmark")
"""Of the fixtures, and of the marks."""

_LONGEST_VALUE, _LONGEST_NAME = 60, 300


def describe(items: dict[str, Any]) -> list[Message]:
    """`items` are by their names."""
    functions: dict[str, dict[str, Any]] = {}
    for name, item in items.items():
        functions.setdefault(function_of(name), {})[name] = item
    return [
        {
            "name": name,
            "function": function,
            "module": name.partition("::")[0],
            "params": params,
            "version": version,
        }
        for function, own in functions.items()
        for version in [_version(next(iter(own.values())))]
        for name, params in zip(own, _params(own))  # noqa: B905 - Python 3.8
    ]


def function_of(test: str) -> str:
    """Its name without its parameters."""
    module, _, rest = test.partition("::")
    return f"{module}::{rest.partition('[')[0]}"


def shortened(text: str, longest: int = _LONGEST_NAME) -> str:
    """A parameter may be a whole document."""
    if len(text) <= longest:
        return text
    return f"{text[: longest - 11]}...{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"


def _params(items: dict[str, Any]) -> list[Message]:
    """For one function's tests. If their values cannot tell them apart, the one parameter is pytest's id."""
    specs = [getattr(item, "callspec", None) for item in items.values()]
    if not any(specs):
        return [{} for _ in specs]
    if all(each and each.params.keys() == specs[0].params.keys() for each in specs):  # type: ignore[union-attr]
        columns = {name: _column(name, specs) for name in specs[0].params}  # type: ignore[union-attr]
        rows = [{name: own[at] for name, own in columns.items() if own} for at in range(len(specs))]
        if len({tuple(map(str, each.values())) for each in rows}) == len(rows):
            return rows
    return [{"id": re.sub(r"^.*?::[^[]*\[?|\]$", "", name)} for name in items]


def _column(name: str, specs: list[Any]) -> list[Any] | None:
    """One parameter's value in each test: itself, or its name, or else the id that pytest gives it."""
    values = [each.params[name] for each in specs]
    plain = list(map(plain_value, values))
    distinct = len(set(map(id, values)))
    is_named = any(hasattr(each, "__name__") for each in values)
    if None not in plain and not (is_named and len(set(plain)) < distinct):
        return plain
    # There is one part of the id for each `parametrize`.
    parts = [list(each) for each in zip(*(getattr(spec, "_idlist", ()) for spec in specs))]  # noqa: B905
    deciding = (each for each in parts if len(set(zip(each, map(id, values)))) == len(set(each)))  # noqa: B905
    ids = min(deciding, key=lambda each: len(set(each)), default=None)
    return ids and [shortened(str(each), _LONGEST_VALUE) for each in ids]


def plain_value(value: object) -> str | int | None:
    if isinstance(value, enum.Enum):
        return value.name
    if type(value) is int or (
        isinstance(value, str) and len(value) <= _LONGEST_VALUE and value.isprintable()
    ):
        return value if type(value) is int else str(value)
    parts = value if type(value) is tuple else (value,)
    if all(each is None or type(each) in (bool, int, float, str) for each in parts):
        return repr(value) if len(repr(value)) <= _LONGEST_VALUE else None
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) and name != "<lambda>" else None


def _version(item: Any) -> str:
    """As in asv, an edit of the test starts a new series."""
    source = ""
    with contextlib.suppress(OSError, TypeError, AttributeError):
        source = inspect.getsource(item.function)
    return hashlib.sha256(ascii(source).encode()).hexdigest()[:16]
