"""Cross-checks whose domain is a density or a model, tests of samplers, and the strategies."""

import numpy as np
import pytest
import sympy as sp
from conjugate import distributions, models
from hypothesis import given, settings
from scipy import stats

import symbayes as sb
from symbayes.notation.densities import parse_density
from symbayes.testing import assert_matches, assert_samples, cases, values

RIGHT = {
    "x ~ Beta(alpha=a, beta=b)": ("xab", stats.beta.logpdf),
    "x ~ Binomial(trials=n, p=p)": ("xnp", stats.binom.logpmf),
    "x ~ StudentT(df=v, location=m, scale=s)": ("xvms", stats.t.logpdf),
    "x ~ Uniform(lower=a, upper=b)": ("xab", lambda x, a, b: -np.log(b - a)),
    "x ~ Pareto(shape=a, minimum=m)": ("xam", lambda x, a, m: np.log(a / x) - a * np.log(x / m)),
    "x ~ Poisson(rate=r)": ("xr", stats.poisson.logpmf),
}


@pytest.mark.parametrize("text", RIGHT)
def test_right_densities_pass(text):
    args, function = RIGHT[text]
    assert_matches(function, list(args), parse_density(text))


def test_scipy_loses_the_beta_binomial_at_large_shapes():
    report = sb.check(
        stats.betabinom.logpmf, list("knab"), sb.BetaBinomial("k", trials="n", alpha="a", beta="b")
    )
    assert "loses precision" in report.diagnosis
    assert max(report.worst.values()) > 1e6


def test_a_variable_that_is_a_square():
    sigma = sp.Symbol("sigma")
    density = sb.InverseGamma(sigma**2, shape="a", scale="b")
    assert_matches(lambda v, a, b: stats.invgamma.logpdf(v, a, scale=b), [sigma**2, "a", "b"], density)


def test_a_model_gives_the_domain():
    model = sb.Model("x ~ Exponential(rate=r)", "r ~ Gamma(shape=a, rate=b)")
    parameters = tuple(model.posterior().parameters.values())
    assert_matches(lambda x, a, b: (a + len(x), b + x.sum()), ["x", "a", "b"], parameters, model)

    def theirs(x, a, b):
        posterior = models.exponential_gamma(x_total=x.sum(), n=len(x), prior=distributions.Gamma(a, b))
        return posterior.alpha, posterior.beta

    assert not sb.check(theirs, ["x", "a", "b"], parameters, model)


def test_data_keep_to_a_support_that_depends_on_known_values():
    model = sb.Model("x ~ Binomial(trials=m, p=p)", "p ~ Beta(alpha=a, beta=b)")

    def mean(x, m, a, b):
        assert x.dtype.kind == "i" and x.min() >= 0 and x.max() <= m
        return (a + x.sum()) / (a + b + m * len(x))

    assert_matches(mean, ["x", "m", "a", "b"], model.posterior().mean(), model)


def test_a_predictive_density():
    model = sb.Model("x ~ Exponential(rate=r)", "r ~ Gamma(shape=a, rate=b)")

    def predictive(new, x, a, b):
        return stats.lomax.logpdf(new, a + len(x), scale=b + x.sum())

    assert_matches(predictive, ["x_new", "x", "a", "b"], model.predictive(), model)


@pytest.mark.parametrize(
    ("text", "draw", "spoil", "words"),
    [
        ("x ~ Normal(mean=0, variance=4)", lambda r, n: r.normal(0, 2, n), lambda x: 1.2 * x, "widely"),
        ("x ~ Geometric(p=0.3, start=0)", lambda r, n: r.geometric(0.3, n) - 1, lambda x: x + 1, "high"),
        ("x ~ Gamma(shape=0.002, rate=1)", lambda r, n: r.gamma(0.002, 1, n), lambda x: x - 1, "outside"),
        ("x ~ Bernoulli(p=0.6)", lambda r, n: r.random(n) < 0.6, lambda x: ~x, "low"),
    ],
)
def test_samplers(text, draw, spoil, words):
    density, rng = parse_density(text), np.random.default_rng(0)
    for _ in range(5):
        assert_samples(draw(rng, 2000), density)
    with pytest.raises(AssertionError, match=words):
        assert_samples(spoil(draw(rng, 2000)), density)


def test_joint_samplers():
    joint, rng = (
        sb.Joint(sb.Normal("x", mean="y", sd=1), sb.Normal("y", mean=0, sd=1)),
        np.random.default_rng(0),
    )
    y = rng.normal(size=2000)
    x = rng.normal(y)
    assert_samples({"x": x, "y": y}, joint)
    with pytest.raises(AssertionError, match="depend on each other"):
        assert_samples({"x": x, "y": rng.permutation(y)}, joint)


def test_values_lie_in_the_support_and_reach_its_edges():
    seen = []
    given(values(sb.Beta("x", alpha=2, beta=3)))(lambda x: seen.append(x))()
    assert 0 < min(seen) < 0.01 and 0.99 < max(seen) < 1


def test_cases_of_an_indexed_model():
    @settings(max_examples=20)
    @given(cases(sb.Model("y[i] ~ Poisson(rate=r*t[i])", "r ~ Gamma(shape=2, rate=1)")))
    def valid(case):
        assert case["y"].shape == case["t"].shape and case["y"].dtype.kind == "i"
        assert case["y"].min() >= 0 and case["t"].min() > 0

    valid()


def test_cases_are_valid():
    model = sb.Model("x ~ Uniform(lower=0, upper=t)", "t ~ Pareto(shape=a, minimum=m)")

    @settings(max_examples=40)
    @given(cases(model))
    def valid(case):
        assert set(case) == {"x", "t", "a", "m"}
        assert 0 < case["m"] < case["t"] and np.all((case["x"] > 0) & (case["x"] < case["t"]))

    valid()
