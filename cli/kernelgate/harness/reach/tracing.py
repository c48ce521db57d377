"""Runs each case briefly, to learn which of the differing files it reads and which edited code it runs."""

import itertools
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate.harness.measure import observations
from kernelgate.harness.measure.group import Group
from kernelgate.harness.reach.differences import Differences, Inspected, Sides
from kernelgate.harness.reach.edits import MODULE_CODE, PythonEdits
from kernelgate.harness.reach.mentions import COMPILED_SUFFIXES, ProjectCode
from kernelgate.harness.reach.opens import OpenWatch
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loaded, Loader

# After a first call, so that a function which only some calls run is more likely to show.
_FURTHER_SECONDS, _MOST_FURTHER_CALLS = 0.02, 200


@dataclass(frozen=True)
class Trace:
    """What one group's calls met of the differences, on one side."""

    runs_change: bool = False
    """Whether they ran edited code, or read changed data."""
    loads_change: bool = False
    """Whether their process had read any file that differs."""
    is_identical: bool = False
    has_dropped_out: bool = False


@dataclass
class Reach:
    """Which groups a change reaches. Of any other, that is in doubt."""

    reached: list[Group] = field(default_factory=list)
    identical: list[Group] = field(default_factory=list)
    dropped_out: list[Group] = field(default_factory=list)
    """Those that failed or were skipped, which the change may have broken."""
    seconds: float = 0
    """Spent on tracing, less the source's preparations and the attempts that failed."""
    doubt: str | None = None
    """Why some groups could not be traced, or none could be proved the same."""


def find_reach(
    source: BenchmarkSource, groups: Sequence[Group], sides: Sides, differences: Differences, limit: float
) -> Reach:
    """It starts no trace after `limit` seconds.

    Until the sides read something that differs, they do the same. So only the head is traced, unless there
    are files that only the base has.
    """
    reach, edits, failing = Reach(doubt=differences.doubt), PythonEdits(differences, sides[1]), 0.0
    has_removed = any(pair.head is None for pair in differences.files.values())
    traced = sides[::-1] if has_removed else sides[1:]
    traces: dict[Group, list[Trace]] = {group: [] for group in on_both_sides(groups)}
    try:
        for side in traced:
            with closing(_Tracer(source, side, differences, edits)) as tracer:
                for group, own in traces.items():
                    if reach.seconds + failing >= limit:
                        raise TimeoutError("tracing them all would take too much of the budget")
                    if all(each.is_identical for each in own):
                        trace, seconds = tracer.trace(group)
                        own.append(trace)
                        if trace.has_dropped_out:
                            reach.dropped_out.append(group)
                            failing += seconds
                        else:
                            reach.seconds += seconds
    except OSError as error:
        reach.doubt = reach.doubt or str(error)
    running = [group for group, own in traces.items() if any(each.runs_change for each in own)]
    reach.reached = running or [
        group for group, own in traces.items() if any(each.loads_change for each in own)
    ]
    proved = [group for group, own in traces.items() if sum(each.is_identical for each in own) == len(traced)]
    reach.identical = [] if differences.doubt else proved
    return reach


def on_both_sides(groups: Sequence[Group]) -> list[Group]:
    """Those in which every case has a base and a head."""
    return [each for each in groups if len(each.live) == 2 * len({one.case.name for one in each.live})]


def watch_side(side: Inspected, differing: Collection[Path], own: Collection[Path] = ()) -> OpenWatch:
    """For the opening of those files, of their bytecode, and of all that lies beside them."""
    folder, watched = side.prepared.folder, {}
    for parent in {each.parent for each in (*differing, *own) if each.parent.is_dir()}:
        watched[parent] = parent
        if (parent / "__pycache__").is_dir():
            watched[parent / "__pycache__"] = parent
        for tree in side.prepared.bytecode_folders if folder and parent.is_relative_to(folder) else ():
            (twin := tree / parent.relative_to(folder or "")).mkdir(parents=True, exist_ok=True)
            watched[twin] = parent
    return OpenWatch(watched)


def files_of(side: Inspected, differences: Differences) -> dict[Path, bool]:
    """The differing files, by the side's own path, with whether both sides have them."""
    is_head, folder = side.prepared.side.name == "head", side.prepared.folder or Path()
    return {
        (pair.head if is_head else pair.base) or folder / name: all(pair)
        for name, pair in differences.files.items()
    }


def _is_in(file: Path, programs: Collection[str]) -> bool:
    text = file.read_text(encoding="utf-8", errors="replace") if programs else ""
    return bool(text.strip()) and any(text in each for each in programs)


def _is_data(file: Path) -> bool:
    return file.suffix not in (".py", ".pyc", *COMPILED_SUFFIXES) and file.is_file()


