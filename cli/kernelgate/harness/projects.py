"""Chooses the project to measure, from the options, the settings and the files at hand."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.settings import OWN_FILE, Settings, folders_up_from, read_settings, settings_near
from kernelgate.harness.sources.base import Project
from kernelgate.harness.sources.registry import FOLDER_PROJECTS, asv_project, plugin_project

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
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


def find_config(*folders: Path) -> Path | None:
    return next(
        (path for folder in folders for name in CONFIG_NAMES if (path := folder / name).is_file()),
        None,
    )


def project_of(setup: Setup) -> Project:
    """The one that the options name, or else the one that the working tree's settings or asv.conf.json do."""
    if project := named_project(setup, Path.cwd()):
        return project
    place = place_of(setup)
    project = folder_project(setup, place, settings_near(place.folder), place.top)
    return project or open_project(None, Path.cwd())


def settings_in(project: Project, tree: Path) -> Settings:
    """The working tree's that lie nearest to the project's configuration."""
    within = [each for each in project.config_path.parents if each.is_relative_to(tree)]
    return read_settings([*within, tree / project.repo_subdir, tree], "the") or settings_near(project.folder)


def place_of(setup: Setup) -> Place:
    is_within = not setup.repo or Path.cwd().is_relative_to(setup.repo.resolve())
    return Place.around(Path.cwd() if is_within else setup.repo or Path())


def named_project(setup: Setup, *folders: Path, is_side: bool = False) -> Project | None:
    """That of --config or --plugin, which no setting replaces. `is_side` is for a gate of two folders."""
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
        return plugin_project(setup.repo or folders[0], setup.plugins, setup.tuning, is_side=is_side)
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
    return FOLDER_PROJECTS[options.kind or ""](
        top=top,
        folder=folder,
        repo_subdir="" if folder == top else str(folder.relative_to(top)),
        options=options,
        settings=settings,
        bench=setup.bench,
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
    if config and not config.is_file():
        raise HarnessError(f"there is no file {config}: give --config the path of an asv.conf.json")
    if not (path := config or find_config(*folders)):
        raise no_config(folders)
    return asv_project(path.parent.resolve() / path.name)


def no_config(folders: Sequence[Path]) -> HarnessError:
    places = " or ".join(dict.fromkeys(map(str, folders)))
    below = min((path for name in CONFIG_NAMES for path in folders[0].glob(f"[!.]*/{name}")), default=None)
    remedy = f"add --config {shlex.quote(os.path.relpath(below))}" if below else "name it with --config"
    remedy += "; for other benchmarks, run `kernelgate init`"
    return HarnessError(f"there is no asv.conf.json in {places}: run from its folder, or {remedy}")
