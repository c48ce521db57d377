"""A gate from end to end: resolve, and then in each environment build, list, trace, measure and explain."""

import tempfile
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from kernelgate.analysis.rules import Patterns
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import provenance
from kernelgate.harness.builds import revisions, sides
from kernelgate.harness.builds.configuration import Configuration, configure
from kernelgate.harness.builds.sides import Prepared
from kernelgate.harness.errors import BuildError, HarnessError, NoCasesError
from kernelgate.harness.explain import explaining
from kernelgate.harness.host import Host, Setup
from kernelgate.harness.measure.comparison import PairedComparison, Plan
from kernelgate.harness.measure.group import names_in
from kernelgate.harness.reach.differences import Differences, Inspected, Sides, find_differences
from kernelgate.harness.reach.sorting import Reach, find_reach, on_both_sides
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import BenchmarkSource
from kernelgate.harness.workflows.plan import Found, plan_comparison
from kernelgate.store.database import Database
from kernelgate.store.explanations import Explanation
from kernelgate.store.gates import save_gate
from kernelgate.store.records import Described, Gate, Run, RunKind
from kernelgate.store.writing import Writer
from kernelgate.wording import count


@dataclass(frozen=True, kw_only=True)
class GateRequest(Setup):
    """The gate's options. What is not given comes from the base's settings."""

    base: str
    head: str | None = None
    base_suite: bool = False
    threshold: float | None = None
    budget: float | None = None
    accept: Patterns = ()
    measures_all: bool = False
    outputs: Sequence[Path] = ()
    """The files that the command writes, which are no edits of the working tree."""


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """What a gate found in one environment."""

    kind: revisions.Kind
    configuration: Configuration
    base: Run
    head: Run
    judgement: Judgement
    comparison: PairedComparison
    interrupted: bool = False
    build_log: str | None = None
    is_same_code: bool = False
    shared_location: Path | None = None
    differing_packages: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    unmeasured: Sequence[str] = ()
    """The parts of the matrix that the gate leaves out."""
    are_sides_alike: bool = False
    """Whether nothing differs that a benchmark can read."""
    differing_files: Sequence[str] = ()
    reach: Reach = field(default_factory=Reach)
    explanations: Sequence[Explanation] = ()
    explaining_seconds: float = 0
    unapplied_tuning: str | None = None
    """Says why the head's tuning file is not applied."""
    retuned: Sequence[str] = ()
    """The operations whose tuning rules the change edits."""
    warnings: Sequence[str] = ()
    """The source's."""


# Tracing a case costs about as much as one of its rounds.
_TRACING_SHARE = 1 / 3

GateRecord = tuple[Gate, str]
"""What is stored of a comparison, and its JSON report."""


class Omission(NamedTuple):
    """Environments that a gate did not measure, and why."""

    environments: Sequence[str]
    error: HarnessError


def run_gate(request: GateRequest, host: Host) -> Generator[GateResult | Omission, None, None]:
    """Goes through the environments. A Ctrl-C while measuring ends it with what was measured.

    It passes over one that has none of the chosen cases. Any other error ends it, unless it is too late
    for a pass: then the error must not hide the verdict.
    """
    with tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as folder:
        gate = _Gate(request, host, Path(folder))
        left = request.budget or gate.configuration.settings.budget
        verdicts: set[str] = set()
        for at, environment in enumerate(gate.environments):
            try:
                result = gate.compare(environment, left / (len(gate.environments) - at))
            except HarnessError as error:
                is_last = environment == gate.environments[-1]
                if isinstance(error, NoCasesError) and (verdicts or not is_last):
                    yield Omission([environment], error)
                    continue
                if not verdicts & {"regression", "broken"}:
                    raise error.within(environment) if len(gate.environments) > 1 else error from None
                yield Omission(gate.environments[at:], error)
                return
            verdicts.add(result.judgement.verdict)
            yield result
            if result.interrupted:
                return
            left -= min(result.comparison.seconds, result.comparison.budget)


def store_gate(
    database: Database, base: Run, head: Run, comparison: PairedComparison, record: GateRecord
) -> None:
    writer = Writer(database)
    for name, run in (("base", base), ("head", head)):
        writer.save(run, comparison.measurements(name))
    save_gate(database, *record)


