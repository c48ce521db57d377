"""Shapes near a tuned one: the probes that show how far its winner holds, and the held-out shapes."""

import math
import random
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from kernelgate.analysis import racing
from kernelgate.analysis.samples import samples_of
from kernelgate.harness.sources.base import DropoutError
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track, by_configuration
from kernelgate.planning.tuning import Key
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Stage

Sizes = tuple[int, ...]

STEPS = (8, 64)
"""Round sizes are multiples of one of these. Vectors and tiles often treat other sizes differently."""

_FARTHEST = 1.5
# A smaller size, such as a batch of 1, usually calls for another kernel, so it stays as it is.
_LEAST_VARIED = 16
_PROBE_ROUNDS, _DRAWS = 3, 20


def probe_sets(sizes: Sequence[int], rng: random.Random) -> Iterator[list[list[Sizes]]]:
    """For each rule that a winner may get, the sets to try in turn, each of rounder sizes than the last.

    In the first, the leading size alone varies. In the second, all do.
    """
    if not (varied := _varied(sizes)):
        return
    middle = rng.uniform(0.3, 0.7)
    line = [{varied[0]: power} for power in (-1, 1, -middle, middle)]
    yield [[_scaled(sizes, each, step) for each in line] for step in _steps(sizes, varied[:1], (1, *STEPS))]
    if len(varied) > 1:
        mixed = dict(zip(rng.sample(varied, len(varied)), (1.0, -1.0) * len(varied), strict=False))
        corners = [
            *(dict.fromkeys(varied, each) for each in (-1.0, 1.0)),
            mixed,
            {at: -mixed[at] for at in mixed},
        ]
        yield [[_scaled(sizes, each, step) for each in corners] for step in _steps(sizes, varied, STEPS)]


def held_out_sizes(sizes: Sequence[int], seen: Collection[Sizes], rng: random.Random) -> list[Sizes]:
    """One with another leading size, and one with all sizes changed to round ones."""
    varied, found = _varied(sizes), list[Sizes]()
    for places, steps in ((varied[:1], (1, STEPS[0])), (varied, STEPS)) if varied else ():
        draws = (
            _scaled(sizes, {at: rng.uniform(-1, 1) for at in places}, rng.choice(steps))
            for _ in range(_DRAWS)
        )
        found += [each for each in draws if each not in (tuple(sizes), *seen, *found)][:1]
    return found


def probe(
    track: Track, subject: Subject, winner: str, speedup: float, shapes: Sequence[Sizes], deadline: float
) -> list[Key] | None:
    """The keys of the shapes that the winner can run, if it is right and evenly faster on them."""
    keys, speedups = [], []
    for sizes in dict.fromkeys(shapes):
        if time.monotonic() > deadline:
            return None
        group = track.group(subject, (UNTUNED, winner), sizes)
        track.race(group, _PROBE_ROUNDS, math.inf, drops=False)
        track.store(subject, Stage.PROBE, group.measurements())
        measured = by_configuration(group)
        if any(each.status == "failed" for each in measured.values()):
            return None
        if len(samples := samples_of(measured)) < 2 or measured[winner].same_as:
            continue  # There `auto` would make the built-in choice.
        speedups.append(samples[UNTUNED].cost / samples[winner].cost)
        if speedups[-1] < 1:
            return None
        try:
            with track.loader.load(group.live[:1]) as loaded:
                keys += [each.describe("key") for each in loaded.values()]
        except DropoutError:
            return None
    return keys if racing.holds_nearby(speedups, speedup) else None


def _varied(sizes: Sequence[int]) -> list[int]:
    return [at for at, size in enumerate(sizes) if size >= _LEAST_VARIED]


def _steps(sizes: Sequence[int], varied: Sequence[int], steps: Sequence[int]) -> list[int]:
    """Those that give other shapes than a finer one does."""
    return list({tuple(_step_of(sizes[at], step) for at in varied): step for step in steps[::-1]}.values())[
        ::-1
    ]


def _step_of(size: int, coarsest: int) -> int:
    return max(step for step in (1, *STEPS) if step <= coarsest and not size % step and size >= 3 * step)


def _scaled(sizes: Sequence[int], powers: Mapping[int, float], coarsest: int) -> Sizes:
    """Each new size is an odd multiple of its step, which is as awkward as that step allows."""

    def scaled(size: int, power: float) -> int:
        step = _step_of(size, coarsest)
        return (int(size * _FARTHEST**power / step) | 1) * step

    return tuple(scaled(size, powers[at]) if at in powers else size for at, size in enumerate(sizes))
