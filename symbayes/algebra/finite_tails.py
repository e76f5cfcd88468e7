"""Incomplete beta and gamma functions with a whole parameter, which are finite sums."""

import sympy as sp

from symbayes.algebra.logs import half_integer_bessel, plain_log
from symbayes.algebra.special import EXACT_LIMIT, LogBesselK, LogBetaCdf, LogBetaSf, LogGammaCdf, LogGammaSf
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free

TAILS = (LogBetaCdf, LogBetaSf, LogGammaCdf, LogGammaSf)

_MAX_EXACT_BITS = 2_000
_MAX_IRRATIONAL_TERMS = 3


def as_finite_sum(tail: sp.Expr, most_terms: int) -> sp.Expr | None:
    """A log tail, at a point inside its range, without the special function; None if that is too long."""
    if isinstance(tail, LogGammaCdf | LogGammaSf):
        shape, point = tail.args
        if not (shape.is_Integer and 0 < shape <= most_terms):
            return None
        series = sp.Add(*(point**j / sp.factorial(j) for j in range(shape)))
        return (
            plain_log(series) - point
            if isinstance(tail, LogGammaSf)
            else plain_log(1 - series * sp.exp(-point))
        )
    a, b, point = tail.args
    if isinstance(tail, LogBetaSf):
        a, b, point = b, a, 1 - point
    if b.is_Integer and 0 < b <= most_terms:
        return a * plain_log(point) + plain_log(_beta_series(a, b, 1 - point))
    if a.is_Integer and 0 < a <= most_terms and not (b.is_Number and b > EXACT_LIMIT):
        return plain_log(1 - (1 - point) ** b * _beta_series(b, a, point))
    return None


def _beta_series(a: sp.Expr, count: sp.Integer, ratio: sp.Expr) -> sp.Expr:
    coefficients = [sp.S.One]
    for j in range(1, count):
        coefficients.append(coefficients[-1] * (a + j - 1) / j)
    return sp.Add(*(coefficient * ratio**j for j, coefficient in enumerate(coefficients)))


def exact_tails(expr: sp.Expr) -> sp.Expr:
    """Tails and Bessel functions at exact numbers, written exactly where that is short."""
    values = {}
    for tail in expr.atoms(*TAILS):
        if free(tail) or not all(arg.is_Rational for arg in tail.args):
            continue
        *shapes, point = tail.args
        rational = len(shapes) == 2 and all(shape.is_Integer for shape in shapes)
        short = rational and sum(shapes) * point.q.bit_length() <= _MAX_EXACT_BITS
        if (value := as_finite_sum(tail, EXACT_LIMIT if short else _MAX_IRRATIONAL_TERMS)) is not None:
            values[tail] = value
    for node in expr.atoms(LogBesselK):
        if not free(node) and (value := half_integer_bessel(*node.args)) is not None:
            values[node] = value
    return substitute(expr, values)
