"""Collecting a log kernel in one variable: canonical statistics, each with its coefficient."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import (
    Terms,
    as_fraction,
    factored,
    gather,
    linear_in,
    linear_terms,
    partition,
    tidy,
)
from symbayes.algebra.logs import in_gammas, log_of, plain_log, refine
from symbayes.algebra.matrix.nodes import opened
from symbayes.algebra.results import cancel_gammas
from symbayes.algebra.special import Exp, LogBeta, LogGamma
from symbayes.algebra.squares import Square, pool
from symbayes.algebra.support import Axis, Support
from symbayes.algebra.symbols import free

_MAX_REWRITE_DEPTH = 12
_MAX_OPENED_POWER = 8


class Gammas(NamedTuple):
    """The offsets c of the factors Gamma(c + v) and Gamma(c - v), above and below the line."""

    rising_above: list[sp.Expr]
    rising_below: list[sp.Expr]
    falling_above: list[sp.Expr]
    falling_below: list[sp.Expr]

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(map(len, self))


@dataclass(frozen=True, eq=False)
class Kernel:
    """log k(v) = sum of coefficient * statistic + constant, on a support.

    The statistics are canonical: powers `v**k`, squares `(g(v) - c)**2`, `exp(k*v)`, `Abs(v - c)`,
    `LogGamma(c +- v)`, and logs of `v`, `c +- v`, `(v - m)**2 + c` or `c +- g(v)`.
    """

    axis: Axis
    outer: Facts
    terms: dict[sp.Expr, sp.Expr]
    constant: sp.Expr
    # The log kernel as it was written: the part that holds the variable, and the rest.
    varying: sp.Expr = sp.S.Zero
    written_constant: sp.Expr = sp.S.Zero

    @property
    def variable(self) -> sp.Symbol:
        return self.axis.variable

    @property
    def support(self) -> Support:
        return self.axis.support

    @cached_property
    def facts(self) -> Facts:
        return self.outer | self.axis.facts

    @property
    def statistics_part(self) -> sp.Expr:
        return sp.Add(*(coefficient * statistic for statistic, coefficient in self.terms.items()))

    def depends(self, expr: sp.Basic) -> bool:
        return self.variable in free(expr)

    def log(self, expr: sp.Expr | None = None) -> sp.Expr:
        """The statistic log(v); or the logarithm of any positive expression."""
        return plain_log(self.variable) if expr is None else log_of(sp.S(expr), self.facts)

    def only(self, *statistics: sp.Expr) -> list[sp.Expr] | None:
        """The coefficients of these statistics, 0 for an absent one; None if the kernel has any other."""
        if any(statistic not in statistics for statistic in self.terms):
            return None
        return [self.terms.get(statistic, sp.S.Zero) for statistic in statistics]

    def other_than(self, *statistics: sp.Expr) -> sp.Expr | None:
        """The one statistic that the kernel has besides these."""
        others = [statistic for statistic in self.terms if statistic not in statistics]
        return others[0] if len(others) == 1 else None

    def split(self, total: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """A sum's part with the variable, and its part without."""
        fixed, moving = partition(sp.Add.make_args(total), self.depends)
        return sp.Add(*moving), sp.Add(*fixed)

    def inside_log(self, statistic: sp.Expr | None) -> tuple[sp.Expr | None, sp.Expr]:
        """g(v) and c, for the statistic log(g(v) + c)."""
        return self.split(statistic.args[0]) if isinstance(statistic, sp.log) else (None, sp.S.Zero)

    def rate_in(self, statistic: sp.Expr | None) -> sp.Expr | None:
        """k, for the statistic exp(k*v)."""
        line = linear_in(statistic.args[0], self.variable) if isinstance(statistic, sp.exp) else None
        return line and line[0]

    def quadratic(self, inner: sp.Expr, extra_slope: int = 0) -> Square | None:
        """The statistics' part, plus `extra_slope * inner`, as one square in `inner`, if it is one."""
        squares, slope = [], sp.S(extra_slope)
        for statistic, coefficient in self.terms.items():
            if statistic == inner:
                slope += coefficient
            elif (
                statistic.is_Pow and statistic.exp == 2 and (parts := self.split(statistic.base))[0] == inner
            ):
                squares.append(Square(coefficient, -parts[1]))
            else:
                return None
        return pool(squares, slope) if squares else None

    def times_factorials(self, *arguments: sp.Expr) -> Kernel:
        """The kernel times each argument's factorial, which clears a counting family's base measure."""
        extra = [(sp.S.One, LogGamma(argument + 1)) for argument in arguments]
        terms = gather([*((c, statistic) for statistic, c in self.terms.items()), *extra])
        return replace(self, terms={statistic: c for c, statistic in terms})

    def gammas(self) -> tuple[sp.Expr, Gammas] | None:
        """The coefficient of v and the gamma functions, if the kernel has nothing else."""
        found = Gammas([], [], [], [])
        for statistic, count in self.terms.items():
            if statistic == self.variable:
                continue
            if not (isinstance(statistic, LogGamma) and count.is_Integer and abs(count) <= 2):
                return None
            moving, offset = self.split(statistic.args[0])
            if moving not in (self.variable, -self.variable):
                return None
            found[2 * (moving != self.variable) + bool(count < 0)].extend([offset] * abs(int(count)))
        return self.terms.get(self.variable, sp.S.Zero), found


