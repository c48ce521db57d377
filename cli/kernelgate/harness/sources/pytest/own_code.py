"""Checks that a side's tests import the side's own copy of the project."""

import filecmp
import sys
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from kernelgate.harness.builds.imports import is_within
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.sources.pytest.suite_files import own_files

# Shorter files, such as a bare __init__.py, are alike by chance.
_LEAST_BYTES = 24


class OwnCode:
    """One side's tree, and what shows a module from elsewhere to be another copy of the project."""

    def __init__(self, role: str, tree: Path, working_tree: Path, names: Collection[str]) -> None:
        """`names` are those that the project's package is likely to have."""
        self._role, self._tree, self._working_tree, self._names = role, tree, working_tree, names
        self._passed: set[str] = set()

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
        return any(
            file.parts[-depth:] == place.parts[-depth:]
            and not (file.parents[depth - 1] / "__init__.py").exists()
            and file.stat().st_size >= _LEAST_BYTES
            and filecmp.cmp(file, place, shallow=False)
            for file in self._modules.get(place.name, ())
        )

    @cached_property
    def _modules(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for file in (self._tree / each for each in own_files(self._tree) if each.suffix == ".py"):
            if file.is_file():
                found.setdefault(file.name, []).append(file)
        return found
