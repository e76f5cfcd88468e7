"""Location-scale families on the whole line, other than the normal."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.forms import linear_in, tidy
from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import (
    BetaFunction,
    LogBeta,
    LogBetaCdf,
)
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    POSITIVE,
    REAL,
    Fit,
    SciPyForm,
    fixed_bounds,
)
from symbayes.integration.family_tails import log_complement
from symbayes.integration.kernel import Kernel


class Cauchy(Family):
    """1/(pi scale (1 + z^2)), where z = (x - location)/scale.

    >>> sb.Cauchy("x", location=0, scale=1).probability(sp.Symbol("x") > 1)
    1/4
    """

    keywords = {"location": REAL, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, location: Expr, scale: Expr) -> Expr:
        return scale / (sp.pi * (scale**2 + (x - location) ** 2))

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (fit := StudentT.fit(kernel)) is None or fit.values["df"] != 1:
            return None
        return fit

    @staticmethod
    def log_lower(x: Expr, location: Expr, scale: Expr) -> Expr:
        return plain_log(sp.atan2(scale, location - x) / sp.pi)

    @staticmethod
    def log_upper(x: Expr, location: Expr, scale: Expr) -> Expr:
        return plain_log(sp.atan2(scale, x - location) / sp.pi)

    @staticmethod
    def inverse_cdf(level: Expr, location: Expr, scale: Expr) -> Expr:
        return location - scale * sp.cot(sp.pi * level)

    @staticmethod
    def scipy(location: Expr, scale: Expr) -> SciPyForm:
        return "cauchy", {"loc": location, "scale": scale}


class StudentT(Family):
    """(1 + z^2/df)^(-(df + 1)/2)/(scale sqrt(df) B(1/2, df/2)), where z = (x - location)/scale.

    >>> sb.StudentT("x", df=4, location=0, scale=3).variance()
    18
    """

    keywords = {"df": POSITIVE, "location": REAL, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, df: Expr, location: Expr, scale: Expr) -> Expr:
        bracket = 1 + (x - location) ** 2 / (df * scale**2)
        return bracket ** (-(df + 1) / 2) / (scale * sp.sqrt(df) * BetaFunction(sp.S.Half, df / 2))

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        statistic = kernel.other_than()
        square, level = kernel.inside_log(statistic)
        if square is None or not (square.is_Pow and square.exp == 2 and kernel.facts.nonnegative(level)):
            return None
        inner, offset = kernel.split(square.base)
        if inner != kernel.variable:
            return None
        df = tidy(-2 * kernel.terms[statistic] - 1)
        values = {"df": df, "location": -offset, "scale": sp.sqrt(tidy(level / df))}
        return Fit(values, LogBeta(sp.S.Half, df / 2) - df * kernel.log(level) / 2)

    @staticmethod
    def log_lower(x: Expr, df: Expr, location: Expr, scale: Expr) -> Expr:
        return StudentT.log_upper(-x, df, -location, scale)

    @staticmethod
    def log_upper(x: Expr, df: Expr, location: Expr, scale: Expr) -> Expr:
        squared = ((x - location) / scale) ** 2
        both_tails = LogBetaCdf(df / 2, sp.S.Half, df / (df + squared))
        return _symmetric_tail(both_tails - sp.log(2), x - location)

    @staticmethod
    def scipy(df: Expr, location: Expr, scale: Expr) -> SciPyForm:
        return "t", {"df": df, "loc": location, "scale": scale}


def _symmetric_tail(log_far_tail: Expr, distance: Expr) -> Expr:
    """log P(X > centre + distance), from the log mass beyond that distance on one side."""
    return sp.Piecewise((log_far_tail, distance >= 0), (log_complement(log_far_tail), True))


class Laplace(Family):
    """exp(-|x - location|/scale)/(2 scale).

    >>> sb.Laplace("x", location=0, scale=3).variance()
    18
    """

    keywords = {"location": REAL, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, location: Expr, scale: Expr) -> Expr:
        return sp.exp(-sp.Abs(x - location) / scale) / (2 * scale)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        statistic = kernel.other_than()
        line = linear_in(statistic.args[0], kernel.variable) if isinstance(statistic, sp.Abs) else None
        if line is None or line[0] not in (1, -1):
            return None
        scale = -1 / kernel.terms[statistic]
        return Fit({"location": -line[1] * line[0], "scale": scale}, kernel.log(2 * scale))

    @staticmethod
    def log_lower(x: Expr, location: Expr, scale: Expr) -> Expr:
        return Laplace.log_upper(-x, -location, scale)

    @staticmethod
    def log_upper(x: Expr, location: Expr, scale: Expr) -> Expr:
        return _symmetric_tail(-sp.Abs(x - location) / scale - sp.log(2), x - location)

    @staticmethod
    def inverse_cdf(level: Expr, location: Expr, scale: Expr) -> Expr:
        distance = -scale * sp.log(2 * sp.Min(level, 1 - level))
        return location + sp.sign(2 * level - 1) * distance

    @staticmethod
    def scipy(location: Expr, scale: Expr) -> SciPyForm:
        return "laplace", {"loc": location, "scale": scale}


class Logistic(Family):
    """exp(-z)/(scale (1 + exp(-z))^2), where z = (x - location)/scale.

    >>> sb.Logistic("x", location=0, scale=3).variance()
    3*pi**2
    """

    keywords = {"location": REAL, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, location: Expr, scale: Expr) -> Expr:
        falling = sp.exp(-(x - location) / scale)
        return falling / (scale * (1 + falling) ** 2)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        statistic = kernel.other_than(kernel.variable)
        rising, level = kernel.inside_log(statistic)
        rate = kernel.rate_in(rising)
        if (
            rate is None
            or kernel.terms[statistic] != -2
            or tidy(kernel.terms.get(kernel.variable, 0) - rate) != 0
        ):
            return None
        if not (kernel.facts.positive(rate) and kernel.facts.positive(level)):
            return None
        return Fit({"location": kernel.log(level) / rate, "scale": 1 / rate}, -kernel.log(rate * level))

    @staticmethod
    def log_lower(x: Expr, location: Expr, scale: Expr) -> Expr:
        return -plain_log(1 + sp.exp((location - x) / scale))

    @staticmethod
    def log_upper(x: Expr, location: Expr, scale: Expr) -> Expr:
        return -plain_log(1 + sp.exp((x - location) / scale))

    @staticmethod
    def inverse_cdf(level: Expr, location: Expr, scale: Expr) -> Expr:
        return location + scale * sp.log(level / (1 - level))

    @staticmethod
    def scipy(location: Expr, scale: Expr) -> SciPyForm:
        return "logistic", {"loc": location, "scale": scale}


class Gumbel(Family):
    """exp(-z - exp(-z))/scale, where z = (x - location)/scale: the law of a maximum.

    >>> sb.Gumbel("x", location=0, scale=2).mean()
    2*EulerGamma
    """

    keywords = {"location": REAL, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(-sp.oo, sp.oo))

    @staticmethod
    def formula(x: Expr, location: Expr, scale: Expr) -> Expr:
        z = (x - location) / scale
        return sp.exp(-z - sp.exp(-z)) / scale

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        statistic = kernel.other_than(kernel.variable)
        rate = kernel.rate_in(statistic)
        if rate is None or tidy(kernel.terms.get(kernel.variable, 0) - rate) != 0:
            return None
        level = -kernel.terms[statistic]
        if not (kernel.facts.positive(-rate) and kernel.facts.positive(level)):
            return None
        return Fit({"location": -kernel.log(level) / rate, "scale": -1 / rate}, -kernel.log(-rate * level))

    @staticmethod
    def log_lower(x: Expr, location: Expr, scale: Expr) -> Expr:
        return -sp.exp((location - x) / scale)

    @staticmethod
    def log_upper(x: Expr, location: Expr, scale: Expr) -> Expr:
        return log_complement(-sp.exp((location - x) / scale))

    @staticmethod
    def inverse_cdf(level: Expr, location: Expr, scale: Expr) -> Expr:
        return location - scale * sp.log(-sp.log(level))

    @staticmethod
    def scipy(location: Expr, scale: Expr) -> SciPyForm:
        return "gumbel_r", {"loc": location, "scale": scale}
