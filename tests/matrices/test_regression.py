"""Regressions on data: published values, accuracy, chunks, and refusals."""

import json
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

Q = sp.Rational
X, Y = np.array([[1, k] for k in range(5)]), np.array([1, 3, 2, 5, 4])
PRIOR = {"mean": [1, 0], "unscaled_covariance": [[2, 0], [0, 1]], "shape": 2, "scale": 1}


def coefficients(model):
    return np.array(model.posterior("beta").parameters["location"], dtype=float).ravel()


def test_small_integer_data_give_exact_answers():
    model = sb.linear_regression(X, Y, **PRIOR)
    normal, variance = model.posterior().factors
    assert list(normal.mean()) == [Q(67, 47), Q(36, 47)]
    assert normal.variance() == variance.variables[0] * sp.Matrix([[62, -20], [-20, 11]]) / 141
    assert variance.parameters == {"shape": Q(9, 2), "scale": Q(148, 47)}
    new = model.predictive([1, 5])
    assert (new.parameters["df"], new.mean(), new.parameters["scale"] ** 2) == (
        9,
        Q(247, 47),
        Q(82288, 59643),
    )
    assert new.pdf(6) == pytest.approx(0.2655259688921, rel=1e-12)
    assert float(model.log_evidence()) == pytest.approx(-9.777127064613, abs=1e-11)
    assert (list(model.mle()["beta"]), model.mle()["sigma2"]) == ([Q(7, 5), Q(4, 5)], Q(18, 25))
    assert pickle.loads(pickle.dumps(model)).posterior() == model.posterior()


def test_entries_of_beta_may_stand_in_a_question():
    model = sb.linear_regression(X, Y, **PRIOR)
    beta, sigma2 = model.posterior().variables
    typed = model.predictive(sb.Normal("y_new", mean=beta[0, 0] + 5 * beta[1, 0], variance=sigma2))
    assert typed == model.predictive([1, 5])
    slope = stats.t(9, 36 / 47, np.sqrt(11 / 141 * 148 / 47 / 4.5))
    assert float(model.posterior().probability(beta[1, 0] > 0)) == pytest.approx(slope.sf(0), rel=1e-12)
    assert model.posterior(beta[1, 0]).cdf(1) == pytest.approx(slope.cdf(1), rel=1e-12)
    assert model.conditional(sigma2).subs(beta=[1, 1]).parameters["scale"] == 1 + Q(4 + 1, 2)


def test_several_new_rows_are_jointly_student():
    rows, spread = np.array([[1, 5], [1, 7], [1, -1]]), np.array([[62, -20], [-20, 11]]) / 141
    new = sb.linear_regression(X, Y, **PRIOR).predictive(rows)
    wanted = stats.multivariate_t(
        rows @ [67 / 47, 36 / 47], (np.eye(3) + rows @ spread @ rows.T) * 148 / 47 / 4.5, 9
    )
    assert new.logpdf([6, 7, 0]) == pytest.approx(wanted.logpdf([6, 7, 0]), abs=1e-12)


def test_elections_under_the_flat_prior(shared):
    frame = pd.read_csv(shared / "data" / "hibbs.csv").query("year <= 2008")
    model = sb.linear_regression(frame[["growth"]].assign(one=1)[["one", "growth"]], frame["vote"])
    np.testing.assert_allclose(coefficients(model), [45.85847827687, 3.162285815944], rtol=1e-12)
    assert float(model.posterior("sigma2").mean()) == pytest.approx(17.21339841303, rel=1e-11)
    assert float(model.posterior("growth").mean()) == pytest.approx(3.162285815944, rel=1e-12)
    assert "(one, growth)" in repr(model.posterior())
    assert model.predictive({"growth": 2, "one": 1}) == model.predictive([1, 2])
    with pytest.raises(sb.ImproperError):
        model.log_evidence()


