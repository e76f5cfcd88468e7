import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import symbayes as sb

x, t, a, b, c, k, m, v = sp.symbols("x t a b c k m v")
BETA = sb.Beta(t, alpha=6, beta=4)


def test_point_estimates():
    squared, absolute = (sb.bayes_action(BETA, loss, a) for loss in ((t - a) ** 2, abs(t - a)))
    assert (squared.action, squared.risk) == (sp.Rational(3, 5), sp.Rational(6, 275))
    assert [absolute.action, absolute.risk] == pytest.approx([0.6069151671894, 0.1202745179945], abs=1e-12)
    assert pickle.loads(pickle.dumps(squared)) == squared


@pytest.mark.parametrize(
    "loss", [sp.Ne(a, x), 1 - sp.KroneckerDelta(a, x), sp.Piecewise((0, sp.Eq(x, a)), (1, True))]
)
def test_guessing_the_next_toss(loss):
    model = sb.Model(sb.Bernoulli("toss", p=t), sb.Flat(t)).observe([1, 1, 0, 1, 0, 1, 1, 0])
    best = sb.bayes_action(model.predictive(sb.Bernoulli(x, p=t)), loss, a)
    assert (best.action, best.risk, best.risks[0]) == (1, sp.Rational(2, 5), sp.Rational(3, 5))


