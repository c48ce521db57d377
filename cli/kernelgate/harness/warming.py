"""Runs setups two at a time before anything is measured, so that a first run compiles on two cores."""

import select
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from kernelgate.harness.engine import Contender
from kernelgate.harness.worker import Worker, WorkerLostError


def warm(contenders: Sequence[Contender], on_setup: Callable[[Contender], None]) -> None:
    """Fills the caches that their setups fill. They are on one side, and what fails is left to the rounds.

    Neighbours share kernels, so the two processes start from opposite ends, and seldom compile the same one.
    """
    waiting = deque(contenders)
    busy: dict[Worker, Contender] = {}

    def start_next(worker: Worker) -> None:
        if waiting:
            each = busy[worker] = ends[worker]()
            worker.send(
                "load", slot=0, name=each.benchmark, params=each.params, places=each.places, cache=None,
                seconds=(0, 0),
            )  # fmt: skip

    with ExitStack() as stack, suppress(WorkerLostError):
        ends = {
            stack.enter_context(closing(Worker(contenders[0].side))): take
            for take in (waiting.popleft, waiting.pop)
        }
        for worker in ends:
            start_next(worker)
        while busy and (ready := select.select(busy, [], [], max(each.timeout for each in busy.values()))[0]):
            for worker in ready:
                each = busy.pop(worker)
                if worker.receive(each.timeout)["status"] == "ok":
                    worker.ask("unload", each.timeout, slot=0)
                on_setup(each)
                start_next(worker)
