"""Quantiles and medians."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.forms import tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, fresh_name, stand_in
from symbayes.distributions.modes import centre_of_symmetry
from symbayes.distributions.tails import (
    POINT,
    as_numbers,
    on_integers,
    open_tail,
    point_masses,
    scalar_law,
    unwrapped,
)
from symbayes.errors import ModelError
from symbayes.integration.laws import Atom, Cut, Law, Mapped, Member, Mix
from symbayes.integration.tails import log_tail
from symbayes.numeric.compiler import compile_expression, evaluate
from symbayes.numeric.roots import TIE, IntegerRoot, Root

_LEVEL = stand_in("level")
_LEAST_LOG_MASS = -30  # Deeper in a tail, a truncated density is inverted by its own log tails.


def quantile(law: Law, level: Any) -> Any:
    """The least x with P(X <= x) >= level."""
    law = scalar_law(law, "A quantile")
    levels = as_numbers(law, level)
    if levels is None:
        return present(quantile_formula(law, as_scalar(level)))
    if (wrong := (levels < 0) | (levels > 1)).any():
        raise _not_a_level(levels[wrong][0])
    return unwrapped(quantile_values(law, levels))


def median(law: Law) -> sp.Expr:
    """The quantile at 1/2: exact where the density is symmetric or its distribution function inverts."""
    law = scalar_law(law, "A median")
    centre = None if _inverse(law, sp.S.Half) is not None else centre_of_symmetry(law)
    return present(quantile_formula(law, sp.S.Half) if centre is None else centre)


def _not_a_level(level: object) -> ModelError:
    return ModelError(f"A quantile's level is a probability from 0 to 1, but got {level}.")


def quantile_formula(law: Law, level: sp.Expr) -> sp.Expr:
    support = law.axis.support
    if level.is_number and not 0 <= level <= 1:
        raise _not_a_level(level)
    if level.is_number and (level.is_zero or (level - 1).is_zero):
        return support.lower if level.is_zero else support.upper
    if level.is_number and not law.symbols:
        step = _steps_reached(law, np.array([float(level)]))[0]
        if step >= 0:
            return _steps(law)[0][step]
    if (inverse := _inverse(law, level)) is not None:
        return inverse
    if support.points:
        *some, last = support.points
        reached = ((point, exponentiate(log_tail(law, point, upper=False)) >= level) for point in some)
        return sp.Piecewise(*reached, (last, True))
    root = _root(law, level, upper=bool(level.is_number and level > sp.S.Half))
    return sp.Integer(int(evaluate(root))) if isinstance(root, IntegerRoot) and not free(root) else root


def _inverse(law: Law, level: sp.Expr) -> sp.Expr | None:
    """The quantile, if it comes from that of a simpler law or from a formula."""
    facts = law.assumed(NO_FACTS).assume_positive(level, 1 - level)
    if isinstance(law, Atom):
        return law.value
    if isinstance(law, Member) and law.rule.inverse_cdf and not law.rule.discrete:
        return tidy(refine(law.rule.inverse_cdf(level, **law.parameters), facts))
    if isinstance(law, Mix) and len(law.parts) == 1:
        return quantile_formula(law.parts[0][1], level)
    if isinstance(law, Mapped) and (law.chart.direction == 1 or not law.axis.support.discrete):
        inner = quantile_formula(law.base, level if law.chart.direction == 1 else 1 - level)
        return substitute(law.backward, {law.base.axis.variable: inner})
    if isinstance(law, Cut) and isinstance(law.base, Member) and not law.support.discrete:
        if not free(law.log_mass) and evaluate(law.log_mass) < _LEAST_LOG_MASS:
            return None
        at_start = law.support.lower == law.base.axis.support.lower
        below = 0 if at_start else exponentiate(log_tail(law.base, law.support.lower, upper=False))
        return _inverse(law.base, below + level * exponentiate(law.log_mass))
    if law.axis.support.discrete or isinstance(law, Mix):
        return None
    inside = facts | Axis(POINT, law.axis.support).facts
    for upper in (False, True):
        if (chart := monotone(open_tail(law, upper), POINT, inside)) is not None:
            return chart.inverse().at(plain_log(1 - level if upper else level), facts)
    return None


def _root(law: Law, level: sp.Expr, *, upper: bool) -> Root:
    """Solved in the logarithm of the smaller tail, which is nearly straight and never rounds to 1."""
    tail = open_tail(law, upper)
    excess = plain_log(1 - level) - tail if upper else tail - plain_log(level)
    unknown = sp.Symbol(
        fresh_name("ktxz" if on_integers(law) else "txz", excess.atoms(sp.Symbol) | law.symbols)
    )
    kind = IntegerRoot if on_integers(law) else Root
    return kind(substitute(excess, {POINT: unknown}), unknown, *law.axis.support.ends)


@lru_cache(maxsize=64)
def _steps(law: Law) -> tuple[list[sp.Expr], np.ndarray, np.ndarray]:
    """The point masses and the ends of components, in order, with P(X < x) and P(X <= x) at each."""
    masses = dict(point_masses(law))
    if isinstance(law, Mix) and not on_integers(law):
        ends = (part.axis.support.upper for _, part in law.parts)
        masses = dict.fromkeys((end for end in ends if not end.is_infinite), 0.0) | masses
    places = sorted(masses, key=evaluate)
    jumps = np.array([masses[place] for place in places])
    if law.axis.support.points:
        reached = np.cumsum(jumps)
    else:
        reached = np.array([np.exp(evaluate(log_tail(law, place, upper=False))) for place in places])
    return places, reached - jumps, reached


def _steps_reached(law: Law, levels: np.ndarray) -> np.ndarray:
    """For each level, the step that is its quantile, or -1."""
    _, below, reached = _steps(law)
    if not reached.size:
        return np.full(levels.shape, -1)
    slack = TIE * np.minimum(levels, 1 - levels) + 4e-16 * levels
    step = np.minimum(np.searchsorted(reached, levels - slack), reached.size - 1)
    tied = np.abs(reached[step] - levels) <= slack
    within = (below[step] + slack < levels) & (levels < reached[step])
    return np.where(tied | within | bool(law.axis.support.points and isinstance(law, Mix)), step, -1)


def quantile_values(law: Law, given: np.ndarray, *, from_above: bool = False) -> np.ndarray:
    """As `quantile`, for an array and a law without free symbols; `from_above`, at the levels 1 - given."""
    levels = 1 - given if from_above else given
    lowest, highest = map(evaluate, law.axis.support.ends)
    values = np.select([given == int(from_above), given == int(not from_above)], [lowest, highest], np.nan)
    wanted = (given > 0) & (given < 1)
    step = np.where(wanted, _steps_reached(law, levels), -1)
    values[step >= 0] = np.array([evaluate(place) for place in _steps(law)[0]])[step[step >= 0]]
    wanted &= step < 0
    for upper in (False, True):
        if (chosen := wanted & ((levels > 0.5) == upper)).any():
            function = compile_expression((_LEVEL,), _numeric_formula(law, upper, from_above), relative=True)
            values[chosen] = np.clip(function(given[chosen] if given.ndim else float(given)), lowest, highest)
    return values


@lru_cache(maxsize=256)
def _numeric_formula(law: Law, upper: bool, from_above: bool) -> sp.Expr:
    level = 1 - _LEVEL if from_above else _LEVEL
    if law.axis.support.points:
        return quantile_formula(law, level)
    if on_integers(
        law
    ):  # A level that is a rounded value of the distribution function still finds its integer.
        return _root(law, level - int(upper != from_above) * sp.Rational(1, 2**53), upper=upper)
    inverse = _inverse(law, level)
    return _root(law, level, upper=upper) if inverse is None or inverse.has(Root) else inverse
