"""Makes a project's working tree ready to measure on this interpreter, with no git and no build."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.harness.builds import imports, sides
from kernelgate.harness.builds.configuration import Configuration, Edits
from kernelgate.harness.builds.repository import git_or_nothing
from kernelgate.harness.builds.revisions import Revision
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.projects import ROOT_MARKS, settings_in
from kernelgate.harness.settings import Settings
from kernelgate.harness.sources.base import BenchmarkSource, Discovery, Project


@dataclass(frozen=True)
class WorkingTree:
    """A project's files as they are now, and the side that imports them."""

    project: Project
    folder: Path
    settings: Settings
    prepared: sides.Prepared

    def commit(self) -> tuple[str, bool | None]:
        """With whether it has edits. A folder that merely lies within some repository has no commit."""
        is_tracked = git_or_nothing(self.folder, "ls-tree", "--name-only", "HEAD")
        if not (is_tracked and (commit := git_or_nothing(self.folder, "rev-parse", "HEAD"))):
            return "unknown", None
        return commit, bool(git_or_nothing(self.folder, "status", "--porcelain", "."))

    def discover(self, source: BenchmarkSource) -> Discovery:
        """Lists the cases, and refuses a suite that would import another copy of the project."""
        roots = [
            os.path.normpath(Path(self.project.repo_subdir, root)) for root in self.settings.source_roots
        ]
        own = imports.packages_in(self.folder, [self.project.repo_subdir or ".", *roots])
        named = [*imports.import_names(self.project.name), *imports.installed_names(self.project.name)]
        found = source.discover(self.prepared.side, {*own, *named})
        locations = {name: [each.resolve() for each in places] for name, places in found.locations.items()}
        for name in dict.fromkeys([*named, *self._other_packages(own, roots, named)]):
            if places := locations.get(name):
                self._require_own(name, places[0], own.get(name, ()))
        # The later portions of a namespace package may still hold a module that the tree has lost.
        portions = {name: locations[name] for name in named if name in locations}
        foreign = {name: [each for each in portions[name] if not self._holds(each)] for name in portions}
        imports.require_own_files("the working tree", portions, own, foreign, self.project.benchmarks)
        # The directions are stored, so that the results rank alike from a folder that lacks these settings.
        direction = self.settings.rules.direction
        return replace(found, cases=[replace(each, direction=direction(each)) for each in found.cases])

    def _other_packages(self, own: imports.Packages, roots: Sequence[str], named: Sequence[str]) -> list[str]:
        """The tree's packages that may be the project under another name.

        One outside the source roots may be vendored, so it counts only if the project's name finds nothing.
        """
        folders, is_found = {self.folder / root for root in roots}, any(name in own for name in named)
        return [
            name
            for name, paths in own.items()
            if name not in sys.stdlib_module_names
            for path in paths
            if (path.parent in folders and path.is_file())
            or ((path / "__init__.py").is_file() and (path.parent in folders or not is_found))
        ]

    def _require_own(self, name: str, place: Path, own: Sequence[Path]) -> None:
        sources = [path for path in own if path.is_file() or (path / "__init__.py").is_file()]
        is_own = place in map(Path.resolve, own) or (not sources and self._holds(place))
        if is_own or place == self.project.benchmarks.resolve():
            return
        remedy = (
            "set source-roots in [tool.kernelgate] to the folder that holds it, or name the tree with --repo"
        )
        if sources:
            root = str(sources[0].parent.relative_to(self.folder / self.project.repo_subdir))
            is_on_path = root in map(os.path.normpath, self.settings.source_roots)
            remedy = f'add "{root}" to source-roots in [tool.kernelgate]'
            if is_on_path:
                remedy = "remove that copy, or the suite's change of sys.path"
        raise HarnessError(
            f"the suite would import {name} from {place}, and not from the tree {self.folder}: {remedy}"
        )

    def _holds(self, place: Path) -> bool:
        return imports.is_within(place, self.folder)


@contextmanager
def open_working_tree(project: Project, repo: Path | None, environment: str) -> Iterator[WorkingTree]:
    """`environment` names one of the project's sets of variables. Only its build writes into the tree."""
    project.require_benchmarks()
    folder = _folder_of(project, repo)
    settings = settings_in(project, folder)
    configuration = Configuration(settings, project, False, None, Edits())
    revision = Revision(str(folder), folder)
    with tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as scratch:
        try:
            prepared = sides.stand_in("", revision, configuration, environment, Path(scratch))
        except BuildError as error:
            raise HarnessError(f"the build fails ({str(error).splitlines()[-1]}): mend that") from error
        yield WorkingTree(project, folder, settings, prepared)


def _folder_of(project: Project, repo: Path | None) -> Path:
    """Where `repo` in the configuration is a URL, the nearest folder that looks like a project's root."""
    if repo:
        if not repo.is_dir():
            raise HarnessError(f"there is no folder {repo}: give --repo the project's working tree")
        return repo.resolve()
    if os.path.isdir(local := project.folder / project.repo):  # noqa: PTH112 - Path.is_dir may raise.
        return local.resolve()
    for folder in (project.folder, *project.folder.parents):
        if any((folder / project.repo_subdir / name).exists() for name in ROOT_MARKS):
            return folder
    return project.folder
