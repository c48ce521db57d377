"""Decides when a commit that failed is tried again. No failure is taken as final."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

_FULL_DISK = re.compile(
    "no space left on device|file too large|disk quota exceeded|disk is full", re.IGNORECASE
)
_MACHINE = re.compile(
    f"{_FULL_DISK.pattern}|read-only file system|input/output error|too many open files"
    "|cannot allocate memory|out of memory|MemoryError|killed signal|^killed$|exit status (-9|137|-25)\\b"
    "|resource temporarily unavailable|timed out"
    "|name resolution|name or service not known|could not resolve host"
    "|network is unreachable|connection (refused|reset|aborted|broken)|max retries exceeded|ProxyError"
    "|http error (429|5[0-9][0-9])|service unavailable|bad gateway",
    re.IGNORECASE | re.MULTILINE,
)
# Less than a day, so that the next night is not a few minutes too early.
_FIRST_WAIT = timedelta(hours=18)


def blames_machine(build_log: str) -> bool:
    """Whether it tells of a full disk, a lack of memory or a lost network."""
    return bool(_MACHINE.search(build_log))


def blames_disk(reason: str) -> bool:
    """A benchmark may itself run out of memory or time, so only a full disk is surely the machine's."""
    return bool(_FULL_DISK.search(reason))


def is_build_due(failures: Sequence[tuple[datetime, str]], now: datetime) -> bool:
    """`failures` are when a commit did not build, and the logs, newest first.

    A log may not name the machine's fault. So any other failure is tried again too, twice as late each time.
    """
    when, log = failures[0]
    doublings = sum(not blames_machine(each) for _, each in failures[1:])
    return blames_machine(log) or now - when >= _FIRST_WAIT * 2 ** min(doublings, 20)
