"""Integrals and sums with no closed form, which stay as they are written and evaluate numerically."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.errors import ImproperError, NoClosedFormError
from symbayes.numeric.allowance import allowance
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.quadrature.kernel import integral
from symbayes.numeric.quadrature.problem import Array, Estimate

TOLERANCE = 5e-13
NESTED_TOLERANCE = 3e-12
ACCEPTED = 1e-9  # An estimated error above this is a refusal.
MOST_DIMENSIONS = 2
MOST_POINTS = 10_000_000  # Values of the integrand, for each integral.
SHORT_SUM = 32  # A sum of so few terms does not count as a dimension.
REMEMBERED = 20_000  # Sets of inputs, for each integral.


class Numeric(Opaque):
    """What `Quadrature` and `Series` share."""

    function: sp.Expr
    limits: tuple[sp.Tuple, ...]
    precise_bits = 44

    def __new__(cls, function: Any, *limits: Any) -> Any:
        # SymPy's own constructor folds every Piecewise and asks questions of the limits, which can be slow.
        node = sp.Expr.__new__(
            cls, sp.sympify(function, strict=True), *(sp.Tuple(*limit) for limit in limits)
        )
        node.is_commutative = True
        return node

    def doit(self, **hints: Any) -> Any:
        return self

    def _eval_simplify(self, **hints: Any) -> Any:
        return self

    def _eval_expand_basic(self, **hints: Any) -> Any:
        return self  # The terms might diverge one by one.

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_is_extended_nonnegative(self) -> bool | None:
        forward = all(isinstance(self, sp.Sum) or _is_forward(*limit[1:]) for limit in self.limits)
        return True if forward and self.function.is_extended_nonnegative else None

    def _unknown(self) -> None:
        """Asking about the sign must not set off the quadrature."""

    _eval_is_extended_positive = _eval_is_extended_negative = _eval_is_positive = _eval_is_negative = _unknown
    _eval_is_zero = _eval_is_finite = _unknown

    def likely_limits(self, symbol: sp.Symbol) -> list[float]:
        """If the symbol is a limit, points that divide up the mass, as far as earlier work has shown it."""
        if self.inputs != (symbol,) or symbol not in self.limits[-1][1:]:
            return []
        atlas = integral(self, self.inputs).atlas
        return [] if atlas is None else atlas.dividing_points()

    def evaluate_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        found, shape = _estimates(self, arrays)
        with np.errstate(all="ignore"):
            value = found.sign * np.exp(found.log)
            error = np.exp(found.shift + found.doubt) + np.abs(value) * _rounding(found)
        return value.reshape(shape), error.reshape(shape)

    def log_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        found, shape = _estimates(self, arrays)
        with np.errstate(all="ignore"):
            error = np.where(np.isfinite(found.rest), found.relative_error + _rounding(found), 0)
        return found.log.reshape(shape), error.reshape(shape)

    def evaluate_precise(self, ctx: Any, *values: Any) -> Any:
        log, sign = self._log_and_sign(ctx, values)
        return sign * ctx.exp(log)

    def log_precise(self, ctx: Any, *values: Any) -> Any:
        return self._log_and_sign(ctx, values)[0]

    def _log_and_sign(self, ctx: Any, values: tuple[Any, ...]) -> tuple[Any, int]:
        found, _ = _estimates(self, tuple(np.array(float(value)) for value in values))
        return ctx.fadd(found.shift.item(), found.rest.item(), exact=True), int(found.sign.item())


class Quadrature(Numeric, sp.Integral):
    """`Quadrature(f, (v, lower, upper), ...)`: the integral of f, innermost limits first.

    It is evaluated in log space, so f may be far too large or too small for floats.

    >>> from symbayes.numeric.integrals import Quadrature
    >>> p = sp.Symbol("p")
    >>> round(float(sp.log(Quadrature(p**4370 * (1 - p) ** 5430, (p, 0, 1)))), 8)
    -6739.77877024
    """

    def _sympystr(self, printer: Any) -> str:
        return printer._print_Integral(self)


class Series(Numeric, sp.Sum):
    """`Series(f, (k, first, last), ...)`: the sum of f over the integers of a range of any length.

    >>> from symbayes.numeric.integrals import Series
    >>> k = sp.Symbol("k")
    >>> round(float(Series(k**-2, (k, 1, sp.oo))), 11)
    1.64493406685
    """

    def _sympystr(self, printer: Any) -> str:
        return printer._print_Sum(self)


def _is_forward(lower: sp.Expr, upper: sp.Expr) -> bool:
    return lower == -sp.oo or upper == sp.oo or bool((upper - lower).is_extended_nonnegative)


def _rounding(found: Estimate) -> Array:
    return np.where(np.isfinite(found.rest), 2e-16 * (1 + np.abs(found.log)), 0)


def dimensions(expr: sp.Basic, moving: frozenset[sp.Basic] = frozenset()) -> int:
    """How deeply numeric integrals nest. One that depends on no enclosing variable is computed apart."""
    if not isinstance(expr, Numeric):
        return max((dimensions(part, moving) for part in expr.args), default=0)
    if moving and not moving & expr.free_symbols:
        return 0
    short = [isinstance(expr, sp.Sum) and (b - a).is_Number and b - a < SHORT_SUM for _, a, b in expr.limits]
    own = sum(not is_short for is_short in short)
    return own + dimensions(expr.function, moving | {limit[0] for limit in expr.limits})


@lru_cache(maxsize=128)
def _remembered(node: Numeric) -> dict[bytes, Array]:
    return {}


def _estimates(node: Numeric, arrays: tuple[np.ndarray, ...]) -> tuple[Estimate, tuple[int, ...]]:
    """The node's values at each set of inputs, computed once for each, and the inputs' shape."""
    shape = np.shape(arrays[0]) if arrays else ()
    table = np.stack([np.ravel(array) for array in arrays], axis=1) if arrays else np.zeros((1, 0))
    keys = [row.tobytes() for row in table]
    memory = _remembered(node)
    found = {key: known for key in keys if (known := memory.get(key)) is not None}
    missing = {key: index for index, key in enumerate(keys) if key not in found}
    if missing:
        fresh = dict(zip(missing, _compute(node, table[list(missing.values())]), strict=True))
        found |= fresh
        if len(memory) + len(fresh) > REMEMBERED:
            memory.clear()
        if len(fresh) <= REMEMBERED:
            memory.update(fresh)
    return Estimate(*np.reshape([found[key] for key in keys], (len(keys), 4)).T), shape


def _compute(node: Numeric, table: Array) -> Array:
    """The columns of an `Estimate`, for each row of inputs."""
    kind = "sum" if isinstance(node, sp.Sum) else "integral"
    subject = (
        f"The {kind} over {', '.join(str(getattr(limit[0], 'name', limit[0])) for limit in node.limits)}"
    )
    depth = dimensions(node)
    if depth > MOST_DIMENSIONS:
        raise NoClosedFormError(
            f"{subject} has no closed form, and quadrature stops at {MOST_DIMENSIONS} dimensions. "
            "Give values to some unknowns, or use laplace() or conditionals()."
        )
    tolerance = NESTED_TOLERANCE if depth > 1 else TOLERANCE
    with allowance(MOST_POINTS * len(table), subject):
        found, size = integral(node, node.inputs).solve(
            list(table.T), tolerance, np.full(len(table), -np.inf)
        )
    if np.isposinf(found.rest).any():
        raise ImproperError(
            f"{subject} diverges: its integrand does not fall off fast enough, or has a pole."
        )
    with np.errstate(all="ignore"):
        error = found.shift + found.doubt
        # No float holds more of a huge logarithm than its leading digits.
        settled = np.isneginf(error) | (error <= size + np.log(ACCEPTED) + 1e-15 * np.abs(size))
        settled &= ~np.isnan(found.rest)
        if not np.all(settled | np.isnan(table).any(axis=1)):
            raise NoClosedFormError(
                f"{subject} has no closed form, and quadrature could not settle it to {ACCEPTED:g}: the "
                "integrand is undefined somewhere, oscillates, or falls off too slowly. Check its range."
            )
        cancelled = found.log < size + np.log(tolerance / 10)
    rest, sign = np.where(cancelled, -np.inf, found.rest), np.where(cancelled, 1.0, found.sign)
    # No more digits are to be had, so the compiler is not sent looking for them.
    return np.stack([found.shift, rest, sign, np.minimum(found.doubt, rest + np.log(1e-13))], axis=1)
