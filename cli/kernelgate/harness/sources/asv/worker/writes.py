"""Notes the files that this process writes through Python, by its audit events."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any


def watch() -> tuple[set[str], set[str]]:
    """Two sets that fill from now on: the paths that are written, and the old files that are added to."""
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
            path = os.path.realpath(os.fsdecode(path))
            (kind if Path(path).exists() else written).add(path)
            appended.difference_update(written)

    sys.addaudithook(note)
    return written, appended
