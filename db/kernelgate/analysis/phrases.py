"""How numbers and verdicts read, so that the terminal and the dashboard say the same."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # They bring scipy, which takes as long to load as a repeated import takes to run.
    from kernelgate.analysis.ranking import CaseRanking, Ranking, Result, Standing
    from kernelgate.analysis.ratios import Ratio

SCALED_UNITS = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "bytes")),
}

_MOST_TIED_NAMES = 3
_MOST_SAID_READINGS = 2
_WIDEST_TIE = 1.1
"""Leaders that lie further apart are not alike: too little is known of them."""


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    if not math.isfinite(rounded) or rounded == 0:
        return f"{rounded:g}"
    return f"{rounded:,.{max(2 - math.floor(math.log10(abs(rounded))), 0)}f}"


def quantity(value: float, unit: str = "seconds") -> str:
    if not (scales := SCALED_UNITS.get(unit)):
        return f"{number(value)} {unit}".rstrip()
    size = abs(float(f"{value:.3g}"))
    scale, name = next((entry for entry in scales if size >= entry[0]), scales[-1])
    return f"{number(value / scale)} {name}"


def ratio(value: Ratio | None) -> str:
    if value is None:
        return "-"
    interval = f"[{number(value.low)}, {number(value.high)}]" if value.high < math.inf else "(no interval)"
    return f"{number(value.ratio)}x {interval}"


def fine_ratio(ratio: Ratio) -> str:
    """With the digits that a change of a few percent needs."""

    def shown(value: float) -> str:
        return f"{value:.3f}" if 0.1 <= value < 10 else f"{value:.3g}"

    interval = (
        f"[{shown(ratio.low)}, {shown(ratio.high)}]" if ratio.high < 1e6 * ratio.ratio else "(no interval)"
    )
    return f"{shown(ratio.ratio)}x {interval}"


def percent(fraction: float) -> str:
    return f"{round(100 * fraction, 1 if fraction >= 0.001 else 3):,g}%"


def share(fraction: float) -> str:
    """In whole percents, unless that would read as none."""
    return f"{fraction:.0%}" if fraction >= 0.01 else percent(fraction)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def rate(device_time: Result | None, cache_bytes: int) -> str:
    """GB/s, or GFLOP/s for a case with more arithmetic than traffic, and whether its data fits the cache."""
    if device_time is None or not device_time.value or "bytes" not in device_time.facts:
        return "-"
    facts: Mapping[str, int] = device_time.facts
    work, unit = max((facts["bytes"], "GB/s"), (facts.get("flops", 0), "GFLOP/s"))
    cached = " (in cache)" * fits_cache(device_time, cache_bytes)
    return f"{number(work / device_time.value / 1e9)} {unit}{cached}"


def fits_cache(result: Result, cache_bytes: int) -> bool:
    return bool(0 < result.facts.get("footprint", 0) <= cache_bytes)


def winners(case: CaseRanking) -> str:
    others = [name for name in case.results if name not in case.winners]
    if len(case.winners) > max(_MOST_TIED_NAMES, len(others)):
        return f"tie: all but {', '.join(others)}" if others else "tie: all"
    if len(case.winners) > 1:
        return f"tie: {', '.join(case.winners)}"
    return case.winners[0] if case.winners else "none"


def standing_headers(ranking: Ranking) -> list[str]:
    return [
        ranking.axis,
        f"geomean over {ranking.baseline}",
        "wins",
        "ties",
        "losses",
        "regret",
        "worst regret",
    ]


def standing_row(standing: Standing, ranking: Ranking) -> list[str]:
    total = len(ranking.cases)
    return [
        standing.variant,
        ratio(standing.speedup) + f" on {standing.cases} of {total}" * (0 < standing.cases < total),
        *map(str, (standing.wins, standing.ties, standing.losses)),
        f"{number(standing.regret)}x" if standing.regret else "-",
        f"{number(standing.worst_regret)}x {standing.worst_case}" if standing.worst_regret else "-",
    ]


def entrant(ranking: Ranking, value: str) -> str:
    """For a sentence, in which a bare number or constant would not read as a name."""
    is_name = value[:1].isalpha() and value not in ("None", "True", "False")
    return value if is_name else f"{ranking.axis}={value}"


def headline(ranking: Ranking, unit: str = "seconds", mark_up: Callable[[str], str] = str) -> str:
    def name(value: str) -> str:
        return mark_up(entrant(ranking, value))

    value, better = ("a time", "the speed of") if unit == "seconds" else ("a value", "as good as")
    if not ranking.leaders:
        return f"Nothing has {value}, so there is nothing to rank."
    best, baseline = ranking.standings[0], name(ranking.baseline)
    cases = best.wins + best.ties + best.losses
    if not cases and any(each.regret for each in ranking.standings[1:]):
        return f"No other has {value} on a case where {name(best.variant)} has one, so nothing leads."
    if not cases:
        return f"Only {name(best.variant)} has {value}, so there is nothing to rank."
    verdict = "leads" if len(ranking.leaders) == 1 else "tie for the lead"
    sentence = f"{listed(list(map(name, ranking.leaders)))} {verdict} in geomean over {count(cases, 'case')}"
    comes_first = f"{name(best.variant)} comes first in geomean over {count(cases, 'case')}"
    tied = list(filter(None, map(ranking.lead_over, ranking.leaders)))
    if any(each and each.high == math.inf for each in (best.speedup, *tied)):
        return f"{comes_first}, but too few runs have measured this to tell a lead from noise."
    if max(each.ratio for each in tied) / min(each.ratio for each in tied) > _WIDEST_TIE:
        others = [name(each) for each in ranking.leaders if each != best.variant]
        return f"{comes_first}, but the noise is too great to tell it from {listed(others)}."
    if len(ranking.leaders) == len(ranking.standings) > _MOST_TIED_NAMES:
        return f"All {len(ranking.leaders)} tie in geomean over {count(cases, 'case')}: none is surely ahead."
    if best.variant == ranking.baseline:
        second = ranking.standings[1]
        if len(ranking.leaders) > 1 or second.speedup is None or second.cases < cases:
            return f"{sentence}."
        return f"{sentence}: the next, {name(second.variant)}, gets {ratio(second.speedup)}."
    if best.speedup is None:
        return f"{sentence}. The baseline, {baseline}, has no {value[2:]}."
    scope = f", on the {best.cases} where that has {value}" * (best.cases < cases)
    return f"{sentence}: {ratio(best.speedup)} {better} {baseline}{scope}."


def readings(recorded: Iterable[tuple[str, float | None]]) -> list[str]:
    """A sentence with the range of the values in each unit, unless there are none or too many for one."""
    values: dict[str, list[float]] = {}
    for unit, value in recorded:
        if value is not None and math.isfinite(value):
            values.setdefault(unit, []).append(value)

    def span(own: Sequence[float]) -> str:
        ends = (
            f"{end:,.0f}" if math.isclose(end, round(end)) else number(end) for end in (min(own), max(own))
        )
        return " to ".join(dict.fromkeys(ends))

    ranges = "; ".join(f"{span(own)} {unit}" for unit, own in values.items())
    return [f"Over these cases and variants: {ranges}."] if 0 < len(values) <= _MOST_SAID_READINGS else []


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def one_line(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in text)
