"""Which of a project's files are its pytest suite, and not the code that the suite measures."""

import ast
import os
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

_NAMES = ("benchmark", "codspeed_benchmark")
_TEST_MODULE = re.compile(r"(test_.*|.*_test|conftest)\.py")
_TEST_FOLDER = re.compile(r"tests?")
_TOP_TEST_FOLDER = re.compile(r"(test(s|ing)?|bench(es|marks?|marking)?|perf(ormance)?)([_-]?tests?)?")
# What a build has made of a side's own code.
_BUILT = (".so", ".o", ".a", ".pyc")
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages", "build", "dist")
_LARGEST_MODULE = 1 << 22


def suite_files(folder: Path, paths: Sequence[str], packages: Collection[str]) -> list[Path]:
    """The test modules under the paths, each conftest.py above them, and all files of a folder of tests.

    They are given from `folder`. `packages` are names that the project's own code may have.
    """
    found = set()
    for path in map(Path, paths):
        found |= {each / "conftest.py" for each in path.parents} | {path}
        start = _test_folder(path, packages) or path
        for file in files_under(folder, start):
            is_module = _TEST_MODULE.fullmatch(file.name) or (
                may_be_collected(file) and holds_benchmarks(folder / file)
            )
            if is_module or (_test_folder(file.parent, packages) and file.suffix not in _BUILT):
                found.add(file)
    return sorted(each for each in found if (folder / each).is_file())


def files_under(folder: Path, start: Path) -> Iterator[Path]:
    """From `folder`. Hidden files, environments and builds are left out."""
    for parent, folders, names in os.walk(folder / start):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "."
            and name not in _SKIPPED_FOLDERS
            and not Path(parent, name, "pyvenv.cfg").exists()
        )
        yield from (Path(parent, name).relative_to(folder) for name in sorted(names) if name[0] != ".")


def may_be_collected(path: Path) -> bool:
    """A project may have told pytest to collect more than its default names."""
    return bool(re.fullmatch(r".*(test|bench|perf).*\.py", path.name))


def holds_benchmarks(module: Path) -> bool:
    """Whether a function in it takes the fixture, or anything in it has the mark."""
    try:
        if module.stat().st_size > _LARGEST_MODULE or b"benchmark" not in (source := module.read_bytes()):
            return False
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(source))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return False
    return any(
        (isinstance(node, ast.arg) and node.arg in _NAMES)
        or (
            isinstance(node, ast.Attribute)
            and node.attr in _NAMES
            and ast.unparse(node.value).endswith("mark")
        )
        for node in nodes
    )


def _test_folder(path: Path, packages: Collection[str]) -> Path | None:
    """The outermost one that is the path or holds it. Within a package, only `tests` is surely no library."""
    for at, name in enumerate(path.parts):
        if name not in packages and (_TEST_FOLDER if at else _TOP_TEST_FOLDER).fullmatch(name):
            return Path(*path.parts[: at + 1])
    return None
