"""Times a suite with the gate, `asv run` and a plain loop. Exits 1 if the gate agrees with neither."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from calibration.real_suites import plain_loop
from calibration.trials import prepare_asv, run_module

_TOLERANCE = 1.2


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.real_suites", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds asv.conf.json, in a git repository")
    parser.add_argument("--bench", required=True, help="the time_ methods to take, as for asv")
    parser.add_argument("--passes", type=int, default=5, help="how often the three take turns")
    parser.add_argument("--budget", default="15", help="the gate's, in each pass")
    options = parser.parse_args()
    prepare_asv(options.folder)
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(options.passes):
        for name, benchmark, index, seconds in _asv(options.folder, options.bench):
            command = [sys.executable, plain_loop.__file__, benchmark, str(index)]
            times[name]["asv"].append(seconds)
            printed = subprocess.check_output(command, cwd=options.folder)  # A suite may print too.
            times[name]["loop"].append(float(printed.split()[-1]))
        for name, seconds in _gate(options.folder, options.bench, options.budget):
            times[name]["gate"].append(seconds)
    print("| Case | gate, us | Over asv's | Over the loop's |", "| --- " * 4 + "|", sep="\n")
    misses = 0
    for name, own in sorted(times.items()):
        ours, *others = (statistics.fmean(own[tool]) for tool in ("gate", "asv", "loop"))
        print(f"| `{name}` | {ours * 1e6:,.1f} |", *(f"{ours / other:.2f}x |" for other in others))
        misses += not any(1 / _TOLERANCE <= ours / other <= _TOLERANCE for other in others)
    return int(misses > 0)


def _asv(folder: Path, bench: str) -> Iterator[tuple[str, str, int, float]]:
    """Each case's name, its benchmark, its place among that one's cases, and its time."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    options = ("--python=same", "--set-commit-hash", commit, "--bench", bench)
    run_module(folder, "asv", "run", *options)[0].check_returncode()
    (path,) = folder.glob(f"results/*/{commit[:8]}-*.json")
    results = json.loads(path.read_text(encoding="utf-8"))["results"]
    path.unlink()
    for benchmark, (values, axes, *_) in results.items():
        for index, (params, seconds) in enumerate(zip(itertools.product(*axes), values, strict=True)):
            if seconds and seconds > 0:  # Otherwise it was not chosen, or was skipped.
                yield benchmark + (f"({', '.join(params)})" if params else ""), benchmark, index, seconds


def _gate(folder: Path, bench: str, budget: str) -> Iterator[tuple[str, float]]:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        options = ("--bench", bench, "--budget", budget, "--json", report.name)
        run_module(
            folder, "kernelgate.cli", "gate", sys.executable, sys.executable, "--measure-all", *options
        )
        for case in json.loads(Path(report.name).read_text(encoding="utf-8"))["cases"]:
            if case["status"] == "compared":
                yield from ((case["name"], case[side]["value"]) for side in ("base", "head"))


if __name__ == "__main__":
    sys.exit(main())
