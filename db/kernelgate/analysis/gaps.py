"""How far `auto` stands from the fastest peer, and from the ceilings, on each case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelgate.analysis.peers import Ceilings, Table
from kernelgate.analysis.ranking import timed
from kernelgate.analysis.ratios import Ratio, Rounds, geomean, geomean_ratio

REPLAYS = ("torch_graph",)
"""Peers that repeat recorded launches. They take no arguments, so they are shown but not held as the best."""


@dataclass(frozen=True)
class Gap:
    suite: str
    case: str
    peer: str
    theirs: Rounds
    ours: Rounds
    share: float | None
    """Of the case's roofline, by device time."""

    @property
    def ratio(self) -> Ratio:
        return over_cases([self])


def find_gaps(suite: str, host: Table, device: Table, ceilings: Ceilings) -> Iterator[Gap]:
    """For each case on which `auto` and a peer both have a time."""
    for case, row in host.items():
        times = timed(row)
        peers = {name: geomean(times[name]) for name in times if row[name].facts.get("peer")}
        if "auto" in times and (callable_peers := [name for name in peers if name not in REPLAYS]):
            best = min(callable_peers, key=peers.__getitem__)
            on_device = device.get(case, {}).get("auto")
            share = ceilings.share(on_device) if on_device else None
            yield Gap(suite, case, best, times[best], times["auto"], share[0] if share else None)


def over_cases(gaps: Sequence[Gap]) -> Ratio:
    """The best peers' time over ours, in geomean."""
    return geomean_ratio([(gap.theirs, gap.ours) for gap in gaps])
