"""Gathers what a ranking compares: the values of parameters, or the testbeds that measured a benchmark."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kernelgate.analysis.axes import (
    Axes,
    among_params,
    candidate_name,
    case_label,
    default_axes,
    interleaved_axes,
    named_candidate,
    were_interleaved,
)
from kernelgate.analysis.ranking import Entry, paired_entries
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.samples import Sample
from kernelgate.history.causes import changed_details
from kernelgate.history.results import RECENT_RUNS, ProjectResults
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Conditions, Measurement, Run, Testbed
from kernelgate.store.selection import BenchmarkResults

TESTBED_AXES = Testbed._fields


@dataclass(frozen=True)
class Candidates:
    """One benchmark's entries along some axes, and where they come from."""

    axes: Axes
    """Parameters, or one part of the testbed."""
    entries: Sequence[Entry]
    sources: Sequence[BenchmarkResults]
    """One, unless the axis is a part of the testbed."""
    direction: int
    """-1 when higher values are better."""
    is_paired: bool
    other_versions: Sequence[Run] = ()
    """The runs that were left out, since they measured another version of the benchmark."""
    confounders: Mapping[str, str] = field(default_factory=dict)
    """What differs between the sources besides the axis, and how."""
    unshared_cases: Sequence[str] = ()
    """Those that were left out, since some source did not run them."""

    @property
    def values(self) -> list[str]:
        return list(dict.fromkeys(each.variant for each in self.entries))

    @property
    def is_of_testbeds(self) -> bool:
        return self.axes[0] not in self.sources[0].measurements[0].params

    def named(self, text: str) -> str | None:
        """The value that a user's text names."""
        if self.is_of_testbeds:
            return text if text in self.values else None
        return named_candidate(text, (each.measurement for each in self.entries), self.axes)

    def source_of(self, value: str) -> BenchmarkResults:
        if not self.is_of_testbeds:
            return self.sources[0]
        return next(each for each in self.sources if getattr(each.run.testbed, self.axes[0]) == value)

    def having(self, is_wanted: Callable[[Entry], bool]) -> "Candidates":
        return replace(self, entries=list(filter(is_wanted, self.entries)))


def interleaved(found: BenchmarkResults, axes: Axes, rules: Rules) -> Candidates:
    """For results in which the candidates were measured in turns."""
    direction = rules.direction(found.measurements[0]) or 1
    return Candidates(axes, paired_entries(found.measurements, axes, direction), [found], direction, True)


def usual_axes(found: BenchmarkResults) -> Axes:
    """Those that its run interleaved, and else the default. Empty for a benchmark with no parameter."""
    return interleaved_axes(found.measurements) or default_axes(found.measurements)


def axes_of(results: ProjectResults, found: BenchmarkResults) -> list[str]:
    """Its parameters, and the parts of its testbed that other runs can be held against."""
    parts = [axis for axis in TESTBED_AXES if len(_rivals(results, found.run.conditions, axis)) > 1]
    return list(dict.fromkeys([*found.measurements[0].params, *parts]))


def gather(
    results: ProjectResults,
    found: BenchmarkResults,
    axes: Axes,
    rules: Rules,
    is_wanted: Callable[[Measurement], bool] = lambda each: True,
) -> Candidates:
    """`axes` are parameters, or one part of the testbed. `is_wanted` chooses among other testbeds' cases."""
    first = found.measurements[0]
    direction = rules.direction(first) or 1
    if params := among_params(first.params, axes):
        if were_interleaved(found.measurements, params):
            return interleaved(found, params, rules)
        unpaired = list(_unpaired(results, found, params, direction))
        return Candidates(params, unpaired, [found], direction, False)
    (axis,) = axes
    sources, entries, other_versions = [], list[Entry](), []
    for name, conditions in _rivals(results, found.run.conditions, axis).items():
        if not (there := counterpart(results, found, conditions)):
            continue
        wanted = list(filter(is_wanted, there.measurements))
        if alike := of_the_same_version(found, wanted):
            sources.append(there := replace(there, measurements=alike))
            entries += _unpaired(results, there, axes, direction, name)
        elif wanted:
            other_versions.append(there.run)
    confounders = _confounders([each.run for each in sources], axis)
    tried = Counter(each.case for each in entries)
    unshared = [case for case, times in tried.items() if times < len(sources)]
    if len(unshared) == len(tried):
        unshared = []
    entries = [each for each in entries if each.case not in unshared]
    return Candidates(axes, entries, sources, direction, False, other_versions, confounders, unshared)


