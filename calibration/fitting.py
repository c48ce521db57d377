"""Fits a cost model to the timings of each problem's choices, and scores the choices that a model makes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import geometric_mean
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

LAUNCH_MICROSECONDS = 4.5
"""From one kernel's end to the next one's start, which the models leave out."""

Choice = TypeVar("Choice", bound=Hashable)
Timings = Sequence[Mapping[Choice, float]]
"""For each problem, the microseconds that each choice took."""

Model = Callable[[Choice], float]


def fit(
    timings: Timings[Choice], model_of: Callable[[Sequence[float]], Model[Choice]], first: Sequence[float]
) -> list[float]:
    """Positive parameters, to three digits. A model need only be right on choices that come near the best."""
    weighted = [
        (choice, taken, (min(own.values()) / taken) ** 2) for own in timings for choice, taken in own.items()
    ]

    def errors(logs: NDArray[np.float64]) -> list[float]:
        model = model_of(np.exp(logs).tolist())
        misses = [
            weight * np.log((LAUNCH_MICROSECONDS + model(choice)) / taken)
            for choice, taken, weight in weighted
        ]
        return [*misses, *0.01 * (logs - np.log(first))]  # Holds a parameter that no timing depends on.

    return [float(f"{value:.3g}") for value in np.exp(least_squares(errors, np.log(first), ftol=1e-3).x)]


def print_regrets(unseen: Timings[Choice], fitted: Model[Choice], committed: Model[Choice]) -> None:
    print(f"Regret on other shapes, with these costs: {_regret(unseen, fitted)}")
    print(f"With the committed costs: {_regret(unseen, committed)}")


def _regret(timings: Timings[Choice], model: Model[Choice]) -> str:
    ratios = [own[min(own, key=model)] / min(own.values()) for own in timings]
    return f"{geometric_mean(ratios):.3f} in geomean, {max(ratios):.2f} at worst"
