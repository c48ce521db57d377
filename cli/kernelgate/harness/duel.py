"""Plays base against head, round after round, until the verdict is sure or the budget is spent."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from kernelgate.analysis import evidence, stopping
from kernelgate.analysis.cases import line_up
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement, judge
from kernelgate.harness.arena import EFFORT, Arena, Match
from kernelgate.harness.catalog import Entry
from kernelgate.store.records import Measurement


@dataclass
class Duel:
    matches: Sequence[Match]
    new: Collection[str]
    rules: Rules
    budget: float
    arena: Arena
    in_doubt: Callable[[Judgement], set[str]] = stopping.open_cases
    """The cases that go on after a look."""
    ends_when_broken: bool = True
    rounds: int = 0
    """Those that are complete. A case that settled early has had fewer."""

    @property
    def seconds(self) -> float:
        return self.arena.seconds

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

    def run(self, advance: Callable[[float, str], None]) -> None:
        """After each case, `advance` gets the share of the budget that is spent, and what was measured."""

        def on_case(entry: Entry) -> None:
            advance(self.seconds / self.budget, f"round {self.rounds + 1}, {entry.suite}")

        while self.playing and self.rounds < EFFORT.rounds:
            if not self.arena.play_round(self.playing, on_case, self.budget):
                return
            self.rounds += 1
            cases = line_up(self.measurements("base"), self.measurements("head"), self.rules, self.new)
            if self.ends_when_broken and any(case.status == "broken" for case in cases):
                return
            wanted = {case.name for case in cases if case.status == "compared"}
            if self.rounds in evidence.LOOKS:
                wanted &= self.in_doubt(self.judgement())
            for match in self.playing:
                match.is_settled = match.entry.name not in wanted
            # A first round is the dearest, so it says little about whether a second fits.
            if self.rounds > 1 and self.seconds + self.seconds_a_round > self.budget:
                return
