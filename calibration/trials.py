"""Runs each tool once on a planted change, as a user would, and reads its answer."""

import json
import math
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibration.project import BASE, Change

BUDGET_SECONDS = 60
_LOAD_SEED = 7


@dataclass(frozen=True)
class Trial:
    verdict: str
    names_culprit: bool
    geomean: float
    seconds: float
    """The whole command's, with the environments already made."""
    is_loaded: bool = False


def report_of(folder: Path, *arguments: str) -> tuple[Any, float]:
    """A kernelgate command's JSON report, and its seconds. It must pass, regress or be inconclusive."""
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        done, seconds = run_module(folder, "kernelgate.cli", *arguments, "--json", report.name)
        if done.returncode not in (0, 1, 4):
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(Path(report.name).read_bytes()), seconds


def gate(folder: Path, change: Change) -> Trial:
    options = ("--measure-all", "--budget", str(BUDGET_SECONDS), "--db", ".kernelgate/results.sqlite")
    stricter = ("--threshold", str(change.threshold)) if change.threshold else ()
    found, seconds = report_of(folder, "gate", BASE, change.branch, *options, *stricter)
    named = {each["name"] for each in found["suites"] + found["cases"] if each["finding"] == "regression"}
    return Trial(found["verdict"], change.culprit in named, found["geomean"]["ratio"], seconds)


def asv_continuous(folder: Path, change: Change) -> Trial:
    """Its exit code says whether any case got worse. It has no geomean, so that is taken from its results."""
    done, seconds = run_module(folder, "asv", "continuous", BASE, change.branch)
    if done.returncode and "PERFORMANCE DECREASED" not in done.stdout:
        raise RuntimeError(done.stdout + done.stderr)
    worse = re.findall(r"^\|? *\+ .*?(\S+time_it\(\d+\))", done.stdout, re.MULTILINE)
    is_named = any(change.culprit in (name, name.split(".")[0]) for name in worse)
    before, after = (asv_times(folder, branch) for branch in (BASE, change.branch))
    geomean = math.exp(statistics.fmean(math.log(new / old) for old, new in zip(before, after, strict=True)))
    return Trial("regression" if done.returncode else "pass", is_named, geomean, seconds)


def prepare_asv(folder: Path) -> None:
    """asv keeps its description of the machine in the home folder."""
    if not (Path.home() / ".asv-machine.json").exists():
        run_module(folder, "asv", "machine", "--yes")[0].check_returncode()


@contextmanager
def bursty_load() -> Iterator[None]:
    """A process for each core, each busy for 0.05 to 1 s and then idle for as long, at random."""
    hogs = [
        multiprocessing.Process(target=_burst, args=(core,), daemon=True) for core in os.sched_getaffinity(0)
    ]
    for hog in hogs:
        hog.start()
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.join()


def _burst(core: int) -> None:
    rng = random.Random(_LOAD_SEED + core)
    while True:
        end = time.monotonic() + rng.uniform(0.05, 1)
        while time.monotonic() < end:
            pass
        time.sleep(rng.uniform(0.05, 1))


def run_module(folder: Path, module: str, *arguments: str) -> tuple[subprocess.CompletedProcess[str], float]:
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    return done, time.monotonic() - started


def asv_times(folder: Path, branch: str) -> list[float]:
    commit = subprocess.check_output(["git", "rev-parse", branch], cwd=folder, text=True)
    (path,) = folder.glob(f".asv/results/*/{commit[:8]}-*.json")
    stored = json.loads(path.read_text(encoding="utf-8"))
    column = stored["result_columns"].index("result")
    return [value for _, row in sorted(stored["results"].items()) for value in row[column]]
