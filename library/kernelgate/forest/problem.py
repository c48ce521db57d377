"""What a forest is asked to grow, in plain numbers."""

from dataclasses import dataclass

CRITERIA = ("gini", "entropy", "squared_error")
"""In the order of their numbers in common.cl."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    criterion: str
    rows: int
    columns: int
    classes: int
    """0 for regression."""
    features: int
    """The columns that each node draws."""
    bins: int
    draws: int | None = None
    """Of each tree's bootstrap. None takes every row once."""
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0

    @property
    def samples(self) -> int:
        return self.draws or self.rows

    @property
    def planes(self) -> int:
        """The integers that sum a set of rows up: each class's count, or the count and the labels' sum."""
        return self.classes or 2

    @property
    def sum_bytes(self) -> int:
        return 4 if self.classes else 8

    @property
    def outputs(self) -> int:
        return self.classes or 1
