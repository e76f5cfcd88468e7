"""Models typed in the ways that people type them, and the errors for those that are wrong."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats
from sympy import stats as symbolic

import symbayes as sb

x, y, p, t, a, b, k, mu, sigma = sp.symbols("x y p t a b k mu sigma")
ys, i, n = sp.IndexedBase("y"), sp.Symbol("i"), sp.Symbol("n")
GAMMA, BETA = sb.Gamma(t, shape=2, rate=3), sb.Beta(p, alpha=2, beta=3)
COUNTS = sb.Model(sb.Poisson(x, rate=t), GAMMA)


@pytest.mark.parametrize(
    "likelihood",
    [
        sb.Density(p**x * (1 - p) ** (1 - x), (x, 0, 1), discrete=True),
        sb.Density((p / (1 - p)) ** x * (1 - p), (x, sp.FiniteSet(0, 1))),
        sb.Density(sp.exp(x * sp.log(p / (1 - p)) + sp.log(1 - p)), (x, {0, 1})),
        sb.Density(sp.Piecewise((p, sp.Eq(x, 1)), (1 - p, sp.Eq(x, 0)), (0, True)), x),
        sb.Density(sp.Piecewise((p, sp.Eq(x, 1)), (1 - p, True)), (x, sp.Range(2))),
        sb.Density(p * x + (1 - p) * (1 - x), (x, 0, 1), discrete=True),
        sb.Density(
            sp.binomial(1, x) * p**x * (2 - 2 * p) ** (1 - x) * 2 ** (x - 1), (x, 0, 1), discrete=True
        ),
        sb.Density(p**x * (1 - p) ** (1 - x) / (2 * sp.beta(x + 1, 2 - x)), (x, 0, 1), discrete=True),
        sb.Density(symbolic.Bernoulli("x", p)),
        sb.Finite(x, {0: 1 - p, 1: p}),
        "x ~ Density(p^x * (1 - p)^(1 - x), 0, 1, discrete=True)",
    ],
    ids=str,
)
def test_one_answer_however_a_bernoulli_is_typed(likelihood):
    model = sb.Model(likelihood, BETA)
    assert model.posterior().family == "Beta"
    observed = model.observe([True, False, 1.0])
    assert (observed.posterior(), observed.evidence()) == (sb.Beta(p, alpha=4, beta=4), sp.Rational(3, 35))


@pytest.mark.parametrize("index", [sp.Symbol("i"), sp.Symbol("i", positive=True), sp.Idx("i")])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("size", [n, sp.Symbol("n", positive=True), 3])
def test_a_product_is_the_whole_sample(index, first, size):
    product = sp.Product(t * sp.exp(-t * ys[index]), (index, first, first + size - 1))
    model = sb.Model(sb.Density(product, (ys[index], 0, sp.oo)), GAMMA)
    assert (model.n, model.posterior().parameters["shape"]) == (size, size + 2)
    assert model.observe([1, 2, 4]).posterior() == sb.Gamma(t, shape=5, rate=10)


def test_answers_are_in_the_users_symbols():
    chance, count = sp.Symbol("p", positive=True), sp.Symbol("k", integer=True, nonnegative=True)
    likelihood = sb.Density(sp.binomial(n, count) * chance**count * (1 - chance) ** (n - count), count)
    model = sb.Model(likelihood, sb.Beta("p", alpha="a", beta="b"))
    assert (model.posterior().variables, model.n.name) == ((chance,), "N")
    assert model.subs(n=5, a=1, b=1).observe(2).posterior("p").mean() == sp.Rational(3, 7)


def test_floats_in_formulas_are_fractions():
    kernel = sb.Density(p**0.5 * (1 - p) ** (1 - 0.7) * 0.25, (p, 0, 1.0))
    assert kernel.normalize().parameters == {"alpha": sp.Rational(3, 2), "beta": sp.Rational(13, 10)}
    assert float(sb.Gamma(t, shape=np.pi, rate=1234.567).parameters["rate"]) == 1234.567


def test_a_parameter_may_be_a_monotone_expression():
    model = sb.Model(sb.Normal(x, mean=0, sd=sigma), sb.InverseGamma(sigma**2, shape=3, scale=2)).observe(
        [1, -3]
    )
    assert model.posterior() == sb.InverseGamma(sigma**2, shape=4, scale=7)
    assert model.posterior(sigma).pdf(1.5) == pytest.approx(2 * 1.5 * stats.invgamma.pdf(2.25, 4, scale=7))
    assert float(model.posterior().expect(sigma)) == pytest.approx(stats.invgamma(4, scale=7).expect(np.sqrt))
    in_sd = sb.Model(sb.Normal(x, mean=0, sd=sigma), sb.Density(1 / sigma, (sigma, 0, sp.oo))).observe(
        [1, -3]
    )
    assert in_sd.posterior(sigma**2) == sb.InverseGamma(sigma**2, shape=1, scale=5)


@pytest.mark.parametrize(
    "likelihood",
    [
        sb.Uniform(x, lower=0, upper=t),
        sb.Density(1 / t, (x, 0, t)),
        sb.Density(sp.Piecewise((1 / t, (x >= 0) & (x <= t)), (0, True)), x),
        sb.Density(sp.Piecewise((0, x < 0), (0, x > t), (1 / t, True)), x),
        sb.Density(sp.Heaviside(x) * sp.Heaviside(t - x) / t, x),
        sb.Density((sp.Heaviside(x) - sp.Heaviside(x - t)) / t, x),
        sb.Density(symbolic.Uniform("x", 0, t)),
    ],
    ids=str,
)
def test_a_support_however_it_is_typed(likelihood):
    model = sb.Model(likelihood, sb.Pareto(t, shape=3, minimum=2)).observe([1, 5, 3])
    assert (model.posterior(), model.evidence()) == (sb.Pareto(t, shape=6, minimum=5), sp.Rational(4, 5**6))


def test_a_sympy_stats_variable_brings_its_support():
    density = sb.Density(symbolic.Gamma("x", 2, 3))
    assert (density.pdf(-1), density.parameters) == (0, {"shape": 2, "rate": sp.Rational(1, 3)})


def test_numbers_of_trials_broadcast_or_vary():
    model = sb.Model(sb.Binomial(x, trials=k, p=p), BETA)
    assert model.observe(x=[5, 7], k=10).posterior() == sb.Beta(p, alpha=14, beta=11)
    assert model.observe([5, 7], k=[6, 10]).posterior() == sb.Beta(p, alpha=14, beta=7)
    assert model.observe(x=5, k=6).observe(x=7, k=10).posterior() == sb.Beta(p, alpha=14, beta=7)


def test_values_and_data_come_in_either_order():
    model = sb.Model("y[i] ~ Poisson(rate=r*t[i])", "r ~ Gamma(shape=a, rate=2)")
    expected = sb.Gamma("r", shape=12, rate=6)
    assert model.subs(a=3, t=[1, 1, 2]).observe([2, 0, 7]).posterior() == expected
    assert model.observe([2, 0, 7]).subs(a=3, t=[1, 1, 2]).posterior() == expected
    assert model.posterior().subs(a=3, y=[2, 0, 7], t=[1, 1, 2]) == expected


def test_weights_are_powers_of_the_rows():
    assert COUNTS.observe([1, 4], weights=[3, 2]).evidence() == COUNTS.observe([1, 1, 1, 4, 4]).evidence()
    tempered = integrate.quad(
        lambda v: stats.gamma.pdf(v, 2, scale=1 / 3) * stats.poisson.pmf(4, v) ** 0.3, 0, 60
    )[0]
    assert float(COUNTS.observe([4, 9], weights=[0.3, 0]).evidence()) == pytest.approx(tempered)


def test_no_data_gives_the_prior():
    assert (COUNTS.observe([]).posterior(), COUNTS.observe(np.array([])).evidence()) == (GAMMA, 1)


def test_later_changes_to_the_data_do_not_reach_the_model():
    data = np.array([1.5, 2.5])
    model = sb.Model(sb.Cauchy(x, location=mu, scale=1), sb.Flat(mu)).observe(data)
    data[:] = 100
    assert float(model.posterior().mean()) == pytest.approx(2)


def test_models_pickle_and_derive_from_several_threads():
    model = pickle.loads(pickle.dumps(COUNTS.observe([2, 0]).observe(x > 3)))
    assert model.evidence() == COUNTS.observe([2, 0]).observe(x > 3).evidence()

    def derive(shape):
        prior = sb.InverseGamma(t, shape=shape, scale=1)
        return sb.Model(sb.Normal(x, mean=0, variance=t), prior).observe([1, 3]).predictive().variance()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(derive, range(1, 25))) == [sp.Rational(6, shape) for shape in range(1, 25)]


def nested(depth):
    expr = x
    for _ in range(depth):
        expr = sp.Add(sp.Pow(expr, 2, evaluate=False), 1, evaluate=False)
    return expr


NORMAL_KERNEL = sb.Model(
    sb.Density(sp.exp(-((x - mu) ** 2) / 2), (x, -sp.oo, sp.oo)), sb.Normal(mu, mean=0, sd=1)
)
THREE_TRIALS = sb.Model(sb.Binomial(x, trials=k, p=p), BETA)

REFUSALS = [
    (lambda: sb.Density(sp.exp(-x), x), sb.ModelError, r"Density\(expr, \(x, 0, sp.oo\)\)"),
    (lambda: sb.Density(p ^ k, (k, 0, 1)), sb.ModelError, r"Write \*\*"),
    (lambda: sb.Density(sp.Function("f")(x), (x, 0, 1)), sb.ModelError, "undefined function"),
    (lambda: sb.Density(x - 1, (x, 0, 3)), sb.ModelError, "not negative"),
    (lambda: sb.Density(x, (x, 2, 1)), sb.ModelError, "empty"),
    (lambda: sb.Density("__import__('os')", (x, 0, 1)), sb.ModelError, "not a name"),
    (lambda: sb.Gamma(t, shape=-1, rate=1), sb.ModelError, "shape > 0"),
    (lambda: sb.Gamma(t, shape=np.nan, rate=1), sb.ModelError, "NaN"),
    (lambda: sb.Gamma(t, 2, 1), sb.ModelError, "by keyword"),
    (lambda: sb.Gamma(t, shape=2, rate=1, scale=1), sb.ModelError, "just one"),
    (lambda: sb.Gamma(t, shap=2, rate=1), sb.ModelError, "Did you mean shape"),
    (lambda: sb.Gama, AttributeError, "Did you mean Gamma"),
    (lambda: sb.Geometric(x, p=0.5), sb.ModelError, "needs start"),
    (lambda: sb.Binomial(x, trials=2.5, p=0.5), sb.ModelError, "whole number"),
    (lambda: sb.Normal(x, mean=0, sd=sigma).subs(sigma=-1), sb.ModelError, "sigma|sd"),
    (lambda: sb.Mixture([(0.5, BETA), (0.6, BETA)]), sb.ModelError, "add up to 1"),
    (
        lambda: sb.Model(sb.Poisson(x, rate=sp.Symbol("t", positive=True)), GAMMA),
        sb.ModelError,
        "Two different",
    ),
    (lambda: sb.Model(sb.Poisson(x, rate=t), sb.Normal(t, mean=5, sd=1)), sb.ModelError, "truncate"),
    (lambda: sb.Model(sb.Bernoulli(x, p=2 * p), BETA), sb.ModelError, "truncate"),
    (lambda: sb.Model(sb.Bernoulli(x, p=k * p), BETA).subs(k=2), sb.ModelError, "truncate"),
    (lambda: sb.Model(sb.Binomial(x, trials=t, p=0.5), GAMMA), sb.ModelError, "discrete"),
    (lambda: sb.Model(GAMMA, sb.Poisson(x, rate=t)), sb.ModelError, "likelihood comes first"),
    (lambda: sb.Model(sb.Poisson(x, rate=a), GAMMA), sb.ModelError, "does not involve t"),
    (
        lambda: sb.Model(sb.Poisson(x, rate=t), sb.Gamma(t, shape=a, rate=1)).subs(a=-2),
        sb.ModelError,
        "shape > 0",
    ),
    (
        lambda: sb.Model(sb.Poisson(x, rate=t), sb.Gamma(t, shape=a, rate=1)).posterior().subs(a=-1),
        sb.ModelError,
        "a > 0",
    ),
    (lambda: COUNTS.observe(x == 0), sb.ModelError, "sp.Eq"),
    (lambda: COUNTS.observe([1, -3]), sb.DataError, "Row 1"),
    (lambda: COUNTS.observe([1, 1.5]), sb.DataError, "Row 1"),
    (lambda: COUNTS.observe([1, np.nan]), sb.DataError, "(?i)row 1"),
    (lambda: COUNTS.observe(z=[1]), sb.DataError, "no data named z"),
    (lambda: COUNTS.observe(x < 0).posterior(), sb.DataError, "impossible"),
    (lambda: COUNTS.observe(sb.Summary(n=4, sum=6)).evidence(), sb.DataError, "loggamma"),
    (lambda: THREE_TRIALS.observe(x=10, k=3), sb.DataError, "x <= 3"),
    (lambda: THREE_TRIALS.observe(10).subs(k=3), sb.DataError, "x <= 3"),
    (lambda: THREE_TRIALS.observe(x=[1, 2], k=[3, 4, 5]), sb.DataError, "differ in length"),
    (lambda: THREE_TRIALS.observe(x=[1, 2], k=[3, 3, 3]), sb.DataError, "differ in length"),
    (lambda: sb.Model(sb.Poisson(x, rate=t), GAMMA, n=3).observe([1, 2]), sb.DataError, "n = 3"),
    (lambda: sb.Model(sb.Poisson(x, rate=t), GAMMA, n=1).observe(-2), sb.DataError, "x >= 0"),
    (
        lambda: sb.Model(sb.Poisson(ys[i], rate=t * sp.IndexedBase("s")[i]), GAMMA).observe(y=1, s=-1),
        sb.DataError,
        "s >= 0",
    ),
    (
        lambda: sb.Model(sb.Uniform(x, lower=0, upper=p), BETA).observe(3).posterior(),
        sb.DataError,
        "impossible",
    ),
    (
        lambda: sb.Model(sb.Poisson(x, rate=t), sb.Density(1 / t, (t, 0, sp.oo))).observe([0, 0]).posterior(),
        sb.ImproperError,
        "improper",
    ),
    (
        lambda: sb.Model(sb.Cauchy(x, location=0, scale=t), sb.Flat(t)).observe(1).posterior(),
        sb.ImproperError,
        "improper",
    ),
    (
        lambda: sb.Model(sb.Normal(x, mean=mu, sd=t), sb.Flat(mu), sb.Flat(t)).observe([2, 2, 2]).posterior(),
        sb.ImproperError,
        "improper",
    ),
    (
        lambda: sb.Model(sb.Normal(x, mean=mu, sd=1), sb.Flat(mu)).observe([]).posterior(),
        sb.ImproperError,
        "improper",
    ),
    (
        lambda: (
            sb.Model(sb.Poisson(x, rate=t), sb.Density(t**a * sp.exp(-b * t), (t, 0, sp.oo)))
            .subs(a=1, b=0)
            .evidence()
        ),
        sb.ImproperError,
        "arbitrary",
    ),
    (NORMAL_KERNEL.evidence, sb.ModelError, "mass is 2.5066"),
    (NORMAL_KERNEL.predictive, sb.ModelError, "mass 1"),
    (lambda: sb.exponential_family(sb.Cauchy(x, location=mu, scale=1), mu), sb.ModelError, "term log"),
    (
        lambda: sb.Density(sp.Add(*(x**power for power in range(1, 4000))), (x, 0, 1)),
        sb.LimitError,
        "10,000 nodes",
    ),
    (lambda: sb.Density(nested(60), (x, 0, 1)), sb.LimitError, "100 deep"),
    (lambda: sb.Mixture([(1 / 10_001, BETA)] * 10_001), sb.LimitError, "10,000"),
]


@pytest.mark.parametrize(("call", "error", "words"), REFUSALS)
def test_a_refusal_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_an_unnormalised_likelihood_still_has_a_posterior():
    assert NORMAL_KERNEL.observe([3]).posterior() == sb.Normal(mu, mean=1.5, variance=0.5)


@pytest.mark.parametrize(
    ("formula", "lower", "count"),
    [
        (sp.binomial(x + k - 1, x) * p**k * (1 - p) ** x, 0, 3),
        (sp.gamma(x + k) / (sp.gamma(k) * sp.factorial(x)) * p**k * (1 - p) ** x, 0, 3),
        (sp.binomial(x - 1, k - 1) * p**k * (1 - p) ** (x - k), k, 10),
    ],
)
def test_a_typed_negative_binomial_takes_its_domain_from_its_factorials(formula, lower, count):
    model = sb.Model(sb.Density(formula, (x, lower, sp.oo), discrete=True), BETA, n=1)
    assert float(model.evidence().subs({k: 7, x: count})) == pytest.approx(stats.betanbinom.pmf(3, 7, 2, 3))


def test_float_data_meet_bounds_in_floats():
    model = sb.Model(sb.Uniform(x, lower=0, upper=t), sb.Finite(t, {1.1: 0.5, 2: 0.5}))
    assert float(model.observe([1.1]).posterior().weights[0]) == pytest.approx(2 / 3.1)


def test_a_hypergeometric_count_is_a_shifted_beta_binomial():
    likelihood = sb.Hypergeometric(x, population=n, marked=k, draws=t)
    posterior = sb.Model(likelihood, sb.BetaBinomial(k, trials=n, alpha=a, beta=b), n=1).posterior()
    assert posterior.base.parameters == {"trials": n - t, "alpha": a + x, "beta": b + t - x}


def test_an_expansion_that_would_explode_is_refused():
    product = sp.prod(x + mu + offset for offset in sp.symbols("c0:20"))
    with pytest.raises(sb.LimitError, match="Multiplying"):
        sb.Model(sb.Density(sp.exp(-product), (x, 0, 1)), sb.Normal(mu, mean=0, sd=1)).posterior()


def test_weights_are_refused_where_a_rows_position_matters():
    rate = sp.Piecewise((t, i <= 2), (1, True))
    with pytest.raises(sb.DataError, match="position"):
        sb.Model(sb.Poisson(ys[i], rate=rate), GAMMA).observe([1, 2, 3], weights=[2, 1, 1])
