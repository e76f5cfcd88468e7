"""Reading expressions as affine functions of a column, which is a `MatrixSymbol` or a column of symbols."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.forms import linear_terms
from symbayes.algebra.matrix.entries import entries, entry
from symbayes.algebra.matrix.nodes import Dot
from symbayes.algebra.matrix.products import (
    Matrix,
    Unit,
    add,
    canonical,
    column_of,
    explicit,
    multiply,
    scale,
    terms,
    transpose,
)
from symbayes.algebra.symbols import free, involves


def affine(column: Matrix, variable: Matrix) -> tuple[Matrix, Matrix] | None:
    """A and b, where the column is A*variable + b."""
    moves = involves(free(variable))
    slopes, offsets = [sp.ZeroMatrix(column.rows, variable.rows)], [sp.ZeroMatrix(column.rows, 1)]
    for scalar, (*head, last) in terms(column):
        if moves(scalar) or any(map(moves, head)):
            return None
        if not moves(last):
            offsets.append(scale(scalar, multiply(*head, last)))
            continue
        if (inner := _of_letter(last, variable)) is None:
            return None
        slopes.append(scale(scalar, multiply(*head, inner[0])))
        offsets.append(scale(scalar, multiply(*head, inner[1])))
    return add(*slopes), add(*offsets)


def _of_letter(letter: Matrix, variable: Matrix) -> tuple[Matrix, Matrix] | None:
    if letter == variable:
        return sp.Identity(variable.rows), sp.ZeroMatrix(variable.rows, 1)
    if isinstance(letter, sp.MatAdd):
        return affine(letter, variable)
    if not isinstance(letter, sp.MatrixBase) or not sp.S(variable.rows).is_Integer:
        return None
    lines = [line for each in letter if (line := affine_scalar(each, variable)) is not None]
    if len(lines) < letter.rows:
        return None
    slope = sp.Matrix.vstack(*(entries(slope).T for slope, _ in lines))
    diagonal = slope.is_square and slope == slope[0] * sp.eye(slope.rows)
    matrix = scale(slope[0], sp.Identity(slope.rows)) if diagonal else explicit(slope)
    return matrix, column_of(offset for _, offset in lines)


def place_in(part: sp.Expr, variable: Matrix) -> sp.Expr | None:
    """k, if the scalar is entry k of the variable."""
    if isinstance(variable, sp.MatrixBase):
        return sp.Integer(list(variable).index(part)) if part in list(variable) else None
    return part.i if isinstance(part, MatrixElement) and part.parent == variable else None


def affine_scalar(expr: sp.Expr, variable: Matrix) -> tuple[Matrix, sp.Expr] | None:
    """The column a and the scalar b, where the expression is a'variable + b."""
    moves = involves(free(variable))
    slopes, offset = [sp.ZeroMatrix(variable.rows, 1)], sp.S.Zero
    for scalar, part in linear_terms(expr, moves):
        if part == 1:
            offset += scalar
        elif (place := place_in(part, variable)) is not None:
            unit = Unit(place, variable.rows)
            slopes.append(scale(scalar, unit if free(unit) else explicit(entries(unit))))
        elif isinstance(part, Dot):
            fixed, moving = sorted(part.args, key=moves)
            if moves(fixed) or (line := affine(moving, variable)) is None:
                return None
            slopes.append(scale(scalar, multiply(transpose(line[0]), fixed)))
            offset += scalar * Dot.of(fixed, line[1])
        else:
            return None
    return add(*slopes), offset


def scalar_of(matrix: Matrix) -> sp.Expr:
    """The entry of a 1-by-1 matrix."""
    return sp.Add(*(scalar * _scalar_of_word(word) for scalar, word in terms(matrix)))


def _scalar_of_word(word: tuple[Matrix, ...]) -> sp.Expr:
    first, *rest = word
    if not rest:
        return 1 / scalar_of(first.arg) if isinstance(first, sp.Inverse) else entry(first, 0, 0)
    return Dot.of(transpose(first), multiply(*rest))


def in_scalar_form(value: Any) -> Any:
    """A 1-by-1 product such as z.T*beta, or the sum that SymPy writes for its entry, as a `Dot`."""
    if not isinstance(value, sp.Expr) or not value.has(sp.MatrixSymbol):
        return value
    if value.is_Matrix:
        return scalar_of(canonical(value)) if value.shape == (1, 1) else value
    return value.replace(lambda node: isinstance(node, sp.Sum | sp.Trace | MatrixElement), _as_dot)


def _as_dot(node: sp.Expr) -> sp.Expr:
    if not isinstance(node, sp.Sum):
        return scalar_of(canonical(node.args[0])) if node.args[0].shape == (1, 1) else node
    (index, first, last), *others = node.limits
    scalar, moving = node.function.as_independent(index, as_Add=False)
    columns = []
    for factor in sp.Mul.make_args(moving):
        if isinstance(factor, MatrixElement) and {factor.i, factor.j} == {index, sp.S.Zero}:
            matrix = canonical(factor.parent)
            columns.append(matrix if factor.i == index else transpose(matrix))
    whole = first == 0 and all(column.shape == (last + 1, 1) for column in columns)
    fits = whole and not others and len(columns) == len(sp.Mul.make_args(moving)) == 2
    return scalar * Dot.of(*columns) if fits else node
