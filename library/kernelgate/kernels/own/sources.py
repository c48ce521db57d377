"""Reads a user's `.cl` files, with the files that they include."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
_ONCE = re.compile(r"^\s*#\s*pragma\s+once\b")


def with_includes(files: Sequence[Path]) -> list[Path]:
    """Those that exist."""
    found = [each for each in files if each.is_file()]
    for path in found:
        for line in _lines(path):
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
    lines, own = [f'#line 1 "{path.name}"'], _lines(path)
    for number, line in enumerate(own, 1):
        if (included := _included(path, line)) is None:
            lines.append(_ONCE.sub("", line))
        else:
            inner = "" if included in including else _expanded(included, (*including, path))
            lines += [inner, f'#line {number + 1} "{path.name}"']
    if any(map(_ONCE.match, own)):
        guard = f"ONCE_{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
        lines = [f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"]
    return "\n".join(lines)


def _lines(path: Path) -> list[str]:
    """A compiler passes over any byte in a comment, and names the line of one that stands elsewhere."""
    if "\0" in (text := path.read_text("utf-8-sig", errors="replace")):
        raise ValueError(f"{path.name} is not UTF-8 text: save it as that")
    return text.removesuffix("\n").split("\n")


def _included(path: Path, line: str) -> Path | None:
    found = _INCLUDE.match(line)
    return included if found and (included := (path.parent / found[1]).resolve()).is_file() else None
