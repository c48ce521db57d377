"""Chooses the configurations to try next, by Bayesian optimisation with scikit-learn's Gaussian process."""

import math
import random
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from kernelgate.planning.parameters import Configuration, are_numbers, in_order

Choices = Mapping[str, Mapping[str, Sequence[str]]]
"""The values of each parameter, by variant."""

# No more than the first batch has, so that the second already follows the model.
_RANDOM_TRIALS = 8
# How much slower than the best a configuration is matters only up to here. A fault counts as this slow.
_WORST_FACTOR = 3
# The standard deviations of optimism with which a batch's places are filled, in turn.
_OPTIMISM = (1, 3, 0.3, 10)
# Half of a batch goes to the neighbours of at most this many of the best.
_LEADERS = 3
# Fitting the length scales takes far longer than using them, and the time grows with the cube of the trials.
_REFIT_GROWTH, _MOST_FITTED, _MOST_USED = 1.3, 120, 400


class Optimiser:
    """A model of the time of every configuration of one case."""

    def __init__(
        self, names: Sequence[str], choices: Choices, starts: Sequence[str], rng: random.Random
    ) -> None:
        self._names, self._choices, self._starts, self._rng = list(names), choices, starts, rng
        self._places = {name: at for at, name in enumerate(names)}
        self._points = _points(names, choices)
        scales = np.ones(self._points.shape[1])
        self._kernel = ConstantKernel(1, (0.1, 30)) * Matern(scales, (0.15, 10), nu=2.5) + WhiteKernel(
            0.02, (1e-3, 0.5)
        )
        self._fitted_on = 0

    def propose(self, costs: Mapping[str, float], excluded: Collection[str], count: int) -> list[str]:
        """`costs` are of those that were tried, and infinite for a fault."""
        untried = [name for name in self._names if name not in costs and name not in excluded]
        known = {name: cost for name, cost in costs.items() if name in self._places}
        batch = [name for name in dict.fromkeys(self._starts) if name in untried][:count]
        others = [name for name in untried if name not in batch]
        if len(others) <= count - len(batch):
            return batch + others
        if len(known) < _RANDOM_TRIALS or min(known.values()) == math.inf or len(batch) == count:
            return batch + self._rng.sample(others, count - len(batch))
        means, spreads = self._predict(known, others)
        near = self._neighbours(known, others, count // 2)
        for at in range(count - len(batch)):
            hopes = means - _OPTIMISM[at % len(_OPTIMISM)] * spreads
            is_local = at < count // 2 and near
            place = min(near, key=hopes.__getitem__) if is_local else int(np.argmin(hopes))
            batch.append(others[place])
            means[place] = math.inf
            near.discard(place)
        return batch

    def _neighbours(self, known: Mapping[str, float], untried: Sequence[str], wanted: int) -> set[int]:
        """The places of those that differ from a leader in one parameter, where a lone dip may hide."""
        places, found = {name: at for at, name in enumerate(untried)}, set[int]()
        for leader in map(Configuration.parse, sorted(known, key=known.__getitem__)[:_LEADERS]):
            for parameter, values in self._choices[leader.variant].items() if len(found) < wanted else ():
                names = (
                    Configuration.of(leader.variant, {**dict(leader.values), parameter: each})
                    for each in values
                )
                found.update(places[name] for name in map(str, names) if name in places)
        return found

    def _predict(self, known: Mapping[str, float], wanted: Sequence[str]) -> Any:
        refits = self._fitted_on * _REFIT_GROWTH <= len(known) <= _MOST_FITTED or not self._fitted_on
        most = _MOST_FITTED if refits else _MOST_USED
        names = self._rng.sample(list(known), min(len(known), most))
        logs = np.log(np.minimum([known[name] for name in names], _WORST_FACTOR * min(known.values())))
        model = GaussianProcessRegressor(
            self._kernel, optimizer="fmin_l_bfgs_b" if refits else None, normalize_y=True
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(self._points[[self._places[name] for name in names]], logs)
            if refits:
                self._kernel, self._fitted_on = model.kernel_, len(known)
            return model.predict(self._points[[self._places[name] for name in wanted]], return_std=True)


def _points(names: Sequence[str], choices: Choices) -> NDArray[np.float64]:
    """A number's coordinate is its rank, from 0 to 1. Each variant, and each word, has an axis of its own."""
    coordinates: dict[tuple[str, str, str], tuple[object, float]] = {}
    for variant, parameters in choices.items():
        for parameter, values in parameters.items():
            ranked = in_order(values) if are_numbers(values) or len(values) <= 2 else []
            for value in values:
                coordinates[variant, parameter, value] = (
                    ((variant, parameter), ranked.index(value) / max(len(ranked) - 1, 1))
                    if ranked
                    else ((variant, parameter, value), 1.0)
                )
    rows = [
        dict([(each.variant, 1.0), *(coordinates[each.variant, *pair] for pair in each.values)])
        for each in map(Configuration.parse, names)
    ]
    axes = list(dict.fromkeys(axis for row in rows for axis in row))
    points = np.array([[row.get(axis, 0) for axis in axes] for row in rows]).reshape(len(rows), len(axes))
    return points[:, np.ptp(points, axis=0) > 0] if len(rows) > 1 else np.ones((len(rows), 1))
