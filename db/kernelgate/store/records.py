"""What goes into the store and comes out of it."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from kernelgate.store.explanations import Explanation
from kernelgate.store.facts import CaseFacts, case_name
from kernelgate.store.shards import Shard

Status = Literal["ok", "failed", "skipped"]
Metric = Literal["time", "device", "memory", "tracked"]
"""What a value is of. "device" is a time by the device's clock."""
METRICS: tuple[Metric, ...] = ("time", "device", "memory", "tracked")
Level = Literal["geomean", "reached", "suite", "case"]
"""What a ratio is of. "reached" is the geomean of the cases that a change is known to reach."""
Verdict = Literal["pass", "regression", "broken", "inconclusive"]

Protocol = Literal["mean", "median", "asv", "harness"]
"""How a run's times were taken: as the mean cost of a call in steady use, as the median of short samples
(store format 0001), by asv, or by another harness."""

PROTOCOL: Protocol = "mean"
"""The one by which kernelgate measures."""

STATS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
"""What asv keeps of a result's samples, by asv's names."""

BUILD = "<build>"
"""The benchmark of the one failed measurement that a commit has when it does not build."""


NOT_REACHED = "the run ended before its turn"
"""The reason of a skipped measurement that the budget left no time for."""

IDENTICAL = "it runs the same on both sides"
"""The reason of a skipped measurement that a gate had no need of."""

TUNING = "tuning file"
"""Among an environment's details: the name and the digest of the file that `auto` followed."""

OWN_TUNING = "committed tuning file"
"""The same, for a file of the measured revision. A change of it is a change of the code."""

SAME_AS = "same plan as "
"""Starts the reason of a measurement that holds another variant's samples, and ends with that one's name."""


class RunKind(StrEnum):
    """What made a run."""

    RUN = "run"
    PEERS = "peers"
    GATE = "gate"
    NIGHTLY = "nightly"
    PAIR = "pair"
    """One side of a nightly's paired comparison."""
    ASV = "asv"
    IMPORTED = "imported"
    """A result file of pytest-benchmark, Google Benchmark or hyperfine."""
    TUNE = "tune"

    @property
    def is_imported(self) -> bool:
        """Whether another harness made such runs, and stated their values."""
        return self in (RunKind.ASV, RunKind.IMPORTED)

    @property
    def makes_history(self) -> bool:
        """Whether such runs are ranked, and follow each other in a series."""
        return self is RunKind.RUN or self.follows_branch

    @property
    def follows_branch(self) -> bool:
        """Whether such runs go through a branch's commits, and so may measure old ones after new ones."""
        return self is RunKind.NIGHTLY or self.is_imported


class Testbed(NamedTuple):
    """A machine, a device and an environment, by their names.

    Their details are no part of it: the runners of one CI pool differ in theirs, and a new driver is an
    event within a testbed's history.
    """

    machine: str
    device: str | None
    environment: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self))


class Procedure(NamedTuple):
    """How a run was made. Runs of different procedures are never compared."""

    kind: RunKind
    tier: str
    protocol: Protocol


class Conditions(NamedTuple):
    """Where and how a run was made. A project's runs under equal conditions form one history."""

    testbed: Testbed
    procedure: Procedure


class Coverage(NamedTuple):
    """The options that chose a run's cases. No patterns or no variants means all."""

    bench: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    case_files: tuple[str, ...] = ()
    """Their names, or what options such as --command named. A run has their cases, or the suite's own."""

    def includes(self, other: "Coverage") -> bool:
        """Whether it is sure to choose every case that the other does."""
        filters = (
            (self.bench, other.bench),
            (self.variants, other.variants),
            (self.case_files, other.case_files),
        )
        is_wider = all(not own or (wanted and set(wanted) <= set(own)) for own, wanted in filters)
        return is_wider and bool(self.case_files) == bool(other.case_files)


