"""Finds the files that decide what a plug-in does, so that an edit of any gives it a new version."""

import ast
import hashlib
import importlib.util
import inspect
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_SUFFIXES = ("py", "cl")


def digest_of_sources(
    origin: str, module: ModuleType, functions: Iterable[Callable[..., Any]], kernels: Iterable[Path]
) -> str:
    """`functions` define its operations, and may come from any module."""
    homes = filter(None, (inspect.getmodule(getattr(each, "func", each)) for each in functions))
    modules = {module, *(each for each in homes if not each.__name__.startswith("kernelgate."))}
    files = sorted({*kernels, *(path for each in modules for path in _files_of(each))})
    sources = (each.read_bytes() for each in files if each.is_file())
    return hashlib.sha256(b"".join([origin.encode(errors="replace"), *sources])).hexdigest()[:8]


def _files_of(module: ModuleType) -> list[Path]:
    """Kernels may lie beside it. So may other modules, which count if its package or imports hold them."""
    if not (name := getattr(module, "__file__", None)):
        return []
    path = Path(name)
    beside = _under(path.parent) if module.__package__ else path.parent.glob("*.cl")
    return [*beside, *_with_imports(path)]


def _with_imports(path: Path) -> list[Path]:
    """The file, and what it imports of the user's own. Modules beside it count with their imports."""
    found, elsewhere = [path], set[str]()
    for each in found:
        for name in _imported(each) if each.suffix == ".py" else ():
            top = path.parent / name
            siblings = {own for own in (top.with_suffix(".py"), *_under(top)) if own.is_file()}
            found += sorted(siblings - set(found))
            if not siblings:
                elsewhere.add(name)
    return [*found, *(each for name in elsewhere for each in _uninstalled(name))]


def _imported(path: Path) -> Iterator[str]:
    """The first part of each module's name."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _uninstalled(name: str) -> list[Path]:
    """The files of a module or package that comes from PYTHONPATH, or from an editable install."""
    if name in (*sys.stdlib_module_names, "__main__", "kernelgate"):
        return []
    if not (spec := importlib.util.find_spec(name)):
        return []
    installs = (*site.getsitepackages(), site.getusersitepackages())
    places = map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
    own = (place for place in places if not any(map(place.is_relative_to, installs)))
    return [each for place in own for each in (place, *_under(place))]


def _under(folder: Path) -> list[Path]:
    return [each for suffix in _SUFFIXES for each in folder.glob(f"**/*.{suffix}")]
