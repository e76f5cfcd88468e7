"""The laws of a total and of an extreme of independent observations."""

from __future__ import annotations

from itertools import product

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import reduced
from symbayes.algebra.logs import log_of, refine
from symbayes.algebra.statistics import SampleMax
from symbayes.algebra.symbols import stand_in
from symbayes.distributions.families import Binomial, NegativeBinomial
from symbayes.integration.expectation import expectation, general_member
from symbayes.integration.family import template
from symbayes.integration.laws import Law, Member
from symbayes.integration.operations import named, transformed
from symbayes.integration.tails import log_tail

_TILT = stand_in("tilt")


def _cumulant_slope(law: Member) -> sp.Expr:
    """The derivative of log E[exp(s x)], for s near 0. It is found for the family, and then filled in."""
    general = general_member(law.rule)
    interior = template(law.rule).facts.assume_positive(*(need.gap for need in general.requirements))
    near = interior | Facts(vanishing=frozenset([_TILT]))
    function = log_of(expectation(general, sp.exp(_TILT * general.variable), near).value, near)
    return law.fill(derivative(function, _TILT))


def law_of_total(row: Law, summand: sp.Expr, count: sp.Expr, total: sp.Symbol, facts: Facts) -> Law | None:
    """The law of the sum of `count` copies of `summand`, if it is in a family.

    Independent terms add their cumulant functions. The candidates are the summand's own family and those
    that count trials, with parameters scaled by the count; one is accepted only if its function matches.
    """
    one = transformed(row, total, summand, facts)
    if not isinstance(one, Member):
        return None
    wanted = count * _cumulant_slope(one)
    scaled = product(*([value * count**power for power in range(3)] for value in one.values))
    candidates = [Member(total, one.rule, values) for values in scaled]
    if one.rule.discrete:
        candidates += [Member(total, rule, (count, one.values[0])) for rule in (Binomial, NegativeBinomial)]
    for law in candidates:
        if _matches(law, wanted, facts):
            return law
    return None


def _matches(law: Member, wanted: sp.Expr, facts: Facts) -> bool:
    sound = all(facts.holds(need) for need in law.requirements) and all(map(facts.is_integer, law.integers))
    return sound and reduced(_cumulant_slope(law) - wanted) == 0


def law_of_extreme(
    row: Law, summand: sp.Expr, kind: type, count: sp.Expr, extreme: sp.Symbol, facts: Facts
) -> Law | None:
    """The greatest of n continuous values has the density n F^(n-1) f, and the least likewise."""
    if row.axis.support.discrete:
        return None
    one = transformed(row, extreme, summand, facts)
    inside = facts | one.facts
    tail = log_tail(one, extreme, upper=kind is not SampleMax, facts=inside)
    return named(
        refine(log_of(count, inside) + (count - 1) * tail + one.log_density, inside), one.axis, facts
    )
