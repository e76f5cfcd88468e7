"""Nodes for the statistics of a sample that a plain `Sum` cannot name."""

from __future__ import annotations

from typing import Any

import sympy as sp


class Reduction(sp.Expr):
    """A statistic of `value`, weighted by `weight`, over the index ranges `limits`."""

    is_commutative = True

    def __new__(cls, value: sp.Expr, weight: sp.Expr, *limits: Any) -> Reduction:
        return sp.Expr.__new__(cls, value, sp.S(weight), *(sp.Tuple(*limit) for limit in limits))

    @property
    def value(self) -> sp.Expr:
        return self.args[0]

    @property
    def weight(self) -> sp.Expr:
        return self.args[1]

    @property
    def limits(self) -> tuple[sp.Tuple, ...]:
        return self.args[2:]

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return [limit[0] for limit in self.limits]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set().union(*(arg.free_symbols for arg in self.args)) - set(self.bound_symbols)


class Mean(Reduction):
    """sum(weight * value) / sum(weight); 0 where the weights are all 0."""


class Spread(Reduction):
    """sum(weight * (value - mean)**2): the centred sum of squares."""


class Extreme(Reduction):
    """An end of the sample's range. It stays in users' formulas, since SymPy has no indexed `Max`."""

    pick: Any

    def doit(self, **hints: Any) -> sp.Expr:
        values = [self.value]
        for index, first, last in self.limits:
            if not (first.is_Integer and last.is_Integer):
                return self
            values = [value.subs(index, k) for value in values for k in range(first, last + 1)]
        return self.pick(*values)

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({printer.stringify((self.value, *self.limits), ', ')})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        indices = ",".join(printer._print(index) for index in self.bound_symbols)
        text = rf"\{self.pick.__name__.lower()}_{{{indices}}} {printer.parenthesize(self.value, 50)}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class SampleMin(Extreme):
    """The least value in the sample."""

    pick = sp.Min


class SampleMax(Extreme):
    """The greatest value in the sample."""

    pick = sp.Max
