"""Grows small forests on a chosen queue, and holds them to the plain builder."""

import numpy as np

from kernelgate.forest.growing import grow, tree_keys
from kernelgate.forest.prediction import Predictor
from kernelgate.forest.problem import Problem
from kernelgate.forest.training_set import TrainingSet
from tests.support.plain_forest import assert_same_tree, plain_prediction, plain_tree

ADAPTIVE = {"bins": 128, "is_adaptive": True}


def awkward_table(rows, columns, classes, seed=0):
    """Beside plain columns: one of few values, a copy, and one that is nearly constant. So gains tie."""
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((rows, columns), np.float32)
    table[:, 1::5] = table[:, 1::5].round()
    table[:, 2::5] = table[:, :1]
    table[:, 3::5] = table[:, 3::5] > 1.5
    signal = table[:, :4].sum(1) + rng.standard_normal(rows)
    if not classes:
        return table, 1000 + signal.round(1)
    return table, signal.argsort().argsort() * classes // rows


def coded_table(rows, columns, classes):
    """Its labels also follow a last column of many codes, of which a few are common."""
    table, signal = awkward_table(rows, columns, 0)
    rng = np.random.default_rng(1)
    codes = rng.permutation(rows)[rng.zipf(1.15, rows) % (rows // 3 + 1)]
    table[:, -1], signal = codes, signal + 3 * rng.standard_normal(rows)[codes]
    return table, signal.argsort().argsort() * classes // rows if classes else signal


def grown(queue, problem, table, labels, variant="auto", trees=1, seed=0):
    return grow(TrainingSet(queue, problem, table, labels, variant), tree_keys(seed, trees))


def check_forest(
    queue, variant, criterion, classes, *, rows, columns, trees=2, make=awkward_table, **settings
):
    """Without `bins`, they are adaptive."""
    table, labels = make(rows, columns, classes)
    settings = {"draws": rows, **settings, **({} if "bins" in settings else ADAPTIVE)}
    problem = Problem(criterion=criterion, rows=rows, columns=columns, classes=classes, **settings)
    forest = grown(queue, problem, table, labels, variant, trees)
    for tree, key in zip(forest, tree_keys(0, trees), strict=True):
        assert_same_tree(tree, plain_tree(problem, table, labels, key))
    others = np.vstack([table[:20], awkward_table(37, columns, 2, seed=1)[0]])
    predicted = Predictor(queue, forest).mean_leaves(others)
    np.testing.assert_allclose(predicted, plain_prediction(forest, others), rtol=1e-12, atol=1e-12)
    return forest
