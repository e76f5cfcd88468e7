"""Tails, quantiles, modes, credible sets, draws and SciPy counterparts, for every kind of density."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import symbayes as sb

x, y, a, b, q = sp.symbols("x y a b q")
R, oo = sp.Rational, sp.oo
LEVELS = np.array([1e-9, 0.025, 0.3, 0.5, 0.77, 0.999])


class Mixed:
    """The little of SciPy's interface that the tests need, for a mixture."""

    def __init__(self, *parts):
        for name in ("cdf", "sf", "pdf", "pmf"):
            setattr(self, name, lambda v, name=name: sum(w * getattr(part, name)(v) for w, part in parts))


def typed(expr, *limits, **options):
    return sb.Density(expr, (x, *limits), **options).normalize()


CONTINUOUS = {
    "normal": lambda: (sb.Normal(x, mean=3, sd=2), stats.norm(3, 2)),
    "lognormal": lambda: (sb.LogNormal(x, log_mean=1, log_sd=0.5), stats.lognorm(0.5, scale=np.e)),
    "gamma": lambda: (sb.Gamma(x, shape=2.5, rate=3), stats.gamma(2.5, scale=1 / 3)),
    "inverse gamma": lambda: (sb.InverseGamma(x, shape=3, scale=2), stats.invgamma(3, scale=2)),
    "weibull": lambda: (sb.Weibull(x, shape=1.5, scale=2), stats.weibull_min(1.5, scale=2)),
    "lomax": lambda: (sb.Lomax(x, shape=3, scale=2), stats.lomax(3, scale=2)),
    "pareto": lambda: (sb.Pareto(x, shape=3, minimum=2), stats.pareto(3, scale=2)),
    "beta": lambda: (sb.Beta(x, alpha=2.5, beta=4), stats.beta(2.5, 4)),
    "beta prime": lambda: (sb.BetaPrime(x, alpha=2, beta=3, scale=2), stats.betaprime(2, 3, scale=2)),
    "cauchy": lambda: (sb.Cauchy(x, location=1, scale=2), stats.cauchy(1, 2)),
    "student": lambda: (sb.StudentT(x, df=3, location=1, scale=2), stats.t(3, 1, 2)),
    "laplace": lambda: (sb.Laplace(x, location=1, scale=2), stats.laplace(1, 2)),
    "logistic": lambda: (sb.Logistic(x, location=1, scale=2), stats.logistic(1, 2)),
    "gumbel": lambda: (sb.Gumbel(x, location=1, scale=2), stats.gumbel_r(1, 2)),
    "inverse gaussian": lambda: (sb.InverseGaussian(x, mean=2, shape=3), stats.invgauss(2 / 3, scale=3)),
    "gig": lambda: (sb.GeneralizedInverseGaussian(x, p=0.5, a=2, b=2), stats.recipinvgauss(0.5, scale=0.5)),
    "von mises": lambda: (sb.VonMises(x, direction=0, concentration=2), stats.vonmises_line(2)),
    "truncated": lambda: (sb.Normal(x, mean=0, sd=1).truncate(-1, 2), stats.truncnorm(-1, 2)),
    "truncated far out": lambda: (sb.Normal(x, mean=0, sd=1).truncate(40, oo), stats.truncnorm(40, np.inf)),
    "log of a gamma": lambda: (sb.Gamma(y, shape=3, rate=1).transform(x, sp.log(y)), stats.loggamma(3)),
    "reflected": lambda: (sb.Weibull(y, shape=2, scale=1).transform(x, -y), stats.weibull_max(2)),
    "in a square": lambda: (sb.Gamma(x**2, shape=3, rate=1), stats.gamma(3)),
    "no family": lambda: (typed(1 / sp.cosh(x), -oo, oo), stats.hypsecant()),
    "mixture": lambda: (
        sb.Mixture([(0.3, sb.Normal(x, mean=-4, sd=1)), (0.7, sb.Gamma(x, shape=9, rate=2))]),
        Mixed((0.3, stats.norm(-4)), (0.7, stats.gamma(9, scale=0.5))),
    ),
}

