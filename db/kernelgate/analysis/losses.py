"""The shapes on which a configuration failed, or was slower than the built-in choice."""

from collections.abc import Callable, Sequence

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import MARGIN
from kernelgate.analysis.samples import samples_of
from kernelgate.analysis.searches import CaseSearch, Fault, fault_of, is_surely_slower
from kernelgate.planning.tuning import Key
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import Measurement
from kernelgate.store.trials import Stage, Trial

# A race may have only a few turns, so only a wide gap counts.
_FAR_BEHIND = 1.15
_LEAST_FINAL_ROUNDS = 3


class Losses:
    """The losses among the trials of one operation's code, which may be of many cases and searches."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        """Oldest first."""
        self._trials = trials
        self._by_configuration: dict[str, list[Trial]] = {}
        for each in trials:
            for name in (each.configuration, *each.twins):
                self._by_configuration.setdefault(name, []).append(each)
        usual = self._by_configuration.get(UNTUNED, ())
        self._usual = {each.measurement.method.group_uid: each for each in usual if each.measurement.rounds}

    def of(self, configuration: str, covers: Callable[[Key], bool]) -> list[Trial]:
        """For each covered shape on which the configuration loses, the trial that shows it."""
        by_shape: dict[frozenset[object], list[Trial]] = {}
        for each in self._by_configuration.get(configuration, ()):
            if each.key and fault_of(each) is not Fault.UNSUPPORTED and covers(each.key):
                by_shape.setdefault(frozenset(each.key.items()), []).append(each)
        return [loss for trials in by_shape.values() if (loss := _failure(trials) or self._slowdown(trials))]

    def _slowdown(self, trials: Sequence[Trial]) -> Trial | None:
        """The latest probe, held-out shape or final decides. Without one, the case's races do."""
        timed = [each for each in trials if each.measurement.rounds]
        for each in reversed(timed):
            own, usual = each.measurement, self._usual.get(each.measurement.method.group_uid)
            is_cut_short = each.stage is Stage.FINAL and len(own.rounds) < _LEAST_FINAL_ROUNDS
            if usual and each.stage is not Stage.HEAT and not is_cut_short:
                return each if _is_behind(each, usual) else None
        return timed[-1] if timed and self._lost_races(timed[-1]) else None

    def _lost_races(self, trial: Trial) -> bool:
        """By both its usual turn and its fastest."""
        own = trial.case, trial.measurement.version
        trials = [each for each in self._trials if (each.case, each.measurement.version) == own]
        races = CaseSearch(*trial.case, trials).races
        return all(
            racing.relative_costs(races, UNTUNED, ratio).get(trial.configuration, 1) > _FAR_BEHIND
            for ratio in (racing.usual_ratio, racing.best_ratio)
        )


def loses_probe(own: Measurement, usual: Measurement) -> bool:
    return racing.usual_ratio(own.rounds[0], usual.rounds[0]) > MARGIN


def may_be_noise(loss: Trial) -> bool:
    """A probe has one short round, which a busy machine can slow or hang."""
    return loss.stage is Stage.PROBE and fault_of(loss) in (None, Fault.HUNG)


def _failure(trials: Sequence[Trial]) -> Trial | None:
    """A hang counts only until a later trial gets through."""
    failed = (each for each in trials if fault_of(each))
    return next((each for each in failed if fault_of(each) is not Fault.HUNG or each is trials[-1]), None)


def _is_behind(trial: Trial, usual: Trial) -> bool:
    own, other = trial.measurement, usual.measurement
    if trial.stage is Stage.PROBE:
        return loses_probe(own, other)
    return is_surely_slower(*samples_of({"own": own, "usual": other}).values())
