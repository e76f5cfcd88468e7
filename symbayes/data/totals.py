"""The mergeable state of one statistic."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.entry import WORKING_BITS
from symbayes.data.tally import merge_logs


class Totals(NamedTuple):
    """The sums of a statistic's summands, or the one extreme value.

    Each is an int, a Fraction or a SymPy expression. `rounded` says that floats went into them.
    """

    values: tuple[Any, ...]
    rounded: bool = False

    def merge(self, other: Totals, kind: str) -> Totals:
        if kind in ("min", "max"):
            values: tuple[Any, ...] = (extreme(kind, [*self.values, *other.values]),)
        else:
            values = tuple(a + b for a, b in zip(self.values, other.values, strict=True))
        return Totals(values, self.rounded or other.rounded)

    def unrounded(self, kind: str) -> Any:
        if len(self.values) == 1:
            return self.values[0]
        mass, total, *squares = self.values
        share = 0 if mass == 0 else 1 / (mass if isinstance(mass, sp.Basic) else Fraction(mass))
        if kind == "mean":
            return total * share
        spread = squares[0] - total**2 * share
        # Rounding can leave the spread of equal values a hair below 0.
        return 0 if self.rounded and is_rational(spread) and spread < 0 <= mass else spread

    def result(self, kind: str) -> sp.Expr:
        tidy = tuple(merge_logs(v) if isinstance(v, sp.Add) else v for v in self.values)
        value = Totals(tidy, self.rounded).unrounded(kind)
        if is_rational(value):
            value = sp.Rational(value.numerator, value.denominator)
            return sp.Float(value, precision=WORKING_BITS) if self.rounded else value
        return (
            sp.Float(value.evalf(50), precision=WORKING_BITS) if self.rounded and value.is_number else value
        )


def empty_totals(kind: str, count: int) -> Totals:
    return Totals({"min": (sp.oo,), "max": (-sp.oo,)}.get(kind, (0,) * count))


def is_rational(value: object) -> bool:
    return isinstance(value, int | Fraction | sp.Rational)


def extreme(kind: str, values: list[Any]) -> Any:
    if all(map(is_rational, values)):
        return min(values) if kind == "min" else max(values)
    return sp.Min(*values) if kind == "min" else sp.Max(*values)
