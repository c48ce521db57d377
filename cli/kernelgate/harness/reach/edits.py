"""Finds the functions and constants of a Python file that a change edits."""

import ast
import functools
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.reach.differences import Differences, FilePair, Inspected

MODULE_CODE = "<module>"

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)


class Function(NamedTuple):
    """A function, or a module's own code."""

    name: str
    """With the classes and functions around it."""
    lines: range
    code: str
    """Without comments, layout, docstrings, and the functions within it."""
    names: frozenset[str]
    """The variables and attributes that it reads."""


class Outline(NamedTuple):
    """A Python file's functions, outermost first, and the statements that give each of its constants."""

    functions: Sequence[Function]
    constants: Mapping[str, list[str]]
    effects: Sequence[str] = ()
    """Its other statements that an import runs: imports, calls, and assignments into other objects."""

    def at(self, line: int, name: str) -> Function:
        """That of a code object. A lambda or a comprehension is a part of the function around it."""
        around = [each for each in self.functions[1:] if line in each.lines and name != MODULE_CODE]
        named = [each for each in around if each.name.rpartition(".")[2] == name]
        return (named or around or self.functions[:1])[-1]


class Edit(NamedTuple):
    """What a change does to one function."""

    is_edited: bool = False
    constants: tuple[str, ...] = ()
    """The edited ones that it reads, which are known only by their names."""


class PythonEdits:
    """The edits in the Python files that differ between two sides."""

    def __init__(self, differences: Differences, side: Inspected) -> None:
        """`side` is the head. Constants are followed only within the project and the suite."""
        project = self._project = {*side.project, side.suite}
        pairs = [pair for name, pair in differences.files.items() if name.endswith(".py")]
        self._pairs = {path: pair for pair in pairs for path in pair if path}
        self._edited = functools.cache(_edited_functions)
        # A new constant is read only by code that is new too.
        self._constants = {
            name
            for base, head in pairs
            if base and head and any(map(head.is_relative_to, project))
            for name, old in outline_of(base).constants.items()
            if outline_of(head).constants.get(name, old) != old
        }

    def edit_at(self, path: Path, line: int, name: str) -> Edit:
        """Of the function that holds a code object, on either side."""
        if path not in self._pairs and self._project.isdisjoint((path, *path.parents)):
            return Edit()
        function = outline_of(path).at(line, name)
        is_edited = path in self._pairs and function.name in self._edited(self._pairs[path])
        return Edit(is_edited, tuple(sorted(function.names & self._constants)))

    def has_edited_effects(self, path: Path) -> bool:
        """Whether importing the file does something else, beyond what it defines."""
        base, head = (
            outline_of(each).effects if each else [] for each in self._pairs.get(path, (None, None))
        )
        return base != head


def _edited_functions(pair: FilePair) -> set[str]:
    before, after = (
        {(each.name, each.code) for each in outline_of(path).functions} if path else set() for path in pair
    )
    return {name for name, _ in before ^ after}


def syntax_of(path: Path) -> ast.Module | None:
    """None for a file that this Python cannot parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError, OSError):
        return None


def outline_of(path: Path) -> Outline:
    """An empty one, with the module's code alone, for a file that does not parse."""
    try:
        status = path.stat()
        return _outline(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    except (OSError, RecursionError):
        return Outline([Function(MODULE_CODE, range(0), "", frozenset())], {})


@functools.lru_cache(maxsize=4096)
def _outline(path: Path, stamp: object) -> Outline:
    tree = syntax_of(path) or ast.Module([], [])
    constants, effects = defaultdict(list), []
    for node in _own_nodes(tree):
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        if is_store or isinstance(node, ast.Expr | ast.Import | ast.ImportFrom):
            effects.append(ast.dump(node))
        if isinstance(node, _ASSIGNMENTS):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in (each.id for each in ast.walk(target) if isinstance(each, ast.Name)):
                    constants[name].append(ast.dump(node))
    return Outline(list(_functions(tree, MODULE_CODE, "")), constants, effects)


def _functions(node: ast.AST, name: str, prefix: str) -> Iterator[Function]:
    own = list(_own_nodes(node))
    names = {each.id for each in own if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    names |= {each.attr for each in own if isinstance(each, ast.Attribute)}
    lines = range(0)
    if isinstance(node, _FUNCTIONS):
        first = min(each.lineno for each in (node, *node.decorator_list))
        lines = range(first, (node.end_lineno or first) + 1)
    yield Function(name, lines, repr([_shallow(each) for each in (node, *own)]), frozenset(names))
    yield from _inner_functions(node, prefix)


def _inner_functions(node: ast.AST, prefix: str) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTIONS):
            yield from _functions(child, prefix + child.name, f"{prefix}{child.name}.")
        else:
            yield from _inner_functions(
                child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Depth first, less docstrings and inner functions."""
    for child in filter(_is_own, ast.iter_child_nodes(node)):
        yield child
        yield from _own_nodes(child)


def _is_own(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_docstring and not isinstance(node, _FUNCTIONS)


def _shallow(node: ast.AST) -> tuple[object, ...]:
    """A node without its children, but with as much as tells which of them is where."""

    def plain(value: object) -> object:
        if isinstance(value, list):
            return [plain(each) for each in value if _is_own(each)]
        return "node" if isinstance(value, ast.AST) else value

    return type(node).__name__, *(plain(value) for _, value in ast.iter_fields(node))
