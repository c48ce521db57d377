"""Runs the calibration's commands, each with empty compiler caches and an empty database."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

PLUGIN = Path(__file__).with_name("plugin.py")

_CACHES = ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")


class Ended(NamedTuple):
    """What a command reported, and how long it took."""

    report: Any
    seconds: float


def run_module(
    module: str, *arguments: object, variables: Mapping[str, str] | None = None, codes: Collection[int] = (0,)
) -> Ended:
    """Its report is the last line of its output. Any exit code but `codes` is an error."""
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as cache:
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", module, *map(str, arguments)],
            env={**os.environ, **dict.fromkeys(_CACHES, cache), **(variables or {})},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in codes:
            raise RuntimeError(
                f"{module} exited with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
            )
        return Ended(done.stdout.splitlines()[-1], time.monotonic() - started)


def kernelgate(command: str, cases: str, *arguments: object, **options: Any) -> Ended:
    """`cases` is the text of a cases file, and `options` are those of `run_module`."""
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as name:
        (folder := Path(name)).joinpath("cases.toml").write_text(cases, encoding="utf-8")
        files = (
            "--cases",
            folder / "cases.toml",
            "--db",
            folder / "db.sqlite",
            "--json",
            folder / "report.json",
        )
        _, seconds = run_module("kernelgate.cli", command, "--plugin", PLUGIN, *files, *arguments, **options)
        return Ended(json.loads((folder / "report.json").read_text(encoding="utf-8")), seconds)


def entry(table: str, shape: tuple[int, ...], keys: str = "") -> str:
    """Of a cases file."""
    return f'[[{table}]]\nname = "{"x".join(map(str, shape))}"\nshape = {list(shape)}\n{keys}\n'