def counterpart(
    results: ProjectResults, found: BenchmarkResults, conditions: Conditions
) -> BenchmarkResults | None:
    """The benchmark under other conditions: of the same commit if that was measured, and else the latest."""
    if conditions == found.run.conditions:
        return found
    runs = sorted(results.histories[conditions], key=lambda run: run.commit != found.run.commit)
    return results.latest_of(runs, found.benchmark)


def of_the_same_version(found: BenchmarkResults, others: Sequence[Measurement]) -> list[Measurement]:
    """Less the cases that `found` has in another version. Empty if that leaves no case in common."""
    versions = {each.name: each.version for each in found.measurements}
    kept = [each for each in others if versions.get(each.name, each.version) == each.version]
    return kept if len(kept) == len(others) or any(each.name in versions for each in kept) else []


def _rivals(results: ProjectResults, own: Conditions, axis: str) -> dict[str, Conditions]:
    """For each value of the axis, the conditions that are otherwise most like these."""

    def distance(other: Conditions) -> int:
        ours, theirs = ((*each.testbed, each.procedure.kind) for each in (own, other))
        return sum(a != b for a, b in zip(ours, theirs, strict=True))

    def is_comparable(other: Conditions) -> bool:
        # A device seldom comes without a machine of its own. An environment can, and so it must.
        same_hardware = other.testbed._replace(environment="") == own.testbed._replace(environment="")
        is_alike = other.procedure._replace(kind=own.procedure.kind) == own.procedure
        return is_alike and (same_hardware or axis != "environment")

    rivals: dict[str, Conditions] = {}
    for conditions in sorted(filter(is_comparable, (own, *results.histories)), key=distance):
        if name := getattr(conditions.testbed, axis):
            rivals.setdefault(name, conditions)
    return rivals if getattr(own.testbed, axis) else {}


def _confounders(runs: Sequence[Run], axis: str) -> dict[str, str]:
    found = {}
    for part in ("commit", *TESTBED_AXES):
        values = dict.fromkeys(
            short_hash(run.commit, 7) if part == "commit" else getattr(run.testbed, part) for run in runs
        )
        if part != axis and len(values) > 1:
            found[part] = ", ".join(value or "none" for value in values)
    # Runners that share a name may still be other hardware, and an environment may hold other packages.
    implied = {"driver"} if axis == "device" or "device" in found else set()
    for run in runs[1:]:
        for cause, how in changed_details(runs[0], run).items():
            if cause != axis and cause not in implied:
                found.setdefault(cause, how)
    return found


def _unpaired(
    results: ProjectResults, found: BenchmarkResults, axes: Axes, direction: int, name: str | None = None
) -> Iterator[Entry]:
    """The runs before tell each value's noise. `name` is the value of an axis that is no parameter."""
    runs = results.histories.get(found.run.conditions, [])
    start = next((at + 1 for at, run in enumerate(runs) if run.uid == found.run.uid), len(runs))
    earlier = results.values(runs[start : start + RECENT_RUNS][::-1], found.measurements)
    earlier = np.where(earlier > 0, earlier, np.nan)[:, np.isfinite(earlier).any(axis=0)]
    for values, each in zip(earlier, found.measurements, strict=True):
        sample = None
        if each.value and 0 < min(each.round_values) <= max(each.round_values) < np.inf:
            costs = (np.append(values, each.value) ** direction).tolist()
            sample = Sample(costs[-1], costs, is_paired=False)
        yield Entry(case_label(each, axes), name or candidate_name(each.params, axes), each, sample)
