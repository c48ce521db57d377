"""The measuring commands, end to end on real devices."""

import ctypes.util
import json
import os
import signal
import sqlite3
import subprocess
import time

import pytest

from benchmarks.reduce import Reduce
from tests.support import pages
from tests.support.commands import (
    command_with,
    exported,
    kernelgate,
    planting,
    refusal,
    without_system_drivers,
)
from tests.support.devices import find_device
from tests.support.programs import missing
from tests.support.results import store
from tests.support.sampling import sample

pytestmark = pytest.mark.short_pilots

BRIEFLY = command_with("short_pilots")
SMALL = ("--bench", "small-8x8", "--rounds", "3")


def test_labels_and_filters(tmp_path):
    labels = ("--commit", "abc", "--machine", "bench-1", "--project", "mine")
    done = kernelgate("run", *SMALL, "--variant", "tree", *labels, cwd=tmp_path, KERNELGATE_DB="my results")
    assert "dashboard --db 'my results'" in done.stdout
    rows = exported("--db", "my results", cwd=tmp_path)
    assert {(row["commit"], row["machine"], row["project"], row["tier"]) for row in rows} == {
        ("abc", "bench-1", "mine", "full")
    }
    assert [row["params"] for row in rows] == [{"case": "small-8x8", "variant": "tree"}] * 2


@pytest.mark.variation
def test_shards_split_the_cases_and_are_ranked_as_one(tmp_path):
    chosen = (
        "--bench",
        "Reduce.time_call.*'small",
        "--variant",
        "auto",
        "--variant",
        "tree",
        "--rounds",
        "3",
    )
    for number in (1, 2):
        kernelgate("run", *chosen, "--shard", f"{number}/2", "--db", f"{number}.sqlite", cwd=tmp_path)
    kernelgate("import", "1.sqlite", "2.sqlite", cwd=tmp_path)
    merged = exported(cwd=tmp_path)
    cases = {name for name, case in Reduce.cases.items() if name.startswith("small") and case.cpu != "never"}
    timed = [row["params"] for row in merged if row["benchmark"].endswith("time_call")]
    assert sorted((each["case"], each["variant"]) for each in timed) == sorted(
        (case, variant) for case in cases for variant in ("auto", "tree")
    )
    assert len({(row["run"], row["params"]["case"]) for row in merged}) == len(cases)
    assert len({row["run"] for row in merged}) == 2
    kernelgate("variants", "--json", "ranked.json", cwd=tmp_path)
    assert len(json.loads((tmp_path / "ranked.json").read_text())["benchmarks"][0]["cases"]) == len(cases)


BAD_KERNELS = """
from kernelgate.kernels.reduction.variants import REDUCE, single_item

def redefining(problem, device, define):
    (only,) = single_item(problem, device)
    kernel = only.launch.kernel._replace(options=f"{only.launch.kernel.options} {define}")
    return (only._replace(launch=only.launch._replace(kernel=kernel)),)

@REDUCE.variant
def crashing(problem, device):
    return redefining(problem, device, "-DIDENTITY=(*(volatile/**/global/**/float*)8)")

@REDUCE.variant
def hanging(problem, device):
    return redefining(problem, device, "-DIDENTITY=({volatile/**/int/**/on=1;while(on);0;})")

@REDUCE.variant
def wrong(problem, device):
    return redefining(problem, device, "-DIDENTITY=99")
"""


@pytest.mark.variation
def test_a_kernel_that_crashes_hangs_or_errs_fails_alone(tmp_path):
    chosen = [f"--variant={name}" for name in ("crashing", "hanging", "wrong", "auto")]
    options = ("--bench", r"time_call\('small-8x8", "--rounds", "3", "--timeout", "20", "--device", "cpu")
    done = kernelgate(
        "run", *options, *chosen, cwd=tmp_path, code=1, command=BRIEFLY, **planting(tmp_path, BAD_KERNELS)
    )
    rows = {
        row["params"]["variant"]: row for row in exported(cwd=tmp_path) if "time_call" in row["benchmark"]
    }
    assert rows["auto"]["value"] > 0
    for variant, reason in (("crashing", "crashed"), ("hanging", "timed out"), ("wrong", "WrongResultError")):
        assert (rows[variant]["status"], rows[variant]["value"]) == ("failed", None)
        assert rows[variant]["reason"].startswith(reason)
        assert f"failed: {variant} on small-8x8: {reason}" in done.stdout


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def stored_count(path):
    with sqlite3.connect(path) as connection:
        return connection.execute("SELECT count(*) FROM measurements").fetchone()[0]


def workers_in(folder):
    found = subprocess.run(
        ["find", "/proc", "-maxdepth", "2", "-name", "cwd", "-lname", folder], capture_output=True
    )
    return found.stdout.split()


