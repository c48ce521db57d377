"""Finds the functions and constants of a Python file that a change edits."""

import ast
import functools
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.reach.differences import Differences, Inspected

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


class Constant(NamedTuple):
    """The statements that assign to one name, outside any function."""

    code: str = ""
    names: frozenset[str] = frozenset()
    """The variables and attributes that they read."""


class Outline(NamedTuple):
    """A Python file's functions, outermost first, and its constants."""

    functions: Sequence[Function]
    constants: Mapping[str, Constant]
    effects: Sequence[str] = ()
    """Its other statements that an import runs: imports, calls, and assignments into other objects."""

    def at(self, line: int, name: str) -> Function:
        """That of a code object. A lambda or a comprehension is a part of the function around it."""
        if not self.functions:
            return Function(name, range(line, line + 1), "", frozenset())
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
        self._project = {*side.project, side.suite}
        pairs = [pair for name, pair in differences.files.items() if name.endswith(".py")]
        self._pairs = {path: pair for pair in pairs for path in pair if path}
        self._is_own = functools.cache(lambda path: not self._project.isdisjoint((path, *path.parents)))

    def constants_in(self, modules: Collection[Path]) -> frozenset[str]:
        """The names that the change gives other values in those modules, directly or through each other."""
        own = [each for each in modules if each.suffix == ".py" and self._is_own(each)]
        edited: set[str] = set()
        for base, head in (self._pairs[each] for each in own if each in self._pairs):
            # A new constant is read only by code that is new too.
            before, after = (outline_of(each).constants if each else {} for each in (base, head))
            edited |= {name for name in before.keys() & after.keys() if before[name] != after[name]}
        constants = [each for path in own if edited for each in outline_of(path).constants.items()]
        while derived := {name for name, each in constants if name not in edited and each.names & edited}:
            edited |= derived
        return frozenset(edited)

    def edit_at(self, path: Path, line: int, name: str, constants: frozenset[str]) -> Edit:
        """Of the function that holds a code object, on either side. `constants` are the edited ones."""
        if path not in self._pairs and not (constants and self._is_own(path)):
            return Edit()
        function = outline_of(path).at(line, name)
        is_edited = bool(function.code) and any(
            not each or (function.name, function.code) not in _codes(outline_of(each))
            for each in self._pairs.get(path, ())
        )
        return Edit(is_edited, tuple(sorted(function.names & constants)))

    def has_edited_effects(self, path: Path) -> bool:
        """Whether importing the file does something else, beyond what it defines."""
        base, head = (
            outline_of(each).effects if each else [] for each in self._pairs.get(path, (None, None))
        )
        return base != head


def _codes(outline: Outline) -> Iterator[tuple[str, str]]:
    return ((each.name, each.code) for each in outline.functions)


def syntax_of(path: Path) -> ast.Module | None:
    """None for a file that this Python cannot parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError, OSError):
        return None


def outline_of(path: Path) -> Outline:
    """An empty one for a file that does not parse."""
    try:
        status = path.stat()
        return _outline(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    except (OSError, RecursionError, ValueError):  # The last is for an integer too long to print.
        return Outline([], {})


@functools.lru_cache(maxsize=4096)
def _outline(path: Path, stamp: object) -> Outline:
    if (tree := syntax_of(path)) is None:
        return Outline([], {})
    constants, effects = dict[str, Constant](), []
    for node in _own_nodes(tree):
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        if is_store or isinstance(node, ast.Expr | ast.Import | ast.ImportFrom):
            effects.append(ast.dump(node))
        if isinstance(node, _ASSIGNMENTS):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in (each.id for each in ast.walk(target) if isinstance(each, ast.Name)):
                    code, names = constants.get(name, Constant())
                    constants[name] = Constant(code + ast.dump(node), names | _names_read(ast.walk(node)))
    return Outline(list(_functions(tree, MODULE_CODE, "")), constants, effects)


def _functions(node: ast.AST, name: str, prefix: str) -> Iterator[Function]:
    own = list(_own_nodes(node))
    lines = range(0)
    if isinstance(node, _FUNCTIONS):
        first = min(each.lineno for each in (node, *node.decorator_list))
        lines = range(first, (node.end_lineno or first) + 1)
    yield Function(name, lines, repr([_shallow(each) for each in (node, *own)]), _names_read(own))
    yield from _inner_functions(node, prefix)


def _names_read(nodes: Iterable[ast.AST]) -> frozenset[str]:
    loads = (each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Load))
    return frozenset(each.id if isinstance(each, ast.Name) else getattr(each, "attr", "") for each in loads)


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
