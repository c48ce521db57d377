"""The picks of an exhaustive search, of `tune` and of Kernel Tuner, and a fresh ranking of them all."""

import itertools
import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from calibration.tuner import commands
from calibration.tuner.plugin import RANKED, SPACE, tiled
from kernelgate.planning.parameters import Configuration, space_of

Shape = tuple[int, int, int]
Values = Mapping[str, int]

_SHORTLIST, _CAREFUL_ROUNDS = 8, 10
# Enough for intervals of about 1% either way, since the picks are held to 3%. A CPU's rounds vary more.
_JUDGING_ROUNDS = {"cpu": 200, "gpu": 30}
# A search that confirms nothing exits 4. Its user is left with the built-in choice, so that is its pick.
_TUNE_CODES = (0, 4)


def name_of(values: Values) -> str:
    return "_".join(f"{name}{values[name]}" for name in SPACE)


def exhaustive(shape: Shape) -> dict[str, Any]:
    """Every configuration in a quick run's five rounds, and then the best of those in a full run."""
    everything = [dict(zip(SPACE, each, strict=True)) for each in itertools.product(*SPACE.values())]
    first, screening = _ranked(shape, everything, "--quick")
    best = sorted(everything, key=lambda each: first[name_of(each)]["value"])[:_SHORTLIST]
    second, deciding = _ranked(shape, best, "--rounds", _CAREFUL_ROUNDS)
    return {
        "values": min(best, key=lambda each: second[name_of(each)]["value"]),
        "seconds": screening + deciding,
        "tried": len(everything),
        "times": {name: each["value"] for name, each in first.items()},
    }


def tuned(shape: Shape, budget: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as folder:
        options = "--budget", budget, "--output", Path(folder, "tuning.txt")
        report, seconds = commands.kernelgate(
            "tune", commands.entry("product", shape), *options, codes=_TUNE_CODES
        )
    (case,) = report["cases"]
    values = space_of(tiled).values_of(Configuration.parse(case["choice"] or "untuned"))
    return {"values": values, "seconds": seconds, "tried": case["tried"], "finalists": case["finalists"]}


def rival(shape: Shape, budget: float) -> dict[str, Any]:
    line, seconds = commands.run_module("calibration.tuner.rival", budget, *shape)
    return {**json.loads(line), "seconds": seconds}


def judged(kind: str, shape: Shape, picks: Iterable[Values], reference: Values) -> dict[str, Any]:
    """Each pick's time, and its speed-up over the reference, from one new interleaved run."""
    return _ranked(shape, picks, "--rounds", _JUDGING_ROUNDS[kind], "--baseline", name_of(reference))[0]


def _ranked(shape: Shape, configurations: Iterable[Values], *options: object) -> tuple[dict[str, Any], float]:
    variables = {RANKED: json.dumps({name_of(each): each for each in configurations})}
    case = commands.entry("product", shape)
    report, seconds = commands.kernelgate("run", case, "--variant", "across*", *options, variables=variables)
    return {each["name"]: each for each in report["benchmarks"][0]["cases"][0]["results"]}, seconds
