"""A paired comparison: base against head, round after round, until there is a verdict or no budget."""

import math
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from kernelgate.analysis import evidence, stopping
from kernelgate.analysis.cases import CasePair, pair_cases
from kernelgate.analysis.estimates import Estimate
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Check, Judgement, judge
from kernelgate.harness.measure.group import Group, Outcome
from kernelgate.harness.measure.protocol import Effort
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.sources.base import BenchmarkSource, Case, Instance
from kernelgate.store.records import IDENTICAL, Measurement

# Turns are short: the closer two samples lie, the more of their noise they share.
EFFORT = Effort(turn_seconds=0.002, least_turns=3, most_turns=60, round_seconds=0.04, groups_a_round=24)

# Suspects run ahead of the other cases for at most this many rounds, and this share of the budget.
_SUSPECT_ROUNDS, _SUSPECT_SHARE = 14, 0.5
# The cases that a change reaches have this share of the budget to themselves, before any other has a turn.
_REACHED_SHARE = 0.6
# After a regression among them, the others are still measured if that takes no longer than this.
_BRIEF_SECONDS = 30
# A pilot takes about as long as this many rounds.
_PILOT_ROUNDS = 2


@dataclass
class Plan:
    """The cases of a paired comparison."""

    groups: list[Group] = field(default_factory=list)
    absent: list[tuple[str, Case, Outcome]] = field(default_factory=list)
    """A side's name, and a case that it cannot run, with the reason."""
    originals: dict[Group, Group] = field(default_factory=dict)
    """The base's own version of a group, if its suite differs: a change may break a case by editing it."""
    new: set[str] = field(default_factory=set)
    """The names that the base's own suite lacks."""
    from_own_suite: list[str] = field(default_factory=list)
    """The names that the base runs from its own suite, since it cannot run the head's."""
    reached: set[str] = field(default_factory=set)
    """The names of the cases that were seen to run what the change edits."""
    likely_broken: Sequence[Group] = ()
    seconds: float = 0
    """What finding those took of the budget."""

    def with_original_base(self, group: Group) -> Group | None:
        """Replaces a group whose base cannot run the head's suite, if its benchmarks are unedited."""
        original, heads = self.originals[group], group.live
        if group.rounds > 1 or any(each.side.name == "base" for each in heads):
            return None
        bases = {(each.case.name, each.case.version): each.side for each in original.outcomes}
        if not all((each.case.name, each.case.version) in bases for each in heads):
            return None
        own = (Instance(each.case, bases[each.case.name, each.case.version]) for each in heads)
        self.groups[self.groups.index(group)] = mended = Group((*own, *heads))
        del self.originals[group]
        self.from_own_suite += [each.case.name for each in heads]
        return mended

    def leave_out(self, identical: Collection[Group]) -> None:
        self.absent += [
            (each.side.name, each.case, Outcome("skipped", IDENTICAL))
            for group in identical
            for each in group.outcomes
        ]
        left_out = set(identical)
        self.groups = [group for group in self.groups if group not in left_out]


