"""The store's formats: migrates a database in place for a writer, and a private copy for a reader."""

import functools
import tempfile
from pathlib import Path

import sqlalchemy as sa

from kernelgate.store.sqlite import Sqlite

VERSION_TABLE = "kernelgate_version"
MIGRATIONS = Path(__file__).with_name("migrations")

_ROWS_AT_ONCE = 20_000
# Every format has these. Whatever a writer adds or finishes moves one of the counts.
_CONTENT_COUNTS = """SELECT
    (SELECT count(*) FROM runs), (SELECT count(finished_at) FROM runs), (SELECT max(started_at) FROM runs),
    (SELECT count(*) FROM measurements), (SELECT count(*) FROM gates), (SELECT count(*) FROM notices),
    (SELECT count(subject) FROM commits), (SELECT count(*) FROM commits WHERE is_dropped)"""


def known_revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    """Runs inside the connection's transaction, so an interrupted migration changes nothing."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    config.attributes["connection"] = connection
    command.upgrade(config, revision)


class MigratedCopy(Sqlite):
    """A temporary, read-only copy of an older database, in the latest format."""

    def __init__(self, source: sa.Connection, revision: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True)
        path = Path(self._folder.name, "copy.sqlite")
        writer = Sqlite(path, writable=True)
        try:
            with writer.engine.connect() as target:
                if source.dialect.name == "sqlite":
                    source.connection.backup(target.connection.driver_connection)
                target.exec_driver_sql(writer.begin_writing)
                if source.dialect.name != "sqlite":
                    migrate(target, revision)
                    copy_rows(source, target)
                migrate(target)
                target.commit()
        finally:
            writer.engine.dispose()
        super().__init__(path, writable=False)


def copy_rows(source: sa.Connection, target: sa.Connection) -> None:
    """Fills the empty tables of `target` from a database of the same format."""
    tables = sa.MetaData()
    tables.reflect(target)
    for table in (each for each in tables.sorted_tables if each.name != VERSION_TABLE):
        query = sa.select(sa.Table(table.name, sa.MetaData(), autoload_with=source))
        rows = source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        for chunk in rows.mappings().partitions():
            target.execute(table.insert(), list(map(dict, chunk)))


def migrated_copy(source: sa.Connection, location: str, revision: str) -> MigratedCopy:
    """Copies again only if the database has changed, since the dashboard opens it for every page."""
    copies = _copies_of(location, revision, *source.exec_driver_sql(_CONTENT_COUNTS).one())
    if not copies:
        copies.append(MigratedCopy(source, revision))
    return copies[0]


@functools.lru_cache(maxsize=1)
def _copies_of(*content: object) -> list[MigratedCopy]:
    return []
