"""The fast forms of generalised least squares, against dense matrices."""

import numpy as np
import pytest

from kernelgate.analysis.fitting import Fit, Jump, Ramp, Season
from kernelgate.analysis.noise_models import NoiseModel, Precision

COUNT = 30
WHITE = 2 * np.eye(COUNT) - np.eye(COUNT, k=1) - np.eye(COUNT, k=-1)
each_model = pytest.mark.parametrize("model", [NoiseModel(), NoiseModel(0.3), NoiseModel(2, 0.25)])


def dense_precision(model):
    return np.linalg.inv(WHITE + model.wander * WHITE @ np.linalg.inv(model.pull * np.eye(COUNT) + WHITE))


@each_model
def test_the_precision_is_the_covariances_inverse(model):
    precision, dense, knots = Precision(model, COUNT), dense_precision(model), np.array([0, 1, 7, 29, 30])
    starts = 1.0 * (np.arange(COUNT) < knots[:, None])
    np.testing.assert_allclose(precision.times(np.eye(COUNT)), dense, atol=1e-9)
    np.testing.assert_allclose(precision.diagonal, dense.diagonal())
    np.testing.assert_allclose(precision.between_knots(knots), starts @ dense @ starts.T, atol=1e-7)


@each_model
def test_sizes_are_those_of_least_squares_after_terms_come_and_go(model):
    differences = np.random.default_rng(0).normal(size=COUNT)
    fit = Fit(differences, 1, model, [Jump(4), Ramp(2, 20), Jump(11), Season(1, 2)])
    fit.remove(Jump(4))
    columns, dense = np.array([term.column(COUNT) for term in fit.terms]), dense_precision(model)
    np.testing.assert_allclose(
        fit.sizes, np.linalg.solve(columns @ dense @ columns.T, columns @ dense @ differences)
    )
