"""The command, with git, beside other commands, and when it is killed."""

import csv
import io
import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from calibration.histories import result_file, seeded, write_folder, write_result
from kernelgate.store.errors import NoDatabaseError
from kernelgate.store.frames import read_frame
from tests.support.commands import command_with, exported, kernelgate, planting, refusal
from tests.support.histories import real_history, rows_of
from tests.support.projects import commit, config, git, two_folders, write


def test_git_gives_order_subjects_and_links(tmp_path):
    repo, hashes = tmp_path / "repo", []
    commit(repo, config(results_dir=".asv/results"))
    git(repo, "remote", "add", "origin", "https://me:token@example.test/team/toy.git")
    for day, subject in ((9, "First"), (3, "=Second()"), (3, "Third")):
        git(repo, "commit", "--allow-empty", f"--date=2026-01-0{day}T00:00:00Z", "--message", subject)
        hashes.append(git(repo, "rev-parse", "HEAD"))
    for night, each in enumerate([*hashes[::-1], "f" * 40]):
        write_result(repo / ".asv/results", result_file(night, {"m.time_it": [[1.0]]}, commit_hash=each))

    def order():
        return read_frame(tmp_path / ".kernelgate/results.sqlite").sort_values("order")["commit"].tolist()

    assert (
        "4 measurements from 4 files to the project toy" in kernelgate("import", "repo", cwd=tmp_path).stdout
    )
    assert order() == [*hashes[::-1], "f" * 40]
    said = kernelgate("import", "repo/.asv/results", "--repo", "repo", cwd=tmp_path).stdout
    assert "Added 0 measurements" in said
    assert "has 3 of the 4 commits" in said
    assert order() == ["f" * 40, *hashes]
    kernelgate("import", ".kernelgate/results.sqlite", "--db", "copy", cwd=tmp_path)
    rows = {
        row["commit"]: row
        for row in csv.DictReader(io.StringIO(kernelgate("export", "--db", "copy", cwd=tmp_path).stdout))
    }
    assert (rows[hashes[1]]["subject"], rows[hashes[1]]["url"]) == (
        "'=Second()",
        f"https://example.test/team/toy/commit/{hashes[1]}",
    )


def test_faults_give_exit_code_1_and_wrong_calls_store_nothing(tmp_path):
    folder = write_folder(tmp_path / "numpy/results", seeded(1, 3, 20).values)
    assert "there is no absent" in refusal("import", folder, "absent", cwd=tmp_path)
    assert "not a git repository" in refusal("import", folder, "--repo", folder, cwd=tmp_path)
    assert "name the results folder" in refusal("import", folder / "benchmarks.json", cwd=tmp_path)
    assert not (tmp_path / ".kernelgate").exists()
    write(folder, {"box/cut.json": '{"results": {'})
    done = kernelgate("import", folder, "--json", "report.json", cwd=tmp_path, code=1)
    assert f"{folder}/box/cut.json was not imported: it is truncated" in done.stderr
    (report,) = json.loads((tmp_path / "report.json").read_text())["sources"]
    assert (report["projects"], report["added"], len(report["faults"])) == (["numpy"], 60, 1)
    assert len(exported(cwd=tmp_path)) == 60


DIES_IN_THE_SECOND_BATCH = """
import os, signal
from kernelgate.harness.sources.asv.results import importing
from kernelgate.store.database import Database
importing._BATCH_MEASUREMENTS, insert, batches = 100, Database.insert, []

def dying(self, connection, table, columns):
    insert(self, connection, table, columns)
    batches.extend([1] * bool(columns.get("position")))
    if len(batches) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

Database.insert = dying
"""


def test_a_killed_import_leaves_whole_files_and_the_next_finishes_it(tmp_path, db):
    folder = write_folder(tmp_path / "toy", seeded(1, 20, 30).values)
    kernelgate(
        "import",
        folder,
        "--db",
        db,
        cwd=tmp_path,
        code=-signal.SIGKILL,
        **planting(tmp_path, DIES_IN_THE_SECOND_BATCH),
    )
    assert len(rows_of(db)) == 100
    if "://" not in db:
        with closing(sqlite3.connect(db)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert "Added 500 measurements" in kernelgate("import", folder, "--db", db, cwd=tmp_path).stdout
    kernelgate("import", folder, "--db", "whole", cwd=tmp_path)
    assert rows_of(db) == rows_of(tmp_path / "whole")


@pytest.mark.variation
def test_importing_gating_and_browsing_at_once(tmp_path, db):
    folder = write_folder(tmp_path / "history", seeded(1, 300, 400).values, with_stats=False)
    two_folders(tmp_path)
    calls = (["import", folder], ["import", folder], ["gate", "old", "new"])
    running = [
        subprocess.Popen(
            [*command_with("inline_worker"), *call, "--db", db],
            cwd=tmp_path,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for call in calls
    ]
    sizes = set()
    while any(each.poll() is None for each in running):
        time.sleep(0.2)  # Or the reads would take a core from the writers.
        try:
            frame = read_frame(db)
        except NoDatabaseError:
            continue
        sizes |= set(frame[frame["kind"] == "asv"].groupby("run").size())
    assert [(each.communicate()[1].count("locked"), each.returncode) for each in running] == [(0, 0)] * 3
    assert sizes <= {300}
    assert read_frame(db).groupby("project").size().to_dict() == {"history": 120_000, "toy": 8}


@pytest.mark.parametrize("command", [["variants", "--bench", "axpy"], ["changes", "--bench", "axpy"]])
def test_reports_work_on_a_real_history(tmp_path, command):
    kernelgate("import", real_history("openblas"), real_history("bartz"), cwd=tmp_path)
    assert "benchmarks.axpy.time_axpy" in kernelgate(*command, "--project", "openblas", cwd=tmp_path).stdout
