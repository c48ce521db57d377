"""Waits for processes and files, with no fixed sleeps."""

import contextlib
import time
from pathlib import Path


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def is_running(pid):
    def is_gone():
        try:
            return "zombie" in Path(f"/proc/{pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    return not eventually(is_gone, 5)


def workers_of(plugin):
    """The processes whose environment names that file, as a worker's does."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (bytes(plugin) in path.read_bytes())
    return found
