"""Kernels that are sums of simpler ones: over the sides of a kink, the terms of a sum, or a few points."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.facts import Condition, Facts, conditions_of
from symbayes.algebra.finite_tails import TAILS, as_finite_sum
from symbayes.algebra.forms import Terms, linear_in, linear_terms, multiply_out, tidy
from symbayes.algebra.logs import indicated, indicator, log_indicator, plain_log
from symbayes.algebra.monotone import monotone
from symbayes.algebra.results import exponentiate
from symbayes.algebra.special import Exp, LogGauss, LogIndicator, LogKummer, LogSumExp, LogTricomi
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free, stand_in, unbound_nodes
from symbayes.errors import ImproperError, LimitError
from symbayes.integration.family import Rule
from symbayes.integration.kernel import Kernel
from symbayes.integration.laws import Atom
from symbayes.integration.recognition import within
from symbayes.integration.solved import Solved, Solver, mixed, summed, unnamed
from symbayes.numeric.compiler import evaluate

MAX_SUMMED_POINTS = 300
_MAX_KINKS = 14
_MAX_SYMBOLIC_KINKS = 3
_MAX_SIGNED_TERMS = 16
_LEAST_SHARE = 1e-12  # terms that cancel more than this would leave too few digits

Case = tuple[sp.Expr, dict[sp.Basic, sp.Basic]]


def _cases_of(node: sp.Basic, discrete: bool) -> list[Case]:
    """The log indicator of each side of a kink, and what the node is on that side."""

    def sides(condition: Condition, inside: sp.Basic, outside: sp.Basic) -> list[Case]:
        return [(indicator(condition), {node: inside}), (indicator(condition.negated()), {node: outside})]

    def at_zero(gap: sp.Expr, below: sp.Basic, at: sp.Basic, above: sp.Basic) -> list[Case]:
        point = [(log_indicator(sp.Eq(gap, 0, evaluate=False)), {node: at})] * discrete
        return [
            (indicator(Condition(-gap)), {node: below}),
            *point,
            (indicator(Condition(gap)), {node: above}),
        ]

    args = node.args
    if isinstance(node, sp.Abs):
        return sides(Condition(args[0]), args[0], -args[0])[::-1]
    if isinstance(node, sp.Max | sp.Min):
        first, second = (node.func(*args[:k], *args[k + 1 :]) for k in (1, 0))
        gap = args[0] - args[1] if isinstance(node, sp.Max) else args[1] - args[0]
        return sides(Condition(gap), first, second)
    if isinstance(node, sp.sign | sp.Heaviside):
        return at_zero(args[0], *(node.func(sp.S(k), *args[1:]) for k in (-1, 0, 1)))
    if isinstance(node, LogIndicator):
        return sides(indicated(node), sp.S.Zero, -sp.oo)
    if isinstance(node, sp.Eq | sp.Ne | sp.KroneckerDelta):
        apart, together = node.func(0, 1), node.func(0, 0)
        return (
            at_zero(args[0] - args[1], apart, together, apart) if discrete else [(sp.S.Zero, {node: apart})]
        )
    return sides((conditions_of(node) or [])[0], sp.true, sp.false)


_KINKS = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, LogIndicator, sp.Rel, sp.KroneckerDelta)


def kink_cases(expr: sp.Expr, axis: Axis, facts: Facts) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """For the first kink that can be located: each side's log indicator, and `expr` on that side."""
    kinks = [
        node
        for node in dict.fromkeys(unbound_nodes(expr))
        if isinstance(node, _KINKS) and axis.variable in free(node)
    ]
    placed = all(free(kink) == {axis.variable} for kink in kinks)
    if len(kinks) > (_MAX_KINKS if placed else _MAX_SYMBOLIC_KINKS):
        return None
    for kink in kinks:
        cases = _cases_of(kink, axis.support.discrete)
        gaps = [node.args[0] for side, _ in cases for node in side.atoms(LogIndicator)]
        charts = [monotone(gap, axis.variable, facts) for gap in gaps]
        if all(chart and chart.preimage(sp.S.Zero, facts) is not None for chart in charts):
            return [(side, substitute(expr, swap)) for side, swap in cases]
    return None


def _solve_all(
    logs: list[sp.Expr], kernel: Kernel, prefer: Rule | None, solve: Solver
) -> list[Solved] | None:
    parts = []
    for log_kernel in logs:
        part = solve(log_kernel, kernel.axis, kernel.outer, prefer)
        # A sum of hypergeometric functions is slower to evaluate than the integral, and no easier to read.
        if part is None or part.log_mass.has(LogKummer, LogGauss, LogTricomi):
            return None
        parts.append(part)
    return parts


def split_at_kink(kernel: Kernel, prefer: Rule | None, solve: Solver) -> Solved | None:
    cases = None if kernel.support.points else kink_cases(kernel.statistics_part, kernel.axis, kernel.facts)
    parts = cases and _solve_all(
        [side + rest for side, rest in cases if rest != -sp.oo], kernel, prefer, solve
    )
    if not parts:
        return None
    return summed(parts).times(kernel.constant).after("Split the range where the formula changes.")


