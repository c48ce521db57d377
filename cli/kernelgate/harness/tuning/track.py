"""Races configurations against each other, and stores every trial."""

import itertools
import random
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from kernelgate.harness.measure.group import Group
from kernelgate.harness.measure.protocol import Effort
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import BenchmarkSource, DropoutError, Instance, Loader, Side, Topic
from kernelgate.harness.tuning.qualifying import Qualifier
from kernelgate.harness.tuning.race import Length, race
from kernelgate.harness.tuning.spares import Spares
from kernelgate.harness.tuning.subjects import Shape, Subject
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import NOT_REACHED, Measurement, Run
from kernelgate.store.trials import Stage, Trial
from kernelgate.store.writing import Writer

# The configurations share one process, which is never paused, so its threads need no long turns.
_FRESH = Effort(
    turn_seconds=0.004,
    background_turn_seconds=0.006,
    least_turns=10,
    most_turns=10,
    pilot_seconds=0,
    least_horizon=0.03,
    spare_seconds=0,
    lump_seconds=0.1,
    checks_pauses=False,
)
# Longer pilots see longer warm-ups, but may take a change of load for one, which every round then repeats.
_PILOTS_SHARE, _MOST_PILOT_SECONDS = 0.04, 1
# A winner is often slower on some probe, so a long wait for that shape's twins would leave it no range.
_QUICK_PLANNING_SECONDS = 0.5

CALLS_FOR_FRESH_ROUNDS = 20
"""About the calls of a slow instance in its checks, its pilot and the fewest fresh rounds."""


class Track:
    """Where a search measures. Each fresh round has a new process, and the other steps use the latest."""

    def __init__(
        self,
        source: BenchmarkSource,
        side: Side,
        writer: Writer,
        run: Run,
        on_step: Callable[[str], None],
    ) -> None:
        self.side, self.rng = side, random.Random(run.seed)
        self._source, self._writer, self._run, self._on_step = source, writer, run, on_step
        self._numbers = itertools.count(1)
        self.loader: Loader = source.loader(self.rng.getrandbits(32))
        self.trials: list[Trial] = []
        self.round_seconds = 0.0
        """What another round of the latest fresh ones should take."""
        self.first_round_seconds = 0.0
        """What the first of those took, with the start of its processes, its builds and its pilots."""

    def close(self) -> None:
        self.loader.close()

    def group(
        self, subject: Subject, names: Iterable[str], sizes: Sequence[int] = (), side: Side | None = None
    ) -> Group:
        return Group(subject.instance(name, side or self.side, sizes) for name in dict.fromkeys(names))

    def qualifier(self, subject: Subject) -> Qualifier:
        return Qualifier(self._source, self.loader, subject.case.facts.footprint or 1, self.rng)

    def race(self, group: Group, length: Length) -> None:
        race(group, [(self.loader, group.live)], length, self.rng)

    def play_fresh(
        self, groups: Callable[[int], Collection[Group]], deadline: float, leeway: Sequence[float] = ()
    ) -> None:
        """Adds rounds to the groups that the function gives for each count of rounds played.

        It starts none that should pass the deadline, and cuts short one that does. Each of the first may pass
        it by its `leeway`, and is played whole.
        """
        opened = time.monotonic()
        pilots = min(_PILOTS_SHARE * (deadline - opened), _MOST_PILOT_SECONDS)
        effort = replace(_FRESH, pilot_seconds=pilots)
        self.round_seconds = playing_seconds = 0.0
        if not (first := list(groups(0))):
            return
        runner = Runner(self._source, effort, first, self.rng.getrandbits(32))
        footprint = max(each.case.facts.footprint or 1 for each in first)
        bare = _bare(first[0], next(iter(first[0].outcomes)).side)
        with closing(Spares(self._source, bare, footprint, self.rng)) as spares:
            for played, grace in enumerate(itertools.chain(leeway, itertools.repeat(0))):
                playing = [each for each in groups(played) if each.live]
                if not playing or time.monotonic() + spares.next_seconds + playing_seconds > deadline + grace:
                    return
                self.close()
                self.loader, started = spares.take(), time.monotonic()
                for group in playing:
                    runner.play(group, None, self.loader)
                    self._on_step(_label(group))
                    if not played:
                        self.first_round_seconds = time.monotonic() - opened
                    if not grace and time.monotonic() > deadline:
                        return
                # The first round has the pilots too.
                playing_seconds = (time.monotonic() - started) / (1 if played else 2)
                self.round_seconds = playing_seconds + spares.mean_seconds

    def shape_of(self, subject: Subject, group: Group, *, has_slower: bool = False) -> Shape:
        """To find the twins it plans every configuration, which only a loss is worth."""
        is_quick = subject.planning_seconds < _QUICK_PLANNING_SECONDS
        with_twins = has_failures(group) or (has_slower and is_quick)
        topics: Sequence[Topic] = ("space", "key") if with_twins else ("key",)
        instance = _bare(group, self.side)
        for topic in topics:
            try:
                with self.loader.load([instance]) as loaded:
                    found = loaded[instance].describe(topic)
            except DropoutError:
                self.loader.close()
            else:
                return Shape(found) if topic == "key" else Shape(found["key"], found["twins"])
        return Shape()

    def stays_right(self, group: Group, configuration: str) -> bool:
        """Through many checked calls. If not, it drops out of the group."""
        return self._passes(group, configuration, "soundness")

    def _passes(self, group: Group, configuration: str, *topics: Topic) -> bool:
        """Its setup checks one call."""
        (named,) = (each for each in group.outcomes if each.case.variant == configuration)
        instance = group.twins.get(named, named)
        try:
            with self.loader.load([instance]) as loaded:
                for topic in topics:
                    loaded[instance].describe(topic)
        except DropoutError as error:
            self.loader.close()
            group.drop(error)
        return instance in group.live

    def store(
        self, subject: Subject, stage: Stage, measurements: Iterable[Measurement], shape: Shape
    ) -> list[Trial]:
        """Leaves out those that an interruption kept from a first round."""
        number, count = next(self._numbers), len(subject.candidates) + len(subject.faults)
        trials = []
        for each in measurements:
            twins = shape.twins_of(each.params["variant"])
            trials += (
                [Trial.of(each, stage, number, count, twins, shape.key)] if each.reason != NOT_REACHED else []
            )
        self._writer.save(self._run, [each.measurement for each in trials])
        self.trials += trials
        self._on_step(" ".join(subject.name))
        return trials

    def store_failures(self, subject: Subject, stage: Stage, group: Group) -> None:
        """Those of a group that a Ctrl-C cut short."""
        if has_failures(group):
            self.end_cut_short(group)
            failures = [each for each in group.measurements() if each.status == "failed"]
            shape = subject.shape if stage is Stage.FINAL else self.shape_of(subject, group)
            self.store(subject, stage, failures, shape)

    def end_cut_short(self, group: Group) -> None:
        """A wrong result bars nothing where the built-in choice fails too, and that may be unchecked yet."""
        self.close()  # Its process may be amid a call.
        if has_failures(group) and by_configuration(group)[UNTUNED].reason == NOT_REACHED:
            self._passes(group, UNTUNED)


def has_failures(group: Group) -> bool:
    return any(each.status == "failed" for each in group.outcomes.values())


def by_configuration(group: Group) -> Mapping[str, Measurement]:
    return {each.params["variant"]: each for each in group.measurements()}


def _bare(group: Group, side: Side) -> Instance:
    """With no variant, its case can be described even where every configuration fails."""
    return Instance(group.case.with_params(variant=""), side)


def _label(group: Group) -> str:
    return f"{group.case.suite} {group.case.params['case']}"
