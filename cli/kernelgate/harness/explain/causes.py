"""Makes an explanation of what was observed, and puts its findings in the order of their strength."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path

from kernelgate.analysis.growth import amounts, sure_growth
from kernelgate.harness.builds.sides import differing_packages
from kernelgate.harness.explain.functions import DifferentialProfile
from kernelgate.harness.explain.graphs import Profiles
from kernelgate.harness.explain.kernels import kernel_findings, plan_differences
from kernelgate.harness.explain.passes import Observations
from kernelgate.harness.reach.differences import Differences, FilePair, Inspected, Sides
from kernelgate.harness.reach.edits import PythonEdits
from kernelgate.store.explanations import Amounts, Cause, CauseKind, Explanation, Fact, KernelFinding

# A function or a kernel is a cause if it has this share of the slowdown.
_CAUSE_SHARE = 0.25
_MOST_OF_A_KIND = 2
_LONGEST_SHARE = 0.75
# A counter has moved if it grew by this factor, and by enough to cost this share of the slowdown.
_COUNTER_FACTOR, _COUNTER_SHARE = 1.2, 0.05
# Rough and rather high costs, in seconds, of one more of each. They only keep trifles out of a report.
_COUNTER_COSTS = {
    "page_faults": 2e-6,
    "context_switches": 2e-5,
    "collections": 1e-3,
    "other_threads_seconds": 0.2,
    "children_seconds": 0.2,
}
_PEAK_FACTOR, _PEAK_BYTES = 1.05, 4e6


class Explainer:
    """Turns the observations of one comparison's cases into explanations."""

    def __init__(self, sides: Sides, differences: Differences, project: str) -> None:
        self._sides, self._differences = sides, differences
        self._edits = PythonEdits(differences, sides[1])
        self._versions = differing_packages(sides[0].prepared, sides[1].prepared, project)
        self._dependency_of = {file: name for side in sides for file, name in _files_of(self._versions, side)}

    def explain(
        self, start: Explanation, seen: Sequence[Observations], opened: Collection[Path]
    ) -> Explanation:
        """`start` has what the gate measured. `opened` are the head's files that were opened."""
        base, head = seen
        slowdown = max(start.call_seconds.growth, 0) if start.call_seconds else math.inf
        slowdown = max(slowdown, start.device_seconds.growth if start.device_seconds else 0) or math.inf
        read = {*opened, *head.modules, *base.modules}
        loaded = {"python", *(self._dependency_of.get(each) for each in read)}
        files = dict(self._own_files_among(read))
        kernels = kernel_findings(base, head, slowdown)
        on_device = Amounts(
            sum(each.seconds.base for each in kernels), sum(each.seconds.head for each in kernels)
        )
        counters = dict(_moved_counters(base.usages, head.usages, slowdown))
        if kernels:
            counters.pop("other_threads_seconds", None)  # A CPU device's kernels run on them.
        found = replace(
            start,
            device_seconds=start.device_seconds or (on_device if kernels else None),
            kernels=kernels,
            plan=plan_differences(base.plans, head.plans),
            counters=counters,
            dependencies=[Fact(name, *both) for name, both in self._versions.items() if name in loaded],
            files=list(files),
        )
        if passes := min(len(base.graphs), len(head.graphs)):
            before, after = (self._profiles(at, own, passes) for at, own in enumerate(seen))
            edit_at = partial(self._edits.edit_at, constants=self._edits.constants_in(head.modules))
            profile = DifferentialProfile(before, after, edit_at, self._dependency_of)
            found = replace(found, functions=profile.findings(slowdown), flame=profile.flame())
        # Edited Python shows in the profile, and an edited kernel in its launches.
        seen_otherwise = (".py", ".cl") if kernels else ".py"
        inputs = [name for name, pair in files.items() if not (pair.head and name.endswith(seen_otherwise))]
        imports = [name for name, (_, path) in files.items() if path and self._edits.has_edited_effects(path)]
        return replace(found, causes=_causes(found, slowdown, inputs, imports))

    def _own_files_among(self, read: Collection[Path]) -> Iterator[tuple[str, FilePair]]:
        """The differing ones that are no dependency's, by their names in a report."""
        for pair in self._differences.files.values():
            side, path = (self._sides[1], pair.head) if pair.head else (self._sides[0], pair.base)
            is_read = path and path in read and path.is_file() and path not in self._dependency_of
            if path and is_read and not path.parent.name.endswith(".dist-info"):
                yield side.shown(path), pair

    def _profiles(self, at: int, seen: Observations, passes: int) -> Profiles:
        side = self._sides[at]
        differing = [path for pair in self._differences.files.values() if (path := pair[at])]
        return Profiles(side, seen.graphs[:passes], [*side.project, side.suite, *differing])


