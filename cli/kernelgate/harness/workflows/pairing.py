"""Measures two commits of a build session in pairs."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness.builds.session import BuildSession, Built
from kernelgate.harness.measure.comparison import EFFORT, PairedComparison
from kernelgate.harness.selection import Selection
from kernelgate.harness.workflows.plan import Found, plan_comparison

# Nobody waits for these as for a gate, so their pilots get this share of the budget, up to so many seconds.
_PILOT_SHARE, _MOST_PILOT_SECONDS = 0.125, 60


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
    pilot_seconds = max(min(budget * _PILOT_SHARE, _MOST_PILOT_SECONDS), EFFORT.pilot_seconds)
    with closing(session.source()) as source, session.host.progress() as advance:
        comparison = PairedComparison(
            source, plan, rules, budget, replace(EFFORT, pilot_seconds=pilot_seconds)
        )
        comparison.run(advance, in_doubt)
    return comparison
