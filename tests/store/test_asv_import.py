import io
import json
import math
import os
from collections import Counter

import pytest

from calibration.histories import FIRST_NIGHT_MS, commit_of, result_file, seeded, write_folder, write_result
from kernelgate.harness.sources.asv.results import index, results
from kernelgate.harness.sources.result_files import SIZE_LIMIT
from kernelgate.store import export
from kernelgate.store.database import Database
from kernelgate.store.errors import StoreError
from kernelgate.store.frames import read_frame
from kernelgate.store.merging import merge_runs
from kernelgate.store.queries import list_runs
from tests.support.histories import import_folder, real_history, rows_of
from tests.support.projects import contents

GRID = [["1", "2"], ["'a'", "0.5"]]
INDEX = {"m.time_it": {"param_names": ["n", "kind"], "unit": "seconds"}, "m.track_it": {"unit": "apples"}}


def folder_with(folder, *results, index=INDEX):
    for data in results:
        write_result(folder, data)
    (folder / "benchmarks.json").write_text(json.dumps({**index, "version": 2}))
    return folder


def outcomes(db, *keys):
    return [
        tuple(row[key] for key in keys or ("benchmark", "params", "status", "value")) for row in rows_of(db)
    ]


@pytest.mark.parametrize(
    ("name", "commits", "counts"),
    [
        ("openblas", 92, {"ok": 37_454}),
        ("bartz", 9, {"ok": 1520, "skipped": 802}),
        ("conda", 346, {"ok": 5916, "failed": 312}),
    ],
)
def test_real_histories_import_whole_and_stay_unchanged(db, name, commits, counts):
    before = contents(folder := real_history(name))
    tally, rows = import_folder(folder, db), rows_of(db)
    assert (tally.faults, tally.added) == ({}, len(rows))
    assert (len({row["commit"] for row in rows}), Counter(row["status"] for row in rows)) == (commits, counts)
    assert import_folder(folder, db).added == 0
    assert contents(folder) == before


def test_each_value_goes_to_its_own_parameters(tmp_path, db):
    stats = [[0.5, None, None, -math.inf], [1.5, None, None, math.inf], None, None, [7, None, None, 8], None]
    first = {
        "m.time_it": [
            [1, None, math.nan, math.inf],
            GRID,
            "v1",
            FIRST_NIGHT_MS,
            1,
            *stats,
            [[0.9, 1.2], None, None, None],
        ],
        "m.track_it": [[0], [], "v1"],
        "gone.peakmem_it": [None, [["<X at 0x7f>", "<X at 0x8f>"]]],
        "m.track_empty": [None, [[]]],
        "m.track_text": [["fast"], [[]]],
    }
    second = {"m.time_it": [[2.0, 3.0], [["2"], ["0.5", "'b'"]], "v2"], "m.track_it": []}
    import_folder(folder_with(tmp_path, result_file(0, first), result_file(1, second)), db)
    assert outcomes(db, "version", "params", "status", "value", "unit") == [
        ("v1", {"n": 1, "kind": "a"}, "ok", 1, "seconds"),
        ("v1", {"n": 1, "kind": "0.5"}, "failed", None, "seconds"),
        ("v1", {"n": 2, "kind": "a"}, "skipped", None, "seconds"),
        ("v1", {"n": 2, "kind": "0.5"}, "ok", math.inf, "seconds"),
        ("v1", {}, "ok", 0, "apples"),
        ("", {"param1": "<X> (0)"}, "failed", None, "bytes"),
        ("", {"param1": "<X> (1)"}, "failed", None, "bytes"),
        ("", {}, "failed", None, ""),
        ("v2", {"n": 2, "kind": "0.5"}, "ok", 2, "seconds"),
        ("v2", {"n": 2, "kind": "b"}, "ok", 3, "seconds"),
        ("", {}, "failed", None, "apples"),
    ]
    rows, text = rows_of(db), io.StringIO()
    assert [rows[0][key] for key in ("samples", "ci_99_a", "ci_99_b", "q_25", "number")] == [
        [[0.9, 1.2]],
        0.5,
        1.5,
        None,
        7,
    ]
    assert rows[7]["reason"] == "its result is not a number: 'fast'"
    export.write_json(rows, text)
    assert json.loads(text.getvalue(), parse_constant=pytest.fail) == rows


