"""The entries of matrix expressions whose sizes are numbers, as scalar formulas."""

from __future__ import annotations

from decimal import Decimal
from functools import lru_cache, reduce
from operator import mul
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.forms import reduced, tidy
from symbayes.algebra.matrix.numbers import Columns, Numbers, to_sympy
from symbayes.algebra.matrix.products import Matrix, as_numbers, core, is_diagonal, terms
from symbayes.algebra.precision import context
from symbayes.errors import NoClosedFormError

# The inverse of a larger matrix of formulas is too long to read, and is left as it is.
MAX_INVERTED = 3
_MAX_PENCIL = 30


def entry(matrix: Matrix, row: Any, column: Any) -> sp.Expr:
    scalar, inner = core(matrix)
    row, column = sp.S(row), sp.S(column)
    if row.is_Integer and column.is_Integer:
        if (known := as_numbers(inner)) is not None:
            return scalar * to_sympy(known.array[int(row), int(column)])
        if not inner.has(sp.MatrixSymbol) and has_sizes(inner) and can_write(inner):
            return scalar * entries(inner)[row, column]
    return scalar * sp.Expr.__new__(MatrixElement, inner, row, column)


def has_sizes(node: sp.Basic) -> bool:
    """Whether the node's matrices all have numbers for sizes."""
    shapes = [part.shape for part in sp.preorder_traversal(node) if part.is_Matrix]
    return bool(shapes) and all(sp.S(size).is_Integer for shape in shapes for size in shape)


def can_write(node: sp.Basic) -> bool:
    """Whether `entries` gives formulas of a readable length for the node's matrices."""
    solved = [part.arg for part in node.atoms(sp.Inverse)]
    solved += node.args if getattr(node, "takes_determinant", False) else ()
    return not node.has(Columns) and all(
        matrix.rows <= MAX_INVERTED
        or (isinstance(matrix, sp.MatrixBase) and is_diagonal(matrix))
        or _pencil(matrix)
        for matrix in solved
    )


@lru_cache(maxsize=256)
def entries(matrix: Matrix) -> sp.ImmutableMatrix:
    if isinstance(matrix, Numbers):
        return matrix.explicit
    if isinstance(matrix, sp.MatAdd | sp.MatMul):
        parts = [scalar * reduce(mul, map(entries, word)) for scalar, word in terms(matrix)]
        total = sum(parts[1:], parts[0])
        return (
            total.applyfunc(reduced) if matrix.has(sp.Inverse) and total.rows <= MAX_INVERTED + 1 else total
        )
    if isinstance(matrix, sp.Transpose):
        return entries(matrix.arg).T
    if isinstance(matrix, sp.Inverse):
        if pencil := _pencil(matrix.arg):
            basis, diagonal, _ = pencil
            return sp.ImmutableMatrix(basis * sp.diag(*(1 / each for each in diagonal)) * basis.T)
        inner = entries(matrix.arg)
        divisor = sp.Mul(*determinant(inner))
        adjugate = inner.adjugate(method="laplace") if inner.rows > 1 else sp.ImmutableMatrix([1])
        return adjugate.applyfunc(lambda each: tidy(each / divisor))
    return sp.ImmutableMatrix(matrix.as_explicit() if isinstance(matrix, sp.MatrixExpr) else matrix)


def sized_entries(matrix: Matrix) -> sp.ImmutableMatrix:
    """As `entries`, for a matrix whose size may still be a symbol."""
    if not all(sp.S(size).is_Integer for size in matrix.shape):
        raise NoClosedFormError(f"This is written entry by entry, so it needs a number for {matrix.rows}.")
    if has_sizes(matrix) and can_write(matrix):
        return entries(matrix)
    return sp.ImmutableMatrix(*matrix.shape, lambda i, j: entry(matrix, i, j))


def determinant(matrix: Matrix) -> list[sp.Expr]:
    """Factors of a positive definite matrix's determinant, each of them positive."""
    if pencil := _pencil(matrix):
        return [pencil[2], *pencil[1]]
    written = entries(matrix)
    if is_diagonal(written):
        return list(written.diagonal())
    return [reduced(_by_cofactors(written))]


def _by_cofactors(matrix: sp.MatrixBase) -> sp.Expr:
    if matrix.rows == 1:
        return matrix[0]
    minors = (_by_cofactors(matrix.minor_submatrix(0, k)) for k in range(matrix.rows))
    return sp.Add(*((-1) ** k * matrix[0, k] * minor for k, minor in enumerate(minors)))


@lru_cache(maxsize=64)
def _pencil(matrix: Matrix) -> tuple[sp.ImmutableMatrix, list[sp.Expr], sp.Expr] | None:
    """For aA + bB with known A > 0 and B: T with T'AT = I and T'BT diagonal, the sum's diagonal, det A."""
    if not isinstance(matrix, sp.MatAdd) or len(matrix.args) != 2 or not matrix.rows.is_Integer:
        return None
    parts = [(scalar, as_numbers(inner)) for scalar, inner in map(core, matrix.args)]
    known = [(scalar, each) for scalar, each in parts if each is not None and each.is_symmetric]
    small_and_exact = matrix.rows <= MAX_INVERTED and all(each.exact for _, each in known)
    if len(known) < 2 or small_and_exact or matrix.rows > _MAX_PENCIL:
        return None
    (a, first), (b, second) = sorted(known, key=lambda part: bool(part[1].names) or not part[1].inversion)
    if first.inversion is None:
        return None
    ctx = context()
    with ctx.workdps(50):
        left, right = (ctx.matrix(each.inexact.astype(str).tolist()) for each in (first, second))
        root = ctx.inverse(ctx.cholesky(left))
        values, vectors = ctx.eigsy(root * right * root.T)
        basis, values = (
            Numbers(np.array([[Decimal(str(x)) for x in row] for row in each.tolist()]), False).explicit
            for each in (root.T * vectors, values)
        )
    floor = max(map(abs, values)) / 10**40
    diagonal = [a + b * value if abs(value) > floor else a for value in values]
    return basis, diagonal, sp.Mul(*map(to_sympy, first.inversion.pivots))
