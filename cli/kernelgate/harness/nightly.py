"""A night's work: the tip in pairs against the last one, then the unseen commits, newest first."""

import fcntl
import hashlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kernelgate.analysis import stopping
from kernelgate.analysis.cases import name_of
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import recording
from kernelgate.harness.backlog import Backlog, draw_backlog
from kernelgate.harness.duel import Duel
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.solo import measure_alone
from kernelgate.harness.workshop import Built, Workshop
from kernelgate.store.commits import describe_commits, read_commits
from kernelgate.store.database import Database
from kernelgate.store.gates import gate_links
from kernelgate.store.queries import list_runs, read_measurements, unbuilt_runs
from kernelgate.store.records import BUILD, Commit, Described, Measurement, Run
from kernelgate.store.writing import Writer

PAIR_THRESHOLD = 0.05
"""A pair goes on until each case's change is sure, or surely smaller than this."""


@dataclass(frozen=True)
class Pair:
    base: Run
    head: Run
    duel: Duel
    judgement: Judgement


@dataclass(frozen=True)
class Visit:
    commit: Commit
    status: Literal["measured", "unfinished", "unbuilt"]
    run: Run
    failed: Sequence[str] = ()
    """The names of the cases that did."""
    log: str | None = None


@dataclass
class Night:
    visits: list[Visit] = field(default_factory=list)
    pair: Pair | None = None
    no_pair: str | None = None
    """Why there is none, though there was a new tip."""
    left: int = 0
    """Commits that are still unseen or unfinished."""
    index: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The suite, for asv's benchmarks.json."""
    dropped: Collection[str] = ()
    """Commits that were measured, and have left the branch since the last night."""
    is_tip_unbuilt: bool = False
    interrupted: bool = False


@contextmanager
def sole_nightly(workshop: Workshop) -> Iterator[bool]:
    """False when the same nightly is already running. The lock ends with its process, however that ends."""
    setup = workshop.setup
    job = ascii(
        (
            workshop.project_name,
            workshop.machine.name,
            workshop.builder.environment,
            setup.device,
            setup.shard,
        )
    )
    with (workshop.builder.home / f"nightly-{hashlib.sha256(job.encode()).hexdigest()[:16]}").open(
        "w"
    ) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
            return
        with workshop.builder.locked():
            yield True


