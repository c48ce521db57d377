"""A variant's tunable parameters, and the names of its configurations."""

import copy
import inspect
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

Value = bool | int | float | str
Values = Mapping[str, Value]
Constraint = Callable[..., object]
Planner = TypeVar("Planner", bound=Callable[..., Any])

_VALUE = r"[\w.+-]+"
_GIVEN = ("problem", "device")


class Configuration(NamedTuple):
    """A variant with a value for some of its parameters. Its text is like `tiled(rows=64, columns=32)`."""

    variant: str
    values: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, variant: str, values: Values) -> Self:
        return cls(variant, tuple((name, str(value)) for name, value in values.items()))

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\)\s*)?", text)
        pieces = found[2].split(",") if found and found[2] else []
        pairs = [re.fullmatch(rf"\s*(\w+)\s*=\s*({_VALUE})\s*", piece) for piece in pieces]
        values = {pair[1]: pair[2] for pair in pairs if pair}
        if not found or len(values) < len(pairs):
            like = "tiled(rows=64, order=down), with no quotes and each name once"
            raise ValueError(f"{text.strip()!r} is not like {like}")
        return cls(found[1], tuple(values.items()))

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self.values)
        return f"{self.variant}({values})" if values else self.variant


def are_numbers(texts: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?", text) for text in texts)


def in_order(texts: Sequence[str]) -> list[str]:
    """A parameter's values: numbers by size, and words by the alphabet."""
    return sorted(texts, key=float) if are_numbers(texts) else sorted(texts)


class Space:
    """The values that each of a variant's parameters may take, and the constraints on them."""

    def __init__(
        self,
        choices: Mapping[str, Sequence[Value]],
        defaults: Values,
        constraints: Sequence[Constraint] = (),
        starts: Callable[[Any, Any], Iterable[Values]] | None = None,
    ) -> None:
        self.choices, self.defaults, self._starts = choices, defaults, starts
        self._constraints = [(each, _names_of(each, choices)) for each in constraints]
        self._view: Callable[[Any, Any], object] = lambda problem, device: problem

    def seen_through(self, view: Callable[[Any, Any], object]) -> "Space":
        """For another operation. `view` turns its problem and the device into a problem of this one."""
        space = copy.copy(self)
        space._view = view
        return space

    def values_of(self, configuration: Configuration) -> dict[str, Value]:
        """Only declared values are taken, so no other text can reach a kernel's source."""
        values = dict(self.defaults)
        for name, text in configuration.values:
            if name not in self.choices:
                remedy = f"use {', '.join(self.choices)}" if self.choices else "it has none"
                raise ValueError(f"{configuration.variant} has no parameter {name!r}: {remedy}")
            by_text = {str(value): value for value in self.choices[name]}
            if text not in by_text:
                raise ValueError(f"{name} must be one of {', '.join(by_text)}, not {text}")
            values[name] = by_text[text]
        return values

    def admits(self, values: Values, problem: object, device: object) -> bool:
        known = {"problem": self._view(problem, device), "device": device, **values}
        return all(each(**{name: known[name] for name in names}) for each, names in self._constraints)

    def starts(self, problem: object, device: object) -> list[Values]:
        """The values that a search tries first."""
        return list(self._starts(self._view(problem, device), device)) if self._starts else [self.defaults]

    def possible(self) -> Iterator[dict[str, Value]]:
        """By the constraints that need no problem and no device."""
        general = [each for each, names in self._constraints if set(names).isdisjoint(_GIVEN)]
        return Space(self.choices, self.defaults, general).admitted(None, None)

    def admitted(self, problem: object, device: object) -> Iterator[dict[str, Value]]:
        """Each constraint is asked as soon as its parameters have values, which prunes a large space."""
        order, known = list(self.choices), {"problem": self._view(problem, device), "device": device}
        due: dict[int, list[tuple[Constraint, Sequence[str]]]] = {}
        for each, names in self._constraints:
            last = max((order.index(name) + 1 for name in names if name in order), default=0)
            due.setdefault(last, []).append((each, names))

        def extended(values: dict[str, Value]) -> Iterator[dict[str, Value]]:
            given = known | values
            if not all(
                each(**{name: given[name] for name in names}) for each, names in due.get(len(values), ())
            ):
                return
            if len(values) == len(order):
                yield values
                return
            for value in self.choices[order[len(values)]]:
                yield from extended(values | {order[len(values)]: value})

        return extended({})


_NO_PARAMETERS = Space({}, {})


def space_of(planner: Callable[..., Any]) -> Space:
    return getattr(planner, "space", _NO_PARAMETERS)


def tunable(
    *,
    where: Constraint | Sequence[Constraint] = (),
    starts: Callable[[Any, Any], Iterable[Values]] | None = None,
    **choices: Iterable[Value],
) -> Callable[[Planner], Planner]:
    """Decorator: lists the values that a variant's keyword parameters may take.

    Each function of `where` takes any of `problem`, `device` and the parameters, by name.
    """
    listed = {name: _checked_values(name, values) for name, values in choices.items()}

    def declare(planner: Planner) -> Planner:
        own = inspect.signature(planner).parameters.values()
        named = {each.name: each.default for each in own if each.kind is not each.VAR_KEYWORD}
        defaults = {}
        for name, values in listed.items():
            if name not in named and len(named) == len(own):
                raise TypeError(f"the variant has no parameter {name!r}: it has {', '.join(named) or 'none'}")
            default = named.get(name, inspect.Parameter.empty)
            defaults[name] = values[0] if default is inspect.Parameter.empty else default
            if defaults[name] not in values:
                raise ValueError(f"the default of {name}, {default!r}, is not among its values")
        vars(planner)["space"] = Space(listed, defaults, [where] if callable(where) else where, starts)
        return planner

    return declare


def _checked_values(name: str, given: Iterable[Value]) -> tuple[Value, ...]:
    if name in _GIVEN:
        raise ValueError(f"a parameter cannot be called {name!r}")
    if isinstance(given, str) or not isinstance(given, Iterable) or not (values := tuple(given)):
        raise TypeError(f"{name} must be a list of one or more values, not {given!r}")
    for value in values:
        if not (isinstance(value, numbers.Real | str) and re.fullmatch(_VALUE, str(value))):
            raise TypeError(f"each value of {name} must be a number, a bool or a word, not {value!r}")
    return tuple({str(value): value for value in values}.values())


def _names_of(constraint: Constraint, choices: Iterable[str]) -> list[str]:
    if not callable(constraint):
        raise TypeError(f"where must be a function, or a list of functions, not {constraint!r}")
    names, valid = list(inspect.signature(constraint).parameters), (*_GIVEN, *choices)
    for name in names:
        if name not in valid:
            raise TypeError(f"where cannot take {name!r}: use {', '.join(valid)}")
    return names
