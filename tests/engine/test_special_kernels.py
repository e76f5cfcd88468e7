"""Kernels whose integrals are special functions or mixtures, against quadrature."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

x, t, a, b, c = sp.symbols("x t a b c")
BETA = sb.Beta(t, alpha=a, beta=b), stats.beta(2.5, 1.5)
GAMMA = sb.Gamma(t, shape=a, rate=b), stats.gamma(2.5, scale=1 / 1.5)
COUNTS, OUTCOMES, REALS = [9, 14, 11], [1, 0, 0] * 8, [0.5, -1.25, 2.0]

CASES = {
    "Bessel K": (
        sb.Normal(x, mean=c, variance=t),
        GAMMA,
        REALS,
        lambda v, d: stats.norm.pdf(d, 0.75, v**0.5),
    ),
    "Kummer": (sb.Poisson(x, rate=20 * c * t), BETA, COUNTS, lambda v, d: stats.poisson.pmf(d, 15 * v)),
    "Gauss": (sb.Bernoulli(x, p=c * t), BETA, OUTCOMES, lambda v, d: stats.bernoulli.pmf(d, 0.75 * v)),
    "Tricomi": (sb.Poisson(x, rate=t + c), GAMMA, COUNTS, lambda v, d: stats.poisson.pmf(d, v + 0.75)),
    "Bessel I": (
        sb.VonMises(x, direction=t, concentration=c),
        (sb.VonMises(t, direction=a, concentration=b), stats.vonmises(1.5, 2.5)),
        REALS,
        lambda v, d: stats.vonmises.pdf(d, 0.75, v),
    ),
    "beta prime": (
        sb.NegativeBinomial(x, successes=c, p=1 / (1 + t)),
        (sb.BetaPrime(t, alpha=a, beta=b), stats.betaprime(2.5, 1.5)),
        COUNTS,
        lambda v, d: stats.nbinom.pmf(d, 0.75, 1 / (1 + v)),
    ),
    "generalised gamma": (
        sb.Weibull(x, shape=c, scale=1 / t),
        (
            sb.Density(t ** (a - 1) * sp.exp(-b * t**c), (t, 0, sp.oo)),
            stats.gengamma(2.5 / 0.75, 0.75, scale=1.5 ** (-1 / 0.75)),
        ),
        [0.5, 2.0],
        lambda v, d: stats.weibull_min.pdf(d, 0.75, scale=1 / v),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_closed_form_agrees_with_quadrature(name):
    likelihood, (prior, frozen), data, height = CASES[name]
    model = sb.Model(likelihood, prior)
    assert not model.evidence().has(sp.Integral)
    ends = (-np.pi, np.pi) if name == "Bessel I" else frozen.support()
    evidence, moment = (
        integrate.quad(
            lambda v, k=k: v**k * frozen.pdf(v) * height(v, data).prod(), *ends, epsabs=0, epsrel=1e-11
        )[0]
        for k in (0, 1)
    )
    assert sb.lambdify([x, a, b, c], model.evidence())(data, 2.5, 1.5, 0.75) == pytest.approx(
        evidence, rel=1e-9, abs=0
    )
    observed = model.subs(a=2.5, b=1.5, c=0.75).observe(data)
    assert float(observed.log_evidence()) == pytest.approx(np.log(evidence), rel=1e-9)
    assert float(observed.posterior().mean()) == pytest.approx(moment / evidence, rel=1e-9)


def test_an_imperfect_test_gives_a_mixture_of_betas():
    model = sb.Model(
        sb.Binomial(x, trials=30, p=0.9 * t + 0.05 * (1 - t)), sb.Beta(t, alpha=2, beta=3)
    ).observe(7)
    expected = integrate.quad(
        lambda v: stats.beta.pdf(v, 2, 3) * stats.binom.pmf(7, 30, 0.05 + 0.85 * v), 0, 1
    )[0]
    assert {component.family for component in model.posterior().components} == {"Beta"}
    assert float(model.evidence()) == pytest.approx(expected, rel=1e-10)


def test_a_long_mixture_is_weighted_in_log_space():
    count, successes, trials = 200, 700_000, 2_000_000
    shapes = np.arange(1, count + 1)
    prior = sb.Mixture([(sp.Rational(1, count), sb.Beta(t, alpha=k, beta=count + 1 - k)) for k in shapes])
    posterior = sb.Model(sb.Binomial(x, trials=trials, p=t), prior).observe(successes).posterior()
    # Equal weights on these betas add up to a flat prior.
    assert float(posterior.mean()) == pytest.approx((successes + 1) / (trials + 2), rel=1e-12)
    masses = stats.betabinom.pmf(successes, trials, shapes, count + 1 - shapes)
    assert list(map(float, posterior.weights)) == pytest.approx(masses / masses.sum(), rel=1e-6)


def test_a_spike_and_slab():
    prior = sb.Mixture([(0.5, sb.PointMass(t, 0)), (0.5, sb.Normal(t, mean=0, variance=2))])
    posterior = sb.Model(sb.Normal(x, mean=t, sd=1), prior).observe([0.5, 1.5, -0.5, 1.5]).posterior()
    assert float(posterior.probability(sp.Eq(t, 0))) == pytest.approx(3 / (3 + np.e))


@pytest.mark.parametrize("power", [1, 2])
def test_a_log_that_vanishes_at_a_pole_keeps_an_expectation_finite(power):
    general = sb.Beta(t, alpha=1, beta=b).expect((sp.log(t) / (1 - t)) ** power)
    exact = integrate.quad(lambda u: (np.log1p(-u * u) / u**2) ** power, 0, 1)[0]  # t = 1 - u**2
    assert float(general.subs(b, sp.S.Half)) == pytest.approx(exact, rel=1e-8)
