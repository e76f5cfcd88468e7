from itertools import combinations

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, y, t, m, v, b = sp.symbols("x y t m v b")
COUNTS = [2, 0, 3, 1]
POISSON = sb.Model(sb.Poisson(x, rate=t), sb.Gamma(t, shape=2, rate=1))
GEOMETRIC = sb.Model(sb.Geometric(y, p=t, start=0), sb.Flat(t))
SCALE = sb.Density(1 / v, (v, 0, sp.oo))
SHIFTED = sb.Model(sb.Normal(x, mean=m, variance=v), sb.Flat(m), SCALE)
CENTRED = sb.Model(sb.Normal(x, mean=0, variance=v), SCALE)


def coin(prior):
    return sb.Model(sb.Binomial(x, trials=10, p=t), prior).observe(7)


def test_points_and_intervals():
    fair, low, high = (
        sb.PointMass(t, 0.5),
        sb.Uniform(t, lower=0, upper=0.5),
        sb.Uniform(t, lower=0.5, upper=1),
    )
    assert float(sb.bayes_factor(coin(sb.PointMass(t, 0.7)), coin(fair))) == pytest.approx(2.2769316864)
    assert sb.bayes_factor(coin(high), coin(low)) == sp.Rational(227, 29)
    assert sb.bayes_factor(coin(sb.Flat(t)), coin(fair)) == sp.Rational(128, 165)
    assert sb.bayes_factor(coin(high), coin(fair)) == sp.Rational(227, 165)
    assert sb.bayes_factor(coin(sb.PointMass(t, 0)), coin(fair)) == 0
    assert sb.explain(sb.bayes_factor, coin(high), coin(fair)).verify()


def test_lindleys_paradox():
    def models(**size):
        priors = sb.Normal(m, mean=0, variance=b), sb.PointMass(m, 0)
        return [sb.Model(sb.Normal(x, mean=m, sd=1), prior, **size) for prior in priors]

    factor = sb.bayes_factor(*models(n=1))
    values = [float(factor.subs({x: 3, b: spread})) for spread in (1, 100, 10**4, 10**8)]
    assert values == pytest.approx([6.708842347996, 8.566723060369, 0.8997213825839, 0.009001712679967])
    assert sp.limit(factor, b, sp.oo) == sp.limit(sb.bayes_factor(*models()), b, sp.oo) == 0
    observed = [model.subs(b=2) if k == 0 else model for k, model in enumerate(models())]
    assert float(
        1 / sb.bayes_factor(*(each.observe([0.5, 1.5, -0.5, 1.5]) for each in observed))
    ) == pytest.approx(3 / np.e)


def test_different_likelihoods_keep_their_constants():
    assert sb.bayes_factor(POISSON.observe(COUNTS), GEOMETRIC.observe(COUNTS)) == sp.Rational("2.483712")


def test_the_same_data_in_another_form():
    twice, first = [*COUNTS, 1], POISSON.observe([*COUNTS, 1])
    expected = sb.bayes_factor(first, GEOMETRIC.observe(twice))
    for other in (
        GEOMETRIC.observe(twice[::-1]),
        GEOMETRIC.observe(COUNTS, weights=[1, 1, 1, 2]),
        GEOMETRIC.observe(sb.Summary(n=5, sum=7)),
    ):
        assert sb.bayes_factor(first, other) == expected
    split = sb.Model([sb.Poisson(x, rate=t), sb.Poisson(y, rate=t)], sb.Gamma(t, shape=2, rate=1))
    assert sb.bayes_factor(first, split.observe(x=twice[:2], y=twice[2:])) == 1


@pytest.mark.parametrize(
    "other",
    [
        GEOMETRIC,
        GEOMETRIC.observe([2, 1, 2, 1]),
        GEOMETRIC.observe(COUNTS, weights=[1, 1, 1, 2]),
        GEOMETRIC.observe(COUNTS).observe(y > 2),
        GEOMETRIC.observe(sb.Summary(n=4, sum=7)),
    ],
)
def test_different_data_are_refused(other):
    with pytest.raises(sb.DataError, match="different data"):
        sb.bayes_factor(POISSON.observe(COUNTS), other)


def test_a_mass_is_not_compared_with_a_density():
    normal = sb.Model(sb.Normal(x, mean=m, sd=1), sb.Normal(m, mean=0, sd=1))
    with pytest.raises(sb.ModelError, match="measure the data differently"):
        sb.bayes_factor(POISSON.observe(COUNTS), normal.observe(COUNTS))


def log_masses(data, power=1):
    """The integrals of likelihood**power under the two improper priors, by hand."""
    data = np.asarray(data, float)
    half, spread = power * len(data) / 2, power * ((data - data.mean()) ** 2).sum()
    shifted = special.gammaln(half - 0.5) - (half - 0.5) * np.log(np.pi * spread) - np.log(2 * half) / 2
    return shifted - special.gammaln(half) + half * np.log(np.pi * power * (data**2).sum())


def test_repairs_for_improper_priors():
    data = [1, 2, 4, 4, 7]
    models = SHIFTED.observe(data), CENTRED.observe(data)
    with pytest.raises(sb.ImproperError, match=r"fractional.*intrinsic"):
        sb.bayes_factor(*models)
    with pytest.raises(sb.ImproperError, match="too small"):
        sb.bayes_factor(*models, fraction=0.2)
    fractional = log_masses(data) - log_masses(data, 0.4)
    assert float(sb.log_bayes_factor(*models, fraction=0.4)) == pytest.approx(fractional)
    general = sb.log_bayes_factor(*models, fraction=b)
    assert float(general.subs(b, 0.4)) == pytest.approx(fractional) and general.subs(b, 0.1) is sp.nan
    training = [np.exp(-log_masses(pair)) for pair in combinations(data, 2) if pair[0] != pair[1]]
    for name, average in (("arithmetic", np.mean), ("geometric", stats.gmean), ("median", np.median)):
        expected = np.exp(log_masses(data)) * average(training)
        assert float(sb.bayes_factor(*models, intrinsic=name)) == pytest.approx(expected)


def test_large_samples_stay_in_logs():
    data = np.random.default_rng(0).normal(1, 1, 100_000)
    points = [sb.Model(sb.Normal(x, mean=m, sd=1), sb.PointMass(m, k)).observe(data) for k in (1, 0)]
    assert float(sb.log_bayes_factor(*points)) == pytest.approx((data - 0.5).sum(), rel=1e-12)
    assert float(sb.compare(dict(enumerate(points))).probabilities[0]) == 1


@pytest.mark.parametrize(
    ("factor", "version", "words"),
    [
        (3.1, "log10", "poor"),
        (3.1, "ratio", "positive"),
        (200, "log10", "decisive"),
        (0.2, "log10", "substantial evidence for m0"),
    ],
)
def test_verbal_scales(factor, version, words):
    assert sb.jeffreys_scale(factor, version).startswith(words) and version in sb.jeffreys_scale(
        factor, version
    )
