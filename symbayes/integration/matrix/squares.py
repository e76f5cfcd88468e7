"""Completing the square in a vector, keeping every square weighted and centred."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import as_fraction, linear_terms, tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.matrix.affine import affine, affine_scalar
from symbayes.algebra.matrix.nodes import Dot, LogDet, Quadratic, definiteness
from symbayes.algebra.matrix.numbers import Numbers
from symbayes.algebra.matrix.products import (
    Matrix,
    add,
    core,
    inverse,
    is_identity,
    multiply,
    outer,
    scale,
    subtract,
    transpose,
)
from symbayes.algebra.symbols import free, involves


class Square(NamedTuple):
    """(design*v - target)' weight (design*v - target)."""

    design: Matrix
    target: Matrix
    weight: Matrix

    @property
    def precision(self) -> Matrix:
        return multiply(transpose(self.design), self.weight, self.design)

    @property
    def pull(self) -> Matrix:
        return multiply(transpose(self.design), self.weight, self.target)

    def at(self, point: Matrix) -> sp.Expr:
        return Quadratic.of(subtract(self.target, multiply(self.design, point)), self.weight)

    def pooled(self, mean: Matrix, covariance: Matrix) -> tuple[sp.Expr, sp.Expr]:
        """The least value of its sum with a square about `mean`, and its share of log det precision."""
        spread = add(inverse(self.weight), multiply(self.design, covariance, transpose(self.design)))
        return self._replace(weight=inverse(spread)).at(mean), LogDet.of(spread) + LogDet.of(self.weight)


class Line(NamedTuple):
    """weight * (design'v - target)**2: a `Square` with one row."""

    design: Matrix
    target: sp.Expr
    weight: sp.Expr

    @property
    def precision(self) -> Matrix:
        return scale(self.weight, outer(self.design))

    @property
    def pull(self) -> Matrix:
        return scale(self.weight * self.target, self.design)

    def at(self, point: Matrix) -> sp.Expr:
        return self.weight * (self.target - Dot.of(self.design, point)) ** 2

    def pooled(self, mean: Matrix, covariance: Matrix) -> tuple[sp.Expr, sp.Expr]:
        spread = as_fraction(1 / self.weight + Quadratic.of(self.design, covariance))
        return self._replace(weight=1 / spread).at(mean), plain_log(spread) + plain_log(self.weight)


class Completed(NamedTuple):
    """(v - centre)' precision (v - centre) + remainder. If `proper`, the precision is known to be > 0."""

    centre: Matrix
    precision: Matrix
    remainder: sp.Expr
    log_determinant: sp.Expr
    proper: bool


def _square(scalar: sp.Expr, part: sp.Expr, variable: Matrix) -> Square | Line | None:
    if part.is_Pow and part.exp == 2:
        line = affine_scalar(part.base, variable)
        return line and Line(line[0], -line[1], scalar)
    if not isinstance(part, Quadratic) or involves(free(variable))(part.weight):
        return None
    if (plane := affine(part.args[0], variable)) is None:
        return None
    factor, design = core(plane[0])
    return Square(design, scale(-1 / factor, plane[1]), scale(scalar * factor**2, part.weight))


def _sign(square: Square | Line, facts: Facts) -> bool | None:
    """As `definiteness`, for the weight."""
    if isinstance(square, Square):
        return definiteness(square.weight, facts)
    return facts.positive(square.weight) or (False if facts.nonnegative(square.weight) else None)


def _is_rows_of(square: Square | Line, data: frozenset[sp.Basic]) -> bool:
    """Whether the square sums over independent rows of the data, whose covariance must never be formed."""
    if isinstance(square, Line):
        return not data.isdisjoint(free(square.target))
    rows = is_identity(core(square.weight)[1]) and not is_identity(square.design)
    return rows and (isinstance(square.target, Numbers) or not data.isdisjoint(free(square.target)))


def complete_square(
    total: sp.Expr, variable: Matrix, facts: Facts, data: frozenset[sp.Basic] = frozenset()
) -> Completed | None:
    """A sum of squares and of a constant as one square, if that is all it is."""
    squares, constant = [], sp.S.Zero
    for scalar, part in linear_terms(total, involves(free(variable))):
        if part == 1:
            constant += scalar
        elif (square := _square(tidy(scalar), part, variable)) is None:
            return None
        else:
            squares.append(square)
    if not squares:
        return None
    direct = [each for each in squares if is_identity(each.design) and _sign(each, facts)]
    direct.sort(key=lambda each: not data.isdisjoint(free(each.target)))
    others = [each for each in squares if not direct or each is not direct[0]]
    precision = add(*(each.precision for each in direct[:1] + others))
    proper = bool(direct) and all(_sign(each, facts) is not None for each in others)
    if not others:
        return Completed(direct[0].target, precision, constant, LogDet.of(precision), proper)
    centre = multiply(inverse(precision), add(*(each.pull for each in direct[:1] + others)))
    if direct and len(others) == 1 and _sign(others[0], facts) and not _is_rows_of(others[0], data):
        least, gain = others[0].pooled(direct[0].target, inverse(direct[0].weight))
        return Completed(centre, precision, constant + least, gain + LogDet.of(direct[0].weight), proper)
    least = sp.Add(*(each.at(centre) for each in squares))
    return Completed(centre, precision, constant + least, LogDet.of(precision), proper)


def maximize_vector(
    log: sp.Expr, variable: Matrix, facts: Facts, data: frozenset[sp.Basic] = frozenset()
) -> tuple[Matrix, sp.Expr] | None:
    """Where a concave quadratic in the variable is highest, and its value there."""
    square = complete_square(-2 * log, variable, facts, data)
    return square and (square.centre, refine(-square.remainder / 2, facts))
