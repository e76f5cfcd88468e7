"""The mass that a member of a family puts on a range, from the tails that the family declares."""

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.finite_tails import TAILS, as_finite_sum
from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.results import exponentiate
from symbayes.algebra.special import LogBetween
from symbayes.algebra.special_base import Special
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.integration.laws import Member


def log_complement(log_mass: sp.Expr) -> sp.Expr:
    return plain_log(1 - exponentiate(log_mass))


def member_tail(member: Member, value: sp.Expr, upper: bool, facts: Facts) -> sp.Expr:
    """log P(X > value) if `upper`, else log P(X <= value), for a value on the support."""
    tail = (member.rule.log_upper if upper else member.rule.log_lower)(value, **member.parameters)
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
    tails = [member_tail(member, upper, False, facts), member_tail(member, below, False, facts), beyond_lower]
    tails.append(member_tail(member, upper, True, facts))
    if not any(tail.has(Special) for tail in tails):
        from_below, from_above = (tidy(exponentiate(a) - exponentiate(b)) for a, b in (tails[:2], tails[2:]))
        if from_below == from_above:
            return plain_log(from_below)
    return LogBetween(*tails)
