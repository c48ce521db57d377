"""The one runner that every command measures with: a pilot for each group, then rounds in fresh processes."""

import math
import random
import re
import time
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from kernelgate.harness.measure.allowance import Allowance
from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.profiling import add_profiles
from kernelgate.harness.measure.protocol import ONE_CALL, Effort, Horizon, further_warm_ups, schedule_for
from kernelgate.harness.measure.round import InStep, take_turns
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loaded, Loader
from kernelgate.store.records import Method

_ROUNDS_FOR_AN_INTERVAL = 3
# Two processes that want one file, port or lock may collide only now and then.
_CONTENTION = re.compile(
    r"\[Errno \d+\]|EOFError|UnpicklingError|\block(ed)?\b|timed out|timeout", re.IGNORECASE
)


class Runner:
    """Measures the groups of one run, or of one paired comparison."""

    def __init__(self, source: BenchmarkSource, effort: Effort, groups: Sequence[Group], seed: int) -> None:
        """`groups` are all that it may be asked to measure. They share the time for pilots."""
        self._source, self._rng = source, random.Random(seed)
        timed = [each for group in groups for each in group.live if each.case.is_repeated]
        self._horizon = Horizon(sum(map(effort.judges, timed)), effort)
        self.effort = replace(effort, lump_seconds=max(effort.lump_seconds, 4 * self._horizon.least))
        self._allowance = Allowance(groups, effort)
        self.seconds = 0.0
        """Spent on measuring, which leaves out the source's preparations and attempts that failed."""

    def measure(
        self, groups: Sequence[Group], rounds: int, on_round: Callable[[Group], None]
    ) -> Generator[Group, None, None]:
        """Gives each group that many rounds, or more if a case declares so, and yields it as it ends.

        At a Ctrl-C, it first yields the groups under way that have enough rounds for an interval.
        """
        for batch in self.batches(groups):
            left = {
                group: max(rounds, *(each.case.least_rounds for each in group.outcomes)) for group in batch
            }
            try:
                while left:
                    for group in self.play_round(list(left)):
                        left[group] -= 1
                        on_round(group)
                        if not left[group]:
                            del left[group]
                            yield group
            except KeyboardInterrupt:
                yield from (group for group in left if group.rounds >= _ROUNDS_FOR_AN_INTERVAL)
                raise

    def batches(self, groups: Sequence[Group]) -> list[Sequence[Group]]:
        size = self.effort.groups_a_round
        return [groups[first : first + size] for first in range(0, len(groups), size)]

    def shuffled(self, groups: Sequence[Group]) -> list[Group]:
        """In random order, but a suite's groups together, so that its geomean is soon known."""
        order = self._rng.sample(groups, len(groups))
        places = {group.case.suite: at for at, group in enumerate(order)}
        return sorted(order, key=lambda group: places[group.case.suite])

    def play_round(
        self, groups: Sequence[Group], names: Collection[str] | None = None, budget: float = math.inf
    ) -> Generator[Group, None, None]:
        """Adds a round to each group's cases, or to the named ones, until the budget is spent.

        It yields each group as its round ends, and starts the workers once for them all.
        """
        with closing(self._source.loader(self._rng.getrandbits(32))) as loader:
            self._allowance.start_workers(len(groups))
            for group in groups:
                if self.seconds >= budget:
                    return
                self.play(group, names, loader)
                yield group

    def play(self, group: Group, names: Collection[str] | None, loader: Loader) -> None:
        """Adds a round in the loader's processes. A search keeps those from one round to the next."""
        while playing := [each for each in self._prepared(group) if names is None or each.case.name in names]:
            started = time.monotonic()
            try:
                self._pilot(group, playing, loader)
                playing = [each for each in playing if each not in group.twins]
                piloted = time.monotonic()
                for step in self._round(group, playing, loader):
                    _record(group, step)
            except DropoutError as error:
                self._recover(group, playing, error, loader)
            else:
                group.seconds = time.monotonic() - piloted
                self.seconds += time.monotonic() - started
                if group.clash and not group.is_clash_confirmed:
                    self._confirm_clash(group, group.clash, playing, loader)
                return

    def _confirm_clash(
        self, group: Group, error: DropoutError, playing: Sequence[Instance], loader: Loader
    ) -> None:
        """What works alone may just fail now and then. A clash must recur beside the others."""
        group.is_clash_confirmed = True
        if error.status != "failed" or _CONTENTION.search(error.reason):
            return
        group.clash = None
        loader.close()
        try:
            self._round(group, playing, loader)
        except DropoutError:
            group.clash = error
            loader.close()
        else:
            group.is_clash_confirmed = False
            group.drop(error)

    def _prepared(self, group: Group) -> list[Instance]:
        for instance in group.live:
            try:
                self._source.prepare(instance)
            except DropoutError as error:
                group.drop(error)
        return group.live

    def _recover(
        self, group: Group, playing: Sequence[Instance], error: DropoutError, loader: Loader
    ) -> None:
        if error.status == "failed":
            loader.close()  # It may have corrupted a process that others share.
        may_clash = _process_count(playing) > 1 and not error.is_own
        if may_clash and not _runs_apart(group, playing):
            group.clash = error  # They may all want one port or file, or it may not bear a pause.
            return
        if error.status == "failed" and not group.rounds and self._source.fall_back(error.instance.case):
            group.clash = None
            group.profiles.clear()
            return
        group.drop(error)
        if group.clash and group.clash.instance not in group.live:
            group.clash = None

    def _loading(
        self,
        group: Group,
        instances: Sequence[Instance],
        loader: Loader,
        work: Callable[[Mapping[Instance, Loaded]], None],
    ) -> None:
        """Does the work on all the instances together, or on each alone."""
        order = self._rng.sample(instances, len(instances))
        for part in [[each] for each in order] if _runs_apart(group, instances) else [order]:
            if group.clash:
                loader.close()
            started = time.monotonic()
            with loader.load(part) as loaded:
                self._allowance.add_load(time.monotonic() - started)
                work(loaded)

    def _pilot(self, group: Group, playing: Sequence[Instance], loader: Loader) -> None:
        piloted = [each for each in playing if each.case.metric != "tracked" or each.case.is_repeated]
        if not group.profiles.keys() >= set(piloted):
            self._loading(group, piloted, loader, partial(self._profile, group))

    def _profile(self, group: Group, loaded: Mapping[Instance, Loaded]) -> None:
        group.find_twins(loaded)
        unlike = {each: own for each, own in loaded.items() if each not in group.twins}
        add_profiles(group.profiles, unlike, self.effort, self._horizon)

    def _round(self, group: Group, playing: Sequence[Instance], loader: Loader) -> list[InStep]:
        steps = [self._in_step(group, each) for each in _making_the_same_calls(group, playing)]

        def play(loaded: Mapping[Instance, Loaded]) -> None:
            allowance = self._allowance.seconds(group.case.suite, len(steps))
            parts = [step.part(loaded) for step in steps]
            parts = [part for part in parts if part.call_seconds]
            take_turns(loaded, parts, self._rng, allowance=allowance, settles=self.effort.settles)
            done.extend(parts)

        done: list[InStep] = []
        self._loading(group, playing, loader, play)
        return done

    def _in_step(self, group: Group, instances: Sequence[Instance]) -> InStep:
        if not instances[0].case.is_repeated:
            return InStep(ONE_CALL, dict.fromkeys(instances, 0))
        profiles = {each: group.profiles[each] for each in instances}
        schedule = schedule_for(list(profiles.values()), self.effort)
        if not self.effort.judges(instances[0]):
            schedule = replace(schedule, least_turns=1, most_turns=1)
        call_seconds = {each: own.call_seconds if own.steady_calls else 0 for each, own in profiles.items()}
        further = dict(zip(profiles, further_warm_ups(list(profiles.values()), schedule), strict=True))
        return InStep(schedule, call_seconds, self._rng.getrandbits(32), further)


