"""Google Benchmark's names and result rows, as cases and readings."""

import math
import re
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernelgate.harness.sources.base import Case
from kernelgate.harness.sources.processes.launcher import LaunchError
from kernelgate.harness.sources.processes.source import Address, Readings, SkipError
from kernelgate.store.facts import CaseFacts

Row = Mapping[str, Any]
"""An entry of a report's `benchmarks`."""

TIME, CPU_TIME = "real_time", "cpu_time"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_NOT_COUNTERS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
}
_OWN_CLOCKS = ("real_time", "manual_time")
# What a benchmark declares of how it is timed is a part of its name, but no argument.
_DECLARATION = re.compile(r"(real|manual|process)_time|(min_time|min_warmup_time|iterations|repeats):[\d.]+")
_ARGUMENT = re.compile(r"(?:([^/]+):)?(-?\d+)")
# A slash within a template's arguments divides nothing.
_SLASH = re.compile(r"/(?![^<]*>)")
_VERSION = "1"


def cases_of(binary: str, suite: str, readings: Mapping[str, Collection[str]]) -> list[Case]:
    """For each name, a case of its time, and one beside that for each of its other readings."""
    parsed = {name: _parsed(name) for name in readings}
    axes: dict[str, dict[str, None]] = {}
    for family, params in parsed.values():
        axes.setdefault(family, {}).update(dict.fromkeys(params))
    found = []
    for name, (family, params) in parsed.items():
        time = Case(
            benchmark=f"{suite}::{family}",
            suite=suite,
            params={axis: params.get(axis, "") for axis in axes[family]},
            facts=CaseFacts(own_name=f"{suite}::{name}"),
            version=_VERSION,
            address=Address((binary, name), TIME),
        )
        found += [time, *(_beside(time, name, each) for each in readings[name] if each != TIME)]
    return found


def readings_of(rows: Sequence[Row]) -> list[Readings]:
    """Of each repetition of one benchmark, or of their mean if only that is reported. Times are seconds."""
    for row in rows:
        if row.get("error_occurred"):
            raise LaunchError(f"reported an error: {row.get('error_message')}")
        if row.get("skipped"):
            raise SkipError(str(row.get("skip_message") or "skipped by the benchmark"))
    if len({(row.get("family_index"), row.get("per_family_instance_index")) for row in rows}) > 1:
        raise LaunchError("has the name of another benchmark: give each its own")
    runs = [row for row in rows if row.get("run_type", "iteration") == "iteration"]
    return [_readings(row) for row in runs or (row for row in rows if row.get("aggregate_name") == "mean")]


def mean_of(repetitions: Sequence[Readings]) -> Readings:
    names = (name for name in repetitions[0] if all(name in each for each in repetitions))
    return {name: statistics.fmean(each[name] for each in repetitions) for name in names}


def _readings(row: Row) -> Readings:
    numbers = {
        key: float(value)
        for key, value in row.items()
        if type(value) in (int, float) and key not in _NOT_COUNTERS and math.isfinite(value)
    }
    return numbers | {key: numbers[key] * _SECONDS[row["time_unit"]] for key in (TIME, CPU_TIME)}


def _parsed(name: str) -> tuple[str, dict[str, Any]]:
    """The family, with what it declares, and the arguments. A capture's or a method's name is a `label`."""
    first, *parts = _SLASH.split(name)
    family = "/".join([first, *filter(_DECLARATION.fullmatch, parts)])
    parts = [each for each in parts if not _DECLARATION.fullmatch(each)]
    arguments: list[re.Match[str]] = []
    while parts and (argument := _ARGUMENT.fullmatch(parts[-1])):
        arguments.insert(0, argument)
        parts.pop()
    params: dict[str, Any] = {"label": "/".join(parts)} if parts else {}
    for at, argument in enumerate(arguments):
        params[argument[1] if argument[1] and argument[1] not in params else f"arg{at}"] = int(argument[2])
    return family, params


def _beside(time: Case, name: str, reading: str) -> Case:
    if reading == CPU_TIME:
        # Who asks for another clock has said that the CPU's time is not what counts.
        unit, direction = "seconds", int(set(_OWN_CLOCKS).isdisjoint(name.split("/")))
    else:
        unit, direction = _RATES.get(reading, ""), -1 if reading in _RATES else 0
    return replace(
        time,
        benchmark=f"{time.benchmark} ({reading})",
        facts=CaseFacts(own_name=f"{time.name} ({reading})", beside=time.benchmark),
        metric="tracked",
        unit=unit,
        direction=direction,
        address=time.address._replace(reading=reading),
    )
