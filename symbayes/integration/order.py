"""Changing the order of integration, so that a variable with a closed form goes first."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import partition
from symbayes.algebra.special import Exp
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, involves
from symbayes.errors import ImproperError
from symbayes.numeric.integrals import Numeric, Series
from symbayes.numeric.quadrature.logs import log_and_sign

Closed = Callable[[sp.Expr, Facts], sp.Expr | None]


def inside_first(log_kernel: sp.Expr, variable: sp.Expr, facts: Facts, closed: Closed) -> sp.Expr | None:
    """An integral over `variable` of a continuous mixture, as the mixture of the integrals.

    `closed` integrates one component's log kernel. None if it cannot, or if the kernel is no such mixture.
    """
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
