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
from kernelgate.forest.detail import has_fine_detail
from kernelgate.forest.problem import FINE_BINS

MASK = 2**64 - 1
F32 = np.float32
BINS = 128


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


def bin_share(counts, bins):
    """The rows in a bin, when no value takes more than one."""
    share = Fraction(sum(counts), bins)
    while True:
        rare = [count for count in counts if count <= share]
        before, share = share, Fraction(sum(rare), bins - len(counts) + len(rare))
        if share == before:
            return share


def quantiles(column, bins):
    ordered, rows = np.sort(column), len(column)
    upstream = [
        ordered[min(max(math.floor((b + 1) * (rows / bins) + 0.5) - 1, 0), rows - 1)] for b in range(bins)
    ]
    counts = Counter(ordered)
    if len(set(upstream)) == bins or len(counts) <= bins:
        return upstream if len(counts) > bins else list(counts)
    share = bin_share(counts.values(), bins)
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


def ranks_of(column):
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if counts.max() > max(1, len(column) // BINS):
        counts = np.minimum(
            counts, 1 if len(values) <= BINS else math.floor(bin_share(counts.tolist(), BINS))
        )
    return (counts.cumsum() - counts)[places]


def precedence(column, key):
    bits = (column + key) % 2**32
    bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 % 2**32
    return (bits ^ bits >> 16) ^ 2**31


def first_edges(ranks, rows, is_fine, bins):
    """The highest ranks that a node may send left, each with log2 of the bins' width there."""
    if len(set(rows)) <= 24:
        return dict.fromkeys(ranks[rows].tolist(), 0)
    low, high = int(ranks[rows].min()), int(ranks[rows].max())
    shift = (int(ranks.max()) // BINS).bit_length()
    if not shift or (not is_fine and high - low >= 32 << shift):
        return {(at << shift) - 1: shift for at in range(1, BINS + 1)}
    octave = bins // 16
    shift, middle = ((high - low) // (2 * bins * 8)).bit_length(), (low + high) // 2
    reaches = np.cumsum([2 ** max(at // octave - 1, 0) for at in range(bins // 2)]) << shift
    edges = {
        middle,
        *np.minimum(low + reaches - 1, middle).tolist(),
        *np.maximum(high - reaches, middle).tolist(),
    }
    return {
        edge: shift + (min(edge + 1 - low, high - edge) // (2 * octave) >> shift).bit_length()
        for edge in edges
    }


class FixedSearch:
    def __init__(self, problem, table, labels):
        self.problem, self.table, self.labels = problem, table, labels
        self.thresholds = [np.array(quantiles(column, problem.bins)) for column in table.T]

    def best(self, columns, rows, key):
        return max(
            (score, column, threshold)
            for column in columns
            for score, threshold in self.scored(self.table[:, column], rows, self.thresholds[column].tolist())
        )

    def scored(self, values, rows, thresholds):
        goes_left = values[rows] <= np.array(thresholds, values.dtype)[:, None]
        return zip(scores(self.problem, self.labels[rows], goes_left).tolist(), thresholds, strict=True)


class AdaptiveSearch(FixedSearch):
    def __init__(self, problem, table, labels):
        self.problem, self.table, self.labels = problem, table, labels
        self.ranks = [ranks_of(column) for column in table.T]
        self.is_fine = has_fine_detail(table, labels, BINS, not problem.classes)
        self.bins = FINE_BINS if self.is_fine else BINS

    def best(self, columns, rows, key):
        edges = {column: first_edges(self.ranks[column], rows, self.is_fine, self.bins) for column in columns}
        score, _, edge, column = max(
            (score, precedence(column, key), edge, column)
            for column in columns
            for score, edge in self.scored(self.ranks[column], rows, list(edges[column]))
        )
        if not score:
            return 0, 0, 0
        ranks, shift, least = self.ranks[column], edges[column][edge], 24
        while shift and len(set(rows)) > least:
            shift, least = max(shift - 6, 0), 32 * least
            lowest = max(edge + 1 - (64 << shift), 0)
            score, edge = max(self.scored(ranks, rows, [lowest + (at << shift) - 1 for at in range(1, BINS)]))
        values, is_left = self.table[rows, column], ranks[rows] <= edge
        below, above = values[is_left].max(), values[~is_left].min()
        middle = F32((float(below) + float(above)) / 2)
        return score, column, float(middle if middle < above else below)


def plain_tree(problem, table, labels, key):
    """Its nodes, level by level."""
    table, key = table.astype(F32), int(key)
    exact = labels if problem.classes else fixed_point.label_scale(labels, problem.samples).fixed(labels)
    search = (AdaptiveSearch if problem.is_adaptive else FixedSearch)(problem, table, exact)
    drawn = [random_at(key, 2 + at) % problem.rows for at in range(problem.draws or 0)]
    waiting = deque([(random_at(key, 0), 0, np.array(drawn or range(problem.rows)))])
    nodes = []
    while waiting:
        key, depth, rows = waiting.popleft()
        own = labels[rows]
        value = np.bincount(own, minlength=problem.classes) / len(own) if problem.classes else [own.mean()]
        nodes.append(PlainNode(-1, 0.0, len(rows), 0.0, value))
        if depth == problem.max_depth or len(rows) < problem.min_samples_split or len(set(own)) == 1:
            continue
        score, column, threshold = search.best(
            drawn_columns(key, problem.columns, problem.features), rows, key
        )
        if not score:
            score, column, threshold = search.best(range(problem.columns), rows, key)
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
