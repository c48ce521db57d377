"""A project whose benchmarks run in each side's own folder, after its build command if it has one."""

import os
import re
import sys
import tomllib
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from kernelgate.analysis.rules import Patterns
from kernelgate.harness.builds.repository import git_or_nothing, repository_name
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.layout import python_path
from kernelgate.harness.settings import Settings
from kernelgate.harness.sources.base import BenchmarkSource, Build, Side
from kernelgate.harness.sources.plain import PlainProject, copy_revision
from kernelgate.harness.sources.processes.launcher import Launcher, LaunchError
from kernelgate.harness.suite_options import SuiteOptions

_BUILD_SECONDS = 6 * 3600
_LOG_LINES = 30
_FOLDER_VARIABLES = ("PWD", "OLDPWD")


@dataclass(frozen=True, kw_only=True)
class FolderProject(PlainProject, ABC):
    """What the projects of `--pytest`, `--google-benchmark` and `--command` share."""

    top: Path
    """The working tree: a repository's root, or a side's folder."""
    folder: Path
    """Where the suite that runs is taken from. The options' paths lead from here."""
    repo_subdir: str
    """Where each side has that folder."""
    options: SuiteOptions
    settings: Settings
    bench: Patterns = ()
    """The patterns that choose the cases. A source may leave others undescribed."""
    name: str = field(init=False)
    config_path: Path = field(init=False)
    """No such file exists. It stands for the project in the cache, and says where its settings are."""

    runs_python = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", project_name(self.top / self.repo_subdir))
        object.__setattr__(self, "config_path", self.top / self.repo_subdir / "--suite")
        commands = [*self.options.command, self.options.build or ""]
        # What a shell makes of $PWD. An environment's programs are no part of either side.
        own = re.compile(rf"{re.escape(str(self.top))}(?![\w.-])(?!/[\w.-]+/bin/python)")
        for command in filter(own.search, commands if self.top.name else ()):
            raise HarnessError(
                f"{command!r} names {self.top}, so every side would use that folder's files: "
                "give paths from the project's folder"
            )

    @property
    def repo(self) -> str:
        return str(self.top)

    @property
    def benchmarks(self) -> Path:
        return self.folder

    @abstractmethod
    def source(self, timeout: float | None = None) -> BenchmarkSource: ...

    def at(self, path: Path, shown_as: str) -> Self | None:
        return replace(self, folder=path.parent) if path.parent.is_dir() else None

    def require_benchmarks(self) -> None:
        """Only each side can tell."""

    def suite_digest(self) -> str | None:
        return None

    def environment_names(self) -> list[str]:
        return list(self.variable_sets())

    def variable_sets(self) -> dict[str, dict[str, str]]:
        return {self.options.kind or "": {}}

    def build(self, environment: str, home: Path, tree: Path, commit: str) -> Build:
        build = self.in_folder(copy_revision(tree, home), home / "both")
        # A build's own files differ in their paths and dates, so the sides are told apart by their sources.
        return build if self.runs_python else build._replace(folder=tree)

    def in_folder(self, tree: Path, spare: Path) -> Build:
        side = self._side_in(tree)
        if not side.root.is_dir():
            raise BuildError(f"it has no folder {self.repo_subdir}")
        if self.options.build:
            _run_build(self.options.build, side)
        return Build(side, tree, own_side=side)

    def _python(self) -> str:
        return sys.executable

    def _side_in(self, tree: Path) -> Side:
        root, python = tree / self.repo_subdir, self._python()
        variables = {
            "PYTHONPATH": python_path(root, self.settings.source_roots),
            "PYTHONDONTWRITEBYTECODE": None,
            **dict.fromkeys(_FOLDER_VARIABLES),
        }
        if self.runs_python:
            variables["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        else:  # Only bytecode that lies beside its source shows which tree's code a command has run.
            variables["PYTHONPYCACHEPREFIX"] = None
        return Side(root, tuple(variables.items()), python)


def project_name(folder: Path) -> str:
    """The one in pyproject.toml, or else the repository's or the folder's. Every clone then has the same."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        name = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))["project"]["name"]
        if isinstance(name, str) and name:
            return name
    remote = (
        git_or_nothing(folder, "config", "--get", "remote.origin.url") if (folder / ".git").exists() else ""
    )
    return repository_name(remote).strip(".") or folder.name or "project"


def _run_build(command: str, side: Side) -> None:
    with closing(Launcher()) as launcher:
        try:
            launcher.launch(command, side, _BUILD_SECONDS)
        except LaunchError as error:
            lines = [line for line in error.output.splitlines() if line.strip()]
            # A build tool's last lines only say that something failed.
            cause = next((line for line in lines if re.search(r"\berror\b", line, re.IGNORECASE)), "")
            summary = f"{' '.join(command.split())} {error.cause}"
            last = ": ".join(filter(None, (summary, (cause or "".join(lines[-1:])).strip()[:300])))
            raise BuildError("\n".join([*(line[:1000] for line in lines[-_LOG_LINES:]), last])) from error