def collect(log_kernel: sp.Expr, axis: Axis, facts: Facts) -> Kernel:
    """The kernel in `axis.variable`, which is a plain symbol."""
    blank = Kernel(axis, facts, {}, sp.S.Zero)
    written = linear_terms(log_kernel, blank.depends)
    table = {part: c for c, part in _canonical(written, blank, 0)}
    gammas = [part for part in table if isinstance(part, LogGamma)]
    if len(gammas) > 1 and not axis.support.discrete:
        fewer = linear_terms(
            cancel_gammas(sp.Add(*(table.pop(part) * part for part in gammas))), blank.depends
        )
        table = {
            part: c
            for c, part in gather([*zip(table.values(), table, strict=True), *_canonical(fewer, blank, 0)])
        }
    constant = table.pop(sp.S.One, sp.S.Zero)
    terms = {part: tidied for part, c in table.items() if (tidied := tidy(c)) != 0}
    varying = sp.Add(*(c * part for c, part in written if part != 1))
    return Kernel(axis, facts, terms, constant, varying, sp.Add(*(c for c, part in written if part == 1)))


def _canonical(terms: Terms, kernel: Kernel, depth: int) -> Terms:
    result: Terms = []
    for coefficient, part in terms:
        settled = part in (1, kernel.variable) or depth > _MAX_REWRITE_DEPTH
        rewritten = None if settled else _rewrite(part, kernel, depth)
        if rewritten is None:
            result.append((coefficient, part))
        else:
            inner = _canonical(linear_terms(rewritten, kernel.depends), kernel, depth + 1)
            result += [(coefficient * c, statistic) for c, statistic in inner]
    return gather(result)


def _rewrite(part: sp.Expr, kernel: Kernel, depth: int) -> sp.Expr | None:
    """An equal expression that is nearer to canonical statistics; None if `part` is one."""
    rules: tuple[Callable[[], sp.Expr | None], ...] = (
        lambda: refine(opened(part), kernel.facts),
        lambda: _rewrite_log(part.args[0], kernel, depth) if isinstance(part, sp.log) else None,
        lambda: _rewrite_product(part, kernel),
    )
    return next((new for rule in rules if (new := rule()) is not None and new != part), None)


def _rewrite_product(part: sp.Expr, kernel: Kernel) -> sp.Expr:
    factors = sp.Mul.make_args(part)
    return sp.Mul(*(_rewrite_factor(factor, kernel, alone=len(factors) == 1) for factor in factors))


