"""Runs the real command in a process of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.forking import run_module

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
COMMAND = [sys.executable, "-m", "kernelgate.cli"]
_TIMEOUT_SECONDS = 900
STAND_INS = []
"""The modules that a forked command imports first. The marker `inline_workers` adds one."""


def command_with(stand_in):
    """As COMMAND, in an interpreter that first imports that module of tests/support."""
    start = f"import runpy, sys; sys.path.append({str(CHECKOUT)!r}); import tests.support.{stand_in}"
    return [sys.executable, "-c", f"{start}; runpy.run_module('kernelgate.cli', run_name='__main__')"]


def kernelgate(*arguments, cwd, code=0, command=None, **environment):
    """Forked, to save its imports, unless a command or Python's own variables need a new interpreter."""
    arguments = [str(each) for each in arguments]
    if command or any(name.startswith("PYTHON") for name in environment):
        done = subprocess.run(
            [*(command or COMMAND), *arguments],
            cwd=cwd,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    else:
        done = run_module(
            "kernelgate.cli", arguments, cwd, {**os.environ, **environment}, _TIMEOUT_SECONDS, STAND_INS
        )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def refusal(*arguments, cwd, **environment):
    """The one line that a wrong call prints."""
    (line,) = kernelgate(*arguments, cwd=cwd, code=2, **environment).stderr.splitlines()
    return line


def exported(*arguments, cwd, **keywords):
    return json.loads(kernelgate("export", "--format", "json", *arguments, cwd=cwd, **keywords).stdout)


def example(page, language, start=""):
    (code,) = re.findall(rf"```{language}\n({start}.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)
    return code


def without_system_drivers(folder):
    """An environment in which the OpenCL loader finds the embedded PoCL alone."""
    (folder / "no-vendors").mkdir(exist_ok=True)
    return {"OCL_ICD_VENDORS": str(folder / "no-vendors")}


def planting(folder, code):
    """An environment in which every Python process runs `code` first."""
    (folder / "planted").mkdir(exist_ok=True)
    (folder / "planted" / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder / "planted")}
