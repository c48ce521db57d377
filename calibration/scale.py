"""Times `import` and `changes` on large seeded histories: `python -m calibration.scale`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from calibration import histories

# Series and nights. The largest public histories have 3,200 cases a commit, or 4,700 files.
_SHAPES = (((3200, 63), (3200, 625)), ((426, 470), (426, 4700)))
_REPEATS = 3


class Timing(NamedTuple):
    size: int
    load: float
    first: float
    megabytes: float
    again: float
    changes: float


def _command(*arguments: str | Path) -> tuple[float, float]:
    """The whole command's seconds and peak megabytes."""
    started = time.monotonic()
    child = subprocess.Popen(
        [sys.executable, "-m", "kernelgate.cli", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"kernelgate {arguments} failed")
    return time.monotonic() - started, usage.ru_maxrss / 1024


def _load(folder: Path) -> float:
    started = time.monotonic()
    for path in folder.rglob("*.json"):
        with path.open("rb") as file:
            json.load(file)
    return time.monotonic() - started


def _write(folder: Path, series: int, nights: int, with_stats: bool) -> None:
    histories.write_folder(folder, histories.seeded(1, series, nights).values, with_stats=with_stats)


def _timing(series: int, nights: int, with_stats: bool) -> Timing:
    with tempfile.TemporaryDirectory(prefix="kernelgate-scale-") as scratch:
        folder, trials = Path(scratch, "history"), []
        with ProcessPoolExecutor(1) as pool:  # A command would inherit this process's peak memory.
            pool.submit(_write, folder, series, nights, with_stats).result()
        for at in range(_REPEATS):
            db = ("--db", f"{scratch}/{at}.sqlite")
            trials.append(
                (_load(folder), *_command("import", folder, *db), _command("import", folder, *db)[0])
            )
        load, first, megabytes, again = map(statistics.median, zip(*trials, strict=True))
        return Timing(series * nights, load, first, megabytes, again, _command("changes", *db)[0])


def _requirements(small: Timing, large: Timing) -> Iterator[tuple[str, bool]]:
    yield "within 10x json.load", large.first <= 10 * large.load
    yield "under 1 GB", large.megabytes < 1000
    yield "again in a tenth of the time", large.again <= large.first / 10
    yield "linear growth", large.first / large.size <= 1.2 * small.first / small.size
    yield "changes in under a minute", large.changes < 60


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.scale", description=__doc__)
    parser.add_argument(
        "--bare", action="store_true", help="files with no statistics, as asv run --quick writes"
    )
    options, missed = parser.parse_args(), []
    print(
        "| Measurements | Files | json.load | Import | Memory | Again | changes |",
        "| --- " * 7 + "|",
        sep="\n",
    )
    for shapes in _SHAPES:
        timings = []
        for series, nights in shapes:
            timings.append(each := _timing(series, nights, not options.bare))
            print(
                f"| {each.size:,} | {nights:,} | {each.load:.2f} s",
                f"| {each.first:.1f} s ({each.first / each.load:.1f}x) | {each.megabytes:.0f} MB",
                f"| {each.again:.2f} s ({each.again / each.first:.1%}) | {each.changes:.0f} s |",
                flush=True,
            )
        missed += [
            f"MISSED with {nights:,} files: {text}" for text, is_met in _requirements(*timings) if not is_met
        ]
    print("", *(missed or ["Every requirement is met."]), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