@pytest.mark.variation
@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_an_interrupted_run_keeps_what_it_finished_and_leaves_no_process(tmp_path, sent, code):
    store(tmp_path / "db", [])
    command = [*BRIEFLY, "run", "--db", "db", "--rounds", "3", "--bench", "small|short|dino.*x6|200x8K|scatt"]
    process = subprocess.Popen(
        [*command, "--variant", "auto"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: stored_count(tmp_path / "db"))
    process.send_signal(sent)
    assert process.wait() == code
    wait_until(lambda: not workers_in(tmp_path))
    rows = exported("--db", "db", "--samples", cwd=tmp_path)
    assert 0 < len(rows) < 18
    assert {len(row["samples"]) for row in rows} == {3}
    assert "unfinished" in kernelgate("variants", "--db", "db", cwd=tmp_path).stdout


@pytest.mark.variation
def test_peers_run_beside_the_library(tmp_path):
    if not ctypes.util.find_library("clblast"):
        missing("CLBlast (libclblast1)")
    options = ("--quick", "--bench", "200x8K", "--rounds", "3", "--device", "cpu", "--json", "peers.json")
    kernelgate("peers", *options, "--markdown", "peers.md", cwd=tmp_path)
    pages.start(tmp_path / ".kernelgate/results.sqlite")
    page, written = pages.Page("Roofline"), (tmp_path / "peers.md").read_text()
    assert written.replace("`", "").startswith(page.answer)
    assert (
        page.tables["Furthest under the ceilings"]
        == pages.markdown_tables(written)["Furthest under the ceilings"]
    )
    report = json.loads((tmp_path / "peers.json").read_text())
    (case,) = [each for each in report["cases"] if each["variant"] == "auto"]
    assert case["peers"].keys() == {"clblast", "numpy", "scipy_each", "scipy_whole"}
    assert case["peers"]["clblast"]["device"]["ratio"] > 0
    assert case["peers"]["numpy"]["device"] is None
    assert report["ceilings"]["bytes_per_second"] > 0
    assert report["ceilings"]["flops_per_second"].keys() == {"float32", "float64"}
    assert min(report["ceilings"]["flops_per_second"].values()) > 0
    assert [target["verdict"] for target in report["targets"]] == ["not measured"] * 3
    assert "holds no run of the variants" in refusal("variants", cwd=tmp_path)


@sample(
    ("arguments", "words"),
    [
        (["--device", "abacus"], "no OpenCL device matches 'abacus'"),
        (
            ["--bench", "nothing"],
            "--bench 'nothing' matches nothing: name a case, or one of "
            "attention, axpy, brgemm, dino, forest, forest_split, gemm, lookups, mlp, mlp_cache, reduce, "
            "split",
        ),
        (["--bench", "("], "not a regular expression"),
        (["--bench", "27200", "--quick"], "drop --quick"),
        (["--bench", "higgs-1M", "--device", "cpu"], "matches nothing"),
        (["--bench", "mlp", "--variant", "tree"], "use unfused, fused, portable, auto"),
        (["--rounds", "1"], "--rounds"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--commit", " "], "blank"),
        (["--json", "nowhere/report.json"], "cannot write nowhere/report.json"),
        (["--db", "/proc/results.sqlite"], "cannot write the database /proc/results.sqlite"),
        (["--db", "."], "not a kernelgate database"),
        (["--db", "new.db", "--json", "./new.db"], "is the database"),
        (["--speed"], "No such option"),
    ],
    kept=4,
)
def test_a_wrong_call_gets_one_line_and_leaves_nothing(tmp_path, arguments, words):
    assert words in refusal("run", *arguments, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_foreign_database_is_refused_untouched(tmp_path):
    (tmp_path / "notes").write_text("my notes, not a database")
    assert "notes is not a kernelgate database" in refusal("run", *SMALL, "--db", "notes", cwd=tmp_path)
    assert (tmp_path / "notes").read_text() == "my notes, not a database"


def test_a_missing_linker_names_its_package(tmp_path):
    find_device("embedded")
    assert "binutils" in refusal("run", "--quick", "--device", "embedded", cwd=tmp_path, PATH=str(tmp_path))


@pytest.mark.parametrize("command", ["run", "devices"])
def test_no_device_says_what_to_install(tmp_path, command):
    # Naming one driver stops the loader's search for others.
    line = refusal(command, cwd=tmp_path, OCL_ICD_VENDORS=os.devnull + ".so")
    assert "no OpenCL device found: install" in line


def test_an_unusable_pocl_cache_is_not_taken_for_a_missing_driver(tmp_path):
    find_device("embedded")
    environment = {**without_system_drivers(tmp_path), "POCL_CACHE_DIR": f"{os.devnull}/cache"}
    assert "set POCL_CACHE_DIR" in refusal("run", "--quick", cwd=tmp_path, **environment)
