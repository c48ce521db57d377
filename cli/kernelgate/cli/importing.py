"""Imports result files and merges databases, and says what became of them."""

import gc
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.terminal import progress, say, write_json
from kernelgate.harness.builds import git_facts
from kernelgate.harness.builds.repository import Repository, find_commit
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.asv.results import files
from kernelgate.harness.sources.asv.results.importing import FolderImport
from kernelgate.harness.sources.asv.results.index import name_the_unlisted, stored_index
from kernelgate.harness.sources.result_files import FileError, Tally, read_bytes
from kernelgate.harness.workflows.importing import Labels, import_reports, json_files, read_report
from kernelgate.store.commits import describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.location import Location
from kernelgate.store.merging import merge_runs
from kernelgate.store.records import Run
from kernelgate.store.selection import project_runs
from kernelgate.store.writing import Writer
from kernelgate.wording import count, one_line

_EXIT_FAULTS = 1
# Parsing makes millions of lists with no cycles, which the collector would search again and again.
_OBJECTS_A_COLLECTION = 200_000
_PLAIN_FOLDERS = ("results", "asv", "benchmarks", "asv_bench")


class _Configured(NamedTuple):
    name: str
    results: Path
    commit_url: str | None


def import_sources(
    sources: Sequence[str], db: str, labels: Labels, repo: Path | None, json_file: Path | None
) -> int:
    """Every source is checked before anything is written."""
    options.keep_apart(db, json_file)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    with reporting(StoreError, HarnessError), ExitStack() as stack:
        repository = Repository(repo.resolve()) if repo else None
        if repository:
            repository.require_history()
        labels = replace(
            labels, repository=repository, commit=labels.commit and _hash_of(labels.commit, repository)
        )
        jobs = [_open(source, labels, stack) for source in sources]
        database = stack.enter_context(Database(db, writable=True))
        reports = [job(database) for job in jobs]
        if repository:
            for name in dict.fromkeys(name for report in reports for name in report["projects"]):
                _ask_git(repository, database, name)
    write_json(json_file, {"sources": reports})
    return _EXIT_FAULTS if any(report["faults"] for report in reports) else 0


def _hash_of(revision: str, repository: Repository | None) -> str:
    """Without --repo, a name that the current repository lacks is kept, unless it is one that moves."""
    if commit := repository.find(revision) if repository else find_commit(Path.cwd(), revision):
        return commit
    if repository or re.search(r"^HEAD|[~^@]", revision):
        where = repository.root if repository else "the current folder"
        raise CommandError(f"--commit {revision!r} is no revision of {where}: check its spelling, and --repo")
    return revision


def _open(source: str, labels: Labels, stack: ExitStack) -> Callable[[Database], dict[str, Any]]:
    """Checks the source, and gives the function that imports it."""
    path, project = Location.parse(source).path, labels.project
    if path and not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a long name.
        raise CommandError(
            f"there is no {source}: name a result file, a folder of them, or a kernelgate database"
        )
    if path and (paths := _report_files(path)):
        return partial(_import_reports, source, paths, labels)
    if labels.commit or labels.machine:
        raise CommandError(f"{source} names its own commits and machines: drop --commit and --machine")
    if path is None or not path.is_dir():
        origin = stack.enter_context(Database(source))
        return partial(_merge, origin, project_runs(origin, project)[::-1])
    if (own := _configured(path)) and not (path / files.INDEX).exists():
        return partial(_import_folder, FolderImport(own.results, project or own.name))
    results = files.index_path(path).parent.resolve()
    return partial(_import_folder, FolderImport(path, project or _project_of(results)))


def _report_files(path: Path) -> list[Path]:
    """Those of harnesses other than asv."""
    if path.is_dir():
        paths = [] if files.is_marked(path) or _configured(path) else json_files(path)
        if any(map(_is_report, paths)):
            return paths
        try:
            if paths and not any(each.name == files.INDEX and each.parent != path for each in paths):
                files.result_paths(path)
        except StoreError:
            return paths  # Each is refused with its own cause.
        return []
    if _is_report(path):
        return [path]
    if path.suffix.lower() != ".json":
        return []
    with suppress(FileError):
        files.parse(read_bytes(path))
        raise CommandError(f"{path} is one file of asv's: name the results folder that holds it")
    return [path]


