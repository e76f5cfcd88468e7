"""Each feature through each way of reaching it, on 10 and on 100,000 rows."""

import subprocess
import sys
from collections.abc import Callable

import numpy as np
import sympy as sp
from conjugate import distributions, models
from harness import Row, best_time, duration, faster
from scipy import stats

import symbayes as sb

x, t, act = sp.symbols("x t act")
TEXT = "x ~ Gamma(shape=3, rate=t)", "t ~ Gamma(shape=5/2, rate=2)"
WAYS = {
    "named": lambda: sb.Model(sb.Gamma(x, shape=3, rate=t), sb.Gamma(t, shape=2.5, rate=2)),
    "typed": lambda: sb.Model(
        sb.Density(t**3 * x**2 * sp.exp(-t * x) / 2, (x, 0, sp.oo)),
        sb.Density(t**1.5 * sp.exp(-2 * t), (t, 0, sp.oo)),
    ),
    "text": lambda: sb.Model(*TEXT),
}
FEATURES: dict[str, Callable[[sb.Model, np.ndarray], object]] = {
    "posterior": lambda model, _: model.posterior(),
    "evidence": lambda model, _: float(model.log_evidence()),
    "predictive density": lambda model, _: model.predictive().pdf(1.5),
    "variance, interval and HPD": lambda model, _: [
        (p := model.posterior()).variance(),
        p.interval(),
        p.hpd(),
    ],
    "1,000 draws": lambda model, _: model.posterior().sample(1000, 0),
    "censoring": lambda model, _: float(model.observe(x > 4).posterior().mean()),
    "MLE, Laplace and BIC": lambda model, _: [model.mle(), model.laplace().log_evidence, model.bic()],
    "Bayes action": lambda model, _: float(sb.bayes_action(model.posterior(), sp.Abs(t - act), act).action),
    "hypothesis test": lambda model, _: sb.hypothesis_test(model, t < 1.5).reject,
    "Bayes factor": lambda model, data: float(sb.log_bayes_factor(model, _point_null().observe(data))),
    "DIC, WAIC and LOO": lambda model, _: [
        float(each().value) for each in (model.dic, model.waic, model.loo)
    ],
    "derivation in LaTeX": lambda model, _: sb.explain(model.posterior).latex(),
}


def _point_null() -> sb.Model:
    return sb.Model(TEXT[0], sb.PointMass(t, 1.5))


def _cold(feature: Callable[[sb.Model, np.ndarray], object], data: np.ndarray) -> str:
    times = [
        best_time(lambda way=way: feature(way().observe(data), data), 2, cold=True) for way in WAYS.values()
    ]
    return " / ".join(map(duration, times))


def _command(*arguments: str) -> str:
    command = [sys.executable, "-m", "symbayes", *arguments]
    return duration(best_time(lambda: subprocess.run(command, check=True, capture_output=True), 3))


def _peers(small: np.ndarray, large: np.ndarray) -> list[Row]:
    model, prior = WAYS["named"](), distributions.Gamma(2.5, 2)

    def theirs(data: np.ndarray) -> object:
        return models.gamma_known_shape(x_total=data.sum(), n=len(data), alpha=3, prior=prior)

    posterior = model.observe(small).posterior()
    frozen = stats.gamma(2.5 + 3 * len(small), scale=1 / (2 + small.sum()))
    points, levels = np.linspace(0.5, 3, 10**6), np.linspace(0.001, 0.999, 10**4)
    pairs = {
        "cdf at one point": (lambda: posterior.cdf(1.5), lambda: frozen.cdf(1.5)),
        "cdf at 1e6 points": (lambda: posterior.cdf(points), lambda: frozen.cdf(points)),
        "1e4 quantiles": (lambda: posterior.quantile(levels), lambda: frozen.ppf(levels)),
        "1e6 draws": (
            lambda: posterior.sample(10**6, 0),
            lambda: frozen.rvs(10**6, np.random.default_rng(0)),
        ),
    }
    updates = [
        faster(
            f"update with {len(data):,} rows, once derived (the peer checks no data)",
            best_time(lambda data=data: model.observe(data).posterior(), 20),
            best_time(lambda data=data: theirs(data), 20),
            "conjugate-models",
        )
        for data in (small, large)
    ]
    return updates + [
        faster(work, best_time(ours), best_time(peer), "SciPy", 2) for work, (ours, peer) in pairs.items()
    ]


def run() -> list[Row]:
    large = np.random.default_rng(11).gamma(3, 1 / 1.4, 10**5)
    small = large[:10]
    rows = [
        Row(
            f"{name}, cold (named / typed / text)",
            f"10 rows: {_cold(feature, small)}; 1e5 rows: {_cold(feature, large)}",
        )
        for name, feature in FEATURES.items()
    ]
    listed = [",".join(map(str, large[:count].round(4))) for count in (10, 10**4)]
    derive = "; ".join(
        f"{n} rows: {_command('derive', *TEXT, '--data', data)}"
        for n, data in zip(("10", "1e4"), listed, strict=True)
    )
    rows += [
        Row("`symbayes derive`, whole process", derive),
        Row("`symbayes jeffreys`, whole process", _command("jeffreys", TEXT[0], "t")),
    ]
    return rows + _peers(small, large)
