"""Reads cases files as far as every suite's entries are alike: their tables, names, models and counts."""

import contextlib
import difflib
import functools
import os
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from . import listing, typed

BUILT_IN = Path(__file__).parents[1] / "cases"
MOST_BYTES = 1 << 20
MOST_CASES = 2000
_MODEL = "model"
_KEPT_PARTS = 5
"""Of those left out of a model. Every case's stored facts repeat them."""
_MOST_FLOPS = 10**100

Value = TypeVar("Value")


class InputError(ValueError):
    """A fault in what the user gave. `kernelgate` knows this name, and prints the message alone."""


@dataclass(frozen=True)
class Coverage:
    """How much of a model its cases held when they were written."""

    calls: int
    flops: int
    """Of all the model's nodes that could be counted."""
    covered_flops: int
    left_out_flops: tuple[tuple[str, int], ...]
    """The largest parts, largest first."""
    uncounted_nodes: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Use:
    """How often a model makes a case's call."""

    model: str
    count: int
    table: str
    """Suites that share a table measure the same calls, which a model's time counts once."""
    calls: int = 0
    """All that the model makes, so that a report on a part of them can say so."""
    coverage: Coverage | None = None


@dataclass(frozen=True)
class Entry:
    table: str
    where: str
    values: Mapping[str, Any]
    name: str = ""
    use: Use | None = None

    @contextlib.contextmanager
    def blamed(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise InputError(f"{self.where}: {key} {error}" if key else f"{self.where}: {error}") from None

    def read(self, key: str, reader: Callable[[Any], Value], default: object = None) -> Value:
        with self.blamed(key):
            if (value := self.values.get(key, default)) is None:
                raise ValueError("is missing")
            return reader(value)


def own_files() -> tuple[Path, ...]:
    """The user's, which stand in place of the built-in ones."""
    paths = filter(None, os.environ.get("KERNELGATE_CASES", "").split(os.pathsep))
    # asv runs the suites in another folder, but hands on the shell's.
    return tuple(Path(os.environ.get("PWD", ""), each) for each in paths)


@functools.cache
def read_entries(paths: tuple[Path, ...], *, are_own: bool) -> list[Entry]:
    entries: dict[tuple[str, str], Entry] = {}
    models: dict[str, list[Entry]] = {}
    for path in paths:
        for entry in _entries_of(path, are_own):
            if entry.table == _MODEL:
                models.setdefault(entry.name, []).append(entry)
                continue
            if (first := entries.setdefault((entry.table, entry.name), entry)) is not entry:
                raise InputError(f"{entry.where}: {first.where} has the same name: rename one, or drop it")
            if len(entries) > MOST_CASES:
                raise InputError(
                    f"{path.name} brings the cases past the limit of {MOST_CASES}: split the run"
                )
    calls = Counter[str]()
    for (table, name), entry in entries.items():
        if table == "split" and (twin := entries.get(("attention", name))):
            entries[table, name] = replace(entry, use=twin.use)
        elif entry.use:
            calls[entry.use.model] += entry.use.count
    coverages = {name: _coverage(parts) for name, parts in models.items()}

    def completed(use: Use) -> Use:
        return replace(use, calls=calls[use.model], coverage=coverages.get(use.model))

    return [replace(entry, use=entry.use and completed(entry.use)) for entry in entries.values()]


def _coverage(parts: Sequence[Entry]) -> Coverage:
    """Entries of one name, such as an encoder's and a decoder's, are added up."""
    keys = ["name", *(each.name for each in fields(Coverage))]
    calls, flops, covered, left_out, uncounted = 0, 0, 0, Counter[str](), Counter[str]()
    for entry in parts:
        if stray := [key for key in entry.values if key not in keys]:
            raise InputError(f"{entry.where}: {unknown('key', stray[0], keys)}")
        own, own_covered = entry.read("flops", _amount), entry.read("covered_flops", _amount)
        own_left_out = entry.read("left_out_flops", _amounts, {})
        if own_covered + own_left_out.total() > own:
            raise InputError(f"{entry.where}: covered_flops and left_out_flops add up to more than flops")
        calls, flops, covered = calls + entry.read("calls", _amount), flops + own, covered + own_covered
        left_out += own_left_out
        uncounted += entry.read("uncounted_nodes", _amounts, {})
    largest = tuple(left_out.most_common(_KEPT_PARTS))
    return Coverage(calls, flops, covered, largest, tuple(uncounted.most_common()))


def _amount(value: object) -> int:
    """FLOPs may have more digits than any other number in the file."""
    number = value if type(value) is int else typed.integer(value)
    if not 0 < number < _MOST_FLOPS:
        raise ValueError(f"must be at least 1 and have at most 100 digits, not {typed.quoted(value)}")
    return number


def _amounts(value: object) -> Counter[str]:
    if not isinstance(value, dict):
        raise ValueError(f"must be like {{ Conv = 1000 }}, not {typed.quoted(value)}")
    return Counter({typed.name(name): _amount(amount) for name, amount in value.items()})


def unknown(kind: str, given: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(given, known, n=1)
    remedy = f"did you mean {near[0]}?" if near else f"use {', '.join(known)}"
    return f"unknown {kind} {typed.quoted(given)}: {remedy}"


def _entries_of(path: Path, is_own: bool) -> Iterator[Entry]:
    tables = sorted({each.stem for each in BUILT_IN.glob("*.toml")} - ({"ceilings"} if is_own else set()))
    tables += listing.own_operations() if is_own else ()
    document = {header: listed for header, listed in _parsed(path).items() if listed != []}
    if all(_key(header) == _MODEL and isinstance(listed, list) for header, listed in document.items()):
        raise InputError(f"{path.name} holds no case: start each with a line such as [[gemm]]")
    for header, listed in document.items():
        records = listed if isinstance(listed, list) else [listed]
        if not all(isinstance(each, dict) for each in records):
            raise InputError(
                f"{path.name}: the key {typed.quoted(header)} is in no case: "
                "put it under a line such as [[gemm]]"
            )
        if (table := _key(header)) not in (*tables, _MODEL):
            raise InputError(f"{path.name}: {unknown('table', table, tables)}")
        for number, record in enumerate(records, 1):
            entry = Entry(table, f"{path.name}, [[{header}]] number {number}", record)
            yield _identified(entry, path.stem if is_own else None)


def _identified(entry: Entry, default_model: str | None) -> Entry:
    keys: Sequence[str] = [_key(key) for key in entry.values]
    entry = replace(entry, values=dict(zip(keys, entry.values.values(), strict=True)))
    name = entry.read("name", typed.name)
    entry = replace(entry, name=name, where=f"{entry.where} ({typed.quoted(name)})")
    if len(entry.values) < len(keys):
        raise InputError(
            f"{entry.where}: it has the key {typed.quoted(Counter(keys).most_common(1)[0][0])} twice"
        )
    if entry.table == _MODEL or (default_model is None and "model" not in entry.values):
        return entry
    model, count = entry.read("model", typed.name, default_model), entry.read("count", typed.integer, 1)
    if count < 1:
        raise InputError(f"{entry.where}: count must be at least 1, not {count}")
    return replace(entry, use=Use(model, count, entry.table))


def _key(text: str) -> str:
    return re.sub(r"[-\s]+", "_", text.strip().casefold())


def _parsed(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path.name} is past the limit of {MOST_BYTES >> 20} MiB for a cases file")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): name a cases file") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text: save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        hint = ': text needs straight quotes, as in dtype = "f32"' * bool(
            re.match("Invalid value|Expected newline", str(error))
        )
        raise InputError(f"{path.name} is not TOML, in {typed.quoted(line.strip())}: {error}{hint}") from None
