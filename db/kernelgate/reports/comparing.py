"""Judges two sets of stored runs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernelgate.analysis import evidence
from kernelgate.analysis.cases import CasePair, line_up, name_of
from kernelgate.analysis.rules import Patterns, Scope
from kernelgate.analysis.unpaired import History, Unpaired
from kernelgate.analysis.verdict import SEVERITY, judge
from kernelgate.history.ledger import Ledger
from kernelgate.reports.comparison import Comparison, rules_of
from kernelgate.reports.document import Name, Text
from kernelgate.reports.verdicts import case_notes
from kernelgate.store import matchups
from kernelgate.store.commits import short_hash
from kernelgate.store.errors import StoreError
from kernelgate.store.gates import gate_verdicts, read_gate
from kernelgate.store.records import BUILD, Measurement
from kernelgate.store.selection import where


@dataclass(frozen=True)
class CompareRequest:
    first: matchups.Wanted
    second: matchups.Wanted
    command: str
    tier: str | None = None
    threshold: float | None = None
    accept: Patterns = ()
    bench: Patterns = ()
    variants: tuple[str, ...] = ()
    kind: str | None = None


def compare_stored(
    ledgers: Sequence[Ledger],
    request: CompareRequest,
    own_scope: Callable[[], Scope],
    resolve: Callable[[str], str] = str,
) -> Comparison:
    """`own_scope` is for runs that are no gate. `resolve` gives the commit that a name stands for."""
    by_project = {each.project: each for each in ledgers}
    runs = [
        run
        for each in ledgers
        for run in each.runs
        if request.tier in (None, run.tier) and request.kind in (None, run.kind)
    ]
    runs.sort(key=lambda run: run.started_at, reverse=True)
    links = {head: base for each in ledgers for head, base in each.links.items()}
    verdicts = gate_verdicts(ledgers[0].database) if ledgers else {}
    severities = {uid: SEVERITY.index(verdict) for uid, verdict in verdicts.items()}
    asked = Scope(bench=request.bench, variants=request.variants)
    matchup = matchups.find_matchup(
        runs, links, (request.first, request.second), resolve,
        size=lambda run: len(_within(asked, by_project[run.project].read(run))),
        severity=lambda run: severities.get(run.uid, 0),
    )  # fmt: skip
    base, head = matchup.base[-1], matchup.head[-1]
    ledger = by_project[head.project]
    report: Mapping[str, Any] = {}
    if matchup.is_paired:
        report = read_gate(ledger.database, head.uid if head.uid in links else base.uid).report
    usual = Scope(rules_of(report)) if report else ledger.fitting(own_scope())
    rules = replace(
        usual.rules,
        threshold=request.threshold or usual.rules.threshold,
        accept=request.accept or usual.rules.accept,
    )
    scope = Scope(rules, request.bench or usual.bench, request.variants or usual.variants)
    stored = [[ledger.read(run) for run in side] for side in (matchup.base, matchup.head)]
    if _build_log(stored[0][-1]):
        raise StoreError(
            f"{short_hash(base.commit, 10)} did not build, so it has no results: choose another base"
        )
    before, after = (_pooled([_within(scope, each) for each in side]) for side in stored)
    new = {each["name"] for each in report.get("cases", ()) if each["new"]}
    cases = line_up(before.values(), after.values(), rules, new)
    if not cases and (request.bench or request.variants):
        raise StoreError("no stored result matches that choice: `kernelgate export` lists what is there")
    shown = evidence.paired(cases) if matchup.is_paired else _unpaired(ledger, matchup, cases, after)
    judgement = judge(cases, shown, rules)
    log = _build_log(stored[1][-1]) or (report.get("build_log") if head.uid in links else None)
    if log:
        judgement = replace(judgement, verdict="broken")
    origin: list[Text] = [["Measured by ", Name(report["command"]), "."]] if report else []
    notes = [*origin, *_places(matchup), *case_notes(judgement, rules)]
    return Comparison(
        judgement, rules, base, head, request.command, matchup.is_paired, notes=notes, build_log=log
    )


def _unpaired(
    ledger: Ledger, matchup: matchups.Matchup, cases: Sequence[CasePair], heads: Mapping[str, Measurement]
) -> Unpaired:
    compared = [case for case in cases if case.status == "compared"]
    sides = (matchup.base, matchup.head)
    around = [matchups.history_around(ledger.runs, matchup, side) for side in sides]
    runs = {run.uid: run for each in around for run in each}
    columns = {uid: at for at, uid in enumerate(runs)}
    table = ledger.values(list(runs.values()), [heads[case.name] for case in compared])

    def history(at: int) -> History:
        own, others = (
            frozenset(n for n, run in enumerate(around[at]) if run in side)
            for side in (sides[at], sides[1 - at])
        )
        values = table[:, [columns[run.uid] for run in around[at]]]
        for row, case in enumerate(compared):
            # A history leaves infinite values out, but a side must have its own.
            if (reading := (case.base, case.head)[at]) and reading.value and math.isinf(reading.value):
                values[row, sorted(own)] = reading.value
        return History(values, own, others)

    return Unpaired(compared, history(0), history(1))


def _build_log(measurements: Sequence[Measurement]) -> str | None:
    return next((each.reason for each in measurements if each.benchmark == BUILD), None)


def _within(scope: Scope, measurements: Sequence[Measurement]) -> list[Measurement]:
    return [each for each in measurements if each.benchmark != BUILD and scope.holds(each)]


def _pooled(runs: Sequence[Sequence[Measurement]]) -> dict[str, Measurement]:
    """Each case's latest outcome, with the rounds of all the runs that measured that version of it."""
    found: dict[str, Measurement] = {}
    for each in (each for run in runs for each in run):
        earlier = found.get(name := name_of(each))
        is_same = earlier and each.rounds and earlier.version == each.version
        found[name] = replace(each, rounds=[*earlier.rounds, *each.rounds]) if earlier and is_same else each
    return found


def _places(matchup: matchups.Matchup) -> Iterator[Text]:
    for label, side in (("base", matchup.base), ("head", matchup.head)):
        last = side[-1]
        count = f"{len(side)} {last.tier} runs, the latest " if len(side) > 1 else f"{last.tier} run "
        place = Name(", ".join(filter(None, where(last))))
        yield [
            f"The {label} is {count}",
            Name(last.uid[:8]),
            f" of {last.started_at:%Y-%m-%d %H:%M} UTC, on ",
            place,
            ".",
        ]
