"""Finds the files that decide what a plug-in does, so that an edit of any gives it a new version."""

import ast
import hashlib
import inspect
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

DIGEST_LENGTH = 8

_SUFFIXES = ("py", "cl")


def files_digest(origin: str, files: Iterable[Path]) -> str:
    sources = (each.read_bytes() for each in sorted(files) if each.is_file())
    return hashlib.sha256(b"".join([origin.encode(errors="replace"), *sources])).hexdigest()[:DIGEST_LENGTH]


def own_files(module: ModuleType, functions: Iterable[Callable[..., Any]]) -> set[Path]:
    """Every process finds the same. `functions` define its operations, and may come from any module."""
    homes = filter(None, (inspect.getmodule(getattr(each, "func", each)) for each in functions))
    modules = {module, *(each for each in homes if not each.__name__.startswith("kernelgate."))}
    return {path for each in modules for path in _files_of(each)}


def uninstalled_files(names: Iterable[str]) -> set[Path]:
    """Of those loaded modules that come from PYTHONPATH or an editable install, with their whole packages."""
    installs, found = (*site.getsitepackages(), site.getusersitepackages()), set[Path]()
    for name in names:
        is_ours_or_pythons = name.partition(".")[0] in (*sys.stdlib_module_names, "kernelgate")
        if is_ours_or_pythons or not (path := _path_of(sys.modules.get(name))):
            continue
        if not any(map(path.is_relative_to, installs)):
            found |= {path, *(_under(path.parent) if path.stem == "__init__" else ())}
    return found


def _path_of(module: ModuleType | None) -> Path | None:
    """A stand-in for a module may have no file, or answer to every attribute."""
    name = inspect.getattr_static(module, "__file__", None)
    return Path(name) if isinstance(name, str) else None


def _files_of(module: ModuleType) -> list[Path]:
    """Kernels may lie beside it. So may other modules, which count if its package or imports hold them."""
    if not (path := _path_of(module)):
        return []
    beside = _under(path.parent) if module.__package__ else path.parent.glob("*.cl")
    return [*beside, *_with_imports(path)]


def _with_imports(path: Path) -> list[Path]:
    """The file, and the modules and packages beside it that it imports, directly or not."""
    found = [path]
    for each in found:
        for name in _imported(each) if each.suffix == ".py" else ():
            top = path.parent / name
            siblings = {own for own in (top.with_suffix(".py"), *_under(top)) if own.is_file()}
            found += sorted(siblings - set(found))
    return found


def _imported(path: Path) -> Iterator[str]:
    """The first part of each module's name. A package may hold files that are not Python, as templates."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _under(folder: Path) -> list[Path]:
    return [each for suffix in _SUFFIXES for each in folder.glob(f"**/*.{suffix}")]
