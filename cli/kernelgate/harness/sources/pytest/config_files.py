"""Reads pytest's part of a project's configuration files."""

import configparser
import tomllib
from collections.abc import Mapping, Sequence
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
    for file in (folder / each / name for each in (within, *within.parents) for name in NAMES):
        if file.is_file() and (value := (section_of(file) or {}).get("python_files")):
            return [str(each) for each in value if each] if isinstance(value, list) else str(value).split()
    return _DEFAULT_PATTERNS
