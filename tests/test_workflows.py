"""The workflows pass actionlint, and their scripts do what their settings say."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from kernelgate.harness.adoption.texts import workflow_text
from kernelgate.harness.suite_options import SuiteOptions
from tests.support.commands import BIN, CHECKOUT, example
from tests.support.histories import toy_repository
from tests.support.programs import require_program
from tests.support.projects import commit, library, write

ADOPTED = yaml.safe_load(workflow_text(CHECKOUT, Path(), SuiteOptions(), None))
GATE = yaml.safe_load((CHECKOUT / ".github/workflows/gate.yml").read_text())

RECORDER = """\
    #!/bin/sh
    echo "$@" > "$RUNNER_TEMP/report/gate.md"
    exit "$CODE"
"""


def test_actionlint():
    done = subprocess.run(
        [require_program("actionlint"), *CHECKOUT.glob(".github/workflows/*.yml")],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_the_gate_gives_a_fork_nothing():
    job = GATE["jobs"]["gate"]
    assert list(GATE[True]) == ["pull_request"]  # YAML reads the key `on` as True.
    assert GATE["permissions"] == {"contents": "read"}
    assert job["steps"][0]["with"]["persist-credentials"] is False
    assert "secrets." not in str(GATE)
    assert "vars." not in str(GATE) + str(ADOPTED)  # A fork's pull request gets none.
    assert not any("${{" in step.get("run", "") for step in job["steps"])


@pytest.mark.parametrize(
    ("code", "settings", "exit_code", "options"),
    [
        (0, {}, 0, "--suite base --machine"),
        (1, {}, 1, "--suite base --machine"),
        (3, {"ACCEPTED": "true"}, 3, "--suite base --accept . --machine"),
        (4, {"OWN_SUITE": "true"}, 0, "--suite tree --machine"),
        (5, {}, 5, "--suite base --machine"),
    ],
)
def test_the_gates_script(tmp_path, code, settings, exit_code, options):
    (script,) = (step["run"] for step in GATE["jobs"]["gate"]["steps"] if step.get("name") == "Gate")
    (write(tmp_path, {"gate/bin/kernelgate": RECORDER}) / "gate/bin/kernelgate").chmod(0o755)
    runner = {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "CODE": str(code),
    }
    done = subprocess.run(
        ["bash", "-e", "-c", script], env={**os.environ, **runner, **settings}, capture_output=True, text=True
    )
    assert done.returncode == exit_code
    assert options in (tmp_path / "summary").read_text()
    assert f"--html {tmp_path}/report/" in (tmp_path / "summary").read_text()  # That folder is uploaded.
    assert ("::warning" in done.stdout) == (code == 4 and not exit_code)


def test_another_projects_workflow_installs_what_its_base_names(tmp_path):
    (step,) = (each for each in ADOPTED["jobs"]["gate"]["steps"] if each.get("id") == "install")
    write(tmp_path, {"python": "#!/bin/sh", "gate/bin/pip": '#!/bin/sh\necho "$@"'})
    for name in ("python", "gate/bin/pip"):
        (tmp_path / name).chmod(0o755)
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "output")}
    environment, said = {**os.environ, **runner, "PATH": f"{tmp_path}:{os.environ['PATH']}"}, []
    commit(repo := tmp_path / "repo", library())
    for named in ("git+base@1", "git+fork@2"):
        commit(repo, {".github/kernelgate.txt": f"{named}\r\n"})
        done = subprocess.run(
            ["bash", "-e", "-c", step["run"]], cwd=repo, env=environment, capture_output=True, text=True
        )
        said.append((done.returncode, (tmp_path / "output").exists(), done.stdout.split(" title")[0]))
    assert said == [(0, False, "::warning"), (0, True, "install --quiet git+base@1\n")]


NIGHTLY = yaml.safe_load((CHECKOUT / ".github/workflows/nightly.yml").read_text())

FAKE_GH = """\
    #!/bin/sh
    if [ "$1" = api ]; then cat "$RUNNER_TEMP/listed.json"; else echo "$@" > "$RUNNER_TEMP/downloaded"; fi
"""


def nightly_step(folder, name, **settings):
    require_program("jq")
    steps = NIGHTLY["jobs"]["nightly"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    (script,) = (step["run"] for step in steps if step.get("name") == name)
    runner = {
        "RUNNER_TEMP": str(folder),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        "GITHUB_REF_NAME": "main",
    }
    environment = {**os.environ, **runner, "PATH": f"{folder}:{os.environ['PATH']}", **settings}
    return subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True)


def test_a_night_starts_from_the_latest_database_of_its_own_branch(tmp_path):
    def artifact(run, expired=False, branch="main", source=1):
        about = {"id": run, "head_branch": branch, "repository_id": 1, "head_repository_id": source}
        return {"expired": expired, "created_at": f"2026-01-0{run}", "workflow_run": about}

    (write(tmp_path, {"gh": FAKE_GH}) / "gh").chmod(0o755)
    assert nightly_step(tmp_path, "Fetch the database").returncode == 1  # No list is not an empty one.
    listed = [artifact(5, source=2), artifact(4, branch="other"), artifact(3, expired=True)]
    write(tmp_path, {"listed.json": json.dumps({"artifacts": listed})})
    assert "starts one" in nightly_step(tmp_path, "Fetch the database").stdout
    write(tmp_path, {"listed.json": json.dumps({"artifacts": [*listed, artifact(1), artifact(2)]})})
    assert nightly_step(tmp_path, "Fetch the database").returncode == 0
    assert (tmp_path / "downloaded").read_text().startswith("run download 2 ")


@pytest.mark.variation
def test_the_nightlys_script_and_the_command_that_brings_its_database_home(tmp_path, monkeypatch):
    toy_repository(repo := tmp_path / "repo")
    monkeypatch.chdir(repo)
    (tmp_path / "report").mkdir()
    (tmp_path / "nightly").symlink_to(BIN.parent)
    settings = {"MACHINE": "the runner", "BUDGET": "600", "SHARD": "1/1", "XDG_CACHE_HOME": str(tmp_path)}
    for cost in (1, 1.1):
        commit(repo, library(a1=cost))
        done = nightly_step(tmp_path, "Nightly", **settings)
        assert (done.returncode, "::warning" in done.stdout) == (0, cost > 1)
    assert "## Nightly: 1 new event" in (tmp_path / "summary").read_text()

    downloads = f'#!/bin/sh\nfor last; do :; done\ncp -r {tmp_path}/report "$last/kernelgate-nightly"'
    (write(laptop := tmp_path / "laptop", {"gh": downloads}) / "gh").chmod(0o755)
    command = example("docs/ci.md", "sh").replace("kernelgate dashboard", "kernelgate changes")
    path = f"{laptop}:{BIN}:{os.environ['PATH']}"
    shown = subprocess.check_output(
        ["bash", "-c", command], cwd=laptop, env={**os.environ, "PATH": path}, text=True
    )
    assert "1 open event" in shown
