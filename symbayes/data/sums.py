"""Sums of arrays, returned as exact fractions so that they merge in any order with no further rounding."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from symbayes.numeric import doubled

SHORT = 64
"""Up to this many values, Python's exact integers are as quick as NumPy."""

_DOT_LENGTH = 512  # Short runs keep a dot product accurate, and keep BLAS on one thread.
_MOST_CANCELLED = 0.9  # The share of the squares that the centre's offset may make up.
_SAFE_SQUARES = (2.0**-800, 2.0**800)


def exact_sum(values: np.ndarray) -> Any:
    """The sum of objects, or of at most 2**31 values of dtype int64, without overflow."""
    if values.dtype == object:
        return sum(values.tolist())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


def power_sums(values: np.ndarray, weights: np.ndarray | None, count: int) -> list[Fraction] | None:
    """sum(weights * values**k) for k below `count` (2 or 3); None if any input is not finite.

    Floats are summed about a centre near their mean and shifted back exactly, so a spread worked out
    from the results keeps its relative accuracy however large the mean is.

    >>> n, total, squares = power_sums(2.0**40 + np.arange(1000.0), None, 3)
    >>> squares - total**2 / n
    Fraction(83333250, 1)
    """
    if len(values) > SHORT:
        with np.errstate(all="ignore"):
            sums = _centred_sums(values, weights, count)
        if sums is not None:
            return sums
    if not (np.isfinite(values).all() and (weights is None or np.isfinite(weights).all())):
        return None
    return _exact_power_sums(values, weights, count)


def product_sum(factors: list[np.ndarray]) -> Fraction | None:
    """The sum of the factors' product to some 85 bits; None if it is near the ends of float64's range.

    The extra bits are for sums of squares and products that will be subtracted from one another.

    >>> product_sum([np.full(3, 2.0**30 + 1)] * 2) == 3 * (2**30 + 1) ** 2
    True
    """
    with np.errstate(all="ignore"):
        high, low = reduce(doubled.multiply, ((factor, 0.0) for factor in factors))
        largest = float(np.abs(high).max())
        if not _SAFE_SQUARES[0] < largest < _SAFE_SQUARES[1]:
            return None
        # Adding and subtracting this rounds every term to one grid, on which the sum is exact.
        anchor = math.ldexp(2.0, math.frexp(largest * len(high))[1])
        coarse = (high + anchor) - anchor
        remainder = float((high - coarse).sum() + np.sum(low))
    return Fraction(float(coarse.sum())) + Fraction(remainder) if math.isfinite(remainder) else None


def _exact_power_sums(values: np.ndarray, weights: np.ndarray | None, count: int) -> list[Fraction]:
    numerators, denominator = _over_one_denominator(values)
    terms, scale = ([1] * len(values), 1) if weights is None else _over_one_denominator(weights)
    sums = [Fraction(sum(terms), scale)]
    for power in range(1, count):
        terms = [term * numerator for term, numerator in zip(terms, numerators, strict=True)]
        sums.append(Fraction(sum(terms), scale * denominator**power))
    return sums


def _over_one_denominator(values: np.ndarray) -> tuple[list[int], int]:
    ratios = [value.as_integer_ratio() for value in values.tolist()]
    common = max((denominator for _, denominator in ratios), default=1)
    return [numerator * (common // denominator) for numerator, denominator in ratios], common


def _centred_sums(values: np.ndarray, weights: np.ndarray | None, count: int) -> list[Fraction] | None:
    """None where float64 overflows or underflows."""
    mass = float(len(values) if weights is None else weights.sum())
    centre, shift = float(values[len(values) // 2]), 0.0
    for _ in range(3):
        centre += shift
        deviations = values - centre
        weighted = deviations if weights is None else deviations * weights
        first, second = float(weighted.sum()), _dot(weighted, deviations)
        if mass <= 0 or not first * first > _MOST_CANCELLED * mass * second:
            break
        shift = first / mass
    in_range = _SAFE_SQUARES[0] < abs(second) < _SAFE_SQUARES[1] or not deviations.any()
    if not (in_range and math.isfinite(first + mass + centre)):
        return None
    w, c, d = Fraction(mass), Fraction(centre), Fraction(first)
    total = w * c + d
    return [w, total] if count == 2 else [w, total, c * (total + d) + Fraction(second)]


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    whole = len(left) - len(left) % _DOT_LENGTH
    runs = np.vecdot(left[:whole].reshape(-1, _DOT_LENGTH), right[:whole].reshape(-1, _DOT_LENGTH))
    return float(runs.sum() + left[whole:] @ right[whole:])
