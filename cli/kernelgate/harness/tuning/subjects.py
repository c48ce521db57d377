"""A case to tune, with what its suite says there is to search."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kernelgate.harness.sources.base import Case, Instance, Loader, Side
from kernelgate.harness.tuning.optimiser import Choices
from kernelgate.planning.parameters import Configuration
from kernelgate.planning.tuning import Key
from kernelgate.planning.variants import UNTUNED

# A configuration hangs once it takes this many times as long to start as the built-in choice did.
_PATIENCE, _LEAST_TIMEOUT = 4, 10.0


class Shape(NamedTuple):
    """The shape that a group ran on, as far as its trials need to know it."""

    key: Key | None = None
    twins: Mapping[str, str] = {}
    """For each configuration that gives an earlier one's plan there, that earlier one."""

    def twins_of(self, configuration: str) -> list[str]:
        first = self.twins.get(configuration, configuration)
        names = (first, *(name for name, own in self.twins.items() if own == first))
        return [name for name in names if name != configuration]


@dataclass(frozen=True, eq=False)
class Subject:
    """One case of a search."""

    case: Case
    """That of `auto`."""
    key: Key
    sizes: Sequence[int]
    """Those in which a call that is much like it may differ."""
    choices: Choices
    defaults: Mapping[str, Mapping[str, str]]
    """The value of each parameter that a name leaves out, by variant."""
    twins: Mapping[str, str]
    """For each configuration that is left out since an earlier one gives its plan, that earlier one."""
    candidates: Sequence[str]
    """The configurations. No two give the same plan, and none gives the built-in choice's."""
    starts: Sequence[str]
    faults: Mapping[str, str]
    """The error of each configuration that cannot be planned."""
    untuned: str | None
    """The configuration that gives the built-in choice's plan, if any does."""
    planning_seconds: float
    """What it took to plan all the configurations."""

    @property
    def name(self) -> tuple[str, str]:
        return self.case.suite, self.case.params["case"]

    @property
    def operation(self) -> str:
        return self.case.about.operation or ""

    @property
    def shape(self) -> Shape:
        return Shape(self.key, self.twins)

    def full_name(self, configuration: Configuration) -> str:
        """With every parameter, in their order."""
        values = {**self.defaults.get(configuration.variant, {}), **dict(configuration.values)}
        return str(Configuration.of(configuration.variant, values))

    def candidate_for(self, configuration: Configuration) -> str:
        """The name under which a search tries its plan."""
        name = self.twins.get(full := self.full_name(configuration), full)
        return UNTUNED if name == self.untuned else name

    def instance(self, configuration: str, side: Side, sizes: Sequence[int] = ()) -> Instance:
        resized = {"case": f"{self.name[1]}@{'x'.join(map(str, sizes))}"} if sizes else {}
        return Instance(self.case.with_params(variant=configuration, **resized), side)


def describe(case: Case, side: Side, loader: Loader, timeout: float | None) -> Subject:
    """Raises DropoutError if the built-in choice cannot run the case."""
    started, instance = time.monotonic(), Instance(case.with_params(variant=UNTUNED), side)
    with loader.load([instance]) as loaded:
        timeout = timeout or round(max(_PATIENCE * (time.monotonic() - started), _LEAST_TIMEOUT))
        started, space = time.monotonic(), loaded[instance].describe("space")
        return Subject(replace(case, timeout=timeout), **space, planning_seconds=time.monotonic() - started)
