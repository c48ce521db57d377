"""How every JSON report gives a ratio and a run."""

import math
from typing import Any

from kernelgate.analysis.ratios import Ratio
from kernelgate.store.records import Run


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
        "tier": run.tier,
        "shard": run.shard and str(run.shard),
        "finished": run.finished_at is not None,
        "machine": run.machine.name,
        "device": run.device and {"name": run.device.name, **run.device.details},
        "environment": {"name": run.environment.name, **run.environment.details},
    }
