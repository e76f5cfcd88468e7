"""The maxima of a function of one variable, or of two."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.special import Exp
from symbayes.errors import NoClosedFormError
from symbayes.numeric.compiler import compile_expression, compile_float, evaluate
from symbayes.numeric.integrals import Quadrature, Series
from symbayes.numeric.newton import maximize
from symbayes.numeric.quadrature.kernel import integral
from symbayes.numeric.quadrature.problem import LOWER, UPPER, Array, Points
from symbayes.numeric.quadrature.scan import survey
from symbayes.numeric.roots import TIE, crossing, first_integer

EXTREMES = 10.0 ** np.array([15, 20, 30, 45, 70, 100, 150])
ZOOMS = 10  # Each narrows a turning point fourfold.
DEPTH = 1e5  # Maxima this far below the highest are not looked for.

Range = tuple[sp.Symbol, sp.Expr, sp.Expr]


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
    landscape = Landscape(expr, variable, lower, upper, discrete)
    with np.errstate(all="ignore"):
        return sorted(landscape.maxima(), key=lambda maximum: -maximum.value)


def maximize_pair(expr: sp.Expr, inner: Range, outer: Range) -> list[tuple[Array, float]]:
    """The places and values of the maxima of a log density on a rectangle, climbing from its mass."""
    variables = sp.symbols("u v", real=True, cls=sp.Dummy)
    marginal = Landscape(sp.log(Quadrature(Exp(expr), inner), evaluate=False), *outer)
    real = expr.subs({inner[0]: variables[0], outer[0]: variables[1]})
    slopes = [derivative(real, v) for v in variables]
    parts = [
        compile_float(variables, part)
        for part in (real, *slopes, *(derivative(s, v) for s in slopes for v in variables))
    ]

    def expansion(point: Array) -> tuple[float, Array, Array]:
        values = np.array([part(*point) for part in parts])
        return values[0], values[1:3], values[3:].reshape(2, 2)

    lower, upper = np.array([[evaluate(end) for end in limits[1:]] for limits in (inner, outer)]).T
    found: list[tuple[Array, float]] = []
    for v in marginal.rough_peaks():
        for top in maximize_scalar(expr.subs(outer[0], sp.Float(v)), *inner)[:4]:
            summit = maximize(expansion, np.array([top.location, v]), lower, upper)
            if (
                summit
                and summit.outcome == "maximum"
                and not any(np.allclose(summit.point, p) for p, _ in found)
            ):
                found.append((summit.point, summit.value))
    return found


class Landscape:
    """A function on a range, surveyed as the logarithm of an integrand is."""

    def __init__(
        self, expr: sp.Expr, variable: sp.Symbol, lower: sp.Expr, upper: sp.Expr, discrete: bool = False
    ) -> None:
        self._variable = sp.Dummy(real=True)
        self._expr = expr.subs(variable, self._variable)
        node = (Series if discrete else Quadrature)(Exp(expr), (variable, lower, upper))
        extremes = np.concatenate([EXTREMES, 1 / EXTREMES, -EXTREMES, -1 / EXTREMES])
        with np.errstate(all="ignore"):
            problem = integral(node, ()).problem()
            self._problem = replace(problem, hints=np.hstack([problem.hints, extremes[None]]))
            grid = survey(self._problem, np.full(1, -np.inf))
            # Differences below the blur mean nothing.
            blur = np.where(
                np.isfinite(grid.log), 2 * (grid.ceiling - grid.log) + 1e-15 * (10 + abs(grid.log)), 0
            )
        trusted = ~np.isnan(grid.log) & (blur < 0.1 + 1e-9 * np.abs(grid.log))
        if not np.isfinite(grid.log[trusted]).any():
            raise NoClosedFormError(f"No maximum over {variable} was found: the function is nowhere finite.")
        self._x, self._logs, self._blur = grid.x[trusted], grid.log[trusted], blur[trusted]
        self.ends = problem.origins[[LOWER, UPPER], 0]

    def height(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            points = Points.at(np.zeros(x.size, int), x.ravel())
            return self._problem.integrand(points, 1e-12, np.full(x.size, -np.inf)).log.reshape(x.shape)

    def outline(self, depth: float) -> Array:
        """Points in order between which the function is monotone, down to this far below its top."""
        near = (
            np.convolve(self._logs > np.max(self._logs[self._logs < np.inf]) - depth, np.ones(3), "same") > 0
        )
        x, logs, blur = self._x[near], self._logs[near], self._blur[near]
        turns = [x]
        for side in (1, -1):
            with np.errstate(all="ignore"):
                runs = np.array(
                    [run for run in _summits(side * logs, blur) if 0 < run[0] <= run[2] < len(x) - 1]
                )
            left, right = (x[runs[:, 0] - 1], x[runs[:, 2] + 1]) if runs.size else (x[:0], x[:0])
            for _ in range(ZOOMS if runs.size else 0):
                trials = np.linspace(left, right, 9, axis=1)
                best = np.argmax(side * np.fmax(self.height(trials[:, 1:-1]), -np.inf), axis=1)
                left, right = (trials[np.arange(len(best)), best + step] for step in (0, 2))
            turns.append((left + right) / 2)
        return np.unique(np.concatenate(turns))

    def rough_peaks(self) -> Array:
        """A surveyed point near each of the few highest maxima."""
        with np.errstate(all="ignore"):
            best = np.array([run[1] for run in _summits(self._logs, self._blur)])
        return self._x[best[np.argsort(-self._logs[best])[:4]]]

    def maxima(self) -> Iterator[Maximum]:
        x, logs = self._x, self._logs
        runs = [
            run for run in _summits(logs, self._blur) if logs[run[1]] >= np.max(logs[logs < np.inf]) - DEPTH
        ]
        inner = [run for run in runs if run[0] > 0 and run[2] < len(x) - 1]
        for first, best, last in runs:
            if first == 0 and last == len(x) - 1:
                yield Maximum(float(x[best]), float(logs[best]), len(x) > 1)
            elif first == 0 or last == len(x) - 1:
                end, inward = (self.ends[:1], logs) if first == 0 else (self.ends[1:], logs[::-1])
                value = float(self.height(end)[0]) if np.isfinite(end[0]) else np.nan
                yield Maximum(
                    float(end[0]),
                    value if value > logs[best] - 1 else _limit(inward),
                    self._is_flat(first, last),
                )
        if not inner:
            return
        firsts, _, lasts = np.transpose(inner)
        locations = self._turning_points(x[firsts - 1], x[lasts + 1])
        for (first, best, last), location, value in zip(
            inner, locations, self.height(locations), strict=True
        ):
            if not value >= logs[best] - self._blur[best] - 1e-9:  # At a jump the derivative says nothing.
                location, value = self._jump_near(x[best]), logs[best]
            yield Maximum(float(location), float(value), self._is_flat(first, last))

    @cached_property
    def _descent(self) -> Callable[[Array], Array]:
        """Positive where the function falls, and scaled so that it is accurate enough far from 0."""
        variable, expr = self._variable, self._expr
        fall = (
            expr - expr.subs(variable, variable + 1)
            if self._problem.discrete
            else -derivative(expr, variable)
        )
        return compile_expression((variable,), fall * sp.Max(1, abs(variable)))

    def _turning_points(self, left: Array, right: Array) -> Array:
        if self._problem.discrete:
            return first_integer(lambda k, _: ~(self._descent(k) < TIE), left, right)
        return crossing(lambda x, _: self._descent(x), left, right)

    def _is_flat(self, first: int, last: int) -> bool:
        x = self._x
        span = x[last] - x[first]
        if self._problem.discrete:
            return bool(span > 1 and self._descent(x[first : first + 1])[0] == 0)
        wide = last - first > 3 and 1e-3 * max(1, abs(x[first])) < span < 1e100
        return bool(wide and self._descent(np.array([x[first] + 0.4 * span]))[0] == 0)

    def _jump_near(self, x: float) -> float:
        origins = self._problem.origins[:, 0]
        nearest = origins[np.nanargmin(np.abs(origins - x))]
        return float(nearest if abs(nearest - x) <= 1e-9 * max(1, abs(x)) else x)


def _summits(logs: Array, blur: Array) -> list[tuple[int, int, int]]:
    """The first, highest and last index of each run of level points that stands above both its neighbours."""
    summits = []
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    covered = -1
    for best in np.flatnonzero((logs >= padded[:-2]) & (logs >= padded[2:]) & (logs > -np.inf)):
        apart = np.flatnonzero(np.abs(logs - logs[best]) > blur + blur[best])
        first, last = apart[apart < best].max(initial=-1) + 1, apart[apart > best].min(initial=len(logs)) - 1
        if best > covered and max(padded[first], padded[last + 2]) < logs[best]:
            summits.append((int(first), int(best), int(last)))
            covered = last
    return summits


def _limit(logs: Array) -> float:
    """The limit of values that lead up to the first: infinite unless their steps have died away."""
    return np.inf if len(logs) > 1 and logs[0] - logs[1] > 1e-9 * max(1, abs(logs[0])) else float(logs[0])
