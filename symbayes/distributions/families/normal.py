"""The normal family, and the families that are a normal in disguise."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import (
    LogPhi,
)
from symbayes.algebra.squares import Square
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    POSITIVE,
    REAL,
    Fit,
    SciPyForm,
    Spelling,
    fixed_bounds,
)
from symbayes.integration.kernel import Kernel


def _spreads(prefix: str) -> dict[str, Spelling]:
    return {
        f"{prefix}sd": Spelling(f"{prefix}variance", lambda sd: sd**2),
        f"{prefix}precision": Spelling(f"{prefix}variance", lambda precision: 1 / precision),
    }


def _fit_square(kernel: Kernel, square: Square | None, keywords: Iterable[str]) -> Fit | None:
    if square is None:
        return None
    variance = tidy(-1 / square.weight / 2)
    log_mass = square.remainder + kernel.log(2 * sp.pi * variance) / 2
    return Fit(dict(zip(keywords, (square.centre, variance), strict=True)), log_mass)


class Normal(Family):
    """exp(-(x - mean)^2/(2 variance))/sqrt(2 pi variance). Give `variance`, `sd` or `precision`.

    >>> sb.Normal("x", mean=0, sd=2)
    x ~ Normal(mean=0, variance=4)
    """

    keywords = {"mean": REAL, "variance": POSITIVE}
    spellings = _spreads("")
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, mean: Expr, variance: Expr) -> Expr:
        return sp.exp(-((x - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        return _fit_square(kernel, kernel.quadratic(kernel.variable), Normal.keywords)

    @staticmethod
    def log_lower(x: Expr, mean: Expr, variance: Expr) -> Expr:
        return LogPhi((x - mean) / sp.sqrt(variance))

    @staticmethod
    def log_upper(x: Expr, mean: Expr, variance: Expr) -> Expr:
        return LogPhi((mean - x) / sp.sqrt(variance))

    @staticmethod
    def inverse_cdf(level: Expr, mean: Expr, variance: Expr) -> Expr:
        return mean + sp.sqrt(2 * variance) * sp.erfinv(2 * level - 1)

    @staticmethod
    def scipy(mean: Expr, variance: Expr) -> SciPyForm:
        return "norm", {"loc": mean, "scale": sp.sqrt(variance)}


class LogNormal(Family):
    """x > 0 with log(x) ~ Normal(log_mean, log_variance). Give `log_variance`, `log_sd` or `log_precision`.

    >>> sb.LogNormal("x", log_mean=0, log_sd=2).mean()
    exp(2)
    """

    keywords = {"log_mean": REAL, "log_variance": POSITIVE}
    spellings = _spreads("log_")
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, log_mean: Expr, log_variance: Expr) -> Expr:
        return Normal.formula(sp.log(x), log_mean, log_variance) / x

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        return _fit_square(kernel, kernel.quadratic(kernel.log(), extra_slope=1), LogNormal.keywords)

    @staticmethod
    def log_lower(x: Expr, log_mean: Expr, log_variance: Expr) -> Expr:
        return Normal.log_lower(plain_log(x), log_mean, log_variance)

    @staticmethod
    def log_upper(x: Expr, log_mean: Expr, log_variance: Expr) -> Expr:
        return Normal.log_upper(plain_log(x), log_mean, log_variance)

    @staticmethod
    def inverse_cdf(level: Expr, log_mean: Expr, log_variance: Expr) -> Expr:
        return sp.exp(Normal.inverse_cdf(level, log_mean, log_variance))

    @staticmethod
    def scipy(log_mean: Expr, log_variance: Expr) -> SciPyForm:
        return "lognorm", {"s": sp.sqrt(log_variance), "scale": sp.exp(log_mean)}
