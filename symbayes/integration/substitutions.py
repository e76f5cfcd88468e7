"""Changes of variable that the statistics of a kernel suggest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.logs import refine
from symbayes.algebra.monotone import Monotone, monotone
from symbayes.algebra.special import LogGamma
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free_in, unused_stand_in
from symbayes.integration.kernel import Kernel, collect
from symbayes.integration.laws import Formula, Law, Mapped
from symbayes.integration.solved import Solved

_MAX_STATISTICS = 4
_KNOWN_NODES = (sp.Symbol, sp.Tuple, sp.Add, sp.Mul, sp.Pow, sp.log, sp.exp, sp.cos, sp.sin, sp.Abs, LogGamma)


def _inner_functions(kernel: Kernel) -> Iterator[sp.Expr]:
    """Functions of the variable that stand where a family would have the variable itself."""
    for statistic in kernel.terms:
        inner = statistic
        if isinstance(statistic, sp.log | sp.Abs):
            inner = kernel.split(statistic.args[0])[0]
        if inner.is_Pow and inner.exp == 2 and (inner.base.is_Add or isinstance(inner.base, sp.log)):
            inner = kernel.split(inner.base)[0]
        inner = -inner if inner.could_extract_minus_sign() else inner
        if inner.is_Pow and kernel.facts.sign(inner.exp) == -1 and inner.exp != -1:
            yield 1 / inner
        if isinstance(inner, sp.log) and kernel.facts.sign(inner) == -1:
            inner = -inner
        yield inner


def _shifts(kernel: Kernel) -> Iterator[sp.Expr]:
    """Affine maps that take the roots of the logs, or else the support's ends, to 0 and 1."""
    variable, support = kernel.variable, kernel.support
    roots: dict[sp.Expr | None, list[sp.Expr]] = {variable: [], -variable: []}
    for statistic in kernel.terms:
        inner, offset = kernel.inside_log(statistic)
        roots.get(inner, []).append(-offset if inner == variable else offset)
    lowers = [root for root in [*roots[variable][:2], support.lower] if root != -sp.oo]
    uppers = [root for root in [*roots[-variable][:2], support.upper] if root != sp.oo]
    if not (lowers and uppers):
        lowers, uppers = lowers[::-1], uppers[::-1]
    if support.discrete:
        yield from [variable - lower for lower in lowers] + [upper - variable for upper in uppers]
        return
    rising = kernel.only(variable) and kernel.facts.sign(kernel.terms.get(variable, sp.S.Zero)) == 1
    if not rising:
        yield from ((variable - lower) / (upper - lower) for lower in lowers for upper in uppers)
        yield from (variable - lower for lower in lowers)
    yield from (upper - variable for upper in uppers)
    if lowers and uppers and kernel.statistics_part.has(sp.cos, sp.sin):
        yield variable - (support.lower + support.upper) / 2


@lru_cache(maxsize=256)
def changed(kernel: Kernel, chart: Monotone) -> Kernel:
    """The kernel of the chart of the variable, with the Jacobian."""
    new = unused_stand_in("u", free_in([kernel.varying, kernel.variable, *kernel.support.ends]))
    axis = Axis(new, kernel.support.between(*chart.image(*kernel.support.ends, kernel.facts)))
    facts = kernel.outer | axis.facts
    old = chart.inverse().at(new, facts)
    log_kernel = refine(substitute(kernel.statistics_part, {kernel.variable: old}), facts)
    log_jacobian = 0 if kernel.support.discrete else chart.inverse().log_slope(new, facts)
    return collect(log_kernel + log_jacobian, axis, kernel.outer)


def change_variable(kernel: Kernel, finish: Callable[[Kernel], Solved | None]) -> Solved | None:
    """The first monotone function of the variable, or of such a function, in which `finish` succeeds."""
    options = _options(kernel, shifts=True)
    for candidate, chart, _ in options:
        if (solved := finish(changed(kernel, chart))) is not None:
            return _mapped_back(kernel, candidate, chart, solved)
    for candidate, chart, is_shift in options:
        middle = changed(kernel, chart)
        for second, second_chart, _ in _options(middle, shifts=not is_shift):
            if (solved := finish(changed(middle, second_chart))) is not None:
                return _mapped_back(
                    kernel, candidate, chart, _mapped_back(middle, second, second_chart, solved)
                )
    return None


@lru_cache(maxsize=256)
def _options(kernel: Kernel, *, shifts: bool) -> list[tuple[sp.Expr, Monotone, bool]]:
    """Each candidate, its chart, and whether it is affine."""
    statistics = sp.Tuple(*kernel.terms)
    smooth = all(
        isinstance(node, _KNOWN_NODES) or not kernel.depends(node)
        for node in sp.preorder_traversal(statistics)
    )
    if kernel.support.points or len(kernel.terms) > _MAX_STATISTICS or not smooth:
        return []
    # A shift would only bury a power or an exponential of the bare variable.
    powers = (node.exp for node in statistics.atoms(sp.Pow) if node.base == kernel.variable)
    shifts = (
        shifts
        and all(power == 2 for power in powers)
        and not any(map(kernel.depends, statistics.atoms(sp.exp)))
    )
    candidates = dict.fromkeys(() if kernel.support.discrete else _inner_functions(kernel), False)
    candidates |= dict.fromkeys(_shifts(kernel) if shifts else (), True)
    usable = [
        (candidate, monotone(candidate, kernel.variable, kernel.facts), is_shift)
        for candidate, is_shift in candidates.items()
        if candidate != kernel.variable
        and (not kernel.support.discrete or kernel.facts.is_integer(candidate))
    ]
    return [(candidate, chart, is_shift) for candidate, chart, is_shift in usable if chart]


def _mapped_back(kernel: Kernel, candidate: sp.Expr, chart: Monotone, solved: Solved) -> Solved:
    base, new = solved.law, solved.law.axis.variable
    if isinstance(base, Formula):
        law: Law = Formula((kernel.axis,), kernel.statistics_part - solved.log_mass, normalised=True)
    elif isinstance(base, Mapped):
        law = Mapped(kernel.axis, Monotone(chart.steps + base.chart.steps), base.base)
    else:
        law = Mapped(kernel.axis, chart, base)
    text = "Shift to {0} = {1}." if kernel.support.discrete else "Change to {0} = {1}, with its Jacobian."
    return replace(solved, law=law).times(kernel.constant).after(text, new, candidate)
