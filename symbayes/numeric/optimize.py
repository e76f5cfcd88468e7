"""The maxima of a function of one variable."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.special import Exp
from symbayes.errors import NoClosedFormError
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.integrals import Quadrature, Series
from symbayes.numeric.quadrature.kernel import integral
from symbayes.numeric.quadrature.problem import LOWER, UPPER, Array, Problem
from symbayes.numeric.quadrature.scan import survey
from symbayes.numeric.roots import Increasing, crossing, first_integer

EXTREMES = 10.0 ** np.array([15, 20, 30, 45, 70, 100, 150])
DEPTH = 1e5  # Maxima this far below the highest are not looked for.


class Maximum(NamedTuple):
    """A local maximum. At a limit, `value` is the function's limit there. A plateau is `flat`."""

    location: float
    value: float
    flat: bool = False


def maximize_scalar(
    expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr, *, discrete: bool = False
) -> list[Maximum]:
    """Every local maximum of a log density (or the like) on a range, limits included, highest first.

    >>> from symbayes.numeric.optimize import maximize_scalar
    >>> t = sp.Symbol("t")
    >>> [round(top.location, 12) for top in maximize_scalar(t**3 - 3 * t, t, -3, 3)]
    [3.0, -1.0]
    """
    real = sp.Dummy(real=True)
    expr = expr.subs(variable, real)
    height = compile_expression((real,), expr)
    with np.errstate(all="ignore"):
        problem = _problem(expr, real, lower, upper, discrete)
        x, logs, blur = _profile(problem)
        if not x.size:
            raise NoClosedFormError(f"No maximum over {variable} was found: the function is nowhere finite.")
        maxima = []
        for first, best, last in _summits(logs, blur):
            at_lower, at_upper = first == 0, last == len(x) - 1
            span = x[last] - x[first]
            flat = not discrete and last - first > 3 and 1e-3 * max(1, abs(x[best])) < span < 1e100
            if at_lower and at_upper:
                maxima.append(Maximum(float(x[best]), float(logs[best]), len(x) > 1))
            elif at_lower or at_upper:
                limit, inward = (LOWER, slice(None)) if at_lower else (UPPER, slice(None, None, -1))
                location = float(problem.origins[limit, 0])
                value = float(height(location)) if np.isfinite(location) else np.nan
                flat = flat and logs[first] == logs[last] and _is_level(expr, real, x[first] + 0.4 * span)
                maxima.append(
                    Maximum(location, value if value > logs[best] - 1 else _limit(logs[inward]), flat)
                )
            else:
                location = _turning_point(expr, real, x[first - 1], x[last + 1], discrete)
                value = float(height(location))
                if not value >= logs[best] - blur[best]:  # At a jump the derivative says nothing.
                    location, value = _jump_near(problem, x[best]), float(logs[best])
                maxima.append(Maximum(location, value, flat and _is_level(expr, real, x[first] + 0.4 * span)))
    return sorted(maxima, key=lambda maximum: -maximum.value)


def profile(expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> tuple[Array, Array]:
    """Points in order, between which the function is monotone or nearly, and its rough values there."""
    with np.errstate(all="ignore"):
        return _profile(_problem(expr, variable, lower, upper, False))[:2]


def _problem(expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr, discrete: bool) -> Problem:
    node = (Series if discrete else Quadrature)(Exp(expr), (variable, lower, upper))
    problem = integral(node, ()).problem()
    extremes = np.concatenate([EXTREMES, 1 / EXTREMES, -EXTREMES, -1 / EXTREMES])
    return replace(problem, hints=np.hstack([problem.hints, extremes[None]]))


def _profile(problem: Problem) -> tuple[Array, Array, Array]:
    """The surveyed points that can be trusted, their values, and the differences that mean nothing."""
    grid = survey(problem, np.full(1, -np.inf))
    blur = np.where(np.isfinite(grid.log), 2 * (grid.ceiling - grid.log) + 1e-15 * (10 + np.abs(grid.log)), 0)
    trusted = ~np.isnan(grid.log) & (blur < 0.1 + 1e-9 * np.abs(grid.log)) & np.isfinite(grid.log).any()
    return grid.x[trusted], grid.log[trusted], blur[trusted]


def _summits(logs: Array, blur: Array) -> list[tuple[int, int, int]]:
    """The first, highest and last index of each run of level points that stands above both its neighbours."""
    summits = []
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    candidates = (
        (logs >= padded[:-2]) & (logs >= padded[2:]) & (logs >= logs.max() - DEPTH) & (logs > -np.inf)
    )
    if np.isposinf(logs.max()):
        candidates = np.isposinf(logs)
    covered = -1
    for best in np.flatnonzero(candidates):
        apart = np.flatnonzero(np.abs(logs - logs[best]) > blur + blur[best])
        first, last = apart[apart < best].max(initial=-1) + 1, apart[apart > best].min(initial=len(logs)) - 1
        if best > covered and max(padded[first], padded[last + 2]) < logs[best]:
            summits.append((int(first), int(best), int(last)))
            covered = last
    return summits


def _limit(logs: Array) -> float:
    """The limit of values that lead up to the first: infinite unless their steps have died away."""
    return np.inf if len(logs) > 1 and logs[0] - logs[1] > 1e-9 * max(1, abs(logs[0])) else float(logs[0])


def _is_level(expr: sp.Expr, variable: sp.Symbol, x: float) -> bool:
    return bool(_descent(expr, variable)(np.array([x]), np.zeros(1, int))[0] == 0)


def _jump_near(problem: Problem, x: float) -> float:
    origins = problem.origins[:, 0]
    nearest = origins[np.nanargmin(np.abs(origins - x))]
    return float(nearest if abs(nearest - x) <= 1e-9 * max(1, abs(x)) else x)


def _descent(expr: sp.Expr, variable: sp.Symbol) -> Increasing:
    slope = derivative(expr, variable)
    # Times x, the slope has no units, so its absolute accuracy is the location's relative one.
    function = compile_expression((variable,), -slope * sp.Max(1, abs(variable)))
    return lambda x, _: function(x)


def _turning_point(expr: sp.Expr, variable: sp.Symbol, left: float, right: float, discrete: bool) -> float:
    bounds = np.array([left]), np.array([right])
    if not discrete:
        return float(crossing(_descent(expr, variable), *bounds)[0])
    fall = compile_expression((variable,), (expr - expr.subs(variable, variable + 1)) * 10**6)
    return float(first_integer(lambda k, _: ~(fall(k) < -1e-9), *bounds)[0])
