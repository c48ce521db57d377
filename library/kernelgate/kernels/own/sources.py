"""Reads a user's `.cl` files, with the files that they include."""

import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def with_includes(files: Sequence[Path]) -> list[Path]:
    """Those that exist."""
    found = [each for each in files if each.is_file()]
    for path in found:
        for line in path.read_text("utf-8-sig", errors="replace").splitlines():
            if (included := _included(path, line)) and included not in found:
                found.append(included)
    return found


def joined(files: Sequence[Path]) -> str:
    for path in files:
        if not path.is_file():
            there = ", ".join(sorted(each.name for each in path.parent.glob("*.cl"))) or "no .cl file"
            raise FileNotFoundError(f"there is no {path}: set source=; its folder has {there}")
    return "\n".join(_expanded(each, ()) for each in files)


def _expanded(path: Path, including: tuple[Path, ...]) -> str:
    """A driver would not know where to look, and its cache would miss an edit of the included file."""
    lines = [f'#line 1 "{path.name}"']
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if (included := _included(path, line)) is None:
            lines.append(line)
        else:
            inner = "" if included in including else _expanded(included, (*including, path))
            lines += [inner, f'#line {number + 1} "{path.name}"']
    return "\n".join(lines)


def _included(path: Path, line: str) -> Path | None:
    found = _INCLUDE.match(line)
    return included if found and (included := (path.parent / found[1]).resolve()).is_file() else None
