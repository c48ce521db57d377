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

from asv.util import load_json

from calibration.real_suites import plain_loop
from calibration.trials import prepare_asv, report_of, run_module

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
    config = load_json(folder / "asv.conf.json", js_comments=True)
    # The project's own results stay as they are. asv reads paths from the folder of its configuration.
    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder) as own,
    ):
        print(json.dumps(config | {"results_dir": scratch}), file=own, flush=True)
        run_module(folder, "asv", "run", "--config", own.name, *options)[0].check_returncode()
        (path,) = Path(scratch).glob(f"*/{commit[:8]}-*.json")
        results = json.loads(path.read_bytes())["results"]
    for benchmark, (values, axes, *_) in results.items():
        for index, (params, seconds) in enumerate(zip(itertools.product(*axes), values, strict=True)):
            if seconds and seconds > 0:  # Otherwise it was not chosen, or was skipped.
                yield benchmark + (f"({', '.join(params)})" if params else ""), benchmark, index, seconds


def _gate(folder: Path, bench: str, budget: str) -> Iterator[tuple[str, float]]:
    options = ("--measure-all", "--bench", bench, "--budget", budget)
    for case in report_of(folder, "gate", sys.executable, sys.executable, *options)[0]["cases"]:
        if case["status"] == "compared":
            yield from ((case["name"], case[side]["value"]) for side in ("base", "head"))


if __name__ == "__main__":
    sys.exit(main())
