"""How loaded instances take their turns within a round."""

import math
import random
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernelgate.harness.measure.interference import undisturbed_turns
from kernelgate.harness.measure.protocol import Schedule, duration
from kernelgate.harness.sources.base import Batch, Instance, Loaded

# More turns would not show, since a process's own luck moves a round's ratio by about as much.
_PRECISE_ERROR = 0.007
_TURNS_FOR_A_SPREAD = 5
# One stall in a few short turns would outweigh many rounds, so a round this unsure may go on for this long.
_WILD_ERROR, _WILD_SECONDS = 0.15, 0.5
_LEAST_KEPT_TURNS = 2


@dataclass
class InStep:
    """Instances that make the same calls: a case's base and head, or one variant."""

    schedule: Schedule
    call_seconds: Mapping[Instance, float]
    """The instances, each with what its calls are expected to take."""
    seed: int = 0
    """Decides the counts of calls."""
    further_warm_ups: Mapping[Instance, int] = field(default_factory=dict)
    timed: dict[Instance, list[Batch]] = field(default_factory=dict)
    """A batch for each turn."""
    lead_ins: dict[Instance, list[Batch]] = field(default_factory=dict)
    """A batch for each turn after the first, if the schedule has lead-ins."""
    seconds: float = 0
    warm_up_seconds: float = 0

    @property
    def turns(self) -> int:
        return min(map(len, self.timed.values()), default=0)

    def part(self, instances: Collection[Instance]) -> "InStep":
        """For those that are loaded. Sides that run apart cannot agree when to stop, so that is fixed."""
        call_seconds = {each: seconds for each, seconds in self.call_seconds.items() if each in instances}
        fixed = replace(self.schedule, most_turns=self.schedule.least_turns)
        schedule = self.schedule if call_seconds == self.call_seconds else fixed
        return InStep(schedule, call_seconds, self.seed, self.further_warm_ups)

    def next_counts(self) -> list[int]:
        """The counts vary, or a cost that comes every n calls could fall on the lead-ins alone."""
        schedule, rng = self.schedule, random.Random(self.seed + self.turns)
        lead_in, calls = schedule.lead_in if self.turns else schedule.warm_up, schedule.calls
        if schedule.period and not self.turns:
            lead_in += rng.randrange(schedule.period)
        elif schedule.period and lead_in:
            calls += rng.randint(0, max(calls // 4, 1))
        return [lead_in, calls] if lead_in else [calls]

    def kept(self) -> dict[Instance, list[Batch]]:
        """The batches of the undisturbed turns, or all if those are too few."""
        turns = self._undisturbed()
        if len(turns) < _LEAST_KEPT_TURNS:
            return self.timed
        return {each: [batches[at] for at in turns] for each, batches in self.timed.items()}

    def is_done(self, allowance: float) -> bool:
        least, most = self.schedule.least_turns, self.schedule.most_turns
        if not least <= self.turns < most:
            return self.turns >= most
        if len(self._undisturbed()) < min(least, _LEAST_KEPT_TURNS) and self.turns < 2 * least:
            return False
        allowance = max(allowance, self.warm_up_seconds)  # Another round would pay for that again.
        if (error := self._error()) > _WILD_ERROR and self.turns > 1:
            allowance = max(allowance, _WILD_SECONDS)
        return self.seconds >= allowance or (self.turns >= _TURNS_FOR_A_SPREAD and error < _PRECISE_ERROR)

    def _undisturbed(self) -> list[int]:
        return undisturbed_turns(list(self.timed.values()))

    def _error(self) -> float:
        """The standard error of the ratio of the totals. The spread alone decides, which favours no side."""
        costs = [[each.total / each.calls for each in side] for side in self.kept().values()]
        if len(costs) != 2:
            return 0
        if (turns := len(costs[0])) < 2 or min(means := list(map(statistics.fmean, costs))) <= 0:
            return math.inf
        gaps = [one / means[0] - other / means[1] for one, other in zip(*costs, strict=True)]
        return math.sqrt(sum(gap * gap for gap in gaps) / (turns - 1) / turns)


def take_turns(
    loaded: Mapping[Instance, Loaded],
    steps: Sequence[InStep],
    rng: random.Random,
    *,
    allowance: float,
    settles: bool,
) -> None:
    """Goes through them in a new random order each time. Each has `allowance` seconds for further turns."""
    while active := [each for each in steps if not each.is_done(allowance)]:
        core = None
        for step in rng.sample(active, len(active)):
            counts, is_first = step.next_counts(), not step.turns
            for instance in rng.sample(list(step.call_seconds), len(step.call_seconds)):
                own = [counts[0] + is_first * step.further_warm_ups.get(instance, 0), *counts[1:]]
                # Cores of a shared machine differ in speed, and each process would keep to its own.
                stretch = loaded[instance].run(own, core, sum(own) * step.call_seconds[instance])
                core = stretch.core
                step.timed.setdefault(instance, []).append(stretch.batches[-1])
                step.lead_ins.setdefault(instance, []).extend(() if is_first else stretch.batches[:-1])
                step.seconds += duration(stretch.batches[-1:] if is_first else stretch.batches)
                step.warm_up_seconds += duration(stretch.batches[:-1] if is_first else ())
                if settles:
                    loaded[instance].settle()
