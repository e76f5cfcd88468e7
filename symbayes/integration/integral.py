"""The one operation: the integral of a kernel over a support, and the density that it normalises."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.forms import size
from symbayes.algebra.logs import indicator, is_impossible, plain_log, refine
from symbayes.algebra.special import Exp, LogGamma
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, restrict
from symbayes.algebra.symbols import free, unused_stand_in
from symbayes.derivation.recorder import record, recording
from symbayes.derivation.steps import Equation, Label, Recognition
from symbayes.errors import ImproperError
from symbayes.integration.euler import elementary_integral, euler_integral
from symbayes.integration.family import Rule, families
from symbayes.integration.kernel import Kernel, collect
from symbayes.integration.laws import Change, Formula
from symbayes.integration.order import inside_first
from symbayes.integration.pieces import expand_sums, split_at_kink, sum_over_points
from symbayes.integration.recognition import recognise
from symbayes.integration.solved import Solved, unnamed
from symbayes.integration.substitutions import change_variable
from symbayes.numeric.integrals import Quadrature, Series

# A short sum reads better as a mixture than as a special function; a long one is the last resort.
_SHORT_EXPANSION = 12
_LONG_EXPANSION = 128


def in_plain_symbol(axis: Axis, facts: Facts, *exprs: sp.Expr) -> tuple[Axis, Change, Change]:
    """The axis of a plain symbol that stands for the variable, and the changes to it and back."""
    if isinstance(axis.variable, sp.Symbol):
        return axis, lambda expr: expr, lambda expr: expr
    plain = Axis(unused_stand_in("v", free(sp.Tuple(*exprs))), axis.support)
    inside = facts | plain.facts | axis.facts
    forward = {axis.symbol: axis.chart.inverse().at(plain.variable, inside), axis.variable: plain.variable}
    return (
        plain,
        lambda expr: substitute(expr, forward),
        lambda expr: _refined_powers(substitute(expr, {plain.variable: axis.variable}), axis, inside),
    )


def _refined_powers(expr: sp.Expr, axis: Axis, facts: Facts) -> sp.Expr:
    """sqrt(sigma**2) is sigma again."""
    roots = {node: refine(node, facts) for node in expr.atoms(sp.Pow) if node.base == axis.variable}
    return substitute(expr, roots) if axis.symbol != axis.variable else expr


def vanishing_terms(log_kernel: sp.Expr, axis: Axis, facts: Facts) -> sp.Expr:
    """1/Gamma(k) is 0 at every integer k <= 0, which bounds a discrete variable without saying so."""
    if not axis.support.discrete:
        return sp.S.Zero
    inside, terms = facts | axis.facts, (term.as_coeff_Mul() for term in sp.Add.make_args(log_kernel))
    below = [node.args[0] for weight, node in terms if isinstance(node, LogGamma) and weight < 0]
    whole = [
        argument for argument in below if axis.variable in free(argument) and inside.is_integer(argument)
    ]
    return sp.Add(*(indicator(Condition(argument)) for argument in whole if not inside.positive(argument)))


@lru_cache(maxsize=1_024)
def prepared(log_kernel: sp.Expr, axis: Axis, facts: Facts) -> tuple[Kernel, sp.Expr]:
    """The kernel on the support that its indicators leave, and the log indicator that this is not empty."""
    log_kernel, narrowed = restrict(log_kernel + vanishing_terms(log_kernel, axis, facts), axis, facts)
    support, occupied = narrowed.support, sp.S.Zero
    if support != axis.support and not any(end.is_infinite for end in support.ends):
        width = Condition(support.upper - support.lower, strict=not support.discrete)
        occupied, facts = _occupied(support.ends, width.strict, axis, facts), facts.assume(width)
    if occupied == -sp.oo or is_impossible(log_kernel):
        return collect(sp.S.Zero, axis, facts), -sp.oo
    return collect(log_kernel, narrowed, facts), occupied


def _occupied(ends: tuple[sp.Expr, sp.Expr], strict: bool, axis: Axis, facts: Facts) -> sp.Expr:
    """Every lower bound is below every upper bound. The axis's own two are, already."""
    lowers, uppers = (
        end.args if isinstance(end, kind) else (end,)
        for end, kind in zip(ends, (sp.Max, sp.Min), strict=True)
    )
    pairs = [(lower, upper) for lower in lowers for upper in uppers if (lower, upper) != axis.support.ends]
    total = sp.Add(*(refine(indicator(Condition(upper - lower, strict)), facts) for lower, upper in pairs))
    return -sp.oo if is_impossible(total) else total


def _solve(log_kernel: sp.Expr, axis: Axis, facts: Facts, prefer: Rule | None) -> Solved | None:
    return _solve_with(log_kernel, axis, facts, prefer, families())


