"""The mass that a law in one variable puts on a range."""

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.logs import indicator
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Support
from symbayes.integration.family_tails import log_mass_between, member_tail
from symbayes.integration.integral import integrate
from symbayes.integration.laws import Atom, Cut, Law, Mapped, Member, Mix
from symbayes.integration.pieces import points_of

_MAX_ADDED_POINTS = 16


def log_mass_on(law: Law, support: Support, facts: Facts) -> sp.Expr:
    """The log of the mass on a range that is not empty and lies inside the support of a normalised law."""
    axis = law.axis
    if support.ends == axis.support.ends:
        return sp.S.Zero
    if points := points_of(support, _MAX_ADDED_POINTS):
        return LogSumExp(*(substitute(law.log_density, {axis.variable: point}) for point in points))
    if isinstance(law, Member) and law.rule.log_lower:
        return log_mass_between(law, *support.ends, facts)
    if isinstance(law, Cut):
        return log_mass_on(law.base, support, facts) - law.log_mass
    if isinstance(law, Mapped):
        inside = law.assumed(facts)
        image = dict(zip(axis.support.ends, law.base.axis.support.ends[:: law.chart.direction], strict=True))
        ends = [image[end] if end in image else law.chart.at(end, inside) for end in support.ends]
        return log_mass_on(law.base, support.between(*ends[:: law.chart.direction]), inside)
    facts = law.assumed(facts)
    return integrate(law.log_density, axis.on(support), facts).log_mass


def log_tail(law: Law, value: sp.Expr, *, upper: bool, facts: Facts = NO_FACTS) -> sp.Expr:
    """log P(X > value) if `upper`, else log P(X <= value), for a normalised law and any value.

    It is a `Piecewise` unless the facts place the value against the ends of the support.
    """
    if isinstance(law, Mix):
        return LogSumExp(
            *(weight + log_tail(part, value, upper=upper, facts=facts) for weight, part in law.parts)
        )
    if isinstance(law, Atom):
        return indicator(
            Condition(law.value - value) if upper else Condition(value - law.value, strict=False)
        )
    support, facts = law.axis.support, law.assumed(facts)
    if support.points:
        masses = (substitute(law.log_density, {law.axis.variable: point}) for point in support.points)
        sides = (log_tail(Atom(law.axis.variable, point), value, upper=upper) for point in support.points)
        return LogSumExp(*(mass + side for mass, side in zip(masses, sides, strict=True)))
    everything, nothing = sp.S.Zero, -sp.oo
    if value.is_infinite:
        return everything if (value == -sp.oo) == upper else nothing
    edges = []
    if support.lower != -sp.oo:
        edges.append((everything if upper else nothing, Condition(support.lower - value, support.discrete)))
    if support.upper != sp.oo:
        edges.append((nothing if upper else everything, Condition(value - support.upper, strict=False)))
    for answer, condition in edges:
        if facts.holds(condition):
            return answer
    inside = facts.assume(*(condition.negated() for _, condition in edges))
    branches = [
        (answer, condition.relation()) for answer, condition in edges if facts.holds(condition) is None
    ]
    return sp.Piecewise(*branches, (_log_tail_inside(law, value, upper, inside), True))


def _log_tail_inside(law: Law, value: sp.Expr, upper: bool, facts: Facts) -> sp.Expr:
    support = law.axis.support
    if support.discrete and not facts.is_integer(value):
        value = sp.floor(value)
    if isinstance(law, Member) and law.rule.log_lower:
        return member_tail(law, value, upper, facts)
    ends = (value + int(support.discrete), support.upper) if upper else (support.lower, value)
    return log_mass_on(law, support.between(*ends), facts)