class _Tracer:
    """Traces one side's groups. Those that share a process share all that it has read."""

    def __init__(
        self, source: BenchmarkSource, side: Inspected, differences: Differences, edits: PythonEdits
    ) -> None:
        self._source, self._side, self._edits = source, side, edits
        self._differing = files_of(side, differences)
        self._folder = side.prepared.folder or Path()
        self._import_path = set(side.import_path)
        self._own = set(_files_under([*side.project, side.suite]))
        self._code = ProjectCode(self._own | self._differing.keys(), self._import_path)
        self._one_sided = [file for file, on_both in self._differing.items() if not on_both]
        places = side.project
        self._foreign = {file for file in self._differing if not any(map(file.is_relative_to, places))}
        """Those of a dependency. Nothing is known of what might lead to them."""
        self._watch = watch_side(side, self._differing, self._own)
        self._loader: Loader | None = None
        self._suite = ""
        self._prepared: set[Path] = set()
        self._opened: set[Path] = set()
        """By the processes that are running."""
        self._cached_sources: set[Path] = set()
        """The differing files that they have built programs from, which a later case may launch."""

    def close(self) -> None:
        self._end_processes()
        self._watch.close()

    def trace(self, group: Group) -> tuple[Trace, float]:
        """With the seconds that it took."""
        instances = [each for each in group.live if each.side.name == self._side.prepared.side.name]
        if group.case.suite != self._suite and not group.case.shares_process:
            self._end_processes()
        self._suite, started = group.case.suite, time.monotonic()
        try:
            self._opened |= self._watch.take()
            for instance in instances:
                self._source.prepare(instance)
            self._prepared |= self._watch.take()
            started = time.monotonic()
            code = self._run(instances)
        except DropoutError as error:
            if error.status == "failed":
                self._end_processes()
            return Trace(has_dropped_out=True), time.monotonic() - started
        opened = self._watch.take()
        data = set(filter(_is_data, opened & self._differing.keys()))
        are_programs_known = bool(code.programs) and all(code.programs)
        launched = {each for each in data | self._cached_sources if _is_in(each, code.programs)}
        if self._cached_sources and not are_programs_known and not data:
            self._end_processes()  # Only a new process can show whether its programs are built from them.
            return self.trace(group)[0], time.monotonic() - started
        self._cached_sources |= launched
        self._opened |= (opened - launched) | code.modules
        trace = self._judged(group, bool(data | launched) or self._runs_edits(code))
        self._watch.take()  # What judging read.
        if data - launched and group.case.shares_process:
            self._end_processes()  # A later case would find the file's content in a cache.
        return trace, time.monotonic() - started

    def _run(self, instances: Sequence[Instance]) -> observations.Code:
        self._loader = self._loader or self._source.loader(0, is_observing=True)
        with self._loader.load(instances) as loaded:
            seen = [_first_calls(each, loaded[each]) for each in instances]
        return observations.Code(*(set().union(*each) for each in zip(*seen, strict=True)))

    def _end_processes(self) -> None:
        if self._loader:
            self._loader.close()
        self._loader, self._opened, self._cached_sources = None, set(), set()

    def _runs_edits(self, code: observations.Code) -> bool:
        """A module's own code may have run only because this case was the first to import it."""
        return any(
            path and name != MODULE_CODE and any(self._edits.edit_at(path, line, name))
            for path, line, name in code.functions
        )

    def _judged(self, group: Group, runs_change: bool) -> Trace:
        opened = self._opened | self._prepared
        if runs_change or opened & self._differing.keys():
            return Trace(runs_change, loads_change=True)
        # Asking whether a file exists opens nothing, so even the first call may have depended on that.
        unseen = self._one_sided if group.case.is_uniform else list(self._differing)
        listed = {file.parent for file in self._one_sided} & opened
        is_in_doubt = (
            bool(listed - self._import_path)
            or (bool(listed) and self._code.lists_folders(opened))
            or not self._foreign.isdisjoint(unseen)
            or (bool(unseen) and bool(self._code.might_read(opened, unseen, self._folder)))
        )
        return Trace(is_identical=not is_in_doubt)


def _first_calls(instance: Instance, loaded: Loaded) -> observations.Code:
    started = time.monotonic()
    case = instance.case
    code = observations.code(loaded, 1, with_programs=case.is_uniform and case.shares_process)
    calls = min(int(_FURTHER_SECONDS / (time.monotonic() - started)), _MOST_FURTHER_CALLS)
    if calls and case.is_repeated and not case.is_uniform and not loaded.demands.most_calls:
        return observations.code(loaded, calls)
    return code


def _files_under(places: Sequence[Path]) -> Iterator[Path]:
    """An environment within a source folder is no part of the project."""
    yield from filter(Path.is_file, places)
    for parent, folders, names in itertools.chain(*map(os.walk, places)):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__", "site-packages")]
        yield from (Path(parent, name) for name in names)