def points_of(support: Support, most: int = MAX_SUMMED_POINTS) -> list[sp.Expr] | None:
    """The values of a discrete variable, if they are few."""
    if support.points or not support.discrete:
        return list(support.points) if support.points else None
    width = support.upper - support.lower
    return [support.lower + k for k in range(width + 1)] if width.is_Integer and width < most else None


def sum_over_points(kernel: Kernel) -> Solved | None:
    """A finite sum, of the kernel as it was written, which is defined at every point."""
    if not (points := points_of(kernel.support)):
        return None
    variable, whole = kernel.variable, kernel.varying + kernel.written_constant
    parts = [Solved(Atom(variable, point), substitute(whole, {variable: point})) for point in points]
    return mixed(parts).after("Sum over the values of {0}.", variable) if len(parts) > 1 else parts[0]


def _reference_range(kernel: Kernel) -> tuple[sp.Expr, sp.Expr]:
    for ends in ((0, 1), (0, sp.oo)):
        if within(kernel.support, Support(*ends), kernel.facts):
            return sp.S(ends[0]), sp.S(ends[1])
    return kernel.support.ends


def _summands(statistic: sp.Expr, kernel: Kernel, ends: dict[sp.Dummy, sp.Expr]) -> Terms | None:
    """The terms of the sum whose log the statistic is.

    A linear factor is written by its values at the ends of the range, so that no term is negative.
    """
    if isinstance(statistic, LogSumExp):
        return [(sp.S.One, Exp(term)) for term in statistic.args]
    if not (isinstance(statistic, sp.log) and statistic.args[0].is_Add):
        return None
    total = statistic.args[0]
    if (line := linear_in(total, kernel.variable)) is None:
        return linear_terms(total, kernel.depends, powers=True)
    (lower, upper), (rise, fall) = _reference_range(kernel), ends
    if lower == -sp.oo or total in ends.values():
        return None
    at_lower = tidy(line[0] * lower + line[1])
    if upper == sp.oo:
        return [(at_lower, sp.S.One), (line[0], rise)]
    return [(at_lower / (upper - lower), fall), (tidy(line[0] * upper + line[1]) / (upper - lower), rise)]


def expand_sums(kernel: Kernel, prefer: Rule | None, solve: Solver, most_terms: int) -> Solved | None:
    """Whole powers of sums, multiplied out: a mixture if every term is positive."""
    tails = {node: as_finite_sum(node, most_terms) for node in kernel.terms if isinstance(node, TAILS)}
    if tails:
        if None in tails.values():
            return None
        solved = solve(substitute(kernel.statistics_part, tails), kernel.axis, kernel.outer, prefer)
        return solved and solved.times(kernel.constant)
    lower, upper = _reference_range(kernel)
    ends = {stand_in("rise"): kernel.variable - lower, stand_in("fall"): upper - kernel.variable}
    terms, rest = [(sp.S.One, sp.S.One)], sp.S.Zero
    for statistic, power in kernel.terms.items():
        try:
            summands = _summands(statistic, kernel, ends) if power.is_Integer and power > 0 else None
        except LimitError:
            return None
        if summands is None:
            rest += power * statistic
            continue
        for _ in range(power):
            if max(len(terms), power + 1) > most_terms or len(summands) > 2 * most_terms:
                return None
            if len(terms) * len(summands) > 8 * most_terms:
                return None
            try:
                terms = multiply_out(terms, summands)
            except LimitError:
                return None
    if not 1 < len(terms) <= most_terms:
        return None
    return _sum_of_terms([(c, substitute(part, ends)) for c, part in terms], rest, kernel, prefer, solve)


def _sum_of_terms(
    terms: Terms, rest: sp.Expr, kernel: Kernel, prefer: Rule | None, solve: Solver
) -> Solved | None:
    signs = [kernel.facts.sign(c * part) for c, part in terms]
    if None in signs or (-1 in signs and len(terms) > _MAX_SIGNED_TERMS):
        return None
    logs = [rest + kernel.log(sign * c * part) for sign, (c, part) in zip(signs, terms, strict=True)]
    if -1 not in signs:
        parts = _solve_all(logs, kernel, prefer, solve)
        return parts and summed(parts).times(kernel.constant).after("Multiply out: each term is a component.")  # type: ignore[return-value]
    try:
        parts = _solve_all(logs, kernel, prefer, solve)
    except ImproperError:
        return None  # terms of both signs may diverge while their sum does not
    if parts is None or any(part.conditions for part in parts):
        return None
    masses = [exponentiate(part.log_mass) for part in parts]
    mass = sp.Add(*(sign * each for sign, each in zip(signs, masses, strict=True)))
    share = substitute(mass / sp.Add(*masses), dict.fromkeys(kernel.outer.vanishing, sp.S.Zero))
    if not free(share) and not evaluate(share) > _LEAST_SHARE:
        return None
    return unnamed(kernel, plain_log(mass)).after("Multiply out, and integrate term by term.")
