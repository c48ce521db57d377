"""Gates changes to this project's last commit, in about an hour. Exits 1 if a requirement is missed."""

import argparse
import itertools
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from calibration.changes import plants
from calibration.changes.checkout import Checkout, Trial, write_helper_wheels

_UNREAD_SECONDS, _KERNEL_SECONDS, _EXPLAINING_SECONDS = 20, 90, 20
_PARTS = ("unread", "harmless", "slower", "causes")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.changes", description=__doc__)
    parser.add_argument("--part", action="append", choices=_PARTS, help="only this part; repeatable")
    parser.add_argument("--plant", default="", help="only the changes whose names match this pattern")
    parser.add_argument("--runs", type=int, default=10, help="of each part but the causes")
    options = parser.parse_args()
    results: list[tuple[str, bool]] = []
    print("| Change | Verdict | Seconds | Measured cases | First cause |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as scratch:
        write_helper_wheels(wheels := Path(scratch, "wheels"))
        os.environ["PIP_FIND_LINKS"] = f"{os.environ.get('PIP_FIND_LINKS', '')} {wheels}".strip()
        checkout = Checkout(Path(scratch, "project"))
        # This builds both sides and compiles their kernels, and is not counted.
        checkout.gate(plants.UNREAD[0], "--measure-all", "--budget", "100")
        for part in (each for each in _PARTS if each in (options.part or _PARTS)):
            if part == "causes":
                checkout.commit(plants.HOOKS)
                checkout.gate(plants.UNREAD[0])  # For the new base's environment.
            chosen = [each for each in _plants_of(part) if re.search(options.plant, each.name)]
            runs = len(chosen) if part == "causes" else options.runs
            trials = [_shown(checkout.gate(each)) for each in itertools.islice(itertools.cycle(chosen), runs)]
            results += _requirements(part, trials) if trials else ()
    print("", *(f"{'met' if ok else 'MISSED'}: {text}" for text, ok in results), sep="\n")
    return int(not all(ok for _, ok in results))


def _plants_of(part: str) -> Sequence[plants.Plant]:
    groups = (plants.UNREAD, plants.HARMLESS_KERNELS, plants.SLOWER_KERNELS, plants.SLOWDOWNS)
    return groups[_PARTS.index(part)]


def _shown(trial: Trial) -> Trial:
    measured = sum(each["status"] == "compared" for each in trial.report["cases"])
    cause = trial.first_cause["text"] + ("" if _names_cause(trial) or not trial.plant.cause else " (WRONG)")
    print(
        f"| {trial.plant.name} | {trial.report['verdict']} | {trial.seconds:.0f} | {measured} | {cause} |",
        flush=True,
    )
    return trial


def _names_cause(trial: Trial) -> bool:
    kind, pattern = trial.plant.cause or ("none", "")
    return bool(
        re.fullmatch(kind, trial.first_cause["kind"]) and re.search(pattern, trial.first_cause["text"])
    )


def _requirements(part: str, trials: Sequence[Trial]) -> Iterator[tuple[str, bool]]:
    right, of_all = (
        [each for each in trials if each.report["verdict"] == each.plant.verdict],
        f"of {len(trials)}",
    )
    if part == "causes":
        named = sum(map(_names_cause, trials))
        longest = max(each.report["explaining_seconds"] for each in trials)
        yield f"{len(right)} {of_all} slowdowns are regressions; all", len(right) == len(trials)
        yield f"{named} {of_all} first causes are the planted one; 18 in 20", named >= 0.9 * len(trials)
        yield (
            f"explaining took at most {longest:.1f} s; {_EXPLAINING_SECONDS} s",
            longest <= _EXPLAINING_SECONDS,
        )
        return
    limit, share = (_UNREAD_SECONDS, 1) if part == "unread" else (_KERNEL_SECONDS, 0.9)
    timely, median = (
        sum(each.seconds <= limit for each in right),
        statistics.median(each.seconds for each in trials),
    )
    text = (
        f"{part}: {len(right)} {of_all} verdicts are right, {timely} within {limit} s (median {median:.0f} s)"
    )
    yield f"{text}; {share:.0%} within", timely >= share * len(trials)


if __name__ == "__main__":
    sys.exit(main())
