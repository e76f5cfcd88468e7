"""An integrand compiled about one origin, and evaluated as accurately as each point needs."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from symbayes.algebra.forms import linear_terms
from symbayes.numeric.allowance import spend
from symbayes.numeric.compiler import compile_bounded, compile_expression
from symbayes.numeric.quadrature.problem import Array, Estimate, log_expm1
from symbayes.numeric.rows import RowSum

ACCURATE = 1e-13  # The usual error of the accurate compiler.
ROW_NOISE = 3e-10  # The error bound of a sum over data adds up what mostly cancels.
ORDINARY = 1e50
TERMS_AT_ONCE = 1 << 16
# An inner integral that seems to diverge may only be out of the range of floats, as deep in a funnel. That
# is excused where what was seen of it is this far below what matters, in logs.
OUT_OF_REACH = 100.0
_SHIFT, _GAIN = sp.symbols("shift gain", real=True, cls=sp.Dummy)

Inner = Callable[[list[Array], float, Array], Estimate]


class Frame:
    """sign(signed) * exp(log) * the inner integrals to their powers, as a function of the arguments.

    The first two of those add up to the distance from the origin.
    """

    def __init__(
        self,
        arguments: tuple[sp.Symbol, ...],
        log: sp.Expr,
        signed: sp.Expr,
        inner: Sequence[tuple[Inner, float]],
    ) -> None:
        self._arguments, self._log, self._signed, self._inner = arguments, log, signed, inner
        self._bounded = compile_bounded(arguments, log)
        self._sign = None if signed == 1 else compile_bounded(arguments, signed)
        self._least_tolerance = ROW_NOISE if log.has(RowSum) else 0.0

    def __call__(self, columns: list[Array], tolerance: float, floor: Array) -> Estimate:
        if not self._inner:
            return self._plain(columns, tolerance, floor)
        # Until the inner integrals are known, there is no telling how little the rest matters.
        unfloored = np.where(np.isposinf(floor), np.inf, -np.inf)
        values = self._plain(columns, tolerance, unfloored)
        rows = np.flatnonzero(values.ceiling > -np.inf)
        for inner, power in self._inner:
            level = floor - values.ceiling if len(self._inner) == 1 and power == 1 else unfloored
            factor = inner([column[rows] for column in columns], tolerance, level[rows])
            factor.rest[np.isposinf(factor.doubt) & np.isposinf(level[rows])] = np.nan
            excused = np.isposinf(factor.rest) & (factor.shift + OUT_OF_REACH < level[rows])
            factor.rest[excused], factor.doubt[excused] = 0.0, OUT_OF_REACH
            values = values.updated(rows, values[rows].times(factor, power))
        return values

    def _plain(self, columns: list[Array], tolerance: float, floor: Array) -> Estimate:
        spend(len(floor))
        zeros = np.zeros(len(floor))
        log, error = (part + zeros for part in self._bounded(*columns))
        sign = zeros + (np.sign(self._sign(*columns)[0]) if self._sign else 1)
        if self._least_tolerance:  # At ordinary points, a sum that overflows downward is as good as -inf.
            size = np.abs(columns[0] + columns[1])
            error[np.isneginf(log) & (size > 1 / ORDINARY) & (size < ORDINARY)] = 0
        lost = np.isnan(sign)  # Such a point counts as wholly in doubt, and is redone if it matters.
        error[lost & np.isfinite(log)] += 2
        values = Estimate.from_log(log, error, np.where(lost, 1, sign))
        poor = np.flatnonzero(values.misses(max(tolerance, self._least_tolerance), floor))
        if not poor.size:
            return values
        return values.updated(
            poor, self._accurate([column[poor] for column in columns], values[poor], tolerance)
        )

    def _accurate(self, columns: list[Array], guess: Estimate, tolerance: float) -> Estimate:
        if self._by_rows is None:
            shift, rest, error = self._shifted(columns, guess.shift.copy(), max(1, ACCURATE / tolerance))
        else:
            shift, rest, error = self._by_rows(columns)
        sign, unsure = guess.sign.copy(), ~(guess.relative_error < 0.5)
        if self._sign and unsure.any():
            signed = compile_expression(self._arguments, self._signed, relative=True)
            sign[unsure] = np.sign(signed(*(column[unsure] for column in columns)))
        return Estimate(shift, rest, sign, np.where(np.isfinite(rest), rest + log_expm1(error), rest))

    @cached_property
    def _by_rows(self) -> "RowWise | None":
        return RowWise.of(self._arguments, self._log)

    def _shifted(self, columns: list[Array], shift: Array, gain: float) -> tuple[Array, Array, Array]:
        """The log less a float near it is a small number, which the compiler gets right absolutely."""
        function = compile_expression((*self._arguments, _SHIFT, _GAIN), _GAIN * (self._log - _SHIFT))
        rest = np.array(function(*columns, shift, gain) / gain)
        again = np.isfinite(rest) & (np.abs(rest) > 1)
        if again.any():
            shift[again] += rest[again]
            rest[again] = function(*(column[again] for column in columns), shift[again], gain) / gain
        return shift, rest, ACCURATE * np.maximum(1 / gain, np.abs(rest))


class RowWise:
    """A log that is linear in sums over data, with everything else shared out among the rows.

    What cancels then does so within a row, and a sum of accurate terms is far quicker than an accurate sum.
    """

    def __init__(self, arguments: tuple[sp.Symbol, ...], terms: dict[RowSum, sp.Expr], rest: sp.Expr) -> None:
        self._groups: list[tuple[Callable[..., Array], Array, Array]] = []
        for node, term in terms.items():
            table, row = np.unique(np.stack(node.rows.floats, axis=1), axis=0, return_inverse=True)
            weights = np.bincount(
                row.ravel(), None if node.rows.weights is None else node.rows.weights.astype(float)
            )
            share = 0 if self._groups else rest / sp.Rational(weights.sum())
            function = compile_expression((*node.bound_symbols, *arguments), term + share)
            self._groups.append((function, table.T, weights))

    @classmethod
    def of(cls, arguments: tuple[sp.Symbol, ...], log: sp.Expr) -> "RowWise | None":
        parts = {part: scale for scale, part in linear_terms(log, lambda term: term.has(RowSum))}
        rest = parts.pop(sp.S.One, sp.S.Zero)
        # Sums that do not move with the variable are quicker done once, however precisely.
        if not any(part.has(arguments[0]) for part in parts) or not all(isinstance(p, RowSum) for p in parts):
            return None
        terms: dict[RowSum, sp.Expr] = {}
        for node in sorted(parts, key=lambda node: -node.rows.size):
            first = next((other for other in terms if other.args[1:] == node.args[1:]), node)
            terms[first] = terms.get(first, sp.S.Zero) + parts[node] * node.summand
        return cls(arguments, terms, rest)

    def __call__(self, columns: list[Array]) -> tuple[Array, Array, Array]:
        """The log as a finite shift and a rest, and its error."""
        total, size = np.zeros((2, len(columns[0])), np.longdouble)
        for function, table, weights in self._groups:
            step = max(1, TERMS_AT_ONCE // len(weights))
            for first in range(0, len(total), step):
                block = slice(first, first + step)
                terms = function(*table, *(column[block, None] for column in columns)) * weights
                total[block] += terms.sum(axis=1, dtype=np.longdouble)
                size[block] += np.sqrt(np.square(np.maximum(np.abs(terms), weights)).sum(axis=1))
        shift = np.where(np.isfinite(total.astype(float)), total, 0).astype(float)
        return shift, (total - shift).astype(float), ACCURATE * size.astype(float)
