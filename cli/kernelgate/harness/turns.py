"""How loaded contenders take their turns within a round."""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

# One call this long is its own average, so more turns would add time and little else.
_LONG_TURN_SECONDS = 0.25
_MIN_PAIRS = 5
# More turns would not show, since a process's own luck moves a round's ratio by about as much.
_STEADY_ERROR = 0.01
_LONGEST_PAIRING_SECONDS = 0.5
_MIN_CLEAN_PAIRS = 3


class Turn(NamedTuple):
    samples: list[float]
    core: int
    """Where it ended."""
    is_disturbed: bool
    """Whether another program kept it waiting for a core."""


Player = TypeVar("Player")
TakeTurn = Callable[[Player, int | None], Turn | None]
"""Takes the core to start on, if any. Gives None when the player has dropped out."""


def freely(
    turns: Mapping[Player, int], take: TakeTurn[Player], rng: random.Random
) -> dict[Player, list[float]]:
    """Each takes its number of turns, and all samples are kept."""
    samples: dict[Player, list[float]] = {each: [] for each in turns}
    left = dict(turns)
    while active := [each for each in left if left[each] > 0]:
        for each in rng.sample(active, len(active)):
            started = time.monotonic()
            turn = take(each, None)
            samples[each] += turn.samples if turn else []
            left[each] = left[each] - 1 if turn and time.monotonic() - started <= _LONG_TURN_SECONDS else 0
    return samples


def in_step(
    players: Sequence[Player], take: TakeTurn[Player], most_pairs: int, seconds: float, rng: random.Random
) -> dict[Player, list[float]]:
    """Pairs of turns, until their ratio is steady or they have had `seconds`. Each turn gives one sample."""

    def pair() -> dict[Player, Turn]:
        # Cores of a shared machine differ in speed, and each process would keep to its own.
        turns, core = {}, None
        for each in rng.sample(players, len(players)):
            if turn := take(each, core):
                turns[each], core = turn, turn.core
        return turns

    def samples(pairs: Sequence[Mapping[Player, Turn]]) -> dict[Player, list[float]]:
        return {each: [statistics.median(turns[each].samples) for turns in pairs] for each in pairs[0]}

    # The first pair warms up and finds how many calls make a sample, so it counts only if it is the only one.
    first = pair()
    if not most_pairs or not players or len(first) < len(players):
        return {each: turn.samples for each, turn in first.items()}
    pairs: list[dict[Player, Turn]] = []
    clean: list[dict[Player, Turn]] = []
    clean_seconds, started = 0.0, time.monotonic()
    while len(clean) < most_pairs:
        pair_started = time.monotonic()
        if len(turns := pair()) < len(players):
            return {each: turn.samples for each, turn in first.items()}
        pairs.append(turns)
        if not any(turn.is_disturbed for turn in turns.values()):
            clean.append(turns)
            clean_seconds += time.monotonic() - pair_started
            if clean_seconds > seconds or _is_steady(*samples(clean).values()):
                break
        if time.monotonic() - started > _LONGEST_PAIRING_SECONDS:
            break
    return samples(clean if len(clean) >= _MIN_CLEAN_PAIRS else pairs)


def _is_steady(samples: list[float], partners: list[float] | None = None) -> bool:
    """Whether the median ratio is known well. It looks at the spread alone, so it favours neither side."""
    count = len(samples)
    if count < _MIN_PAIRS or min(samples + (partners or [])) <= 0:
        return False
    ratios = sorted(one / other for one, other in zip(samples, partners or [1.0] * count, strict=True))
    # The values that lie sqrt(n) / 2 places from the median are a standard error from it.
    outer = int((count - math.sqrt(count)) / 2)
    return math.log(ratios[-1 - outer] / ratios[outer]) / 2 < _STEADY_ERROR
