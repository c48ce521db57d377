"""Every file here is written by the real tool."""

import json
import subprocess
import sys

import pytest

from tests.support.commands import COMMAND, exported, kernelgate, refusal
from tests.support.harnesses import CURRENT, TESTS, pytest_project
from tests.support.programs import missing, require_program
from tests.support.projects import commit, library, write


def hyperfine(path, *arguments, program=None):
    options = "--shell=none", "--runs", "3", "--export-json", path
    subprocess.run(
        [program or require_program("hyperfine"), *options, *arguments], check=True, capture_output=True
    )
    return json.loads(path.read_text())


def test_pytest_benchmarks_saved_runs_make_a_history(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark would time nothing.
    tests = TESTS.replace("benchmark(toy.work, name)", "benchmark.pedantic(toy.work, (name,), rounds=3)")
    project, hashes = (
        pytest_project(
            tmp_path / "shop", {".gitignore": ".benchmarks\n.*_cache", "tests/test_toy.py": tests}
        ),
        [],
    )
    options = "-p", "pytest_benchmark.plugin", "-k", "work", "--benchmark-autosave"
    options += ("--benchmark-json=../latest.json",)
    for cost in (1.0, 2.0):
        hashes.append(commit(project, library(a2=cost)))
        subprocess.run(
            [sys.executable, "-B", "-m", "pytest", *options], cwd=project, check=True, capture_output=True
        )
    done = kernelgate("import", "shop/.benchmarks", "--repo", "shop", cwd=tmp_path)
    assert "Added 4 measurements from 2 files to the project shop" in done.stdout
    rows = exported(cwd=tmp_path)
    assert {(row["commit"], row["params"]["name"]): row["value"] for row in rows} == {
        (hashes[0], "a1"): 1,
        (hashes[0], "a2"): 1,
        (hashes[1], "a1"): 1,
        (hashes[1], "a2"): 2,
    }
    assert {(row["kind"], row["benchmark"]) for row in rows} == {("imported", "tests/test_toy.py::test_work")}
    assert "Added 0 measurements" in kernelgate("import", "shop", "latest.json", cwd=tmp_path).stdout
    kernelgate("import", ".kernelgate/results.sqlite", "--db", "copy.sqlite", cwd=tmp_path)
    assert exported("--db", "copy.sqlite", cwd=tmp_path) == exported(cwd=tmp_path) == rows


def test_google_benchmarks_files_show_a_step_at_its_commit(tmp_path, program):
    hashes = []
    for at in range(8):
        hashes.append(commit(tmp_path, {"cost": str(1 + at // 4), "fault": "error", ".gitignore": "results"}))
        (path := tmp_path / f"results/{hashes[-1][:8]}/benchmarks.json").parent.mkdir(parents=True)
        options = "--benchmark_min_time=0.001", "--benchmark_repetitions=2", "--benchmark_filter=wide|faulty"
        subprocess.run(
            [program, *options, f"--benchmark_out={path}"], cwd=tmp_path, check=True, capture_output=True
        )
    kernelgate("import", "results", "--repo", ".", cwd=tmp_path)
    rows = [row for row in exported(cwd=tmp_path) if row["commit"] == hashes[-1]]
    values = {(row["benchmark"], row["params"].get("size")): row["value"] or row["reason"] for row in rows}
    assert values["bench::BM_copy/manual_time", 400] == pytest.approx(800e-6)
    assert values["bench::BM_copy/manual_time (misses)", 100] == 14
    assert values["bench::BM_faulty/manual_time", None] == "reported an error: no device"
    assert hashes[4][:10] in kernelgate("changes", "--bench", "manual_time$", cwd=tmp_path).stdout


@pytest.mark.parametrize("release", ["system", "current"])
def test_hyperfines_file_keeps_its_means_and_its_failures(tmp_path, release):
    if (program := CURRENT / "bin/hyperfine" if release == "current" else None) and not program.exists():
        missing("the current hyperfine")
    path = tmp_path / "2024-03-05.json"
    passed, _ = hyperfine(path, "--ignore-failure", "sleep 0.001", "false", program=program)["results"]
    assert "1 file named no commit" in kernelgate("import", path, "--machine", "box", cwd=tmp_path).stdout
    rows = {(row["benchmark"], row["params"]["command"]): row for row in exported("--samples", cwd=tmp_path)}
    time = rows["wall time", "sleep 0.001"]
    assert (time["value"], time["samples"], time["machine"]) == (passed["mean"], [passed["times"]], "box")
    assert time["commit"].startswith("2024-03-05")
    assert rows["wall time", "false"]["reason"] == "exited with code 1"
    assert (("peak memory", "sleep 0.001") in rows) == ("memory_usage_byte" in passed)


def test_a_file_that_was_saved_again_adds_nothing(tmp_path):
    text = json.dumps(hyperfine(tmp_path / "a.json", "true"), indent=1).replace("\n", "\r\n")
    (tmp_path / "b.JSON").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "c.json").write_bytes(text.encode("utf-16"))
    done = kernelgate("import", tmp_path, "--commit", "v1", cwd=tmp_path)
    assert "Added 1 measurement from 1 file" in done.stdout
    assert "already had 2 files" in done.stdout
    assert [row["commit"] for row in exported(cwd=tmp_path)] == ["v1"]
    moved = write(tmp_path / "elsewhere", {"a.json": text, "pyproject.toml": ""})
    assert "Added 0" in kernelgate("import", moved, cwd=tmp_path).stdout
    assert "Added 1" in kernelgate("import", moved, "--project", "second", cwd=tmp_path).stdout
    assert "Added 0" in kernelgate("import", moved, "--project", "second", cwd=tmp_path).stdout


def test_a_named_commit_is_looked_up(tmp_path):
    hyperfine(tmp_path / "a.json", "true")
    assert "'HEAD' is no revision" in refusal("import", "a.json", "--commit", "HEAD", cwd=tmp_path)
    head = commit(tmp_path, {})
    assert "'v9' is no revision" in refusal("import", "a.json", "--commit", "v9", "--repo", ".", cwd=tmp_path)
    kernelgate("import", "a.json", "--commit", "HEAD", cwd=tmp_path)
    assert [row["commit"] for row in exported(cwd=tmp_path)] == [head]


def test_a_truncated_or_foreign_file_is_named_and_the_rest_are_imported(tmp_path):
    data = hyperfine(tmp_path / "good.json", "true")
    bad = {
        "cut.json": (json.dumps(data)[:-30], "it is truncated"),
        "other.json": (
            '{"name": "left-pad"}',
            "it is no result file of pytest-benchmark, Google Benchmark or hyperfine",
        ),
        "meanless.json": (
            '{"results": [{"command": "a"}]}',
            "it is not as hyperfine writes it: it lacks 'mean'",
        ),
        "negative.json": ('{"results": [{"command": "a", "mean": -1}]}', "-1 is no time"),
        "none.json": ('{"context": {}, "benchmarks": []}', "it holds no benchmark"),
        "empty.json": ("", "it is empty"),
    }
    write(tmp_path, {name: text for name, (text, _) in bad.items()})
    lines = kernelgate("import", ".", cwd=tmp_path, code=1).stderr.splitlines()
    for name, (_, cause) in bad.items():
        assert any(
            line.startswith(f"kernelgate: {name} was not imported") and cause in line for line in lines
        )
    assert len(exported(cwd=tmp_path)) == 1
    assert "it is truncated" in kernelgate("import", "cut.json", cwd=tmp_path, code=1).stderr
    (tmp_path / "nothing").mkdir()
    assert "holds no results" in refusal("import", "nothing", cwd=tmp_path)


def test_runs_of_one_commit_are_pooled_in_a_comparison(tmp_path):
    means = {
        name: [hyperfine(tmp_path / f"{name}{at}.json", "true")["results"][0]["mean"] for at in range(3)]
        for name in ("aaaa", "bbbb")
    }
    for name in means:
        kernelgate(
            "import", *tmp_path.glob(f"{name}?.json"), "--commit", name, "--project", "p", cwd=tmp_path
        )
    subprocess.run([*COMMAND, "compare", "aaaa", "bbbb", "--json", "both.json"], cwd=tmp_path, check=False)
    (case,) = (
        each for each in json.loads((tmp_path / "both.json").read_text())["cases"] if each["metric"] == "time"
    )
    assert [case[side]["value"] for side in ("base", "head")] == [sorted(each)[1] for each in means.values()]
