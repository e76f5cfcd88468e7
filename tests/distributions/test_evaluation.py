"""Densities as numeric functions: against mpmath at all scales, at the edges, and off the support."""

import pickle

import numpy as np
import pytest
import sympy as sp
from mpmath import log, loggamma, mp, mpf, pi
from scipy import stats

import symbayes as sb

x, y, a, b, c, n, i = sp.symbols("x y a b c n i")
inf = np.inf


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def log_choose(n, k):
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def share(a, b, z):
    """About z standard deviations from the mean of Beta(a, b)."""
    return 1 / (1 + b / a * np.exp(np.clip(z * np.sqrt(1 / (a + 1) + 1 / (b + 1)), -9, 9)))


# The density, a point near its bulk from sizes a, b, c and a normal score z, and its log in mpmath.
SWEEPS = {
    "beta": (
        lambda: sb.Beta(x, alpha=a, beta=b),
        lambda a, b, c, z: (np.minimum(share(a, b, z), 1 - 1e-15), a, b, c),
        lambda x, a, b, c: (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b),
    ),
    "gamma": (
        lambda: sb.Gamma(x, shape=a, rate=b),
        lambda a, b, c, z: (a / b * np.exp(z / np.sqrt(a + 1)), a, b, c),
        lambda x, a, b, c: a * log(b) + (a - 1) * log(x) - b * x - loggamma(a),
    ),
    "student": (
        lambda: sb.StudentT(x, df=a, location=b, scale=c),
        lambda a, b, c, z: (b + c * z, a, b, c),
        lambda x, a, b, c: (
            -log_beta(a / 2, 0.5) - log(a * c**2) / 2 - (a + 1) / 2 * log(1 + (x - b) ** 2 / c**2 / a)
        ),
    ),
    "poisson": (
        lambda: sb.Poisson(x, rate=a),
        lambda a, b, c, z: (np.abs(np.rint(a + z * np.sqrt(a))), a, b, c),
        lambda x, a, b, c: x * log(a) - a - loggamma(x + 1),
    ),
    "negative binomial": (
        lambda: sb.NegativeBinomial(x, successes=a, p=b / (1 + b)),
        lambda a, b, c, z: (np.abs(np.rint(np.minimum(a / b + z * np.sqrt(a * (1 + b)) / b, 1e15))), a, b, c),
        lambda x, a, b, c: log_choose(x + a - 1, x) + a * log(b) - (a + x) * log(1 + b),
    ),
    "beta-binomial": (
        lambda: sb.BetaBinomial(x, trials=c, alpha=a, beta=b),
        lambda a, b, c, z: (np.rint(np.rint(c) * share(a, b, z)), a, b, np.rint(c)),
        lambda x, a, b, c: log_choose(c, x) + log_beta(x + a, c - x + b) - log_beta(a, b),
    ),
    "inverse Gaussian": (
        lambda: sb.InverseGaussian(x, mean=a, shape=b),
        lambda a, b, c, z: (a * np.exp(z * np.sqrt(a / (a + b))), a, b, c),
        lambda x, a, b, c: log(b / (2 * pi * x**3)) / 2 - b * (x - a) ** 2 / (2 * a**2 * x),
    ),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_sweep_against_mpmath(name):
    density, place, reference = SWEEPS[name]
    rng = np.random.default_rng(4)
    sizes = 10 ** np.hstack([rng.uniform(-8, 15, (3, 150)), rng.uniform(-1, 4, (3, 100))])
    points = place(*sizes, rng.normal(0, 2, 250))
    with mp.workdps(70):
        true = np.array([float(reference(*map(mpf, point))) for point in zip(*points, strict=True)])
    function, expected = sb.lambdify([x, a, b, c], density()), pytest.approx(true, rel=1e-12, abs=1e-12)
    assert function(*points) == expected
    assert function(*np.tile(points, 20))[:250] == expected
    assert [function(*point) for point in zip(*points, strict=True)] == expected


@pytest.mark.parametrize(
    ("density", "points", "expected"),
    [
        (lambda: sb.Poisson(x, rate=0), [-1, 0, 0.5, 1, inf], [0, 1, 0, 0, 0]),
        (lambda: sb.Binomial(x, trials=3, p=1), [0, 3, 4], [0, 1, 0]),
        (lambda: sb.Beta(x, alpha=1, beta=0.5), [-1, 0, 1, 2], [0, 0.5, inf, 0]),
        (lambda: sb.Gamma(x, shape=2, rate=3), [-inf, -1, 0, inf, np.nan], [0, 0, 0, 0, np.nan]),
        (lambda: sb.InverseGamma(x, shape=2, scale=3), [0, 1e-300], [0, 0]),
        (lambda: sb.LogNormal(x, log_mean=0, log_sd=1), [0, inf], [0, 0]),
        (lambda: sb.Uniform(x, lower=0, upper=0.1), [0, 0.1, 0.11], [10, 10, 0]),
        (lambda: sb.Normal(x, mean=0, sd=1), [-inf, 37, 1e200], [0, stats.norm.pdf(37), 0]),
        (lambda: sb.Finite(x, {0.1: 0.25, 2.5: 0.75}), [0.1, 1, 2.5], [0.25, 0, 0.75]),
        (
            lambda: sb.InverseGamma(y**2, shape=2, scale=3),
            [-1, 0, 2],
            [0, 0, stats.invgamma.pdf(2, 2, scale=3)],
        ),
    ],
)
def test_edges(density, points, expected):
    density, expected = density(), pytest.approx(expected, rel=1e-12, abs=0, nan_ok=True)
    assert density.pdf(points) == expected
    assert [density.pdf(point) for point in points] == expected
    assert np.exp(density.logpdf(np.tile(points, 9)))[: len(points)] == expected


def test_parameters_are_checked():
    function = sb.lambdify([x, n, a], sb.Binomial(x, trials=n, p=a))
    assert function(0, 4, [0, 1]).tolist() == [0, -inf]
    with pytest.raises(sb.ModelError, match=r"Binomial needs .*a is 1\.5"):
        function(-1, 4, [0.5, 1.5])
    with pytest.raises(sb.ModelError, match=r"whole number for n, but n is 2\.5"):
        function(1, 2.5, 0.5)
    with pytest.raises(sb.ModelError, match=r"a is -2"):
        sb.lambdify([x, a], sb.Normal(x, mean=0, sd=a))(1, -2)


def test_symbolic_points_and_parameters():
    density = sb.Poisson(x, rate=a)
    assert sp.simplify(density.pdf(2) - a**2 * sp.exp(-a) / 2) == 0
    assert (density.pdf(-1), density.logpdf(0.5)) == (0, -sp.oo)
    assert [density.pdf(y).subs({y: at, a: 1}) for at in (-1, sp.S.Half, 1)] == [0, 0, sp.exp(-1)]
    assert sb.Beta(x, alpha=2, beta=3).pdf(sp.S.Half) == sp.Rational(3, 2)
    assert sb.InverseGamma(x, shape=2, scale=3).pdf(sp.S.Zero) == 0
    with pytest.raises(sb.ModelError, match="one point at a time"):
        density.pdf([1, 2])


def test_joint_densities_take_a_mapping():
    joint = sb.Joint(sb.Normal(x, mean=0, variance=y), sb.Gamma(y, shape=2, rate=1))
    expected = stats.norm.pdf(1, 0, 2) * stats.gamma.pdf(4, 2)
    assert joint.pdf({x: 1, "y": [4, -1]}) == pytest.approx([expected, 0])
    with pytest.raises(sb.ModelError, match="must give x, y"):
        joint.pdf({x: 1})


def test_whole_samples():
    counts, exposure = sp.IndexedBase("k"), sp.IndexedBase("t")
    density = sb.Poisson(counts[i], rate=a * exposure[i]).over((i, 1, n))
    function = pickle.loads(pickle.dumps(sb.lambdify(["k", "t", a], density)))
    expected = stats.poisson.logpmf([[3], [0]], np.outer([1, 2], [0.5, 4])).sum(axis=0)
    assert function([3, 0], [1, 2], [0.5, 4]) == pytest.approx(expected)
    assert function([3, 0.5], [1, 2], 1) == -inf
    with pytest.raises(sb.ModelError, match="needs"):
        function([3, 0], [1, -2], 1)


def test_source_of_a_density():
    namespace = {}
    exec(sb.source([x, n, a, b], sb.BetaBinomial(x, trials=n, alpha=a, beta=b)), namespace)
    points = [-1, 0, 2.5, 7, 9, 10]
    assert namespace["formula"](points, 9, 2, 3) == pytest.approx(stats.betabinom.logpmf(points, 9, 2, 3))
    assert np.isnan(namespace["formula"](1, 9, -2, 3))
