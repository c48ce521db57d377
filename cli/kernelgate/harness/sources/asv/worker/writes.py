"""Notes the files that this process writes through Python, by its audit events."""

from __future__ import annotations

import os
import sys
from typing import Any


def watch() -> tuple[set[str], set[str]]:
    """Two sets that fill from now on: the files that are written, and those only appended to, as logs are."""
    written: set[str] = set()
    appended: set[str] = set()

    def note(event: str, arguments: Any) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path, kind = arguments[0], appended if arguments[2] & os.O_APPEND else written
        elif event in ("os.rename", "os.link", "os.symlink", "sqlite3.connect"):
            path, kind = arguments[0 if event == "sqlite3.connect" else 1], written
        else:
            return
        if isinstance(path, (str, bytes, os.PathLike)):
            kind.add(os.path.realpath(os.fsdecode(path)))
            appended.difference_update(written)

    sys.addaudithook(note)
    return written, appended
