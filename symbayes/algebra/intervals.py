"""Interval arithmetic with open and closed ends, which is how signs are proved."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

Real = float | Fraction


class Range(NamedTuple):
    low: Real = -math.inf
    high: Real = math.inf
    low_open: bool = True
    high_open: bool = True

    @property
    def positive(self) -> bool:
        return self.low > 0 or (self.low == 0 and self.low_open)

    @property
    def negative(self) -> bool:
        return self.high < 0 or (self.high == 0 and self.high_open)

    @property
    def ends(self) -> tuple[tuple[Real, bool], tuple[Real, bool]]:
        return (self.low, self.low_open), (self.high, self.high_open)

    def plus(self, other: Range) -> Range:
        return Range(
            self.low + other.low,
            self.high + other.high,
            self.low_open or other.low_open,
            self.high_open or other.high_open,
        )

    def times(self, other: Range) -> Range:
        products = []
        for left, left_open in self.ends:
            for right, right_open in other.ends:
                reaches_zero = (left == 0 and not left_open) or (right == 0 and not right_open)
                value = 0 if left == 0 or right == 0 else _within_floats(left * right)
                products.append((value, (left_open or right_open) and not reaches_zero))
        return _hull(products)

    def meet(self, other: Range) -> Range:
        low, low_open = max(self.ends[0], other.ends[0])
        high, high_open = min(self.ends[1], other.ends[1], key=lambda end: (end[0], not end[1]))
        return Range(low, high, low_open, high_open)

    def join(self, other: Range) -> Range:
        return _hull([*self.ends, *other.ends])

    def magnitude(self) -> Range:
        ends: list[tuple[Real, bool]] = [(max(value, -value), is_open) for value, is_open in self.ends]
        return _hull([*ends, (0, False)] if self.low < 0 < self.high else ends)

    def through(self, monotone: Callable[[Real], Real]) -> Range:
        return _hull([(monotone(value), is_open) for value, is_open in self.ends])


def _within_floats(value: Real) -> Real:
    """A fraction too long to meet a float in arithmetic becomes one."""
    if isinstance(value, float) or abs(value) < 1e150:
        return value
    return float(value) if abs(value) < 1e300 else math.inf if value > 0 else -math.inf


def _hull(ends: list[tuple[Real, bool]]) -> Range:
    low, low_open = min(ends)
    high, high_open = max(ends, key=lambda end: (end[0], not end[1]))
    return Range(low, high, low_open, high_open)


def point(value: Real) -> Range:
    return Range(value, value, False, False)


ANYTHING = Range()
POSITIVE = Range(0, math.inf, True, True)
NONNEGATIVE = Range(0, math.inf, False, True)
NONPOSITIVE = Range(-math.inf, 0, True, False)


def exp(value: Real) -> Real:
    if value == 0:
        return 1
    return math.inf if value > 700 else 0 if value < -700 else math.exp(value)


def log(value: Real) -> Real:
    if isinstance(value, Fraction) and value > 0:
        return math.log(value.numerator) - math.log(value.denominator)
    return math.log(value) if value > 0 else -math.inf


def power(base: Range, exponent: Fraction) -> Range:
    """`base ** exponent`, where a fractional exponent implies a base that is not negative."""
    if exponent.denominator == 1 and base.low < 0:
        size = power(base.magnitude(), exponent)
        if exponent.numerator % 2 == 0:
            return size
        return size.times(point(-1)) if base.high <= 0 else ANYTHING

    def raised(value: Real) -> Real:
        if 1e-30 < value < 1e30 and abs(exponent) <= 8 and exponent.denominator == 1:
            return _within_floats(Fraction(value) ** exponent.numerator)
        return exp(log(value) * exponent)

    result = base.meet(NONNEGATIVE).through(raised)
    return result.meet(POSITIVE) if base.positive or exponent < 0 else result
