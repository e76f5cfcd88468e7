"""Changing the order of integration, so that a variable with a closed form goes first."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import partition
from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import Exp, LogBeta, LogGamma, LogGauss, LogKummer, LogTricomi
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, involves, unused_stand_in
from symbayes.errors import ImproperError
from symbayes.numeric.integrals import Numeric, Quadrature, Series
from symbayes.numeric.quadrature.logs import log_and_sign

Closed = Callable[[sp.Expr, Facts], sp.Expr | None]


def _as_integral(node: sp.Expr, facts: Facts) -> sp.Expr:
    """The log of a hypergeometric function as that of Euler's integral, where that converges."""
    t = unused_stand_in("t", free(node))
    if isinstance(node, LogTricomi):
        a, b, z = node.args
        shapes, end, log_mass = (a,), sp.oo, LogGamma(a)
        log_kernel = (b - a - 1) * sp.log(1 + t) - z * t
    else:
        *power, a, c, z = node.args
        shapes, end, log_mass = (a, c - a), sp.S.One, LogBeta(a, c - a)  # type: ignore[assignment]
        log_kernel = (c - a - 1) * sp.log(1 - t) + (-power[0] * sp.log(1 - z * t) if power else z * t)
    if not all(map(facts.positive, shapes)):
        return node
    return plain_log(Quadrature(Exp((a - 1) * sp.log(t) + log_kernel), (t, 0, end))) - log_mass


def inside_first(log_kernel: sp.Expr, variable: sp.Expr, facts: Facts, closed: Closed) -> sp.Expr | None:
    """An integral over `variable` of a continuous mixture, as the mixture of the integrals.

    `closed` integrates one component's log kernel. None if it cannot, or if the kernel is no such mixture.
    """
    special = [node for node in log_kernel.atoms(LogGauss, LogKummer, LogTricomi) if variable in free(node)]
    if len(special) == 1:
        log_kernel = log_kernel.xreplace({special[0]: _as_integral(special[0], facts)})
    constant, varying = partition(sp.Add.make_args(log_kernel), involves([variable]))
    plain, nested = partition(varying, lambda term: bool(term.atoms(Numeric)))
    if len(nested) != 1 or not (isinstance(nested[0], sp.log) and isinstance(nested[0].args[0], Numeric)):
        return None
    inner = nested[0].args[0]
    log_inner, signed = log_and_sign(inner.function)
    captured = involves(limit[0] for limit in inner.limits)(sp.Tuple(*plain))
    if signed != 1 or captured or variable in free(sp.Tuple(*inner.limits)):
        return None
    for other, first, last in inner.limits:
        facts |= Axis(other, Support(first, last, isinstance(inner, Series))).facts
    component = sp.Add(*plain, log_inner)
    if any(variable in free(node) for node in component.atoms(Numeric)):
        found = inside_first(component, variable, facts, closed)
    else:
        try:
            found = closed(component, facts)
        except ImproperError:
            return None  # quadrature gives the verdict on the whole
    return None if found is None else Exp(sp.Add(*constant)) * type(inner)(found, *inner.limits)
