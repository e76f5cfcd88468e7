"""Modes: from the sign of the log density's slope where that can be read, else by a global search."""

import math
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import as_fraction, linear_in, linear_terms, partition, reduced, tidy
from symbayes.algebra.logs import extreme, refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.special import LogIndicator, LogSumExp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, involves, listing, stand_in
from symbayes.distributions.tails import point_masses
from symbayes.errors import ModelError, NoClosedFormError
from symbayes.integration.family import support_of, template
from symbayes.integration.laws import Atom, Law, Mapped, Member, Mix, Plate
from symbayes.numeric.compiler import evaluate
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.optimize import maximize_pair, maximize_scalar

VALUE = stand_in("value")
_SAME_HEIGHT = 1e-10


def mode(law: Law) -> sp.Basic:
    """Where the density is highest; a column, in the order of the axes, for several variables.

    Of two neighbouring integers with the same mass it gives the larger. A point mass outranks any density.
    """
    return present(_mode(law))


def _mode(law: Law) -> sp.Basic:
    if isinstance(law, Plate):
        return _mode(law.base)
    if isinstance(law, Mix) and len(law.parts) == 1:
        return _mode(law.parts[0][1])
    if len(law.axes) > 1:
        return _joint_mode(law)
    support = law.axis.support
    if isinstance(law, Mapped) and support.discrete:
        return substitute(law.backward, {law.base.axis.variable: _mode(law.base)})
    atoms = [part.value for part in law.walk() if isinstance(part, Atom)] * (not support.discrete)
    if points := list(dict.fromkeys(support.points or atoms)) or _few_integers(law):
        return _likeliest(law, points)
    found = derived_mode(law)
    if found is not None and found is not sp.nan:
        return found
    return _searched(plain_log_density(law), support, law.axis.variable)


def _few_integers(law: Law) -> list[sp.Expr]:
    support = law.axis.support
    finite = isinstance(law, Mix) and law.finite
    return list(sp.Range(support.lower, support.upper + 1)) if finite else []


def _likeliest(law: Law, points: list[sp.Expr]) -> sp.Expr:
    if len(points) == 1:
        return points[0]
    if not law.symbols and (masses := point_masses(law)):
        return _highest(
            [(math.log(mass), point) for point, mass in masses.items() if mass], law.axis.variable
        )
    logs = [substitute(plain_log_density(law), {VALUE: point}) for point in points]
    if law.symbols:
        sizes = [exponentiate(log) for log in logs]
        wins = [
            sp.And(*(size > other for other in sizes[:k] + sizes[k + 1 :])) for k, size in enumerate(sizes)
        ]
        return sp.Piecewise(*zip(points, wins, strict=True))
    return _highest(
        [(evaluate(log), point) for log, point in zip(logs, points, strict=True)], law.axis.variable
    )


def _highest(candidates: list[tuple[float, sp.Expr]], variable: sp.Expr) -> sp.Expr:
    top = max(height for height, _ in candidates)
    tied = [
        place
        for height, place in candidates
        if height == top or top - height < _SAME_HEIGHT + 1e-15 * abs(top)
    ]
    if len(tied) > 1:
        places = ", ".join(str(sp.N(place, 6) if place.is_Float else place) for place in sorted(tied)[:5])
        raise ModelError(
            f"The density of {variable} has no single mode: it is as high at each of {places}. Use hpd."
        )
    return tied[0]


def _in_value(expr: sp.Expr, axis: Axis, facts: Facts) -> sp.Expr:
    """The expression with the variable, which may be such as sigma**2, written as `VALUE`."""
    inside = facts | Axis(VALUE, axis.support).facts
    return refine(substitute(expr, {axis.symbol: axis.chart.inverse().at(VALUE, inside)}), inside)


@lru_cache(maxsize=256)
def plain_log_density(law: Law) -> sp.Expr:
    """The log density of a law in one variable, as a function of `VALUE`."""
    if law.axis.variable == law.axis.symbol:
        return substitute(law.log_density, {law.axis.variable: VALUE})
    return _in_value(law.log_density, law.axis, law.assumed(NO_FACTS))


