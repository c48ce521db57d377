"""Models of the noise in a series: independent noise, plus a level that may wander.

They describe the differences between neighbouring values, in which a step is one large entry. The sine
transform makes their covariance diagonal, so a model is its variance at each frequency.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Values = NDArray[np.float64]

_WANDERS = 2.0 ** np.arange(-9, 8)
# From a random walk, to a level that forgets most of itself in one run.
_PULLS = (0.0, 0.01, 0.05, 0.25, 1.0)


class NoiseModel(NamedTuple):
    """How a series' level wanders. The default is a level that stays."""

    wander: float = 0.0
    """The variance of the level's move from one run to the next, over that of the independent noise."""
    pull: float = 0.0
    """How strongly the level returns to its mean."""

    def variances(self, frequencies: Values) -> Values:
        """In units of the independent noise's. Frequencies are in radians a run."""
        independent = 2 - 2 * np.cos(frequencies)
        return np.asarray(independent * (1 + self.wander / (self.pull + independent)))


class Precision:
    """The inverse of a model's covariance, for a number of differences."""

    def __init__(self, model: NoiseModel, count: int) -> None:
        self._model, self._waves = model, dict[int, tuple[Values, Values]]()
        self._variances = model.variances(_frequencies(count))
        self.mean_variance = float(self._variances.mean())
        self.log_determinant = float(np.log(self._variances).sum())
        weights = np.append(0, 1 / self._variances)
        self.diagonal: Values = (weights.sum() - fft.fft(weights).real[1:]) / (count + 1)

    def times(self, columns: Values) -> Values:
        """The last axis holds the differences."""
        if self._model.wander:
            return np.asarray(_transform(_transform(columns) / self._variances))
        # Without wander this is least squares on the levels, for which two sums do.
        levels = np.cumsum(columns, axis=-1)
        levels -= levels.sum(axis=-1, keepdims=True) / (columns.shape[-1] + 1)
        return np.cumsum(levels[..., ::-1], axis=-1)[..., ::-1]

    def between_knots(self, knots: NDArray[np.intp]) -> Values:
        """Its products with each two columns that hold ones up to a knot, and then zeros.

        Such a column's transform is a difference of two cosines, so the products are sums of cosines.
        """
        sums, down = self._cosine_sums, knots[:, None]
        pairs = sums[np.abs(down - knots)] + sums[down + knots + 1]
        ends = sums[knots] + sums[knots + 1]
        return np.asarray(sums[0] + sums[1] - ends[:, None] - ends + pairs)

    @functools.cached_property
    def _cosine_sums(self) -> Values:
        count = len(self._variances)
        weights = 1 / (self._variances * NoiseModel().variances(_frequencies(count)) * (count + 1))
        return np.asarray(fft.fft(np.append(0, weights), 2 * (count + 1)).real)

    def waves(self, size: int) -> tuple[Values, Values]:
        """The frequencies of a real FFT of that size, and what turns each one's power into squared sigmas."""
        if size not in self._waves:
            frequencies = 2 * np.pi * np.maximum(np.arange(size // 2 + 1), 1) / size
            self._waves[size] = frequencies, 2 * self._model.variances(frequencies) / len(self._variances)
        return self._waves[size]

    def wander_in(self, differences: Values) -> Values:
        """The part of them that is the level's, and not the independent noise's."""
        share = 1 - NoiseModel().variances(_frequencies(len(differences))) / self._variances
        return _transform(_transform(differences) * share)


precision_of = functools.lru_cache(maxsize=64)(Precision)


def likeliest_model(differences: Values, penalty: float) -> NoiseModel:
    """Wander must improve twice the log likelihood by `penalty`."""
    models, weights, log_determinants = _grid(len(differences))
    costs = len(differences) * np.log(weights @ _transform(differences) ** 2 + 1e-300) + log_determinants
    costs[1:] += penalty
    return models[int(costs.argmin())]


@functools.lru_cache(maxsize=16)
def _grid(count: int) -> tuple[list[NoiseModel], Values, Values]:
    models = [NoiseModel(), *(NoiseModel(float(wander), pull) for pull in _PULLS for wander in _WANDERS)]
    variances = NoiseModel(*np.array(models).T[:, :, None]).variances(_frequencies(count))
    return models, 1 / variances, np.log(variances).sum(axis=1)


def _frequencies(count: int) -> Values:
    return np.arange(1, count + 1) * np.pi / (count + 1)


def _transform(values: Values) -> Values:
    """It is its own inverse."""
    return np.asarray(fft.dst(values, type=1, norm="ortho"))
