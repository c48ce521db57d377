"""Matches the measurements of base and head by name, and says what became of each case."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from kernelgate.analysis.rules import Rules
from kernelgate.store.records import IDENTICAL, NOT_REACHED, Measurement

PairStatus = Literal[
    "compared",
    "broken",
    "new",
    "removed",
    "skipped",
    "failing",
    "fixed",
    "ungated",
    "changed",
    "unmeasured",
    "identical",
]


@dataclass(frozen=True, eq=False)
class CasePair:
    """One case on the base and on the head."""

    either: Measurement
    """Either side's measurement, for what the two share."""
    base: Measurement | None
    head: Measurement | None
    direction: int
    """As `Rules.direction` gives it."""
    accepted: bool
    is_new: bool
    """Whether the base's own suite lacks it. It is still compared if it runs there."""
    is_reached: bool = False
    """Whether it was seen to run what the change edits."""

    @property
    def name(self) -> str:
        return self.either.name

    @property
    def suite(self) -> str:
        return self.either.suite

    @property
    def is_added(self) -> bool:
        """Whether the change brings it, be it compared or not."""
        return self.is_new or self.status == "new"

    @cached_property
    def status(self) -> PairStatus:
        base, head = self.base, self.head
        if base is None or head is None:
            return "new" if base is None else "removed"
        if NOT_REACHED in (base.reason, head.reason):
            return "unmeasured"
        if base.reason == head.reason == IDENTICAL:
            return "identical"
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


def pair_cases(
    base: Iterable[Measurement],
    head: Iterable[Measurement],
    rules: Rules,
    new: Collection[str] = (),
    reached: Collection[str] = (),
) -> list[CasePair]:
    """A later measurement of a case replaces an earlier one."""
    bases, heads = ({each.name: each for each in side} for side in (base, head))
    return [
        CasePair(
            each,
            bases.get(name),
            heads.get(name),
            rules.direction(each),
            rules.accepts(each),
            name in new,
            name in reached,
        )
        for name, each in (bases | heads).items()
    ]
