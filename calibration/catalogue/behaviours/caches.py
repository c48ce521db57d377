"""Caches in the code under test."""

import functools
import itertools
import random
import time

from . import Call, keep_busy, spin


def _cycling(keys: int, size: int | None, steps: int) -> Call:
    turn, parse = itertools.cycle(range(keys)), functools.lru_cache(size)(lambda key: spin(steps))
    return lambda: (parse(next(turn)), spin(100))


def lost(changed: bool) -> Call:
    """Loses a cache of 1,000 keys"""
    return _cycling(1000, 0 if changed else None, 1000)


def gained(changed: bool) -> Call:
    """Gains a cache of 1,000 keys, with dearer misses"""
    return _cycling(1000, None, 1300) if changed else _cycling(1000, 0, 1000)


def lost_small(changed: bool) -> Call:
    """Loses a cache of 10 keys"""
    return _cycling(10, 0 if changed else None, 1000)


def lost_large(changed: bool) -> Call:
    """Loses a cache of 20,000 keys"""
    return _cycling(20_000, 0 if changed else None, 300)


def too_small(changed: bool) -> Call:
    """Has a cache of 128 for 200 keys in turn"""
    return _cycling(200, 128 if changed else 256, 300)


def halved(changed: bool) -> Call:
    """Has a cache for half of 2,000 random keys"""
    rng, parse = random.Random(), functools.lru_cache(1000 if changed else 2000)(lambda key: spin(600))
    return lambda: (parse(rng.randrange(2000)), spin(100))


def expires(changed: bool) -> Call:
    """Refreshes a cache 10 ms after it was filled, not 10 s"""
    expiry = 0.0

    def call() -> int:
        nonlocal expiry
        if time.monotonic() > expiry:
            keep_busy(0.01)
            expiry = time.monotonic() + (0.01 if changed else 10)
        return spin(2000)

    return call
