import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from kernelgate.store import schema, sqlite
from kernelgate.store.database import Database
from kernelgate.store.errors import NoDatabaseError, StoreError
from kernelgate.store.formats import MIGRATIONS, VERSION_TABLE, known_revisions
from kernelgate.store.postgres import Postgres
from kernelgate.store.queries import list_runs, read_measurements
from kernelgate.store.writing import Writer
from tests.support.histories import rows_of
from tests.support.results import contest, make_run, store, timed

RESULTS = contest(only={"slow": 2, "fast": 1})


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def change(db, statement):
    with Database(db, writable=True) as database, database.writing() as connection:
        connection.exec_driver_sql(statement)


def test_the_migrations_build_the_schema(db):
    with Database(db, writable=True) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_a_writer_applies_a_later_migration_and_keeps_the_results(db, tmp_path, monkeypatch):
    store(db, RESULTS)
    later = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (later / "versions/9999_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {known_revisions()[-1]!r}\n"
        "def upgrade(): op.execute('ALTER TABLE runs ADD COLUMN later INTEGER DEFAULT 7')"
    )
    monkeypatch.setattr("kernelgate.store.formats.MIGRATIONS", later)
    with Database(db, writable=True) as database, database.reading() as connection:
        assert connection.exec_driver_sql("SELECT later FROM runs").all() == [(7,)]
        assert [each.value for each in read_measurements(database, *list_runs(database))] == pytest.approx(
            [2, 1], rel=0.05
        )


def test_a_file_has_a_write_ahead_log(tmp_path):
    store(tmp_path / "new" / "db", RESULTS)
    assert execute(tmp_path / "new" / "db", "PRAGMA journal_mode") == [("wal",)]


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f"UPDATE {VERSION_TABLE} SET version_num = '9999'", "newer kernelgate"),
        (f"DROP TABLE {VERSION_TABLE}", "not a kernelgate"),
    ],
)
def test_a_newer_or_foreign_schema_is_refused(db, statement, cause, writable):
    store(db, RESULTS)
    change(db, statement)
    with pytest.raises(StoreError, match=cause):
        Database(db, writable=writable)


def test_a_reader_sees_one_moment_and_cannot_write(db):
    with pytest.raises(NoDatabaseError):
        Database(db)
    store(db, RESULTS)
    count = sa.select(sa.func.count()).select_from(schema.measurements)
    with Database(db) as database:
        with database.reading() as connection:
            before = connection.scalar(count)
            store(db, RESULTS)
            assert connection.scalar(count) == before == 2
        with pytest.raises(StoreError, match=r"read-?only"), database.reading() as connection:
            connection.execute(schema.samples.delete())


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("content", [b"x", b"name,value\n" * 50, None])
def test_a_foreign_file_is_left_as_it_is(tmp_path, content, writable):
    path = tmp_path / "theirs"
    path.write_bytes(content) if content else execute(path, "CREATE TABLE runs (id)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="not a kernelgate database"):
        Database(str(path), writable=writable)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_a_newer_database_is_left_as_it_is(tmp_path):
    store(tmp_path / "db", RESULTS)
    execute(tmp_path / "db", f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(StoreError, match="newer kernelgate"):
        Database(str(tmp_path / "db"), writable=True)
    assert (tmp_path / "db").read_bytes() == before


def test_a_truncated_database_names_its_fault(tmp_path):
    store(tmp_path / "db", RESULTS)
    os.truncate(tmp_path / "db", 9000)
    with pytest.raises(StoreError, match="malformed"), Database(str(tmp_path / "db")) as database:
        list_runs(database)


def test_reading_creates_nothing(tmp_path):
    with pytest.raises(NoDatabaseError):
        Database(str(tmp_path / "new" / "db"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a b#c?d%20e.sqlite", "résultats", ":memory:"])
def test_any_file_name_is_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    run = store(name, RESULTS)
    assert [each.name for each in tmp_path.iterdir()] == [name]
    with Database(f"sqlite:///{name}") as database:
        assert list_runs(database) == [run]


def test_a_folder_that_cannot_be_written_can_be_read(tmp_path, monkeypatch):
    run = store(tmp_path / "db", RESULTS)
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    with Database(str(tmp_path / "db")) as database:
        assert read_measurements(database, run) == RESULTS
        assert [each.name for each in tmp_path.iterdir()] == ["db"]


def store_several(path, worker):
    for index in range(5):
        store(path, RESULTS, uid=f"{worker}-{index}")


@pytest.mark.variation
def test_writers_that_start_together_lose_nothing(db):
    with ProcessPoolExecutor(4, mp_context=get_context("spawn")) as pool:
        list(pool.map(store_several, [db] * 4, range(4)))
    with Database(db) as database:
        assert [read_measurements(database, run) for run in list_runs(database)] == [RESULTS] * 20


@pytest.mark.variation
def test_a_writer_gives_up_on_a_suspended_one_and_says_why(server, monkeypatch):
    url = server.new_database()
    with Database(url, writable=True) as first, Database(url, writable=True) as second, first.writing():
        assert "lock_timeout = '60s'" in Postgres.begin_writing
        monkeypatch.setattr(Postgres, "begin_writing", Postgres.begin_writing.replace("'60s'", "'50ms'"))
        with (
            pytest.raises(StoreError, match=r"another program has held it .* may be suspended"),
            second.writing(),
        ):
            pass


def test_a_copy_of_the_file_alone_holds_every_finished_transaction(tmp_path):
    with Database(str(tmp_path / "db"), writable=True) as database:
        Writer(database).save(make_run(), [timed("s.time_it", params={}, rounds=[[1.0]])])
        shutil.copy(tmp_path / "db", tmp_path / "copy")
    assert len(rows_of(tmp_path / "copy")) == 1


def test_a_network_disk_gets_no_write_ahead_log(tmp_path, monkeypatch):
    assert sqlite.file_system_of(Path("/proc")) == "proc"
    for kind, mode in (("ext4", "wal"), ("nfs4", "delete")):
        monkeypatch.setattr(sqlite, "file_system_of", lambda folder, kind=kind: kind)
        with Database(str(tmp_path / "db"), writable=True) as database, database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == mode


@pytest.mark.skipif("KERNELGATE_TEST_SQLITE" not in os.environ, reason="no particular SQLite was asked for")
def test_the_sqlite_that_was_asked_for_is_the_one_in_use():
    assert sqlite3.sqlite_version == os.environ["KERNELGATE_TEST_SQLITE"]
