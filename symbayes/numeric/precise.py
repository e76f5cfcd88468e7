"""Runs a graph at one point: exactly while the arithmetic is rational, and otherwise in multiprecision.

Every value carries an error bound, and the precision rises until the bound meets the tolerance.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import sympy as sp

from symbayes.algebra.precision import context, to_mpf
from symbayes.errors import LimitError
from symbayes.numeric.allowance import spend
from symbayes.numeric.graph import Call, Constant, Entry, Memo, Node, Reduce, Variable
from symbayes.numeric.operations import Library, Operation, spread_error
from symbayes.numeric.tables import index_range

MOST_TERMS = 200_000  # in a sum that double-double could not settle
_COST = 20  # One operation here takes as long as about this many values of an integrand in floats.
_LONGEST_FRACTION = 3000  # bits
_UNDERFLOW = -1080  # the binary exponent below which a float is 0

Value = tuple[Any, Any]  # a fraction or a multiprecision number, and its error or None


def _exact(number: Any) -> Any:
    """A Python number as a fraction, if it is finite."""
    return Fraction(number) if isinstance(number, int | float) and abs(number) < math.inf else number


@lru_cache(maxsize=4096)
def _fraction(number: sp.Number) -> Fraction:
    ratio = sp.Rational(number)
    return Fraction(ratio.p, ratio.q)


class _Scope(Memo[Value]):
    def __init__(
        self, ctx: Any, variables: Mapping[int, Any], last: bool, outer: _Scope | None = None
    ) -> None:
        super().__init__(variables, outer)
        self.ctx, self._last = ctx, last
        self._library: Library = outer._library if outer else Library(lambda op: partial(_helper, ctx, op))

    def inner(self, variables: Mapping[int, Any]) -> _Scope:
        return _Scope(self.ctx, variables, self._last, self)

    def _compute(self, node: Node) -> Value:
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, Variable):
            return _exact(self._variables[node.slot]), None
        if isinstance(node, Constant):
            if node.number.is_Rational or (node.number.is_Float and abs(node.number._mpf_[2]) < 1200):
                return _fraction(node.number), None
            value = to_mpf(self.ctx, node.number)
            return value, None if node.number.is_Number else abs(value) * self.ctx.eps
        if isinstance(node, Entry):
            return _exact(
                float(self._table(node.slot).take(*(float(self(i)[0]) for i in node.operands)))
            ), None
        assert isinstance(node, Reduce)
        first, last = map(int, index_range(*(float(self(end)[0]) for end in node.operands[:2])))
        if last - first >= MOST_TERMS:
            raise LimitError(f"This sum needs multiprecision, which is limited to {MOST_TERMS:,} terms.")
        total: Value = _exact(node.neutral), None
        for index in range(first, last + 1):
            total = self._apply(node.operation, [total, self.inner({node.slot: index})(node.operands[2])])
        return total

    def _call(self, node: Call) -> Value:
        """Only the branch that is chosen is evaluated."""
        if node.operation.name in ("select", "veto", "require"):
            test, error = self(node.operands[0])
            if not error and node.operation.name == "select":
                return self(node.operands[1 if test else 2])
            if not error and test == -math.inf:
                return self._apply(node.operation, [(test, None), (0, None)])
        return self._apply(node.operation, [self(operand) for operand in node.operands])

    def inexact(self, value: Any, error: Any) -> Value:
        if not isinstance(value, Fraction):
            return self.ctx.convert(value), error
        number = self.ctx.fdiv(value.numerator, value.denominator)
        dyadic = value.denominator.bit_count() == 1 and value.numerator.bit_length() <= self.ctx.prec
        return number, None if dyadic else abs(number) * self.ctx.eps

    def _apply(self, operation: Operation, args: list[Value]) -> Value:
        if operation.rational and all(isinstance(value, Fraction) for value, _ in args):
            undefined = operation.name == "divide" and args[1][0] == 0
            if not undefined and sum(value.denominator.bit_length() for value, _ in args) < _LONGEST_FRACTION:
                return _exact(operation.rational(*(value for value, _ in args))), None
        ctx = self.ctx
        spend(_COST)
        operands, errors = zip(*(self.inexact(*arg) for arg in args), strict=True) if args else ((), ())
        value = operation.precise(ctx, *operands)
        units = 0 if operation.ulps == 0 else (operation.ulps or 8) * abs(value)
        if operation.floor:
            units += operation.floor(self._library, value, *operands)
        try:
            error = spread_error(
                self._library, operation, value, operands, errors, units * ctx.eps if units else None
            )
        except ZeroDivisionError:
            error = ctx.inf
        if error is not None and not operation.chooses and not ctx.isfinite(value + error):
            error = self._settle_extreme(operation, value, operands, errors)
        if (
            self._last
            and error
            and error < 2.0**-200
            and abs(value - ctx.nint(value)) <= error
            and abs(value) < 2**64
        ):
            return Fraction(int(ctx.nint(value))), None  # no precision could tell a tie from a near one
        return value, error or None

    def _settle_extreme(self, operation: Operation, value: Any, operands: Any, errors: Any) -> Any:
        """The error where infinities broke the rules, from how the value moves with the operands."""
        ctx, total = self.ctx, abs(value) * self.ctx.eps if self.ctx.isfinite(value) else 0
        for k, error in enumerate(errors):
            if error and (not ctx.isfinite(error) or (operation.poles and operands[k] <= 0)):
                return ctx.inf
            for step in (-2 * error, 2 * error) if error else ():
                again = operation.precise(ctx, *operands[:k], operands[k] + step, *operands[k + 1 :])
                if again != value and not (ctx.isnan(again) and ctx.isnan(value)):
                    total += abs(again - value) if ctx.isfinite(again - value) else ctx.inf
        return total


def _helper(ctx: Any, operation: Operation, *values: Any) -> Any:
    return operation.precise(ctx, *map(ctx.convert, values))


class Precise:
    """Evaluates nodes to `bits` bits at many points that share the `fixed` variables.

    The bits are relative to the value, or to 1 if that is larger and `relative` is false.
    """

    def __init__(self, fixed: Mapping[int, Any], bits: int, relative: bool, slow: bool) -> None:
        self._bits, self._relative = bits, relative
        ladder = [bits + extra for extra in ((84, 280, 700) if slow else (84, 280, 1300, 2300))]
        self._scopes = [(size, _Scope(context(), fixed, size == ladder[-1])) for size in ladder]

    def __call__(self, node: Node, variables: Mapping[int, Any], *, for_float: bool = True) -> Any:
        ctx = context()
        for size, shared in self._scopes:
            with ctx.workprec(size):
                scope = shared.inner(variables)
                value, error = scope.inexact(*scope(node))
                scale = abs(value) if self._relative else max(1, abs(value))
                if not error or (ctx.isfinite(error) and error <= ctx.ldexp(scale, -self._bits)):
                    return value
                if for_float and abs(value) + error < ctx.ldexp(1, _UNDERFLOW):
                    return ctx.zero
        raise LimitError(
            f"The formula cancels more than {size - self._bits:,} bits at this point, or is singular there."
        )
