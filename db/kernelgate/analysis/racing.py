"""The statistics of a search: who drops out of a heat, what the heats say together, and who wins a final."""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from kernelgate.analysis.estimates import MARGIN, Estimate, Finding, Ratio
from kernelgate.analysis.ranking import ERROR_RATE
from kernelgate.analysis.samples import Sample, ratio_of

Rounds = Sequence[Sequence[float]]
"""The time of each turn, in each round."""

# A heat only decides who gets more time, so a wrong drop costs little.
_HEAT_ERROR_RATE = 0.1
# A final is looked at twice: after its usual rounds, and after its most.
_LOOKS = 2
_LEAST_PROBES = 3
# A new shape's ratio may lie this many of the probes' standard deviations from their mean.
_PROBE_SPREADS = 2.5


def surely_slower(heat: Mapping[str, Rounds]) -> set[str]:
    """Than the heat's leader, by their turns so far."""
    logs = {name: Estimate.from_rounds(np.log(np.concatenate(rounds))) for name, rounds in heat.items()}
    leader = min(logs.values(), key=lambda each: each.mean)
    inverse = Estimate(-leader.mean, leader.standard_error, leader.degrees_of_freedom)
    behind = {
        name: Estimate.of_product([own, inverse]).interval(_HEAT_ERROR_RATE) for name, own in logs.items()
    }
    return {name for name, ratio in behind.items() if ratio.finding() is Finding.SLOWER}


def round_times(rounds: Rounds, *, is_final: bool) -> list[float]:
    """A heat's few turns count by their least, since noise only adds. No confirmation rests on that."""
    return [(statistics.median if is_final else min)(turns) for turns in rounds]


def relative_costs(heats: Iterable[Mapping[str, Sequence[float]]], reference: str) -> dict[str, float]:
    """Each configuration's time over the reference's, by least squares on the logarithms.

    A heat gives a time for each round. Every round has a level of its own, so only times that took turns are
    held against each other. A configuration that raced in several heats links them.
    """
    rounds = [
        {name: math.log(own[at]) for name, own in heat.items() if at < len(own)}
        for heat in heats
        for at in range(max(map(len, heat.values()), default=0))
    ]
    places = {name: at for at, name in enumerate(dict.fromkeys(name for each in rounds for name in each))}
    if reference not in places:
        return {}
    normal, sums = 1e-9 * np.eye(len(places)), np.zeros(len(places))
    for each in rounds:
        own, logs = [places[name] for name in each], np.array(list(each.values()))
        normal[np.ix_(own, own)] += np.eye(len(own)) - 1 / len(own)
        sums[own] += logs - logs.mean()
    solved = np.linalg.solve(normal, sums)
    return {name: math.exp(solved[at] - solved[places[reference]]) for name, at in places.items()}


def final_speedups(final: Mapping[str, Sample], reference: str) -> dict[str, Ratio]:
    """Over the reference, if it ran. The intervals hold for all at once, so choosing flatters none."""
    if reference not in final:
        return {}
    rivals = [name for name in final if name != reference]
    error_rate = ERROR_RATE / (_LOOKS * max(len(rivals), 1))
    return {name: ratio_of([(final[reference], final[name])], error_rate) for name in rivals}


def is_win(speedup: Ratio) -> bool:
    return speedup.finding() is Finding.SLOWER


def winners(speedups: Mapping[str, Ratio], costs: Mapping[str, float]) -> list[str]:
    """Of those that surely beat the reference in the final, the best by `costs` and any that is as good."""
    wins = sorted((name for name in speedups if is_win(speedups[name])), key=costs.__getitem__)
    return [name for name in wins if costs[name] <= MARGIN * costs[wins[0]]]


def is_settled(speedups: Mapping[str, Ratio]) -> bool:
    """Whether more rounds could no longer change the choice between the reference and the leader."""
    if not speedups:
        return True
    return is_win(max(speedups.values(), key=lambda each: each.ratio)) or all(
        each.high < MARGIN**2 or each.ratio < 1 for each in speedups.values()
    )


def fewest_winners(acceptable: Mapping[object, Sequence[str]]) -> dict[object, str]:
    """One for each case that has any, with as few different ones as a greedy choice finds."""
    left = {case: names for case, names in acceptable.items() if names}
    chosen: dict[object, str] = {}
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
