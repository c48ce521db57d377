"""What a search found, from its stored trials."""

import itertools
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import Finding, Ratio, geomean
from kernelgate.analysis.ranking import ERROR_RATE
from kernelgate.analysis.samples import Pair, Sample, ratio_of, samples_of
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import Measurement
from kernelgate.store.trials import Stage, Trial, in_groups


class Fault(StrEnum):
    """Why a configuration has no time."""

    WRONG = "wrong"
    UNBUILT = "does not build"
    CRASHED = "crashes"
    HUNG = "hangs"
    RAISED = "raises an error"
    UNSUPPORTED = "cannot run here"


_FAULTS = {
    "WrongResultError": Fault.WRONG,
    "CompileError": Fault.UNBUILT,
    "crashed": Fault.CRASHED,
    "exited": Fault.CRASHED,
    "timed out": Fault.HUNG,
}


def fault_of(trial: Trial) -> Fault | None:
    status, reason = trial.measurement.status, trial.measurement.reason or ""
    if status != "failed":
        return None if status == "ok" else Fault.UNSUPPORTED
    return next((fault for start, fault in _FAULTS.items() if reason.startswith(start)), Fault.RAISED)


def barred_by(trials: Sequence[Trial]) -> dict[str, Trial]:
    """Of one suite's trials, the first that bars each configuration from every rule: one with a wrong result.

    No check can tell a fault of one shape from a data race, which may strike on any. A shape on which the
    built-in choice fails too does not count. The bar covers the twins on that shape, and on the case.
    """
    failed = [each for each in trials if each.measurement.status == "failed"]
    excused = {each.group for each in failed if each.configuration == UNTUNED}
    on_case = {(each.case, each.configuration): each.twins for each in trials if not each.sizes}
    return {
        name: each
        for each in reversed(failed)
        if fault_of(each) is Fault.WRONG and each.group not in excused
        for name in (each.configuration, *each.twins, *on_case.get((each.case, each.configuration), ()))
    }


class HeldOutShape(NamedTuple):
    """`auto` with the tuning file, on a shape that played no part in that file."""

    suite: str
    case: str
    sizes: str
    samples: Mapping[str, Sample]
    is_tuned: bool
    """Whether a rule gives it other launches than the built-in choice."""

    @property
    def gain(self) -> Pair:
        return self.samples[UNTUNED], self.samples["auto"]

    @property
    def regret(self) -> Ratio:
        """Its time over that of the fastest, itself included. So no part of the interval is below 1."""
        own = self.samples["auto"]
        ratios = [geomean_ratio([(own, each)]) for each in self.samples.values()]
        return Ratio(*map(max, zip(*map(astuple, ratios), strict=True)))


