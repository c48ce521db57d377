"""The table of sources, and the search for a project's configuration."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.sources.asv.plugin_project import PluginProject
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import BenchmarkSource, Project


def _asv_project(path: Path) -> Project:
    from kernelgate.harness.sources.asv.project import AsvProject  # asv takes long to import.

    return AsvProject(path)


_PROJECTS: dict[str, Callable[[Path], Project]] = {
    "asv.conf.json": _asv_project,
    "asv.conf.jsonc": _asv_project,
}
"""By the name of the configuration file. A file of any other name is read as the first."""


def built_in_source(timeout: float | None = None) -> BenchmarkSource:
    """That of kernelgate's own suites. `timeout` replaces each benchmark's own."""
    return AsvSource(timeout=timeout)


def find_config(*folders: Path) -> Path | None:
    return next((path for folder in folders for name in _PROJECTS if (path := folder / name).is_file()), None)


def project_of(setup: Setup, *folders: Path) -> Project:
    """The one that the options name, or else the first that is configured in the folders."""
    if not setup.plugins:
        return open_project(setup.config, *folders)
    if setup.config:
        raise HarnessError("--plugin measures your own operations, and --config an asv suite: give only one")
    return PluginProject.around(setup.repo or folders[0], setup.plugins, setup.tuning)


def open_project(config: Path | None, *folders: Path) -> Project:
    usual = next(iter(_PROJECTS))
    if config and not config.is_file():
        raise HarnessError(f"there is no file {config}: give --config the path of an {usual}")
    if not (path := config or find_config(*folders)):
        places = " or ".join(dict.fromkeys(map(str, folders)))
        below = min((path for name in _PROJECTS for path in folders[0].glob(f"[!.]*/{name}")), default=None)
        remedy = f"add --config {shlex.quote(os.path.relpath(below))}" if below else "name it with --config"
        raise HarnessError(f"there is no {usual} in {places}: run from its folder, or {remedy}")
    return _PROJECTS.get(path.name, _PROJECTS[usual])(path.parent.resolve() / path.name)
