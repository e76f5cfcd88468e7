"""Checking recorded steps with numbers, by none of the algebra that produced them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.matrix.entries import entries
from symbayes.algebra.special import Exp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free
from symbayes.derivation.steps import Aside, Binding, Definition, Equation, Recognition, Step
from symbayes.errors import SymbayesError
from symbayes.explanation.points import Instance, instances
from symbayes.integration.integral import in_plain_symbol, numeric_integral
from symbayes.integration.laws import Atom, Law, Mapped, Mix

_POINTS = 3
_TOLERANCE = 1e-8
_DIGITS = 30


class Failure(NamedTuple):
    """The step at `place` is false, or could not be checked, as `reason` says."""

    place: int
    step: Step
    reason: str


def _number(expr: sp.Basic) -> sp.Expr | None:
    """A real number or an infinity; None where the expression is undefined."""
    try:
        value = expr.evalf(_DIGITS, maxn=200) if expr.is_Add or not expr.is_Number else expr
    except SymbayesError:
        return None
    return value if value.is_Number and value is not sp.nan else None


def _close(first: sp.Expr, second: sp.Expr, floor: float = 1) -> bool:
    if not (first.is_finite and second.is_finite):
        return first == second
    return bool(abs(first - second) <= _TOLERANCE * max(floor, abs(first), abs(second)))


def _pairs(instance: Instance) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """The two sides as numbers, entry by entry."""
    left, right = (
        [_number(entry) for entry in (entries(side) if side.is_Matrix else [side])]
        for side in instance.values()
    )
    return (
        None
        if None in left or None in right or len(left) != len(right)
        else list(zip(left, right, strict=True))
    )


def _agree(logged: bool, up_to: Sequence[sp.Expr]) -> Callable[[Instance], bool | None]:
    """A test at one point, which is None if the point shows nothing."""

    def equal(instance: Instance) -> bool | None:
        pairs = _pairs(instance)
        if pairs is None or (free(instance.exprs) and logged and pairs == [(-sp.oo, -sp.oo)]):
            return None
        return all(_close(*pair, floor=1 if logged else 1e-12) for pair in pairs)

    def proportional(instance: Instance) -> bool | None:
        pairs = [pair for each in (instance, *instance.moved(up_to, _POINTS)) for pair in _pairs(each) or ()]
        nothing = -sp.oo if logged else 0
        if all(left == nothing for left, _ in pairs):
            return None  # the factor that was dropped may be 0 here
        if any((left == nothing) != (right == nothing) for left, right in pairs):
            return False
        ratios = [
            a - b if logged else a / b for a, b in pairs if a != nothing and a.is_finite and b.is_finite
        ]
        return all(_close(ratios[0], ratio) for ratio in ratios[1:]) if len(ratios) > 1 else None

    return proportional if up_to else equal


def _compare(
    left: sp.Basic,
    right: sp.Basic,
    facts: Facts,
    *,
    logged: bool,
    up_to: Sequence[sp.Expr] = (),
    points: int = _POINTS,
) -> str | None:
    """Why the two sides are not confirmed to agree; None if they are."""
    if left == right:
        return None
    test, confirmed = _agree(logged, up_to), 0
    for instance in instances([left, right], facts, 2):
        if (agrees := test(instance)) is False:
            where = ", ".join(f"{key} = {value}" for key, value in instance.point.items())
            return "the two sides differ" + f" at {where}" * bool(where)
        confirmed += bool(agrees)
        if confirmed >= points or not free(sp.Tuple(left, right)):
            break
    return None if confirmed else "no point was found at which both sides have a value"


def _mass(law: Law) -> sp.Expr | None:
    """The integral of a law, left for quadrature; None where that would take several variables."""
    if isinstance(law, Atom):
        return sp.S.One
    if isinstance(law, Mix):
        masses = [_mass(part) for _, part in law.parts]
        return (
            None
            if None in masses
            else sp.Add(*(Exp(w) * m for (w, _), m in zip(law.parts, masses, strict=True)))
        )
    if isinstance(law, Mapped) and law.forward.has(sp.log):
        # Heavy tails in a logarithm run past the range of floats.
        return _mass(law.base)
    nested = any(
        node.function.has(sp.Integral) or len(node.limits) > 1 for node in law.log_density.atoms(sp.Integral)
    )
    if len(law.axes) > 1 or law.axis.variable.is_Matrix or nested:
        return None
    axis, density = law.axis, law.log_density
    if axis.symbol.is_Indexed:
        entry = {axis.symbol: sp.Dummy()}
        axis, density = Axis(substitute(axis.variable, entry), axis.support), substitute(density, entry)
    plain, there, _ = in_plain_symbol(axis, NO_FACTS, density)
    return numeric_integral(Exp(there(density)), plain)


def _check_recognition(step: Recognition) -> str | None:
    law, facts = step.law, step.facts | step.law.facts
    if step.log_mass == -sp.oo:
        return None
    problem = _compare(step.log_kernel, step.log_mass + law.log_density, facts, logged=True)
    if problem is None and (mass := _mass(law)) is not None:
        outside = facts.without(lambda gap: any(gap.has(axis.symbol) for axis in law.axes))
        problem = _compare(mass, sp.S.One, outside, logged=False, points=2)
        return problem and f"the density's mass is not 1: {problem}"
    return problem


def _check_binding(step: Binding, facts: Facts) -> str | None:
    sides = [side.expressions if isinstance(side, Law) else (side,) for side in (step.formula, step.result)]
    if len(sides[0]) != len(sides[1]):
        return "the formula and its value have different forms"
    values = dict(step.values)
    facts = facts.assume(*(Condition(substitute(fact.gap, values), fact.strict) for fact in facts.known))
    problems = (
        _compare(substitute(formula, values), result, facts, logged=False)
        for formula, result in zip(*sides, strict=True)
    )
    return next(filter(None, problems), None)


def _check_equation(
    step: Equation, previous: Equation | None, definitions: dict[sp.Basic, sp.Basic]
) -> str | None:
    """A step must hold, and must start from where the one before it ended."""
    if step.before is None:
        return None
    links = [(step.before, step.after, step.up_to)]
    if previous is not None and (previous.label, previous.logged) == (step.label, step.logged):
        links.append((previous.after, step.before, (*previous.up_to, *step.up_to)))
    for left, right, up_to in links:
        problem = _compare(left, right, step.facts, logged=step.logged, up_to=up_to)
        if problem and not free(sp.Tuple(left, right)).isdisjoint(definitions):
            left, right = (substitute(side, definitions) for side in (left, right))
            problem = _compare(left, right, step.facts, logged=step.logged, up_to=up_to)
        if problem:
            return problem
    return None


def failures(steps: Sequence[Step]) -> Iterator[Failure]:
    definitions: dict[sp.Basic, sp.Basic] = {}
    previous, facts = None, NO_FACTS
    for place, step in enumerate(steps):
        problem, facts = None, getattr(step, "facts", facts)
        if isinstance(step, Definition):
            definitions[step.symbol] = substitute(step.value, definitions)
        elif isinstance(step, Equation):
            problem = _check_equation(step, previous, definitions)
        elif isinstance(step, Recognition):
            problem = _check_recognition(step)
        elif isinstance(step, Aside):
            problem = next((failure.reason for failure in failures(step.steps)), None)
        elif isinstance(step, Binding):
            problem = _check_binding(step, facts)
        previous = step if isinstance(step, Equation) else None
        if problem:
            yield Failure(place, step, problem)
