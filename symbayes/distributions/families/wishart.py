"""The Wishart and inverse Wishart families, for precision and covariance matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.entries import entry, sized_entries
from symbayes.algebra.matrix.nodes import LogDet, LogMultiGamma, Trace
from symbayes.algebra.matrix.products import Matrix, inverse, scale
from symbayes.distributions.families.gamma import Gamma, InverseGamma
from symbayes.distributions.matrix.family import MatrixFamily
from symbayes.integration.family import POSITIVE, SciPyForm
from symbayes.integration.laws import Law, Member
from symbayes.integration.matrix.kernel import MatrixKernel
from symbayes.integration.matrix.laws import COVARIANCE, MatrixFit, Moment


def _log_mass(df: Expr, rate: Matrix) -> Expr:
    """Of det(V)^((df - d - 1)/2) exp(-tr(rate V)/2)."""
    size = sp.S(rate.rows)
    return LogMultiGamma.of(df / 2, size) + df * size / 2 * sp.log(2) - df / 2 * LogDet.of(rate)


def _mean_log_determinant(df: Expr, rate: Matrix) -> Expr:
    k = sp.Symbol("k", integer=True)
    size, digamma = sp.S(rate.rows), sp.polygamma(0, (df - k) / 2, evaluate=False)
    total = sp.Sum(digamma, (k, 0, size - 1))
    if size.is_Integer:
        total = sp.Add(*(sp.polygamma(0, (df - j) / 2, evaluate=False) for j in range(size)))
    return total + size * sp.log(2) - LogDet.of(rate)


def _enough_freedom(df: Expr, scale_matrix: Matrix) -> list[Condition]:
    return [Condition(df - scale_matrix.rows + 1)]


def _variances(scale_matrix: Matrix, formula: Callable[[Expr, Expr], Expr]) -> Matrix:
    """Each entry's variance, from its square and from the product of its two diagonal entries."""
    s = sized_entries(scale_matrix)
    return sp.ImmutableMatrix(*s.shape, lambda i, j: formula(s[i, j] ** 2, s[i, i] * s[j, j]))


def _bartlett(rng: np.random.Generator, count: int, df: Any, size: int) -> Any:
    """A with AA' a Wishart matrix of unit scale."""
    factor = np.tril(rng.standard_normal((count, size, size)), -1)
    freedom = np.reshape(df, (-1, 1)) - np.arange(size)
    factor[:, range(size), range(size)] = np.sqrt(rng.chisquare(freedom, (count, size)))
    return factor


class Wishart(MatrixFamily):
    """In proportion to det(V)^((df - d - 1)/2) exp(-tr(scale_matrix^-1 V)/2), for a d-by-d V > 0.

    >>> sb.Wishart("V", df=3, scale_matrix=[[2, 1], [1, 1]]).mean().tolist()
    [[6, 3], [3, 3]]
    """

    keywords = {"df": POSITIVE, "scale_matrix": COVARIANCE}
    kind = "definite"
    method = "write each quadratic form as a trace"
    ordering = staticmethod(_enough_freedom)

    @staticmethod
    def log_formula(x: Matrix, df: Expr, scale_matrix: Matrix) -> Expr:
        rate = inverse(scale_matrix)
        return (df - x.rows - 1) / 2 * LogDet.of(x) - Trace.of(x, rate) / 2 - _log_mass(df, rate)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (found := kernel.traces()) is None or found.direct is None or found.inverse is not None:
            return None
        df, rate = 2 * found.power + kernel.size + 1, found.direct
        return MatrixFit({"df": df, "scale_matrix": inverse(rate)}, _log_mass(df, rate))

    @staticmethod
    def entry_law(symbol: Expr, k: int, df: Expr, scale_matrix: Matrix) -> Law:
        return Member(symbol, Gamma, (df / 2, 1 / entry(scale_matrix, k, k) / 2))

    @staticmethod
    def first_moment(df: Expr, scale_matrix: Matrix) -> Moment:
        return Moment(scale(df, scale_matrix))

    @staticmethod
    def peak(df: Expr, scale_matrix: Matrix) -> Moment:
        excess = df - scale_matrix.rows - 1
        return Moment(scale(excess, scale_matrix), [Condition(excess, strict=False)])

    @staticmethod
    def spread(df: Expr, scale_matrix: Matrix) -> Moment:
        return Moment(_variances(scale_matrix, lambda square, diagonal: df * (square + diagonal)))

    @staticmethod
    def mean_log(df: Expr, scale_matrix: Matrix) -> Expr:
        size, rate = scale_matrix.rows, inverse(scale_matrix)
        return (df - size - 1) / 2 * _mean_log_determinant(df, rate) - df * size / 2 - _log_mass(df, rate)

    @staticmethod
    def draw(rng: np.random.Generator, count: int, df: Any, scale_matrix: Any) -> Any:
        root = scale_matrix @ _bartlett(rng, count, df, scale_matrix.shape[-1])
        return root @ root.swapaxes(-1, -2)

    @staticmethod
    def scipy(df: Expr, scale_matrix: Matrix) -> SciPyForm:
        return "wishart", {"df": df, "scale": scale_matrix}


