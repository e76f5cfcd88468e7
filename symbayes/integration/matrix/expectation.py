"""Expectations under the law of a tuple of symbols."""

from __future__ import annotations

from itertools import product

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import linear_terms, reduced
from symbayes.algebra.logs import log_of
from symbayes.algebra.results import exponentiate
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, involves
from symbayes.derivation.recorder import silently
from symbayes.errors import NoClosedFormError
from symbayes.integration.elimination import update
from symbayes.integration.factors import Factor
from symbayes.integration.laws import Formula, Law
from symbayes.integration.matrix.laws import MatrixMember
from symbayes.integration.matrix.parts import as_finite, by_moments, narrowed

_MOST_POINTS = 5_000

Found = tuple[sp.Expr, tuple[Condition, ...]]


def simpler(law: MatrixMember, quantity: sp.Expr, facts: Facts) -> Found | Law:
    """E[quantity] with its conditions; or a law of scalars under which it has the same expectation."""
    if (smaller := narrowed(as_finite(law), quantity)) is not law:
        return smaller
    if (found := by_moments(law, quantity)) is not None:
        return reduced(found[0], facts), found[1]
    if isinstance(law.variable, sp.Tuple):
        with silently():
            if law.rule.kind == "real":
                return update((Formula(tuple(map(Axis, law.variable)), law.log_density),), (), facts).law
            if law.rule.kind == "simplex":
                return _by_tilting(law, quantity, facts)
        trials = sp.S(law.support.total)
        if trials.is_Integer and (trials + 1) ** (law.size - 1) <= _MOST_POINTS:
            return _by_listing(law, quantity, int(trials)), ()
    raise NoClosedFormError(f"No formula was found for the expectation of {quantity}. Average it over draws.")


def _by_tilting(law: MatrixMember, quantity: sp.Expr, facts: Facts) -> Found:
    """Each product of powers moves the family's parameters."""
    total, conditions = sp.S.Zero, []
    for scalar, part in linear_terms(quantity, involves(free(law.variable)), powers=True):
        if not all(base in law.variable for base in part.as_powers_dict() if base != 1):
            raise NoClosedFormError(
                f"No formula was found for the expectation of {part}. Average it over draws."
            )
        solved = update((law,), (Factor(log_of(part, facts | law.facts)),), facts)
        total += scalar * exponentiate(solved.log_mass)
        conditions += solved.conditions
    return total, tuple(conditions)


def _by_listing(law: MatrixMember, quantity: sp.Expr, trials: int) -> sp.Expr:
    heads = (head for head in product(range(trials + 1), repeat=len(law.axes) - 1) if sum(head) <= trials)
    points = (dict(zip(law.variable, map(sp.Integer, (*h, trials - sum(h))), strict=True)) for h in heads)
    masses = ((point, exponentiate(substitute(law.log_density, point))) for point in points)
    return sp.Add(*(mass * substitute(quantity, point) for point, mass in masses if mass != 0))