def test_gibbs_block_with_known_noise():
    coefs, y, t, i = sp.symbols("b0 b1"), sp.IndexedBase("y"), sp.IndexedBase("t"), sp.Symbol("i")
    beta = sp.MatrixSymbol("b", 2, 1)
    design = sp.Matrix([[1, 0], [1, 1], [1, 3]])
    whole = sb.Model(
        sb.MultivariateNormal("y", mean=design * beta, covariance=2 * sp.eye(3)),
        sb.MultivariateNormal(beta, mean=[0, 0], covariance=4 * sp.eye(2)),
        n=1,
    ).observe([1, 2, 6])
    by_row = sb.Model(
        sb.Normal(y[i], mean=coefs[0] + coefs[1] * t[i], variance=2),
        sb.MultivariateNormal(coefs, mean=[0, 0], covariance=4 * sp.eye(2)),
    ).observe(y=[1, 2, 6], t=[0, 1, 3])
    for model in (whole, by_row):
        assert list(model.posterior().mean()) == [Q(58, 83), Q(136, 83)]
        assert model.posterior().variance() == sp.Matrix([[84, -32], [-32, 28]]) / 83


def nist(shared, name):
    certified = np.array(json.loads((shared / "data/nist/certified.json").read_text())[name]["coef"], float)
    table = np.loadtxt(shared / "data" / "nist" / f"{name}.dat", skiprows=60)
    several = table.shape[1] > 2
    design = (
        np.c_[np.ones(len(table)), table[:, 1:]] if several else table[:, 1:] ** np.arange(len(certified))
    )
    return design, table[:, 0], certified


@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "Longley", "Wampler3", "Wampler4", "Wampler5", "Filip"]
)
def test_certified_digits(shared, name):
    design, y, certified = nist(shared, name)
    tolerance = 10**-7.5 if name == "Filip" else 1e-13
    np.testing.assert_allclose(coefficients(sb.linear_regression(design, y)), certified, rtol=tolerance)


@pytest.mark.parametrize("name", ["Pontius", "Longley", "Wampler1", "Filip"])
def test_evidences_of_ill_conditioned_designs(shared, name):
    cases = json.loads((shared / "reference" / "hard_values.json").read_text())["cases"]
    (case,) = (case for case in cases if case["inputs"].get("dataset") == name)
    (design, y, _), given = nist(shared, name), case["inputs"]
    if name != "Longley":  # the reference has each power correctly rounded
        design = np.array([[float(Fraction(row[1]) ** k) for k in range(len(row))] for row in design])
    prior = {"unscaled_covariance": 1 / given["lam"], "shape": given["a0"], "scale": given["b0"]}
    found = float(sb.linear_regression(design, y, **prior).log_evidence())
    assert found == pytest.approx(float(case["value"]), rel=1e-12)


def test_a_long_ill_conditioned_table_keeps_its_digits(shared):
    design, y, certified = nist(shared, "Wampler5")
    model = sb.linear_regression(np.tile(design, (1_000, 1)), np.tile(y, 1_000))
    np.testing.assert_allclose(coefficients(model), certified, rtol=1e-13)


@pytest.mark.parametrize("name", ["Wampler1", "Wampler2"])
def test_an_exact_fit_has_no_posterior(shared, name):
    with pytest.raises(sb.ImproperError, match="exact"):
        sb.linear_regression(*nist(shared, name)[:2]).posterior()


def test_a_long_table_needs_little_memory():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(250_000, 10))
    y = design.sum(axis=1) + rng.normal(size=len(design))
    sb.linear_regression(design[:20_000], y[:20_000]).posterior("beta")
    tracemalloc.start()
    found = coefficients(sb.linear_regression(design, y))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, np.linalg.lstsq(design, y)[0], rtol=1e-12)
    assert peak < design.nbytes / 2


def test_a_wide_table():
    rng = np.random.default_rng(1)
    design, y = rng.normal(size=(200, 70)), rng.normal(size=200)
    model = sb.linear_regression(design, y, unscaled_covariance=2, shape=3, scale=2)
    wanted = stats.multivariate_t(shape=(np.eye(200) + 2 * design @ design.T) * 2 / 3, df=6).logpdf(y)
    assert float(model.log_evidence()) == pytest.approx(wanted, rel=1e-11)


