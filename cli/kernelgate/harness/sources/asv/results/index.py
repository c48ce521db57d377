"""Names a grid's cases from benchmarks.json, which alone has units and the names of parameters."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from kernelgate.harness.sources.asv.results.results import Grid
from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts
from kernelgate.store.history import HistoryReader
from kernelgate.store.params import decode_params, reprs_of
from kernelgate.store.queries import CASE_COLUMNS, case_of
from kernelgate.store.records import Measurement, Metric
from kernelgate.store.schema import benchmarks, projects, series
from kernelgate.store.writing import Batch, sorted_json

Index = Mapping[str, Any]

_UNLISTED = sorted_json(CaseFacts(is_unlisted=True).to_json()).strip("{}")
"""The fact that a case was imported while benchmarks.json did not describe it."""

_PREFIXES: dict[Metric, str] = {
    "time": "time(raw)?_|Time(raw)?[A-Z_]",
    "memory": "(peak)?mem_|(Peak)?Mem[A-Z_]",
}
_UNITS = {"time": "seconds", "memory": "bytes", "tracked": ""}


def direction_of(metric: str, is_higher_better: object) -> int:
    """A `track_` benchmark has one only if it declares `higher_is_better`."""
    if metric != "tracked":
        return 1
    if is_higher_better is None:
        return 0
    return -1 if is_higher_better else 1


def cases_of(grid: Grid, index: Index) -> list[Measurement]:
    """Each stands for its series, and has no outcome."""
    listed = index.get(grid.benchmark)
    listed = listed if isinstance(listed, dict) else {}
    names = listed.get("param_names") or []
    is_named = isinstance(names, list) and len(set(map(str, names))) == len(names) == len(grid.axes)
    names = list(map(str, names)) if is_named else [f"param{at + 1}" for at in range(len(grid.axes))]
    # Result files do not say what a benchmark measures, or in which module, so asv's naming rules must.
    *owners, function = grid.benchmark.split(".")
    module = owners[:-1] if owners and owners[-1][:1].isupper() else owners
    metric: Metric = next(
        (metric for metric, start in _PREFIXES.items() if re.match(start, function)), "tracked"
    )
    unit = listed.get("unit") or _UNITS[metric]
    direction = direction_of(metric, listed.get("higher_is_better"))
    cases = []
    for texts in itertools.product(*map(_distinct, grid.axes)):
        params, reprs = decode_params(names, texts)
        cases.append(
            Measurement(
                benchmark=grid.benchmark,
                version=grid.version,
                unit=str(unit),
                params=params,
                metric=metric,
                suite=".".join(module) or "__init__",
                direction=direction,
                facts=CaseFacts(reprs=tuple(reprs) if reprs else None, is_unlisted=not listed),
                status="ok",
            )
        )
    return cases


def name_the_unlisted(batch: Batch, project: str, index: Index) -> None:
    """Mends what was imported beside a missing or broken benchmarks.json."""
    query = (
        sa.select(series.c.id, *CASE_COLUMNS)
        .select_from(series.join(benchmarks).join(projects))
        .where(projects.c.name == project, series.c.facts.contains(_UNLISTED))
    )
    for row in batch.connection.execute(query).mappings().all():
        if isinstance(index.get(name := row["name"]), dict) and index[name]:
            old = case_of(row, status="ok")
            (case,) = cases_of(Grid(name, old.version, tuple((text,) for text in reprs_of(old))), index)
            named = {
                "benchmark_id": batch.benchmark_ids(project, [case])[0],
                "params": json.dumps(case.params),
                "facts": sorted_json(case.facts.to_json()),
                "direction": case.direction,
            }
            # It keeps its digest, so it keeps these names should the benchmark be unlisted again.
            batch.connection.execute(series.update().where(series.c.id == row["id"]).values(named))


def stored_index(database: Database, project: str) -> Index:
    """What benchmarks.json said, as far as a database's imports kept it."""
    index = {}
    for _, case in sorted(HistoryReader(database, project).cases.items()):
        if not (case.facts.is_unlisted or case.stands_for_code):
            is_higher_better = case.direction < 0 if case.direction else None
            index[case.benchmark] = {
                "unit": case.unit,
                "param_names": list(case.params),
                "higher_is_better": is_higher_better,
            }
    return index


def _distinct(axis: Sequence[str]) -> list[str]:
    """Older asv kept the addresses in reprs, and let two values have one."""
    texts = [re.sub(r" at 0x[0-9a-fA-F]+L?>", ">", text) for text in axis]
    counts = Counter(texts)
    return [f"{text} ({at})" if counts[text] > 1 else text for at, text in enumerate(texts)]