def _searched(log_density: sp.Expr, support: Support, variable: sp.Expr) -> sp.Expr:
    varying = sp.Add(*partition(sp.Add.make_args(log_density), involves([VALUE]))[1])
    if varying == 0 and support.lower != support.upper:
        raise ModelError(f"The density of {variable} is flat, so it has no single mode.")
    if unknown := free(sp.Tuple(varying, *support.ends)) - {VALUE}:
        raise NoClosedFormError(
            f"The mode of {variable} has no closed form. Give values to {listing(unknown)}."
        )
    maxima = maximize_scalar(varying, VALUE, *support.ends, discrete=support.discrete)
    if maxima[0].flat:
        raise ModelError(
            f"The density of {variable} is flat at its highest, so it has no single mode. Use hpd."
        )
    ends = {evaluate(end): end for end in support.ends}
    number = sp.Integer if support.discrete else sp.Float
    places = [
        (top.value, ends[top.location] if top.location in ends else number(top.location)) for top in maxima
    ]
    return _highest(places, variable)


@lru_cache(maxsize=256)
def derived_mode(law: Law) -> sp.Expr | None:
    """The mode of a law in one variable, where the density provably rises to it and then falls.

    It is nan for parameters at which that is not so, and None if nothing is known.
    """
    facts = law.assumed(NO_FACTS)
    if not isinstance(law, Member):
        return None if law.axis.support.points else peak_of(plain_log_density(law), law.axis.support, facts)
    found = _family_mode(law.rule)
    return None if found is None else _settled(law.fill(found), facts)


@lru_cache(maxsize=256)
def _family_mode(rule: type) -> sp.Expr | None:
    shape = template(rule)
    log_density = substitute(shape.log_density, {shape.variable: VALUE})
    return peak_of(log_density, support_of(rule, shape.parameters), shape.facts)


def _settled(expr: sp.Expr, facts: Facts) -> sp.Expr:
    expr = refine(expr, facts)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((tidy(value), event) for value, event in expr.args))
    return tidy(expr)


def peak_of(log_density: sp.Expr, support: Support, facts: Facts) -> sp.Expr | None:
    """As `derived_mode`, for any function of `VALUE`."""
    depends = involves([VALUE])
    varying = sp.Add(*partition(sp.Add.make_args(log_density), depends)[1])
    if any(map(depends, varying.atoms(Opaque, LogSumExp, LogIndicator, sp.Piecewise, sp.KroneckerDelta))):
        return None
    # The mass at k + 1 is compared with that at k, so the last integer has no slope.
    sloped = support.between(support.lower, support.upper - 1) if support.discrete else support
    inside = facts | Axis(VALUE, sloped).facts
    if support.discrete:
        slope = exponentiate(substitute(varying, {VALUE: VALUE + 1}) - varying) - 1
    else:
        slope = derivative(varying, VALUE)
    numerator = refine(_same_sign(refine(slope, inside), inside), inside)
    if numerator == 0:
        return support.lower if support.lower == support.upper else sp.nan
    crossing = _crossing(numerator, sloped, facts, inside)
    if crossing is None:
        return None
    root, first, last = crossing
    if support.discrete:
        root = reduced(root + 1, facts)
        if facts.positive(tidy(numerator - substitute(numerator, {VALUE: VALUE + 1}))):
            raised = sp.floor(extreme(sp.Max, [support.lower, root], facts))
            return extreme(sp.Min, [support.upper, raised], facts)
        root = sp.floor(root)
    return _by_signs(root, first, last, support, facts)


def _same_sign(slope: sp.Expr, facts: Facts) -> sp.Expr:
    """Something simpler with the slope's sign: the numerator, less every factor of known sign."""
    kept = []
    for factor in sp.Mul.make_args(as_fraction(tidy(slope))):
        if (sign := facts.sign(factor)) is not None and factor != 0 and not isinstance(factor, sp.sign):
            strict = facts.positive(sign * factor) or (factor.is_Pow and factor.exp.is_negative)
            kept.append(sign if strict or VALUE in free(factor) else factor)
        else:
            kept.append(factor.args[0] if isinstance(factor, sp.sign | sp.tanh | sp.sinh) else factor)
    return sp.Mul(*kept)


