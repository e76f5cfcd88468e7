"""The way for a node that computes its own value (a sum over data, an integral) to join the compiler."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.precision import context, to_float, to_mpf


class Opaque:
    """A mixin for SymPy nodes; list it before the SymPy base class.

    A node gives `evaluate_floats`, and `evaluate_precise` if it can do better than that. A node
    that may overflow also defines `log_floats` and, if it likes, `log_precise`, for the log of its
    absolute value. The compiler uses those in logs and products, with the sign bit of `evaluate_floats`.

    The arrays are float64 and share one shape, which may be (). The compiler takes the precise
    forms as right to the context's precision, unless `precise_bits` says otherwise.
    """

    free_symbols: set[sp.Basic]
    precise_bits: int | None = None  # the most bits that the precise forms can give

    @property
    def inputs(self) -> tuple[sp.Expr, ...]:
        """What the value depends on: symbols, or any expressions that the compiler can evaluate."""
        return tuple(sp.ordered(self.free_symbols))

    def evaluate_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        """The values at the inputs, and bounds on their absolute errors."""
        raise NotImplementedError

    def evaluate_precise(self, ctx: Any, *values: Any) -> Any:
        """The value at one point, as a number of the mpmath context, as accurately as is practical."""
        return ctx.mpf(float(self.evaluate_floats(*(np.array(float(value)) for value in values))[0]))

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        inputs = self.inputs
        if any(part.free_symbols for part in inputs):
            return None
        ctx = context()
        with ctx.workprec(prec + 10):
            return to_float(self.evaluate_precise(ctx, *(to_mpf(ctx, part) for part in inputs)), prec)
