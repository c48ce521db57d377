"""How far a value moves from one run to the next while nothing changes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

MIN_CHANGES = 3
"""The run-to-run changes that a history must show before its noise is taken as known."""

_STEP_SIGMAS = 6
_STEP_WINDOW = 3
_MAD_TO_SIGMA = 1.4826

Mask = NDArray[np.bool_]


def run_to_run(
    logs: NDArray[np.float64], is_under_test: Mask | None = None, is_between: Mask | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One run's variance and its degrees of freedom, 0 when unknown. A row is a series, and a column a run.

    It comes from the changes between neighbours, less the one under test, and less the steps.
    `is_between` marks the changes that lie between the two runs being compared.
    """
    changes = np.diff(logs)
    is_usable = np.ones(changes.shape[1], bool) if is_under_test is None else ~is_under_test
    if is_usable.sum() < MIN_CHANGES:
        return np.zeros(len(logs)), np.zeros(len(logs))
    is_noise = is_usable & ~_are_steps(logs, is_between)
    counts = is_noise.sum(axis=1)
    variance = (changes**2 * is_noise).sum(axis=1) / np.maximum(counts, 1) / 2
    # Neighbouring changes share a run, so three of them are worth two that do not.
    return variance, 2 * counts / 3


def _are_steps(logs: NDArray[np.float64], is_between: Mask | None) -> Mask:
    """For each change: whether it parts the runs before it from those after, by far more than is usual.

    A lone first or last run could just be a slow one, unless its change lies between the compared runs.
    """
    padded = np.pad(logs, ((0, 0), (_STEP_WINDOW - 1, _STEP_WINDOW - 1)), mode="edge")
    windows = sliding_window_view(padded, _STEP_WINDOW, axis=1)
    lows, highs = windows.min(axis=2), windows.max(axis=2)
    before, after = np.s_[:, :-_STEP_WINDOW], np.s_[:, _STEP_WINDOW:]
    gaps = np.maximum(lows[after] - highs[before], lows[before] - highs[after])
    large = _STEP_SIGMAS * _MAD_TO_SIGMA * np.median(np.abs(np.diff(logs)), axis=1, keepdims=True)
    can_last = np.ones(gaps.shape[1], bool)
    can_last[[0, -1]] = False
    return np.asarray((gaps > large) & (can_last if is_between is None else can_last | is_between))
