"""Turns what a pilot found into a schedule: how many calls warm a case up, and how many make a turn."""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelgate.harness.measure.interference import cost, cost_the_same, lumps
from kernelgate.harness.sources.base import Batch, Demands, Instance

# A short call between long setups is the last to get its code back into the CPU's caches after a pause.
_SETUP_TURN_SECONDS, _TIMED_SHARE = 0.016, 0.1
# Sides make the same calls, so a turn that suits the faster may be long for the slower.
_LONGEST_TURN_SECONDS = 0.1
# Beside a side this much slower, the faster waits long, and needs several calls to get its caches back.
_FAR_FACTOR, _FAR_CALLS = 3, 8
_LONG_ROUND_SECONDS = 0.3
# Where a call is a whole process, a turn is one call, and a round has about this many seconds of them.
_PROCESS_ROUND_SECONDS, _MOST_PROCESS_TURNS = 0.2, 30
_LEAST_WARM_UP_SECONDS = 0.005
_LEAD_IN_SHARE = 1 / 3
# Later rounds do without lead-ins once this many have shown that a turn would usually move by less than this
# share, and have in all cost within this factor of the timed calls.
_LEAD_INS_SEEN, _LEAD_IN_EXCESS, _LEAD_IN_FACTOR = 4, 0.015, 1.3
# A round makes enough calls for lumps, such as flushes or collections, to move its mean by about this much.
_LUMP_ERROR = 0.1
_MOST_TURNS_FOR_LUMPS = 100
# Lumps that make less than this share of the pilot's time may be the machine's.
_LUMP_SHARE = 0.025
# A benchmark's own timer may run far ahead of the wall. A call then counts as at most this long.
_OWN_TIMER_CALL_SECONDS = 50e-6
# The slower side may take this many times as long as a declared warm-up, to make the calls of the faster.
_DECLARED_STRETCH = 4
# The longest pilot, and the longest that an instance warms up for another's sake.
_LONGEST_SECONDS = 4

COLD_SAMPLES = 2
"""A median of more samples than this leaves out a slow first one."""

UNBROKEN_SECONDS = _LONG_ROUND_SECONDS / 2
"""An instance whose turns must be this long gets one a round, so that no pause comes after its warm-up."""

LONG_HORIZON = 1.0
"""That of a small run, and of any case whose sides differ: one of them may only be slow to warm up."""


@dataclass(frozen=True)
class Effort:
    """How much measuring a command asks for in each round."""

    turn_seconds: float
    least_turns: int
    most_turns: int
    round_seconds: float = 0
    """Past `least_turns`, a case's turns end after this long, or once its ratio is precise."""
    background_turn_seconds: float = 0.04
    """For a case with threads or children. After a pause, a queue takes a while to fill again, and the
    scheduler some milliseconds to give each thread a core. Python hands over its lock every 5 ms."""
    groups_a_round: int = 6
    """The groups that share one start of the workers. More save time, but a Ctrl-C loses more."""
    settles: bool = False
    """Whether to wait after each turn for spinning threads to go idle."""
    pilot_seconds: float = 3
    """What the horizons of all the instances add up to, within the limits of each."""
    least_horizon: float = 0.08
    spare_seconds: float = 60
    """What all the pilots together may take beyond their horizons."""
    lump_seconds: float = 1
    """The most that a round spends on gathering an instance's lumps, unless its horizon is long."""
    checks_pauses: bool = True
    judges_devices: bool = True
    """If not, a device's clock is only shown, and gets no pilot and one turn."""

    def judges(self, instance: Instance) -> bool:
        return self.judges_devices or instance.case.metric != "device"


class Horizon:
    """How long the pilots of one run watch each instance."""

    def __init__(self, instances: int, effort: Effort) -> None:
        self.least = min(max(effort.pilot_seconds / max(instances, 1), effort.least_horizon), LONG_HORIZON)
        """A small run sees rarer costs."""
        self._spare = effort.spare_seconds

    @property
    def most(self) -> float:
        """For an instance that is not yet steady. Few need it, so they take it from one store."""
        return min(max(self._spare / 4, 4 * self.least), _LONGEST_SECONDS)

    def spend(self, seconds: float) -> None:
        self._spare -= max(seconds - 4 * self.least, 0)


