import dataclasses

import numpy as np
import pytest

from kernelgate.forest import FOREST, growing, levels, prediction, slabs
from kernelgate.forest.levels import DRAW, NODE, Batch
from kernelgate.forest.problem import Problem
from kernelgate.forest.training_set import TrainingSet
from kernelgate.planning import UnsupportedError
from kernelgate.runtime.launcher import launcher_for
from tests.support import devices
from tests.support.forests import awkward_table, check_forest, grown
from tests.support.plain_forest import textbook_gain
from tests.support.sampling import sample

TASKS = [("gini", 3), ("entropy", 3), ("squared_error", 0)]

# cuML's own test case, from cpp/test/sg/decisiontree_batchedlevel_unittest.cu.
UPSTREAM_TABLE = np.array([[-1, 0, 2, 0, -2], [0, 1, 0, 3, 0]], np.float32).T
UPSTREAM_LABELS = np.array([-1.0, 2, 2, 6, -2])
# min_samples_split, min_samples_leaf, and the nodes in all once the root's children have had their turn.
UPSTREAM_NODE_COUNTS = [
    (0, 0, 7),
    (2, 0, 7),
    (3, 0, 5),
    (4, 0, 3),
    (5, 0, 3),
    (0, 1, 7),
    (0, 2, 3),
    (0, 5, 3),
    (4, 2, 3),
    (5, 5, 3),
]


def whole(table, labels, criterion="gini", **settings):
    """A problem with every row and column, and a bin for each row."""
    rows, columns = table.shape
    classes = 0 if criterion == "squared_error" else int(max(labels)) + 1
    settings = {"features": columns, "bins": rows, **settings}
    return Problem(criterion=criterion, rows=rows, columns=columns, classes=classes, **settings)


def one_tree(queue, table, labels, variant="auto", criterion="gini", **settings):
    table, labels = np.asarray(table, np.float32), np.asarray(labels)
    return grown(queue, whole(table, labels, criterion, **settings), table, labels, variant)[0]


@pytest.fixture(autouse=True)
def _small_nodes_on_narrow_levels(monkeypatch):
    """A GPU searches them apart only on levels wider than these forests have."""
    monkeypatch.setitem(levels._FEW_HISTOGRAMS, "gpu", 0)


def test_upstreams_root_split(form_queue):
    table = UPSTREAM_TABLE[:, :1]
    tree = one_tree(form_queue, table, UPSTREAM_LABELS, criterion="squared_error", max_depth=1)
    assert (tree.column[0], tree.rows[1]) == (0, 2)
    assert np.flatnonzero(table[:, 0] <= tree.threshold[0]).tolist() == [0, 4]
    assert tree.gain[0] == pytest.approx(5.606667, rel=1e-6)


@pytest.mark.parametrize(("to_split", "in_leaf", "nodes"), UPSTREAM_NODE_COUNTS)
def test_upstreams_node_splits(form_queue, to_split, in_leaf, nodes):
    """Upstream is given the root's split. Its limits of 0 mean what our least ones do."""
    problem = whole(UPSTREAM_TABLE, UPSTREAM_LABELS, "squared_error", max_depth=2)
    batch = Batch(
        TrainingSet(form_queue, problem, UPSTREAM_TABLE, UPSTREAM_LABELS, "auto"), np.zeros(1, "u8")
    )
    batch.search()
    batch._geometry = batch._geometry._replace(least_to_split=max(to_split, 2), least_in_leaf=max(in_leaf, 1))
    batch.write("ranks", np.ones(len(batch.choose()), np.uint32))
    batch._descend(2)
    children = batch.advance().records
    assert children["rows"].tolist() == [2, 3]
    assert 3 + batch.width == nodes
    if nodes == 7:
        gains = np.ldexp(children["gain"].astype(float), batch._data.gain_exponent)
        assert gains == pytest.approx([0.25, 3.555556], rel=1e-6)
        assert children["column"].tolist() == [0, 1]
        assert batch.read("nodes", NODE, 4)["rows"].tolist() == [1, 1, 2, 1]


