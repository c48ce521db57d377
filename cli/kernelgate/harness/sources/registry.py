"""The table of sources, and the search for a project's configuration."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.settings import OWN_FILE, Settings, folders_up_from, settings_near
from kernelgate.harness.sources.asv.plugin_project import PluginProject
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import BenchmarkSource, Project
from kernelgate.harness.sources.command import results as hyperfine_results
from kernelgate.harness.sources.command.source import CommandProject
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.sources.google_benchmark import results as google_results
from kernelgate.harness.sources.google_benchmark.source import GoogleBenchmarkProject
from kernelgate.harness.sources.pytest import results as pytest_results
from kernelgate.harness.sources.pytest.project import PytestProject
from kernelgate.harness.sources.result_files import Report


def _asv_project(path: Path) -> Project:
    from kernelgate.harness.sources.asv.project import AsvProject  # asv takes long to import.

    return AsvProject(path)


_PROJECTS: dict[str, Callable[[Path], Project]] = {
    "asv.conf.json": _asv_project,
    "asv.conf.jsonc": _asv_project,
}
"""By the name of the configuration file. A file of any other name is read as the first."""

_FOLDER_PROJECTS: dict[str, type[FolderProject]] = {
    "pytest": PytestProject,
    "google-benchmark": GoogleBenchmarkProject,
    "command": CommandProject,
}
"""By the option that names the benchmarks."""

REPORT_READERS: dict[str, Callable[[Mapping[str, Any]], Report | None]] = {
    "pytest-benchmark": pytest_results.read_report,
    "Google Benchmark": google_results.read_report,
    "hyperfine": hyperfine_results.read_report,
}

ROOT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", OWN_FILE, ".git")
"""A folder that has one of these is a project's own."""


class Place(NamedTuple):
    """Where a project lies."""

    top: Path
    """A repository's root, or a side's folder."""
    folder: Path

    @classmethod
    def around(cls, start: Path) -> "Place":
        """The nearest project that holds the folder."""
        folders = folders_up_from(start.resolve())
        marked = (each for each in folders if any((each / name).exists() for name in ROOT_MARKS))
        return cls(folders[-1], next(marked, folders[0]))


def built_in_source(timeout: float | None = None) -> BenchmarkSource:
    """That of kernelgate's own suites. `timeout` replaces each benchmark's own."""
    return AsvSource(timeout=timeout)


def find_config(*folders: Path) -> Path | None:
    return next((path for folder in folders for name in _PROJECTS if (path := folder / name).is_file()), None)


def project_of(setup: Setup) -> Project:
    """The one that the options name, or else the one that the working tree's settings or asv.conf.json do."""
    if project := named_project(setup, Path.cwd()):
        return project
    place = place_of(setup)
    project = folder_project(setup, place, settings_near(place.folder), place.top)
    return project or open_project(None, Path.cwd())


def place_of(setup: Setup) -> Place:
    is_within = not setup.repo or Path.cwd().is_relative_to(setup.repo.resolve())
    return Place.around(Path.cwd() if is_within else setup.repo or Path())


def named_project(setup: Setup, *folders: Path) -> Project | None:
    """That of --config or --plugin, which no setting replaces."""
    setup.suite.check()
    given = [name for name, value in (("--plugin", setup.plugins), ("--config", setup.config)) if value]
    if len(given) > 1:
        raise HarnessError("--plugin measures your own operations, and --config an asv suite: give only one")
    if not given:
        return None
    if setup.suite.kind:
        raise HarnessError(f"{given[0]} and --{setup.suite.kind} choose different suites: give only one")
    setup.suite.refuse_without_kind()
    if setup.plugins:
        return PluginProject.around(setup.repo or folders[0], setup.plugins, setup.tuning)
    return open_project(setup.config, *folders)


def folder_project(setup: Setup, place: Place, settings: Settings, read_in: Path | None) -> Project | None:
    """The one that the options and the settings choose, if they choose any.

    `read_in` is the tree that the settings come from, which may be another revision's.
    """
    given, options = setup.suite, setup.suite.over(settings.suite)
    if not options.kind:
        given.refuse_without_kind()
        return None
    options.check()
    folder = place.folder
    if not given.kind and settings.path:
        is_own = read_in and settings.path.is_relative_to(read_in)
        folder = (
            place.top / settings.path.parent.relative_to(read_in or "") if is_own else settings.path.parent
        )
    start = Path.cwd() if given.kind and Path.cwd().is_relative_to(folder) else folder
    if given.python and "/" in given.python:
        options = replace(options, python=str(Path(given.python).expanduser().absolute()))
    options = replace(
        options,
        pytest=tuple(_within(place.top, folder, start, each) for each in options.pytest),
        google_benchmark=tuple(_within(place.top, folder, start, each) for each in options.google_benchmark),
    )
    top = place.top if folder.is_relative_to(place.top) else folder
    return _FOLDER_PROJECTS[options.kind or ""](
        top=top,
        folder=folder,
        repo_subdir="" if folder == top else str(folder.relative_to(top)),
        options=options,
        settings=settings,
        bench=setup.bench or settings.bench,
    )


def _within(top: Path, folder: Path, start: Path, name: str) -> str:
    """The path from the project's folder. Each side has its own file there."""
    if "::" in name:
        raise HarnessError(f"{name} names a test: give its file, and choose the test with --bench")
    path, typed = Path(os.path.normpath(start / name)), Path(os.path.normpath(Path.cwd() / name))
    if not path.exists() and typed.exists() and typed.is_relative_to(folder):
        path = typed
    if not path.is_relative_to(top) and not (path := path.parent.resolve() / path.name).is_relative_to(top):
        raise HarnessError(
            f"{name} lies outside {top}, so no side has its own: give a path within the project"
        )
    return os.path.relpath(path, folder)


def open_project(config: Path | None, *folders: Path) -> Project:
    usual = next(iter(_PROJECTS))
    if config and not config.is_file():
        raise HarnessError(f"there is no file {config}: give --config the path of an {usual}")
    if not (path := config or find_config(*folders)):
        raise no_config(folders)
    return _PROJECTS.get(path.name, _PROJECTS[usual])(path.parent.resolve() / path.name)


def no_config(folders: Sequence[Path]) -> HarnessError:
    places = " or ".join(dict.fromkeys(map(str, folders)))
    below = min((path for name in _PROJECTS for path in folders[0].glob(f"[!.]*/{name}")), default=None)
    remedy = f"add --config {shlex.quote(os.path.relpath(below))}" if below else "name it with --config"
    remedy += "; for other benchmarks, run `kernelgate init`"
    return HarnessError(f"there is no {next(iter(_PROJECTS))} in {places}: run from its folder, or {remedy}")
