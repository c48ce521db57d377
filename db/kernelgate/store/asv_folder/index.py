"""Names a grid's cases from benchmarks.json, which alone has units and the names of parameters."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from kernelgate.store.asv_folder.results import Grid
from kernelgate.store.params import decode_params, reprs_of
from kernelgate.store.records import Measurement
from kernelgate.store.schema import benchmarks, projects, series
from kernelgate.store.writing import Batch, sorted_json

Index = Mapping[str, Any]

_UNLISTED = "unlisted"
"""The fact that a case was imported while benchmarks.json did not describe it."""

_UNITS = {"seconds": "time(raw)?_|Time(raw)?[A-Z_]", "bytes": "(peak)?mem_|(Peak)?Mem[A-Z_]"}


def cases_of(grid: Grid, index: Index) -> list[Measurement]:
    """Each stands for its series, and has no outcome."""
    listed = index.get(grid.benchmark)
    listed = listed if isinstance(listed, dict) else {}
    names = listed.get("param_names") or []
    is_named = isinstance(names, list) and len(set(map(str, names))) == len(names) == len(grid.axes)
    names = list(map(str, names)) if is_named else [f"param{at + 1}" for at in range(len(grid.axes))]
    function = grid.benchmark.rpartition(".")[2]
    unit = listed.get("unit") or next(
        (unit for unit, start in _UNITS.items() if re.match(start, function)), ""
    )
    cases = []
    for texts in itertools.product(*map(_distinct, grid.axes)):
        params, reprs = decode_params(names, texts)
        facts = {"reprs": reprs, _UNLISTED: not listed}
        cases.append(
            Measurement(
                benchmark=grid.benchmark, version=grid.version, unit=str(unit), params=params,
                facts={key: value for key, value in facts.items() if value}, status="ok",
            )
        )  # fmt: skip
    return cases


def name_the_unlisted(batch: Batch, project: str, index: Index) -> None:
    """Mends what was imported beside a missing or broken benchmarks.json."""
    query = (
        sa.select(series.c.id, benchmarks.c.name, benchmarks.c.version, series.c.params, series.c.facts)
        .select_from(series.join(benchmarks).join(projects))
        .where(projects.c.name == project, series.c.facts.contains(f'"{_UNLISTED}": true'))
    )
    for series_id, name, version, params, facts in batch.connection.execute(query).all():
        if isinstance(index.get(name), dict) and index[name]:
            old = Measurement(
                benchmark=name, version=version, unit="", params=json.loads(params), facts=json.loads(facts),
                status="ok",
            )  # fmt: skip
            (case,) = cases_of(Grid(name, version, tuple((text,) for text in reprs_of(old))), index)
            named = {
                "benchmark_id": batch.benchmark_ids(project, [case])[0],
                "params": json.dumps(case.params),
                "facts": sorted_json(case.facts),
            }
            # It keeps its digest, so it keeps these names should the benchmark be unlisted again.
            batch.connection.execute(series.update().where(series.c.id == series_id).values(named))


def _distinct(axis: Sequence[str]) -> list[str]:
    """Older asv kept the addresses in reprs, and let two values have one."""
    texts = [re.sub(r" at 0x[0-9a-fA-F]+L?>", ">", text) for text in axis]
    counts = Counter(texts)
    return [f"{text} ({at})" if counts[text] > 1 else text for at, text in enumerate(texts)]
