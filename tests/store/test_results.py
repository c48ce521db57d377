import csv
import io
import json
import math
from dataclasses import replace
from datetime import datetime

import pytest

from kernelgate.cli.ranking import RankingRequest, latest_results
from kernelgate.history.results import open_projects
from kernelgate.reports.json_forms import run_json
from kernelgate.store import export, selection
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.merging import merge_runs
from kernelgate.store.queries import list_runs, read_measurements
from kernelgate.store.records import Described
from kernelgate.store.shards import Shard
from kernelgate.store.writing import Writer
from tests.support.results import GPU, contest, make_run, measured, store

RESULTS = contest(b={"slow": 2, "fast": 0.1}, a={"slow": "failed", "fast": "skipped"})


def contents(path):
    with Database(str(path)) as database:
        return [(run, read_measurements(database, run)) for run in list_runs(database)]


def merge(source, target):
    with Database(str(source)) as origin, Database(str(target), writable=True) as database:
        return list(merge_runs(origin, database, list_runs(origin)))


def test_everything_comes_back_and_a_rerun_replaces_nothing(db):
    ragged = [replace(RESULTS[0], rounds=[[1e-9], [0.1, 0.2, 1 / 3]])]
    first = store(db, RESULTS, dirty=True)
    second = store(db, ragged, dirty=None, device=None, finished_at=None)
    assert contents(db) == [(second, ragged), (first, RESULTS)]


def test_a_failed_save_stores_nothing_and_spoils_nothing(db):
    run = make_run()
    with Database(db, writable=True) as database:
        writer = Writer(database)
        with pytest.raises(StoreError, match=r"(?i)check constraint"):
            writer.save(run, [*RESULTS, measured("c", "slow", "unheard")])
        assert list_runs(database) == []
        assert writer.save(run, RESULTS) == 4
    assert contents(db) == [(run, RESULTS)]


def test_merging_loses_and_doubles_nothing(new_db):
    home, away = new_db(), new_db()
    store(home, contest("other.Op.time_call", c={"slow": 5}), project="other")
    store(away, RESULTS, device=GPU)
    expected = contents(away) + contents(home)
    assert merge(away, home) == [(4, 4)]
    assert merge(away, home) == [(4, 0)]
    assert sorted(merge(home, away)) == [(1, 1), (4, 0)]
    assert sorted(merge(home, home)) == [(1, 0), (4, 0)]
    assert contents(home) == contents(away) == expected


def test_merging_again_completes_a_run_that_was_under_way(new_db):
    home, away = new_db(), new_db()
    run = store(away, RESULTS[:2], finished_at=None)
    merge(away, home)
    with Database(str(away), writable=True) as database:
        Writer(database).save(finished := replace(run, finished_at=run.started_at), RESULTS[2:])
    assert merge(away, home) == [(4, 2)]
    assert contents(home) == [(finished, RESULTS)]


def latest(path, **wanted):
    with Database(str(path)) as database:
        found = latest_results(database, RankingRequest(runs=selection.RunFilter(**wanted))).found
        return {each.benchmark: each.run for each in found}


@pytest.mark.parametrize(
    "change",
    [
        {"tier": "quick"},
        {"device": GPU},
        {"environment": Described("py3.13")},
        {"machine": Described("another box", {"cores": 2})},
        {"project": "other"},
    ],
)
def test_conditions_are_never_mixed(db, change):
    store(db, contest("one", c={"slow": 1}))
    newer = store(db, contest("two", c={"slow": 1}), **change)
    assert latest(db) == {"two": newer}


def test_each_benchmark_comes_from_its_latest_run(db):
    path, both = db, contest("one", c={"slow": 1}) + contest("two", c={"slow": 1})
    on_gpu, older, newer = store(path, both, device=GPU), store(path, both), store(path, both[:1])
    store(path, both, kind="peers")
    store(path, [], tier="quick", finished_at=None)
    assert latest(path) == {"one": newer, "two": older}
    assert latest(path, device="GPU") == latest(path, device="cuda") == {"one": on_gpu, "two": on_gpu}
    assert latest(path, uid_start=older.uid[:8]) == {"one": older, "two": older}
    with pytest.raises(StoreError, match=r"no stored run matches.*full runs on Some GPU"):
        latest(path, machine="elsewhere")


