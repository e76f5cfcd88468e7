import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

import symbayes as sb

x, m, s, a, b, p = sp.symbols("x m s a b p")
i, y, u = sp.Symbol("i", integer=True), sp.IndexedBase("y"), sp.IndexedBase("u")
SAMPLE = np.random.default_rng(1).gamma(3, 2, 60)


def floats(estimates):
    return np.array(list(estimates.values()), float)


def flat(likelihood, *parameters):
    return sb.Model(likelihood, *map(sb.Flat, parameters))


def test_formulas():
    trials = sp.Symbol("trials")
    binomial = sb.Model(sb.Binomial(x, trials=trials, p=p), sb.Beta(p, alpha=2, beta=2), n=1)
    assert binomial.mle() == {p: x / trials}
    assert binomial.map()["p"] == (x + 1) / (trials + 2)
    assert str(flat(sb.Uniform(x, lower=0, upper=a), a).mle()[a]) == "SampleMax(x[i], (i, 1, n))"


def test_a_variance_as_the_parameter():
    best = flat(sb.Normal(x, mean=m, sd=s), m, s**2).observe([1, 2, 6]).mle()
    assert best == {m: 3, s**2: sp.Rational(14, 3)}
    assert pickle.loads(pickle.dumps(best))["s**2"] == best[s**2]


def test_least_squares():
    covariate = np.arange(60) / 10
    best = flat(sb.Normal(y[i], mean=a + b * u[i], sd=s), a, b, s).observe(y=SAMPLE, u=covariate).mle()
    (slope, level), (squares,), *_ = np.polyfit(covariate, SAMPLE, 1, full=True)
    np.testing.assert_allclose(floats(best), [level, slope, np.sqrt(squares / 60)], rtol=1e-11)


def test_boundaries():
    assert flat(sb.Binomial(x, trials=1000, p=p), p).observe(0).mle() == {p: 0}
    assert flat(sb.Pareto(x, shape=a, minimum=b), a, b).observe([2, 3, 7]).mle()[b] == 2
    model = sb.Model(sb.Normal(x, mean=m, sd=1), sb.Normal(m, mean=0, sd=1).truncate(0)).observe([-1, -2])
    assert (model.mle()[m], model.map()[m]) == (sp.Rational(-3, 2), 0)
    assert flat(sb.Normal(x, mean=m, sd=1), (m, 0, sp.oo)).observe([-1, -2]).mle() == {m: 0}


def test_a_search_stops_at_a_boundary():
    model = flat(sb.Cauchy(x, location=m, scale=s), (m, 20, sp.oo), s).observe(SAMPLE)
    assert model.mle()[m] == 20
    assert float(model.mle()[s]) == pytest.approx(stats.cauchy.fit(SAMPLE, floc=20)[1], rel=1e-4)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e6, 50), (0, 1e-6)])
@pytest.mark.parametrize(
    ("family", "peer"),
    [(sb.Cauchy, stats.cauchy), (sb.Gumbel, stats.gumbel_r), (sb.Logistic, stats.logistic)],
)
def test_searches_in_any_units(family, peer, shift, unit):
    best = flat(family(x, location=m, scale=s), m, s).observe(shift + unit * SAMPLE).mle()
    np.testing.assert_allclose((floats(best) - [shift, 0]) / unit, peer.fit(SAMPLE), rtol=1e-4)


@pytest.mark.parametrize("data", [SAMPLE, SAMPLE[1:], np.array([1, 2, 4, 9])])
def test_a_kinked_likelihood_peaks_at_a_median(data):
    model = flat(sb.Laplace(x, location=m, scale=s), m, s).observe(data)
    assert float(model.aic()) == pytest.approx(
        4 - 2 * stats.laplace(*stats.laplace.fit(data)).logpdf(data).sum()
    )


def test_gamma_from_a_summary():
    summary = sb.Summary(n=60, sum=SAMPLE.sum(), sums={sp.log(x): np.log(SAMPLE).sum()})
    shape, _, scale = stats.gamma.fit(SAMPLE, floc=0)
    np.testing.assert_allclose(
        floats(flat(sb.Gamma(x, shape=a, scale=b), a, b).observe(summary).mle()), [shape, scale]
    )


def test_censoring_and_weights():
    model = flat(sb.Weibull(x, shape=a, scale=b), a, b).observe(SAMPLE, weights=2).observe(x > 10, weights=5)

    def loss(at):
        law = stats.weibull_min(at[0], 0, at[1])
        return -2 * law.logpdf(SAMPLE).sum() - 5 * law.logsf(10)

    peer = optimize.minimize(loss, [2, 6], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    np.testing.assert_allclose(floats(model.mle()), peer.x, rtol=1e-6)
    assert float(model.bic()) == pytest.approx(2 * peer.fun + 2 * np.log(125))


def test_the_highest_of_several_maxima():
    data = np.array([-20, -19.5, 0, 30, 30.2, 30.5])
    grid = np.linspace(-30, 40, 70_001)
    expected = grid[stats.cauchy.logpdf(data[:, None], grid).sum(axis=0).argmax()]
    assert float(flat(sb.Cauchy(x, location=m, scale=1), m).observe(data).mle()[m]) == pytest.approx(
        expected, abs=1e-3
    )


def test_other_kinds_of_parameter():
    assert (
        sb.Model("x ~ Binomial(trials=k, p=0.5)", "k ~ Poisson(rate=10)").observe([3, 4, 7]).mle()["k"] == 9
    )
    shares = sp.symbols("p1:4")
    tied = sb.Model(sb.Categorical(x, p=shares), sb.Dirichlet(shares, alpha=[2, 2, 2])).observe([0, 1, 1, 2])
    np.testing.assert_allclose(floats(tied.map()), np.array([2, 3, 2]) / 7)
    assert float(tied.aic()) == pytest.approx(2 * np.log(64) + 4)
    fixed = sb.Model(sb.Normal(x, mean=m, sd=1), sb.PointMass(m, 0)).observe([1, 2])
    assert float(fixed.aic()) == pytest.approx(-2 * stats.norm.logpdf([1, 2]).sum())


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (
            flat(sb.Normal(x, mean=m, variance=s), m, s).observe([2.1] * 3),
            sb.IrregularModelError,
            "no maximum",
        ),
        (flat(sb.Gamma(x, shape=a, rate=b), a, b).observe([2, 2]), sb.IrregularModelError, "no maximum"),
        (
            flat(sb.Normal(x, mean=a + b, sd=1), a, b).observe([1, 2]),
            sb.IrregularModelError,
            "not identified",
        ),
        (flat(sb.Gamma(x, shape=a, rate=1), a), sb.NoClosedFormError, "Observe data"),
        (flat(sb.Poisson(x, rate=a), a).observe([]), sb.DataError, "no observations"),
        (flat(sb.Poisson(x, rate=a), a).observe([1, 2], weights=[0.5, 1]), sb.DataError, "frequencies"),
        (
            flat(sb.Density(sp.exp(-a * x), (x, 0, sp.oo)), (a, 0, sp.oo)).observe([1]),
            sb.ModelError,
            "mass 1",
        ),
    ],
)
def test_refusals(model, error, words):
    with pytest.raises(error, match=words):
        model.aic()