DISCRETE = {
    "bernoulli": lambda: (sb.Bernoulli(x, p=0.3), stats.bernoulli(0.3)),
    "binomial": lambda: (sb.Binomial(x, trials=20, p=0.35), stats.binom(20, 0.35)),
    "poisson": lambda: (sb.Poisson(x, rate=7.5), stats.poisson(7.5)),
    "geometric": lambda: (sb.Geometric(x, p=0.2, start=1), stats.geom(0.2)),
    "negative binomial": lambda: (sb.NegativeBinomial(x, successes=2.5, p=0.35), stats.nbinom(2.5, 0.35)),
    "beta-binomial": lambda: (sb.BetaBinomial(x, trials=30, alpha=2.5, beta=4), stats.betabinom(30, 2.5, 4)),
    "beta negative binomial": lambda: (
        sb.BetaNegativeBinomial(x, successes=5, alpha=9, beta=6.5),
        stats.betanbinom(5, 9, 6.5),
    ),
    "urn": lambda: (sb.Hypergeometric(x, population=50, marked=20, draws=12), stats.hypergeom(50, 20, 12)),
    "no family": lambda: (typed(x**-4, 1, oo, discrete=True), stats.zipf(4)),
    "shifted": lambda: (sb.Poisson(y, rate=2.5).transform(x, y + 3), stats.poisson(2.5, loc=3)),
    "finite": lambda: (
        sb.Finite(x, {1: 0.2, 4: 0.5, 9: 0.3}),
        stats.rv_discrete(values=([1, 4, 9], [0.2, 0.5, 0.3])),
    ),
    "zero-inflated": lambda: (
        sb.Mixture([(0.3, sb.PointMass(x, 0)), (0.7, sb.Poisson(x, rate=6))]),
        Mixed((0.3, stats.randint(0, 1)), (0.7, stats.poisson(6))),
    ),
}


def pieces(interval_set):
    parts = interval_set.args if isinstance(interval_set, sp.Union) else (interval_set,)
    return np.array([[float(part.inf), float(part.sup)] for part in parts])


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous(name):
    density, peer = CONTINUOUS[name]()
    points = density.quantile(LEVELS)
    np.testing.assert_allclose(peer.cdf(points), LEVELS, rtol=1e-9, atol=3e-13)
    np.testing.assert_allclose(density.cdf(points), peer.cdf(points), rtol=1e-9, atol=3e-13)
    np.testing.assert_allclose(density.logsf(points), np.log(peer.sf(points)), atol=1e-9)
    assert density.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert float(density.quantile(R(3, 10))) == pytest.approx(points[2], rel=1e-11)
    assert float(density.cdf(q).subs(q, points[2])) == pytest.approx(0.3, rel=1e-10)
    assert peer.cdf(float(density.median())) == pytest.approx(0.5, rel=1e-10)
    np.testing.assert_allclose(peer.cdf(pieces(density.interval(0.9))), [[0.05, 0.95]], rtol=1e-9)

    top = float(density.mode())
    assert peer.pdf(top) >= peer.pdf(np.append(points, [top - 1e-5, top + 1e-5])).max() * (1 - 1e-14)
    edges = pieces(density.hpd(0.9))
    assert np.diff(peer.cdf(edges)).sum() == pytest.approx(0.9, abs=1e-9)
    heights = peer.pdf(np.setdiff1d(edges, pieces(density.support)))
    np.testing.assert_allclose(heights, heights[0], rtol=1e-8)

    assert stats.kstest(density.sample(2000, rng=1), peer.cdf).pvalue > 1e-3
    frozen = pickle.loads(pickle.dumps(density.to_scipy()))
    np.testing.assert_allclose(frozen.pdf(points[1:]), peer.pdf(points[1:]), rtol=1e-9)
    np.testing.assert_allclose(frozen.ppf(0.3), points[2], rtol=1e-7)


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(name):
    density, peer = DISCRETE[name]()
    k = np.arange(-1, 400)
    masses, reached = peer.pmf(k), peer.cdf(k)
    np.testing.assert_allclose(density.cdf(k[:25] + 0.5), reached[:25], rtol=1e-10)
    np.testing.assert_allclose(density.sf(k[:25]), peer.sf(k[:25]), rtol=1e-9, atol=1e-14)
    expected = k[np.searchsorted(reached, LEVELS * (1 - 1e-12))]
    np.testing.assert_array_equal(density.quantile(LEVELS), expected)
    typical = k[masses > 1e-3]
    np.testing.assert_array_equal(density.quantile(density.cdf(typical)), typical)
    assert density.median() == expected[3]
    assert density.mode() == k[np.argmax(masses)]

    order = np.argsort(-masses)
    assert set(density.hpd(0.9)) == set(k[order[: np.searchsorted(np.cumsum(masses[order]), 0.9) + 1]])
    interval = density.interval(0.9)
    assert [interval.inf, interval.sup] == k[np.searchsorted(reached, [0.05, 0.95])].tolist()

    draws = density.sample(4000, rng=1)
    assert draws.dtype.kind == "i"
    assert np.abs(np.mean(draws[:, None] <= k, axis=0) - reached).max() < 0.03
    np.testing.assert_allclose(density.to_scipy().pmf(typical), peer.pmf(typical), rtol=1e-9)


