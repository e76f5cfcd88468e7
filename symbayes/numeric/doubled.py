"""Double-double arithmetic: a number is the unevaluated sum of two floats, which holds 106 bits."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from symbayes.algebra.precision import context
from symbayes.numeric.float_forms import (
    LOG_ROOT_TAU,
    STIRLING_FROM,
    UNIT,
    scipy_special,
    stirling_series,
    underflow,
)

Pair = tuple[Any, Any]
PAIR_UNIT = 2.0**-103  # bounds the relative error of one operation
LOG_ERROR = 2.0**-93  # the absolute error of `log`, beside its relative one
_STEPS = 4096  # points in the table of logs per unit
_LOG_ROOT_TAU_LOW = -3.8782941580672414e-17
# log 2 in three parts, the first two short enough that their multiples by an exponent are exact.
_LOG_TWO = 0.6931471805598903, 5.49792301870721e-14, 1.1612227229362532e-26


def two_sum(a: Any, b: Any) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _renormalised(high: Any, low: Any) -> Pair:
    """`two_sum`, where `high` is the larger or is 0."""
    total = high + low
    return total, low - (total - high)


def _halves(a: Any) -> Pair:
    spread = 134217729.0 * a
    high = spread - (spread - a)
    return high, a - high


def _two_product(a: Any, b: Any) -> Pair:
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def negate(x: Pair) -> Pair:
    return -x[0], -x[1]


def absolute(x: Pair) -> Pair:
    return np.abs(x[0]), np.sign(x[0]) * x[1]


def add(x: Pair, y: Pair) -> Pair:
    high, low = two_sum(x[0], y[0])
    return _renormalised(high, low + (x[1] + y[1]))


def subtract(x: Pair, y: Pair) -> Pair:
    high = x[0] - y[0]
    part = high - x[0]
    return _renormalised(high, ((x[0] - (high - part)) - (y[0] + part)) + (x[1] - y[1]))


def multiply(x: Pair, y: Pair) -> Pair:
    high, low = _two_product(x[0], y[0])
    return _renormalised(high, low + (x[0] * y[1] + x[1] * y[0]))


def divide(x: Pair, y: Pair) -> Pair:
    quotient = x[0] / y[0]
    high, low = _two_product(quotient, y[0])
    return _renormalised(quotient, ((x[0] - high) - low + (x[1] - quotient * y[1])) / y[0])


def sqrt(x: Pair) -> Pair:
    root = np.sqrt(x[0])
    high, low = _two_product(root, root)
    return _renormalised(root, ((x[0] - high) - low + x[1]) / (2 * root))


@cache
def _logs() -> Pair:
    """log(k/_STEPS) for k from _STEPS to 2*_STEPS, at index k."""
    ctx = context()
    table = np.zeros((2, 2 * _STEPS + 1))
    with ctx.workprec(120):
        for k in range(_STEPS, 2 * _STEPS + 1):
            value = ctx.log(ctx.ldexp(k, 1 - _STEPS.bit_length()))
            table[:, k] = float(value), float(value - float(value))
    return table[0], table[1]


def log(x: Pair) -> Pair:
    """With x = 2**e * m and c the table's point nearest m: e log 2 + log c + 2 atanh((m - c)/(m + c))."""
    fraction, exponent = np.frexp(x[0])
    scaled = np.where(fraction > 0, fraction * (2 * _STEPS), np.nan)
    rest = x[1] / x[0] * scaled
    point = np.rint(scaled)
    gap = _renormalised(scaled - point, rest)
    across, across_low = _renormalised(2 * point, gap[0])
    z, z_low = divide(gap, (across, across_low + gap[1]))
    square = z * z
    series = z_low + square * (z_low + z * (1 / 3 + square * (1 / 5 + square / 7)))
    index, twos = point.astype(np.intp), exponent - 1.0
    table_high, table_low = (column.take(index, mode="clip") for column in _logs())
    first, first_low = _renormalised(twos * _LOG_TWO[0], table_high)
    second, second_low = two_sum(first, 2 * z)
    third, third_low = two_sum(second, twos * _LOG_TWO[1])
    low = (first_low + second_low + third_low + table_low + twos * _LOG_TWO[2]) + 2 * series
    return _renormalised(third, low)


def log1p(x: Pair) -> Pair:
    return log(add((1.0, 0.0), x))


def exp(x: Pair) -> Pair:
    guess = np.exp(x[0])
    step = subtract(x, log((guess, 0.0)))
    return add((guess, 0.0), multiply((guess, 0.0), (step[0], step[1] + step[0] ** 2 / 2)))


def log_gamma(x: Pair) -> Pair:
    """Stirling's series. Below its range the value is small, and float64 gives all that sums need."""
    high, low = x
    least = np.min(high, initial=np.inf)
    series = stirling_series(high, 2) if least > 2000 else stirling_series(high)
    log_high, log_low = log(x)
    less, less_low = _renormalised(high, -0.5)
    product = multiply((less, less_low + low), (log_high - 1, log_low))
    value = add(product, (LOG_ROOT_TAU - 0.5, _LOG_ROOT_TAU_LOW + series))
    if least >= STIRLING_FROM:
        return value
    special, small = scipy_special(), high < STIRLING_FROM
    plain = two_sum(special.gammaln(high), special.psi(high) * low)
    return np.where(small, plain[0], value[0]), np.where(small, plain[1], value[1])


def log_phi(x: Pair) -> Pair:
    """Far to the left, all the cancellation is in the square."""
    special, left = scipy_special(), x[0] < 0
    square = multiply(x, (-0.5 * x[0], -0.5 * x[1]))
    high, low = add(square, two_sum(np.log(special.erfcx(-x[0] / np.sqrt(2))), -np.log(2)))
    return np.where(left, high, special.log_ndtr(x[0])), np.where(left, low, 0.0)


def log_phi_error(value: Any, x: Any) -> Any:
    right = (16 + 8 * np.minimum(x * x, 1600)) * np.abs(value) + underflow(value, x * x / 2)
    return np.where(x < 0, 64 * UNIT + 4 * PAIR_UNIT * np.abs(value), UNIT * right)


def log_gamma_error(value: Any, x: Any) -> Any:
    size = np.abs(value)
    large = 4 * PAIR_UNIT * size + LOG_ERROR * x + UNIT / 2
    return large if np.min(x) >= STIRLING_FROM else np.where(x < STIRLING_FROM, 4 * UNIT * (size + 1), large)
