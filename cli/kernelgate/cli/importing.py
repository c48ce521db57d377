"""Imports asv folders and merges databases, and says what became of them."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError, reporting
from kernelgate.cli.terminal import progress, say, write_json
from kernelgate.harness.builds import git_facts
from kernelgate.harness.builds.repository import Repository
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.asv.results import files
from kernelgate.harness.sources.asv.results.importing import FolderImport
from kernelgate.harness.sources.asv.results.index import name_the_unlisted, stored_index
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
    sources: Sequence[str], db: str, project: str | None, repo: Path | None, json_file: Path | None
) -> int:
    """Every source is checked before anything is written."""
    options.keep_apart(db, json_file)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    with reporting(StoreError, HarnessError), ExitStack() as stack:
        repository = Repository(repo.resolve()) if repo else None
        if repository:
            repository.require_history()
        opened = [_open(source, project, stack) for source in sources]
        database = stack.enter_context(Database(db, writable=True))
        reports = [
            _import_folder(each, database) if isinstance(each, FolderImport) else _merge(*each, database)
            for each in opened
        ]
        if repository:
            for name in dict.fromkeys(name for report in reports for name in report["projects"]):
                _ask_git(repository, database, name)
    write_json(json_file, {"sources": reports})
    return _EXIT_FAULTS if any(report["faults"] for report in reports) else 0


def _open(source: str, project: str | None, stack: ExitStack) -> FolderImport | tuple[Database, list[Run]]:
    folder = Location.parse(source).path
    if folder and not os.path.exists(folder):  # noqa: PTH110 - Path.exists raises for a long name.
        raise CommandError(f"there is no {source}: name an asv results folder, or a kernelgate database")
    if folder is None or not folder.is_dir():
        if folder and folder.suffix == ".json":
            raise CommandError(f"{source} is one file: name the results folder that holds it")
        origin = stack.enter_context(Database(source))
        return origin, project_runs(origin, project)[::-1]
    if (own := _configured(folder)) and not (folder / files.INDEX).exists():
        return FolderImport(own.results, project or own.name)
    return FolderImport(folder, project or _project_of(files.index_path(folder).parent.resolve()))


def _configured(folder: Path) -> _Configured | None:
    if not any(folder.glob("asv.conf.json*")):
        return None
    from kernelgate.harness.sources.asv.project import AsvProject
    from kernelgate.harness.sources.registry import find_config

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
    tally = job.tally
    for path, cause in tally.faults.items():
        print(one_line(f"kernelgate: {path} was not imported: {cause}"), file=sys.stderr)
    say(
        f"Added {count(tally.added, 'measurement')} from {count(tally.new_files, 'file')} to the project "
        f"{job.project} in {database}; it already had {count(tally.known_files, 'file')}"
        + (f", and {len(tally.faults)} could not be imported." if tally.faults else ".")
    )
    faults = [{"file": str(path), "cause": cause} for path, cause in tally.faults.items()]
    return {"source": str(job.folder), "projects": [job.project], "added": tally.added, "faults": faults}


def _merge(origin: Database, runs: Sequence[Run], database: Database) -> dict[str, Any]:
    total = added = 0
    with progress(len(runs)) as step:
        for present, new in merge_runs(origin, database, runs):
            total, added = total + present, added + new
            step("importing")
    say(
        f"Added {count(added, 'measurement')} from {count(len(runs), 'run')} to {database}; "
        f"it already had {total - added}."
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
