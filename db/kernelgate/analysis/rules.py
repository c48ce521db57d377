"""What a comparison holds a change to."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from kernelgate.analysis.naming import Named, is_named
from kernelgate.analysis.variant_patterns import expand, variants_of
from kernelgate.store.records import GateRules, Level

Patterns = tuple[re.Pattern[str], ...]


def fraction(value: object) -> float:
    """A threshold, from 0.03 or "3%"."""
    text = str(value).strip()
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = math.nan
    # A bare 3 could mean 3% or 300%, and 1.03 could be a ratio.
    if not 0 < number < (math.inf if text.endswith("%") else 1):
        raise ValueError(
            f"{value!r} is not a fraction between 0 and 1, such as 0.03, or a percentage, such as 3%"
        )
    return number


@dataclass(frozen=True)
class Rules:
    """The thresholds of a comparison, the directions of tracked metrics, and the accepted cases."""

    threshold: float = 0.03
    suite_threshold: float | None = None
    case_threshold: float | None = None
    lower_is_better: Patterns = ()
    higher_is_better: Patterns = ()
    accept: Patterns = ()
    environments: int = 1
    """How many comparisons make one verdict. They share its chance of a false alarm."""

    @classmethod
    def from_stored(cls, stored: GateRules) -> Self:
        lower, higher, accept = (
            tuple(map(re.compile, texts))
            for texts in (stored.lower_is_better, stored.higher_is_better, stored.accept)
        )
        thresholds = stored.threshold, stored.suite_threshold, stored.case_threshold
        return cls(*thresholds, lower, higher, accept, stored.environments)

    def stored(self) -> GateRules:
        texts = (
            [each.pattern for each in patterns]
            for patterns in (self.lower_is_better, self.higher_is_better, self.accept)
        )
        return GateRules(self.threshold, self.suite_threshold, self.case_threshold, self.environments, *texts)

    def threshold_of(self, level: Level) -> float:
        """A default is never stricter than the threshold of the level above."""
        suite = self.suite_threshold or max(0.05, self.threshold)
        case = self.case_threshold or max(0.25, suite)
        return {"geomean": self.threshold, "reached": self.threshold, "suite": suite, "case": case}[level]

    def direction(self, case: Named) -> int:
        """1 when higher is worse, -1 when higher is better, and 0 when nobody has said."""
        if case.metric == "tracked":
            for patterns, sign in ((self.higher_is_better, -1), (self.lower_is_better, 1)):
                if is_named(patterns, case):
                    return sign
        return case.direction

    def accepts(self, case: Named) -> bool:
        return is_named(self.accept, case, with_readings=True)


@dataclass(frozen=True)
class Scope:
    """The rules, and the cases that they are for. No patterns or no variants means all.

    `variants` are matched as exact names, so a user's patterns need `among` first.
    """

    rules: Rules = Rules()
    bench: Patterns = ()
    variants: tuple[str, ...] = ()

    def among(self, cases: Iterable[Named]) -> Self:
        """With each pattern in `variants` replaced by the variants that it stands for in these cases."""
        return replace(self, variants=expand(self.variants, variants_of(cases))) if self.variants else self

    def holds(self, case: Named, *, with_readings: bool = False) -> bool:
        if self.variants and "variant" in case.params and str(case.params["variant"]) not in self.variants:
            return False
        return not self.bench or is_named(self.bench, case, with_readings=with_readings)
