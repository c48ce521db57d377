"""Draws a cases file from a seed, so that `auto` can be judged on shapes that it was not tuned on."""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

Keys = dict[str, Any]
Choice = TypeVar("Choice")
Draw = np.random.Generator

# These keep a case within a few tenths of a second on two cores.
_MOST_ELEMENTS = 1 << 24
_MOST_MULTIPLIES = 1 << 31


def _size(draw: Draw, least: int, most: int) -> int:
    """Even on a log scale. Half are multiples of 8, as most models' sizes are."""
    size = round(math.exp(draw.uniform(math.log(least), math.log(most))))
    return 8 * round(size / 8) if size > 8 and draw.random() < 0.5 else size


def _one_of(draw: Draw, *choices: Choice) -> Choice:
    return choices[draw.integers(len(choices))]


def _dtype(draw: Draw) -> str:
    return _one_of(draw, "float32", "float32", "bfloat16", "float16")


def _reduce(draw: Draw) -> Keys | None:
    shape = [_size(draw, 1, 16384) for _ in range(draw.integers(2, 5))]
    axes = [axis for axis in range(len(shape)) if draw.random() < 0.6]
    op = _one_of(draw, "max", "min", "sum", "mean")
    fits = axes and math.prod(shape) <= _MOST_ELEMENTS
    return {"shape": shape, "axes": axes, "op": op, "dtype": _dtype(draw)} if fits else None


def _axpy(draw: Draw) -> Keys | None:
    vectors, n = _size(draw, 2, 4096), _size(draw, 8, 1 << 18)
    layouts: tuple[Keys, ...] = {}, {"stride": n + _size(draw, 1, n)}, {"scattered": True}
    layout = _one_of(draw, *layouts)
    return {"shape": [vectors, n], **layout} if vectors * n <= _MOST_ELEMENTS else None


def _gemm(draw: Draw) -> Keys | None:
    matrices = _size(draw, 2, 2048) if draw.random() < 0.5 else 1
    m, n, k = _size(draw, 1, 4096), _size(draw, 8, 4096), _size(draw, 8, 4096)
    if matrices * m * n * k > _MOST_MULTIPLIES or matrices * max(m * k, k * n, m * n) > _MOST_ELEMENTS:
        return None
    return {"shape": [matrices, m, n, k], "b_transposed": draw.random() < 0.3, "dtype": _dtype(draw)}


def _mlp(draw: Draw) -> Keys | None:
    batch, widths = _size(draw, 1, 512), [_size(draw, 16, 2048) for _ in range(draw.integers(3, 6))]
    return {"shape": widths, "batch": batch, "dtype": _dtype(draw)}


def _attention(draw: Draw) -> Keys | None:
    """The `split` suite takes these too."""
    queries = _size(draw, 1, 4096)
    keys = queries if draw.random() < 0.5 else _size(draw, 16, 4096)
    shape = [_size(draw, 1, 4), _size(draw, 1, 32), queries, keys, 8 * _size(draw, 2, 16)]
    mask = _one_of(draw, None, None, "padding", "causal" if keys == queries else "full")
    fits = 2 * math.prod(shape) <= _MOST_MULTIPLIES and math.prod(shape[:4]) <= _MOST_ELEMENTS
    return {"shape": shape, "dtype": _dtype(draw), **({"mask": mask} if mask else {})} if fits else None


def _brgemm(draw: Draw) -> Keys | None:
    return {"shape": [_size(draw, 1, 32), *(_size(draw, 8, 256) for _ in "mnk")], "dtype": _dtype(draw)}


def _dino(draw: Draw) -> Keys | None:
    shape = [_size(draw, 1, 8), _size(draw, 256, 32768), _size(draw, 2, 256), 8 * _size(draw, 4, 32)]
    return {"shape": shape} if shape[0] * shape[1] * max(shape[2:]) <= _MOST_ELEMENTS else None


def _forest(draw: Draw) -> Keys | None:
    """Any score will do: each variant is still held to the trees of another fit."""
    like, columns, classes = _one_of(draw, ("higgs", 28, 2), ("covtype", 54, 7), ("year", 90, 0))
    return {
        "like": like,
        "shape": [_size(draw, 1000, 20000), columns],
        "classes": classes,
        "depth": _size(draw, 4, 16),
        "trees": _size(draw, 1, 4),
        "features": _size(draw, 2, columns // 3),
        "least_score": -10.0,
    }


_TABLES: dict[str, Callable[[Draw], Keys | None]] = {
    each.__name__.lstrip("_"): each
    for each in (_reduce, _axpy, _gemm, _mlp, _attention, _brgemm, _dino, _forest)
}


def fresh_cases(seed: int, count: int) -> Iterator[str]:
    yield f"# {count} cases a table, drawn from seed {seed}."
    for place, (table, draw_case) in enumerate(_TABLES.items()):
        draw = np.random.default_rng([seed, place])
        for number in range(count):
            while (keys := draw_case(draw)) is None:
                pass
            name = f"{number}-{'x'.join(map(str, keys['shape']))}"
            yield f"\n[[{table}]]"
            yield from (f"{key} = {json.dumps(value)}" for key, value in {"name": name, **keys}.items())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m calibration.fresh_cases", description=__doc__)
    parser.add_argument("seed", type=int, help="the same seed gives the same file")
    parser.add_argument("--count", type=int, default=12, help="cases for each table")
    options = parser.parse_args()
    if options.seed < 0 or options.count < 1:
        parser.error("the seed must be at least 0, and --count at least 1")
    print(*fresh_cases(options.seed, options.count), sep="\n")


if __name__ == "__main__":
    main()
