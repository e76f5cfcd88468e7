"""Changes of variable that the statistics of a kernel suggest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symbayes.algebra.logs import refine
from symbayes.algebra.monotone import Monotone, monotone
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free_in, unused_stand_in
from symbayes.integration.kernel import Kernel, collect
from symbayes.integration.laws import Formula, Law, Mapped
from symbayes.integration.solved import Solved

_MAX_CHANGES = 2
_MAX_STATISTICS = 4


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


def changed(kernel: Kernel, chart: Monotone, new: sp.Symbol) -> Kernel:
    """The kernel of `new`, the chart of the variable, with the Jacobian."""
    axis = Axis(new, kernel.support.between(*chart.image(*kernel.support.ends, kernel.facts)))
    facts = kernel.outer | axis.facts
    old = chart.inverse().at(new, facts)
    log_kernel = refine(substitute(kernel.statistics_part, {kernel.variable: old}), facts)
    log_jacobian = 0 if kernel.support.discrete else chart.inverse().log_slope(new, facts)
    return collect(log_kernel + log_jacobian, axis, kernel.outer)


def change_variable(
    kernel: Kernel, finish: Callable[[Kernel], Solved | None], changes: int = _MAX_CHANGES
) -> Solved | None:
    """The first monotone function of the variable in which `finish` can do the integral."""
    options = _options(kernel)
    for again in (False, True)[:changes]:
        for candidate, chart, other in options:
            solved = change_variable(other, finish, changes - 1) if again else finish(other)
            if solved is not None:
                return _mapped_back(kernel, candidate, chart, solved)
    return None


@lru_cache(maxsize=256)
def _options(kernel: Kernel) -> list[tuple[sp.Expr, Monotone, Kernel]]:
    if kernel.support.points or len(kernel.terms) > _MAX_STATISTICS:
        return []
    inner = () if kernel.support.discrete else _inner_functions(kernel)
    candidates = [each for each in dict.fromkeys([*inner, *_shifts(kernel)]) if each != kernel.variable]
    if kernel.support.discrete:
        candidates = list(filter(kernel.facts.is_integer, candidates))
    new = unused_stand_in("u", free_in([kernel.varying, kernel.variable, *kernel.support.ends]))
    charts = [(candidate, monotone(candidate, kernel.variable, kernel.facts)) for candidate in candidates]
    return [(candidate, chart, changed(kernel, chart, new)) for candidate, chart in charts if chart]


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
