"""Monotone expressions in one symbol, as chains of steps that can be undone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import as_fraction, linear_terms, partition, tidy
from symbayes.algebra.logs import log_of, plain_log, refine
from symbayes.algebra.special import Exp
from symbayes.algebra.symbols import involves

_MAX_STEPS = 12


class Step(NamedTuple):
    """`scale * v + shift`, `v ** scale` for v >= 0, `exp(v)` or `log(v)`; `direction` is its slope's sign."""

    kind: str
    direction: int = 1
    scale: sp.Expr = sp.S.One
    shift: sp.Expr = sp.S.Zero

    def apply(self, value: sp.Expr) -> sp.Expr:
        infinite = value in (sp.oo, -sp.oo)
        if self.kind == "affine":
            return value * self.direction if infinite else self.scale * value + self.shift
        if self.kind == "power":
            if infinite or value == 0:
                return sp.oo if infinite == (self.direction == 1) else sp.S.Zero
            return value**self.scale
        return sp.exp(value) if self.kind == "exp" else plain_log(value)

    def inverse(self) -> Step:
        if self.kind in ("exp", "log"):
            return Step("log" if self.kind == "exp" else "exp")
        return Step(self.kind, self.direction, 1 / self.scale, -self.shift / self.scale)


@dataclass(frozen=True)
class Monotone:
    """The steps in the order that they are applied."""

    steps: tuple[Step, ...] = ()

    @property
    def direction(self) -> int:
        return (-1) ** sum(step.direction < 0 for step in self.steps)

    def inverse(self) -> Monotone:
        return Monotone(tuple(step.inverse() for step in reversed(self.steps)))

    def at(self, value: sp.Expr, facts: Facts) -> sp.Expr:
        """The value there; at an end of the domain, the limit."""
        for step in self.steps:
            value = tidy(refine(step.apply(value), facts))
        return value

    def image(self, lower: sp.Expr, upper: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
        ends = self.at(lower, facts), self.at(upper, facts)
        return ends if self.direction == 1 else (ends[1], ends[0])

    def preimage(self, value: sp.Expr, facts: Facts) -> sp.Expr | None:
        """Where the expression crosses `value`; None unless `value` is known to be in its range."""
        for step in self.inverse().steps:
            if step.kind in ("power", "log") and not facts.nonnegative(value):
                return None
            value = tidy(refine(step.apply(value), facts))
        return value

    def log_slope(self, value: sp.Expr, facts: Facts) -> sp.Expr:
        """The log of the size of the derivative."""
        terms = []
        for step in self.steps:
            if step.kind in ("affine", "power"):
                terms.append(log_of(step.direction * step.scale, facts))
            if step.kind in ("power", "log"):
                terms.append((step.scale - 1 if step.kind == "power" else -1) * log_of(value, facts))
            if step.kind == "exp":
                terms.append(value)
            value = tidy(refine(step.apply(value), facts))
        return sp.Add(*terms)


def monotone(expr: sp.Expr, symbol: sp.Expr, facts: Facts) -> Monotone | None:
    """`expr` as a chain of steps from `symbol`, if the facts show it to be strictly monotone."""
    steps: list[Step] = []
    while expr != symbol:
        peeled = _peel(expr, symbol, facts)
        if peeled is None or len(steps) > _MAX_STEPS:
            return None
        outer, expr = peeled
        steps = outer + steps
    return Monotone(tuple(steps))


def _affine(scale: sp.Expr, shift: sp.Expr, facts: Facts) -> list[Step] | None:
    direction = facts.sign(scale)
    return None if direction is None or scale == 0 else [Step("affine", direction, scale, shift)]


def _peel(expr: sp.Expr, symbol: sp.Expr, facts: Facts) -> tuple[list[Step], sp.Expr] | None:
    """The outermost steps, and the expression that they act on."""
    depends = involves([symbol])
    if not depends(expr):
        return None
    if isinstance(expr, sp.exp | Exp | sp.log):
        return [Step("log" if isinstance(expr, sp.log) else "exp")], expr.args[0]
    if expr.is_Pow:
        return _peel_power(expr, symbol, facts)
    if not (expr.is_Add or expr.is_Mul):
        return None
    constants, varying = partition(expr.args, depends)
    if constants:
        scale, shift = (1, sp.Add(*constants)) if expr.is_Add else (sp.Mul(*constants), 0)
        steps = _affine(sp.S(scale), sp.S(shift), facts)
        return steps and (steps, expr.func(*varying))  # type: ignore[return-value]
    if expr.is_Mul:
        return _peel_ratio(expr, symbol, facts)
    terms = linear_terms(expr, depends)
    if len(terms) == 1:
        return [], sp.Mul(*terms[0])
    if len(terms) == 2 and (shifts := [c for c, part in terms if part == 1]):
        scale, part = next(term for term in terms if term[1] != 1)
        steps = _affine(scale, shifts[0], facts)
        return steps and (steps, part)  # type: ignore[return-value]
    if len(terms) == 2 and all(isinstance(part, sp.log) for _, part in terms) and terms[0][0] == -terms[1][0]:
        return [], terms[0][0] * plain_log(terms[0][1].args[0] / terms[1][1].args[0])
    fraction = as_fraction(expr)
    return None if fraction.is_Add else ([], fraction)


def _peel_power(expr: sp.Pow, symbol: sp.Expr, facts: Facts) -> tuple[list[Step], sp.Expr] | None:
    base, power = expr.args
    if involves([symbol])(power):
        return None if involves([symbol])(base) else ([Step("exp")], power * log_of(base, facts))
    direction = facts.sign(power)
    side = facts.sign(base) if power.is_Integer else 1
    if direction is None or side is None:
        return None
    flip = [Step("affine", -1, sp.S.NegativeOne)] if side == -1 and power.is_odd else []
    return [Step("power", direction, power), *flip], side * base


def _peel_ratio(expr: sp.Mul, symbol: sp.Expr, facts: Facts) -> tuple[list[Step], sp.Expr] | None:
    """(a*g + b)/(c*g + d) is a/c + (b - a*d/c)/(c*g + d), in which g occurs once."""
    below, above = partition(expr.args, lambda factor: not (factor.is_Pow and factor.exp == -1))
    if len(below) != 1:
        return None
    top, bottom = (
        {part: c for c, part in linear_terms(side, involves([symbol]))}
        for side in (sp.Mul(*above), below[0].base)
    )
    b, d = top.pop(sp.S.One, 0), bottom.pop(sp.S.One, 0)
    if len(top) != 1 or top.keys() != bottom.keys():
        return None
    (a,), (c,) = top.values(), bottom.values()
    steps = _affine(tidy(b - a * d / c), a / c, facts)
    return steps and (steps, below[0])  # type: ignore[return-value]
