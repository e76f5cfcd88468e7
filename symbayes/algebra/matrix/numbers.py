"""Matrices of known numbers: exact fractions, or decimals so long that the algebra adds no rounding error."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from mpmath.libmp import from_rational, round_nearest

from symbayes.algebra.entry import WORKING_BITS
from symbayes.errors import ImproperError, LimitError, ModelError

DIGITS = Context(prec=76)
_WORKING = Context(prec=40)
MAX_EXACT_SIZE = 30
MAX_PRECISE_SIZE = 250
# A large matrix is factorised in float64 if that keeps twelve digits.
_FLOAT_FROM = 64
_FLOAT_CONDITION = 1e4
_ASYMMETRY = 1e-8
_NEGLIGIBLE = Decimal("1e-60")
_DATA_ROUNDING = Decimal(2.0**-50)
_ROUGH = Context(prec=6)


def to_decimal(value: Any) -> Decimal:
    if isinstance(value, Fraction):
        return DIGITS.divide(value.numerator, value.denominator)
    return Decimal(value)


decimals = np.frompyfunc(to_decimal, 1, 1)


def to_number(expr: sp.Expr) -> Any:
    """A SymPy number as an entry of an array."""
    if expr.is_Rational:
        return expr.p if expr.q == 1 else Fraction(expr.p, expr.q)
    value = expr if expr.is_Float else expr.evalf(DIGITS.prec)
    if not (value.is_Number and value.is_finite):
        raise ModelError(f"A matrix holds finite real numbers, not {expr}.")
    ratio = sp.Rational(value)
    return DIGITS.divide(ratio.p, ratio.q)


def to_sympy(value: Any) -> sp.Expr:
    if not isinstance(value, Decimal):
        return sp.Rational(value.numerator, value.denominator)
    binary = from_rational(*value.as_integer_ratio(), WORKING_BITS, round_nearest)
    return sp.Float(binary, precision=WORKING_BITS) if value else sp.S.Zero


class Inversion(NamedTuple):
    """Of a positive definite matrix. The pivots multiply to its determinant."""

    inverse: np.ndarray
    pivots: list[Any]


class Numbers(sp.MatrixExpr):
    """Known numbers. `names` marks the cross products of those columns of the data."""

    array: np.ndarray
    exact: bool
    names: tuple[str, ...]

    def __new__(cls, array: np.ndarray, exact: bool, names: tuple[str, ...] = ()) -> Numbers:
        node = sp.Basic.__new__(cls)
        node.array, node.exact, node.names = array, exact, names
        return node

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.array, self.exact, self.names

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.array.shape, self.exact, self.names, tuple(self.array.flat)

    def __hash__(self) -> int:
        return self._quick_hash

    @cached_property
    def _quick_hash(self) -> int:
        return hash((self.array.shape, *self.array.flat[:1], *self.array.flat[-1:]))

    @cached_property
    def shape(self) -> tuple[sp.Expr, ...]:
        return tuple(map(sp.Integer, self.array.shape))

    def doit(self, **_: Any) -> Numbers:
        """SymPy calls this even to print, and would then invert and multiply entry by entry."""
        return self

    def _entry(self, i: Any, j: Any, **_: Any) -> sp.Expr:
        return self.explicit[i, j]

    def _sympystr(self, printer: Any) -> str:
        """Results are given as SymPy's own matrices, so this is for messages."""
        shown = self.array.size <= MAX_EXACT_SIZE
        return printer._print(self.explicit) if shown else f"[{self.rows} by {self.cols} numbers]"

    def _latex(self, printer: Any) -> str:
        return printer._print(self.explicit)

    @cached_property
    def explicit(self) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix(*self.array.shape, [to_sympy(value) for value in self.array.flat])

    @cached_property
    def floats(self) -> np.ndarray:
        return self.array.astype(float)

    @cached_property
    def inexact(self) -> np.ndarray:
        return decimals(self.array) if self.exact else self.array

    @cached_property
    def is_symmetric(self) -> bool:
        """To within the rounding of a computed covariance."""
        if self.rows != self.cols:
            return False
        if (self.array == self.array.T).all():
            return True
        scale = np.sqrt(np.abs(self.floats.diagonal()))
        return bool((abs(self.floats - self.floats.T) <= _ASYMMETRY * np.outer(scale, scale)).all())

    @cached_property
    def inversion(self) -> Inversion | None:
        """None unless the matrix is symmetric and positive definite."""
        if not self.is_symmetric:
            return None
        size = len(self.array)
        exact = self.exact and size <= MAX_EXACT_SIZE
        with localcontext(DIGITS):
            if np.count_nonzero(self.array) == size and (self.array.diagonal() > 0).all():
                pivots = [Fraction(each) if self.exact else each for each in self.array.diagonal()]
                return Inversion(np.diag(np.array([1 / pivot for pivot in pivots], dtype=object)), pivots)
            if size >= _FLOAT_FROM and (quick := _in_floats(self.floats)) is not None:
                return quick
            if size > MAX_PRECISE_SIZE:
                raise LimitError(
                    f"A matrix that is not well conditioned may have {MAX_PRECISE_SIZE} rows, and this "
                    f"has {size:,}. Centre and scale the columns, or drop those that nearly repeat others."
                )
            array = self.array * Fraction(1) if exact else self.inexact
            return _swept((array + array.T) / 2, exact, self.names)

    def scaled(self, factor: sp.Expr) -> Numbers:
        value = to_number(factor)
        if self.exact and not isinstance(value, Decimal):
            array, filled = self.array.copy(), self.array != 0
            array[filled] *= value  # fractions are slow, and most priors are diagonal
            return Numbers(array, True, self.names)
        with localcontext(DIGITS):
            return Numbers(self.inexact * to_decimal(value), False, self.names)

    def combined(self, other: Numbers, operation: Any) -> Numbers:
        if self.exact and other.exact:
            return Numbers(operation(self.array, other.array), True)
        with localcontext(DIGITS):
            return Numbers(operation(self.inexact, other.inexact), False)

    def transposed(self) -> Numbers:
        return Numbers(self.array.T, self.exact)

    def inverted(self) -> Numbers:
        if (inversion := self.inversion) is not None:
            exact = not any(isinstance(pivot, Decimal) for pivot in inversion.pivots)
            inverse = Numbers(inversion.inverse, exact)
            # Eliminating from the other end gives the reciprocal pivots, so the work is not done twice.
            with localcontext(DIGITS):
                pivots = [1 / pivot for pivot in inversion.pivots]
            inverse.inversion = Inversion(self.array if exact else self.inexact, pivots)
            return inverse
        square = self.transposed().combined(self, np.dot)
        if square.inversion is None:
            raise ModelError(f"The matrix {self.floats.tolist()} has no inverse.")
        return square.inverted().combined(self.transposed(), np.dot)

    def log_determinant(self) -> sp.Expr:
        """Of a positive definite matrix; NaN for any other."""
        if self.inversion is None:
            return sp.nan
        with localcontext(DIGITS):
            whole = math.prod(self.inversion.pivots)
        return to_sympy(whole.ln(_WORKING)) if isinstance(whole, Decimal) else sp.log(to_sympy(whole))


