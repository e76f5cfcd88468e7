"""Whether one risk function lies below another: a proof, or a parameter value that shows it does not."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise, product

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import factored, reduced, size
from symbayes.algebra.logs import log_of, refine
from symbayes.algebra.probing import Point, probes
from symbayes.algebra.results import exponentiate
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free
from symbayes.decision.actions import as_float
from symbayes.integration.pieces import points_of
from symbayes.numeric.opaque import Opaque

_SCALES = (1, 6, 100, 1e-3, 1e6)
_MOST_POINTS = 300
_MAX_RATIONAL_SIZE = 400
_MAX_DEGREE = 40
# Quadrature is trusted to tell two risks apart only beyond this.
_NUMERIC_MARGIN = 1e-7


def _every_case(gap: sp.Expr, axes: tuple[Axis, ...]) -> list[Point] | None:
    """Points at which the gap takes every sign that it takes anywhere, if a few are known to do."""
    own = [axis for axis in axes if axis.key in free(gap)]
    choices = [points_of(axis.support) or [] for axis in own]
    if own and all(choices) and sp.prod(map(len, choices)) <= _MOST_POINTS:
        return [
            dict(zip((axis.variable for axis in own), values, strict=True)) for values in product(*choices)
        ]
    if (
        len(own) != 1
        or own[0].support.discrete
        or free(sp.Tuple(gap, *own[0].support.ends)) != {own[0].variable}
    ):
        return None
    variable, (lower, upper) = own[0].variable, own[0].support.ends
    if size(gap) > _MAX_RATIONAL_SIZE or not gap.is_rational_function(variable):
        return None
    polynomial = sp.Poly(sp.Mul(*gap.as_numer_denom()), variable)
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ) or polynomial.degree() > _MAX_DEGREE:
        return None
    # A rational function keeps its sign between its real zeros and poles.
    roots = [
        root for root in polynomial.real_roots(multiple=False, radicals=False) if lower < root[0] < upper
    ]
    cuts = [sp.Rational(str(root.evalf(60))) for root, _ in roots]
    reach = 1 + max((abs(cut) for cut in (*cuts, lower, upper) if cut.is_finite), default=0)
    ends = [sp.Max(lower, -reach), *cuts, sp.Min(upper, reach)]
    return [{variable: _simple_between(left, right)} for left, right in pairwise(ends)]


def _simple_between(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    middle = sp.Rational(str(((left + right) / 2).evalf(70)))
    simple = (middle.limit_denominator(10**digits) for digits in range(70))
    return next(value for value in simple if abs(value - middle) < (right - left) / 4)


def _trial_points(gap: sp.Expr, axes: tuple[Axis, ...], facts: Facts) -> Iterator[Point]:
    own = [axis for axis in axes if axis.key in free(gap)]
    if any(axis.support.points for axis in own):
        return
    symbols = [axis.symbol for axis in own]
    for scale in _SCALES:
        yield from probes(symbols, facts, 3 if gap.atoms(Opaque) else 12, scale=scale)


def _positive_at(gap: sp.Expr, point: Point, facts: Facts) -> bool:
    value = substitute(gap, point)
    if value.atoms(Opaque) and not free(value):
        return bool(as_float(value) > _NUMERIC_MARGIN)
    return not value.has(sp.nan, sp.zoo) and facts.positive(factored(value, facts))


def positive_point(gap: sp.Expr, axes: tuple[Axis, ...], facts: Facts) -> Point | None:
    """Values of the parameters at which the gap is positive, whatever its other symbols are."""
    points = _every_case(gap, axes) or _trial_points(gap, axes, facts)
    return next((point for point in points if _positive_at(gap, point, facts)), None)


def never_negative(gap: sp.Expr, axes: tuple[Axis, ...], facts: Facts) -> bool:
    """Whether the gap is proved to be 0 or more for every value of the parameters."""
    if any(facts.nonnegative(form) for form in (gap, factored(gap, facts))):
        return True
    points = _every_case(gap, axes)
    return bool(points) and all(facts.nonnegative(factored(substitute(gap, p), facts)) for p in points or ())


def difference(first: sp.Expr, second: sp.Expr, facts: Facts) -> sp.Expr:
    gap = (first - second).replace(sp.erf, lambda z: 1 - sp.erfc(z))
    gap = gap.replace(sp.erfc, lambda z: exponentiate(log_of(sp.erfc(z, evaluate=False), facts)))
    return reduced(refine(gap, facts), facts)
