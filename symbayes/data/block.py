"""A run of rows in memory: evaluating expressions on it, exactly or in floats, and checking it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_datum
from symbayes.algebra.substitution import substitute
from symbayes.data.columns import as_integers, is_symbolic, is_whole
from symbayes.data.statistic import Check
from symbayes.data.sums import SHORT
from symbayes.data.table import WEIGHTS
from symbayes.errors import DataError
from symbayes.numeric.compiler import compile_float


@dataclass(frozen=True)
class Polynomial:
    """Terms with integer coefficients over one denominator. A term lists a column once for each power."""

    terms: tuple[tuple[int, tuple[str, ...]], ...]
    denominator: int


@lru_cache(maxsize=1024)
def names_in(expr: sp.Expr) -> tuple[str, ...]:
    return tuple(sorted(str(symbol) for symbol in expr.free_symbols))


@lru_cache(maxsize=1024)
def as_polynomial(expr: sp.Expr) -> Polynomial | None:
    """None unless `expr` is a polynomial with rational coefficients."""
    symbols = sorted(expr.free_symbols, key=str)
    if not expr.is_polynomial(*symbols):
        return None
    terms = sp.Poly(expr, *symbols).terms() if symbols else [((), expr)]
    if not all(coefficient.is_Rational for _, coefficient in terms):
        return None
    denominator = math.lcm(*(coefficient.q for _, coefficient in terms))

    def factors(powers: Sequence[int]) -> tuple[str, ...]:
        return tuple(str(symbol) for symbol, power in zip(symbols, powers, strict=True) for _ in range(power))

    return Polynomial(tuple((int(c * denominator), factors(powers)) for powers, c in terms), denominator)


@lru_cache(maxsize=4096, typed=True)
def value_at(expr: sp.Expr, names: tuple[str, ...], *row: Any) -> sp.Expr:
    """`expr` at one row. The entries are separate arguments so that the cache tells 1 from 1.0."""
    symbols = map(sp.Symbol, names)
    return substitute(expr, {s: as_datum(v) for s, v in zip(symbols, row, strict=True)})


@dataclass
class Block:
    """`positions` are the rows' places in the user's data."""

    columns: dict[str, np.ndarray]
    positions: range | np.ndarray
    _floats: dict[sp.Expr, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, keep: np.ndarray) -> Block:
        if keep.all():
            return self
        columns = {name: column[keep] for name, column in self.columns.items()}
        return Block(columns, np.asarray(self.positions)[keep])

    def is_exact(self, names: Iterable[str]) -> bool:
        return all(self.columns[name].dtype.kind != "f" for name in names)

    def is_symbolic(self, names: Iterable[str]) -> bool:
        return any(is_symbolic(self.columns[name]) for name in names)

    def rows(self, names: Sequence[str]) -> list[tuple[Any, ...]]:
        return list(zip(*(self.columns[name].tolist() for name in names), strict=True)) or [()] * len(self)

    def floats(self, expr: sp.Expr) -> np.ndarray:
        if expr not in self._floats:
            if expr.is_Symbol:
                self._floats[expr] = self._float_column(expr.name)
            else:
                columns = tuple(map(sp.Symbol, names_in(expr)))
                values = compile_float(columns, expr)(*map(self.floats, columns))
                self._floats[expr] = values if np.ndim(values) else np.full(len(self), values, dtype=float)
        return self._floats[expr]

    def numerators(self, polynomial: Polynomial) -> np.ndarray:
        """The polynomial times its denominator, exactly: in int64 where that cannot overflow."""
        columns = {name: self.columns[name] for _, names in polynomial.terms for name in names}
        dtype = np.int64 if len(self) > SHORT and _fits_int64(polynomial, columns) else object
        columns = {name: column.astype(dtype, copy=False) for name, column in columns.items()}
        total: Any = None
        for coefficient, names in polynomial.terms:
            term: Any = None if coefficient == 1 and names else coefficient
            for name in names:
                term = columns[name] if term is None else term * columns[name]
            total = term if total is None else total + term
        return total if columns else np.full(len(self), total, dtype=dtype)

    def validate(self, check: Check) -> None:
        """Refuse the first row that breaks the rule. A float column shown to be whole becomes exact."""
        holds = self._holds(check)
        if not holds.all():
            raise self.error(
                int(np.argmin(holds)), names_in(check.expr), f"which breaks the rule that {check.text}"
            )
        if check.implies_integer and check.expr.is_Symbol:
            self.make_exact(check.expr.name)

    def make_exact(self, name: str) -> None:
        if not self.is_exact([name]):
            self.columns[name] = as_integers(self.columns[name])

    def error(self, index: int, names: Iterable[str], problem: str) -> DataError:
        shown = [name for name in names if name != WEIGHTS] or list(self.columns)
        values = ", ".join(f"{name} = {self.columns[name][index]}" for name in shown)
        return DataError(
            f"Row {self.positions[index]} has {values}, {problem}. Correct that row, or change the model."
        )

    def _float_column(self, name: str) -> np.ndarray:
        try:
            return self.columns[name].astype(float, copy=False)
        except OverflowError:
            raise DataError(f"The data for {name} are too large for floats. Rescale them.") from None

    def _holds(self, check: Check) -> np.ndarray:
        names = names_in(check.expr)
        if self.is_symbolic(names):
            return np.array(
                [not check.fails_at(value_at(check.expr, names, *row)) for row in self.rows(names)]
            )
        polynomial = as_polynomial(check.expr) if self.is_exact(names) else None
        if polynomial is None:
            values, unit = self.floats(check.expr), 1
        else:
            values, unit = self.numerators(polynomial), polynomial.denominator
        if check.kind == "nonnegative":
            return values >= 0
        if check.kind == "positive":
            return values > 0
        if check.kind == "integer":
            return is_whole(values) if polynomial is None else values % unit == 0
        if not all(member.is_number for member in check.values):
            return np.ones(len(self), dtype=bool)
        if polynomial is None:
            return np.isin(values, [float(member) for member in check.values])
        members: list[Any] = [Fraction(m.p * unit, m.q) for m in check.values if m.is_Rational]
        return np.isin(values, [int(m) if m.denominator == 1 else m for m in members])


def _fits_int64(polynomial: Polynomial, columns: dict[str, np.ndarray]) -> bool:
    if any(column.dtype == object for column in columns.values()):
        return False
    sizes = {name: max(-int(column.min()), int(column.max()), 1) for name, column in columns.items()}
    bound = sum(abs(c) * math.prod(sizes[name] for name in names) for c, names in polynomial.terms)
    return max(bound, polynomial.denominator) < 2**63
