"""The curves are the densities that they claim to be."""

import sys

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure
from scipy import stats

import symbayes as sb


@pytest.fixture
def ax():
    return Figure().subplots()


def curves(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


def test_a_density_is_shaded_over_its_interval(ax):
    ((points, heights),) = curves(sb.Gamma("t", shape=3, rate=2).plot(ax, mass=0.9)).values()
    exact = stats.gamma(3, scale=0.5)
    assert heights == pytest.approx(exact.pdf(points))
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == pytest.approx(exact.interval(0.9))


@pytest.mark.parametrize("size", [1, None])
def test_prior_likelihood_and_posterior(ax, size):
    model = sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Beta(alpha=a, beta=3)", n=size).subs(a=2).observe(7)
    drawn = curves(model.plot(ax=ax))
    points = drawn["prior"][0]
    assert drawn["prior"][1] == pytest.approx(stats.beta.pdf(points, 2, 3))
    assert drawn["posterior"][1] == pytest.approx(stats.beta.pdf(points, 9, 6))
    likelihood, exact = drawn["likelihood (scaled)"][1], stats.binom.pmf(7, 10, points)
    assert likelihood / likelihood.max() == pytest.approx(exact / exact.max())


def test_a_finite_prior(ax):
    model = sb.Model("x ~ Bernoulli(p=p)", sb.Finite("p", {0.2: 0.5, 0.9: 0.5})).observe([1, 1, 0])
    low, high = curves(model.plot(ax=ax))["likelihood (scaled)"][1]
    assert high / low == pytest.approx(0.081 / 0.032)


def test_one_of_several_parameters(ax):
    model = sb.Model("x ~ Normal(mean=m, variance=v)", "m ~ Flat()", "v ~ InverseGamma(shape=3, scale=2)")
    model = model.observe([1, 2, 4, 5])
    points, heights = curves(model.plot("v", ax))["prior"]
    assert heights == pytest.approx(stats.invgamma.pdf(points, 3, scale=2))
    assert list(curves(model.plot("m", Figure().subplots()))) == ["posterior"]
    with pytest.raises(sb.ModelError, match="which of m, v"):
        model.plot()


def test_awkward_names_draw(ax):
    sb.Poisson(sp.Symbol("$\\frac{$"), rate=3).plot(ax).figure.draw_without_rendering()
    assert np.all(ax.lines[0].get_xdata() % 1 == 0)


def test_refusals(monkeypatch):
    with pytest.raises(sb.ModelError, match="needs values for a"):
        sb.Gamma("t", shape="a", rate=1).plot()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(sb.SymbayesError, match="needs Matplotlib"):
        sb.Gamma("t", shape=2, rate=1).plot()
