"""The statistics of a search: who drops out of a race, what the races say together, and who wins a final."""

import itertools
import math
import operator
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelgate.analysis.estimates import MARGIN, Finding, Ratio
from kernelgate.analysis.ranking import ERROR_RATE
from kernelgate.analysis.samples import Sample, ratio_of

_Case = TypeVar("_Case")

Turns = Sequence[float]
"""A configuration's time in each turn, until it dropped out."""

Race = Mapping[str, Turns]
"""By configuration. Turns of the same number were taken one after another."""

# The standard deviations by which a sign test drops a configuration. It takes at least 7 turns.
_DROP_SPREADS = 2.5
# A configuration whose every turn is this much slower than the fastest drops out sooner. On a busy machine,
# stalls can spoil two short turns in a row, so it gets four, unless it loses more than a stall's seconds.
_HOPELESS_FACTOR, _HOPELESS_TURNS, _STALL_SECONDS = 3, 4, 0.05
# Where its process placed a configuration's code and arrays moves its time by about this share, however long
# the race. And a few turns may agree by chance, so each counts as at least this noisy.
_PROCESS_LUCK, _LEAST_TURN_NOISE = 0.007, 0.02
# A ratio that misses the fit by this many of its standard errors keeps half its weight in the next fit.
_MISFIT_SPREADS, _FITS = 3, 4
# A final is looked at twice: after its usual rounds, and after its most.
_LOOKS = 2
_LEAST_PROBES = 3
# A new shape's ratio may lie this many of the probes' standard deviations from their mean.
_PROBE_SPREADS = 2.5


def surely_slower(turns: Sequence[Turns]) -> list[bool]:
    """Whether each has lost too many turns to the leader. All have taken the same turns."""
    times = np.array(turns)
    leader = times[np.median(times / times.min(axis=0), axis=1).argmin()]
    is_behind = np.sign(times - MARGIN * leader).sum(axis=1) > _DROP_SPREADS * math.sqrt(len(leader))
    stall = _STALL_SECONDS if len(leader) < _HOPELESS_TURNS else 0
    is_hopeless = (times.min(axis=1) > _HOPELESS_FACTOR * times.min() + stall) & (len(leader) > 1)
    return list(is_behind | is_hopeless)


def usual_ratio(over: Turns, under: Turns) -> float:
    """Load that slows both cancels within a turn, and the median passes over turns where it slowed one."""
    return math.exp(statistics.median(_log_ratios(over, under)))


def best_ratio(over: Turns, under: Turns) -> float:
    """Of their fastest turns, among those that both took.

    Noise only adds, so on a busy machine this errs less than the usual ratio of a few turns. But it flatters
    a configuration that is only sometimes fast.
    """
    return min(over[: len(under)]) / min(under[: len(over)])


def relative_costs(
    races: Sequence[Race], reference: str, ratio: Callable[[Turns, Turns], float] = usual_ratio
) -> dict[str, float]:
    """Each configuration's time over the reference's, by weighted least squares on the logarithms.

    Only two that were in one race give a ratio. Those that were in several link the races.
    """
    places = {name: at for at, name in enumerate(dict.fromkeys(name for race in races for name in race))}
    if reference not in places:
        return {}
    pairs = []
    for race in races:
        # A configuration's ratios all rest on its own turns, so they share one weight.
        fields = {len(own): sum(len(each) >= len(own) for each in race.values()) for own in race.values()}
        for one, other in itertools.combinations(race, 2):
            logs, gap = _log_ratios(race[one], race[other]), math.log(ratio(race[one], race[other]))
            pairs.append((places[one], places[other], gap, _variance_of_median(logs), fields[len(logs)]))
    solved = _fitted(pairs, len(places)) if pairs else np.zeros(len(places))
    return {name: math.exp(solved[at] - solved[places[reference]]) for name, at in places.items()}


