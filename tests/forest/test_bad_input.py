import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from kernelgate.forest import RandomForestClassifier, RandomForestRegressor

BOTH = [RandomForestClassifier, RandomForestRegressor]
TABLE, LABELS = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]


def with_value(value):
    table = TABLE.copy()
    table[2, 1] = value
    return table


BAD_TABLES = [
    (with_value(np.nan), "X contains NaN, in row 2, column 1"),
    (with_value(-np.inf), "X contains infinity.* in row 2, column 1"),
    (with_value(1e39), "too large for float32, in row 2, column 1"),
    ([[1, 2], [3, None], [5, 6], [7, 8]], "X contains NaN, in row 1, column 1"),
    ([[1, 2], [3, 10**400], [5, 6], [7, 8]], "X must hold numbers.* row 1, column 1"),
    (np.ma.masked_equal(TABLE, 3), "X has masked values"),
    (TABLE[:0], "X has no rows"),
    ([], "X has no rows"),
    (TABLE[:, :0], "X has no columns"),
    (TABLE[:, 0], "X must be a 2-D table"),
    ([[1, 2], [3]], "rows of different lengths"),
    (TABLE * 1j, "Complex data"),
    (TABLE.astype("M8[s]"), "turn dates"),
    (np.broadcast_to(np.float32(0), (2**31, 2)), "at most 2147483647"),
]


@pytest.mark.parametrize(("table", "message"), BAD_TABLES)
@pytest.mark.parametrize("kind", BOTH)
def test_bad_tables(kind, table, message):
    forest = kind(1).fit(TABLE, LABELS)
    for call in (lambda: forest.fit(table, LABELS), lambda: forest.predict(table)):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "Oslo", "4"], "has 'Oslo' in row 2, column 'town'"),
        (pd.array([1, 2, None, 4], "Int64"), "NaN, in row 2, column 'town'"),
        (pd.array([True, False, None, True], "boolean"), "NaN, in row 2, column 'town'"),
        (pd.date_range("2020", periods=4), "row 0, column 'town'"),
    ],
)
def test_a_frames_bad_column_is_named(column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RandomForestClassifier().fit(pd.DataFrame({"age": TABLE[:, 0], "town": column}), LABELS)


def test_a_sparse_table():
    with pytest.raises(TypeError, match="X is sparse"):
        RandomForestClassifier().fit(scipy.sparse.csr_array(TABLE), LABELS)


@pytest.mark.parametrize(
    ("kinds", "labels", "message"),
    [
        (BOTH, [0, 1, 0], "4 rows and 3 labels"),
        (BOTH, [0, 1, np.nan, 0], "y contains NaN, in row 2"),
        (BOTH, [0, 1, np.inf, 0], "y contains infinity"),
        (BOTH, [0, 1, None, 0], "y contains NaN"),
        (BOTH, None, "y is None"),
        (BOTH, TABLE, r"one label for each row, but has shape \(4, 2\)"),
        (BOTH[:1], [0.5, 1.7, 2.2, 1], r"continuous \(0.5\)"),
        (BOTH[:1], np.array([0.5, 1, 2, 1], object), "continuous"),
        (BOTH[:1], ["a", "b", np.nan, "a"], "y contains NaN.* in row 2"),
        (BOTH[:1], pd.Series(["a", "b", None, "a"], dtype="string"), "y contains NaN.* in row 2"),
        (BOTH[:1], pd.cut([1, 2, 3, 4], 2), "Interval.* in row 0, which is no text or number"),
        (BOTH[:1], ["a", "1", 1, "a"], "mixes text and numbers"),
        (BOTH[1:], ["a", "b", "a", "b"], "y must hold numbers"),
    ],
)
def test_bad_labels(kinds, labels, message):
    for kind in kinds:
        with pytest.raises(ValueError, match=message):
            kind().fit(TABLE, labels)


BAD_PARAMETERS = {
    "n_estimators": [0, 100_001, 2.0, True, "5", None],
    "criterion": ["absolute_error", None, ["gini"]],
    "max_depth": [0, -1, 1.5],
    "min_samples_split": [1, 0.0, 1.5, None],
    "min_samples_leaf": [0, 1.0, -0.1],
    "max_features": [0, 0.0, 1.1, np.nan, "auto", [1]],
    "min_impurity_decrease": [-1e-9, np.nan, np.inf, "0", 10**400],
    "bootstrap": ["no", None],
    "max_samples": [0, 2**31, 1e300, -0.5],
    "random_state": [-1, 1.5, "seed"],
    "n_bins": [0, -5, 2.5],
    "variant": ["fast", None],
    "device": [0],
}


@pytest.mark.parametrize("name", BAD_PARAMETERS)
@pytest.mark.parametrize("kind", BOTH)
def test_a_bad_parameter_is_named_and_the_last_fit_is_kept(kind, name, launches):
    forest = kind(1).fit(TABLE, LABELS)
    trees = forest.trees_
    launches.clear()
    for value in BAD_PARAMETERS[name]:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            forest.set_params(**{name: value}).fit(TABLE, [5, 6, 7, 8])
    assert (forest.trees_, launches) == (trees, [])
    assert list(getattr(forest, "classes_", [0, 1])) == [0, 1]


def test_huge_limits_are_limits_that_nothing_reaches():
    huge = 10**30
    forest = RandomForestRegressor(1, max_depth=huge, n_bins=huge, random_state=huge, bootstrap=False)
    assert forest.fit(TABLE, LABELS).predict(TABLE).tolist() == LABELS
    for name in ("min_samples_split", "min_samples_leaf", "min_impurity_decrease"):
        assert len(RandomForestRegressor(1, **{name: huge}).fit(TABLE, LABELS).trees_[0].column) == 1


def test_other_wrong_calls():
    forest = RandomForestClassifier(1).fit(TABLE, LABELS)
    for call, message in [
        (lambda: forest.predict(TABLE[:, :1]), "X has 1 features, but RandomForestClassifier is expecting 2"),
        (lambda: forest.score(TABLE, list("0011")), "y has labels such as"),
        (lambda: forest.score(TABLE, LABELS, [1, 1]), "sample_weight must be 4 numbers"),
        (lambda: forest.set_params(depth=3), "no parameter 'depth'"),
        (lambda: RandomForestClassifier(bootstrap=False, max_samples=2).fit(TABLE, LABELS), "when bootstrap"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
