"""Gives any asv benchmark a round on each of its sides, with its `setup_cache` and away from other cases."""

import math
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.analysis import evidence
from kernelgate.analysis.cases import NOT_REACHED
from kernelgate.harness.catalog import Entry
from kernelgate.harness.engine import Contender, Effort, Outcome, Outcomes, Round
from kernelgate.harness.worker import Side, ask_once
from kernelgate.store.records import Measurement

# Turns are as short as a clock allows: the closer two samples lie, the more of their noise they share.
EFFORT = Effort(
    rounds=evidence.LOOKS[-1], turns=60, turn_seconds=0.0005, warm_up_seconds=0.0002, batch_size=24,
    paired_seconds=0.12,
)  # fmt: skip


@dataclass
class Match:
    """One case on both sides."""

    entry: Entry
    sides: Sequence[Side]
    outcomes: dict[str, Outcome]
    """By the side's name. A side that lacks the case has none."""
    setback: str | None = None
    """Why it failed beside the other side. Since then, each side has run it alone in a new process."""
    original: "Match | None" = None
    """The base's own version, if its suite differs: a change may break a case by editing it."""
    seconds: float | None = None
    """What its latest round took."""
    is_settled: bool = False
    """Whether more rounds could tell nothing that the verdict needs."""

    def measurement(self, side: str) -> Measurement:
        outcome = self.outcomes[side]
        is_waiting = outcome.status == "ok" and not outcome.rounds
        return self.entry.measurement(Outcome("skipped", NOT_REACHED) if is_waiting else outcome)


class Arena:
    def __init__(self, seed: int, scratch: Path) -> None:
        self.seed, self._rng, self._scratch = seed, random.Random(seed), scratch
        self.seconds = 0.0
        """Spent on measuring, which leaves out `setup_cache` and attempts that failed."""
        self._caches: dict[tuple[Side, str], Path | Outcome] = {}

    def play_round(
        self, matches: Sequence[Match], on_case: Callable[[Entry], None], budget: float = math.inf
    ) -> bool:
        """False when the budget ran out first."""
        order = _by_suite(matches, self._rng)
        for first in range(0, len(order), EFFORT.batch_size):
            with closing(Round(EFFORT, self._rng)) as shared:
                for match in order[first : first + EFFORT.batch_size]:
                    if (before := self.seconds) >= budget:
                        return False
                    if match.seconds is None and _shows_compiling(match.entry):
                        self._rehearse(match)
                    self._play(match, shared)
                    if match.original and all(each.status != "ok" for each in match.outcomes.values()):
                        self._play(match.original, None)
                        if match.original.outcomes["base"].status == "ok":
                            match.outcomes["base"] = match.original.outcomes["base"]
                    match.seconds = self.seconds - before
                    on_case(match.entry)
        return True

    def _rehearse(self, match: Match) -> None:
        """Otherwise the side that first imports a module pays, for both, to compile it."""
        self._play(match, None)
        match.outcomes = {side: replace(outcome, rounds=[]) for side, outcome in match.outcomes.items()}

    def _play(self, match: Match, shared: Round | None) -> None:
        contenders = list(self._contenders(match))
        shared = shared if match.entry.contender.repeats and not match.setback else None
        if shared:
            with self._attempt(contenders) as trial:
                shared.play(trial)
            # It may not bear a fork, or the sides may want one port or file.
            match.setback = next((each.reason for each in trial.values() if each.status == "failed"), None)
            if {each.status for each in trial.values()} == {"ok", "skipped"}:
                match.setback = next(each.reason for each in trial.values() if each.reason)
        if not shared or match.setback:
            with self._attempt(contenders) as trial, closing(Round(EFFORT, self._rng)) as apart:
                for each in self._rng.sample(contenders, len(contenders)):
                    apart.play(alone := {replace(each, module=None): Outcome()})
                    apart.close()
                    (trial[each],) = alone.values()
        for each, outcome in trial.items():
            earlier = match.outcomes[each.side.name].rounds if outcome.status == "ok" else []
            match.outcomes[each.side.name] = replace(outcome, rounds=earlier + outcome.rounds)

    @contextmanager
    def _attempt(self, contenders: Sequence[Contender]) -> Iterator[Outcomes]:
        trial, started = {each: Outcome() for each in contenders}, time.monotonic()
        yield trial
        if all(outcome.status != "failed" for outcome in trial.values()):
            self.seconds += time.monotonic() - started

    def _contenders(self, match: Match) -> Iterator[Contender]:
        for side in match.sides:
            if match.outcomes[side.name].status != "ok":
                continue
            cache = self._cache(match.entry, side)
            if isinstance(cache, Outcome):
                match.outcomes[side.name] = cache
            else:
                module = None if match.entry.shares_process else match.entry.suite
                yield replace(match.entry.contender, side=side, cache=cache, module=module)

    def _cache(self, entry: Entry, side: Side) -> Path | Outcome | None:
        """As in asv, `setup_cache` runs once for each side, in the folder that its benchmarks then run in."""
        if entry.cache_key is None:
            return None
        if (side, entry.cache_key) not in self._caches:
            folder = tempfile.mkdtemp(dir=self._scratch)
            reply = ask_once(
                side, "make_cache", entry.cache_timeout, name=entry.contender.benchmark, folder=folder
            )
            self._caches[side, entry.cache_key] = (
                Path(folder)
                if reply["status"] == "ok"
                else Outcome(reply["status"], f"setup_cache: {reply['reason']}")
            )
        return self._caches[side, entry.cache_key]


def _shows_compiling(entry: Entry) -> bool:
    return not entry.contender.repeats and entry.unit in ("bytes", "seconds")


def _by_suite(matches: Sequence[Match], rng: random.Random) -> list[Match]:
    """In random order, but a suite's cases together, so that its module is imported once."""
    shuffled = rng.sample(matches, len(matches))
    places = {match.entry.suite: at for at, match in enumerate(shuffled)}
    return sorted(shuffled, key=lambda match: places[match.entry.suite])
