"""What is learnt of each column by sorting it, once for a forest: its fixed bins, or its ranks."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Below this, starting threads takes longer than sorting.
_THREADED_ROWS = 1 << 14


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

    return np.array(list(_mapped(of_column, table.T, len(table))))


def ranking_blocks(table: NDArray[Any], bins: int, block_columns: int) -> Iterator[NDArray[np.float32]]:
    """Sorted columns, [column, place], in which a value's first place is its rank.

    Equal ranges of ranks hold equally many rows, except that no value takes more than one of `bins`' share.
    The places that this frees, at a column's end, repeat its maximum.
    """
    share = max(1, len(table) // bins)

    def of_block(first: int) -> NDArray[np.float32]:
        block = table[:, first : first + block_columns].T.astype(np.float32, order="C")
        block.sort()
        for column in np.flatnonzero((block[:, share:] == block[:, :-share]).any(axis=1)):
            _shorten_runs(block[column], bins)
        return block

    return _mapped(of_block, range(0, table.shape[1], block_columns), len(table))


def _shorten_runs(ordered: NDArray[np.float32], bins: int) -> None:
    lasts = _last_places(ordered)
    kept = ordered[lasts]
    if len(lasts) > bins:
        counts = np.diff(lasts, prepend=-1)
        rows_left, bins_left = _uncommon_share(counts, bins)
        kept = kept.repeat(np.minimum(counts, rows_left // bins_left))
    ordered[: len(kept)], ordered[len(kept) :] = kept, kept[-1]


def _mapped(
    function: Callable[[Any], NDArray[np.float32]], parts: Iterable[Any], rows: int
) -> Iterator[NDArray[np.float32]]:
    if rows < _THREADED_ROWS:
        yield from map(function, parts)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            yield from threads.map(function, parts)
