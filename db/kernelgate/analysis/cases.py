"""Lines up the results of base and head by name, and says what became of each case."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, cast

from kernelgate.analysis.naming import Metric, case_name
from kernelgate.analysis.ranking import Result
from kernelgate.analysis.ratios import Rounds
from kernelgate.analysis.rules import Named, Rules

NOT_REACHED = "the run ended before its turn"

Status = Literal[
    "compared", "broken", "new", "removed", "skipped", "failing", "fixed", "ungated", "changed", "unmeasured"
]


class Reading(Result, Named, Protocol):
    """What a comparison reads of a stored measurement."""

    @property
    def is_mean(self) -> bool: ...
    @property
    def is_unsteady(self) -> bool: ...
    @property
    def is_counted(self) -> bool: ...
    @property
    def version(self) -> str: ...
    @property
    def unit(self) -> str: ...
    @property
    def rounds(self) -> Collection[Rounds]: ...


@dataclass(frozen=True, eq=False)
class CasePair:
    """One case on the base and on the head."""

    name: str
    reading: Reading
    """Either side's, for what they share."""
    base: Reading | None
    head: Reading | None
    direction: int
    """As `Rules.direction` gives it."""
    accepted: bool
    is_new: bool
    """Whether the base's own suite lacks it. It is still compared if it runs there."""

    @cached_property
    def suite(self) -> str:
        return self.reading.suite

    @cached_property
    def metric(self) -> Metric:
        return cast(Metric, self.reading.metric)

    @cached_property
    def status(self) -> Status:
        base, head = self.base, self.head
        if base is None or head is None:
            return "new" if base is None else "removed"
        if NOT_REACHED in (base.reason, head.reason):
            return "unmeasured"
        if base.status != "ok":
            if self.is_new:
                return "new"
            if head.status == "ok":
                return "fixed"
            return "failing" if "failed" in (base.status, head.status) else "skipped"
        if head.status != "ok":
            return "skipped" if head.status == "skipped" and self.accepted else "broken"
        if (base.version, base.unit) != (head.version, head.unit):
            return "changed"
        return "compared" if self.direction else "ungated"


def name_of(reading: Named) -> str:
    return case_name(reading.benchmark, reading.params, reading.facts)


def line_up(
    base: Iterable[Reading], head: Iterable[Reading], rules: Rules, new: Collection[str] = ()
) -> list[CasePair]:
    """A later reading of a case replaces an earlier one."""
    bases, heads = ({name_of(each): each for each in side} for side in (base, head))
    return [
        CasePair(
            name, each, bases.get(name), heads.get(name),
            direction=rules.direction(each),
            accepted=rules.accepts(each),
            is_new=name in new,
        )
        for name, each in (bases | heads).items()
    ]  # fmt: skip