def test_chunks_summaries_and_weights_agree():
    whole, first = sb.linear_regression(X, Y, **PRIOR), sb.linear_regression(X[:2], Y[:2], **PRIOR)
    merged = first.summarize(X=X[2:3], y=Y[2:3]) + first.summarize(X=X[3:], y=Y[3:])
    assert (
        first.observe(X=X[2:], y=Y[2:]).posterior() == first.observe(merged).posterior() == whole.posterior()
    )
    weights = [1, 2, 0, 1, 3]
    repeated = sb.linear_regression(np.repeat(X, weights, axis=0), np.repeat(Y, weights), **PRIOR)
    assert sb.linear_regression(X, Y, weights=weights, **PRIOR).log_evidence() == repeated.log_evidence()
    halves = sb.linear_regression(X, Y, weights=0.5, **PRIOR).observe(X=X, y=Y, weights=0.5)
    assert float(halves.log_evidence()) == pytest.approx(float(whole.log_evidence()), abs=1e-13)


def test_collinear_columns():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=["a", "b", "c"]).assign(
        total=lambda f: f.a + f.c / 3
    )
    y = rng.normal(size=9)
    with pytest.raises(sb.ImproperError, match="columns a, c, total are collinear"):
        sb.linear_regression(frame, y).posterior()
    design = frame.to_numpy()
    wanted = stats.multivariate_t(shape=np.eye(9) + 5 * design @ design.T, df=2).logpdf(y)
    found = sb.linear_regression(frame, y, unscaled_covariance=5, shape=1, scale=1).log_evidence()
    assert float(found) == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize("order", [0, 1, 3])
def test_autoregressions_share_their_responses(order):
    series = np.random.default_rng(3).normal(size=30)
    lags = np.array([[series[t - k] for k in range(1, order + 1)] for t in range(4, 30)]).reshape(26, order)
    wanted = stats.multivariate_t(shape=np.eye(26) + 10 * lags @ lags.T, df=2).logpdf(series[4:])
    model = sb.autoregression(series, order, 4, unscaled_covariance=10, shape=1, scale=1)
    assert float(model.log_evidence()) == pytest.approx(wanted, rel=1e-12)


def test_independent_priors_leave_one_quadrature():
    beta, sigma2 = sp.MatrixSymbol("beta", 2, 1), sp.Symbol("sigma2")
    model = sb.Model(
        sb.MultivariateNormal("y", mean=sp.Matrix(X) * beta, covariance=sigma2 * sp.eye(5)),
        sb.MultivariateNormal(beta, mean=[1, 0], covariance=[[2, 0], [0, 1]]),
        sb.InverseGamma(sigma2, shape=2, scale=1),
        n=1,
    ).observe(Y)

    def integrand(v):
        given = stats.multivariate_normal(X @ [1, 0], X @ np.diag([2, 1]) @ X.T + v * np.eye(5))
        return given.pdf(Y) * stats.invgamma.pdf(v, 2)

    wanted = integrate.quad(integrand, 1e-2, 1e4, points=[1, 10, 100], epsabs=0, epsrel=1e-11)[0]
    assert float(model.evidence()) == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize(
    ("error", "arguments", "keywords"),
    [
        (sb.DataError, (X, Y[:4]), {}),
        (sb.DataError, (X, [1, 2, np.nan, 4, 5]), {}),
        (sb.DataError, ([["a", 1], [1, 2]], [1, 2]), {}),
        (sb.DataError, (X, X), {}),
        (sb.DataError, (X, Y), {"weights": [1, 1, -1, 1, 1]}),
        (sb.ModelError, (X, Y), {"unscaled_covariance": [[1, 2], [2, 1]]}),
        (sb.ModelError, (X, Y), {"unscaled_covariance": [[1, 0.5], [0.2, 1]]}),
        (sb.ModelError, (X, Y), {"unscaled_covariance": 0}),
        (sb.ModelError, (X, Y), {"unscaled_covariance": 1, "mean": [1, 2, 3]}),
        (sb.ModelError, (X, Y), {"shape": 1}),
        (sb.ImproperError, (X[:2], Y[:2]), {}),
    ],
)
def test_refusals(error, arguments, keywords):
    with pytest.raises(error):
        sb.linear_regression(*arguments, **keywords).posterior()
