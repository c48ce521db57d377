"""Calibrates `kernelgate tune` on the default device. Exits 1 if a requirement is missed.

The part `rival` needs Kernel Tuner: pip install kernel_tuner.
"""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from calibration import trials
from calibration.tuner import picks, unseen
from kernelgate.analysis.estimates import MARGIN
from kernelgate.runtime import default_queue
from kernelgate.runtime.devices import device_kind

_PARTS = ("exhaustive", "tune", "rival", "judge", "unseen")
_SHAPES = {"cpu": (256, 256, 256), "gpu": (1024, 1024, 1024)}
_LOADED = (False, False, False, True, True)
_WITHIN, _SHARE = 1.03, 1 / 5
# What a search needs to start and to end, besides its budget.
_SLACK = 0.95
_NEEDS = {"tune": ["exhaustive"], "rival": ["exhaustive"], "judge": ["exhaustive", "tune"]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration.tuner", description=__doc__)
    parser.add_argument("--part", action="append", choices=_PARTS, help="only this part; repeatable")
    parser.add_argument("--state", type=Path, help="a JSON file that keeps each part's results for the next")
    parser.add_argument(
        "--unseen-budget", type=float, default=300, help="the seconds to tune that part's cases"
    )
    parser.add_argument(
        "--unseen-table", action="append", default=[], help="only this operation in that part"
    )
    options = parser.parse_args()
    kind = "cpu" if device_kind(default_queue().device) == "cpu" else "gpu"
    state = json.loads(options.state.read_text()) if options.state and options.state.exists() else {}
    for part in (each for each in _PARTS if each in (options.part or _PARTS)):
        if missing := [each for each in _NEEDS.get(part, ()) if each not in state]:
            parser.error(f"--part {part} needs --part {missing[0]}, or a --state that has it")
        state[part] = _measured(part, kind, state, options)
        if options.state:
            options.state.write_text(json.dumps(state))
    results = [*(_picks(state) if "judge" in state else ()), *(_unseen(state) if "unseen" in state else ())]
    print("", *(f"{'met' if ok else 'MISSED'}: {text}" for text, ok in results), sep="\n")
    return int(not all(ok for _, ok in results))


def _measured(part: str, kind: str, state: dict[str, Any], options: argparse.Namespace) -> Any:
    shape = _SHAPES[kind]
    if part == "exhaustive":
        return picks.exhaustive(shape)
    if part == "unseen":
        return unseen.measure(kind, options.unseen_table, options.unseen_budget)
    if part == "judge":
        found = [state["exhaustive"], *state["tune"], *state.get("rival", ())]
        return picks.judged(kind, shape, (each["values"] for each in found), state["exhaustive"]["values"])
    searches, search = [], picks.tuned if part == "tune" else picks.rival
    for is_loaded in _LOADED:
        with trials.bursty_load() if is_loaded else nullcontext():
            searches.append(search(shape, _SLACK * _SHARE * state["exhaustive"]["seconds"]))
    return searches


def _picks(state: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    def relative(search: dict[str, Any]) -> float:
        return float(1 / state["judge"][picks.name_of(search["values"])]["speedup"]["ratio"])

    print("| Search | Load | Seconds | Tried | Pick | Time over the exhaustive pick's |")
    print("|---" * 6 + "|")
    for part in ("exhaustive", "tune", "rival"):
        searches = [state[part]] if part == "exhaustive" else state.get(part, ())
        for search, is_loaded in zip(searches, _LOADED, strict=False):
            speedup = state["judge"][name := picks.name_of(search["values"])]["speedup"]
            figure = f"{relative(search):.3f}x [{1 / speedup['high']:.3f}, {1 / speedup['low']:.3f}]"
            load = "bursty" if is_loaded else "none"
            print(f"| {part} | {load} | {search['seconds']:.0f} | {search['tried']} | {name} | {figure} |")
    ours, share = list(map(relative, state["tune"])), max(each["seconds"] for each in state["tune"])
    share /= state["exhaustive"]["seconds"]
    yield f"the worst pick takes {max(ours):.3f}x the exhaustive one's time", max(ours) <= _WITHIN
    yield f"the longest search takes {share:.0%} of the exhaustive one's time", share <= _SHARE
    yield f"the picks lie within {max(ours) / min(ours):.3f}x of each other", max(ours) / min(ours) <= _WITHIN
    if theirs := list(map(relative, state.get("rival", ()))):
        ratio, spread = (
            statistics.geometric_mean(theirs) / statistics.geometric_mean(ours),
            max(theirs) / min(theirs),
        )
        yield (
            f"Kernel Tuner's picks take {ratio:.3f}x our time in geomean, and lie within {spread:.3f}x",
            ratio >= 1,
        )


def _unseen(state: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    print("", state["unseen"]["rules"], sep="\n")
    shapes = state["unseen"]["shapes"]
    changed = [each for each in shapes if each["is_changed"] and each["speedup"]]
    for each in changed:
        print(
            each["benchmark"], each["case"], "{ratio:.3f}x [{low:.3f}, {high:.3f}]".format(**each["speedup"])
        )
    slower = sum(each["speedup"]["high"] < 1 / MARGIN for each in changed)
    failed = sum(each["status"] == "failed" for each in shapes)
    logs = sum(math.log(each["speedup"]["ratio"]) for each in changed)
    on_all, on_changed = (math.exp(logs / max(len(each), 1)) for each in (shapes, changed))
    print(f"The gain is {on_changed:.3f}x on those {len(changed)}, and {on_all:.3f}x on all.")
    yield (
        f"of {len(shapes)} unseen shapes, {slower} are surely slower and {failed} wrong",
        not (slower or failed),
    )


if __name__ == "__main__":
    sys.exit(main())
