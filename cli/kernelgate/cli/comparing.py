"""Judges two sets of stored runs."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelgate.analysis import evidence
from kernelgate.analysis.cases import line_up, name_of
from kernelgate.analysis.naming import matches
from kernelgate.analysis.rules import Patterns, Rules
from kernelgate.analysis.unpaired import History, Unpaired
from kernelgate.analysis.verdict import judge
from kernelgate.cli.errors import CommandError
from kernelgate.cli.reports.comparison import Comparison
from kernelgate.cli.reports.document import Name, Text
from kernelgate.cli.reports.verdicts import idle_accepts
from kernelgate.harness.repository import git_or_nothing
from kernelgate.harness.settings import Settings, settings_near
from kernelgate.store import matchups
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links, read_gate
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import BUILD, Measurement, Run
from kernelgate.store.selection import project_runs


@dataclass(frozen=True)
class CompareRequest:
    first: matchups.Wanted
    second: matchups.Wanted
    project: str | None
    tier: str | None
    threshold: float | None
    accept: Patterns
    bench: Patterns
    variants: Sequence[str]
    command: str


def compare_stored(database: Database, request: CompareRequest) -> Comparison:
    runs = [run for run in project_runs(database, request.project) if request.tier in (None, run.tier)]
    runs, shards, links = matchups.whole_runs(runs, gate_links(database))

    def chosen(run: Run, bench: Patterns, variants: Sequence[str]) -> list[Measurement]:
        stored = (each for shard in shards[run.uid] for each in read_measurements(database, shard))
        return [each for each in stored if _is_in_scope(each, bench, variants)]

    matchup = matchups.find_matchup(
        runs, links, (request.first, request.second), _resolve,
        size=lambda run: len(chosen(run, request.bench, request.variants)),
    )  # fmt: skip
    base, head = matchup.base[-1], matchup.head[-1]
    report: Mapping[str, Any] = {}
    if matchup.is_paired:
        report = read_gate(database, head.uid if head.uid in links else base.uid).report
    settings = Settings(_rules_of(report)) if report else settings_near(Path.cwd())
    rules = replace(
        settings.rules,
        threshold=request.threshold or settings.rules.threshold,
        accept=request.accept or settings.rules.accept,
    )

    def read(run: Run) -> list[Measurement]:
        return chosen(run, request.bench or settings.bench, request.variants or settings.variants)

    sides = (matchup.base, matchup.head)
    around = [side if matchup.is_paired else matchups.history_around(runs, matchup, side) for side in sides]
    stored = {run.uid: read(run) for run in {run.uid: run for each in around for run in each}.values()}
    failures = {each.uid: _build_log(read_measurements(database, each, [BUILD])) for each in (base, head)}
    if failures[base.uid]:
        raise CommandError(f"{base.commit[:10]} did not build, so it has no results: choose another base")
    before, after = (_pooled([stored[run.uid] for run in side]) for side in sides)
    cases = line_up(before, after, rules, {each["name"] for each in report.get("cases", ()) if each["new"]})
    if not cases and (request.bench or request.variants):
        raise CommandError("no stored result matches that choice: `kernelgate export` lists what is there")

    def history(at: int) -> History:
        own, others = (
            frozenset(n for n, run in enumerate(around[at]) if run in side)
            for side in (sides[at], sides[1 - at])
        )
        return History([stored[run.uid] for run in around[at]], own, others)

    judgement = judge(
        cases, evidence.paired(cases) if matchup.is_paired else Unpaired(cases, history(0), history(1)), rules
    )
    log = failures[head.uid] or (report.get("build_log") if head.uid in links else None)
    if log:
        judgement = replace(judgement, verdict="broken")
    origin: list[Text] = [["Measured by ", Name(report["command"]), "."]] if report else []
    notes = [*origin, *_places(matchup), *idle_accepts(judgement, rules)]
    return Comparison(
        judgement, rules, base, head, request.command, matchup.is_paired, notes=notes, build_log=log
    )


def _build_log(failures: Sequence[Measurement]) -> str | None:
    return failures[0].reason if failures else None


def _is_in_scope(each: Measurement, bench: Patterns, variants: Sequence[str]) -> bool:
    if each.benchmark == BUILD:
        return False
    facts = {**each.facts, "beside": None}
    is_named = not bench or any(matches(pattern, each.benchmark, each.params, facts) for pattern in bench)
    return is_named and (
        not variants or "variant" not in each.params or str(each.params["variant"]) in variants
    )


def _resolve(name: str) -> str:
    arguments = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    commit = git_or_nothing(Path.cwd(), *arguments) if shutil.which("git") else ""
    return commit or os.path.realpath(name)  # A gate stores a source folder by its whole path.


def _rules_of(report: Mapping[str, Any]) -> Rules:
    """A stored gate is judged by the rules that it ran under, wherever it is opened."""
    stated = report["rules"]
    return Rules(
        **{key: stated[key] for key in ("threshold", "suite_threshold", "case_threshold")},
        lower_is_better=tuple(map(re.compile, stated["lower_is_better"])),
        accept=tuple(map(re.compile, stated["accept"])),
        higher_is_better=tuple(map(re.compile, stated["higher_is_better"])),
    )


def _pooled(runs: Sequence[Sequence[Measurement]]) -> list[Measurement]:
    """Each case's latest outcome, with the rounds of all the runs that measured that version of it."""
    found: dict[str, Measurement] = {}
    for each in (each for run in runs for each in run):
        earlier = found.get(name_of(each))
        is_same = earlier and each.rounds and earlier.version == each.version
        found[name_of(each)] = (
            replace(each, rounds=[*earlier.rounds, *each.rounds]) if earlier and is_same else each
        )
    return list(found.values())


def _places(matchup: matchups.Matchup) -> Iterator[Text]:
    for label, side in (("base", matchup.base), ("head", matchup.head)):
        last = side[-1]
        count = f"{len(side)} {last.tier} runs, the latest " if len(side) > 1 else f"{last.tier} run "
        place = Name(", ".join(filter(None, matchups.setting(last))))
        yield [
            f"The {label} is {count}",
            Name(last.uid[:8]),
            f" of {last.started_at:%Y-%m-%d %H:%M} UTC, on ",
            place,
            ".",
        ]