class InverseWishart(MatrixFamily):
    """In proportion to det(V)^(-(df + d + 1)/2) exp(-tr(scale_matrix V^-1)/2), for a d-by-d V > 0.

    >>> sb.InverseWishart("V", df=5, scale_matrix=[[4, 2], [2, 2]]).mean().tolist()
    [[2, 1], [1, 1]]
    """

    keywords = {"df": POSITIVE, "scale_matrix": COVARIANCE}
    kind = "definite"
    method = Wishart.method
    ordering = staticmethod(_enough_freedom)

    @staticmethod
    def log_formula(x: Matrix, df: Expr, scale_matrix: Matrix) -> Expr:
        traced = Trace.of(inverse(x), scale_matrix)
        return -(df + x.rows + 1) / 2 * LogDet.of(x) - traced / 2 - _log_mass(df, scale_matrix)

    @staticmethod
    def fit_matrix(kernel: MatrixKernel) -> MatrixFit | None:
        if (found := kernel.traces()) is None or found.inverse is None or found.direct is not None:
            return None
        df, rate = -2 * found.power - kernel.size - 1, found.inverse
        return MatrixFit({"df": df, "scale_matrix": rate}, _log_mass(df, rate))

    @staticmethod
    def entry_law(symbol: Expr, k: int, df: Expr, scale_matrix: Matrix) -> Law:
        return Member(symbol, InverseGamma, ((df - scale_matrix.rows + 1) / 2, entry(scale_matrix, k, k) / 2))

    @staticmethod
    def first_moment(df: Expr, scale_matrix: Matrix) -> Moment:
        excess = df - scale_matrix.rows - 1
        return Moment(scale(1 / (excess or sp.S.One), scale_matrix), [Condition(excess)])

    @staticmethod
    def peak(df: Expr, scale_matrix: Matrix) -> Moment:
        return Moment(scale(1 / (df + scale_matrix.rows + 1), scale_matrix))

    @staticmethod
    def spread(df: Expr, scale_matrix: Matrix) -> Moment:
        k = df - scale_matrix.rows
        divisor = k * (k - 1) ** 2 * (k - 3)
        value = _variances(scale_matrix, lambda square, both: ((k + 1) * square + (k - 1) * both) / divisor)
        return Moment(value, [Condition(k - 3)])

    @staticmethod
    def mean_log(df: Expr, scale_matrix: Matrix) -> Expr:
        size, logged = scale_matrix.rows, _mean_log_determinant(df, scale_matrix)
        return (df + size + 1) / 2 * logged - df * size / 2 - _log_mass(df, scale_matrix)

    @staticmethod
    def draw(rng: np.random.Generator, count: int, df: Any, scale_matrix: Any) -> Any:
        factor = _bartlett(rng, count, df, scale_matrix.shape[-1])
        root = np.linalg.solve(factor, np.broadcast_to(scale_matrix.swapaxes(-1, -2), factor.shape))
        return root.swapaxes(-1, -2) @ root

    @staticmethod
    def scipy(df: Expr, scale_matrix: Matrix) -> SciPyForm:
        return "invwishart", {"df": df, "scale": scale_matrix}
