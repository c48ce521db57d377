"""Opens a database of format 0001. The release 32e601e wrote that file, and the reports kept beside it."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import op

from kernelgate.dashboard.navigation import PAGES
from kernelgate.store.database import Database
from kernelgate.store.formats import VERSION_TABLE, copy_rows, known_revisions, migrate
from kernelgate.store.frames import read_frame
from kernelgate.store.gates import gate_links, read_gates
from kernelgate.store.queries import list_runs, read_measurements
from tests.support.commands import kernelgate
from tests.support.histories import rows_of
from tests.support.pages import Page, start
from tests.support.results import contest, store

RELEASED = Path(__file__).with_name("released")
REPORTS = json.loads(gzip.decompress((RELEASED / "0001.reports.json.gz").read_bytes()))


# A ranking's intervals and ties follow today's rule. Its measured values are the released ones.
RANKED_KEYS = ("ranking", "leaders", "winners", "runner_up", "lead", "speedup")


@pytest.fixture
def old_file(tmp_path):
    (path := tmp_path / "old.sqlite").write_bytes(gzip.decompress((RELEASED / "0001.sqlite.gz").read_bytes()))
    return path


def engine_of(db):
    return sa.create_engine(
        db.replace("postgresql:", "postgresql+psycopg:") if "://" in db else f"sqlite:///{db}"
    )


@pytest.fixture
def old(db, old_file):
    """The file itself, or its rows on a server."""
    if "://" not in db:
        return str(old_file)
    engines = engine_of(str(old_file)), engine_of(db)
    with engines[0].connect() as source, engines[1].begin() as target:
        migrate(target, "0001")
        copy_rows(source, target)
        for table in sa.inspect(target).get_table_names():
            if any(column["name"] == "id" for column in sa.inspect(target).get_columns(table)):
                target.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), 9999)")
    for engine in engines:
        engine.dispose()
    return db


def revision_of(db):
    with (engine := engine_of(str(db))).connect() as connection:
        found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    engine.dispose()
    return found


def as_released(now, then):
    """`now`, less the keys that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_released(now[key], then[key]) for key in then}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_released, now, then))
    return then if isinstance(then, float) and now == pytest.approx(then) else now


def without(report, keys):
    if isinstance(report, dict):
        return {key: without(value, keys) for key, value in report.items() if key not in keys}
    return [without(each, keys) for each in report] if isinstance(report, list) else report


def keys_of(report, path=()):
    if isinstance(report, dict):
        return {found for key, value in report.items() for found in keys_of(value, (*path, key))} | {path}
    return {found for each in report for found in keys_of(each, path)} if isinstance(report, list) else {path}


def assert_whole(db):
    rows = [row for row in json.loads(json.dumps(rows_of(db))) if row["commit"] != "c0ffee"]
    assert as_released(rows, REPORTS["export"]) == REPORTS["export"]


def test_a_reader_sees_all_of_it_and_changes_nothing(old):
    assert_whole(old)
    frame = read_frame(old, project="toy")
    assert (len(frame), set(frame["protocol"])) == (
        sum(row["project"] == "toy" for row in REPORTS["export"]),
        {"median"},
    )
    assert revision_of(old) == "0001"


def test_a_writer_migrates_it_whole_and_adds_no_second_series(old):
    with Database(old) as database:
        run = next(each for each in list_runs(database) if each.kind == "run")
        measurements = read_measurements(database, run)
    store(old, measurements)
    assert_whole(old)
    assert revision_of(old) == known_revisions()[-1]
    with Database(old) as database, database.reading() as connection:
        kinds = "SELECT count(*) FROM series GROUP BY benchmark_id, params, facts"
        assert set(connection.exec_driver_sql(kinds).scalars()) == {1}


def test_a_reader_sees_what_is_written_after_its_copy_was_made(old):
    before = len(rows_of(old))
    store(old, contest(only={"slow": 2}))
    assert len(rows_of(old)) == before + 1