def _causes(
    found: Explanation, slowdown: float, inputs: Sequence[str], imports: Sequence[str]
) -> list[Cause]:
    """First what ties the lost time to the change, then what differs, and last where the time went."""

    def some(kind: CauseKind, names: Iterable[str]) -> list[Cause]:
        return [Cause(kind, name) for name in itertools.islice(names, _MOST_OF_A_KIND)]

    least = _CAUSE_SHARE * slowdown
    slower = [each for each in found.kernels if each.has_grown and each.seconds.growth >= least]
    is_on_device = bool(found.device_seconds and found.device_seconds.growth >= slowdown / 2)
    # The gate has measured the device for longer than the passes, which may be too noisy to show it again.
    longest = filter(
        partial(_is_changed_and_longest, kernels=found.kernels), found.kernels if is_on_device else ()
    )
    kernels = [*slower, *filter(_is_launched_more, found.kernels), *(() if slower else longest)]
    functions = [each for each in found.functions if each.added_seconds >= least]
    if slower or is_on_device:
        functions = [each for each in functions if each.is_edited]  # Any other only waits for the device.
    tied = [each for each in functions if each.is_edited or each.edited_constants or each.dependency]
    on_device = some("plan", [each.name for each in found.plan[:1]]) + some(
        "kernel", (each.name for each in kernels)
    )
    on_host = some("function", (each.label for each in tied))
    is_mostly_host = bool(tied) and tied[0].added_seconds > 2 * sum(each.seconds.growth for each in slower)
    causes = [
        *(on_host + on_device if is_mostly_host else on_device + on_host),
        *some("dependency", (each.name for each in found.dependencies)),
        *some("file", inputs),
        *some("function", (each.label for each in functions if each.edited_caller)),
        *some("import", () if on_host or on_device else imports),
        *(Cause("counter", name) for name in found.counters),
        *some("function", () if on_host else (each.label for each in functions)),
    ]
    return list(dict.fromkeys(causes))


def _is_changed_and_longest(kernel: KernelFinding, kernels: Sequence[KernelFinding]) -> bool:
    is_changed = any(each.base != each.head for each in kernel.facts)
    return is_changed and kernel.seconds.head > _LONGEST_SHARE * sum(each.seconds.head for each in kernels)


def _is_launched_more(kernel: KernelFinding) -> bool:
    return kernel.launches.head > kernel.launches.base * _COUNTER_FACTOR


def _moved_counters(
    base: Sequence[Mapping[str, float]], head: Sequence[Mapping[str, float]], slowdown: float
) -> Iterator[tuple[str, Amounts]]:
    if not (passes := min(len(base), len(head))):
        return
    for name, cost in _COUNTER_COSTS.items():
        before, after = ([each[name] for each in side[:passes]] for side in (base, head))
        least = _COUNTER_SHARE * slowdown / cost
        grown = sure_growth(before, after, max(least, max(before)))
        if grown and grown.head > grown.base * _COUNTER_FACTOR and grown.growth >= least:
            yield name, grown
    peak = amounts(*([max(each["peak_bytes"] for each in side[:passes])] for side in (base, head)))
    if peak.head > peak.base * _PEAK_FACTOR and peak.growth > _PEAK_BYTES:
        yield "peak_bytes", peak


def _files_of(names: Collection[str], side: Inspected) -> Iterator[tuple[Path, str]]:
    for folder in side.import_path if names else ():
        for each in metadata.distributions(path=[str(folder)]):
            if (name := str(each.name).lower()) in names:
                yield from ((folder / file, name) for file in each.files or ())
