"""Costs that fall on every call, on some, or on the first."""

import functools
import itertools
import random
import time

from . import Call, keep_busy, spin


def unchanged(changed: bool) -> Call:
    """Nothing changes"""
    return lambda: spin(2000)


def more_work(changed: bool) -> Call:
    """Every call does half as much again"""
    return lambda: spin(3000 if changed else 2000)


def _flushing(steps: int, period: int, flush_steps: int) -> Call:
    calls = itertools.count(1)
    return lambda: spin(steps + (0 if next(calls) % period else flush_steps))


def flush_in_8(changed: bool) -> Call:
    """Flushes on one call in 8"""
    return _flushing(10_000, 8, 80_000 if changed else 0)


def flush_in_60(changed: bool) -> Call:
    """Flushes on one call in 60"""
    return _flushing(2000, 60, 120_000 if changed else 0)


def flush_in_5000(changed: bool) -> Call:
    """Flushes on one call in 5,000"""
    return _flushing(20, 5000, 200_000 if changed else 0)


def batched(changed: bool) -> Call:
    """Does the same work in batches of 50 calls"""
    return _flushing(400, 50, 80_000) if changed else _flushing(2000, 50, 0)


def retries(changed: bool) -> Call:
    """Retries one call in 20, at random"""
    rng = random.Random()
    return lambda: spin(40_000 if changed and rng.random() < 0.05 else 2000)


def random_sizes(changed: bool) -> Call:
    """Nothing changes, and each call has a random size"""
    rng = random.Random()
    return lambda: spin(int(rng.lognormvariate(7, 1)))


def lazy_table(changed: bool) -> Call:
    """Builds a table on first use"""
    table = functools.cache(lambda: spin(2_000_000 if changed else 0))
    return lambda: table() + spin(2000)


def late_compile(changed: bool) -> Call:
    """Is slow for 200 calls, then compiles itself"""
    calls = itertools.count(1)

    def call() -> int:
        number = next(calls) if changed else 0
        return spin(400_000 if number == 200 else 6000 if 0 < number < 200 else 2000)

    return call


def spills(changed: bool) -> Call:
    """Does half as much again after its first 3,000 calls"""
    calls = itertools.count()
    return lambda: spin(3000 if changed and next(calls) >= 3000 else 2000)


def rate_limit(changed: bool) -> Call:
    """Is held to 4,000 calls a second, after a burst of 100"""
    spacing, due = 1 / 4000 if changed else 0, 0.0

    def call() -> None:
        nonlocal due
        now = time.monotonic()
        due = max(due, now - 100 * spacing) + spacing
        if due > now:
            time.sleep(due - now)
        keep_busy(0.00015)

    return call
