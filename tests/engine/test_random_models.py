"""Random models, built from families, links, truncations, mixtures and censoring, against quadrature.

The oracle is written with SciPy alone. A refusal is allowed; a wrong answer is not.
"""

import math
import os
import random
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

x, t = sp.symbols("x t")
CASES = int(os.environ.get("SYMBAYES_RANDOM_MODELS", "40"))
TOLERANCE = 2e-7


class Prior(NamedTuple):
    density: sb.Density
    pdf: object
    breaks: list
    atoms: dict


def from_scipy(density, frozen):
    low, high = frozen.support()
    return Prior(density, frozen.pdf, [low, *frozen.ppf([0.05, 0.5, 0.95]), high], {})


def typed(prior):
    """The same prior as a formula with the wrong constant."""
    low, high = (sp.nsimplify(end) for end in (prior.breaks[0], prior.breaks[-1]))
    return prior._replace(density=sb.Density(3 * prior.density.expr, (t, low, high)))


def base_prior(rng, domain):
    a, b = rng.choice([1, 1.5, 2, 3, 4.5]), rng.choice([1, 2, 2.5, 4])
    choices = {
        "unit": [
            (sb.Beta(t, alpha=a, beta=b), stats.beta(a, b)),
            (sb.Uniform(t, lower=0.125, upper=0.875), stats.uniform(0.125, 0.75)),
            (sb.Density(1 - sp.Abs(2 * t - 1), (t, 0, 1)), stats.triang(0.5)),
        ],
        "positive": [
            (sb.Gamma(t, shape=a, rate=b), stats.gamma(a, scale=1 / b)),
            (sb.InverseGamma(t, shape=a + 3, scale=b), stats.invgamma(a + 3, scale=b)),
            (sb.LogNormal(t, log_mean=0, log_sd=0.5), stats.lognorm(0.5)),
            (sb.Pareto(t, shape=a + 3, minimum=0.5), stats.pareto(a + 3, scale=0.5)),
            (sb.Uniform(t, lower=0.25, upper=6), stats.uniform(0.25, 5.75)),
            (sb.Weibull(t, shape=2, scale=b), stats.weibull_min(2, scale=b)),
            (sb.Lomax(t, shape=a + 4, scale=b), stats.lomax(a + 4, scale=b)),
            (sb.Beta(t, alpha=a + 1, beta=b), stats.beta(a + 1, b)),
        ],
        "real": [
            (sb.Normal(t, mean=a - 2, sd=b), stats.norm(a - 2, b)),
            (sb.Laplace(t, location=a - 2, scale=b), stats.laplace(a - 2, b)),
            (sb.Logistic(t, location=0, scale=1), stats.logistic()),
            (sb.Uniform(t, lower=-2, upper=3), stats.uniform(-2, 5)),
            (sb.Gamma(t, shape=a, rate=b), stats.gamma(a, scale=1 / b)),
        ],
    }
    prior = from_scipy(*rng.choice(choices[domain]))
    return typed(prior) if rng.random() < 0.3 else prior


def mass(function, breaks):
    edges = np.unique(np.array(breaks, dtype=float))

    def away_from_zero(v):  # SciPy's beta density overflows at subnormal numbers
        return function(np.where(abs(v) < 1e-100, 1e-100, v))

    found = integrate.tanhsinh(away_from_zero, edges[:-1], edges[1:], rtol=1e-11, minlevel=5, maxlevel=7)
    return found.integral.sum()


def truncated(rng, prior):
    low, high = sorted(round(end, 2) for end in rng.sample(prior.breaks[1:4], 2))
    low, high = rng.choice([(low, high), (low, prior.breaks[-1]), (prior.breaks[0], high)])
    breaks = [low, *(point for point in prior.breaks if low < point < high), high]
    share = mass(prior.pdf, breaks)
    return Prior(
        prior.density.truncate(low, high),
        lambda v: prior.pdf(v) * (low <= v) * (v <= high) / share,
        breaks,
        {},
    )


def random_prior(rng, domain):
    def component():
        prior = base_prior(rng, domain)
        return truncated(rng, prior) if rng.random() < 0.3 else prior

    first, shape = component(), rng.random()
    if shape < 0.6:
        return first
    if shape < 0.8:
        second = component()
        density = sb.Mixture([(0.25, first.density), (0.75, second.density)])
        return Prior(
            density, lambda v: first.pdf(v) / 4 + 0.75 * second.pdf(v), first.breaks + second.breaks, {}
        )
    if shape < 0.9:
        density = sb.Mixture([(0.5, sb.PointMass(t, 0.5)), (0.5, first.density)])
        return Prior(density, lambda v: first.pdf(v) / 2, first.breaks, {0.5: 0.5})
    atoms = {0.25: 0.125, 0.5: 0.5, 0.75: 0.375}
    return Prior(sb.Finite(t, atoms), np.zeros_like, [0, 1], atoms)


LINKS = {
    "unit": [
        ("unit", t),
        ("unit", 1 - t),
        ("unit", t / 2 + sp.Rational(1, 4)),
        ("real", 1 / (1 + sp.exp(-t))),
        ("unit", t**2),
        ("positive", sp.exp(-t)),
        ("positive", t / (1 + t)),
    ],
    "positive": [
        ("positive", t),
        ("positive", t),
        ("positive", 1 / t),
        ("positive", 3 * t),
        ("positive", t**2),
        ("real", sp.exp(t / 2)),
        ("positive", t + 1),
    ],
    "real": [("real", t), ("real", 2 * t - 1), ("positive", sp.log(t)), ("real", -t)],
}

