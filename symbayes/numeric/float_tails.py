"""The log tails of the beta and gamma distributions over arrays, with error bounds.

The tail on the side away from the mean is the density times a factor of moderate size. The density's
log cancels badly at large shapes, so it is formed in double-double. The factor is a continued fraction,
or a Gauss-Legendre sum where large shapes make that slow. The other tail is the complement.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from symbayes.algebra import special_forms
from symbayes.numeric import doubled
from symbayes.numeric.doubled import Pair
from symbayes.numeric.float_forms import TINY, UNIT, elementwise, log_sub_exp, patched, scipy_special

LARGE_SHAPE = 100  # from here on the kernel is near enough to a normal one for a fixed rule
SCIPY_SHAPE = 200  # up to here SciPy's tails have been measured to keep the bound that they are given
MOST_TERMS = 300


@cache
def _rule() -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights on (0, 1), as columns: three panels, the finest first."""
    nodes, weights = scipy_special().roots_legendre(16)
    panels = ((0, 0.15), (0.15, 0.3), (0.45, 0.55))
    return (
        np.concatenate([left + width * (1 + nodes) / 2 for left, width in panels])[:, None],
        np.concatenate([width * weights / 2 for _, width in panels])[:, None],
    )


def _exp_excess(s: np.ndarray) -> np.ndarray:
    """exp(s) - 1 - s."""
    series = np.zeros_like(s)
    for k in range(11, 1, -1):
        series = (1 + series) * s / k
    return np.where(np.abs(s) < 0.1, series * s, np.expm1(s) - s)


