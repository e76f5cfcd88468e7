"""The mass that a member of a family puts on a range, from the tails that the family declares."""

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.finite_tails import TAILS, as_finite_sum
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.results import exponentiate
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.integration.laws import Member
from symbayes.numeric.compiler import evaluate


def log_complement(log_mass: sp.Expr) -> sp.Expr:
    return plain_log(1 - exponentiate(log_mass))


def member_tail(member: Member, value: sp.Expr, upper: bool, facts: Facts) -> sp.Expr:
    """log P(X > value) if `upper`, else log P(X <= value), for a value on the support."""
    tail = (member.rule.log_upper if upper else member.rule.log_lower)(value, **member.parameters)  # type: ignore[misc]
    short = {
        node: new for node in tail.atoms(*TAILS) if free(node) and (new := as_finite_sum(node, 1)) is not None
    }
    return refine(substitute(tail, short), member.assumed(facts))


def log_mass_between(member: Member, lower: sp.Expr, upper: sp.Expr, facts: Facts) -> sp.Expr:
    """log P(lower <= X <= upper), for a range inside the support."""
    support = member.axis.support
    below = lower - 1 if support.discrete else lower
    if lower == support.lower:
        return sp.S.Zero if upper == support.upper else member_tail(member, upper, False, facts)
    beyond_lower = member_tail(member, below, True, facts)
    if upper == support.upper:
        return beyond_lower
    # A difference of two tails keeps its digits only if both are the small ones.
    if not free(beyond_lower) and evaluate(beyond_lower) < -1:
        larger, smaller = beyond_lower, member_tail(member, upper, True, facts)
    else:
        larger, smaller = (member_tail(member, end, False, facts) for end in (upper, below))
    return plain_log(exponentiate(larger) - exponentiate(smaller))