def _crossing(
    numerator: sp.Expr, support: Support, facts: Facts, inside: Facts
) -> tuple[sp.Expr, ...] | None:
    """For a slope that changes sign at most once: where, and numbers with its sign at the two ends."""
    if numerator.is_polynomial(VALUE):
        terms = {part: tidy(c) for c, part in linear_terms(numerator, involves([VALUE]), powers=True)}
    else:
        terms = {part: tidy(c) for c, part in linear_terms(numerator, involves([VALUE]))}
    terms = {part: c for part, c in terms.items() if c != 0}
    constant = terms.pop(sp.S.One, sp.S.Zero)
    if not terms:
        return sp.nan, constant, constant
    if VALUE**2 in terms and terms.keys() <= {VALUE, VALUE**2}:
        return _quadratic_crossing(terms[VALUE**2], terms.get(VALUE, sp.S.Zero), constant, support, facts)
    if len(terms) > 1:
        return None
    ((part, scale),) = terms.items()
    if isinstance(part, sp.sin) and constant == 0:
        return _circular_crossing(part.args[0], scale, support, facts)
    if (chart := monotone(part, VALUE, inside)) is None:
        return None
    signs = []
    for end in support.ends:
        limit = chart.at(end, facts)
        if not limit.is_infinite:
            signs.append(tidy(constant + scale * limit))
        elif facts.positive(scale) or facts.positive(-scale) or constant == 0:
            signs.append(scale * sp.sign(limit))
        else:
            signs.append(sp.Piecewise((constant, sp.Eq(scale, 0)), (scale * sp.sign(limit), True)))
    root = tidy(constant / -scale)
    return chart.inverse().at(root, facts.assume_positive(root) if len(chart.steps) else facts), *signs


def _quadratic_crossing(
    a: sp.Expr, b: sp.Expr, c: sp.Expr, support: Support, facts: Facts
) -> tuple[sp.Expr, ...] | None:
    first, last = (a if end.is_infinite else tidy(a * end**2 + b * end + c) for end in support.ends)
    if not (facts.positive(first) and facts.positive(-last)):
        return None
    radical = sp.sqrt(tidy(b**2 - 4 * a * c))
    # Of the two forms of the falling root, the one in which nothing cancels.
    rational = facts.nonnegative(-b) or not (facts.positive(a) or facts.positive(-a))
    return (2 * c / (radical - b) if rational else -(b + radical) / (2 * a)), first, last


def _circular_crossing(
    angle: sp.Expr, scale: sp.Expr, support: Support, facts: Facts
) -> tuple[sp.Expr, ...] | None:
    line = linear_in(angle, VALUE)
    if line is None or abs(line[0]) != 1 or support.ends != (-sp.pi, sp.pi):
        return None
    top = -line[1] / line[0]
    if not facts.nonnegative(-scale * line[0]):
        return None
    return top + 2 * sp.pi * sp.floor(sp.S.Half - top / (2 * sp.pi)), -scale * line[0], scale * line[0]


def _by_signs(root: sp.Expr, first: sp.Expr, last: sp.Expr, support: Support, facts: Facts) -> sp.Expr:
    """The mode, given the slope's signs at the two ends."""

    def sign_is(gap: sp.Expr, strict: bool = True) -> Boolean:
        if isinstance(gap := sp.piecewise_fold(gap), sp.Piecewise):
            (special, event), *others = gap.args
            if len(others) == 1:  # the usual value is 0 in the special event
                return (event & sign_is(special, strict)) | sign_is(others[0].expr)
            return (event & sign_is(special, strict)) | (~event & sign_is(sp.Piecewise(*others), strict))
        condition = Condition(_same_sign(gap, facts), strict)
        holds = facts.holds(condition)
        return condition.relation() if holds is None else sp.sympify(holds)

    rises, falls = sign_is(first, not support.discrete), sign_is(-last)
    slope_falls = facts.positive(tidy(first - last)) if not sp.Tuple(first, last).has(sp.Piecewise) else False
    if rises is sp.true and falls is sp.true:
        return root
    if slope_falls or rises is sp.true or falls is sp.true:
        ends = [(support.lower, ~rises), (support.upper, ~falls)]
        (end, event), (other, _) = ends if rises is not sp.true else ends[::-1]
        return sp.Piecewise((root, rises & falls), (end, event), (other, True))
    if first == last:
        return sp.Piecewise((support.lower, falls), (support.upper, sign_is(first)), (sp.nan, True))
    never_rises, never_falls = sign_is(-first, False), sign_is(last, False)
    lowest = (sign_is(-first) & sign_is(-last, False)) | (never_rises & falls)
    highest = (sign_is(first) & never_falls) | (sign_is(first, False) & sign_is(last))
    ends = [
        (end, event)
        for end, event in zip(support.ends, (lowest, highest), strict=True)
        if not end.is_infinite
    ]
    return sp.Piecewise((root, rises & falls), *ends, (sp.nan, True))