@dataclass
class Profile:
    """What is known of how one instance behaves in a loop."""

    demands: Demands
    steady_calls: Sequence[Batch] = ()
    """The pilot's last batches. There are none for an instance that gives one value a process."""
    warm_up: int = 0
    """The calls after which its cost was level."""
    has_background: bool = False
    is_drifting: bool = False
    """Whether its cost was still rising or falling when the pilot ended."""
    is_growing: bool = False
    """Whether its memory was still growing, as that of a cache does while it fills."""
    timeline: Sequence[Batch] = ()
    """All the pilot's batches, whose early calls may have cost more or less than the steady ones."""
    least_turn_seconds: float = 0
    """Set when shorter turns still felt the pause before them."""
    rounds: deque[Sequence[Batch]] = field(default_factory=lambda: deque(maxlen=8))
    """The timed batches of its latest rounds, which may show lumps that the pilot missed."""
    led_turns: deque[tuple[Batch, Batch]] = field(default_factory=lambda: deque(maxlen=300))
    """The lead-in and the timed batch of its latest turns that had both."""

    @property
    def is_steady(self) -> bool:
        return not self.is_drifting and not self.is_growing

    @property
    def is_looped(self) -> bool:
        """Whether one process makes as many of its calls as the harness asks for."""
        return not self.demands.most_calls and not self.demands.is_whole_process

    @property
    def is_mostly_setup(self) -> bool:
        """Whether untimed work between the calls takes most of a loop's time."""
        batches = [each for each in self.steady_calls if each.paces]
        timed = sum(each.total for each in batches) * self.demands.repetitions
        return timed < _TIMED_SHARE * sum(each.wall for each in batches)

    @property
    def needs_lead_in(self) -> bool:
        turns = [(lead, timed) for lead, timed in self.led_turns if timed.total > 0]
        plain = [(lead, timed) for lead, timed in turns if cost_the_same([lead], [timed], _LEAD_IN_FACTOR)]
        if self.has_background or self.least_turn_seconds or len(plain) < _LEAD_INS_SEEN:
            return True
        excess = statistics.median(
            (lead.total - cost([timed]) * lead.calls) / timed.total for lead, timed in plain
        )
        lead_ins, timed_batches = zip(*turns, strict=True)
        return abs(excess) > _LEAD_IN_EXCESS or not cost_the_same(lead_ins, timed_batches, _LEAD_IN_FACTOR)

    def calls_within(self, seconds: float) -> int:
        """The calls that a new process makes in its first so many seconds on the wall."""
        made = 0
        for batch in self.timeline:
            if batch.wall >= seconds:
                return made + math.ceil(batch.calls * seconds / batch.wall)
            made, seconds = made + batch.calls, seconds - batch.wall
        steady = self.steady_calls
        return made + math.ceil(
            sum(each.calls for each in steady) * seconds / sum(each.wall for each in steady)
        )

    @property
    def needed_warm_up(self) -> int:
        """What the pilot found, or what the benchmark declares if that is more."""
        return max(self.warm_up, self.calls_within(self.demands.warm_up_seconds))

    @property
    def call_seconds(self) -> float:
        return call_duration(self.steady_calls)


@dataclass(frozen=True)
class Schedule:
    """The calls that a case makes in one round. A turn is an untimed lead-in, and then timed calls."""

    warm_up: int
    """The first turn's lead-in."""
    lead_in: int
    calls: int
    least_turns: int
    most_turns: int
    period: int = 0
    """The warm-up is longer by up to this many calls, at random, so that rounds start all through a cycle.

    With 0, every round makes just the calls above.
    """


ONE_CALL = Schedule(0, 0, 1, 1, 1)


def duration(batches: Sequence[Batch]) -> float:
    """The seconds by which work is sized."""
    return sum(max(each.wall, min(each.total, each.calls * _OWN_TIMER_CALL_SECONDS)) for each in batches)


def call_duration(batches: Sequence[Batch]) -> float:
    return duration(batches) / sum(each.calls for each in batches)


