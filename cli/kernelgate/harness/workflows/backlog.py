"""Works out from the stored runs what a nightly still has to do."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from kernelgate.harness.workflows.retrying import is_build_due
from kernelgate.store.records import Run, RunKind
from kernelgate.store.shards import Shard


@dataclass(frozen=True)
class Backlog:
    """The commits that a nightly still has to measure, and the one to pair the tip with."""

    unseen: Sequence[str]
    """Newest first."""
    unfinished: Mapping[str, Run]
    anchor: str | None
    """The newest commit that was measured before: the previous night's tip."""
    after_anchor: Collection[str]
    is_tip_unbuilt: bool
    """Whether an earlier night found it so."""


def draw_backlog(
    line: Sequence[str],
    runs: Sequence[Run],
    shard: Shard | None,
    *,
    unbuilt: Mapping[str, str],
    spoilt: Collection[str],
    links: Mapping[str, str],
    dropped: Collection[str],
    retry: bool,
    now: datetime,
) -> Backlog:
    """`line` has the branch's commits, and `runs` this testbed's that cover tonight's cases, newest first.

    `unbuilt`, `spoilt` and `links` go by the uids of runs. `unbuilt` has the logs of failed builds. A run is
    spoilt if the machine made a case fail. `dropped` has the commits that were found tonight to be so.
    """
    alone = [run for run in runs if run.kind.follows_branch]
    measured = [run for run in alone if run.uid not in unbuilt]
    failures = defaultdict(list)
    for run in (run for run in alone if run.uid in unbuilt):
        failures[run.commit, run.shard].append((run.started_at, unbuilt[run.uid]))
    waiting = [
        run
        for run in alone
        if run.uid in unbuilt and not (retry or is_build_due(failures[run.commit, run.shard], now))
    ]
    seen = _covered(
        [*waiting, *(run for run in measured if run.finished_at and run.uid not in spoilt)], shard
    )
    reached = _covered(
        [*measured, *(run for run in runs if run.kind is RunKind.PAIR and run.uid in links)], shard
    )
    # What lay between the base of a pair and its dropped head has to be paired again.
    undone = {links.get(run.uid) for run in runs if run.commit in dropped and run.shard == shard}
    reached = {run.commit for run in runs if run.kind is RunKind.PAIR and run.uid in undone} & set(
        line
    ) or reached
    newer = next((at for at, commit in enumerate(line) if commit in reached), None)
    return Backlog(
        unseen=[commit for commit in line if commit not in seen],
        unfinished={run.commit: run for run in reversed(alone) if not run.finished_at and run.shard == shard},
        anchor=None if newer is None else line[newer],
        after_anchor=set(line[: newer or 0]),
        is_tip_unbuilt=line[0] in seen and line[0] not in reached | _covered(measured, shard),
    )


def _covered(runs: Iterable[Run], shard: Shard | None) -> set[str]:
    """The commits with a run of this shard, or with runs of the whole suite, however it was split."""
    shards: dict[str, set[Shard]] = defaultdict(set)
    for run in runs:
        shards[run.commit].add(run.shard or Shard(1, 1))
    return {
        commit
        for commit, own in shards.items()
        if shard in own or any(sum(other.total == each.total for other in own) == each.total for each in own)
    }
