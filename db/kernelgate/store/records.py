"""What goes into the store and comes out of it."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from kernelgate.store.shards import Shard

Status = Literal["ok", "failed", "skipped"]

Protocol = Literal["mean", "median", "asv"]
"""How a run's times were taken: as the mean cost of a call in steady use, as the median of short samples
(store format 0001), or by asv."""

PROTOCOL: Protocol = "mean"
"""The one by which kernelgate measures."""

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
    protocol: Protocol = PROTOCOL

    @property
    def cache_bytes(self) -> int:
        """The size of the device's last-level cache; 0 when unknown."""
        return int(self.device.details.get("cache_bytes", 0)) if self.device else 0


class Method(NamedTuple):
    """How one value was measured. A field is None where it does not apply, or was not recorded."""

    group_uid: str | None = None
    """Equal for the values that were interleaved: within a run, or within the two runs of a gate."""
    warm_up_calls: int | None = None
    turn_calls: int | None = None
    is_steady: bool | None = None
    """None too for a benchmark that counts its own calls, since no loop has shown it."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One case's outcome in one run."""

    benchmark: str
    version: str
    unit: str
    metric: str
    """One of "time", "device" (a time by the device's clock), "memory" and "tracked"."""
    suite: str
    direction: int
    """1 when higher is worse, -1 when higher is better, and 0 when the benchmark does not say."""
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
    protocol: Protocol = PROTOCOL
    """That of its run."""
    method: Method = Method()  # noqa: RUF009 - a tuple

    @property
    def is_mean(self) -> bool:
        """Whether its samples are averaged. Otherwise their median is taken."""
        return self.protocol == "mean" and self.metric in ("time", "device")

    @property
    def is_unsteady(self) -> bool:
        return self.method.is_steady is False

    @property
    def is_counted(self) -> bool:
        """Whether each process made only a few calls, as the benchmark's own harness would."""
        return self.method.is_steady is None and self.method.turn_calls is not None

    @cached_property
    def round_values(self) -> list[float]:
        if self.stated is not None:
            return [self.stated]
        return list(map(self._centre, self.rounds))

    @property
    def value(self) -> float | None:
        return self._centre(self.round_values) if self.round_values else None

    def _centre(self, values: Sequence[float]) -> float:
        return statistics.fmean(values) if self.is_mean else statistics.median(values)


def failure_of(name: str, reason: str) -> Measurement:
    """Stands for the cases of a build or a module that does not work, and so cannot list them."""
    return Measurement(
        benchmark=name,
        version="",
        unit="",
        metric="tracked",
        suite=name,
        direction=0,
        params={},
        status="failed",
        reason=reason,
    )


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
