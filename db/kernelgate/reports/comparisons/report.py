"""What `gate` and `compare` found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.analysis import stopping
from kernelgate.analysis.evidence import LOOKS
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import SEVERITY, Check, Judgement
from kernelgate.reports.document import Text
from kernelgate.store.explanations import Explanation
from kernelgate.store.records import Commit, Gate, Metric, Run
from kernelgate.wording import count

EXIT_CODES = {"pass": 0, "regression": 1, "broken": 3, "inconclusive": 4}


@dataclass(frozen=True)
class Spent:
    """What a gate's measuring took."""

    rounds: int
    seconds: float
    budget: float
    seconds_a_round: float
    interrupted: bool


@dataclass(frozen=True)
class Comparison:
    """A judgement, with the runs that it is of and what a reader should know of them."""

    judgement: Judgement
    rules: Rules
    base: Run
    head: Run
    command: str
    is_paired: bool = True
    spent: Spent | None = None
    notes: Sequence[Text] = ()
    has_comparable_values: bool = True
    """False where the ratios multiply several nights' pairs, and so differ from head over base."""
    edits: dict[str, Any] = field(default_factory=dict)
    build_log: str | None = None
    explanations: Sequence[Explanation] = ()
    explaining_seconds: float = 0
    others: Sequence["Comparison"] = ()
    """Those of a gate's other environments, none of which has a more severe verdict."""

    commits: tuple[Commit, Commit] | None = None
    """The base's and the head's, where the store was asked."""

    def as_gate(self) -> Gate:
        judgement = self.judgement
        return Gate(
            base_uid=self.base.uid,
            head_uid=self.head.uid,
            verdict=judgement.verdict,
            rules=self.rules.stored(),
            command=self.command,
            notes=["".join(note) for note in self.notes],
            build_log=self.build_log,
            new_cases=[case.name for case in judgement.cases if case.is_added],
            unmeasured_cases=[case.name for case in judgement.with_status("unmeasured")],
            reached_cases=[case.name for case in judgement.cases if case.is_reached],
            explanations=self.explanations,
            ratios=judgement.stored_ratios(),
        )

    def geomean(self, metric: Metric) -> Check | None:
        return next(iter(self.judgement.overall("geomean", metric)), None)

    @property
    def smallest_change(self) -> float | None:
        """Of the first geomean: that of time, where there is one."""
        changes = map(stopping.smallest_change, self.judgement.overall("geomean"))
        return change if math.isfinite(change := next(changes, math.inf)) else None

    @property
    def budget_needed(self) -> int | None:
        spent, judgement = self.spent, self.judgement
        if not spent or judgement.verdict != "inconclusive":
            return None
        if not judgement.gated("open") and not judgement.with_status("unmeasured"):
            return None
        rounds = stopping.rounds_needed(judgement) if spent.rounds < LOOKS[-1] else None
        if rounds is None:
            return None
        # Rounds vary in length, and the gate starts none that might not fit.
        seconds = spent.seconds + (rounds + 1 - spent.rounds) * spent.seconds_a_round
        return math.ceil(
            max(seconds, 0 if spent.interrupted else spent.budget) * 1.1 * self.rules.environments
        )


def deciding(environments: Sequence[Comparison], omitted: int = 0) -> Comparison:
    """The comparison whose verdict is the gate's, with the others attached. `omitted` more have none."""
    top = max(environments, key=lambda each: SEVERITY.index(each.judgement.verdict))
    whole = replace(top, others=[each for each in environments if each is not top])
    left = top.rules.environments - len(environments) - omitted
    if not whole.spent or not (left or any(each.spent and each.spent.interrupted for each in environments)):
        return whole
    verdict = "inconclusive" if left and top.judgement.verdict == "pass" else top.judgement.verdict
    return replace(
        whole,
        judgement=replace(top.judgement, verdict=verdict),
        spent=replace(whole.spent, interrupted=True),
        notes=[
            *top.notes,
            *([f"It was interrupted with {count(left, 'environment')} left."] if left else []),
        ],
    )


def worst_first(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: (check.result != "regression", -check.estimate.mean))