def test_export_keeps_text_as_text(db):
    nasty = '=cmd|"x",\n\'); DROP TABLE runs; --'
    results = [replace(measured(nasty, "slow", "failed"), reason=" @SUM(1)"), measured("c", "slow", [-1.5])]
    run = store(db, results, project=nasty)
    with Database(db) as database:
        rows = list(export.export_rows(database, [run], with_samples=True))
    as_csv, as_json = io.StringIO(newline=""), io.StringIO()
    export.write_csv(rows, as_csv, with_samples=True)
    export.write_json(rows, as_json)
    failed, negative = csv.DictReader(io.StringIO(as_csv.getvalue(), newline=""))
    assert (failed["project"], failed["reason"], failed["value"]) == (f"'{nasty}", "' @SUM(1)", "")
    assert json.loads(failed["params"]) == {"case": nasty, "variant": "slow"}
    assert (negative["value"], json.loads(negative["samples"])) == ("-1.5", [[-1.5, -2.25, -0.75]])
    assert [row["project"] for row in json.loads(as_json.getvalue())] == [nasty, nasty]


def test_text_that_a_database_cannot_hold_is_escaped(db):
    store(db, [replace(measured("a\0\ud800", "slow", "failed"), reason="b\0\ud800")], project="c\0")
    ((run, (found,)),) = contents(db)
    assert (run.project, found.params["case"], found.reason) == (r"c\x00", "a\0\ud800", r"b\x00\ud800")


def test_shards_stand_together_and_a_rerun_of_one_replaces_it(db):
    def shard(number, time, **changes):
        store(db, contest(**{f"c{number}": {"slow": [time] * 3}}), shard=Shard(number, 3), **changes)
        with Database(db) as database:
            (found,) = latest_results(database, RankingRequest(runs=selection.RunFilter())).found
        return {each.params["case"]: each.value for each in found.measurements}, found.run.shard is None

    shard(3, 9, commit="earlier")
    assert shard(1, 1) == ({"c1": 1}, False)
    assert shard(2, 2) == ({"c1": 1, "c2": 2}, False)
    assert shard(3, 3) == ({"c1": 1, "c2": 2, "c3": 3}, True)
    assert shard(2, 5) == ({"c1": 1, "c2": 5, "c3": 3}, True)


@pytest.mark.parametrize(
    ("change", "cases"),
    [
        ({"machine": Described("box", {"cores": 4})}, {"c1", "c2"}),
        ({"environment": Described("py3.13")}, {"c2"}),
    ],
)
def test_variants_and_pages_join_the_same_shards(db, change, cases):
    store(db, contest(c1={"slow": 1}), shard=Shard(1, 2))
    store(db, contest(c2={"slow": 1}), shard=Shard(2, 2), **change)
    with Database(db) as database:
        (found,) = latest_results(database, RankingRequest(runs=selection.RunFilter())).found
        (results,) = open_projects(database, None)
        on_pages = results.read(results.runs[0])
    assert [{each.params["case"] for each in own} for own in (found.measurements, on_pages)] == [cases] * 2


@pytest.mark.parametrize(
    ("commit", "shown"), [("ab" * 20, "ab" * 5), ("ab" * 32, "ab" * 5), ("release-" * 5, "release-" * 5)]
)
def test_only_a_hash_is_cut_short(commit, shown):
    assert f" of {shown}, " in selection.describe_run(make_run(commit=commit))


def test_export_gives_counts_as_integers(db):
    run = store(db, [replace(measured("c", "slow", 1), stats={"number": 8, "repeat": 10, "q_25": 1})])
    with Database(db) as database:
        (row,) = export.export_rows(database, [run], with_samples=False)
    assert json.dumps([row["number"], row["repeat"], row["q_25"]]) == "[8, 10, 1.0]"


def test_a_package_called_name_does_not_rename_its_environment():
    run = make_run(environment=Described("py3.11", {"name": "0.1"}))
    assert run_json(run)["environment"] == {"name": "py3.11"}


def test_a_run_in_a_report_has_the_kind_and_time_that_export_gives():
    said = run_json(make_run(kind="asv", started_at=datetime(2026, 3, 4, 5, 6, 7)))
    assert (said["kind"], said["started_at"]) == ("asv", "2026-03-04T05:06:07Z")


def test_strict_json_has_no_constant_that_json_lacks():
    assert export.strict_json([-math.inf, math.nan, "NaN"]) == '[-1e999, null, "NaN"]'
