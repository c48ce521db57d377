"""Takes the gate's settings from the base, chooses the suite, and finds what a change edits of either."""

import contextlib
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kernelgate.harness.builds.repository import fingerprints
from kernelgate.harness.builds.revisions import Revision, Revisions, settings_of
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.settings import Settings
from kernelgate.harness.sources.base import BenchmarkSource, Project


@dataclass(frozen=True)
class Edits:
    """What a change edits of the things that define its own gate."""

    benchmarks: tuple[str, ...] = ()
    """The files that differ, from the benchmarks' folder."""
    config: bool = False
    settings: bool = False


@dataclass(frozen=True)
class Configuration:
    """The settings and the suite that a comparison runs under."""

    settings: Settings
    project: Project
    """The one whose suite runs on both sides, and whose configuration builds them."""
    uses_base_suite: bool
    other_suite: Path | None
    """The suite that does not run, where it may list other cases."""
    edits: Edits

    def source(self, timeout: float | None) -> BenchmarkSource:
        """`timeout` is the option's."""
        return self.project.source(timeout or self.settings.timeout)


def configure(revisions: Revisions, *, base_suite: bool) -> Configuration:
    tree = revisions.project
    base = _project_of(revisions, revisions.base, is_needed=base_suite)
    project = base if base_suite and base else tree
    project.require_benchmarks()
    settings = _settings_of(revisions, revisions.base, "the base's")
    try:
        edits = Edits(settings=settings != _settings_of(revisions, revisions.head, "the head's"))
    except HarnessError as error:
        if not isinstance(error.__cause__, tomllib.TOMLDecodeError):
            raise
        edits = Edits()  # The head's build will say what is wrong with the file.
    if base is None:
        return Configuration(settings, project, False, None, edits)
    if revisions.head.tree and revisions.config_within:
        head = _project_of(revisions, revisions.head, is_needed=False)
        before, after = base.suite_files(), head.suite_files() if head else {}
        changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
        config = head is None or fingerprints(head.config_path) != fingerprints(base.config_path)
        edits = Edits(tuple(changed), config, edits.settings)
    differs = base.suite_files() != tree.suite_files()
    other = (tree if base_suite else base).benchmarks if differs else None
    return Configuration(settings, project, base_suite, other, edits)


def _project_of(revisions: Revisions, revision: Revision, *, is_needed: bool) -> Project | None:
    within = revisions.config_within
    if revision.tree and within:
        with contextlib.nullcontext() if is_needed else contextlib.suppress(HarnessError):
            if project := revisions.project.at(revision.tree / within, f"the base's {within}"):
                return project
    if is_needed:
        is_file = within and not within.name.startswith("--")
        raise HarnessError(f"the base has no {within if is_file else 'suite of its own'}: drop --suite base")
    return None


def _settings_of(revisions: Revisions, revision: Revision, whose: str) -> Settings:
    project = revisions.project
    return settings_of(revision, project.config_path, revisions.config_within, project.repo_subdir, whose)
