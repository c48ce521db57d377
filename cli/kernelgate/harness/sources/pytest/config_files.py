"""Reads pytest's part of a project's configuration files."""

import configparser
import itertools
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

NAMES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
"""In the order in which pytest tries them."""

_DEFAULT_PATTERNS = ("test_*.py", "*_test.py")


def section_of(file: Path) -> Mapping[str, Any] | None:
    """None if pytest would pass over the file. One that is pytest's by its name counts even when empty."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, configparser.Error):
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix == ".toml":
            document = tomllib.loads(text)
            table = document.get("tool", document)["pytest"]
            return dict(table.get("ini_options", table))
        (parser := configparser.RawConfigParser()).read_string(text)
        return dict(parser["tool:pytest" if file.name == "setup.cfg" else "pytest"])
    return {} if "pytest" in file.name and file.is_file() else None


def python_files(folder: Path, within: Path) -> Sequence[str]:
    """pytest's setting of that name, from the nearest file at or above `folder / within`."""
    return next((words for _, words in _settings(folder, within, "python_files")), _DEFAULT_PATTERNS)


def pythonpath(folder: Path, within: Path) -> list[Path]:
    """Likewise the setting `pythonpath`, as paths from `folder`."""
    place, words = next(_settings(folder, within, "pythonpath"), (within, []))
    return [Path(os.path.normpath(place / each)) for each in words]


def _settings(folder: Path, within: Path, key: str) -> Iterator[tuple[Path, list[str]]]:
    for place, name in itertools.product((within, *within.parents), NAMES):
        if (file := folder / place / name).is_file() and (value := (section_of(file) or {}).get(key)):
            words = value if isinstance(value, list) else str(value).split()
            yield place, [str(each) for each in words if each]
