"""Counting families that are exponential in the count."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.forms import as_fraction, tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.results import exponentiate
from symbayes.algebra.special import (
    Choose,
    Factorial,
    GammaFunction,
    LogBetaCdf,
    LogBetaSf,
    LogGamma,
    LogGammaCdf,
    LogGammaSf,
    LogIndicator,
)
from symbayes.algebra.substitution import substitute
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    Bounds,
    Domain,
    Fit,
    Moment,
    SciPyForm,
    fixed_bounds,
)
from symbayes.integration.family_tails import log_complement
from symbayes.integration.kernel import Kernel

_SUCCESS_CHANCE = Domain(0, 1, closed_upper=True)


def _chance_from_odds(kernel: Kernel, log_odds: Expr) -> tuple[Expr, Expr]:
    """The probability, and log(1 + odds)."""
    odds = exponentiate(refine(log_odds, kernel.facts))
    total = as_fraction(1 + odds)
    return tidy(odds / total), kernel.log(total)


class Bernoulli(Family):
    """p^x (1 - p)^(1 - x), for x = 0 or 1.

    >>> sb.Bernoulli("x", p="p").variance()
    p*(1 - p)
    """

    keywords = {"p": PROBABILITY}
    discrete = True
    bounds = staticmethod(fixed_bounds(0, 1))

    @staticmethod
    def formula(x: Expr, p: Expr) -> Expr:
        return p**x * (1 - p) ** (1 - x)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if kernel.support.ends != (0, 1):
            return None
        failure, success = (substitute(kernel.varying, {kernel.variable: sp.S(k)}) for k in (0, 1))
        if failure.has(sp.oo, -sp.oo, sp.nan) or success.has(sp.oo, -sp.oo, sp.nan):
            return None
        if (failure + success).has(LogIndicator):
            return None
        p, log_total = _chance_from_odds(kernel, success - failure)
        if p.has(sp.exp) and failure != 0:
            p = exponentiate(success) / (exponentiate(failure) + exponentiate(success))
        return Fit({"p": p}, failure + log_total + kernel.written_constant - kernel.constant)

    @staticmethod
    def log_lower(x: Expr, p: Expr) -> Expr:
        return plain_log(1 - p)

    @staticmethod
    def log_upper(x: Expr, p: Expr) -> Expr:
        return plain_log(p)

    @staticmethod
    def scipy(p: Expr) -> SciPyForm:
        return "bernoulli", {"p": p}


class Poisson(Family):
    """rate^x exp(-rate)/x!, for x = 0, 1, 2, ...

    >>> sb.Poisson("x", rate="r").variance()
    r
    """

    keywords = {"rate": NONNEGATIVE}
    discrete = True
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, rate: Expr) -> Expr:
        return rate**x * sp.exp(-rate) / Factorial(x)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := kernel.times_factorials(kernel.variable).only(kernel.variable)) is None:
            return None
        rate = exponentiate(found[0])
        return Fit({"rate": rate}, rate)

    @staticmethod
    def log_lower(x: Expr, rate: Expr) -> Expr:
        return LogGammaSf(x + 1, rate)

    @staticmethod
    def log_upper(x: Expr, rate: Expr) -> Expr:
        return LogGammaCdf(x + 1, rate)

    @staticmethod
    def scipy(rate: Expr) -> SciPyForm:
        return "poisson", {"mu": rate}


class Binomial(Family):
    """C(trials, x) p^x (1 - p)^(trials - x), for x = 0, ..., trials.

    >>> sb.Binomial("x", trials=10, p=0.7).mean()
    7
    """

    keywords = {"trials": COUNT, "p": PROBABILITY}
    discrete = True

    @staticmethod
    def bounds(trials: Expr, p: Expr) -> Bounds:
        return 0, trials

    @staticmethod
    def formula(x: Expr, trials: Expr, p: Expr) -> Expr:
        return Choose(trials, x) * p**x * (1 - p) ** (trials - x)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        found = kernel.times_factorials(kernel.variable).gammas()
        if found is None or found[1].counts != (0, 0, 0, 1):
            return None
        trials = found[1].falling_below[0] - 1
        if trials != kernel.support.upper and not kernel.facts.is_integer(trials):
            return None
        p, log_total = _chance_from_odds(kernel, found[0])
        return Fit({"trials": trials, "p": p}, trials * log_total - LogGamma(trials + 1))

    @staticmethod
    def log_lower(x: Expr, trials: Expr, p: Expr) -> Expr:
        return LogBetaSf(x + 1, trials - x, p)

    @staticmethod
    def log_upper(x: Expr, trials: Expr, p: Expr) -> Expr:
        return LogBetaCdf(x + 1, trials - x, p)

    @staticmethod
    def scipy(trials: Expr, p: Expr) -> SciPyForm:
        return "binom", {"n": trials, "p": p}


class Geometric(Family):
    """p (1 - p)^(x - start), for x >= start. `start` is 0 to count failures, and 1 to count trials.

    >>> sb.Geometric("x", p=0.25, start=1).mean()
    4
    """

    keywords = {
        "p": _SUCCESS_CHANCE,
        "start": Domain(0, 1, closed_lower=True, closed_upper=True, integer=True),
    }
    discrete = True

    @staticmethod
    def bounds(p: Expr, start: Expr) -> Bounds:
        return start, sp.oo

    @staticmethod
    def formula(x: Expr, p: Expr, start: Expr) -> Expr:
        return p * (1 - p) ** (x - start)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := kernel.only(kernel.variable)) is None:
            return None
        start = kernel.support.lower if kernel.support.lower in (0, 1) else sp.S.Zero
        p = tidy(as_fraction(1 - exponentiate(found[0])))
        return Fit({"p": p, "start": start}, start * found[0] - kernel.log(p))

    @staticmethod
    def log_lower(x: Expr, p: Expr, start: Expr) -> Expr:
        return log_complement((x + 1 - start) * plain_log(1 - p))

    @staticmethod
    def log_upper(x: Expr, p: Expr, start: Expr) -> Expr:
        return (x + 1 - start) * plain_log(1 - p)

    @staticmethod
    def factorial_moment(k: int, p: Expr, start: Expr) -> Moment:
        failures = sp.factorial(k) * (1 - p) ** (k - 1) / p**k
        return failures * (1 - p + start * p), []

    @staticmethod
    def scipy(p: Expr, start: Expr) -> SciPyForm:
        return "geom", {"p": p, "loc": start - 1}


class NegativeBinomial(Family):
    """C(x + successes - 1, x) p^successes (1 - p)^x: the failures before that many successes.

    >>> sb.NegativeBinomial("x", successes=12, p=0.6).variance()
    40/3
    """

    keywords = {"successes": POSITIVE, "p": _SUCCESS_CHANCE}
    discrete = True
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, successes: Expr, p: Expr) -> Expr:
        return (
            GammaFunction(x + successes)
            / (GammaFunction(successes) * Factorial(x))
            * p**successes
            * (1 - p) ** x
        )

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        found = kernel.times_factorials(kernel.variable).gammas()
        if found is None or found[1].counts != (1, 0, 0, 0) or found[0] == 0:
            return None
        successes, p = found[1].rising_above[0], tidy(as_fraction(1 - exponentiate(found[0])))
        if not kernel.facts.nonnegative(successes):
            return None
        return Fit({"successes": successes, "p": p}, LogGamma(successes) - successes * kernel.log(p))

    @staticmethod
    def log_lower(x: Expr, successes: Expr, p: Expr) -> Expr:
        return LogBetaCdf(successes, x + 1, p)

    @staticmethod
    def log_upper(x: Expr, successes: Expr, p: Expr) -> Expr:
        return LogBetaSf(successes, x + 1, p)

    @staticmethod
    def scipy(successes: Expr, p: Expr) -> SciPyForm:
        return "nbinom", {"n": successes, "p": p}
