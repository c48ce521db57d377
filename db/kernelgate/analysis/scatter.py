"""How far a value moves from one run to the next while nothing changes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

MIN_CHANGES = 3
"""The run-to-run changes that a history must show before its noise is taken as known."""

_STEP_SIGMAS = 6
_STEP_WINDOW = 3
_MAD_TO_SIGMA = 1.4826


def run_to_run(
    logs: NDArray[np.float64], is_under_test: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One run's variance and its degrees of freedom, 0 when unknown. A row is a series, and a column a run.

    It comes from the changes between neighbours, less those under test, and less the steps that lasted.
    """
    changes = np.diff(logs)
    is_noise = np.ones(changes.shape, bool)
    if logs.shape[1] >= 2 * _STEP_WINDOW:
        windows = sliding_window_view(logs, _STEP_WINDOW, axis=1)
        lows, highs = windows.min(axis=2), windows.max(axis=2)
        before, after = np.s_[:, :-_STEP_WINDOW], np.s_[:, _STEP_WINDOW:]
        gaps = np.maximum(lows[after] - highs[before], lows[before] - highs[after])
        large = _STEP_SIGMAS * _MAD_TO_SIGMA * np.median(np.abs(changes), axis=1, keepdims=True)
        is_noise[:, _STEP_WINDOW - 1 : 1 - _STEP_WINDOW] = gaps <= large
    if is_under_test is not None:
        is_noise &= ~is_under_test
    counts = is_noise.sum(axis=1)
    variance = (changes**2 * is_noise).sum(axis=1) / np.maximum(counts, 1) / 2
    # Neighbouring changes share a run, so three of them are worth two that do not.
    return variance, np.where(counts >= MIN_CHANGES, 2 * counts / 3, 0)