@pytest.mark.parametrize(("criterion", "classes"), [TASKS[0], TASKS[2]])
def test_auto_builds_the_plain_builders_trees(form_queue, criterion, classes):
    check_forest(form_queue, "auto", criterion, classes, rows=400, columns=11, features=3, bins=37)


@sample(("criterion", "classes"), TASKS)
def test_a_gpu_makes_histograms_of_small_nodes_while_they_are_few(monkeypatch, launches, criterion, classes):
    queue, small_searches = devices.queue_for("any:gpu", compute_units=3), []
    for few in (0, 28, 10**6):
        monkeypatch.setitem(levels._FEW_HISTOGRAMS, "gpu", few)
        launches.clear()
        check_forest(queue, "auto", criterion, classes, rows=400, columns=11, features=3, bins=37)
        small_searches.append(sum(each.kernel.name == "search_small" for each in launches))
    assert small_searches[0] > small_searches[1] > small_searches[2] == 0


def test_before_builds_the_plain_builders_trees(one_queue):
    check_forest(
        one_queue, "before", "gini", 3, rows=2300, columns=5, features=2, bins=150, max_depth=3, draws=None
    )


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("target", "criterion", "classes"),
    # The embedded PoCL takes longest over the GPU forms, which the system's runs on every task.
    [(each, *task) for each in devices.TARGETS for task in (TASKS[:1] if each == "embedded:gpu" else TASKS)],
)
def test_every_variant_builds_the_same_trees_on_every_run(target, criterion, classes):
    """A root of a few parts, whose last has fewer draws than a group has work-items."""
    queue = devices.queue_for(target)
    size = {"rows": 6600, "columns": 7, "features": 3, "bins": 128}
    check_forest(queue, "auto", criterion, classes, **size, max_depth=5, trees=1)
    table, labels = awkward_table(6600, 7, classes)
    problem = Problem(criterion=criterion, classes=classes, draws=6600, **size)
    expected = grown(devices.queue_for("cpu:cpu"), problem, table, labels, trees=3)
    # The upstream variants' search is the same program in both forms.
    is_cpu_form = launcher_for(queue).traits.kind == "cpu"
    # `before` and `after` hold each of the four changes both ways, so one task runs the variants between.
    are_all = not is_cpu_form and criterion == "gini" and target != "embedded:gpu"
    for variant in 2 * (
        FOREST.variants if are_all else ("before", "auto") if is_cpu_form else ("before", "after", "auto")
    ):
        assert grown(queue, problem, table, labels, variant, trees=3) == expected, variant


@pytest.mark.sweep
@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_nodes_too_long_for_one_core(form_queue, criterion, classes):
    check_forest(
        form_queue,
        "auto",
        criterion,
        classes,
        rows=70_000,
        columns=3,
        features=2,
        bins=16,
        max_depth=2,
        trees=1,
    )


@pytest.mark.sweep
@pytest.mark.parametrize("variant", ["auto", "before"])
@pytest.mark.parametrize(
    "traits", [{}, {"max_group_size": 24, "local_bytes": 1024}], ids=["as it is", "tiny"]
)
@pytest.mark.parametrize("form", devices.FORMS)
def test_any_number_of_bins_or_classes_on_any_device(form, traits, variant):
    queue = devices.queue_for(form, **{"local_bytes": 48 << 10, **traits})
    size = {"rows": 330, "columns": 5, "features": 4, "max_depth": 4, "trees": 1}
    for bins, classes in [
        (1, 2),
        (2, 1),
        (3, 2),
        (11, 33),
        (12, 2),
        (129, 5),
        (256, 2),
        (257, 3),
        (330, 330),
    ]:
        check_forest(queue, variant, "gini", classes, bins=bins, **size)
    check_forest(queue, variant, "squared_error", 0, bins=301, **size)


@pytest.mark.sweep
def test_more_bins_than_16_bits_hold(form_queue):
    table = np.random.default_rng(0).permutation(70_000)[:, None]
    tree = one_tree(form_queue, table, 1 * (table[:, 0] > 66_666))
    assert (tree.threshold[0], tree.rows.tolist()) == (66_666, [70_000, 66_667, 3333])


