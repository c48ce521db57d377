"""What a comparison holds a change to."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kernelgate.analysis.naming import matches, metric_of

Level = Literal["geomean", "suite", "case"]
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
    threshold: float = 0.03
    suite_threshold: float | None = None
    case_threshold: float | None = None
    lower_is_better: Patterns = ()
    higher_is_better: Patterns = ()
    accept: Patterns = ()

    def threshold_of(self, level: Level) -> float:
        """A default is never stricter than the threshold of the level above."""
        suite = self.suite_threshold or max(0.05, self.threshold)
        return {"geomean": self.threshold, "suite": suite, "case": self.case_threshold or max(0.25, suite)}[
            level
        ]

    def direction(self, benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]) -> int:
        """1 when higher is worse, -1 when higher is better, and 0 when nobody has said."""
        if metric_of(benchmark) != "tracked":
            return 1
        own_facts = {**facts, "beside": None}
        for patterns, sign in ((self.higher_is_better, -1), (self.lower_is_better, 1)):
            if any(matches(pattern, benchmark, params, own_facts) for pattern in patterns):
                return sign
        return 0

    def accepts(self, benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
        return any(matches(pattern, benchmark, params, facts) for pattern in self.accept)


@dataclass(frozen=True)
class Scope:
    """The rules, and the cases that they are for. No patterns or no variants means all."""

    rules: Rules = Rules()
    bench: Patterns = ()
    variants: tuple[str, ...] = ()

    def holds(self, benchmark: str, params: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
        if self.variants and "variant" in params and str(params["variant"]) not in self.variants:
            return False
        return not self.bench or any(
            matches(pattern, benchmark, params, {**facts, "beside": None}) for pattern in self.bench
        )
