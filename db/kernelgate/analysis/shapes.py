"""Finds how one series changed: by steps, and by drift. Wander and seasons are neither.

A series is fitted with steps alone, with ramps and seasons too, and with a level that wanders. The fit with
the best penalised likelihood says what it did.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kernelgate.analysis import steps as staircase
from kernelgate.analysis.close_steps import find_close_steps
from kernelgate.analysis.drifts import Drift, cut_where_undone, drifts_of, net_drift
from kernelgate.analysis.fitting import LASTING, WANDER_PENALTY, Fit, Jump, Ramp, Season, Term
from kernelgate.analysis.local_noise import clear_steps, is_clear_drift
from kernelgate.analysis.noise_models import NoiseModel, Values, likeliest_model
from kernelgate.analysis.steps import Step, detrended_noise_of, is_significant, noise_of

# A ramp can pass for steps that are this close, and wander for more than a few.
_APART, _FEW_JUMPS = 20, 4
_WANDER_HINT = 6.0
# Steps that follow a ramp are at most 3.5 times the deviation that they leave.
_SHARP_SIGMAS, _AS_CLOSE = 5.0, 1.3
_SHORT_RAMP = 12
# A season's peaks make more than this share of the values, and outliers less.
_PEAK_SHARE = 0.1
_JUMP_SIGMAS = 4
_BENDING = NoiseModel(wander=2**-7)
_REFITS, _SEASON_PASSES = 2, 3
# A level that has wandered this far from where it began has drifted, though not steadily.
_FAR = math.log(1.1)
# A ramp is sought in any series whose noise seems this much less without its median slope.
_STEEP = 2.0


@dataclass(frozen=True)
class Shape:
    """A series' lasting changes, each kind in order."""

    steps: Sequence[Step] = ()
    drifts: Sequence[Drift] = ()
    background: Values | float = 0.0
    """What drift, wander, seasons and close steps add to each value."""
    close_steps: Sequence[Step] = ()
    """Those with fewer than three values between them. They are not among `steps`."""

    def lasting_background(self, count: int) -> Values:
        """What drift and close steps add to each value."""
        moves = (np.interp(range(count), (each.first, each.last), (0, each.size)) for each in self.drifts)
        return sum(moves, _stairs_of(self.close_steps, count))

    def with_all_steps(self) -> "Shape":
        steps = {step.at: step for step in (*self.steps, *self.close_steps)}
        return replace(self, steps=[steps[at] for at in sorted(steps)], close_steps=())


def find_shape(values: Values, least: float, fit: Callable[[Values, float], Shape] | None = None) -> Shape:
    """With the changes of at least that size. `fit` is given the series less its close steps."""
    close = find_close_steps(values, least)
    stairs = _stairs_of(close, len(values))
    shape = (fit or fit_shape)(values - stairs, least)
    # Too near an end of the series, a step could still be an outlier.
    lasting = [step for step in close if LASTING <= step.at <= len(values) - LASTING]
    return replace(shape, background=shape.background + stairs, close_steps=lasting)


def _stairs_of(steps: Sequence[Step], count: int) -> Values:
    return np.bincount(
        [step.at for step in steps] or [0], [step.size for step in steps] or [0], count
    ).cumsum(dtype=float)


def fit_shape(values: Values, least: float, seasons_left: int = _SEASON_PASSES) -> Shape:
    noise = noise_of(values)
    if len(values) < 2 * LASTING or np.ptp(calm := staircase.calmed(values, noise)) < least:
        return Shape()
    best = _best_fit(values, calm, noise)
    if seasons_left and best.has(Season):
        # A season swells the estimate of the noise, and its peaks are clipped as outliers. So start again.
        if np.mean(np.abs(values - calm) > noise) > _PEAK_SHARE:
            swing = float(np.quantile(np.abs(np.diff(values)), 1 - _PEAK_SHARE))
            mild = staircase.calmed(values, max(noise, swing / 2))
            best = Fit(np.diff(mild), noise_of(mild), best.model).improve()
        seasons = np.append(0, best.explained(Season).cumsum())
        shape = fit_shape(values - seasons, least, seasons_left - 1)
        shape = replace(shape, background=shape.background + seasons)
    elif best.model.wander or best.has(Ramp, Season):
        shape = _shape_of(best, values, calm, noise, least)
    else:
        shape = Shape(staircase.confirm(values, calm, best, least))
    steps = list(clear_steps(values, noise, shape.steps))
    return replace(
        shape, steps=steps, drifts=[each for each in shape.drifts if is_clear_drift(values, noise, each)]
    )


def _best_fit(values: Values, calm: Values, noise: float) -> Fit:
    stairs = staircase.fit_jumps(calm, noise)
    detrended = detrended_noise_of(values)
    if _is_plain(stairs) and detrended > noise / _STEEP:
        return stairs
    free = Fit(np.diff(calm), min(noise, detrended), NoiseModel()).improve()
    best = min([stairs, free, *_wandering_fits(np.diff(calm), noise)], key=lambda fit: fit.cost)
    if _are_sharp(stairs) and stairs.residuals.var() <= _AS_CLOSE * best.residuals.var():
        return stairs
    abrupt = [
        term
        for term in best.terms
        if isinstance(term, Ramp) and _is_abrupt(values, term, min(noise, detrended))
    ]
    for ramp in abrupt:
        best.remove(ramp)
    return best.improve(only_jumps=True) if abrupt else best


