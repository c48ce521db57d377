"""The product as users install it, in fresh environments."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import pytest

from kernelgate.forest import FOREST
from kernelgate.graph import PIPELINE
from kernelgate.kernels import OPERATIONS, hopper
from tests.support.commands import BIN, CHECKOUT, exported, kernelgate, without_system_drivers

pytestmark = pytest.mark.installs

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.test")


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def cloned_into(folder):
    """The working tree, committed in a repository of its own."""
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    ).splitlines():
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(*GIT, "commit", "-m", "First", cwd=folder)
    return folder


@pytest.fixture
def clone(tmp_path):
    return cloned_into(tmp_path / "clone")


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """A fresh clone, and what `make run` printed there with no system driver and cold caches."""
    folder = tmp_path_factory.mktemp("newcomer")
    clone = cloned_into(folder / "clone")
    environment = {**without_system_drivers(folder), "POCL_CACHE_DIR": str(folder / "cache"), "COLUMNS": ""}
    run("make", ".venv/.has-product", f"PYTHON={sys.executable}", cwd=clone)
    return clone, run("sh", "-c", "make -s run 2>&1", cwd=clone, **environment)


def test_a_first_run_prints_a_line_a_suite_and_what_to_try_next(newcomer):
    clone, output = newcomer
    lines = output.splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    assert "embedded PoCL" in " ".join(lines)
    assert any(
        re.match(r"reduce +\w+.*x \[.*\] +single_item: one work-item an output$", line) for line in lines
    )
    assert lines[-2:] == [
        "To see every case: .venv/bin/kernelgate variants",
        "To see the charts: .venv/bin/kernelgate dashboard",
    ]
    details = kernelgate("variants", "--json", clone.parent / "variants.json", cwd=clone).stdout
    for text in (
        "dino-4x22223x256",
        "lookups a call",
        "% idle on 132 workers (computed)",
        "held-out accuracy or R²",
        "% of the device's time in the reduction",
        "bytes of local memory for a group",
    ):
        assert text in details
    for benchmark in json.loads((clone.parent / "variants.json").read_text())["benchmarks"]:
        assert benchmark["run"]["device"]["driver"] == "3.0-rc2"
        assert {"numpy", "pyopencl", "python"} <= benchmark["run"]["environment"].keys()
        speedup = next(each["speedup"] for each in benchmark["ranking"] if each["name"] == "auto")
        assert 0 < speedup["low"] <= speedup["ratio"] <= speedup["high"]
        assert sum(line.startswith(f"{benchmark['benchmark'].partition('.')[0]} ") for line in lines) == 1


def test_a_quick_run_stores_every_variant_with_its_rounds(newcomer):
    rows = exported("--samples", cwd=newcomer[0])
    told = [row for row in rows if not row["benchmark"].endswith("track_spills")]
    assert {row["status"] for row in rows if row not in told} == {"skipped"}  # PoCL does not tell them.
    assert {(row["status"], row["tier"], len(row["samples"])) for row in told} == {("ok", "quick", 5)}
    stored = {(*row["benchmark"].split(".")[::2], row["params"]["variant"]) for row in told}
    clocks = ("time_call", "track_device_time")
    suites = {name: (name, clocks) for name in OPERATIONS if name not in ("brgemm", "split_m")} | {
        "dino": ("pipeline", (*clocks, "track_reduction_share")),
        "split": ("split_m", (*clocks, *(f"track_idle_share_{n:03}" for n in (2, 4, 8, 16, 32, 64, 132)))),
        "forest": ("forest", ("time_call", "track_accuracy")),
        "forest_split": ("forest", (*clocks, "track_local_memory")),
        "lookups": ("brgemm", clocks[:1]),
        "mlp_cache": ("brgemm", (*clocks, "track_cache_reads", "track_cache_share")),
    }
    assert stored == {
        (suite, benchmark, variant)
        for suite, (operation, benchmarks) in suites.items()
        for variant in {**OPERATIONS, "pipeline": PIPELINE, "forest": FOREST}[operation].variants
        if variant not in hopper.VARIANTS
        for benchmark in benchmarks
    }
    table = list(csv.DictReader(io.StringIO(kernelgate("export", cwd=newcomer[0]).stdout)))
    assert [(json.loads(row["params"]), float(row["value"]) if row["value"] else None) for row in table] == [
        (row["params"], row["value"]) for row in rows
    ]


def test_a_run_is_stored_under_the_clones_commit_with_its_edits(newcomer):
    clone, _ = newcomer
    command = [clone / ".venv/bin/kernelgate"]
    with (clone / "README.md").open("a") as readme:
        readme.write("An edit.")
    kernelgate(
        "run",
        "--bench",
        "small-8x8",
        "--variant",
        "auto",
        "--rounds",
        "3",
        "--db",
        "../edited",
        cwd=clone,
        command=command,
    )
    head = run("git", "rev-parse", "HEAD", cwd=clone)
    rows = [*exported(cwd=clone), *exported("--db", "../edited", cwd=clone)]
    stored = {(row["commit"], row["tier"], row["dirty"]) for row in rows}
    assert stored == {(head, "quick", False), (head, "full", True)}


def test_a_wheel_holds_every_source_file_and_runs_from_an_empty_folder_as_a_git_url_does(clone, tmp_path):
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", "-w", "dist", clone, cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").iterdir()
    sources = run("git", "ls-files", "benchmarks", "cli", "dashboard", "db", "library", cwd=clone).split()
    packed = {name.replace("kernelgate/benchmarks/", "benchmarks/") for name in ZipFile(wheel).namelist()}
    assert {re.sub(r"^\w+/kernelgate/", "kernelgate/", name) for name in sources} <= packed
    head = run("git", "rev-parse", "HEAD", cwd=clone)
    for name, source, commit in (("wheel", wheel, "v0.1.0"), ("url", f"git+{clone.as_uri()}", head)):
        # The first run's test installs the dependencies afresh, so these environments borrow them.
        env = tmp_path / f"{name}-env"
        run(sys.executable, "-m", "venv", "--without-pip", env, cwd=tmp_path)
        install = ("install", "--no-deps", source)
        run(*pip, "--python", env / "bin/python", *install, cwd=tmp_path)
        (next(env.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        (empty := tmp_path / name).mkdir()
        command, drivers = [env / "bin/kernelgate"], without_system_drivers(tmp_path)
        chosen = ("--quick", "--rounds", "3", "--bench", "Reduce.time_call.*dino", "--variant", "single_item")
        assert "single_item" in kernelgate("run", *chosen, cwd=empty, command=command, **drivers).stdout
        rows = exported(cwd=empty, command=command)
        assert {(row["commit"], row["status"]) for row in rows} == {(commit, "ok")}


def test_plain_asv_builds_runs_compares_and_publishes(clone, tmp_path):
    run(*GIT, "commit", "--allow-empty", "-m", "Second", cwd=clone)
    asv, briefly = BIN / "asv", ("-a", "rounds=1", "-a", "repeat=2", "-a", "warmup_time=0")
    # asv keeps its machine file in the home folder; pip's settings and cache stay where they are.
    home = {"HOME": str(tmp_path)}
    for name in (".config", ".cache", ".pip"):
        if (Path.home() / name).exists():
            (tmp_path / name).symlink_to(Path.home() / name)
    run(asv, "machine", "--yes", cwd=clone, **home)
    run(asv, "run", "HEAD^!", "--bench", "(small-8x8|200x8K|b128-16x).*auto", *briefly, cwd=clone, **home)
    # A factor that no noise reaches: this checks the plumbing and not the speed.
    compared = ("HEAD~", "HEAD", "--factor=1000", "--bench", "small-8x8.*auto", *briefly)
    assert "NOT SIGNIFICANTLY CHANGED" in run(asv, "continuous", *compared, cwd=clone, **home)
    run(asv, "publish", cwd=clone, **home)
    index = json.loads((clone / ".asv/html/index.json").read_text())
    assert {name.split(".")[0] for name in index["benchmarks"]} == {
        "attention",
        "axpy",
        "brgemm",
        "dino",
        "forest",
        "forest_split",
        "gemm",
        "lookups",
        "mlp",
        "mlp_cache",
        "reduce",
        "split",
    }
    assert len(index["revision_to_hash"]) == 2
