"""Families on a half line whose upper tail falls as a power."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import (
    BetaFunction,
    LogBeta,
    LogBetaCdf,
)
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    POSITIVE,
    Bounds,
    Fit,
    SciPyForm,
    fixed_bounds,
)
from symbayes.integration.family_tails import log_complement
from symbayes.integration.kernel import Kernel


class Pareto(Family):
    """shape minimum^shape/x^(shape + 1), for x >= minimum.

    >>> sb.Pareto("x", shape=6, minimum=3.5).mean()
    21/5
    """

    keywords = {"shape": POSITIVE, "minimum": POSITIVE}

    @staticmethod
    def bounds(shape: Expr, minimum: Expr) -> Bounds:
        return minimum, sp.oo

    @staticmethod
    def formula(x: Expr, shape: Expr, minimum: Expr) -> Expr:
        return shape * minimum**shape / x ** (shape + 1)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        found, minimum = kernel.only(kernel.log()), kernel.support.lower
        if found is None or minimum in (0, -sp.oo):
            return None
        shape = -found[0] - 1
        return Fit({"shape": shape, "minimum": minimum}, -kernel.log(shape) - shape * kernel.log(minimum))

    @staticmethod
    def log_lower(x: Expr, shape: Expr, minimum: Expr) -> Expr:
        return log_complement(shape * plain_log(minimum / x))

    @staticmethod
    def log_upper(x: Expr, shape: Expr, minimum: Expr) -> Expr:
        return shape * plain_log(minimum / x)

    @staticmethod
    def inverse_cdf(level: Expr, shape: Expr, minimum: Expr) -> Expr:
        return minimum * (1 - level) ** (-1 / shape)

    @staticmethod
    def scipy(shape: Expr, minimum: Expr) -> SciPyForm:
        return "pareto", {"b": shape, "scale": minimum}


class Lomax(Family):
    """shape scale^shape/(x + scale)^(shape + 1), for x >= 0.

    >>> sb.Lomax("x", shape=5, scale=20).mean()
    5
    """

    keywords = {"shape": POSITIVE, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return shape * scale**shape / (x + scale) ** (shape + 1)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (fit := BetaPrime.fit(kernel)) is None or fit.values["alpha"] != 1:
            return None
        return Fit({"shape": fit.values["beta"], "scale": fit.values["scale"]}, fit.log_mass)

    @staticmethod
    def log_lower(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return log_complement(shape * plain_log(scale / (x + scale)))

    @staticmethod
    def log_upper(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return shape * plain_log(scale / (x + scale))

    @staticmethod
    def inverse_cdf(level: Expr, shape: Expr, scale: Expr) -> Expr:
        return scale * ((1 - level) ** (-1 / shape) - 1)

    @staticmethod
    def scipy(shape: Expr, scale: Expr) -> SciPyForm:
        return "lomax", {"c": shape, "scale": scale}


class BetaPrime(Family):
    """scale^beta x^(alpha - 1) (x + scale)^(-alpha - beta)/B(alpha, beta), for x > 0.

    The scale is 1 if it is not given.

    >>> sb.BetaPrime("x", alpha=2, beta=5, scale=6).mean()
    3
    """

    keywords = {"alpha": POSITIVE, "beta": POSITIVE, "scale": POSITIVE}
    defaults = {"scale": 1}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, alpha: Expr, beta: Expr, scale: Expr) -> Expr:
        return scale**beta * x ** (alpha - 1) * (x + scale) ** (-alpha - beta) / BetaFunction(alpha, beta)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        shifted = kernel.other_than(kernel.log())
        inner, scale = kernel.inside_log(shifted)
        if inner != kernel.variable or not kernel.facts.nonnegative(scale):
            return None
        alpha = kernel.terms.get(kernel.log(), sp.S.Zero) + 1
        beta = tidy(-kernel.terms[shifted] - alpha)
        return Fit(
            {"alpha": alpha, "beta": beta, "scale": scale}, LogBeta(alpha, beta) - beta * kernel.log(scale)
        )

    @staticmethod
    def log_lower(x: Expr, alpha: Expr, beta: Expr, scale: Expr) -> Expr:
        return LogBetaCdf(alpha, beta, x / (x + scale))

    @staticmethod
    def log_upper(x: Expr, alpha: Expr, beta: Expr, scale: Expr) -> Expr:
        return LogBetaCdf(beta, alpha, scale / (x + scale))

    @staticmethod
    def scipy(alpha: Expr, beta: Expr, scale: Expr) -> SciPyForm:
        return "betaprime", {"a": alpha, "b": beta, "scale": scale}
