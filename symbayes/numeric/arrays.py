"""Runs a graph over arrays with an error bound on every value, in float64 or in double-double.

This is the careful route. It tells a true infinity from an overflow, and allows for underflow.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.precision import context, to_mpf
from symbayes.numeric.float_forms import SMALL, TINY, UNIT
from symbayes.numeric.graph import Call, Constant, Entry, Memo, Node, Reduce, Variable
from symbayes.numeric.operations import Library, Operation, spread_error
from symbayes.numeric.tables import DataTable, index_range

BLOCK = 8192  # elements worked on at once, so that the temporaries stay in the cache
_ZERO = np.float64(0)
_LIBRARY = Library(lambda operation: operation.array)


class Value(NamedTuple):
    """high + low, to within `error`; None means exactly."""

    high: Any
    low: Any = _ZERO
    error: Any = None

    def rounded(self) -> Value:
        if self.low is _ZERO:
            return self
        return Value(self.high, _ZERO, np.abs(self.low) + self.bound)

    @property
    def bound(self) -> Any:
        return _ZERO if self.error is None else self.error

    def map(self, change: Callable[[Any], Any]) -> Value:
        return Value(*(part if part is None or part is _ZERO else change(part) for part in self))


def _merged(test: Any, yes: Value, no: Value) -> Value:
    low = _ZERO if yes.low is no.low is _ZERO else np.where(test, yes.low, no.low)
    return Value(np.where(test, yes.high, no.high), low, np.where(test, yes.bound, no.bound))


@lru_cache(maxsize=4096)
def constant_value(number: sp.Expr) -> Value:
    ctx = context()
    with ctx.workprec(160):
        exact = to_mpf(ctx, number)
        high = np.float64(exact)
        if not np.isfinite(high):
            return Value(high, _ZERO, np.float64(np.inf) if ctx.isfinite(exact) else None)
        low = np.float64(exact - high)
        rest = abs(exact - high - low)
    if not low and not rest and (not number.is_Rational or number == sp.Rational(float(high))):
        return Value(high)
    return Value(high, low, np.float64(rest) + max(2.0**-150 * abs(high), TINY))


def _all(tests: Any) -> Any:
    return reduce(np.logical_and, tests, True)


def _with_underflow(operation: Operation, value: Any, error: Any, operands: list[Any]) -> Any:
    if not (operation.ranges or operation.slow) or np.abs(value).min(initial=1.0) >= SMALL:
        return error
    ordinary = _all(np.isfinite(x) & (x != 0) for x in operands)
    return error + TINY * (ordinary & (np.abs(value) < SMALL))


def _plain_value(operation: Operation, operands: Any) -> Any:
    value = operation.array(*operands)
    return value[0] if operation.ulps is None else value


def _settle_extremes(operation: Operation, value: Any, error: Any, args: list[Value]) -> Any:
    """Errors where infinities broke the rules: 0 if the value does not move with the operands."""
    unclear = ~np.isfinite(value + error)
    if not unclear.any():
        return error
    value, error, unclear, *parts = np.broadcast_arrays(
        value, error, unclear, *(part for arg in args for part in (arg.high, arg.bound))
    )
    operands, errors = ([part[unclear] for part in parts[start::2]] for start in (0, 1))
    found, certain = value[unclear], _all(map(np.isfinite, errors))
    for k, (x, e) in enumerate(zip(operands, errors, strict=True)):
        step = np.where(e > 0, np.fmax(2 * e, np.abs(np.spacing(x))), 0)
        for moved in (x - step, x + step) if step.any() else ():
            again = _plain_value(operation, [*operands[:k], moved, *operands[k + 1 :]])
            certain = certain & ((again == found) | (np.isnan(again) & np.isnan(found)))
    pole = operation.poles and operands[-1] <= 0
    if operation.poles:  # a step away from one pole may land on another
        certain = certain & ~(pole & (errors[-1] > 0))
    if operation.ranges or operation.poles or operation.infix:
        overflow = np.isinf(found) & _all(np.isfinite(x) & (x != 0) for x in operands)
        certain = certain & (pole | ~overflow)
    error = error.copy()
    error[unclear] = np.where(certain, 4 * UNIT * np.abs(np.nan_to_num(found, posinf=0, neginf=0)), np.inf)
    return error


def _in_floats(operation: Operation, args: list[Value]) -> Value:
    args = [arg.rounded() for arg in args]
    operands = [arg.high for arg in args]
    value = operation.array(*operands)
    if operation.ulps is None:
        value, rounding = value
    else:
        rounding = operation.ulps * UNIT * np.abs(value) if operation.ulps else None
        if operation.floor:
            rounding = rounding + UNIT * operation.floor(_LIBRARY, value, *operands)
    error = spread_error(_LIBRARY, operation, value, operands, [arg.error for arg in args], rounding)
    if error is None or operation.chooses:
        return Value(value, _ZERO, error)
    error = _settle_extremes(operation, value, error, args)
    return Value(value, _ZERO, _with_underflow(operation, value, error, operands))


def _in_pairs(operation: Operation, args: list[Value]) -> Value:
    if operation.doubled is None:
        return _in_floats(operation, args)
    pairs, operands = [arg[:2] for arg in args], [arg.high for arg in args]
    if operation.ulps is None:
        (high, rounding), low = operation.doubled(*pairs), _ZERO
    else:
        high, low = operation.doubled(*pairs)
        rounding = operation.doubled_error(high, *pairs) if operation.doubled_error else None
    error = spread_error(_LIBRARY, operation, high, operands, [arg.error for arg in args], rounding)
    if rounding is None:
        return Value(high, low, error) if operation.chooses else Value(high, np.nan_to_num(low), error)
    result = Value(high, low, _with_underflow(operation, high, error, operands))
    finite = np.isfinite(low + error)
    return result if finite.all() else _merged(finite, result, _in_floats(operation, args))


class Scope(Memo[Value]):
    """Evaluates nodes in pairs of floats if `pairs`, and otherwise in single ones."""

    def __init__(self, variables: Mapping[int, Any], pairs: bool, outer: Scope | None = None) -> None:
        super().__init__(variables, outer)
        self._pairs = pairs
        self.shape: tuple[int, ...] = np.broadcast_shapes(
            outer.shape if outer else (),
            *(v.shape for v in variables.values() if not isinstance(v, DataTable)),
        )

    def inner(self, variables: Mapping[int, Any]) -> Scope:
        return Scope(variables, self._pairs, self)

    def _apply(self, operation: Operation, *args: Value) -> Value:
        return (_in_pairs if self._pairs else _in_floats)(operation, list(args))

    def _compute(self, node: Node) -> Value:
        if isinstance(node, Call):
            return self._apply(node.operation, *map(self, node.operands))
        if isinstance(node, Variable):
            return Value(self._variables[node.slot])
        if isinstance(node, Constant):
            return constant_value(node.number)
        if isinstance(node, Entry):
            return Value(self._table(node.slot).take(*(self(index).high for index in node.operands)))
        assert isinstance(node, Reduce)
        return self._reduce(node)

    def _reduce(self, node: Reduce) -> Value:
        """The index runs along a new first axis, a block at a time."""
        first, last = index_range(*(self(end).high for end in node.operands[:2]))
        neutral = total = Value(np.float64(node.neutral))
        length = int(np.max(last - first + 1, initial=0))
        stride = max(1, 4 * BLOCK // max(1, int(np.prod(self.shape))))
        for start in range(0, length, stride):
            steps = np.arange(start, min(start + stride, length)).reshape(-1, *[1] * len(self.shape))
            inner = self.inner({node.slot: np.minimum(first + steps, np.maximum(first, last))})
            terms, wanted = inner(node.operands[2]), first + steps <= last
            if not wanted.all():
                terms = _merged(wanted, terms, neutral)
            shape = np.broadcast_shapes(wanted.shape, *map(np.shape, terms))
            block = self._fold(node.operation, terms.map(partial(np.broadcast_to, shape=shape)))
            total = self._apply(node.operation, total, block) if start else block
        return total

    def _fold(self, operation: Operation, terms: Value) -> Value:
        size = len(terms.high)
        if size == 1:
            return terms.map(lambda part: part[0])
        half = size // 2
        pairs = self._apply(operation, terms.map(lambda p: p[:half]), terms.map(lambda p: p[half : 2 * half]))
        total = self._fold(operation, pairs)
        return self._apply(operation, total, terms.map(lambda part: part[-1])) if size % 2 else total
