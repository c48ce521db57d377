"""What is learnt of each column by sorting it, once for a forest: its fixed bins, or its ranks."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.planning.integers import ceil_div

# Below this, starting threads takes longer than sorting.
_THREADED_ROWS = 1 << 14
# Short columns are ranked several at a time, to save launches.
_BLOCK_VALUES = 1 << 17


def quantile_places(rows: int, bins: int) -> NDArray[np.intp]:
    """In the sorted column, by upstream's rule: the division comes first, and halves round up."""
    ends = np.arange(1, bins + 1) * (rows / bins)
    rounded = np.floor(ends) + (ends % 1 >= 0.5)
    return np.asarray(np.clip(rounded - 1, 0, rows - 1), np.intp)


def _last_places(ordered: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)


def _uncommon_share(counts: NDArray[np.intp], bins: int) -> tuple[int, int]:
    """The rows and the bins that are left when each value with more than a bin's rows has taken one bin."""
    largest = np.sort(counts)[::-1][:bins]
    rows_left, bins_left = counts.sum() - largest.cumsum() + largest, np.arange(bins, 0, -1)
    common = np.argmax(largest * bins_left <= rows_left)
    return int(rows_left[common]), int(bins_left[common])


def _distinct_places(ordered: NDArray[np.float32], bins: int) -> NDArray[np.intp]:
    lasts = _last_places(ordered)
    if len(lasts) <= bins:
        return np.pad(lasts, (0, bins - len(lasts)), "edge")
    counts = np.diff(lasts, prepend=-1)
    rows_left, bins_left = _uncommon_share(counts, bins)
    # In whole numbers: a bin weighs `rows_left`, and a row `bins_left`.
    weights = np.minimum(counts * bins_left, rows_left)
    return np.asarray(lasts[np.searchsorted(weights.cumsum(), np.arange(1, bins + 1) * rows_left)])


def find_quantiles(table: NDArray[Any], bins: int) -> NDArray[np.float32]:
    """[column, bin]. The last is the column's maximum, and no other is repeated."""
    places = quantile_places(len(table), bins)

    def of_column(column: NDArray[Any]) -> NDArray[np.float32]:
        values = column.astype(np.float32)
        values.sort()
        quantiles = values[places]
        if (quantiles[1:] == quantiles[:-1]).any():
            quantiles = values[_distinct_places(values, bins)]
        return quantiles + np.float32(0)  # Sorting leaves -0 and 0 in any order.

    if len(table) < _THREADED_ROWS:
        return np.array([of_column(column) for column in table.T])
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return np.array(list(threads.map(of_column, table.T)))


@contextmanager
def ranking_blocks(table: NDArray[Any], bins: int) -> Iterator[Iterator[tuple[int, NDArray[np.float32]]]]:
    """Blocks of sorted columns, [column, place], each with its first column. Sorting starts at once.

    A value's first place is its rank. Equal ranges of ranks hold equally many rows, except that no value
    takes more than one of `bins`' share. The places that this frees repeat the column's maximum.
    """
    share, step = max(1, len(table) // bins), ceil_div(_BLOCK_VALUES, len(table))
    firsts = iter(range(0, table.shape[1], step))
    # Blocks that wait for the device count towards a fit's memory.
    ahead = min(os.cpu_count() or 1, ceil_div(table.shape[1], 2 * step))

    def of_block(first: int) -> tuple[int, NDArray[np.float32]]:
        block = table[:, first : first + step].T.astype(np.float32, order="C")
        block.sort()
        for column in np.flatnonzero((block[:, share:] == block[:, :-share]).any(axis=1)):
            _shorten_runs(block[column], bins)
        return first, block

    def in_order() -> Iterator[tuple[int, NDArray[np.float32]]]:
        while started:
            ready = started.popleft().result()
            started.extend(threads.submit(of_block, first) for first in islice(firsts, 1))
            yield ready

    with ThreadPoolExecutor(ahead) as threads:
        started = deque(threads.submit(of_block, first) for first in islice(firsts, ahead))
        yield in_order()


def _shorten_runs(ordered: NDArray[np.float32], bins: int) -> None:
    lasts = _last_places(ordered)
    kept = ordered[lasts]
    if len(lasts) > bins:
        counts = np.diff(lasts, prepend=-1)
        rows_left, bins_left = _uncommon_share(counts, bins)
        kept = kept.repeat(np.minimum(counts, rows_left // bins_left))
    ordered[: len(kept)], ordered[len(kept) :] = kept, kept[-1]
