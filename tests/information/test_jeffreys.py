import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import special

import symbayes as sb

x, p, t, m, s, a, b = sp.symbols("x p t m s a b")
i, y, u = sp.Symbol("i", integer=True), sp.IndexedBase("y"), sp.IndexedBase("u")
HALF = sp.S.Half


def test_the_stopping_rule_changes_the_posterior():
    fixed, stopped = sb.Binomial(x, trials=10, p=p), sb.NegativeBinomial(x, successes=7, p=p)
    assert sb.jeffreys_prior(fixed, p) == sb.Beta(p, alpha=HALF, beta=HALF)
    assert sb.jeffreys_prior(stopped, p).is_proper is False
    for likelihood, seen, alpha in ((fixed, 7, 7.5), (stopped, 3, 7)):
        posterior = sb.Model(likelihood, sb.jeffreys_prior(likelihood, p)).observe(seen).posterior()
        assert posterior == sb.Beta(p, alpha=alpha, beta=3.5)


def test_log_odds():
    prior = sb.jeffreys_prior(sb.Binomial(x, trials=8, p=1 / (1 + sp.exp(-t))), t)
    assert prior.pdf(1) == pytest.approx(1 / (2 * np.pi * np.cosh(0.5)))


def test_both_normal_parameters():
    normal = sb.Normal(x, mean=m, sd=s)
    assert sb.jeffreys_prior(normal, m, s).expr == s**-2
    assert sb.jeffreys_prior(normal, m, s**2).expr == s**-3
    assert sb.jeffreys_prior(normal, m, s, independent=True).expr == 1 / s
    prior = sb.jeffreys_prior(normal, m, s**2, independent=True)
    assert prior.expr == s**-2
    assert sb.Model(normal, prior).observe([1, 2, 4, 5]).posterior(m).parameters["df"] == 3


@pytest.mark.parametrize("family", [sb.Cauchy, sb.Gumbel, sb.Laplace, sb.Logistic])
def test_location_and_scale(family):
    likelihood = family(x, location=m, scale=s)
    assert [sb.jeffreys_prior(likelihood, *each).expr for each in ([m], [s], [m, s])] == [1, 1 / s, s**-2]


def test_shapes():
    gamma = sb.jeffreys_prior(sb.Gamma(x, shape=a, rate=b), a, b)
    assert gamma.pdf({a: 3, b: 2}) == pytest.approx(np.sqrt(3 * special.polygamma(1, 3) - 1) / 2)
    assert sb.jeffreys_prior(sb.Weibull(x, shape=a, scale=b), a, b).expr == 1 / b


@pytest.mark.parametrize(
    "likelihood",
    [
        sb.Beta(x, alpha=a, beta=b),
        sb.VonMises(x, direction=a, concentration=b),
        sb.Lomax(x, shape=a, scale=b),
    ],
)
def test_a_slow_divergence_is_found(likelihood):
    assert pickle.loads(pickle.dumps(sb.jeffreys_prior(likelihood, a, b))).is_proper is False


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda v: sb.Poisson(x, rate=v),
        lambda v: sb.Gamma(x, shape=v, rate=2),
        lambda v: sb.Weibull(x, shape=v, scale=2),
        lambda v: sb.Bernoulli(x, p=v / (1 + v)),
    ],
)
@pytest.mark.parametrize("old", [sp.exp(t), 1 / t, t**3])
def test_deriving_in_new_coordinates_is_transforming(likelihood, old):
    before, after = sb.jeffreys_prior(likelihood(a), a), sb.jeffreys_prior(likelihood(old), t)
    ratios = [
        after.pdf(at) / (before.pdf(float(old.subs(t, at))) * abs(float(old.diff(t).subs(t, at))))
        for at in (0.4, 1.1, 2.3)
    ]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-9)


def test_typed_likelihoods_give_their_ranges():
    cauchy = sb.Density(1 / (sp.pi * s * (1 + (x / s) ** 2)), (x, -sp.oo, sp.oo))
    assert sb.jeffreys_prior(cauchy, s).support == sp.Interval(0, sp.oo)
    alleles = sb.Finite(x, {0: p**2, 1: 2 * p * (1 - p), 2: (1 - p) ** 2})
    assert sb.jeffreys_prior(alleles, p) == sb.Beta(p, alpha=HALF, beta=HALF)


@pytest.mark.parametrize(
    "likelihood",
    [sb.Normal(x, mean=a + b, sd=s), sb.Normal(y[i], mean=a * u[i] + b * (u[i] + 1) + s, sd=1)],
)
def test_a_singular_matrix_is_not_identified(likelihood):
    with pytest.raises(sb.ModelError, match="not identified"):
        sb.jeffreys_prior(likelihood, a, b, s)
