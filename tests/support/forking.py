"""`python -m`, in a fork of a process that has already imported the large libraries."""

import gc
import importlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
# None of kernelgate's own modules: each command must still import what it needs.
_FORKS.set_forkserver_preload(
    [
        "alembic.command",
        "asv",
        "asv_runner.discovery",
        "platformdirs",
        "rich.progress",
        "scipy.ndimage",
        "scipy.special",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        "sqlite3",
        "typer",
        "typer._adapters",
        "virtualenv",
    ]
)


def run_module(module, arguments, cwd, environment, timeout, first=()):
    """The fork imports the modules in `first` before it runs `module`."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        child = _FORKS.Process(target=_run, args=(module, arguments, cwd, environment, first, outputs))
        child.start()
        try:
            child.join(timeout)
            if child.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            child.kill()
        return subprocess.CompletedProcess(arguments, child.exitcode, *(path.read_text() for path in outputs))


def _run(module, arguments, cwd, environment, first, outputs):
    gc.freeze()  # A full collection would visit, and so copy, every page of those libraries.
    for number, path in enumerate(outputs, start=1):
        with path.open("w") as output:
            os.dup2(output.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for name in first:
        importlib.import_module(name)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
