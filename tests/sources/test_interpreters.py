"""Two interpreters as the sides of pytest's tests, or of a command."""

import sys
import sysconfig
import venv

import pytest

from tests.support.commands import kernelgate
from tests.support.harnesses import TESTS
from tests.support.projects import gate, library, write

pytestmark = pytest.mark.short_pilots

SIDES = ["../old/bin/python", "../new/bin/python"]
SUITES = {
    "pytest": ("--pytest", "tests", "--bench", "a1"),
    "command": ("--command", "python3 bench.py", "--pattern", r"t=(\S+)"),
}


@pytest.mark.parametrize("options", SUITES.values(), ids=SUITES)
def test_each_runs_what_it_has_installed_or_is_refused(tmp_path, options):
    for name, cost in (("old", 1.0), ("new", 2.0)):
        venv.create(tmp_path / name, symlinks=True)
        (packages,) = (tmp_path / name).glob("lib/*/site-packages")
        write(packages, {**library(a1=cost), "lent.pth": sysconfig.get_path("purelib")})
    script = "import toy; print(f't={toy.COSTS[\"a1\"]} ms')"
    files = {"kernelgate.toml": "", "tests/__init__.py": "", "tests/test_toy.py": TESTS, "bench.py": script}
    project = write(tmp_path / "project", files)
    assert gate(project, *options, code=1, sides=SIDES)["geomean"]["ratio"] == pytest.approx(2)
    write(project, library(a1=2.0))
    said = kernelgate("gate", *SIDES, *options, cwd=project, code=2).stderr
    assert f"the base would import {project}/toy.py in place of its own {tmp_path}/old/" in said


def test_python3_is_each_sides_own_where_one_folder_holds_both(tmp_path):
    for name, cost in (("python3.a", 1), ("python3.b", 2)):
        write(tmp_path, {f"bin/{name}": f'#!/bin/sh\nCOST={cost} exec {sys.executable} "$@"'})
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "bin/python3").symlink_to("python3.a")
    script = "import os; print(f't={os.environ[\"COST\"]} ms')"
    project = write(tmp_path / "project", {"kernelgate.toml": "", "bench.py": script})
    report = gate(project, *SUITES["command"], code=1, sides=["../bin/python3.a", "../bin/python3.b"])
    assert report["geomean"]["ratio"] == pytest.approx(2)


def test_a_command_must_start_each_sides_own_interpreter(tmp_path):
    for name, cost in (("old", 1), ("new", 2)):
        venv.create(tmp_path / name, symlinks=True)
        write(tmp_path / name, {"bin/tool": f"#!{tmp_path}/{name}/bin/python\nprint('t={cost} ms')"})
        (tmp_path / name / "bin/tool").chmod(0o755)
    project = write(tmp_path / "project", {"kernelgate.toml": "", "bench.py": "print('t=1 ms')"})
    options = "--pattern", r"t=(\S+)", "--command"
    report = gate(project, *options, "tool", code=1, sides=SIDES)
    assert report["geomean"]["ratio"] == pytest.approx(2)
    assert "same code" not in report["text"]
    said = kernelgate("gate", *SIDES, *options, f"{SIDES[1]} bench.py", cwd=project, code=2).stderr
    assert f"does not start {project}/{SIDES[0]}" in said
