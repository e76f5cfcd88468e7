import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symbayes as sb
from derivations.autoregression_order import chosen_orders, share_correct, simulate

SIGMA2 = sp.Symbol("sigma2")
POINTS, HEIGHTS = np.arange(-3, 4), np.array([8, 3, 1, 0, 2, 5, 11])


@pytest.fixture(scope="module")
def elections(shared):
    data = pd.read_csv(shared / "data" / "hibbs.csv")
    return sb.linear_regression(np.column_stack([np.ones(15), data.growth]), data.vote)


def test_election_criteria(elections):
    assert [elections.aic(), elections.bic()] == pytest.approx([86.60115294272, 88.72530354603], abs=1e-10)
    assert float(elections.lppd()) == pytest.approx(-40.85365659152, abs=1e-10)
    for found, expected in (
        (elections.dic(), (2.677551427577, 86.60857972243)),
        (elections.dic(plug_in=[sp.sqrt(SIGMA2)]), (2.847615503109, 86.77864379796)),
        (elections.dic("log(sigma2)"), (2.986169702175, 86.91719799703)),
        (elections.dic(1 / SIGMA2), (3.183362697525, 87.11439099238)),
        (elections.waic("mean"), (2.223715111823, 86.15474340668)),
        (elections.waic(), (2.675878955301, 87.05907109364)),
        (elections.loo(), (2.892748878737, 87.49281094051)),
    ):
        assert (float(found.penalty), float(found.value)) == pytest.approx(expected, abs=1e-10)
        assert (found.method, found.monte_carlo_error) == ("closed form", None)
    assert sb.explain(elections.waic).verify()


def test_election_criteria_from_draws(elections):
    draws = elections.posterior().sample(20_000, rng=0)
    for name in ("dic", "waic"):
        exact, simulated = getattr(elections, name)(), getattr(elections, name)(draws=draws)
        assert abs(exact.value - simulated.value) < 4 * simulated.monte_carlo_error < 0.5


@pytest.mark.parametrize("prior", [{}, {"mean": 0, "unscaled_covariance": 1e9, "shape": 2, "scale": 1}])
def test_leave_one_out_against_refits(prior):
    generator = np.random.default_rng(1)
    X, y, counts = (
        generator.normal(size=(9, 3)),
        generator.normal(size=9),
        np.array([1, 1, 2, 1, 0, 1, 3, 1, 1]),
    )
    X[0], X[1:, 2] = (
        X[0] * 2,
        X[1:, 2] * (0 if prior else 1),
    )  # under the vague prior, row 0 alone fixes beta[2]
    X[8] = 0
    refits = [
        sb.linear_regression(X, y, weights=counts - (np.arange(9) == j), **prior) if counts[j] else None
        for j in range(9)
    ]
    expected = sum(counts[j] * fit.predictive(X[j]).logpdf(y[j]) for j, fit in enumerate(refits) if fit)
    assert float(sb.linear_regression(X, y, weights=counts, **prior).loo()) == pytest.approx(
        -2 * expected, rel=1e-9
    )


def test_a_row_that_alone_fixes_a_coefficient():
    X = np.column_stack([np.ones(7), POINTS == 0])
    with pytest.raises(sb.ImproperError, match="left out"):
        sb.linear_regression(X, HEIGHTS).loo()


def test_held_out_rows(elections):
    X, y = np.array([[1, 0.95], [1, 3]]), np.array([52, 50.5])
    laws = [elections.predictive(row) for row in X]
    score = elections.score(X=X, y=y)
    assert float(score.log_predictive_density) == pytest.approx(sum(map(sb.Density.logpdf, laws, y)))
    assert float(score.mean_squared_error) == pytest.approx(
        np.mean((y - X @ [45.85847827687, 3.162285815944]) ** 2)
    )


def polynomials(spread, **options):
    designs = {degree: np.vander(POINTS, degree + 1, increasing=True) for degree in range(5)}
    prior = {"unscaled_covariance": spread, "shape": 1, "scale": 1, **options}
    return sb.compare({degree: sb.linear_regression(X, HEIGHTS, **prior) for degree, X in designs.items()})


def test_polynomial_degree():
    table = polynomials(10)
    expected = [-23.67992045596, -26.17114822643, -13.33566167941, -17.18501090365, -21.18759087121]
    assert list(map(float, table.values.values())) == pytest.approx(expected, abs=1e-10)
    assert table.best == 2 and float(table.probabilities[2]) == pytest.approx(0.978744190014, abs=1e-11)
    assert float(sb.bayes_factor(table.models[0], table.models[2])) == pytest.approx(3.217699581059e-5)
    for spread, degree, probability in (
        (1, 2, 0.935462853269),
        (1e6, 0, 0.729868459817),
        (1e16, 0, 0.999999997320),
    ):
        assert float(polynomials(spread).probabilities[degree]) == pytest.approx(probability, abs=1e-11)
    rows = {degree: 4 ** np.arange(degree + 1) for degree in range(5)}
    means = [
        table.probabilities[degree] * table.models[degree].predictive(row).mean()
        for degree, row in rows.items()
    ]
    assert float(table.predictive(rows).mean()) == pytest.approx(float(sum(means)))


