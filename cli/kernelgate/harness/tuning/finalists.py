"""Chooses who plays a final, and who gets another when that belies the races."""

from collections.abc import Collection, Mapping, Sequence

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import Ratio
from kernelgate.analysis.searches import CaseSearch
from kernelgate.planning.variants import UNTUNED

_FINALISTS, _GUESTS = 4, 2
# A finalist must have measured within this factor of the case's best.
_FINAL_FACTOR = 1.15
# A challenger must promise to beat every finalist by this factor.
_CHALLENGE_FACTOR = 1.05


def finalists(search: CaseSearch, incumbent: str, shared: Sequence[str]) -> list[str]:
    """In the order of their claims. `incumbent` is what the tuning file gives the case so far.

    `shared` are those that other cases use, with which the file may need fewer configurations.
    """
    costs, means = search.costs, search.mean_costs
    near = [name for name in costs if costs[name] < _FINAL_FACTOR * min(costs.values())]
    near = [name for name in near if name != UNTUNED]
    best, guests = near[:_FINALISTS], [name for name in near[_FINALISTS:] if name in shared][:_GUESTS]
    # The races go by the usual turn, and the final by the mean, in which stalls count.
    bar = min(means[name] for name in (UNTUNED, *best)) / _FINAL_FACTOR
    steadier = [name for name in means if means[name] < bar][:1]
    defending = [incumbent] if incumbent not in (UNTUNED, *search.faults, *search.barred) else []
    return list(dict.fromkeys([*best[:1], *defending, *steadier, *best, *guests]))


def challengers(search: CaseSearch, speedups: Mapping[str, Ratio], played: Collection[str]) -> list[str]:
    """Those that promise more than the final confirmed, as when its finalists stalled or crashed."""
    confirmed = max((each.high for each in speedups.values() if racing.is_win(each)), default=1)
    bar = 1 / confirmed / _CHALLENGE_FACTOR
    promising = [name for name, mean in search.mean_costs.items() if mean < bar and name not in played]
    return promising[:_FINALISTS]
