"""Opens a project for a page. What was read of it is kept until its stamp changes."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from kernelgate.dashboard import searches, source
from kernelgate.dashboard.palette import Palette
from kernelgate.dashboard.source import Source
from kernelgate.history.failures import Failure, find_failures
from kernelgate.history.health import Health, HealthState, assess_health
from kernelgate.history.results import ProjectResults, open_projects
from kernelgate.store.acknowledgements import read_acknowledgements
from kernelgate.store.database import Database
from kernelgate.store.errors import NoDatabaseError
from kernelgate.store.stamps import project_names, stamp_of


@dataclass(frozen=True)
class OpenProject:
    """One project's results, as its pages read them."""

    source: Source
    stamp: str
    results: ProjectResults
    palette: Palette

    @property
    def name(self) -> str:
        return self.results.project

    @property
    def request(self) -> searches.SearchRequest:
        return searches.SearchRequest(replace(self.source, project=self.name), self.stamp)

    @functools.cached_property
    def failures(self) -> list[Failure]:
        return find_failures(self.results)

    def health(self, progress: searches.Progress) -> Health:
        """A search of fewer results may have missed a regression, so it cannot vouch for good health."""
        health = assess_health(
            self.results, progress.found.changes if progress.found else None, self.failures
        )
        is_stale = progress.search is not None and health.state is not HealthState.ATTENTION
        return assess_health(self.results, None, self.failures) if is_stale else health

    def searched(self) -> searches.Progress:
        """With today's acknowledgements."""
        progress = searches.latest(self.request)
        if (found := progress.found) is None:
            return progress
        changes = replace(
            found.changes, acknowledgements=read_acknowledgements(self.results.database, self.name)
        )
        return replace(progress, found=replace(found, changes=changes))


_kept: dict[tuple[Source, str], OpenProject] = {}


@functools.lru_cache(maxsize=1)
def _shared(db: str) -> Database:
    """It keeps its compiled statements from page to page."""
    return Database(db)


def projects() -> list[str]:
    wanted = source.current()
    with Database(wanted.db) as database:  # Opened anew, since that checks what the file is now.
        names = [name for name in project_names(database) if wanted.project in (None, name)]
    if not names:
        which = f" of the project {wanted.project!r}" if wanted.project else ""
        raise NoDatabaseError(f"{database} holds no run{which}")
    return names


@contextmanager
def opened(name: str) -> Iterator[OpenProject]:
    """No connection outlives a page: a writer could not fold SQLite's log into the file."""
    wanted = source.current()
    with _shared(wanted.db) as database:
        stamp, project = stamp_of(database, name), _kept.get((wanted, name))
        if project is None or (project.stamp, project.results.database) != (stamp, database):
            (results,) = open_projects(database, name)
            fitted = replace(wanted, scope=results.fitting(wanted.scope))
            project = _kept[wanted, name] = OpenProject(fitted, stamp, results, Palette(results))
        yield project
