"""What nightlies measured in pairs: each tip against the one before."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernelgate.analysis import trend
from kernelgate.analysis.events import Place, Shift, Span
from kernelgate.analysis.ratios import Ratio
from kernelgate.history.unpaired import place_of
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links, read_gate
from kernelgate.store.records import Run

Judged = Mapping[str, Any]
"""A geomean, suite or case of a gate's JSON report."""


@dataclass
class Link:
    place: Place
    span: Span
    protocol: str
    reports: dict[object, Mapping[str, Any]] = field(default_factory=dict)
    """The latest of each shard."""

    @property
    def cases(self) -> dict[str, Judged]:
        return {each["name"]: each for report in self.reports.values() for each in _compared(report)}

    @property
    def is_whole(self) -> bool:
        """Whether the budget gave every case a turn, and the geomean an interval."""
        statuses = {each["status"] for report in self.reports.values() for each in report["cases"]}
        return "unmeasured" not in statuses and self.geomean is not None and self.geomean.high < math.inf

    @property
    def geomean(self) -> Ratio | None:
        """Of time. Each shard weighs as many cases as it had."""
        timed = [report for report in self.reports.values() if report["geomean"]]
        counts = [sum(each["metric"] == "time" for each in _compared(report)) for report in timed]
        ratios = [ratio_of(report["geomean"]) for report in timed]
        return trend.product(ratios, [count / sum(counts) for count in counts]) if timed else None


@dataclass(frozen=True)
class Trend:
    place: Place
    start: int
    points: Sequence[tuple[int, Ratio]]
    """Each night's tip, with the geomean of time over that at `start`."""
    cases: Mapping[str, Ratio]
    """Each case at the last of those, if every link measured it."""


def ratio_of(judged: Judged) -> Ratio:
    return Ratio(judged["ratio"], judged["low"], judged["high"] or math.inf)


def read_links(database: Database, runs: Sequence[Run], order: Mapping[str, int]) -> list[Link]:
    """Oldest first. `runs` are newest first."""
    pairs, bases = {run.uid: run for run in runs if run.kind == "pair"}, gate_links(database)
    links: dict[tuple[Place, Span, str], Link] = {}
    for head in reversed(pairs.values()):
        if base := pairs.get(bases.get(head.uid, "")):
            key = place_of(head), Span(order[base.commit], order[head.commit]), head.protocol
            links.setdefault(key, Link(*key)).reports[head.shard] = read_gate(database, head.uid).report
    return sorted(links.values(), key=lambda link: (link.span.at, link.span.after))


def trends(links: Sequence[Link]) -> Iterator[Trend]:
    """For each place, the unbroken chain of whole links of one protocol that ends latest."""
    by_end: dict[Place, dict[int, Link]] = defaultdict(dict)
    for link in links:
        if link.is_whole:
            by_end[link.place][link.span.at] = link
    for place, ends in by_end.items():
        chain = [ends.pop(max(ends))]
        while (earlier := ends.pop(chain[0].span.after, None)) and earlier.protocol == chain[0].protocol:
            chain.insert(0, earlier)
        levels = trend.chain(filter(None, (link.geomean for link in chain)))
        nights = [link.cases for link in chain]
        cases = {
            name: trend.product([ratio_of(night[name]) for night in nights])
            for name in nights[-1]
            if all(name in night for night in nights)
        }
        yield Trend(
            place,
            chain[0].span.after,
            [(link.span.at, at) for link, at in zip(chain, levels, strict=True)],
            cases,
        )


def link_shifts(link: Link, least: float) -> Iterator[Shift]:
    """The cases that surely changed, alone or with most of their suite."""
    for report in link.reports.values():
        cases = _compared(report)
        groups = [
            (
                suite,
                [
                    each
                    for each in cases
                    if (each["suite"], each["metric"]) == (suite["name"], suite["metric"])
                ],
            )
            for suite in report["suites"]
        ]
        groups.append((report["geomean"], [each for each in cases if each["metric"] == "time"]))
        carried = {each["name"] for whole, members in groups for each in _moved_with(whole, members)}
        for each in cases:
            if (_is_sure(each) or each["name"] in carried) and abs(math.log(each["ratio"])) >= least:
                direction = -1 if each["higher_is_better"] else 1
                yield Shift(
                    case=each["name"], benchmark=each["benchmark"], params=each["params"], unit=each["unit"],
                    direction=direction, place=link.place, span=link.span, window=link.span,
                    size=direction * math.log(each["ratio"]), value=each["head"]["value"], is_paired=True,
                )  # fmt: skip


def _compared(report: Mapping[str, Any]) -> list[Judged]:
    return [each for each in report["cases"] if each["ratio"]]


def _is_sure(judged: Judged) -> bool:
    return bool(judged["low"] > 1 or judged["finding"] == "improvement")


def _moved_with(whole: Judged | None, members: Sequence[Judged]) -> list[Judged]:
    """None, if the whole moved only because a few of them did."""
    if not whole or not _is_sure(whole) or whole["ratio"] == 1:
        return []
    shares = [math.log(each["ratio"]) / math.log(whole["ratio"]) for each in members]
    if statistics.median_low(shares) < 0.5:
        return []
    return [each for each, share in zip(members, shares, strict=True) if share >= 0.5]
