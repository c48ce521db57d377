"""An operation, and the named ways to run it."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

from kernelgate.planning.parameters import Configuration, Planner, space_of
from kernelgate.planning.traits import DeviceTraits
from kernelgate.planning.tuning import Key, Rule, Tuning, in_force

Problem = TypeVar("Problem")
Device = TypeVar("Device")
Plan = TypeVar("Plan")

UNTUNED = "untuned"
"""The name of `auto` as it is without a tuning file."""


class UnsupportedError(ValueError):
    """The request is well formed, but this variant or device cannot run it."""


class Keying(NamedTuple):
    """How a tuning file sees an operation's problems."""

    fields: Mapping[str, Sequence[str] | type[int]]
    """The words that each may be, or `int` for a size."""
    values: Callable[[Any], Sequence[str | int]]
    """Takes a problem."""

    def key(self, problem: object) -> Key:
        return dict(zip(self.fields, self.values(problem), strict=True))

    def check(self, rule: Rule) -> None:
        if rule.conditions.keys() != self.fields.keys():
            raise ValueError(f"a rule of {rule.operation} must give each of {', '.join(self.fields)}")
        for name, words in self.fields.items():
            if isinstance(words, type) and not isinstance(rule.conditions[name], range):
                raise ValueError(f"{name} must be a size, or a range such as 64..128")
            if not isinstance(words, type) and rule.conditions[name] not in words:
                raise ValueError(f"{name} must be one of {', '.join(words)}")


class Operation(Generic[Problem, Device, Plan]):
    """Holds an operation's variants: pure functions from a problem and a device to a frozen plan."""

    def __init__(
        self, name: str, *, baseline: str, gives: Any = object, keying: Keying | None = None
    ) -> None:
        """`gives` is the class of its plans. Only an operation with a `keying` can be tuned."""
        self._gives = gives
        self.name = name
        self.baseline = baseline
        self.keying = keying
        self._planners: dict[str, Callable[..., Plan]] = {}
        self._families: dict[str, Callable[..., Plan]] = {}
        self._checked_tuning: Tuning | None = None

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(self._planners)

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(self._families)

    def variant(self, planner: Planner, *, name: str | None = None) -> Planner:
        """Decorator: declares a variant under the function's name, or else under `name`."""
        self._planners[self._free_name(planner, name)] = planner
        return planner

    def family(self, planner: Planner) -> Planner:
        """Decorator: declares a tunable planner that `tune` searches, and that is not ranked as a variant."""
        self._families[self._free_name(planner, None)] = planner
        return planner

    @contextlib.contextmanager
    def lent(self, name: str, planner: Callable[..., Any]) -> Iterator[None]:
        """Makes it a variant for a while."""
        self._planners[name] = planner
        try:
            yield
        finally:
            del self._planners[name]

    def planner(self, name: str) -> Callable[..., Plan]:
        return self._planners[name] if name in self._planners else self._families[name]

    def summary(self, variant: str) -> str:
        """The first line of the variant's docstring."""
        self.check(variant)
        return (inspect.getdoc(self._planners[variant]) or "").partition("\n")[0]

    def check(self, variant: str, argument: str = "variant") -> None:
        """A variant's name will do, and for an operation that can be tuned, a configuration's."""
        if isinstance(variant, str) and (variant in self._planners or (self.keying and variant == UNTUNED)):
            return
        if isinstance(variant, str) and variant in self._families:
            return
        name = variant.partition("(")[0].strip() if isinstance(variant, str) and "(" in variant else None
        if name not in self._planners and name not in self._families:
            raise ValueError(f"{argument} must be one of {', '.join(self._planners)}, not {variant!r}")
        space_of(self.planner(name)).values_of(Configuration.parse(variant))

    def check_rules(self, tuning: Tuning) -> None:
        """Raises TuningError unless all of its rules for this operation can be followed."""
        valid = [*self._planners, *self._families, UNTUNED]
        for rule in (each for each in tuning.rules if each.operation == self.name):
            try:
                if self.keying is None:
                    raise ValueError(f"{self.name} cannot be tuned")
                self.keying.check(rule)
                if (name := rule.configuration.variant) not in valid:
                    raise ValueError(
                        f"{self.name} has no variant {name!r}: import its plug-in, or use {', '.join(valid)}"
                    )
                self.check(str(rule.configuration))
            except ValueError as error:
                raise tuning.fault(rule.line, error) from None

    def plan(self, variant: str, problem: Problem, device: Device) -> Plan:
        self.check(variant)
        if variant == "auto" and (tuned := self.tuned_plan(problem, device)) is not None:
            return tuned
        if variant == UNTUNED and self.keying:
            variant, device = "auto", _nameless(device)
        configuration = Configuration.parse(variant)
        space = space_of(planner := self.planner(configuration.variant))
        if not space.admits(values := space.values_of(configuration), problem, device):
            full = Configuration.of(configuration.variant, values)
            raise UnsupportedError(f"the constraints of {full} rule out this problem or device")
        plan = planner(problem, device, **values)
        if not isinstance(plan, self._gives):
            raise TypeError(f"variant {variant!r} gave {plan!r}, which is no plan of {self.name}")
        return cast(Plan, plan)

    def tuned_plan(self, problem: Problem, device: Device) -> Plan | None:
        """None if the tuning in force chooses nothing for the problem, or something that cannot run it."""
        if (configuration := self.tuned_configuration(problem, device)) is None:
            return None
        try:
            return self.plan(str(configuration), problem, _nameless(device))
        except UnsupportedError:
            return None

    def tuned_configuration(self, problem: Problem, device: Device) -> Configuration | None:
        if not (self.keying and isinstance(device, DeviceTraits) and (tuning := in_force(device.name))):
            return None
        if self._checked_tuning is not tuning:
            self.check_rules(tuning)
            self._checked_tuning = tuning
        rule = tuning.rule_for(self.name, self.keying.key(problem))
        return rule.configuration if rule and rule.configuration.variant != UNTUNED else None

    def _taken_names(self) -> list[str]:
        return [*self._planners, *self._families, *([UNTUNED] if self.keying else [])]

    def _free_name(self, function: object, name: str | None) -> str:
        if not callable(function):
            raise TypeError(f"a variant of {self.name} must be a function, not {function!r}")
        name = getattr(function, "__name__", None) if name is None else name
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a variant needs a name such as a function has, not {name!r}: pass name=")
        for taken in self._taken_names():
            if taken.casefold() == name.casefold():
                raise ValueError(f"{self.name} already has a variant named {taken!r}")
        return name


def _nameless(device: Device) -> Device:
    """No tuning applies to it, so a variant that falls back to `auto` gets the built-in choice."""
    return cast(Device, dataclasses.replace(device, name="")) if isinstance(device, DeviceTraits) else device