@pytest.mark.sweep
def test_more_bins_than_float32_counts(one_queue):
    rows, lefts = 2**24 + 64, 2**24 + 4
    table = np.arange(rows)[:, None] - 100
    tree = one_tree(one_queue, table, 1 * (np.arange(rows) >= lefts), max_depth=1)
    assert tree.rows.tolist() == [rows, lefts, rows - lefts]


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(12))
def test_random_settings(form_queue, seed):
    rng = np.random.default_rng(seed)
    rows, columns = int(rng.integers(2, 500)), int(rng.integers(1, 80))
    check_forest(
        form_queue,
        "auto",
        *TASKS[seed % 3],
        rows=rows,
        columns=columns,
        features=int(rng.integers(columns)) + 1,
        bins=int(rng.integers(min(rows, 200))) + 1,
        draws=[None, rows, rows // 3 + 1][seed // 3 % 3],
        max_depth=[None, 6][seed % 2],
        min_samples_split=int(rng.integers(2, 9)),
        min_samples_leaf=int(rng.integers(1, 4)),
        min_impurity_decrease=[0, 0.00123][seed // 6],
    )


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_the_chosen_split_is_the_best_by_the_textbook(one_queue, criterion, classes):
    table, labels = awkward_table(120, 4, classes)
    gains = [
        textbook_gain(criterion, labels, column <= value)
        for column in table.T
        for value in np.unique(column)[:-1]
    ]
    tree = one_tree(one_queue, table, labels, criterion=criterion, max_depth=1)
    assert tree.gain[0] == pytest.approx(max(gains), rel=1e-6)


def test_a_rare_class_costs_gini_no_digits(one_queue):
    rows = 300_001
    labels = 1 * (np.arange(rows) >= rows - 3)
    tree = one_tree(one_queue, labels[:, None], labels, bins=2)
    assert tree.gain[0] == pytest.approx(2 * 3 * (rows - 3) / rows**2, rel=1e-6)


def test_identical_columns_tie_to_the_higher(form_queue):
    for copies in (1, 20):  # With and without histograms.
        table, labels = (
            np.repeat([[0, 0], [1, 1], [2, 2], [3, 3]], copies, 0),
            np.repeat([0, 0, 1, 1], copies),
        )
        for _ in range(5):
            tree = one_tree(form_queue, table, labels)
            assert (tree.column[0], tree.threshold[0], tree.gain[0]) == (1, 1, 0.5)


def test_across_empty_bins_the_highest_threshold_wins(form_queue):
    table = [[0, 0], [0, 9], [1, 4], [1, 5], [1, 6], [1, 7]]
    tree = one_tree(form_queue, table, [0, 1, 2, 2, 2, 2])
    assert (tree.column[:2].tolist(), tree.threshold[:2].tolist()) == ([0, 1], [0, 7])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_split_that_gains_nothing_is_not_made(one_queue, criterion):
    for copies in (1, 3001):
        table, labels = np.repeat([0, 1, 1], 3 * copies)[:, None], np.tile([0, 0, 1], 3 * copies)
        assert one_tree(one_queue, table, labels, criterion=criterion, bins=9).column.tolist() == [-1]


def test_columns_are_drawn_evenly_and_never_twice(form_queue):
    table, labels = awkward_table(8, 10, 2)
    data = TrainingSet(form_queue, whole(table, labels, features=5), table, labels, "auto")
    masks = Batch(data, growing.tree_keys(0, 1000)).read("masks", np.dtype("u4"), 1000)
    drawn = masks[:, None] >> np.arange(32) & 1
    assert set(drawn[:, :10].sum(1)) == set(drawn.sum(1)) == {5}
    assert np.abs(drawn[:, :10].sum(0) - 500).max() < 60
    assert len(set(masks)) > 240  # Of 252 sets.


def test_a_node_whose_columns_are_constant_tries_the_others(form_queue):
    table = np.zeros((60, 40), np.float32)
    table[:, 37] = np.arange(60)
    labels = np.arange(60) // 3 % 2
    trees = grown(form_queue, whole(table, labels, features=1), table, labels, trees=5)
    assert {(tree.column == 37).sum() for tree in trees} == {19}


def test_the_bootstrap_draws_with_replacement(form_queue):
    table, labels = awkward_table(5000, 1, 2)
    batch = Batch(
        TrainingSet(form_queue, whole(table, labels, bins=8, draws=5000), table, labels, "auto"),
        growing.tree_keys(0, 1),
    )
    (root,) = batch.read("nodes", NODE, 1)
    draws = batch.read("draws", DRAW, root["count"])
    assert len(set(draws["row"])) == len(draws) == pytest.approx(5000 * (1 - 1 / np.e), rel=0.02)
    assert (draws["low"] & 0xFF).sum() == root["rows"] == 5000


def test_trees_go_deeper_than_64_levels(one_queue):
    tree = one_tree(one_queue, np.arange(200)[:, None], np.arange(200) % 2)
    assert len(tree.column) == 399
    assert np.array_equal(tree.rows[tree.column >= 0], np.arange(200, 1, -1))


def test_the_order_of_the_rows_does_not_matter_to_regression(form_queue):
    table, labels = awkward_table(3000, 4, 0)
    labels = labels * np.exp(6 * table[:, 0].astype(float))  # Sums in floats would depend on it.
    problem, order = (
        whole(table, labels, "squared_error", bins=64),
        np.random.default_rng(0).permutation(3000),
    )
    assert grown(form_queue, problem, table, labels) == grown(
        form_queue, problem, table[order], labels[order]
    )


def test_batches_slabs_and_groves_change_nothing(form_queue, monkeypatch):
    table, labels = awkward_table(300, 4, 3)
    problem = whole(table, labels, features=2, bins=32, draws=300)
    trees = grown(form_queue, problem, table, labels, trees=7)
    expected = prediction.Predictor(form_queue, trees).mean_leaves(table)
    monkeypatch.setattr(growing, "_batch_size", lambda problem, widest=None: 2 if widest else 1)
    monkeypatch.setattr(slabs, "_SLAB_BYTES", {"cpu": 1000, "gpu": 1000})
    monkeypatch.setattr(prediction, "_GROVE_BYTES", 2 * trees[0].nbytes)
    assert grown(form_queue, problem, table, labels, trees=5) == trees[:5]
    assert np.array_equal(prediction.Predictor(form_queue, trees).mean_leaves(table), expected)


def test_launches_grow_with_the_levels_and_not_the_nodes(one_queue, launches):
    table, labels = awkward_table(2000, 4, 3)
    trees = grown(one_queue, whole(table, labels, bins=64, draws=2000, max_depth=10), table, labels, trees=8)
    assert sum(len(tree.column) for tree in trees) > 3000
    assert len(launches) < 8 * 11


def test_each_variant_makes_its_own_change():
    problem = Problem(criterion="gini", rows=1000, columns=28, classes=2, features=5, bins=128)
    plans = {name: FOREST.plan(name, problem, devices.AMPERE) for name in FOREST.variants}
    changes = {
        name: {
            key for key, value in dataclasses.asdict(plan).items() if value != getattr(plans["before"], key)
        }
        for name, plan in plans.items()
    }
    alone = {
        "plain_record": {"volatile_record"},
        "own_search": {"generic_search"},
        "fewer_barriers": {"extra_barrier"},
        "one_histogram": {"two_histograms", "workspace_bytes"},
    }
    assert {name: changes[name] for name in alone} == alone
    assert changes["after"] == set().union(*alone.values())


def test_a_histogram_too_large_for_the_device_is_refused(one_queue):
    table, labels = np.arange(2**19)[:, None], np.arange(2**19)
    with pytest.raises(UnsupportedError, match="a histogram of n_bins for each class needs"):
        one_tree(one_queue, table, labels)
