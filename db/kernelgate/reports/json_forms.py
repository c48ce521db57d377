"""How every JSON report gives a ratio and a run."""

import math
from typing import Any

from kernelgate.analysis.estimates import Ratio
from kernelgate.store.export import utc_text
from kernelgate.store.records import Described, Run


def ratio_json(ratio: Ratio | None) -> dict[str, float | None] | None:
    if ratio is None:
        return None
    return {"ratio": ratio.ratio, "low": ratio.low, "high": ratio.high if math.isfinite(ratio.high) else None}


def run_json(run: Run) -> dict[str, Any]:
    return {
        "id": run.uid,
        "project": run.project,
        "commit": run.commit,
        "dirty": run.dirty,
        "kind": run.kind.value,
        "tier": run.tier,
        "protocol": run.protocol,
        "tuning": run.tuning,
        "shard": run.shard and str(run.shard),
        "started_at": utc_text(run.started_at),
        "finished": run.finished_at is not None,
        "machine": run.machine.name,
        "device": run.device and _described_json(run.device),
        "environment": _described_json(run.environment),
    }


def _described_json(described: Described) -> dict[str, Any]:
    details = {key: value for key, value in described.details.items() if key != "name"}
    return {"name": described.name, **details}