def _area(drop: Callable[[np.ndarray], np.ndarray], slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The integral of exp(-drop(s)) over s > 0, given the slope and curvature of the convex `drop` at 0."""
    reach = 80 / (slope + np.sqrt(slope**2 + 80 * curvature))
    reach = reach * np.maximum(1, 40 / drop(reach))
    nodes, weights = _rule()
    return reach * np.sum(weights * np.exp(-drop(reach * nodes)), axis=0)


def _fraction(first: Any, term: Callable[[int], tuple[Any, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """1/(first + a1/(b1 + ...)) and the number of terms it took; nan where it did not settle."""
    lower = value = 1 / first
    upper, steps = np.inf, np.zeros_like(value)
    going = np.ones(value.shape, bool)
    for k in range(1, MOST_TERMS):
        numerator, denominator = term(k)
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        value = np.where(going, value * (upper * lower), value)
        steps += going
        going &= np.abs(upper * lower - 1) > 2 * UNIT
        if not going.any():
            break
    return np.where(going, np.nan, value), steps


def _by_parts(large: np.ndarray, for_large: Callable, for_small: Callable, *arrays: np.ndarray) -> np.ndarray:
    """The factor and its relative error in units, from the method that suits each element."""
    result = np.empty((2, large.size))
    for chosen, method in ((large, for_large), (~large, for_small)):
        if chosen.any():
            result[0, chosen], result[1, chosen] = method(*(array[chosen] for array in arrays))
    return result


def _finish(log_front: Pair, scale: Any, factor: np.ndarray, wanted: np.ndarray) -> tuple[Any, Any]:
    """The near tail's log where it is `wanted`, and that of its complement elsewhere."""
    log_factor = np.log(factor[0])
    near = log_front[0] + (log_front[1] + log_factor)
    error = (
        UNIT * (2 * np.abs(near) + 2 * np.abs(log_factor) + factor[1] + 200) + 2 * doubled.LOG_ERROR * scale
    )
    far = log_sub_exp(0.0, near)
    far_error = np.exp(near - far + error) * error + 4 * UNIT * np.abs(far)
    return np.where(wanted, near, far), np.where(wanted, error, far_error + TINY)


def _gamma_area(a: Any, x: Any, side: Any, slope: Any) -> tuple[np.ndarray, float]:
    return _area(lambda s: slope * s + x * _exp_excess(side * s), slope, x), 60


def _gamma_fraction(a: Any, x: Any, side: Any, slope: Any) -> tuple[np.ndarray, np.ndarray]:
    above = side > 0

    def term(k: int) -> tuple[Any, Any]:
        return k * np.where(above, a - k, x), np.where(above, slope + 2 * k + 1, slope + k + 1)

    rest, steps = _fraction(slope + 1, term)
    return np.where(above, rest, (1 + x * rest) / a), 4 * steps


def _gamma_tail(a: Pair, x: Pair, upper: bool) -> tuple[Any, Any]:
    gap = doubled.subtract(x, a)[0]
    side = np.where((gap > 0) & (x[0] > 1), 1.0, -1.0)
    large = (a[0] >= LARGE_SHAPE) & (np.abs(gap) < a[0] / 2)
    factor = _by_parts(large, _gamma_area, _gamma_fraction, a[0], x[0], side, side * gap)
    front = doubled.subtract(doubled.multiply(a, doubled.log(x)), doubled.add(x, doubled.log_gamma(a)))
    return _finish(front, 2 * a[0], factor, (side > 0) == upper)


def _beta_area(a: Any, b: Any, x: Any, rest: Any, slope: Any) -> tuple[np.ndarray, float]:
    def drop(s: np.ndarray) -> np.ndarray:
        excess = rest * _exp_excess(x * s) + x * _exp_excess(-rest * s)
        return slope * s + (a + b) * np.log1p(excess)

    return _area(drop, slope, (a + b) * x * rest), 60


def _beta_fraction(a: Any, b: Any, x: Any, rest: Any, slope: Any) -> tuple[np.ndarray, np.ndarray]:
    """The even part of the usual fraction, written in the slope so that nothing cancels as x nears 1."""

    def term(k: int) -> tuple[Any, Any]:
        odd = a + 2 * k - 1
        step = k * (b - k) * x / odd
        numerator = (a + k - 1) * ((a + b + k - 1) * x / odd) * step
        return numerator, k + step + (a + k) * (slope + 1 + k * (1 + rest)) / (odd + 2)

    value, steps = _fraction(a * (slope + 1) / (a + 1), term)
    return value, 6 * steps


def _beta_tail(a: Pair, b: Pair, x: Pair, upper: bool) -> tuple[Any, Any]:
    rest, both = doubled.subtract((1.0, 0.0), x), doubled.add(a, b)
    slope = doubled.subtract(a, doubled.multiply(both, x))[0]
    below = slope > 2 * x[0] - 1
    mirrored: list[Any] = [np.where(below, p[0], q[0]) for p, q in ((a, b), (b, a), (x, rest), (rest, x))]
    least = np.minimum(a[0], b[0])
    large = (least >= LARGE_SHAPE) & (np.abs(slope) < least / 2)
    factor = _by_parts(large, _beta_area, _beta_fraction, *mirrored, np.where(below, slope, -slope))
    powers = doubled.add(doubled.multiply(a, doubled.log(x)), doubled.multiply(b, doubled.log(rest)))
    log_beta = doubled.subtract(
        doubled.add(doubled.log_gamma(a), doubled.log_gamma(b)), doubled.log_gamma(both)
    )
    return _finish(doubled.subtract(powers, log_beta), 3 * both[0], factor, below != upper)


@dataclass(frozen=True)
class Tail:
    """One log tail. Both of its forms give values and error bounds."""

    interior: Callable[..., tuple[Any, Any]]
    end: float
    upper: bool
    scipy_names: tuple[str, str]  # of this tail and of the other
    precise: Callable[..., Any]

    @np.errstate(all="ignore")
    def in_pairs(self, *operands: Pair) -> tuple[Any, Any]:
        shape = np.broadcast_shapes(*(np.shape(part) for pair in operands for part in pair))
        pairs = [[np.broadcast_to(part, shape).ravel() for part in pair] for pair in operands]
        x, x_low = pairs[-1]
        regular = np.all([(high > 0) & (high < np.inf) for high, _ in pairs[:-1]], axis=0)
        values = np.where(np.isnan(x), x, np.where((x <= 0) == self.upper, 0, -np.inf))
        errors = np.where(regular & ((x != self.end) | (x_low == 0)), 0, np.inf)
        inside = regular & (x > 0) & (x < self.end)
        values[inside], errors[inside] = self.interior(
            *((h[inside], low[inside]) for h, low in pairs), self.upper
        )
        return values.reshape(shape), errors.reshape(shape)

    @np.errstate(all="ignore")
    def in_floats(self, *operands: Any) -> tuple[Any, Any]:
        """SciPy for shapes of ordinary size, unless the tail underflows; then the pairs; then mpmath."""
        this_tail, other_tail = (getattr(scipy_special(), name) for name in self.scipy_names)
        this = this_tail(*operands)
        other = patched(lambda *at: (other_tail(*at), 0.0), 1 - this, 0.0, this < 0.5, *operands)[0]
        size, least = sum(operands[:-1]), np.minimum(this, other)
        values = np.where(this < 0.5, np.log(this), np.log1p(-other))
        errors = UNIT * (100 + 16 * (size - np.log(least))) * np.minimum(1, 2 * np.abs(values))
        good = (size <= SCIPY_SHAPE) & (least > 1e-250) & (reduce(np.minimum, operands) > 1e-100)
        return patched(self._accurately, values, errors, good, *operands)

    def _accurately(self, *operands: Any) -> tuple[Any, Any]:
        values, errors = self.in_pairs(*((operand, 0.0) for operand in operands))
        good = errors <= 1e-9 * np.abs(np.nan_to_num(values)) + 1e-300
        return patched(partial(elementwise, self.precise), values, errors, good, *operands)


log_beta_cdf = Tail(_beta_tail, 1, False, ("betainc", "betaincc"), special_forms.log_beta_cdf)
log_beta_sf = Tail(_beta_tail, 1, True, ("betaincc", "betainc"), special_forms.log_beta_sf)
log_gamma_cdf = Tail(_gamma_tail, np.inf, False, ("gammainc", "gammaincc"), special_forms.log_gamma_cdf)
log_gamma_sf = Tail(_gamma_tail, np.inf, True, ("gammaincc", "gammainc"), special_forms.log_gamma_sf)
