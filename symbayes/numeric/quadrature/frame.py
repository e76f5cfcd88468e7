"""An integrand compiled about one origin, and evaluated as accurately as each point needs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symbayes.numeric.compiler import compile_bounded, compile_expression
from symbayes.numeric.quadrature.problem import Array, Estimate
from symbayes.numeric.rows import RowSum

ACCURATE = 1e-13  # The usual error of the accurate compiler.
ROW_NOISE = 3e-10  # The error bound of a sum over data adds up what mostly cancels.
TERMS_AT_ONCE = 1 << 16

Inner = Callable[[list[Array], float, Array], Estimate]


class Frame:
    """sign(signed) * exp(log) * the inner integrals to their powers, as a function of the arguments."""

    def __init__(
        self,
        arguments: tuple[sp.Symbol, ...],
        log: sp.Expr,
        signed: sp.Expr,
        inner: list[tuple[Inner, float]],
    ) -> None:
        self._arguments, self._log, self._signed, self._inner = arguments, log, signed, inner
        self._bounded = compile_bounded(arguments, log)
        self._sign = None if signed == 1 else compile_bounded(arguments, signed)
        self._sums = [node for node in sp.ordered(log.atoms(RowSum)) if node.free_symbols <= set(arguments)]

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
            values = values.updated(rows, values[rows].times(factor, power))
        return values

    def _plain(self, columns: list[Array], tolerance: float, floor: Array) -> Estimate:
        zeros = np.zeros(len(floor))
        log, error = (part + zeros for part in self._bounded(*columns))
        sign = zeros + (np.sign(self._sign(*columns)[0]) if self._sign else 1)
        values = Estimate.from_log(log, error, sign)
        poor = np.flatnonzero(values.misses(max(tolerance, ROW_NOISE * bool(self._sums)), floor))
        if not poor.size:
            return values
        return values.updated(
            poor, self._accurate([column[poor] for column in columns], values[poor], tolerance)
        )

    @cached_property
    def _shifted(self) -> Callable[..., Any]:
        """The log less a float near it: a small number, which the compiler gets right absolutely."""
        shift, gain = sp.symbols("shift gain", real=True, cls=sp.Dummy)
        totals = {node: sp.Dummy(real=True) for node in self._sums}
        arguments = (*self._arguments, *totals.values(), shift, gain)
        return compile_expression(arguments, gain * (self._log.xreplace(totals) - shift))

    def _accurate(self, columns: list[Array], guess: Estimate, tolerance: float) -> Estimate:
        gain = max(1, ACCURATE / tolerance)
        known = [*columns, *(self._row_total(node, columns) for node in self._sums)]
        shift, sign = guess.shift.copy(), guess.sign.copy()
        rest = np.array(self._shifted(*known, shift, gain) / gain)
        again = np.isfinite(rest) & (np.abs(rest) > 1)
        if again.any():
            shift[again] += rest[again]
            rest[again] = self._shifted(*(column[again] for column in known), shift[again], gain) / gain
        unsure = ~(guess.relative_error < 0.5)
        if self._sign and unsure.any():
            signed = compile_expression(self._arguments, self._signed, relative=True)
            sign[unsure] = np.sign(signed(*(column[unsure] for column in columns)))
        error = ACCURATE * np.maximum(1 / gain, np.abs(rest)) + 2e-16 * np.abs(shift) * bool(self._sums)
        return Estimate(shift, rest, sign, np.where(np.isfinite(rest), rest + np.log(error), rest))

    def _row_total(self, node: RowSum, columns: list[Array]) -> Array:
        """A sum of accurate terms, which is far quicker than an accurate sum."""
        term = compile_expression((*node.bound_symbols, *self._arguments), node.summand, relative=True)
        weights = 1.0 if node.rows.weights is None else node.rows.weights.astype(float)
        step = max(1, TERMS_AT_ONCE // node.rows.size)
        blocks = (
            term(*node.rows.floats, *(column[first : first + step, None] for column in columns))
            for first in range(0, len(columns[0]), step)
        )
        return np.concatenate([np.sum(block * weights, axis=1) for block in blocks])
