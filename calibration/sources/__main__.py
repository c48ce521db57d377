"""Gates equal code and a 6% slowdown through each source. Exits 1 if a requirement is missed.

It takes under an hour, and needs g++, Google Benchmark, hyperfine and pytest-benchmark.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from calibration import trials, workloads
from calibration.sources import harnesses

_STEPS = {"base": 200, "same": 200, "slow": 212}
_MOST_FALSE_ALARMS, _LEAST_CAUGHT = 1 / 20, 18 / 20
_TESTS = """\
import pytest
from planted import work
from planted_steps import STEPS


@pytest.mark.parametrize("size", {sizes})
def test_it(benchmark, size):
    benchmark(work, {kind!r}, size, STEPS)
"""


class Source(NamedTuple):
    """The gate's options, and the harness to hold it against."""

    options: Sequence[str]
    harness: Callable[[Path, Path], harnesses.Alarms] | None = None


_COMMANDS = [f"--command={each}" for each in harnesses.COMMANDS]
_SOURCES = {
    "pytest": Source(["--pytest=tests"], harnesses.pytest_benchmark),
    "google-benchmark": Source(["--google-benchmark=bench"], harnesses.compare_py),
    "command": Source(_COMMANDS, harnesses.hyperfine),
    "pattern": Source([*_COMMANDS, r"--pattern=work: ([\d.]+)"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.sources", description=__doc__)
    parser.add_argument("--source", action="append", choices=_SOURCES, help="only this source; repeatable")
    parser.add_argument("--runs", type=int, default=20, help="the gate's, on each change")
    parser.add_argument("--harness-runs", type=int, default=10, help="the harness's own, on each change")
    parser.add_argument("--load", action="store_true", help="run beside a bursty load")
    options = parser.parse_args()
    rows, is_met = ["| Source | Judge | Equal code | 6% slower |", "|---" * 4 + "|"], True
    with (
        tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as scratch,
        trials.bursty_load() if options.load else nullcontext(),
    ):
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        for side, steps in _STEPS.items():
            _create(Path(scratch, side), steps)
        for name in options.source or _SOURCES:
            gates: dict[str, list[tuple[str, float, float]]] = {"same": [], "slow": []}
            alarms = {head: Counter[str]() for head in gates}
            for number in range(max(options.runs, options.harness_runs)):
                for head in gates:
                    if number < options.runs:
                        gates[head].append(_gate(Path(scratch), head, _SOURCES[name].options))
                        print(name, head, *gates[head][-1], file=sys.stderr, flush=True)
                    if (harness := _SOURCES[name].harness) and number < options.harness_runs:
                        found = harness(Path(scratch, "base"), Path(scratch, head))
                        alarms[head].update({rule: int(each) for rule, each in found.items()})
            false, caught = (sum(each[0] == "regression" for each in gates[head]) for head in gates)
            is_met &= false <= _MOST_FALSE_ALARMS * options.runs and caught >= _LEAST_CAUGHT * options.runs
            rows.append(f"| {name} | kernelgate | {' | '.join(map(_cell, gates.values()))} |")
            for rule in alarms["same"]:
                cells = (f"{each[rule]} of {options.harness_runs}" for each in alarms.values())
                rows.append(f"| | {rule} | {' | '.join(cells)} |")
            print(*rows, sep="\n", file=sys.stderr, flush=True)
    print(*rows, "", "met" if is_met else "MISSED", sep="\n")
    return int(not is_met)


def _create(folder: Path, steps: int) -> None:
    (folder / "tests").mkdir(parents=True)
    (folder / "planted.py").write_bytes(Path(workloads.__file__).read_bytes())
    (folder / "planted_steps.py").write_text(f"STEPS = {steps}\n", encoding="utf-8")
    for kind in list(workloads.KINDS)[::2]:
        text = _TESTS.format(kind=kind, sizes=list(workloads.SIZES))
        (folder / f"tests/test_{kind}.py").write_text(text, encoding="utf-8")
    for name, libraries in (("bench", ["-lbenchmark"]), ("driver", [])):
        source = Path(__file__).with_name(f"{name}.cc")
        subprocess.run(
            ["g++", "-O2", f"-DSTEPS={steps}", source, *libraries, "-o", folder / name], check=True
        )


def _gate(scratch: Path, head: str, options: Sequence[str]) -> tuple[str, float, float]:
    """The verdict, the geomean of the times, and the whole command's seconds."""
    common = "--measure-all", f"--budget={trials.BUDGET_SECONDS}", "--db=results.sqlite"
    report, seconds = trials.report_of(scratch, "gate", "base", head, *options, *common)
    return report["verdict"], report["geomean"]["ratio"], seconds


def _cell(gates: Sequence[tuple[str, float, float]]) -> str:
    verdicts, ratios, seconds = zip(*gates, strict=True)
    unsure = f", {count} inconclusive" if (count := verdicts.count("inconclusive")) else ""
    return (
        f"{verdicts.count('regression')} of {len(gates)}{unsure}; "
        f"{min(ratios):.3f}x to {max(ratios):.3f}x; {statistics.median(seconds):.0f} s"
    )


if __name__ == "__main__":
    sys.exit(main())
