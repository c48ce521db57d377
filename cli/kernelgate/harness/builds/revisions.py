"""Works out what BASE and HEAD stand for: two revisions, two source folders or two interpreters."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernelgate.harness.builds.cache import cache_folder
from kernelgate.harness.builds.repository import Repository, git_or_nothing
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.sources.base import Project
from kernelgate.harness.sources.registry import project_of

Kind = Literal["revision", "folder", "interpreter"]


@dataclass(frozen=True)
class Revision:
    """The code of one side of a gate."""

    commit: str
    """A hash, or a stand-in's path."""
    tree: Path | None = None
    """Its files. An interpreter has none."""
    dirty: bool | None = None
    build_key: str = ""
    """Equal for trees with the same content."""


@dataclass(frozen=True)
class Revisions:
    """The two sides of a gate, and their project."""

    kind: Kind
    base: Revision
    head: Revision
    project: Project
    """The working tree's."""
    config_within: Path | None = None
    """Where a revision's tree holds the configuration; None when that lies outside."""


def resolve(
    base: str,
    head: str | None,
    setup: Setup,
    scratch: Path,
    outputs: Sequence[Path],
) -> Revisions:
    """Revisions are checked out under `scratch`. `outputs` are files that do not count as edits."""
    repo = setup.repo
    kinds = {_kind(name, repo or Path.cwd()) for name in (base, head) if name is not None}
    if kinds == {"folder"}:
        return _folders(Path(base), head, setup)
    if kinds == {"interpreter"}:
        if setup.plugins:
            raise HarnessError("--plugin needs two revisions or two folders, which hold the file")
        if head is None:
            raise HarnessError(f"{base} is an interpreter: give the head's interpreter too")
        return Revisions("interpreter", _interpreter(base), _interpreter(head), project_of(setup, Path.cwd()))
    if len(kinds) > 1:
        raise HarnessError(
            f"only one of {base!r} and {head!r} is a{' folder' if 'folder' in kinds else 'n interpreter'}: "
            "give two revisions, two folders or two interpreters"
        )
    return _commits(base, head, project_of(setup, Path.cwd()), repo, scratch, outputs)


def _kind(name: str, repo: Path) -> Kind:
    if not name or not os.path.exists(name):  # noqa: PTH110 - Path.exists raises for a long name.
        return "revision"
    # A branch may share its name with a folder; `./name` is always the folder.
    if git_or_nothing(repo, "rev-parse", "--verify", "--end-of-options", name):
        return "revision"
    return "folder" if Path(name).is_dir() and not is_environment(Path(name)) else "interpreter"


def is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _within(project: Project, *trees: Path) -> Path | None:
    path = project.config_path
    holders = sorted((tree for tree in trees if path.is_relative_to(tree)), key=lambda tree: -len(tree.parts))
    return path.relative_to(holders[0]) if holders else None


def _interpreter(name: str) -> Revision:
    python = Path(name, "bin/python") if Path(name).is_dir() else Path(name)
    if not os.access(python, os.X_OK):
        raise HarnessError(f"{python} cannot be run: give a Python interpreter or a virtual environment")
    return Revision(str(python.absolute()))  # Resolving its link would leave the virtual environment.


def _folders(base: Path, head: str | None, setup: Setup) -> Revisions:
    project = project_of(setup, *([Path(head)] if head else []), Path.cwd())
    trees = base.resolve(), Path(head or setup.repo or project.folder / project.repo).resolve()
    if not trees[1].is_dir():
        raise HarnessError(f"{base} is a folder: give the head's folder too")
    first, second = (Revision(str(tree), tree) for tree in trees)
    return Revisions("folder", first, second, project, _within(project, *trees))


def _commits(
    base: str,
    head: str | None,
    project: Project,
    repo: Path | None,
    scratch: Path,
    outputs: Sequence[Path],
) -> Revisions:
    repository = open_repository(project, repo)
    if head is None and repository.is_bare:
        raise HarnessError(
            f"{project.repo} has no working tree here: give HEAD, or name your checkout with --repo"
        )
    wanted, tip = repository.resolve(base), repository.resolve("HEAD" if head is None else head)
    fork = repository.merge_base(wanted, tip)
    repository.check_out(fork, scratch / "base")
    repository.check_out(tip, scratch / "head")
    edits = None if head else repository.copy_edits(scratch / "head", [*outputs, *project.outputs])
    return Revisions(
        "revision",
        Revision(fork, scratch / "base", False, fork),
        Revision(tip, scratch / "head", bool(edits), _key(tip, edits)),
        project,
        _within(project, repository.root),
    )


def _key(commit: str, edits: str | None) -> str:
    """As long as a hash, since benchmarks get it in a variable."""
    return hashlib.sha256(f"{commit} {edits}".encode()).hexdigest()[: len(commit)] if edits else commit


def open_repository(project: Project, repo: Path | None) -> Repository:
    repository = Repository(repo.resolve()) if repo else _repository(project)
    repository.require_history()
    return repository


def _repository(project: Project) -> Repository:
    if not re.match(r"[\w+]+://|[\w.@-]+:", project.repo):
        return Repository((project.folder / project.repo).resolve())
    # Many projects name themselves by URL. A fork of one keeps the last part of that.
    remotes = git_or_nothing(project.folder, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    if _last_part(project.repo) in map(_last_part, remotes):
        return Repository(project.folder)
    return Repository.mirror(project.repo, cache_folder(project.repo) / "mirror.git")


def _last_part(url: str) -> str:
    return re.split("[/:]", url.rstrip("/").removesuffix(".git").lower())[-1]
