"""Posteriors with no closed form, from a cold cache, at 1,000 observations."""

import numpy as np
import sympy as sp
from harness import Row, best_time, duration, within

import symbayes as sb

SIZE = 1000


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    x, m, s = sp.symbols("x m s")
    y, t = sp.IndexedBase("y")[sp.Idx("i")], sp.IndexedBase("t")[sp.Idx("i")]
    heavy, skewed, covariate = 3 + rng.standard_cauchy(SIZE), rng.gamma(2.5, size=SIZE), rng.normal(size=SIZE)
    outcomes = {"y": (rng.random(SIZE) < 1 / (1 + np.exp(-covariate))).astype(int), "t": covariate}

    def wide(symbol):
        return sb.Normal(symbol, mean=0, sd=10)

    def positive(symbol):
        return sb.Exponential(symbol, rate=1)

    def logistic(log_odds):
        return sb.Bernoulli(y, p=1 / (1 + sp.exp(-log_odds)))

    one = {
        "gamma shape": lambda: sb.Model(sb.Gamma(x, shape=m, rate=1), positive(m)).observe(skewed),
        "Cauchy location": lambda: sb.Model(sb.Cauchy(x, location=m, scale=1), wide(m)).observe(heavy),
        "logistic slope": lambda: sb.Model(logistic(m * t), wide(m)).observe(**outcomes),
    }
    two = {
        "Cauchy location and scale": lambda: sb.Model(
            sb.Cauchy(x, location=m, scale=s), wide(m), positive(s)
        ).observe(heavy),
        "Weibull shape and scale": lambda: sb.Model(
            sb.Weibull(x, shape=m, scale=s), positive(m), positive(s)
        ).observe(skewed),
        "logistic intercept and slope": lambda: sb.Model(logistic(s + m * t), wide(m), wide(s)).observe(
            **outcomes
        ),
    }

    def cold(answer, build):
        return best_time(lambda: answer(build()), 1, cold=True)

    def mean(model):
        return float(model.posterior(m).mean())

    def everything(model):
        posterior = model.posterior()
        return mean(model), float(posterior.variance()), posterior.interval(0.95), float(model.log_evidence())

    everything(one["gamma shape"]())  # Imports SciPy.
    rows = [
        within(f"{name}: mean, variance, interval, evidence", cold(everything, b), 1)
        for name, b in one.items()
    ]
    rows += [within(f"{name}: a marginal mean", cold(mean, build), 5) for name, build in two.items()]
    grid = np.linspace(-5, 10, 200)
    predictive = cold(lambda model: model.predictive().pdf(grid), one["Cauchy location"])
    return [*rows, Row("Cauchy location: predictive density at 200 points", duration(predictive))]