class Nightly:
    def __init__(
        self,
        workshop: Workshop,
        database: Database,
        budget: float,
        report: Callable[[Pair], Mapping[str, Any]],
    ) -> None:
        """`report` gives a pair's JSON, which is stored as a gate's is."""
        self._workshop, self._database, self._budget, self._report = workshop, database, budget, report
        self._deadline = time.monotonic() + budget
        self._night = Night()

    def run(self, branch: str | None, since: str | None, *, retry: bool) -> Night:
        workshop, night = self._workshop, self._night
        tip = workshop.resolve(branch or workshop.project.branch)
        wanted = set(workshop.repository.first_parents(tip, after=since and workshop.resolve(since)))
        night.dropped = self._set_dropped_apart(tip, runs := self.own_runs())
        backlog = draw_backlog(
            workshop.repository.first_parents(tip), runs, workshop.setup.shard, retry=retry,
            unbuilt=unbuilt_runs(self._database), links=gate_links(self._database), dropped=night.dropped,
        )  # fmt: skip
        unseen = [commit for commit in backlog.unseen if commit in wanted]
        commits = workshop.describe([*unseen, *filter(None, [backlog.anchor])]) if unseen else {}
        try:
            for commit in unseen:
                night.visits.append(self._visit(commits, commit, backlog))
                if self._is_late():
                    break
        except KeyboardInterrupt:
            night.interrupted = True
        unbuilt = [visit.commit.hash for visit in night.visits if visit.status == "unbuilt"]
        night.is_tip_unbuilt = backlog.is_tip_unbuilt or tip in unbuilt
        night.left = len(unseen) - sum(visit.status != "unfinished" for visit in night.visits)
        return night

    def own_runs(self) -> list[Run]:
        """Newest first: this project's in this place, of every shard."""
        workshop = self._workshop
        place = workshop.project_name, workshop.machine.name, workshop.builder.environment
        runs = [
            run
            for run in list_runs(self._database)
            if (run.project, run.machine.name, run.environment.name) == place
        ]
        if workshop.device is None and any(run.device for run in runs):
            workshop.device = workshop.host.choose_device(None)
        device = workshop.device and workshop.device.described.name
        return [run for run in runs if run.device is None or run.device.name == device]

    def _set_dropped_apart(self, tip: str, runs: Sequence[Run]) -> set[str]:
        """Marks which of the nights' commits are off the branch. Gives those that were not so before."""
        project, related = self._workshop.project_name, self._workshop.repository.relatives(tip)
        before = {each.hash for each in read_commits(self._database, project).values() if each.is_dropped}
        dropped = {run.commit for run in runs if run.kind in ("nightly", "pair")} - related - before
        back = before.intersection(self._workshop.repository.first_parents(tip))
        with Writer(self._database).transaction() as batch:
            describe_commits(
                batch, project, [Commit(each, is_dropped=each in dropped) for each in dropped | back]
            )
        return dropped

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _visit(self, commits: Mapping[str, Commit], commit: str, backlog: Backlog) -> Visit:
        workshop, night = self._workshop, self._night
        self._remember(commits[commit])
        try:
            built = workshop.build("head", commit, "a new commit")
        except BuildError as error:
            run = workshop.new_run(commit, Described(workshop.builder.environment), "nightly", "full")
            failure = Measurement(
                benchmark=BUILD, version="", unit="", params={}, status="failed", reason=str(error)
            )
            Writer(self._database).save(run := replace(run, finished_at=recording.now()), [failure])
            return Visit(commits[commit], "unbuilt", run, log=str(error))
        if not night.index:
            night.index = built.survey.index
            if backlog.anchor and commit in backlog.after_anchor:
                self._remember(commits[backlog.anchor])
                self._pair(backlog.anchor, built)
        run = workshop.new_run(commit, built.prepared.environment, "nightly", "full")
        earlier = backlog.unfinished.get(commit)
        if earlier and (earlier.machine, earlier.device, earlier.environment) == (
            run.machine,
            run.device,
            run.environment,
        ):
            run = earlier
        run = measure_alone(workshop, self._database, built, run, self._is_late)
        failed = [name_of(each) for each in read_measurements(self._database, run) if each.status == "failed"]
        return Visit(commits[commit], "measured" if run.finished_at else "unfinished", run, failed)

    def _remember(self, commit: Commit) -> None:
        with Writer(self._database).transaction() as batch:
            describe_commits(batch, self._workshop.project_name, [commit])

    def _pair(self, anchor: str, head: Built) -> None:
        workshop, rules = self._workshop, self._workshop.terms.settings.rules
        rules = replace(
            rules,
            suite_threshold=min(rules.threshold_of("suite"), PAIR_THRESHOLD),
            case_threshold=min(rules.threshold_of("case"), PAIR_THRESHOLD),
        )
        try:
            base = workshop.build("base", anchor, "the previous tip")
        except BuildError as error:
            self._night.no_pair = f"{anchor[:10]} no longer builds ({str(error).splitlines()[-1]})"
            return
        runs = [
            workshop.new_run(each.commit, each.prepared.environment, "pair", "gate") for each in (base, head)
        ]
        workshop.host.tell(f"Measuring {head.commit[:10]} in pairs against {anchor[:10]}")
        try:
            duel = workshop.pair(
                base, head, workshop.wanted(as_gated=True), rules, self._budget / 2, stopping.unclear_cases
            )
        except HarnessError as error:
            self._night.no_pair = str(error)
            return
        if not duel.matches:
            return
        first, second = (replace(run, seed=duel.arena.seed, finished_at=recording.now()) for run in runs)
        self._night.pair = pair = Pair(first, second, duel, duel.judgement())
        recording.store_gate(self._database, first, second, duel, self._report(pair))