def test_published_values():
    assert sb.Beta(x, alpha=251528, beta=241946).cdf(0.5) == pytest.approx(
        1.146058490155e-42, rel=1e-11, abs=0
    )
    assert sb.Beta(x, alpha=1, beta=1001).quantile(0.95) == pytest.approx(1 - 0.05 ** (1 / 1001), rel=1e-12)
    births = sb.Beta(x, alpha=438, beta=544).quantile([0.025, 0.5, 0.975])
    np.testing.assert_allclose(births, [0.4150654924550, 0.4459918579019, 0.4771997706294], rtol=1e-12)
    for shapes, highest, equal in [
        ((1, 30), [0, 0.09503385285530], [0.0008435709266305, 0.1157033082220]),
        ((9, 6), [0.3612337884794, 0.8318303033929], [0.3513801106160, 0.8233889100179]),
    ]:
        density = sb.Beta(x, alpha=shapes[0], beta=shapes[1])
        np.testing.assert_allclose(pieces(density.hpd(0.95)), [highest], rtol=2e-12)
        np.testing.assert_allclose(pieces(density.interval(0.95)), [equal], rtol=2e-12)


def test_far_tails():
    with mpmath.workdps(30):
        expected = float(mpmath.log(mpmath.gammainc(3, 5000, regularized=True)))
    assert sb.Gamma(x, shape=3, rate=1).logsf(5000) == pytest.approx(expected, rel=1e-12)
    assert typed(1 / sp.cosh(x), -oo, oo).logsf(5000) == pytest.approx(np.log(2 / np.pi) - 5000, rel=1e-12)
    assert sb.Normal(x, mean=0, sd=1).quantile(1e-300) == pytest.approx(stats.norm.ppf(1e-300), rel=1e-12)
    small = sb.Gamma(x, shape=0.01, rate=1).quantile(0.1)
    assert small == pytest.approx(stats.gamma.ppf(0.1, 0.01), rel=1e-11, abs=0)
    assert sb.Poisson(x, rate=10**12).quantile(0.5) == 10**12


@pytest.mark.parametrize(
    ("density", "cases"),
    [
        (lambda: sb.Gamma(x, shape=a, rate=b), {(3, 4): R(1, 2), (1, 4): 0, (R(1, 2), 4): 0}),
        (lambda: sb.Beta(x, alpha=a, beta=b), {(3, 4): R(2, 5), (1, 4): 0, (2, R(1, 2)): 1, (1, 1): sp.nan}),
        (lambda: sb.InverseGamma(x, shape=a, scale=b), {(3, 4): 1}),
        (lambda: sb.LogNormal(x, log_mean=a, log_variance=b), {(3, 4): sp.exp(-1)}),
        (lambda: sb.Weibull(x, shape=a, scale=b), {(2, 4): 2 * sp.sqrt(2), (R(1, 2), 1): 0}),
        (lambda: sb.StudentT(x, df=3, location=a, scale=b), {(3, 4): 3}),
        (lambda: sb.VonMises(x, direction=a, concentration=b), {(1, 4): 1}),
        (lambda: sb.Poisson(x, rate=a), {(R(7, 2), 0): 3, (R(1, 2), 0): 0}),
        (
            lambda: sb.Binomial(x, trials=a, p=b),
            {(10, R(1, 3)): 3, (10, R(99, 100)): 10, (10, 1): 10, (4, 0): 0},
        ),
        (lambda: sb.Normal(x, mean=a, sd=b).truncate(0, 1), {(R(1, 3), 1): R(1, 3), (-1, 1): 0, (2, 1): 1}),
    ],
)
def test_modes_as_formulas(density, cases):
    formula = density().mode()
    for values, expected in cases.items():
        assert formula.subs(dict(zip((a, b), values, strict=True))) == expected


