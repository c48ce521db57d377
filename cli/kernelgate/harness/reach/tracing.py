"""Runs each case briefly, to learn which of the differing files it reads and which edited code it runs."""

import itertools
import os
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate.harness.measure import observations
from kernelgate.harness.measure.group import Group
from kernelgate.harness.reach.differences import Differences, Inspected
from kernelgate.harness.reach.edits import MODULE_CODE, PythonEdits
from kernelgate.harness.reach.mentions import COMPILED_SUFFIXES, ProjectCode
from kernelgate.harness.reach.opens import OpenWatch
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loaded, Loader

# After a first call, so that a function which only some calls run is more likely to show.
_FURTHER_SECONDS, _MOST_FURTHER_CALLS = 0.02, 200
# Slower calls get a few, time allowing, for a benchmark that takes its inputs in turn.
_FEW_CALLS, _FEW_SECONDS = 4, 0.3


@dataclass(frozen=True)
class Trace:
    """What one group's calls met of the differences, on one side."""

    runs_change: bool = False
    """Whether they ran edited code, or read changed data."""
    loads_change: bool = False
    """Whether their process had read any file that differs."""
    suspect: str | None = None
    """A differing file that they did not read, but that later calls might."""
    has_dropped_out: bool = False

    @property
    def is_identical(self) -> bool:
        return not (self.loads_change or self.suspect or self.has_dropped_out)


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
    """A distribution's metadata is not, since any library that looks for plug-ins reads them all."""
    is_code = file.suffix in (".py", ".pyc", *COMPILED_SUFFIXES)
    return not is_code and file.parent.suffix != ".dist-info" and file.is_file()


class Tracer:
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
        """With the seconds that it took, less those of the source's preparations."""
        instances = [each for each in group.live if each.side.name == self._side.prepared.side.name]
        if group.case.suite != self._suite and not group.case.shares_process:
            self._end_processes()
        self._suite, started = group.case.suite, time.monotonic()
        try:
            self._prepare(instances)
            started = time.monotonic()
            if (trace := self._attempt(group, instances)) is None:
                self._end_processes()
                trace = self._attempt(group, instances)
        except DropoutError as error:
            trace = None
            if error.status == "failed":
                self._end_processes()
        return trace or Trace(has_dropped_out=True), time.monotonic() - started

    def _prepare(self, instances: Sequence[Instance]) -> None:
        self._opened |= self._watch.take()
        for instance in instances:
            self._source.prepare(instance)
        self._prepared |= self._watch.take()

    def _attempt(self, group: Group, instances: Sequence[Instance]) -> Trace | None:
        """None if only a new process can show whether its programs are built from a differing file.

        A process keeps what it has read in caches. A kernel's source is recognised in the programs that a
        later case launches. After any other differing data, a process that cases share is ended.
        """
        code, opened = self._run(instances), self._watch.take()
        data = set(filter(_is_data, opened & self._differing.keys()))
        if self._cached_sources and not data and not (code.programs and all(code.programs)):
            return None
        sources = {each for each in data | self._cached_sources if _is_in(each, code.programs)}
        self._cached_sources |= sources
        self._opened |= (opened - sources) | code.modules
        trace = self._judged(group, runs_change=bool(data | sources) or self._runs_edits(code))
        self._watch.take()  # What judging read.
        if data - sources and group.case.shares_process:
            self._end_processes()
        return trace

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
        constants = self._edits.constants_in(code.modules)
        return any(
            path and name != MODULE_CODE and any(self._edits.edit_at(path, line, name, constants))
            for path, line, name in code.functions
        )

    def _judged(self, group: Group, *, runs_change: bool) -> Trace:
        opened = self._opened | self._prepared
        if runs_change or opened & self._differing.keys():
            return Trace(runs_change, loads_change=True)
        suspect = next(self._suspects(opened, is_uniform=group.case.is_uniform), None)
        return Trace(suspect=self._side.shown(suspect) if suspect else None)

    def _suspects(self, opened: Collection[Path], *, is_uniform: bool) -> Iterator[Path]:
        listed = [file for file in self._one_sided if file.parent in opened]
        # Python itself lists the folders of the import path.
        yield from (file for file in listed if file.parent not in self._import_path)
        if listed and self._code.lists_folders(opened):
            yield from listed
        # Asking whether a file exists opens nothing, so even a uniform case may depend on that.
        unseen = self._one_sided if is_uniform else list(self._differing)
        yield from (file for file in unseen if file in self._foreign)
        if unseen and (file := self._code.might_read(opened, unseen, self._folder)):
            yield file


def _first_calls(instance: Instance, loaded: Loaded) -> observations.Code:
    case, started = instance.case, time.monotonic()
    code = observations.code(loaded, 1, with_programs=case.is_uniform and case.shares_process)
    seconds = time.monotonic() - started
    calls = max(min(_FURTHER_SECONDS / seconds, _MOST_FURTHER_CALLS), min(_FEW_SECONDS / seconds, _FEW_CALLS))
    if calls >= 1 and case.is_repeated and not case.is_uniform and not loaded.demands.most_calls:
        return observations.code(loaded, int(calls))
    return code


def _files_under(places: Sequence[Path]) -> Iterator[Path]:
    """An environment within a source folder is no part of the project."""
    yield from filter(Path.is_file, places)
    for parent, folders, names in itertools.chain(*map(os.walk, places)):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__", "site-packages")]
        yield from (Path(parent, name) for name in names)
