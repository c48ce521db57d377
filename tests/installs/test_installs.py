"""The product as users install it, in fresh environments."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import BIN, CHECKOUT, exported, kernelgate, without_system_drivers

pytestmark = pytest.mark.installs

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.test")


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def clone(tmp_path):
    """The working tree, committed in a repository of its own."""
    folder = tmp_path / "clone"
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


def test_make_run_in_a_fresh_clone(clone, tmp_path):
    output = run("make", "run", f"PYTHON={sys.executable}", cwd=clone, **without_system_drivers(tmp_path))
    assert "embedded PoCL" in output
    assert "To see the charts: .venv/bin/kernelgate dashboard" in output
    command = [clone / ".venv/bin/kernelgate"]
    with (clone / "README.md").open("a") as readme:
        readme.write("An edit.")
    kernelgate("run", "--bench", "small-8x8", "--rounds", "3", cwd=clone, command=command)
    head = run("git", "rev-parse", "HEAD", cwd=clone)
    stored = {(row["commit"], row["tier"], row["dirty"]) for row in exported(cwd=clone, command=command)}
    assert stored == {(head, "quick", False), (head, "full", True)}


def test_a_wheel_and_a_git_url_run_from_an_empty_folder(clone, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, command = tmp_path / "env/bin/pip", [tmp_path / "env/bin/kernelgate"]
    run(pip, "wheel", "--no-deps", "-w", "dist", clone, cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").iterdir()
    head = run("git", "rev-parse", "HEAD", cwd=clone)
    # pip makes the same wheel of the URL, so two suites are enough there.
    for name, source, commit, chosen in (
        ("wheel", wheel, "v0.1.0", ()),
        ("url", f"git+{clone.as_uri()}", head, ("--bench", "Reduce.time_call", "--bench", "track_spills")),
    ):
        run(pip, "uninstall", "--yes", "kernelgate", cwd=tmp_path)
        run(pip, "install", source, cwd=tmp_path)
        (empty := tmp_path / name).mkdir()
        done = kernelgate(
            "run", "--quick", *chosen, cwd=empty, command=command, **without_system_drivers(tmp_path)
        )
        assert "dino-4x22223x256" in done.stdout
        rows = exported(cwd=empty, command=command)
        assert {row["commit"] for row in rows} == {commit}
        assert {(row["benchmark"], row["status"]) for row in rows if row["status"] != "ok"} == {
            ("forest_split.SplitKernel.track_spills", "skipped")  # PoCL's compiler does not tell.
        }


def test_plain_asv_builds_runs_compares_and_publishes(clone, tmp_path):
    run(*GIT, "commit", "--allow-empty", "-m", "Second", cwd=clone)
    asv, bench = BIN / "asv", ("--bench", "(small-8x8|200x8K|b128-16x).*auto")
    # asv keeps its machine file in the home folder; pip's settings and cache stay where they are.
    home = {"HOME": str(tmp_path)}
    for name in (".config", ".cache", ".pip"):
        if (Path.home() / name).exists():
            (tmp_path / name).symlink_to(Path.home() / name)
    run(asv, "machine", "--yes", cwd=clone, **home)
    run(asv, "run", "HEAD^!", *bench, cwd=clone, **home)
    # A factor that no noise reaches: this checks the plumbing and not the speed.
    assert "NOT SIGNIFICANTLY CHANGED" in run(
        asv, "continuous", "HEAD~", "HEAD", "--factor=1000", *bench, cwd=clone, **home
    )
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
