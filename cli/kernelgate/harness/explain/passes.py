"""Runs one case on both sides under the observers, in alternating passes."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate.harness.measure import observations
from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.observations import CallGraph, KernelUse, ObservedPlan
from kernelgate.harness.sources.base import BenchmarkSource, Instance, Loaded

_PASS_SECONDS, _MOST_CALLS, _MOST_PASSES = 0.008, 200, 30
# Slower calls get a few in a pass, for a benchmark that takes its inputs in turn.
_FEW_CALLS, _LONGEST_PASS_SECONDS = 2, 0.5
_WARM_UP_SECONDS = 0.5
_KERNELS_COMPILED = 2


@dataclass
class Observations:
    """What was seen of one side. A list has an entry for each pass."""

    graphs: list[CallGraph] = field(default_factory=list)
    usages: list[Mapping[str, float]] = field(default_factory=list)
    launches: list[Mapping[str, KernelUse]] = field(default_factory=list)
    plans: Sequence[ObservedPlan] = ()
    modules: set[Path] = field(default_factory=set)
    registers: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """By kernel."""


def add_passes(
    source: BenchmarkSource, group: Group, seen: Mapping[Instance, Observations], seconds: float
) -> None:
    """In new processes, for about that long once they are loaded. What was seen outlasts a failure."""
    for part in [[each] for each in seen] if group.clash else [list(seen)]:
        with (
            closing(source.loader(secrets.randbits(32), is_observing=True)) as loader,
            loader.load(part) as loaded,
        ):
            for instance, own in loaded.items():
                seen[instance].modules |= observations.code(own, 0).modules
            _take_passes(
                group, {each: (loaded[each], seen[each]) for each in seen if each in loaded}, seconds
            )
            for instance, own in loaded.items():
                _describe_kernels(own, seen[instance], list(seen.values()))


def _take_passes(group: Group, sides: Mapping[Instance, tuple[Loaded, Observations]], seconds: float) -> None:
    profiles = [each for instance, each in group.profiles.items() if instance in sides and each.steady_calls]
    if not profiles or any(loaded.demands.most_calls for loaded, _ in sides.values()):
        # It may bear only one call in a process, so each process gets one observer.
        for loaded, seen in sides.values():
            if len(seen.graphs) <= len(seen.usages):
                seen.graphs.append(observations.call_graph(loaded, 1))
            else:
                seen.usages.append(observations.usage(loaded, 1))
        return
    call_seconds = max(each.call_seconds for each in profiles)
    warm_up = min(max(each.needed_warm_up for each in profiles), int(_WARM_UP_SECONDS / call_seconds))
    few = min(_FEW_CALLS, int(_LONGEST_PASS_SECONDS / call_seconds))
    calls = max(min(math.ceil(_PASS_SECONDS / call_seconds), _MOST_CALLS), few)
    for loaded, _ in sides.values() if warm_up else ():
        loaded.run([warm_up], None, warm_up * call_seconds)
    deadline, order = time.monotonic() + seconds, list(sides.values())
    for number in range(_MOST_PASSES):
        for loaded, seen in order:
            if few > 1:  # The other side has emptied the caches. The count varies, to move through any cycle.
                loaded.run([calls // 3 + 1 + number // 2 % 2], None, 0)
            seen.graphs.append(observations.call_graph(loaded, calls))
            if not number or any(any(other.launches) for _, other in order):
                seen.launches.append(observations.launches(loaded, calls))
            seen.usages.append(observations.usage(loaded, calls))
        order.reverse()
        if time.monotonic() > deadline:
            return


def _describe_kernels(loaded: Loaded, seen: Observations, sides: Sequence[Observations]) -> None:
    """Registers are asked only of the longest kernels, those that differ between the sides first."""
    seen.plans = observations.plans(loaded)
    kernels = seen.launches[-1] if seen.launches else {}
    latest = [each.launches[-1] for each in sides if each.launches]

    def urgency(name: str) -> tuple[bool, float]:
        return all(name in each and each[name].facts == kernels[name].facts for each in latest), -kernels[
            name
        ].seconds

    for name in sorted(kernels, key=urgency)[:_KERNELS_COMPILED]:
        if name not in seen.registers:
            seen.registers[name] = observations.registers(loaded, name)
