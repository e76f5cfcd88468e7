"""Familiar names for special cases of the general families."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from symbayes.algebra.logs import plain_log
from symbayes.distributions.blocks import Flat
from symbayes.distributions.density import Density
from symbayes.distributions.families.gamma import Gamma, InverseGamma, Weibull
from symbayes.distributions.families.location_scale import Cauchy
from symbayes.distributions.families.normal import Normal
from symbayes.distributions.family import Shorthand
from symbayes.integration.family import POSITIVE, Domain
from symbayes.integration.laws import Formula


class Exponential(Shorthand):
    """rate exp(-rate x), for x > 0: a gamma of shape 1. Give `rate` or `scale`.

    >>> sb.Exponential("x", scale=2)
    x ~ Gamma(shape=1, rate=1/2)
    """

    keywords = {"rate": POSITIVE}
    spellings = Gamma.spellings

    @staticmethod
    def meaning(x: Expr, rate: Expr) -> Density:
        return Gamma(x, shape=1, rate=rate)


class ChiSquared(Shorthand):
    """A gamma of shape df/2 and rate 1/2.

    >>> sb.ChiSquared("x", df=3)
    x ~ Gamma(shape=3/2, rate=1/2)
    """

    keywords = {"df": POSITIVE}

    @staticmethod
    def meaning(x: Expr, df: Expr) -> Density:
        return Gamma(x, shape=df / 2, rate=sp.S.Half)


class ScaledInverseChiSquared(Shorthand):
    """An inverse gamma of shape df/2 and scale df squared_scale/2.

    >>> sb.ScaledInverseChiSquared("v", df=4, squared_scale=3)
    v ~ InverseGamma(shape=2, scale=6)
    """

    keywords = {"df": POSITIVE, "squared_scale": POSITIVE}

    @staticmethod
    def meaning(x: Expr, df: Expr, squared_scale: Expr) -> Density:
        return InverseGamma(x, shape=df / 2, scale=df * squared_scale / 2)


class HalfNormal(Shorthand):
    """A normal with mean 0, truncated to x > 0. Give that normal's `variance`, `sd` or `precision`.

    >>> sb.HalfNormal("x", sd=1).mean()
    sqrt(2)/sqrt(pi)
    """

    keywords = {"variance": POSITIVE}
    spellings = Normal.spellings

    @staticmethod
    def meaning(x: Expr, variance: Expr) -> Density:
        return Normal(x, mean=0, variance=variance).truncate(0, sp.oo)


class HalfCauchy(Shorthand):
    """2/(pi scale (1 + (x/scale)^2)): a Cauchy at 0, truncated to x > 0.

    >>> sb.HalfCauchy("x", scale=5).median()
    5
    """

    keywords = {"scale": POSITIVE}

    @staticmethod
    def meaning(x: Expr, scale: Expr) -> Density:
        return Cauchy(x, location=0, scale=scale).truncate(0, sp.oo)


class Rayleigh(Shorthand):
    """x exp(-x^2/(2 scale^2))/scale^2, for x > 0: a Weibull of shape 2.

    >>> sb.Rayleigh("x", scale=3)
    x ~ Weibull(shape=2, scale=3*sqrt(2))
    """

    keywords = {"scale": POSITIVE}

    @staticmethod
    def meaning(x: Expr, scale: Expr) -> Density:
        return Weibull(x, shape=2, scale=sp.sqrt(2) * scale)


class Maxwell(Shorthand):
    """sqrt(2/pi) x^2 exp(-x^2/(2 scale^2))/scale^3, for x > 0: the root of a gamma of shape 3/2.

    >>> sb.Maxwell("x", scale=1).mean()
    2*sqrt(2)/sqrt(pi)
    """

    keywords = {"scale": POSITIVE}

    @staticmethod
    def meaning(x: Expr, scale: Expr) -> Density:
        square = sp.Dummy()
        return Gamma(square, shape=sp.Rational(3, 2), scale=2 * scale**2).transform(x, sp.sqrt(square))


class DiscreteUniform(Shorthand):
    """1/(upper - lower + 1), for x = lower, ..., upper.

    >>> sb.DiscreteUniform("x", lower=1, upper=6).variance()
    35/12
    """

    keywords = {"lower": Domain(integer=True), "upper": Domain(integer=True)}

    @staticmethod
    def meaning(x: Expr, lower: Expr, upper: Expr) -> Density:
        law = Flat((x, lower, upper), discrete=True).law
        return Density.of(Formula(law.axes, -plain_log(upper - lower + 1), normalised=True))
