"""Laplace's approximation for likelihoods of a linear predictor, against statsmodels."""

import numpy as np
import statsmodels.api as sm
import sympy as sp

import symbayes as sb
from benchmarks.harness import Row, best_time, faster, within

COLUMNS = 10


def _typed_model(family):
    i, y = sp.Symbol("i", integer=True), sp.IndexedBase("y")
    beta = sp.symbols(f"b:{COLUMNS}")
    predictor = sum(b * sp.IndexedBase(f"x{k}")[i] for k, b in enumerate(beta))
    return sb.Model(family(y[i], predictor), *(sb.Normal(b, mean=0, sd=10) for b in beta))


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    design = rng.normal(size=(10**6, COLUMNS))
    design[:, 0] = 1
    predictor = design @ rng.normal(size=COLUMNS) / 3
    binary = (rng.random(len(design)) < 1 / (1 + np.exp(-predictor))).astype(float)
    counts = rng.poisson(np.exp(predictor))
    columns = {f"x{k}": np.ascontiguousarray(column) for k, column in enumerate(design.T)}
    poisson = _typed_model(lambda y, eta: sb.Poisson(y, rate=sp.exp(eta)))
    probit = _typed_model(lambda y, eta: sb.Bernoulli(y, p=(1 + sp.erf(eta / sp.sqrt(2))) / 2))

    def logistic(rows):
        return best_time(lambda: sb.logistic_regression(design[:rows], binary[:rows]).laplace().log_evidence)

    def typed(model, y):
        return best_time(lambda: model.observe(y=y, **columns).laplace().log_evidence, 2)

    def peer(kind, y):
        return best_time(lambda: kind(y, design).fit(disp=0), 3)

    whole, growth = logistic(10**6), logistic(10**5)
    symbolic = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=a, rate=b)")
    return [
        faster("logistic Laplace, n = 1e6, p = 10", whole, peer(sm.Logit, binary), "statsmodels' Logit", 3),
        Row(
            "logistic Laplace, n = 1e5 to 1e6", f"{whole / growth:.1f}x the time", "12x", whole < 12 * growth
        ),
        faster("typed Poisson regression", typed(poisson, counts), peer(sm.Poisson, counts), "statsmodels"),
        faster("typed probit regression", typed(probit, binary), peer(sm.Probit, binary), "statsmodels"),
        within("evidence expansion in symbols, cold", best_time(symbolic.evidence_expansion, cold=True), 1),
    ]
