"""Location and scale parameters, read from the derivatives of a log density."""

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Facts
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Support
from symbayes.information.pivots import shortened
from symbayes.integration.laws import Law

_SCALE_POWERS = (
    sp.S.One,
    sp.S.NegativeOne,
    sp.S.Half,
    -sp.S.Half,
)  # a scale, a rate, a variance, a precision


class Standard(NamedTuple):
    """The information is that at these `values`, with each parameter's row and column divided by its unit."""

    values: dict[sp.Expr, sp.Expr]
    units: dict[sp.Expr, sp.Expr]


def standard_form(law: Law, symbols: tuple[sp.Symbol, ...], facts: Facts) -> Standard:
    """A location m has dl/dm + dl/dx = 0, and a scale s has s dl/ds + (x - m) dl/dx + 1 = 0."""
    found = Standard({}, {})
    if len(law.axes) > 1 or law.axis.support.discrete or not law.axis.variable.is_Symbol:
        return found
    x, support, log = law.axis.variable, law.axis.support, law.log_density
    inside, slope = facts | law.axis.facts, derivative(log, x)
    circle = support.upper - support.lower == 2 * sp.pi and substitute(log, {x: x + 2 * sp.pi}) == log
    whole_line = support.ends == Support().ends
    locations = (m for m in symbols if shortened(derivative(log, m) + slope, inside) == 0)
    location = next(locations, None) if circle or whole_line else None
    if location is not None:
        found.values[location] = sp.S.Zero
        log, slope = (substitute(expr, found.values) for expr in (log, slope))
    if not all(end.is_infinite or end == 0 for end in support.ends):
        return found
    for scale in (s for s in symbols if s != location and facts.positive(s)):
        power = shortened(-scale * derivative(log, scale), inside) / shortened(x * slope + 1, inside)
        if (power := shortened(power, inside)) in _SCALE_POWERS:
            found.values[scale], found.units[scale] = sp.S.One, scale
            found.units.update({} if location is None else {location: scale**power})
            break
    return found
