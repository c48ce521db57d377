"""Shapes near a tuned one: those to probe, and those to hold out."""

import math
import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from kernelgate.planning.integers import round_up

Sizes = tuple[int, ...]

STEPS = (8, 64)
"""Round sizes are multiples of one of these. Vectors and tiles often treat other sizes differently."""

FARTHEST = 1.5
# A smaller size, such as a batch of 1, usually calls for another kernel, so it stays as it is.
LEAST_VARIED = 16
_DRAWS = 20
# Powers of FARTHEST.
_WALK = (1 / 3, 2 / 3, 1)


def walks(sizes: Sequence[int]) -> Iterator[tuple[list[Sizes], list[Sizes]]]:
    """Outwards along the leading size, up and then down. Each later pair has rounder sizes."""
    leading = _varied(sizes)[:1]
    for step in _steps(sizes, leading, (1, *STEPS)) if leading else ():
        up, down = ([_scaled(sizes, {leading[0]: sign * each}, step) for each in _WALK] for sign in (1, -1))
        yield up, down


def corners(sizes: Sequence[int]) -> Iterator[list[Sizes]]:
    """Where all sizes have other round values: all low, all high, and each one against the others.

    So each size is once above each other, which shows a kernel that mixes two up. Each later list is rounder.
    """
    varied = _varied(sizes)
    signs = [
        {at: -sign if at == odd else sign for at in varied} for odd in (None, *varied) for sign in (-1, 1)
    ]
    for step in _steps(sizes, varied, STEPS) if len(varied) > 1 else ():
        yield [_scaled(sizes, each, step) for each in signs]


def rounder_between(shapes: Sequence[Sizes]) -> list[Sizes]:
    """Three shapes on which a kernel may take another path than on those. The first is the case's own."""
    by_size = list(zip(*shapes, strict=True))
    roundest = [tuple(_roundest(own, factor) for own in by_size) for factor in (1, 3)]
    return [*roundest, tuple(map(_twice_odd, by_size))]


def lies_between(sizes: Sizes, shapes: Sequence[Sizes]) -> bool:
    return all(size in span_of(own) for size, *own in zip(sizes, *shapes, strict=True))


def sizes_in(text: str) -> Sizes:
    """As a trial gives them."""
    return tuple(map(int, text.split("x")))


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
