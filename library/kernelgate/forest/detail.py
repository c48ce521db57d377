"""Tells whether the labels follow a column in finer detail than equal bins show, as they do codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Enough to see detail that explains about 6% of the labels' variance.
_SAMPLED_ROWS = 1 << 14
_BLOCK_VALUES = 1 << 17
# A false alarm only costs time, and comes in about one column of 30,000.
_SIGMAS = 4
# No table has as many rows, so its multiples visit every row once, in a scrambled order.
_PRIME = 2_654_435_761


def has_fine_detail(table: NDArray[Any], labels: NDArray[Any], bins: int, is_real: bool) -> bool:
    """Whether, in some column's order, neighbouring rows' labels agree more than those a bin apart.

    It samples no random numbers and sums only integers, so every machine gives the same answer.
    """
    places = np.arange(min(len(table), _SAMPLED_ROWS))
    rows = places * _PRIME % len(table)
    own = np.searchsorted(np.sort(labels[rows]), labels[rows]).astype(np.int16)
    # The distances vary, or a season of one bin's length would be missed.
    distant = (places + 2 + places * _PRIME % (2 * len(places) // bins + 1)) % len(places)

    def apart(one: NDArray[np.int16], other: NDArray[np.int16]) -> NDArray[np.int16]:
        return np.asarray(np.abs(one - other) if is_real else one != other, np.int16)

    step = _BLOCK_VALUES // len(rows)
    for first in range(0, table.shape[1], step):
        ordered = own[_stable_order(table[rows, first : first + step].T)]
        excess = apart(ordered, ordered[:, distant]) - apart(ordered, np.roll(ordered, -1, axis=1))
        total, squares = excess.sum(axis=1, dtype=np.int64), np.square(excess, dtype=np.int64).sum(axis=1)
        if np.any((total > 0) & (total**2 > _SIGMAS**2 * squares)):
            return True
    return False


def _stable_order(columns: NDArray[Any]) -> NDArray[np.int64]:
    """A stable argsort of each row, in a tenth of the time that numpy's takes."""
    bits = columns.astype(np.float32, order="C").view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(bits.shape[1])
    keys.sort()
    return np.asarray(keys & 0xFFFFFFFF)
