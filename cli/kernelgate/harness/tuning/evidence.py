"""What the trials so far say against a tuning file's rules, or for them."""

from collections.abc import Sequence

from kernelgate.analysis.losses import Losses, may_be_noise
from kernelgate.analysis.searches import CaseSearch, Fault, barred_by, fault_of
from kernelgate.harness.sources.base import Case
from kernelgate.harness.tuning.neighbours import Sizes, sizes_in
from kernelgate.harness.tuning.rule_order import is_searched_range
from kernelgate.harness.tuning.rulebook import Rulebook, words_of
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.tuned import Tuned
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Trial


class Evidence:
    """The trials of earlier searches, and then those of this one.

    The last word of a case's version stands for its operation's code.
    """

    def __init__(self, earlier: Sequence[Trial], own: Sequence[Trial]) -> None:
        """`own` may go on growing."""
        self.earlier, self._own = earlier, own

    def trials_of(self, case: Case) -> list[Trial]:
        own = (case.suite, case.params["case"]), case.version
        return [each for each in (*self.earlier, *self._own) if (each.case, each.measurement.version) == own]

    def barred(self, case: Case) -> dict[str, Trial]:
        return barred_by(self._trials_of_code(case))

    def search_of(self, case: Case) -> CaseSearch:
        return CaseSearch(case.suite, case.params["case"], self.trials_of(case), self.barred(case).keys())

    def confirms_rule(self, case: Case, rulebook: Rulebook) -> bool:
        """Whether the case has a rule for the choice that was last confirmed, even by an earlier search."""
        found = self.search_of(case)
        last = next((each for each in reversed(found.trials) if each.is_chosen), None)
        if not (last and last.key) or last.configuration in {*found.faults, *found.barred}:
            return False
        rule = rulebook.tuning().rule_for(case.suite, last.key)
        return bool(rule and rule.is_exact and str(rule.configuration) == last.configuration)

    def doubtful_losses(self, subject: Subject, configuration: str) -> list[Sizes]:
        """The shapes of the subject's kind on which the configuration lost only a probe, of any case."""
        losses = Losses(self._trials_of_code(subject.case))
        of_kind = losses.of(configuration, lambda key: words_of(key) == words_of(subject.key))
        shapes = (sizes_in(each.sizes) for each in of_kind if may_be_noise(each))
        return [each for each in shapes if len(each) == len(subject.sizes)]

    def withdraw_faulty(self, rulebook: Rulebook, subjects: Sequence[Subject], tuned: Tuned) -> None:
        """Every rule of a barred configuration, and a search's ranges over a shape that theirs lost on."""
        for subject in {each.operation: each for each in subjects}.values():
            barred, losses = self.barred(subject.case), Losses(self._trials_of_code(subject.case))
            tuned.barred.update((subject.operation, name) for name in barred)
            for rule in rulebook.rules_of(subject.operation):
                name = subject.full_name(rule.configuration)
                lost = [] if rule.is_exact else losses.of(name, rule.covers)
                if cause := barred.get(name) or (lost[0] if lost and is_searched_range(rule) else None):
                    rulebook.withdraw(rule)
                    tuned.withdrawn.append((rule, cause))
                elif name != UNTUNED and (failure := next(filter(fault_of, lost), None)):
                    tuned.suspect.setdefault(str(rule), failure)
        for subject in subjects:
            faults = self.search_of(subject.case).faults
            for rule in (each for each in rulebook.rules_of(subject.operation) if each.line):
                trial = faults.get(subject.candidate_for(rule.configuration))
                if trial and trial.configuration != UNTUNED and fault_of(trial) is not Fault.UNSUPPORTED:
                    tuned.suspect.setdefault(str(rule), trial)

    def _trials_of_code(self, case: Case) -> list[Trial]:
        """Of any case of the same operation, with the same code."""
        code = case.version.rpartition(" ")[2]
        trials = (each for each in (*self.earlier, *self._own) if each.case[0] == case.suite)
        return [each for each in trials if each.measurement.version.rpartition(" ")[2] == code]