def schedule_for(profiles: Sequence[Profile], effort: Effort) -> Schedule:
    """One schedule for instances that are to make the same calls."""
    if counted := [_counted_calls(each) for each in profiles if each.demands.most_calls]:
        warm_up = int(min(counted) > COLD_SAMPLES)
        return Schedule(warm_up, 0, min(counted) - warm_up, 1, 1)
    slowest, fastest = (pick(each.call_seconds for each in profiles) for pick in (max, min))
    if any(each.demands.is_whole_process for each in profiles):
        turns = min(max(round(_PROCESS_ROUND_SECONDS / slowest), 1), _MOST_PROCESS_TURNS)
        return Schedule(0, 0, 1, turns, turns)
    affordable = math.ceil(effort.lump_seconds / slowest)
    seconds = max(effort.turn_seconds, *(_least_turn_seconds(each, effort) for each in profiles))
    for_fastest = max(round(seconds / fastest), _FAR_CALLS if slowest > _FAR_FACTOR * fastest else 0)
    calls = max(math.ceil(seconds / slowest), min(for_fastest, int(_LONGEST_TURN_SECONDS / slowest)))
    turns = min(max(int(_LONG_ROUND_SECONDS / (slowest * (calls + 1))), 1), effort.least_turns)
    needed = max(max(min(_calls_for_lumps(each), affordable), each.demands.least_calls) for each in profiles)
    lead_in = math.ceil(calls * _LEAD_IN_SHARE)
    # More turns share more of the machine's noise than longer ones.
    turns = max(turns, min(needed // calls, _MOST_TURNS_FOR_LUMPS))
    is_unbroken = any(each.least_turn_seconds >= UNBROKEN_SECONDS for each in profiles)
    turns = 1 if is_unbroken else turns
    calls = max(calls, math.ceil(needed / turns))
    warm_up = max(lead_in, _shared_warm_up(profiles))
    if any(each.is_drifting for each in profiles):
        turns = max(turns, min(warm_up // calls, effort.most_turns))
        return Schedule(warm_up, lead_in, calls, turns, turns)
    lead_in = lead_in if any(each.needs_lead_in for each in profiles) else 0
    most_turns = max(effort.most_turns, turns) if effort.round_seconds and not is_unbroken else turns
    period = max(calls, min(max(map(_period, profiles)), affordable))
    return Schedule(warm_up, lead_in, calls, turns, most_turns, period)


def _least_turn_seconds(profile: Profile, effort: Effort) -> float:
    background = effort.background_turn_seconds if profile.has_background else 0
    setups = _SETUP_TURN_SECONDS if profile.is_mostly_setup else 0
    return max(background, setups, profile.least_turn_seconds, profile.demands.turn_seconds)


def _counted_calls(profile: Profile) -> int:
    demands, calls = profile.demands, profile.demands.most_calls or 1
    if demands.most_seconds and profile.steady_calls:
        return min(max(math.ceil(demands.most_seconds / profile.call_seconds), demands.least_calls), calls)
    return calls


def _shared_warm_up(profiles: Sequence[Profile]) -> int:
    """The most that any of them needs, as far as the slowest can afford it."""
    costs = [each.call_seconds for each in profiles]
    usual = int(min(_LEAST_WARM_UP_SECONDS / min(costs), _LONGEST_TURN_SECONDS / max(costs)))
    declared = max(each.demands.warm_up_seconds for each in profiles)

    def affordable(seconds: float) -> int:
        return min(each.calls_within(seconds) for each in profiles)

    for_found = min(max(each.warm_up for each in profiles), affordable(_LONGEST_SECONDS))
    for_declared = min(
        max(each.calls_within(declared) for each in profiles), affordable(_DECLARED_STRETCH * declared)
    )
    return max(usual, for_found, for_declared)


def further_warm_ups(profiles: Sequence[Profile], schedule: Schedule) -> list[int]:
    """The calls that each makes alone, because another is too slow to make all that it needs.

    There are none if one is unsteady, since only the same calls can then be compared.
    """
    if not schedule.period or not all(each.is_steady for each in profiles):
        return [0] * len(profiles)
    return [max(each.needed_warm_up - schedule.warm_up, 0) for each in profiles]


def _calls_for_lumps(profile: Profile) -> int:
    """A pilot may take noise for lumps, and a long turn may hide them, so neither has the last word.

    If the pilot found none, the rounds' greatest may be a stall of the machine. A benchmark's own come again.
    """
    piloted = lumps(profile.steady_calls)
    later = sorted(lump for batches in profile.rounds for lump in lumps(batches))
    found = [*piloted, *later] if piloted else later[:-1]
    everything = [*profile.steady_calls, *itertools.chain(*profile.rounds)]
    return max(_calls_for(piloted, profile.steady_calls) // 2, _calls_for(found, everything))


def _calls_for(found: Sequence[float], batches: Sequence[Batch]) -> int:
    """Treats the lumps that were found in those batches as if they fell at random."""
    squares = sum(lump**2 for lump in found)
    if not squares:
        return 0
    variance = squares / sum(each.calls for each in batches)
    return math.ceil(variance / (cost(batches) * _LUMP_ERROR) ** 2)


def _period(profile: Profile) -> int:
    """The calls from one lump to the next, if the lumps matter."""
    found, batches = lumps(profile.steady_calls), profile.steady_calls
    if sum(found) <= _LUMP_SHARE * sum(each.total for each in batches) or not found:
        return 0
    return math.ceil(sum(each.calls for each in batches) / len(found))