def test_the_first_format(tmp_path):
    stats = {"ci_99": [1, 3], "q_25": 1.5, "number": 4}
    results = {
        "m.track_it": 5,
        "m.time_none": None,
        "m.time_one": {"result": 2.0, "stats": stats, "samples": [1, 2, 3]},
        "m.time_it": {
            "result": [1, None],
            "params": [["1", "2"], ["'a'"]],
            "stats": [stats, None],
            "samples": [[1], None],
        },
    }
    data = result_file(
        0, results, version=1, benchmark_version={"m.time_one": "v"}, requirements={"six": "1"}
    )
    write_result(folder_with(tmp_path), data).write_text(json.dumps({**data, "env_name": None}))
    import_folder(tmp_path, db := tmp_path / ".db")
    assert outcomes(db, "version", "status", "value", "ci_99_b", "samples", "environment") == [
        ("", "ok", 5, None, [], "py3.12-six1"),
        ("", "failed", None, None, [], "py3.12-six1"),
        ("v", "ok", 2, 3, [[1, 2, 3]], "py3.12-six1"),
        ("", "ok", 1, 3, [[1]], "py3.12-six1"),
        ("", "failed", None, None, [], "py3.12-six1"),
    ]


def test_a_rewritten_file_adds_only_what_is_new(tmp_path, db):
    rows = {"m.time_it": [[1.0, 2.0, None, math.nan], GRID, "v"], "m.track_it": [[7]]}
    path = write_result(folder_with(tmp_path), result_file(0, rows))
    assert import_folder(tmp_path, db).added == 5
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(json.dumps(result_file(0, rows), indent=2), encoding, newline="\r\n")
        assert vars(import_folder(tmp_path, db)) == {
            "projects": {"toy": None},
            "without_commit": 0,
            "added": 0,
            "new_files": 0,
            "known_files": 1,
            "faults": {},
        }
    rows["m.time_it"][0][1:3] = 2.5, 3.0
    write_result(tmp_path, result_file(0, rows))
    assert [import_folder(tmp_path, db).added for _ in range(2)] == [2, 0]
    assert sorted(value for (value,) in outcomes(db, "value") if value) == [1, 2, 2.5, 3, 7]
    assert import_folder(tmp_path, db, "another").added == 5
    rows["m.track_it"] += [None] * 10 + [[[7, 7]]]
    write_result(tmp_path, result_file(0, rows))
    assert import_folder(tmp_path, db).added == 1
    assert [[7, 7]] in [row["samples"] for row in rows_of(db)]