def test_a_hyperprior_on_the_scale():
    def evidence(log_spread, X):
        spread = np.exp(log_spread)
        density = stats.multivariate_t(np.zeros(7), np.eye(7) + spread * X @ X.T, df=2).pdf(HEIGHTS)
        return density * stats.invgamma.pdf(spread, 1) * spread

    logs = [
        np.log(integrate.quad(evidence, -8, 12, args=(np.vander(POINTS, k + 1),), epsabs=0)[0])
        for k in range(5)
    ]
    table = polynomials(sp.Symbol("d2"), hyperprior=sb.InverseGamma("d2", shape=1, scale=1))
    assert list(map(float, table.probabilities.values())) == pytest.approx(special.softmax(logs), rel=1e-5)


def test_a_fractional_factor_between_designs():
    def log_ratio(X, b):
        squares, (n, p) = np.linalg.lstsq(X, HEIGHTS)[1][0], X.shape
        return (
            special.gammaln((n - p) / 2)
            - special.gammaln((n * b - p) / 2)
            - n * (1 - b) / 2 * np.log(squares)
        )

    designs = np.vander(POINTS, 3), np.vander(POINTS, 1)
    found = sb.log_bayes_factor(
        *(sb.linear_regression(X, HEIGHTS) for X in designs), fraction=sp.Rational(4, 7)
    )
    assert float(found) == pytest.approx(log_ratio(designs[0], 4 / 7) - log_ratio(designs[1], 4 / 7))


def titanic(shared, table, with_class):
    if table == "counts":
        cells = pd.read_csv(shared / "data" / "titanic_counts.csv")
        columns = [np.ones(16), cells.sex == "male", cells.age == "adult"]
        columns += [cells["class"] == name for name in ("2nd", "3rd", "crew")] * with_class
        X, weights = np.column_stack(columns).astype(float), np.append(cells.survived, cells.died)
        return sb.logistic_regression(np.vstack([X, X]), np.repeat([1, 0], 16), weights=weights)
    people = pd.read_csv(shared / "data" / "titanic3.csv").dropna()
    columns = [np.ones(1046), people.sex == "male", people.age] + [
        people.pclass == k for k in (2, 3)
    ] * with_class
    return sb.logistic_regression(np.column_stack(columns).astype(float), people.survived)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("counts", [(3.0023, 2335.1010), (6.0038, 2222.0758)]),
        ("ages", [(3.0021, 1107.3465), (5.0031, 992.4686)]),
    ],
)
def test_titanic(shared, table, expected):
    models = {"without": titanic(shared, table, False), "class": titanic(shared, table, True)}
    for model, (penalty, value) in zip(models.values(), expected, strict=True):
        dic = model.dic()
        assert abs(dic.value - value) < 4 * dic.monte_carlo_error + 1e-4 < 0.08
        assert float(dic.penalty) == pytest.approx(penalty, abs=0.02)
    assert {sb.compare(models, by=by).best for by in ("aic", "bic", "laplace")} == {"class"}


def test_autoregression_orders_need_the_same_responses():
    series = np.random.default_rng(0).normal(size=30)
    with pytest.raises(sb.DataError, match="different data"):
        sb.compare({order: sb.autoregression(series, order) for order in (1, 2)}, by="aic")


def test_autoregression_orders_against_least_squares():
    series = simulate(43, np.random.default_rng(3))
    y, scores = series[8:], []
    for order in range(9):
        X = np.array([series[t - order : t] for t in range(8, 43)])
        hat = X @ np.linalg.pinv(X)
        deviance = 35 * np.log(((y - hat @ y) ** 2).sum())
        laws = (
            stats.multivariate_t(np.zeros(35), np.eye(35) + 10 * spread, df=2) for spread in (X @ X.T, hat)
        )
        scores.append(
            [deviance + 2 * order, deviance + np.log(35) * order, *(-law.logpdf(y) for law in laws)]
        )
    assert list(chosen_orders(series, 8).values()) == list(np.argmin(scores, axis=0))


def test_autoregression_order_on_long_series():
    shares = share_correct(responses=2_000, series=3, max_order=5, rng=0)
    assert shares["BIC"] == shares["evidence, V = 10 I"] == 1
