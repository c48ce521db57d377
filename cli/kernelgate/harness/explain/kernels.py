"""What differs in the kernels that a case launches, and in the plans behind them."""

from collections.abc import Iterator, Mapping, Sequence

from kernelgate.analysis.growth import amounts, sure_growth
from kernelgate.harness.explain.passes import Observations
from kernelgate.harness.measure.observations import KernelUse, ObservedPlan
from kernelgate.store.explanations import Fact, KernelFinding

_NOT_LAUNCHED = KernelUse(0, 0, {})


def kernel_findings(base: Observations, head: Observations, slowdown: float) -> list[KernelFinding]:
    """Those whose device time grew the most come first."""
    passes = list(zip(base.launches, head.launches, strict=False))
    found = []
    for name in dict.fromkeys(name for both in passes for side in both for name in side):
        uses = [[both[at].get(name, _NOT_LAUNCHED) for both in passes] for at in (0, 1)]
        before, after = ([each.seconds for each in side] for side in uses)
        grown = sure_growth(before, after, slowdown / 2)
        facts = [
            {**next((each.facts for each in own if each.launches), {}), **side.registers.get(name, {})}
            for own, side in zip(uses, (base, head), strict=True)
        ]
        shown = _paired(*facts) if all(facts) else ()
        found.append(
            KernelFinding(
                name=name,
                launches=amounts(*([each.launches for each in side] for side in uses)),
                seconds=grown or amounts(before, after),
                has_grown=grown is not None,
                facts=[each for each in shown if each.base != each.head or _is_a_resource(each)],
            )
        )
    return sorted(found, key=lambda each: (not each.has_grown, -each.seconds.growth))


def plan_differences(base: Sequence[ObservedPlan], head: Sequence[ObservedPlan]) -> list[Fact]:
    """Of each operation's plans, in the order in which they were made."""
    variants, fields = [], []
    for operation in dict.fromkeys(each.operation for each in base):
        own = ([each for each in side if each.operation == operation] for side in (base, head))
        for before, after in zip(*own, strict=False):
            if before.fields == after.fields:
                continue
            if (chosen := (_chosen(before), _chosen(after)))[0] != chosen[1]:
                variants.append(Fact(f"{operation}: variant", *chosen))
            fields += [
                Fact(f"{operation}: {each.name}", each.base, each.head)
                for each in _paired(before.fields, after.fields)
                if each.base != each.head
            ]
    # A field that only one side has follows from another difference, and a geometry's have no names.
    fields.sort(key=lambda each: (not (each.base and each.head), ".geometry." in each.name))
    return list(dict.fromkeys([*variants, *fields]))


def _is_a_resource(fact: Fact) -> bool:
    return fact.name in ("registers", "spilled bytes") or (
        fact.name == "local memory bytes" and fact.head != "0"
    )


def _chosen(plan: ObservedPlan) -> str:
    """`auto` has chosen the variants that give its plan."""
    return " or ".join(plan.same_as) if plan.variant == "auto" and plan.same_as else plan.variant


def _paired(base: Mapping[str, str], head: Mapping[str, str]) -> Iterator[Fact]:
    return (Fact(name, base.get(name, ""), head.get(name, "")) for name in {**base, **head})
