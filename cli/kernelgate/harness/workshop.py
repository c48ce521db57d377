"""What `nightly` and `bisect` share: a project whose commits they build, list and pair, one after another."""

import secrets
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kernelgate.analysis.rules import Rules
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import git_facts, provenance, recording, revisions, scope, sides
from kernelgate.harness.arena import Arena
from kernelgate.harness.catalog import Survey, survey
from kernelgate.harness.duel import Duel
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.host import Host, Setup
from kernelgate.harness.settings import settings_near
from kernelgate.harness.terms import Edits, Terms
from kernelgate.store.records import Commit, Described, Run


@dataclass(frozen=True)
class Built:
    commit: str
    prepared: sides.Prepared
    survey: Survey


class Workshop:
    """Every commit runs the working tree's suite, as in asv."""

    def __init__(self, setup: Setup, host: Host) -> None:
        self.setup, self.host = setup, host
        self.project = revisions.open_project(setup.config, Path.cwd())
        self.project.require_benchmarks()
        self.repository = revisions.open_repository(self.project, setup.repo)
        self.terms = Terms(settings_near(self.project.folder), self.project, False, None, Edits())
        self.builder = sides.Builder(self.terms, self.project.config_path, setup.environment, host.tell)
        self.project_name = setup.project or self.project.name
        self.machine = provenance.this_machine(setup.machine)
        self.device = host.choose_device(setup.device) if setup.device else None

    def resolve(self, revision: str) -> str:
        """A CI checkout may have a branch only as its remote's."""
        if commit := self.repository.find(revision) or self.repository.find(f"origin/{revision}"):
            return commit
        raise HarnessError(
            f"{revision!r} is no revision of {self.repository.root}: check its spelling, or `git fetch` it"
        )

    def describe(self, hashes: Sequence[str]) -> dict[str, Commit]:
        found = {
            each.hash: each
            for each in git_facts.describe(self.repository, set(hashes), self.project.commit_url)
        }
        return {commit: found.get(commit, Commit(commit)) for commit in hashes}

    def build(self, side: str, commit: str, role: str) -> Built:
        """Raises BuildError, also for a commit on which no benchmark loads."""
        with _scratch() as folder:
            self.repository.check_out(commit, folder / side)
            prepared = self.builder.build(
                side, revisions.Revision(commit, folder / side, False, commit), role
            )
        found = survey(prepared.side, self.project.default_timeout, self.project.name)
        if found.faults and not found.entries:
            raise BuildError(f"the benchmarks do not load: {next(iter(found.faults.values()))}")
        if prepared.location and found.location and Path(found.location).resolve() != prepared.location:
            raise HarnessError(
                f"the suite makes every commit import the project from {found.location}: "
                "remove its change of sys.path"
            )
        if self.device is None and any(entry.tiers for entry in found.entries):
            self.device = self.host.choose_device(None)
        return Built(commit, prepared, found)

    def wanted(self, *, as_gated: bool) -> scope.Scope:
        """What the options choose; where they choose nothing, either what the gate judges or everything."""
        chosen = scope.Scope.of(self.setup, self.device and self.device.form)
        return chosen.or_gated(self.terms.settings) if as_gated else chosen

    def pair(
        self, base: Built, head: Built, wanted: scope.Scope, rules: Rules, budget: float,
        in_doubt: Callable[[Judgement], set[str]],
    ) -> Duel:  # fmt: skip
        listing = scope.Listing(scope.aligned(base.survey, head.survey), head.survey, None)
        both = base.prepared.on(self.device), head.prepared.on(self.device)
        card = scope.draw_card(listing, *both, self.terms, wanted)
        with self.arena() as arena, self.host.progress() as advance:
            duel = Duel(card.matches, card.new, rules, budget, arena, in_doubt, ends_when_broken=False)
            duel.run(advance)
        return duel

    @contextmanager
    def arena(self) -> Iterator[Arena]:
        with _scratch() as folder:
            yield Arena(secrets.randbits(32), folder)

    def new_run(self, commit: str, environment: Described, kind: str, tier: str) -> Run:
        return Run(
            uid=uuid.uuid4().hex, project=self.project_name, commit=commit, dirty=False, machine=self.machine,
            device=self.device and self.device.described, environment=environment, kind=kind, tier=tier,
            seed=secrets.randbits(32), started_at=recording.now(), shard=self.setup.shard,
        )  # fmt: skip


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
