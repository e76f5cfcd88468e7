"""Families on x > 0 whose kernel is a power of x times an exponential."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.special import (
    Exp,
    GammaFunction,
    LogBesselK,
    LogGamma,
    LogGammaCdf,
    LogGammaSf,
    LogPhi,
    LogSumExp,
)
from symbayes.distributions.family import Family
from symbayes.integration.family import (
    POSITIVE,
    REAL,
    Fit,
    SciPyForm,
    Spelling,
    fixed_bounds,
)
from symbayes.integration.family_tails import log_complement
from symbayes.integration.kernel import Kernel


class Gamma(Family):
    """rate^shape x^(shape - 1) exp(-rate x)/Gamma(shape), for x > 0. Give `rate` or `scale`.

    >>> sb.Gamma("x", shape=3, scale=2).mean()
    6
    """

    keywords = {"shape": POSITIVE, "rate": POSITIVE}
    spellings = {"scale": Spelling("rate", lambda scale: 1 / scale)}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, shape: Expr, rate: Expr) -> Expr:
        return rate**shape * x ** (shape - 1) * sp.exp(-rate * x) / GammaFunction(shape)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := kernel.only(kernel.log(), kernel.variable)) is None or found[1] == 0:
            return None
        shape, rate = found[0] + 1, -found[1]
        return Fit({"shape": shape, "rate": rate}, LogGamma(shape) - shape * kernel.log(rate))

    @staticmethod
    def log_lower(x: Expr, shape: Expr, rate: Expr) -> Expr:
        return LogGammaCdf(shape, rate * x)

    @staticmethod
    def log_upper(x: Expr, shape: Expr, rate: Expr) -> Expr:
        return LogGammaSf(shape, rate * x)

    @staticmethod
    def scipy(shape: Expr, rate: Expr) -> SciPyForm:
        return "gamma", {"a": shape, "scale": 1 / rate}


class InverseGamma(Family):
    """scale^shape x^(-shape - 1) exp(-scale/x)/Gamma(shape), for x > 0.

    >>> sb.InverseGamma("x", shape=3, scale=2).mean()
    1
    """

    keywords = {"shape": POSITIVE, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return scale**shape * x ** (-shape - 1) * sp.exp(-scale / x) / GammaFunction(shape)

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := kernel.only(kernel.log(), 1 / kernel.variable)) is None or found[1] == 0:
            return None
        shape, scale = -found[0] - 1, -found[1]
        return Fit({"shape": shape, "scale": scale}, LogGamma(shape) - shape * kernel.log(scale))

    @staticmethod
    def log_lower(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return LogGammaSf(shape, scale / x)

    @staticmethod
    def log_upper(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return LogGammaCdf(shape, scale / x)

    @staticmethod
    def scipy(shape: Expr, scale: Expr) -> SciPyForm:
        return "invgamma", {"a": shape, "scale": scale}


class Weibull(Family):
    """(shape/scale) (x/scale)^(shape - 1) exp(-(x/scale)^shape), for x > 0.

    >>> sb.Weibull("x", shape=2, scale=3).mean()
    3*sqrt(pi)/2
    """

    keywords = {"shape": POSITIVE, "scale": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return shape / scale * (x / scale) ** (shape - 1) * sp.exp(-((x / scale) ** shape))

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (power := kernel.other_than(kernel.log())) is None:
            return None
        base, shape = power.as_base_exp()
        if base != kernel.variable or kernel.depends(shape) or not kernel.facts.positive(shape):
            return None
        rate = -kernel.terms[power]
        if tidy(kernel.terms.get(kernel.log(), 0) + 1 - shape) != 0 or not kernel.facts.nonnegative(rate):
            return None
        return Fit({"shape": shape, "scale": rate ** (-1 / shape)}, -kernel.log(shape * rate))

    @staticmethod
    def log_lower(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return log_complement(-((x / scale) ** shape))

    @staticmethod
    def log_upper(x: Expr, shape: Expr, scale: Expr) -> Expr:
        return -((x / scale) ** shape)

    @staticmethod
    def inverse_cdf(level: Expr, shape: Expr, scale: Expr) -> Expr:
        return scale * (-sp.log(1 - level)) ** (1 / shape)

    @staticmethod
    def scipy(shape: Expr, scale: Expr) -> SciPyForm:
        return "weibull_min", {"c": shape, "scale": scale}


def _both_exponentials(kernel: Kernel) -> tuple[Expr, Expr, Expr] | None:
    """p, a and b in x^(p - 1) exp(-(a x + b/x)/2)."""
    found = kernel.only(kernel.log(), kernel.variable, 1 / kernel.variable)
    if found is None or 0 in found[1:]:
        return None
    return found[0] + 1, -2 * found[1], -2 * found[2]


class InverseGaussian(Family):
    """sqrt(shape/(2 pi x^3)) exp(-shape (x - mean)^2/(2 mean^2 x)), for x > 0.

    >>> sb.InverseGaussian("x", mean=2, shape=4).variance()
    2
    """

    keywords = {"mean": POSITIVE, "shape": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, mean: Expr, shape: Expr) -> Expr:
        return sp.sqrt(shape / (2 * sp.pi * x**3)) * sp.exp(-shape * (x - mean) ** 2 / (2 * mean**2 * x))

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := _both_exponentials(kernel)) is None or found[0] != -sp.S.Half:
            return None
        _, a, b = found
        return Fit({"mean": sp.sqrt(b / a), "shape": b}, kernel.log(2 * sp.pi / b) / 2 - sp.sqrt(a * b))

    @staticmethod
    def log_lower(x: Expr, mean: Expr, shape: Expr) -> Expr:
        root = sp.sqrt(shape / x)
        return LogSumExp(LogPhi(root * (x / mean - 1)), 2 * shape / mean + LogPhi(-root * (x / mean + 1)))

    @staticmethod
    def log_upper(x: Expr, mean: Expr, shape: Expr) -> Expr:
        root = sp.sqrt(shape / x)
        near, far = LogPhi(root * (1 - x / mean)), 2 * shape / mean + LogPhi(-root * (x / mean + 1))
        return near + plain_log(1 - Exp(far - near))

    @staticmethod
    def scipy(mean: Expr, shape: Expr) -> SciPyForm:
        return "invgauss", {"mu": mean / shape, "scale": shape}


class GeneralizedInverseGaussian(Family):
    """(a/b)^(p/2) x^(p - 1) exp(-(a x + b/x)/2)/(2 K_p(sqrt(a b))), for x > 0.

    >>> round(float(sb.GeneralizedInverseGaussian("x", p=0.5, a=4, b=2.25).mean()), 12)
    1.0
    """

    keywords = {"p": REAL, "a": POSITIVE, "b": POSITIVE}
    bounds = staticmethod(fixed_bounds(0, sp.oo))

    @staticmethod
    def formula(x: Expr, p: Expr, a: Expr, b: Expr) -> Expr:
        return (
            (a / b) ** (p / 2)
            * x ** (p - 1)
            * sp.exp(-(a * x + b / x) / 2)
            / (2 * sp.besselk(p, sp.sqrt(a * b)))
        )

    @staticmethod
    def fit(kernel: Kernel) -> Fit | None:
        if (found := _both_exponentials(kernel)) is None:
            return None
        p, a, b = found
        log_mass = sp.log(2) + refine(LogBesselK(p, sp.sqrt(a * b)), kernel.facts) + p * kernel.log(b / a) / 2
        return Fit({"p": p, "a": a, "b": b}, log_mass)

    @staticmethod
    def scipy(p: Expr, a: Expr, b: Expr) -> SciPyForm:
        return "geninvgauss", {"p": p, "b": sp.sqrt(a * b), "scale": sp.sqrt(b / a)}
