"""Derivatives of real expressions."""

from functools import lru_cache

import sympy as sp

from symbayes.algebra.substitution import make_sum
from symbayes.algebra.symbols import free


@lru_cache(maxsize=8_192)
def derivative(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The derivative wherever it exists, taking every symbol as real. Jumps add no delta functions."""
    if symbol not in free(expr):
        return sp.S.Zero
    if expr == symbol:
        return sp.S.One
    args = expr.args
    if expr.is_Add:
        return sp.Add(*(derivative(arg, symbol) for arg in args))
    if expr.is_Mul:
        return sp.Add(
            *(sp.Mul(*args[:k], derivative(arg, symbol), *args[k + 1 :]) for k, arg in enumerate(args))
        )
    if expr.is_Pow:
        base, power = args
        slope = power * base ** (power - 1) * derivative(base, symbol)
        return slope + expr * sp.log(base) * derivative(power, symbol) if symbol in free(power) else slope
    if type(expr) is sp.Sum:
        return make_sum(derivative(expr.function, symbol), *expr.limits)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((derivative(value, symbol), event) for value, event in args))
    if isinstance(expr, sp.Abs):
        return sp.sign(args[0]) * derivative(args[0], symbol)
    if isinstance(expr, sp.sign | sp.Heaviside | sp.floor | sp.ceiling | sp.KroneckerDelta):
        return sp.S.Zero
    if isinstance(expr, sp.Function | sp.Max | sp.Min):
        slopes = [(k, derivative(arg, symbol)) for k, arg in enumerate(args, start=1)]
        try:
            return sp.Add(*(expr.fdiff(k) * slope for k, slope in slopes if slope != 0))
        except sp.core.function.ArgumentIndexError:
            pass  # SymPy then leaves an unevaluated derivative
    return expr.diff(symbol)
