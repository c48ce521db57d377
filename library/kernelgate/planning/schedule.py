"""Deals a split's tasks to workers. This is arithmetic: a task takes as long as it has rows."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from kernelgate.planning.integers import ceil_div
from kernelgate.planning.split import MIN_KERNEL_M, Split, split_m
from kernelgate.planning.variants import UnsupportedError

MOST_TASKS = 1_000_000
"""Of unequal tasks, which are dealt one by one."""


class Task(NamedTuple):
    worker: int
    start: int
    rows: int
    matrix: int


def deal(batch: int, m: int, workers: int, split: Split | None) -> Iterator[Task]:
    """In launch order, each to the worker that is free first."""
    batch_m, kernel_m = split or (1, m)
    free = [(0, worker) for worker in range(min(workers, batch * batch_m))]
    for matrix in range(batch):
        for first in range(0, m, kernel_m):
            (start, worker), rows = free[0], min(kernel_m, m - first)
            heapq.heapreplace(free, (start + rows, worker))
            yield Task(worker, start, rows, matrix)


def finish_time(batch: int, m: int, workers: int, split: Split | None) -> int:
    """The rows of the busiest worker."""
    batch_m, kernel_m = split or (1, m)
    if batch_m * kernel_m == m:
        return ceil_div(batch * batch_m, workers) * kernel_m
    if batch * batch_m > MOST_TASKS:
        raise UnsupportedError(
            f"batch and m give {batch * batch_m:,} unequal tasks; the limit is {MOST_TASKS:,}"
        )
    return max(task.start + task.rows for task in deal(batch, m, workers, split))


def idle_share(
    batch: int, m: int, concurrency: int, *, variant: str = "auto", min_kernel_m: int = MIN_KERNEL_M
) -> float:
    """The share of the workers' time, from 0 to 1, that `split_m`'s tasks leave unused."""
    split = split_m(batch, m, concurrency, variant=variant, min_kernel_m=min_kernel_m)
    batch, m, workers = int(batch), int(m), int(concurrency)  # numpy's integers could wrap.
    return unused_share(batch * m, workers, finish_time(batch, m, workers, split))


def unused_share(rows: int, workers: int, finish: int) -> float:
    return 1 - rows / (workers * finish)
