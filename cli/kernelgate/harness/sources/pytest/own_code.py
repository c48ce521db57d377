"""Checks that a side's tests import the side's own copy of the project."""

import filecmp
import sys
from collections.abc import Collection, Mapping
from functools import cached_property
from importlib import metadata
from pathlib import Path

from kernelgate.harness.builds.imports import is_within
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.pytest.suite_files import own_files
from kernelgate.wording import distribution_key

# Shorter files, such as a bare __init__.py, are alike by chance.
_LEAST_BYTES = 24


class OwnCode:
    """One side's tree, and what shows a module from elsewhere to be another copy of the project."""

    def __init__(self, role: str, tree: Path, working_tree: Path, names: Collection[str]) -> None:
        """`names` are those that the project's package is likely to have."""
        self._role, self._tree, self._working_tree, self._names = role, tree, working_tree, names
        self._passed: set[str] = set()
        self._installed: dict[Path, set[Path]] = {}

    def require(self, modules: Mapping[str, str]) -> None:
        """`modules` has the file or folder of each, by its full name."""
        for name, place in modules.items():
            if place not in self._passed and self._is_other_copy(name, Path(place).resolve()):
                raise HarnessError(
                    f"the tests of {self._role} would import {name} from {place}, "
                    "which is not that side's own: set source-roots to the folder that holds it, "
                    "and build any compiled part in place with --build"
                )
            self._passed.add(place)

    def _is_other_copy(self, name: str, place: Path) -> bool:
        package = name.partition(".")[0]
        if is_within(place, self._tree) or package in sys.stdlib_module_names:
            return False
        if package in self._names or is_within(place, self._working_tree):
            return True
        # It was installed from this tree, or from an earlier one.
        depth = name.count(".") + 1 + (place.name == "__init__.py")
        if depth < len(place.parts) and place in self._installed_in(place.parents[depth - 1]):
            return True
        return any(
            file.parts[-depth:] == place.parts[-depth:]
            and not (file.parents[depth - 1] / "__init__.py").exists()
            and file.stat().st_size >= _LEAST_BYTES
            and filecmp.cmp(file, place, shallow=False)
            for file in self._modules.get(place.name, ())
        )

    def _installed_in(self, folder: Path) -> set[Path]:
        """The files there of the distributions that have the project's name, or came from its folder."""
        if folder not in self._installed:
            own = filter(self._is_own, metadata.distributions(path=[str(folder)]))
            self._installed[folder] = {folder / file for each in own for file in each.files or ()}
        return self._installed[folder]

    def _is_own(self, distribution: metadata.Distribution) -> bool:
        origin = distribution.read_text("direct_url.json") or ""
        name = distribution_key(distribution.name or "")
        return name in map(distribution_key, self._names) or f'"{self._working_tree.as_uri()}"' in origin

    @cached_property
    def _modules(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for file in (self._tree / each for each in own_files(self._tree) if each.suffix == ".py"):
            if file.is_file():
                found.setdefault(file.name, []).append(file)
        return found
