"""Expressions to numeric functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.numeric.opaque import Opaque


def evaluate(expr: sp.Expr) -> float:
    value = sp.S(expr).evalf(20)
    return float(value) if value.is_extended_real else float("nan")


def compile_expression(
    args: Sequence[sp.Expr], expr: sp.Expr, *, relative: bool = False, digits: int | None = None
) -> Callable[..., Any]:
    def one(*values: float) -> float:
        return evaluate(expr.subs({a: sp.Float(float(v), 50) for a, v in zip(args, values, strict=True)}))

    return lambda *values: np.vectorize(one, otypes=[float])(*values)[()]


def compile_float(args: Sequence[sp.Expr], expr: sp.Expr) -> Callable[..., Any]:
    if expr.has(Opaque):
        return compile_expression(args, expr)
    plain = sp.lambdify(args, expr, ["scipy", "numpy"])

    def run(*values: Any) -> Any:
        arrays = np.broadcast_arrays(*(np.asarray(value, float) for value in values))
        with np.errstate(all="ignore"):
            return plain(*arrays) + np.zeros(arrays[0].shape if arrays else ())

    return run


def compile_bounded(args: Sequence[sp.Expr], expr: sp.Expr) -> Callable[..., Any]:
    plain = compile_float(args, expr)
    return lambda *values: (result := plain(*values), 1e-15 * (1 + np.abs(result)))
