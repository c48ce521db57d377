"""The two random forests, with scikit-learn's interface."""

import warnings
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, NDArray

from kernelgate.forest import parameters, tables
from kernelgate.forest.conventions import Estimator, NotFittedError, sklearn_class
from kernelgate.forest.growing import grow, tree_keys
from kernelgate.forest.prediction import Predictor
from kernelgate.forest.training_set import TrainingSet
from kernelgate.forest.trees import Tree, saved_trees, trees_from
from kernelgate.forest.variants import FOREST
from kernelgate.runtime import default_queue

PICKLE_FORMAT = 1
# A pickle names its class's module, and must load wherever the class is defined in a later release.
_PUBLIC_MODULE = "kernelgate.forest"

RandomState = int | np.random.RandomState | np.random.Generator | None


class _Forest(Estimator):
    device: str | None
    variant: str
    trees_: tuple[Tree, ...]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    _predictors: dict[cl.CommandQueue, Predictor]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the decrease in impurity, as a mean over the trees that split."""
        self._require_fitted()
        shares = np.zeros(self.n_features_in_)
        for tree in self.trees_:
            shares += tree._importances(self.n_features_in_)
        return shares / (shares.sum() or 1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trees_")

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and arrays, so that a pickle names none of our classes but the estimator's."""
        state = {name: value for name, value in vars(self).items() if name != "_predictors"}
        if "trees_" in state:
            state["trees_"] = saved_trees(self.trees_)
        return {"format": PICKLE_FORMAT, "attributes": state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != PICKLE_FORMAT:
            raise ValueError(
                f"this forest was saved in format {state['format']}: upgrade kernelgate to load it"
            )
        vars(self).update(state["attributes"])
        if "trees_" in state["attributes"]:
            self.trees_, self._predictors = trees_from(state["attributes"]["trees_"]), {}

    def _keep(self, params: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in params.items() if value is not self})

    def _fit(self, given: Any, table: NDArray[Any], labels: NDArray[Any], classes: int) -> None:
        """Changes nothing unless it succeeds."""
        params = vars(self)
        problem = parameters.problem_of(params, len(table), table.shape[1], classes)
        FOREST.check(self.variant)
        trees, queue = parameters.tree_count(params), self._queue()
        keys = tree_keys(parameters.seed_of(params), trees)
        self.trees_ = grow(TrainingSet(queue, problem, table, labels, self.variant), keys)
        self._predictors, self.n_features_in_ = {}, problem.columns
        params.pop("feature_names_in_", None)
        if (names := tables.column_names(given)) is not None:
            self.feature_names_in_ = names

    def _mean_leaves(self, given: Any) -> NDArray[np.float64]:
        self._require_fitted()
        self._require_same_names(tables.column_names(given))
        table = tables.checked_table(given)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        queue = self._queue()
        if queue not in self._predictors:
            self._predictors[queue] = Predictor(queue, self.trees_)
        return self._predictors[queue].mean_leaves(table)

    def _queue(self) -> cl.CommandQueue:
        if not isinstance(self.device, str | None):
            raise ValueError(f"device must be None, or text such as 'cpu', 'gpu' or '0', not {self.device!r}")
        return default_queue(self.device)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error = sklearn_class("NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet: call fit first")

    def _require_same_names(self, names: NDArray[np.object_] | None) -> None:
        fitted = getattr(self, "feature_names_in_", None)
        if fitted is None or names is None:
            if fitted is not None:
                message = "X does not have valid feature names, so its columns are taken in the order of fit"
                warnings.warn(message, stacklevel=4)
        elif not np.array_equal(names, fitted):
            unseen, missing = sorted({*names} - {*fitted}), sorted({*fitted} - {*names})
            causes = [
                f"{what}: {each[:5]}" for what, each in (("unseen", unseen), ("missing", missing)) if each
            ]
            cause = "; ".join(causes) or "they must be in the same order"
            raise ValueError(f"The feature names should match those that were passed during fit: {cause}")


class RandomForestClassifier(_Forest):
    """A forest of classification trees, grown on an OpenCL device. docs/forest.md has the parameters."""

    __module__ = _PUBLIC_MODULE
    _estimator_type = "classifier"
    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: str | float | None = "sqrt",
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        random_state: RandomState = None,
        n_bins: int | None = None,
        variant: str = "auto",
        device: str | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table = tables.checked_table(X)
        labels = tables.class_labels(tables.checked_labels(y, len(table)))
        classes, _ = np.unique(labels, return_counts=True)  # Without counts it hashes, which is slower.
        self._fit(X, table, np.searchsorted(classes, labels), len(classes))
        self.classes_, self.n_classes_ = classes, len(classes)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """[row, class], in the order of `classes_`."""
        shares = self._mean_leaves(X)
        shares /= shares.sum(axis=1, keepdims=True)  # Fixed point rounds each share down.
        return shares

    def predict_log_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class, and on a tie the first."""
        likeliest = self._mean_leaves(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy."""
        predicted = self.predict(X)
        labels = tables.class_labels(tables.checked_labels(y, len(predicted)))
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(f"y has labels such as {labels[0]!r}, but fit had ones such as {predicted[0]!r}")
        weights = tables.checked_weights(sample_weight, len(labels))
        return float(np.average(predicted == labels, weights=weights))


class RandomForestRegressor(_Forest):
    """A forest of regression trees, grown on an OpenCL device. docs/forest.md has the parameters."""

    __module__ = _PUBLIC_MODULE
    _estimator_type = "regressor"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: str | float | None = 1.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        random_state: RandomState = None,
        n_bins: int | None = None,
        variant: str = "auto",
        device: str | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table = tables.checked_table(X)
        self._fit(X, table, tables.real_labels(tables.checked_labels(y, len(table))), classes=0)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._mean_leaves(X)[:, 0]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R². For constant labels it is 1 if they are predicted exactly, and else 0."""
        predicted = self.predict(X)
        labels = tables.real_labels(tables.checked_labels(y, len(predicted)))
        weights = tables.checked_weights(sample_weight, len(labels))
        _, bits = np.frexp(max(np.abs(labels).max(), np.abs(predicted).max()))
        labels, predicted = np.ldexp(labels, -bits), np.ldexp(predicted, -bits)  # So that squares fit.
        error = weights @ (labels - predicted) ** 2
        spread = weights @ (labels - labels[0] - np.average(labels - labels[0], weights=weights)) ** 2
        return float(1 - error / spread if spread else not error)
