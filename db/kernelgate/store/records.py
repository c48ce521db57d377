"""What goes into the store and comes out of it."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from kernelgate.store.shards import Shard

Status = Literal["ok", "failed", "skipped"]

STATS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
"""What asv keeps of a result's samples, by asv's names."""

UNPAIRED_KINDS = ("run", "nightly", "asv")
"""The kinds of run that are ranked, and that make a history."""

BUILD = "<build>"
"""The benchmark of the one failed measurement that a commit has when it does not build."""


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
    """What made it: "run", "peers", "gate", "nightly", "pair" (a nightly's own gate) or "asv"."""
    tier: str
    """One of "quick", "gate" and "full"."""
    seed: int | None
    started_at: datetime
    """In UTC, as is `finished_at`."""
    finished_at: datetime | None = None
    """Once it is set, nothing more is added."""
    shard: Shard | None = None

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
    """The raw samples of each round. asv marks no rounds, so its samples are one."""
    stated: float | None = None
    """asv's own result, which may come with no samples."""
    stats: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def round_values(self) -> list[float]:
        if self.stated is not None:
            return [self.stated]
        return [statistics.median(samples) for samples in self.rounds]

    @property
    def value(self) -> float | None:
        return statistics.median(self.round_values) if self.round_values else None


@dataclass(frozen=True, kw_only=True)
class Gate:
    """Two runs that took turns, and what was made of them."""

    base_uid: str
    head_uid: str
    verdict: str
    report: Mapping[str, Any]
    """The gate's JSON report."""


@dataclass(frozen=True)
class Commit:
    hash: str
    authored_at: datetime | None = None
    generation: int | None = None
    """One more than its parents' greatest, so it orders commits alike in every clone."""
    subject: str | None = None
    url: str | None = None
    is_dropped: bool | None = None
    """Whether it has left the branch, as after a rebase."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Someone has seen some cases' changes of one cause within a range of commits."""

    uid: str
    cause: str
    after_commit: str
    at_commit: str
    cases: frozenset[str]
    """Each name after a + if it rose, or a - if it fell."""
    reported_by: str | None = None
    """The nightly that reported them; None for an acknowledgement."""
    note: str | None = None
    given_at: datetime
