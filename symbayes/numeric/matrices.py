"""Matrix expressions in float64, for many values of their symbols at once."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.matrix import entrywise, nodes
from symbayes.algebra.matrix.numbers import Gram, Numbers
from symbayes.algebra.matrix.products import Matrix, as_numbers, core, terms
from symbayes.algebra.symbols import free
from symbayes.numeric.compiler import compile_expression

Arrays = Mapping[sp.Basic, Any]


def square_root(matrix: Numbers) -> np.ndarray:
    """The lower triangular L with LL' the matrix. It is found before rounding, however ill-conditioned."""
    upper, pivots = Gram(matrix, (), sp.S.Zero).factors
    return upper.floats.T * np.sqrt(pivots.floats.diagonal())


def _flipped(array: np.ndarray) -> np.ndarray:
    return array.swapaxes(-1, -2)


class Stacked:
    """Evaluates with the `given` arrays, whose leading axes broadcast; a matrix has two more."""

    def __init__(self, given: Arrays) -> None:
        self._given = given

    def scalar(self, expr: sp.Expr, *, relative: bool = True) -> Any:
        # Terms that cancel must reach the compiler together, for it to keep their digits.
        expr = expr.xreplace(
            {node: node.written_out() for node in expr.atoms(entrywise.LogDot, entrywise.LogGammas)}
        )
        parts = list(dict.fromkeys(_leaves(expr)))
        symbols = tuple(sp.Symbol(f"part{k}") for k in range(len(parts)))
        function = compile_expression(
            symbols, expr.xreplace(dict(zip(parts, symbols, strict=True))), relative=relative
        )
        return function(*map(self._leaf, parts))

    def _leaf(self, node: sp.Expr) -> Any:
        if node in self._given:
            return self._given[node]
        if isinstance(node, MatrixElement):
            return self.matrix(node.parent)[..., int(node.i), int(node.j)]
        if isinstance(node, nodes.Quadratic):
            return np.square(_flipped(self.root(node.weight)) @ self.matrix(node.args[0])).sum(axis=(-1, -2))
        arrays = [self.matrix(arg) for arg in node.args]
        if isinstance(node, nodes.Dot | nodes.Trace):
            return (arrays[0] * arrays[1]).sum(axis=(-1, -2))
        if isinstance(node, nodes.LogDet):
            return np.linalg.slogdet(arrays[0])[1]
        if isinstance(node, nodes.LeastPivot):
            return _least_eigenvalue(arrays[0])
        return (np.sum if isinstance(node, entrywise.Total) else np.min)(arrays[0], axis=(-1, -2))

    def matrix(self, matrix: Matrix) -> np.ndarray:
        if matrix in self._given:
            return self._given[matrix]
        if (known := as_numbers(matrix)) is not None:
            return known.floats
        if isinstance(matrix, sp.MatAdd | sp.MatMul):
            return sum(  # type: ignore[return-value]
                self._times(scalar, reduce(np.matmul, map(self.matrix, word)))
                for scalar, word in terms(matrix)
            )
        if isinstance(matrix, sp.Transpose | sp.Inverse):
            return (_flipped if isinstance(matrix, sp.Transpose) else np.linalg.inv)(self.matrix(matrix.arg))
        values = np.broadcast_arrays(*map(self.scalar, sp.ImmutableMatrix(matrix)))
        return np.stack(values, axis=-1).reshape(*values[0].shape, *map(int, matrix.shape))

    def root(self, matrix: Matrix) -> np.ndarray:
        """L with LL' the matrix."""
        scalar, inner = core(matrix)
        known = as_numbers(inner)
        root = np.linalg.cholesky(self.matrix(inner)) if known is None else square_root(known)
        return self._times(sp.sqrt(scalar), root)

    def _times(self, scalar: sp.Expr, array: np.ndarray) -> np.ndarray:
        return array if scalar == 1 else np.asarray(self.scalar(scalar))[..., None, None] * array


def _least_eigenvalue(array: np.ndarray) -> Any:
    """Of the correlations, which has the sign of the least pivot; 0 where the matrix is not symmetric."""
    with np.errstate(all="ignore"):
        scale = np.sqrt(array.diagonal(axis1=-1, axis2=-2))
        unit = np.nan_to_num(array / scale[..., None] / scale[..., None, :], nan=0, posinf=0, neginf=0)
    symmetric = (abs(unit - _flipped(unit)) <= 1e-8).all(axis=(-1, -2))
    return np.linalg.eigvalsh(unit)[..., 0] * symmetric


def _leaves(expr: sp.Basic) -> list[sp.Expr]:
    if isinstance(expr, nodes.MatrixScalar | MatrixElement | sp.Symbol):
        return [expr]
    return [leaf for arg in expr.args for leaf in _leaves(arg) if not leaf.is_Symbol or leaf in free(expr)]
