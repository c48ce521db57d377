"""Opens a results database, once it is known to be ours, and hands out transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sa

VERSION_TABLE = "kernelgate_version"
MIGRATIONS = Path(__file__).with_name("migrations")

_SQLITE_HEADER = b"SQLite format 3\0"
_BUSY_SECONDS = 60


class StoreError(Exception):
    """The database cannot be used. The message gives the remedy."""


class NoDatabaseError(StoreError):
    """Nothing has been stored there yet."""


def known_revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


class Database:
    def __init__(self, location: str, *, writable: bool = False) -> None:
        """A writable database is created if it is missing. Any other is never changed."""
        self.path = sqlite_path(location)
        self._writable = writable
        with self._explaining_errors():
            self._check_file()
            self._engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.QueuePool)
        try:
            self._check_schema()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        # Taking the lock first lets writers queue: one that upgraded a read lock would fail at once.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self._explaining_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            raise self._unusable(getattr(error, "orig", error)) from error

    def _unusable(self, cause: object) -> StoreError:
        action = "write" if self._writable else "read"
        return StoreError(
            f"cannot {action} the database {self.path} ({cause}): mend that, or name another file"
        )

    def _foreign(self) -> StoreError:
        return StoreError(
            f"{self.path} is not a kernelgate database, and was left as it is: name another file"
        )

    def _absent(self) -> NoDatabaseError:
        return NoDatabaseError(
            f"there are no results at {self.path}: check the path, or make some with `kernelgate run --quick`"
        )

    def _check_file(self) -> None:
        try:
            if self._writable:
                make_folder(self.path.parent)
            size = self.path.stat().st_size if self.path.exists() else None
        except OSError as error:
            raise self._unusable(f"{error.strerror}: {error.filename}") from error
        if size is None and not self._writable:
            raise self._absent()
        # SQLite itself would take a file of one byte for an empty database, and write over it.
        if size is not None and (not self.path.is_file() or 0 < size < len(_SQLITE_HEADER)):
            raise self._foreign()

    def _connect(self) -> sqlite3.Connection:
        options = "mode=rwc" if self._writable else "mode=rw"
        can_share = os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)
        if not self._writable and not can_share and not Path(f"{self.path}-wal").exists():
            options = "immutable=1"  # A reader of a write-ahead log needs to make files beside it.
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?{options}",
            uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False,
        )  # fmt: skip
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA query_only = {not self._writable}")
        return connection

    def _check_schema(self) -> None:
        try:
            with self.reading() as connection:
                revision = self._revision(connection)
        except StoreError as error:
            if getattr(getattr(error.__cause__, "orig", None), "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise self._foreign() from error
            raise
        if revision == known_revisions()[-1]:
            return
        if not self._writable:
            raise self._absent()
        self._migrate()

    def _revision(self, connection: sa.Connection) -> str | None:
        if not connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar():
            return None
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            raise self._foreign()
        revision = str(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
        if revision not in known_revisions():
            raise StoreError(
                f"{self.path} is from a newer kernelgate (schema {revision}): upgrade kernelgate"
            )
        return revision

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.writing() as connection:
            is_new = self._revision(connection) is None
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        if is_new:
            # With a write-ahead log, readers and a writer never wait for each other.
            with self._explaining_errors(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def make_folder(folder: Path) -> None:
    """The default folder is made inside checkouts, so it hides itself from git."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_new and folder.name == ".kernelgate":
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")


def sqlite_path(location: str) -> Path:
    scheme, separator, rest = location.partition("://")
    if separator and (scheme != "sqlite" or not rest.startswith("/")):
        # The rest of a URL may hold a password.
        raise StoreError(f"cannot use a {scheme}:// database: give a file's path, or sqlite:///PATH")
    path = rest[1:] if separator else location
    if not path:
        raise StoreError("the database's path is empty: give a file's path")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises for an unknown user.
