"""Opens a results database, once it is known to be ours, and hands out transactions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa

from kernelgate.store.errors import BUSY_SECONDS, ForeignDatabaseError, NoDatabaseError, StoreError
from kernelgate.store.formats import VERSION_TABLE, known_revisions, migrate, migrated_copy
from kernelgate.store.location import Location
from kernelgate.store.sqlite import Sqlite

if TYPE_CHECKING:
    from kernelgate.store.postgres import Postgres

_LOCK_NOT_AVAILABLE = "55P03"


class Database:
    """A store of results, in a SQLite file or on a PostgreSQL server."""

    def __init__(self, location: str, *, writable: bool = False) -> None:
        """A writable database is created or migrated as needed. Any other is never changed."""
        self.location = Location.parse(location)
        self._writable = writable
        self._backend = self._reader = self._open()
        try:
            self._check_schema()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        if self._reader is not self._backend:
            self._check_schema()  # The original may have changed since it was copied.
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __str__(self) -> str:
        return self.location.shown

    def close(self) -> None:
        self._backend.engine.dispose()
        self._reader.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._transaction(self._reader, self._reader.begin_reading) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One writer at a time has its turn."""
        with self._transaction(self._backend, self._backend.begin_writing) as connection:
            yield connection

    def insert(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, Sequence[Any]]
    ) -> None:
        """By the quickest way that the database has. NaN is stored as NULL."""
        if len(next(iter(columns.values()))):
            self._backend.insert(connection, table, columns)

    def _open(self) -> "Sqlite | Postgres":
        if self.location.path:
            try:
                return Sqlite(self.location.path, writable=self._writable)
            except OSError as error:
                raise self._unusable(f"{error.strerror}: {error.filename}") from error
        try:
            from kernelgate.store.postgres import Postgres
        except ImportError as error:
            raise StoreError("PostgreSQL needs psycopg: pip install 'psycopg[binary]'") from error
        return Postgres(self.location.url or "")

    @contextmanager
    def _transaction(self, backend: "Sqlite | Postgres", begin: str) -> Iterator[sa.Connection]:
        with self._explaining_errors(), backend.engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        errors: tuple[type[Exception], ...] = (sa.exc.DBAPIError, *Sqlite.errors, *self._backend.errors)
        try:
            yield
        except errors as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise ForeignDatabaseError(str(self)) from error
            if getattr(cause, "sqlstate", "") == _LOCK_NOT_AVAILABLE:
                raise self._unusable(
                    f"another program has held it for {BUSY_SECONDS} s, and may be suspended"
                ) from error
            raise self._unusable(str(cause).partition("\n")[0]) from error

    def _unusable(self, cause: str) -> StoreError:
        action = "write" if self._writable else "read"
        return StoreError(f"cannot {action} the database {self} ({cause}): mend that, or name another")

    def _check_schema(self) -> None:
        revision, latest = None, known_revisions()[-1]
        if self._backend.exists:
            with self._transaction(self._backend, self._backend.begin_reading) as connection:
                revision = self._revision(connection)
                if revision and revision != latest and not self._writable:
                    self._reader = migrated_copy(connection, str(self), revision)
                else:
                    self._reader = self._backend
        if self._writable:
            with self._explaining_errors():
                self._backend.prepare_for_writing()
            if revision != latest:
                with self.writing() as connection:
                    self._revision(connection)  # Another program may have come first.
                    migrate(connection)
        elif revision is None:
            raise NoDatabaseError(
                f"there are no results at {self}: check that name, "
                "or make some with `kernelgate run`, which --quick shortens"
            )

    def _revision(self, connection: sa.Connection) -> str | None:
        if self._backend.is_empty(connection):
            return None
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            raise ForeignDatabaseError(str(self))
        revision = str(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
        if revision not in known_revisions():
            raise StoreError(f"{self} is from a newer kernelgate (schema {revision}): upgrade kernelgate")
        return revision
