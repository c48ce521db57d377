"""Finds the commit behind a step, by pairing a commit before it with those in between."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Literal

from kernelgate.analysis.bisection import IndicatorCases, cases_to_watch, find_indicators
from kernelgate.analysis.estimates import MARGIN, Finding, Ratio
from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import provenance
from kernelgate.harness.builds.repository import git
from kernelgate.harness.builds.session import BuildSession, Built
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.explain import explaining
from kernelgate.harness.measure.comparison import PairedComparison
from kernelgate.harness.reach.differences import Inspected
from kernelgate.harness.sources.base import Case
from kernelgate.harness.workflows.pairing import compare_commits
from kernelgate.store.commits import short_hash
from kernelgate.store.explanations import Explanation
from kernelgate.store.records import Commit, Run, RunKind

Conclusion = Literal["found", "not reproduced", "inconclusive"]


@dataclass(frozen=True, kw_only=True)
class BisectTarget:
    """The step to look for."""

    good: str
    bad: str
    threshold: float
    """A step smaller than this need not be looked for."""
    cases: Collection[str] = ()
    """If there are any, only these are measured."""
    sign: int | None = None
    """1 for a change to the worse, -1 for one to the better, None for either."""


@dataclass(frozen=True)
class Probe:
    """A commit between the ends, paired with the good one."""

    commit: str
    finding: Literal["good", "bad", "does not build", "does not run", "not sure"]
    ratio: Ratio | None = None


@dataclass(frozen=True)
class Confirmation:
    """The pair of the commit that was found and the one before it."""

    base: Run
    head: Run
    comparison: PairedComparison
    explanations: Sequence[Explanation]


@dataclass
class Bisection:
    """A search for the commit behind a step, and what it has found."""

    good: str
    bad: str
    environment: str
    outcome: Conclusion = "inconclusive"
    ends: Judgement | None = None
    """Of `bad` against `good`."""
    indicators: IndicatorCases | None = None
    probes: list[Probe] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)
    """Oldest first: the one commit that was found, or those that could not be told apart."""
    own_ratio: Ratio | None = None
    """Of the last suspect, against the commit before the first."""
    is_merge: bool = False
    confirmation: Confirmation | None = None
    commits: dict[str, Commit] = field(default_factory=dict)
    interrupted: bool = False


def bisect_anywhere(
    sessions: Sequence[BuildSession], target: BisectTarget, budget: float
) -> tuple[BuildSession, Bisection]:
    """In the first environment that shows the step, or a slowdown if the step may go either way.

    It is not reproduced only if all of them rule it out.
    """
    signs = [target.sign] if target.sign or len(sessions) == 1 else [1, -1]
    tried, errors = [], dict[BuildSession, HarnessError]()
    for sign, session in itertools.product(signs, sessions):
        if session in errors:
            continue
        try:
            tried.append((session, found := _bisect(session, replace(target, sign=sign), budget)))
        except HarnessError as error:
            errors[session] = error
            continue
        if found.indicators or found.interrupted:
            return session, found
    for session, first in errors.items():
        raise first.within(session.builder.environment) if len(sessions) > 1 else first
    return max(tried, key=lambda each: each[1].outcome == "inconclusive")


def _bisect(session: BuildSession, target: BisectTarget, budget: float) -> Bisection:
    """`budget` is for each pair."""
    good, bad = session.resolve(target.good), session.resolve(target.bad)
    if good == bad or session.repository.merge_base(good, bad) != good:
        raise HarnessError(
            f"{target.good!r} does not come before {target.bad!r}: give the older revision first"
        )
    line = [good, *session.repository.first_parents(bad, after=good)[::-1]]
    # Where `good` lies on a merged branch, the first parents before that merge do not descend from it.
    descendants = set(
        git(session.repository.root, "rev-list", "--ancestry-path", f"{good}..{bad}", "--").split()
    )
    line = [commit for commit in line if commit == good or commit in descendants]
    found = Bisection(good, bad, session.builder.environment, commits=session.describe(line))
    with session.builder.locked():
        try:
            _Search(session, target, budget, found).run(line)
        except KeyboardInterrupt:
            found.interrupted = True
    return found


class _Search:
    def __init__(self, session: BuildSession, target: BisectTarget, budget: float, found: Bisection) -> None:
        self._session, self._target, self._budget, self._found = session, target, budget, found
        rules = session.configuration.settings.rules
        self._rules = Rules(
            target.threshold,
            target.threshold,
            target.threshold,
            rules.lower_is_better,
            rules.higher_is_better,
        )

    def run(self, line: list[str]) -> None:
        found, target = self._found, self._target
        base = self._end("base", found.good, "the good end")
        if target.cases or self._session.setup.bench:
            self._follow_undirected(base.discovery.cases)
        least = math.log(MARGIN)
        found.ends = self._pair(
            base,
            self._end("head", found.bad, "the bad end"),
            target.cases,
            lambda judgement: cases_to_watch(judgement, target.sign, least),
        ).judgement()
        if not found.ends.checks:
            raise HarnessError(
                "no chosen case runs on both ends with a direction: choose others with --bench"
            )
        if not (indicators := find_indicators(found.ends, target.sign, least)):
            is_clear = not cases_to_watch(found.ends, target.sign, least) and not found.ends.with_status(
                "unmeasured"
            )
            found.outcome = "not reproduced" if is_clear else "inconclusive"
            return
        found.indicators, found.suspects = indicators, line[1:]
        low, high, passed_over = 0, len(line) - 1, set[int]()
        while untried := [at for at in range(low + 1, high) if at not in passed_over]:
            at = min(untried, key=lambda at: abs(2 * at - low - high))
            found.probes.append(probe := self._probe(base, line[at], indicators))
            self._session.host.tell(f"{short_hash(line[at])}: {probe.finding}")
            if probe.finding == "good":
                low = at
            elif probe.finding == "bad":
                high = at
            else:
                passed_over.add(at)
            found.suspects = line[low + 1 : high + 1]
        self._confirm(line[low], line[high], indicators)

    def _follow_undirected(self, cases: Sequence[Case]) -> None:
        """Cases that were named are followed even if nobody has said which way is better."""
        rules = self._rules
        if names := [re.escape(each.name) for each in cases if not rules.direction(each)]:
            lower = (*rules.lower_is_better, re.compile(f"^(?:{'|'.join(names)})$"))
            self._rules = replace(rules, lower_is_better=lower)

    def _probe(self, base: Built, commit: str, indicators: IndicatorCases) -> Probe:
        try:
            head = self._session.build("head", commit, "a suspect")
        except BuildError:
            return Probe(commit, "does not build")
        judgement = self._pair(base, head, indicators.weights, indicators.in_doubt).judgement()
        ratio = indicators.ratio(judgement)
        is_cut_short = bool(judgement.with_status("unmeasured"))
        return Probe(
            commit,
            indicators.nearer_end(judgement) or ("not sure" if ratio or is_cut_short else "does not run"),
            ratio,
        )

    def _confirm(self, before: str, at: str, indicators: IndicatorCases) -> None:
        """In a new pair, since the search picked the suspect for how its earlier ones came out."""
        found = self._found

        def in_doubt(judgement: Judgement) -> set[str]:
            ratio = indicators.ratio(judgement)
            is_settled = ratio is None or ratio.finding() is Finding.EQUAL or indicators.shows_step(ratio)
            return set() if is_settled else set(indicators.weights)

        sides = (
            self._end("base", before, "the last good commit"),
            self._end("head", at, "the first bad commit"),
        )
        started = provenance.now()
        comparison = self._pair(*sides, indicators.weights, in_doubt)
        found.own_ratio = indicators.ratio(comparison.judgement())
        if len(found.suspects) == 1 and found.own_ratio and indicators.shows_step(found.own_ratio):
            found.outcome, found.is_merge = "found", bool(self._session.repository.find(f"{at}^2"))
            base, head = (
                replace(
                    self._session.new_run(each.commit, each.prepared.environment, RunKind.GATE, "gate"),
                    seed=comparison.seed,
                    started_at=started,
                    finished_at=provenance.now(),
                )
                for each in sides
            )
            is_explained = found.own_ratio.ratio > 1 and self._session.project.runs_python
            explanations = self._explain(sides, comparison) if is_explained else []
            found.confirmation = Confirmation(base, head, comparison, explanations)

    def _explain(self, sides: tuple[Built, Built], comparison: PairedComparison) -> list[Explanation]:
        project, judgement = self._session.project, comparison.judgement()
        base, head = (Inspected(each.prepared, each.discovery) for each in sides)
        names = [check.name for check in judgement.overall("case")]
        self._session.host.tell("Explaining the step")
        with closing(self._session.source()) as source:
            return explaining.explain(
                source,
                comparison.plan.groups,
                judgement,
                names,
                (base, head),
                project.name,
                explaining.SECONDS,
            )

    def _end(self, side: str, commit: str, role: str) -> Built:
        try:
            return self._session.build(side, commit, role)
        except BuildError as error:
            cause = str(error).splitlines()[-1]
            raise HarnessError(
                f"{role}, {short_hash(commit)}, does not build ({cause}): give revisions that do"
            ) from error

    def _pair(
        self, base: Built, head: Built, cases: Collection[str], in_doubt: Callable[[Judgement], set[str]]
    ) -> PairedComparison:
        wanted = self._session.selection(as_gated=not cases)
        return compare_commits(
            self._session, (base, head), replace(wanted, names=cases), self._rules, self._budget, in_doubt
        )
