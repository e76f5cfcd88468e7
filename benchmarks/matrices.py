"""Derivations in matrix notation, and regression on long tables."""

import tracemalloc
from collections.abc import Callable

import numpy as np
import statsmodels.api as sm
import sympy as sp
from harness import Row, best_time, faster, within

import symbayes as sb


def _models() -> dict[str, Callable[[], sb.Model]]:
    n, p, d = sp.symbols("n p d", integer=True, positive=True)
    sigma2, g, kappa = sp.symbols("sigma2 g kappa")
    design, beta = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("beta", p, 1)
    mu, spread, prior = (
        sp.MatrixSymbol("mu", d, 1),
        sp.MatrixSymbol("Sigma", d, d),
        sp.MatrixSymbol("V", p, p),
    )
    normal = sb.MultivariateNormal

    def regression(covariance: sp.MatrixExpr) -> sb.Model:
        likelihood = normal("y", mean=design * beta, covariance=sigma2 * sp.Identity(n))
        variance = sb.InverseGamma(sigma2, shape="a", scale="b")
        return sb.Model(likelihood, normal(beta, mean="m", covariance=sigma2 * covariance), variance, n=1)

    return {
        "normal-inverse-gamma regression": lambda: regression(prior),
        "g-prior regression": lambda: regression(g * (design.T * design).I),
        "normal-inverse-Wishart": lambda: sb.Model(
            normal("x", mean=mu, covariance=spread),
            normal(mu, mean="m", covariance=spread / kappa),
            sb.InverseWishart(spread, df="nu", scale_matrix="Psi"),
        ),
        "Kalman update": lambda: sb.Model(
            normal("y", mean=design * beta, covariance="R"), normal(beta, mean="m", covariance=prior), n=1
        ),
        "Dirichlet-multinomial": lambda: sb.Model(
            sb.Multinomial("x", trials="trials", p=mu), sb.Dirichlet(mu, alpha="alpha")
        ),
    }


def _derive(make: Callable[[], sb.Model]) -> None:
    model = make()
    model.posterior(next(iter(model.conditionals())))
    model.posterior()
    model.log_evidence()


def _fit(design: np.ndarray, y: np.ndarray) -> float:
    model = sb.linear_regression(design, y, unscaled_covariance=10, shape=1, scale=1)
    model.posterior()
    return float(model.log_evidence())


def run() -> list[Row]:
    rows = [
        within(f"{name}: posterior, marginal, conditionals and evidence, cold", seconds, 1)
        for name, make in _models().items()
        for seconds in [best_time(lambda make=make: _derive(make), 2, cold=True)]
    ]
    rng = np.random.default_rng(0)
    design = rng.normal(size=(10**6, 20))
    y = design @ rng.normal(size=20) + rng.normal(size=len(design))
    ours = best_time(lambda: _fit(design, y), 4)
    theirs = best_time(lambda: sm.OLS(y, design).fit(), 2)
    rows.append(faster("regression, n = 1e6, p = 20", ours, theirs, "statsmodels' OLS", 10))
    growth = ours / best_time(lambda: _fit(design[: 10**5], y[: 10**5]), 4)
    rows.append(Row("regression, time at n = 1e6 over that at 1e5", f"{growth:.2g}", "about 10", growth < 13))
    tracemalloc.start()
    _fit(design, y)
    share = tracemalloc.get_traced_memory()[1] / design.nbytes
    tracemalloc.stop()
    rows.append(Row("regression, extra memory over the size of X", f"{share:.2g}", "under 0.5", share < 0.5))
    design[:, 1] = design[:, 0] + 1e-6 * design[:, 1]
    hard = best_time(lambda: _fit(design, y), 1)
    return [*rows, faster("regression, n = 1e6, p = 20, nearly collinear", hard, theirs, "statsmodels' OLS")]
