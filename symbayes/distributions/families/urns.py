"""Counting families whose kernel is a ratio of gamma functions."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.facts import Condition
from symbayes.algebra.forms import size, tidy
from symbayes.algebra.special import (
    BetaFunction,
    Choose,
    Factorial,
    GammaFunction,
    LogBeta,
    LogGamma,
)
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    COUNT,
    POSITIVE,
    Bounds,
    Fit,
    Moment,
    SciPyForm,
    fixed_bounds,
)
from symbayes.integration.kernel import Gammas, Kernel


def _gammas(kernel: Kernel, counts: tuple[int, ...], *cleared: Expr) -> Gammas | None:
    """The kernel's gamma functions, once multiplied by factorials, if they are all that it has."""
    found = kernel.times_factorials(kernel.variable, *cleared).gammas()
    return found[1] if found is not None and found[0] == 0 and found[1].counts == counts else None


class BetaBinomial(Family):
    """C(trials, x) B(x + alpha, trials - x + beta)/B(alpha, beta), for x = 0, ..., trials.

    >>> sb.BetaBinomial("x", trials=18, alpha=6, beta=8).mean()
    54/7
    """

    keywords = {"trials": COUNT, "alpha": POSITIVE, "beta": POSITIVE}
    discrete = True

    @staticmethod
    def bounds(trials: Expr, alpha: Expr, beta: Expr) -> Bounds:
        return 0, trials

    @staticmethod
    def formula(x: Expr, trials: Expr, alpha: Expr, beta: Expr) -> Expr:
        return Choose(trials, x) * BetaFunction(x + alpha, trials - x + beta) / BetaFunction(alpha, beta)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        trials = kernel.support.upper
        if trials == sp.oo or (found := _gammas(kernel, (1, 0, 1, 0), trials - kernel.variable)) is None:
            return None
        alpha, beta = found.rising_above[0], found.falling_above[0] - trials
        if not (kernel.facts.nonnegative(alpha) and kernel.facts.nonnegative(beta)):
            return None
        log_mass = LogBeta(alpha, beta) + LogGamma(trials + alpha + beta) - LogGamma(trials + 1)
        return Fit({"trials": trials, "alpha": alpha, "beta": beta}, log_mass)

    @staticmethod
    def factorial_moment(k: int, trials: Expr, alpha: Expr, beta: Expr) -> Moment:
        return sp.Mul(*((trials - j) * (alpha + j) / (alpha + beta + j) for j in range(k))), []

    @staticmethod
    def scipy(trials: Expr, alpha: Expr, beta: Expr) -> SciPyForm:
        return "betabinom", {"n": trials, "a": alpha, "b": beta}


class BetaNegativeBinomial(Family):
    """C(x + successes - 1, x) B(alpha + successes, beta + x)/B(alpha, beta), for x = 0, 1, 2, ...

    >>> sb.BetaNegativeBinomial("x", successes=2, alpha=4, beta=3).mean()
    2
    """

    keywords = {"successes": POSITIVE, "alpha": POSITIVE, "beta": POSITIVE}
    discrete = True
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, successes: Expr, alpha: Expr, beta: Expr) -> Expr:
        ways = GammaFunction(x + successes) / (GammaFunction(successes) * Factorial(x))
        return ways * BetaFunction(alpha + successes, beta + x) / BetaFunction(alpha, beta)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := _gammas(kernel, (2, 1, 0, 0))) is None:
            return None
        # The mass is symmetric in these two. The engine holds a prior's parameters in private symbols.
        successes, beta = sorted(
            found.rising_above, key=lambda offset: (offset.has(sp.Dummy), size(offset), str(offset))
        )
        if not (kernel.facts.nonnegative(successes) and kernel.facts.nonnegative(beta)):
            return None
        alpha = tidy(found.rising_below[0] - successes - beta)
        log_mass = LogGamma(successes) + LogBeta(alpha, beta) - LogGamma(alpha + successes)
        return Fit({"successes": successes, "alpha": alpha, "beta": beta}, log_mass)

    @staticmethod
    def factorial_moment(k: int, successes: Expr, alpha: Expr, beta: Expr) -> Moment:
        return sp.Mul(*((successes + j) * (beta + j) / (alpha - 1 - j) for j in range(k))), [
            Condition(alpha - k)
        ]

    @staticmethod
    def scipy(successes: Expr, alpha: Expr, beta: Expr) -> SciPyForm:
        return "betanbinom", {"n": successes, "a": alpha, "b": beta}


class Hypergeometric(Family):
    """C(marked, x) C(population - marked, draws - x)/C(population, draws).

    >>> sb.Hypergeometric("x", population=20, marked=5, draws=8).mean()
    2
    """

    keywords = {"population": COUNT, "marked": COUNT, "draws": COUNT}
    discrete = True

    @staticmethod
    def ordering(population: Expr, marked: Expr, draws: Expr) -> list[Condition]:
        return [Condition(population - marked, strict=False), Condition(population - draws, strict=False)]

    @staticmethod
    def bounds(population: Expr, marked: Expr, draws: Expr) -> Bounds:
        return sp.Max(0, draws + marked - population), sp.Min(draws, marked)

    @staticmethod
    def formula(x: Expr, population: Expr, marked: Expr, draws: Expr) -> Expr:
        return Choose(marked, x) * Choose(population - marked, draws - x) / Choose(population, draws)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := _gammas(kernel, (0, 1, 0, 2))) is None:
            return None
        marked, draws = sorted((offset - 1 for offset in found.falling_below), key=sp.default_sort_key)
        population = found.rising_below[0] - 1 + marked + draws
        if not all(map(kernel.facts.is_integer, (population, marked, draws))):
            return None
        margins = (marked, population - marked, draws, population - draws)
        log_mass = LogGamma(population + 1) - sp.Add(*(LogGamma(margin + 1) for margin in margins))
        return Fit({"population": population, "marked": marked, "draws": draws}, log_mass)

    @staticmethod
    def factorial_moment(k: int, population: Expr, marked: Expr, draws: Expr) -> Moment:
        return sp.Mul(*((draws - j) * (marked - j) / (population - j) for j in range(k))), []

    @staticmethod
    def scipy(population: Expr, marked: Expr, draws: Expr) -> SciPyForm:
        return "hypergeom", {"M": population, "n": marked, "N": draws}
