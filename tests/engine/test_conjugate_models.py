"""Each conjugate model, derived in symbols, against quadrature of SciPy's densities."""

import random
from typing import NamedTuple

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

x, t, a, b, k, m, mu = sp.symbols("x t a b k m mu")
VALUES = {a: 2.5, b: 1.75, k: 3, m: 0.75}
POSITIVE = (x, 0, sp.oo)

BETA = sb.Beta(t, alpha=a, beta=b), stats.beta(2.5, 1.75)
GAMMA = sb.Gamma(t, shape=a, rate=b), stats.gamma(2.5, scale=1 / 1.75)
INVERSE = sb.InverseGamma(t, shape=a, scale=b), stats.invgamma(2.5, scale=1.75)
NORMAL = sb.Normal(t, mean=a, variance=b), stats.norm(2.5, 1.75**0.5)


class Case(NamedTuple):
    likelihood: sb.Density
    oracle: object
    prior: tuple
    predictive: str | None


CASES = {
    "bernoulli": Case(sb.Bernoulli(x, p=t), stats.bernoulli, BETA, "Bernoulli"),
    "binomial": Case(sb.Binomial(x, trials=k, p=t), lambda v: stats.binom(3, v), BETA, "BetaBinomial"),
    "failures": Case(
        sb.Geometric(x, p=t, start=0), lambda v: stats.geom(v, loc=-1), BETA, "BetaNegativeBinomial"
    ),
    "trials": Case(sb.Geometric(x, p=t, start=1), stats.geom, BETA, None),
    "negative binomial": Case(
        sb.NegativeBinomial(x, successes=k, p=t), lambda v: stats.nbinom(3, v), BETA, "BetaNegativeBinomial"
    ),
    "poisson": Case(sb.Poisson(x, rate=t), stats.poisson, GAMMA, "NegativeBinomial"),
    "exponential rate": Case(sb.Exponential(x, rate=t), lambda v: stats.expon(scale=1 / v), GAMMA, "Lomax"),
    "exponential scale": Case(sb.Exponential(x, scale=t), lambda v: stats.expon(scale=v), INVERSE, "Lomax"),
    "gamma rate": Case(
        sb.Gamma(x, shape=k, rate=t), lambda v: stats.gamma(3, scale=1 / v), GAMMA, "BetaPrime"
    ),
    "inverse gamma": Case(
        sb.InverseGamma(x, shape=k, scale=t), lambda v: stats.invgamma(3, scale=v), GAMMA, "BetaPrime"
    ),
    "laplace": Case(sb.Laplace(x, location=m, scale=t), lambda v: stats.laplace(0.75, v), INVERSE, None),
    "rayleigh": Case(
        sb.Density(x / t * sp.exp(-(x**2) / (2 * t)), POSITIVE),
        lambda v: stats.rayleigh(scale=v**0.5),
        INVERSE,
        None,
    ),
    "maxwell": Case(
        sb.Density(sp.sqrt(2 / sp.pi) * x**2 * sp.exp(-(x**2) / (2 * t)) / t**1.5, POSITIVE),
        lambda v: stats.maxwell(scale=v**0.5),
        INVERSE,
        None,
    ),
    "half normal": Case(sb.HalfNormal(x, precision=t), lambda v: stats.halfnorm(scale=v**-0.5), GAMMA, None),
    "weibull": Case(
        sb.Weibull(x, shape=k, scale=t ** (1 / k)),
        lambda v: stats.weibull_min(3, scale=v ** (1 / 3)),
        INVERSE,
        None,
    ),
    "pareto": Case(sb.Pareto(x, shape=t, minimum=m), lambda v: stats.pareto(v, scale=0.75), GAMMA, None),
    "inverse gaussian": Case(
        sb.InverseGaussian(x, mean=m, shape=t), lambda v: stats.invgauss(0.75 / v, scale=v), GAMMA, None
    ),
    "power law": Case(sb.Density(t * x ** (t - 1), (x, 0, 1)), stats.powerlaw, GAMMA, None),
    "variance": Case(
        sb.Normal(x, mean=m, variance=t), lambda v: stats.norm(0.75, v**0.5), INVERSE, "StudentT"
    ),
    "precision": Case(
        sb.Normal(x, mean=m, precision=t), lambda v: stats.norm(0.75, v**-0.5), GAMMA, "StudentT"
    ),
    "log variance": Case(
        sb.LogNormal(x, log_mean=m, log_variance=t),
        lambda v: stats.lognorm(v**0.5, scale=np.exp(0.75)),
        INVERSE,
        None,
    ),
    "mean": Case(sb.Normal(x, mean=t, sd=k), lambda v: stats.norm(v, 3), NORMAL, "Normal"),
    "linked mean": Case(
        sb.Normal(x, mean=k * t + m, sd=2), lambda v: stats.norm(3 * v + 0.75, 2), NORMAL, "Normal"
    ),
    "log mean": Case(
        sb.LogNormal(x, log_mean=t, log_sd=m),
        lambda v: stats.lognorm(0.75, scale=np.exp(v)),
        NORMAL,
        "LogNormal",
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def draws(case, count):
    return [round(value, 3) or value for value in case.oracle(0.625).rvs(count, random_state=4).tolist()]


def height(frozen, value):
    return (frozen.pmf if hasattr(frozen, "pmf") else frozen.pdf)(value)


def evidence_of(case, data):
    prior = case.prior[1]

    def joint(v):
        v = np.where(abs(v) < 1e-100, 1e-100, v)
        return np.nan_to_num(
            prior.pdf(v) * np.prod([height(case.oracle(v), value) for value in data], axis=0)
        )

    with np.errstate(all="ignore"):
        return integrate.tanhsinh(joint, *prior.support(), minlevel=7).integral


def at_data(expr, model, data):
    """A formula evaluated by SymPy alone."""
    written = expr.subs(VALUES).subs(model.n, len(data)).doit()
    return float(written.subs({sp.IndexedBase("x")[row]: value for row, value in enumerate(data, 1)}))


def known(model):
    return model.subs(
        {symbol: value for symbol, value in VALUES.items() if symbol in model.state.structure.known}
    )


def test_the_formulas_agree_with_quadrature(case):
    model, (*data, new) = sb.Model(case.likelihood, case.prior[0]), draws(case, 5)
    evidence, posterior, predictive = evidence_of(case, data), model.posterior(), model.predictive()
    assert (posterior.family, posterior.conditions, predictive.family) == (
        case.prior[0].family,
        (),
        case.predictive,
    )
    assert model.conjugacy().updates == posterior.parameters
    assert at_data(model.evidence(), model, data) == pytest.approx(evidence, rel=1e-9)
    assert at_data(model.log_evidence(), model, data) == pytest.approx(np.log(evidence), rel=1e-9)
    joint = case.prior[1].pdf(0.4) * np.prod(height(case.oracle(0.4), data))
    assert at_data(posterior.expr.subs(t, 0.4), model, data) == pytest.approx(joint / evidence, rel=1e-9)
    predicted = predictive.expr.subs(predictive.variables[0], new)
    assert at_data(predicted, model, data) == pytest.approx(
        evidence_of(case, [*data, new]) / evidence, rel=1e-9
    )


def test_the_answers_with_data_agree_with_quadrature(case):
    *data, new = draws(case, 41)
    model, evidence = known(sb.Model(case.likelihood, case.prior[0])).observe(data), evidence_of(case, data)
    assert float(model.log_evidence()) == pytest.approx(np.log(evidence), rel=1e-9)
    assert model.predictive().pdf(new) == pytest.approx(evidence_of(case, [*data, new]) / evidence, rel=1e-8)


def test_a_raw_formula_gives_the_named_familys_answer(case):
    named = sb.Model(case.likelihood, case.prior[0])
    expected = known(named).observe(draws(case, 4))
    for arranged in (case.likelihood.expr, sp.exp(sp.expand(case.likelihood.log_expr), evaluate=False)):
        likelihood = sb.Density(arranged, (x, case.likelihood.support))
        kernel = case.prior[0].expr.as_independent(t, as_Add=False)[1]
        raw = sb.Model(likelihood, sb.Density(kernel, (t, case.prior[0].support)))
        assert raw.posterior().family == named.posterior().family
        found = known(raw).observe(draws(case, 4))
        assert list(map(float, found.posterior().parameters.values())) == pytest.approx(
            list(map(float, expected.posterior().parameters.values())), rel=1e-12
        )
        assert float(found.log_evidence()) == pytest.approx(float(expected.log_evidence()), rel=1e-12)


def test_updating_point_by_point_in_any_order_equals_updating_at_once(case):
    model, data = known(sb.Model(case.likelihood, case.prior[0])), draws(case, 5)
    at_once = list(map(float, model.observe(data).posterior().parameters.values()))
    prior, appended = model.observe([]).posterior(), model
    for value in random.Random(0).sample(data, len(data)):
        prior = known(sb.Model(case.likelihood, prior)).observe(value).posterior()
        appended = appended.observe(value)
    for posterior in (prior, appended.posterior()):
        assert list(map(float, posterior.parameters.values())) == pytest.approx(at_once, rel=1e-12)


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("spelling", ["variance", "precision"])
def test_mean_and_variance_both_unknown(spelling, logged):
    data, prefix = [0.5, 2.25, 1.5], "log_" * logged
    family, (scale_prior, scale_oracle) = (
        sb.LogNormal if logged else sb.Normal,
        INVERSE if spelling == "variance" else GAMMA,
    )
    likelihood = family(x, **{f"{prefix}mean": mu, prefix + spelling: t})
    mean_prior = sb.Normal(mu, mean=m, **{spelling: t / k if spelling == "variance" else t * k})
    model = sb.Model(likelihood, scale_prior, mean_prior)
    means, logs = np.meshgrid(np.sinh(grid := np.linspace(-7, 7, 1401)), np.linspace(-14, 14, 561))
    sd = np.exp(logs / 2 if spelling == "variance" else -logs / 2)
    weights = (
        scale_oracle.pdf(np.exp(logs))
        * np.exp(logs)
        * stats.norm.pdf(means, 0.75, sd / 3**0.5)
        * np.cosh(grid)
    )

    def evidence_at(values):
        heights = [
            stats.norm.pdf(np.log(v), means, sd) / v if logged else stats.norm.pdf(v, means, sd)
            for v in values
        ]
        return np.sum(weights * np.prod(heights, axis=0)) * 0.01 * 0.05

    assert [factor.family for factor in model.posterior().factors] == ["Normal", scale_prior.family]
    assert model.posterior(mu).family == "StudentT"
    assert (model.predictive().base if logged else model.predictive()).family == "StudentT"
    assert at_data(model.evidence(), model, data) == pytest.approx(evidence_at(data), rel=1e-8)
    predicted = known(model).observe(data).predictive().pdf(3.0)
    assert predicted == pytest.approx(evidence_at([*data, 3.0]) / evidence_at(data), rel=1e-8)


def test_the_scale_is_given_in_centred_squares():
    model = sb.Model(sb.Normal(x, mean=mu, variance=t), sb.Normal(mu, mean=m, variance=t / k), INVERSE[0])
    data, n, (i, j) = sp.IndexedBase("x"), model.n, sp.symbols("i j", integer=True)
    squares = sp.Sum((data[i] - sp.Sum(data[j], (j, 1, n)) / n) ** 2, (i, 1, n))
    shrinkage = k * n * (m - sp.Sum(data[i], (i, 1, n)) / n) ** 2 / (k + n) / 2
    assert model.posterior(t).parameters["scale"] == b + squares / 2 + shrinkage


def test_covariates_and_two_samples():
    y, s, i = sp.IndexedBase("y"), sp.IndexedBase("s"), sp.Symbol("i")
    slope = sb.Model(sb.Normal(y[i], mean=t * s[i], sd=2), NORMAL[0]).subs(a=2.5, b=1.75)
    ys, ss = np.array([1.5, -0.5, 4]), np.array([1, 0, 2.5])
    marginal = stats.multivariate_normal(2.5 * ss, 4 * np.eye(3) + 1.75 * np.outer(ss, ss))
    assert float(slope.observe(y=ys, s=ss).log_evidence()) == pytest.approx(marginal.logpdf(ys), rel=1e-12)
    assert float(slope.observe(y=1.5, s=0).log_evidence()) == pytest.approx(
        stats.norm.logpdf(1.5, 0, 2), rel=1e-12
    )
    both = sb.Model([sb.Poisson(x, rate=t), sb.Exponential("w", rate=t)], GAMMA[0]).subs(a=2.5, b=1.75)
    expected = integrate.quad(
        lambda v: GAMMA[1].pdf(v) * stats.poisson.pmf([1, 4], v).prod() * v * np.exp(-3 * v), 0, 50
    )
    assert float(both.observe(x=[1, 4], w=[3]).evidence()) == pytest.approx(expected[0], rel=1e-9)
