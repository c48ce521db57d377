"""Learns from Linux's inotify which files are opened in some folders, by any process and in any language."""

import ctypes
import itertools
import os
import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kernelgate.harness.layout import is_environment

_IN_OPEN, _IN_QUEUE_OVERFLOW = 0x20, 0x4000
_EVENT = struct.Struct("iIII")
_UNWATCHED = (".git", ".kernelgate", "site-packages", "node_modules")
_MOST_FOLDERS = 20_000
_READ_BYTES = 1 << 16


class OpenWatch:
    """The opening of files and folders, from now on. Raises OSError where that cannot be watched."""

    def __init__(self, folders: Mapping[Path, Path]) -> None:
        """Each folder comes with the one that it stands for, as one of bytecode does for the source's."""
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._folders: dict[int, Path] = {}
        try:
            for folder, meant in folders.items():
                self._add(folder, meant)
        except OSError:
            self.close()
            raise

    def _add(self, folder: Path, meant: Path) -> None:
        number = _checked(self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _IN_OPEN))
        self._folders[number] = meant
        # Some sandboxes and file systems take a watch, and report nothing.
        os.close(os.open(folder, os.O_RDONLY))
        if meant not in self.take():
            raise OSError(f"the file system of {folder} does not report what is opened")

    def take(self) -> set[Path]:
        """What was opened since the last call. Bytecode counts as its source."""
        events = b""
        with suppress(BlockingIOError):
            while True:
                events += os.read(self._descriptor, _READ_BYTES)
        opened, at = set(), 0
        while at < len(events):
            number, mask, _, length = _EVENT.unpack_from(events, at)
            at += _EVENT.size + length
            if mask & _IN_QUEUE_OVERFLOW:
                raise OSError("too many files were opened to keep track of")
            name = os.fsdecode(events[at - length : at].rstrip(b"\0"))
            opened.add(self._folders[number] / name)
            if name.endswith(".pyc"):
                opened.add(self._folders[number] / f"{name.partition('.')[0]}.py")
        return opened

    def close(self) -> None:
        os.close(self._descriptor)


def watch_tree(*roots: Path) -> OpenWatch:
    """For every file under the folders, but for those of git and of environments."""
    watched = {}
    for parent, folders, _ in itertools.chain(*map(os.walk, roots)):
        is_own = not is_environment(Path(parent))
        folders[:] = [each for each in folders if is_own and each not in _UNWATCHED]
        if is_own:
            folder = Path(parent)
            watched[folder] = folder.parent if folder.name == "__pycache__" else folder
        if len(watched) > _MOST_FOLDERS:
            raise OSError("there are too many folders to watch")
    return OpenWatch(watched)


def watch_interpreter(python: Path) -> OpenWatch:
    """For its folder's programs, and the file that a virtual environment's Python reads as it starts."""
    prefix = python.parent.parent
    folders = (python.parent, prefix if (prefix / "pyvenv.cfg").is_file() else python.resolve().parent)
    return OpenWatch({each: each for each in folders})


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(f"inotify fails: {os.strerror(ctypes.get_errno())}")
    return result
