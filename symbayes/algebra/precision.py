"""Private mpmath contexts, and the passage of numbers between them and SymPy."""

from __future__ import annotations

from functools import lru_cache
from threading import get_ident
from typing import Any

import mpmath
import sympy as sp


@lru_cache(maxsize=64)
def _context_of(thread: int) -> Any:
    return mpmath.MPContext()


def context() -> Any:
    """This thread's mpmath context. Set its precision only with `workprec`."""
    return _context_of(get_ident())


def to_mpf(ctx: Any, number: sp.Expr) -> Any:
    """A SymPy number at the context's precision; nan if it is not real."""
    if number.is_Float:
        return ctx.make_mpf(number._mpf_)
    if number.is_Rational:
        return ctx.fdiv(number.p, number.q)
    value = number.evalf(ctx.dps + 3)
    if value.is_Float or value.is_Rational:
        return to_mpf(ctx, value)
    return {sp.oo: ctx.inf, -sp.oo: ctx.ninf}.get(value, ctx.nan)


def to_float(value: Any, bits: int) -> sp.Expr:
    """An mpmath number as a SymPy `Float` of so many bits; nan if it is not real."""
    return sp.Float(value._mpf_, precision=bits) if hasattr(value, "_mpf_") else sp.nan


def guard_bits(ctx: Any, *values: Any) -> int:
    """The extra bits that a formula with terms like `v*log(v)` needs to keep its absolute accuracy."""
    return 24 + max([0, *(min(ctx.mag(value), 1100) for value in values if ctx.isfinite(value))])
