"""The project of `--pytest`: each side's own code, under one version of the tests."""

import filecmp
import hashlib
import os
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from kernelgate.harness.builds import imports
from kernelgate.harness.builds.cache import remove_whole
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.layout import is_environment
from kernelgate.harness.sources.base import Build
from kernelgate.harness.sources.folders import FolderProject
from kernelgate.harness.sources.pytest.config_files import NAMES, pythonpath
from kernelgate.harness.sources.pytest.extensions import require_built
from kernelgate.harness.sources.pytest.source import PytestSource
from kernelgate.harness.sources.pytest.suite_files import suite_files


class PytestProject(FolderProject):
    """A project whose benchmarks are pytest's tests. They run on one interpreter, which has their needs."""

    runs_python = True

    def require_benchmarks(self) -> None:
        whose = "" if self.folder == self.top / self.repo_subdir else "the base's "
        for path in self.options.targets:
            if not (self.folder / path).exists():
                raise HarnessError(
                    f"there is no {path} in {whose or self.folder}{whose and 'files'}: "
                    "give --pytest a test file, or a folder of them"
                )

    def suite_files(self) -> Mapping[str, str]:
        return self._suite_in(self.folder)

    def suite_digest(self) -> str:
        return hashlib.sha256(ascii(self.suite_files()).encode()).hexdigest()[:32]

    def source(self, timeout: float | None = None) -> PytestSource:
        return PytestSource(
            self.options.targets, self.name, self.top, self.repo_subdir, timeout, self._require_shared
        )

    def in_folder(self, tree: Path, spare: Path) -> Build:
        """If the tree's tests are not those that run, the side is a copy of it that has those."""
        build = super().in_folder(tree, spare)
        root = tree / self.repo_subdir
        if self.options.build != "":
            require_built(root, self.settings.source_roots, has_build=bool(self.options.build))
        if root == self.folder or (own := self._suite_in(root)) == (wanted := self.suite_files()):
            return build
        self._require_own_imports(root, wanted)
        remove_whole(spare)
        side = self._side_in(spare)
        try:
            shutil.copytree(tree, spare, symlinks=True, ignore=_not_the_project)
            for name in (name for name in {**own, **wanted} if own.get(name) != wanted.get(name)):
                # A file that pytest only shares, such as pyproject.toml, is there for other readers too.
                is_kept = name in wanted or (Path(name).name in NAMES and (self.folder / name).is_file())
                _replace(side.root / name, self.folder / name if is_kept else None, spare)
        except OSError as error:
            raise BuildError(f"cannot copy the tests into it: {error}") from error
        return build._replace(side=side, folder=spare)

    def _require_own_imports(self, root: Path, suite: Collection[str]) -> None:
        """The configuration that both sides share must not choose which of a side's code it imports."""
        usual = {Path(each) for each in self.settings.source_roots}
        usual.update(parent for name in suite for parent in Path(name).parents if parent.name)
        for path in map(Path, self.options.targets):
            own, shared = (
                [str(each) for each in pythonpath(tree, path) if each not in usual and (root / each).is_dir()]
                for tree in (root, self.folder)
            )
            if own != shared:
                raise BuildError(
                    f"its pytest pythonpath has {own}, and that of the tests which run has {shared}, so it "
                    "would not import its own code: choose the code in a module, or compare with --command"
                )

    def _require_shared(self, root: Path, modules: Collection[str]) -> None:
        """pytest may collect a module that its text does not show to be one of the suite."""
        differing = {
            name
            for name in modules
            if (self.folder / name).is_file() and not filecmp.cmp(root / name, self.folder / name, False)
        }
        for name in sorted(differing and differing - {*self.suite_files(), *self._suite_in(root)}):
            raise HarnessError(
                f"{name} has benchmarks and differs between the sides, but lies among the project's code: "
                f"add --pytest {name}, or move it to a folder of tests"
            )

    def _suite_in(self, folder: Path) -> dict[str, str]:
        return suite_files(folder, self.options.targets, imports.import_names(self.name))

    def _python(self) -> str:
        """The one that the options name, or else that of the active environment."""
        if not (name := self.options.python or os.environ.get("VIRTUAL_ENV") or _conda_environment()):
            return sys.executable
        path = self.top / self.repo_subdir / Path(name).expanduser()
        python = shutil.which(path / "bin/python" if path.is_dir() else path) or shutil.which(name)
        if python is None:
            raise HarnessError(f"{name} is no Python interpreter or environment: name one with --python")
        return os.path.abspath(python)  # noqa: PTH100 - resolving its link would leave the environment.


def _conda_environment() -> str | None:
    """Many shells start in `base`, which nobody chose for this project."""
    return None if os.environ.get("CONDA_DEFAULT_ENV") == "base" else os.environ.get("CONDA_PREFIX")


def _not_the_project(parent: str, names: list[str]) -> list[str]:
    return [
        name
        for name in names
        if name in (".git", ".kernelgate", "__pycache__") or is_environment(Path(parent, name))
    ]


def _replace(file: Path, model: Path | None, within: Path) -> None:
    if not file.parent.resolve().is_relative_to(within.resolve()):
        raise OSError(f"{file.parent.relative_to(within)} is a link that leads out of the project")
    file.unlink(missing_ok=True)
    if model:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(model, file, follow_symlinks=False)
