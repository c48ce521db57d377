"""Sums a run of `peers` up: each suite against its best peers, and the cases with the most to gain."""

from collections.abc import Iterator, Sequence
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.gaps import Gap, find_gaps, over_cases
from kernelgate.reports.document import Block, Name, Table, Text
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.peers import Held, table_of

_CASES_SHOWN = 10


def gaps_of(held: Held) -> list[Gap]:
    """Furthest behind first."""
    gaps = (
        gap
        for suite, results in held.suites.items()
        for gap in find_gaps(suite, table_of(results, "host"), table_of(results, "device"), held.ceilings)
    )
    return sorted(gaps, key=lambda gap: gap.ratio.ratio)


def _by_suite(gaps: Sequence[Gap]) -> dict[str, list[Gap]]:
    return {suite: [gap for gap in gaps if gap.suite == suite] for suite in sorted({g.suite for g in gaps})}


def gap_blocks(gaps: Sequence[Gap]) -> Iterator[Block]:
    if len(gaps) < 2:
        return
    groups = _by_suite(gaps)
    groups |= {"all of them": list(gaps)} if len(groups) > 1 else {}
    rows = [[name, str(len(own)), phrases.ratio(over_cases(own))] for name, own in groups.items()]
    yield Table("auto against the best peer on each case", ("suite", "cases", "geomean"), rows, len(rows))
    headers = ("suite", "case", "best peer", "its time over ours", "of ceiling")
    if behind := [gap for gap in gaps if gap.ratio.ratio < 1]:
        yield Table("Furthest behind a peer", headers, list(map(_row, behind)), _CASES_SHOWN)
    if under := sorted((gap for gap in gaps if gap.share), key=lambda gap: gap.share or 0):
        yield Table("Furthest under the ceilings", headers, list(map(_row, under)), _CASES_SHOWN)


def _row(gap: Gap) -> list[Text]:
    share = phrases.share(gap.share) if gap.share else "-"
    return [gap.suite, Name(gap.case), gap.peer, phrases.ratio(gap.ratio), share]


def gaps_json(gaps: Sequence[Gap]) -> dict[str, Any]:
    return {
        "geomean": ratio_json(over_cases(gaps) if gaps else None),
        "suites": {suite: ratio_json(over_cases(own)) for suite, own in _by_suite(gaps).items()},
        "cases": [
            {"suite": gap.suite, "case": gap.case, "peer": gap.peer, "host": ratio_json(gap.ratio)}
            for gap in gaps
        ],
    }
