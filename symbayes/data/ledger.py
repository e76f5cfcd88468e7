"""The totals behind a `Summary`, and every statistic that follows from them."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp

from symbayes.data.linear import combination
from symbayes.data.reported import UNNAMED, differ
from symbayes.data.statistic import COUNT, Statistic
from symbayes.data.totals import Totals, empty_totals
from symbayes.errors import DataError


@dataclass(frozen=True)
class Ledger:
    """`variable` is the column that a summary's mean, minimum and the like describe."""

    held: dict[Statistic, Totals]
    variable: sp.Symbol

    def __hash__(self) -> int:
        return hash(frozenset(self.held))

    @property
    def columns(self) -> frozenset[sp.Basic]:
        return frozenset().union(*(statistic.symbols for statistic in self.held))

    def named(self, variable: sp.Symbol) -> Ledger:
        """With a name for the unnamed column, if it has none yet."""
        if self.variable != UNNAMED or variable == UNNAMED:
            return self
        held: dict[Statistic, Totals] = {}
        for statistic, totals in self.held.items():
            renamed = statistic.replace({UNNAMED: variable})
            if differ(held.setdefault(renamed, totals), totals):
                raise DataError(f"The summary gives two different values for {renamed}. Give only one.")
        return Ledger(held, variable)

    def sums(self) -> dict[sp.Expr, Totals]:
        """Every plain sum held. Those behind a spread come first, as they were rounded together."""
        known: dict[sp.Expr, Totals] = {sp.S.One: self.held[COUNT]}
        for statistic, totals in sorted(self.held.items(), key=lambda item: -len(item[1].values)):
            if len(totals.values) == len(statistic.summands):
                for summand, value in zip(statistic.summands, totals.values, strict=True):
                    known.setdefault(summand, Totals((value,), totals.rounded))
        return known

    def find(self, statistic: Statistic) -> Totals | None:
        if statistic in self.held:
            return self.held[statistic]
        if self.held[COUNT].values == (0,):
            return empty_totals(statistic.kind, len(statistic.summands))
        if statistic.is_extreme:
            return self._extreme(statistic)
        if statistic.kind == "mean":
            spread = self.held.get(Statistic("spread", statistic.value, statistic.weight))
            if spread is not None and len(spread.values) == 3:
                return Totals(spread.values[:2], spread.rounded)
        # A symbol in no statistic held may be a column too, so no coefficient may depend on it.
        known, columns = self.sums(), self.columns | statistic.symbols
        parts = [_combined(summand, known, columns) for summand in statistic.summands]
        found = [part for part in parts if part is not None]
        if len(found) < len(parts):
            return None
        return Totals(tuple(part.values[0] for part in found), any(part.rounded for part in found))

    def merge(self, other: Ledger) -> Ledger:
        left, right = self.named(other.variable), other.named(self.variable)
        if left.variable not in right.columns | {right.variable}:
            raise DataError(
                f"Summaries of different variables, {left.variable} and {right.variable}, cannot be added."
            )
        held = {}
        for statistic in _with_weaker(left.held) | _with_weaker(right.held):
            a, b = left.find(statistic), right.find(statistic)
            if a and b and len(a.values) == len(b.values) >= len(statistic.summands):
                held[statistic] = a.merge(b, statistic.kind)
        wanted = left.held | right.held
        implied = {s for kept in held for s in _weaker(kept) if s not in wanted}
        return Ledger({s: totals for s, totals in held.items() if s not in implied}, left.variable)

    def _extreme(self, statistic: Statistic) -> Totals | None:
        """An extreme of a*x + b, from an extreme of x."""
        for held, totals in self.held.items():
            if held.is_extreme and held.weight == statistic.weight:
                line = combination(statistic.value, (sp.S.One, held.value), frozenset(statistic.symbols))
                if line and (line[1].is_positive if held.kind == statistic.kind else line[1].is_negative):
                    return Totals((line[0] + line[1] * totals.values[0],), totals.rounded)
        return None


def _weaker(statistic: Statistic) -> list[Statistic]:
    """The plain sums behind a mean or a spread."""
    return [] if statistic.kind == "sum" else [Statistic("sum", summand) for summand in statistic.summands]


def _with_weaker(held: dict[Statistic, Totals]) -> dict[Statistic, None]:
    return dict.fromkeys([*held, *(weaker for statistic in held for weaker in _weaker(statistic))])


def _combined(summand: sp.Expr, known: dict[sp.Expr, Totals], columns: frozenset[sp.Basic]) -> Totals | None:
    if summand in known:
        return known[summand]
    coefficients = combination(summand, tuple(known), columns)
    if coefficients is None:
        return None
    used = [(c, totals) for c, totals in zip(coefficients, known.values(), strict=True) if c != 0]
    total: Any = sum((Fraction(c.p, c.q) if c.is_Rational else c) * totals.values[0] for c, totals in used)
    return Totals((total,), any(totals.rounded for _, totals in used))