def _joint_mode(law: Law) -> sp.ImmutableMatrix:
    """Each variable is set to its mode given the later ones; the last two are searched for if need be."""
    log_density, facts = law.log_density, law.facts
    found: list[sp.Expr] = []
    for position, axis in enumerate(law.axes):
        plain, later = _in_value(log_density, axis, facts), law.axes[position + 1 :]
        best = peak_of(plain, axis.support, facts)
        if best is None or best is sp.nan:
            coupled = involves(each.key for each in later)(derivative(plain, VALUE))
            best = (
                _first_of_pair(plain, axis, later, facts)
                if coupled
                else _searched(plain, axis.support, axis.variable)
            )
        log_density = refine(substitute(plain, {VALUE: best}), facts)
        at_best = {axis.symbol: axis.chart.inverse().at(best, facts)}
        found = [*(tidy(refine(substitute(earlier, at_best), facts)) for earlier in found), best]
    return sp.ImmutableMatrix(found)


def _first_of_pair(plain: sp.Expr, axis: Axis, later: tuple[Axis, ...], facts: Facts) -> sp.Expr:
    """The first coordinate of the joint mode of `axis`, written as `VALUE`, and one more."""
    first, other = sp.Dummy(real=True), later[0]
    both = _in_value(substitute(plain, {VALUE: first}), other, facts)
    both = sp.Add(*partition(sp.Add.make_args(both), involves([first, VALUE]))[1])
    ranges = (first, *axis.support.ends), (VALUE, *other.support.ends)
    searchable = len(later) == 1 and not (axis.support.discrete or other.support.discrete)
    if (
        searchable
        and free(both) <= {first, VALUE}
        and not free(sp.Tuple(*axis.support.ends, *other.support.ends))
    ):
        tops = maximize_pair(both, *ranges)
        if tops:
            return _highest([(value, sp.Float(point[0])) for point, value in tops], axis.variable)
    names = listing(each.variable for each in (axis, *later))
    raise NoClosedFormError(f"The joint mode of {names} has no closed form. Use the model's map().")


def centre_of_symmetry(law: Law) -> sp.Expr | None:
    """The point about which a continuous density, positive throughout its range, is provably symmetric."""
    support = law.axis.support
    if support.discrete or isinstance(law, Mix) or law.log_density.has(LogIndicator, sp.Piecewise):
        return None
    if support.ends == (-sp.oo, sp.oo):
        centre = derived_mode(law)
    else:
        centre = None if any(end.is_infinite for end in support.ends) else (support.lower + support.upper) / 2
    if centre is None or centre.has(sp.nan, sp.Piecewise):
        return None
    facts = law.assumed(NO_FACTS) | Axis(VALUE, support).facts
    sides = [substitute(plain_log_density(law), {VALUE: value}) for value in (VALUE, 2 * centre - VALUE)]
    return tidy(centre) if tidy(_turned(sides[0], facts) - _turned(sides[1], facts)) == 0 else None


def _turned(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """With every even power's base turned one way, so that (m - x)**2 and (x - m)**2 meet."""
    return refine(expr, facts).replace(
        lambda node: node.is_Pow and node.exp.is_even and node.base.could_extract_minus_sign(),
        lambda node: (-node.base) ** node.exp,
    )