def _fitted(pairs: Sequence[tuple[int, int, float, float, int]], count: int) -> NDArray[np.float64]:
    """A race that the others belie, such as one during a warm-up, loses its weight in the refits."""
    ones, others, gaps, variances, fields = map(np.array, zip(*pairs, strict=True))
    misfits = np.zeros(len(pairs))
    for _ in range(_FITS):
        weights, links = 1 / (variances + (misfits / _MISFIT_SPREADS) ** 2) / fields, np.zeros((count, count))
        np.add.at(links, (ones, others), weights)
        links += links.T
        sums = np.bincount(ones, weights * gaps, count) - np.bincount(others, weights * gaps, count)
        solved: NDArray[np.float64] = np.linalg.solve(np.diag(links.sum(axis=1) + 1e-9) - links, sums)
        misfits = solved[ones] - solved[others] - gaps
    return solved


def _log_ratios(over: Turns, under: Turns) -> list[float]:
    return sorted(map(math.log, map(operator.truediv, over, under)))


def _variance_of_median(logs: Sequence[float]) -> float:
    """From the order statistics that lie two standard errors either side, so quiet races count for more."""
    outside = max(int(len(logs) / 2 - math.sqrt(len(logs))), 0)
    error = (logs[-1 - outside] - logs[outside]) / 4
    return error**2 + _LEAST_TURN_NOISE**2 / len(logs) + _PROCESS_LUCK**2


def final_speedups(final: Mapping[str, Sample], reference: str) -> dict[str, Ratio]:
    """Over the reference, if it ran. The intervals hold for all at once, so choosing flatters none."""
    if reference not in final:
        return {}
    rivals = [name for name in final if name != reference]
    error_rate = ERROR_RATE / (_LOOKS * max(len(rivals), 1))
    return {name: ratio_of([(final[reference], final[name])], error_rate) for name in rivals}


def is_win(speedup: Ratio) -> bool:
    return speedup.finding() is Finding.SLOWER


def winners(final: Mapping[str, Sample], reference: str, costs: Mapping[str, float]) -> list[str]:
    """Of those that surely beat the reference in the final, the best by `costs` and any that is as good.

    `costs` rest on many more turns, but on their medians, which leave out a configuration's own stalls. So a
    finalist is out if a rival has a lower mean, and the interval either shows that or rules out `costs`.
    """

    def loses(name: str, rival: str) -> bool:
        ratio = ratio_of([(final[name], final[rival])], ERROR_RATE)
        return ratio.ratio > 1 and ratio.low > MARGIN * min(costs[name] / costs[rival], 1)

    confirmed = [name for name, each in final_speedups(final, reference).items() if is_win(each)]
    wins = [name for name in confirmed if not any(loses(name, rival) for rival in confirmed)]
    wins.sort(key=costs.__getitem__)
    return [name for name in wins if costs[name] <= MARGIN * costs[wins[0]]]


def is_settled(speedups: Mapping[str, Ratio]) -> bool:
    """Whether more rounds could no longer change the choice between the reference and the leader."""
    if not speedups:
        return True
    return is_win(max(speedups.values(), key=lambda each: each.ratio)) or all(
        each.high < MARGIN**2 or each.ratio < 1 for each in speedups.values()
    )


def fewest_winners(acceptable: Mapping[_Case, Sequence[str]]) -> dict[_Case, str]:
    """One for each case that has any, with as few different ones as a greedy choice finds."""
    left = {case: names for case, names in acceptable.items() if names}
    chosen: dict[_Case, str] = {}
    while left:
        name = Counter(each for names in left.values() for each in names).most_common(1)[0][0]
        chosen |= {case: name for case, names in left.items() if name in names}
        left = {case: names for case, names in left.items() if case not in chosen}
    return chosen


def holds_nearby(speedups: Collection[float], own_speedup: float) -> bool:
    """Whether a winner gains so evenly on the probes that it should not lose on a shape between them."""
    if len(speedups) < _LEAST_PROBES:
        return False
    logs = np.log([own_speedup, *speedups])
    return bool(logs.mean() - _PROBE_SPREADS * logs.std(ddof=1) > -math.log(MARGIN))