def _in_floats(matrix: np.ndarray) -> Inversion | None:
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 1e-290).all()):
        return None
    scale = np.sqrt(matrix.diagonal())
    values, vectors = np.linalg.eigh(unit := matrix / np.outer(scale, scale))
    if not values[0] * _FLOAT_CONDITION > values[-1]:
        return None
    root = vectors / np.sqrt(values) / scale[:, None]
    pivots = (np.linalg.cholesky(unit).diagonal() * scale) ** 2
    return Inversion(decimals(root @ root.T), list(decimals(pivots)))


def _lengths(diagonal: np.ndarray) -> np.ndarray:
    """Roughly. Like all else here they are decimals, whose range is wider than the floats'."""
    return np.array([_ROUGH.sqrt(abs(to_decimal(each))) for each in diagonal], dtype=object)


def _lost_in_rounding(square: Any, coefficients: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether a combination of float columns is no longer than the rounding of their entries."""
    with localcontext(_ROUGH):
        return square <= (_DATA_ROUNDING * (abs(coefficients) @ lengths)) ** 2


def _swept(array: np.ndarray, exact: bool, names: tuple[str, ...]) -> Inversion | None:
    """Gauss-Jordan elimination down the diagonal, in place."""
    diagonal, pivots = array.diagonal().copy(), []
    lengths = _lengths(diagonal if names else diagonal[:0])
    for k in range(len(array)):
        pivot, column = array[k, k], array[:, k].copy()
        singular = pivot <= (0 if exact else _NEGLIGIBLE * diagonal[k])
        if names:
            weights = np.append(column[:k], 1)
            if singular or (not exact and _lost_in_rounding(pivot, weights, lengths[: k + 1])):
                raise _collinear(names, abs(decimals(weights)) * lengths[: k + 1])
        if singular:
            return None
        pivots.append(pivot)
        row = column / pivot
        array -= np.outer(column, row)
        array[k, :] = array[:, k] = row
        array[k, k] = -1 / pivot
    return Inversion(-array, pivots)


def _collinear(names: tuple[str, ...], shares: np.ndarray) -> ImproperError:
    found = [name for name, share in zip(names, shares, strict=False) if share * 10**9 > shares.max()]
    fault = f"columns {', '.join(found)} are collinear" if found else f"column {names[len(shares) - 1]} is 0"
    return ImproperError(f"The {fault}, so the data do not determine every coefficient. Drop a column.")


@dataclass(frozen=True, eq=False)
class Gram:
    """Z'Z for the `count` rows of Z, which is all that a normal linear model needs of them."""

    products: Numbers
    names: tuple[str, ...]
    count: sp.Expr

    def __add__(self, other: Gram) -> Gram:
        return Gram(self.products.combined(other.products, np.add), self.names, self.count + other.count)

    def block(self, rows: slice, columns: slice) -> Numbers:
        names = self.names[rows] if rows == columns else ()
        return Numbers(self.products.array[rows, columns], self.products.exact, names)

    def squared_length(self, coefficients: Numbers) -> sp.Expr:
        """|Z c|^2. A fit that is exact but for the rounding of the data leaves 0."""
        image = self.products.combined(coefficients, np.dot)
        square = coefficients.transposed().combined(image, np.dot).array.item()
        lengths = _lengths(self.products.array.diagonal())
        if not self.products.exact and _lost_in_rounding(square, coefficients.inexact[:, 0], lengths):
            return sp.S.Zero
        return to_sympy(square)

    @cached_property
    def factors(self) -> tuple[Numbers, Numbers]:
        """U, upper triangular, and the diagonal D with Z'Z = U'DU, so that squares stay centred."""
        exact = self.products.exact
        with localcontext(DIGITS):
            rest = self.products.array * (Fraction(1) if exact else 1)
            upper, pivots = rest * 0, rest * 0
            for k, whole in enumerate(self.products.array.diagonal()):
                if rest[k, k] > (0 if exact else _NEGLIGIBLE * whole):
                    pivots[k, k], upper[k, k:] = rest[k, k], rest[k, k:] / rest[k, k]
                    rest[k:, k:] -= np.outer(rest[k:, k], upper[k, k:])
        return Numbers(upper, exact), Numbers(pivots, exact)


class Columns(sp.MatrixExpr):
    """Some columns of a table that is known by its `Gram`. No row of it ever enters the algebra."""

    gram: Gram
    place: slice

    def __new__(cls, gram: Gram, start: int, stop: int) -> Columns:
        node = sp.Basic.__new__(cls)
        node.gram, node.place = gram, slice(start, stop)
        return node

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.gram, self.place.start, self.place.stop

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.place.start, self.place.stop, self.gram.names, self.gram.products, self.gram.count

    @property
    def names(self) -> tuple[str, ...]:
        return self.gram.names[self.place]

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        return self.gram.count, sp.Integer(len(self.names))

    @property
    def selection(self) -> Numbers:
        """S, where these columns are Z S."""
        return Numbers(np.eye(len(self.gram.names), len(self.names), -self.place.start, dtype=object), True)

    def _sympystr(self, printer: Any) -> str:
        return f"[{', '.join(self.names)}]"

    def _latex(self, printer: Any) -> str:
        return rf"\left[{', '.join(printer._print(sp.Symbol(name)) for name in self.names)}\right]"