class PairedComparison:
    """The measuring of one plan, and its judgement so far."""

    def __init__(
        self, source: BenchmarkSource, plan: Plan, rules: Rules, budget: float, effort: Effort = EFFORT
    ) -> None:
        self.plan, self.rules, self.budget, self.seed = plan, rules, budget, secrets.randbits(32)
        self._runner = Runner(source, effort, plan.groups, self.seed)
        self._playing = {each.case.name for group in plan.groups for each in group.live}
        self._spent_on_suspects = 0.0
        self._advance: Callable[[float, str], None] = lambda share, text: None

    @property
    def seconds(self) -> float:
        return self.plan.seconds + self._runner.seconds

    @property
    def rounds(self) -> int:
        """The most that a case has had."""
        return max((group.rounds for group in self.plan.groups), default=0)

    @property
    def seconds_a_round(self) -> float:
        """What the next would take. A group that has had no round counts as an average one."""
        groups = self._groups_of(self._playing)
        known = [group.seconds for group in groups if group.seconds is not None]
        return sum(known) / max(len(known), 1) * len(groups)

    def measurements(self, side: str) -> list[Measurement]:
        found = {
            case.name: outcome.measurement(case) for name, case, outcome in self.plan.absent if name == side
        }
        fallbacks = [each for each in self.plan.originals.values() if each.rounds]
        for group in (*self.plan.groups, *fallbacks):
            for each, outcome in group.outcomes.items():
                if each.side.name == side:
                    found[each.case.name] = outcome.measurement(each.case)
        return list(found.values())

    def judgement(self) -> Judgement:
        cases = self._cases()
        return judge(cases, evidence.paired(cases), self.rules)

    def run(
        self,
        advance: Callable[[float, str], None],
        in_doubt: Callable[[Judgement], set[str]] | None = None,
    ) -> None:
        """After each group, `advance` gets the share of the budget that is spent, and what was measured.

        `in_doubt` names the cases that go on after a look. Without it, the aim is a gate's verdict, and the
        first broken case or regression ends the comparison.
        """
        self._advance = advance
        for batch in self._runner.batches(self.plan.likely_broken):
            self._play(batch, self._playing)
            if any(case.status == "broken" for case in self._cases()):
                return
        if self.plan.reached and self._playing - self.plan.reached and self._measure_reached():
            return
        for number in range(1, evidence.LOOKS[-1] + 1):
            due = self._behind(self._playing, number)
            for batch in self._runner.batches(self._runner.shuffled(self._groups_of(due))):
                self._play(batch, due)
                if self._is_short_of_time(number) and self._convict_suspects() and not in_doubt:
                    return
                if self.seconds >= self.budget:
                    return
            cases = self._cases()
            if not in_doubt and any(case.status == "broken" for case in cases):
                return
            self._playing &= {case.name for case in cases if case.status == "compared"}
            if number in evidence.LOOKS:
                judgement = self.judgement()
                if not in_doubt and judgement.verdict == "regression":
                    return
                self._playing &= (in_doubt or stopping.open_cases)(judgement) | self._owed_rounds()
            # A first round is the dearest, so it says little about whether a second fits.
            if not self._playing or (number > 1 and self.seconds + self.seconds_a_round > self.budget):
                return

    def _measure_reached(self) -> bool:
        """Until their checks are settled, or their share is spent. True if that ends the comparison."""
        playing = self._playing & self.plan.reached
        for number in range(1, evidence.LOOKS[-1] + 1):
            started = self.seconds
            for batch in self._runner.batches(self._runner.shuffled(self._groups_of(playing))):
                self._play(batch, playing)
            cases = self._cases()
            if self.seconds >= self.budget or any(case.status == "broken" for case in cases):
                return True
            playing &= {case.name for case in cases if case.status == "compared"}
            if number in evidence.LOOKS:
                whole = _whole_checks(self.judgement())
                if any(check.result == "regression" for check in whole):
                    return not self._are_others_brief()
                playing &= {name for check in whole if check.result == "open" for name in check.weights}
                rounds_left = next((look for look in evidence.LOOKS if look > number), number) - number
                if self.seconds + rounds_left * (self.seconds - started) > _REACHED_SHARE * self.budget:
                    break
            if not playing:
                break
        return False

    def _are_others_brief(self) -> bool:
        """Whether the cases that have had no turn are worth their first look, though the verdict is in."""
        groups = self._groups_of(self._playing)
        waiting = sum(not group.rounds for group in groups) / len(groups)
        seconds = waiting * self.seconds_a_round * (evidence.LOOKS[0] + _PILOT_ROUNDS)
        return seconds <= min(_BRIEF_SECONDS, self.budget - self.seconds)

    def _play(self, groups: Sequence[Group], names: Collection[str]) -> None:
        for group in self._runner.play_round(groups, names, self.budget - self.plan.seconds):
            if original := self.plan.originals.get(group):
                instead = self.plan.with_original_base(group) if group.live else original
                list(self._runner.play_round([instead]) if instead else ())
            self._advance(self.seconds / self.budget, f"round {max(group.rounds, 1)}, {group.case.suite}")

    def _is_short_of_time(self, number: int) -> bool:
        """Whether the budget would end before every case has had the rounds of the next look."""
        look = next(each for each in evidence.LOOKS if each >= number)
        rounds_left = look - number + 1 + (_PILOT_ROUNDS if number == 1 else 0)
        return self.seconds + rounds_left * self.seconds_a_round > self.budget

    def _convict_suspects(self) -> bool:
        """Gives rounds to the cases and suites that look past their thresholds. True if one is."""
        while self._spent_on_suspects < _SUSPECT_SHARE * self.budget and self.seconds < self.budget:
            judgement, before = self.judgement(), self.seconds
            suspects = [
                check
                for check in _whole_checks(judgement)
                if check.level in ("case", "suite")
                and check.estimate.mean > math.log1p(check.threshold)
                and check.weights.keys() <= self._playing
                and _could_be_shown(check)
            ]
            rounds = [int(check.estimate.degrees_of_freedom) + 1 for check in suspects]
            are_shown = [
                check.result == "regression" and done in evidence.LOOKS
                for check, done in zip(suspects, rounds, strict=True)
            ]
            if any(are_shown):
                return True
            # The fewest cases first: one slow case also makes its suite a suspect.
            open_ones = (each for each in zip(suspects, rounds, strict=True) if each[1] < _SUSPECT_ROUNDS)
            if not (chosen := min(open_ones, key=lambda each: len(each[0].weights), default=None)):
                return False
            due = self._behind(chosen[0].weights, chosen[1] + 1)
            for batch in self._runner.batches(self._groups_of(due)):
                self._play(batch, due)
            self._spent_on_suspects += self.seconds - before
        return False

    def _cases(self) -> list[CasePair]:
        return pair_cases(
            self.measurements("base"), self.measurements("head"), self.rules, self.plan.new, self.plan.reached
        )

    def _groups_of(self, names: Collection[str]) -> list[Group]:
        return [group for group in self.plan.groups if any(each.case.name in names for each in group.live)]

    def _behind(self, names: Collection[str], rounds: int) -> set[str]:
        return {
            each.case.name
            for group in self.plan.groups
            for each in group.live
            if each.case.name in names and len(group.outcomes[each].rounds) < rounds
        }

    def _owed_rounds(self) -> set[str]:
        """The cases that have had fewer rounds than they declare."""
        return {
            each.case.name
            for group in self.plan.groups
            for each in group.live
            if len(group.outcomes[each].rounds) < each.case.least_rounds
        }


def _whole_checks(judgement: Judgement) -> list[Check]:
    """The gated checks, less the suites of which some case has had no turn."""
    waiting = {case.suite for case in judgement.with_status("unmeasured")}
    return [
        check
        for check in judgement.checks
        if check.is_gated and (check.level != "suite" or check.name not in waiting)
    ]


def _could_be_shown(suspect: Check) -> bool:
    """After a suspect's last round, at the noise seen so far."""
    now = suspect.estimate
    if now.degrees_of_freedom < 2:
        return True
    error = now.standard_error * math.sqrt((now.degrees_of_freedom + 1) / _SUSPECT_ROUNDS)
    return now.mean > Estimate(now.mean, error, _SUSPECT_ROUNDS - 1).half_width(suspect.alarm_tail) / 2
