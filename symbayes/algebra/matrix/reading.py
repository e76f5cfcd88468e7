"""The way in for users' vectors and matrices, and the way out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.entry import as_expression, as_scalar, exact
from symbayes.algebra.matrix.entries import can_write, entries, has_sizes
from symbayes.algebra.matrix.nodes import MatrixScalar, opened
from symbayes.algebra.matrix.numbers import Numbers, decimals, to_number, to_sympy
from symbayes.algebra.matrix.products import Matrix, canonical, core, explicit, scale
from symbayes.algebra.symbols import free
from symbayes.errors import LimitError, ModelError

MAX_ENTRIES = 1_000_000


def as_matrix(value: Any, name: object, *, data: bool = False) -> Matrix:
    """A matrix expression, an array or nested lists, in canonical form. A flat sequence is a column.

    Floats are read as in any formula, unless they are `data`, which keep their binary value.
    """
    if isinstance(value, sp.MatrixExpr) and not isinstance(value, sp.MatrixBase):
        return canonical(as_expression(value))
    array = _as_array(value, name)
    if array.dtype.kind == "O":
        matrix = explicit(sp.ImmutableMatrix(*array.shape, [as_scalar(each) for each in array.flat]))
    else:
        matrix = _from_numbers(array, name, data)
    scalar, inner = core(matrix)
    if not isinstance(inner, Numbers) or not inner.rows == inner.cols > 1:
        return matrix
    corner = inner.array[0, 0]
    spherical = np.count_nonzero(inner.array) == inner.rows and (inner.array.diagonal() == corner).all()
    return scale(scalar * to_sympy(corner), sp.Identity(inner.rows)) if spherical and corner else matrix


def _as_array(value: Any, name: object) -> np.ndarray:
    if isinstance(value, sp.MatrixBase):
        value = np.array(value.tolist(), dtype=object).reshape(value.shape)
    elif isinstance(value, sp.Tuple):
        value = list(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ModelError(f"{name} has masked entries.")
    array = np.asarray(value) if hasattr(value, "__array__") else np.array(value, dtype=object)
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "biufO":
        raise ModelError(
            f"{name} is a vector or a matrix: give a MatrixSymbol, a SymPy matrix, an array or lists of "
            "equal length."
        )
    if array.size > MAX_ENTRIES:
        raise LimitError(
            f"{name} has more than {MAX_ENTRIES:,} entries. Observe a regression's X and y together."
        )
    if array.dtype == object and all(type(each) is float for each in array.flat):
        array = array.astype(float)
    return array.reshape(len(array), -1)


def _from_numbers(array: np.ndarray, name: object, data: bool) -> Numbers:
    if array.dtype.kind != "f":
        return Numbers((array + 0).astype(object), True)
    if not np.isfinite(array).all():
        raise ModelError(f"{name} holds NaN or an infinity.")
    distinct, places = np.unique(array := array.astype(float), return_inverse=True)
    simple = []
    for value in () if data else distinct:
        if not (number := exact(value)).is_Rational:
            break
        simple.append(to_number(number))
    if len(simple) < len(distinct):
        return Numbers(decimals(array), False)
    return Numbers(np.array(simple, dtype=object)[places.reshape(array.shape)], True)


def fitted(symbol: sp.MatrixSymbol, matrix: Matrix) -> Matrix:
    """A flat sequence is a column, unless the symbol is a row."""
    if symbol.rows == 1 and matrix.cols == 1 and matrix.rows != 1:
        return matrix.transposed() if isinstance(matrix, Numbers) else matrix.T
    return matrix


def sizes_from(values: Mapping[sp.Basic, sp.Basic]) -> dict[sp.Basic, sp.Basic]:
    """The values of the dimensions that the matrices among `values` fix. They must all agree."""
    matrices = {key: value for key, value in values.items() if isinstance(key, sp.MatrixSymbol)}
    sizes = {size: values[size] for size in dimensions(matrices) if size in values}
    for symbol, matrix in matrices.items():
        for size, length in zip(symbol.shape, matrix.shape, strict=True):
            if size.is_Symbol:
                sizes.setdefault(size, length)
    for symbol, matrix in matrices.items():
        wanted = tuple(size.xreplace(sizes) for size in symbol.shape)
        if wanted != matrix.shape:
            raise ModelError(
                f"{symbol} must be {wanted[0]} by {wanted[1]}, but is {matrix.rows} by {matrix.cols}."
            )
    return sizes


def dimensions(symbols: Iterable[sp.Basic]) -> frozenset[sp.Basic]:
    """The symbols in the shapes of the matrices among `symbols`."""
    shapes = (size for each in symbols if isinstance(each, sp.MatrixSymbol) for size in each.shape)
    return frozenset().union(*map(free, shapes))


class LargeInverse(sp.Inverse):
    """It waits for numbers. SymPy's own is worked out even to be printed, which for formulas never ends."""

    def doit(self, **hints: Any) -> Matrix:
        return self if self.free_symbols else sp.Inverse(self.arg).doit(**hints)


def holds_working_form(expr: sp.Basic) -> bool:
    return bool(expr.is_Matrix or expr.has(MatrixScalar, sp.MatrixExpr))


def in_plain_matrices(expr: sp.Basic, present: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """SymPy's own matrices, written out wherever no `MatrixSymbol` is left. `present` does the scalars."""

    def visit(node: sp.Basic) -> sp.Basic:
        if isinstance(node, Numbers):
            return (
                node.explicit if node.exact else sp.ImmutableMatrix(*node.shape, node.floats.ravel().tolist())
            )
        if not holds_working_form(node):
            return present(node) if isinstance(node, sp.Expr) else node
        if isinstance(node, sp.MatrixBase):
            return node.applyfunc(visit)
        args = [visit(arg) for arg in node.args]
        if isinstance(node, sp.MatMul) and not args[1].is_Matrix:
            matrices = [arg for arg in args if arg.is_Matrix]
            args = [sp.Mul(*args[: -len(matrices)]), *matrices]  # one fraction reads better than its factors
        if isinstance(node, sp.Inverse) and not node.has(sp.MatrixSymbol):
            return sp.Basic.__new__(LargeInverse, *args)
        own = isinstance(
            node, MatrixScalar | MatrixElement | sp.MatMul | sp.MatAdd | sp.Inverse | sp.Transpose
        )
        return sp.Basic.__new__(type(node), *args) if own else node.func(*args)

    if expr.is_Matrix and not isinstance(expr, Numbers | sp.MatrixBase):
        expr = (
            entries(expr) if not expr.has(sp.MatrixSymbol) and has_sizes(expr) and can_write(expr) else expr
        )
    return visit(opened(expr, symbols=False))
