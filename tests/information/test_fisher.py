"""Fisher matrices, against quadrature of squared scores taken by differences of SciPy's densities."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symbayes as sb

x, z, a, b, c = sp.symbols("x z a b c")
i, y, u = sp.Symbol("i", integer=True), sp.IndexedBase("y"), sp.IndexedBase("u")
LINE, HALF = (x, -sp.oo, sp.oo), (x, 0, sp.oo)
AT = {a: 2.5, b: 1.5, c: 0.3}

CASES = {
    "normal": (sb.Normal(x, mean=a, sd=b), (a, b), lambda a, b: stats.norm(a, b)),
    "curved normal": (sb.Normal(x, mean=a, sd=a), (a,), lambda a: stats.norm(a, a)),
    "lognormal": (sb.LogNormal(x, log_mean=c, log_sd=b), (c, b), lambda c, b: stats.lognorm(b, 0, np.exp(c))),
    "gamma": (sb.Gamma(x, shape=a, rate=b), (b, a), lambda b, a: stats.gamma(a, 0, 1 / b)),
    "gamma by its mean": (sb.Gamma(x, shape=a, rate=a / b), (a, b), lambda a, b: stats.gamma(a, 0, b / a)),
    "inverse gamma": (sb.InverseGamma(x, shape=a, scale=b), (a, b), lambda a, b: stats.invgamma(a, 0, b)),
    "beta": (sb.Beta(x, alpha=a, beta=b), (a, b), lambda a, b: stats.beta(a, b)),
    "inverse Gaussian": (
        sb.InverseGaussian(x, mean=a, shape=b),
        (a, b),
        lambda a, b: stats.invgauss(a / b, 0, b),
    ),
    "Weibull": (sb.Weibull(x, shape=a, scale=b), (a, b), lambda a, b: stats.weibull_min(a, 0, b)),
    "Gumbel": (sb.Gumbel(x, location=a, scale=b), (a, b), lambda a, b: stats.gumbel_r(a, b)),
    "Cauchy": (sb.Cauchy(x, location=a, scale=b), (a, b), lambda a, b: stats.cauchy(a, b)),
    "Student t": (sb.StudentT(x, df=a, location=c, scale=b), (a, c, b), lambda a, c, b: stats.t(a, c, b)),
    "logistic": (sb.Logistic(x, location=a, scale=b), (a, b), lambda a, b: stats.logistic(a, b)),
    "Laplace": (sb.Laplace(x, location=a, scale=b), (a, b), lambda a, b: stats.laplace(a, b)),
    "Lomax": (sb.Lomax(x, shape=a, scale=b), (a, b), lambda a, b: stats.lomax(a, 0, b)),
    "von Mises": (sb.VonMises(x, direction=c, concentration=a), (c, a), lambda c, a: stats.vonmises(a, c)),
    "Poisson": (sb.Poisson(x, rate=a), (a,), lambda a: stats.poisson(a)),
    "binomial": (sb.Binomial(x, trials=8, p=c), (c,), lambda c: stats.binom(8, c)),
    "geometric": (sb.Geometric(x, p=c, start=1), (c,), lambda c: stats.geom(c)),
    "negative binomial": (sb.NegativeBinomial(x, successes=a, p=c), (a, c), lambda a, c: stats.nbinom(a, c)),
    "truncated": (sb.Normal(x, mean=c, sd=1).truncate(0), (c,), lambda c: stats.truncnorm(-c, np.inf, c)),
    "typed Rayleigh": (
        sb.Density(x / b**2 * sp.exp(-(x**2) / (2 * b**2)), HALF),
        (b,),
        lambda b: stats.rayleigh(0, b),
    ),
    "typed log-logistic": (
        sb.Density(a / b * (x / b) ** (a - 1) / (1 + (x / b) ** a) ** 2, HALF),
        (a, b),
        lambda a, b: stats.fisk(a, 0, b),
    ),
    "typed Frechet": (
        sb.Density(a / b * (x / b) ** (-a - 1) * sp.exp(-((x / b) ** -a)), HALF),
        (a, b),
        lambda a, b: stats.invweibull(a, 0, b),
    ),
    "typed secant": (
        sb.Density(1 / (sp.pi * b * sp.cosh((x - a) / b)), LINE),
        (a, b),
        lambda a, b: stats.hypsecant(a, b),
    ),
}


def scores(log_density, values):
    steps = 1e-6 * np.eye(len(values))
    return np.array([(log_density(values + step) - log_density(values - step)) / 2e-6 for step in steps])


@pytest.mark.parametrize("name", CASES)
def test_matches_the_squared_score(name):
    density, parameters, peer = CASES[name]
    values = np.array([AT[each] for each in parameters])
    law = peer(*values)
    if hasattr(law.dist, "pmf"):
        points = np.arange(law.ppf(1e-300), law.isf(1e-15) + 1)
        weights, score = law.pmf(points), scores(lambda at: peer(*at).logpmf(points), values)
    else:
        # Double-exponential nodes for each half of the probability, which meet at Laplace's kink.
        t = np.arange(-60, 61) / 20
        levels = special.expit(np.pi * np.sinh(t))
        weights = np.tile(levels * (1 - levels) * np.pi * np.cosh(t) / 40, 2)
        points = np.concatenate([law.ppf(levels / 2), law.isf(levels / 2)])
        score = scores(lambda at: peer(*at).logpdf(points), values)
    expected = (score * weights) @ score.T
    found = np.array(sb.fisher_information(density, *parameters).subs(AT).evalf(), float)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_the_standard_matrices_are_closed():
    for name in CASES.keys() - {"negative binomial"}:
        assert not sb.fisher_information(CASES[name][0], *CASES[name][1]).has(sp.Integral, sp.Sum), name


def test_a_variance_as_the_parameter():
    assert sb.fisher_information(sb.Normal(x, mean=a, sd=b), a, b**2) == sp.diag(b**-2, b**-4 / 2)


def test_trinomial():
    rest = 6 - x - z
    mass = 720 * a**x * b**z * (1 - a - b) ** rest / (sp.factorial(x) * sp.factorial(z) * sp.factorial(rest))
    density = sb.Density(mass, (x, 0, 6 - z), (z, 0, 6), discrete=True)
    found = sb.fisher_information(density, a, b).subs({a: 0.2, b: 0.3})
    np.testing.assert_allclose(np.array(found, float), [[42, 12], [12, 32]])


def test_logistic_regression_is_a_sum_over_rows():
    found = sb.fisher_information(sb.Bernoulli(y[i], p=1 / (1 + sp.exp(-a - b * u[i]))), a, b)
    design = np.array([[1, 1, 1], [-1, 0.5, 2]])
    p = special.expit([0.3, -0.7] @ design)
    values = [sb.lambdify([a, b, "u"], entry)(0.3, -0.7, design[1]) for entry in found]
    np.testing.assert_allclose(values, ((design * p * (1 - p)) @ design.T).ravel())


def test_an_entry_whose_terms_diverge_apart():
    density = sb.Density(a * b * x ** (a - 1) * (1 - x**a) ** (b - 1), (x, 0, 1))

    def weighted(t):
        return (1 / 2 + np.log(t) * (1 - 0.5 * t**2 / (1 - t**2))) ** 2 * 3 * t * np.sqrt(1 - t**2)

    found = sb.fisher_information(density, a, b)[0, 0].subs({a: 2, b: sp.Rational(3, 2)})
    assert float(found) == pytest.approx(integrate.quad(weighted, 0, 1)[0], rel=1e-7)


@pytest.mark.parametrize(
    "density",
    [
        sb.Uniform(x, lower=0, upper=a),
        sb.Pareto(x, shape=2, minimum=a),
        sb.Binomial(x, trials=a, p=0.5),
        sb.Density(sp.exp(a - x), (x, a, sp.oo)),
        sb.Density(sp.Piecewise((2 / (1 + a), x < a), (1 / (1 + a), True)), (x, 0, 1)),
    ],
)
def test_a_moving_edge_is_irregular(density):
    with pytest.raises(sb.IrregularModelError):
        sb.fisher_information(density, (a, 0, 1) if density.expr.has(sp.Piecewise) else a)


def test_bad_requests():
    with pytest.raises(sb.ModelError, match="mass 1"):
        sb.fisher_information(sb.Density(sp.exp(-a * x), HALF), a)
    with pytest.raises(sb.ModelError, match="not a parameter"):
        sb.fisher_information(sb.Poisson(x, rate=a), b)
    with pytest.raises(sb.ModelError, match="Name the parameters"):
        sb.fisher_information(sb.Poisson(x, rate=a))


@pytest.mark.parametrize("name", ["gamma", "Cauchy", "Laplace", "binomial"])
def test_derivations_hold(name):
    assert sb.explain(sb.jeffreys_prior, CASES[name][0], *CASES[name][1]).verify()
