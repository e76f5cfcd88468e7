"""Expectations under the law of a tuple of symbols."""

from __future__ import annotations

from itertools import product

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import Terms, linear_terms, reduced
from symbayes.algebra.logs import log_of
from symbayes.algebra.matrix.affine import affine
from symbayes.algebra.matrix.nodes import Quadratic, Trace
from symbayes.algebra.matrix.products import multiply, transpose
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
from symbayes.integration.matrix.parts import as_finite, by_moments, in_entries, narrowed

_MOST_POINTS = 5_000

Parts = list[tuple[Law, sp.Expr]]
Found = tuple[sp.Expr, tuple[Condition, ...]]


def simpler(law: MatrixMember, quantity: sp.Expr, facts: Facts) -> Found | Parts:
    """E[quantity] with its conditions; or easier expectations that add up to it."""
    if (smaller := narrowed(as_finite(law), quantity)) is not law:
        return [(smaller, quantity)]
    terms = linear_terms(quantity, involves(free(law.variable)))
    if law.variable.is_Matrix and (found := _of_squares(law, terms)) is not None:
        return found
    if law.variable.is_Matrix and law.rule.kind != "definite" and law.size.is_Integer:
        in_symbols, (quantity,) = in_entries(law, quantity)
        if law.variable not in free(quantity):
            return [(in_symbols, quantity)]
    if isinstance(law.variable, sp.Tuple):
        if (found := by_moments(law, quantity)) is not None:
            return reduced(found[0], facts), found[1]
        if len(terms) > 1 and law.rule.kind != "real":
            return [(law, scalar * part) for scalar, part in terms]
        with silently():
            if law.rule.kind == "real":
                apart = Formula(tuple(map(Axis, law.variable)), law.log_density)
                return [(update((apart,), (), facts).law, quantity)]
            if law.rule.kind == "simplex":
                return _by_tilting(law, quantity, facts)
        trials = sp.S(law.support.total)
        if trials.is_Integer and (trials + 1) ** (law.size - 1) <= _MOST_POINTS:
            return _by_listing(law, quantity, int(trials)), ()
    raise NoClosedFormError(f"No formula was found for the expectation of {quantity}. Average it over draws.")


def _of_squares(law: MatrixMember, terms: Terms) -> Found | None:
    """A quadratic form's mean is its value at the mean, plus a trace against the covariance."""
    if law.rule.kind != "real":
        return None
    mean, spread = (moment(**law.parameters) for moment in (law.rule.first_moment, law.rule.spread))
    total = sp.S.Zero
    for scalar, part in terms:
        if part != 1:
            fixed = isinstance(part, Quadratic) and law.variable not in free(part.weight)
            if not fixed or (line := affine(part.args[0], law.variable)) is None:
                return None
            traced = Trace.of(multiply(transpose(line[0]), part.weight, line[0]), spread.value)
            part = substitute(part, {law.variable: mean.value}) + traced
        total += scalar * part
    return total, tuple(spread.conditions)


def _by_tilting(law: MatrixMember, quantity: sp.Expr, facts: Facts) -> Found:
    """Each product of powers moves the family's parameters."""
    total = sp.S.Zero
    conditions: list[Condition] = []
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
