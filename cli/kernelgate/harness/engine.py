"""Measures things side by side: in turns, in random order, in fresh processes each round."""

import random
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kernelgate.harness.turns import Turn, freely, in_step
from kernelgate.harness.worker import Side, Worker, WorkerLostError

_MIN_ROUNDS = 3
_SETTLE_TIMEOUT = 60.0


@dataclass(frozen=True)
class Effort:
    rounds: int
    turns: int
    turn_seconds: float
    warm_up_seconds: float = 0.002
    batch_size: int = 6
    """Contests that share each round's processes. More save start-ups, but a Ctrl-C loses more."""
    settles: bool = False
    """Whether to wait after each turn for spinning threads to go idle."""
    paired_seconds: float | None = None
    """If set, contenders keep in step until their ratio is steady, or for this long. A turn is one sample."""


@dataclass(frozen=True)
class Contender:
    side: Side
    benchmark: str
    params: tuple[str, ...]
    """As asv prints them: the repr of each value."""
    timeout: float
    beside: str | None = None
    """The benchmark whose call this one reads another clock for. It takes one turn, and fails with it."""
    repeats: bool = True
    """False when only a process's first call counts, as for peak memory."""
    cache: Path | None = None
    """The folder that its `setup_cache` filled."""
    places: tuple[tuple[int, int] | None, ...] = ()
    """For each parameter whose repr may differ between processes: its index and the count of values."""
    module: str | None = None
    """If set, it runs in a copy of a process that has imported this module alone, so no setup leaks to it."""

    @property
    def subject(self) -> str:
        return self.beside or self.benchmark


Contest = Sequence[Contender]
"""The contenders that take turns with each other: a case's variants, or its base and head."""


@dataclass
class Outcome:
    status: Literal["ok", "failed", "skipped"] = "ok"
    reason: str | None = None
    rounds: list[list[float]] = field(default_factory=list)
    """Every round's samples, or none: a contender that fails in any round has no time."""


Outcomes = dict[Contender, Outcome]
Reply = dict[str, Any]


def measure(
    contests: Sequence[Contest], effort: Effort, seed: int, on_round: Callable[[Contest], None]
) -> Generator[Outcomes, None, None]:
    """Yields each contest's outcomes as it ends. `on_round` is called after each of a contest's rounds.

    At a Ctrl-C, it first yields the contests under way that have enough rounds for an interval.
    """
    rng = random.Random(seed)
    for first in range(0, len(contests), effort.batch_size):
        batch = contests[first : first + effort.batch_size]
        unfinished = {index: {each: Outcome() for each in contest} for index, contest in enumerate(batch)}
        try:
            for rounds_left in reversed(range(effort.rounds)):
                with closing(Round(effort, rng)) as current:
                    for index, contest in enumerate(batch):
                        current.play(unfinished[index])
                        on_round(contest)
                        if not rounds_left:
                            yield unfinished.pop(index)
        except KeyboardInterrupt:
            yield from filter(_has_enough_rounds, unfinished.values())
            raise


def _has_enough_rounds(outcomes: Outcomes) -> bool:
    counts = {len(outcome.rounds) for outcome in outcomes.values() if outcome.status == "ok"}
    return len(counts) <= 1 and min(counts, default=_MIN_ROUNDS) >= _MIN_ROUNDS


