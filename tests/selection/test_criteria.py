import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, t, m, v, k, s, a, b, i = sp.symbols("x t m v k s a b i")
Y, E, T = map(sp.IndexedBase, ("y", "e", "th"))
POISSON, GAMMA = sb.Poisson(x, rate=t), sb.Gamma(t, shape=2, rate=1)
COUNTS = np.array([2, 0, 3, 1, 1])
NORMAL = sb.Model(sb.Normal(x, mean=m, variance=v), sb.Flat(m), sb.Density(1 / v, (v, 0, sp.oo)))
CAUCHY = np.random.default_rng(0).standard_cauchy(200)


def rule(*edges):
    """Gauss-Legendre nodes and weights between each pair of edges."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    starts, widths = np.array(edges[:-1])[:, None], np.diff(edges)[:, None]
    return (starts + widths * (nodes + 1) / 2).ravel(), (widths * weights / 2).ravel()


def by_definition(log_rows, points, prior):
    """lppd, DIC, both WAICs and LOO by n refits, for a prior with these masses at these points."""
    logs = log_rows(points[..., None])

    def posterior(rows):
        with np.errstate(divide="ignore"):
            return special.softmax(np.log(prior) + rows.sum(axis=1))

    weights = posterior(logs)
    loo = sum(np.log(posterior(np.delete(logs, j, 1)) @ np.exp(logs[:, j])) for j in range(logs.shape[1]))
    logs = np.where(weights[:, None] > 0, logs, 0)
    lppd, means = np.log(weights @ np.exp(logs)).sum(), weights @ logs
    fit = log_rows((points @ weights)[..., None]).sum()
    variance = (weights @ (logs - means) ** 2).sum()
    return [lppd, 2 * fit - 4 * means.sum(), 2 * variance - 2 * lppd, 2 * lppd - 4 * means.sum(), -2 * loo]


def ours(model, **options):
    criteria = (
        model.dic(**options),
        model.waic(**options),
        model.waic("mean", **options),
        model.loo(**options),
    )
    return [float(model.lppd(**options)), *map(float, criteria)]


def poisson_rows(rate, counts=COUNTS):
    return stats.poisson.logpmf(counts, rate)


U, W = rule(0, 1e-4, 0.1, 1, 2, 3, 3.5, 10, 60, 4000)
PRIOR = W * stats.gamma.pdf(U, 2)
LINE, STEP = rule(-40, -5, -1, 0, 1, 5, 40)
WHOLE = np.arange(200)
CASES = {
    "conjugate": (sb.Model(POISSON, GAMMA).observe(COUNTS), poisson_rows, U, PRIOR),
    "weights": (
        sb.Model(POISSON, GAMMA).observe([2, 0, 3, 1, 9], weights=[1, 1, 1, 2, 0]),
        poisson_rows,
        U,
        PRIOR,
    ),
    "Jeffreys": (
        sb.Model(POISSON, sb.jeffreys_prior(POISSON, t)).observe(COUNTS),
        poisson_rows,
        U,
        W * U**-0.5,
    ),
    "truncated": (
        sb.Model(POISSON, GAMMA.truncate(1, 3)).observe(COUNTS),
        poisson_rows,
        U,
        PRIOR * (abs(U - 2) < 1),
    ),
    "mixture": (
        sb.Model(POISSON, sb.Mixture([(0.5, GAMMA), (0.5, sb.Gamma(t, shape=20, rate=5))])).observe(COUNTS),
        poisson_rows,
        U,
        PRIOR + W * stats.gamma.pdf(U, 20, scale=0.2),
    ),
    "finite": (
        sb.Model(POISSON, sb.Finite(t, {1: 0.5, 2: 0.3, 3: 0.2})).observe(COUNTS),
        poisson_rows,
        np.array([1.0, 2, 3]),
        np.array([0.5, 0.3, 0.2]),
    ),
    "spike that one row rules out": (
        sb.Model(POISSON, sb.Mixture([(0.5, GAMMA), (0.5, sb.PointMass(t, 0))])).observe([0, 0, 2]),
        lambda rate: poisson_rows(rate, [0, 0, 2]),
        np.append(U, 0),
        np.append(PRIOR, 1),
    ),
    "exposure": (
        sb.Model(sb.Poisson(Y[i], rate=t * E[i]), GAMMA).observe(y=[2, 0, 7], e=[0.5, 1, 2.5]),
        lambda rate: poisson_rows(rate * [0.5, 1, 2.5], [2, 0, 7]),
        U,
        PRIOR,
    ),
    "two samples": (
        sb.Model([POISSON, sb.Poisson(k, rate=2 * t)], GAMMA).observe(x=[2, 0], k=[4]),
        lambda rate: poisson_rows(rate * [1, 1, 2], [2, 0, 4]),
        U,
        PRIOR,
    ),
    "censored": (
        sb.Model(sb.Exponential(x, rate=t), GAMMA).observe([1.5, 0.5, 4]).observe(x > 5),
        lambda rate: np.log(rate) * [1, 1, 1, 0] - rate * [1.5, 0.5, 4, 5],
        U,
        PRIOR,
    ),
    "one observation": (
        sb.Model(POISSON, GAMMA, n=1).observe(3),
        lambda rate: poisson_rows(rate, [3]),
        U,
        PRIOR,
    ),
    "moving support": (
        sb.Model(sb.Uniform(x, lower=0, upper=t), sb.Pareto(t, shape=3, minimum=2)).observe([1.2, 3.5, 0.4]),
        lambda upper: stats.uniform.logpdf([1.2, 3.5, 0.4], 0, upper),
        U,
        W * (U > 2) * U**-4,
    ),
    "whole-number parameter": (
        sb.Model(sb.Binomial(x, trials=k, p=0.25), sb.Poisson(k, rate=6)).observe([4, 2, 1]),
        lambda size: (
            np.log(special.binom(size, [4, 2, 1]) + 1e-300)
            + np.log(1 / 3) * np.array([4, 2, 1])
            + size * np.log(0.75)
        ),
        WHOLE,
        stats.poisson.pmf(WHOLE, 6),
    ),
    "kinked": (
        sb.Model(sb.Laplace(x, location=t, scale=1), sb.Normal(t, mean=0, sd=1)).observe([-1, 0, 1, 5]),
        lambda centre: stats.laplace.logpdf([-1, 0, 1, 5], centre),
        LINE,
        STEP * stats.norm.pdf(LINE),
    ),
    "unnamed": (
        sb.Model(sb.Gamma(x, shape=t, rate=1), GAMMA).observe([1, 2, 4]),
        lambda shape: stats.gamma.logpdf([1, 2, 4], shape),
        U,
        PRIOR,
    ),
    **{
        f"Cauchy, {size} rows": (
            sb.Model(sb.Cauchy(x, location=t, scale=1), sb.Normal(t, mean=0, sd=3)).observe(CAUCHY[:size]),
            lambda centre, size=size: stats.cauchy.logpdf(CAUCHY[:size], centre),
            LINE,
            STEP * stats.norm.pdf(LINE, 0, 3),
        )
        for size in (6, 200)
    },
}


@pytest.mark.parametrize("case", CASES)
def test_against_the_definitions(case):
    model, *rest = CASES[case]
    assert ours(model) == pytest.approx(by_definition(*rest), rel=1e-9)
    assert model.loo().monte_carlo_error is None
    numeric = case.startswith(("Cauchy", "unnamed", "whole"))
    assert model.loo().method == ("quadrature" if numeric else "closed form")


def plane(first, second):
    (p, u), (q, w) = first, second
    return np.array([np.repeat(p, len(q)), np.tile(q, len(p))]), np.outer(u, w).ravel()


def test_a_joint_posterior_with_one_numeric_variable():
    data = [1, 2, 4, 7, 8]
    priors = sb.Normal(m, mean=0, sd=3), sb.InverseGamma(v, shape=3, scale=2)
    points, weights = plane(rule(-20, 25), rule(0.05, 30, 5000))
    prior = weights * stats.norm.pdf(points[0], 0, 3) * stats.invgamma.pdf(points[1], 3, scale=2)
    expected = by_definition(lambda p: stats.norm.logpdf(data, p[0], np.sqrt(p[1])), points, prior)
    assert ours(sb.Model(sb.Normal(x, mean=m, variance=v), *priors).observe(data)) == pytest.approx(
        expected, rel=1e-7
    )


def test_importance_sampling_is_seeded_and_within_its_error():
    data = np.random.default_rng(0).weibull(2, 12)
    model = sb.Model(sb.Weibull(x, shape=k, scale=t), sb.Gamma(k, shape=2, rate=1), GAMMA).observe(data)
    points, weights = plane(rule(0.05, 8), rule(0.1, 8))
    prior = weights * stats.gamma.pdf(points, 2).prod(axis=0)
    expected = by_definition(lambda p: stats.weibull_min.logpdf(data, p[0], scale=p[1]), points, prior)
    for found, value in zip(
        (model.dic(), model.waic(), model.waic("mean"), model.loo()), expected[1:], strict=True
    ):
        assert found.method == "importance sampling"
        assert abs(found.value - value) < 4 * found.monte_carlo_error < 0.1
    assert model.dic() == model.dic() != model.dic(rng=1)


def test_the_users_own_draws():
    model = CASES["conjugate"][0]
    draws = stats.gamma.rvs(9, scale=1 / 6, size=4001, random_state=0)
    logs = poisson_rows(draws[:, None])
    lppd = np.log(np.exp(logs).mean(axis=0)).sum()
    waic = model.waic(draws={"t": draws})
    assert float(waic.value) == pytest.approx(-2 * (lppd - logs.var(axis=0, ddof=1).sum()))
    assert abs(waic.value - model.waic().value) < 4 * waic.monte_carlo_error < 0.5
    assert ours(model, draws=draws) == pytest.approx(ours(model), abs=0.2)
    for bad in (-draws, draws[:5], {"u": draws}, draws.reshape(1, -1)):
        with pytest.raises(sb.DataError):
            model.waic(draws=bad)


def test_draws_that_cannot_leave_a_row_out():
    outlier = sb.Model(sb.Normal(x, mean=m, sd=1), sb.Flat(m)).observe([0, 0.1, -0.1, 12])
    for model in (outlier, CASES["moving support"][0]):
        with pytest.raises(sb.NoClosedFormError, match="waic"):
            model.loo(draws=model.posterior().sample(4000, rng=0))


def test_formulas_without_data():
    general = sb.Model(POISSON, sb.Gamma(t, shape=a, rate=b))
    for formula, expected in zip(
        (
            general.lppd(),
            general.dic().value,
            general.waic().value,
            general.waic("mean").value,
            general.loo().value,
        ),
        by_definition(poisson_rows, U, PRIOR),
        strict=True,
    ):
        assert sb.lambdify(["x", "a", "b"], formula)(COUNTS, 2, 1) == pytest.approx(expected)
    many = np.arange(60) % 45
    assert float(general.observe(many).loo().value.subs({a: 2, b: 1})) == pytest.approx(
        float(general.subs(a=2, b=1).observe(many).loo())
    )


def test_a_parameter_for_each_row():
    y, sd = np.array([28, 8, -3, 7]), np.array([15, 10, 16, 11])
    model = sb.Model(sb.Normal(Y[i], mean=T[i], sd=E[i]), sb.Normal(T[i], mean=m, sd=5), sb.Flat(m)).observe(
        y=y, e=sd
    )
    precision = 1 / (sd**2 + 25)
    others = precision.sum() - precision
    centre = (precision @ y - precision * y) / others
    assert float(model.loo()) == pytest.approx(
        -2 * stats.norm.logpdf(y, centre, np.sqrt(1 / precision + 1 / others)).sum()
    )
    draws = model.posterior().sample(20_000, rng=0)
    assert float(model.dic(draws=draws)) == pytest.approx(float(model.dic()), abs=0.1)


@pytest.mark.parametrize("data", [[1, 2, 4, 7, 8], [1, 1.1, 0.9, 1e8], 1e9 + np.array([0.5, 2, 4.25, 7])])
def test_normal_leave_one_out_against_refits(data):
    refits = (NORMAL.observe(np.delete(data, j)).predictive().logpdf(value) for j, value in enumerate(data))
    assert float(NORMAL.observe(data).loo()) == pytest.approx(-2 * sum(refits), rel=1e-7)


def test_a_summary_is_enough_for_dic_alone():
    data = np.array([1, 2, 4, 7, 8])
    model = NORMAL.observe(sb.Summary(n=5, mean=data.mean(), sample_sd=data.std(ddof=1)))
    assert float(model.dic()) == pytest.approx(float(NORMAL.observe(data).dic()))
    for criterion in (model.lppd, model.waic, model.loo):
        with pytest.raises(sb.DataError, match="Summary"):
            criterion()


def test_held_out_data():
    score = CASES["conjugate"][0].score([1, 4, 4], weights=[1, 1, 2])
    assert float(score.log_predictive_density) == pytest.approx(
        stats.nbinom.logpmf([1, 4, 4, 4], 9, 6 / 7).sum()
    )
    assert (score.mean_squared_error, score.n) == (sp.Rational(19, 4), 4)
    assert CASES["Cauchy, 6 rows"][0].score([1]).mean_squared_error is None
    beyond = CASES["moving support"][0].score([7]).log_predictive_density
    assert float(beyond) == pytest.approx(np.log(6 * 3.5**6 / 7**8))
    exposed = CASES["exposure"][0].score(y=3, e=4).log_predictive_density
    assert float(exposed) == pytest.approx(stats.nbinom.logpmf(3, 11, 5 / 9))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (sb.Model(POISSON, GAMMA).observe([1, 2], weights=[0.5, 1]).dic, sb.DataError, "whole numbers"),
        (sb.Model(POISSON, GAMMA).observe([1, 2], weights=[0.5, 1]).waic, sb.DataError, "whole numbers"),
        (sb.Model(POISSON, GAMMA).observe([]).loo, sb.DataError, "at least one"),
        (NORMAL.observe([1, 1, 1, 5]).loo, sb.ImproperError, "left out"),
        (NORMAL.observe([1, 2, 5]).dic, sb.ImproperError, "plug_in"),
        (lambda: NORMAL.observe([1, 2, 5]).dic(m**2), sb.ModelError, "monotone"),
        (lambda: NORMAL.waic("median"), sb.ModelError, "variance"),
        (
            sb.Model(sb.Density(sp.exp(-t * x), (x, 0, sp.oo)), GAMMA).observe([1]).waic,
            sb.ModelError,
            "mass 1",
        ),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("name", ["lppd", "dic", "waic", "loo"])
def test_derivations(name):
    derivation = sb.explain(getattr(CASES["conjugate"][0], name))
    assert "lppd" in str(derivation) or name == "dic"
    assert derivation.verify()


@pytest.mark.parametrize("chances", [sp.symbols("p0:3"), sp.MatrixSymbol("p", 3, 1)])
def test_labelled_outcomes(chances):
    model = sb.Model(sb.Categorical(x, p=chances), sb.Dirichlet(chances, alpha=[1, 2, 3])).observe(
        [0, 1, 1, 2]
    )
    assert float(model.loo()) == pytest.approx(-2 * np.log([1 / 9, 3 / 9, 3 / 9, 3 / 9]).sum())
    shapes = np.array([2, 4, 4, 4])
    penalty = (special.polygamma(1, shapes) - special.polygamma(1, 10)).sum()
    assert float(model.waic()) == pytest.approx(2 * penalty - 2 * np.log(shapes / 10).sum())
