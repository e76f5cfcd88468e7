"""Where an increasing function crosses zero."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.precision import to_float, to_mpf
from symbayes.algebra.special_base import call_text
from symbayes.errors import NoClosedFormError
from symbayes.numeric.compiler import compile_bounded, compile_expression
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.quadrature.problem import Array, middle

Increasing = Callable[[Array, Array], Array]
"""A batch of increasing functions: the values at points, given which function each point is for."""

ACCURACY = 2e-13
TIE = 1e-13  # At an integer, a value this close to 0 is taken for 0.
STRIDES = (0, 1, 3, 7, 15, 31, 63, 127, 255, 308)  # Decades.


def crossing(
    function: Increasing, lower: Array, upper: Array, accuracy: float = 4e-16, trials: Sequence[float] = ()
) -> Array:
    """For each function, the point between its limits where it turns from negative to non-negative.

    One that keeps its sign gives the limit that it points to, and one that is undefined gives nan.
    The `trials` are looked at first.
    """
    from scipy.optimize.elementwise import find_root

    with np.errstate(all="ignore"):
        left, right, signs_seen = _bracket(function, lower.astype(float), upper.astype(float), trials)
        root = np.where(signs_seen == 1, left, right)
        rows = np.flatnonzero((signs_seen == 3) & (left < right))
        if rows.size:
            root[rows] = find_root(
                lambda x, row: np.arcsinh(np.clip(function(x, row.astype(int)), -1e300, 1e300)),
                (left[rows], right[rows]),
                args=(rows,),
                tolerances={"xrtol": accuracy, "xatol": 1e-323, "fatol": 0},
            ).x
    return np.where(signs_seen == 0, np.nan, root)


def _bracket(
    function: Increasing, lower: Array, upper: Array, trials: Sequence[float] = ()
) -> tuple[Array, Array, Array]:
    """Points of like size either side of each root, and the signs seen: 1 for plus, 2 for minus, or both."""
    left, right, seen = lower.copy(), upper.copy(), np.zeros(len(lower), int)
    defined = np.ones(len(lower), bool)

    def probe(x: Array, wanted: Array) -> bool:
        rows = np.flatnonzero(wanted & defined & (x > left) & (x < right))
        if rows.size:
            values = function(x[rows], rows)
            above, below = rows[values >= 0], rows[values <= 0]
            right[above], left[below] = x[above], x[below]
            seen[above] |= 1
            seen[below] |= 2
            defined[rows] = ~np.isnan(values)
        return bool(rows.size)

    for trial in (*trials, 0.0):
        probe(np.full_like(lower, trial), defined)
    lower, upper = left.copy(), right.copy()
    unit = np.where(
        np.isinf(upper - lower), np.maximum(1, np.fmin(abs(lower), abs(upper))), (upper - lower) / 2
    )
    for stride in STRIDES:  # The ends themselves are never evaluated.
        near = unit * 10.0**-stride
        far = np.minimum(unit * 10.0**stride, 1e308)
        inside_lower = np.maximum(lower + near, np.nextafter(lower, np.inf))
        inside_upper = np.minimum(upper - near, np.nextafter(upper, -np.inf))
        probe(np.where(np.isinf(lower), upper - far, inside_lower), left == lower)
        probe(np.where(np.isinf(upper), lower + far, inside_upper), right == upper)
    while probe(middle(left, right), (seen == 3) & (np.abs(np.log(right / left)) > np.log(4))):
        pass
    return left, right, np.where(defined, seen, 0)


def first_integer(holds: Callable[[Array, Array], Array], lower: Array, upper: Array) -> Array:
    """For each test, the least integer in its range from which on it holds; else the upper limit."""
    with np.errstate(all="ignore"):
        left, right, _ = _bracket(lambda x, rows: np.where(holds(np.floor(x), rows), 1.0, -1.0), lower, upper)
        left, right = np.where(left > lower, np.floor(left), lower - 1), np.floor(right)
        while True:
            centre = np.floor(left / 2 + right / 2)
            rows = np.flatnonzero((centre > left) & (centre < right))
            if not rows.size:
                return right
            passed = holds(centre[rows], rows)
            right[rows[passed]], left[rows[~passed]] = centre[rows[passed]], centre[rows[~passed]]


class Root(Opaque, sp.Expr):
    """The `variable` between `lower` and `upper` at which the increasing `expr` crosses 0.

    >>> from symbayes.numeric.roots import Root
    >>> t = sp.Symbol("t")
    >>> root = Root(t + sp.log(t), t, 0, sp.oo)
    >>> root, round(float(root), 12)
    (Root(t + log(t), (t, 0, oo)), 0.56714329041)
    """

    is_commutative = True
    is_extended_real = True

    def __new__(cls, expr: Any, variable: sp.Symbol, lower: Any, upper: Any) -> Root:
        parts = (sp.sympify(part, strict=True) for part in (expr, variable, lower, upper))
        return sp.Expr.__new__(cls, *parts)

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return [self.args[1]]

    @property
    def free_symbols(self) -> set[sp.Basic]:  # type: ignore[override]
        expr, variable, lower, upper = self.args
        return (expr.free_symbols - {variable}) | lower.free_symbols | upper.free_symbols

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    @property
    def precise_bits(self) -> int | None:  # type: ignore[override]
        return 42 if self.args[0].atoms(Opaque) else None

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> Root | None:
        expr, variable, lower, upper = self.args
        if variable in old.free_symbols:
            return type(self)(expr, variable, lower._subs(old, new), upper._subs(old, new))
        if variable in new.free_symbols:
            fresh = variable.as_dummy()
            return type(self)(expr.xreplace({variable: fresh}), fresh, lower, upper)._subs(old, new)
        return None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        expr, variable = self.args[:2]
        return (
            sp.S.Zero
            if symbol == variable
            else (-expr.diff(symbol) / expr.diff(variable)).subs(variable, self)
        )

    def evaluate_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        shape = np.shape(arrays[0]) if arrays else ()
        if shape == ():
            root = np.array(_scalar_root(self, *map(float, arrays)))
        else:
            root = _solve(self, [array.ravel() for array in arrays]).reshape(shape)
        return root, np.where(np.isfinite(root), ACCURACY * np.abs(root), 0)

    def evaluate_precise(self, ctx: Any, *values: Any) -> Any:
        root = ctx.mpf(_scalar_root(self, *map(float, values)))
        if self.precise_bits or not root or not ctx.isfinite(root):
            return root
        bits = 2 * ctx.prec
        known = {symbol: to_float(value, bits) for symbol, value in zip(self.inputs, values, strict=True)}

        def height(x: Any) -> Any:
            return to_mpf(ctx, self.args[0].xreplace({**known, self.args[1]: to_float(x, bits)}))

        # Secant steps, kept only while they stay as close to the float as it is known to be.
        earlier, latest = root * (1 - ctx.ldexp(1, -50)), root
        before = height(earlier)
        while abs(latest - earlier) > 16 * ctx.eps * abs(root) and (now := height(latest)) != before:
            step = now * (latest - earlier) / (now - before)
            if not abs(step) <= (10 * ACCURACY * abs(root) if latest == root else abs(latest - earlier) / 2):
                break
            earlier, before, latest = latest, now, latest - step
        return latest

    def _sympystr(self, printer: Any) -> str:
        return call_text(printer, type(self).__name__, self.args[0], sp.Tuple(*self.args[1:]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        expr, variable, lower, upper = map(printer._print, self.args)
        text = rf"\mathrm{{root}}_{{{lower} < {variable} < {upper}}}\left[{expr}\right]"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class IntegerRoot(Root):
    """The least integer `variable` from `lower` to `upper` at which the increasing `expr` is not negative.

    >>> from symbayes.numeric.roots import IntegerRoot
    >>> k = sp.Symbol("k")
    >>> float(IntegerRoot(k**2 - 50, k, 0, sp.oo))
    8.0
    """

    is_integer = True
    precise_bits = None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero

    def evaluate_floats(self, *arrays: np.ndarray) -> tuple[Any, Any]:
        root, _ = super().evaluate_floats(*arrays)
        return root, np.zeros_like(root)

    def evaluate_precise(self, ctx: Any, *values: Any) -> Any:
        return ctx.mpf(_scalar_root(self, *map(float, values)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        expr, variable, lower, _ = map(printer._print, self.args)
        text = rf"\min\left\{{{variable} \geq {lower} : {expr} \geq 0\right\}}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


@lru_cache(maxsize=256)
def _scalar_root(node: Root, *values: float) -> float:
    return float(_solve(node, [np.array([value]) for value in values])[0])


def _solve(node: Root, columns: list[Array]) -> Array:
    expr, variable, *limits = node.args
    unknown = sp.Dummy(real=True) if variable in node.inputs else variable
    expr, arguments = expr.xreplace({variable: unknown}), (unknown, *node.inputs)
    count = len(columns[0]) if columns else 1
    lower, upper = (
        compile_expression(node.inputs, end, relative=True)(*columns) + np.zeros(count) for end in limits
    )
    if isinstance(node, IntegerRoot):
        function = compile_expression(arguments, expr)
        return first_integer(lambda k, rows: function(k, *(c[rows] for c in columns)) >= -TIE, lower, upper)
    bounded = compile_bounded(arguments, expr)

    def signed(x: Array, rows: Array, accurately: bool) -> Array:
        inputs = [x, *(column[rows] for column in columns)]
        values, errors = (np.array(part + np.zeros_like(x)) for part in bounded(*inputs))
        unsure = ~(np.abs(values) >= errors) & (accurately | ~(errors < 1e-9))
        if unsure.any():
            accurate = compile_expression(arguments, expr, relative=accurately)
            values[unsure] = accurate(*(column[unsure] for column in inputs))
        return values

    exact = node.precise_bits is None
    # An integral up to the variable knows where its mass lies, and is costly far from there.
    integrals = (part for part in node.args[0].atoms(Opaque) if hasattr(part, "likely_limits"))
    trials = [x for part in sp.ordered(integrals) for x in part.likely_limits(variable)]
    accuracy = 4e-16 if exact else ACCURACY / 10
    root = crossing(lambda x, rows: signed(x, rows, False), lower, upper, accuracy, trials)
    if exact:  # Where rounding blurs the sign over too wide a stretch, solve again with every sign right.
        (below, below_error), (above, above_error) = (
            bounded(root + side * ACCURACY * np.abs(root), *columns) for side in (-1, 1)
        )
        sharp = (below < -below_error) & (above > above_error)
        again = np.flatnonzero(~sharp & (root > lower) & (root < upper))
        root[again] = crossing(
            lambda x, rows: signed(x, again[rows], True), lower[again], upper[again], ACCURACY
        )
    if np.isnan(root).any() and not any(np.isnan(column).any() for column in columns):
        raise NoClosedFormError(
            f"No root in {variable} was found: the function is undefined within its range."
        )
    return root
