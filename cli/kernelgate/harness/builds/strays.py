"""Checks that a side which runs in its own folder does not use the files of another tree.

A library's search path, an editable install or a link may lead there, in any language.
"""

import filecmp
from collections.abc import Callable, Iterable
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
    result, strays = _watched(run, own, trees)
    for _ in range(_RUNS - 1):
        strays &= _watched(run, own, trees)[1] if strays else set()
    for file in sorted(strays):
        raise HarnessError(
            f"{role} would use {file}, which is not its own version of that file: "
            "check for an editable install, a link, an RPATH or LD_LIBRARY_PATH that leads there, "
            "or set source-roots"
        )
    return result


def _watched(run: Callable[[], T], own: Path, trees: list[Path]) -> tuple[T, set[Path]]:
    try:
        watch = watch_tree(*trees)
    except OSError:
        return run(), set()
    with closing(watch):
        result, opened = run(), set[Path]()
        with suppress(OSError):
            opened = watch.take()
    return result, {file for file in opened if _is_stray(file, own, trees)}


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
