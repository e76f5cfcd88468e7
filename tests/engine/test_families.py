"""Properties that every scalar family must have, against SciPy. A new family needs one line in MEMBERS."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symbayes as sb
from symbayes.integration.family import families

x = sp.Symbol("x")

MEMBERS = {
    "Normal": ({"mean": 1.5, "variance": 6.25}, stats.norm(1.5, 2.5)),
    "LogNormal": ({"log_mean": 0.3, "log_variance": 0.49}, stats.lognorm(0.7, scale=np.exp(0.3))),
    "Gamma": ({"shape": 2.5, "rate": 4}, stats.gamma(2.5, scale=0.25)),
    "InverseGamma": ({"shape": 5.5, "scale": 3}, stats.invgamma(5.5, scale=3)),
    "Weibull": ({"shape": 1.5, "scale": 3}, stats.weibull_min(1.5, scale=3)),
    "InverseGaussian": ({"mean": 2, "shape": 5}, stats.invgauss(0.4, scale=5)),
    "GeneralizedInverseGaussian": ({"p": 0.7, "a": 9, "b": 4}, stats.geninvgauss(0.7, 6, scale=2 / 3)),
    "Uniform": ({"lower": -1, "upper": 2.5}, stats.uniform(-1, 3.5)),
    "Beta": ({"alpha": 2.5, "beta": 4}, stats.beta(2.5, 4)),
    "VonMises": ({"direction": 0, "concentration": 2.5}, stats.vonmises_line(2.5)),
    "Pareto": ({"shape": 5.5, "minimum": 2}, stats.pareto(5.5, scale=2)),
    "Lomax": ({"shape": 5.5, "scale": 3}, stats.lomax(5.5, scale=3)),
    "BetaPrime": ({"alpha": 2.5, "beta": 6, "scale": 3}, stats.betaprime(2.5, 6, scale=3)),
    "Cauchy": ({"location": 1, "scale": 2.5}, stats.cauchy(1, 2.5)),
    "StudentT": ({"df": 5.5, "location": 1, "scale": 2.5}, stats.t(5.5, 1, 2.5)),
    "Laplace": ({"location": 1, "scale": 2.5}, stats.laplace(1, 2.5)),
    "Logistic": ({"location": 1, "scale": 2.5}, stats.logistic(1, 2.5)),
    "Gumbel": ({"location": 1, "scale": 2.5}, stats.gumbel_r(1, 2.5)),
    "Bernoulli": ({"p": 0.3}, stats.bernoulli(0.3)),
    "Poisson": ({"rate": 3.5}, stats.poisson(3.5)),
    "Binomial": ({"trials": 17, "p": 0.3}, stats.binom(17, 0.3)),
    "Geometric": ({"p": 0.3, "start": 1}, stats.geom(0.3)),
    "NegativeBinomial": ({"successes": 2.5, "p": 0.3}, stats.nbinom(2.5, 0.3)),
    "BetaBinomial": ({"trials": 17, "alpha": 2.5, "beta": 4}, stats.betabinom(17, 2.5, 4)),
    "BetaNegativeBinomial": ({"successes": 3, "alpha": 9.5, "beta": 4.5}, stats.betanbinom(3, 9.5, 4.5)),
    "Hypergeometric": ({"population": 30, "marked": 9, "draws": 14}, stats.hypergeom(30, 9, 14)),
}


@pytest.fixture(params=MEMBERS)
def member(request):
    parameters, frozen = MEMBERS[request.param]
    return getattr(sb, request.param)(x, **parameters), frozen


def is_discrete(frozen):
    return hasattr(frozen, "pmf")


def average(frozen, function):
    if is_discrete(frozen):
        values = np.arange(frozen.support()[0], min(frozen.support()[1], 3000) + 1)
        values = values[frozen.pmf(values) > 0]
        return np.sum(frozen.pmf(values) * function(values))
    edges = np.array([frozen.support()[0], frozen.median(), frozen.support()[1]])
    with np.errstate(all="ignore"):
        found = integrate.tanhsinh(
            lambda v: np.nan_to_num(frozen.pdf(v + 1e-200) * function(v + 1e-200)),
            edges[:-1],
            edges[1:],
            minlevel=6,
        )
    return found.integral.sum()


def test_every_scalar_family_is_covered():
    built_in = {rule.__name__ for rule in families() if rule.__module__.startswith("symbayes")}
    assert built_in - {
        name for name in built_in if name.startswith(("Multi", "Dirichlet", "Categ")) or "Wishart" in name
    } == set(MEMBERS)


def test_density_and_tails_agree_with_scipy(member):
    density, frozen = member
    points = frozen.ppf([0.02, 0.4, 0.9])
    heights = frozen.pmf(points) if is_discrete(frozen) else frozen.pdf(points)
    assert density.pdf(points) == pytest.approx(heights, rel=1e-10)
    assert density.cdf(points) == pytest.approx(frozen.cdf(points), rel=1e-7)
    assert density.sf(points) == pytest.approx(frozen.sf(points), rel=1e-7)


def test_moments_derived_in_symbols_agree_with_quadrature(member):
    density, frozen = member
    if density.family == "Cauchy":
        with pytest.raises(sb.ImproperError):
            density.mean()
        return
    values = {sp.Symbol(keyword): value for keyword, value in density.parameters.items()}
    general = type(density)(x, **{symbol.name: symbol for symbol in values})
    mean = average(frozen, lambda v: v)
    assert float(general.mean().subs(values)) == pytest.approx(mean, rel=1e-9, abs=1e-12)
    variance = average(frozen, lambda v: (v - mean) ** 2)
    assert float(general.variance().subs(values)) == pytest.approx(variance, rel=1e-9)


def test_entropy_agrees_with_quadrature(member):
    density, frozen = member
    log_density = frozen.logpmf if is_discrete(frozen) else frozen.logpdf
    assert float(density.entropy()) == pytest.approx(-average(frozen, log_density), rel=1e-9)


def test_a_family_recognises_its_own_formula_without_its_constant(member):
    density, _ = member
    found = sb.Density(7 * density.expr, (x, density.support)).normalize()
    assert found.family == density.family
    assert sorted(map(float, found.parameters.values())) == pytest.approx(
        sorted(map(float, density.parameters.values()))
    )


def test_a_typed_formula_with_mass_one_has_its_family(member):
    density, _ = member
    assert sb.Density(density.expr, (x, density.support)).family == density.family
    assert sb.Density(2 * density.expr, (x, density.support)).family is None


def test_truncation_rescales(member):
    density, frozen = member
    low, high, inside = frozen.ppf([0.3, 0.95, 0.8])
    share = frozen.cdf(high) - frozen.cdf(low - is_discrete(frozen))
    assert density.truncate(low, high).pdf(inside) == pytest.approx(density.pdf(inside) / share, rel=1e-7)


def test_pickling_and_immutability(member):
    density, _ = member
    copy = pickle.loads(pickle.dumps(density))
    assert (copy, copy.family, repr(copy)) == (density, density.family, repr(density))
    with pytest.raises(AttributeError):
        density.family = "Other"


def test_other_spellings_mean_the_same():
    assert (
        sb.Normal(x, mean=0, sd=2) == sb.Normal(x, mean=0, precision=0.25) == sb.Normal(x, mean=0, variance=4)
    )
    assert sb.Gamma(x, shape=2, scale=4).parameters == {"shape": 2, "rate": sp.Rational(1, 4)}
    assert sb.Exponential(x, rate=3).family == sb.ChiSquared(x, df=3).family == "Gamma"


def test_a_moment_that_may_not_exist_says_when():
    a = sp.Symbol("a")
    mean = sb.InverseGamma(x, shape=a, scale=2).mean()
    assert (mean.subs(a, 3), mean.subs(a, 1)) == (1, sp.oo)
    assert sb.StudentT(x, df=2, location=0, scale=1).variance() == sp.oo
    assert sb.Lomax(x, shape=1, scale=1).mean() == sp.oo
    with pytest.raises(sb.ImproperError):
        sb.StudentT(x, df=1, location=0, scale=1).mean()


def test_degenerate_edges():
    assert sb.Poisson(x, rate=0).pdf([0, 1]).tolist() == [1, 0]
    assert sb.Binomial(x, trials=3, p=1).pdf([2, 3]).tolist() == [0, 1]
    assert (sb.Bernoulli(x, p=0).mean(), sb.Bernoulli(x, p=1).variance()) == (0, 0)


@pytest.mark.parametrize(("shape", "rate"), [(3, 2), (0.5, 7)])
def test_transform_includes_the_jacobian(shape, rate):
    y = sp.Symbol("y")
    logged = sb.Gamma(x, shape=shape, rate=rate).transform(y, sp.log(x))
    assert logged.pdf(-0.4) == pytest.approx(stats.loggamma(shape, loc=-np.log(rate)).pdf(-0.4))
    assert float(logged.mean()) == pytest.approx(special.digamma(shape) - np.log(rate))
    assert sb.Normal(x, mean=0, sd=1).transform(y, x**2) == sb.ChiSquared(y, df=1)


@pytest.mark.parametrize("centre", [0, 0.123456789, 201])
def test_a_range_far_out_in_either_tail_keeps_its_digits(centre):
    m = sp.Symbol("m")
    general, expected = (
        sb.Normal(x, mean=m, sd=1).truncate(100, 101),
        stats.truncnorm(100 - centre, 101 - centre, centre),
    )
    assert float(general.mean().subs(m, centre)) == pytest.approx(expected.mean(), rel=1e-11)
    assert general.subs(m=centre).logpdf(100.5) == pytest.approx(expected.logpdf(100.5), rel=1e-11)
    assert sb.lambdify([x, m], general)(100.5, centre) == pytest.approx(expected.logpdf(100.5), rel=1e-11)
    logistic = sb.Logistic(x, location=m, scale=1).truncate(800, 801).subs(m=centre)
    assert float(logistic.mean()) == pytest.approx(stats.truncexpon(1, 800).mean(), rel=1e-11)


def test_an_integral_that_diverges_where_its_formula_cancels_is_improper():
    ratio = sp.besseli(1, x) / sp.besseli(0, x)  # the root below falls only as 1/(x sqrt(2))
    assert sb.Density(sp.sqrt(1 - ratio / x - ratio**2), (x, 0, sp.oo)).is_proper is False
