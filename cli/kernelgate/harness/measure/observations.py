"""Asks a loaded instance what its calls do, and gives each answer a type. None of this is a measurement."""

import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelgate.harness.sources.base import Loaded


class CodeObject(NamedTuple):
    """A Python function, by where it starts. A built-in one has no file."""

    file: Path | None
    line: int
    name: str


class Code(NamedTuple):
    """What a process has imported, and what an instance has run since its setup began."""

    modules: set[Path]
    functions: set[CodeObject]
    programs: set[str]
    """The source of each OpenCL program that its calls launched, if asked for. It is "" where unknown."""


class Cost(NamedTuple):
    """What a function takes in one call of a benchmark, under the profiler."""

    calls: float
    own_seconds: float
    total_seconds: float
    """With what it calls."""


class CallGraph(NamedTuple):
    """A profile."""

    functions: Mapping[CodeObject, Cost]
    edges: Mapping[tuple[CodeObject, CodeObject], Cost]
    """By caller and callee: the callee's cost in those calls."""


class KernelUse(NamedTuple):
    """What one call of a benchmark launches of the kernels of one name."""

    launches: float
    seconds: float
    facts: Mapping[str, str]
    """Sizes, build options, memory, and a digest of the source."""


class ObservedPlan(NamedTuple):
    """A plan that an operation of the library made."""

    operation: str
    variant: str
    same_as: Sequence[str]
    """The other variants that give this plan."""
    fields: Mapping[str, str]


def code(loaded: Loaded, calls: int, *, with_programs: bool = False) -> Code:
    reply = loaded.observe("code", calls=calls, with_programs=with_programs)
    functions = {_code_object(*each) for each in reply["functions"]}
    return Code(set(map(_resolved, reply["modules"])), functions, set(reply["programs"]))


def call_graph(loaded: Loaded, calls: int) -> CallGraph:
    reply = loaded.observe("functions", calls=calls)
    keys = [_code_object(*each[:3]) for each in reply["functions"]]

    def cost(totals: Sequence[float]) -> Cost:
        return Cost(*(each / reply["calls"] for each in totals))

    return CallGraph(
        {key: cost(each[3:]) for key, each in zip(keys, reply["functions"], strict=True)},
        {(keys[caller], keys[callee]): cost(totals) for caller, callee, *totals in reply["edges"]},
    )


def usage(loaded: Loaded, calls: int) -> dict[str, float]:
    """Each counter for one call, and the process's `peak_bytes`."""
    reply = loaded.observe("usage", calls=calls)
    totals = reply["totals"]
    return {name: total / reply["calls"] for name, total in totals.items()} | {
        "peak_bytes": totals["peak_bytes"]
    }


def launches(loaded: Loaded, calls: int) -> dict[str, KernelUse]:
    reply = loaded.observe("launches", calls=calls)
    return {
        each["name"]: KernelUse(
            each["launches"] / reply["calls"], each["seconds"] / reply["calls"], each["facts"]
        )
        for each in reply["kernels"]
    }


def plans(loaded: Loaded) -> list[ObservedPlan]:
    return [ObservedPlan(**each) for each in loaded.observe("plans")]


def registers(loaded: Loaded, kernel: str) -> dict[str, str]:
    """More facts of a kernel that `launches` has seen. They take a build to learn."""
    return dict(loaded.observe("registers", kernel=kernel))


def _code_object(file: str, line: int, name: str) -> CodeObject:
    return CodeObject(_resolved(file) if file else None, line, name)


def _resolved(file: str) -> Path:
    """A name such as <string> stays as it is."""
    folder, name = os.path.split(file)
    return _resolved_folder(folder) / name if os.path.isabs(file) else Path(file)  # noqa: PTH117 - a str


@functools.lru_cache(maxsize=4096)
def _resolved_folder(folder: str) -> Path:
    return Path(folder).resolve()
