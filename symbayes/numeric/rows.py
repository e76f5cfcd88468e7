"""A sum over rows of data, as one SymPy node, for likelihoods that no few statistics describe."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from symbayes.algebra.precision import context
from symbayes.numeric.compiler import compile_bounded, compile_expression
from symbayes.numeric.opaque import Opaque

MAX_PRECISE_ROWS = 2048
"""Longer sums are not redone in multiprecision, which takes tens of microseconds a row."""

_TILE = 1 << 14  # Terms evaluated at a time, so that the temporaries stay in cache.
_SUM_ROUNDING = 4 * 2.0**-53


class Rows(sp.Atom):
    """Columns of numbers and their weights, equal to any other `Rows` with the same contents."""

    columns: dict[str, np.ndarray]
    weights: np.ndarray | None
    size: int
    digest: str

    def __new__(cls, columns: Mapping[str, Any], weights: Any = None) -> Rows:
        self = super().__new__(cls)
        counted = slice(None) if weights is None else np.asarray(weights) != 0
        self.columns = {name: np.array(np.asarray(columns[name])[counted]) for name in sorted(columns)}
        self.weights = None if weights is None or np.all(weights == 1) else np.asarray(weights)[counted]
        arrays = [*self.columns.values(), *([] if self.weights is None else [self.weights])]
        self.size = len(arrays[0])
        digest = hashlib.sha256(repr((list(self.columns), [array.dtype.str for array in arrays])).encode())
        for array in arrays:
            digest.update(repr(array.tolist()).encode() if array.dtype == object else array.data)
        self.digest = digest.hexdigest()
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.columns, self.weights

    def __getstate__(self) -> None:
        return None

    def _hashable_content(self) -> tuple[str]:
        return (self.digest,)

    @cached_property
    def floats(self) -> list[np.ndarray]:
        return [column.astype(float, copy=False) for column in self.columns.values()]

    def only(self, picked: np.ndarray) -> Rows:
        columns = {name: column[picked] for name, column in self.columns.items()}
        return Rows(columns, None if self.weights is None else self.weights[picked])

    def _sympystr(self, printer: Any) -> str:
        return f"<{self.size} rows {self.digest[:8]}>"

    _sympyrepr = _sympystr


class RowEntry(sp.Symbol):
    """A column's value in the current row, named like x[i]. No symbol of the user's equals it."""

    def _latex(self, printer: Any) -> str:
        return printer._print(sp.IndexedBase(self.name.removesuffix("[i]"))[sp.Symbol("i")])


class RowSum(Opaque, sp.Expr):
    """The weighted sum of `summand` over `rows`, whose columns it refers to by plain symbols of their names.

    >>> x, m = sp.symbols("x m")
    >>> total = RowSum((x - m) ** 2, Rows({"x": [1, 2, 6]}))
    >>> total, float(total.subs(m, 3)), float(total.diff(m).subs(m, 0))
    (Sum((x[i] - m)**2, (i, 1, 3)), 14.0, -18.0)
    """

    is_commutative = True
    precedence = PRECEDENCE["Mul"]

    def __new__(cls, summand: sp.Expr, rows: Rows, entries: sp.Tuple | None = None) -> sp.Expr:
        # SymPy passes `entries` when it rebuilds the node. The columns are bound already by then,
        # so a symbol substituted in under a column's name is not captured.
        summand = sp.sympify(summand, strict=True)
        if entries is None:
            entries = sp.Tuple(*(RowEntry(f"{name}[i]", real=True) for name in rows.columns))
            summand = summand.xreplace(dict(zip(map(sp.Symbol, rows.columns), entries, strict=True)))
        for delta in sp.Mul.make_args(summand):
            if isinstance(delta, sp.KroneckerDelta):
                label, entry = sorted(delta.args, key=lambda arg: arg in entries)
                if label.is_Integer and entry in entries:  # one group's rows, of which there may be none
                    picked = rows.floats[entries.index(entry)] == int(label)
                    return _group_sum(summand / delta, rows.only(picked), entries)
        if summand.free_symbols.isdisjoint(entries) or not rows.size:
            return summand * sp.sympify(rows.size if rows.weights is None else sum(rows.weights.tolist()))
        return sp.Expr.__new__(cls, summand, rows, entries)

    @property
    def summand(self) -> sp.Expr:
        return self.args[0]

    @property
    def rows(self) -> Rows:
        return self.args[1]

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return list(self.args[2])

    @property
    def free_symbols(self) -> set[sp.Basic]:  # type: ignore[override]
        return self.summand.free_symbols - set(self.bound_symbols)

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    @property
    def inputs(self) -> tuple[sp.Expr, ...]:
        return _inputs(self)

    @property
    def precise_bits(self) -> int | None:  # type: ignore[override]
        return None if self.rows.size <= MAX_PRECISE_ROWS else 53

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr:
        return RowSum(self.summand.diff(symbol), *self.args[1:])

    def _eval_is_extended_real(self) -> bool | None:
        return self.summand.is_extended_real or self._eval_is_finite()

    def _eval_is_finite(self) -> bool | None:
        return (self.is_number and bool(np.isfinite(self.evaluate_floats()[0]))) or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.summand.is_extended_nonnegative or None

    def evaluate_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        shape = np.broadcast_shapes(*map(np.shape, arrays))
        points, count = [np.broadcast_to(array, shape).ravel() for array in arrays], math.prod(shape)
        if count * self.rows.size <= _TILE or count == 1:
            totals, errors = self._at_points(points, count)
            return totals.reshape(shape), errors.reshape(shape)
        # A quadrature grid repeats a point for every value of a variable that this sum does not hold.
        order = np.lexsort(points)
        fresh = starts_of_runs([point[order] for point in points])
        distinct = self._at_points([point[order[fresh]] for point in points], int(fresh.sum()))
        results = np.empty((2, count))
        results[:, order] = distinct[:, fresh.cumsum() - 1]
        return results[0].reshape(shape), results[1].reshape(shape)

    def _at_points(self, points: list[np.ndarray], count: int) -> np.ndarray:
        """A row of sums and a row of error bounds."""
        function, rows = compile_bounded((*self.bound_symbols, *self.inputs), self.summand), self.rows
        results, step = np.empty((2, count)), max(1, _TILE // rows.size)
        for first in range(0, count, step):
            at = [
                point[first] if 1 in (step, count) else point[first : first + step, None] for point in points
            ]
            with np.errstate(all="ignore"):
                parts = np.stack([self._tile(function, part, at) for part in _tiles(rows.size)], axis=-1)
                results[:, first : first + step] = parts.sum(axis=-1).reshape(2, -1)
        return results

    def _tile(self, function: Callable[..., Any], part: slice, at: list[Any]) -> np.ndarray:
        terms, bounds = function(*(column[part] for column in self.rows.floats), *at)
        bounds = bounds + _SUM_ROUNDING * np.abs(terms)
        if self.rows.weights is not None:
            weights = self.rows.weights[part].astype(float)
            terms, bounds = terms * weights, bounds * weights
        return np.array([terms.sum(axis=-1), bounds.sum(axis=-1)])

    def evaluate_precise(self, ctx: Any, *values: Any) -> Any:
        if self.precise_bits is not None:
            return super().evaluate_precise(ctx, *values)
        # Rounding the digits up lets the many precisions that evalf tries share one evaluation.
        return ctx.convert(_precise_sum(self, 50 * (ctx.dps // 50 + 1), values))

    def _sympystr(self, printer: Any) -> str:
        weighted = self.summand if self.rows.weights is None else RowEntry("weight[i]") * self.summand
        return f"Sum({printer._print(weighted)}, (i, 1, {self.rows.size}))"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        weight = "" if self.rows.weights is None else "w_{i} "
        summand = printer.parenthesize(self.summand, PRECEDENCE["Mul"], strict=True)
        text = rf"\sum_{{i=1}}^{{{self.rows.size}}} {weight}{summand}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


def starts_of_runs(columns: list[np.ndarray]) -> np.ndarray:
    """For rows in sorted order, whether each differs from the one before."""
    return np.concatenate([[True], np.logical_or.reduce([column[1:] != column[:-1] for column in columns])])


def _tiles(size: int) -> Iterator[slice]:
    return (slice(start, start + _TILE) for start in range(0, size, _TILE))


@lru_cache(maxsize=64)
def _inputs(node: RowSum) -> tuple[sp.Expr, ...]:
    indexed = {entry for entry in node.free_symbols if isinstance(entry, sp.Indexed)}
    hidden = node.summand.xreplace({entry: sp.Dummy() for entry in indexed})
    return tuple(sp.ordered(indexed | (hidden.free_symbols & node.free_symbols)))


@lru_cache(maxsize=256)
def _precise_sum(node: RowSum, digits: int, values: tuple[Any, ...]) -> Any:
    function = compile_expression((*node.bound_symbols, *node.inputs), node.summand, digits=digits)
    ctx, rows = context(), node.rows
    weights = [1] * rows.size if rows.weights is None else rows.weights.tolist()
    table = zip(weights, *(column.tolist() for column in rows.columns.values()), strict=True)
    with ctx.workdps(digits):
        return ctx.fdot((ctx.convert(weight), ctx.convert(function(*row, *values))) for weight, *row in table)


def _group_sum(summand: sp.Expr, rows: Rows, entries: sp.Tuple) -> sp.Expr:
    """A total of counts is a whole number, and is shown as one."""
    column = dict(zip(entries, rows.columns.values(), strict=True)).get(summand)
    if column is not None and column.dtype.kind in "iu" and rows.weights is None:
        return sp.Integer(sum(column.tolist()))
    return RowSum(summand, rows, entries) if rows.size else sp.S.Zero
