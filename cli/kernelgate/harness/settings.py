"""Reads `[tool.kernelgate]` or kernelgate.toml: what a project's gate measures, and holds a change to."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from kernelgate.analysis.rules import Patterns, Rules, Scope, fraction
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.suite_options import SuiteOptions

TIERS = ("quick", "gate", "full")
SIZE_LIMIT = 1 << 20

OWN_FILE = "kernelgate.toml"

_TABLE = "tool", "kernelgate"


@dataclass(frozen=True)
class Settings:
    """A project's `[tool.kernelgate]`."""

    rules: Rules = field(default_factory=Rules)
    budget: float = 240.0
    bench: Patterns = ()
    variants: tuple[str, ...] = ()
    tier: str | None = None
    source_roots: tuple[str, ...] = (".", "src")
    on_inconclusive: str = "warn"
    suite: SuiteOptions = field(default_factory=SuiteOptions)
    timeout: float | None = None
    path: Path | None = field(default=None, compare=False)
    """The file that they were read from."""

    @property
    def scope(self) -> Scope:
        return Scope(self.rules, self.bench, self.variants)


def read_settings(folders: Iterable[Path], whose: str) -> Settings | None:
    """From the first of the folders that has them, in its pyproject.toml or its kernelgate.toml."""
    for folder in folders:
        found = [each for name in ("pyproject.toml", OWN_FILE) if (each := _read(folder / name, whose))]
        if len(found) > 1:
            raise HarnessError(f"{whose} pyproject.toml and {OWN_FILE} both hold settings: keep those of one")
        if found:
            return found[0]
    return None


def _read(path: Path, whose: str) -> Settings | None:
    if not path.is_file():
        return None
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise ValueError(f"it is larger than {SIZE_LIMIT >> 20} MiB")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for name in _near_misses(document):
            raise ValueError(f"kernelgate reads [tool.kernelgate], and not [{name}]")
        if path.name == OWN_FILE and document.keys() != {"tool"}:
            return replace(_settings(document, "the file"), path=path)
        table = document.get("tool", {}).get("kernelgate")
        return None if table is None else replace(_settings(table, "[tool.kernelgate]"), path=path)
    except (ValueError, AttributeError, RecursionError, HarnessError) as error:
        raise HarnessError(f"cannot use {whose} {path.name}: {error}: mend it there") from error


def settings_near(folder: Path) -> Settings:
    return read_settings(folders_up_from(folder), "the") or Settings()


def folders_up_from(folder: Path) -> list[Path]:
    """The folder, and those above it within its repository."""
    folders = [folder, *folder.parents]
    top = next((at for at, each in enumerate(folders) if (each / ".git").exists()), 0)
    return folders[: top + 1]


def _near_misses(table: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The tables that hold our settings under a name much like ours. A dependency's table holds none."""
    if isinstance(table, list):
        for each in table:
            yield from _near_misses(each, path)
    elif isinstance(table, dict) and path != _TABLE:
        # Deeper than this, the name is one of another tool's environments, tasks or dependencies.
        is_ours = any(_is_like(part, _TABLE[1:]) for part in ".".join(path).split(".")[:3])
        if is_ours and any(_is_like(key, _READERS) for key in table):
            yield ".".join(f'"{name}"' if "." in name else name for name in path)
        for name, inner in table.items():
            yield from _near_misses(inner, (*path, name))


def _is_like(written: str, names: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(written.lower(), names, cutoff=0.8))


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e9:
        raise ValueError(f"{value!r} is not a number of seconds above 0")
    return float(value)


def _texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError(f"{value!r} is not a text or a list of texts")
    return tuple(map(str, values))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not a text")
    return value


def _patterns(value: object) -> Patterns:
    try:
        return tuple(map(re.compile, _texts(value)))
    except (re.error, OverflowError) as error:
        raise ValueError(f"{value!r} is not a regular expression ({error})") from error


def _one_of(words: tuple[str, ...], value: object) -> str:
    if (word := str(value).strip().lower()) not in words:
        raise ValueError(f"{value!r} is not one of {', '.join(words)}")
    return word


_READERS: dict[str, Callable[[object], Any]] = {
    "threshold": fraction,
    "suite-threshold": fraction,
    "case-threshold": fraction,
    "lower-is-better": _patterns,
    "higher-is-better": _patterns,
    "budget": _seconds,
    "bench": _patterns,
    "variants": _texts,
    "tier": partial(_one_of, TIERS),
    "source-roots": _texts,
    "on-inconclusive": partial(_one_of, ("warn", "fail")),
    "pytest": _texts,
    "google-benchmark": _texts,
    "command": _texts,
    "build": _text,
    "python": _text,
    "pattern": _patterns,
    "unit": _text,
    "timeout": _seconds,
}


def _settings(table: object, where: str) -> Settings:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be one table")
    values = {}
    for written, value in table.items():
        key = written.lower().replace("_", "-")
        if key not in _READERS:
            known = difflib.get_close_matches(key, _READERS, n=1) or _READERS
            raise ValueError(f"{where} has no setting {written!r} (try {', '.join(known)})")
        if (name := key.replace("-", "_")) in values:
            raise ValueError(f"{where} sets {key} twice")
        try:
            values[name] = _READERS[key](value)
        except ValueError as error:
            raise ValueError(f"{where} {written}: {error}") from error
    rules = {each.name: values.pop(each.name) for each in fields(Rules) if each.name in values}
    options = {each.name: values.pop(each.name) for each in fields(SuiteOptions) if each.name in values}
    (suite := SuiteOptions(**options)).check(prefix="")
    return Settings(Rules(**rules), suite=suite, **values)
