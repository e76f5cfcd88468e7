"""What the quadrature is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def log_expm1(error: Array) -> Array:
    """The log of the relative error that this error in a logarithm makes."""
    return error + np.log(-np.expm1(-error))


@dataclass(frozen=True)
class Table:
    """Arrays of one length, indexed and joined together."""

    def _columns(self) -> list[Array]:
        return [getattr(self, column.name) for column in fields(self)]

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(column[index] for column in self._columns()))

    def joined(self, *others: Self) -> Self:
        columns = zip(*(table._columns() for table in (self, *others)), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def updated(self, index: Array, new: Self) -> Self:
        columns = [column.copy() for column in self._columns()]
        for column, values in zip(columns, new._columns(), strict=True):
            column[index] = values
        return type(self)(*columns)


@dataclass(frozen=True)
class Points(Table):
    """The points `origin + anchor + offset`, left unadded so that no digit of the offset is lost.

    `row` says which integral of the batch a point belongs to, and `frame` which origin it is measured from.
    """

    row: Array
    frame: Array
    anchor: Array
    offset: Array

    @classmethod
    def at(cls, row: Array, x: Array) -> Self:
        return cls(row, np.zeros_like(row), x, np.zeros_like(x))


@dataclass(frozen=True)
class Estimate(Table):
    """The numbers `sign * exp(shift + rest)`, each within `exp(shift + doubt)`.

    `shift` is finite and exact, so `rest` keeps its digits however large the logarithm. A `rest` of nan is
    unknown, and one of +inf is divergent.
    """

    shift: Array
    rest: Array
    sign: Array
    doubt: Array

    @classmethod
    def from_log(cls, log: Array, error: Array, sign: Array) -> Self:
        """From logarithms and bounds on their errors."""
        log = np.where(np.isfinite(error), log, np.nan)
        shift = np.where(np.isfinite(log), log, 0.0)
        rest = log - shift
        return cls(shift, rest, sign, np.where(rest == 0, log_expm1(error), rest))

    @property
    def log(self) -> Array:
        return self.shift + self.rest

    @property
    def ceiling(self) -> Array:
        """The logarithm of the most that the magnitude can be."""
        return self.shift + np.logaddexp(self.rest, self.doubt)

    @property
    def relative_error(self) -> Array:
        return np.where(np.isneginf(self.doubt), 0.0, np.exp(self.doubt - self.rest))

    @property
    def slack(self) -> Array:
        """How far the logarithm may be off."""
        return np.where(np.isneginf(self.doubt), 0.0, np.logaddexp(0, self.doubt - self.rest))

    def times(self, other: "Estimate", power: float = 1.0) -> "Estimate":
        """The product with `other` to a power."""
        scaled = power * other.shift
        shift = self.shift + scaled
        recovered = shift - self.shift
        lost = (self.shift - (shift - recovered)) + (scaled - recovered)
        rest = power * other.rest
        doubt = other.doubt if power == 1 else rest + np.log(abs(power) * other.relative_error)
        doubt = np.logaddexp(self.doubt + np.logaddexp(rest, doubt), self.rest + doubt)
        sign = self.sign * (other.sign if power % 2 == 1 else 1)
        return Estimate(
            shift, self.rest + rest + lost, sign, np.where(np.isposinf(rest), -np.inf, doubt + lost)
        )

    def misses(self, tolerance: float, floor: Array) -> Array:
        """Where the error may exceed `tolerance * max(|value|, exp(floor))`."""
        allowed = np.log(tolerance) + np.maximum(self.rest, floor - self.shift)
        return ~(self.doubt <= allowed) & ~np.isposinf(floor)


Integrand = Callable[[Points, float, Array], Estimate]
"""Values at points, to a tolerance and floors as in `Estimate.misses`. A floor of +inf asks for a guess."""

LOWER, UPPER = 1, 2


@dataclass(frozen=True)
class Problem:
    """A batch of integrals of one integrand, or of its sums over the integers.

    `origins[frame, row]` are the points where the integrand may jump or be singular: 0, the `LOWER` limit,
    the `UPPER` limit, and any others. `residuals` is what rounding them to floats left out. `marks[row]` are
    further points at which to break, and `hints[row]` ones merely worth a look (nan for none). `detail` is
    how many points a decade to search at. An end that does not fall off is given up at the distance
    `patience`, or at its reciprocal.
    """

    integrand: Integrand
    origins: Array
    residuals: Array
    marks: Array
    hints: Array
    discrete: bool = False
    detail: int = 8
    patience: float = 1e290

    @property
    def count(self) -> int:
        return self.origins.shape[1]

    def guess(self, points: Points) -> Estimate:
        return self.integrand(points, 1.0, np.full(len(points), np.inf))

    def improve(self, points: Points, values: Estimate, tolerance: float, floor: Array) -> Estimate:
        """`values`, evaluated again wherever they miss the tolerance."""
        poor = np.flatnonzero(values.misses(tolerance, floor))
        if not poor.size:
            return values
        return values.updated(poor, self.integrand(points[poor], tolerance, floor[poor]))


def row_maximum(row: Array, values: Array, count: int) -> Array:
    """The largest of each row's values, leaving out nan."""
    largest = np.full(count, -np.inf)
    np.fmax.at(largest, row, values)
    return largest


def row_log_sum(row: Array, logs: Array, count: int) -> Array:
    """log(sum(exp(logs))) for each row."""
    largest = row_maximum(row, logs, count)
    shift = np.where(np.isfinite(largest), largest, 0.0)
    return shift + np.log(np.bincount(row, np.exp(logs - shift[row]), count))


def middle(left: Array, right: Array) -> Array:
    """The geometric mean of numbers of one sign and different sizes, else the arithmetic one."""
    ratio = right / left
    apart = (ratio > 0) & np.isfinite(ratio) & ((ratio > 4) | (ratio < 0.25))
    geometric = np.sign(left) * np.sqrt(np.abs(left)) * np.sqrt(np.abs(right))
    return np.where(apart, geometric, left / 2 + right / 2)
