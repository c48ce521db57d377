"""A benchmark source with no processes: its calls cost what a function says, on a simulated machine."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, field

from kernelgate.harness.sources.base import Batch, Demands, Footprint, Stretch


@dataclass
class Machine:
    """One core. A share of the time, in bursts of about 20 ms, it runs at half its speed."""

    slow_share: float = 0
    rng: random.Random = field(default_factory=lambda: random.Random(1))
    now: float = 0
    pace: float = 1
    until: float = 0
    running: object = None

    def spend(self, seconds):
        while self.slow_share and self.now + seconds * self.pace > self.until:
            seconds -= max(self.until - self.now, 0) / self.pace
            self.now = max(self.until, self.now)
            self.pace = 2 if self.pace == 1 else 1
            mean = 0.02 if self.pace == 2 else 0.02 * (1 - self.slow_share) / self.slow_share
            self.until = self.now + self.rng.expovariate(1 / mean)
        self.now += seconds * self.pace


class Process:
    """A loaded instance. A behaviour reads its fields, and returns the seconds of one call."""

    demands = Demands()

    def __init__(self, machine, behaviour, changed):
        self.machine, self.behaviour, self.changed, self.rng = machine, behaviour, changed, machine.rng
        self.calls, self.kept, self.has_background, self.has_slept = 0, {}, False, False
        self.unbroken = 0.0
        """The seconds since another process last ran."""
        self.idle, self._ended = 0.0, machine.now

    def call(self):
        machine = self.machine
        if machine.running is not self:
            machine.running, self.unbroken = self, 0.0
        self.calls, self.idle, started = self.calls + 1, machine.now - self._ended, machine.now
        machine.spend(self.behaviour(self))
        self._ended = machine.now
        self.unbroken += machine.now - started
        return machine.now - started

    def run(self, counts, core, expected_seconds, limit=None):
        batches = []
        for calls in counts:
            if limit and sum(each.wall for each in batches) > limit:
                break
            self.has_slept = False
            pace, total = self.machine.pace, sum(self.call() for _ in range(calls))
            is_alone = not self.has_background and not self.has_slept
            batches.append(Batch(calls, total, total, (pace, self.machine.pace), is_alone))
        return Stretch(batches, 0, self.has_background)

    def footprint(self):
        return Footprint(len(self.kept), 0)

    def is_idle(self):
        return not self.has_background

    def settle(self):
        pass


class SimulatedSource:
    """A case's address is its behaviour. The head has the change, and so has the variant "head"."""

    def __init__(self, slow_share=0):
        self.machine, self.processes = Machine(slow_share), []

    def prepare(self, instance):
        pass

    def fall_back(self, case):
        return False

    def loader(self, layout):
        return self

    @contextmanager
    def load(self, instances):
        loaded = {
            each: Process(self.machine, each.case.address, "head" in (each.side.name, each.case.variant))
            for each in instances
        }
        self.processes.append(loaded)
        yield loaded

    def close(self):
        pass
