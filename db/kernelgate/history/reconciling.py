"""Joins what pairs showed with what the series show. Where they speak of one step, the pair is believed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kernelgate.analysis.events import Place, Shift, Span
from kernelgate.history.pairs import Judged, Link, ratio_of
from kernelgate.history.unpaired import Track
from kernelgate.store.records import PROTOCOL

# Of the step. So strict that noise seldom passes for a clean pattern.
_NARROWING_TOLERANCE = 0.2
# A series' step may be overestimated, so a pair must rule out most of it.
_RULED_OUT_SHARE = 0.75


def narrowed(shift: Shift, track: Track) -> Shift:
    """A pair spans a night's commits. If each of their runs lies clearly on one level, they tell which."""
    inside = (track.commits >= shift.window.after) & (track.commits <= shift.window.at)
    commits, values = track.commits[inside], track.values[inside]
    if len(commits) < 3 or Span(commits[0], commits[-1]) != shift.window or values.min() <= 0:
        return shift
    heights = 1 + np.log(values / values[-1]) / shift.size
    at = int(np.argmax(heights > 0.5))
    if np.abs(heights - (np.arange(len(heights)) >= at)).max() > _NARROWING_TOLERANCE or not at:
        return shift
    span = Span(int(commits[at - 1]), int(commits[at]))
    return replace(shift, span=span) if span.after < span.at else shift


def reconcile(
    unpaired: Sequence[Shift], paired: Sequence[Shift], links: Sequence[Link], least: float
) -> list[Shift]:
    series: dict[tuple[Place, str], list[Shift]] = defaultdict(list)
    for shift in unpaired:
        series[shift.place, shift.case].append(shift)
    measured: dict[tuple[Place, str], list[tuple[Span, Mapping[str, Judged]]]] = defaultdict(list)
    for link in links:
        measured[link.place, link.protocol].append((link.span, link.cases))
    for shift in paired:
        key = shift.place, shift.case
        series[key] = list(_joined(shift, series[key], least))
    return [
        replace(
            shift, cause="machine", detail="pairs of these commits show no step, so it or the suite changed"
        )
        if shift.method and _is_ruled_out(shift, own, measured[place, _pairs_protocol(shift.method[-1])])
        else shift
        for (place, _), own in series.items()
        for shift in own
    ]


def _pairs_protocol(protocol: str) -> str:
    """That of the pairs which can rule out a step. Medians miss some of what a mean shows."""
    return PROTOCOL if protocol == "asv" else protocol


def _joined(pair: Shift, others: Sequence[Shift], least: float) -> Iterator[Shift]:
    def is_same(other: Shift) -> bool:
        is_alike = other.size * pair.size > 0 or other.cause != "commit"
        return not other.is_paired and other.window.overlaps(pair.window) and is_alike

    same = list(filter(is_same, others))
    yield from (other for other in others if not is_same(other))
    by_commits = [other for other in same if other.cause == "commit"]
    if len(by_commits) > 1 and all(pair.window.holds(other.span) for other in by_commits):
        yield from same  # Several commits of one night, which the series tells apart.
        return
    if by_commits and pair.span == pair.window and pair.window.holds(by_commits[0].span):
        pair = replace(pair, span=by_commits[0].span)
    yield pair
    for other in same:
        if other.cause != "commit" and abs(rest := other.size - pair.size) >= max(least, abs(pair.size) / 2):
            yield replace(other, size=rest)


def _is_ruled_out(
    shift: Shift, own: Sequence[Shift], measured: Sequence[tuple[Span, Mapping[str, Judged]]]
) -> bool:
    """Whether pairs cover every commit that could have made it, and none saw it."""
    if shift.cause != "commit":
        return False
    covered: set[int] = set()
    for span, cases in measured:
        if not span.overlaps(shift.window) or shift.case not in cases:
            continue
        seen = ratio_of(cases[shift.case])
        # A step and its undoing within one night cancel in the pair.
        is_alone = sum(other.span.overlaps(span) for other in own if other is not shift) == 0
        if (
            is_alone
            and not seen.low <= math.exp(_RULED_OUT_SHARE * shift.harm) <= seen.high
            and abs(math.log(seen.ratio)) < _RULED_OUT_SHARE * abs(shift.size)
        ):
            covered.update(range(*span))
    return covered >= set(range(shift.window.start, shift.window.at))
