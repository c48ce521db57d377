"""The workflows pass actionlint, and the gate's script does what its settings say."""

import os
import subprocess

import pytest
import yaml

from tests.support.commands import CHECKOUT
from tests.support.programs import require_program
from tests.support.projects import write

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
    assert not any("${{" in step.get("run", "") for step in job["steps"])


@pytest.mark.parametrize(
    ("code", "settings", "exit_code", "options"),
    [
        (0, {}, 0, "--suite base --machine"),
        (1, {}, 1, "--suite base --machine"),
        (3, {"ACCEPTED": "true"}, 3, "--suite base --accept . --machine"),
        (4, {"OWN_SUITE": "true"}, 0, "--suite tree --machine"),
        (4, {"ON_INCONCLUSIVE": "fail"}, 4, "--suite base --machine"),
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
    assert ("::warning" in done.stdout) == (code == 4 and not exit_code)
