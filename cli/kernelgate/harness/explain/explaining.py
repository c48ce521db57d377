"""Explains a comparison's worst cases, within a limit of time. Nothing here changes a verdict."""

import signal
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from kernelgate.analysis.verdict import Judgement
from kernelgate.harness.explain.causes import Explainer
from kernelgate.harness.explain.passes import Observations, add_passes
from kernelgate.harness.measure.group import Group
from kernelgate.harness.reach.differences import Differences, Inspected, Sides, find_differences
from kernelgate.harness.reach.tracing import files_of, watch_side
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError
from kernelgate.store.explanations import Amounts, Explanation

SECONDS = 13.0
"""For all of a command's explanations. Ending a pair of workers that hang takes up to 6 s more."""

_MOST_CASES, _MOST_LOADS, _ENOUGH_PASSES = 3, 6, 50
_LOAD_SECONDS = 1.2


class _OutOfTime(BaseException):
    """It passes every handler, as a KeyboardInterrupt does."""


def explain(
    source: BenchmarkSource,
    groups: Sequence[Group],
    judgement: Judgement,
    names: Collection[str],
    sides: Sides,
    project: str,
    seconds: float,
    differences: Differences | None = None,
) -> list[Explanation]:
    """Of the worst of the named cases. A failure, the limit or a Ctrl-C ends it with what it has."""
    found: list[Explanation] = []
    explainer: Explainer | None = None
    deadline, needed = time.monotonic() + seconds, 0.0
    for group, start in _worst(groups, judgement, names):
        is_repeating = len(found) > 1 and found[0].causes[:1] == found[1].causes[:1]
        if is_repeating or (found and time.monotonic() + needed > deadline):
            break
        found.append(start)
        started = time.monotonic()
        try:
            with _alarm_at(deadline):
                differences = differences or find_differences(*sides)
                explainer = explainer or Explainer(sides, differences, project)
                for each in _explanations(source, group, start, explainer, sides[1], differences, deadline):
                    found[-1] = each
        except (_OutOfTime, KeyboardInterrupt) as error:
            why = "the time for explaining ran out" if isinstance(error, _OutOfTime) else "it was interrupted"
            found[-1] = replace(found[-1], failure=why)
            break
        except Exception as error:
            why = error.reason if isinstance(error, DropoutError) else f"{type(error).__name__}: {error}"
            found[-1] = replace(found[-1], failure=why)
        needed = 1.5 * (time.monotonic() - started)
    return found


def _explanations(
    source: BenchmarkSource,
    group: Group,
    start: Explanation,
    explainer: Explainer,
    head: Inspected,
    differences: Differences,
    deadline: float,
) -> Iterator[Explanation]:
    """Each rests on more passes than the last. A time is observed in place of the readings beside it."""
    timed = [each for each in group.live if each.case.metric == "time"]
    instances = timed or [each for each in group.live if each.case.name == start.case]
    seen = {each: Observations() for each in sorted(instances, key=lambda each: each.side.name)}
    opened: set[Path] = set()
    for instance in seen:
        source.prepare(instance)
    with ExitStack() as stack:
        watch = None
        with suppress(OSError):  # The modules that it loads are known without.
            watch = stack.enter_context(closing(watch_side(head, files_of(head, differences))))
        for load in range(_MOST_LOADS):
            started = time.monotonic()
            add_passes(source, group, seen, _LOAD_SECONDS)
            if watch and not load:  # Explaining opens files too.
                with suppress(OSError):
                    opened = watch.take()
            yield (found := explainer.explain(start, list(seen.values()), opened))
            observed = min(len(each.usages) for each in seen.values())
            is_strong = any(each.kind in ("kernel", "function") for each in found.causes)
            is_enough = observed and (is_strong or observed > _ENOUGH_PASSES)
            if is_enough or time.monotonic() + 1.5 * (time.monotonic() - started) > deadline:
                return


def _worst(
    groups: Sequence[Group], judgement: Judgement, names: Collection[str]
) -> list[tuple[Group, Explanation]]:
    """One case of each group, with what the gate measured of the group. A noisy ratio counts for less."""
    checks = {each.name: each for each in judgement.overall("case")}
    cases = {each.name: each for each in judgement.cases}
    group_of = {each.case.name: group for group in groups for each in group.live}

    def least(name: str) -> float:
        estimate = checks[name].estimate
        return estimate.mean - min(estimate.standard_error, abs(estimate.mean))

    def measured(group: Group, metric: str) -> Amounts | None:
        for name in (each.case.name for each in group.live if each.case.metric == metric):
            base, head = cases[name].base, cases[name].head
            if name in checks and base and base.value and head and head.value:
                return Amounts(base.value, head.value)
        return None

    found: dict[Group, Explanation] = {}
    for name in sorted(
        (each for each in names if each in checks and least(each) > 0), key=least, reverse=True
    ):
        if (group := group_of.get(name)) and group not in found:
            found[group] = Explanation(
                case=name, call_seconds=measured(group, "time"), device_seconds=measured(group, "device")
            )
    return list(found.items())[:_MOST_CASES]


@contextmanager
def _alarm_at(deadline: float) -> Iterator[None]:
    def ring(*signalled: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
