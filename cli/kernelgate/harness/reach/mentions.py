"""Finds the differing files that a case might come to read, though the calls that were traced did not.

A later call may take another branch, and import a module or open a file there. It must then name it.
"""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.reach.edits import syntax_of

COMPILED_SUFFIXES = (".so", ".pyd")

# Code that uses one of these may import a module that it does not name.
_IMPORTS_BY_NAME = {
    *("importlib", "pkgutil", "pkg_resources", "runpy", "pydoc", "import_module", "import_string"),
    *("__import__", "__package__", "exec", "eval", "pickle", "cloudpickle", "dill", "joblib", "shelve"),
}
_LISTS_FOLDERS = {"listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk", "copytree"}
_DOTTED = re.compile(r"[^\W\d]\w*(?:\.\w+)*")
_PREFIX = re.compile(r"([^\W\d][\w.]*)\.\w*(?:%s|\{\w*\}|(?<=[._]))")
_PLACEHOLDER = re.compile(r"^$|[*?}]$|%\w$")


class Mentions(NamedTuple):
    """What some Python code names."""

    modules: frozenset[str] = frozenset()
    """Those that it imports, and anything in its strings that could be one."""
    imported: frozenset[str] = frozenset()
    """The top-level packages and modules that it imports."""
    path_parts: frozenset[str] = frozenset()
    """Its strings, split at slashes."""
    identifiers: frozenset[str] = frozenset()
    prefixes: frozenset[str] = frozenset()
    """The packages whose modules' names it may put together, as in f"package.{name}"."""


class ProjectCode:
    """The Python files of one side's project and of the suite, and what each of them names."""

    def __init__(self, files: Iterable[Path], import_path: Collection[Path]) -> None:
        self._import_path = import_path
        self._files = {each for each in files if each.suffix in (".py", *COMPILED_SUFFIXES)}
        self._by_module: dict[str, list[Path]] = defaultdict(list)
        for file in self._files:
            for name in _module_names(file):
                self._by_module[name].append(file)
        self._mentions = functools.cache(self._read)

    def might_read(self, loaded: Collection[Path], differing: Collection[Path], folder: Path) -> Path | None:
        """The first of the differing files, all under `folder`, that code which is loaded could lead to."""
        possible = self._closure(self._files.intersection(loaded))
        named = Mentions(
            *(
                frozenset().union(*each)
                for each in zip(Mentions(), *map(self._mentions, possible), strict=True)
            )
        )
        # Nothing shows what compiled code imports.
        imports_any = bool(named.identifiers & _IMPORTS_BY_NAME) or any(
            each.suffix in COMPILED_SUFFIXES for each in possible
        )
        packages = named.imported | {
            self._parts(each, folder)[0] for each in possible if folder in each.parents
        }
        for file in differing:
            parts = self._parts(file, folder)
            is_in_package = parts[0] in packages or parts[0] in named.prefixes
            if file.suffix in (".py", *COMPILED_SUFFIXES):
                is_possible = (
                    file in possible
                    or parts[0] in named.prefixes
                    or (imports_any and (is_in_package or len(parts) == 1))
                )
            else:
                is_possible = is_in_package or _is_named_by_pattern(file, named.path_parts)
            if is_possible or named.path_parts.intersection(parts):
                return file
        return None

    def lists_folders(self, loaded: Collection[Path]) -> bool:
        possible = self._closure(self._files.intersection(loaded))
        return any(self._mentions(each).identifiers & _LISTS_FOLDERS for each in possible)

    def _closure(self, files: set[Path]) -> set[Path]:
        waiting = list(files)
        while waiting:
            modules = self._mentions(waiting.pop()).modules
            found = {file for name in modules & self._by_module.keys() for file in self._by_module[name]}
            waiting += found - files
            files = files | found
        return files

    def _parts(self, file: Path, folder: Path) -> tuple[str, ...]:
        """Of its path from the nearest folder of the import path."""
        roots = [each for each in (folder, *self._import_path) if each in file.parents]
        return file.relative_to(max(roots, key=lambda each: len(each.parts))).parts

    def _read(self, file: Path) -> Mentions:
        if file.suffix != ".py":
            return Mentions()
        if (tree := syntax_of(file)) is None:  # Its syntax may be newer than this Python's.
            text = file.read_text(encoding="utf-8", errors="replace")
            words = frozenset(re.findall(r"[\w.*-]+", text)) | frozenset(re.findall(r"\w+", text))
            return Mentions(words, words, words, words | _IMPORTS_BY_NAME, words)
        nodes = list(ast.walk(tree))
        docstrings = {id(each.value) for each in nodes if isinstance(each, ast.Expr)}
        constants = (
            each.value for each in nodes if isinstance(each, ast.Constant) and id(each) not in docstrings
        )
        strings = [
            str(each, "latin-1") if isinstance(each, bytes) else each
            for each in constants
            if isinstance(each, str | bytes)
        ]
        imports = {name for node in nodes for name in _imports(node, file)}
        dotted, own = imports.union(*map(_DOTTED.findall, strings)), next(_module_names(file), "")
        if file.name == "__init__.py":  # Its `__all__`, or a table of lazy imports, names its modules.
            dotted |= {f"{own}.{each.lstrip('.')}" for each in strings}
        starts = {found[1] for each in strings if (found := _PREFIX.fullmatch(each))}
        if any(map(_extends_own_name, nodes)):
            starts.add(own)
        return Mentions(
            frozenset(name.rsplit(".", cut)[0] for name in dotted for cut in range(name.count(".") + 1)),
            frozenset(name.partition(".")[0] for name in imports),
            frozenset(part for each in strings for part in each.split("/")),
            frozenset(
                {each.id for each in nodes if isinstance(each, ast.Name)}
                | {each.attr for each in nodes if isinstance(each, ast.Attribute)}
                | {part for name in imports for part in name.split(".")}
            ),
            frozenset(each.partition(".")[0] for each in starts),
        )


def _module_names(file: Path) -> Iterator[str]:
    """Shortest first. Any folder above its outermost package may be on the import path."""
    parts = [*file.parent.parts[1:], file.name.partition(".")[0]]
    for depth, above in enumerate(file.parents, 1):
        name = ".".join(parts[-depth:]).removesuffix(".__init__")
        if not (above / "__init__.py").exists() and name != "__init__":
            yield name
        if not above.name.isidentifier():
            return


def _imports(node: ast.AST, file: Path) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        package = ""
        if 0 < node.level <= len(file.parents):
            package = next(_module_names(file.parents[node.level - 1] / "__init__.py"), "")
        for each in node.names:
            yield ".".join(filter(None, (package, node.module, each.name)))


def _extends_own_name(node: ast.AST) -> bool:
    """As in f"{__name__}.{module}"."""
    is_joining = isinstance(node, ast.JoinedStr | ast.BinOp)
    return is_joining and any(isinstance(each, ast.Name) and each.id == "__name__" for each in ast.walk(node))


def _is_named_by_pattern(file: Path, path_parts: Collection[str]) -> bool:
    """As by "*.json", or by the end of an f-string."""
    starts = (each.removesuffix(file.suffix) for each in path_parts if each.endswith(file.suffix))
    return bool(file.suffix) and any(map(_PLACEHOLDER.search, starts))
