"""What goes into the store and comes out of it."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

Status = Literal["ok", "failed", "skipped"]


@dataclass(frozen=True)
class Described:
    """A machine, a device or an environment. Two are the same only if all their details are."""

    name: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Run:
    uid: str
    """Names the run in every database that it is copied to."""
    project: str
    commit: str
    dirty: bool | None
    """None when there was no git to ask."""
    machine: Described
    device: Described | None
    environment: Described
    kind: str
    """The command that made it: "run", "peers" or "gate"."""
    tier: str
    """One of "quick", "gate" and "full"."""
    seed: int | None
    started_at: datetime
    """In UTC, as is `finished_at`."""
    finished_at: datetime | None = None

    @property
    def cache_bytes(self) -> int:
        """The size of the device's last-level cache; 0 when unknown."""
        return int(self.device.details.get("cache_bytes", 0)) if self.device else 0


@dataclass(frozen=True, kw_only=True)
class Measurement:
    benchmark: str
    version: str
    unit: str
    params: Mapping[str, Any]
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What the suite says of the case: its shape, FLOPs and bytes, the baseline."""
    status: Status
    reason: str | None = None
    rounds: Sequence[Sequence[float]] = field(default_factory=list)
    """The raw samples of each round."""

    @cached_property
    def round_values(self) -> list[float]:
        return [statistics.median(samples) for samples in self.rounds]

    @property
    def value(self) -> float | None:
        return statistics.median(self.round_values) if self.rounds else None


@dataclass(frozen=True, kw_only=True)
class Gate:
    """Two runs that took turns, and what was made of them."""

    base_uid: str
    head_uid: str
    verdict: str
    report: Mapping[str, Any]
    """The gate's JSON report."""
