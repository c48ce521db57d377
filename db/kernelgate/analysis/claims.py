"""Judges a published speed claim by our own measurements of the same variants."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kernelgate.analysis.estimates import MARGIN, Finding, Ratio, geomean
from kernelgate.analysis.naming import CaseTable
from kernelgate.analysis.peers import ERROR_RATE
from kernelgate.analysis.samples import Sample, ratio_of, samples_of
from kernelgate.analysis.targets import Attainment, attainment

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
    """A published gain of one variant over others, on some cases."""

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


def measure(claim: Claim, table: CaseTable) -> Ratio | None:
    """None unless every case has a time for every variant named."""
    gain = _gain(claim, table, claim.cases)
    if gain is None:
        return None
    other = _gain(claim, table, claim.beyond) if claim.beyond else Sample(1, [1.0] * len(gain.repeats))
    return ratio_of([(gain, other)], ERROR_RATE) if other else None


def _gain(claim: Claim, table: CaseTable, cases: Cases) -> Sample | None:
    """In geomean over the cases."""
    names = {claim.variant, *claim.rivals}
    rows = {case: samples for case, row in table.items() if names <= (samples := samples_of(row)).keys()}
    if not (chosen := [rows[case] for case in cases.among(list(rows))]):
        return None
    rival = min(claim.rivals, key=lambda name: geomean([row[name].cost for row in chosen]))
    pairs = [(row[rival], row[claim.variant]) for row in chosen]
    if claim.drops_best_case:
        pairs.remove(max(pairs, key=lambda pair: pair[0].cost / pair[1].cost))
    rounds = range(min(len(side.repeats) for pair in pairs for side in pair))
    return Sample(
        geomean([theirs.cost / ours.cost for theirs, ours in pairs]),
        [geomean([theirs.repeats[at] / ours.repeats[at] for theirs, ours in pairs]) for at in rounds],
    )


def attainment_of(claim: Claim, measured: Ratio) -> Attainment:
    """A reported gain is met if the whole interval reaches half of it."""
    if claim.reported != 1:
        return attainment(measured, (1 + claim.reported) / 2 if claim.reported else MARGIN)
    finding = measured.finding(margin=TIE)
    if finding is Finding.UNRESOLVED:
        return Attainment.UNRESOLVED
    return Attainment.MET if finding is Finding.EQUAL else Attainment.MISSED
