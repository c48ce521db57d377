"""Streams the store out, one row for each measurement."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TextIO

from kernelgate.store.commits import read_commits
from kernelgate.store.database import Database
from kernelgate.store.json_text import strict_json
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import STATS, Commit, Run

COLUMNS = (
    "project",
    "commit",
    "dirty",
    "machine",
    "device",
    "driver",
    "environment",
    "run",
    "kind",
    "tier",
    "started_at",
    "benchmark",
    "version",
    "params",
    "status",
    "value",
    "unit",
    "reason",
    "subject",
    "url",
    *STATS,
    "protocol",
    "group",
    "steady",
    "tuning",
)

_COUNTS = ("number", "repeat")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def utc_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def about_run(run: Run, commit: Commit | None) -> dict[str, Any]:
    return {
        "project": run.project,
        "commit": run.commit,
        "dirty": run.dirty,
        "machine": run.machine.name,
        "device": run.device and run.device.name,
        "driver": run.device and run.device.details.get("driver"),
        "environment": run.environment.name,
        "run": run.uid,
        "kind": run.kind.value,
        "tier": run.tier,
        "started_at": utc_text(run.started_at),
        "subject": commit and commit.subject,
        "url": commit and commit.url,
        "protocol": run.protocol,
        "tuning": run.tuning,
    }


def export_rows(database: Database, runs: Sequence[Run], *, with_samples: bool) -> Iterator[dict[str, Any]]:
    commits = {name: read_commits(database, name) for name in {run.project for run in runs}}
    for run in runs:
        shared = dict.fromkeys(COLUMNS) | about_run(run, commits[run.project].get(run.commit))
        for each in read_measurements(database, run):
            yield {
                **shared,
                "benchmark": each.benchmark,
                "version": each.version,
                "params": each.params,
                "status": each.status,
                "value": each.value,
                "unit": each.unit,
                "reason": each.reason,
                **{key: _stat(key, value) for key, value in each.stats.items()},
                "group": each.method.group_uid,
                "steady": each.method.is_steady,
                **({"samples": each.rounds} if with_samples else {}),
            }


def _stat(name: str, value: float) -> float:
    return int(value) if name in _COUNTS and value.is_integer() else value


def write_json(rows: Iterable[dict[str, Any]], stream: TextIO) -> None:
    stream.write("[")
    for index, row in enumerate(rows):
        stream.write(f"{',' if index else ''}\n{strict_json(row)}")
    stream.write("\n]\n")


def write_csv(rows: Iterable[dict[str, Any]], stream: TextIO, *, with_samples: bool) -> None:
    writer = csv.writer(stream)
    writer.writerow((*COLUMNS, "samples") if with_samples else COLUMNS)
    writer.writerows([csv_cell(value) for value in row.values()] for row in rows)


def csv_cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula; after an apostrophe it stays text.
        return (
            f"'{value}"
            if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
            else value
        )
    return json.dumps(value) if isinstance(value, dict | list | bool) else value
