import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy as sp

import symbayes as sb

a, b, c = sp.symbols("a b c")
i, y, u, w = sp.Symbol("i", integer=True), *map(sp.IndexedBase, "yuw")


def column(matrix):
    return np.array(matrix, float).ravel()


def check(model, estimates, aic, bic, laplace):
    np.testing.assert_allclose(column(model.mle()["beta"]), estimates, rtol=1e-8)
    found = [float(each) for each in (model.aic(), model.bic(), model.laplace().log_evidence)]
    assert found == pytest.approx([aic, bic, laplace], abs=1e-7)


def test_titanic_counts(shared):
    cells = pd.read_csv(shared / "data" / "titanic_counts.csv")
    classes = {name: cells["class"].str.lower() == name for name in ("2nd", "3rd", "crew")}
    design = pd.DataFrame({"one": 1, "male": cells.sex == "male", "adult": cells.age == "adult", **classes})
    design, weights = pd.concat([design] * 2), np.concatenate([cells.survived, cells.died])
    model = sb.logistic_regression(design, np.repeat([1, 0], len(cells)), weights=weights)
    estimates = [3.105379799, -2.420060346, -1.061542376, -1.018094952, -1.777762218, -0.8576761554]
    check(model, estimates, 2222.06110571, 2256.24110820, -1131.11768196)
    assert float(model.laplace(order=2).log_evidence) == pytest.approx(-1131.1101, abs=2e-4)
    assert float(model.mle()["beta[male]"]) == pytest.approx(estimates[1])


def test_titanic_passengers(shared):
    people = pd.read_csv(shared / "data" / "titanic3.csv").dropna()
    design = np.column_stack([np.ones(len(people)), people.sex == "male", people.age])
    model = sb.logistic_regression(design, people.survived)
    check(model, [1.235414162, -2.460689180, -0.004254246042], 1107.33895815, 1122.19714408, -567.350675610)


@pytest.mark.parametrize("rows", [300, 50_000])
@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (lambda eta: sb.Bernoulli(y[i], p=sp.exp(eta) / (1 + sp.exp(eta))), sm.Logit),
        (lambda eta: sb.Bernoulli(y[i], p=(1 + sp.erf(eta / sp.sqrt(2))) / 2), sm.Probit),
        (lambda eta: sb.Poisson(y[i], rate=sp.exp(eta)), sm.Poisson),
    ],
)
def test_typed_likelihoods(family, peer, rows):
    rng = np.random.default_rng(rows)
    first, second = rng.normal(size=rows), rng.uniform(1, 900, rows)
    outcome = (rng.normal(size=rows) < first).astype(int)
    model = sb.Model(family(a + b * u[i] + c * sp.log(w[i])), sb.Flat(a), sb.Flat(b), sb.Flat(c))
    model = model.observe(y=outcome, u=first, w=second)
    fit = peer(outcome, np.column_stack([np.ones(rows), first, np.log(second)])).fit(disp=0, tol=1e-12)
    posterior = model.laplace().posterior
    np.testing.assert_allclose(column(posterior.mean()), fit.params, rtol=1e-7)
    np.testing.assert_allclose(column(posterior.variance()), fit.cov_params().ravel(), rtol=1e-5, atol=1e-9)
    assert float(model.aic()) == pytest.approx(fit.aic, rel=1e-12)


@pytest.mark.parametrize("rows", [40, 5_000])
def test_separation_has_a_mode_but_no_maximum(rows):
    rng = np.random.default_rng(0)
    covariate, noise = rng.normal(size=rows), rng.random(rows) < 0.5
    for slope, outcome in ((covariate, covariate > 0), (covariate > 1, noise | (covariate > 1))):
        model = sb.logistic_regression(np.column_stack([np.ones(rows), slope]), outcome)
        with pytest.raises(sb.IrregularModelError, match="no maximum"):
            model.mle()
        assert np.isfinite(float(model.laplace().log_evidence))


def test_a_rare_column_is_not_taken_for_separation():
    rng = np.random.default_rng(0)
    rare, outcome = np.arange(100_000) < 3, rng.random(100_000) < 0.5
    outcome[:3] = [True, False, False]
    level, effect = sb.logistic_regression(np.column_stack([np.ones(len(rare)), rare]), outcome).mle()["beta"]
    assert float(level + effect) == pytest.approx(np.log(1 / 2))


def test_collinear_columns_need_the_prior():
    model = sb.logistic_regression([[1, 2], [2, 4], [-1, -2]], [1, 0, 1])
    first, second = model.map()["beta"]
    assert float(second / first) == pytest.approx(2)
    with pytest.raises(sb.IrregularModelError, match="not identified"):
        model.mle()


def test_more_rows_by_name():
    frame = pd.DataFrame({"one": 1.0, "dose": [0.0, 1, 2, 3, 4, 5]})
    outcome = [0, 1, 0, 1, 0, 1]
    parts = pickle.loads(pickle.dumps(sb.logistic_regression(frame[:3], outcome[:3], sd=[10, 2])))
    parts = parts.observe(X=frame[3:][["dose", "one"]], y=outcome[3:])
    whole = sb.logistic_regression(frame, outcome, sd=[10, 2])
    assert float(parts.laplace().log_evidence) == pytest.approx(float(whole.laplace().log_evidence))


@pytest.mark.parametrize(
    ("design", "outcome"), [([[1], [2]], [0, 2]), ([[1], [2]], [0]), ([[1], [np.nan]], [0, 1])]
)
def test_bad_data(design, outcome):
    with pytest.raises(sb.DataError):
        sb.logistic_regression(design, outcome)
