"""A likelihood with no prior: its parameters, and the values that it allows them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import as_fraction, linear_in
from symbayes.algebra.logs import implied_by
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, free_in, fresh_name, involves, listing
from symbayes.distributions import Flat
from symbayes.errors import ImproperError, ModelError
from symbayes.inference.structure import Sample, Structure, on_allowed_range, read_densities
from symbayes.integration.integral import closed_integral
from symbayes.integration.laws import Formula, Law, Plate
from symbayes.integration.matrix.parts import in_entries
from symbayes.integration.operations import is_normalised


def conditions_on_parameters(rows: Iterable[Law]) -> list[Condition]:
    """What the rows need of the other symbols, whatever is observed."""
    found: list[Condition] = []
    for row in rows:
        # In mean=log(t), it is the logarithm that needs t > 0, and not the family.
        observed = involves(axis.key for axis in row.axes)
        exps = (sp.exp(expr, evaluate=False) for expr in _scalars(row) if free(expr))
        needs = [*row.requirements, *(each for expr in exps for each in implied_by(expr, NO_FACTS, observed))]
        needs = [Condition(as_fraction(each.gap), each.strict) for each in needs]
        own = reduce(Facts.__or__, (axis.facts for axis in row.axes))
        # What one condition settles may split another, as a > 0 does a*b > 0.
        facts = own.assume(*needs).assume(*needs)
        known = facts.assume(*_convergence(row, facts)).assume(*needs).known
        parts = (part for each in known if each not in own.known for part in _factors(each))
        found += [end for part in parts for end in _at_ends(part, row)]
    return found


def _scalars(row: Law) -> list[sp.Expr]:
    return [expr for expr in row.expressions if isinstance(expr, sp.Expr) and not expr.is_Matrix]


def _convergence(row: Law, facts: Facts) -> tuple[Condition, ...]:
    if is_normalised(row) or len(row.axes) > 1:
        return ()
    try:
        solved = closed_integral(row.log_density, row.axis, facts.without(involves([row.axis.key])))
    except ImproperError:
        return ()
    return solved.conditions if solved else ()


def _factors(condition: Condition) -> list[Condition]:
    """p*(1 - p) >= 0 needs both to be, since they cannot both be negative. In a*b, both are taken to be."""
    factors = condition.gap.args if condition.gap.is_Mul else ()
    total = sp.Add(*factors)
    opposed = len(factors) == 2 and total.is_number and total.is_positive
    if opposed or (factors and all(factor.as_base_exp()[0].is_Symbol for factor in factors)):
        return list(NO_FACTS.assume(*(Condition(factor, condition.strict) for factor in factors)).known)
    return [condition]


def allowed(axis: Axis, conditions: Iterable[Condition], rows: list[Law]) -> Axis:
    """The axis on the range that the conditions leave it, less the values that only repeat others.

    A likelihood in s**2 cannot tell s from -s, so there s is positive unless the axis has negative values.
    """

    def unchanged(image: sp.Expr) -> bool:
        exprs = [expr for row in rows for expr in (row.log_density, *row.axes[0].support.ends)]
        return all(substitute(expr, {axis.symbol: image}) == expr for expr in exprs)

    if any(row.log_density.has(sp.cos, sp.sin) for row in rows) and unchanged(axis.symbol + 2 * sp.pi):
        return (
            axis if axis.support.upper - axis.support.lower == 2 * sp.pi else axis.on(Support(-sp.pi, sp.pi))
        )
    even = not axis.support.lower.is_extended_negative and unchanged(-axis.symbol)
    whole = axis.on(Support(sp.S.Zero) if even else Support())
    whole = whole if axis.symbol == axis.variable else whole.on(whole.reachable)
    user = Sample(Formula((), sp.S.Zero, stated=tuple(conditions)), (), None)
    return on_allowed_range(Formula((whole,), sp.S.Zero), [user], []).axis


def read_likelihood(likelihood: Any, parameters: tuple[Any, ...]) -> Structure:
    """One observation, or an indexed sample, with a flat law on each parameter in the order given."""
    if len(parameters) == 1 and isinstance(parameters[0], list):
        parameters = tuple(parameters[0])
    if not parameters:
        raise ModelError("Name the parameters after the likelihood.")
    flats = [Flat(parameter) for parameter in parameters]
    density, *named = read_densities([likelihood, *flats])
    sample = _sample(in_entries(density.law)[0])
    axes = [each.law.axis for each in named]
    if len({axis.key for axis in axes}) < len(axes) or any(axis.symbol.is_Indexed for axis in axes):
        raise ModelError("Name each parameter once, and without an index.")
    if absent := [axis.variable for axis in axes if axis.key not in sample.row.symbols]:
        raise ModelError(
            f"{listing(absent)} is not a parameter of this likelihood; it has {listing(sample.row.symbols)}."
        )
    pool = conditions_on_parameters([sample.row])
    for place, (axis, flat) in enumerate(zip(axes, flats, strict=True)):
        if flat.bare:
            start = axis.on(Support(sp.S.Zero)) if axis.support == Support() else axis
            support = allowed(start, pool, [sample.row]).support.narrowed(*axis.support.ends, NO_FACTS)
            axis = axes[place] = axis.on(replace(support, discrete=axis.support.discrete))
        # The later parameters must leave this one some room.
        width = axis.support.upper - axis.support.lower
        pool = [each for each in pool if axis.key not in free(each.gap)]
        pool += [Condition(width)] * (not any(end.is_infinite for end in axis.support.ends))
    facts = reduce(Facts.__or__, (axis.facts for axis in axes), density.facts)
    return Structure((sample,), tuple(Formula((axis,), sp.S.Zero) for axis in axes), facts)


def _sample(law: Law) -> Sample:
    row, limits = (law.base, law.limits) if isinstance(law, Plate) else (law, ())
    indices = {index for axis in row.axes for index in getattr(axis.symbol, "indices", ()) if index.is_Symbol}
    if len(missing := indices - {limit[0] for limit in limits}) > 1:
        raise ModelError(f"Give the ranges of {listing(missing)} with .over().")
    size = sp.Symbol(fresh_name("nN", free_in(law.expressions)), integer=True, positive=True)
    return Sample(row, (*limits, *((index, sp.S.One, size) for index in missing)), None)


def _at_ends(condition: Condition, row: Law) -> list[Condition]:
    """What a condition that must hold for every observation asks of the parameters alone."""
    if not involves(axis.key for axis in row.axes)(condition.gap):
        return [condition]
    axis, x = row.axes[0], sp.Dummy()
    gap = substitute(condition.gap, {axis.variable: x})
    if len(row.axes) > 1 or axis.key in free(gap) or not (line := linear_in(gap, x)):
        return []
    slope, level = line
    gaps = [slope * sp.sign(end) if end.is_infinite else slope * end + level for end in axis.support.ends]
    return [Condition(gap, strict=False) for gap in gaps if free(gap)]
