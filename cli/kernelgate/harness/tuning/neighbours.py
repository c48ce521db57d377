"""Shapes near a tuned one: the probes that show how far its winner holds, and the held-out shapes."""

import enum
import itertools
import math
import random
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import MARGIN
from kernelgate.analysis.searches import barred_by
from kernelgate.harness.tuning.race import Length
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track, by_configuration
from kernelgate.planning.integers import round_up
from kernelgate.planning.tuning import Key
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Stage

Sizes = tuple[int, ...]

STEPS = (8, 64)
"""Round sizes are multiples of one of these. Vectors and tiles often treat other sizes differently."""

FARTHEST = 1.5
# A smaller size, such as a batch of 1, usually calls for another kernel, so it stays as it is.
LEAST_VARIED = 16
_PROBE_LENGTH, _DRAWS = Length(turns=24, seconds=0.15, drops=False), 20
# Powers of FARTHEST.
_WALK = (1 / 3, 2 / 3, 1)


class _Probe(NamedTuple):
    """A shape on which the winner is faster."""

    sizes: Sizes
    key: Key
    speedup: float


class _Miss(enum.Enum):
    """Why a shape gives no probe."""

    NO_GAIN = enum.auto()
    FAULT = enum.auto()
    """The winner or the built-in choice fails there."""
    UNSUPPORTED = enum.auto()
    NOTHING_NEW = enum.auto()
    """It is the case's own shape, or there the winner has the built-in choice's plan."""


class Prober:
    """Finds the keys of the shapes near a case on which its winner is right, and evenly faster."""

    def __init__(self, track: Track, subject: Subject, winner: str, speedup: float, deadline: float) -> None:
        self._track, self._subject, self._winner = track, subject, winner
        self._speedup, self._deadline = speedup, deadline
        self._varied, self.ran_out_of_time, self._is_barred = _varied(subject.sizes), False, False
        self._probes: dict[Sizes, _Probe | _Miss] = {tuple(subject.sizes): _Miss.NOTHING_NEW}

    def along_leading_size(self) -> list[Key]:
        """Outwards from the case, as far as the winner holds each way. Round sizes are a last resort."""
        for step in _steps(self._subject.sizes, self._varied[:1], (1, *STEPS)) if self._varied else ():
            up, down = ([{self._varied[0]: sign * each} for each in _WALK] for sign in (1, -1))
            if (above := self._walk(up, step)) is None or (below := self._walk(down, step)) is None:
                continue
            while above or below:
                if self._is_even([*above, *below]):
                    return self._keys_if_all_holds([*above, *below])
                min(filter(None, (above, below)), key=lambda walk: walk[-1].speedup).pop()
        return []

    def around(self) -> list[Key]:
        """At four corners, where all its sizes have other round values."""
        if len(varied := self._varied) < 2:
            return []
        mixed = dict(zip(self._track.rng.sample(varied, len(varied)), itertools.cycle((1.0, -1.0))))
        corners = [
            *(dict.fromkeys(varied, each) for each in (-1.0, 1.0)),
            mixed,
            {at: -mixed[at] for at in mixed},
        ]
        for step in _steps(self._subject.sizes, varied, STEPS):
            if self._is_even(probes := self._walk(corners, step, must_end=True) or []):
                return self._keys_if_all_holds(probes)
        return []

    def _walk(
        self, points: Sequence[Mapping[int, float]], step: int, *, must_end: bool = False
    ) -> list[_Probe] | None:
        """The probes before the first loss. None if the step does not suit the winner's kernel."""
        passed = []
        for sizes in dict.fromkeys(_scaled(self._subject.sizes, each, step) for each in points):
            if isinstance(found := self._probe_once(sizes), _Probe):
                passed.append(found)
            elif found is _Miss.NO_GAIN and not must_end:
                break
            elif found is not _Miss.NOTHING_NEW:
                return None
        return passed

    def _probe_once(self, sizes: Sizes) -> _Probe | _Miss:
        if sizes not in self._probes:
            self._probes[sizes] = self._probe(sizes)
        return self._probes[sizes]

    def _probe(self, sizes: Sizes) -> _Probe | _Miss:
        if self._is_barred:
            return _Miss.FAULT
        if time.monotonic() > self._deadline:
            self.ran_out_of_time = True
            return _Miss.NO_GAIN
        track, group = self._track, self._track.group(self._subject, (UNTUNED, self._winner), sizes)
        track.race(group, _PROBE_LENGTH)
        trials = track.store(self._subject, Stage.PROBE, group.measurements())
        measured = by_configuration(group)
        if any(each.status == "failed" for each in measured.values()):
            self._is_barred = bool(barred_by(trials))
            return _Miss.FAULT
        if not all(each.rounds for each in measured.values()):
            return _Miss.UNSUPPORTED
        if measured[self._winner].same_as:
            return _Miss.NOTHING_NEW
        # One burst of noise would decide the mean of so few turns. The held-out shapes go by means.
        turns = [measured[name].rounds[0] for name in (UNTUNED, self._winner)]
        if (speedup := min(racing.usual_ratio(*turns), racing.best_ratio(*turns))) < MARGIN:
            return _Miss.NO_GAIN
        key = track.key_of(group)
        return _Probe(sizes, key, speedup) if key else _Miss.FAULT

    def _is_even(self, probes: Sequence[_Probe]) -> bool:
        return racing.holds_nearby([each.speedup for each in probes], self._speedup)

    def _keys_if_all_holds(self, probes: Sequence[_Probe]) -> list[Key]:
        """The probes have awkward sizes. Between them, either side may take another path on rounder ones."""
        by_size = list(zip(self._subject.sizes, *(each.sizes for each in probes), strict=True))
        rounder = [tuple(_roundest(own, factor) for own in by_size) for factor in (1, 3)]
        for sizes in (*rounder, tuple(map(_twice_odd, by_size))):
            if self._probe_once(sizes) in (_Miss.NO_GAIN, _Miss.FAULT, _Miss.UNSUPPORTED):
                return []
        spans = list(map(span_of, by_size))
        failed = (sizes for sizes, found in self._probes.items() if found is _Miss.FAULT)
        if any(all(map(range.__contains__, spans, sizes)) for sizes in failed):
            return []
        return [each.key for each in probes]


