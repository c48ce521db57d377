"""Imports the result files of pytest-benchmark, Google Benchmark and hyperfine. Each file is a run."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelgate.harness import provenance
from kernelgate.harness.builds.repository import Repository
from kernelgate.harness.projects import ROOT_MARKS, Place
from kernelgate.harness.sources.folders import project_name
from kernelgate.harness.sources.registry import REPORT_READERS
from kernelgate.harness.sources.result_files import FileError, Report, Tally, parse_json, read_bytes
from kernelgate.store.commits import describe_commits
from kernelgate.store.database import Database
from kernelgate.store.queries import list_runs
from kernelgate.store.records import Commit, Run, RunKind
from kernelgate.store.writing import Writer

_WORD = re.compile(r"(?<![0-9a-zA-Z])[0-9a-f]{7,40}(?![0-9a-zA-Z])")
_DATE = re.compile(r"(?<!\d)(20\d\d)-?(\d\d)-?(\d\d)(?:[T_ -](\d\d)[:.-]?(\d\d)(?:[:.-]?(\d\d))?)?(?!\d)")
_SKIPPED_FOLDERS = ("node_modules", "site-packages")


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the user says of the files. It takes the place of what they say."""

    project: str | None = None
    commit: str | None = None
    machine: str | None = None
    repository: Repository | None = None


def json_files(folder: Path) -> list[Path]:
    """At any depth. Of hidden folders, it enters only the one that pytest-benchmark saves in."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if name == ".benchmarks" or (name[0] != "." and name not in _SKIPPED_FOLDERS)
        ]
        found += [Path(parent, name) for name in names if name.lower().endswith(".json") and name[0] != "."]
    return sorted(found)


def read_report(path: Path) -> tuple[Report, Any]:
    """With the file's data."""
    data = parse_json(read_bytes(path))
    for tool, read in REPORT_READERS.items() if isinstance(data, dict) else ():
        try:
            report = read(data)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise FileError(f"it is not as {tool} writes it: {cause}") from error
        if report:
            names = [each.name for each in report.measurements]
            if not names or len(set(names)) < len(names):
                raise FileError("it has a benchmark twice" if names else "it holds no benchmark")
            return report, data
    *others, last = REPORT_READERS
    raise FileError(f"it is no result file of {', '.join(others)} or {last}")


def import_reports(
    paths: Sequence[Path], labels: Labels, database: Database, on_file: Callable[[Path], None]
) -> Tally:
    tally, writer = Tally(), Writer(database)
    projects = {run.uid: run.project for run in list_runs(database)}
    for path in paths:
        on_file(path)
        try:
            report, data = read_report(path)
        except FileError as error:
            tally.faults[path] = str(error)
            continue
        commit = _commit_of(path, report, labels)
        run = _run_of(path, report, data, labels, commit)
        if (stored := projects.setdefault(run.uid, run.project)) != run.project:
            # Only a project that the user names is meant to have a second copy.
            own = replace(run, uid=_digest([run.project, run.uid]))
            run = own if labels.project else replace(run, project=stored)
        with writer.transaction() as batch:
            if added := batch.save(run, report.measurements):
                authored_at = report.authored_at if commit == report.commit else None
                describe_commits(batch, run.project, [Commit(run.commit, authored_at)])
        tally.projects[run.project] = None
        tally.added += added
        tally.new_files += bool(added)
        tally.known_files += not added
        tally.without_commit += bool(added and not commit)
    return tally


def _run_of(path: Path, report: Report, data: Any, labels: Labels, commit: str | None) -> Run:
    """It is named by the file's content. With no commit, its date and the file's name stand for one."""
    project, started_at = (
        labels.project or _project_of(path, report, labels),
        report.started_at or _date_of(path),
    )
    machine = report.machine or provenance.this_machine(None)
    if labels.machine:  # The details of this machine are not those of another.
        machine = replace(machine, name=labels.machine, details=machine.details if report.machine else {})
    return Run(
        uid=_digest(report.identity or data),
        project=project,
        commit=commit or f"{started_at:%Y-%m-%dT%H:%M:%S} {path.stem}",
        dirty=report.dirty,
        machine=machine,
        device=None,
        environment=report.environment,
        kind=RunKind.IMPORTED,
        tier="full",
        seed=None,
        started_at=started_at,
        finished_at=started_at,
        protocol="harness",
    )


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


def _project_of(path: Path, report: Report, labels: Labels) -> str:
    folder = Place.around(path.resolve().parent).folder
    if labels.repository and not folder.is_relative_to(labels.repository.root):
        folder = labels.repository.root
    is_project = any((folder / name).exists() for name in ROOT_MARKS)
    return project_name(folder) if is_project or not report.project else report.project


def _commit_of(path: Path, report: Report, labels: Labels) -> str | None:
    repository = labels.repository
    if named := labels.commit or report.commit:
        return (repository and repository.find(named)) or named
    for word in _words(path, _WORD):
        if repository and (commit := repository.find(word[0])):
            return commit
        if re.search(r"\d", word[0]) and not word[0].isdigit():
            return word[0]
    return None


def _date_of(path: Path) -> datetime:
    """The one in its name, since a copy or a clone has a new time of change."""
    for date in _words(path, _DATE):
        with suppress(ValueError):
            year, month, day, hour, minute, second = (int(each or 0) for each in date.groups())
            return datetime(year, month, day, hour, minute, second)
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).replace(tzinfo=None)


def _words(path: Path, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """In the file's name, and then in its folder's."""
    for name in (path.stem, path.absolute().parent.name):
        yield from pattern.finditer(name)
