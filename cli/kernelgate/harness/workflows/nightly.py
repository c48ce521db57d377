"""A night's work: the tip in pairs against the last one, then the unseen commits, newest first."""

import fcntl
import functools
import hashlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kernelgate.analysis import stopping
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import provenance
from kernelgate.harness.builds.session import BuildSession, Built
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.measure.comparison import PairedComparison
from kernelgate.harness.measure.group import group_variants
from kernelgate.harness.measure.runner import Runner
from kernelgate.harness.workflows.backlog import Backlog, draw_backlog
from kernelgate.harness.workflows.gate import GateRecord, store_gate
from kernelgate.harness.workflows.pairing import compare_commits
from kernelgate.harness.workflows.plan import Found, choose_among
from kernelgate.harness.workflows.retrying import blames_disk
from kernelgate.harness.workflows.run import effort_for, finish, record
from kernelgate.store.commits import describe_commits, read_commits, short_hash
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links
from kernelgate.store.queries import failure_reasons, list_runs, read_measurements, unbuilt_runs
from kernelgate.store.records import BUILD, Commit, Coverage, Described, Run, RunKind, failure_of
from kernelgate.store.writing import Writer

PAIR_THRESHOLD = 0.05
"""A pair goes on until each case's change is significant, or shown to be smaller than this."""

_ROUNDS = 5
_KEPT_ON_RESUMING = ("machine", "device", "environment", "protocol", "coverage")


@dataclass(frozen=True)
class Pair:
    """A night's paired comparison, as it was measured."""

    base: Run
    head: Run
    comparison: PairedComparison
    judgement: Judgement


@dataclass(frozen=True)
class Visit:
    """What became of one commit."""

    commit: Commit
    status: Literal["measured", "unfinished", "unbuilt"]
    run: Run
    failed: Sequence[str] = ()
    """The names of the cases that did."""
    log: str | None = None


@dataclass
class Night:
    """What a nightly did in one environment."""

    environment: str
    visits: list[Visit] = field(default_factory=list)
    pair: Pair | None = None
    no_pair: str | None = None
    """Why there is none, though there was a new tip."""
    left: int = 0
    """Commits that are still unseen or unfinished."""
    index: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The source's description of the suite."""
    dropped: Collection[str] = ()
    """Commits that were measured, and have left the branch since the last night."""
    is_tip_unbuilt: bool = False
    interrupted: bool = False


def previous_tip(session: BuildSession, database: Database, branch: str | None) -> str | None:
    """The newest commit of the branch that a night has measured on this machine, in any environment."""
    here, unbuilt = (session.project_name, session.machine.name, RunKind.NIGHTLY), unbuilt_runs(database)
    measured = {
        run.commit
        for run in list_runs(database)
        if (run.project, run.machine.name, run.kind) == here and run.uid not in unbuilt
    }
    return next(
        (each for each in session.repository.first_parents(session.tip(branch)) if each in measured), None
    )


def _covers(run: Run, wanted: Coverage) -> bool:
    """asv's runs, and those of earlier formats, do not say how their cases were chosen."""
    return run.coverage.includes(wanted) if run.coverage else not run.is_narrowed and not wanted.case_files


@contextmanager
def sole_nightly(sessions: Sequence[BuildSession]) -> Iterator[bool]:
    """False when the same nightly is already running. The lock ends with its process, however that ends."""
    session, environments = sessions[0], [each.builder.environment for each in sessions]
    job = ascii(
        (session.project_name, session.machine.name, environments, session.setup.device, session.setup.shard)
    )
    path = session.builder.home / f"nightly-{hashlib.sha256(job.encode()).hexdigest()[:16]}"
    with path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
            return
        with session.builder.locked():
            yield True


