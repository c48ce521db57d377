"""Times another project's suite with kernelgate and its own harness. Exits 1 if a case differs by 20%."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from calibration.trials import report_of

_TOLERANCE = 1.2
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.sources.real", description=__doc__)
    parser.add_argument("folder", type=Path, help="the project's, with any binary built")
    suite = parser.add_mutually_exclusive_group(required=True)
    suite.add_argument("--pytest", metavar="PATH")
    suite.add_argument("--google-benchmark", metavar="BINARY")
    parser.add_argument("--python", default=sys.executable, help="has pytest-benchmark and the tests' needs")
    parser.add_argument("--passes", type=int, default=3, help="how often the two take turns")
    options = parser.parse_args()
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        for _ in range(options.passes):
            own = _pytest_benchmark if options.pytest else _google_benchmark
            for tool, measure in (("theirs", own), ("ours", _kernelgate)):
                for name, seconds in measure(options, report):
                    times[name][tool].append(seconds)
    print("| Case | kernelgate, us | Over the harness's mean |", "|---" * 3 + "|", sep="\n")
    ratios = []
    for name, own_times in times.items():
        ours, theirs = (statistics.fmean(own_times[tool]) for tool in ("ours", "theirs"))
        ratios.append(ours / theirs)
        print(f"| `{name}` | {ours * 1e6:,.2f} | {ratios[-1]:.2f}x |")
    within = sum(1 / _TOLERANCE <= each <= _TOLERANCE for each in ratios)
    print(f"\n{within} of {len(ratios)} are within 20%: {min(ratios):.2f}x to {max(ratios):.2f}x")
    return int(within < len(ratios))


def _pytest_benchmark(options: argparse.Namespace, report: Path) -> Iterator[tuple[str, float]]:
    own = "--benchmark-only", "--benchmark-enable", f"--benchmark-json={report}", "-o", "pythonpath=. src"
    command = [options.python, "-m", "pytest", options.pytest, *own]
    subprocess.run(command, cwd=options.folder, capture_output=True, check=True)
    return (
        (each["fullname"], each["stats"]["mean"]) for each in json.loads(report.read_bytes())["benchmarks"]
    )


def _google_benchmark(options: argparse.Namespace, report: Path) -> Iterator[tuple[str, float]]:
    command = [f"./{options.google_benchmark}", f"--benchmark_out={report}"]
    subprocess.run(command, cwd=options.folder, capture_output=True, check=True)
    for row in json.loads(report.read_bytes())["benchmarks"]:
        if row["run_type"] == "iteration":
            name = f"{Path(options.google_benchmark).name}::{row['run_name']}"
            yield name, row["real_time"] * _SECONDS[row["time_unit"]]


def _kernelgate(options: argparse.Namespace, report: Path) -> Iterator[tuple[str, float]]:
    """A gate of the folder against itself, with a threshold that the first look settles."""
    suite = ["--pytest", options.pytest, "--python", options.python]
    suite = suite if options.pytest else ["--google-benchmark", options.google_benchmark]
    own = "--measure-all", "--threshold=200%", "--budget=3000", f"--db={report}.sqlite"
    for case in report_of(options.folder, "gate", "./", "./", *suite, *own)[0]["cases"]:
        if case["status"] == "compared" and case["metric"] == "time":
            yield from ((case["name"], case[side]["value"]) for side in ("base", "head"))


if __name__ == "__main__":
    sys.exit(main())
