"""Collecting a log kernel in a vector or a matrix: each kind of statistic, with its coefficient."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import Depends, Terms, linear_terms, partition, tidy
from symbayes.algebra.logs import plain_log, refine
from symbayes.algebra.matrix.affine import affine, place_in
from symbayes.algebra.matrix.entrywise import LogDot, LogGammas, Total
from symbayes.algebra.matrix.nodes import LogDet, Quadratic, Trace, opened
from symbayes.algebra.matrix.products import (
    Matrix,
    Unit,
    add,
    canonical,
    column_of,
    inverse,
    is_identity,
    multiply,
    outer,
    scale,
    terms,
    transpose,
)
from symbayes.algebra.matrix.support import MatrixSupport
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves
from symbayes.integration.matrix.squares import Completed, complete_square


class Traces(NamedTuple):
    """power * log det V - tr(direct V)/2 - tr(inverse V^-1)/2; an absent matrix is None."""

    power: sp.Expr
    direct: Matrix | None
    inverse: Matrix | None


@dataclass(frozen=True, eq=False)
class MatrixKernel:
    """A log kernel in `variable`. `data` are the observed variables, whose rows may be very many."""

    log: sp.Expr
    variable: Matrix
    support: MatrixSupport
    facts: Facts
    data: frozenset[sp.Basic] = frozenset()

    @property
    def size(self) -> sp.Expr:
        return sp.S(self.variable.rows)

    @cached_property
    def moves(self) -> Depends:
        return involves(free(self.variable.args[0] if isinstance(self.variable, Unit) else self.variable))

    @cached_property
    def _all_terms(self) -> Terms:
        swaps = {node: self._unpacked(node) for node in self.log.atoms(LogDet, LogDot) if self.moves(node)}
        log = self.log.xreplace(swaps)
        if self.support.total is not None and not isinstance(self.variable, Unit):
            log = sp.Add(*(c * self._with_total(part) for c, part in linear_terms(log, self.moves)))
        return linear_terms(log, self.moves)

    @property
    def terms(self) -> Terms:
        return [(scalar, part) for scalar, part in self._all_terms if part != 1]

    @property
    def varying(self) -> sp.Expr:
        return sp.Add(*(scalar * part for scalar, part in self.terms))

    @property
    def constant(self) -> sp.Expr:
        return sp.Add(*(scalar for scalar, part in self._all_terms if part == 1))

    def _unpacked(self, node: sp.Expr) -> sp.Expr:
        """log det(A + c uu') is log det A + log(1 + c u'A^-1 u)."""
        if isinstance(node, LogDot):
            plain = node.args[1] == self.variable or not self.moves(node.args[1])
            return node if plain else refine(opened(node), self.facts)
        fixed, moving = partition(terms(node.args[0]), lambda term: self.moves(sp.Tuple(term[0], *term[1])))
        if not fixed or len(moving) != 1 or len(word := moving[0][1]) != 2 or word[0].cols != 1:
            return node
        if transpose(word[0]) != word[1]:
            return node
        rest = add(*(scale(scalar, multiply(*letters)) for scalar, letters in fixed))
        return LogDet.of(rest) + plain_log(1 + moving[0][0] * Quadratic.of(word[0], inverse(rest)))

    def _with_total(self, part: sp.Expr) -> sp.Expr:
        """A term that depends on the entries only through their sum is a constant, and 1 - p1 - p2 is p3."""
        if not isinstance(self.variable, sp.MatrixBase):
            return substitute(part, {Total.of(self.variable): self.support.total})
        *first, last = self.variable
        tied = {last: self.support.total - sp.Add(*first)}
        if not self.moves(fixed := substitute(part, tied)):
            return fixed
        if isinstance(part, sp.log):
            return next(
                (plain_log(each) for each in self.variable if each.xreplace(tied) == fixed.args[0]), part
            )
        return part

    def square(self) -> Completed | None:
        """-2 times the varying part, as one square."""
        return complete_square(-2 * self.varying, self.variable, self.facts, self.data)

    def logged_square(self) -> tuple[sp.Expr, Completed] | None:
        """The power and the square, where the varying part is power * log(square + level)."""
        if len(self.terms) != 1 or not isinstance(self.terms[0][1], sp.log):
            return None
        ((power, part),) = self.terms
        square = complete_square(part.args[0], self.variable, self.facts, self.data)
        return square and (power, square)

    def traces(self) -> Traces | None:
        """The coefficients of log det V, V and V^-1, if the kernel has nothing else."""
        power = sp.S.Zero
        sums: dict[Matrix, list[Matrix]] = {self.variable: [], inverse(self.variable): []}
        for scalar, part in self.terms:
            if part == LogDet.of(self.variable):
                power += scalar
                continue
            if not isinstance(part, Quadratic | Trace) or len(part.args) != 2:
                return None
            other, own = sorted(part.args, key=self.moves)
            if own not in sums or self.moves(other):
                return None
            sums[own].append(scale(-2 * scalar, outer(other) if isinstance(part, Quadratic) else other))
        return Traces(tidy(power), *(add(*group) if group else None for group in sums.values()))

    def powers(self) -> Matrix | None:
        """w, where the varying part is the sum of w[k] log v[k]."""
        columns, by_place = [], {}
        for scalar, part in self.terms:
            if isinstance(part, LogDot) and part.args[1] == self.variable and not self.moves(part.args[0]):
                columns.append(scale(scalar, part.args[0]))
            elif isinstance(part, sp.log) and (place := place_in(part.args[0], self.variable)) is not None:
                by_place[place] = scalar
            else:
                return None
        if by_place and self.size.is_Integer and all(place.is_Integer for place in by_place):
            columns.append(column_of(by_place.get(k, sp.S.Zero) for k in range(self.size)))
        else:
            columns += [scale(scalar, canonical(Unit(k, self.size))) for k, scalar in by_place.items()]
        return add(sp.ZeroMatrix(self.size, 1), *columns)

    def bases(self) -> Matrix | None:
        """p, where the varying part is the sum of v[k] log p[k], less log v[k]! unless v has a single 1."""
        parts = self._without_factorials()
        fits = len(parts) == 1 and isinstance(parts[0], LogDot) and parts[0].args[0] == self.variable
        return parts[0].args[1] if fits and not self.moves(parts[0].args[1]) else None

    def rising(self) -> Matrix | None:
        """a, where the varying part is the sum of log Gamma(a[k] + v[k]) - log v[k]!."""
        parts = self._without_factorials()
        if len(parts) != 1 or not isinstance(parts[0], LogGammas):
            return None
        line = affine(parts[0].args[0], self.variable)
        return line[1] if line and is_identity(line[0]) else None

    def _without_factorials(self) -> list[sp.Expr]:
        total = self.varying + (0 if isinstance(self.variable, Unit) else log_factorials(self.variable))
        return [scalar * part for scalar, part in linear_terms(total, self.moves)]


def log_factorials(counts: Matrix) -> sp.Expr:
    return LogGammas.of(add(counts, sp.OneMatrix(counts.rows, 1)))
