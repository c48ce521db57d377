"""Builds and checks new configurations side by side, and then gives them a short race.

Compiling is most of what a new configuration costs, and most configurations are too slow to deserve a heat.
"""

import os
import random
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from kernelgate.harness.interrupts import interrupts_deferred
from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import BenchmarkSource, Case, DropoutError, Instance, Loader, Side
from kernelgate.harness.tuning.race import Length, race

# A GPU's driver makes their contexts one after another, at about 0.3 s each.
_FIRST_PROCESSES, _MOST_PROCESSES = 8, 12
# More start once a batch takes this long to build, if the time left is this many times the first batch's.
_SLOW_BUILD_SECONDS, _PAYBACK_FACTOR = 0.8, 4
# Each process holds the case's arrays several times over on the device, and in float32 up to 25 times on the
# host, with their references. Together the processes may take half of the host's memory.
_MOST_BYTES = min(1 << 30, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 50)
# Where building is quick, a long race would halve the configurations that get a try.
_RACE_TURNS, _RACE_SHARE, _LEAST_RACE_SECONDS, _MOST_RACE_SECONDS = 16, 0.5, 0.15, 0.5


def sharing_cores(side: Side, cases: Iterable[Case]) -> Side:
    """Each process computes the references itself. With all cores each, numpy's threads would hold it up."""
    footprint = max(each.facts.footprint or 1 for each in cases)
    threads = len(os.sched_getaffinity(0)) // most_processes(footprint)
    return replace(side, environment=(*side.environment, ("OPENBLAS_NUM_THREADS", str(threads))))


def most_processes(footprint: float) -> int:
    return max(min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, int(_MOST_BYTES // footprint)), 1)


def close_all(loaders: Iterable[Loader]) -> None:
    """Side by side, since a GPU's process takes 0.1 s to end."""
    with interrupts_deferred(), ThreadPoolExecutor(_MOST_PROCESSES) as closing:
        list(closing.map(lambda loader: loader.close(), loaders))


class Qualifier:
    """The processes in which one case's configurations qualify."""

    def __init__(
        self, source: BenchmarkSource, started: Loader, footprint: float, rng: random.Random
    ) -> None:
        """It borrows the `started` loader, whose process has the case's inputs and a warm compiler."""
        self._most = most_processes(footprint)
        self._source, self._threads, self._rng = source, ThreadPoolExecutor(self._most), rng
        self.loaders = [started]
        self._grow(_FIRST_PROCESSES)
        self._build_seconds: list[float] = []
        self._waiting: deque[Instance] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """After an error or a Ctrl-C, a thread may still be waiting for the borrowed loader too."""
        self._waiting.clear()
        close_all(closed := self.loaders if error else self.loaders[1:])
        self._threads.shutdown()
        for loader in closed:  # A thread may have started another process meanwhile.
            loader.close()

    def qualify(self, group: Group, deadline: float) -> None:
        """Gives the group one round. After the deadline, it begins to build no more of them."""
        self._waiting.extend(group.live)
        started = time.monotonic()
        shares = list(self._threads.map(lambda loader: self._build(loader, group, deadline), self.loaders))
        self._build_seconds.append(time.monotonic() - started)
        self._waiting.clear()
        seconds = min(max(_RACE_SHARE * self._build_seconds[-1], _LEAST_RACE_SECONDS), _MOST_RACE_SECONDS)
        race(group, list(zip(self.loaders, shares, strict=True)), Length(_RACE_TURNS, seconds), self._rng)
        first, *later = self._build_seconds
        if (
            later
            and later[-1] > _SLOW_BUILD_SECONDS
            and deadline - time.monotonic() > _PAYBACK_FACTOR * first
        ):
            self._grow(_MOST_PROCESSES)

    def _grow(self, count: int) -> None:
        while len(self.loaders) < min(count, self._most):
            self.loaders.append(self._source.loader(self._rng.getrandbits(32)))

    def _build(self, loader: Loader, group: Group, deadline: float) -> list[Instance]:
        built = []
        while time.monotonic() < deadline and (instance := self._next()):
            try:
                with loader.load([instance]):
                    built.append(instance)
            except DropoutError as error:
                group.drop(error)
                if error.status == "failed":
                    loader.close()  # It may have corrupted its process.
        return built

    def _next(self) -> Instance | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None
