"""Families on a bounded interval."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import linear_in
from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import (
    BetaFunction,
    LogBesselI,
    LogBeta,
    LogBetaCdf,
    LogBetaSf,
)
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    NONNEGATIVE,
    POSITIVE,
    REAL,
    Bounds,
    Fit,
    SciPyForm,
    fixed_bounds,
)
from symbayes.integration.kernel import Kernel


class Uniform(Family):
    """1/(upper - lower), for lower <= x <= upper.

    >>> sb.Uniform("x", lower=0, upper=6).variance()
    3
    """

    keywords = {"lower": REAL, "upper": REAL}

    @staticmethod
    def ordering(lower: Expr, upper: Expr) -> list[Condition]:
        return [Condition(upper - lower)]

    @staticmethod
    def bounds(lower: Expr, upper: Expr) -> Bounds:
        return lower, upper

    @staticmethod
    def formula(x: Expr, lower: Expr, upper: Expr) -> Expr:
        return 1 / (upper - lower)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        lower, upper = kernel.support.ends
        if kernel.terms or lower.is_infinite or upper.is_infinite:
            return None
        return Fit({"lower": lower, "upper": upper}, kernel.log(upper - lower))

    @staticmethod
    def log_lower(x: Expr, lower: Expr, upper: Expr) -> Expr:
        return plain_log((x - lower) / (upper - lower))

    @staticmethod
    def log_upper(x: Expr, lower: Expr, upper: Expr) -> Expr:
        return plain_log((upper - x) / (upper - lower))

    @staticmethod
    def inverse_cdf(level: Expr, lower: Expr, upper: Expr) -> Expr:
        return lower + level * (upper - lower)

    @staticmethod
    def scipy(lower: Expr, upper: Expr) -> SciPyForm:
        return "uniform", {"loc": lower, "scale": upper - lower}


class Beta(Family):
    """x^(alpha - 1) (1 - x)^(beta - 1)/B(alpha, beta), for 0 < x < 1.

    >>> sb.Beta("p", alpha=9, beta=6).variance()
    3/200
    """

    keywords = {"alpha": POSITIVE, "beta": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, 1))

    @staticmethod
    def formula(x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return x ** (alpha - 1) * (1 - x) ** (beta - 1) / BetaFunction(alpha, beta)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := kernel.only(kernel.log(), plain_log(1 - kernel.variable))) is None:
            return None
        alpha, beta = found[0] + 1, found[1] + 1
        return Fit({"alpha": alpha, "beta": beta}, LogBeta(alpha, beta))

    @staticmethod
    def log_lower(x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return LogBetaCdf(alpha, beta, x)

    @staticmethod
    def log_upper(x: Expr, alpha: Expr, beta: Expr) -> Expr:
        return LogBetaSf(alpha, beta, x)

    @staticmethod
    def scipy(alpha: Expr, beta: Expr) -> SciPyForm:
        return "beta", {"a": alpha, "b": beta}


class VonMises(Family):
    """exp(concentration cos(x - direction))/(2 pi I_0(concentration)), for -pi < x <= pi.

    >>> round(sb.VonMises("x", direction=0, concentration=1).pdf(0), 6)
    0.34171
    """

    keywords = {"direction": REAL, "concentration": NONNEGATIVE}

    @staticmethod
    def bounds(direction: Expr, concentration: Expr) -> Bounds:
        return -sp.pi, sp.pi

    @staticmethod
    def formula(x: Expr, direction: Expr, concentration: Expr) -> Expr:
        return sp.exp(concentration * sp.cos(x - direction)) / (2 * sp.pi * sp.besseli(0, concentration))

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        waves = []
        for statistic, size in kernel.terms.items():
            line = (
                linear_in(statistic.args[0], kernel.variable)
                if isinstance(statistic, sp.cos | sp.sin)
                else None
            )
            if line is None or line[0] not in (1, -1):
                return None
            quarter_turn = sp.pi / 2 if isinstance(statistic, sp.sin) else 0
            waves.append((size, (quarter_turn - line[1]) * line[0]))
        if not waves:
            return None
        concentration, direction = waves[0]
        if len(waves) > 1 or not kernel.facts.nonnegative(concentration):
            across, up = (sp.Add(*(size * wave(phase) for size, phase in waves)) for wave in (sp.cos, sp.sin))
            concentration, direction = sp.sqrt(across**2 + up**2), sp.atan2(up, across)
        log_mass = sp.log(2) + sp.log(sp.pi) + LogBesselI(0, concentration)
        return Fit({"direction": direction, "concentration": concentration}, log_mass)
