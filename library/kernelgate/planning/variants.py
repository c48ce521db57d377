"""An operation, and the named ways to run it."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

Problem = TypeVar("Problem")
Device = TypeVar("Device")
Plan = TypeVar("Plan")


class UnsupportedError(ValueError):
    """The request is well formed, but this variant or device cannot run it."""


class Operation(Generic[Problem, Device, Plan]):
    """Holds an operation's variants: pure functions from a problem and a device to a frozen plan."""

    def __init__(self, name: str, *, baseline: str, gives: Any = object) -> None:
        """`gives` is the class of its plans."""
        self._gives = gives
        self.name = name
        self.baseline = baseline
        self._planners: dict[str, Callable[[Problem, Device], Plan]] = {}

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(self._planners)

    def variant(
        self, planner: Callable[[Problem, Device], Plan], *, name: str | None = None
    ) -> Callable[[Problem, Device], Plan]:
        """Decorator: declares a variant under the function's name, or else under `name`."""
        if not callable(planner):
            raise TypeError(f"a variant of {self.name} must be a function, not {planner!r}")
        name = getattr(planner, "__name__", None) if name is None else name
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a variant needs a name such as a function has, not {name!r}: pass name=")
        for taken in self._planners:
            if taken.casefold() == name.casefold():
                raise ValueError(f"{self.name} already has a variant named {taken!r}")
        self._planners[name] = planner
        return planner

    def summary(self, variant: str) -> str:
        """The first line of the variant's docstring."""
        self.check(variant)
        return (inspect.getdoc(self._planners[variant]) or "").partition("\n")[0]

    def check(self, variant: str, argument: str = "variant") -> None:
        if not isinstance(variant, str) or variant not in self._planners:
            raise ValueError(f"{argument} must be one of {', '.join(self._planners)}, not {variant!r}")

    def plan(self, variant: str, problem: Problem, device: Device) -> Plan:
        self.check(variant)
        plan = self._planners[variant](problem, device)
        if not isinstance(plan, self._gives):
            raise TypeError(f"variant {variant!r} gave {plan!r}, which is no plan of {self.name}")
        return cast(Plan, plan)