@dataclass(frozen=True)
class CaseSearch:
    """The trials of one case, oldest first."""

    suite: str
    case: str
    trials: Sequence[Trial]
    barred: Collection[str] = ()
    """The configurations that gave a wrong result, on any shape."""

    def of_stage(self, *stages: Stage) -> list[Trial]:
        return [each for each in self.trials if each.stage in stages]

    @cached_property
    def faults(self) -> dict[str, Trial]:
        """By configuration, at the case's own sizes."""
        latest = {each.configuration: each for each in self.of_stage(Stage.HEAT, Stage.FINAL)}
        return {name: each for name, each in latest.items() if fault_of(each)}

    @property
    def nearby_faults(self) -> list[Trial]:
        """Those at other sizes."""
        resized = self.of_stage(Stage.PROBE, Stage.HELD_OUT)
        return [each for each in resized if each.measurement.status == "failed"]

    @cached_property
    def races(self) -> list[racing.Race]:
        """Those of qualifying and the heats. A final counts as one more."""
        return [
            race_of({name: each.measurement for name, each in group.items()}, stage)
            for stage in (Stage.HEAT, Stage.FINAL)
            for group in in_groups(self.of_stage(stage))
        ]

    @cached_property
    def costs(self) -> dict[str, float]:
        """Each sound configuration's usual time over that of the built-in choice, fastest first."""
        costs = racing.relative_costs(self.races, UNTUNED)
        unsound = {*self.faults, *self.barred}
        return _lowest_first({name: cost for name, cost in costs.items() if name not in unsound})

    @cached_property
    def mean_costs(self) -> dict[str, float]:
        """As `costs`, but with each one's stalls. On a busy machine, the machine's are among those."""
        factors: dict[str, list[float]] = {}
        for name, turns in itertools.chain(*(race.items() for race in self.races)):
            usual = statistics.median(turns)
            factors.setdefault(name, []).extend(each / usual for each in turns)
        means = {name: statistics.fmean(own) for name, own in factors.items()}
        return _lowest_first({name: cost * means[name] / means[UNTUNED] for name, cost in self.costs.items()})

    @cached_property
    def prospects(self) -> dict[str, float]:
        """Each sound configuration's time over the leader's, by its usual turn or else its fastest.

        The lower of the two counts, so that noise does not keep a good configuration out of the heats.
        """
        fastest = racing.relative_costs(self.races, UNTUNED, racing.best_ratio)
        measures = [self.costs, {name: fastest[name] for name in self.costs}]
        leads = [min(each.values(), default=1) for each in measures]
        lower = {
            name: min(each[name] / lead for each, lead in zip(measures, leads, strict=True))
            for name in self.costs
        }
        return _lowest_first(lower)

    @cached_property
    def call_seconds(self) -> float:
        """Of the built-in choice."""
        return statistics.median(each for race in self.races for each in race.get(UNTUNED, ()))

    def turns_of(self, configuration: str) -> int:
        return sum(len(race.get(configuration, ())) for race in self.races)

    @property
    def tried(self) -> int:
        """A rule's configuration plays the final, even if it is of a variant that is not searched."""
        return min(len(set(self.faults).union(*self.races) - {UNTUNED}), self.configurations)

    @property
    def configurations(self) -> int:
        return self.trials[-1].configurations

    @cached_property
    def final(self) -> Mapping[str, Trial]:
        """The latest."""
        return next(reversed(in_groups(self.of_stage(Stage.FINAL))), {})

    @cached_property
    def speedups(self) -> dict[str, Ratio]:
        speedups = racing.final_speedups(_samples(self.final), UNTUNED)
        return {name: each for name, each in speedups.items() if name not in self.barred}

    @property
    def chosen(self) -> str | None:
        """None until a final has ended, and if its winner was then barred."""
        marked = (name for name, each in self.final.items() if each.is_chosen)
        return next((name for name in marked if name not in self.barred), None)

    @property
    def is_winner_barred(self) -> bool:
        return any(each.is_chosen and name in self.barred for name, each in self.final.items())

    @property
    def held_out(self) -> list[HeldOutShape]:
        """Those of the chosen configuration."""
        since_final = itertools.takewhile(lambda each: each.stage is not Stage.FINAL, reversed(self.trials))
        trials = [each for each in since_final if each.stage is Stage.HELD_OUT] if self.chosen else []
        shapes = []
        for group in in_groups(each for each in reversed(trials) if each.configuration not in self.barred):
            if {"auto", UNTUNED} <= (samples := _samples(group)).keys():
                is_tuned = samples["auto"] != samples[UNTUNED]
                shapes.append(HeldOutShape(self.suite, self.case, group["auto"].sizes, samples, is_tuned))
        return shapes


def case_searches(trials: Sequence[Trial]) -> list[CaseSearch]:
    by_case: dict[tuple[str, str], list[Trial]] = {}
    for each in trials:
        by_case.setdefault(each.case, []).append(each)
    suites = {suite for suite, _ in by_case}
    barred = {suite: barred_by([each for each in trials if each.case[0] == suite]) for suite in suites}
    return [CaseSearch(suite, case, own, barred[suite].keys()) for (suite, case), own in by_case.items()]


def race_of(group: Mapping[str, Measurement], stage: Stage) -> racing.Race:
    """A final's turns differ in length from one finalist to the next, so its rounds stand for turns."""
    return {
        name: each.round_values if stage is Stage.FINAL else list(itertools.chain(*each.rounds))
        for name, each in group.items()
        if each.rounds
    }


def geomean_ratio(pairs: Sequence[Pair]) -> Ratio:
    return ratio_of(pairs, ERROR_RATE)


def is_surely_slower(one: Sample, other: Sample) -> bool:
    return geomean_ratio([(one, other)]).finding() is Finding.SLOWER


def geomean_regret(shapes: Sequence[HeldOutShape]) -> Ratio:
    """Its ends are the geomeans of the shapes' own, which errs on the wide side."""
    return Ratio(*map(geomean, zip(*(astuple(each.regret) for each in shapes), strict=True)))


def _lowest_first(costs: Mapping[str, float]) -> dict[str, float]:
    return {name: costs[name] for name in sorted(costs, key=costs.__getitem__)}


def _samples(group: Mapping[str, Trial]) -> dict[str, Sample]:
    return samples_of({name: each.measurement for name, each in group.items()})
