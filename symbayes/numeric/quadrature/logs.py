"""An integrand taken apart into a logarithm, a sign, and the integrals that it holds."""

from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.logs import log_of
from symbayes.algebra.special import Exp, LogSumExp
from symbayes.numeric.opaque import Opaque

_POSITIVE_FUNCTIONS = (
    sp.gamma,
    sp.factorial,
    sp.binomial,
    sp.beta,
    sp.besselk,
    sp.cosh,
    sp.erfc,
    sp.Heaviside,
)


def is_integral(expr: sp.Basic) -> bool:
    return isinstance(expr, Opaque) and isinstance(expr, sp.Integral | sp.Sum)


@dataclass(frozen=True)
class Split:
    """sign(signed) * exp(log) * the product of the `inner` integrals to their powers."""

    log: sp.Expr
    signed: sp.Expr
    inner: tuple[tuple[sp.Expr, float], ...]


def split(integrand: sp.Expr) -> Split:
    log, signed = log_and_sign(integrand)
    plain, inner = [], []
    for term in sp.Add.make_args(log):
        power, rest = term.as_coeff_Mul()
        if isinstance(rest, sp.log) and is_integral(rest.args[0]):
            inner.append((rest.args[0], float(power)))
        else:
            plain.append(term)
    # The signs of the inner integrals come with their values.
    return Split(sp.Add(*plain), signed.xreplace({node: sp.S.One for node, _ in inner}), tuple(inner))


def log_and_sign(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """log|expr|, and something of moderate size with the sign of expr."""
    one = sp.S.One
    if expr.is_Number:
        return (-sp.oo, one) if expr.is_zero else (sp.log(abs(expr), evaluate=abs(expr) == 1), sp.sign(expr))
    if isinstance(expr, Exp | sp.exp):
        return expr.args[0], one
    if expr.is_Mul:
        logs, signs = zip(*map(log_and_sign, expr.args), strict=True)
        return sp.Add(*logs), sp.Mul(*signs)
    if expr.is_Pow:
        log, signed = log_and_sign(expr.base)
        if expr.exp.is_Integer:
            return expr.exp * log, signed ** (expr.exp % 2)
        if signed == -1:
            return expr.exp * log, sp.cos(sp.pi * expr.exp)
        return expr.exp * (log if signed == 1 or expr.base.is_Mul else sp.log(expr.base, evaluate=False)), one
    if isinstance(expr, sp.Abs):
        return log_and_sign(expr.args[0])[0], one
    if isinstance(expr, _POSITIVE_FUNCTIONS):
        return log_of(expr, NO_FACTS), one
    if isinstance(expr, sp.Piecewise):
        pieces = [(*log_and_sign(value), condition) for value, condition in expr.args]
        return (
            sp.Piecewise(*((log, condition) for log, _, condition in pieces)),
            sp.Piecewise(*((signed, condition) for _, signed, condition in pieces)),
        )
    if expr.is_Add and expr.has(Exp, sp.exp):
        logs, signs = zip(*map(log_and_sign, expr.args), strict=True)
        size = LogSumExp(*logs)
        if set(signs) == {one}:
            return size, one
        terms = zip(logs, signs, strict=True)
        share = sp.Add(
            *(sp.sign(signed, evaluate=signed.is_Number) * Exp(log - size) for log, signed in terms)
        )
        return size + sp.log(sp.Abs(share, evaluate=False), evaluate=False), share
    if is_integral(expr):
        return sp.log(expr, evaluate=False), one if expr.is_extended_nonnegative else expr
    if expr.is_extended_nonnegative:
        return sp.log(expr, evaluate=False), one
    return sp.log(sp.Abs(expr, evaluate=False), evaluate=False), expr
