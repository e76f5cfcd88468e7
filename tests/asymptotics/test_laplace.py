import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, m, s, a, b, p = sp.symbols("x m s a b p")
COIN = sb.Model(sb.Bernoulli(x, p=p), sb.Beta(p, alpha=1, beta=1))
COUNTS = sb.Model(sb.Poisson(x, rate=m), sb.Gamma(m, shape=2, rate=1)).observe([0, 2, 1, 7])
NORMAL = sb.Model(
    sb.Normal(x, mean=m, variance=s**2),
    sb.Normal(m, mean=0, variance=s**2),
    sb.InverseGamma(s**2, shape=2, scale=1),
)


@pytest.mark.parametrize(
    ("n", "laplace", "schwarz"),
    [
        (10, -7.12132090797, -7.25993556705),
        (100, -63.2504006394, -63.3890152985),
        (1000, -614.179565035, -614.318179694),
    ],
)
def test_a_bernoulli_sequence(n, laplace, schwarz):
    model = COIN.observe(sb.Summary(n=n, sum=3 * n // 10))
    terms = [float(term) for term in model.evidence_expansion().terms]
    assert float(model.laplace().log_evidence) == pytest.approx(laplace, abs=1e-8)
    assert [terms[0] + terms[1], -float(model.bic()) / 2] == pytest.approx([schwarz] * 2, abs=1e-8)
    assert terms[2] == pytest.approx(np.log(0.42 * np.pi) / 2)
    formula = sb.lambdify(["x"], COIN.laplace().log_evidence)
    assert formula(np.arange(n) < 0.3 * n) == pytest.approx(laplace, abs=1e-8)


def test_the_scale_matters():
    on_logs = sb.Model(sb.Poisson(x, rate=sp.exp(a)), sb.Gamma(m, shape=2, rate=1).transform(a, sp.log(m)))
    assert float(COUNTS.laplace().log_evidence) == pytest.approx(-11.03682932)
    assert float(on_logs.observe([0, 2, 1, 7]).laplace().log_evidence) == pytest.approx(-11.03619849)
    assert float(-COUNTS.bic() / 2) == pytest.approx(-10.7485484)


@pytest.mark.parametrize(
    "observed",
    [
        lambda n: NORMAL.observe([1, 2, 4.5], weights=n),
        lambda n: sb.Model(
            sb.Gamma(x, shape=a, rate=b), sb.Exponential(a, rate=1), sb.Exponential(b, rate=1)
        ).observe([1, 2, 7], weights=n),
        lambda n: sb.Model(sb.Cauchy(x, location=m, scale=1), sb.Normal(m, mean=0, sd=3)).observe(
            [1, 1.5, 3], weights=n
        ),
        lambda n: (
            sb.Model(sb.Normal(x, mean=m, sd=1), sb.Cauchy(m, location=0, scale=1).truncate(0))
            .observe([1, 2], weights=n)
            .observe(x > 3, weights=n)
        ),
        lambda n: sb.Model(
            sb.Bernoulli(x, p=p),
            sb.Mixture([(0.5, sb.Beta(p, alpha=2, beta=8)), (0.5, sb.Beta(p, alpha=4, beta=2))]),
        ).observe([0, 0, 1], weights=n),
    ],
)
def test_the_errors_fall_at_their_orders(observed):
    def errors(model):
        found = (model.laplace(), model.laplace(order=2), model.evidence_expansion())
        return np.array([float(each.log_evidence) for each in found]) - float(model.log_evidence())

    orders = np.log(np.abs(errors(observed(200)) / errors(observed(800)))) / np.log(4)
    assert orders[0] == pytest.approx(1, abs=0.1)
    assert orders[1:].min() > 1.85


def test_it_is_exact_for_a_normal_hierarchy():
    i, y, t = sp.Symbol("i", integer=True), sp.IndexedBase("y"), sp.IndexedBase("t")
    model = sb.Model(
        sb.Normal(y[i], mean=t[i], sd=1), sb.Normal(t[i], mean=m, sd=2), sb.Normal(m, mean=0, sd=5)
    )
    expected = stats.multivariate_normal(np.zeros(3), 5 * np.eye(3) + 25).logpdf([1, 4, 6])
    assert float(model.observe(y=[1, 4, 6]).laplace().log_evidence) == pytest.approx(expected)


def test_the_unit_information_prior():
    model = sb.Model(sb.Normal(x, mean=m, sd=2), sb.Normal(m, mean=3, sd=2)).observe([1, 2, 6])
    assert model.evidence_expansion().terms[2] == 0
    expected = stats.norm(3, 2).logpdf([1, 2, 6]).sum() - np.log(4) / 2
    assert float(model.laplace().log_evidence) == pytest.approx(expected)


def test_a_formula_keeps_its_constants():
    formula = sb.Model(sb.Normal(x, mean=m, sd=s), sb.Normal(m, mean=a, sd=b)).laplace().log_evidence
    expected = stats.multivariate_normal(np.ones(3), 4 * np.eye(3) + 9).logpdf([1, 4, 6])
    assert sb.lambdify(["x", s, a, b], formula)([1, 4, 6], 2, 1, 3) == pytest.approx(expected)


def test_a_formula_states_its_condition():
    formula = sb.Model(sb.Poisson(x, rate=m), sb.Gamma(m, shape=a, rate=1), n=1).laplace().log_evidence
    assert formula.subs({a: sp.S.Half, x: 0}) is sp.nan
    assert float(formula.subs({a: 1, x: 400})) == pytest.approx(-401 * np.log(2), abs=1e-3)


def test_several_dimensions():
    fit = pickle.loads(pickle.dumps(NORMAL.observe([1, 2, 5]).laplace()))
    assert fit.mode == {m: 2, s**2: sp.Rational(8, 5)}
    assert fit.posterior.variance() == sp.diag(sp.Rational(2, 5), sp.Rational(64, 125))


def test_the_normal_limit_and_wald():
    births = COIN.observe(sb.Summary(n=980, sum=437)).asymptotic_posterior()
    assert [float(births.mean()), float(births.variance()) ** 0.5] == pytest.approx(
        [0.4459183673469, 0.0158782092051]
    )
    seven = COIN.observe(sb.Summary(n=10, sum=7))
    assert [float(end) for end in seven.wald_interval().args[:2]] == pytest.approx(
        [0.4159742349107, 0.9840257650893]
    )
    log_odds = seven.wald_interval(sp.log(p / (1 - p)), 0.9)
    assert float(log_odds.sup) == pytest.approx(special.logit(0.7) + stats.norm.ppf(0.95) / np.sqrt(2.1))


def test_the_normal_stands_without_an_evidence():
    improper = (
        sb.Model(sb.Poisson(x, rate=m), sb.jeffreys_prior(sb.Poisson(x, rate=m), m)).observe([2, 3]).laplace()
    )
    summarised = (
        sb.Model(sb.Poisson(x, rate=m), sb.Gamma(m, shape=2, rate=1))
        .observe(sb.Summary(n=4, sum=10))
        .laplace()
    )
    assert (improper.posterior.mean(), summarised.posterior.mean()) == (sp.Rational(9, 4), sp.Rational(11, 5))
    with pytest.raises(sb.ImproperError):
        _ = improper.log_evidence
    with pytest.raises(sb.DataError, match="loggamma"):
        _ = summarised.log_evidence


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (COIN.observe([0, 0]), "boundary"),
        (
            sb.Model(sb.Uniform(x, lower=0, upper=a), sb.Pareto(a, shape=2, minimum=1)).observe([3]),
            "boundary",
        ),
        (sb.Model(sb.Uniform(x, lower=0, upper=a), sb.Pareto(a, shape=2, minimum=1)), "boundary"),
        (sb.Model(sb.Normal(x, mean=m, sd=1), sb.Laplace(m, location=0, scale=1)).observe([0.25]), "kink"),
        (sb.Model(sb.Laplace(x, location=m, scale=1), sb.Normal(m, mean=0, sd=9)).observe([1, 2, 4]), "kink"),
        (
            sb.Model(sb.Normal(x, mean=m**2, sd=1), sb.Normal(m, mean=0, sd=9)).observe([4, 5]),
            "several maxima",
        ),
        (sb.Model(sb.Normal(x, mean=m**2, sd=1), sb.Flat(m)).observe([-1, 1]), "singular"),
        (sb.Model(sb.Bernoulli(x, p=p), sb.Finite(p, {0.3: 0.5, 0.6: 0.5})).observe([1]), "point masses"),
    ],
)
def test_irregular_modes(model, words):
    with pytest.raises(sb.IrregularModelError, match=words):
        model.laplace()


@pytest.mark.parametrize(
    "call",
    [
        (COUNTS.laplace, 2),
        (COIN.evidence_expansion,),
        (NORMAL.observe([1, 2, 5.5]).laplace,),
        (NORMAL.map,),
        (COUNTS.aic,),
        (COUNTS.bic,),
        (COUNTS.tic,),
        (COUNTS.wald_interval,),
    ],
)
def test_derivations_hold(call):
    derivation = sb.explain(*call)
    assert derivation.verify()
    assert "slope" in str(derivation)