DENSITIES = {
    "beta": (BETA, stats.beta(6, 4).pdf, (0, 1)),
    "truncated": (sb.Gamma(t, shape=3, rate=2).truncate(1, 4), stats.gamma(3, scale=0.5).pdf, (1, 4)),
    "mixture": (
        sb.Mixture([(0.4, sb.Gamma(t, shape=9, rate=9)), (0.6, sb.Gamma(t, shape=30, rate=10))]),
        lambda u: 0.4 * stats.gamma.pdf(u, 9, scale=1 / 9) + 0.6 * stats.gamma.pdf(u, 30, scale=0.1),
        (0, 12),
    ),
    "unnamed": (
        sb.Density(sp.exp(-(t**3) - t) * t**4, (t, 0, sp.oo)),
        lambda u: np.exp(-(u**3) - u) * u**4,
        (0, 5),
    ),
}
LOSSES = {
    "weighted": (t - a) ** 2 / t,
    "linex": sp.exp(2 * (a - t)) - 2 * (a - t) - 1,
    "entropy": a / t - sp.log(a / t) - 1,
    "other entropy": t / a - sp.log(t / a) - 1,
    "pinball": sp.Max(3 * (t - a), a - t),
    "relative": abs(a / t - 1),
    "precautionary": (t - a) ** 2 / a,
    "quartic": (t - a) ** 4,
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("density", DENSITIES)
def test_against_numeric_minimisation(density, loss):
    density, pdf, (low, high) = DENSITIES[density]
    function = sp.lambdify((t, a), LOSSES[loss])
    nodes, weights = np.polynomial.legendre.leggauss(150)

    def risk(action):
        sides = [
            (p + (q - p) * (nodes + 1) / 2, weights * (q - p)) for p, q in ((low, action), (action, high))
        ]
        u, w = map(np.concatenate, zip(*sides, strict=True))
        return np.average(function(u, np.full_like(u, action)), weights=w * pdf(u))

    found = optimize.minimize_scalar(risk, bounds=(low + 1e-3, high), options={"xatol": 1e-9})
    best = sb.bayes_action(density, LOSSES[loss], a)
    assert float(best.action) == pytest.approx(found.x, abs=1e-6)
    assert float(best.risk) == pytest.approx(found.fun, rel=1e-8)


def test_formulas_and_their_conditions():
    normal, gamma = sb.Normal(t, mean=m, variance=v), sb.Gamma(t, shape=k, rate=b)
    linex = sb.bayes_action(normal, sp.exp(c * (a - t)) - c * (a - t) - 1, a)
    assert (linex.action, linex.risk) == (m - c * v / 2, c**2 * v / 2)
    assert sb.bayes_action(normal, abs(t - a), a).action == m
    weighted = sb.bayes_action(gamma, (t - a) ** 2 / t, a).action
    assert weighted.subs(k, 3) == 2 / b and weighted.subs(k, sp.S.Half) is sp.nan
    pinball = sb.bayes_action(normal, sp.Piecewise((c * (t - a), t > a), (k * (a - t), True)), a).action
    assert float(pinball.subs({m: 1, v: 4, c: 3, k: 1})) == pytest.approx(stats.norm.ppf(0.75, 1, 2))
    assert pinball.subs({c: -3, k: 1}) is sp.nan


def test_discrete_predictives():
    orders = np.arange(20)
    profits = [stats.poisson(7).expect(lambda y, q=q: 3 * q - 5 * np.minimum(q, y)) for q in orders]
    best = sb.bayes_action(sb.Poisson(t, rate=7), 3 * a - 5 * sp.Min(a, t), a)
    assert best.action == np.argmin(profits) and float(best.risk) == pytest.approx(min(profits))
    assert sb.bayes_action(sb.Poisson(t, rate=7.5), sp.Ne(a, t), a).action == 7


def test_losses_that_need_a_search():
    window = sb.bayes_action(BETA, abs(t - a) > 0.1, a)
    law = stats.beta(6, 4)
    centre = optimize.brentq(lambda u: law.pdf(u + 0.1) - law.pdf(u - 0.1), 0.3, 0.8)
    assert [window.action, window.risk] == pytest.approx(
        [centre, 1 - law.cdf(centre + 0.1) + law.cdf(centre - 0.1)]
    )
    huber = sp.Piecewise(((t - a) ** 2 / 2, abs(t - a) < 1), (abs(t - a) - 0.5, True))
    action = float(sb.bayes_action(sb.Gamma(t, shape=3, rate=2), huber, a).action)
    slope = integrate.quad(
        lambda u: np.clip(action - u, -1, 1) * u**2 * np.exp(-2 * u), 0, 30, points=[action - 1, action + 1]
    )
    assert slope[0] == pytest.approx(0, abs=1e-9)


def test_several_parameters_and_actions():
    priors = sb.Normal(m, mean=0, variance=v), sb.InverseGamma(v, shape=3, scale=2)
    posterior = sb.Model(sb.Normal(x, mean=m, variance=v), *priors).observe([1, 2, 4]).posterior()
    variance, centre = stats.invgamma(4.5, scale=2 + (21 - 49 / 4) / 2), 7 / 4
    assert sb.bayes_action(posterior, (m - a) ** 2 / v, a).risk == sp.Rational(1, 4)
    assert sb.bayes_action(posterior, (m - a) ** 2 + abs(v - b), [a, b]).action == pytest.approx(
        (centre, variance.median())
    )
    coupled = sb.bayes_action(posterior, (m - a) ** 2 + (v - b) ** 2 + (a - b) ** 2, (a, b)).action
    assert list(map(float, coupled)) == pytest.approx(
        np.linalg.solve([[2, -1], [-1, 2]], [centre, variance.mean()])
    )
    pair = sb.Joint(sb.Normal(m, mean=3, sd=1), sb.Normal(t, mean=1, sd=2))
    upper = sb.bayes_action(pair, sp.Max(3 * (m - t - a), a - m + t), a).action
    assert float(upper) == pytest.approx(stats.norm.ppf(0.75, 2, 5**0.5))


@pytest.mark.parametrize(
    ("actions", "best"), [((a, 0, 1), 1), ((a, sp.Integers), 2), ((a, [0, 5]), 0), ("a", sp.Rational(7, 4))]
)
def test_ranges_of_actions(actions, best):
    assert sb.bayes_action(sb.Normal(t, mean=1.75, sd=1), "(t - a)^2", actions).action == best


def test_table_of_actions():
    posterior = sb.Beta(t, alpha=8, beta=4)
    best = sb.bayes_action(posterior, {"keep": t > 0.5, "reject": sp.Piecewise((19, t <= 0.5), (0, True))})
    assert best.action == "keep" and best.risks == {
        "keep": sp.Rational(227, 256),
        "reject": sp.Rational(551, 256),
    }
    assert sb.bayes_action(sb.Cauchy(t, location=0, scale=1), {"bet": t**2, "pass": 5}).action == "pass"


@pytest.mark.parametrize(
    ("density", "loss", "action", "error", "words"),
    [
        (sb.Cauchy(t, location=0, scale=1), (t - a) ** 2, a, sb.ImproperError, "risk is infinite"),
        (sb.Cauchy(t, location=0, scale=1), abs(t - a), a, sb.ImproperError, "risk is infinite"),
        (sb.StudentT(t, df=2, location=0, scale=1), (t - a) ** 2, a, sb.ImproperError, "risk is infinite"),
        (BETA, sp.Ne(t, a), a, sb.ModelError, "mode"),
        (BETA, -((t - a) ** 2), a, sb.ModelError, "No action is best"),
        (BETA, (t - b) ** 2, a, sb.ModelError, "does not involve the action"),
        (BETA, (x - a) ** 2, a, sb.ModelError, "does not involve t"),
        (BETA, (t - a) ** 2, None, sb.ModelError, "which symbol"),
        (sb.Normal(t, mean=m, sd=1), 1 - sp.exp(-((t - a) ** 2)), a, sb.NoClosedFormError, "values to m"),
    ],
)
def test_refusals(density, loss, action, error, words):
    with pytest.raises(error, match=words):
        sb.bayes_action(density, loss, action)


@pytest.mark.parametrize(("loss", "words"), [((t - a) ** 2, "differentiate"), (abs(t - a), "Leibniz")])
def test_derivations(loss, words):
    derivation = sb.explain(sb.bayes_action, sb.Normal(t, mean=m, variance=v), loss, a)
    assert words in str(derivation) and derivation.verify()
