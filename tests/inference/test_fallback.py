"""Posteriors with no closed form, against published values and dense grids."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

x, t, m, s = sp.symbols("x t m s")


def test_gamma_shape():
    model = sb.Model(sb.Gamma(x, shape=t, rate=1), sb.Exponential(t, rate=1)).observe([1, 2, 4])
    assert model.posterior().family is None
    assert float(model.posterior().mean()) == pytest.approx(2.068085319, abs=1e-9)


def test_logistic_slope():
    kernel = sp.exp(3 * t) / sp.prod((1 + sp.exp(t * covariate)) ** 2 for covariate in (-1, 1, 2))
    posterior = sb.Density(kernel, (t, -sp.oo, sp.oo)).normalize()
    assert float(posterior.mean()) == pytest.approx(0.4354161674429, abs=1e-12)


def test_cauchy_location_with_two_modes():
    data = np.array([-20.5, -20.0, -19.25, 19.5, 20.0, 21.0])
    model = sb.Model(sb.Cauchy(x, location=m, scale=1), sb.Normal(m, mean=0, sd=100)).observe(data)
    step = 1 / 256
    grid = np.arange(-300, 300, step)
    masses = stats.cauchy.pdf(data, grid[:, None]).prod(axis=1) * stats.norm.pdf(grid, 0, 100) * step
    assert float(model.log_evidence()) == pytest.approx(np.log(masses.sum()), abs=1e-10)
    masses /= masses.sum()
    posterior = model.posterior()
    assert float(posterior.mean()) == pytest.approx(masses @ grid, rel=1e-10)
    assert float(posterior.mode()) == pytest.approx(grid[masses.argmax()], abs=step)
    assert posterior.quantile(0.25) == pytest.approx(grid[np.searchsorted(masses.cumsum(), 0.25)], abs=step)
    left, right = posterior.hpd(0.9).args
    held = sum(masses[(grid > float(part.inf)) & (grid < float(part.sup))].sum() for part in (left, right))
    assert held == pytest.approx(0.9, abs=1e-3)
    assert np.mean(posterior.sample(5000, rng=0) < 0) == pytest.approx(masses[grid < 0].sum(), abs=0.03)
    new = np.array([-20.0, 0.0, 3000.0])
    np.testing.assert_allclose(
        model.predictive().pdf(new), masses @ stats.cauchy.pdf(new, grid[:, None]), rtol=1e-9
    )


def test_cauchy_location_and_scale():
    data = stats.cauchy.rvs(3, 2, size=40, random_state=0)
    priors = sb.Normal(m, mean=0, sd=10), sb.Exponential(s, rate=1)
    model = sb.Model(sb.Cauchy(x, location=m, scale=s), *priors).observe(data)
    locations, scales = np.arange(-5, 12, 0.05)[:, None], np.exp(np.arange(-2, 3, 0.03))
    logs = stats.cauchy.logpdf(data[:, None, None], locations, scales).sum(axis=0)
    masses = np.exp(logs + stats.norm.logpdf(locations, 0, 10) - scales) * scales * 0.05 * 0.03
    assert float(model.log_evidence()) == pytest.approx(np.log(masses.sum()), abs=1e-9)
    assert float(model.posterior(s).mean()) == pytest.approx((masses * scales).sum() / masses.sum(), rel=1e-9)


def test_a_divergent_posterior_is_an_error():
    model = sb.Model(sb.Cauchy(x, location=0, scale=s), sb.Flat((s, 0, sp.oo))).observe([1.5])
    with pytest.raises(sb.ImproperError):
        float(model.posterior().mean())


def test_a_joint_mode_with_no_closed_form():
    data = stats.cauchy.rvs(3, 2, size=40, random_state=0)
    priors = sb.Normal(m, mean=0, sd=10), sb.Exponential(s, rate=1)
    posterior = sb.Model(sb.Cauchy(x, location=m, scale=s), *priors).observe(data).posterior()
    found = dict(zip(posterior.variables, map(float, posterior.mode()), strict=True))
    gaps, scale = data - found[m], found[s]
    weights = 2 / (scale**2 + gaps**2)
    slopes = [weights @ gaps - found[m] / 100, 40 / scale - scale * weights.sum() - 1]
    np.testing.assert_allclose(slopes, 0, atol=1e-9)
