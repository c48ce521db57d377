"""Explains a series by a few terms: jumps, ramps and seasons, under one model of its noise.

It is generalised least squares on the differences between neighbouring values. Terms are chosen greedily,
and each is then chosen again given the others.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from kernelgate.analysis.noise_models import NoiseModel, Values, precision_of

LASTING = 3
"""The fewest values that make a level."""

SHORTEST_RAMP = 2 * LASTING

_FEWEST_CYCLES = 4
_KNOTS = 17
_FREQUENCIES_A_CYCLE = 8
_SWEEPS = 3
# A term that the others can all but mimic would get a size that means nothing.
_LEAST_NOVELTY = 1e-6


class Jump(NamedTuple):
    """A step between the values `at` and `at` + 1."""

    at: int

    def column(self, count: int) -> Values:
        column = np.zeros(count)
        column[self.at] = 1
        return column


class Ramp(NamedTuple):
    """A steady move from the value `first` to the value `last`."""

    first: int
    last: int

    def column(self, count: int) -> Values:
        column = np.zeros(count)
        column[self.first : self.last] = 1 / (self.last - self.first)
        return column


class Season(NamedTuple):
    """A sine wave, in radians."""

    frequency: float
    phase: float

    def column(self, count: int) -> Values:
        return np.cos(self.frequency * np.arange(count) + self.phase)


Term = Jump | Ramp | Season

# The squared sigmas that a term must explain, for each unit of ln(count).
_PENALTIES = {Jump: 2.5, Ramp: 4.5, Season: 4.0}
WANDER_PENALTY = 2.0
_RAMP_HINT = 1.6


class Fit:
    """Some terms, and what they leave unexplained. Adding or removing one updates the rest."""

    def __init__(
        self, differences: Values, noise: float, model: NoiseModel, terms: Iterable[Term] = ()
    ) -> None:
        """`noise` is a robust standard deviation of the values."""
        self.model, self.terms = model, list[Term]()
        self._differences, self._count = differences, len(differences)
        self._precision = precision_of(model, self._count)
        self._most_variance = 2 * noise**2 / self._precision.mean_variance
        self._log_count = math.log(self._count + 1)
        # The precision times the residuals, and its diagonal once the terms are projected out.
        self._gradient, self._diagonal = self._precision.times(differences), self._precision.diagonal
        # The terms' sizes are `_duals @ differences`, and `_inverse` is their covariance.
        self._duals, self._weighted = np.zeros((2, 0, self._count))
        self._inverse = np.zeros((0, 0))
        for term in terms:
            self._add(term)

    @property
    def variance(self) -> float:
        """Of the independent noise. The floor keeps a series without noise from being fitted to rounding."""
        squares = float(self._gradient @ self._differences)
        return max(squares / (self._count - len(self.terms)), 0.01 * self._most_variance)

    @property
    def cost(self) -> float:
        """Twice the negative log likelihood, and the penalties. It compares fits under any models."""
        penalties = sum(_PENALTIES[type(term)] for term in self.terms) + WANDER_PENALTY * bool(
            self.model.wander
        )
        squares = self.variance * (self._count - len(self.terms))
        return self._count * math.log(squares) + self._precision.log_determinant + penalties * self._log_count

    @property
    def sizes(self) -> Values:
        return self._duals @ self._differences

    @property
    def errors(self) -> Values:
        return np.asarray(np.sqrt(self._inverse.diagonal() * self.variance))

    def has(self, *kinds: type) -> bool:
        return any(isinstance(term, kinds) for term in self.terms)

    def explained(self, *kinds: type) -> Values:
        """The differences that the terms of those kinds account for."""
        terms = zip(self.terms, self.sizes, strict=True)
        columns = (size * term.column(self._count) for term, size in terms if isinstance(term, kinds))
        return sum(columns, np.zeros(self._count))

    @property
    def residuals(self) -> Values:
        return self._differences - self.explained(Jump, Ramp, Season)

    @property
    def wander(self) -> Values:
        return self._precision.wander_in(self.residuals)

    def improve(self, *, only_jumps: bool = False) -> "Fit":
        for _ in range(_SWEEPS):
            before = set(self.terms)
            while len(self.terms) < self._count // LASTING and self._add_best(only_jumps):
                pass
            for term in list(self.terms) if len(self.terms) > 1 else ():
                variance = self.variance
                self.remove(term)
                self._add_best(only_jumps, variance)
            if len(self.terms) < 2 or {term for term in self.terms if not isinstance(term, Season)} <= before:
                break
        return self

    def refit_ramps(self) -> None:
        for ramp in [term for term in self.terms if isinstance(term, Ramp)]:
            self.remove(ramp)
            self._add(next(iter(self._best_ramp(0)[1]), ramp))

    def hints_at_more(self) -> bool:
        """Whether a ramp or a season might do better than some of its jumps."""
        unit = min(self.variance, self._most_variance) * self._log_count
        if self._best_season()[0] > unit * _PENALTIES[Season]:
            return True
        return bool(self.terms) and self._best_ramp(unit * _PENALTIES[Jump])[0] > unit * _RAMP_HINT

    def remove(self, term: Term) -> None:
        at = self.terms.index(term)
        dual, row = self._duals[at], self._inverse[at]
        self._gradient = self._gradient + dual * (dual @ self._differences / row[at])
        self._diagonal = self._diagonal + dual**2 / row[at]
        kept = np.arange(len(self.terms)) != at
        shares = row[kept, None] / row[at]
        self._duals, self._weighted = self._duals[kept] - shares * dual, self._weighted[kept]
        self._inverse = self._inverse[kept][:, kept] - shares * row[kept]
        del self.terms[at]

    def places_of(self, jump: Jump, within: float) -> NDArray[np.intp]:
        """Where it would fit within that many squared sigmas of where it is, given the other terms."""
        variance = self.variance
        sign = np.sign(self.sizes[self.terms.index(jump)])
        self.remove(jump)
        gains = self._jump_gains() * (self._gradient * sign > 0)
        start = max(
            (term.at for term in self.terms if isinstance(term, Jump) and term.at < jump.at), default=0
        )
        end = min(
            (term.at for term in self.terms if isinstance(term, Jump) and term.at > jump.at), default=None
        )
        self._add(jump)
        return start + np.flatnonzero(gains[start:end] >= gains[jump.at] - within * variance)

    def _add(self, term: Term) -> None:
        column = term.column(self._count)
        weighted, shares = self._precision.times(column), self._duals @ column
        novel = weighted - shares @ self._weighted
        if (norm := float(column @ novel)) <= _LEAST_NOVELTY * float(column @ weighted):
            return
        dual = novel / norm
        self._gradient = self._gradient - dual * (column @ self._gradient)
        self._diagonal = self._diagonal - novel * dual
        self._duals = np.concatenate([self._duals - shares[:, None] * dual, dual[None]])
        self._weighted = np.concatenate([self._weighted, weighted[None]])
        border = np.append(-shares, 1)
        inverse = border[:, None] * border / norm
        inverse[:-1, :-1] += self._inverse
        self._inverse = inverse
        self.terms.append(term)

    def _add_best(self, only_jumps: bool, variance: float | None = None) -> bool:
        """Whether any was worth its penalty."""
        unit = min(variance or self.variance, self._most_variance) * self._log_count
        gains = self._jump_gains()
        at = int(gains.argmax())
        choices: list[tuple[float, tuple[Term, ...]]] = [(gains[at], (Jump(at),))]
        if not self.model.wander and gains[at] <= unit * _PENALTIES[Jump]:
            choices.append(self._best_spell())
        if not only_jumps:
            choices += [self._best_ramp(max(gains[at], unit * _PENALTIES[Ramp])), self._best_season()]
        profits = [gain - unit * sum(_PENALTIES[type(term)] for term in terms) for gain, terms in choices]
        count = len(self.terms)
        for term in choices[int(np.argmax(profits))][1] if max(profits) > 0 else ():
            self._add(term)
        return len(self.terms) > count

    def _are_free(self) -> NDArray[np.bool_]:
        """The places where a jump would leave lasting levels on both sides."""
        is_free = np.ones(self._count, bool)
        for at in (-1, self._count, *(term.at for term in self.terms if isinstance(term, Jump))):
            is_free[max(at - LASTING + 1, 0) : at + LASTING] = False
        return is_free

    def _jump_gains(self) -> Values:
        return self._are_free() * self._gradient**2 / np.maximum(self._diagonal, 1e-9)

    def _best_spell(self) -> tuple[float, tuple[Term, ...]]:
        """Two jumps that cancel. Without wander, neither explains much alone."""
        sums, best = np.where(self._are_free(), self._gradient, np.nan), (0.0, tuple[Term, ...]())
        length = LASTING
        while length < self._count // 2:
            gains = np.fmax((sums[length:] - sums[:-length]) ** 2, 0)
            if gains[at := int(gains.argmax())] / length > best[0]:
                best = gains[at] / length, (Jump(at), Jump(at + length))
            length += length // 2
        return best

    def _best_ramp(self, rival: float) -> tuple[float, tuple[Term, ...]]:
        """From coarse knots to fine ones. It gives up on a ramp that gains far less than its rival."""
        spacing = -(-self._count // (_KNOTS - 1))
        knots = np.minimum(spacing * np.arange(_KNOTS), self._count)
        # Each knot stands for the column of ones up to it, so its products are running sums.
        rows = np.concatenate([self._gradient[None], self._duals, self._weighted])
        running = np.zeros((len(rows), self._count + 1))
        np.cumsum(rows, axis=1, out=running[:, 1:])
        while True:
            sums, duals, weighted = np.split(running[:, knots], [1, 1 + len(self.terms)])
            gram = self._precision.between_knots(knots) - weighted.T @ duals
            norms = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
            is_valid = (knots - knots[:, None] >= min(SHORTEST_RAMP, self._count)) & (norms > _LEAST_NOVELTY)
            gains = is_valid * (sums - sums.T) ** 2 / np.maximum(norms, _LEAST_NOVELTY)
            first, last = knots[list(divmod(int(gains.argmax()), len(knots)))].tolist()
            if gains.max() <= 0.6 * rival:
                return 0.0, ()
            if spacing == 1:
                return gains.max(), (Ramp(first, last),)
            spacing = -(-spacing // 4)
            knots = np.clip(np.add.outer([first, last], spacing * np.arange(-4, 5)).ravel(), 0, self._count)

    def _best_season(self) -> tuple[float, tuple[Term, ...]]:
        size = fft.next_fast_len(_FREQUENCIES_A_CYCLE * self._count, real=True)
        first = math.ceil(_FEWEST_CYCLES * size / self._count)
        waves = fft.rfft(self._gradient, size)[first:]
        frequencies, weights = self._precision.waves(size)
        gains = (waves.real**2 + waves.imag**2) * weights[first:]
        if not len(gains):
            return 0.0, ()
        at = int(gains.argmax())
        return gains[at], (Season(float(frequencies[first + at]), float(np.angle(waves[at]))),)
