"""Plays base against head, round after round, until the verdict is sure or the budget is spent."""

import random
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelgate.analysis import evidence, stopping
from kernelgate.analysis.cases import NOT_REACHED, line_up
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement, judge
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


@dataclass
class Duel:
    matches: Sequence[Match]
    new: Collection[str]
    rules: Rules
    budget: float
    seed: int
    scratch: Path
    rounds: int = 0
    """Those that are complete. A case that settled early has had fewer."""
    seconds: float = 0.0
    """Spent on measuring, which leaves out `setup_cache` and attempts that failed."""
    _caches: dict[tuple[Side, str], Path | Outcome] = field(default_factory=dict)

    def measurements(self, side: str) -> list[Measurement]:
        return [match.measurement(side) for match in self.matches if side in match.outcomes]

    def judgement(self) -> Judgement:
        cases = line_up(self.measurements("base"), self.measurements("head"), self.rules, self.new)
        return judge(cases, evidence.paired(cases), self.rules)

    @property
    def playing(self) -> list[Match]:
        return [match for match in self.matches if match.sides and not match.is_settled]

    @property
    def seconds_a_round(self) -> float:
        """What the next would take. A case that has had no round counts as an average one."""
        known = [match.seconds for match in self.playing if match.seconds is not None]
        return sum(known) / max(len(known), 1) * len(self.playing)

    def run(self, on_case: Callable[[Entry], None]) -> None:
        rng = random.Random(self.seed)
        while self.playing and self.rounds < EFFORT.rounds:
            if not self._play_round(_by_suite(self.playing, rng), rng, on_case):
                return
            self.rounds += 1
            cases = line_up(self.measurements("base"), self.measurements("head"), self.rules, self.new)
            if any(case.status == "broken" for case in cases):
                return
            wanted = {case.name for case in cases if case.status == "compared"}
            if self.rounds in evidence.LOOKS:
                wanted &= stopping.open_cases(self.judgement())
            for match in self.playing:
                match.is_settled = match.entry.name not in wanted
            # A first round is the dearest, so it says little about whether a second fits.
            if self.rounds > 1 and self.seconds + self.seconds_a_round > self.budget:
                return

    def _play_round(
        self, order: Sequence[Match], rng: random.Random, on_case: Callable[[Entry], None]
    ) -> bool:
        """False when the budget ran out first."""
        for first in range(0, len(order), EFFORT.batch_size):
            with closing(Round(EFFORT, rng)) as shared:
                for match in order[first : first + EFFORT.batch_size]:
                    if (before := self.seconds) >= self.budget:
                        return False
                    self._play(match, shared, rng)
                    if match.original and all(each.status != "ok" for each in match.outcomes.values()):
                        self._play(match.original, None, rng)
                        if match.original.outcomes["base"].status == "ok":
                            match.outcomes["base"] = match.original.outcomes["base"]
                    match.seconds = self.seconds - before
                    on_case(match.entry)
        return True

    def _play(self, match: Match, shared: Round | None, rng: random.Random) -> None:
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
            with self._attempt(contenders) as trial, closing(Round(EFFORT, rng)) as apart:
                for each in rng.sample(contenders, len(contenders)):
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
            folder = tempfile.mkdtemp(dir=self.scratch)
            reply = ask_once(
                side, "make_cache", entry.cache_timeout, name=entry.contender.benchmark, folder=folder
            )
            self._caches[side, entry.cache_key] = (
                Path(folder)
                if reply["status"] == "ok"
                else Outcome(reply["status"], f"setup_cache: {reply['reason']}")
            )
        return self._caches[side, entry.cache_key]


def _by_suite(matches: Sequence[Match], rng: random.Random) -> list[Match]:
    """In random order, but a suite's cases together, so that its module is imported once."""
    shuffled = rng.sample(matches, len(matches))
    places = {match.entry.suite: at for at, match in enumerate(shuffled)}
    return sorted(shuffled, key=lambda match: places[match.entry.suite])
