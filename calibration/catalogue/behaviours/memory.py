"""Garbage, state that grows, and the CPU's caches."""

from typing import Any

from . import Call


def cycles(changed: bool) -> Call:
    """Leaves its objects in cycles, for the collector"""

    def call() -> None:
        for _ in range(200):
            node: list[Any] = []
            node.append(node if changed else None)

    return call


def survivors(changed: bool) -> Call:
    """Keeps its records until there are 20,000, so the collector visits them"""
    kept: list[Any] = []

    def call() -> None:
        kept.extend([[number], []] for number in range(100))
        if not changed or len(kept) >= 20_000:
            kept.clear()

    return call


def _growing(scans: int) -> Call:
    seen = list(range(500))

    def call() -> None:
        seen.append(len(seen))
        for _ in range(scans):
            seen.count(-1)

    return call


def grows(changed: bool) -> Call:
    """Nothing changes, and each call scans a longer list"""
    return _growing(1)


def grows_faster(changed: bool) -> Call:
    """Scans a growing list twice"""
    return _growing(2 if changed else 1)


def _gathering(table_bytes: int, reads: int) -> Call:
    import numpy as np

    table = np.ones(table_bytes // 8)
    places, out = np.random.default_rng(1).integers(len(table), size=reads), np.empty(reads)
    return lambda: table.take(places, out=out, mode="wrap")


def leaves_l2(changed: bool) -> Call:
    """Reads at random from 8 MiB, not 256 KiB"""
    return _gathering(8 << 20 if changed else 256 << 10, 100_000)


def leaves_l3(changed: bool) -> Call:
    """Reads at random from 128 MiB, not 4 MiB"""
    return _gathering(128 << 20 if changed else 4 << 20, 1_000_000)


def in_cache(changed: bool) -> Call:
    """Makes two passes over 4 MiB, not one"""
    import numpy as np

    table = np.ones(1 << 20, np.float32)
    return lambda: [table.max() for _ in range(2 if changed else 1)]
