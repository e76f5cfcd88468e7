"""How functions from outside the table of operations reach it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from sympy.functions.special.beta_functions import betainc, betainc_regularized

from symbayes.algebra import special
from symbayes.algebra.precision import to_float, to_mpf
from symbayes.algebra.special import Exp, LogGamma
from symbayes.algebra.special_base import Special
from symbayes.algebra.statistics import Mean, Spread
from symbayes.algebra.substitution import make_sum
from symbayes.errors import NoClosedFormError
from symbayes.numeric.operations import OPERATIONS, Operation, rough

# Functions whose logs stay in range where they do not.
VAST = (sp.exp, Exp, sp.gamma, sp.factorial, sp.beta, sp.binomial, sp.besselk, sp.besseli, sp.Product,
        sp.lowergamma, sp.uppergamma, sp.erfc, sp.cosh)  # fmt: skip


class GammaSign(sp.Function):
    """The sign of Gamma(a), taken as 1 at the poles."""


class PoleGap(sp.Function):
    """0 exactly at the poles of Gamma(a)."""


class IsZero(sp.Function):
    """1 at 0, and 0 elsewhere."""


class Select(sp.Function):
    """`Select(test, a, b)`: a where the test is 1, else b. Unlike `Piecewise`, it rewrites nothing."""


class Required(sp.Function):
    """`Required(indicators, value)`: the value, or nan where that sum of log indicators is not 0."""


def _mean(value: sp.Expr, weight: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
    total = make_sum(weight, *limits)
    return make_sum(weight * value, *limits) / (total + IsZero(total))


def _spread(*args: sp.Expr) -> sp.Expr:
    value, weight, *limits = args
    return make_sum(weight * (value - Mean(*args)) ** 2, *limits)


_NAMES = MappingProxyType(
    {
        **{kind: kind.__name__ for kind in (sp.sin, sp.cos, sp.tan, sp.asin, sp.acos, sp.atan, sp.sinh)},
        **{kind: kind.__name__ for kind in (sp.cosh, sp.tanh, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc)},
        **{kind: kind.__name__ for kind in (sp.erfinv, sp.sign, sp.floor, sp.polygamma)},
        sp.Abs: "absolute",
        sp.loggamma: "log_gamma",
        GammaSign: "gamma_sign",
        PoleGap: "pole_gap",
        IsZero: "is_zero",
        Select: "select",
        Required: "require",
        special.LogIndicator: "log_step",
    }
)


def _incomplete_beta(a: sp.Expr, b: sp.Expr, lower: sp.Expr, upper: sp.Expr) -> sp.Expr:
    return Exp(special.LogBetaCdf(a, b, upper)) - Exp(special.LogBetaCdf(a, b, lower))


def _log_gamma(a: sp.Expr) -> sp.Expr:
    return LogGamma(a, evaluate=False)


_REWRITES: MappingProxyType[type, Callable[..., Any]] = MappingProxyType(
    {
        special.LogBeta: lambda a, b: _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b),
        Mean: _mean,
        Spread: _spread,
        sp.factorial: lambda n: sp.gamma(n + 1, evaluate=False),
        sp.ceiling: lambda x: -sp.floor(-x, evaluate=False),
        sp.frac: lambda x: x - sp.floor(x),
        sp.Mod: lambda x, y: x - y * sp.floor(x / y),
        sp.KroneckerDelta: lambda i, j, *_: IsZero(i - j),
        sp.Heaviside: lambda x, middle: Select(IsZero(x), middle, (1 + sp.sign(x)) / 2),
        sp.ITE: lambda test, yes, no: (test & yes) | (~test & no),
        sp.Contains: lambda x, region: region.as_relational(x),
        type(sp.true): lambda: sp.S.One,
        type(sp.false): lambda: sp.S.Zero,
        sp.cot: lambda x: 1 / sp.tan(x, evaluate=False),
        sp.sec: lambda x: 1 / sp.cos(x),
        sp.csc: lambda x: 1 / sp.sin(x),
        sp.coth: lambda x: 1 / sp.tanh(x),
        sp.sech: lambda x: 1 / sp.cosh(x),
        sp.csch: lambda x: 1 / sp.sinh(x),
        sp.re: lambda x: x,
        sp.conjugate: lambda x: x,
        sp.im: lambda x: sp.S.Zero,
        sp.UnevaluatedExpr: lambda x: x,
        betainc_regularized: _incomplete_beta,
        betainc: lambda a, b, *ends: sp.beta(a, b, evaluate=False) * _incomplete_beta(a, b, *ends),
        sp.harmonic: lambda n, order=1: special.Polygamma(0, n + 1) + sp.EulerGamma if order == 1 else None,
    }
)


def in_known_terms(expr: sp.Basic) -> sp.Basic | None:
    """`expr` in functions that the table has, or None if it needs no rewriting."""
    if isinstance(expr, special.LogBetween):
        return expr.by_cases()
    rule = next((_REWRITES[kind] for kind in type(expr).__mro__ if kind in _REWRITES), None)
    return None if rule is None else rule(*expr.args)


def _gamma_ratio(above: tuple[sp.Expr, ...], below: tuple[sp.Expr, ...]) -> tuple[sp.Expr, sp.Expr]:
    signs = (GammaSign(a) for a in above + below if not (a.is_Number and a > 0))
    return sp.Mul(*signs), sp.Add(*map(_log_gamma, above)) - sp.Add(*map(_log_gamma, below))


def sign_and_log(expr: sp.Basic) -> tuple[sp.Expr, sp.Expr]:
    """A function in `VAST` as a factor of ordinary size, and the log of the rest."""
    one, x = sp.S.One, expr.args[-1]
    if isinstance(expr, sp.gamma | sp.factorial):
        return _gamma_ratio((x if isinstance(expr, sp.gamma) else x + 1,), ())
    if isinstance(expr, sp.beta):
        return _gamma_ratio(expr.args, (sp.Add(*expr.args),))
    if isinstance(expr, sp.binomial):
        return _binomial(*expr.args)
    if isinstance(expr, sp.besselk):
        return one, special.LogBesselK(*expr.args, evaluate=False)
    if isinstance(expr, sp.besseli):
        p = expr.args[0]
        return Select(IsZero(sp.sign(x) + 1), (-1) ** p, 1), special.LogBesselI(p, abs(x), evaluate=False)
    if isinstance(expr, sp.lowergamma | sp.uppergamma):
        tail = special.LogGammaSf if isinstance(expr, sp.uppergamma) else special.LogGammaCdf
        return one, tail(*expr.args, evaluate=False) + _log_gamma(expr.args[0])
    if isinstance(expr, sp.erfc):
        return one, sp.log(2) + special.LogPhi(-sp.sqrt(2) * x, evaluate=False)
    if isinstance(expr, sp.cosh):
        return one, special.LogSumExp(x, -x, evaluate=False) - sp.log(2)
    return one, x


def _binomial(n: sp.Expr, k: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A negative whole n is reflected, since two poles would meet."""
    reflected = IsZero(PoleGap(n + 1))
    top = Select(reflected, k - n - 1, n)
    sign, log = _gamma_ratio((top + 1,), (k + 1, top - k + 1))
    return sign * Select(reflected, (-1) ** k, 1), log


