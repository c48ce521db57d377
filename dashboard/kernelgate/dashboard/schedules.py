"""What each heuristic gives each worker to do."""

import functools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from kernelgate.planning.schedule import MOST_TASKS, deal, unused_share
from kernelgate.planning.split import SPLIT_M, Split, split_m

MOST_LISTED = 250
"""Of one worker's tasks. No chart has the pixels to tell more apart."""


class Problem(NamedTuple):
    """A shape to share among workers."""

    shape: tuple[int, ...]
    workers: int
    min_kernel_m: int

    @property
    def batch(self) -> int:
        return math.prod(self.shape[:-1])

    @property
    def m(self) -> int:
        return self.shape[-1]


class Workload(NamedTuple):
    """Workers with the same work. Each runs its tasks from time 0 to `end`, with no gap."""

    workers: int
    tasks: int
    end: int
    rows: tuple[int, ...]
    """Of each task in turn, or empty if there are more than MOST_LISTED."""


@dataclass(frozen=True)
class Schedule:
    """The tasks that one split gives each worker."""

    problem: Problem
    split: Split | None
    workloads: tuple[Workload, ...]
    """The busiest first. None at all if there are too many unequal tasks to deal."""

    @property
    def kernel_m(self) -> int:
        return self.split[1] if self.split else self.problem.m

    @property
    def tasks(self) -> int:
        return self.problem.batch * (self.split[0] if self.split else 1)

    @property
    def last_rows(self) -> int:
        """Of a matrix's last task."""
        return self.problem.m % self.kernel_m or self.kernel_m

    @property
    def finish(self) -> int:
        return self.workloads[0].end

    @property
    def idle_share(self) -> float:
        return unused_share(self.problem.batch * self.problem.m, self.problem.workers, self.finish)


def schedules_of(problem: Problem) -> tuple[dict[str, Schedule], dict[str, str]]:
    """By heuristic: the schedules, and the faults of those from plug-ins that give none."""
    batch, m, workers, floor = problem.batch, problem.m, problem.workers, problem.min_kernel_m
    splits, faults = {}, {}
    for name in SPLIT_M.variants:
        try:
            splits[name] = split_m(batch, m, workers, variant=name, min_kernel_m=floor)
        except Exception as error:
            faults[name] = f"{type(error).__name__}: {error}"
    return {name: _schedule(problem, split) for name, split in splits.items()}, faults


@functools.lru_cache(maxsize=32)
def _schedule(problem: Problem, split: Split | None) -> Schedule:
    batch_m, kernel_m = split or (1, problem.m)
    tasks = problem.batch * batch_m
    if batch_m * kernel_m == problem.m:
        workloads = _in_turn(tasks, kernel_m, problem.workers)
    else:
        workloads = _dealt(problem, split) if tasks <= MOST_TASKS else []
    return Schedule(
        problem,
        split,
        tuple(sorted(workloads, key=lambda workload: (workload.end, workload.rows), reverse=True)),
    )


def _in_turn(tasks: int, rows: int, workers: int) -> list[Workload]:
    """Equal tasks need no dealing, however many they are."""
    rounds, spare = divmod(tasks, workers)
    return [
        Workload(size, own, own * rows, (rows,) * own if own <= MOST_LISTED else ())
        for size, own in ((spare, rounds + 1), (workers - spare, rounds))
        if size
    ]


def _dealt(problem: Problem, split: Split | None) -> list[Workload]:
    queues: dict[int, list[int]] = defaultdict(list)
    for task in deal(problem.batch, problem.m, problem.workers, split):
        queues[task.worker].append(task.rows)
    alike = Counter(
        (len(rows), sum(rows), tuple(rows) if len(rows) <= MOST_LISTED else ())
        for rows in (queues.get(worker, []) for worker in range(problem.workers))
    )
    return [Workload(size, *work) for work, size in alike.items()]