@dataclass(frozen=True)
class Described:
    """A machine, a device or an environment. Two are the same only if all their details are."""

    name: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Run:
    """One measuring of one commit, on one testbed."""

    uid: str
    """Names the run in every database that it is copied to."""
    project: str
    commit: str
    dirty: bool | None
    """None when there was no git to ask."""
    machine: Described
    device: Described | None
    environment: Described
    kind: RunKind
    tier: str
    """One of "quick", "gate" and "full"."""
    seed: int | None
    started_at: datetime
    """In UTC, as is `finished_at`."""
    finished_at: datetime | None = None
    """Once it is set, nothing more is added."""
    shard: Shard | None = None
    protocol: Protocol = PROTOCOL

    is_narrowed: bool = False
    """Whether options such as --bench chose a part of the suite. Only a nightly records this."""
    coverage: Coverage | None = None
    """Those options, where they were recorded."""
    suite_digest: str | None = None
    """Of the files in the suite's folder, where it was recorded."""

    @cached_property
    def testbed(self) -> Testbed:
        return Testbed(self.machine.name, self.device.name if self.device else None, self.environment.name)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.testbed, Procedure(self.kind, self.tier, self.protocol))

    @property
    def driver(self) -> str:
        """The device's runtime and its version; empty for a run that has no device."""
        details = self.device.details if self.device else {}
        return f"{details.get('runtime')} {details.get('driver')}" if details else ""

    @property
    def tuning(self) -> str | None:
        return self.environment.details.get(TUNING) or self.environment.details.get(OWN_TUNING)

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
    metric: Metric
    suite: str
    direction: int
    """1 when higher is worse, -1 when higher is better, and 0 when the benchmark does not say."""
    params: Mapping[str, Any]
    facts: CaseFacts = field(default_factory=CaseFacts)
    status: Status
    reason: str | None = None
    rounds: Sequence[Sequence[float]] = field(default_factory=list)
    """The raw samples of each round. asv marks no rounds, so its samples are one."""
    stated: float | None = None
    """An imported file's own result, which may come with no samples."""
    stats: Mapping[str, float] = field(default_factory=dict)
    protocol: Protocol = PROTOCOL
    """That of its run."""
    method: Method = Method()  # noqa: RUF009 - a tuple

    @cached_property
    def name(self) -> str:
        return case_name(self.benchmark, self.params, self.facts)

    @property
    def stands_for_code(self) -> bool:
        """Whether it is the failure of a build or a module, which lists no cases. See `failure_of`."""
        return not self.version and not self.unit

    @property
    def same_as(self) -> str | None:
        """The variant that makes the same launches, and was timed for both."""
        is_twin = self.status == "ok" and self.reason and self.reason.startswith(SAME_AS)
        return (self.reason or "").removeprefix(SAME_AS) if is_twin else None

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

    @cached_property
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


class GateRatio(NamedTuple):
    """A geomean's, suite's or case's cost on the head over that on the base, with its interval."""

    level: Level
    metric: Metric
    name: str
    ratio: float
    low: float
    high: float
    direction: int = 1
    """For a case: -1 when higher values are better."""
    value: float | None = None
    """For a case: its value on the head."""


class GateRules(NamedTuple):
    """The thresholds and patterns that a gate ran under."""

    threshold: float
    suite_threshold: float | None
    case_threshold: float | None
    environments: int
    lower_is_better: Sequence[str]
    higher_is_better: Sequence[str]
    accept: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Gate:
    """Two interleaved runs, and what was concluded from them. A nightly's pair is stored as one."""

    base_uid: str
    head_uid: str
    verdict: Verdict
    rules: GateRules
    command: str
    """The command that would repeat it."""
    notes: Sequence[str] = ()
    build_log: str | None = None
    new_cases: Sequence[str] = ()
    """Those that the base's own suite lacks."""
    unmeasured_cases: Sequence[str] = ()
    reached_cases: Sequence[str] = ()
    """Those that were seen to run what the change edits."""
    explanations: Sequence[Explanation] = ()
    ratios: Sequence[GateRatio] = ()


@dataclass(frozen=True)
class Commit:
    """A commit, and what git said of it."""

    hash: str
    authored_at: datetime | None = None
    generation: int | None = None
    """One more than its parents' greatest, so it orders commits alike in every clone."""
    subject: str | None = None
    url: str | None = None
    is_dropped: bool | None = None
    """Whether it has left the branch, as after a rebase."""


@dataclass(frozen=True, kw_only=True)
class Acknowledgement:
    """A record that some cases' changes within a range of commits were seen, by a person or a nightly."""

    uid: str
    cause: str
    after_commit: str
    at_commit: str
    cases: frozenset[str]
    """Each name after a + if it rose, or a - if it fell."""
    reported_by: str | None = None
    """The nightly that reported them; None where a person gave a note."""
    note: str | None = None
    given_at: datetime
