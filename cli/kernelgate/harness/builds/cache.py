"""The folder that keeps environments, builds and mirrors between commands, within a stated size."""

import fcntl
import hashlib
import math
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO

import platformdirs

from kernelgate.harness.errors import HarnessError

SIZE_VARIABLE = "KERNELGATE_CACHE_GB"
DEFAULT_GB = 10

_SIZE_RECORD = "bytes-on-disk"
_SPARES, _SPARES_KEPT = "spare", 16
_BLOCK_BYTES = 512

_held: dict[Path, IO[str]] = {}
"""The lock on each folder that this process uses. No command removes a folder whose lock is held."""


def cache_folder(key: object) -> Path:
    """Outside the checkout, and one for each key. It stays at least until this process ends."""
    folder = _root() / _digest(key)
    if folder not in _held:
        folder.parent.mkdir(parents=True, exist_ok=True)
        _held[folder] = _lock_of(folder).open("a")
        fcntl.flock(_held[folder], fcntl.LOCK_SH)
        _lock_of(folder).touch()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _SIZE_RECORD).unlink(missing_ok=True)
    return folder


def size_limit() -> float:
    """In bytes."""
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(DEFAULT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text) * 1e9
    raise HarnessError(f"${SIZE_VARIABLE} is {text!r}: give a number of gigabytes, such as 10 or 2.5")


def spare_folder(home: Path, key: object) -> Path:
    """For what only saves time, within a project's folder. It does not exist until the caller makes it."""
    (folder := home / _SPARES / _digest(key)).parent.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        os.utime(folder)
    return folder


def trim(home: Path) -> float:
    """Returns the bytes by which the cache is still too large. The caller holds the project's build lock.

    Other projects' idle folders go first, and then this one's spares: the least recently used of each.
    """
    spares = sorted((home / _SPARES).glob("*"), key=lambda each: -each.stat().st_mtime)
    while len(spares) > _SPARES_KEPT:
        remove_whole(spares.pop())
    folders = sorted((each for each in _root().iterdir() if each.is_dir()), key=_last_use)
    sizes, limit = {folder: _size(folder) for folder in folders}, size_limit()
    for folder in folders:
        if sum(sizes.values()) > limit and _remove_if_idle(folder):
            del sizes[folder]
    while spares and sum(sizes.values()) > limit:
        remove_whole(spares.pop())
        sizes[home] = _size(home)
    return max(sum(sizes.values()) - limit, 0)


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def _root() -> Path:
    return platformdirs.user_cache_path("kernelgate") / "builds"


def _lock_of(folder: Path) -> Path:
    """It lies beside the folder and outlives it, so that all commands lock the same file."""
    return folder.with_suffix(".lock")


def _last_use(folder: Path) -> float:
    return _lock_of(folder).stat().st_mtime if _lock_of(folder).exists() else 0


def _size(folder: Path) -> int:
    """A file with several links counts once. An idle folder is measured only once after its use."""
    with suppress(OSError, ValueError):
        return int((folder / _SIZE_RECORD).read_text(encoding="ascii"))
    blocks: dict[int, int] = {}
    waiting = [str(folder)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:  # Another command may be building.
            for entry in entries:
                if entry.inode() not in blocks:
                    blocks[entry.inode()] = entry.stat(follow_symlinks=False).st_blocks
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    size = sum(blocks.values()) * _BLOCK_BYTES
    with suppress(OSError), _lock_of(folder).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (folder / _SIZE_RECORD).write_text(str(size), encoding="ascii")
    return size


def _remove_if_idle(folder: Path) -> bool:
    with suppress(OSError), _lock_of(folder).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        remove_whole(folder)
        return True
    return False


def remove_whole(folder: Path) -> None:
    """It first loses its name, so that an interruption leaves no half of an environment to be used."""
    if folder.exists():
        doomed = folder.with_name(f"{folder.name}-removed")
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(folder.rename(doomed), ignore_errors=True)
