"""What is particular to a database on a PostgreSQL server."""

from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
import sqlalchemy as sa

from kernelgate.store.errors import BUSY_SECONDS, StoreError
from kernelgate.store.location import URL_REMEDY

# A server that vanishes in the middle of a query is given up after about two minutes.
_CONNECTION = {
    "connect_timeout": 20,
    "keepalives_idle": 60,
    "keepalives_interval": 10,
    "tcp_user_timeout": 120_000,
}
_SILENT_MINUTES = 10
_LIMIT_WAITS = f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"
_WRITERS_LOCK = int.from_bytes(b"kernelga")


class Postgres:
    """The connection to a PostgreSQL server."""

    errors: tuple[type[Exception], ...] = (psycopg.Error,)
    exists = True
    begin_reading = f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_LIMIT_WAITS}"
    # Writers queue, as in SQLite, so what one finds missing is still missing when it inserts that.
    # The server ends the turn of one that has gone silent, or a sleeping laptop would keep it for hours.
    begin_writing = (
        f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_LIMIT_WAITS}; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{_SILENT_MINUTES}min'; "
        f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
    )

    def __init__(self, url: str) -> None:
        try:
            stated = psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            # libpq's own message may quote the password.
            raise StoreError(f"the database's URL is malformed: {URL_REMEDY}") from None
        settings: dict[str, Any] = {**_CONNECTION, **stated, "client_encoding": "utf8"}
        # A connection may lie idle for an hour of measuring, and the server may restart meanwhile.
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(prepare_threshold=None, **settings),
            pool_pre_ping=True,
        )

    def is_empty(self, connection: sa.Connection) -> bool:
        return not connection.scalar(
            sa.text("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema")
        )

    def prepare_for_writing(self) -> None:
        """Nothing to do: on a server, readers and writers do not block each other."""

    def insert(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, Sequence[Any]]
    ) -> None:
        plain = [
            [value if value == value else None for value in column]
            if isinstance(table.c[name].type, sa.Double)
            else column
            for name, column in columns.items()
        ]
        cursor: Any = connection.connection.cursor()
        with cursor.copy(f"COPY {table.name} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in zip(*plain, strict=True):
                copy.write_row(row)
