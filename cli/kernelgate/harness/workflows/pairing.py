"""Measures two commits of a build session in pairs."""

from collections.abc import Callable
from contextlib import closing

from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness.builds.session import BuildSession, Built
from kernelgate.harness.measure.comparison import PairedComparison
from kernelgate.harness.selection import Selection
from kernelgate.harness.workflows.plan import Found, plan_comparison


def compare_commits(
    session: BuildSession,
    ends: tuple[Built, Built],
    selection: Selection,
    rules: Rules,
    budget: float,
    in_doubt: Callable[[Judgement], set[str]],
) -> PairedComparison:
    base, head = (Found(each.prepared.on(session.device), each.discovery) for each in ends)
    plan = plan_comparison(base, head, selection)
    with closing(session.project.source()) as source, session.host.progress() as advance:
        comparison = PairedComparison(source, plan, rules, budget)
        comparison.run(advance, in_doubt)
    return comparison
