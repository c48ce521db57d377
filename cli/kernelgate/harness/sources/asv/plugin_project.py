"""A project whose benchmarks are the operations that its plug-in files declare. Nothing of it is built."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from kernelgate.harness import provenance
from kernelgate.harness.builds.repository import digest_of, git_or_nothing
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.asv.source import AsvSource
from kernelgate.harness.sources.base import Build, Side
from kernelgate.harness.sources.plain import PlainProject, copy_revision
from kernelgate.planning import tuning


class PluginProject(PlainProject):
    """Each revision's own plug-ins, run by kernelgate's suites on this interpreter."""

    repo, repo_subdir = ".", ""
    runs_python = True

    def __init__(self, folder: Path, plugins: Sequence[Path], tuning_file: Path | None) -> None:
        """The paths are within the folder."""
        self.folder, self._plugins, self._tuning_file = folder, plugins, tuning_file
        self.name, self.benchmarks = plugins[0].stem, provenance.benchmarks_folder()
        self.config_path = folder / plugins[0].parent / "--plugin"
        """No such file exists. It stands for the project in the cache, and says where its settings are."""

    @classmethod
    def around(cls, start: Path, plugins: Sequence[Path], tuning_file: Path | None, *, is_side: bool) -> Self:
        """`start` is a side's folder, or lies in the repository.

        A tuning file in that folder, or one that git tracks, is each side's own.
        """
        top = git_or_nothing(start, "rev-parse", "--show-toplevel") if start == Path.cwd() else ""
        folder = Path(top or start).resolve()

        def within(path: Path) -> Path | None:
            places = (each.parent.resolve() / each.name for each in (path, start / path) if each.is_file())
            return next((each.relative_to(folder) for each in places if each.is_relative_to(folder)), None)

        for path in plugins:
            if not within(path):
                raise HarnessError(f"--plugin {path} is no file in {folder}: name one that the project holds")
        places = (within(tuning_file), within(tuning_file.resolve())) if tuning_file else ()
        own_tuning = next((each for each in places if each and (is_side or _is_tracked(folder, each))), None)
        return cls(folder, list(filter(None, map(within, plugins))), own_tuning)

    def at(self, path: Path, shown_as: str) -> None:
        """It has no configuration."""

    def require_benchmarks(self) -> None:
        """They are kernelgate's own."""

    def suite_digest(self) -> str:
        return digest_of(self.benchmarks)

    def source(self, timeout: float | None = None) -> AsvSource:
        return AsvSource(timeout=timeout)

    def environment_names(self) -> list[str]:
        return [provenance.this_environment().name]

    def variable_sets(self) -> dict[str, dict[str, str]]:
        return {"": {}}

    def in_folder(self, tree: Path, spare: Path) -> Build:
        return Build(Side(self.benchmarks, tuple(self._variables_in(tree).items())), tree)

    def _variables_in(self, tree: Path) -> dict[str, str | None]:
        listing = json.loads((self.benchmarks / "variants.json").read_text(encoding="utf-8"))
        listing |= {"in_tree": True, "plugin_files": list(map(str, self._plugins))}
        variables: dict[str, str | None] = {
            "KERNELGATE_LISTING": json.dumps(listing),
            "KERNELGATE_TREE": str(tree),
        }
        if self._tuning_file:
            variables[tuning.VARIABLE] = str(own) if (own := tree / self._tuning_file).is_file() else None
        return variables

    def build(self, environment: str, home: Path, tree: Path, commit: str) -> Build:
        return self.in_folder(copy_revision(tree, home, ".git"), home)._replace(is_copy=True)


def _is_tracked(repository: Path, path: Path) -> bool:
    return bool(git_or_nothing(repository, "ls-files", "--", f":(literal){path}"))
