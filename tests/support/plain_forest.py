"""A tree builder in plain numpy, a node at a time, which the device must match bit for bit.

It knows nothing of histograms: it tries every threshold on the node's own values. Scores are rounded as
docs/forest.md says, and `textbook_gain` holds them to the usual formulas.
"""

import math
from collections import Counter, deque
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from kernelgate.forest import fixed_point

MASK = 2**64 - 1
F32 = np.float32


class PlainNode(NamedTuple):
    column: int
    threshold: float
    rows: int
    gain: float
    value: np.ndarray


def random_at(key, index):
    bits = (key + (index + 1) * 0x9E3779B97F4A7C15) & MASK
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & MASK
    return bits ^ bits >> 31


def quantiles(column, bins):
    ordered, rows = np.sort(column), len(column)
    upstream = [
        ordered[min(max(math.floor((b + 1) * (rows / bins) + 0.5) - 1, 0), rows - 1)] for b in range(bins)
    ]
    counts = Counter(ordered)
    if len(set(upstream)) == bins or len(counts) <= bins:
        return upstream if len(counts) > bins else list(counts)
    share = Fraction(rows, bins)
    while True:
        rare = [count for count in counts.values() if count <= share]
        before, share = share, Fraction(sum(rare), bins - len(counts) + len(rare))
        if share == before:
            break
    found, filled = [], 0
    for value, count in counts.items():
        filled += min(count, share)
        if filled >= (len(found) + 1) * share:
            found.append(value)
    return found


def drawn_columns(key, columns, features):
    chosen = set()
    for last in range(columns - features, columns):
        column = random_at(key, 2 + last) % (last + 1)
        chosen.add(last if column in chosen else column)
    return sorted(chosen)


def impurity(criterion, labels):
    if criterion == "squared_error":
        return labels.var()
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return 1 - (shares**2).sum() if criterion == "gini" else -(shares * np.log2(shares)).sum()


def textbook_gain(criterion, labels, is_left):
    children = (labels[is_left], labels[~is_left])
    return impurity(criterion, labels) - sum(len(c) * impurity(criterion, c) for c in children) / len(labels)


def as_floats(integers):
    return ((integers + 2**31) >> 32).astype(F32) * F32(2**32) + integers.astype(np.int32).astype(F32)


def scores(problem, labels, goes_left):
    """For each threshold. `goes_left` is [threshold, row], and regression labels are in fixed point."""
    rows, left = len(labels), goes_left.sum(1)
    right = rows - left
    if problem.criterion == "entropy":
        logs = fixed_point.log_table(problem.samples)
        decrease = logs[rows] - logs[left] - logs[right]
        for label in np.unique(labels):
            count, on_left = (labels == label).sum(), goes_left[:, labels == label].sum(1)
            decrease += logs[on_left] + logs[count - on_left] - logs[count]
        found = np.where(decrease > 3 * (problem.classes + 1), as_floats(decrease), 0)
    else:
        if problem.criterion == "gini":
            distances = [
                as_floats(goes_left[:, labels == label].sum(1) * rows - (labels == label).sum() * left)
                for label in np.unique(labels)
            ]
        else:
            total = int(labels.sum())
            mean = abs(total) // rows * (1 if total > 0 else -1)
            centred = as_floats(goes_left @ labels - mean * left)
            distances = [
                (centred * F32(rows) - F32(total - mean * rows) * left.astype(F32)) * (1 / F32(rows))
            ]
        squares = sum(distance * distance for distance in distances)
        found = squares / np.maximum(left.astype(F32) * right.astype(F32), 1)
    return np.where(np.minimum(left, right) >= problem.min_samples_leaf, found, 0)


def plain_tree(problem, table, labels, key):
    """Its nodes, level by level."""
    table, key = table.astype(F32), int(key)
    thresholds = [np.array(quantiles(column, problem.bins)) for column in table.T]
    exact = labels if problem.classes else fixed_point.label_scale(labels, problem.samples).fixed(labels)
    drawn = [random_at(key, 2 + at) % problem.rows for at in range(problem.draws or 0)]
    waiting = deque([(random_at(key, 0), 0, np.array(drawn or range(problem.rows)))])

    def best_of(columns, rows):
        return max(
            (score, column, threshold)
            for column in columns
            for score, threshold in zip(
                scores(problem, exact[rows], table[rows, column] <= thresholds[column][:, None]).tolist(),
                thresholds[column].tolist(),
                strict=True,
            )
        )

    nodes = []
    while waiting:
        key, depth, rows = waiting.popleft()
        own = labels[rows]
        value = np.bincount(own, minlength=problem.classes) / len(own) if problem.classes else [own.mean()]
        nodes.append(PlainNode(-1, 0.0, len(rows), 0.0, value))
        if depth == problem.max_depth or len(rows) < problem.min_samples_split or len(set(own)) == 1:
            continue
        score, column, threshold = best_of(drawn_columns(key, problem.columns, problem.features), rows)
        if not score:
            score, column, threshold = best_of(range(problem.columns), rows)
        is_left = table[rows, column] <= threshold
        gain = score and textbook_gain(problem.criterion, own, is_left)
        if score and gain * len(rows) / problem.samples > problem.min_impurity_decrease:
            nodes[-1] = PlainNode(column, threshold, len(rows), gain, value)
            waiting.append((random_at(key, 0), depth + 1, rows[is_left]))
            waiting.append((random_at(key, 1), depth + 1, rows[~is_left]))
    return nodes


def assert_same_tree(tree, nodes):
    assert tree.column.tolist() == [node.column for node in nodes]
    assert tree.threshold.tolist() == [node.threshold for node in nodes]
    assert tree.rows.tolist() == [node.rows for node in nodes]
    np.testing.assert_allclose(tree.gain, [node.gain for node in nodes], rtol=1e-4, atol=1e-9)
    leaves = [node.value for node in nodes if node.column < 0]
    np.testing.assert_allclose(tree.leaf_values, leaves, rtol=1e-9, atol=1e-9)


def plain_prediction(trees, table):
    """The mean of the leaves that each row reaches."""
    total = 0
    for tree in trees:
        column, threshold, left = tree.column, tree.threshold, tree.left
        at = np.zeros(len(table), int)
        while (is_split := column[at] >= 0).any():
            goes_right = table.astype(F32)[np.arange(len(table)), column[at]] > threshold[at]
            at = np.where(is_split, left[at] + goes_right, at)
        total = total + tree.leaf_values[(np.cumsum(column < 0) - 1)[at]]
    return total / len(trees)
