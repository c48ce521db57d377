"""Checks that a side does not use the files of another tree.

A library's search path, an editable install or a link may lead there, in any language.
"""

import filecmp
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.reach.opens import watch_tree

T = TypeVar("T")

# An editor or an indexer may open a file at any time, but hardly in each of this many runs.
_RUNS = 3
# Its workers are the same for both sides, also when the project is kernelgate.
_HARNESS = Path(__file__).resolve().parents[1]
_CODE_STARTS = (b"\x7fELF", b"#!")


def without_strays(run: Callable[[], T], role: str, own: Path, others: Iterable[Path]) -> T:
    """Calls `run`, and refuses the side if that opens another tree's version of a file."""
    trees = [each for each in dict.fromkeys(others) if each != own]
    result, strays = _always_opened(run, trees, lambda file: _is_stray(file, own, trees))
    for file in strays:
        raise HarnessError(
            f"{role} would use {file}, which is not its own version of that file: "
            "check for an editable install, a link, an RPATH or LD_LIBRARY_PATH that leads there, "
            "or set source-roots"
        )
    return result


def without_shadows(run: Callable[[], T], role: str, tree: Path, twins: Mapping[Path, Path]) -> T:
    """For an interpreter. `twins` has its installed version of each file that the tree could shadow."""
    result, shadows = _always_opened(
        run, [tree], lambda file: file in twins and not filecmp.cmp(file, twins[file], shallow=False)
    )
    for file in shadows:
        raise HarnessError(
            f"{role} would import {file} in place of its own {twins[file]}: "
            "run the benchmarks from a folder that does not hold the package, or compare two revisions"
        )
    return result


def _always_opened(
    run: Callable[[], T], trees: list[Path], is_wrong: Callable[[Path], bool]
) -> tuple[T, list[Path]]:
    result, opened = _watched(run, trees)
    wrong = set(filter(is_wrong, opened))
    for _ in range(_RUNS - 1):
        wrong &= _watched(run, trees)[1] if wrong else set()
    return result, sorted(wrong)


def _watched(run: Callable[[], T], trees: list[Path]) -> tuple[T, set[Path]]:
    try:
        watch = watch_tree(*trees)
    except OSError:
        return run(), set()
    with closing(watch):
        result, opened = run(), set[Path]()
        with suppress(OSError):
            opened = watch.take()
    return result, opened


def _is_stray(file: Path, own: Path, trees: list[Path]) -> bool:
    """Data that only the other tree has, such as a large input that git ignores, may serve both sides."""
    tree = max(
        (each for each in (own, *trees) if file.is_relative_to(each)), key=lambda each: len(each.parts)
    )
    with suppress(OSError):
        if tree == own or file.is_relative_to(_HARNESS) or not file.is_file() or file.suffix == ".pyc":
            return False
        if (twin := own / file.relative_to(tree)).is_file():
            return not filecmp.cmp(file, twin, shallow=False)
        with file.open("rb") as content:
            return file.suffix == ".py" or content.read(4).startswith(_CODE_STARTS)
    return False
