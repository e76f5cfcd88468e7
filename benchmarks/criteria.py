"""Exact criteria against simulated ones, and the cost of comparing many models."""

import warnings

import numpy as np
from harness import Row, best_time, faster, within
from scipy import stats

import symbayes as sb


def _regression_rows() -> list[Row]:
    import arviz

    generator = np.random.default_rng(0)
    design = generator.normal(size=(10_000, 20))
    response = design @ generator.normal(size=20) + generator.normal(size=10_000)

    def exact(model: sb.Model) -> tuple[float, float]:
        return float(model.loo()), float(model.waic())

    # Each repeat has other data, so that no result is remembered.
    fits = [sb.linear_regression(design, response + generator.normal(size=10_000)) for _ in range(10)]
    ours = best_time(lambda: exact(fits.pop()), len(fits))
    draws = {
        str(k): v for k, v in sb.linear_regression(design, response).posterior().sample(4_000, rng=0).items()
    }
    logs = stats.norm.logpdf(
        response, draws["beta"].reshape(4_000, 20) @ design.T, np.sqrt(draws["sigma2"])[:, None]
    )
    fit = arviz.from_dict({"sigma2": draws["sigma2"][None]}, log_likelihood={"y": logs[None]})
    simulated: list[float] = []

    def theirs() -> None:
        with warnings.catch_warnings(action="ignore"):
            simulated[:] = -2 * arviz.loo(fit, reff=1).elpd_loo, -2 * arviz.waic(fit).elpd_waic

    row = faster(
        "LOO and WAIC of a fitted regression, n = 1e4, p = 20",
        ours,
        best_time(theirs, 1),
        "ArviZ on 4,000 draws",
        200,
    )
    np.testing.assert_allclose(exact(sb.linear_regression(design, response)), simulated, atol=2)
    return [row]


def _orders() -> list[Row]:
    generator, prior = np.random.default_rng(0), {"unscaled_covariance": 10, "shape": 1, "scale": 1}

    def best_order() -> object:
        series = generator.normal(size=300)
        return sb.compare({order: sb.autoregression(series, order, 20, **prior) for order in range(21)}).best

    return [
        within(
            "21 autoregression orders on 300 new points, fitted and compared", best_time(best_order, 10), 0.05
        )
    ]


def _logistic() -> list[Row]:
    """A table of the size and the kind of the Titanic's passenger list."""
    generator = np.random.default_rng(0)
    classes, ages = generator.integers(3, size=1_046), generator.gamma(4, 7, 1_046).round()
    design = np.column_stack(
        [np.ones(1_046), generator.random(1_046) < 0.6, ages, classes == 1, classes == 2]
    )
    survived = generator.logistic(size=1_046) < design @ [3.5, -2.5, -0.03, -1.3, -2.3]
    seconds = best_time(lambda: sb.logistic_regression(design, survived).dic(), 2, cold=True)
    return [within("DIC of a logistic regression, n = 1,046, p = 5, cold", seconds, 2)]


def run() -> list[Row]:
    return _regression_rows() + _orders() + _logistic()