class Round:
    """One set of fresh processes."""

    def __init__(self, effort: Effort, rng: random.Random) -> None:
        self._effort, self._rng = effort, rng
        self._layout = rng.getrandbits(32)
        self._workers: dict[Side, Worker] = {}
        self._modules: dict[Side, str | None] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._workers.clear()
        self._modules.clear()

    def play(self, outcomes: Outcomes) -> None:
        """Adds a round to each contender that is still in."""
        while playing := [contender for contender, outcome in outcomes.items() if outcome.status == "ok"]:
            try:
                samples = self._take_turns(playing, outcomes)
            except _SpoiledError:
                # A failure may have corrupted the process, so the others start the round again in a new one.
                self.close()
                continue
            for contender, taken in samples.items():
                if outcomes[contender].status == "ok":
                    outcomes[contender].rounds.append(taken)
            return

    def _take_turns(self, playing: list[Contender], outcomes: Outcomes) -> dict[Contender, list[float]]:
        slots = {contender: slot for slot, contender in enumerate(playing)}

        def ask(contender: Contender, do: str, **arguments: Any) -> Reply | None:
            return self._ask_all(outcomes, do, {contender: arguments}).get(contender)

        started = time.monotonic()
        starting = {each.side: each for each in self._shuffled(playing) if each.side not in self._workers}
        # An interpreter's start does not count towards a benchmark's timeout.
        self._ask_all(outcomes, "settle", {each: {} for each in starting.values()})
        branched = self._branch(self._shuffled(playing), outcomes)
        loaded = []
        for each in self._shuffled(playing):
            setting = {
                "name": each.benchmark,
                "params": each.params,
                "places": each.places,
                "cache": each.cache and str(each.cache),
                "seconds": (self._effort.warm_up_seconds, self._effort.turn_seconds),
            }
            if ask(each, "load", slot=slots[each], **setting):
                loaded.append(each)
        # A setup's reference computation may have left threads spinning.
        self._ask_all(outcomes, "settle", {each: {} for each in {e.side: e for e in loaded}.values()})

        def turn(contender: Contender, core: int | None) -> Turn | None:
            reply = ask(contender, "turn", slot=slots[contender], core=core)
            if self._effort.settles:
                ask(contender, "settle")
            return Turn(reply["samples"], reply["core"], reply["disturbed"]) if reply else None

        if self._effort.paired_seconds:
            # Where loading is dear, more turns cost less than more rounds.
            seconds = max(time.monotonic() - started, self._effort.paired_seconds)
            repeats = all(each.repeats for each in loaded)
            samples = in_step(loaded, turn, self._effort.turns if repeats else 0, seconds, self._rng)
        else:
            turns = {each: 1 if each.beside else self._effort.turns for each in loaded}
            samples = freely(turns, turn, self._rng)
        for each in loaded:
            ask(each, "unload", slot=slots[each])
        if len(branched) < sum(each.module is not None for each in playing):
            self.close()  # It ran in the process itself, which is now spent.
        else:
            self._ask_all(outcomes, "leave", {each: {} for each in branched})
        return samples

    def _branch(self, playing: list[Contender], outcomes: Outcomes) -> list[Contender]:
        """Moves each worker into a copy for its module, and then into one for its case, if that is safe."""

        def copied(names: Mapping[Contender, str | None]) -> list[Contender]:
            replies = self._ask_all(outcomes, "branch", {each: {"name": names[each]} for each in names})
            return [each for each, reply in replies.items() if reply["branched"]]

        moving = [each for each in playing if self._modules.get(each.side) != each.module]
        leaving = [each for each in moving if self._modules.pop(each.side, None) is not None]
        self._ask_all(outcomes, "leave", {each: {} for each in leaving})
        for each in copied({each: None for each in moving if each.module is not None}):
            self._modules[each.side] = each.module
        return copied({each: each.benchmark for each in playing if each.side in self._modules})

    def _ask_all(
        self, outcomes: Outcomes, do: str, requests: Mapping[Contender, Mapping[str, Any]]
    ) -> dict[Contender, Reply]:
        """They work at once, so each must be on a side of its own. One that drops out has no reply."""
        for each, arguments in requests.items():
            self._worker(each.side).send(do, **arguments)
        replies = {each: self._reply(each, do, outcomes) for each in requests}
        return {each: reply for each, reply in replies.items() if reply}

    def _reply(self, contender: Contender, do: str, outcomes: Outcomes) -> Reply | None:
        worker = self._workers[contender.side]
        try:
            reply = worker.receive(_SETTLE_TIMEOUT if do in ("settle", "leave") else contender.timeout)
            if self._effort.paired_seconds:
                worker.pause()
        except WorkerLostError as error:
            reply = {"status": "failed", "reason": str(error)}
        if reply["status"] == "ok":
            return reply
        if reply["status"] == "skipped":
            outcomes[contender] = Outcome("skipped", reply["reason"])
            return None
        for each, outcome in outcomes.items():
            is_same_call = (each.subject, each.params) == (contender.subject, contender.params)
            if is_same_call and each.side == contender.side and (each is contender or outcome.status == "ok"):
                outcomes[each] = Outcome("failed", reply["reason"])
        raise _SpoiledError

    def _shuffled(self, contenders: list[Contender]) -> list[Contender]:
        return self._rng.sample(contenders, len(contenders))

    def _worker(self, side: Side) -> Worker:
        if side not in self._workers:
            self._workers[side] = Worker(side, self._layout)
        return self._workers[side]


class _SpoiledError(Exception):
    """A contender failed, and is already marked so."""
