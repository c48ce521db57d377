"""Chooses what a report shows, without ever mixing machines, devices, or quick and full runs."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from kernelgate.store.commits import places_in_order, read_commits, short_hash
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.queries import benchmark_sizes, list_runs, read_measurements
from kernelgate.store.records import BUILD, UNPAIRED_KINDS, Measurement, Run


@dataclass(frozen=True)
class BenchmarkResults:
    """One benchmark from one run, or from its shards: only there did the variants take turns."""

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
    project: str | None = None
    machine: str | None = None
    device: str | None = None
    tier: str | None = None
    uid_start: str | None = None

    def admits(self, run: Run) -> bool:
        # A run of `peers` has other contenders, so it is ranked only when it is asked for.
        is_run = run.uid.startswith(self.uid_start) if self.uid_start else run.kind in UNPAIRED_KINDS
        return (
            is_on_device(run, self.device)
            and is_run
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
    if matching := [run for run in runs if wanted.admits(run)]:
        return _newest_commits_first(database, matching)
    if settings := dict.fromkeys(describe_setting(run) for run in runs if run.kind in UNPAIRED_KINDS):
        raise StoreError(f"no stored run matches those options: there are {'; '.join(settings)}")
    raise StoreError(f"{database} holds no run of the variants: make one with `kernelgate run --quick`")


def _newest_commits_first(database: Database, runs: Sequence[Run]) -> list[Run]:
    """A nightly, like asv, measures old commits after new ones. Such runs change places among themselves."""
    ordered = list(runs)
    for project in {run.project for run in runs if run.kind != "run"}:
        places = [at for at, run in enumerate(runs) if run.project == project and run.kind != "run"]
        order = places_in_order(read_commits(database, project), runs)
        for at, run in zip(
            places, sorted((runs[at] for at in places), key=lambda run: -order[run.commit]), strict=True
        ):
            ordered[at] = run
    return ordered


def where(run: Run) -> tuple[str, str, str]:
    """By names, since the runners of one CI matrix may differ in their details."""
    return run.machine.name, describe_device(run) if run.device else "", run.environment.name


def how(run: Run) -> tuple[str, str, str, str]:
    return run.project, run.tier, run.kind, run.protocol


def join_shards(runs: Sequence[Run], key: Callable[[Run], object] = lambda run: None) -> list[list[Run]]:
    """In the order of `runs`: each whole run alone, and together the shards of one commit, place and key."""
    wholes: list[list[Run]] = []
    sharded: dict[object, list[list[Run]]] = {}
    for run in runs:
        shared = run.shard and (run.commit, run.dirty, run.shard.total, where(run), how(run), key(run))
        alike = sharded.setdefault(shared, []) if shared else []
        if lacking := next(
            (whole for whole in alike if all(each.shard != run.shard for each in whole)), None
        ):
            lacking.append(run)
        else:
            alike.append([run])
            wholes.append(alike[-1])
    return wholes


def standing_for(shards: Sequence[Run]) -> Run:
    """The first. It names its shard only while others are missing."""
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
        kept.setdefault(first.facts.get("beside"), []).extend([first, *others])
    return [
        BenchmarkResults(run, name, group, times.get(name, []), readings.get(name, []))
        for name, group in groups.items()
        if group[0].facts.get("beside") not in groups
    ]


def setting_id(run: Run) -> str:
    """Equal for runs whose results may stand side by side."""
    setting = (run.project, run.machine, run.device, run.kind, run.tier, run.protocol)
    return hashlib.sha256(json.dumps(setting, default=asdict, sort_keys=True).encode()).hexdigest()[:12]


def latest_results(
    database: Database, runs: Sequence[Run], is_wanted: Callable[[Measurement], bool] | None = None
) -> list[BenchmarkResults]:
    """Each benchmark's latest results, in the setting of the first of `runs` that has any."""
    found: list[BenchmarkResults] = []
    shown_sizes: dict[str, int] = {}
    fuller_runs: dict[str, Run] = {}
    for shards in join_shards(runs):
        run = standing_for(shards)
        if found and setting_id(run) != setting_id(found[0].run):
            continue
        sizes = sum((Counter(benchmark_sizes(database, each)) for each in shards), Counter[str]())
        del sizes[BUILD]
        for name, size in sizes.items():
            if size > shown_sizes.get(name, size):
                fuller_runs.setdefault(name, run)
        if names := [name for name in sizes if name not in shown_sizes]:
            wanted = list(
                filter(is_wanted, (m for each in shards for m in read_measurements(database, each, names)))
            )
            shown_sizes.update((each.benchmark, sizes[each.benchmark]) for each in wanted)
            found += group_by_benchmark(run, wanted)
    return [replace(each, fuller_run=fuller_runs.get(each.benchmark)) for each in found]


def describe_device(run: Run) -> str:
    if run.device is None:
        return run.machine.name
    details = run.device.details
    return f"{run.device.name} ({details.get('runtime')} {details.get('driver')})"


def describe_setting(run: Run) -> str:
    return f"{run.tier} runs on {describe_device(run)}, {run.machine.name}"


def describe_origin(run: Run) -> str:
    place = (
        f"{describe_device(run)} on {run.machine.name}"
        if run.device
        else f"{run.machine.name}, {run.environment.name}"
    )
    return f"{place}: {describe_run(run)}"


def describe_run(run: Run) -> str:
    commit = short_hash(run.commit, 10)
    return (
        f"{run.tier} run {run.uid[:8]} of {commit}{' with uncommitted edits' * bool(run.dirty)}, "
        f"{run.started_at:%Y-%m-%d %H:%M} UTC{', unfinished' * (run.finished_at is None)}"
        + (f", only part of its {run.shard.total} shards" if run.shard else "")
    )
