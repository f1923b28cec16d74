"""The distributions against SciPy's, with fixed seeds, and their parameters."""

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal

SAMPLES = 50_000
#: The least p-value. A true distribution fails one of the tests here for one seed in a hundred.
UNLIKELY = 1e-4

#: Our name and parameters, then SciPy's.
CONTINUOUS = [
    ("uniform", (-2, 5), "uniform", (-2, 7)),
    ("normal", (3, 2), "norm", (3, 2)),
    ("lognormal", (0, 0.5), "lognorm", (0.5,)),
    ("exponential", (4,), "expon", (0, 4)),
    ("laplace", (1, 2), "laplace", (1, 2)),
    ("logistic", (1, 2), "logistic", (1, 2)),
    ("gumbel", (1, 2), "gumbel_r", (1, 2)),
    ("rayleigh", (3,), "rayleigh", (0, 3)),
    ("weibull", (1.5,), "weibull_min", (1.5,)),
    ("pareto", (3,), "lomax", (3,)),
    ("power", (2.5,), "powerlaw", (2.5,)),
    ("triangular", (-1, 0, 3), "triang", (0.25, -1, 4)),
    ("standard_cauchy", (), "cauchy", ()),
    ("standard_gamma", (0.2,), "gamma", (0.2,)),
    ("gamma", (1, 2), "gamma", (1, 0, 2)),
    ("gamma", (1e7, 1), "gamma", (1e7,)),
    ("chisquare", (3,), "chi2", (3,)),
    ("standard_t", (1.5,), "t", (1.5,)),
    ("beta", (0.3, 0.6), "beta", (0.3, 0.6)),
    ("beta", (200, 5), "beta", (200, 5)),
    ("f", (5, 9), "f", (5, 9)),
]
DISCRETE = [
    ("integers", (-3, 40), "randint", (-3, 40)),
    ("geometric", (0.2,), "geom", (0.2,)),
    ("negative_binomial", (3.5, 0.1), "nbinom", (3.5, 0.1)),
    *(("poisson", (mean,), "poisson", (mean,)) for mean in (0.01, 9.9, 10, 77.7, 2**30)),
    *(
        ("binomial", given, "binom", given)
        for given in [
            (1, 0.3),
            (19, 0.5),
            (20, 0.5),
            (400, 0.9),
            (2**40, 2**-10),
            (10**9, 1 - 3e-9),
        ]
    ),
]


@pytest.mark.desktop
@pytest.mark.parametrize(("name", "given", "theirs", "shapes"), CONTINUOUS)
def test_continuous_distributions(device, name, given, theirs, shapes):
    from scipy import stats

    drawn = getattr(wt.random.default_rng(1), name)(*given, size=SAMPLES)
    assert (drawn.shape, drawn.dtype) == ((SAMPLES,), np.float32)
    cdf = getattr(stats, theirs)(*shapes).cdf
    assert stats.kstest(drawn.numpy().astype(np.float64), cdf).pvalue > UNLIKELY


@pytest.mark.desktop
@pytest.mark.parametrize(("name", "given", "theirs", "shapes"), DISCRETE)
def test_discrete_distributions(device, name, given, theirs, shapes):
    from scipy import stats

    drawn = getattr(wt.random.default_rng(2), name)(*given, size=SAMPLES)
    assert (drawn.shape, drawn.dtype) == ((SAMPLES,), np.int64)
    law, values = getattr(stats, theirs)(*shapes), drawn.numpy()
    assert law.support()[0] <= values.min() and values.max() <= law.support()[1]
    ends = np.unique(law.ppf([0.001, *np.linspace(0.02, 0.98, 49), 0.995]))
    ends = ends[law.sf(ends) * SAMPLES > 1]
    observed = np.bincount(np.searchsorted(ends, values), minlength=len(ends) + 1)
    expected = np.diff(law.cdf(ends), prepend=0, append=1) * SAMPLES
    assert stats.chisquare(observed, expected).pvalue > UNLIKELY


def assert_moments(drawn, mean, cov):
    """Within about five standard errors."""
    values, spread = drawn.numpy().astype(np.float64), np.sqrt(np.diag(cov))
    error = 5 / np.sqrt(len(values))
    assert (abs(values.mean(0) - mean) <= error * spread).all()
    assert (abs(np.cov(values.T) - cov) <= 2 * error * np.outer(spread, spread)).all()


@pytest.mark.parametrize("method", ["svd", "cholesky"])
def test_multivariate_normal(device, method):
    mean, cov = [1, -2, 0], [[2, 1.2, 0], [1.2, 1, -0.3], [0, -0.3, 4]]
    drawn = wt.random.default_rng(3).multivariate_normal(mean, cov, SAMPLES, method=method)
    assert drawn.dtype == np.float32
    assert_moments(drawn, mean, cov)


def test_a_covariance_may_be_singular_but_not_indefinite(device):
    rng = wt.random.default_rng(4)
    cov = np.float32([[0.1, 0.3], [0.3, 0.9]])
    x, y = rng.multivariate_normal([0, 0], cov, (2, 9), "raise").numpy().T
    np.testing.assert_allclose(y, 3 * x, atol=2e-3)
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        assert rng.multivariate_normal([0, 0], [[1, 2], [2, 1]]).shape == (2,)


