"""Reads the JSON that pytest-benchmark saves."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelgate.harness.sources.base import Case
from kernelgate.harness.sources.pytest.naming import function_of, plain_value, shortened
from kernelgate.harness.sources.result_files import Report, amount, moment
from kernelgate.store.facts import CaseFacts
from kernelgate.store.records import Described, Measurement

_STATS = {"q_25": "q1", "q_75": "q3", "number": "iterations", "repeat": "rounds"}
_NO_COMMIT = ("unversioned", "unknown")

Entry = Mapping[str, Any]


def read_report(data: Mapping[str, Any]) -> Report | None:
    """None for another tool's file."""
    if not data.keys() >= {"machine_info", "benchmarks"}:
        return None
    functions: dict[str, list[Entry]] = {}
    for entry in data["benchmarks"]:
        functions.setdefault(function_of(entry["fullname"]), []).append(entry)
    machine, commit = data["machine_info"], data.get("commit_info") or {}
    cpu, python = machine.get("cpu") or {}, str(machine.get("python_version", ""))
    details = {
        "cpu": cpu.get("brand_raw", cpu.get("brand")),
        "cores": cpu.get("count"),
        "arch": machine.get("machine"),
    }
    return Report(
        measurements=[
            _measurement(function, entry, params)
            for function, entries in functions.items()
            for entry, params in zip(entries, _params(entries), strict=True)
        ],
        environment=Described(f"py{python.rpartition('.')[0]}-pytest-benchmark", {"python": python}),
        machine=Described(str(machine["node"]), details) if machine.get("node") else None,
        started_at=moment(data.get("datetime")),
        project=str(commit.get("project") or "") or None,
        commit=str(commit["id"]) if commit.get("id") and commit["id"] not in _NO_COMMIT else None,
        authored_at=moment(commit.get("author_time") or commit.get("time")),
        dirty=None if commit.get("dirty") is None else bool(commit["dirty"]),
        identity=[
            machine.get("node"),
            commit,
            [(each["fullname"], {**each["stats"], "data": None}) for each in data["benchmarks"]],
        ],
    )


def _params(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Where the file lacks a plain value for one of them, the one parameter is pytest's id."""
    rows = [
        {name: plain_value(value) for name, value in (each.get("params") or {}).items()} for each in entries
    ]
    is_plain = all(
        row.keys() == rows[0].keys()
        and not any(each is None or "UNSERIALIZABLE" in str(each) for each in row.values())
        for row in rows
    )
    if is_plain and len({tuple(map(str, row.values())) for row in rows}) == len(rows):
        return rows
    return [{"id": shortened(str(each.get("param")))} for each in entries]


def _measurement(function: str, entry: Entry, params: Mapping[str, Any]) -> Measurement:
    stats, facts = entry["stats"], CaseFacts(own_name=shortened(entry["fullname"]))
    case = Case(
        benchmark=function, suite=function.partition("::")[0], params=params, facts=facts, version="1"
    )
    return case.measurement(
        status="ok",
        stated=amount(stats["mean"]),
        rounds=[list(map(amount, stats["data"]))] if stats.get("data") else [],
        stats={ours: amount(stats[theirs]) for ours, theirs in _STATS.items() if theirs in stats},
    )
