"""Builds and checks new configurations side by side, and then times each briefly, one after another.

Compiling is most of what a new configuration costs, and most configurations are too slow to deserve a heat.
"""

import math
import os
import random
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loaded, Loader
from kernelgate.store.records import Method

_MOST_PROCESSES = 12
# Each process holds the case's arrays several times over, on the host and on the device.
_MOST_BYTES = 1 << 30
_TURNS, _TURN_SECONDS = 4, 0.001
# After two turns, a configuration that is this much slower than the fastest gets no more.
_HOPELESS_FACTOR = 3


class Qualifier:
    """The processes in which one case's configurations qualify."""

    def __init__(self, source: BenchmarkSource, footprint: float, rng: random.Random) -> None:
        count = max(min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, int(_MOST_BYTES // footprint)), 1)
        self.loaders = [source.loader(rng.getrandbits(32)) for _ in range(count)]
        self._threads, self._rng = ThreadPoolExecutor(count), rng
        self._waiting: deque[Instance] = deque()

    def close(self) -> None:
        self._waiting.clear()
        for loader in self.loaders:
            loader.close()
        self._threads.shutdown()
        for loader in self.loaders:  # A thread may have started another process meanwhile.
            loader.close()

    def qualify(self, group: Group, deadline: float) -> None:
        """Gives the group one round. After the deadline, it begins to build no more of them."""
        self._waiting.extend(group.live)
        shares = list(self._threads.map(lambda loader: self._build(loader, group, deadline), self.loaders))
        self._waiting.clear()
        while True:
            try:
                with ExitStack() as stack:
                    loaded: dict[Instance, Loaded] = {}
                    for loader, share in zip(self.loaders, shares, strict=True):
                        if sound := [each for each in share if each in group.live]:
                            loaded |= stack.enter_context(loader.load(sound))
                    turns = self._time(loaded)
            except DropoutError as error:
                group.drop(error)
                for loader in self.loaders:
                    loader.close()
            else:
                break
        for instance, own in turns.items():
            group.outcomes[instance].rounds.append(own)
            group.outcomes[instance].method = Method(group.uid)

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

    def _time(self, loaded: Mapping[Instance, Loaded]) -> dict[Instance, list[float]]:
        turns: dict[Instance, list[float]] = {each: [] for each in loaded}
        playing = list(loaded)
        for turn in range(_TURNS if playing else 0):
            for each in self._rng.sample(playing, len(playing)):
                seconds = min(turns[each], default=_TURN_SECONDS)
                # The first call brings back the caches, and on a GPU the process's context.
                calls = math.ceil(_TURN_SECONDS / seconds)
                timed = loaded[each].run([1, calls], None, (1 + calls) * seconds).batches[-1]
                turns[each].append(timed.total / timed.calls)
            if turn:
                fastest = min(map(min, turns.values()))
                playing = [each for each in playing if min(turns[each]) < _HOPELESS_FACTOR * fastest]
        return turns
