"""Reading a typed density: its formula, its ranges, and the support that the formula itself implies."""

from __future__ import annotations

from functools import reduce
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_expression, as_scalar
from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.forms import linear_terms, partition, tidy
from symbayes.algebra.logs import implied_by, log_indicator, log_of
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.substitution import log_power_of_zero, substitute
from symbayes.algebra.support import Axis, Support, restrict
from symbayes.algebra.symbols import by_name, free, free_in, involves
from symbayes.errors import ModelError
from symbayes.integration.integral import in_plain_symbol, vanishing_terms
from symbayes.integration.laws import Formula, Law, Plate
from symbayes.integration.pieces import points_of
from symbayes.integration.signs import negative_point


def assumed_support(variable: sp.Expr) -> Support | None:
    """The support that a variable's assumptions give, or None if it has none."""
    axis = Axis(variable)
    if axis.symbol != variable:
        return axis.reachable
    assumed = axis.key.assumptions0
    if not assumed.get("extended_real"):
        return None
    whole = bool(assumed.get("integer"))
    lower = int(whole and bool(assumed.get("positive"))) if assumed.get("nonnegative") else -sp.oo
    upper = -int(whole and bool(assumed.get("negative"))) if assumed.get("nonpositive") else sp.oo
    return Support(lower, upper, whole)


def _support_of_set(values: sp.Set, discrete: bool) -> Support:
    if isinstance(values, sp.FiniteSet):
        return Support.of_points(list(values.args))
    if isinstance(values, sp.Interval):
        ends = values.start, values.end
        opened = [
            bool(flag) and not end.is_infinite
            for flag, end in zip((values.left_open, values.right_open), ends, strict=True)
        ]
        if discrete:
            return Support(ends[0] + int(opened[0]), ends[1] - int(opened[1]), True)
        return Support(*ends, False, None, *opened)
    if values in (sp.S.Integers, sp.S.Naturals, sp.S.Naturals0):
        return Support(values.inf, sp.oo, True)
    if isinstance(values, sp.Range):
        if values.step == 1:
            return Support(values.start, values.stop - 1, True)
        if values.is_finite_set:
            return Support.of_points(list(values))
    if isinstance(values, sp.Intersection):
        parts = [
            _support_of_set(part, discrete or values.has(sp.S.Integers, sp.S.Naturals0, sp.S.Naturals))
            for part in values.args
        ]
        return reduce(lambda whole, part: whole.narrowed(*part.ends, NO_FACTS), parts)
    raise ModelError(f"The support {values} is not an interval, a range of integers or a finite set.")


def read_range(spec: Any, discrete: bool) -> tuple[Axis | None, sp.Expr, sp.Expr]:
    """The axis (None if nothing gives the support), the variable, and a log indicator for any gaps."""
    parts = list(spec) if isinstance(spec, tuple | list | sp.Tuple) else [spec]
    if not 1 <= len(parts) <= 3:
        raise ModelError("A range is (x, lower, upper), (x, a set), or a bare x with assumptions.")
    variable, gaps = as_scalar(parts[0]), sp.S.Zero
    if not free(variable):
        raise ModelError(f"A range starts with its variable, not with {variable}.")
    assumed = assumed_support(variable)
    discrete = discrete or bool(assumed and assumed.discrete)
    if len(parts) == 1:
        support = assumed and (assumed if assumed.discrete == discrete else Support(*assumed.ends, True))
    elif len(parts) == 3:
        support = Support(as_scalar(parts[1]), as_scalar(parts[2]), discrete)
    else:
        listed = isinstance(parts[1], set | frozenset | list | tuple | range)
        values = sp.FiniteSet(*map(as_scalar, parts[1])) if listed else as_expression(parts[1])
        if isinstance(values, sp.Union):
            values, gaps = sp.Interval(values.inf, values.sup), log_indicator(values.as_relational(variable))
        if not isinstance(values, sp.Set):
            raise ModelError(f"The range of {variable} needs two bounds or a set, but has {values}.")
        support = _support_of_set(values, discrete)
    if support is None:
        return None, variable, gaps
    if not support.points and (support.lower == sp.oo or support.upper == -sp.oo or _is_empty(support)):
        raise ModelError(
            f"The range of {variable} is empty: it runs from {support.lower} to {support.upper}."
        )
    if support.discrete and not support.points and all(end.is_number for end in support.ends):
        support = Support(-sp.oo, sp.oo, True).narrowed(*support.ends, NO_FACTS)
    return Axis(variable, support), variable, gaps


