"""Streams the store out, one row for each measurement."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from kernelgate.store.database import Database
from kernelgate.store.queries import read_measurements
from kernelgate.store.records import Run

COLUMNS = (
    "project", "commit", "dirty", "machine", "device", "driver", "environment", "run", "kind", "tier",
    "started_at", "benchmark", "version", "params", "status", "value", "unit", "reason",
)  # fmt: skip

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export_rows(database: Database, runs: Sequence[Run], *, with_samples: bool) -> Iterator[dict[str, Any]]:
    for run in runs:
        device, driver = (run.device.name, run.device.details.get("driver")) if run.device else (None, None)
        about_run = (
            run.project, run.commit, run.dirty, run.machine.name, device, driver, run.environment.name,
            run.uid, run.kind, run.tier, f"{run.started_at:%Y-%m-%dT%H:%M:%SZ}",
        )  # fmt: skip
        for each in read_measurements(database, run):
            values = (
                each.benchmark,
                each.version,
                each.params,
                each.status,
                each.value,
                each.unit,
                each.reason,
            )
            row = dict(zip(COLUMNS, (*about_run, *values), strict=True))
            yield {**row, "samples": each.rounds} if with_samples else row


def write_json(rows: Iterable[dict[str, Any]], stream: TextIO) -> None:
    stream.write("[")
    for index, row in enumerate(rows):
        stream.write(f"{',' if index else ''}\n{json.dumps(row)}")
    stream.write("\n]\n")


def write_csv(rows: Iterable[dict[str, Any]], stream: TextIO, *, with_samples: bool) -> None:
    writer = csv.writer(stream)
    writer.writerow((*COLUMNS, "samples") if with_samples else COLUMNS)
    writer.writerows([_cell(value) for value in row.values()] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula; after an apostrophe it stays text.
        return (
            f"'{value}"
            if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
            else value
        )
    return json.dumps(value) if isinstance(value, dict | list | bool) else value
