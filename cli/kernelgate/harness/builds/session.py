"""A build session: one environment, in which `nightly` and `bisect` build commits one after another."""

import secrets
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from kernelgate.harness import provenance
from kernelgate.harness.builds import git_facts, revisions, sides
from kernelgate.harness.builds.configuration import Configuration, Edits
from kernelgate.harness.errors import BuildError, HarnessError
from kernelgate.harness.host import Host, Setup
from kernelgate.harness.projects import project_of, settings_in
from kernelgate.harness.selection import Selection
from kernelgate.harness.sources.base import BenchmarkSource, Discovery, Project
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Commit, Coverage, Described, Run, RunKind
from kernelgate.wording import one_line


@dataclass(frozen=True)
class Built:
    """A commit that is installed on one side, and the cases that it finds."""

    commit: str
    prepared: sides.Prepared
    discovery: Discovery


class BuildSession:
    """Every commit runs the working tree's suite."""

    def __init__(self, setup: Setup, host: Host, project: Project, environment: str) -> None:
        self.setup, self.host, self.project = setup, host, project
        self.repository = revisions.open_repository(project, setup.repo)
        settings = settings_in(project, project.folder if self.repository.is_bare else self.repository.root)
        self.configuration = Configuration(settings, project, False, None, Edits())
        self.builder = sides.Builder(self.configuration, project.config_path, environment, host.tell)
        self.project_name = setup.project or project.name
        self.machine = provenance.this_machine(setup.machine)
        self.device = host.choose_device(setup.device) if setup.device else None
        patterns = (each.pattern for each in setup.suite.pattern)
        self.coverage = Coverage(
            tuple(sorted(each.pattern for each in setup.bench)),
            tuple(sorted(setup.variants)),
            tuple(sorted([*(path.name for path in setup.cases), *setup.suite.targets, *patterns])),
        )
        self._suite_digest = project.suite_digest()

    def source(self) -> BenchmarkSource:
        return self.configuration.source(self.setup.timeout)

    def resolve(self, *choices: str) -> str:
        """The first that exists. A CI checkout may have a branch only as its remote's."""
        for revision in choices:
            if commit := self.repository.find(revision) or self.repository.find(f"origin/{revision}"):
                return commit
        raise HarnessError(
            f"{choices[0]!r} is no revision of {self.repository.root}: check its spelling, or `git fetch` it"
        )

    def tip(self, branch: str | None) -> str:
        return self.resolve(*([branch] if branch else self.project.branches))

    def describe(self, hashes: Sequence[str]) -> dict[str, Commit]:
        found = git_facts.describe(self.repository, set(hashes), self.project.commit_url)
        by_hash = {each.hash: each for each in found}
        return {commit: by_hash.get(commit, Commit(commit)) for commit in hashes}

    def build(self, side: str, commit: str, role: str) -> Built:
        """Raises BuildError, also for a commit on which no benchmark loads."""
        working_tree = None if self.repository.is_bare else self.repository.root
        with (
            tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as folder,
            closing(self.source()) as source,
        ):
            self.repository.check_out(commit, tree := Path(folder, side))
            prepared = self.builder.build(side, revisions.Revision(commit, tree, False, commit), role)
            found = sides.discover(source, prepared, working_tree, self.configuration, short_hash(commit))
        if found.faults and not found.cases:
            reason = next(iter(found.faults.values()))
            is_module = found.part == "module"
            raise BuildError(
                f"the benchmarks do not load: {reason}" if is_module else one_line(found.blame(reason))
            )
        for warning in found.warnings:
            self.host.tell(f"Warning: {warning}")
        if self.device is None and any(case.tiers for case in found.cases):
            self.device = self.host.choose_device(None)
        prepared, objection = prepared.tuned_on(self.device)
        if objection:
            self.host.tell(objection)
        return Built(commit, prepared, found)

    def selection(self, *, as_gated: bool) -> Selection:
        """What the options choose; where they choose nothing, either what the gate judges or everything."""
        chosen = Selection.of(self.setup, self.device and self.device.form)
        return chosen.or_gated(self.configuration.settings) if as_gated else chosen

    def new_run(self, commit: str, environment: Described, kind: RunKind, tier: str) -> Run:
        return Run(
            uid=uuid.uuid4().hex,
            project=self.project_name,
            commit=commit,
            dirty=False,
            machine=self.machine,
            device=self.device and self.device.described,
            environment=environment,
            kind=kind,
            tier=tier,
            seed=secrets.randbits(32),
            started_at=provenance.now(),
            shard=self.setup.shard,
            is_narrowed=any(self.coverage),
            coverage=self.coverage,
            suite_digest=self._suite_digest,
        )


def open_sessions(setup: Setup, host: Host) -> list[BuildSession]:
    """One for each environment of the matrix that the options choose."""
    project = project_of(setup)
    project.require_benchmarks()
    names = sides.choose_environments(project.environment_names(), setup.environment)
    return [BuildSession(setup, host, project, name) for name in names]
