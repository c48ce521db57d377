"""Follows the processes under one process. Workers load this file too, so it keeps to Python 3.8."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Makes this process a subreaper."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def process_ids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208 - once a turn


class Descendants:
    """The processes under a subreaper, which no change of group, session or parent takes out of its tree."""

    def __init__(self, root: int, strangers: set[int]) -> None:
        """`strangers` are known to lie outside, so their parents need not be read."""
        self._root, self._seen = root, strangers
        self._members: set[int] = set()

    def refresh(self) -> set[int]:
        running = process_ids()
        parents = {pid: _parent_of(pid) for pid in running - self._seen}
        self._seen = running
        self._members &= running
        while found := {pid for pid, at in parents.items() if at == self._root or at in self._members}:
            self._members |= found
            parents = {pid: at for pid, at in parents.items() if pid not in found}
        return self._members

    def signal(self, number: int) -> None:
        """Stopped processes start no others, so it takes no new listing to let them go on."""
        for pid in self._members if number == signal.SIGCONT else self.refresh():
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGSTOP)  # So that none forks between the listing and its end.
        self.signal(signal.SIGKILL)


def _parent_of(pid: int) -> int | None:
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
