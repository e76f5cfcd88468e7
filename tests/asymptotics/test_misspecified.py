import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from scipy import stats

import symbayes as sb

x, m, v, a, b = sp.symbols("x m v a b")
POISSON = sb.Model(sb.Poisson(x, rate=m), sb.Flat(m))
NORMAL = sb.Model(sb.Normal(x, mean=m, variance=v), sb.Flat(m), sb.Flat(v))


@pytest.mark.parametrize(
    "found",
    [
        lambda: POISSON.misspecification(sb.NegativeBinomial(x, successes=1, p=sp.Rational(1, 3))),
        lambda: POISSON.observe(sb.Summary(n=3, mean=2, sample_sd=3)).misspecification(),
        lambda: POISSON.observe([0, 5], weights=[3, 2]).misspecification(),
    ],
)
def test_counts_of_mean_2_and_variance_6(found):
    wrong = found()
    assert (wrong.best[m], 2 * wrong.J[0], 2 * wrong.K[0], wrong.sandwich[0], wrong.penalty) == (
        2,
        1,
        3,
        6,
        3,
    )


def test_a_right_model_has_the_penalty_of_aic():
    right = NORMAL.misspecification(sb.Normal(x, mean=a, variance=b))
    assert right.J == right.K == sp.diag(1 / b, 1 / (2 * b**2))
    assert right.penalty == 2


def test_the_penalty_of_a_normal_is_set_by_the_kurtosis():
    assert NORMAL.misspecification(sb.Laplace(x, location=a, scale=b)).penalty == sp.Rational(1 + 6, 2)
    data = np.random.default_rng(0).standard_t(5, 100)
    model, kurtosis = NORMAL.observe(data), stats.kurtosis(data, fisher=False)
    assert float(model.tic() - model.aic()) == pytest.approx(kurtosis - 3)


def test_a_regression_has_the_robust_covariance():
    i, y, u = sp.Symbol("i", integer=True), sp.IndexedBase("y"), sp.IndexedBase("u")
    rng = np.random.default_rng(0)
    covariate = rng.normal(size=200)
    counts = rng.negative_binomial(2, 1 / (1 + np.exp(covariate)))
    model = sb.Model(sb.Poisson(y[i], rate=sp.exp(a + b * u[i])), sb.Flat(a), sb.Flat(b))
    found = model.observe(y=counts, u=covariate).misspecification()
    peer = sm.Poisson(counts, sm.add_constant(covariate)).fit(cov_type="HC0", disp=0)
    np.testing.assert_allclose(np.array(found.sandwich, float) / 200, peer.cov_params(), rtol=1e-7)


def test_a_truth_with_no_mean():
    with pytest.raises(sb.IrregularModelError, match="no finite mean"):
        NORMAL.misspecification(sb.Cauchy(x, location=0, scale=1))
