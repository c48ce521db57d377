"""Databases that imported one folder at different times, merged in any order."""

import json
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from calibration.histories import FIRST_NIGHT_MS, result_file, write_result
from kernelgate.cli.importing import import_sources
from kernelgate.harness.workflows.importing import Labels
from tests.support.histories import import_folder, rows_of

DATABASES = 3
# asv writes a result into one of two commits' files, and then some of the databases import the folder.
WRITES = st.lists(
    st.tuples(
        st.integers(0, 1),
        st.sampled_from("abc"),
        st.sampled_from([1.0, 2.0, None, float("nan")]),
        st.sets(st.integers(0, DATABASES - 1)),
    ),
    min_size=2,
    max_size=7,
)
ORDERS = st.tuples(st.permutations(range(DATABASES)), st.lists(st.integers(0, DATABASES - 1), max_size=2))


def merged(folder, name, order):
    shutil.copy(folder / f"{order[0]}.sqlite", target := folder / f"{name}.sqlite")
    import_sources([str(folder / f"{each}.sqlite") for each in order[1:]], str(target), Labels(), None, None)
    return rows_of(target)


def as_texts(rows):
    return sorted(json.dumps(row, sort_keys=True, default=str) for row in rows)


@settings(max_examples=8)
@given(WRITES, ORDERS, ORDERS)
def test_any_order_and_any_repeats_give_the_same_rows_and_each_result_once(
    tmp_path_factory, writes, one, other
):
    folder, files, seen = tmp_path_factory.mktemp("merge"), ({}, {}), set()
    for at, (night, name, value, importers) in enumerate(writes):
        files[night][f"s.time_{name}"] = [[value], [], "v", FIRST_NIGHT_MS + at]
        write_result(folder / "results", result_file(night, files[night]))
        for each in importers if at else range(DATABASES):
            import_folder(folder / "results", folder / f"{each}.sqlite")
            seen |= {
                (night, name, repr(row[0])) for night, rows in enumerate(files) for name, row in rows.items()
            }
    first, second = (
        merged(folder, at, [*order, *again]) for at, (order, again) in zip("ab", (one, other), strict=True)
    )
    assert as_texts(first) == as_texts(second)
    assert len(first) == len(seen)


def test_a_benchmark_keeps_its_names_whichever_database_had_them(tmp_path):
    write_result(tmp_path / "results", result_file(0, {"s.track_it": [[1.0], [["7"]], "v", FIRST_NIGHT_MS]}))
    import_folder(tmp_path / "results", tmp_path / "0.sqlite")
    listed = {"s.track_it": {"unit": "kg", "param_names": ["size"]}, "version": 2}
    (tmp_path / "results/benchmarks.json").write_text(json.dumps(listed))
    import_folder(tmp_path / "results", tmp_path / "1.sqlite")
    for name, order in (("a", [0, 1]), ("b", [1, 0])):
        assert [(row["unit"], row["params"]) for row in merged(tmp_path, name, order)] == [
            ("kg", {"size": 7})
        ]
