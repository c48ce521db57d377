"""Chooses among stored runs, and joins their shards."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from kernelgate.store.commits import short_hash
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Measurement, Run


@dataclass(frozen=True)
class BenchmarkResults:
    """One benchmark's measurements from one run, with all its shards."""

    run: Run
    benchmark: str
    measurements: Sequence[Measurement]
    device_times: Sequence[Measurement]
    """Those recorded beside it, if any."""
    readings: Sequence[Measurement] = ()
    """What else was recorded beside it."""
    fuller_run: Run | None = None
    """The latest earlier run that measured more of this benchmark."""

    @property
    def unit(self) -> str:
        return self.measurements[0].unit

    def device_time(self, params: object) -> Measurement | None:
        return next((each for each in self.device_times if each.params == params), None)


@dataclass(frozen=True)
class RunFilter:
    """The options that choose the runs to rank. One that is None admits every run."""

    project: str | None = None
    machine: str | None = None
    device: str | None = None
    tier: str | None = None
    uid_start: str | None = None

    def admits(self, run: Run) -> bool:
        # A run of `peers` holds other libraries too, so it is ranked only when it is named.
        is_named = run.uid.startswith(self.uid_start) if self.uid_start else run.kind.makes_history
        return (
            is_on_device(run, self.device)
            and is_named
            and self.machine in (None, run.machine.name)
            and self.tier in (None, run.tier)
        )


def is_on_device(run: Run, text: str | None) -> bool:
    device = (text or "").strip().lower()
    if device in ("cpu", "gpu"):
        return run.device is not None and run.device.details.get("kind") == device
    return device in describe_device(run).lower()


def project_runs(database: Database, project: str | None) -> list[Run]:
    """Newest first: one project's, or all."""
    runs = list_runs(database)
    chosen = [run for run in runs if project in (None, run.project)]
    if project is not None and not chosen:
        known = ", ".join(dict.fromkeys(run.project for run in runs)) or "none"
        raise StoreError(f"{database} has no project {project!r}: its projects are {known}")
    return chosen


def matching_runs(database: Database, wanted: RunFilter) -> list[Run]:
    """Newest first."""
    runs = project_runs(database, wanted.project)
    if matching := list(filter(wanted.admits, runs)):
        return matching
    stored = dict.fromkeys(
        f"{run.tier} runs on {describe_device(run)}, {run.machine.name}"
        for run in runs
        if run.kind.makes_history
    )
    if stored:
        raise StoreError(f"no stored run matches those options: there are {'; '.join(stored)}")
    raise StoreError(f"{database} holds no run of the variants: make one with `kernelgate run --quick`")


def join_shards(runs: Sequence[Run], key: Callable[[Run], object]) -> list[list[Run]]:
    """In the order of `runs`: each unsharded run alone, and together the shards that make one whole.

    Shards join when they have one commit, driver and `key`, and equal conditions.
    """
    wholes: list[list[Run]] = []
    sharded: dict[object, list[list[Run]]] = {}
    for run in runs:
        if not run.shard:
            wholes.append([run])
            continue
        shared = run.commit, run.dirty, run.shard.total, run.conditions, run.driver, key(run)
        alike = sharded.setdefault(shared, [])
        if lacking := next((own for own in alike if all(each.shard != run.shard for each in own)), None):
            lacking.append(run)
        else:
            alike.append([run])
            wholes.append(alike[-1])
    return wholes


def standing_for(shards: Sequence[Run]) -> Run:
    """The first of the shards. It names its shard only while others are missing."""
    run = shards[0]
    return replace(run, shard=None) if run.shard and len(shards) == run.shard.total else run


def group_by_benchmark(run: Run, measurements: Iterable[Measurement]) -> list[BenchmarkResults]:
    """A benchmark recorded beside another goes with that one, if it is among the measurements."""
    groups: dict[str, list[Measurement]] = {}
    for each in measurements:
        groups.setdefault(each.benchmark, []).append(each)
    times: dict[object, list[Measurement]] = {}
    readings: dict[object, list[Measurement]] = {}
    for first, *others in groups.values():
        kept = times if first.metric == "device" else readings
        kept.setdefault(first.facts.beside, []).extend([first, *others])
    return [
        BenchmarkResults(run, name, group, times.get(name, []), readings.get(name, []))
        for name, group in groups.items()
        if group[0].facts.beside not in groups
    ]


def describe_device(run: Run) -> str:
    return f"{run.device.name} ({run.driver})" if run.device else run.machine.name


def describe_testbed(run: Run) -> str:
    """With the device's driver."""
    return str(run.testbed._replace(device=describe_device(run) if run.device else None))


def describe_origin(run: Run) -> str:
    if run.device:
        return f"{describe_device(run)} on {run.machine.name}: {describe_run(run)}"
    return f"{run.testbed}: {describe_run(run)}"


def describe_run(run: Run) -> str:
    commit = short_hash(run.commit, 10)
    if run.dirty:
        commit += " with uncommitted edits"
    parts = [f"{run.tier} run {run.uid[:8]} of {commit}", f"{run.started_at:%Y-%m-%d %H:%M} UTC"]
    if run.tuning:
        parts.append(f"tuned by {run.tuning}")
    if run.finished_at is None:
        parts.append("unfinished")
    if run.shard:
        parts.append(f"only part of its {run.shard.total} shards")
    return ", ".join(parts)
