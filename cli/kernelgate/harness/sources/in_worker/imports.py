"""Where a worker imports packages from."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Container, Iterable

_OWN = ("_kernelgate", "__main__", "__mp_main__")


class ImportWatch:
    """The packages that the harness asks about, from before a suite is loaded."""

    def __init__(self, packages: Iterable[str]) -> None:
        self._packages = list(packages)
        self._installed = set(filter(_locations, self._packages))

    def reply(self) -> dict[str, Any]:
        """Of those that are installed, or that the suite has imported. It may have changed the path."""
        found = (name for name in self._packages if name in self._installed or name in sys.modules)
        return {
            "locations": {name: _locations(name) for name in found},
            "import_path": list(map(str, sys.path)),
        }


def imported_files(known: Container[str] = ()) -> dict[str, str]:
    """The file of each module that is not among the known, less the worker's own."""
    modules = ((name, each) for name, each in list(sys.modules.items()) if name not in known)
    files = ((name, vars(each).get("__file__")) for name, each in modules if type(each) is type(sys))
    return {name: file for name, file in files if isinstance(file, str) and not name.startswith(_OWN)}


def _locations(package: str) -> list[str]:
    """The folders or the file that it is, or would be, imported from."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            file = [spec.origin] if spec.has_location and spec.origin else []
            return list(spec.submodule_search_locations or file)
    return []
