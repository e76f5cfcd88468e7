import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

x, t, a, b, c, m, v, i, j, n = sp.symbols("x t a b c m v i j n")
X = sp.IndexedBase("x")
MEAN = sp.Sum(X[i], (i, 1, n)) / n
COIN = sb.Model(sb.Binomial(x, trials=10, p=t), sb.Uniform(t, lower=0, upper=1), n=1)
LOCATION = sb.Model(sb.Normal(x, mean=t, sd=1), sb.Flat(t), n=1)


def squared(model):
    return sb.DecisionProblem(model, (t - a) ** 2, a)


def test_risks_of_two_rules_for_a_coin():
    problem, bayes = squared(COIN), (x + 1) / 12
    assert problem.bayes_rule() == bayes
    assert sp.expand(problem.risk(bayes) - (10 * t * (1 - t) + (1 - 2 * t) ** 2) / 144) == 0
    assert sp.expand(problem.risk(x / 10) - t * (1 - t) / 10) == 0
    assert problem.bayes_risk() == problem.integrated_risk(bayes) == sp.Rational(1, 72)
    assert problem.integrated_risk(x / 10) == sp.Rational(1, 60)
    for rule, other in ((bayes, x / 10), (x / 10, bayes)):
        assert problem.dominates(rule, other) is False
        assert (problem.risk(rule) - problem.risk(other)).subs(problem.counterexample(rule, other)) > 0
    assert (problem.is_admissible(bayes), problem.is_admissible(x / 10)) == (True, None)


def test_dominance():
    problem = squared(LOCATION)
    assert [problem.dominates(x, other) for other in (x + 1, 2 * x, x, x / 2)] == [True, True, False, False]
    assert (problem.is_admissible(x + 1), problem.is_admissible(x)) == (False, None)
    with pytest.raises(sb.ImproperError, match="risk is infinite"):
        problem.bayes_risk()


def test_dominance_is_over_the_priors_support():
    bounded = squared(sb.Model(sb.Normal(x, mean=t, sd=1), sb.Uniform(t, lower=-1, upper=1), n=1))
    assert bounded.dominates(x / 2, x) is True
    two_points = squared(sb.Model(sb.Normal(x, mean=t, sd=1), sb.Finite(t, {-1: 0.5, 2: 0.5}), n=1))
    assert two_points.counterexample(x / 2, x) == {t: 2}


def test_a_p_value_is_an_admissible_estimate():
    problem = sb.DecisionProblem(LOCATION, (sp.Piecewise((1, t <= 0), (0, True)) - a) ** 2, a)
    p_value = sp.erfc(x / sp.sqrt(2)) / 2
    assert float(problem.bayes_rule().subs(x, 1.5)) == pytest.approx(0.06680720126886)
    assert [problem.bayes_risk(), problem.integrated_risk(p_value)] == pytest.approx([np.pi**-0.5] * 2)
    assert problem.is_admissible(p_value) is True


def test_rules_in_a_whole_sample():
    normal = squared(sb.Model(sb.Normal(x, mean=t, variance=v), sb.Normal(t, mean=m, variance=b)))
    size = normal.state.structure.limits[0][2]
    assert normal.risk(MEAN) == v / size and normal.risk(X[1]) == v
    assert normal.bayes_risk() == normal.integrated_risk(normal.bayes_rule()) == b * v / (b * size + v)
    rates = squared(sb.Model(sb.Exponential(x, rate=t), sb.Gamma(t, shape=3, rate=2), n=5))
    assert rates.risk(1 / MEAN) == 7 * t**2 / 12
    assert rates.bayes_risk() == sp.Rational(1, 3)
    ends = squared(sb.Model(sb.Uniform(x, lower=0, upper=t), sb.Pareto(t, shape=3, minimum=2), n=3))
    assert ends.risk(sp.Max(X[1], X[2], X[3])) == t**2 / 10


def test_the_best_divisor_of_a_sum_of_squares():
    priors = sb.Flat(m), sb.Density(1 / v, (v, 0, sp.oo))
    problem = sb.DecisionProblem(
        sb.Model(sb.Normal(x, mean=m, variance=v), *priors, n=8), (a / v - 1) ** 2, a
    )
    squares = sp.Sum((X[j] - MEAN) ** 2, (j, 1, n))
    assert (problem.risk(squares / 9), problem.risk(squares / 7)) == (sp.Rational(2, 9), sp.Rational(2, 7))
    assert problem.dominates(squares / 9, squares / 7) is True


@pytest.mark.parametrize("model", [COIN, sb.Model(sb.Bernoulli(x, p=t), sb.Flat(t), n=10)])
def test_absolute_loss(model):
    posteriors = [stats.beta(k + 1, 11 - k) for k in range(11)]
    risks = [
        law.expect(lambda u, law=law: law.median() - u, ub=law.median()) * 2 + law.mean() - law.median()
        for law in posteriors
    ]
    assert float(sb.DecisionProblem(model, abs(t - a), a).bayes_risk()) == pytest.approx(np.mean(risks))


def test_tests_as_rules():
    problem = sb.DecisionProblem(COIN, {"keep": t > 0.5, "reject": sp.Piecewise((3, t <= 0.5), (0, True))})
    nulls = stats.beta(np.arange(1, 12), np.arange(11, 0, -1)).cdf(0.5)
    assert float(problem.bayes_risk()) == pytest.approx(np.minimum(3 * nulls, 1 - nulls).mean())
    assert problem.integrated_risk("keep") == sp.S.Half
    signal = sb.Model(sb.Normal(x, mean=t, sd=1), sb.Finite(t, {0: 0.5, 1: 0.5}), n=1)
    assert float(sb.DecisionProblem(signal, sp.Ne(a, t), a).bayes_risk()) == pytest.approx(stats.norm.sf(0.5))


def test_refusals():
    with pytest.raises(sb.ModelError, match="before observe"):
        squared(COIN.observe(7))
    with pytest.raises(sb.ModelError, match="not a parameter"):
        squared(COIN).risk(t)
    with pytest.raises(sb.ModelError, match="n=1"):
        squared(sb.Model(sb.Poisson(x, rate=t), sb.Flat(t))).risk(x)


def test_derivations_and_plot():
    problem = squared(COIN)
    for call in ((problem.bayes_risk,), (problem.risk, x / 10), (problem.dominates, x / 10, (x + 1) / 12)):
        assert sb.explain(*call).verify()
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    grid, heights = problem.plot(x / 10, ax=axes).lines[0].get_data()
    assert heights == pytest.approx(grid * (1 - grid) / 10)
