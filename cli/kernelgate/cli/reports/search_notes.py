"""What a user should know of a search, beyond its trials."""

from collections.abc import Iterator, Mapping, Sequence

from kernelgate.analysis.models import model_shares
from kernelgate.analysis.searches import CaseSearch, Fault, fault_of
from kernelgate.harness.sources.base import Case
from kernelgate.harness.tuning.neighbours import LEAST_VARIED
from kernelgate.harness.tuning.rule_order import is_new_range, overlaps, overruled
from kernelgate.harness.tuning.rulebook import are_of_one_case
from kernelgate.harness.tuning.tuned import Tuned
from kernelgate.kernels.own.operations import OwnOperation
from kernelgate.planning.tuning import Rule
from kernelgate.planning.variants import UNTUNED
from kernelgate.reports.document import Name, Text, few_names
from kernelgate.reports.models import coverage_summary
from kernelgate.store.trials import Trial
from kernelgate.wording import count


def of_models(cases: Sequence[Case], found: Sequence[CaseSearch]) -> Iterator[Text]:
    ended = {(each.suite, each.case) for each in found if each.chosen}
    for model in model_shares(case.facts for case in cases if (case.suite, case.params["case"]) in ended):
        yield [Name(model.name), ": ", *coverage_summary(model)]


def of_unconfirmed(
    left: Sequence[str], kept: Sequence[str], found: Sequence[CaseSearch], *, is_interrupted: bool
) -> Iterator[Text]:
    barred = {f"{each.suite} {each.case}" for each in found if each.is_winner_barred}
    if is_interrupted:
        lack, usual = "the search was interrupted", "The search was interrupted."
    else:
        lack = "too little time was left to find the next best"
        usual = "The budget was too short, or the times too noisy."
    for is_barred, cause in ((True, f"The winner was wrong on another shape, and {lack}."), (False, usual)):
        if names := [name for name in left if (name in barred) == is_barred]:
            yield ["Not tuned yet: ", *few_names(names), f". {cause} Run again to go on."]
    if kept:
        yield [
            "This search decided no final for ",
            *few_names(kept),
            ". An earlier search's choice stays.",
        ]


def of_untried(found: Sequence[CaseSearch]) -> Iterator[Text]:
    def has_more(case: CaseSearch) -> bool:
        return case.tried + len({*case.barred} - {*case.faults}) < case.configurations

    if names := [f"{each.suite} {each.case}" for each in found if each.chosen == UNTUNED and has_more(each)]:
        yield ["Run again to try more configurations on ", *few_names(names), "."]


def of_cases(tuned: Tuned, earlier_trials: int) -> Iterator[Text]:
    if earlier_trials:
        yield f"It went on from {count(earlier_trials, 'stored trial')}. To start afresh, give another --db."
    for error in tuned.dropped_out:
        case = error.instance.case
        yield [Name(f"{case.suite} {case.params['case']}"), f" {error.status}: ", Name(error.reason)]
    if late := [" ".join(each.name) for each in tuned.too_late]:
        yield [
            "The time ran out among the shapes near ",
            *few_names(late),
            ". Another run may give rules for more shapes. If this recurs, give a longer --budget.",
        ]
    if small := [" ".join(each.name) for each in tuned.too_small]:
        yield [
            "No other shape was tried for ",
            *few_names(small),
            f": that needs a size of {LEAST_VARIED} or more.",
        ]
    if uneven := [" ".join(each.name) for each in tuned.uneven if each not in tuned.too_small]:
        yield [
            "No range was written for ",
            *few_names(uneven),
            ": on nearby shapes, the winner failed, could not run, or did not gain evenly.",
        ]


def of_functions(cases: Sequence[Case], operations: Mapping[str, object]) -> Iterator[Text]:
    for name in dict.fromkeys(case.suite for case in cases):
        functions = own.functions.values() if isinstance(own := operations[name], OwnOperation) else ()
        if variants := [each.name for each in functions if not each.is_peer]:
            yield [
                "Not searched, since auto never calls a plain function: ",
                *few_names(variants),
                ". Use run to rank those.",
            ]


def of_rules(tuned: Tuned, before: Sequence[Rule], after: Sequence[Rule]) -> Iterator[Text]:
    kept = list(map(_meaning, after))
    for rule, cause in (each for each in tuned.withdrawn if _meaning(each[0]) not in kept):
        outcome = {None: "was slower", Fault.WRONG: "was wrong"}.get(fault_of(cause), "failed")
        shape = Name(_shape_of(cause))
        yield [f"Left out of the file, since its configuration {outcome} on ", shape, ": ", Name(str(rule))]
    for rule in (each for each in tuned.harmful if each in after):
        yield ["Warning: your rule did harm on a held-out shape, and is still in the file: ", Name(str(rule))]
    if tuned.barred:
        yield [
            "Barred from every rule, for a wrong result on some shape: ",
            *few_names([" ".join(each) for each in sorted(tuned.barred)]),
            ". If a configuration is not meant for some shapes, say so in its where=.",
        ]
    for own, new in overlaps(after):
        yield ["Your range ", _bare(own), " stands above, and overlaps, the search's ", Name(str(new))]
    for own, new in overruled(before, after):
        yield ["A tuned shape has left your range ", _bare(own), " for a rule of its own: ", Name(str(new))]
    for text in (str(each) for each in after if each not in tuned.harmful):
        if trial := tuned.suspect.get(text):
            shape = Name(f"{trial.case[0]} {_shape_of(trial)}")
            failure = ["Warning: this rule's configuration failed on ", shape]
            yield [*failure, f" ({fault_of(trial)}), and it is still in the file: ", Name(text)]
    withdrawn = {rule.line for rule, _ in tuned.withdrawn}
    rewritten = [_meaning(rule) for rule, _ in tuned.withdrawn]
    for rule in before:
        if rule.line not in withdrawn and _meaning(rule) not in (*kept, *rewritten):
            change = _change_of(rule, after)
            yield [f"{change}, since this search tuned a shape that it covers: ", Name(str(rule))]


def _change_of(gone: Rule, after: Sequence[Rule]) -> str:
    if any(each.line == gone.line for each in after):
        return "Shortened"
    new = filter(is_new_range, after)
    if any(each.operation == gone.operation and are_of_one_case(gone, each) for each in new):
        return "Replaced by a new range"
    return "Removed from the file"


def _bare(rule: Rule) -> Name:
    """Within a sentence, its comment would have no clear end."""
    return Name(str(rule._replace(remark="")))


def _shape_of(trial: Trial) -> str:
    return " at ".join(filter(None, (trial.case[1], trial.sizes)))


def _meaning(rule: Rule) -> object:
    return rule.operation, rule.conditions, rule.configuration
