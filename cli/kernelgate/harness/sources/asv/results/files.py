"""Finds a results folder's files, and reads one as JSON within the limits."""

import json
import re
from pathlib import Path
from typing import Any

from kernelgate.store.errors import StoreError

INDEX, MACHINE = "benchmarks.json", "machine.json"
SIZE_LIMIT = 32 << 20
NESTING_LIMIT = 32

_FORMATS = (1, 2)
_RESULT_NAME = re.compile(r"[0-9a-f]{8}-.*\.json", re.IGNORECASE)
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class FileError(Exception):
    """One file cannot be imported. The message gives the cause."""


def result_paths(folder: Path) -> list[Path]:
    """Those of a results folder, or of one machine's folder within it."""
    try:
        machines = [each for each in _visible(folder) if each.is_dir()]
        found = [
            path for each in (folder, *machines) for path in _visible(each) if path.suffix.lower() == ".json"
        ]
    except OSError as error:
        raise StoreError(f"cannot read {error.filename} ({error.strerror}): mend that") from error
    results = [path for path in found if path.name not in (INDEX, MACHINE, "asv.conf.json")]
    has_marks = (folder / INDEX).exists() or any(path.name == MACHINE for path in found)
    if not has_marks and not any(_RESULT_NAME.fullmatch(path.name) for path in results):
        inner = [str(path.parent) for path in found if path.name == INDEX]
        remedy = f"try {' or '.join(inner[:3])}" if inner else "name the results_dir of asv.conf.json"
        raise StoreError(f"{folder} holds no asv results: {remedy}")
    return results


def index_path(folder: Path) -> Path:
    return (folder.resolve().parent if (folder / MACHINE).exists() else folder) / INDEX


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise FileError(f"it is larger than {SIZE_LIMIT >> 20} MiB")
        if not path.is_file():
            raise FileError("it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise FileError(f"it cannot be read ({error.strerror})") from error


def parse(content: bytes) -> dict[str, Any]:
    """An object in one of asv's formats."""
    if _is_too_deep(content):
        raise FileError(f"it nests more than {NESTING_LIMIT} levels deep")
    try:
        data = json.loads(content)
    except ValueError as error:
        if content.lstrip().startswith(b"{") and content.count(b"{") > content.count(b"}"):
            raise FileError(f"it is truncated after {len(content)} bytes") from error
        raise FileError(f"it is not JSON ({error})" if content else "it is empty") from error
    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is int and version > _FORMATS[-1]:
        raise FileError(f"it is in format {version}, which is too new: upgrade kernelgate")
    if version not in _FORMATS:
        raise FileError("it is not one of asv's files: it has no format version")
    return dict(data)


def _visible(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)


def _is_too_deep(content: bytes) -> bool:
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = content.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(NESTING_LIMIT):
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets or len(brackets) > NESTING_LIMIT
