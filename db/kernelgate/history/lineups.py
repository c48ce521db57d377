"""Makes a benchmark's results ready to rank, by a parameter or by where they were measured."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelgate.analysis.naming import params_label
from kernelgate.analysis.ratios import Rounds, Unturned
from kernelgate.analysis.rules import Rules
from kernelgate.history.ledger import RECENT_RUNS, Ledger, Setting, setting_of
from kernelgate.store.records import Measurement
from kernelgate.store.selection import BenchmarkResults

PLACE_AXES = ("machine", "device", "environment")


@dataclass(frozen=True)
class Entrant:
    params: Mapping[str, Any]
    facts: Mapping[str, Any]
    suite: str
    status: str
    reason: str | None
    value: float | None
    round_values: Rounds
    """Lower is better, so these are inverted for a metric of which more is better."""


@dataclass(frozen=True)
class Lineup:
    entrants: Sequence[Entrant]
    sources: Sequence[BenchmarkResults]
    took_turns: bool


def axes_of(ledger: Ledger, results: BenchmarkResults) -> list[str]:
    """Its parameters, and the parts of its place in which other runs differ."""
    places = [axis for axis in PLACE_AXES if len(_rivals(ledger, setting_of(results.run), axis)) > 1]
    return list(dict.fromkeys([*results.measurements[0].params, *places]))


def line_up(
    ledger: Ledger,
    results: BenchmarkResults,
    axis: str,
    rules: Rules,
    is_wanted: Callable[[Measurement], bool] = lambda each: True,
) -> Lineup:
    """`is_wanted` chooses among the results of other places."""
    first = results.measurements[0]
    if axis in first.params:
        took_turns = _were_interleaved(results.measurements, axis)
        return Lineup(list(_entrants(ledger, results, rules, {}, took_turns)), [results], took_turns)
    sources = {
        name: replace(found, measurements=list(filter(is_wanted, found.measurements)))
        for name, setting in _rivals(ledger, setting_of(results.run), axis).items()
        if (found := alike(ledger, results, setting)) and found.measurements[0].version == first.version
    }
    entrants = [
        each
        for name, found in sources.items()
        for each in _entrants(ledger, found, rules, {axis: name}, False)
    ]
    return Lineup(entrants, list(sources.values()), took_turns=False)


def _were_interleaved(measurements: Sequence[Measurement], axis: str) -> bool:
    """Whether, in every case, the values of the axis were measured in one interleaved group."""
    groups: dict[str, set[str | None]] = defaultdict(set)
    for each in measurements:
        if each.status == "ok":
            others = {name: value for name, value in each.params.items() if name != axis}
            groups[params_label(others)].add(each.method.group_uid)
    return all(len(uids) == 1 and None not in uids for uids in groups.values())


def alike(ledger: Ledger, results: BenchmarkResults, setting: Setting) -> BenchmarkResults | None:
    """The benchmark in another setting: of the same commit if it was measured there, else the latest."""
    if setting == setting_of(results.run):
        return results
    runs = sorted(ledger.settings[setting], key=lambda run: run.commit != results.run.commit)
    return ledger.latest(runs, results.benchmark)


def _rivals(ledger: Ledger, own: Setting, axis: str) -> dict[str, Setting]:
    """For each value of the axis, the setting that is otherwise most like this one."""

    def distance(other: Setting) -> int:
        return sum(a != b for a, b in zip((*own.place, own.kind), (*other.place, other.kind), strict=True))

    rivals: dict[str, Setting] = {}
    for setting in sorted((own, *ledger.settings), key=distance):
        if (setting.tier, setting.protocol) == (own.tier, own.protocol) and (
            name := getattr(setting.place, axis)
        ):
            rivals.setdefault(name, setting)
    return rivals if getattr(own.place, axis) else {}


def _entrants(
    ledger: Ledger, results: BenchmarkResults, rules: Rules, place: Mapping[str, str], took_turns: bool
) -> Iterator[Entrant]:
    measurements = results.measurements
    if not took_turns:
        runs = ledger.settings.get(setting_of(results.run), [])
        start = next((at + 1 for at, run in enumerate(runs) if run.uid == results.run.uid), len(runs))
        earlier = ledger.values(runs[start : start + RECENT_RUNS][::-1], measurements)
        earlier = np.where(earlier > 0, earlier, np.nan)[:, np.isfinite(earlier).any(axis=0)]
    for at, each in enumerate(measurements):
        power = rules.direction(each) or 1
        rounds: Rounds = []
        if each.value and 0 < min(each.round_values) <= max(each.round_values) < np.inf:
            rounds = (
                [value**power for value in each.round_values]
                if took_turns
                else Unturned((np.append(earlier[at], each.value) ** power).tolist())
            )
        yield Entrant(
            {**each.params, **place}, each.facts, each.suite, each.status, each.reason, each.value, rounds
        )
