"""Each column's candidate thresholds, found once for a forest."""

import os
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


def _distinct_places(ordered: NDArray[np.float32], bins: int) -> NDArray[np.intp]:
    """A value with more than a bin's rows takes one bin, and the other values share the rest."""
    lasts = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)
    if len(lasts) <= bins:
        return np.pad(lasts, (0, bins - len(lasts)), "edge")
    counts = np.diff(lasts, prepend=-1)
    largest = np.sort(counts)[::-1][:bins]
    rows_left, bins_left = len(ordered) - largest.cumsum() + largest, np.arange(bins, 0, -1)
    common = np.argmax(largest * bins_left <= rows_left)
    # In whole numbers: a bin weighs `rows_left`, and a row `bins_left`.
    weights = np.minimum(counts * bins_left[common], rows_left[common])
    return np.asarray(lasts[np.searchsorted(weights.cumsum(), np.arange(1, bins + 1) * rows_left[common])])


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
