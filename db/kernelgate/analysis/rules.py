"""What a comparison holds a change to."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from kernelgate.analysis.naming import matches

Level = Literal["geomean", "suite", "case"]
Patterns = tuple[re.Pattern[str], ...]


class Named(Protocol):
    """What the rules read of a case."""

    @property
    def benchmark(self) -> str: ...
    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def facts(self) -> Mapping[str, Any]: ...
    @property
    def metric(self) -> str: ...
    @property
    def direction(self) -> int: ...


def is_named(patterns: Patterns, case: Named, *, with_readings: bool = False) -> bool:
    """A pattern that names a time names its device time too, and `with_readings` all else beside it."""
    facts = case.facts if with_readings or case.metric == "device" else {**case.facts, "beside": None}
    return any(matches(pattern, case.benchmark, case.params, facts) for pattern in patterns)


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
    threshold: float = 0.03
    suite_threshold: float | None = None
    case_threshold: float | None = None
    lower_is_better: Patterns = ()
    higher_is_better: Patterns = ()
    accept: Patterns = ()
    environments: int = 1
    """How many comparisons make one verdict. They share its chance of a false alarm."""

    def threshold_of(self, level: Level) -> float:
        """A default is never stricter than the threshold of the level above."""
        suite = self.suite_threshold or max(0.05, self.threshold)
        return {"geomean": self.threshold, "suite": suite, "case": self.case_threshold or max(0.25, suite)}[
            level
        ]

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
    """The rules, and the cases that they are for. No patterns or no variants means all."""

    rules: Rules = Rules()
    bench: Patterns = ()
    variants: tuple[str, ...] = ()

    def holds(self, case: Named, *, with_readings: bool = False) -> bool:
        if self.variants and "variant" in case.params and str(case.params["variant"]) not in self.variants:
            return False
        return not self.bench or is_named(self.bench, case, with_readings=with_readings)