def _is_report(path: Path) -> bool:
    with suppress(FileError):
        return bool(read_report(path))
    return False


def _configured(folder: Path) -> _Configured | None:
    if not any(folder.glob("asv.conf.json*")):
        return None
    from kernelgate.harness.projects import find_config
    from kernelgate.harness.sources.asv.project import AsvProject

    with suppress(HarnessError):
        if path := find_config(folder.resolve()):
            found = AsvProject(path)
            return _Configured(found.name, found.results, found.commit_url)
    return None


def _project_of(results: Path) -> str:
    """That of the configuration whose results these are; or else the nearest folder with a telling name."""
    for found in map(_configured, results.parents[:3]):
        if found and found.results.resolve() == results:
            return found.name
    telling = (
        each.name for each in (results, *results.parents) if each.name.lstrip(".") not in _PLAIN_FOLDERS
    )
    return next(telling) or results.name


def _import_folder(job: FolderImport, database: Database) -> dict[str, Any]:
    with progress(len(job.paths)) as step:
        job.run(database, lambda path: step(path.parent.name))
    return _told(str(job.folder), job.tally, database)


def _import_reports(source: str, paths: Sequence[Path], labels: Labels, database: Database) -> dict[str, Any]:
    with progress(len(paths)) as step:
        tally = import_reports(paths, labels, database, lambda path: step(path.name))
    report = _told(source, tally, database)
    if tally.without_commit:
        say(
            f"{count(tally.without_commit, 'file')} named no commit, so dates stand for commits. "
            "A hash in a file's name, or --commit, gives one."
        )
    return report


def _told(source: str, tally: Tally, database: Database) -> dict[str, Any]:
    for path, cause in tally.faults.items():
        print(one_line(f"kernelgate: {path} was not imported: {cause}"), file=sys.stderr)
    projects = f"the project {' and '.join(tally.projects)} in " if tally.projects else ""
    say(
        f"Added {count(tally.added, 'measurement')} from {count(tally.new_files, 'file')} to {projects}"
        f"{database}; it already had {count(tally.known_files, 'file')}"
        + (f", and {len(tally.faults)} could not be imported." if tally.faults else ".")
    )
    faults = [{"file": str(path), "cause": cause} for path, cause in tally.faults.items()]
    return {"source": source, "projects": list(tally.projects), "added": tally.added, "faults": faults}


def _merge(origin: Database, runs: Sequence[Run], database: Database) -> dict[str, Any]:
    total = added = 0
    with progress(len(runs)) as step:
        for present, new in merge_runs(origin, database, runs):
            total, added = total + present, added + new
            step("importing")
    say(
        f"Added {count(added, 'measurement')} from {count(len(runs), 'run')} to {database}; "
        f"it already had {count(total - added, 'measurement')} of theirs."
    )
    projects = list(dict.fromkeys(run.project for run in runs))
    for project in projects:  # One database may have imported a benchmark after asv had stopped listing it.
        index = {**stored_index(origin, project), **stored_index(database, project)}
        with Writer(database).transaction() as batch:
            name_the_unlisted(batch, project, index)
    return {"source": str(origin), "projects": projects, "added": added, "faults": []}


def _ask_git(repository: Repository, database: Database, project: str) -> None:
    if not (hashes := read_commits(database, project)):
        return
    folders = (repository.root, *(path.parent for path in sorted(repository.root.glob("*/asv.conf.json*"))))
    commit_url = next((found.commit_url for found in map(_configured, folders) if found), None)
    described = list(git_facts.describe(repository, hashes, commit_url))
    with Writer(database).transaction() as batch:
        describe_commits(batch, project, described)
    lacking = len(hashes) - len(described)
    say(
        f"{repository.root} has {len(described)} of the {len(hashes)} commits of {project}."
        + (" The others are placed by their dates: fetch them, or check --repo." if lacking else "")
    )