def _is_empty(support: Support) -> bool:
    finite = not any(end.is_infinite for end in support.ends)
    return finite and NO_FACTS.holds(Condition(support.upper - support.lower, not support.discrete)) is False


def _axis_from_cases(expr: sp.Expr, variable: sp.Expr, discrete: bool) -> Axis:
    """With no range given, a `Piecewise` or a `Heaviside` must say where the density lives."""
    equalities = [event for event in expr.atoms(sp.Eq) if variable in event.args]
    if equalities and all(isinstance(event, sp.Eq) for event in expr.atoms(sp.Rel) if event.has(variable)):
        points = [event.rhs if event.lhs == variable else event.lhs for event in equalities]
        otherwise = substitute(expr, dict.fromkeys(equalities, sp.false))
        if otherwise in (0, sp.nan) or set(points) <= {0, 1}:
            return Axis(
                variable, Support.of_points(points if otherwise in (0, sp.nan) else [sp.S.Zero, sp.S.One])
            )
    if not any(node.has(variable) for node in expr.atoms(sp.Piecewise, sp.Heaviside)):
        raise ModelError(
            f"The support of {variable} is not known. "
            f"Give its range, as in Density(expr, ({variable}, 0, sp.oo)), "
            f'or its assumptions, as in sp.Symbol("{variable}", positive=True).'
        )
    return Axis(variable, Support(discrete=discrete))


def from_random_variable(variable: sp.Expr) -> tuple[sp.Expr, tuple[Any, ...], bool]:
    """The formula, the range and the discreteness of a `sympy.stats` variable."""
    from sympy.stats.rv import RandomSymbol

    distribution = getattr(getattr(variable, "pspace", None), "distribution", None)
    if not isinstance(variable, RandomSymbol) or distribution is None:
        raise ModelError("A density needs the range of its variable, as in Density(expr, (x, 0, sp.oo)).")
    symbol = variable.symbol
    if hasattr(distribution, "pmf"):
        formula = distribution.pmf(symbol)
        # These formulas test the support by themselves, in ways that are not inequalities.
        if type(distribution).__name__ != "BernoulliDistribution" and isinstance(formula, sp.Piecewise):
            formula = formula.args[0].expr if len(formula.args) == 2 else formula
        support = sp.FiniteSet(*distribution.set) if isinstance(distribution.set, set) else distribution.set
    else:
        formula, support = distribution.pdf(symbol), distribution.set
    parameters = {inner: inner.symbol for inner in formula.atoms(RandomSymbol)}
    return (
        formula.xreplace(parameters),
        (symbol, support.xreplace(parameters)),
        not variable.pspace.is_Continuous,
    )


