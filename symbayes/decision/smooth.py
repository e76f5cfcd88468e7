"""Minimising a smooth risk: take the expectation term by term, and solve for a zero slope."""

from __future__ import annotations

from itertools import product

import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import as_fraction, linear_terms, partition, reduced, tidy
from symbayes.algebra.logs import refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import settle
from symbayes.algebra.substitution import substitute
from symbayes.algebra.sums import separate
from symbayes.algebra.symbols import free, fresh_name, involves
from symbayes.decision.losses import BEST, Choice, Optimum, finite_risk
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Definition, Equation, Label, Remark
from symbayes.errors import LimitError
from symbayes.numeric.opaque import Opaque

_MAX_UNSIGNED = 3


def in_moments(choice: Choice, actions: list[sp.Symbol]) -> tuple[sp.Expr, dict[sp.Expr, sp.Symbol]] | None:
    """The risk with a symbol for the expectation of each random factor, if the loss comes apart so."""
    chosen = involves(actions)
    try:
        terms = separate(refine(choice.loss, choice.inside), choice.random, chosen)
    except LimitError:
        return None
    if any(chosen(part) for _, part in terms):
        return None
    moments: dict[sp.Expr, sp.Symbol] = {}
    for part in sorted((part for _, part in terms if part != 1), key=sp.default_sort_key):
        taken = [*free(choice.loss), *choice.law.symbols, *moments.values()]
        moments[part] = sp.Symbol(fresh_name([f"M_{len(moments) + 1}"], taken))
    return sp.Add(*(c * moments.get(part, part) for c, part in terms)), moments


def moment_values(
    choice: Choice, moments: dict[sp.Expr, sp.Symbol]
) -> tuple[dict[sp.Basic, sp.Basic], tuple[Condition, ...]]:
    """The value of each symbol, and the conditions for all of them to be finite."""
    found = {part: finite_risk(choice.expect(part), f"the expectation of {part}") for part in moments}
    record(
        *(
            Definition(moments[part], each.value, "the expectation of {0}", (part,))
            for part, each in found.items()
        )
    )
    conditions = tuple(condition for each in found.values() for condition in each.conditions)
    return {moments[part]: each.value for part, each in found.items()}, conditions


def _moment_facts(choice: Choice, moments: dict[sp.Expr, sp.Symbol]) -> Facts:
    """An average lies in the range of what is averaged."""
    conditions = []
    for part, symbol in moments.items():
        span = choice.inside.range_of(part)
        for side, (end, is_open) in zip((1, -1), span.ends, strict=True):
            if -1e100 < end < 1e100:
                conditions.append(Condition(side * (symbol - sp.Rational(end)), is_open))
    return choice.inside.assume(*conditions)


def _crossing(slope: sp.Expr, action: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """The one point where the slope turns from negative to positive; an infinity if it keeps one sign."""
    chosen = involves([action])
    rest, signed = partition(sp.Mul.make_args(as_fraction(slope)), lambda f: facts.sign(f) is not None)
    sign = sp.Mul(*map(facts.sign, signed))
    if not rest:
        return None if slope == 0 else -sign * sp.oo
    gathered = sp.Add(*(tidy(c) * part for c, part in linear_terms(sign * sp.Mul(*rest), chosen)))
    chart = monotone(gathered, action, facts)
    return chart.preimage(sp.S.Zero, facts) if chart and chart.direction == 1 else None


def _crossing_by_signs(
    slope: sp.Expr, choice: Choice, facts: Facts
) -> tuple[sp.Expr | None, tuple[Condition, ...]]:
    """Try each sign of the constants. Those whose sign matters are required to be positive."""
    unsigned = choice.unsigned
    if (point := _crossing(slope, choice.action, facts)) is not None or len(unsigned) > _MAX_UNSIGNED:
        return point, ()
    answers = {
        signs: _crossing(slope, choice.action, facts.assume_positive(*map(sp.Mul, signs, unsigned)))
        for signs in product((1, -1), repeat=len(unsigned))
    }
    point = answers[(1,) * len(unsigned)]
    failing = [signs for signs, answer in answers.items() if answer != point]
    needed: list[int] = []
    for signs in sorted(failing, key=sum, reverse=True):
        if all(signs[place] == 1 for place in needed):
            needed.append(signs.index(-1))
    return point, tuple(Condition(unsigned[place]) for place in needed)


def stationary_point(choice: Choice) -> Optimum | None:
    """The minimiser, if the slope of the risk provably changes sign once."""
    if choice.kinks or (separated := in_moments(choice, [choice.action])) is None:
        return None
    (risk, moments), action = separated, choice.action
    values, conditions = moment_values(choice, moments)
    facts, slope = _moment_facts(choice, moments), derivative(risk, action)
    point, signs = _crossing_by_signs(slope, choice, facts)
    if point is None:
        return None
    known = choice.given(*conditions, *signs).inside
    best = choice.nearest_allowed(point, facts.without(involves([action])))
    bound = substitute(best, values)
    value = settle(reduced(refine(bound, known), known))
    record(
        Equation(Label("R", (action,)), None, risk, "take the expectation term by term", facts),
        Equation(Label("R'", (action,)), None, slope, "differentiate", facts),
        Remark("The slope is negative before {0} and positive after it.", (point,)),
        Equation(BEST, bound, value, "put in the expectations", known),
    )
    least = substitute(tidy(refine(substitute(risk, {action: best}), facts.assume(*signs))), values)
    # Quadrature cannot afford the cancellation between moments, so a number is then integrated afresh.
    usable = free(least) or not least.atoms(Opaque)
    return Optimum(value, (*conditions, *signs), True, least if usable else None)


def joint_stationary_point(choice: Choice, actions: list[sp.Symbol]) -> list[Optimum] | None:
    """The minimiser in several actions of a risk that is a positive definite quadratic."""
    if (separated := in_moments(choice, actions)) is None:
        return None
    risk, moments = separated
    values, conditions = moment_values(choice, moments)
    slopes = sp.Matrix([derivative(risk, action) for action in actions])
    curvature = sp.Matrix([[substitute(derivative(s, action), values) for action in actions] for s in slopes])
    known = choice.given(*conditions).inside
    if curvature.has(*actions):
        return None
    if not all(known.positive(reduced(curvature[:k, :k].det())) for k in range(1, len(actions) + 1)):
        return None
    at_zero = slopes.applyfunc(lambda slope: substitute(slope, dict.fromkeys(actions, sp.S.Zero) | values))
    record(
        Equation(Label("R", tuple(actions)), None, risk, "take the expectation term by term", known),
        Remark("This is a positive definite quadratic, so it is least where its gradient is 0."),
    )
    return [Optimum(settle(reduced(value, known)), conditions, True) for value in curvature.LUsolve(-at_zero)]
