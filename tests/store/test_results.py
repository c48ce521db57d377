import csv
import io
import json
from dataclasses import replace

import pytest

from kernelgate.store import export, selection
from kernelgate.store.database import Database, StoreError
from kernelgate.store.merging import merge_runs
from kernelgate.store.queries import list_runs, read_measurements
from kernelgate.store.records import Described
from kernelgate.store.writing import Writer
from tests.support.results import CPU, GPU, contest, make_run, measured, store

RESULTS = contest(b={"slow": 2, "fast": 0.1}, a={"slow": "failed", "fast": "skipped"})


def contents(path):
    with Database(str(path)) as database:
        return [(run, read_measurements(database, run)) for run in list_runs(database)]


def merge(source, target):
    with Database(str(source)) as origin, Database(str(target), writable=True) as database:
        return list(merge_runs(origin, database, list_runs(origin)))


def test_everything_comes_back_and_a_rerun_replaces_nothing(tmp_path):
    ragged = [replace(RESULTS[0], rounds=[[1e-9], [0.1, 0.2, 1 / 3]])]
    first = store(tmp_path / "db", RESULTS, dirty=True)
    second = store(tmp_path / "db", ragged, dirty=None, device=None, finished_at=None)
    assert contents(tmp_path / "db") == [(second, ragged), (first, RESULTS)]


def test_a_failed_save_stores_nothing_and_spoils_nothing(tmp_path):
    run = make_run()
    with Database(str(tmp_path / "db"), writable=True) as database:
        writer = Writer(database)
        with pytest.raises(StoreError, match="CHECK constraint"):
            writer.save(run, [*RESULTS, measured("c", "slow", "unheard")])
        assert list_runs(database) == []
        assert writer.save(run, RESULTS) == 4
    assert contents(tmp_path / "db") == [(run, RESULTS)]


def test_merging_loses_and_doubles_nothing(tmp_path):
    home, away = tmp_path / "home", tmp_path / "away"
    store(home, contest("other.Op.time_call", c={"slow": 5}), project="other")
    store(away, RESULTS, device=GPU)
    expected = contents(away) + contents(home)
    assert merge(away, home) == [(4, 4)]
    assert merge(away, home) == [(4, 0)]
    assert sorted(merge(home, away)) == [(1, 1), (4, 0)]
    assert sorted(merge(home, home)) == [(1, 0), (4, 0)]
    assert contents(home) == contents(away) == expected


def test_merging_again_completes_a_run_that_was_under_way(tmp_path):
    home, away = tmp_path / "home", tmp_path / "away"
    run = store(away, RESULTS[:2], finished_at=None)
    merge(away, home)
    with Database(str(away), writable=True) as database:
        Writer(database).save(finished := replace(run, finished_at=run.started_at), RESULTS[2:])
    assert merge(away, home) == [(4, 2)]
    assert contents(home) == [(finished, RESULTS)]


def latest(path, **wanted):
    with Database(str(path)) as database:
        runs = selection.matching_runs(database, selection.RunFilter(**wanted))
        return {each.benchmark: each.run for each in selection.latest_results(database, runs)}


@pytest.mark.parametrize(
    "change",
    [
        {"tier": "quick"},
        {"device": GPU},
        {"device": Described(CPU.name, {**CPU.details, "driver": "4.0"})},
        {"machine": Described("another box", {"cores": 2})},
        {"project": "other"},
    ],
)
def test_settings_are_never_mixed(tmp_path, change):
    store(tmp_path / "db", contest("one", c={"slow": 1}))
    newer = store(tmp_path / "db", contest("two", c={"slow": 1}), **change)
    assert latest(tmp_path / "db") == {"two": newer}


def test_each_benchmark_comes_from_its_latest_run(tmp_path):
    path, both = tmp_path / "db", contest("one", c={"slow": 1}) + contest("two", c={"slow": 1})
    on_gpu, older, newer = store(path, both, device=GPU), store(path, both), store(path, both[:1])
    store(path, both, kind="peers")
    store(path, [], tier="quick", finished_at=None)
    assert latest(path) == {"one": newer, "two": older}
    assert latest(path, device="GPU") == latest(path, device="cuda") == {"one": on_gpu, "two": on_gpu}
    assert latest(path, uid_start=older.uid[:8]) == {"one": older, "two": older}
    with pytest.raises(StoreError, match=r"no stored run matches.*full runs on Some GPU"):
        latest(path, machine="elsewhere")


def test_export_keeps_text_as_text(tmp_path):
    nasty = '=cmd|"x",\n\'); DROP TABLE runs; --'
    results = [replace(measured(nasty, "slow", "failed"), reason=" @SUM(1)"), measured("c", "slow", [-1.5])]
    run = store(tmp_path / "db", results, project=nasty)
    with Database(str(tmp_path / "db")) as database:
        rows = list(export.export_rows(database, [run], with_samples=True))
    as_csv, as_json = io.StringIO(newline=""), io.StringIO()
    export.write_csv(rows, as_csv, with_samples=True)
    export.write_json(rows, as_json)
    failed, negative = csv.DictReader(io.StringIO(as_csv.getvalue(), newline=""))
    assert (failed["project"], failed["reason"], failed["value"]) == (f"'{nasty}", "' @SUM(1)", "")
    assert json.loads(failed["params"]) == {"case": nasty, "variant": "slow"}
    assert (negative["value"], json.loads(negative["samples"])) == ("-1.5", [[-1.5, -4.5, -0.75]])
    assert [row["project"] for row in json.loads(as_json.getvalue())] == [nasty, nasty]
