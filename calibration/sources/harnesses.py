"""Asks each harness's own comparison whether the head is slower. Each answer names the rules that say so."""

import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from scipy.stats import mannwhitneyu

COMMANDS = ("./driver sorting", "./driver counting")
_THRESHOLD, _ALPHA = 1.03, 0.05
# compare.py warns below 9 repetitions.
_REPETITIONS, _REPETITION_SECONDS = 9, 0.05

Alarms = dict[str, bool]


def pytest_benchmark(base: Path, head: Path) -> Alarms:
    with tempfile.TemporaryDirectory() as storage:
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--benchmark-storage={storage}"]
        subprocess.run([*command, "--benchmark-autosave"], cwd=base, capture_output=True, check=True)
        limits = "--benchmark-compare-fail", "mean:3%", "min:3%"
        done = subprocess.run(
            [*command, "--benchmark-compare", *limits], cwd=head, capture_output=True, text=True, check=False
        )
    failed = set(re.findall(r"Field '(\w+)' has failed", done.stdout + done.stderr))
    if done.returncode and not failed:
        raise RuntimeError(done.stdout + done.stderr)
    return {f"`--benchmark-compare-fail={field}:3%`": field in failed for field in ("mean", "min")}


def compare_py(base: Path, head: Path) -> Alarms:
    """Its method: one program after the other, and a U test on each benchmark's repetitions."""

    def times(folder: Path) -> dict[str, list[float]]:
        options = f"--benchmark_repetitions={_REPETITIONS}", f"--benchmark_min_time={_REPETITION_SECONDS}"
        command = ["./bench", *options, "--benchmark_format=json"]
        found: dict[str, list[float]] = {}
        for row in json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)[
            "benchmarks"
        ]:
            if row["run_type"] == "iteration":
                found.setdefault(row["run_name"], []).append(row["real_time"])
        return found

    before, after = times(base), times(head)
    ratios = [
        statistics.fmean(after[name]) / statistics.fmean(before[name])
        for name in before
        if mannwhitneyu(before[name], after[name], alternative="two-sided").pvalue < _ALPHA
    ]
    return {
        "compare.py's U test": any(each > 1 for each in ratios),
        "compare.py's U test, past 3%": any(each > _THRESHOLD for each in ratios),
    }


def hyperfine(base: Path, head: Path) -> Alarms:
    """Its summary is the ratio of the means, plus or minus an error from the standard deviations."""
    alarms = {"hyperfine's ratio, past 3%": False, "hyperfine's ratio, past its own error": False}
    for command in COMMANDS:
        with tempfile.NamedTemporaryFile() as report:
            sides = (str(each / command) for each in (base, head))
            options = "--shell=none", "--warmup=1", f"--export-json={report.name}"
            subprocess.run(["hyperfine", *options, *sides], capture_output=True, check=True)
            old, new = json.loads(Path(report.name).read_bytes())["results"]
        ratio = new["mean"] / old["mean"]
        error = ratio * math.hypot(*(each["stddev"] / each["mean"] for each in (old, new)))
        for rule, is_met in zip(list(alarms), (ratio > _THRESHOLD, ratio - error > 1), strict=True):
            alarms[rule] |= is_met
    return alarms
