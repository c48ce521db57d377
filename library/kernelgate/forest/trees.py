"""A grown tree, as it is kept and pickled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.forest.fixed_point import Scale

RECORD = np.dtype([("column", "i4"), ("threshold", "f4"), ("gain", "f4"), ("rows", "u4")])
"""As in common.cl."""


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Its nodes come level by level, from left to right, so the children of split k are 2k + 1 and 2k + 2."""

    _records: NDArray[Any]
    _leaves: NDArray[np.int64]
    _leaf_scale: Scale
    _gain_exponent: int

    @property
    def column(self) -> NDArray[np.int32]:
        """-1 in a leaf."""
        return self._records["column"].copy()

    @property
    def threshold(self) -> NDArray[np.float32]:
        """Rows go left up to and including it."""
        return self._records["threshold"].copy()

    @property
    def rows(self) -> NDArray[np.int64]:
        """A row that was drawn twice counts twice."""
        return self._records["rows"].astype(np.int64)

    @property
    def gain(self) -> NDArray[np.float64]:
        return np.asarray(np.ldexp(self._records["gain"].astype(np.float64), self._gain_exponent))

    @property
    def left(self) -> NDArray[np.int64]:
        """-1 in a leaf. The right child comes next."""
        is_split = self._records["column"] >= 0
        return np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)

    @property
    def leaf_values(self) -> NDArray[np.float64]:
        """A row for each leaf, in the nodes' order: each class's share, or the mean label."""
        return self._leaf_scale.real(self._leaves)

    @property
    def nbytes(self) -> int:
        return self._records.nbytes + self._leaves.nbytes

    def _importances(self, columns: int) -> NDArray[np.float64]:
        splits = self._records[self._records["column"] >= 0]
        decreases = np.bincount(splits["column"], splits["gain"].astype(float) * splits["rows"], columns)
        return np.asarray(decreases / (decreases.sum() or 1))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tree)
            and (self._leaf_scale, self._gain_exponent) == (other._leaf_scale, other._gain_exponent)
            and np.array_equal(self._records, other._records)
            and np.array_equal(self._leaves, other._leaves)
        )

    def __repr__(self) -> str:
        return f"<Tree of {len(self._records)} nodes>"


def saved_trees(trees: Sequence[Tree]) -> list[dict[str, Any]]:
    """The form that pickles hold, which every later release must read."""
    return [
        {
            "records": tree._records,
            "leaves": tree._leaves,
            "leaf_scale": tuple(tree._leaf_scale),
            "gain_exponent": tree._gain_exponent,
        }
        for tree in trees
    ]


def trees_from(saved: Sequence[dict[str, Any]]) -> tuple[Tree, ...]:
    return tuple(
        Tree(each["records"], each["leaves"], Scale(*each["leaf_scale"]), each["gain_exponent"])
        for each in saved
    )
