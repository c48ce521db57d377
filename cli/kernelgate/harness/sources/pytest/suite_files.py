"""Which of a project's files are its pytest suite, and not the code that the suite measures."""

import ast
import functools
import os
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kernelgate.harness.builds.repository import fingerprints
from kernelgate.harness.layout import is_environment
from kernelgate.harness.sources.pytest import config_files
from kernelgate.harness.sources.pytest.naming import NAMES

_TEST_FOLDER = re.compile(r"tests?")
_TOP_TEST_FOLDER = re.compile(r"(test(s|ing)?|bench(es|marks?|marking)?|perf(ormance)?)([_-]?tests?)?")
_VENDORED = re.compile(r"third[_-]?party|3rdparty|external|extern|_?vendor(ed)?|_?deps", re.IGNORECASE)
# What a build has made of a side's own code.
_BUILT = (".so", ".o", ".a", ".pyc")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "build", "dist")
_LARGEST_MODULE = 1 << 22


def suite_files(folder: Path, paths: Sequence[str], packages: Collection[str]) -> dict[str, str]:
    """A fingerprint of each, by its path from `folder`. `packages` are likely names of the project's.

    They are the benchmark modules under the paths, their test folders, and each conftest.py and pytest
    configuration above them.
    """
    named = [Path(each) for each in paths if (folder / each).is_file()]
    files = (file for path in paths for file in files_under(folder, Path(path)))
    modules = {*named, *benchmark_modules(folder, list(files))}
    above = {parent for each in (*modules, *(Path(path, "_") for path in paths)) for parent in each.parents}
    found = modules | {each / "conftest.py" for each in above}
    for tests in filter(None, {_test_folder(each, packages) for each in above}):
        found.update(each for each in files_under(folder, tests) if each.suffix not in _BUILT)
    configs = {each / name for each in above for name in config_files.NAMES}
    sections = {str(each): config_files.section_of(folder / each) for each in configs - found}
    prints = {str(each): fingerprints(folder / each)["."] for each in found if (folder / each).is_file()}
    prints |= {name: ascii(sorted(own.items())) for name, own in sections.items() if own is not None}
    return dict(sorted(prints.items()))


def benchmark_modules(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Those of the files that pytest collects by their names, and that hold benchmarks."""
    patterns = functools.cache(functools.partial(config_files.python_files, folder))
    tests = [each for each in files if each.suffix == ".py" and any(map(each.match, patterns(each.parent)))]
    conftests = {folder / parent / "conftest.py" for each in tests for parent in each.parents}
    fixtures = _with_wrappers([node for each in conftests for node in _nodes_of(each)])
    return [each for each in tests if holds_benchmarks(folder / each, fixtures=fixtures)]


def own_files(folder: Path) -> list[Path]:
    """All but other projects' code."""
    return [
        each for each in files_under(folder, Path()) if not any(map(_VENDORED.fullmatch, each.parts[:-1]))
    ]


def files_under(folder: Path, start: Path) -> Iterator[Path]:
    """From `folder`. Hidden files, environments and builds are left out."""
    for parent, folders, names in os.walk(folder / start):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name not in _SKIPPED_FOLDERS and not is_environment(Path(parent, name))
        )
        yield from (Path(parent, name).relative_to(folder) for name in sorted(names) if name[0] != ".")


def holds_benchmarks(module: Path, prefix: str = "", fixtures: Collection[str] = NAMES) -> bool:
    """Whether anything in it has the mark, or a function whose name starts so takes one of the fixtures."""
    if not any(map((source := text_of(module)).__contains__, fixtures)):
        return False
    if not (nodes := _nodes_of(module)):  # It may be for a newer Python, or the change may have broken it.
        return bool(re.search(r"def test\w*\([^)]*benchmark|mark\.(codspeed_)?benchmark", source))
    takers = _taking(nodes, fixtures)
    return any(map(_is_mark, nodes)) or any(name.startswith(prefix) for name in takers)


def _nodes_of(module: Path) -> list[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return list(ast.walk(ast.parse(text_of(module))))
    return []


def _with_wrappers(nodes: Sequence[ast.AST]) -> set[str]:
    """The fixtures, with the functions that take one of them, and so on."""
    names = set(NAMES)
    while more := _taking(nodes, names) - names:
        names |= more
    return names


def _is_mark(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in NAMES and ast.unparse(node.value).endswith("mark")


def _taking(nodes: Sequence[ast.AST], fixtures: Collection[str]) -> set[str]:
    functions = (each for each in nodes if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    return {each.name for each in functions if any(one.arg in fixtures for one in _required(each.args))}


def _required(given: ast.arguments) -> list[ast.arg]:
    """An argument that has a default is no fixture."""
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return [*given.args[: len(given.args) - len(given.defaults)], *(each for each, own in named if not own)]


def _test_folder(path: Path, packages: Collection[str]) -> Path | None:
    """The outermost one that is the path or holds it. Within a package, only `tests` is surely no library."""
    for at, name in enumerate(path.parts):
        if name not in packages and (_TEST_FOLDER if at else _TOP_TEST_FOLDER).fullmatch(name):
            return Path(*path.parts[: at + 1])
    return None


def text_of(path: Path) -> str:
    is_read = os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= _LARGEST_MODULE
    return path.read_text(encoding="utf-8-sig", errors="replace") if is_read else ""
