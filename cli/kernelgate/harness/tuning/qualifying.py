"""Builds and checks new configurations side by side, and then gives them a short race.

Compiling is most of what a new configuration costs, and most configurations are too slow to deserve a heat.
"""

import os
import random
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loader
from kernelgate.harness.tuning.race import Length, race

_MOST_PROCESSES = 12
# Each process holds the case's arrays several times over, on the host and on the device.
_MOST_BYTES = 1 << 30
_LENGTH = Length(turns=16, seconds=0.5)


class Qualifier:
    """The processes in which one case's configurations qualify."""

    def __init__(
        self, source: BenchmarkSource, started: Loader, footprint: float, rng: random.Random
    ) -> None:
        """It borrows the `started` loader, whose process has the case's inputs and a warm compiler."""
        count = max(min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, int(_MOST_BYTES // footprint)), 1)
        self.loaders = [started, *(source.loader(rng.getrandbits(32)) for _ in range(count - 1))]
        self._threads, self._rng = ThreadPoolExecutor(count), rng
        self._waiting: deque[Instance] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """After an error or a Ctrl-C, a thread may still be waiting for the borrowed loader too."""
        self._waiting.clear()
        closed = self.loaders if error else self.loaders[1:]
        for loader in closed:
            loader.close()
        self._threads.shutdown()
        for loader in closed:  # A thread may have started another process meanwhile.
            loader.close()

    def qualify(self, group: Group, deadline: float) -> None:
        """Gives the group one round. After the deadline, it begins to build no more of them."""
        self._waiting.extend(group.live)
        shares = list(self._threads.map(lambda loader: self._build(loader, group, deadline), self.loaders))
        self._waiting.clear()
        race(group, list(zip(self.loaders, shares, strict=True)), _LENGTH, self._rng)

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