class _Gate:
    """What a gate's environments share: the revisions, the configuration, the rules and the device."""

    def __init__(self, request: GateRequest, host: Host, scratch: Path) -> None:
        self._request, self._host, self._scratch, self._started = request, host, scratch, provenance.now()
        self._device = host.choose_device(request.device) if request.device else None
        self._revisions = revisions.resolve(request.base, request.head, request, scratch, request.outputs)
        self.configuration = configure(self._revisions, base_suite=request.base_suite)
        project, rules = self.configuration.project, self.configuration.settings.rules
        is_built = self._revisions.kind == "revision"
        names = project.environment_names() if is_built else list(project.variable_sets())
        self.environments = sides.choose_environments(names, request.environment)
        self._unmeasured = [name for name in names if name not in self.environments]
        self._unmeasured += project.unmeasured(is_built=is_built)
        self._rules = replace(
            rules,
            threshold=request.threshold or rules.threshold,
            accept=request.accept,
            environments=len(self.environments),
        )
        self._explaining_seconds = explaining.SECONDS

    def compare(self, environment: str, budget: float) -> GateResult:
        with (
            sides.prepare(
                self._revisions, self.configuration, environment, self._scratch, self._host.tell
            ) as ready,
            closing(self.configuration.source(self._request.timeout)) as source,
        ):
            base, head = ready
            if isinstance(head, BuildError):
                nothing = PairedComparison(source, Plan(), self._rules, budget)
                result = self._result(nothing, base.environment, Described(base.environment.name))
                return replace(result, judgement=Judgement("broken", (), ()), build_log=str(head))
            inspected = self._inspect(source, base, head)
            name, discoveries = self.configuration.project.name, [each.discovery for each in inspected]
            shared_location = sides.shared_location(name, (base, head), discoveries)
            plan = self._plan(source, inspected)
            (base, _), (head, objection) = base.tuned_on(self._device), head.tuned_on(self._device)
            retuned = provenance.retuned(dict(base.side.environment), dict(head.side.environment))
            differences, reach, interrupted = None, Reach(), False
            try:
                if not self._request.measures_all:
                    differences = find_differences(*inspected)
                    reach = self._reach(source, plan, inspected, differences, budget)
                    reach.narrow(plan)
            except KeyboardInterrupt:
                interrupted = True
            comparison = PairedComparison(source, plan, self._rules, budget)
            interrupted = interrupted or self._measure(comparison)
            result = self._result(comparison, base.environment, head.environment, interrupted=interrupted)
            can_explain = self.configuration.project.runs_python and self._explaining_seconds > 0
            if result.judgement.verdict == "regression" and not interrupted and can_explain:
                result = self._explained(source, result, inspected, differences)
        before, after = self._revisions.base, self._revisions.head
        return replace(
            result,
            is_same_code=(before.commit, before.build_key) == (after.commit, after.build_key),
            shared_location=shared_location,
            differing_packages=sides.differing_packages(base, head, name),
            are_sides_alike=bool(differences and differences.are_none),
            differing_files=differences.shown(inspected) if differences else (),
            reach=reach,
            unapplied_tuning=objection,
            retuned=retuned,
            warnings=list(dict.fromkeys(warning for each in discoveries for warning in each.warnings)),
        )

    def _reach(
        self, source: BenchmarkSource, plan: Plan, inspected: Sides, differences: Differences, budget: float
    ) -> Reach:
        """The cases of an edited suite must still run, since the edit may have broken them."""
        if differences.are_none and not self.configuration.other_suite:
            return Reach(identical=on_both_sides(plan.groups))
        if not self.configuration.project.runs_python:
            return Reach()
        if not differences.files and differences.doubt:
            return Reach(doubt=differences.doubt)
        self._host.tell(
            f"Tracing {count(len(names_in(plan.groups)), 'case')}, to find what the change reaches"
        )
        return find_reach(source, plan.groups, inspected, differences, budget * _TRACING_SHARE)

    def _measure(self, comparison: PairedComparison) -> bool:
        """True if it was interrupted."""
        if not (cases := names_in(comparison.plan.groups)):
            return False
        budget = round(comparison.budget, 1) or comparison.budget
        self._host.tell(f"Measuring {count(len(cases), 'case')} for at most {budget:g} s")
        try:
            with self._host.progress() as advance:
                comparison.run(advance)
        except KeyboardInterrupt:
            return True
        return False

    def _explained(
        self, source: BenchmarkSource, result: GateResult, inspected: Sides, differences: Differences | None
    ) -> GateResult:
        self._host.tell("Explaining the worst regressions")
        judgement, project = result.judgement, self.configuration.project.name
        names = {name for check in judgement.gated("regression") for name in check.weights}
        started, groups = time.monotonic(), result.comparison.plan.groups
        found = explaining.explain(
            source, groups, judgement, names, inspected, project, self._explaining_seconds, differences
        )
        self._explaining_seconds -= (seconds := time.monotonic() - started)
        return replace(result, explanations=found, explaining_seconds=seconds)

    def _inspect(self, source: BenchmarkSource, base: Prepared, head: Prepared) -> Sides:
        first, second = (
            Inspected(
                own, sides.discover(source, own, other.tree, self.configuration, f"the {own.side.name}")
            )
            for own, other in ((base, head), (head, base))
        )
        return first, second

    def _plan(self, source: BenchmarkSource, inspected: Sides) -> Plan:
        configuration = self.configuration
        if self._device is None and any(case.tiers for each in inspected for case in each.discovery.cases):
            self._device = self._host.choose_device(None)
        first, second = (Found(each.prepared.on(self._device), each.discovery) for each in inspected)
        other = None
        if configuration.other_suite:
            owner = second if configuration.uses_base_suite else first
            own_side = inspected[owner is second].prepared.own_side
            side = own_side or replace(owner.side, root=configuration.other_suite)
            other = Found(side, source.discover(side))
        selection = Selection.of(self._request, self._device and self._device.form)
        return plan_comparison(first, second, selection.or_gated(configuration.settings), other)

    def _result(
        self, comparison: PairedComparison, base: Described, head: Described, *, interrupted: bool = False
    ) -> GateResult:
        def run_of(revision: revisions.Revision, environment: Described) -> Run:
            return Run(
                uid=uuid.uuid4().hex,
                project=self._request.project or self.configuration.project.name,
                commit=revision.commit,
                dirty=revision.dirty,
                machine=provenance.this_machine(self._request.machine),
                device=self._device and self._device.described,
                environment=environment,
                kind=RunKind.GATE,
                tier="gate",
                seed=comparison.seed,
                started_at=self._started,
                finished_at=None if interrupted else provenance.now(),
            )

        return GateResult(
            kind=self._revisions.kind,
            configuration=self.configuration,
            base=run_of(self._revisions.base, base),
            head=run_of(self._revisions.head, head),
            judgement=comparison.judgement(),
            comparison=comparison,
            interrupted=interrupted,
            unmeasured=self._unmeasured,
        )
