"""What the reports share."""

import math
from collections.abc import Iterable
from typing import Any

from kernelgate.analysis.ratios import Ratio
from kernelgate.cli.terminal import say
from kernelgate.store.records import Measurement, Run

_REASON_LENGTH = 300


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


def print_absences(measurements: Iterable[Measurement]) -> None:
    """A line for each variant and reason that it has no time."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for each in measurements:
        if each.status != "ok":
            key = (each.status, str(each.params.get("variant", each.benchmark)), each.reason or "")
            groups.setdefault(key, []).append(
                ", ".join(str(v) for k, v in each.params.items() if k != "variant")
            )
    for (status, variant, reason), cases in groups.items():
        say(f"{status}: {variant} on {', '.join(dict.fromkeys(cases))}: {reason[:_REASON_LENGTH]}")
    if groups:
        say()
