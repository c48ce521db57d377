"""The base of the sources for which a call is a whole process, whose readings several cases share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelgate.harness.sources.base import (
    DEFAULT_TIMEOUT,
    Batch,
    Case,
    Demands,
    Discovery,
    DropoutError,
    Footprint,
    Instance,
    Side,
    Stretch,
    Subject,
    Topic,
)
from kernelgate.harness.sources.processes.launcher import Launcher, LaunchError

Readings = Mapping[str, float]


class Address(NamedTuple):
    """A case of such a source."""

    call: Any
    """What its source launches. Cases with an equal one take their values from the same processes."""
    reading: str


class SkipError(Exception):
    """The benchmark asked to be skipped."""


class ProcessSource(ABC):
    """A source whose benchmarks cannot be stepped or observed."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout or DEFAULT_TIMEOUT

    @abstractmethod
    def discover(self, side: Side, packages: Collection[str] = ()) -> Discovery: ...

    @abstractmethod
    def read(self, launcher: Launcher, call: Any, side: Side) -> Readings:
        """Makes one call. Raises LaunchError or SkipError."""

    def prepare(self, instance: Instance) -> None:  # noqa: B027 - rounds share nothing
        pass

    def fall_back(self, case: Case) -> bool:
        return False

    def loader(self, layout: int, *, is_observing: bool = False) -> "_Loader":
        return _Loader(self, Launcher(layout))

    def close(self) -> None:  # noqa: B027 - each loader closes its own worker
        pass


@dataclass
class _Loader:
    """One round's launcher, which serves both sides."""

    source: ProcessSource
    launcher: Launcher

    @contextmanager
    def load(self, instances: Sequence[Instance]) -> Iterator[Mapping[Instance, "_Loaded"]]:
        made: dict[object, list[tuple[Readings, float]]] = {}
        yield {
            each: _Loaded(self, each, made.setdefault((each.side, each.case.address.call), []))
            for each in instances
        }

    def close(self) -> None:
        self.launcher.close()


@dataclass
class _Loaded:
    """An instance. Its n-th call is the n-th process of its side, whichever case launched that."""

    loader: _Loader
    instance: Instance
    made: list[tuple[Readings, float]]
    """Each process's readings, and its seconds on the wall."""
    taken: int = 0
    demands: Demands = field(default=Demands(is_whole_process=True))

    def run(
        self, counts: Sequence[int], core: int | None, expected_seconds: float, limit: float | None = None
    ) -> Stretch:
        batches = []
        for calls in counts:
            values, walls = zip(*(self._call() for _ in range(calls)), strict=True)
            batches.append(Batch(calls, sum(values), sum(walls)))
        return Stretch(batches)

    def _call(self) -> tuple[float, float]:
        (call, reading), started = self.instance.case.address, time.monotonic()
        if self.taken == len(self.made):
            try:
                readings = self.loader.source.read(self.loader.launcher, call, self.instance.side)
            except LaunchError as error:
                raise DropoutError(self.instance, "failed", str(error), is_own=True) from error
            except SkipError as error:
                raise DropoutError(self.instance, "skipped", str(error), is_own=True) from error
            self.made.append((readings, time.monotonic() - started))
        readings, wall = self.made[self.taken]
        self.taken += 1
        if reading not in readings:
            raise DropoutError(self.instance, "skipped", f"it gave no value for {reading}", is_own=True)
        return readings[reading], wall

    def footprint(self) -> Footprint:
        return Footprint(0, 0)

    def is_idle(self) -> bool:
        return True

    def settle(self) -> None:
        pass

    def describe(self, topic: Topic) -> Any:
        raise NotImplementedError

    def observe(self, subject: Subject, **arguments: Any) -> Any:
        raise NotImplementedError
