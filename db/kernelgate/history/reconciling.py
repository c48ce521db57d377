"""Joins what pairs showed with what the series show. Where they speak of one step, the pair is believed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelgate.analysis.events import ChangePoint, Span
from kernelgate.history.causes import besides_the_code
from kernelgate.history.pairs import NightlyPair
from kernelgate.store.records import PROTOCOL, Testbed

# A series' step may be overestimated, so a pair must rule out most of it.
_RULED_OUT_SHARE = 0.75


def reconcile(
    unpaired: Sequence[ChangePoint],
    paired: Sequence[Sequence[ChangePoint]],
    pairs: Sequence[NightlyPair],
    least: float,
) -> list[ChangePoint]:
    """Each of `paired` holds the steps that make up one case's change in one pair."""
    by_case: dict[tuple[Testbed, str], list[ChangePoint]] = defaultdict(list)
    for point in unpaired:
        by_case[point.testbed, point.case.name].append(point)
    for steps in paired:
        key = steps[0].testbed, steps[0].case.name
        by_case[key] = list(_joined(steps, by_case[key], least))
    return [
        _without_commit(point) if _is_ruled_out(point, own, pairs) else point
        for own in by_case.values()
        for point in own
    ]


def _without_commit(point: ChangePoint) -> ChangePoint:
    cause, detail = besides_the_code("pairs of these commits show no step", point.was_suite_edited)
    return replace(point, cause=cause, detail=detail)


def _joined(
    steps: Sequence[ChangePoint], others: Sequence[ChangePoint], least: float
) -> Iterator[ChangePoint]:
    window, size = Span(steps[0].window.after, steps[-1].window.at), sum(step.size for step in steps)

    def is_same(other: ChangePoint) -> bool:
        is_alike = other.size * size > 0 or other.cause != "commit"
        return not other.is_paired and other.window.overlaps(window) and is_alike

    same = list(filter(is_same, others))
    yield from (other for other in others if not is_same(other))
    by_commits = [other for other in same if other.cause == "commit"]
    if len(by_commits) > len(steps) and all(window.holds(other.span) for other in by_commits):
        yield from same  # Several commits of one night, which the series tells apart.
        return
    if by_commits and steps[0].span == window and window.holds(by_commits[0].span):
        steps = [replace(steps[0], span=by_commits[0].span)]
    yield from steps
    for other in same:
        if other.cause != "commit" and abs(rest := other.size - size) >= max(least, abs(size) / 2):
            yield replace(other, size=rest)


def _is_ruled_out(point: ChangePoint, own: Sequence[ChangePoint], pairs: Sequence[NightlyPair]) -> bool:
    """Whether pairs cover every commit that could have made a series' step, and none saw it."""
    if point.cause != "commit" or point.procedure is None:
        return False
    # Pairs of medians miss some of what a mean shows.
    protocol = PROTOCOL if point.procedure.protocol == "asv" else point.procedure.protocol
    covered: set[int] = set()
    for pair in pairs:
        if not pair.span.overlaps(point.window) or (pair.testbed, pair.protocol) != (point.testbed, protocol):
            continue
        # A step and its undoing within one night cancel in the pair.
        is_alone = not any(other.span.overlaps(pair.span) for other in own if other is not point)
        if is_alone and (seen := pair.cases.get(point.case.name)):
            most = _RULED_OUT_SHARE * point.harm
            if seen.over(math.exp(most)).excludes_one and abs(math.log(seen.ratio)) < abs(most):
                covered.update(range(*pair.span))
    return covered >= set(range(point.window.start, point.window.at))
