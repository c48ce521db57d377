"""Starts the processes of several fresh rounds side by side. On a GPU, a start takes longer than a round."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loader
from kernelgate.harness.tuning.qualifying import close_all, most_processes

# The fewest rounds of a final.
_AT_ONCE = 4


class Spares:
    """New processes that have a context and a case's inputs, and have run no configuration.

    They start only between rounds, and are idle while another is timed.
    """

    def __init__(self, source: BenchmarkSource, bare: Instance, footprint: float, rng: random.Random) -> None:
        """`bare` has no variant."""
        self._source, self._bare, self._rng = source, bare, rng
        self._count = min(_AT_ONCE, most_processes(footprint))
        self._waiting: list[Loader] = []
        self._start_seconds = 0.0

    @property
    def next_seconds(self) -> float:
        """What the next `take` should need."""
        return 0 if self._waiting else self._start_seconds

    @property
    def mean_seconds(self) -> float:
        return self._start_seconds / self._count

    def take(self) -> Loader:
        if not self._waiting:
            started = time.monotonic()
            self._waiting = [self._source.loader(self._rng.getrandbits(32)) for _ in range(self._count)]
            with ThreadPoolExecutor(self._count) as threads:
                try:
                    list(threads.map(self._start, self._waiting))
                except BaseException:
                    close_all(self._waiting)  # So that no thread goes on waiting for its process.
                    raise
            self._start_seconds = time.monotonic() - started
        return self._waiting.pop()

    def close(self) -> None:
        close_all(self._waiting)

    def _start(self, loader: Loader) -> None:
        try:
            with loader.load([self._bare]) as loaded:
                loaded[self._bare].describe("key")
        except DropoutError:
            loader.close()  # Its round starts another, and records the fault if that recurs.
