"""Tells whether files are still as they were."""

import contextlib
import hashlib
import stat
from collections.abc import Iterable
from pathlib import Path

Stamp = tuple[int, int] | None
"""A file's size, and the time of its last change. A folder has none."""


def stamps_under(folder: Path) -> dict[Path, Stamp]:
    return {path: _stamp(path) for path in folder.resolve().rglob("*")}


def remove(paths: Iterable[Path]) -> None:
    """They must include all that lies in any folder among them."""
    for path in sorted(paths, reverse=True):
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink(missing_ok=True)


class Contents:
    """What some files held when they were noted. A folder stands for the files in it."""

    def __init__(self, paths: Iterable[Path]) -> None:
        files = (each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
        self._noted = {path: (_stamp(path), _digest(path)) for path in files if path.suffix != ".pyc"}

    def ignore(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._noted.pop(path, None)

    def first_change(self) -> Path | None:
        """A file that is gone, or holds something else. One that was written again as it was is no change."""
        for path, (stamp, digest) in self._noted.items():
            if (now := _stamp(path)) != stamp:
                if _digest(path) != digest:
                    return path
                self._noted[path] = now, digest
        return None


def _stamp(path: Path) -> Stamp:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return status.st_size, status.st_mtime_ns
    return None


def _digest(path: Path) -> bytes | None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()
    return None
