"""Loads the files and installed packages that add variants, or declare operations of their own."""

import functools
import hashlib
import importlib
import importlib.metadata
import sys
import traceback
import types
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kernelgate.planning.mistakes import explained
from kernelgate.planning.plugin_sources import DIGEST_LENGTH, files_digest, own_files, uninstalled_files
from kernelgate.planning.variants import Operation

ENTRY_POINTS = "kernelgate.variants"


class Declared(Operation[Any, Any, Any]):
    """An operation that a user declares."""

    place: str
    """The file and the line that do so."""
    files: Sequence[Path]
    """Those of its kernels."""

    @property
    def definitions(self) -> list[Callable[..., Any]]:
        """The user's functions that it is made of."""
        return list(map(self.planner, self.variants))


DECLARED: list[Declared] = []
"""The operations that this process's modules have declared with `own_operation`."""

FOLDERS: set[Path] = set()
"""Those of the plug-ins that this process has loaded."""


class PluginError(ValueError):
    """The message names the plug-in, the cause and the remedy."""


class Plugin(NamedTuple):
    origin: str
    """The file's name, or the package's with its version."""
    digest: str
    """Of its origin and its own sources; then a second, of any other uninstalled code that it loads."""
    added: dict[str, list[str]]
    """The names of its variants, by operation."""
    declared: list[str]
    """The names of its own operations."""

    def is_edited_since(self, digest: str) -> bool:
        """By its own sources alone, since another process may have loaded other modules."""
        return self.digest[:DIGEST_LENGTH] != digest[:DIGEST_LENGTH]


def load_plugins(files: Iterable[Path], operations: Collection[Operation[Any, Any, Any]]) -> list[Plugin]:
    """The installed packages, then the files. It tells what each added to these operations."""
    earlier_modules, counted = set(sys.modules), set[Path]()

    def loaded(origin: str, run: Callable[[], types.ModuleType], folder: Path | None, remedy: str) -> Plugin:
        before, known = {each: each.variants for each in (*operations, *DECLARED)}, len(DECLARED)
        try:
            module = run()
        except (Exception, SystemExit) as error:
            cause = explained(error, [folder] if folder else _package_folders(error))
            cause = cause.removeprefix(f"{origin}, ")
            raise PluginError(f"{origin} does not load ({cause}): {remedy}") from error
        FOLDERS.add(Path(module.__file__ or "").parent)
        added = {
            each.name: [name for name in each.variants if name not in old] for each, old in before.items()
        }
        _require_distinct_names()
        declared = [each.name for each in DECLARED[known:]]
        functions = (function for each in DECLARED[known:] for function in each.definitions)
        sources = own_files(module, functions) | {path for each in DECLARED[known:] for path in each.files}
        counted.update(sources)
        others = uninstalled_files(sys.modules.keys() - earlier_modules) - counted
        digest = files_digest(origin, sources) + (files_digest(origin, others) if others else "")
        return Plugin(origin, digest, {name: own for name, own in added.items() if own}, declared)

    points = sorted(importlib.metadata.entry_points(group=ENTRY_POINTS), key=lambda point: point.value)
    plugins = [
        loaded(
            f"{point.dist.name} {point.dist.version}" if point.dist else point.name,
            functools.partial(importlib.import_module, point.module),
            None,
            "mend that package, or uninstall it",
        )
        for point in points
    ]
    for path in dict.fromkeys(each.resolve() for each in files):
        plugins.append(
            loaded(path.name, functools.partial(_run_file, path), path.parent, "mend it and run again")
        )
    return plugins


def declared_operations() -> dict[str, Operation[Any, Any, Any]]:
    """A file may run twice, as a plug-in and as another's import. The later operation has all variants."""
    return {each.name: each for each in DECLARED}


def mistake(error: Exception, planner: Callable[..., Any] | None) -> PluginError:
    """For an error in a plug-in's variant. If none of its lines raised that, the planner is blamed."""
    return PluginError(explained(error, FOLDERS, getattr(planner, "__code__", None)))


def _require_distinct_names() -> None:
    places: dict[str, str] = {}
    for each in DECLARED:
        if (first := places.setdefault(each.name, each.place)) != each.place:
            raise PluginError(f"{first} and {each.place} both declare {each.name}: rename one")


def _run_file(path: Path) -> types.ModuleType:
    """Under a name of its own, so that a file called split.py or numpy.py stands in for no module."""
    module = types.ModuleType(f"kernelgate_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _package_folders(error: BaseException) -> list[Path]:
    """That of the first module which the import ran."""
    frames = traceback.extract_tb(error.__traceback__)
    return [Path(frame.filename).parent for frame in frames if frame.name == "<module>"][:1]
