"""Finds a results folder's files, and checks that one is in asv's format."""

import re
from pathlib import Path
from typing import Any

from kernelgate.harness.sources.result_files import FileError, parse_json
from kernelgate.store.errors import StoreError

INDEX, MACHINE = "benchmarks.json", "machine.json"

_FORMATS = (1, 2)
_RESULT_NAME = re.compile(r"[0-9a-f]{8}-.*\.json", re.IGNORECASE)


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
        remedy = f"try {' or '.join(inner[:3])}" if inner else "name the folder that they were saved in"
        raise StoreError(
            f"{folder} holds no results of asv, pytest-benchmark, Google Benchmark or hyperfine: {remedy}"
        )
    return results


def is_marked(folder: Path) -> bool:
    """Whether it surely is asv's."""
    return (folder / MACHINE).exists() or any(folder.glob(f"*/{MACHINE}"))


def index_path(folder: Path) -> Path:
    return (folder.resolve().parent if (folder / MACHINE).exists() else folder) / INDEX


def parse(content: bytes) -> dict[str, Any]:
    """An object in one of asv's formats."""
    data = parse_json(content)
    version = data.get("version") if isinstance(data, dict) else None
    if type(version) is int and version > _FORMATS[-1]:
        raise FileError(f"it is in format {version}, which is too new: upgrade kernelgate")
    if version not in _FORMATS:
        raise FileError("it is not one of asv's files: it has no format version")
    return dict(data)


def _visible(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)
