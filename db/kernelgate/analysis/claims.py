"""Judges a published speed claim by our own measurements of the same variants."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kernelgate.analysis.peers import Table
from kernelgate.analysis.ranking import timed
from kernelgate.analysis.ratios import MARGIN, Ratio, Rounds, geomean, paired_ratio

HOLDS, FAILS = "holds", "does not hold"
NOISE, FOREIGN = "cannot be told from noise", "does not carry over to this design"

TIE = 1.03
"""The widest gap that is still a tie: graph-compiler called 2.3% one."""


@dataclass(frozen=True)
class Cases:
    """Built-in cases, by a pattern of their names. A run that lacks one of them says nothing."""

    pattern: str
    count: int

    def among(self, names: Sequence[str]) -> list[str]:
        found = [name for name in names if re.fullmatch(self.pattern, name)]
        return found if len(found) == self.count else []


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    benchmark: str
    variant: str
    rivals: tuple[str, ...]
    """It is held against the fastest of these."""
    cases: Cases
    reported: float | None = None
    """The rival's time over the variant's. 1 claims a tie, and None a gain of no stated size."""
    beyond: Cases | None = None
    """The claim is then of the gain on `cases` over the gain on these."""
    drops_best_case: bool = False
    causes: Mapping[str, str] = field(default_factory=dict)
    """By the kind of device: why it may not hold there."""
    is_foreign: bool = False
    """Whether those causes lie in kernelgate's design, rather than in the hardware."""


def measure(claim: Claim, table: Table) -> Ratio | None:
    """None unless every case has a time for every variant named."""
    gains = _gains(claim, table, claim.cases)
    others = _gains(claim, table, claim.beyond) if claim.beyond else [1.0] * len(gains)
    return paired_ratio(gains, others) if gains and others else None


def _gains(claim: Claim, table: Table, cases: Cases) -> Rounds:
    """Round by round, in geomean over the cases."""
    names = (claim.variant, *claim.rivals)
    rows = {case: times for case, row in table.items() if set(names) <= (times := timed(row)).keys()}
    if not (chosen := cases.among(list(rows))):
        return []
    rounds = min(len(rows[case][name]) for case in chosen for name in names)
    own, *rivals = (np.log([rows[case][name][:rounds] for case in chosen]) for name in names)
    by_case = sorted(np.exp(min(rivals, key=np.mean) - own), key=geomean)
    kept = by_case[:-1] if claim.drops_best_case else by_case
    return [geomean(one_round) for one_round in zip(*kept, strict=True)]


def verdict_on(claim: Claim, measured: Ratio) -> str:
    """A figure holds if the whole interval reaches half of its gain."""
    if claim.reported == 1:
        least, most = 1 / TIE, TIE
    else:
        least, most = (1 + claim.reported) / 2 if claim.reported else MARGIN, math.inf
    if least < measured.low and measured.high < most:
        return HOLDS
    if measured.high < least or most < measured.low:
        return FOREIGN if claim.is_foreign else FAILS
    return NOISE
