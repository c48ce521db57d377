"""Runs the calibration, which takes about two hours. Exits 1 when the gate misses a requirement."""

import argparse
import math
import os
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from calibration import project, summary, trials


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="make only this share of the runs")
    parser.add_argument("--without-asv", action="store_true", help="leave out asv continuous")
    branches = [change.branch for change in project.CHANGES]
    parser.add_argument("--change", action="append", choices=branches, help="only this change; repeatable")
    options = parser.parse_args()
    if not 0 < options.share < math.inf:
        parser.error("--share must be above 0")
    tools = {summary.GATE: trials.gate} | (
        {} if options.without_asv else {summary.ASV: trials.asv_continuous}
    )
    found: dict[project.Change, dict[str, list[trials.Trial]]] = {}
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as scratch:
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        project.create(folder := Path(scratch, "project"))
        trials.prepare_asv(folder)
        for tool in tools.values():
            tool(folder, project.UNCHANGED)  # This makes the environments, and is not counted.
        for change in (each for each in project.CHANGES if each.branch in (options.change or branches)):
            found[change] = {name: [] for name in ([summary.GATE] if change.threshold else tools)}
            for number in range(math.ceil(change.runs * options.share)):
                is_loaded = change == project.UNCHANGED and number % 4 == 3
                for name in found[change]:
                    with trials.bursty_load() if is_loaded else nullcontext():
                        trial = replace(tools[name](folder, change), is_loaded=is_loaded)
                    found[change][name].append(trial)
                    print(f"{change.branch} {number + 1}, {name}: {trial}", file=sys.stderr)
    results = list(summary.requirements(found))
    print(
        summary.table(found), "", *(f"{'met' if ok else 'MISSED'}: {text}" for text, ok in results), sep="\n"
    )
    return int(not all(ok for _, ok in results))


if __name__ == "__main__":
    sys.exit(main())