def malformed(row):
    return json.dumps(result_file(1, {"m.time_it": row}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (malformed([[1.0]])[:-40], "truncated"),
        ("", "empty"),
        ("version https://git-lfs", "not JSON"),
        ("[1]", "not one of asv's files"),
        ('{"version": 2}', "not an asv result file"),
        ('{"version": 3}', "format 3, which is too new"),
        ('{"version": 2, "a": ' + "[" * 32 + "]" * 32 + "}", "more than 32 levels"),
        ("[" * 1_000_000, "more than 32 levels"),
        (malformed([None, [list(map(str, range(99)))] * 9]), "more than 200,000 measurements"),
        (malformed([[1.0], GRID]), "m.time_it does not have 4 values"),
        (malformed([[1.0], [[[1]]]]), "not the text of a repr"),
        (malformed([[1.0], "n"]), "no lists"),
        (malformed([[10**400]]), "too large"),
        (malformed({"result": 1}), "malformed"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_named_and_the_rest_import(tmp_path, text, cause):
    folder_with(tmp_path, result_file(0, {"m.track_it": [[1]]}), result_file(2, {"m.track_it": [[2]]}))
    (bad := tmp_path / "box/bad.json").write_text(text)
    tally = import_folder(tmp_path, tmp_path / ".db")
    assert (tally.added, list(tally.faults)) == (2, [bad])
    assert cause in tally.faults[bad]


def test_what_is_too_large_or_no_file_is_never_read(tmp_path):
    folder_with(tmp_path, result_file(0, {"m.track_it": [[1], [["'" + '[{\\"' * 40 + "'"]]]}))
    os.mkfifo(tmp_path / "box/pipe.json")
    (tmp_path / "box/large.json").touch()
    os.truncate(tmp_path / "box/large.json", SIZE_LIMIT + 1)
    tally = import_folder(tmp_path, tmp_path / ".db")
    assert (tally.added, list(tally.faults.values())) == (
        1,
        ["it is larger than 32 MiB", "it is not a regular file"],
    )


def test_names_that_a_broken_index_lacked_come_with_the_mended_one(tmp_path, db):
    rows = {"m.time_it": [[1.0], [["1"], ["0.5"]]], "m.track_it": [[7]]}
    (folder_with(tmp_path, result_file(0, rows)) / "benchmarks.json").write_text("{")
    assert list(import_folder(tmp_path, db).faults) == [tmp_path / "benchmarks.json"]
    assert outcomes(db, "params", "unit") == [({"param1": 1, "param2": "0.5"}, "seconds"), ({}, "")]
    assert import_folder(folder_with(tmp_path), db).added == 0
    import_folder(folder_with(tmp_path, result_file(1, rows), index={}), db)
    assert outcomes(db, "params", "unit") == [({"n": 1, "kind": "0.5"}, "seconds"), ({}, "apples")] * 2


def test_a_machines_folder_imports_and_a_wrong_folder_points_to_the_right_one(tmp_path):
    folder = folder_with(tmp_path / "results", result_file(0, {"m.track_it": [[1]]}))
    (folder / "box/machine.json").write_text("{}")
    import_folder(folder / "box", tmp_path / "db")
    assert outcomes(tmp_path / "db", "unit") == [("apples",)]
    with pytest.raises(StoreError, match=f"or hyperfine: try {folder}"):
        import_folder(tmp_path, tmp_path / "db")


def test_two_databases_that_imported_one_folder_merge_into_one_history(tmp_path, new_db):
    home, away = new_db(), tmp_path / "away"
    import_folder(folder := write_folder(tmp_path / "results", seeded(1, 12, 20).values), away)
    expected = rows_of(away)
    for path in sorted(folder.glob("box/*"))[:10]:
        path.unlink()
    import_folder(folder, home)
    with Database(str(away)) as source, Database(home, writable=True) as target:
        assert sum(new for _, new in merge_runs(source, target, list_runs(source))) == 120
    assert rows_of(home) == expected


def test_the_data_frame_holds_what_export_does(tmp_path, db):
    history = seeded(1, 12, 20)
    import_folder(write_folder(tmp_path / "one", history.values), db, "one")
    import_folder(folder_with(tmp_path / "two", result_file(3, {"m.time_it": [None, GRID]})), db, "two")
    frame, rows = read_frame(db), rows_of(db)
    assert list(frame) == [*export.COLUMNS, "order"]
    for key in ("project", "commit", "params", "status", "unit"):
        assert frame[key].tolist() == [row[key] for row in rows]
    own = read_frame(db, project="one")
    assert own["value"].tolist() == history.values.T.ravel().tolist()
    assert own["commit"].tolist() == [commit_of(night) for night in own["order"]]
    assert read_frame(db, project="two")["value"].isna().all()


def test_a_suite_is_a_module():
    names = ("a.time_x", "a.Class.time_x", "pack.a.Class.time_x", "Class.time_x")
    cases = [case for name in names for case in index.cases_of(results.Grid(name, "1", ()), {})]
    assert [case.suite for case in cases] == ["a", "a", "pack.a", "__init__"]
