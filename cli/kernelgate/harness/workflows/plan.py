"""Matches the cases that base and head find, and plans the paired comparison of the chosen ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.measure.comparison import Plan
from kernelgate.harness.measure.group import Group, Outcome
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import Case, Discovery, Instance, Side


class Found(NamedTuple):
    """A side, and what it finds in a suite."""

    side: Side
    discovery: Discovery


def choose_among(found: Sequence[Found], cases: Sequence[Case], selection: Selection) -> list[Case]:
    if not cases:
        for fault in (reason for each in found for reason in each.discovery.faults.values()):
            raise HarnessError(
                f"the benchmarks load on neither side ({fault}): mend them, or what they import"
            )
        raise HarnessError(found[0].discovery.emptiness)
    return selection.choose(cases)


def plan_comparison(base: Found, head: Found, selection: Selection, other: Found | None = None) -> Plan:
    """`other` is a side with its own suite, where that is not the one which runs."""
    if base.discovery.part != "module" and not base.discovery.cases:
        raise HarnessError(base.discovery.blame(next(iter(base.discovery.faults.values())), "the base's"))
    on_head = _by_name(head.discovery.cases)
    on_base = _aligned(base.discovery.cases, on_head)
    running = on_head | on_base
    others = _aligned(other.discovery.cases, on_head or on_base) if other else {}
    chosen = choose_among(
        [head, base],
        list((running | {name: others[name] for name in others if name not in running}).values()),
        selection,
    )
    plan, instances = Plan(), list[Instance]()
    for case in chosen:
        if case.name in running:
            for found, present in ((base, on_base), (head, on_head)):
                if case.name in present:
                    instances.append(Instance(case, found.side))
                elif other and found is base and _runs_from_own_suite(case, base, other, others):
                    instances.append(Instance(case, other.side))
                    plan.from_own_suite.append(case.name)
                else:
                    plan.absent.append((found.side.name, case, _absence(case, found.discovery)))
        elif other and other.side.name == "head":
            plan.absent.append(("head", case, Outcome("skipped", "the base's suite does not have it")))
        elif other and head.discovery.fault(case.suite):
            # The change did not remove it, but broke its module. The base runs it from its own suite.
            instances.append(Instance(case, other.side))
            plan.absent.append(("head", case, _absence(case, head.discovery)))
        else:
            plan.absent.append(
                ("base", case, Outcome("skipped", "the working tree's suite does not have it"))
            )
    plan.groups = _grouped(instances)
    if other and other.side.name == "base":
        plan.new = {case.name for case in chosen} - others.keys()
        for group in plan.groups:
            names = [name for name in _by_name(each.case for each in group.outcomes) if name in others]
            if names and group.case.name in running:
                plan.originals[group] = Group(Instance(others[name], other.side) for name in names)
    if head.discovery.part != "module":  # Each side has its own suite.
        plan.new = {
            each.name for each in chosen if each.name not in on_base and not base.discovery.fault(each.suite)
        }
    listed = {case.suite for case in (*chosen, *running.values())}
    for module in sorted(base.discovery.faults.keys() | head.discovery.faults.keys()):
        if not any(head.discovery.covers(module, suite) for suite in listed):
            # No side can list its cases, so the module stands for them.
            name = module or "__init__"
            case = Case(benchmark=name, suite=name, metric="tracked", unit="", direction=0)
            plan.absent += [(each.side.name, case, _absence(case, each.discovery)) for each in (base, head)]
    return plan


def _runs_from_own_suite(case: Case, base: Found, other: Found, others: Mapping[str, Case]) -> bool:
    """The base may be unable to load a module of the head's suite, in which this benchmark is as it was."""
    is_unedited = case.name in others and others[case.name].version == case.version
    return other.side.name == "base" and is_unedited and bool(base.discovery.fault(case.suite))


def _by_name(cases: Iterable[Case]) -> dict[str, Case]:
    return {case.name: case for case in cases}


def _aligned(cases: Sequence[Case], model: dict[str, Case]) -> dict[str, Case]:
    """Gives the model's names to cases that differ only in a parameter's text, such as a path's."""
    own = _by_name(cases)
    spare = {case.position: case for name, case in model.items() if name not in own and case.position}
    return _by_name(case if name in model else spare.get(case.position, case) for name, case in own.items())


def _grouped(instances: Sequence[Instance]) -> list[Group]:
    """Each variant has a group of its own, since it stops when its own ratio is settled."""
    groups: dict[object, list[Instance]] = {}
    for each in instances:
        groups.setdefault((each.case.problem, each.case.variant), []).append(each)
    return list(map(Group, groups.values()))


def _absence(case: Case, discovery: Discovery) -> Outcome:
    if fault := discovery.fault(case.suite):
        return Outcome("failed", discovery.blame(fault))
    return Outcome("skipped", "the suite does not list it on this side")
