import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

x, a, b, s, t = sp.symbols("x a b s t")
AT = {a: 1.5, b: 2.5, s: 0.75, t: 2}


@pytest.mark.parametrize(
    ("p", "q", "first", "second"),
    [
        (sb.Normal(x, mean=a, sd=s), sb.Normal(x, mean=b, sd=t), stats.norm(1.5, 0.75), stats.norm(2.5, 2)),
        (
            sb.Gamma(x, shape=a, rate=s),
            sb.Gamma("z", shape=b, rate=t),
            stats.gamma(1.5, 0, 4 / 3),
            stats.gamma(2.5, 0, 0.5),
        ),
        (sb.Beta(x, alpha=a, beta=b), sb.Exponential(x, rate=t), stats.beta(1.5, 2.5), stats.expon(0, 0.5)),
        (sb.Normal(x, mean=0, sd=1), sb.Cauchy(x, location=0, scale=1), stats.norm(), stats.cauchy()),
        (
            sb.Laplace(x, location=a, scale=1),
            sb.Laplace(x, location=b, scale=1),
            stats.laplace(1.5),
            stats.laplace(2.5),
        ),
        (
            sb.Uniform(x, lower=0, upper=a),
            sb.Uniform(x, lower=0, upper=b),
            stats.uniform(0, 1.5),
            stats.uniform(0, 2.5),
        ),
    ],
)
def test_matches_quadrature(p, q, first, second):
    ends = first.interval(1 - 1e-14)
    expected = integrate.quad(lambda v: first.pdf(v) * (first.logpdf(v) - second.logpdf(v)), *ends, limit=200)
    assert float(sb.kl_divergence(p, q).subs(AT)) == pytest.approx(expected[0], rel=1e-6)


def test_the_direction_matters():
    coin = sb.Bernoulli(x, p=a)
    assert float(sb.odds_decay_rate(coin, {a: 0.5}, {"a": 0.7})) == pytest.approx(0.08717669357239)
    assert float(sb.kl_divergence(coin.subs(a=0.7), coin.subs(a=0.5))) == pytest.approx(0.08228287850505)


def test_the_odds_fall_at_that_rate():
    model = sb.Model(sb.Bernoulli(x, p=a), sb.Finite(a, {0.5: 0.5, 0.7: 0.5}))
    posterior = model.observe(sb.Summary(n=200, sum=100)).posterior()
    rate = float(sb.odds_decay_rate(sb.Bernoulli(x, p=a), {a: 0.5}, {a: 0.7}))
    assert float(posterior.probability(a > 0.6)) == pytest.approx(1 / (1 + np.exp(200 * rate)))


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [
        (sb.Normal(x, mean=0, sd=1), sb.Exponential(x, rate=1), sp.oo),
        (sb.Cauchy(x, location=0, scale=1), sb.Normal(x, mean=0, sd=1), sp.oo),
        (sb.Poisson(x, rate=1), sb.Binomial(x, trials=3, p=0.5), sp.oo),
        (sb.Poisson(x, rate=1), sb.Poisson(x, rate=0), sp.oo),
        (sb.Poisson(x, rate=0), sb.Poisson(x, rate=2), 2),
        (sb.Bernoulli(x, p=0), sb.Bernoulli(x, p=0.5), sp.log(2)),
        (sb.Finite(x, {0: 0.5, 3: 0.5}), sb.Finite(x, {0: 0.25, 3: 0.5, 7: 0.25}), sp.log(2) / 2),
        (sb.Gamma(x, shape=a, rate=b), sb.Gamma(x, shape=a, rate=b), 0),
    ],
)
def test_edges(p, q, expected):
    assert sb.kl_divergence(p, q) == expected


def test_refusals():
    with pytest.raises(sb.ModelError, match="both discrete"):
        sb.kl_divergence(sb.Poisson(x, rate=1), sb.Normal(x, mean=0, sd=1))
    with pytest.raises(sb.ImproperError):
        sb.kl_divergence(sb.Flat(x), sb.Normal(x, mean=0, sd=1))


def test_its_derivation_holds():
    assert sb.explain(sb.kl_divergence, sb.Normal(x, mean=a, sd=s), sb.Normal(x, mean=b, sd=t)).verify()