def is_direct(expr: sp.Basic) -> bool:
    return type(expr) in _NAMES


def of_function(expr: sp.Function) -> tuple[Operation, tuple[sp.Expr, ...]]:
    """The operation for a function, and its operands."""
    if type(expr) in _NAMES:
        return OPERATIONS[_NAMES[type(expr)]], expr.args
    if isinstance(expr, Special):
        return OPERATIONS.get(expr.form.__name__) or _of_special(
            type(expr).__name__, expr.form, len(expr.args)
        ), expr.args
    operands = tuple(part for arg in expr.args for part in (arg if isinstance(arg, sp.Tuple) else [arg]))
    shape = tuple(len(arg) if isinstance(arg, sp.Tuple) else None for arg in expr.args)
    return _of_evalf(expr.func, shape), operands


_of_special = lru_cache(maxsize=64)(rough)


@lru_cache(maxsize=64)
def _of_evalf(function: Any, shape: tuple[int | None, ...]) -> Operation:
    """Any other function, by `evalf`. `shape` gives the lengths of its arguments that are tuples."""

    def form(ctx: Any, *values: Any) -> Any:
        # Orders and the like must be integers.
        parts = (
            sp.Integer(int(v)) if ctx.isint(v) and abs(v) < 50 else to_float(v, ctx.prec) for v in values
        )
        args = [next(parts) if size is None else [next(parts) for _ in range(size)] for size in shape]
        value = function(*args).evalf(ctx.dps + 3)
        if value.has(function):
            raise NoClosedFormError(f"SymPy cannot evaluate {value} numerically.")
        return to_mpf(ctx, value)

    return rough(function.__name__, form, sum(size if size is not None else 1 for size in shape), gain=1e6)


def sign_of_opaque(node: Any) -> Operation:
    """The sign bit of a value survives its overflow and its underflow."""
    plain = of_opaque(node, log=False)

    def array(*arrays: Any) -> tuple[Any, Any]:
        return np.copysign(1.0, plain.array(*arrays)[0]), np.float64(0)

    def precise(ctx: Any, *values: Any) -> Any:
        return ctx.mpf(-1 if plain.precise(ctx, *values) < 0 else 1)

    return replace(plain, array=array, precise=precise, spreads=(lambda *_: 0.0,) * len(plain.spreads))


def of_opaque(node: Any, log: bool) -> Operation:
    """The operation for an `Opaque` node, or for its log."""
    floats = node.log_floats if log else node.evaluate_floats

    def array(*arrays: Any) -> tuple[Any, Any]:
        values, errors = floats(*np.broadcast_arrays(*arrays))
        return np.asarray(values, float)[()], np.asarray(errors, float)[()]

    @lru_cache(maxsize=8)  # a node of limited precision is not asked again for more
    def value_at(ctx: Any, bits: int, *values: Any) -> Any:
        with ctx.workprec(bits):
            if not log:
                return ctx.convert(node.evaluate_precise(ctx, *values))
            if hasattr(node, "log_precise"):
                return ctx.convert(node.log_precise(ctx, *values))
            return ctx.mpf(float(array(*map(np.float64, values))[0]))

    def precise(ctx: Any, *values: Any) -> Any:
        return value_at(ctx, min(ctx.prec, node.precise_bits or ctx.prec), *values)

    operation = rough(type(node).__name__, precise, len(node.inputs), array, gain=2)
    return replace(operation, opaque=node)