def _are_sharp(stairs: Fit) -> bool:
    """Evenly spaced steps are also a ramp and a season. A true ramp would leave no jump so sharp."""
    places = sorted(term.at for term in stairs.terms if isinstance(term, Jump))
    if len(places) <= _FEW_JUMPS:
        return False
    deviation = stairs.residuals.cumsum()[places[0] : places[-1]].std()
    return bool(np.abs(stairs.sizes).min() >= _SHARP_SIGMAS * deviation)


def _is_abrupt(values: Values, ramp: Ramp, noise: float) -> bool:
    """An outlier beside a step is clipped to between the two levels, and so looks like a short ramp."""
    if ramp.last - ramp.first > _SHORT_RAMP:
        return False
    start = max(ramp.first - _SHORT_RAMP // 2, 0)
    near = values[start : ramp.last + _SHORT_RAMP // 2 + 1]
    ends = ramp.first - start, ramp.last - start
    old, new = np.median(near[: ends[0] + 1]), np.median(near[ends[1] :])
    places = np.arange(len(near))
    steps = np.where(places < places[:, None], old, new)
    abrupt, gradual = (
        staircase.misfit(near - each, noise) for each in (steps, np.interp(places, ends, (old, new)))
    )
    return bool(abrupt.sum(axis=1).min() < gradual.sum() + staircase.PLAUSIBLE)


def _is_plain(stairs: Fit) -> bool:
    """Whether steps explain the series so well that no other fit need be tried. Most series are so."""
    jumps = sorted(zip(stairs.terms, stairs.sizes, strict=True))
    are_apart = all(b[0] - a[0] > _APART or up * down < 0 for (a, up), (b, down) in pairwise(jumps))
    is_simple = are_apart and len(jumps) <= _FEW_JUMPS and not stairs.hints_at_more()
    return is_simple and not likeliest_model(stairs.residuals, _WANDER_HINT).wander


def _wandering_fits(differences: Values, noise: float) -> Iterator[Fit]:
    penalty, tried = WANDER_PENALTY * math.log(len(differences)), {NoiseModel()}
    # What is left with no term at all but the plainest jumps is the most wander that there could be.
    middle, reach = np.median(differences), _JUMP_SIGMAS * math.sqrt(2) * noise
    residuals = np.where(np.abs(differences - middle) < reach, differences, middle)
    for _ in range(1 + _REFITS):
        if (model := likeliest_model(residuals, penalty)) in tried:
            return
        tried.add(model)
        yield (fit := Fit(differences, noise, model).improve())
        residuals = fit.residuals


def _shape_of(fit: Fit, values: Values, calm: Values, noise: float, least: float) -> Shape:
    sigmas = staircase.significant_sigmas(len(calm))
    if not fit.model.wander and fit.has(Ramp):
        # No drift is quite straight, and a jump must not just make up for a bend.
        for term in _remove_weak(Fit(np.diff(calm), noise, _BENDING, fit.terms), sigmas, Jump):
            fit.remove(term)
        fit.refit_ramps()
    _remove_weak(fit, sigmas, Jump, Ramp)
    background = np.append(0, np.cumsum(fit.explained(Ramp, Season) + fit.wander))
    sized = dict(zip(fit.terms, zip(fit.sizes.tolist(), fit.errors.tolist(), strict=True), strict=True))
    jumps = sorted(term for term in sized if isinstance(term, Jump))
    bounds, flat, steps = [0, *(jump.at + 1 for jump in jumps), len(calm)], calm - background, []
    for jump, start, end in zip(jumps, bounds, bounds[2:], strict=False):
        if abs(sized[jump][0]) >= least and staircase.are_both_held(flat[start:end], jump.at + 1 - start):
            places = 1 + fit.places_of(jump, staircase.PLAUSIBLE)
            steps.append(Step(jump.at + 1, int(places[0]), int(places[-1]), *sized[jump]))
    if not fit.model.wander:  # Then the values that were not clipped can place the steps.
        placed = staircase.locate(values - background, [step.at for step in steps])
        steps = [replace(new, size=old.size, error=old.error) for old, new in zip(steps, placed, strict=True)]
    drifts = list(drifts_of({term: sized[term] for term in sized if isinstance(term, Ramp)}))
    wandered = float(fit.wander.sum())
    if not drifts and abs(wandered) >= max(_FAR, sigmas * noise):
        drifts = [net_drift(np.append(0, np.cumsum(fit.wander)), noise)]
    parts = [part for each in drifts for part in cut_where_undone(each, steps) if abs(part.size) >= least]
    # Two ramps that overlap can leave a move too short to be gradual.
    brief = [each for each in parts if each.last - each.first < LASTING]
    steps += [Step(each.last, each.first + 1, each.last, each.size, each.error) for each in brief]
    steps = sorted({step.at: step for step in reversed(steps)}.values(), key=lambda step: step.at)
    return Shape(steps, [each for each in parts if each not in brief], background)


def _remove_weak(fit: Fit, sigmas: float, *kinds: type) -> list[Term]:
    """The weakest first, until all that remain of those kinds are significant. Gives the removed ones."""
    removed = []
    while weak := {
        term: abs(size) / error
        for term, size, error in zip(fit.terms, fit.sizes, fit.errors, strict=True)
        if isinstance(term, kinds) and not is_significant(size, error, sigmas)
    }:
        fit.remove(term := min(weak, key=weak.__getitem__))
        removed.append(term)
    return removed
