"""Recurrences of special functions, which make differently written expectations meet."""

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import factored, linear_terms, partition, size
from symbayes.algebra.special import Exp, LogBesselI, Polygamma
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.information.pivots import shortened
from symbayes.numeric.opaque import Opaque

_MAX_SHIFT = 8
_SLACK = 3


def with_least_members(expr: sp.Expr) -> sp.Expr:
    """Each family of special functions is brought down to its least members."""
    return _with_bessel_ratios(_with_least_polygammas(expr))


def simplified(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """A short form of an expectation."""
    expr = with_least_members(expr)
    if expr.atoms(Opaque):
        return expr
    short = shortened(expr, facts)
    if not free(short):
        return min(short, sp.expand_mul(sp.expand_multinomial(short)), key=size)
    plain, special = partition(sp.Add.make_args(short), lambda term: term.has(sp.Function))
    rational = sp.Add(*plain)
    # (k + 1)/(k + 3) reads better than 1 - 2/(k + 3), though it is longer.
    product = factored(rational, facts)
    return sp.Add(*special, product if size(product) <= size(rational) + _SLACK else rational)


def _with_least_polygammas(expr: sp.Expr) -> sp.Expr:
    """psi_k(a + 1) = psi_k(a) + (-1)^k k!/a^(k + 1)."""
    nodes, lowered = expr.atoms(Polygamma), {}
    for node in nodes:
        order, argument = node.args
        shifts = [argument - other.args[1] for other in nodes if other.args[0] == order]
        shifts += [sp.ceiling(argument) - 1] if argument.is_Rational and argument.q <= 2 else []
        shift = max((each for each in shifts if each.is_Integer and 0 <= each <= _MAX_SHIFT), default=0)
        steps = ((argument - k) ** (-order - 1) for k in range(1, shift + 1))
        lowered[node] = Polygamma(order, argument - shift) + (-1) ** order * sp.factorial(order) * sp.Add(
            *steps
        )
    return substitute(expr, lowered)


def _bessel(order: sp.Expr, argument: sp.Expr) -> sp.Expr:
    """I_v(z) = I_(v - 2)(z) - 2 (v - 1) I_(v - 1)(z)/z."""
    if not (order.is_Integer and 2 <= order <= _MAX_SHIFT):
        return sp.besseli(order, argument)
    return _bessel(order - 2, argument) - 2 * (order - 1) * _bessel(order - 1, argument) / argument


def _with_bessel_ratios(expr: sp.Expr) -> sp.Expr:
    ratios = {}
    for node in expr.atoms(Exp):
        terms = linear_terms(node.args[0], lambda part: part.has(LogBesselI))
        if all(isinstance(part, LogBesselI) and power.is_Integer for power, part in terms):
            ratios[node] = sp.Mul(*(_bessel(*part.args) ** power for power, part in terms))
    return sp.expand_mul(substitute(expr, ratios)) if ratios else expr