def test_commands_give_the_released_reports_from_a_read_only_file(old_file, tmp_path):
    before, compared = old_file.read_bytes(), REPORTS["compare"]
    old_file.chmod(0o444)
    commands = {
        "compare": ((compared["base"]["commit"], compared["head"]["commit"], "--project", "toy"), 1),
        "changes": (("--project", "toy"), 0),
        "variants": (("--project", "kernelgate"), 0),
    }
    for command, (arguments, code) in commands.items():
        kernelgate(command, *arguments, "--db", old_file, "--json", "r.json", cwd=tmp_path, code=code)
        expected = without(REPORTS[command], RANKED_KEYS if command == "variants" else ())
        now = json.loads((tmp_path / "r.json").read_text())
        assert as_released(now, expected) == expected
        assert keys_of(now) >= keys_of(REPORTS[command])
    kernelgate("import", old_file, "--db", "new.sqlite", cwd=tmp_path)
    assert sorted(map(str, rows_of(tmp_path / "new.sqlite"))) == sorted(map(str, rows_of(old_file)))
    assert old_file.read_bytes() == before


def test_a_folder_that_cannot_be_written_is_read(old_file, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(old_file.parent))
    assert_whole(old_file)
    assert [each.name for each in old_file.parent.iterdir()] == [old_file.name]


def test_the_dashboard_shows_it(old_file):
    start(old_file)
    answers = {title: Page(title, project="toy").answer for title in PAGES}
    assert not {"There are no results yet.", "This cannot be shown."} & set(answers.values())
    assert "The price of a check" in Page("Regressions", project="toy", state="all").text
    assert revision_of(old_file) == "0001"


def test_variants_that_a_nightly_ran_apart_are_not_one_group(old_file):
    def group_counts(kind):
        rows = [row for row in rows_of(old_file) if row["kind"] == kind and "variant" in row["params"]]
        return len({(row["run"], row["group"]) for row in rows if row["group"]}), len(rows)

    assert group_counts("nightly")[0] == 0 < group_counts("nightly")[1]
    assert 0 < group_counts("run")[0] < group_counts("run")[1] / 4


def test_a_migration_that_fails_at_its_end_loses_nothing(old, monkeypatch):
    def interrupt(name):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(op, "drop_table", interrupt)
        Database(old, writable=True)
    assert revision_of(old) == "0001"
    Database(old, writable=True).close()
    assert_whole(old)


def test_a_migration_that_is_killed_loses_nothing(old):
    program = (
        "import os, sys; from alembic import op; from kernelgate.store.database import Database\n"
        "op.drop_table = lambda name: os.kill(os.getpid(), 9); Database(sys.argv[1], writable=True)"
    )
    assert subprocess.run([sys.executable, "-c", program, old], check=False).returncode == -signal.SIGKILL
    assert_whole(old)
    assert revision_of(old) == "0001"
    Database(old, writable=True).close()
    assert_whole(old)


def test_a_gates_facts_move_out_of_its_report_and_the_report_stays(old):
    def reports():
        with (engine := engine_of(old)).connect() as connection:
            found = (
                connection.exec_driver_sql("SELECT report FROM gates ORDER BY head_run_id").scalars().all()
            )
        engine.dispose()
        return found

    before = reports()
    with Database(old, writable=True) as database:
        gates = read_gates(database, gate_links(database))
    assert reports() == before != []
    for report in map(json.loads, before):
        gate, cases = gates[report["head"]["id"]], [each for each in report["cases"] if each["ratio"]]
        assert (gate.command, gate.notes, gate.rules.threshold) == (
            report["command"],
            report["notes"],
            report["rules"]["threshold"],
        )
        assert [
            (each.name, each.ratio, each.low, each.value) for each in gate.ratios if each.level == "case"
        ] == [(each["name"], each["ratio"], each["low"], each["head"]["value"]) for each in cases]
