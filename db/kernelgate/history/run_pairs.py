"""Finds the stored runs that two names stand for, and the history around them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.store.commits import short_hash
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Run, RunKind
from kernelgate.store.selection import describe_testbed, is_on_device

_SHORTEST_PREFIX = 4
_HISTORY_RUNS = 30


@dataclass(frozen=True)
class RunName:
    """One side of `compare`, as the user named it."""

    name: str
    machine: str | None = None
    environment: str | None = None
    device: str | None = None


@dataclass(frozen=True)
class RunPair:
    """The stored runs of a base and a head."""

    base: Sequence[Run]
    """Of one commit and equal conditions, oldest first; as is `head`."""
    head: Sequence[Run]
    is_paired: bool


def find_run_pair(
    runs: Sequence[Run],
    links: Mapping[str, str],
    wanted: tuple[RunName, RunName],
    resolve: Callable[[str], str],
    size: Callable[[Run], int],
    severity: Callable[[Run], int],
) -> RunPair:
    """`runs` are newest first, `links` are the gates', and `resolve` gives the hash of a branch or tag.

    The gate of the two with the greatest `size` comes first; else the latest runs that differ the least.
    Of a gate's environments, it takes the one whose verdict has the greatest `severity`.
    """
    firsts, seconds = (_matching(runs, each, resolve) for each in wanted)
    bases = {run.uid: run for run in firsts}
    gated = [(bases[links[run.uid]], run) for run in seconds if links.get(run.uid) in bases]
    gated += [
        (run, other) for run in firsts if run.uid in links for other in seconds if other.uid == links[run.uid]
    ]
    if largest := max(gated, key=lambda pair: size(pair[0]), default=None):
        # The environments of one gate share its start.
        same_gate = [pair for pair in gated if pair[0].started_at == largest[0].started_at]
        base_and_head = max(same_gate, key=lambda pair: max(map(severity, pair)))
        return RunPair(base_and_head[:1], base_and_head[1:], is_paired=True)
    candidates = [
        (base, head)
        for base, head in _likely_pairs(_grouped(firsts), _grouped(seconds))
        if not {run.uid for run in base} & {run.uid for run in head} and _how(base[0]) == _how(head[0])
    ]
    if not candidates:
        if firsts == seconds:
            raise StoreError(
                "A and B are the same runs: name two commits, or give --machine or --environment twice"
            )
        methods = [", ".join(dict.fromkeys(map(_describe_how, side))) for side in (firsts, seconds)]
        raise StoreError(
            f"A ({methods[0]}) and B ({methods[1]}) were not measured alike: run one of them again"
        )
    base, head = min(candidates, key=lambda pair: _distance(pair[0][-1], pair[1][-1]))
    return RunPair(base, head, is_paired=False)


def _how(run: Run) -> object:
    return run.project, run.conditions.procedure


def _describe_how(run: Run) -> str:
    return f"{run.project} {run.tier} {run.kind}, by the {run.protocol} protocol"


def history_around(runs: Sequence[Run], pair: RunPair, side: Sequence[Run]) -> list[Run]:
    """The side's runs, and the nearest in time of those made under equal conditions; oldest first."""
    alike = [run for run in runs if run.conditions == side[-1].conditions]
    compared = {run.uid for run in (*pair.base, *pair.head)}
    alike.sort(key=lambda run: (run.uid not in compared, abs(run.started_at - side[-1].started_at)))
    return sorted(alike[: len(compared) + _HISTORY_RUNS], key=lambda run: run.started_at)


def _likely_pairs(bases: list[list[Run]], heads: list[list[Run]]) -> Iterator[tuple[list[Run], list[Run]]]:
    """Those of one commit, and the latest few under each set of conditions: all pairs could be millions."""
    by_commit: dict[str, list[list[Run]]] = {}
    for head in heads:
        by_commit.setdefault(head[0].commit, []).append(head)
    yield from ((base, head) for base in bases for head in by_commit.get(base[0].commit, ()))
    yield from itertools.product(_latest_few(bases), _latest_few(heads))


def _latest_few(groups: list[list[Run]]) -> list[list[Run]]:
    alike: dict[object, list[list[Run]]] = {}
    for group in sorted(groups, key=lambda group: group[-1].started_at, reverse=True):
        alike.setdefault((group[0].testbed, group[0].driver, _how(group[0]), group[0].dirty), []).append(
            group
        )
    return [group for own in alike.values() for group in own[:2]]


def _distance(base: Run, head: Run) -> tuple[int, int, bool, float]:
    """Least for the pair to compare."""
    ways = zip(
        (base.commit, *base.testbed, base.driver), (head.commit, *head.testbed, head.driver), strict=True
    )
    latest = max(base.started_at, head.started_at).timestamp()
    return (
        sum(a != b for a, b in ways),
        bool(base.dirty) + bool(head.dirty),
        base.kind is not RunKind.RUN,
        -latest,
    )


def _grouped(runs: Sequence[Run]) -> list[list[Run]]:
    groups: dict[object, list[Run]] = {}
    for run in reversed(runs):
        # Two runs with uncommitted edits need not have had the same ones.
        groups.setdefault((run.commit, run.dirty and run.uid, run.testbed, run.driver, _how(run)), []).append(
            run
        )
    return list(groups.values())[::-1]


def _matching(runs: Sequence[Run], wanted: RunName, resolve: Callable[[str], str]) -> list[Run]:
    named = _named(runs, wanted.name) or _named(runs, resolve(wanted.name))
    if not named:
        commits = ", ".join(list(dict.fromkeys(short_hash(run.commit, 12) for run in runs))[:5]) or "none"
        raise StoreError(
            f"{wanted.name!r} is no stored commit, run, machine or environment: the latest are {commits}"
        )
    chosen = [
        run
        for run in named
        if wanted.machine in (None, run.machine.name)
        and wanted.environment in (None, run.environment.name)
        and is_on_device(run, wanted.device)
    ]
    if not chosen:
        testbeds = "; ".join(dict.fromkeys(map(describe_testbed, named)))
        raise StoreError(f"{wanted.name!r} has no run with those options: it has runs on {testbeds}")
    # A commit means its own code, so runs with edits on top stand in only where there is no other.
    clean = {run.commit for run in chosen if not run.dirty}
    return [run for run in chosen if not run.dirty or run.commit not in clean]


def _named(runs: Sequence[Run], name: str) -> list[Run]:
    if exact := [run for run in runs if name in (run.commit, run.machine.name, run.environment.name)]:
        return exact
    start = name.lower()
    if len(start) < _SHORTEST_PREFIX:
        return []
    found = {text for run in runs for text in (run.commit, run.uid) if text.startswith(start)}
    if len(found) > 1:
        raise StoreError(f"{name!r} starts {len(found)} stored commits or runs: give more of it")
    return [run for run in runs if found & {run.commit, run.uid}]
