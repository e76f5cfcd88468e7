import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

x, y, t, m, v = sp.symbols("x y t m v")


def coin(prior, successes=7, trials=10):
    return sb.Model(sb.Binomial(x, trials=trials, p=t), prior).observe(successes)


def test_unequal_costs():
    even, careful = (sb.hypothesis_test(coin(sb.Flat(t)), t <= 0.5, false_rejection=cost) for cost in (1, 19))
    assert (even.probability, even.reject, careful.reject) == (sp.Rational(29, 256), True, False)
    assert careful.risks == {"keep": sp.Rational(227, 256), "reject": sp.Rational(551, 256)}
    assert sb.hypothesis_test(coin(sb.Flat(t), 5), t <= 0.5).reject is False
    assert sb.explain(sb.hypothesis_test, coin(sb.Flat(t)), t <= 0.5).verify()


def test_odds_are_not_the_bayes_factor():
    test = sb.hypothesis_test(coin(sb.Beta(t, alpha=2, beta=3)), t >= 0.5)
    assert test.prior_odds == sp.Rational(5, 11)
    assert [float(test.probability), float(test.bayes_factor)] == pytest.approx(
        [0.7880249023438, 8.178577598618]
    )
    assert test.posterior_odds == test.prior_odds * test.bayes_factor


def test_a_point_null_needs_mass():
    likelihood, slab, data = (
        sb.Normal(x, mean=m, sd=1),
        sb.Normal(m, mean=0, variance=2),
        [0.5, 1.5, -0.5, 1.5],
    )
    spiked = sb.Model(likelihood, sb.Mixture([(0.3, sb.PointMass(m, 0)), (0.7, slab)])).observe(data)
    assert float(sb.hypothesis_test(spiked, sp.Eq(m, 0)).bayes_factor) == pytest.approx(3 / np.e)
    for prior in (slab, sb.Flat(m)):
        with pytest.raises(sb.ModelError, match="PointMass"):
            sb.hypothesis_test(sb.Model(likelihood, prior).observe(data), sp.Eq(m, 0))


def test_an_improper_prior_gives_the_one_sided_p_value_and_no_factor():
    data = [1, 2, 4, 4, 7]
    model = sb.Model(sb.Normal(x, mean=m, variance=v), sb.Flat(m), sb.Density(1 / v, (v, 0, sp.oo))).observe(
        data
    )
    test = sb.hypothesis_test(model, m <= 0)
    assert float(test.probability) == pytest.approx(stats.ttest_1samp(data, 0, alternative="greater").pvalue)
    with pytest.raises(sb.ImproperError, match="fraction"):
        _ = test.bayes_factor


def test_two_samples_and_far_tails():
    arms = [sb.Binomial(x, trials=50, p=t), sb.Binomial(y, trials=50, p=v)]
    test = sb.hypothesis_test(sb.Model(arms, sb.Flat(t), sb.Flat(v)).observe(x=6, y=11), v > t)
    assert float(test.probability) == pytest.approx(0.9033956131)
    sure = sb.hypothesis_test(coin(sb.Flat(t), 241945, 493472), t <= 0.5)
    assert float(1 / sure.bayes_factor) == pytest.approx(stats.beta(241946, 251528).sf(0.5), rel=1e-8, abs=0)


@pytest.mark.parametrize("arguments", [(x > 3,), (t < 2,), (t < 0.5, -1), (t < 0.5, 0, 0), (True,)])
def test_refusals(arguments):
    with pytest.raises(sb.ModelError):
        sb.hypothesis_test(coin(sb.Flat(t)), *arguments)


def test_a_regression_coefficient():
    heights, slope, a = [1, 3, 2, 6, 5], sp.MatrixSymbol("beta", 2, 1)[1], sp.Symbol("a")
    model, fit = (
        sb.linear_regression([[1, k] for k in range(5)], heights),
        stats.linregress(range(5), heights),
    )
    assert float(sb.hypothesis_test(model, slope <= 0).probability) == pytest.approx(fit.pvalue / 2)
    assert float(sb.bayes_action(model.posterior(), abs(slope - a), a).action) == pytest.approx(fit.slope)
    with pytest.raises(sb.ModelError, match="PointMass"):
        sb.hypothesis_test(model, sp.Eq(slope, 0))