def span_of(sizes: Sequence[int]) -> range:
    """From the least to the greatest, in the coarsest step that has them all."""
    return range(min(sizes), max(sizes) + 1, math.gcd(STEPS[-1], *sizes))


def _twice_odd(sizes: Sequence[int]) -> int:
    """Between those, twice an odd number of steps. The first is the case's own."""
    span = span_of(sizes)
    return next((size for size in span if size // span.step % 4 == 2 and size != sizes[0]), sizes[0])


def _roundest(sizes: Sequence[int], factor: int) -> int:
    """Between those, a multiple of the factor with the most twos in it. The first is the case's own."""
    for bits in reversed(range(max(sizes).bit_length())):
        step = factor << bits
        for size in range(round_up(min(sizes), step), max(sizes) + 1, step):
            if size != sizes[0] and size in span_of(sizes):
                return size
    return sizes[0]


def held_out_sizes(sizes: Sequence[int], seen: Collection[Sizes], rng: random.Random) -> list[Sizes]:
    """One with another leading size, and one with all sizes changed. Each is a multiple of a random step."""

    def drawn(size: int, coarsest: int) -> int:
        step = max(each for each in (1, *STEPS) if each <= coarsest and size >= 3 * each)
        return step * round(size * float(FARTHEST ** rng.uniform(-1, 1)) / step)

    varied, found = _varied(sizes), list[Sizes]()
    for places, steps in ((varied[:1], (1, *STEPS)), (varied, STEPS)) if varied else ():
        draws = (
            tuple(drawn(size, step) if at in places else size for at, size in enumerate(sizes))
            for step in rng.choices(steps, k=_DRAWS)
        )
        found += [each for each in draws if each not in (tuple(sizes), *seen, *found)][:1]
    return found


def _varied(sizes: Sequence[int]) -> list[int]:
    return [at for at, size in enumerate(sizes) if size >= LEAST_VARIED]


def _steps(sizes: Sequence[int], varied: Sequence[int], steps: Sequence[int]) -> list[int]:
    """Those that give other shapes than a finer one does."""
    finest: dict[Sizes, int] = {}
    for step in steps:
        finest.setdefault(tuple(_step_of(sizes[at], step) for at in varied), step)
    return list(finest.values())


def _step_of(size: int, coarsest: int) -> int:
    return max(step for step in (1, *STEPS) if step <= coarsest and not size % step and size >= 3 * step)


def _scaled(sizes: Sequence[int], powers: Mapping[int, float], coarsest: int) -> Sizes:
    """Each new size is an odd multiple of its step, which is as awkward as that step allows."""

    def scaled(size: int, power: float) -> int:
        step = _step_of(size, coarsest)
        return (int(size * FARTHEST**power / step) | 1) * step

    return tuple(scaled(size, powers[at]) if at in powers else size for at, size in enumerate(sizes))
