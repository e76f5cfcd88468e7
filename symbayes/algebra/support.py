"""Where a variable lives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Condition, Facts
from symbayes.algebra.logs import extreme, indicated, indicator
from symbayes.algebra.monotone import Monotone, monotone
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.symbols import free, involves
from symbayes.errors import ModelError


@dataclass(frozen=True)
class Support:
    """An interval, the integers in it, or a finite list of `points`. An end is closed unless marked open."""

    lower: sp.Expr = -sp.oo
    upper: sp.Expr = sp.oo
    discrete: bool = False
    points: tuple[sp.Expr, ...] | None = None
    open_lower: bool = False
    open_upper: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "lower", sp.sympify(self.lower, strict=True))
        object.__setattr__(self, "upper", sp.sympify(self.upper, strict=True))

    @staticmethod
    def of_points(points: list[sp.Expr]) -> Support:
        points = list(dict.fromkeys(points))
        if not all(point.is_number for point in points):
            return Support(sp.Min(*points), sp.Max(*points), True, tuple(points))
        points.sort()
        consecutive = all(point.is_Integer for point in points) and points[-1] - points[0] < len(points)
        return Support(points[0], points[-1], True, None if consecutive else tuple(points))

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.lower, self.upper

    @property
    def expressions(self) -> tuple[sp.Expr, ...]:
        return self.points or self.ends

    def map(self, function: Callable[[sp.Expr], sp.Expr]) -> Support:
        if self.points:
            return Support.of_points([function(point) for point in self.points])
        return replace(self, lower=function(self.lower), upper=function(self.upper))

    def between(self, lower: sp.Expr, upper: sp.Expr) -> Support:
        return Support(lower, upper, self.discrete)

    def conditions(self, variable: sp.Expr, *, interior: bool = False) -> list[Condition]:
        """The variable is in the range; if `interior`, not at a continuous end, which has no mass."""
        inside = interior and not self.discrete
        below = [] if self.lower == -sp.oo else [Condition(variable - self.lower, inside or self.open_lower)]
        above = [] if self.upper == sp.oo else [Condition(self.upper - variable, inside or self.open_upper)]
        return below + above

    def as_set(self) -> sp.Set:
        if self.points:
            return sp.FiniteSet(*self.points)
        if not self.discrete:
            return sp.Interval(self.lower, self.upper, self.open_lower, self.open_upper)
        if all(end.is_integer or end.is_infinite for end in self.ends):
            return sp.Range(self.lower, self.upper + 1)
        return sp.Intersection(sp.S.Integers, sp.Interval(*self.ends), evaluate=False)

    def narrowed(self, lower: sp.Expr, upper: sp.Expr, facts: Facts) -> Support:
        if self.discrete:
            lower, upper = _whole(lower, 1, False, facts), _whole(upper, -1, False, facts)
        return self.between(
            extreme(sp.Max, [self.lower, lower], facts), extreme(sp.Min, [self.upper, upper], facts)
        )

    def __str__(self) -> str:
        if self.points:
            return "{" + ", ".join(map(str, self.points)) + "}"
        return f"{self.lower}..{self.upper}" if self.discrete else f"({self.lower}, {self.upper})"


def _whole(bound: sp.Expr, side: int, strict: bool, facts: Facts) -> sp.Expr:
    """The first integer past the bound, going up if `side` is 1 and down if it is -1."""
    if bound.is_infinite:
        return bound
    if facts.is_integer(bound):
        return bound + side * strict
    return (sp.floor if (side == 1) == strict else sp.ceiling)(bound) + side * strict


@dataclass(frozen=True)
class Axis:
    """A variable and its support. The variable is a symbol, an entry `t[j]`, or monotone in one symbol."""

    variable: sp.Expr
    support: Support = Support()

    @cached_property
    def symbol(self) -> sp.Expr:
        """The symbol or the entry that the variable is written in."""
        if isinstance(self.variable, sp.Symbol | sp.Indexed | sp.MatrixSymbol):
            return self.variable
        inner = self.variable.atoms(sp.Indexed) or free(self.variable)
        if len(inner) != 1:
            raise ModelError(f"A variable is a symbol or a monotone expression in one, not {self.variable}.")
        return next(iter(inner))

    @property
    def key(self) -> sp.Basic:
        """What `free` lists for an expression that depends on this variable."""
        return self.symbol.base if isinstance(self.symbol, sp.Indexed) else self.symbol

    @cached_property
    def chart(self) -> Monotone:
        """From the symbol to the variable. A power such as sigma**2 implies sigma > 0."""
        symbol = self.symbol
        plain = sp.Dummy()
        written = self.variable.xreplace({symbol: plain})
        below_one = NO_FACTS.assume_positive(plain, 1 - plain)
        for facts in (NO_FACTS, NO_FACTS.assume_positive(plain), below_one):
            if (chart := monotone(written, plain, facts)) is not None:
                return chart
        raise ModelError(f"The variable {self.variable} is not monotone in {symbol}.")

    @cached_property
    def facts(self) -> Facts:
        """What holds wherever there is mass."""
        support = self.support
        facts = NO_FACTS.assume(*support.conditions(self.variable, interior=True))
        if self.symbol != self.variable:
            ends = self.chart.inverse().image(*self.reachable.ends, facts)
            facts = facts.assume(*Support(*ends).conditions(self.symbol, interior=True))
        whole = support.discrete and all(point.is_Integer for point in support.points or ())
        return facts.assume_integer(self.variable) if whole else facts

    @property
    def reachable(self) -> Support:
        """The support, less what the variable cannot be, such as a negative sigma**2."""
        positive = NO_FACTS.assume_positive(self.symbol).positive(self.variable)
        return self.support.narrowed(sp.S.Zero, sp.oo, NO_FACTS) if positive else self.support

    def on(self, support: Support) -> Axis:
        return Axis(self.variable, support)

    def log_indicator(self) -> sp.Expr:
        """0 on the support's range, else -oo."""
        return sp.Add(*map(indicator, self.support.conditions(self.variable)))


def restrict(log_kernel: sp.Expr, axis: Axis, facts: Facts) -> tuple[sp.Expr, Axis]:
    """Move the indicators that bound the variable, a plain symbol, out of the kernel and into its support."""
    variable, support = axis.variable, axis.support
    if support.points or not log_kernel.has(LogIndicator):
        return log_kernel, axis
    kept = []
    for term in sp.Add.make_args(log_kernel):
        weight, node = term.as_coeff_Mul()
        bound = None
        if isinstance(node, LogIndicator) and weight > 0 and involves([variable])(node):
            chart = monotone(node.args[0], variable, facts | axis.facts)
            bound = chart and chart.preimage(sp.S.Zero, facts)
        if bound is None:
            kept.append(term)
            continue
        side = chart.direction  # type: ignore[union-attr]
        if support.discrete:
            bound = _whole(bound, side, indicated(node).strict, facts)
        lower, upper = (bound, sp.oo) if side == 1 else (-sp.oo, bound)
        support = support.narrowed(lower, upper, facts)
    return sp.Add(*kept), axis.on(support)
