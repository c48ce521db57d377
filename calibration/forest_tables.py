"""Kinds of table that are hard on a forest that bins its columns, and scikit-learn's bundled data sets."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = tuple[NDArray[Any], NDArray[Any]]
"""The values and the labels. Labels that are floats make it a regression."""

TABLES: dict[str, Callable[[np.random.Generator], Table]] = {}


def _table(make: Callable[[np.random.Generator], Table]) -> Callable[[np.random.Generator], Table]:
    TABLES[make.__name__] = make
    return make


@_table
def skewed_columns(rng: np.random.Generator) -> Table:
    values = rng.lognormal(sigma=1.5, size=(8000, 5))
    return values, values[:, 0] + values[:, 1] + rng.normal(size=8000)


@_table
def rare_class_in_a_tail(rng: np.random.Generator) -> Table:
    values = rng.lognormal(size=(40_000, 4))
    return values, values[:, 0] > np.quantile(values[:, 0], 0.997)


@_table
def rare_class_in_a_band(rng: np.random.Generator) -> Table:
    values = rng.normal(size=(40_000, 4))
    return values, np.abs(values[:, 1] - 0.3) < 0.006


@_table
def rare_classes_in_clusters(rng: np.random.Generator) -> Table:
    labels = rng.choice(4, 12_000, p=[0.94, 0.03, 0.02, 0.01])
    return 2.5 * np.eye(4, 8)[labels] + rng.normal(size=(12_000, 8)), labels


@_table
def many_codes(rng: np.random.Generator) -> Table:
    codes = rng.integers(0, 500, 8000)
    return np.c_[codes, rng.normal(size=(8000, 3))], rng.normal(size=500)[codes]


@_table
def more_codes(rng: np.random.Generator) -> Table:
    codes = rng.integers(0, 2000, 24_000)
    return np.c_[codes, rng.normal(size=(24_000, 2))], rng.normal(size=2000)[codes]


@_table
def codes_that_flip_a_sign(rng: np.random.Generator) -> Table:
    codes, values = rng.integers(0, 300, 16_000), rng.normal(size=(16_000, 2))
    return np.c_[codes, values], rng.choice([-1, 1], 300)[codes] * values[:, 0]


@_table
def many_codes_as_classes(rng: np.random.Generator) -> Table:
    codes = rng.integers(0, 1000, 16_000)
    return np.c_[rng.normal(size=(16_000, 2)), codes], rng.integers(0, 3, 1000)[codes]


@_table
def skewed_codes(rng: np.random.Generator) -> Table:
    codes = rng.permutation(3000)[rng.zipf(1.3, 10_000) % 3000]
    return np.c_[codes, rng.normal(size=(10_000, 2))], rng.normal(size=3000)[codes]


@_table
def mostly_zeros(rng: np.random.Generator) -> Table:
    values = rng.normal(size=(8000, 6)) * (rng.random((8000, 6)) < 0.05)
    return values, np.sin(5 * values[:, :2]).sum(axis=1) + 0.05 * rng.normal(size=8000)


@_table
def word_counts(rng: np.random.Generator) -> Table:
    labels = rng.integers(0, 4, 3000)
    return rng.poisson(rng.gamma(0.3, 0.1, (4, 200))[labels]), labels


@_table
def one_hot(rng: np.random.Generator) -> Table:
    codes = rng.integers(0, 25, (3000, 4))
    effects = rng.normal(size=(4, 25))[np.arange(4), codes]
    return np.eye(25)[codes].reshape(3000, -1), effects.sum(axis=1) > 0


@_table
def sentinels(rng: np.random.Generator) -> Table:
    values = rng.normal(size=(4000, 5))
    labels = np.sin(3 * values[:, 0]) + values[:, 1]
    return np.where(rng.random(values.shape) < 0.1, -1e30, values), labels


@_table
def few_rows(rng: np.random.Generator) -> Table:
    values = rng.normal(size=(60, 4))
    return values, 2 * values[:, 0] + 0.3 * rng.normal(size=60)


@_table
def few_levels(rng: np.random.Generator) -> Table:
    levels = rng.integers(0, 4, (80, 2))
    return levels + 0.01 * rng.normal(size=(80, 2)), levels[:, 0] >= levels[:, 1]


@_table
def copied_columns(rng: np.random.Generator) -> Table:
    values = rng.normal(size=(4000, 4))
    labels = values[:, 0] * values[:, 1] + values[:, 2] + 0.3 * rng.normal(size=4000) > 0
    return np.c_[values, values[:, :1].repeat(6, axis=1), np.exp(values[:, 1])], labels


@_table
def fast_wave(rng: np.random.Generator) -> Table:
    values = rng.random((12_000, 3))
    return values, np.sin(400 * values[:, 0])


def _bundled(name: str, rng: np.random.Generator) -> Table:
    from sklearn import datasets

    values, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    order = rng.permutation(len(labels))
    return values[order], labels[order]


for _name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
    TABLES[_name] = functools.partial(_bundled, _name)
