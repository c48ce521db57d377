import json
import shutil
import sys

import pytest

from tests.support.commands import exported, kernelgate, refusal
from tests.support.pages import Page, start
from tests.support.projects import case_of, commit, gate, statuses, write

OPTIONS = ("--google-benchmark", "bench")
WIDE = "bench::BM_copy/wide/size:100/manual_time"


def side(folder, program, cost=1, fault=""):
    shutil.copy(program, write(folder, {"cost": str(cost), "fault": fault}))
    return folder


def test_arguments_times_and_counters_keep_their_meaning(tmp_path, program):
    options = "--quick", "--rounds", 3, "--bench", "copy|sleep", "--json", "ranking.json"
    done = kernelgate("run", *OPTIONS, *options, cwd=side(tmp_path, program))
    rows = {(row["benchmark"], *row["params"].items()): row for row in exported(cwd=tmp_path)}
    for label, factor in (("wide", 1), ("narrow", 2)):
        for size in (100, 400):
            time, rate, misses, cpu = (
                rows[f"bench::BM_copy/manual_time{reading}", ("label", label), ("size", size)]
                for reading in ("", " (bytes_per_second)", " (misses)", " (cpu_time)")
            )
            assert (time["value"], time["unit"]) == (pytest.approx(1e-6 * factor * size), "seconds")
            assert (rate["value"], misses["value"]) == (pytest.approx(1e6 / factor), 7)
            assert cpu["value"] < time["value"]
    sleeping = "bench::BM_sleep/iterations:3/repeats:2"
    assert rows[f"{sleeping} (cpu_time)",]["value"] < 0.002 <= rows[sleeping,]["value"]
    (ranking,) = json.loads((tmp_path / "ranking.json").read_text())["benchmarks"]
    assert [case["winners"] for case in ranking["cases"]] == [["wide"], ["wide"]]
    assert "banner" not in done.stdout
    start(tmp_path / ".kernelgate/results.sqlite")
    assert Page("Variants").answer.startswith("wide is fastest")


def test_each_revision_is_built_in_a_folder_of_its_own(tmp_path, program):
    settings = f'google-benchmark = "out/bench"\nbuild = "mkdir out && cp {program} out && cp src/cost ."'
    commit(tmp_path, {"src/cost": "1", "kernelgate.toml": settings})
    write(tmp_path, {"src/cost": "1.5"})
    report = gate(tmp_path, "--bench", "wide/size:100", code=1, sides=["main"], narrows=True)
    assert case_of(report, WIDE)["ratio"] == pytest.approx(1.5)
    assert case_of(report, f"{WIDE} (bytes_per_second)")["finding"] == "regression"
    assert statuses(report)[f"{WIDE} (misses)"] == statuses(report)[f"{WIDE} (cpu_time)"] == "ungated"
    assert "The sides differ in src/cost." in report["text"]
    assert not (tmp_path / "out").exists()


def test_a_cost_that_a_short_run_never_meets_counts(tmp_path, program):
    side(tmp_path / "old", program)
    side(tmp_path / "new", program, fault="lumps")
    report = gate(tmp_path, *OPTIONS, "--bench", "lumpy", code=1)
    assert case_of(report, "bench::BM_lumpy<a/b>(x+y)[z]{1}|^$\\/manual_time")["ratio"] == pytest.approx(
        2, rel=0.1
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("error", "no device"),
        ("crash", "crashed (Aborted)"),
        ("hang", "timed out after 0.5 s"),
        ("skip", "not here"),
    ],
)
def test_a_benchmark_that_the_head_cannot_run_is_broken(tmp_path, program, fault, cause):
    if fault == "skip" and "system" in program.parent.name:
        fault, cause = "error", "reported an error"  # Releases before 1.8 have no other way to skip.
    side(tmp_path / "old", program)
    side(tmp_path / "new", program, fault=fault)
    report = gate(tmp_path, *OPTIONS, "--bench", "faulty", "--timeout", 0.5, code=3)
    assert statuses(report)["bench::BM_faulty/manual_time"] == "broken"
    assert cause in report["text"]


def test_a_missing_or_foreign_binary_is_named(tmp_path, program):
    side(tmp_path / "old", program)
    write(tmp_path / "new", {"cost": "1"})
    assert "bench does not exist" in gate(tmp_path, *OPTIONS, code=3)["text"]
    done = kernelgate("gate", "new", "old", *OPTIONS, cwd=tmp_path, code=2)
    assert "the base's binary does not run: bench does not exist" in done.stderr
    write(tmp_path / "new", {"bench": "#!/bin/sh\necho hello"})
    assert "bench is not executable" in refusal("run", *OPTIONS, cwd=tmp_path / "new")
    (tmp_path / "new/bench").chmod(0o755)
    assert "is it a Google Benchmark program?" in refusal("run", *OPTIONS, cwd=tmp_path / "new")
    assert "lies outside" in refusal("run", "--google-benchmark", program, cwd=tmp_path / "new")


@pytest.mark.parametrize(
    ("options", "settings", "cause"),
    [
        (OPTIONS, "", "would run the same binary"),
        ((), "google-benchmark = 'bench'", "would run the same binary"),
        (("--command", "true", "--build", "make"), "", "--build needs two revisions or two folders"),
        (("--pytest", ".", "--python", "python3"), "", "--python needs two revisions or two folders"),
    ],
)
def test_two_interpreters_refuse_what_they_cannot_change(tmp_path, options, settings, cause):
    write(tmp_path, {"kernelgate.toml": settings})
    assert cause in kernelgate("gate", sys.executable, sys.executable, *options, cwd=tmp_path, code=2).stderr


@pytest.mark.variation
def test_the_gates_choice_of_cases_does_not_narrow_a_run(tmp_path, program):
    write(side(tmp_path, program), {"kernelgate.toml": "google-benchmark = 'bench'\nbench = 'sleep'"})
    kernelgate("run", "--quick", "--rounds", 3, cwd=tmp_path)
    assert "bench::BM_copy/manual_time (misses)" in {row["benchmark"] for row in exported(cwd=tmp_path)}
