"""Each estimator, fitted on the GPU in float32, against itself on NumPy in float64."""

import warnings

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close, assert_equal

pytestmark = pytest.mark.desktop

#: The fallbacks that are expected, since matrices are factorised by LAPACK.
FACTORISATIONS = ("svd", "eigh", "qr", "solve")


@pytest.fixture
def data():
    """Three clusters of features, their labels, and a noisy linear function of the features."""
    rng = np.random.default_rng(0)
    labels = np.arange(60, dtype=np.int64) % 3
    features = (rng.normal(size=(3, 4))[labels] + rng.normal(size=(60, 4))).astype(np.float32)
    targets = (features @ [1, -2, 0.5, 3] + rng.normal(size=60)).astype(np.float32)
    return features, labels, targets


def both(estimator, method, features, targets=None):
    """What a method of the fitted estimator returns, on the GPU and on NumPy."""
    import sklearn

    given = [features] if targets is None else [features, targets]
    wide = [each.astype(np.float64) if each.dtype.kind == "f" else each for each in given]
    expected = getattr(sklearn.clone(estimator).fit(*wide), method)(wide[0])
    arrays = [wt.asarray(each) for each in given]
    with sklearn.config_context(array_api_dispatch=True), wt.profile() as p:
        warnings.simplefilter("ignore", wt.FallbackWarning)
        result = getattr(estimator.fit(*arrays), method)(arrays[0])
        wt.synchronize(result)
    assert result.device == wt.info().device
    assert p.dispatches
    assert [each for each in p.fallbacks if not each.op.endswith(FACTORISATIONS)] == []
    return result, expected


def test_standard_scaler(data):
    from sklearn.preprocessing import StandardScaler

    assert_close(*both(StandardScaler(), "transform", data[0]))


@pytest.mark.parametrize("solver", ["full", "covariance_eigh"])
def test_pca(data, solver):
    from sklearn.decomposition import PCA

    assert_close(*both(PCA(2, svd_solver=solver), "transform", data[0]), tolerance=1e-4)


def test_linear_discriminant_analysis(data):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    assert_close(*both(LinearDiscriminantAnalysis(), "predict_proba", *data[:2]), tolerance=1e-4)
    assert_equal(*both(LinearDiscriminantAnalysis(), "predict", *data[:2]))


def test_ridge(data):
    from sklearn.linear_model import Ridge

    assert_close(*both(Ridge(solver="svd"), "predict", data[0], data[2]), tolerance=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression(data, classes):
    from sklearn.linear_model import LogisticRegression

    # The two searches stop at different points within the solver's own tolerance.
    result = both(LogisticRegression(tol=1e-5), "predict_proba", data[0], data[1] % classes)
    assert_close(*result, tolerance=2e-3)
