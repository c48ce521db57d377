"""What a forest is asked to grow, in plain numbers."""

from dataclasses import dataclass

CRITERIA = ("gini", "entropy", "squared_error")
"""In the order of their numbers in common.cl."""

WINDOW_BITS = 7
WINDOW_BINS = 1 << WINDOW_BITS
FINE_BINS = 256
"""For a node's own range of a column, in a table whose labels follow some column in fine detail."""
EXACT_DRAWS = 24
"""With adaptive bins, a node of up to this many distinct rows tries every threshold."""
ZOOM_DRAWS = tuple(EXACT_DRAWS * 32**zoom for zoom in range(5))
"""A node zooms in on its best split once for each of these that its distinct rows exceed. A zoom makes the
bins 64 times narrower, so that the last ones hold few rows each."""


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
    is_adaptive: bool = False
    """Whether each node makes its own bins, at least `WINDOW_BINS` and a power of two."""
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
    def weight_bits(self) -> int:
        """Room for how often a row is drawn. Twice a mean of 32,768 has a chance under 1e-5000."""
        return 16 if self.samples <= self.rows << 15 else self.samples.bit_length()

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
