"""Checks an estimator's parameters, and works out what they mean for a table."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from kernelgate.forest.fixed_point import MOST_TREES
from kernelgate.forest.problem import WINDOW_BINS, Problem
from kernelgate.forest.tables import MOST_ROWS
from kernelgate.planning.limits import is_integer

_CLASS_CRITERIA = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}
_REAL_CRITERIA = {"squared_error": "squared_error"}


def problem_of(params: Mapping[str, Any], rows: int, columns: int, classes: int) -> Problem:
    criteria = _CLASS_CRITERIA if classes else _REAL_CRITERIA
    if not isinstance(params["criterion"], str) or params["criterion"] not in criteria:
        raise _refusal(params, "criterion", " or ".join(map(repr, criteria)))
    decrease = params["min_impurity_decrease"]
    if not (is_integer(decrease) or _is_float(decrease)) or not 0 <= decrease <= sys.float_info.max:
        raise _refusal(params, "min_impurity_decrease", "a finite number, at least 0")
    return Problem(
        criterion=criteria[params["criterion"]],
        rows=rows,
        columns=columns,
        classes=classes,
        features=_features(params, columns),
        bins=_bins(params, rows),
        is_adaptive=params["n_bins"] is None,
        draws=_draws(params, rows),
        max_depth=None if params["max_depth"] is None else _integer(params, "max_depth", 1, other="None or "),
        min_samples_split=_least_rows(params, "min_samples_split", 2, rows),
        min_samples_leaf=_least_rows(params, "min_samples_leaf", 1, rows),
        min_impurity_decrease=float(decrease),
    )


def tree_count(params: Mapping[str, Any]) -> int:
    return _integer(params, "n_estimators", 1, MOST_TREES)


def seed_of(params: Mapping[str, Any]) -> int:
    """None draws from numpy's global state, as in scikit-learn."""
    state = params["random_state"]
    if state is None or isinstance(state, np.random.RandomState | np.random.Generator):
        return int.from_bytes((np.random if state is None else state).bytes(8))
    return _integer(params, "random_state", 0, other="None, a numpy RandomState or Generator, or ")


def _bins(params: Mapping[str, Any], rows: int) -> int:
    if params["n_bins"] is None:
        return WINDOW_BINS
    return min(_integer(params, "n_bins", 1, other="None or "), rows)  # More would repeat thresholds.


def _features(params: Mapping[str, Any], columns: int) -> int:
    given = params["max_features"]
    if given is None:
        return columns
    if isinstance(given, str) and given in ("sqrt", "log2"):
        return max(1, math.isqrt(columns) if given == "sqrt" else columns.bit_length() - 1)
    if _is_fraction(given):
        return max(1, int(given * columns))
    if given is True:  # To scikit-learn, it is the integer 1.
        return 1
    other = "'sqrt', 'log2', None, a fraction in (0, 1], or "
    return min(_integer(params, "max_features", 1, other=other), columns)


def _draws(params: Mapping[str, Any], rows: int) -> int | None:
    given = params["max_samples"]
    if not isinstance(params["bootstrap"], bool | np.bool_):
        raise _refusal(params, "bootstrap", "True or False")
    if not params["bootstrap"]:
        if given is not None:
            raise _refusal(params, "max_samples", "None when bootstrap is False")
        return None
    if given is None:
        return rows
    if _is_float(given) and given > 0 and float(given) * rows <= MOST_ROWS:
        return max(1, int(given * rows))
    return _integer(params, "max_samples", 1, MOST_ROWS, "None, a positive multiple of the rows, or ")


def _least_rows(params: Mapping[str, Any], name: str, least: int, rows: int) -> int:
    given = params[name]
    may_be_all = name == "min_samples_split"
    if _is_fraction(given) and (given < 1 or may_be_all):
        return max(least, math.ceil(given * rows))
    fraction = f"a fraction in (0, 1{']' if may_be_all else ')'}, or "
    return min(_integer(params, name, least, other=fraction), MOST_ROWS)


def _integer(
    params: Mapping[str, Any], name: str, least: int, most: float = math.inf, other: str = ""
) -> int:
    if not is_integer(params[name]) or not least <= params[name] <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise _refusal(params, name, f"{other}an integer {limits}")
    return int(params[name])


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def _is_fraction(value: Any) -> bool:
    return _is_float(value) and bool(0 < value <= 1)


def _refusal(params: Mapping[str, Any], name: str, wanted: str) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {params[name]!r}")
