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


def find_quantiles(table: NDArray[Any], bins: int) -> NDArray[np.float32]:
    """[column, bin]. Duplicates are kept, and the last is the column's maximum."""
    places = quantile_places(len(table), bins)

    def of_column(column: NDArray[Any]) -> NDArray[np.float32]:
        values = column.astype(np.float32)
        values.sort()
        return values[places] + np.float32(0)  # Sorting leaves -0 and 0 in any order.

    if len(table) < _THREADED_ROWS:
        return np.array([of_column(column) for column in table.T])
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return np.array(list(threads.map(of_column, table.T)))
