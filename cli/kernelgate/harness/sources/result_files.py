"""Reads a harness's JSON file within the limits, and says what an importer needs of it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelgate.store.records import Described, Measurement

SIZE_LIMIT = 32 << 20
NESTING_LIMIT = 32

_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class FileError(Exception):
    """One file cannot be imported. The message gives the cause."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """One run of pytest-benchmark, Google Benchmark or hyperfine. None is what its file does not say."""

    measurements: Sequence[Measurement]
    environment: Described
    machine: Described | None = None
    started_at: datetime | None = None
    project: str | None = None
    commit: str | None = None
    authored_at: datetime | None = None
    dirty: bool | None = None
    identity: object = None
    """What all the files of this one run share, if its harness may write several."""


@dataclass
class Tally:
    """What an import has added, and what it could not read."""

    added: int = 0
    """Measurements."""
    new_files: int = 0
    known_files: int = 0
    faults: dict[Path, str] = field(default_factory=dict)
    projects: dict[str, None] = field(default_factory=dict)
    without_commit: int = 0
    """The new files that name none."""


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise FileError(f"it is larger than {SIZE_LIMIT >> 20} MiB")
        if not path.is_file():
            raise FileError("it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise FileError(f"it cannot be read ({error.strerror})") from error


def parse_json(content: bytes) -> Any:
    if _is_too_deep(content):
        raise FileError(f"it nests more than {NESTING_LIMIT} levels deep")
    try:
        return json.loads(content)
    except ValueError as error:
        if content.lstrip().startswith(b"{") and content.count(b"{") > content.count(b"}"):
            raise FileError(f"it is truncated after {len(content)} bytes") from error
        raise FileError(f"it is not JSON ({error})" if content else "it is empty") from error


def amount(value: object) -> float:
    """A time or a size."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{value!r} is no time or size")
    return float(value)


def moment(text: str | None) -> datetime | None:
    """In UTC. One with no zone is taken as that."""
    if not text:
        return None
    found = datetime.fromisoformat(text)
    return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found


def _is_too_deep(content: bytes) -> bool:
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = content.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(NESTING_LIMIT):
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets or len(brackets) > NESTING_LIMIT