def _process_count(instances: Sequence[Instance]) -> int:
    return len({each.side if each.case.shares_process else each for each in instances})


def _runs_apart(group: Group, instances: Sequence[Instance]) -> bool:
    """Instances that each give one value from a process of their own have no turns to take."""
    return bool(group.clash) or not any(
        each.case.is_repeated or each.case.shares_process for each in instances
    )


def _making_the_same_calls(group: Group, playing: Sequence[Instance]) -> list[list[Instance]]:
    """A case's sides always do. A benchmark's variants do if one of them never became steady."""
    unsteady = {each.case.benchmark for each, profile in group.profiles.items() if not profile.is_steady}
    found: dict[str, list[Instance]] = {}
    for each in playing:
        key = each.case.benchmark if each.case.benchmark in unsteady else each.case.name
        found.setdefault(key, []).append(each)
    return list(found.values())


def _record(group: Group, step: InStep) -> None:
    schedule, kept = step.schedule, step.kept()
    for instance, batches in step.timed.items():
        outcome = group.outcomes[instance]
        outcome.rounds.append([each.total / each.calls for each in kept[instance]])
        outcome.method = Method(group.uid)
        if instance.case.is_repeated:
            profile = group.profiles[instance]
            profiles = [group.profiles[each] for each in step.timed]
            is_counted = any(each.demands.most_calls for each in profiles)
            is_steady = None if is_counted else all(each.is_steady for each in profiles)
            runs = profile.demands.repetitions
            warm_up = schedule.warm_up + step.further_warm_ups[instance]
            outcome.method = Method(group.uid, warm_up * runs, schedule.calls * runs, is_steady)
            if schedule.period:  # Otherwise every round must make the same calls.
                profile.rounds.append(batches)
                profile.led_turns += zip(step.lead_ins[instance], batches[1:], strict=False)