def _rewrite_factor(factor: sp.Expr, kernel: Kernel, *, alone: bool) -> sp.Expr:
    if isinstance(factor, LogBeta):
        return in_gammas(factor)
    if isinstance(factor, sp.exp | Exp):
        parts = {part: c for c, part in linear_terms(factor.args[0], kernel.depends)}
        fixed = parts.pop(sp.S.One, sp.S.Zero)
        return sp.exp(fixed) * sp.exp(sp.Add(*(c * part for part, c in parts.items())))
    if isinstance(factor, sp.Abs) and (line := linear_in(factor.args[0], kernel.variable)):
        slope, intercept = line
        distance = sp.Abs(kernel.variable + tidy(intercept / slope), evaluate=False)
        return factor if slope in (1, -1) else refine(sp.Abs(slope), kernel.facts) * distance
    if not factor.is_Pow:
        return factor
    base, power = factor.args
    if not kernel.depends(base) and base != 0:
        return sp.exp(power * kernel.log(base))
    if not (base.is_Add and power.is_Integer and 2 <= power <= _MAX_OPENED_POWER):
        return factor
    parts = {part: c for c, part in linear_terms(base, kernel.depends)}
    offset = parts.pop(sp.S.One, sp.S.Zero)
    logs_only = all(isinstance(part, sp.log) for part in parts)
    if alone and power == 2 and parts and (len(parts) == 1 or logs_only) and offset != 0:
        scale = parts[min(parts, key=sp.default_sort_key)]
        inner = sp.Add(*(tidy(c / scale) * part for part, c in parts.items()))
        return scale**2 * (inner + tidy(offset / scale)) ** 2
    return sp.Add(*(c * part for c, part in linear_terms(factor, kernel.depends, powers=True)))


def _rewrite_log(total: sp.Expr, kernel: Kernel, depth: int) -> sp.Expr | None:
    variable, facts = kernel.variable, kernel.facts
    if kernel.support.discrete and kernel.split(total)[0] in (variable, -variable):
        return LogGamma(total + 1) - LogGamma(total)
    if not total.is_Add:
        return None
    table = {part: c for c, part in _canonical(linear_terms(total, kernel.depends), kernel, depth + 1)}
    offset = table.pop(sp.S.One, sp.S.Zero)
    if not table:
        return kernel.log(offset)
    shared = as_fraction(sp.Add(*table, int(offset != 0)))
    if any(kernel.depends(factor) and not factor.is_Add for factor in sp.Mul.make_args(shared)):
        common = sp.Mul(*(factor for factor in sp.Mul.make_args(shared) if not factor.is_Add))
        # Clearing the powers of several sums would multiply them out, and lose digits to cancellation.
        plain = sum(factor.is_Pow and factor.base.is_Add for factor in sp.Mul.make_args(common)) <= 1
        if plain and facts.nonnegative(common) and len(table) + (offset != 0) > 1:
            return kernel.log(common) + plain_log(_divided(table, offset, common, facts))
    if (square := replace(kernel, terms=table).quadratic(variable)) is not None:
        level = tidy((offset + square.remainder) / square.weight)
        if facts.positive(square.weight) and facts.nonnegative(level):
            return kernel.log(square.weight) + plain_log((variable - square.centre) ** 2 + level)
    exponentials = [part for part in table if kernel.rate_in(part) is not None]
    if exponentials and (offset == 0 or facts.sign(kernel.rate_in(exponentials[0])) == -1):
        return exponentials[0].args[0] + plain_log(_divided(table, offset, exponentials[0], facts))
    if len(table) == 1:
        ((part, coefficient),) = table.items()
        if (sign := facts.sign(coefficient)) is None:
            return plain_log(coefficient * part + offset)
        return kernel.log(sign * coefficient) + plain_log(sign * part + tidy(sign * offset / coefficient))
    in_factors = factored(total, facts)
    signed = all(facts.sign(factor.as_base_exp()[0]) for factor in sp.Mul.make_args(in_factors))
    splits = sum(kernel.depends(factor) + factor.is_Pow for factor in sp.Mul.make_args(in_factors)) > 1
    return kernel.log(in_factors) if splits and signed else None


def _divided(table: dict[sp.Expr, sp.Expr], offset: sp.Expr, divisor: sp.Expr, facts: Facts) -> sp.Expr:
    terms = [c * refine(part / divisor, facts) for part, c in table.items()]
    return sp.Add(*terms, offset / divisor)
