"""Reads the JSON that a Google Benchmark program writes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kernelgate.harness.sources.base import Case
from kernelgate.harness.sources.google_benchmark.cases import TIME, Row, cases_of, mean_of, readings_of
from kernelgate.harness.sources.processes.launcher import LaunchError
from kernelgate.harness.sources.processes.source import Readings, SkipError
from kernelgate.harness.sources.result_files import Report, amount, moment
from kernelgate.store.records import Described, Measurement

# Keys that a project may have added with --benchmark_context.
_COMMIT_KEY = re.compile(r"(git[_-]?)?(commit|revision|sha)([_-]?(hash|id|sha))?|git[_-]?hash", re.IGNORECASE)
_COMPLEXITY = ("BigO", "RMS")


def read_report(data: Mapping[str, Any]) -> Report | None:
    """None for another tool's file."""
    if not data.keys() >= {"context", "benchmarks"}:
        return None
    context, rows = data["context"], dict[str, list[Row]]()
    for row in data["benchmarks"]:
        if row.get("aggregate_name") not in _COMPLEXITY:
            rows.setdefault(row.get("run_name", row["name"]), []).append(row)
    outcomes = {name: _outcome(own) for name, own in rows.items()}
    binary = re.split(r"[/\\]", str(context.get("executable") or "benchmark"))[-1].removesuffix(".exe")
    readings = {name: () if isinstance(own, Exception) else mean_of(own) for name, own in outcomes.items()}
    host = context.get("host_name")
    return Report(
        measurements=[
            _measurement(each, outcomes[each.address.call[1]]) for each in cases_of(binary, binary, readings)
        ],
        environment=Described("Google Benchmark"),
        machine=Described(str(host), {"cores": context.get("num_cpus")}) if host else None,
        started_at=moment(context.get("date")),
        commit=next(
            (str(value) for key, value in context.items() if _COMMIT_KEY.fullmatch(key) and value), None
        ),
    )


def _outcome(rows: Sequence[Row]) -> Sequence[Readings] | Exception:
    try:
        return readings_of(rows) or SkipError("the file has neither its runs nor their mean")
    except (LaunchError, SkipError) as error:
        return error


def _measurement(case: Case, outcome: Sequence[Readings] | Exception) -> Measurement:
    if isinstance(outcome, Exception):
        return case.measurement(
            status="skipped" if isinstance(outcome, SkipError) else "failed", reason=str(outcome)
        )
    reading = case.address.reading
    samples = [amount(each[reading]) if reading == TIME else each[reading] for each in outcome]
    return case.measurement(status="ok", stated=mean_of(outcome)[reading], rounds=[samples])
