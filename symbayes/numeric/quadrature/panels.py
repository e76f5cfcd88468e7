"""The integral or sum over one panel, with an estimate of its error."""

from dataclasses import dataclass, replace
from functools import cache
from math import factorial
from typing import NamedTuple, Self

import numpy as np
from mpmath import bernfrac
from numpy.polynomial import legendre

from symbayes.numeric.quadrature.problem import Array, Estimate, Points, Problem, Table, middle, row_maximum

ORDER = 21
TERMS_ADDED_DIRECTLY = 256  # Beyond this, the Gauss nodes round to distinct integers.
SUM_IS_INTEGRAL = 1e13  # From here on, the two differ by less than the tolerance over a wide panel.
INSET = 1e-12
POINT_SLACK = 10  # Error bounds are pessimistic, and rounding errors average out over the nodes.
GUESSED, MEASURED, FINAL, BEYOND = range(4)


@dataclass(frozen=True)
class Panels(Table):
    """The stretches from `origin + start` to `origin + stop`; a sum leaves out the stop.

    Each holds `share * exp(shift + size)`, where `exp(shift + size)` is the integral of the magnitude, give
    or take `exp(shift + doubt)`. `state` says whether that was guessed, measured or cannot be bettered,
    or is the remainder of an end, which is known only as a whole.
    """

    row: Array
    frame: Array
    start: Array
    stop: Array
    shift: Array
    size: Array
    share: Array
    doubt: Array
    state: Array

    @classmethod
    def guessed(cls, row: Array, frame: Array, ends: Array, logs: Array, ceilings: Array) -> Self:
        """From the integrand at both ends (two rows each), between which it is taken to be monotone."""
        start, stop = ends.min(axis=0), ends.max(axis=0)
        ceiling = np.fmax(np.fmax(*ceilings), -np.inf)
        shift = np.where(np.isfinite(ceiling), ceiling, 0.0)
        wide = _is_wide(start, stop)
        span = np.where(wide, np.abs(np.log(stop / start)), stop - start)
        heights = np.fmax(logs - shift, -np.inf) + np.where(wide, np.log(np.abs(ends)), 0)
        size = heights.max(axis=0) + np.log(span / np.fmax(1, np.abs(heights[0] - heights[1])))
        size = np.where(np.isposinf(logs).all(axis=0), np.inf, np.where(size < np.inf, size, -np.inf))
        doubt = ceiling - shift + np.log(stop - start)
        return cls(
            row, frame, start, stop, shift, size, np.ones_like(size), doubt, np.full_like(row, GUESSED)
        )

    def integers(self) -> tuple[Array, Points]:
        """Every term of the sums, and which panel it is in."""
        lengths = (self.stop - self.start).astype(int)
        panel = np.repeat(np.arange(len(self)), lengths)
        offset = np.arange(len(panel)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return panel, Points(self.row[panel], self.frame[panel], self.start[panel], offset.astype(float))

    def halves(self, discrete: bool) -> Self:
        centre = self.centre(discrete)
        return replace(self, stop=centre).joined(replace(self, start=centre))

    def centre(self, discrete: bool) -> Array:
        centre = middle(self.start, self.stop)
        return np.round(centre) if discrete else centre


def _is_wide(start: Array, stop: Array) -> Array:
    """Whether the ends differ so much in size that the log of the distance is the better variable."""
    return ((start > 0) & (stop > 2 * start)) | ((stop < 0) & (start < 2 * stop))


def is_short(panels: Panels, discrete: bool) -> Array:
    return discrete & (panels.stop - panels.start <= TERMS_ADDED_DIRECTLY)


def measure(problem: Problem, panels: Panels, tolerance: float, total: Array) -> Panels:
    """The panels with their integrals, each to within the tolerance of its row's log `total`."""
    floor = total[panels.row] - np.log(panels.stop - panels.start)
    short = is_short(panels, problem.discrete)
    parts = [
        rule(problem, panels[chosen], tolerance * POINT_SLACK, floor[chosen])
        for rule, chosen in ((_add_terms, short), (_gauss, ~short))
        if chosen.any()
    ]
    return parts[0].joined(*parts[1:])


def _scaled(values: Estimate, panel: Array, count: int) -> tuple[Array, Array, Array]:
    """A shift for each panel, and the values and their errors in units of its exponential."""
    shift = row_maximum(panel, np.where(np.isfinite(values.ceiling), values.ceiling, np.nan), count)
    shift[np.isneginf(shift)] = 0.0
    relative = values.shift - shift[panel]
    return shift, values.sign * np.exp(relative + values.rest), np.exp(relative + values.doubt)


def _result(panels: Panels, shift: Array, value: Array, size: Array, error: Array, final: Array) -> Panels:
    share = np.where((size > 0) & np.isfinite(size), value / size, 1.0)
    state = np.where(final, FINAL, MEASURED)
    return replace(panels, shift=shift, size=np.log(size), share=share, doubt=np.log(error), state=state)


def _add_terms(problem: Problem, panels: Panels, tolerance: float, floor: Array) -> Panels:
    panel, points = panels.integers()
    shift, terms, errors = _scaled(problem.integrand(points, tolerance, floor[panel]), panel, len(panels))
    value, size, error = (np.bincount(panel, column) for column in (terms, np.abs(terms), errors))
    return _result(panels, shift, value, size, error / POINT_SLACK, np.ones(len(panels), bool))


@cache
def _rule() -> tuple[Array, Array, Array]:
    """Gauss nodes on [0, 1] with both ends added, their weights, and the map to Legendre coefficients."""
    nodes, weights = legendre.leggauss(ORDER)
    transform = np.linalg.inv(legendre.legvander(nodes, ORDER - 1))
    return np.concatenate([[0], (nodes + 1) / 2, [1]]), weights / 2, transform.T


@cache
def _euler_maclaurin() -> Array:
    """Entry [p, j]: the coefficient of N^-p in the mean of Legendre polynomial j over N equal steps."""
    table = np.zeros((ORDER, ORDER))
    table[0, 0] = 1
    for power in range(1, ORDER):
        numerator, denominator = bernfrac(power)
        derivative = legendre.legder(np.eye(ORDER), power - 1, scl=2)
        change = legendre.legval(1, derivative) - legendre.legval(-1, derivative)
        table[power] = change * (numerator / denominator / factorial(power))
    return table


def _is_summed(panels: Panels, discrete: bool) -> Array:
    far = np.minimum(np.abs(panels.start), np.abs(panels.stop)) >= SUM_IS_INTEGRAL
    return discrete & ~(far & _is_wide(panels.start, panels.stop))


def spread(panels: Panels, places: Array, discrete: bool) -> tuple[Array, Array, Array]:
    """The anchor, offset and slope of the map from places in [0, 1] onto each panel, a panel to a row."""
    start, stop = panels.start[:, None], panels.stop[:, None]
    wide = _is_wide(start, stop) & ~_is_summed(panels, discrete)[:, None]
    span = np.log(stop / start)
    offset = np.where(
        wide, np.where(places == 1, stop, start * np.exp(span * places)), (stop - start) * places
    )
    offset = np.round(offset) if discrete else offset
    return np.where(wide, 0, start), offset, np.where(wide, offset * span, stop - start)


class Polynomials(NamedTuple):
    """Each panel's integrand on [0, 1] in units of exp(shift): at the nodes, and as a Legendre series."""

    shift: Array
    heights: Array
    errors: Array
    coefficients: Array


def polynomials(problem: Problem, panels: Panels, tolerance: float, floor: Array) -> Polynomials:
    nodes, _, transform = _rule()
    places = np.tile(nodes, (len(panels), 1))
    if not problem.discrete:  # The integrand may have no value at an origin, or that of the other side.
        places[panels.start == 0, 0], places[panels.stop == 0, -1] = INSET, 1 - INSET
    anchor, offset, slope = spread(panels, places, problem.discrete)
    panel = np.repeat(np.arange(len(panels)), len(nodes))
    width, lift = (panels.stop - panels.start)[:, None], np.log(slope).ravel()
    points = Points(panels.row[panel], panels.frame[panel], anchor[panel, 0], offset.ravel())
    values = problem.integrand(points, tolerance, (floor[:, None] + np.log(width)).ravel()[panel] - lift)
    values = replace(values, rest=values.rest + lift, doubt=values.doubt + lift)
    shift, heights, errors = _scaled(values, panel, len(panels))
    heights, errors = heights.reshape(offset.shape), errors.reshape(offset.shape)
    coefficients = heights[:, 1:-1] @ transform
    if (summed := _is_summed(panels, problem.discrete)).any():
        basis = legendre.legvander((2 * offset / width - 1)[summed, 1:-1], ORDER - 1)
        coefficients[summed] = np.linalg.solve(basis, heights[summed, 1:-1, None])[..., 0]
    return Polynomials(shift, heights, errors, coefficients)


def _gauss(problem: Problem, panels: Panels, tolerance: float, floor: Array) -> Panels:
    """Gauss-Legendre quadrature; for a sum, the exact sum of the polynomial through integer nodes."""
    shift, heights, errors, coefficients = polynomials(problem, panels, tolerance, floor)
    inner, weights = heights[:, 1:-1], _rule()[1]
    value, size, noise = inner @ weights, np.abs(inner) @ weights, errors[:, 1:-1] @ weights + 2e-16
    if (summed := _is_summed(panels, problem.discrete)).any():
        means = (panels.stop - panels.start)[summed, None] ** -np.arange(ORDER) @ _euler_maclaurin()
        value[summed] = np.sum(coefficients[summed] * means, axis=1)
        size = np.where(summed & (inner >= 0).all(axis=1), np.abs(value), size)
    error = _truncation(coefficients, heights[:, [0, -1]], noise, exact_nodes=~summed)
    centre = panels.centre(problem.discrete)
    atomic = (centre <= panels.start) | (centre >= panels.stop)
    # An isolated singular or undefined point may yet be cut out by halving; a whole panel of them cannot.
    broken = ~np.isfinite(value + error + noise)
    infinite = np.isposinf(inner).sum(axis=1) > ORDER // 2
    final = atomic | np.where(broken, infinite | np.isnan(inner).all(axis=1), error <= noise * POINT_SLACK)
    value, size = (np.where(broken, np.where(infinite, np.inf, 0.0), column) for column in (value, size))
    return _result(panels, shift, value, size, np.where(broken, np.inf, error + noise / POINT_SLACK), final)


def _truncation(coefficients: Array, ends: Array, noise: Array, exact_nodes: Array) -> Array:
    """The rule's error, from how fast the coefficients fall and how well the polynomial meets the ends."""
    sizes = np.abs(coefficients)
    last, before, earlier = (sizes[:, ORDER - back - 2 : ORDER - back].max(axis=1) for back in (0, 2, 6))
    decay = np.fmin(1, np.fmax(last / before, np.cbrt(last / earlier)))
    # Gauss's rule is exact to twice the degree; count on a little over half of that gain.
    error = last * np.where(exact_nodes, decay**6, 1)
    predicted = coefficients @ legendre.legvander([-1, 1], ORDER - 1).T
    mismatch = np.abs(np.where(np.isfinite(ends), ends, predicted) - predicted).max(axis=1)
    return error + np.where(mismatch > 30 * (last + noise), mismatch * _rule()[0][1], 0)
