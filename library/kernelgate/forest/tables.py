"""Checks the tables and labels that callers pass. Messages use scikit-learn's phrases where it has any."""

import numbers
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelgate.forest.conventions import sklearn_class

MOST_ROWS = 2**31 - 1
_CHECKED_VALUES = 1 << 20


def checked_table(given: Any) -> NDArray[Any]:
    """A 2-D array of numbers that float32 can hold. It is the caller's own memory where it can be."""
    if hasattr(given, "toarray"):
        raise TypeError("X is sparse, and a forest needs dense data: pass X.toarray()")
    table = _as_array(given, "X")
    if table.shape[:1] == (0,):
        raise ValueError(f"X has no rows: 0 sample(s) (shape={table.shape}) while a minimum of 1 is required")
    if table.ndim != 2:
        raise ValueError(
            f"X must be a 2-D table of rows and columns, not of shape {table.shape}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row"
        )
    if not table.size:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
        )
    if len(table) > MOST_ROWS:
        raise ValueError(f"X has {len(table)} rows, and a forest takes at most {MOST_ROWS}")
    names = column_names(given)
    table = _as_numbers(table, "X", names)
    _require_finite(table, "X", np.float32, names)
    return table


def column_names(given: Any) -> NDArray[np.object_] | None:
    """A data frame's, if all are text."""
    names = list(getattr(given, "columns", ()))
    others = [name for name in names if not isinstance(name, str)]
    if 0 < len(others) < len(names):
        raise ValueError(
            f"X has a column named {others[0]!r} among text: set X.columns = X.columns.astype(str)"
        )
    return np.array(names, object) if len(others) < len(names) else None


def checked_labels(given: Any, rows: int) -> NDArray[Any]:
    if given is None:
        raise ValueError("a forest requires y to be passed, but the target y is None")
    labels = _as_array(given, "y")
    if labels.dtype.kind in "US" and not isinstance(given, np.ndarray):
        labels = np.asarray(given, object)  # numpy has turned any NaN among the words into "nan".
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected: pass y.ravel()"
        warnings.warn(message, sklearn_class("DataConversionWarning", UserWarning), stacklevel=3)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must hold one label for each row, but has shape {labels.shape}")
    if len(labels) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} rows and {len(labels)} labels"
        )
    return labels


def real_labels(labels: NDArray[Any], name: str = "y") -> NDArray[np.float64]:
    values = _as_numbers(labels, name)
    _require_finite(values, name, np.float64)
    return values.astype(np.float64, copy=False)


def class_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """They are all text, or all whole numbers."""
    if labels.dtype.kind in "OT":
        is_text = np.array([isinstance(label, str) for label in labels])
        if is_text.all():
            return labels
        for row, label in enumerate(labels):
            if _is_missing(label):
                raise ValueError(f"y contains NaN or a missing label: {label!r} in row {row}")
            if not isinstance(label, str | numbers.Real | np.bool_):
                raise ValueError(
                    f"y has {label!r} in row {row}, which is no text or number: try y.astype(str)"
                )
        if is_text.any():
            raise ValueError(f"y mixes text and numbers: {labels[is_text][0]!r} and {labels[~is_text][0]!r}")
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuUS":
        fractions = labels[real_labels(labels) % 1 != 0]
        if len(fractions):
            raise ValueError(
                f"Unknown label type: y is continuous ({fractions[0]}), and a classifier needs classes: "
                "use RandomForestRegressor"
            )
    return labels


def checked_weights(given: Any, rows: int) -> NDArray[np.float64]:
    if given is None:
        return np.ones(rows)
    weights = real_labels(_as_array(given, "sample_weight"), "sample_weight")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight must be {rows} numbers, none negative and not all zero")
    return weights


def _as_array(given: Any, name: str) -> NDArray[Any]:
    if np.ma.is_masked(given):
        raise ValueError(f"{name} has masked values: fill them in, or drop their rows")
    dtypes = getattr(given, "dtypes", ()) if hasattr(given, "columns") else ()
    if len(set(dtypes)) > 1 and all(getattr(each, "kind", "O") in "biuf" for each in dtypes):
        # Left to itself, pandas makes a Python object of each value in a frame with bools and numbers.
        with np.errstate(over="ignore"):
            return np.asarray(given.to_numpy(np.float32, na_value=np.nan))
    try:
        return np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error


def _as_numbers(values: NDArray[Any], name: str, names: NDArray[np.object_] | None = None) -> NDArray[Any]:
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {values.dtype}")
    if values.dtype.kind in "mM":
        raise ValueError(f"{name} is {values.dtype}: turn dates and durations into numbers first")
    try:
        return values.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        place = next(at for at, value in np.ndenumerate(values) if not _is_number(value))
        is_wrong_type = isinstance(error, TypeError) and not _is_missing(values[place])
        kind = TypeError if is_wrong_type else ValueError
        shown = f"{values[place]!r:.40}"
        raise kind(f"{name} must hold numbers, but has {shown} in {_place(place, names)} ({error})") from None


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, numbers.Real) and value != value
    return is_nan or value is None or type(value).__name__ == "NAType"  # pandas's


def _is_number(value: Any) -> bool:
    try:
        float(np.nan if value is None else value)
    except (ValueError, TypeError, OverflowError):
        return False
    return True


def _require_finite(
    values: NDArray[Any], name: str, dtype: type[np.floating[Any]], names: NDArray[np.object_] | None = None
) -> None:
    step = max(1, _CHECKED_VALUES // max(1, values[:1].size))
    firsts = range(0, len(values) if values.dtype.kind == "f" else 0, step)

    def check(first: int) -> None:
        with np.errstate(over="ignore"):
            is_finite = np.isfinite(values[first : first + step].astype(dtype, copy=False))
        if not is_finite.all():
            row, *column = np.unravel_index(is_finite.argmin(), is_finite.shape)
            place = (first + int(row), *map(int, column))
            found = (
                "NaN" if np.isnan(values[place]) else f"infinity or a value too large for {dtype.__name__}"
            )
            raise ValueError(f"{name} contains {found}, in {_place(place, names)}")

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(check, firsts) if len(firsts) > 1 else map(check, firsts))


def _place(place: tuple[int, ...], names: NDArray[np.object_] | None) -> str:
    columns = (f", column {column if names is None else repr(names[column])}" for column in place[1:])
    return f"row {place[0]}{''.join(columns)}"