def read_density(expr: sp.Expr, ranges: tuple[Any, ...], discrete: bool) -> Law:
    read = [read_range(spec, discrete) for spec in ranges]
    axes = [axis or _axis_from_cases(expr, variable, discrete) for axis, variable, _ in read]
    by_name(free_in([expr, *(part for axis in axes for part in (axis.variable, *axis.support.ends))]))
    if len({axis.key for axis in axes}) < len(axes) and not all(axis.symbol.is_Indexed for axis in axes):
        raise ModelError("A variable is listed twice among the ranges.")
    if undefined := expr.atoms(sp.core.function.AppliedUndef):
        raise ModelError(f"{next(iter(undefined))} is an undefined function. Write its formula in its place.")
    row, limits = _one_row(expr, axes)
    facts = reduce(Facts.__or__, (axis.facts for axis in axes))
    if row == 0 or (facts.sign(row) == -1):
        raise ModelError(f"A density must be positive somewhere and negative nowhere, but this is {row}.")
    varies = involves(axis.key for axis in axes)
    implied = [] if row.has(sp.Product) else implied_by(row, facts, varies)
    facts = facts.assume(*implied)
    log_density = _log_at_points(row, axes[0], facts) if len(axes) == 1 else None
    log_density = log_of(row, facts) if log_density is None else log_density
    if limits:
        log_density = _log_of_one_row(log_density, limits, axes)
    log_density += sp.Add(*(gaps for _, _, gaps in read))
    for place, axis in enumerate(axes):
        plain, there, back = in_plain_symbol(axis, facts, log_density)
        outer = facts.without(involves([axis.key]))
        inside, narrowed = restrict(
            there(log_density) + vanishing_terms(there(log_density), plain, outer), plain, outer
        )
        log_density, axes[place] = back(inside), axis.on(narrowed.support)
    stated, on_variables = partition([condition.gap for condition in implied], varies)
    law = Formula(tuple(axes), log_density, stated=tuple(each for each in implied if each.gap in stated))
    _require_real(law, [each for each in implied if each.gap in on_variables])
    return Plate(law, limits) if limits else law


def _require_real(law: Formula, conditions: list[Condition]) -> None:
    if law.log_density.has(LogIndicator):
        return
    for condition in conditions:
        if (point := negative_point(condition, law.facts, [axis.symbol for axis in law.axes])) is not None:
            raise ModelError(
                f"The formula needs {condition} to be real and not negative, and that fails at {point}. "
                "Give the range on which it is a density."
            )


def _log_at_points(expr: sp.Expr, axis: Axis, facts: Facts) -> sp.Expr | None:
    """A density given case by case on a few values, as one formula."""
    variable, points = axis.variable, points_of(axis.support, 20)
    if not points or not any(node.has(variable) for node in expr.atoms(sp.Piecewise, sp.KroneckerDelta)):
        return None
    logs = [log_of(substitute(expr, {variable: point}), facts) for point in points]
    at = [1 - variable, variable] if points == [0, 1] else [sp.KroneckerDelta(variable, p) for p in points]
    return sp.Add(
        *(log_power_of_zero(k) if log == -sp.oo else k * log for k, log in zip(at, logs, strict=True))
    )


def _one_row(expr: sp.Expr, axes: list[Axis]) -> tuple[sp.Expr, tuple[Any, ...]]:
    """The formula in the range's own index, and the limits of its products and sums over the variable."""
    varies = involves(axis.key for axis in axes if axis.symbol.is_Indexed)
    nodes = [node for node in sp.ordered(expr.atoms(sp.Product, sp.Sum)) if varies(node.function)]
    if not nodes:
        return expr, ()
    entry = axes[0].symbol
    outermost = [node for node in nodes if not any(other is not node and other.has(node) for other in nodes)]
    renamed, limits = {}, set()
    for node in outermost:
        used = next(each for each in sp.ordered(node.function.atoms(sp.Indexed)) if each.base == entry.base)
        renamed[node] = node.xreplace(dict(zip(used.indices, entry.indices, strict=True)))
        limits.add(tuple(tuple(limit) for limit in renamed[node].limits))
    if len(limits) > 1:
        raise ModelError(f"The products and sums over {entry} must all have one range.")
    if isinstance(expr, sp.Product):
        return renamed[expr].function, limits.pop()
    return expr.xreplace(renamed), limits.pop()


def _log_of_one_row(log_density: sp.Expr, limits: tuple[Any, ...], axes: list[Axis]) -> sp.Expr:
    """One row's share of a log density that was typed for the whole sample."""
    varies = involves(axis.key for axis in axes)
    if not any(map(varies, log_density.atoms(sp.Sum))):
        return log_density
    count = sp.Mul(*(last - first + 1 for _, first, last in limits))
    terms = linear_terms(log_density, varies)
    if tangled := [part for _, part in terms if part != 1 and type(part) is not sp.Sum]:
        raise ModelError(f"The term {tangled[0]} is not a sum over the rows, so they are not independent.")
    return sp.Add(*(tidy(c / count) if part == 1 else c * part.function for c, part in terms))
