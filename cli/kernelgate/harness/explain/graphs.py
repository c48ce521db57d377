"""Gives the functions in two sides' profiles the same identities, though their files and lines differ."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.measure.observations import CallGraph, CodeObject, Cost
from kernelgate.harness.reach.differences import Inspected
from kernelgate.harness.reach.edits import outline_of

NO_COST = Cost(0, 0, 0)


class Key(NamedTuple):
    """A function, on either side. A built-in one has no file."""

    file: str
    name: str


class Place(NamedTuple):
    """Where a function is on one side."""

    path: Path
    line: int
    name: str
    """That of its code object."""


class Profiles:
    """One side's profiles, with a list entry for each pass."""

    def __init__(self, side: Inspected, graphs: Sequence[CallGraph], parsed: Sequence[Path]) -> None:
        """Files at or under the `parsed` paths are read for their functions' full names."""
        self._side, self._parsed, self.passes = side, set(parsed), len(graphs)
        self.places: dict[Key, Place] = {}
        self.functions: dict[Key, list[Cost]] = {}
        self.callees: dict[Key, dict[Key, list[Cost]]] = defaultdict(dict)
        self.callers: dict[Key, set[Key]] = defaultdict(set)
        key_of = functools.cache(self._key_of)
        for at, graph in enumerate(graphs):
            for code, cost in graph.functions.items():
                self._add(self.functions, key_of(code), at, cost, is_part=self._is_part(code))
            for (caller, callee), cost in graph.edges.items():
                if key_of(caller) != key_of(callee):
                    self._add(self.callees[key_of(caller)], key_of(callee), at, cost, is_part=False)
                    self.callers[key_of(callee)].add(key_of(caller))

    def costs(self, key: Key) -> Sequence[Cost]:
        return self.functions.get(key) or [NO_COST] * self.passes

    def edge(self, caller: Key, callee: Key) -> Sequence[Cost]:
        return self.callees[caller].get(callee) or [NO_COST] * self.passes

    def _add(self, table: dict[Key, list[Cost]], key: Key, at: int, cost: Cost, *, is_part: bool) -> None:
        costs = table.setdefault(key, [NO_COST] * self.passes)
        added = Cost(0, cost.own_seconds, 0) if is_part else cost
        costs[at] = Cost(*(old + new for old, new in zip(costs[at], added, strict=True)))

    def _is_parsed(self, file: Path | None) -> bool:
        return file is not None and not self._parsed.isdisjoint((file, *file.parents))

    def _is_part(self, code: CodeObject) -> bool:
        """A comprehension counts with the function around it, which is the one that an engineer edits."""
        return code.name.endswith(("comp>", "<genexpr>")) and self._is_parsed(code.file)

    def _key_of(self, code: CodeObject) -> Key:
        if code.file is None:
            return Key("", _plain_builtin(code.name))
        name, line = code.name, code.line
        if self._is_parsed(code.file):
            function = outline_of(code.file).at(code.line, code.name)
            name, line = function.name, function.lines.start or 1
            if code.name == "<lambda>":
                name, line = f"{name}.<lambda>", code.line
        key = Key(self._side.shown(code.file), name)
        self.places.setdefault(key, Place(code.file, line, code.name))
        return key


def label_of(key: Key, places: Mapping[Key, Place]) -> str:
    return f"{key.name} ({key.file}:{places[key].line})" if key.file else key.name


def _plain_builtin(name: str) -> str:
    name = re.sub(r"<method '(\w+)' of '(.+)' objects>", r"\2.\1", name)
    return re.sub(r"<built-in method (?:builtins\.)?([\w.]+).*>", r"\1", name)
