"""Judges two sets of stored runs: as the gate that they are, as separate runs, or through nightly pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelgate.analysis import evidence
from kernelgate.analysis.cases import CasePair, pair_cases
from kernelgate.analysis.rules import Scope
from kernelgate.analysis.unpaired import NearbyRuns, Unpaired
from kernelgate.analysis.verdict import Judgement, judge
from kernelgate.history.narrowing import TOLERANCE
from kernelgate.history.results import RECENT_RUNS, ProjectResults
from kernelgate.history.run_pairs import RunPair, history_around
from kernelgate.store.records import BUILD, Measurement, Run, RunKind


def within(scope: Scope, measurements: Sequence[Measurement]) -> list[Measurement]:
    return [each for each in measurements if each.benchmark != BUILD and scope.holds(each)]


def pooled(runs: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Each case's latest measurement, with the rounds of all the runs that measured that version of it."""
    found: dict[str, Measurement] = {}
    for each in (each for run in runs for each in run):
        earlier = found.get(each.name)
        if not (earlier and each.round_values and earlier.version == each.version):
            found[each.name] = each
        elif each.stated is None:
            found[each.name] = replace(each, rounds=[*earlier.rounds, *each.rounds])
        else:  # An imported run counts as one round.
            rounds = [[value] for value in (*earlier.round_values, each.stated)]
            found[each.name] = replace(each, rounds=rounds, stated=None)
    return list(found.values())


def unpaired_evidence(results: ProjectResults, pair: RunPair, cases: Sequence[CasePair]) -> Unpaired:
    compared = [case for case in cases if case.status == "compared"]
    sides = (pair.base, pair.head)
    around = [history_around(results.runs, pair, side) for side in sides]
    if pair.head[-1].kind.follows_branch:  # A step must be one change, and old commits are measured late.
        around = [sorted(each, key=lambda run: results.order[run.commit]) for each in around]
    runs = {run.uid: run for each in around for run in each}
    columns = {uid: at for at, uid in enumerate(runs)}
    table = results.values(list(runs.values()), [case.either for case in compared])

    def nearby(at: int) -> NearbyRuns:
        own, others = (
            frozenset(n for n, run in enumerate(around[at]) if run in side)
            for side in (sides[at], sides[1 - at])
        )
        values = table[:, [columns[run.uid] for run in around[at]]]
        for row, case in enumerate(compared):
            # A history leaves infinite values out, but a side must have its own.
            if (side := (case.base, case.head)[at]) and side.value and math.isinf(side.value):
                values[row, sorted(own)] = side.value
        return NearbyRuns(values, own, others)

    return Unpaired(compared, nearby(0), nearby(1))


def nightly_pairs_across(results: ProjectResults, base: Run, head: Run) -> list[tuple[Run, Run]]:
    """The bases and heads of the testbed's nightly pairs that overlap those commits, oldest first."""
    if base.testbed != head.testbed or base.dirty or head.dirty:
        return []
    runs, order = {run.uid: run for run in results.runs if run.kind is RunKind.PAIR}, results.order
    found: dict[str, tuple[Run, Run]] = {}
    for end in runs.values():
        start = runs.get(results.links.get(end.uid, ""))
        is_alike = (end.testbed, end.protocol) == (head.testbed, head.protocol)
        if not (start and is_alike) or (results.is_dropped(end) and end.commit != head.commit):
            continue
        if order[start.commit] < order[head.commit] and order[base.commit] < order[end.commit]:
            found.setdefault(end.commit, (start, end))
    return sorted(found.values(), key=lambda pair: order[pair[1].commit])


def judge_chain(
    results: ProjectResults, pairs: Sequence[tuple[Run, Run]], ends: tuple[str, str], scope: Scope
) -> Judgement | None:
    """On the cases that every pair compared. None unless the pairs lead from one end to the other."""
    starts, stops = ([run.commit for run in side] for side in zip(*pairs, strict=True)) if pairs else ([], [])
    if not pairs or [*starts, ends[1]] != [ends[0], *stops] or len(pairs) > RECENT_RUNS:
        return None
    sides = [[within(scope, results.read(run)) for run in pair] for pair in pairs]
    links = [evidence.paired(pair_cases(base, head, scope.rules)) for base, head in sides]
    cases = [
        case
        for case in pair_cases(sides[0][0], sides[-1][1], scope.rules)
        if case.status == "compared" and all(case.name in link.ratios for link in links)
    ]
    return judge(cases, evidence.Chained(links), scope.rules)


def lies_between(results: ProjectResults, wider: Judgement, ends: tuple[Run, Run], pair: RunPair) -> bool:
    """Whether separate runs put each change that a nightly's pair found between the commits of `pair`."""
    start, stop, base, head = (results.order[run.commit] for run in (*ends, pair.base[-1], pair.head[-1]))
    runs = [
        run
        for run in results.histories.get(pair.head[-1].conditions, ())
        if start <= results.order[run.commit] <= stop and not (run.dirty or results.is_dropped(run))
    ]
    commits = np.array([results.order[run.commit] for run in runs])
    changed = [check for check in wider.overall("case") if check.ratio.finding().is_significant]
    if not (changed and base < head and {start, stop, base, head} <= set(commits.tolist())):
        return False
    by_name = {case.name: case for case in wider.cases}
    cases = [by_name[check.name] for check in changed]
    values = results.values(runs, [case.either for case in cases])
    sizes = np.array(
        [[case.direction * check.estimate.mean] for case, check in zip(cases, changed, strict=True)]
    )
    # From 0 at the old level to 1 at the new one.
    heights = evidence.log_ratio(values, values[:, commits == base][:, :1]) / sizes
    misfits = np.abs(heights - (commits >= head))[:, (commits <= base) | (commits >= head)]
    return bool((misfits <= TOLERANCE).all())