LIKELIHOODS = [
    ("unit", lambda v: sb.Bernoulli(x, p=v), stats.bernoulli),
    ("unit", lambda v: sb.Binomial(x, trials=4, p=v), lambda v: stats.binom(4, v)),
    ("unit", lambda v: sb.Geometric(x, p=v, start=1), stats.geom),
    ("unit", lambda v: sb.NegativeBinomial(x, successes=2, p=v), lambda v: stats.nbinom(2, v)),
    ("positive", lambda v: sb.Poisson(x, rate=v), stats.poisson),
    ("positive", lambda v: sb.Exponential(x, rate=v), lambda v: stats.expon(scale=1 / v)),
    ("positive", lambda v: sb.Gamma(x, shape=2, scale=v), lambda v: stats.gamma(2, scale=v)),
    ("positive", lambda v: sb.Normal(x, mean=1, variance=v), lambda v: stats.norm(1, v**0.5)),
    ("positive", lambda v: sb.Uniform(x, lower=0, upper=v), lambda v: stats.uniform(0, v)),
    ("positive", lambda v: sb.Pareto(x, shape=v, minimum=1), stats.pareto),
    ("positive", lambda v: sb.Weibull(x, shape=2, scale=v), lambda v: stats.weibull_min(2, scale=v)),
    ("positive", lambda v: sb.Laplace(x, location=0, scale=v), lambda v: stats.laplace(0, v)),
    ("real", lambda v: sb.Normal(x, mean=v, sd=2), lambda v: stats.norm(v, 2)),
    ("real", lambda v: sb.LogNormal(x, log_mean=v, log_sd=1), lambda v: stats.lognorm(1, scale=np.exp(v))),
    ("real", lambda v: sb.Laplace(x, location=v, scale=1), stats.laplace),
    ("real", lambda v: sb.Density(sp.exp(v - x), (x, v, sp.oo)), stats.expon),
    ("real", lambda v: sb.Gumbel(x, location=v, scale=1), stats.gumbel_r),
]


def density_of(frozen, values):
    return (frozen.pmf if hasattr(frozen, "pmf") else frozen.pdf)(values)


def compare(seed):
    rng = random.Random(seed)
    kind, likelihood, oracle = rng.choice(LIKELIHOODS)
    domain, link = rng.choice(LINKS[kind])
    prior, linked = random_prior(rng, domain), sp.lambdify(t, link)
    inside = sorted(point for point in prior.breaks if math.isfinite(point))
    truth = next(iter(prior.atoms), inside[len(inside) // 2] * 0.9 + inside[len(inside) // 2 - 1] * 0.1)
    *data, new, bound = (
        round(v, 2) or v for v in oracle(linked(truth)).rvs(rng.choice([3, 5, 18]), seed).tolist()
    )
    censored = rng.random() < 0.3 and oracle(linked(truth)).sf(bound) > 0
    crossings = [root for v in (*data, new, bound) for root in crossing(link, v)]
    breaks = [*prior.breaks, *(v for v in crossings if min(prior.breaks) < v < max(prior.breaks))]

    def integral(factor, upper=math.inf):
        def weighted(v):
            frozen = oracle(linked(v))
            likelihoods = [density_of(frozen, value) for value in data] + [frozen.sf(bound)] * int(censored)
            return np.nan_to_num(factor(v, frozen) * np.prod(likelihoods, axis=0), posinf=0)

        spread = mass(
            lambda v: np.nan_to_num(prior.pdf(v) * weighted(v)), [min(end, upper) for end in breaks]
        )
        return spread + sum(weight * weighted(v) for v, weight in prior.atoms.items() if v <= upper)

    evidence = integral(lambda v, frozen: 1)
    model = sb.Model(likelihood(link), prior.density).observe(data)
    model = model.observe(x > bound) if censored else model
    if evidence == 0:
        with pytest.raises(sb.DataError):
            model.posterior()
        return
    posterior, cut = model.posterior(), round(truth, 2) + 0.015625
    assert float(model.evidence()) == pytest.approx(evidence, rel=TOLERANCE, abs=0), model
    assert float(posterior.mean()) == pytest.approx(integral(lambda v, _: v) / evidence, rel=TOLERANCE), model
    assert posterior.cdf(cut) == pytest.approx(integral(lambda v, _: 1, cut) / evidence, rel=TOLERANCE), model
    predicted = integral(lambda _, frozen: density_of(frozen, new)) / evidence
    assert model.predictive().pdf(new) == pytest.approx(predicted, rel=TOLERANCE), model


def crossing(link, value):
    """Where the link equals a data value: the oracle's integrand may have a kink there."""
    if link.has(sp.exp):
        return [2 * math.log(value)] if value > 0 else []
    return [float(root) for root in sp.solve(link - sp.Rational(value), t) if root.is_real]


# The later seeds reach far tails, kinks inside sums over rows, and long predictives.
@pytest.mark.parametrize("seed", [*range(CASES), 424, 456, 496])
def test_every_answer_agrees_with_quadrature(seed):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        compare(seed)
