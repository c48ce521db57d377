import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, datasets, ensemble, metrics
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kernelgate.forest import FOREST, RandomForestClassifier, RandomForestRegressor
from tests.support.forests import awkward_table
from tests.support.sampling import sample

BOTH = [RandomForestClassifier, RandomForestRegressor]
TABLE, LABELS = awkward_table(200, 5, 3)
NAMES = ["age", "größe", "a b", "<i>", "e"]


def small(kind, **params):
    return kind(**{"n_estimators": 5, "random_state": 0, **params})


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks(kind):
    passed = [each["check_name"] for each in check_estimator(kind(5)) if each["status"] == "passed"]
    assert {"check_estimators_pickle", "check_estimators_nan_inf", "check_fit_idempotent"} <= set(passed)
    assert (is_classifier(kind()), is_regressor(kind())) == (kind is BOTH[0], kind is BOTH[1])


@sample("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_real_data_sets_score_as_with_scikit_learn(name):
    table, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    kind = BOTH[name == "diabetes"]
    folds = KFold(3, shuffle=True, random_state=0)
    ours, theirs = (
        cross_val_score(
            make_pipeline(StandardScaler(), each(50, random_state=0)), table, labels, cv=folds
        ).mean()
        for each in (kind, getattr(ensemble, kind.__name__))
    )
    assert ours > theirs - 0.02


def test_a_grid_search_sets_parameters():
    search = GridSearchCV(small(RandomForestClassifier), {"n_bins": [1, 32]}, cv=2).fit(TABLE, LABELS)
    assert search.best_params_ == {"n_bins": 32}
    assert (
        repr(clone(search.best_estimator_))
        == "RandomForestClassifier(n_estimators=5, random_state=0, n_bins=32)"
    )


def test_it_needs_neither_scikit_learn_nor_pandas():
    program = """
import sys
from kernelgate.forest import RandomForestClassifier
forest = RandomForestClassifier(3, bootstrap=False)
try:
    forest.predict([[0]])
except ValueError as error:
    print(error)
print(*forest.fit([[0], [1]], ["no", "yes"]).predict([[1], [0]]), {"sklearn", "pandas"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout == "This RandomForestClassifier is not fitted yet: call fit first\nyes no set()\n"


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["b", "é", "a"]),
        np.array(["b", "nan", ""], object),
        np.array([-7, 2**62, 2**62 + 1]),
        np.array([3.0, -1.0, 2.0]),
        np.array([True, False, True]),
    ],
)
@pytest.mark.parametrize("wrap", [np.array, list, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_were_given(classes, wrap):
    forest = small(RandomForestClassifier, bootstrap=False, n_bins=200).fit(TABLE, wrap(classes[LABELS]))
    assert forest.classes_.tolist() == sorted(set(classes.tolist()))
    assert forest.predict(TABLE).tolist() == classes[LABELS].tolist()
    assert forest.score(TABLE, wrap(classes[LABELS])) == 1


def test_probabilities_are_the_leaves_shares():
    forest = small(RandomForestClassifier, bootstrap=False).fit([[0]] * 3 + [[1]] * 2, list("abbca"))
    np.testing.assert_allclose(
        forest.predict_proba([[0], [1]]), [[1 / 3, 2 / 3, 0], [0.5, 0, 0.5]], atol=1e-9
    )
    assert forest.predict([[0], [1]]).tolist() == ["b", "a"]
    np.testing.assert_allclose(forest.predict_log_proba([[1]]), [[-np.log(2), -np.inf, -np.log(2)]])


@pytest.mark.parametrize("kind", BOTH)
def test_scores_are_scikit_learns(kind):
    forest, weights = small(kind, max_depth=2).fit(TABLE, LABELS), np.arange(200.0)
    metric = metrics.accuracy_score if kind is BOTH[0] else metrics.r2_score
    for labels, given in ((LABELS, None), (LABELS, weights), (0 * LABELS, None)):
        expected = metric(labels, forest.predict(TABLE), sample_weight=given)
        assert forest.score(TABLE, labels, given) == pytest.approx(expected)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-300), (0, 1e300), (1.7e12, 1), (0, 0), (0.1, 0)])
def test_regression_keeps_labels_of_any_size(offset, unit):
    labels = offset + unit * np.arange(-50.0, 50)
    forest = small(RandomForestRegressor, bootstrap=False).fit(np.arange(100)[:, None], labels)
    np.testing.assert_allclose(forest.predict(np.arange(100)[:, None]), labels, rtol=1e-15, atol=1e-10 * unit)
    assert forest.score(np.arange(100)[:, None], labels) == pytest.approx(1)


@pytest.mark.parametrize("trees", [3, 999])
def test_labels_of_zero_are_predicted_exactly(trees):
    table = np.arange(40)[:, None]
    labels = np.where(table[:, 0] < 30, 0, np.pi * table[:, 0] / 7)
    predicted = small(RandomForestRegressor, n_estimators=trees).fit(table, labels).predict(table)
    assert predicted[:10].tolist() == [0] * 10
    assert predicted.min() == 0


def test_an_outlier_that_would_swamp_the_other_labels_is_refused():
    labels = TABLE[:, 0].astype(float)
    labels[7] = 1e20
    with pytest.raises(ValueError, match=r"to 1e\+20, so its labels would be rounded to multiples of 2"):
        small(RandomForestRegressor).fit(TABLE, labels)
    labels[7] = 1e11
    predicted = small(RandomForestRegressor, bootstrap=False).fit(TABLE, labels).predict(TABLE)
    np.testing.assert_allclose(predicted, labels, atol=0.01)


@pytest.mark.parametrize("middle", [0, 1.5, 3])
def test_labels_that_fade_towards_zero_are_learnt(middle):
    table = np.random.default_rng(0).normal(size=(3000, 1))
    labels = 1 / (1 + np.exp(-20 * (table[:, 0] - middle)))
    assert small(RandomForestRegressor, bootstrap=False).fit(table, labels).score(table, labels) > 0.999


@pytest.mark.parametrize("rare", [0, 1])
def test_a_rare_value_of_a_flag_is_split_off(rare):
    flag = np.where(np.arange(1000) < 3, rare, 1 - rare)
    assert (
        small(RandomForestClassifier, bootstrap=False).fit(flag[:, None], flag).score(flag[:, None], flag)
        == 1
    )


@pytest.mark.parametrize("kind", BOTH)
def test_a_pipeline_scores_with_metadata_routing(kind):
    pipeline, weights = make_pipeline(small(kind, max_depth=2)).fit(TABLE, LABELS), np.arange(200.0)
    expected = [pipeline.score(TABLE, LABELS, sample_weight=each) for each in (None, weights)]
    with config_context(enable_metadata_routing=True):
        assert [pipeline.score(TABLE, LABELS, sample_weight=each) for each in (None, weights)] == expected


def test_more_bins_than_rows_give_the_same_tree():
    table, labels = np.arange(6)[:, None], [0, 0, 0, 1, 1, 1]
    six, eight = (small(BOTH[0], n_bins=bins, bootstrap=False).fit(table, labels) for bins in (6, 8))
    assert six.trees_ == eight.trees_
    assert six.trees_[0].threshold[0] == 2


def test_every_form_of_a_table_gives_the_same_trees():
    table = (TABLE * 8).round()
    frame = pd.DataFrame(table, columns=NAMES)
    forms = [
        table.tolist(),
        table.astype(np.int8),
        table.astype(">f8"),
        table.astype(object),
        np.asfortranarray(table),
        np.repeat(table, 2, 0)[::2],
        np.ma.array(table),
        frame,
        frame.astype({"age": "Int64", "e": "Float64"}),
        frame.astype({"age": "category"}),
    ]
    expected = small(RandomForestClassifier).fit(table, LABELS)
    for form in forms:
        forest = small(RandomForestClassifier).fit(form, LABELS)
        assert forest.trees_ == expected.trees_
        assert np.array_equal(forest.predict_proba(form), expected.predict_proba(table))


def test_a_frames_columns_must_match():
    frame = pd.DataFrame(TABLE, columns=NAMES)
    forest = small(RandomForestRegressor).fit(frame, LABELS)
    assert forest.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        forest.predict(frame[NAMES[::-1]])
    with pytest.raises(ValueError, match=r"unseen: \['years'\]; missing: \['age'\]"):
        forest.predict(frame.rename(columns={"age": "years"}))
    with pytest.raises(ValueError, match="a column named 3 among text"):
        forest.fit(frame.rename(columns={"age": 3}), LABELS)
    with pytest.warns(UserWarning, match="valid feature names"):
        forest.predict(TABLE)
    assert not hasattr(forest.fit(TABLE, LABELS), "feature_names_in_")


def test_random_state_decides_the_trees():
    def trees(state):
        return small(RandomForestClassifier, random_state=state).fit(TABLE, LABELS).trees_

    assert trees(1) == trees(np.int64(1)) != trees(2)
    assert trees(np.random.RandomState(1)) == trees(np.random.RandomState(1)) != trees(None) != trees(None)
    assert trees(1)[0] != trees(1)[1]


def test_fractions_and_names_mean_what_they_do_in_scikit_learn():
    def trees(**params):
        return small(RandomForestClassifier, **params).fit(np.tile(TABLE, 6), LABELS).trees_

    assert trees(max_features="sqrt") == trees(max_features=5) != trees(max_features=4)
    assert trees(max_features="log2") == trees(max_features=4) == trees(max_features=0.15)
    assert trees(max_features=None) == trees(max_features=1.0) != trees(max_features=1)
    assert trees(min_samples_leaf=0.051, min_samples_split=0.2) == trees(
        min_samples_leaf=11, min_samples_split=40
    )
    assert {tree.rows[0] for tree in trees(max_samples=0.25)} == {50}
    assert trees(criterion="log_loss") == trees(criterion="entropy") != trees()


def test_min_impurity_decrease_is_weighted_as_in_scikit_learn():
    params = {"n_estimators": 1, "bootstrap": False, "min_impurity_decrease": 0.01}
    ours = RandomForestRegressor(n_bins=200, **params).fit(TABLE[:, [0, 4]], LABELS)
    theirs = ensemble.RandomForestRegressor(random_state=0, **params).fit(TABLE[:, [0, 4]], LABELS)
    assert len(ours.trees_[0].column) == theirs.estimators_[0].tree_.node_count
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=1e-5)


@pytest.mark.parametrize("kind", BOTH)
def test_copies_and_pickles_predict_the_same(kind):
    forest = small(kind).fit(TABLE, LABELS)
    expected = forest.predict(TABLE)
    for other in (copy.deepcopy(forest), pickle.loads(pickle.dumps(forest))):
        assert other.trees_ == forest.trees_
        assert np.array_equal(other.predict(TABLE), expected)
    assert pickle.dumps(forest).count(b"kernelgate") == 1
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(kind())).predict(TABLE)


@pytest.mark.parametrize("kind", BOTH)
def test_a_pickle_names_the_public_module(kind):
    assert f"ckernelgate.forest\n{kind.__name__}\n".encode() in pickle.dumps(kind(), protocol=0)


def test_format_1_loads_and_a_later_one_is_refused():
    record = [("column", "<i4"), ("threshold", "<f4"), ("gain", "<f4"), ("rows", "<u4")]
    tree = {
        "records": np.array([(0, 1.5, 8.0, 4), (-1, 0, 0, 3), (-1, 0, 0, 1)], record),
        "leaves": np.array([[-4], [6]]),
        "leaf_scale": (10.0, -1),
        "gain_exponent": -2,
    }
    attributes = RandomForestRegressor().get_params() | {"trees_": [tree], "n_features_in_": 1}
    forest = RandomForestRegressor.__new__(RandomForestRegressor)
    forest.__setstate__({"format": 1, "attributes": attributes})
    assert (forest.predict([[1.5], [1.6]]).tolist(), forest.trees_[0].gain[0]) == ([8, 13], 2)
    with pytest.raises(ValueError, match="saved in format 2"):
        forest.__setstate__({"format": 2})


def test_a_variant_that_gives_no_plan_is_named(monkeypatch):
    monkeypatch.setattr(FOREST, "_planners", dict(FOREST._planners))
    FOREST.variant(lambda problem, device: None, name="forgetful")
    with pytest.raises(TypeError, match="variant 'forgetful' gave None, which is no plan of forest"):
        small(RandomForestClassifier, variant="forgetful").fit(TABLE, LABELS)


def test_threads_fit_and_predict_side_by_side():
    def predicted(seed):
        return small(RandomForestRegressor, random_state=seed % 2).fit(TABLE, LABELS).predict(TABLE).tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(predicted, range(8))) == 4 * [predicted(0), predicted(1)]
