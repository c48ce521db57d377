"""What a reviewer should know of a gate, beyond its numbers."""

from collections.abc import Iterator, Sequence

from kernelgate.harness.workflows.gate import GateResult
from kernelgate.reports.document import Name, Text, few_names


def gate_notes(result: GateResult) -> Iterator[Text]:
    edits, cases = result.configuration.edits, result.judgement.cases
    whose = "the base's" if result.configuration.uses_base_suite else "the working tree's"
    if result.interrupted:
        yield "The run was interrupted."
    yield from _reach_notes(result)
    if edits.benchmarks:
        yield [
            "This change edits the benchmarks: ",
            *few_names(edits.benchmarks),
            f". Both sides ran {whose} suite.",
        ]
    working = {case.name for case in cases if case.status == "compared"}
    if own := [name for name in result.comparison.plan.from_own_suite if name in working]:
        yield ["The base ran its own version of ", *few_names(own), ", since it cannot run the edited suite."]
    if result.configuration.uses_base_suite and not result.configuration.project.runs_python:
        yield "Each side ran its own scripts and programs, so review any change to what they measure."
    if edits.config:
        yield f"This change edits the suite's configuration. Both sides used {whose}."
    if edits.settings:
        yield ["This change edits ", Name("[tool.kernelgate]"), ". The base's settings were used."]
    if new := [case.name for case in cases if case.is_new and case.status == "compared"]:
        yield ["New in the suite, and compared: ", *few_names(new), "."]
    if result.is_same_code:
        yield "Warning: base and head are the same code."
    elif result.shared_location:
        yield ["Warning: both sides import the project from ", Name(str(result.shared_location)), "."]
    if result.differing_packages:
        versions = [f"{name} {old} to {new}" for name, (old, new) in result.differing_packages.items()]
        yield ["The sides also differ in: ", *few_names(versions), "."]
    yield from _tuning_notes(result)
    for warning in result.warnings:
        yield ["Warning: ", Name(warning), "."]
    if result.unmeasured:
        yield ["Not measured, of the matrix: ", *few_names(result.unmeasured), "."]
    errors = (group.clash for group in result.comparison.plan.groups if group.clash)
    if clashes := {
        each.instance.case.name: each.reason for each in errors if each.instance.case.name in working
    }:
        reason = Name(next(iter(clashes.values())))
        yield [
            "Warning: ",
            *few_names(list(clashes)),
            " did not run beside the other side (",
            reason,
            "), and then did alone.",
        ]


def _tuning_notes(result: GateResult) -> Iterator[Text]:
    if result.unapplied_tuning:
        yield ["Warning: ", Name(result.unapplied_tuning), "."]
    elif result.head.tuning and result.head.tuning == result.base.tuning:
        yield ["Both sides followed the tuning file ", Name(result.head.tuning), "."]
    with_auto = {case.suite for case in result.judgement.cases if case.either.params.get("variant") == "auto"}
    if judged := [name for name in result.retuned if name in with_auto]:
        yield [
            "This change edits the tuning rules of ",
            *few_names(judged),
            ". Only the cases' shapes were timed.",
        ]
    if unjudged := [name for name in result.retuned if name not in with_auto]:
        yield [
            "Warning: this change edits the tuning rules of ",
            *few_names(unjudged),
            ", and the verdict does not cover that. To time those rules, give their shapes with ",
            Name("--cases"),
            ", and measure ",
            Name("auto"),
            ".",
        ]


def _reach_notes(result: GateResult) -> Iterator[Text]:
    has_identical = bool(result.judgement.with_status("identical"))
    if result.are_sides_alike and has_identical:
        yield [
            "Apart from the benchmarks, the" if result.configuration.edits.benchmarks else "The",
            " two sides have the same code, compiled parts, data files and dependencies. ",
            Name("--measure-all"),
            " measures them anyway.",
        ]
    elif result.differing_files:
        unread = " No identical case reads such a file." if has_identical else ""
        yield ["The sides differ in ", *few_names(result.differing_files), ".", unread]
    if result.reach.suspects:
        yield [
            "Some cases were measured because their code could lead to ",
            *few_names(result.reach.suspects),
            ".",
        ]
    if result.reach.doubt:
        yield ["Cases that may be identical were not left out: ", Name(result.reach.doubt), "."]


def omission_note(environments: Sequence[str], error: Exception) -> Text:
    return ["Not measured in ", *few_names(environments), ": ", Name(str(error)), "."]