def test_multinomial(device):
    p = np.array([0.1, 0, 0.25, 0.05, 0.6])
    drawn = wt.random.default_rng(5).multinomial(60, p, SAMPLES)
    assert (drawn.numpy().sum(1) == 60).all()
    assert_moments(drawn, 60 * p, 60 * (np.diag(p) - np.outer(p, p)))
    certain = wt.random.default_rng(5).multinomial([[3], [4]], [[1, 0], [0, 0]])
    assert_equal(certain, np.int64([[[3, 0], [0, 3]], [[4, 0], [0, 4]]]))


def test_dirichlet(device):
    alpha, rng = np.float32([0.5, 2, 4]), wt.random.default_rng(6)
    p = alpha / 6.5
    assert_moments(rng.dirichlet(alpha, SAMPLES), p, (np.diag(p) - np.outer(p, p)) / 7.5)
    np.testing.assert_allclose(rng.dirichlet([1e-4] * 3, SAMPLES).numpy().sum(1), 1, 1e-6)


def test_parameters_at_their_limits(device):
    rng = wt.random.default_rng(7)
    assert_equal(rng.normal(3, 0, 9), np.full(9, 3, np.float32))
    assert_equal(rng.gamma(0, 1, 9), np.zeros(9, np.float32))
    assert_equal(rng.poisson(0, 9), np.zeros(9, np.int64))
    assert_equal(rng.geometric(1, 9), np.ones(9, np.int64))
    assert_equal(rng.binomial([0, 5, 5, 2**60 + 1], [0.5, 0, 1, 1]), np.int64([0, 0, 5, 2**60 + 1]))
    assert np.isnan(rng.gamma(np.nan, 1, 9).numpy()).all()
    assert np.isposinf(rng.gamma(np.inf, 1, 9).numpy()).all()
    assert abs(rng.beta(1e-3, 1e-3, 9000).numpy().mean() - 0.5) < 0.03
    assert rng.uniform(1e6, 1e6 + 1, 9000).numpy().max() < 1e6 + 1


def test_parameters_broadcast_and_stay_on_the_device(gpu):
    rng, scale = wt.random.default_rng(8), wt.asarray([1.0, 2.0, 3.0]) * 2
    with wt.profile() as p:
        drawn = rng.normal([[0], [100]], scale)
        others = [rng.poisson(scale), rng.binomial(9, 1 / scale), rng.uniform(0, scale, (2, 3))]
        wt.synchronize(drawn, others)
    assert not [transfer for transfer in p.transfers if transfer.direction == "download"]
    standard = wt.random.default_rng(8).standard_normal((2, 3)).numpy()
    assert_equal(drawn, np.float32([[0], [100]]) + np.float32([2, 4, 6]) * standard)


def test_results_follow_their_parameters(gpu):
    rng = wt.random.default_rng(9)
    assert rng.normal().device == gpu
    assert rng.normal(wt.zeros(2, device="cpu"), [1, 2]).device == "cpu"
    assert rng.normal(np.float64(1)).dtype == rng.normal(wt.zeros(2, wt.float16)).dtype == "float32"
    assert rng.normal(wt.zeros(2, wt.float64, device="cpu")).dtype == np.float64


def test_out(device):
    out = wt.zeros((2, 3))
    wt.random.default_rng(10).random(out=out[1])
    expected = wt.random.default_rng(10).random(3).numpy()
    assert_equal(out, np.stack([0 * expected, expected]))


def test_a_computed_parameter_is_checked_by_the_time_of_the_read(device):
    with pytest.raises(ValueError, match="lam < 0"):
        wt.random.default_rng(11).poisson(wt.ones(3) - 2).numpy()


@pytest.mark.parametrize(
    ("error", "name", "args"),
    [
        (ValueError, "random", (-1,)),
        (TypeError, "random", (2.0,)),
        (TypeError, "random", (2, "int32")),
        (ValueError, "normal", (0, -1)),
        (ValueError, "normal", ([1, 2, 3], 1, 2)),
        (ValueError, "normal", ([1, 2, 3], [1, 2])),
        (TypeError, "normal", (1j,)),
        (ValueError, "uniform", (2, 1)),
        (OverflowError, "uniform", (0, np.inf)),
        (ValueError, "gamma", ([1, -1],)),
        (ValueError, "beta", (0, 1)),
        (ValueError, "triangular", (0, 2, 1)),
        (ValueError, "poisson", (np.nan,)),
        (ValueError, "poisson", (1e19,)),
        (ValueError, "binomial", (-1, 0.5)),
        (ValueError, "binomial", (3, 1.5)),
        (ValueError, "geometric", (0,)),
        (ValueError, "multinomial", (3, [0.8, 0.8, 0])),
        (ValueError, "dirichlet", ([[1, 2]],)),
        (ValueError, "multivariate_normal", ([0, 0], [[1]])),
        (ValueError, "multivariate_normal", ([0, 0], [[1, 2], [2, 1]], None, "raise")),
    ],
)
def test_mistakes_raise_what_numpy_raises(error, name, args):
    for xp in (np, wt):
        with pytest.raises(error):
            getattr(xp.random.default_rng(0), name)(*args)


@pytest.mark.parametrize(("error", "seed"), [(ValueError, -1), (TypeError, 1.5)])
def test_bad_seeds(error, seed):
    for xp in (np, wt):
        with pytest.raises(error):
            xp.random.default_rng(seed)
