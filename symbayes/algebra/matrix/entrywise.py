"""Scalars made from the entries of columns: their sums, their least, and sums of their logs."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.intervals import ANYTHING, NONNEGATIVE, POSITIVE, Range
from symbayes.algebra.matrix import products
from symbayes.algebra.matrix.entries import entries
from symbayes.algebra.matrix.nodes import MatrixScalar, inert_log
from symbayes.algebra.matrix.numbers import Numbers, to_sympy
from symbayes.algebra.matrix.products import Matrix, Unit, as_numbers, core, is_zero, terms
from symbayes.algebra.special import LogGamma
from symbayes.algebra.symbols import free


class Total(MatrixScalar):
    """The sum of a column's entries."""

    text = "total({0})"
    tex = r"\sum_{{k}} \left[{0}\right]_{{k}}"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        return sp.Add(*(scalar * cls._of_word(products.multiply(*word)) for scalar, word in terms(args[0])))

    @classmethod
    def _of_word(cls, column: Matrix) -> sp.Expr:
        if isinstance(column, Unit | sp.OneMatrix):
            return sp.S.One if isinstance(column, Unit) else column.rows
        return sp.Add(*entries(column)) if isinstance(column, Numbers | sp.MatrixBase) else cls._held(column)

    def written_out(self) -> sp.Expr:
        return sp.Add(*entries(self.args[0]))

    def range_under(self, facts: Facts) -> Range:
        least = Least.of(*self.args)
        return POSITIVE if facts.positive(least) else NONNEGATIVE if facts.nonnegative(least) else ANYTHING


class Least(MatrixScalar):
    """The least of a column's entries."""

    text = "least({0})"
    tex = r"\min_{{k}} \left[{0}\right]_{{k}}"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        scalar, column = core(args[0])
        if isinstance(column, sp.OneMatrix):
            return scalar
        return cls._held(*args) if (known := as_numbers(args[0])) is None else to_sympy(known.array.min())

    def written_out(self) -> sp.Expr:
        return sp.Min(*entries(self.args[0]), evaluate=False)

    def range_under(self, facts: Facts) -> Range:
        if isinstance(self.args[0], sp.MatrixSymbol | sp.MatrixBase):
            return ANYTHING
        parts: list[tuple[sp.Expr, list[Condition]]] = []
        for scalar, (first, *others) in terms(self.args[0]):
            if others or not facts.nonnegative(scalar):
                return ANYTHING
            parts += [] if isinstance(first, Unit) else [(scalar, at_least(first, strict=True))]
        gaps = [[scalar * each.gap for each in conditions] for scalar, conditions in parts]
        if not all(facts.nonnegative(gap) for group in gaps for gap in group):
            return ANYTHING
        return POSITIVE if any(all(map(facts.positive, group)) for group in gaps) else NONNEGATIVE


def at_least(column: Matrix, *, strict: bool) -> list[Condition]:
    """The conditions for every entry to be positive, or not negative."""
    scalar, inner = core(column)
    gaps = [scalar * each for each in inner] if isinstance(inner, sp.MatrixBase) else [Least.of(column)]
    return [Condition(gap, strict) for gap in gaps]


class LogDot(MatrixScalar):
    """The sum of w[k] log p[k], with 0 log 0 = 0."""

    text = "logdot({0}, {1})"
    tex = r"\sum_{{k}} \left[{0}\right]_{{k}} \log \left[{1}\right]_{{k}}"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        if is_zero(args[0]):
            return sp.S.Zero
        node = cls._held(*args)
        return node if free(node) else node.written_out()

    def written_out(self) -> sp.Expr:
        pairs = zip(*map(entries, self.args), strict=True)
        return sp.Add(*(weight * inert_log(value) for weight, value in pairs if weight != 0))


class LogGammas(MatrixScalar):
    """The sum of log Gamma(a[k])."""

    text = "loggammas({0})"
    tex = r"\sum_{{k}} \log \Gamma\left(\left[{0}\right]_{{k}}\right)"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        (column,) = args
        if isinstance(column, sp.OneMatrix):
            return sp.S.Zero
        for scalar, (first, *_) in terms(column):
            if isinstance(first, Unit) and scalar == 1 and free(first):
                rest = products.subtract(column, first)  # Gamma(a + 1) = a Gamma(a), at one entry
                return cls.of(rest) + LogDot.of(first, rest)
        node = cls._held(column)
        return node if free(node) else node.written_out()

    def written_out(self) -> sp.Expr:
        return sp.Add(*map(LogGamma, entries(self.args[0])))
