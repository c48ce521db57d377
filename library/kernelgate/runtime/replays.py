"""Captures the launches that a call makes, so that the same call on other buffers only has to replay them."""

from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from kernelgate.runtime.bindings import Binding, Varying
from kernelgate.runtime.launcher import Launch, Launcher, Launching, Waited
from kernelgate.runtime.ptx import HopperBuildError

Enqueue = Callable[[Launching, Sequence[Any], bytes, Waited], cl.Event]
"""Takes a call's buffers and its scalars. It may only pass a buffer on to launches."""

_MOST_STEPS = 32


Step = tuple[Launch, int, Binding, list[tuple[int, int]], list[int]]
"""A captured launch, its repeats, its binding, and the scratch buffers that it is first and last to use.

Those go by their places among the call's values, and the first have sizes. A plain tuple unpacks faster.
"""


class _NotReplayableError(Exception):
    """The call uploads something, takes its scalars apart, or makes too many launches to keep."""


class _Capture:
    """Stands in for a launcher, and notes the launches in place of making them."""

    def __init__(self, launcher: Launcher, buffers: int, scalars: bytes) -> None:
        self._launcher, self._scalars = launcher, scalars
        self._first_scratch = 1 + buffers
        self.scratch_sizes: list[int] = []
        self._launches: list[tuple[Launch, int, list[Any]]] = []

    @property
    def builds_for_hopper(self) -> bool:
        return self._launcher.builds_for_hopper

    @property
    def tickets(self) -> cl.Buffer:
        return self._launcher.tickets

    @property
    def workspace(self) -> cl.Buffer:
        return self._launcher.workspace

    def give_up_hopper(self, error: HopperBuildError) -> None:
        self._launcher.give_up_hopper(error)

    def allocate(self, size: int, what: str) -> Varying:
        self._launcher.check_allocation(size, what)
        self.scratch_sizes.append(size)
        return Varying(self._first_scratch + len(self.scratch_sizes) - 1)

    def upload(self, host: bytes, what: str) -> Any:
        raise _NotReplayableError

    def launch(
        self, launch: Launch, arguments: Sequence[Any], wait_for: Waited = None, repeats: int = 1
    ) -> Any:
        if self._scalars:
            if not any(each is self._scalars for each in arguments):
                raise _NotReplayableError
            arguments = [Varying(0) if each is self._scalars else each for each in arguments]
        if len(self._launches) == _MOST_STEPS:
            raise _NotReplayableError
        if self._launcher.traits.has_wgmma:
            self._launcher.kernel(launch.kernel, launch.group_size)  # While the caller can still fall back.
        self._launches.append((launch, repeats, launch.with_geometry(arguments)))

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        last_releases: dict[int, list[int]] = {}  # Of the latest step to use each scratch buffer.
        for launch, repeats, given in self._launches:
            allocations: list[tuple[int, int]] = []
            releases: list[int] = []
            for place in (each.place for each in given if type(each) is Varying):
                if place >= self._first_scratch:
                    if place not in last_releases:
                        allocations.append((place, self.scratch_sizes[place - self._first_scratch]))
                    last_releases[place] = releases
            in_line = (launch.groups * launch.group_size,), (launch.group_size,)
            binding = Binding(given, launch.grid or in_line)
            steps.append((launch, repeats, binding, allocations, releases))
        for place, releases in last_releases.items():
            releases.append(place)
        return steps


def capture(launcher: Launcher, enqueue: Enqueue, buffers: int, scalars: bytes) -> tuple[list[Step], int]:
    """The steps and their count of scratch buffers. A call that cannot be replayed has none."""
    captured = _Capture(launcher, buffers, scalars)
    try:
        enqueue(captured, [Varying(1 + index) for index in range(buffers)], scalars, None)
    except _NotReplayableError:
        return [], 0
    return captured.steps(), len(captured.scratch_sizes)