def test_exact_medians_and_symbolic_sets():
    assert sb.StudentT(x, df=3, location=a, scale=b).median() == a
    assert sb.Beta(x, alpha=a, beta=a).median() == R(1, 2)
    assert sb.Exponential(x, rate=b).median() == sp.log(2) / b
    normal = sb.Normal(x, mean=a, sd=b)
    assert normal.hpd(0.95) == normal.interval(0.95)
    assert float(normal.interval(0.95).sup.subs({a: 1, b: 2})) == pytest.approx(stats.norm.ppf(0.975, 1, 2))
    assert float(sb.Exponential(x, rate=b).hpd(0.9).sup.subs(b, 2)) == pytest.approx(np.log(10) / 2)
    assert float(sb.Gamma(x, shape=a, rate=1).median().subs(a, 3)) == pytest.approx(stats.gamma.median(3))
    assert float(sb.Poisson(x, rate=a).quantile(q).subs({a: 4, q: 0.9})) == stats.poisson.ppf(0.9, 4)


def test_point_masses_gaps_and_flat_stretches():
    slab = sb.Mixture([(0.4, sb.PointMass(x, 0)), (0.6, sb.Normal(x, mean=3, sd=1))])
    assert (slab.quantile(0.2), slab.mode()) == (0, 0)
    assert slab.hpd(0.3) == sp.FiniteSet(0)
    np.testing.assert_allclose(pieces(slab.hpd(0.7) - sp.FiniteSet(0)), [stats.norm.interval(0.5, 3)])
    assert np.mean(slab.sample(4000, rng=0) == 0) == pytest.approx(0.4, abs=0.03)
    steps = sb.Mixture([(0.5, sb.Uniform(x, lower=0, upper=1)), (0.5, sb.Uniform(x, lower=2, upper=4))])
    assert (steps.median(), steps.quantile(0.5)) == (1, 1)
    assert float(steps.hpd(0.75).measure) == pytest.approx(2)
    arcsine = sb.Beta(x, alpha=0.5, beta=0.5)
    low, high = stats.arcsine.ppf([0.25, 0.75])
    np.testing.assert_allclose(pieces(arcsine.hpd(0.5)), [[0, low], [high, 1]], rtol=1e-10)
    for density in (steps, arcsine, sb.Uniform(x, lower=0, upper=1)):
        with pytest.raises(sb.ModelError, match="no single mode"):
            density.mode()


def test_joints():
    joint = sb.Joint(sb.Normal(x, mean=2, variance=y), sb.InverseGamma(y, shape=3, scale=9))
    draws = joint.sample(3000, rng=0)
    assert stats.kstest((draws[x] - 2) / np.sqrt(draws[y]), "norm").pvalue > 1e-3
    found = optimize.minimize(
        lambda v: -stats.norm.logpdf(v[0], 2, v[1] ** 0.5) - stats.invgamma.logpdf(v[1], 3, 0, 9), [1, 1]
    )
    np.testing.assert_allclose(np.array(joint.mode(), float).ravel(), found.x, rtol=1e-4)

    coupled = sb.Density(sp.exp(-(x**4) - y**4 + 2 * x * y), (x, -oo, oo), (y, -oo, oo)).normalize()
    draws = coupled.sample(1500, rng=0)
    moments = [
        integrate.dblquad(lambda u, v, n=n: (u * v) ** n * np.exp(2 * u * v - u**4 - v**4), -4, 4, -4, 4)[0]
        for n in (0, 1)
    ]
    assert np.mean(draws[x] * draws[y]) == pytest.approx(moments[1] / moments[0], abs=0.05)


def test_bad_input():
    gamma, free = sb.Gamma(x, shape=2, rate=1), sb.Gamma(x, shape=a, rate=1)
    for call in (
        lambda: gamma.quantile(1.5),
        lambda: gamma.interval(95),
        lambda: gamma.hpd(0),
        lambda: gamma.sample(-1),
        lambda: free.sample(3),
        lambda: free.cdf([1, 2]),
        free.to_scipy,
    ):
        with pytest.raises(sb.ModelError):
            call()
    with pytest.raises(sb.DataError):
        gamma.cdf([1, None])
    with pytest.raises(sb.NoClosedFormError):
        free.hpd(0.9)
