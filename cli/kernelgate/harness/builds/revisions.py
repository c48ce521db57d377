"""Works out what BASE and HEAD stand for: two revisions, two source folders or two interpreters."""

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NoReturn

from kernelgate.harness import projects
from kernelgate.harness.builds.cache import cache_folder
from kernelgate.harness.builds.repository import Repository, git_or_nothing, repository_name
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.layout import is_environment
from kernelgate.harness.settings import OWN_FILE, Settings, read_settings, settings_near
from kernelgate.harness.sources.base import Project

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
    """The working tree's. Unless the options name the benchmarks, the base's settings may."""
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
    kind = _common_kind(base, head, setup)
    folders = [*([Path(head)] if head and kind == "folder" else []), Path.cwd()]
    named = projects.named_project(setup, *folders, is_side=kind == "folder")
    config = None if named or setup.suite.kind else projects.find_config(*folders)
    project = projects.open_project(config) if config else named
    place = projects.place_of(setup)
    if kind == "folder":
        own = project.folder / project.repo if project else place.folder
        sides = _folders(Path(base), Path(head or setup.repo or own))
        trees = [each.tree for each in sides if each.tree]
        place = projects.Place(trees[1], trees[1])
    elif kind == "interpreter":
        sides, trees = (_interpreter(base), _interpreter(head or "")), []
    else:
        if not (project or setup.suite.kind or setup.repo or (place.top / ".git").exists()):
            projects.project_of(setup)  # That it finds no benchmarks is the first thing to mend.
        repository = open_repository(project, setup.repo or (None if project else place.top))
        if head is None and repository.is_bare:
            raise HarnessError(
                f"{project.repo if project else repository.root} has no working tree here: "
                "give HEAD, or name your checkout with --repo"
            )
        sides = _commits(base, head, repository, scratch, [*outputs, *(project.outputs if project else ())])
        trees = [repository.root]
    anchor = project.config_path if project else place.folder / OWN_FILE
    within, subdir = _within(anchor, trees), project.repo_subdir if project else ""
    if not named:
        settings = settings_of(sides[0], anchor, within, subdir, "the base's")
        gated = replace(setup, bench=setup.bench or settings.bench)
        project = projects.folder_project(gated, place, settings, sides[0].tree) or project
        if kind == "interpreter" and setup.suite.over(settings.suite).google_benchmark:
            raise HarnessError("two interpreters would run the same binary: give revisions or folders")
    if project is None:
        _refuse_unchosen(place, folders)
    return Revisions(kind, *sides, project, _within(project.config_path, trees))


def settings_of(revision: Revision, config: Path, within: Path | None, subdir: str, whose: str) -> Settings:
    """Those nearest to the configuration, which a revision's tree holds `within`."""
    folders = [*(within.parents if within else []), Path(subdir), Path()]
    own = read_settings([revision.tree / folder for folder in folders], whose) if revision.tree else None
    # A suite that lies outside the revisions is not theirs to change, and may keep the settings.
    return own or (Settings() if within else settings_near(config.parent))


def _refuse_unchosen(place: projects.Place, folders: Sequence[Path]) -> NoReturn:
    suite = settings_near(place.folder).suite
    if not suite.kind:
        raise projects.no_config(folders)
    raise HarnessError(
        "a gate takes its benchmarks from the base's settings, and these name none: "
        f"commit yours to the base first, or add {shlex.join(suite.flags())}"
    )


def _within(path: Path, trees: Sequence[Path]) -> Path | None:
    holders = sorted((tree for tree in trees if path.is_relative_to(tree)), key=lambda tree: -len(tree.parts))
    return path.relative_to(holders[0]) if holders else None


def _common_kind(base: str, head: str | None, setup: Setup) -> Kind:
    kinds = {_kind(name, setup.repo or Path.cwd()) for name in (base, head) if name is not None}
    if len(kinds) > 1:
        raise HarnessError(
            f"only one of {base!r} and {head!r} is a{' folder' if 'folder' in kinds else 'n interpreter'}: "
            "give two revisions, two folders or two interpreters"
        )
    (kind,) = kinds
    options = {"--plugin": setup.plugins, "--build": setup.suite.build, "--python": setup.suite.python}
    if kind == "interpreter" and (name := next((name for name in options if options[name]), None)):
        raise HarnessError(f"{name} needs two revisions or two folders, and not two interpreters")
    if kind == "interpreter" and head is None:
        raise HarnessError(f"{base} is an interpreter: give the head's interpreter too")
    return kind


def _kind(name: str, repo: Path) -> Kind:
    if not name or not os.path.exists(name):  # noqa: PTH110 - Path.exists raises for a long name.
        return "revision"
    # A branch may share its name with a folder; `./name` is always the folder.
    if git_or_nothing(repo, "rev-parse", "--verify", "--end-of-options", name):
        return "revision"
    return "folder" if Path(name).is_dir() and not is_environment(Path(name)) else "interpreter"


def _interpreter(name: str) -> Revision:
    python = Path(name, "bin/python") if Path(name).is_dir() else Path(name)
    if not os.access(python, os.X_OK):
        raise HarnessError(f"{python} cannot be run: give a Python interpreter or a virtual environment")
    return Revision(str(python.absolute()))  # Resolving its link would leave the virtual environment.


def _folders(base: Path, head: Path) -> tuple[Revision, Revision]:
    if not head.is_dir():
        raise HarnessError(f"{base} is a folder: give the head's folder too")
    first, second = (Revision(str(tree.resolve()), tree.resolve()) for tree in (base, head))
    return first, second


def _commits(
    base: str, head: str | None, repository: Repository, scratch: Path, outputs: Sequence[Path]
) -> tuple[Revision, Revision]:
    wanted, tip = repository.resolve(base), repository.resolve("HEAD" if head is None else head)
    fork = repository.merge_base(wanted, tip)
    repository.check_out(fork, scratch / "base")
    repository.check_out(tip, scratch / "head")
    edits = None if head else repository.copy_edits(scratch / "head", outputs)
    return Revision(fork, scratch / "base", False, fork), Revision(
        tip, scratch / "head", bool(edits), _key(tip, edits)
    )


def _key(commit: str, edits: str | None) -> str:
    """As long as a hash, since benchmarks get it in a variable."""
    return hashlib.sha256(f"{commit} {edits}".encode()).hexdigest()[: len(commit)] if edits else commit


def open_repository(project: Project | None, repo: Path | None) -> Repository:
    repository = _repository(project) if project and not repo else Repository((repo or Path()).resolve())
    repository.require_history()
    return repository


def _repository(project: Project) -> Repository:
    if not re.match(r"[\w+]+://|[\w.@-]+:", project.repo):
        return Repository((project.folder / project.repo).resolve())
    # Many projects name themselves by URL. A fork of one keeps the last part of that.
    remotes = git_or_nothing(project.folder, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    if repository_name(project.repo).lower() in (repository_name(each).lower() for each in remotes):
        return Repository(project.folder)
    return Repository.mirror(project.repo, cache_folder(project.repo) / "mirror.git")
