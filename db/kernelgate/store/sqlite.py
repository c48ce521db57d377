"""What is particular to a database in a SQLite file."""

import os
import re
import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from kernelgate.store.errors import BUSY_SECONDS, ForeignDatabaseError
from kernelgate.store.location import make_folder

_HEADER = b"SQLite format 3\0"
# A statement for each row would take twice as long. Older SQLites bind at most 999 values.
_VALUES_A_STATEMENT = 999
_NETWORK_DISKS = re.compile(
    r"nfs4?|cifs|smb3|9p|afs|ceph|lustre|gpfs|beegfs|panfs|wekafs|virtiofs|vboxsf|fuse\.(sshfs|glusterfs|ceph-fuse)"
)


def file_system_of(folder: Path) -> str:
    """Its type, as Linux names it. Elsewhere it is unknown, and empty."""
    device, mounts = folder.stat().st_dev, Path("/proc/self/mountinfo")
    lines = mounts.read_text(errors="replace").splitlines() if mounts.exists() else []
    own = (line for line in lines if line.split()[2] == f"{os.major(device)}:{os.minor(device)}")
    return next((line.partition(" - ")[2].split()[0] for line in own), "")


class Sqlite:
    """The connection to a SQLite file."""

    errors: tuple[type[Exception], ...] = (sqlite3.Error,)
    begin_reading = "BEGIN"
    # Taking the lock first lets writers queue: one that upgraded a read lock would fail at once.
    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, *, writable: bool) -> None:
        self._path, self._writable = path, writable
        if writable:
            make_folder(path.parent)
        self.exists = path.exists()
        # SQLite itself would take a file of one byte for an empty database, and write over it.
        if self.exists and (not path.is_file() or 0 < path.stat().st_size < len(_HEADER)):
            raise ForeignDatabaseError(str(path))
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.QueuePool)

    def is_empty(self, connection: sa.Connection) -> bool:
        return not connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar()

    def prepare_for_writing(self) -> None:
        """With a write-ahead log, readers and a writer never wait for each other.

        The log needs memory that all its users share, so hosts that share a network disk would corrupt it.
        """
        mode = "DELETE" if _NETWORK_DISKS.fullmatch(file_system_of(self._path.parent)) else "WAL"
        deadline = time.monotonic() + BUSY_SECONDS
        with self.engine.connect() as connection:
            while True:
                try:
                    connection.exec_driver_sql(f"PRAGMA journal_mode = {mode}")
                    return
                except sa.exc.OperationalError as error:
                    # SQLite does not wait when two connections make this change at once.
                    if "locked" not in str(error.orig) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def insert(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, Sequence[Any]]
    ) -> None:
        width, count = len(columns), len(next(iter(columns.values())))
        values: list[Any] = [None] * (width * count)
        for at, column in enumerate(columns.values()):
            values[at::width] = column
        start = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES "
        row, size = f"({','.join('?' * width)})", _VALUES_A_STATEMENT // width * width
        whole = len(values) // size * size
        cursor = connection.connection.cursor()
        chunks = [values[at : at + size] for at in range(0, whole, size)]
        cursor.executemany(start + ",".join([row] * (size // width)), chunks)
        cursor.executemany(start + row, [values[at : at + width] for at in range(whole, len(values), width)])

    def _connect(self) -> sqlite3.Connection:
        options = "mode=rwc" if self._writable else "mode=rw"
        can_share = os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)
        if not self._writable and not can_share and not Path(f"{self._path}-wal").exists():
            options = "immutable=1"  # A reader of a write-ahead log needs to make files beside it.
        connection = sqlite3.connect(
            f"{self._path.absolute().as_uri()}?{options}",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.execute("PRAGMA foreign_keys = ON")
        # Each commit then reaches the file itself, so a copy of it is whole even after a killed run.
        connection.execute("PRAGMA wal_autocheckpoint = 1")
        connection.execute(f"PRAGMA query_only = {not self._writable}")
        return connection
