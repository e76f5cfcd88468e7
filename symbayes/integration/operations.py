"""What can be done to a law: normalise it, name it, restrict it, change its variable."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import linear_terms, size
from symbayes.algebra.logs import log_indicator, refine
from symbayes.algebra.monotone import monotone
from symbayes.algebra.probing import leaves, probes
from symbayes.algebra.results import merge_logs
from symbayes.algebra.special import LogSumExp
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support, restrict
from symbayes.algebra.symbols import free, involves, listing, unused_stand_in
from symbayes.derivation.recorder import silently
from symbayes.errors import ImproperError, ModelError
from symbayes.integration.binding import broken, is_named
from symbayes.integration.elimination import ancestry, update
from symbayes.integration.factors import Factor
from symbayes.integration.family import Rule, families
from symbayes.integration.integral import closed_integral, in_plain_symbol, prepared
from symbayes.integration.laws import Atom, Chain, Cut, Formula, Law, Mix, Plate, chain
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.integration.matrix.parts import in_entries
from symbayes.integration.pieces import points_of
from symbayes.integration.solved import Solved, mixture
from symbayes.integration.sticks import in_fractions
from symbayes.integration.tails import log_mass_on
from symbayes.numeric.compiler import evaluate

MASS_TOLERANCE = 1e-12
_MAX_STATISTIC_SIZE = 40  # no family has a longer statistic, and searching through one is slow
_PROBE_SCALES = (6, 0.25, 60)


def is_normalised(law: Law) -> bool:
    """Whether the law has mass 1 by construction."""
    return all(part.normalised for part in law.walk() if isinstance(part, Formula))


def normalised(law: Law, facts: Facts = NO_FACTS) -> Solved:
    """The law with mass 1, named if it can be, and the mass that it had, which must be finite."""
    # A formula in several variables is also taken apart here, into one conditional for each.
    if is_normalised(law) and not (isinstance(law, Formula) and len(law.axes) > 1):
        return Solved(law, sp.S.Zero)
    with silently():
        return _normalised(law, facts, families())


@lru_cache(maxsize=512)
def _normalised(law: Law, facts: Facts, _known: tuple[Rule, ...]) -> Solved:
    if isinstance(law, Plate):
        row = normalised(law.base, facts)
        return replace(row, law=Plate(row.law, law.limits))
    if isinstance(law, Chain):
        parts = [normalised(factor, facts | law.facts) for factor in law.factors]
        conditions = tuple(each for part in parts for each in part.conditions)
        return Solved(
            chain([part.law for part in parts]), sp.Add(*(part.log_mass for part in parts)), conditions
        )
    if isinstance(law, Formula) and law.infinite:
        raise ImproperError(f"The integral over {listing(axis.variable for axis in law.axes)} diverges.")
    solved = update((law,), (), facts)
    require_finite(solved)
    return solved


def require_finite(solved: Solved) -> None:
    """Run the quadrature behind a mass, if it has no symbols, so that divergence is an error now."""
    if solved.obstacle and not free(solved.log_mass):
        evaluate(solved.log_mass)


def mass_defect(log_mass: sp.Expr, facts: Facts, choices: dict[sp.Expr, tuple[sp.Expr, ...]]) -> str | None:
    """Words for a case where a mass is not 1; None if it is 1, by algebra or at every test point.

    `choices` lists the values of the symbols that have only a few.
    """
    log_mass = merge_logs(refine(log_mass, facts))
    if log_mass == 0:
        return None
    symbols = leaves([log_mass])
    points = [point for scale in _PROBE_SCALES for point in probes(symbols, facts, 2, scale=scale)]
    for number, point in enumerate(points):
        point |= {
            symbol: values[number % len(values)] for symbol, values in choices.items() if symbol in point
        }
        try:
            value = evaluate(substitute(log_mass, point))
        except ImproperError:
            value = sp.oo
        if not abs(value) <= MASS_TOLERANCE:
            where = ", ".join(f"{symbol} = {float(at):.4g}" for symbol, at in point.items())
            return str(sp.exp(value).evalf(13)) + (f" at {where}" if where else "")
    return None if points else "unknown"


def named(log_density: sp.Expr, axis: Axis, facts: Facts) -> Law:
    """The law of a log density that is known to have mass 1."""
    parts = [part for _, part in linear_terms(log_density, involves([axis.key]))]
    solved = (
        closed_integral(log_density, axis, facts)
        if max(map(size, parts), default=0) <= _MAX_STATISTIC_SIZE
        else None
    )
    if solved is not None and is_named(solved.law):
        return solved.law
    plain, there, back = in_plain_symbol(axis, facts, log_density)
    inside, narrowed = restrict(there(log_density), plain, facts)
    return Formula((narrowed,), inside, normalised=True).map(back)


def log_probability(law: Law, event: Boolean, facts: Facts) -> sp.Expr:
    """log P(event) under a normalised law."""
    facts = law.assumed(facts)
    if isinstance(law, Mix):
        return LogSumExp(*(weight + log_probability(part, event, facts) for weight, part in law.parts))
    if event.has(sp.MatrixSymbol) and is_of_vectors(law):
        law, (event,) = in_entries(law, event)
    laws, event = in_fractions(ancestry(law, event), event)
    log_event = log_indicator(event.to_nnf())
    if len(laws) == 1 and len(laws[0].axes) == 1 and not isinstance(laws[0], Atom | Mix):
        plain, there, _ = in_plain_symbol(laws[0].axis, facts, event)
        kernel, occupied = prepared(there(log_event), plain, facts)
        if not kernel.terms:
            inside = kernel.outer | laws[0].facts.without(lambda gap: laws[0].axis.key in free(gap))
            log_mass = occupied if occupied == -sp.oo else log_mass_on(laws[0], kernel.support, inside)
            return log_mass + kernel.constant + occupied
    with silently():
        return update(laws, (Factor(log_event),), facts, ()).log_mass


def truncated(law: Law, lower: sp.Expr, upper: sp.Expr, facts: Facts) -> Law:
    """The law given that lower <= variable <= upper; not normalised if it was not and cannot be."""
    if isinstance(law, Plate):
        return Plate(truncated(law.base, lower, upper, facts), law.limits)
    facts, support = law.assumed(facts), law.axis.support
    bounds = Axis(law.axis.variable, Support(lower, upper)).log_indicator()
    if isinstance(law, Mix | Atom) or support.points:
        solved = update((law,), (Factor(bounds),), facts)
        if not solved.empty:
            return solved.law
    else:
        inside = support.narrowed(lower, upper, facts)
        if inside.ends == support.ends:
            return law
        if not is_normalised(law) and not broken(_nonempty(inside), facts):
            return _normalised_if_possible(
                Formula((law.axis.on(inside),), law.log_density, stated=law.requirements), facts
            )
        base = law.base if isinstance(law, Cut) else law
        if not broken(_nonempty(inside), facts):
            return Cut(base, inside, log_mass_on(base, inside, facts.assume(*_nonempty(inside))))
    raise ModelError(
        f"{law.axis.variable} has no mass between {lower} and {upper}: its support is {support}."
    )


def _nonempty(support: Support) -> list[Condition]:
    bounded = not (support.lower == -sp.oo or support.upper == sp.oo)
    return [Condition(support.upper - support.lower, not support.discrete)] * bounded


def _normalised_if_possible(law: Law, facts: Facts) -> Law:
    try:
        return normalised(law, facts).law
    except ImproperError:
        return law


def transformed(law: Law, new: sp.Expr, expr: sp.Expr, facts: Facts) -> Law:
    """The law of `new`, which is `expr` of the old variable, with the Jacobian."""
    if isinstance(law, Plate):
        return Plate(transformed(law.base, new, expr, facts), law.limits)
    if isinstance(law, Mix):
        return replace(law, components=tuple(transformed(part, new, expr, facts) for part in law.components))
    facts = law.assumed(facts)
    old = unused_stand_in("old", free(sp.Tuple(expr, *law.expressions)))
    plain, there, _ = in_plain_symbol(law.axis, facts, expr, *law.expressions)
    plain, log_density, expr = (
        Axis(old, plain.support),
        *(substitute(there(part), {plain.variable: old}) for part in (law.log_density, expr)),
    )
    if isinstance(law, Atom):
        return Atom(new, substitute(expr, {old: law.value}))
    if plain.support.discrete and not any(
        old not in free(shift) and facts.is_integer(shift) for shift in (expr - old, expr + old)
    ):
        return transformed(_as_points(law), new, substitute(expr, {old: law.axis.variable}), facts)
    facts = facts.without(lambda gap: law.axis.key in free(gap))
    halves = [
        plain.on(plain.support.narrowed(*ends, facts)) for ends in ((-sp.oo, sp.S.Zero), (sp.S.Zero, sp.oo))
    ]
    for axes in ([plain], halves):
        images = [_image(log_density, axis, new, expr, facts) for axis in axes]
        if None not in images and len({image[1] for image in images if image}) == 1:
            logs = [image[0] for image in images if image]
            log_new = logs[0] + sp.log(len(logs)) if len(set(logs)) == 1 else LogSumExp(*logs)
            axis = next(image[1] for image in images if image)
            if is_normalised(law):
                return named(log_new, axis, facts)
            return Formula((axis,), log_new, stated=law.requirements)
    raise ModelError(
        f"{substitute(expr, {old: law.axis.variable})} is not known to be monotone on {law.axis.support}. "
        "Truncate the density to where it is, or declare the signs of the symbols."
    )


def _image(
    log_density: sp.Expr, axis: Axis, new: sp.Expr, expr: sp.Expr, facts: Facts
) -> tuple[sp.Expr, Axis] | None:
    inside = facts | axis.facts
    if (chart := monotone(refine(expr, inside), axis.variable, inside)) is None:
        return None
    target = Axis(new, axis.support.between(*chart.image(*axis.support.ends, inside)))
    inside = facts | target.facts
    log_new = refine(substitute(log_density, {axis.variable: chart.inverse().at(new, inside)}), inside)
    return log_new + (0 if axis.support.discrete else chart.inverse().log_slope(new, inside)), target


def _as_points(law: Law) -> Law:
    variable = law.axis.variable
    if not (points := points_of(law.axis.support)):
        raise ModelError(f"A discrete {variable} with so many values can only be shifted or reflected.")
    masses = [substitute(law.log_density, {variable: point}) for point in points]
    return mixture(masses, [Atom(variable, point) for point in points])[0]
