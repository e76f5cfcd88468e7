"""Expressions to numeric functions that meet a tolerance.

Each element is computed in float64 with an error bound. Those that miss the tolerance are redone in
double-double, and any still unsettled in multiprecision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symbayes.algebra.precision import context, to_mpf
from symbayes.errors import DataError, LimitError, ModelError
from symbayes.numeric.arrays import BLOCK, Scope
from symbayes.numeric.float_forms import TINY
from symbayes.numeric.generation import generate
from symbayes.numeric.graph import Call, Entry, Node, Reduce
from symbayes.numeric.lowering import Lowering, Table
from symbayes.numeric.precise import Precise
from symbayes.numeric.tables import DataTable, real_array

TOLERANCE = 1e-12
MOST_DIGITS = 2000
_ACCEPTED = 0.99 * TOLERANCE  # leaves room for the last rounding
_FLOAT_BITS = 56
_FEW = 6  # so few elements are quicker in multiprecision than in double-double
_MOST_HELD = 4_000_000  # values, since the careful route keeps those of every node
_NOTHING: frozenset[int] = frozenset()

Tables = tuple[tuple[sp.Basic, Table], ...]


def _as_array(value: Any) -> Any:
    return value if isinstance(value, DataTable) else real_array(value).astype(float, copy=False)[()]


def _as_exact(value: Any) -> Any:
    """A scalar argument for the multiprecision route, with nothing rounded away."""
    if isinstance(value, int | float | Fraction | DataTable):
        return value
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, sp.Rational):
        return Fraction(value.p, value.q)
    if hasattr(value, "_mpf_") and not isinstance(value, sp.NumberSymbol):
        return context().make_mpf(value._mpf_)
    if isinstance(value, sp.Expr) and value.is_number:
        with context().workprec(4 * MOST_DIGITS):
            return to_mpf(context(), value)
    return float(_as_array(value))


class _Points:
    """The arguments of one call: those that are scalars, and the rest broadcast and flattened."""

    def __init__(self, values: Sequence[Any]) -> None:
        arrays = dict(enumerate(map(_as_array, values)))
        self.fixed = {k: array for k, array in arrays.items() if not isinstance(array, np.ndarray)}
        varying = {k: array for k, array in arrays.items() if k not in self.fixed}
        shapes = {array.shape for array in varying.values()}
        try:
            self.shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            raise DataError(f"Arguments of shapes {sorted(shapes)} do not broadcast together.") from None
        self.columns = {
            k: (array if array.shape == self.shape else np.broadcast_to(array, self.shape)).reshape(-1)
            for k, array in varying.items()
        }
        self.size = math.prod(self.shape)
        self.varying = frozenset(varying)

    def blocks(self, chosen: Any = None, length: int = BLOCK) -> Iterator[tuple[Any, dict[int, np.ndarray]]]:
        for start in range(0, self.size if chosen is None else chosen.size, length):
            place = slice(start, start + length) if chosen is None else chosen[start : start + length]
            yield place, {k: column[place] for k, column in self.columns.items()}


class Program:
    """One expression, compiled on demand for each pattern of scalar and array arguments."""

    def __init__(self, args: tuple[sp.Basic, ...], expr: sp.Basic, tables: Tables) -> None:
        self.args, self.expr, self.tables = args, expr, tables
        self.root = lru_cache(maxsize=16)(self._lower)
        self._code = lru_cache(maxsize=32)(self._generate)
        nodes = list(self.root(_NOTHING).walk())
        operations = {node.operation for node in nodes if isinstance(node, Call)}
        self.slow = any(operation.slow for operation in operations)
        self.opaque = [operation.opaque for operation in operations if operation.opaque is not None]
        self._careful_block = max(16, min(BLOCK, _MOST_HELD // len(nodes)))
        self.loops = any(isinstance(node, Reduce | Entry) for node in nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return program, (self.args, self.expr, self.tables)

    def _lower(self, varying: frozenset[int]) -> Node:
        return Lowering(self.args, varying, dict(self.tables))(self.expr)

    def _generate(self, varying: frozenset[int] | None, bounded: bool) -> Callable[..., Any]:
        scopes = Scope({}, pairs=False), Scope({}, pairs=True)

        def constant(node: Node) -> tuple[float, float]:
            with np.errstate(all="ignore"):
                for scope in scopes:
                    value = scope(node).rounded()
                    if value.bound <= TOLERANCE / 100 * max(1, abs(value.high)):
                        break
            return float(value.high), float(value.bound)

        return generate(self.root(varying or _NOTHING), len(self.args), varying, constant, bounded=bounded)

    @cached_property
    def scalar_code(self) -> Callable[..., Any]:
        return (lambda *values: None) if self.loops else self._code(None, True)

    def points(self, values: Sequence[Any]) -> _Points:
        if len(values) != len(self.args):
            raise TypeError(f"Expected {len(self.args)} arguments {self.args}, but got {len(values)}.")
        return _Points(values)

    def quick(self, points: _Points) -> Iterator[tuple[Any, Any, Any]]:
        """Block by block: the place, the float64 values, and bounds that are nan where they are in doubt."""
        if self.loops:
            yield from self.careful(points, None, pairs=False)
            return
        flags: list[str] = []
        watched = np.errstate(over="call", under="call", call=lambda kind, flag: flags.append(kind))
        block = watched(self._code(points.varying, True))(*points.fixed.values())
        always = len(flags)
        for place, columns in points.blocks():
            del flags[always:]
            values, errors = watched(block)(*columns.values())
            yield place, values, np.nan if flags else errors

    def careful(self, points: _Points, chosen: Any, *, pairs: bool) -> Iterator[tuple[Any, Any, Any]]:
        shared, root = Scope(points.fixed, pairs), self.root(points.varying)
        for place, columns in points.blocks(chosen, self._careful_block):
            value = shared.inner(columns)(root).rounded()
            yield place, value.high, value.bound

    def bounded(self, *values: Any) -> tuple[Any, Any]:
        points = self.points(values)
        results, errors = np.empty((2, points.size))
        with np.errstate(all="ignore"):
            for place, value, error in self.quick(points):
                results[place], errors[place] = value, error
            if not (certain := np.isfinite(errors)).all():
                for place, value, error in self.careful(points, np.flatnonzero(~certain), pairs=False):
                    results[place], errors[place] = value, error
        return results.reshape(points.shape)[()], errors.reshape(points.shape)[()]

    def unguarded(self, *values: Any) -> Any:
        if self.loops:
            return self.bounded(*values)[0]
        points = self.points(values)
        results = np.empty(points.size)
        with np.errstate(all="ignore"):
            block = self._code(points.varying, False)(*points.fixed.values())
            for place, columns in points.blocks():
                results[place] = block(*columns.values())
            if (undefined := np.isnan(results)).any():  # perhaps only 0*log(0)
                for place, redone, _ in self.careful(points, np.flatnonzero(undefined), pairs=False):
                    results[place] = redone
        return results.reshape(points.shape)[()]


@lru_cache(maxsize=512)
def program(args: tuple[sp.Basic, ...], expr: sp.Basic, tables: Tables = ()) -> Program:
    return Program(args, expr, tables)


class Compiled:
    """A function of numbers and arrays that is right to the tolerance, or to `digits` digits."""

    def __init__(self, source: Program, relative: bool, digits: int | None) -> None:
        if digits is not None:
            _check_digits(source, digits)
        self._program, self._relative, self._digits = source, relative, digits
        self._least_error = 0.0 if relative else _ACCEPTED

    def __call__(self, *values: Any) -> Any:
        if self._digits is not None:
            return self._to_digits(values)
        try:
            value, error = self._program.scalar_code(*values)
        except (ArithmeticError, ValueError, TypeError):  # as when the code declines, by giving None
            value = error = math.nan
        if error < _ACCEPTED * abs(value) or (error <= self._least_error and value == value):
            return float(value)
        return self._general(values)

    def _general(self, values: Sequence[Any]) -> Any:
        source = self._program
        points = source.points(values)
        exact = {k: _as_exact(values[k]) for k in points.fixed}
        rounded = any(
            exact[k] != float(value) == value for k, value in points.fixed.items() if isinstance(value, float)
        )
        if not points.varying and not source.opaque and (rounded or not source.loops):
            return float(self._precise(exact)(source.root(_NOTHING), {}))
        results = self._tabulated(points, values)
        if results is None:
            results = self._in_tiers(points, exact)
        return results.reshape(points.shape) if points.varying else float(results[0])

    def _tabulated(self, points: _Points, values: Sequence[Any]) -> np.ndarray | None:
        """Where the one array holds many counts from a short range, each is worked out once."""
        if len(points.columns) != 1 or points.size < BLOCK:
            return None
        ((slot, column),) = points.columns.items()
        if (column[:64] % 1 != 0).any() or not (high := column.max()) - (
            low := column.min()
        ) < points.size / 4:
            return None
        whole = column.astype(np.int64) if max(high, -low) < 2**53 else None
        if whole is None or (whole != column).any():
            return None
        whole -= int(low)
        present = np.flatnonzero(np.bincount(whole))
        table = np.empty(present[-1] + 1)
        table[present] = self._general([*values[:slot], low + present, *values[slot + 1 :]])
        return table.take(whole)

    def _in_tiers(self, points: _Points, exact: Mapping[int, Any]) -> np.ndarray:
        source, results = self._program, np.empty(points.size)

        def keep(blocks: Iterator[tuple[Any, Any, Any]]) -> tuple[np.ndarray, np.ndarray]:
            """Stores the values. Returns the places of those in doubt, and of those known to be rough."""
            doubtful, rough = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
            for place, values, errors in blocks:
                results[place] = values
                shares = errors / np.maximum(np.abs(values), max(self._least_error, 16 * TINY) / _ACCEPTED)
                if not shares.max() <= _ACCEPTED:
                    places = np.arange(*place.indices(points.size)) if isinstance(place, slice) else place
                    missed = np.broadcast_to(~(shares <= _ACCEPTED) & (errors != 0), places.shape)
                    doubtful.append(places[missed & ~np.isfinite(errors)])
                    rough.append(places[missed & np.isfinite(errors)])
            return np.concatenate(doubtful), np.concatenate(rough)

        with np.errstate(all="ignore"):
            doubtful, left = keep(source.quick(points))
            left = np.concatenate([left, *keep(source.careful(points, doubtful, pairs=False))])
            if left.size > _FEW or source.loops:
                left = np.concatenate(keep(source.careful(points, left, pairs=True)))
        precise, root = self._precise(exact), source.root(points.varying)
        for place in left:
            results[place] = float(
                precise(root, {k: float(column[place]) for k, column in points.columns.items()})
            )
        return results

    def _precise(self, fixed: Mapping[int, Any]) -> Precise:
        bits = _FLOAT_BITS if self._digits is None else math.ceil(3.33 * self._digits) + 4
        return Precise(fixed, bits, self._relative or self._digits is not None, self._program.slow)

    def _to_digits(self, values: Sequence[Any]) -> Any:
        points = self._program.points(values)
        precise = self._precise({k: _as_exact(values[k]) for k in points.fixed})
        columns = {k: np.broadcast_to(np.asarray(values[k], object), points.shape) for k in points.varying}
        results = np.empty(points.shape, object)
        for place in np.ndindex(points.shape):
            point = {k: _as_exact(column[place]) for k, column in columns.items()}
            value = precise(self._program.root(points.varying), point, for_float=False)
            results[place] = mpmath.mp.make_mpf(value._mpf_)
        return results[()]


def _check_digits(source: Program, digits: int) -> None:
    if not isinstance(digits, int | np.integer) or digits < 1:
        raise ModelError(f"digits must be a positive whole number, not {digits!r}.")
    if digits > MOST_DIGITS:
        raise LimitError(f"digits may be at most {MOST_DIGITS:,}.")
    for node in source.opaque:
        if node.precise_bits and 3.32 * digits > node.precise_bits:
            most = int(node.precise_bits / 3.32)
            raise LimitError(f"The formula's {type(node).__name__} can be evaluated to only {most} digits.")


def _program(args: Sequence[sp.Basic], expr: Any) -> Program:
    return program(tuple(args), sp.sympify(expr, strict=True))


def compile_expression(
    args: Sequence[sp.Basic], expr: sp.Basic, *, relative: bool = False, digits: int | None = None
) -> Callable[..., Any]:
    """A broadcasting function within 1e-12 * max(1, |true|), or within 1e-12 * |true| if `relative`.

    An argument is a symbol, or any part of `expr` that is to be an input. Scalars give a Python float.
    """
    return Compiled(_program(args, expr), relative, digits)


def compile_float(args: Sequence[sp.Basic], expr: sp.Basic) -> Callable[..., Any]:
    """The same steps in plain float64: no guard, and no warning of nan or infinity."""
    return _program(args, expr).unguarded


def compile_bounded(args: Sequence[sp.Basic], expr: sp.Basic) -> Callable[..., Any]:
    """A function giving float64 values and bounds on their absolute errors."""
    return _program(args, expr).bounded


def evaluate(expr: sp.Basic) -> float:
    """An expression with no free symbols as a float, to a relative 1e-12; nan if it is not real."""
    if expr.is_Number:
        return float(expr)
    return Compiled(_program((), expr), True, None)._general(())
