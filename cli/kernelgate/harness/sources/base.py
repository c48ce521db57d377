"""What a benchmark source gives the harness: its cases, and a way to load one and time its calls."""

import re
import sys
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from kernelgate.store.database import Database
from kernelgate.store.facts import CaseFacts, case_name
from kernelgate.store.records import Measurement, Metric, Run

DEFAULT_TIMEOUT = 60.0
"""The seconds after which a setup or a turn has hung, unless the benchmark or the user says otherwise."""

_FAULTS = {"module": "does not load", "binary": "does not run", "command": "fails"}


@dataclass(frozen=True)
class Side:
    """Where benchmarks run: a suite's folder, an interpreter and its variables."""

    root: Path
    environment: tuple[tuple[str, str | None], ...] = ()
    """Changes to this process's variables; None removes one."""
    python: str = sys.executable
    name: str = ""
    """"base" or "head" in a paired comparison."""
    is_interpreter: bool = False
    """Whether it shares its root with the other side, and only `python` is its own."""


class Build(NamedTuple):
    """A revision that is installed in an environment, or built in a folder."""

    side: Side
    folder: Path
    """The environment's, or the one that holds the revision's files."""
    leftovers: tuple[str, ...] = ()
    """The names in that folder of what is not installed, such as the checkout that was built."""
    own_side: Side | None = None
    """Only where benchmarks run in the revision's folder: the side that has the revision's own suite."""
    is_copy: bool = False
    """Whether the folder is a plain copy of the tree, whose source roots are not yet on the import path."""


class About(NamedTuple):
    """What a suite tells a reader of itself and of one case. It is not stored."""

    suite: str = ""
    case: str = ""
    operation: str | None = None
    """The library's operation whose variants the suite measures."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One benchmark with one value for each parameter, as its source states it."""

    benchmark: str
    suite: str
    params: Mapping[str, Any] = field(default_factory=dict)
    facts: CaseFacts = field(default_factory=CaseFacts)
    version: str = ""
    metric: Metric = "time"
    unit: str = "seconds"
    direction: int = 1
    """1 when higher is worse, -1 when higher is better, and 0 when the benchmark does not say."""
    tiers: Mapping[str, str] = field(default_factory=dict)
    """The case's tier on each kind of device."""
    is_repeated: bool = True
    """False when a process gives one value, as for peak memory or a first call."""
    shares_process: bool = False
    """Whether its suite promises that its cases leave nothing behind for each other."""
    is_uniform: bool = False
    """Whether its suite promises that every call reads the files and launches the kernels of the first."""
    is_described: bool = False
    """Whether its suite answers `Loaded.describe`."""
    least_rounds: int = 1
    about: About = About()  # noqa: RUF009 - a tuple
    position: Hashable = None
    """Matches the case with another side's, where a parameter's text differs between them."""
    address: Any = None
    """What its source needs to load it."""
    given: Mapping[str, str] = field(default_factory=dict)
    """Values that take the place of those at its address. The suite takes them, but does not list them."""
    timeout: float | None = None
    """In place of the benchmark's own."""

    def with_params(self, **given: str) -> "Case":
        return replace(self, params={**self.params, **given}, given={**self.given, **given})

    def measurement(self, **outcome: Any) -> Measurement:
        """`outcome` has the measurement's other fields."""
        described = ("benchmark", "version", "unit", "metric", "suite", "direction", "params", "facts")
        return Measurement(**{name: getattr(self, name) for name in described}, **outcome)

    @cached_property
    def name(self) -> str:
        return case_name(self.benchmark, self.params, self.facts)

    @property
    def variant(self) -> str | None:
        return self.params.get("variant")

    @property
    def problem(self) -> tuple[str, ...]:
        """Equal for a case's variants, and for the readings that are taken beside them."""
        return self.problem_along(("variant",))

    def problem_along(self, axes: Collection[str]) -> tuple[str, ...]:
        """Equal for the cases that differ only on those axes, and for the readings beside them."""
        others = (str(value) for name, value in self.params.items() if name not in axes)
        return (self.facts.beside or self.benchmark, *others)


class Instance(NamedTuple):
    """A benchmark instance: one case on one side."""

    case: Case
    side: Side


