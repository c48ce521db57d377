"""The default forest, against the plain builder and against scikit-learn."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from calibration.forest import MOST_SHORTFALL, OURS, THEIRS, held_out_score
from kernelgate.forest import FOREST, RandomForestClassifier, RandomForestRegressor
from kernelgate.forest.detail import has_fine_detail
from kernelgate.forest.problem import Problem
from tests.support import devices
from tests.support.forests import ADAPTIVE, awkward_table, check_forest, coded_table, grown
from tests.support.sampling import sample, variation

TASKS = [("gini", 3), ("squared_error", 0), variation("entropy", 3)]


def whole_tree(table, labels, **params):
    return RandomForestRegressor(1, bootstrap=False, **params).fit(table, labels)


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_it_builds_the_plain_builders_trees(form_queue, criterion, classes):
    check_forest(form_queue, "auto", criterion, classes, rows=400, columns=11, features=3, trees=1)
    size = {"rows": 6600, "columns": 6, "features": 4, "max_depth": 5, "trees": 1}
    check_forest(form_queue, "auto", criterion, classes, make=coded_table, **size)


@pytest.mark.sweep
def test_nodes_too_long_for_one_core(form_queue):
    size = {"rows": 70_000, "columns": 3, "features": 3, "max_depth": 2, "trees": 1}
    check_forest(form_queue, "auto", "gini", 3, make=coded_table, **size)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(6))
def test_random_settings(form_queue, seed):
    rng = np.random.default_rng(seed)
    rows, columns = int(rng.integers(2, 900)), int(rng.integers(1, 50))
    check_forest(
        form_queue,
        "auto",
        *TASKS[seed % 2],
        rows=rows,
        columns=columns,
        features=int(rng.integers(columns)) + 1,
        trees=1,
        make=coded_table,
        draws=[None, 3 * rows, rows // 3 + 1][seed % 3],
        min_samples_leaf=int(rng.integers(1, 4)),
        min_impurity_decrease=[0, 0.00123][seed // 3],
    )


@pytest.mark.sweep
@pytest.mark.parametrize("target", [each for each in devices.TARGETS if each != "embedded:gpu"])
def test_every_variant_and_runtime_builds_the_same_trees(target):
    table, labels = coded_table(6600, 7, 3)
    problem = Problem(criterion="gini", classes=3, rows=6600, draws=6600, columns=7, features=3, **ADAPTIVE)
    expected = grown(devices.queue_for("cpu:cpu"), problem, table, labels, trees=3)
    variants = {"gpu:gpu": FOREST.variants, "system:gpu": ["auto", "before"]}.get(target, ["auto"])
    for variant in variants:
        assert grown(devices.queue_for(target), problem, table, labels, variant, trees=3) == expected, variant


@sample(
    "table",
    ["skewed_columns", "rare_class_in_a_band", "many_codes", "mostly_zeros", "few_levels", "fast_wave"],
)
def test_it_learns_what_scikit_learn_does(table):
    # These two scores vary most from seed to seed.
    seeds, trees = ([0, 1, 2], 100) if table in ("many_codes", "few_levels") else ([0], 40)
    ours, theirs = (held_out_score(each, table, seeds, n_estimators=trees) for each in (OURS, THEIRS))
    assert ours > theirs - MOST_SHORTFALL


@pytest.mark.parametrize("rows", [20, 300, 40_000])
@pytest.mark.parametrize("share", [0.0001, 0.37, 0.997])
def test_a_clean_step_gets_scikit_learns_threshold(rows, share):
    table = np.random.default_rng(rows).lognormal(size=(rows, 1)).astype(np.float32)
    labels = 1.0 * (table[:, 0] > np.quantile(table, share))
    (tree,) = whole_tree(table, labels).trees_
    theirs = DecisionTreeRegressor().fit(table, labels).tree_
    assert tree.rows.tolist() == theirs.n_node_samples.tolist()
    assert tree.threshold[0] == np.float32(theirs.threshold[0])


def test_values_that_float32_barely_tells_apart_are_split():
    most, least = np.finfo(np.float32).max, np.finfo(np.float32).smallest_subnormal
    values = np.float32(
        [-most, -1, -least, -0.0, 0, least, 2 * least, 1, 1 + 2**-23, 1 + 2**-22, most / 2, most]
    )
    table, labels = values[:, None], np.unique(values, return_inverse=True)[1]
    assert whole_tree(table, labels).predict(table).tolist() == labels.tolist()


def test_every_one_of_many_codes_is_learnt():
    codes = np.random.default_rng(0).permutation(70_000).repeat(2)
    labels = np.random.default_rng(1).integers(0, 1000, 70_000)[codes]
    assert np.array_equal(whole_tree(codes[:, None], labels).predict(codes[:, None]), labels)


def test_importances_do_not_follow_the_order_of_the_columns():
    rng = np.random.default_rng(0)
    table, labels = rng.normal(size=(500, 1)).repeat(9, axis=1), rng.normal(size=500)
    shares = RandomForestRegressor(30, random_state=0).fit(table, labels).feature_importances_
    assert shares == pytest.approx(np.full(9, 1 / 9), abs=0.02)


@pytest.mark.parametrize("is_real", [True, False])
def test_fine_detail_is_found_in_codes_and_seasons_alone(is_real):
    rng = np.random.default_rng(0)
    table = np.c_[rng.integers(0, 900, 50_000), rng.random((50_000, 3))]
    signal = rng.normal(size=900)[table[:, 0].astype(int)] + np.sin(256 * np.pi * table[:, 1]) + table[:, 2]
    labels = signal if is_real else signal > 0.5
    found = [has_fine_detail(column[:, None], labels, 128, is_real) for column in table.T]
    assert found == [True, True, False, False]


@pytest.mark.filterwarnings("ignore:Using the fractional value")
@pytest.mark.parametrize(
    "value",
    [
        0,
        1,
        3,
        25,
        7000,
        -1,
        0.0,
        0.05,
        0.29,
        0.58,
        1.0,
        1.5,
        np.float64(0.7),
        np.int8(9),
        True,
        False,
        np.inf,
        np.nan,
        "log2",
        "all",
    ],
)
@pytest.mark.parametrize("name", ["max_samples", "max_features"])
def test_it_takes_and_rounds_the_values_that_scikit_learn_does(name, value):
    table, labels = awkward_table(50, 20, 2)
    ours = RandomForestClassifier(1, random_state=0, **{name: value})
    try:
        (theirs,) = ensemble.RandomForestClassifier(1, **{name: value}).fit(table, labels)
    except (ValueError, TypeError):
        with pytest.raises(ValueError, match=name):
            ours.fit(table, labels)
        return
    (tree,) = ours.fit(table, labels).trees_
    assert tree.rows[0] == theirs.tree_.weighted_n_node_samples[0]
    assert [tree] == list(
        ours.set_params(max_features=min(theirs.max_features_, 20)).fit(table, labels).trees_
    )


@pytest.mark.parametrize("draws", [5000, variation(300_000)])
def test_a_row_may_be_drawn_any_number_of_times(draws):
    forest = RandomForestRegressor(1, max_samples=draws, random_state=0).fit([[0], [1], [2]], [-5.5, 1e3, 7])
    assert forest.trees_[0].rows[0] == draws
    assert forest.predict([[0], [1], [2]]).tolist() == [-5.5, 1e3, 7]
