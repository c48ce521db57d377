"""Times configurations in many short interleaved turns, and drops the surely slower as it goes.

Setting a configuration up costs far more than a turn, and a pilot would too. So a race has one setup and no
pilot. It only ranks: the final confirms, with the runner.
"""

import math
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.harness.measure.group import Group
from kernelgate.harness.sources.base import DropoutError, Instance, Loaded, Loader
from kernelgate.store.records import Method

# Far shorter than a burst of noise, so that neighbouring turns share it.
_TURN_SECONDS = 0.001
# A race has this many turns even if its time is up, so that each has a median.
_LEAST_TURNS = 3
# Those within this factor of the fastest make the same calls, since a turn with more would catch more stalls.
_CLOSE_FACTOR = 3
# An untimed lead-in brings back the caches, and on a GPU the process's context. That is nothing to a call of
# this length.
_LONG_CALL_SECONDS = 0.03

Share = tuple[Loader, Sequence[Instance]]
"""The instances that run in one loader's process."""


class Length(NamedTuple):
    """A race ends at whichever comes first. Its setup does not count."""

    turns: int
    seconds: float
    drops: bool = True
    """Whether the surely slower sit the rest out."""


def race(group: Group, shares: Sequence[Share], length: Length, rng: random.Random) -> None:
    """Gives the group one round. An instance that fails drops out, and the others start again."""
    while True:
        try:
            with ExitStack() as stack:
                loaded: dict[Instance, Loaded] = {}
                for loader, share in shares:
                    if sound := [each for each in share if each in group.live]:
                        loaded |= stack.enter_context(loader.load(sound))
                group.find_twins(loaded)
                turns = _take_turns(
                    {each: loaded[each] for each in loaded if each in group.live}, length, rng
                )
        except DropoutError as error:
            group.drop(error)
            for loader, _ in shares:
                loader.close()
        else:
            break
    for instance, own in turns.items():
        group.outcomes[instance].rounds.append(own)
        group.outcomes[instance].method = Method(group.uid)


def _take_turns(
    loaded: Mapping[Instance, Loaded], length: Length, rng: random.Random
) -> dict[Instance, list[float]]:
    turns: dict[Instance, list[float]] = {each: [] for each in loaded}
    playing, deadline = list(loaded), time.monotonic() + length.seconds
    for taken in range(length.turns):
        is_over = len(playing) < 2 or time.monotonic() > deadline
        if not playing or (is_over and taken >= _LEAST_TURNS):
            break
        least = {each: min(turns[each], default=_TURN_SECONDS) for each in playing}
        fastest = min(least.values())
        # It varies, or a stall that comes every n calls could fall on the lead-ins alone.
        lead_in = rng.choice((1, 1, 1, 2)) if taken else 1
        for each in rng.sample(playing, len(playing)):
            calls = math.ceil(_TURN_SECONDS / max(fastest, least[each] / _CLOSE_FACTOR))
            counts = [lead_in, calls] if least[each] < _LONG_CALL_SECONDS else [calls]
            timed = loaded[each].run(counts, None, sum(counts) * least[each]).batches[-1]
            turns[each].append(timed.total / timed.calls)
        if length.drops:
            dropped = racing.surely_slower([turns[each] for each in playing])
            playing = [each for each, is_dropped in zip(playing, dropped, strict=True) if not is_dropped]
    return turns