class Nightly:
    """One night's work in one environment."""

    def __init__(
        self,
        session: BuildSession,
        database: Database,
        budget: float,
        report: Callable[[Pair], GateRecord],
    ) -> None:
        """`report` gives what is stored of a pair."""
        self._session, self._database, self._budget, self._report = session, database, budget, report
        self._deadline = time.monotonic() + budget
        self._night = Night(session.builder.environment)

    def run(self, branch: str | None, since: str | None, anchor: str | None, *, retry: bool) -> Night:
        """`anchor` is another environment's previous tip. It stands in if this one has had no night."""
        session, night = self._session, self._night
        tip = session.tip(branch)
        wanted = set(session.repository.first_parents(tip, after=since and session.resolve(since)))
        night.dropped = self._set_dropped_apart(tip, runs := self.own_runs())
        nightlies = [run for run in runs if run.kind is RunKind.NIGHTLY]
        unbuilt = unbuilt_runs(self._database)
        draw = functools.partial(
            draw_backlog,
            session.repository.first_parents(tip),
            shard=session.setup.shard,
            retry=retry,
            now=provenance.now(),
            unbuilt=unbuilt,
            spoilt={uid for uid, reason in failure_reasons(self._database, nightlies) if blames_disk(reason)},
            links=gate_links(self._database),
            dropped=night.dropped,
        )
        backlog = draw([run for run in runs if run.uid in unbuilt or _covers(run, session.coverage)])
        if not backlog.anchor:  # A night that measured other cases will do.
            any_night = draw(runs)
            backlog = replace(backlog, anchor=any_night.anchor, after_anchor=any_night.after_anchor)
        if anchor and not backlog.anchor:
            backlog = replace(
                backlog, anchor=anchor, after_anchor=set(session.repository.first_parents(tip, after=anchor))
            )
        unseen = [commit for commit in backlog.unseen if commit in wanted]
        commits = session.describe([*unseen, *filter(None, [backlog.anchor])]) if unseen else {}
        try:
            for commit in unseen:
                night.visits.append(self._visit(commits, commit, backlog))
                if self._is_late():
                    break
        except KeyboardInterrupt:
            night.interrupted = True
        failed = [visit.commit.hash for visit in night.visits if visit.status == "unbuilt"]
        night.is_tip_unbuilt = backlog.is_tip_unbuilt or tip in failed
        night.left = len(unseen) - sum(visit.status != "unfinished" for visit in night.visits)
        return night

    def own_runs(self) -> list[Run]:
        """Newest first: this project's on this testbed, of every shard."""
        session = self._session
        here = session.project_name, session.machine.name, session.builder.environment
        runs = [
            run
            for run in list_runs(self._database)
            if (run.project, run.machine.name, run.environment.name) == here
        ]
        if session.device is None and any(run.device for run in runs):
            session.device = session.host.choose_device(None)
        device = session.device and session.device.described.name
        return [run for run in runs if run.device is None or run.device.name == device]

    def _set_dropped_apart(self, tip: str, runs: Sequence[Run]) -> set[str]:
        """Marks which of the nights' commits are off the branch. Gives those that were not so before."""
        project, related = self._session.project_name, self._session.repository.relatives(tip)
        before = {each.hash for each in read_commits(self._database, project).values() if each.is_dropped}
        dropped = (
            {run.commit for run in runs if run.kind in (RunKind.NIGHTLY, RunKind.PAIR)} - related - before
        )
        back = before.intersection(self._session.repository.first_parents(tip))
        with Writer(self._database).transaction() as batch:
            describe_commits(
                batch, project, [Commit(each, is_dropped=each in dropped) for each in dropped | back]
            )
        return dropped

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _visit(self, commits: Mapping[str, Commit], commit: str, backlog: Backlog) -> Visit:
        session, night = self._session, self._night
        self._remember(commits[commit])
        try:
            built = session.build("head", commit, "a new commit")
        except BuildError as error:
            run = session.new_run(commit, Described(session.builder.environment), RunKind.NIGHTLY, "full")
            Writer(self._database).save(
                run := replace(run, finished_at=provenance.now()), [failure_of(BUILD, str(error))]
            )
            return Visit(commits[commit], "unbuilt", run, log=str(error))
        if all(visit.status == "unbuilt" for visit in night.visits):
            night.index = built.discovery.index
            if backlog.anchor and commit in backlog.after_anchor:
                self._remember(commits[backlog.anchor])
                self._pair(backlog.anchor, built)
        run = session.new_run(commit, built.prepared.environment, RunKind.NIGHTLY, "full")
        earlier = backlog.unfinished.get(commit)
        if earlier and all(getattr(earlier, key) == getattr(run, key) for key in _KEPT_ON_RESUMING):
            run = earlier
        run = self._measure(built, run)
        failed = [each.name for each in read_measurements(self._database, run) if each.status == "failed"]
        return Visit(commits[commit], "measured" if run.finished_at else "unfinished", run, failed)

    def _measure(self, built: Built, run: Run) -> Run:
        """Stores a few cases at a time. If time runs out, the run stays unfinished for another night."""
        session, database, found = self._session, self._database, built.discovery
        side, selection = built.prepared.on(session.device), session.selection(as_gated=False)
        # What was asked for may be in a module that does not load on this commit.
        cases = (
            list(filter(selection.among(found.cases).admits, found.cases))
            if found.faults
            else choose_among([Found(side, found)], found.cases, selection)
        )
        unloaded = [
            failure_of(module or "__init__", found.blame(reason))
            for module, reason in found.faults.items()
            if not run.shard or run.shard.holds((module,))
        ]
        Writer(database).save(run, unloaded)
        stored = {each.name for each in read_measurements(database, run)}
        groups = group_variants([case for case in cases if case.name not in stored], side)
        with closing(session.source()) as source, session.host.progress() as advance:
            runner = Runner(source, effort_for(run), group_variants(cases, side), run.seed or 0)
            for at, batch in enumerate(batches := runner.batches(groups)):
                if at and self._is_late():
                    return run
                list(record(database, run, runner, batch, _ROUNDS))
                advance((at + 1) / len(batches), f"{short_hash(run.commit)}, {batch[-1].case.suite}")
        return finish(database, run)

    def _remember(self, commit: Commit) -> None:
        with Writer(self._database).transaction() as batch:
            describe_commits(batch, self._session.project_name, [commit])

    def _pair(self, anchor: str, head: Built) -> None:
        session, rules = self._session, self._session.configuration.settings.rules
        rules = replace(
            rules,
            suite_threshold=min(rules.threshold_of("suite"), PAIR_THRESHOLD),
            case_threshold=min(rules.threshold_of("case"), PAIR_THRESHOLD),
        )
        try:
            base = session.build("base", anchor, "the previous tip")
        except BuildError as error:
            self._night.no_pair = f"{short_hash(anchor)} no longer builds ({str(error).splitlines()[-1]})"
            return
        runs = [
            session.new_run(each.commit, each.prepared.environment, RunKind.PAIR, "gate")
            for each in (base, head)
        ]
        session.host.tell(f"Measuring {short_hash(head.commit)} in pairs against {short_hash(anchor)}")
        try:
            comparison = compare_commits(
                session,
                (base, head),
                session.selection(as_gated=True),
                rules,
                self._budget / 2,
                stopping.unclear_cases,
            )
        except HarnessError as error:
            self._night.no_pair = str(error)
            return
        if not comparison.plan.groups and not comparison.plan.absent:
            return
        first, second = (replace(run, seed=comparison.seed, finished_at=provenance.now()) for run in runs)
        self._night.pair = pair = Pair(first, second, comparison, comparison.judgement())
        store_gate(self._database, first, second, comparison, self._report(pair))
