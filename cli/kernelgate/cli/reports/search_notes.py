"""What a user should know of a search, beyond its trials."""

from collections.abc import Iterator, Sequence

from kernelgate.analysis.models import model_shares
from kernelgate.analysis.searches import CaseSearch, fault_of
from kernelgate.harness.sources.base import Case
from kernelgate.harness.tuning.neighbours import LEAST_VARIED
from kernelgate.harness.workflows.tune import Tuned
from kernelgate.planning.tuning import Rule
from kernelgate.reports.document import Name, Text, few_names
from kernelgate.reports.models import coverage_summary
from kernelgate.wording import count


def of_models(cases: Sequence[Case], found: Sequence[CaseSearch]) -> Iterator[Text]:
    ended = {(each.suite, each.case) for each in found if each.chosen}
    for model in model_shares(case.facts for case in cases if (case.suite, case.params["case"]) in ended):
        yield [Name(model.name), ": ", *coverage_summary(model)]


def of_cases(tuned: Tuned, left: Sequence[str], earlier_trials: int) -> Iterator[Text]:
    if earlier_trials:
        yield f"It went on from {count(earlier_trials, 'stored trial')}. To start afresh, give another --db."
    if left:
        yield ["Not tuned yet: ", *few_names(left), ". Run again to go on, or give a larger --budget."]
    for error in tuned.dropped_out:
        case = error.instance.case
        yield [Name(f"{case.suite} {case.params['case']}"), f" {error.status}: ", Name(error.reason)]
    if late := [" ".join(each.name) for each in tuned.too_late]:
        yield [
            "The time ran out among the shapes near ",
            *few_names(late),
            ". A larger --budget may give rules for more shapes.",
        ]
    if small := [" ".join(each.name) for each in tuned.too_small]:
        yield [
            "No other shape was tried for ",
            *few_names(small),
            f": that needs a size of {LEAST_VARIED} or more.",
        ]


def of_rules(tuned: Tuned, before: Sequence[Rule], after: Sequence[Rule]) -> Iterator[Text]:
    for rule in tuned.withdrawn:
        yield ["Left out of the file, since it did harm on a held-out shape: ", Name(str(rule))]
    for rule in tuned.harmful:
        yield ["Warning: your rule did harm on a held-out shape, and is still in the file: ", Name(str(rule))]
    for rule in tuned.wrong:
        yield [
            "Removed from the file, since it gives wrong results on a shape that it covers: ",
            Name(str(rule)),
        ]
    for text in map(str, after):
        if trial := tuned.suspect.get(text):
            failure = ["Warning: this rule's configuration failed on ", Name(" ".join(trial.case))]
            yield [*failure, f" ({fault_of(trial)}), and it is still in the file: ", Name(text)]
    known = (*after, *tuned.withdrawn, *tuned.wrong)
    told = [(each.operation, each.conditions, each.configuration) for each in known]
    for rule in before:
        if (rule.operation, rule.conditions, rule.configuration) not in told:
            yield ["Removed from the file, since a shape that it covers was tuned again: ", Name(str(rule))]
