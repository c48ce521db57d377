"""Tunes a few cases of each operation, and then ranks `auto` against the built-in choice on other shapes."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from calibration.tuner import commands

_SEED, _SHAPES_EACH = 23, 8
# A little past the reach of any rule, so that some shapes test its edges.
_FARTHEST = 1.6


class Tuned(NamedTuple):
    """A case to tune. Its unseen shapes differ in the sizes at those places."""

    table: str
    shape: tuple[int, ...]
    places: Sequence[int]
    keys: str = ""


CASES = {
    "cpu": (
        Tuned("product", (192, 256, 320), (0, 1, 2)),
        Tuned("gemm", (128, 384, 384), (0, 1, 2)),
        Tuned("gemm", (48, 1024, 512), (0, 1, 2), "b_transposed = true"),
        Tuned("attention", (1, 3, 320, 320, 64), (2, 3)),
        Tuned("reduce", (2048, 384), (0, 1), 'op = "sum"\naxes = [0]'),
        Tuned("axpy", (32, 16384), (0, 1)),
    ),
    "gpu": (
        Tuned("product", (768, 1024, 1280), (0, 1, 2)),
        Tuned("gemm", (384, 1536, 2048), (0, 1, 2)),
        Tuned("gemm", (1024, 2304, 1536), (0, 1, 2), 'dtype = "bf16"'),
        Tuned("attention", (1, 8, 1024, 1024, 80), (2, 3)),
        Tuned("reduce", (16384, 384), (0, 1), 'op = "sum"\naxes = [0]'),
        Tuned("axpy", (64, 65536), (0, 1)),
    ),
}


def measure(kind: str, tables: Sequence[str], budget: float) -> dict[str, Any]:
    """No `tables` means all."""
    cases, rng = [each for each in CASES[kind] if each.table in tables or not tables], random.Random(_SEED)
    unseen = {
        commands.entry(case.table, _near(case, at % 3 == 2, rng), case.keys): None
        for case in cases
        for at in range(_SHAPES_EACH)
    }
    with tempfile.TemporaryDirectory(prefix="kernelgate-calibration-") as folder:
        file = Path(folder, "tuning.txt")
        seen = "".join(commands.entry(case.table, case.shape, case.keys) for case in cases)
        search = commands.kernelgate("tune", seen, "--budget", budget, "--output", file).report
        pair = "--variant", "auto", "--variant", "untuned", "--baseline", "untuned"
        options = "--tuning", file, "--bench", r"^(?!split)", "--quick", *pair
        ranking = commands.kernelgate("run", "".join(unseen), *options).report
        rules = file.read_text(encoding="utf-8")
    shapes = [
        result
        | {"benchmark": benchmark["benchmark"], "case": case["case"]}
        | {"is_changed": not any(each["same_as"] for each in case["results"])}
        for benchmark in ranking["benchmarks"]
        for case in benchmark["cases"]
        for result in case["results"]
        if result["name"] == "auto"
    ]
    return {"search": search, "rules": rules, "shapes": shapes}


def _near(case: Tuned, changes_all: bool, rng: random.Random) -> tuple[int, ...]:
    """Any leading size; or all sizes, as multiples of 64 where they are large enough and else of 8."""
    shape = list(case.shape)
    for at in case.places if changes_all else case.places[:1]:
        step = (64 if shape[at] >= 192 else 8) if changes_all else 1
        shape[at] = step * round(shape[at] * _FARTHEST ** rng.triangular(-1, 1) / step)
    return tuple(shape) if tuple(shape) != case.shape else _near(case, changes_all, rng)
