"""Reads what a project leaves out of its regressions, and asks git for the commits that it names."""

from contextlib import suppress
from pathlib import Path

from kernelgate.harness.builds import git_facts
from kernelgate.harness.builds.repository import Repository
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.projects import find_config, open_project
from kernelgate.harness.settings import folders_up_from
from kernelgate.harness.sources.base import Project
from kernelgate.history.exclusions import Exclusions
from kernelgate.store.records import Commit


def exclusions_near(folder: Path, config: Path | None = None) -> Exclusions:
    """From `config`, or else the configuration in the folder or the nearest above it in its repository."""
    path = config or find_config(*folders_up_from(folder))
    return exclusions_of(open_project(path)) if path else Exclusions()


def exclusions_of(project: Project, repository: Repository | None = None) -> Exclusions:
    first_commits = project.regression_first_commits()
    commits = {name: Commit(name) for _, name in first_commits if name is not None}
    with suppress(HarnessError):  # Without git, a name can still be the start of a stored hash.
        if commits:
            repository = repository or _repository_of(project)
            hashes = {name: repository.find(name) for name in commits}
            found = {
                each.hash: each
                for each in git_facts.describe(repository, set(filter(None, hashes.values())), None)
            }
            commits |= {name: found[each] for name, each in hashes.items() if each in found}
    return Exclusions(
        project.name,
        project.branches[0],
        project.regression_thresholds(),
        tuple((pattern, None if name is None else commits[name]) for pattern, name in first_commits),
    )


def _repository_of(project: Project) -> Repository:
    """One that is named by a URL is not fetched."""
    named = project.folder / project.repo
    return Repository(named if named.is_dir() else project.folder)
