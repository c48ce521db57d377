"""An interleaved group, and what its rounds have measured so far."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernelgate.analysis.axes import Axes
from kernelgate.harness.measure.protocol import Profile
from kernelgate.harness.sources.base import Case, DropoutError, Instance, Loaded, Side
from kernelgate.store.records import NOT_REACHED, SAME_AS, Measurement, Method, Status


@dataclass
class Outcome:
    """What became of one instance."""

    status: Status = "ok"
    reason: str | None = None
    rounds: list[list[float]] = field(default_factory=list)
    """Each round's samples, one for each turn. An instance that drops out in any round has none."""
    method: Method = Method()  # noqa: RUF009 - a tuple

    def measurement(self, case: Case) -> Measurement:
        is_waiting = self.status == "ok" and not self.rounds
        return case.measurement(
            status="skipped" if is_waiting else self.status,
            reason=NOT_REACHED if is_waiting else self.reason,
            rounds=self.rounds,
            method=self.method,
        )


class Group:
    """Instances that take turns with each other: a case's variants or sides, and the readings beside them."""

    def __init__(self, instances: Iterable[Instance]) -> None:
        self.uid = secrets.token_hex(8)
        self.outcomes = {each: Outcome() for each in instances}
        self.case = next(iter(self.outcomes)).case
        """The first, which stands for them all in a progress report."""
        self.profiles: dict[Instance, Profile] = {}
        self.twins: dict[Instance, Instance] = {}
        """Each instance that makes just the launches of an earlier one, which is timed for both."""
        self.is_clash_confirmed = False
        self.clash: DropoutError | None = None
        """How an instance dropped out beside the others. Since then, each has run alone in a new process."""
        self.seconds: float | None = None
        """What its latest round took, less the pilot."""

    @property
    def live(self) -> list[Instance]:
        playing = (each for each, outcome in self.outcomes.items() if outcome.status == "ok")
        return [each for each in playing if each not in self.twins]

    @property
    def rounds(self) -> int:
        return max(len(each.rounds) for each in self.outcomes.values())

    def drop(self, error: DropoutError) -> None:
        """The other readings of a call that failed fail with it."""
        dropped = error.instance
        for each in self.live:
            is_same_call = (each.side, each.case.params) == (dropped.side, dropped.case.params)
            if each == dropped or (is_same_call and error.status == "failed"):
                self.outcomes[each] = Outcome(error.status, error.reason)

    def find_twins(self, loaded: Mapping[Instance, Loaded]) -> None:
        firsts: dict[object, Instance] = {}
        timed = [each for each in self.live if each in loaded and each.case.metric in ("time", "device")]
        for each in timed if len({one.case.variant for one in timed}) > 1 else ():
            if each.case.is_described and (launches := loaded[each].describe("launches")):
                first = firsts.setdefault((each.side, each.case.benchmark, each.case.problem, launches), each)
                if first != each:
                    self.twins[each] = first

    def measurements(self) -> list[Measurement]:
        return [self._outcome_of(each).measurement(each.case) for each in self.outcomes]

    def _outcome_of(self, instance: Instance) -> Outcome:
        if (first := self.twins.get(instance)) is None:
            return self.outcomes[instance]
        outcome = self.outcomes[first]
        return replace(outcome, reason=outcome.reason or f"{SAME_AS}{first.case.variant}")


def names_in(groups: Iterable[Group]) -> set[str]:
    return {each.case.name for group in groups for each in group.outcomes}


def group_variants(cases: Sequence[Case], side: Side, axes: Mapping[str, Axes] | None = None) -> list[Group]:
    """A group for each case's candidates. `axes` are by benchmark, and default to `variant`."""
    by_problem: dict[tuple[str, ...], list[Instance]] = {}
    for case in cases:
        problem = case.problem if axes is None else case.problem_along(axes[case.benchmark])
        by_problem.setdefault(problem, []).append(Instance(case, side))
    return list(map(Group, by_problem.values()))
