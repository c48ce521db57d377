"""Which of a project's files are its pytest suite, and not the code that the suite measures."""

import ast
import configparser
import os
import re
import tomllib
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kernelgate.harness.layout import is_environment
from kernelgate.harness.sources.pytest.naming import NAMES

_DEFAULT_PATTERNS = ("test_*.py", "*_test.py")
_TEST_FOLDER = re.compile(r"tests?")
_TOP_TEST_FOLDER = re.compile(r"(test(s|ing)?|bench(es|marks?|marking)?|perf(ormance)?)([_-]?tests?)?")
_VENDORED = re.compile(r"third[_-]?party|3rdparty|external|extern|_?vendor(ed)?|_?deps", re.IGNORECASE)
# What a build has made of a side's own code.
_BUILT = (".so", ".o", ".a", ".pyc")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "build", "dist")
_LARGEST_MODULE = 1 << 22


def suite_files(folder: Path, paths: Sequence[str], packages: Collection[str]) -> list[Path]:
    """The benchmark modules under the paths, each conftest.py above those, and their test folders.

    They are given from `folder`. `packages` are names that the project's own code may have.
    """
    named = [Path(each) for each in paths if (folder / each).is_file()]
    files = (file for path in paths for file in files_under(folder, Path(path)))
    modules = {*named, *benchmark_modules(folder, list(files))}
    found = modules | {parent / "conftest.py" for each in modules for parent in each.parents}
    for tests in filter(None, {_test_folder(each.parent, packages) for each in modules}):
        found.update(each for each in files_under(folder, tests) if each.suffix not in _BUILT)
    return sorted(each for each in found if (folder / each).is_file())


def benchmark_modules(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Those of the files that pytest collects by their names, and that hold benchmarks."""
    patterns = _python_files(folder)
    return [each for each in files if any(map(each.match, patterns)) and holds_benchmarks(folder / each)]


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


def holds_benchmarks(module: Path, prefix: str = "") -> bool:
    """Whether anything in it has the mark, or a function whose name starts so takes the fixture."""
    try:
        if module.stat().st_size > _LARGEST_MODULE or b"benchmark" not in (source := module.read_bytes()):
            return False
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(source))
    except (OSError, ValueError, RecursionError):
        return False
    except SyntaxError:  # It may be for a newer Python, or the change may have broken it.
        return bool(re.search(rb"def test\w*\([^)]*benchmark|mark\.(codspeed_)?benchmark", source))
    return any(_is_mark(node) or _takes_fixture(node, prefix) for node in nodes)


def _is_mark(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in NAMES and ast.unparse(node.value).endswith("mark")


def _takes_fixture(node: ast.AST, prefix: str) -> bool:
    """An argument that has a default is no fixture."""
    if not (isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith(prefix)):
        return False
    given = node.args
    required = given.args[: len(given.args) - len(given.defaults)]
    required += [
        each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default
    ]
    return any(each.arg in NAMES for each in required)


def _python_files(folder: Path) -> Sequence[str]:
    """pytest's setting of that name."""
    for name in ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, configparser.Error):
            text = (folder / name).read_text(encoding="utf-8-sig")
            if name.endswith(".toml"):
                document = tomllib.loads(text)
                table = document.get("tool", document)["pytest"]
                value = table.get("ini_options", table)["python_files"]
            else:
                (parser := configparser.RawConfigParser()).read_string(text)
                value = parser["tool:pytest" if name == "setup.cfg" else "pytest"]["python_files"]
            return value.split() if isinstance(value, str) else [str(each) for each in value if each]
    return _DEFAULT_PATTERNS


def _test_folder(path: Path, packages: Collection[str]) -> Path | None:
    """The outermost one that is the path or holds it. Within a package, only `tests` is surely no library."""
    for at, name in enumerate(path.parts):
        if name not in packages and (_TEST_FOLDER if at else _TOP_TEST_FOLDER).fullmatch(name):
            return Path(*path.parts[: at + 1])
    return None


def text_of(path: Path) -> str:
    is_read = os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= _LARGEST_MODULE
    return path.read_text(encoding="utf-8-sig", errors="replace") if is_read else ""