@dataclass(frozen=True)
class Discovery:
    """What a side finds in a suite."""

    cases: list[Case]
    faults: Mapping[str, str]
    """Why each module that does not load does not. The name "" stands for them all."""
    locations: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """Where each package that was asked about is imported from, once the suite has loaded."""
    index: Mapping[str, Any] = field(default_factory=dict)
    """The source's own description of the suite, for `Project.publish`."""
    import_path: Sequence[Path] = ()
    """Where modules are looked for, once the suite has loaded."""
    other_faults: Mapping[str, str] = field(default_factory=dict)
    """As `faults`, for modules that show no sign of a benchmark. They count only if another side has one."""
    part: Literal["module", "binary", "command"] = "module"
    """What the faults are of."""
    emptiness: str = "the suite holds no benchmark"
    """The message for when it has neither cases nor faults."""
    warnings: Sequence[str] = ()

    def fault(self, suite: str) -> str | None:
        faults = {**self.other_faults, **self.faults}
        return next((reason for name, reason in faults.items() if self.covers(name, suite)), None)

    def covers(self, name: str, suite: str) -> bool:
        """Whether a fault of that name is one of the suite: its own, or that of a folder above it."""
        return name in ("", suite) or (self.part == "module" and suite.startswith((f"{name}.", f"{name}/")))

    def blame(self, reason: str, whose: str = "its") -> str:
        return f"{whose} {self.part} {_FAULTS[self.part]}: {reason}"


class Demands(NamedTuple):
    """What a benchmark's author declares of how it is timed."""

    warm_up_seconds: float = 0.0
    turn_seconds: float = 0.0
    least_calls: int = 1
    most_calls: int | None = None
    """If set, a process makes these with no break, the warm-up included."""
    most_seconds: float | None = None
    """It makes fewer, down to `least_calls`, if those would take longer than this."""
    repetitions: int = 1
    """How often the benchmark runs within what the harness counts as one call."""
    is_whole_process: bool = False
    """Whether each call is a process of its own, which no earlier call warms up."""


class Batch(NamedTuple):
    """Calls that were made back to back."""

    calls: int
    total: float
    """The sum of their values: for a time, their seconds by the benchmark's own clock."""
    wall: float
    """The seconds that they took, with any untimed work between them."""
    paces: Sequence[float] = ()
    """The seconds of a fixed loop just before and just after them, which show how fast the core then was."""
    is_alone: bool = False
    """Whether one thread made them, which never slept, and no other thread or child of theirs was at work."""


class Stretch(NamedTuple):
    """Batches that ran with no break between them."""

    batches: Sequence[Batch]
    core: int | None = None
    """Where the last one ended."""
    has_background: bool = False
    """Whether the benchmark has child processes, or threads that worked. They may work on between calls."""


class Footprint(NamedTuple):
    """What a benchmark's process holds once its garbage is collected."""

    objects: int
    resident_bytes: int


class DropoutError(Exception):
    """An instance failed, or asked to be skipped."""

    def __init__(
        self, instance: Instance, status: Literal["failed", "skipped"], reason: str, *, is_own: bool = False
    ) -> None:
        super().__init__(reason)
        self.instance, self.status, self.reason = instance, status, reason
        self.is_own = is_own or reason.startswith("WrongResultError")
        """Whether no other instance that was loaded beside it can be the cause."""


Subject = Literal["code", "functions", "usage", "launches", "plans", "registers"]
"""What can be observed of an instance. `measure.observations` gives each a type."""


Topic = Literal["launches", "key", "space", "soundness"]
"""What a suite may tell of an instance: a digest of its launches, its tuning key, or its search space.

For its soundness it tells nothing, but checks many calls, and raises an error if one is wrong.
"""