@lru_cache(maxsize=1_024)
def _solve_with(
    log_kernel: sp.Expr, axis: Axis, facts: Facts, prefer: Rule | None, _known: tuple[Rule, ...]
) -> Solved | None:
    """The first rewrite that gives a closed form. `_known` keys the cache, since a user may add a family."""
    kernel, occupied = prepared(log_kernel, axis, facts)
    if occupied == -sp.oo:
        return Solved(Formula((axis,), sp.S.Zero), -sp.oo)
    rewrites: tuple[Callable[[], Solved | None], ...] = (
        lambda: recognise(kernel, prefer),
        lambda: None if kernel.terms else sum_over_points(kernel),
        lambda: change_variable(kernel, lambda other: recognise(other, prefer)),
        lambda: sum_over_points(kernel),
        lambda: split_at_kink(kernel, prefer, _solve),
        lambda: expand_sums(kernel, prefer, _solve, _SHORT_EXPANSION),
        lambda: elementary_integral(kernel),
        lambda: euler_integral(kernel) or change_variable(kernel, euler_integral),
        lambda: expand_sums(kernel, prefer, _solve, _LONG_EXPANSION),
    )
    solved = next((found for rewrite in rewrites if (found := rewrite()) is not None), None)
    return solved and solved.times(occupied)


def numeric_integral(integrand: sp.Expr, axis: Axis) -> sp.Expr:
    """The integral or the sum over the axis, left for quadrature."""
    support = axis.support
    if support.points:
        return sp.Add(*(substitute(integrand, {axis.variable: point}) for point in support.points))
    return (Series if support.discrete else Quadrature)(integrand, (axis.variable, *support.ends))


def obstacle(kernel: Kernel) -> str:
    """Names the term that keeps a kernel out of every family."""
    worst = max(
        kernel.terms, key=lambda statistic: (statistic.has(LogGamma), size(statistic)), default=sp.S.One
    )
    others = sorted(str(statistic) for statistic in kernel.terms if statistic != worst)
    beside = f" beside {', '.join(others[:4])}" if others else ""
    return f"the log kernel has the term {worst}{beside} on {kernel.support}, which fits no family"


def _fallback(log_kernel: sp.Expr, axis: Axis, facts: Facts) -> Solved:
    kernel, occupied = prepared(log_kernel, axis, facts)
    if kernel.support.discrete:
        # The canonical gamma functions may be infinite where the formula as written is not.
        kernel = replace(kernel, terms={kernel.varying: sp.S.One}, constant=kernel.written_constant)

    def closed(component: sp.Expr, inside: Facts) -> sp.Expr | None:
        found = closed_integral(component, kernel.axis, inside)
        return Exp(found.log_mass) if found and all(map(inside.holds, found.conditions)) else None

    mass = inside_first(kernel.statistics_part, kernel.variable, kernel.outer, closed)
    mass = numeric_integral(Exp(kernel.statistics_part), kernel.axis) if mass is None else mass
    solved = unnamed(kernel, plain_log(mass))
    return replace(solved, obstacle=obstacle(prepared(log_kernel, axis, facts)[0])).times(occupied)


def closed_integral(
    log_kernel: sp.Expr, axis: Axis, facts: Facts, prefer: Rule | None = None
) -> Solved | None:
    """The integral, if it has a closed form. A divergent one is an `ImproperError`."""
    plain, there, back = in_plain_symbol(axis, facts, log_kernel)
    try:
        solved = _solve(there(log_kernel), plain, facts, prefer)
    except ImproperError as error:
        raise ImproperError(str(error).replace(str(plain.variable), str(axis.variable))) from None
    return solved and (solved if plain is axis else solved.map(back))


def integrate(log_kernel: sp.Expr, axis: Axis, facts: Facts, prefer: Rule | None = None) -> Solved:
    """The integral of exp(log_kernel): in closed form, or else as a node that quadrature evaluates.

    Where two families fit, `prefer` wins. A divergent closed form is an `ImproperError`.
    """
    if (solved := closed_integral(log_kernel, axis, facts, prefer)) is not None:
        return solved
    plain, there, back = in_plain_symbol(axis, facts, log_kernel)
    solved = _fallback(there(log_kernel), plain, facts)
    if plain is axis:
        return solved
    return replace(
        solved.map(back), obstacle=str(solved.obstacle).replace(str(plain.variable), str(axis.variable))
    )


def record_integral(label: Label, log_kernel: sp.Expr, axis: Axis, facts: Facts, solved: Solved) -> None:
    """The steps by which `integrate` got `solved`: collect, rewrite, recognise."""
    if not recording():
        return
    plain, there, back = in_plain_symbol(axis, facts, log_kernel)
    kernel, _ = prepared(there(log_kernel), plain, facts)
    inside = facts | axis.on(kernel.support).facts
    narrowed = kernel.axis.log_indicator() if kernel.support != plain.support else sp.S.Zero
    # A discrete kernel's canonical gamma functions serve to recognise it, and not to read it.
    collected = back((kernel.varying if kernel.support.discrete else kernel.statistics_part) + narrowed)
    variables = (axis.variable,)
    record(
        Equation(
            label, log_kernel, collected, "collect the factors in {0}", inside, True, variables, variables
        )
    )
    square = kernel.quadratic(plain.variable)
    if square is not None and len(kernel.terms) > 1:
        completed = back(square.weight * (plain.variable - square.centre) ** 2 + narrowed)
        record(Equation(label, collected, completed, "complete the square", inside, True, variables))
    record(
        *solved.route,
        Recognition(label, log_kernel, solved.law, solved.log_mass, facts.assume(*solved.conditions)),
    )
