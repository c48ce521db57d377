"""How attention's M rows are cut into tasks: the rules of OpenVINO's pull request 28180, and our own."""

import functools
import math
import operator
from typing import NamedTuple

from kernelgate.planning.integers import ceil_div, power_of_two_at_least, round_up
from kernelgate.planning.limits import checked_size
from kernelgate.planning.variants import Operation

MIN_KERNEL_M = 32

_DRAFT_MIN_KERNEL_M = 64
_DRAFT_BIG_M = 4000

# The kernels work on whole vectors or warps of rows, and on no more at once than this.
_ROW_GRANULE = 16
_MOST_USEFUL_ROWS = 128
# A GPU's worker runs several tasks at once, so the largest pay only where each worker gets over this many.
_TASKS_FOR_THE_LARGEST = 1.5
# What it costs a task to stream K and V past, counted in arithmetic on rows.
# On a CPU, tasks of 32 rows take a third longer than tasks of 128.
_TASK_OVERHEAD_ROWS = 16

Split = tuple[int, int]
"""batch_m and kernel_m. The last of the batch_m tasks has the rows that are left."""


class Rows(NamedTuple):
    """`batch` matrices of `m` rows."""

    batch: int
    m: int
    min_kernel_m: int


SPLIT_M: Operation[Rows, int, Split | None] = Operation("split_m", baseline="none")
"""All that its variants know of a device is the number of workers."""


def split_m(
    batch: int, m: int, concurrency: int, *, variant: str = "auto", min_kernel_m: int = MIN_KERNEL_M
) -> Split | None:
    """Cuts each of `batch` matrices of `m` rows into batch_m tasks of kernel_m rows, or gives None."""
    rows = Rows(
        checked_size(batch, "batch"), checked_size(m, "m"), checked_size(min_kernel_m, "min_kernel_m")
    )
    split = SPLIT_M.plan(variant, rows, checked_size(concurrency, "concurrency"))
    if split is None:
        return None
    try:
        batch_m, kernel_m = map(operator.index, split)
    except (TypeError, ValueError):
        raise ValueError(
            f"variant {variant!r} must give two integers, batch_m and kernel_m, or None, not {split!r}"
        ) from None
    if kernel_m < 1 or batch_m != ceil_div(rows.m, kernel_m):
        raise ValueError(f"variant {variant!r} gave {batch_m} tasks of {kernel_m} rows for an m of {m}")
    return (batch_m, kernel_m) if batch_m > 1 else None


@SPLIT_M.variant
def none(rows: Rows, workers: int) -> Split | None:
    """A task for each matrix."""
    return None


@SPLIT_M.variant
def legacy(rows: Rows, workers: int) -> Split | None:
    """OpenVINO 2024.6: splits only while there are fewer matrices than workers."""
    if rows.batch >= workers or _is_prime(rows.m):
        return None
    return _exact_fit(rows, workers) or _more_parallel(rows, workers)


@SPLIT_M.variant
def draft(rows: Rows, workers: int) -> Split | None:
    """The pull request under review: small kernels from an M of 4000."""
    if rows.batch % workers == 0 or _is_prime(rows.m):
        return None
    last_resort = _small_kernel if rows.m >= _DRAFT_BIG_M else _more_parallel
    floor = max(rows.min_kernel_m, _DRAFT_MIN_KERNEL_M)
    return _exact_fit(rows, workers) or _by_workers(rows, workers, floor) or last_resort(rows, workers)


@SPLIT_M.variant
def final(rows: Rows, workers: int) -> Split | None:
    """OpenVINO 2025.0: small kernels at any M."""
    if rows.batch % workers == 0 or _is_prime(rows.m):
        return None
    return _ideal(rows, workers) or _small_kernel(rows, workers) or _more_parallel(rows, workers)


@SPLIT_M.variant
def max_kernel(rows: Rows, workers: int) -> Split | None:
    """`final`, but first the largest kernel up to the root of M that gives every worker a task."""
    if rows.batch % workers == 0 or _is_prime(rows.m):
        return None
    kernels = (
        size
        for size in reversed(_divisors(rows.m))
        if rows.min_kernel_m <= size <= math.isqrt(rows.m) and rows.batch * (rows.m // size) >= workers
    )
    largest = next(((rows.m // size, size) for size in kernels), None)
    return _ideal(rows, workers) or largest or final(rows, workers)


@SPLIT_M.variant
def small_m_guard(rows: Rows, workers: int) -> Split | None:
    """`final`, but an M under twice the floor stays whole."""
    return final(rows, workers) if rows.m >= 2 * rows.min_kernel_m else None


@SPLIT_M.variant
def auto(rows: Rows, workers: int) -> Split | None:
    """The power of two that lets the busiest worker finish first. It need not divide M."""
    if workers == 1:
        return None

    def cost(task_rows: int) -> int:
        return task_rows and round_up(task_rows, _ROW_GRANULE) + _TASK_OVERHEAD_ROWS

    def finish(kernel_m: int) -> float:
        whole, rest = divmod(rows.m, kernel_m)
        if_shared_evenly = rows.batch * (whole * cost(kernel_m) + cost(rest)) / workers
        return max(ceil_div(rows.batch * whole, workers) * cost(kernel_m), if_shared_evenly)

    smallest = power_of_two_at_least(rows.min_kernel_m)
    is_plenty = rows.batch * rows.m > _TASKS_FOR_THE_LARGEST * workers * _MOST_USEFUL_ROWS
    largest = _MOST_USEFUL_ROWS if is_plenty else _MOST_USEFUL_ROWS // 2
    sizes = [smallest << step for step in range(max(largest // smallest, 1).bit_length())]
    kernel_m = min((min(size, rows.m) for size in reversed(sizes)), key=finish)
    return ceil_div(rows.m, kernel_m), kernel_m


def _ideal(rows: Rows, workers: int) -> Split | None:
    return _exact_fit(rows, workers) or _by_workers(rows, workers, rows.min_kernel_m)


def _exact_fit(rows: Rows, workers: int) -> Split | None:
    parts, spare = divmod(workers, rows.batch)
    return (parts, rows.m // parts) if not spare and rows.m % parts == 0 else None


def _by_workers(rows: Rows, workers: int, floor: int) -> Split | None:
    kernel_m, rest = divmod(rows.m, workers)
    return (workers, kernel_m) if not rest and kernel_m >= floor else None


def _small_kernel(rows: Rows, workers: int) -> Split | None:
    m, floor = rows.m, rows.min_kernel_m
    small = [size for size in _divisors(m)[1:] if size * size < m]
    if kernel_m := next((size for size in small if size >= floor), None):
        return m // kernel_m, kernel_m
    return _if_parallel(rows, workers, max((parts for parts in small if m // parts >= floor), default=1))


def _more_parallel(rows: Rows, workers: int) -> Split | None:
    """The most tasks that stay under two for each worker."""
    parts = max((parts for parts in _divisors(rows.m) if rows.batch * parts < 2 * workers), default=1)
    return _if_parallel(rows, workers, parts)


def _if_parallel(rows: Rows, workers: int, parts: int) -> Split | None:
    return (parts, rows.m // parts) if parts > 1 and rows.batch * parts >= workers else None


def _is_prime(number: int) -> bool:
    return len(_divisors(number)) == 2


@functools.lru_cache(maxsize=256)
def _divisors(number: int) -> tuple[int, ...]:
    small = [each for each in range(1, math.isqrt(number) + 1) if number % each == 0]
    return tuple(sorted({*small, *(number // each for each in small)}))