class Loaded(Protocol):
    """An instance that is set up. While it runs, every other that has a process of its own is paused."""

    @property
    def demands(self) -> Demands: ...

    def run(
        self, counts: Sequence[int], core: int | None, expected_seconds: float, limit: float | None = None
    ) -> Stretch:
        """Makes a batch of each count, starting on `core`. A timeout starts after `expected_seconds`.

        Once `limit` seconds have passed, it leaves out the batches that it has not begun.
        """
        ...

    def footprint(self) -> Footprint: ...

    def is_idle(self) -> bool:
        """True only if its threads and children surely have no work left from its calls."""
        ...

    def settle(self) -> None:
        """Waits until its threads stop spinning."""
        ...

    def describe(self, topic: Topic) -> Any:
        """Only for a case that `is_described`."""
        ...

    def observe(self, subject: Subject, **arguments: Any) -> Any:
        """Only for an instance of an observing loader. What it gives is no measurement."""
        ...


class Loader(Protocol):
    """The processes of one round."""

    def load(self, instances: Sequence[Instance]) -> AbstractContextManager[Mapping[Instance, Loaded]]:
        """Sets each process's up in this order, and tears them down when the context ends.

        They find what `prepare` made as it was made, whatever earlier calls did to it.
        """
        ...

    def close(self) -> None:
        """Ends every process. A later `load` starts new ones."""
        ...


class BenchmarkSource(Protocol):
    """One kind of benchmark suite. Whatever takes an instance may raise `DropoutError`."""

    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery: ...

    def prepare(self, instance: Instance) -> None:
        """Does the work that all of an instance's rounds share. It is outside the budget."""
        ...

    def fall_back(self, case: Case) -> bool:
        """After a failure: from now on, runs the case more as its own harness does, on all sides.

        False if there is no such way left to try.
        """
        ...

    def loader(self, layout: int, *, is_observing: bool = False) -> Loader:
        """`layout` seeds where things lie in the processes' memory. Observing slows the setups."""
        ...

    def close(self) -> None: ...


class Project(Protocol):
    """A project's configuration: where its code and its benchmarks are, and how it is built."""

    @property
    def name(self) -> str: ...
    @property
    def config_path(self) -> Path: ...
    @property
    def folder(self) -> Path: ...
    @property
    def repo(self) -> str: ...
    @property
    def repo_subdir(self) -> str: ...
    @property
    def benchmarks(self) -> Path: ...
    @property
    def commit_url(self) -> str | None: ...

    @property
    def runs_python(self) -> bool:
        """Whether its benchmarks run on a side's interpreter. Only then can they be traced and profiled."""
        ...

    @property
    def branches(self) -> Sequence[str]:
        """A nightly follows the first of these that exists."""
        ...

    @property
    def outputs(self) -> Sequence[Path]:
        """The folders that the project's own harness writes."""
        ...

    def at(self, path: Path, shown_as: str) -> "Project | None":
        """Reads another revision's configuration, if it has one there."""
        ...

    def require_benchmarks(self) -> None: ...

    def suite_files(self) -> Mapping[str, str]:
        """A digest of each file of the suite that both sides run, by its name."""
        ...

    def suite_digest(self) -> str | None:
        """Changes when that suite is edited."""
        ...

    def regression_thresholds(self) -> tuple[tuple[re.Pattern[str], float], ...]:
        """The smallest change to report in the cases that each pattern matches."""
        ...

    def regression_first_commits(self) -> tuple[tuple[re.Pattern[str], str | None], ...]:
        """The revision after which those cases' changes are reported. With None, they never are."""
        ...

    def source(self, timeout: float | None = None) -> BenchmarkSource:
        """`timeout` replaces each benchmark's own."""
        ...

    def environment_names(self) -> list[str]: ...

    def variable_sets(self) -> dict[str, dict[str, str]]:
        """The environments' variables, for sides that are not built. A name holds the values that vary."""
        ...

    def in_folder(self, tree: Path, spare: Path) -> Build:
        """For a side that is a source folder. It may make the folder `spare`. Raises BuildError."""
        ...

    def unmeasured(self, *, is_built: bool) -> list[str]:
        """The parts of the matrix that cannot be measured on such sides."""
        ...

    def build(self, environment: str, home: Path, tree: Path, commit: str) -> Build:
        """Installs the tree in an environment under `home`, in the project's cache. Raises BuildError."""
        ...

    def publish(self, database: Database, runs: Sequence[Run], index: Mapping[str, Any]) -> Iterator[str]:
        """Adds one environment's runs to the project's own result files. Yields each that it could not."""
        ...
