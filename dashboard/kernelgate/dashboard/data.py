"""Opens a project for a page. What was read of it is kept until its stamp changes."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from kernelgate.dashboard import source, surveys
from kernelgate.dashboard.palette import Palette
from kernelgate.dashboard.source import Source
from kernelgate.history.ledger import Ledger, open_ledgers
from kernelgate.store.database import Database
from kernelgate.store.errors import NoDatabaseError
from kernelgate.store.notices import read_notices
from kernelgate.store.stamps import project_names, stamp_of


@dataclass(frozen=True)
class Project:
    source: Source
    stamp: str
    ledger: Ledger
    palette: Palette

    @property
    def name(self) -> str:
        return self.ledger.project

    @property
    def order(self) -> surveys.Order:
        return surveys.Order(replace(self.source, project=self.name), self.stamp)

    def survey(self) -> surveys.Progress:
        """With today's acknowledgements."""
        progress = surveys.latest(self.order)
        if (survey := progress.survey) is None:
            return progress
        changes = replace(survey.changes, notices=read_notices(self.ledger.database, self.name))
        return replace(progress, survey=replace(survey, changes=changes))


_kept: dict[tuple[Source, str], Project] = {}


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
def opened(name: str) -> Iterator[Project]:
    """No connection outlives a page: a writer could not fold SQLite's log into the file."""
    wanted = source.current()
    with _shared(wanted.db) as database:
        stamp, project = stamp_of(database, name), _kept.get((wanted, name))
        if project is None or (project.stamp, project.ledger.database) != (stamp, database):
            (ledger,) = open_ledgers(database, name)
            fitted = replace(wanted, scope=ledger.fitting(wanted.scope))
            project = _kept[wanted, name] = Project(fitted, stamp, ledger, Palette(ledger))
        yield project
