"""Array forms of the operations that are not a single NumPy or SciPy call."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial, reduce
from importlib import import_module
from typing import Any

import numpy as np

from symbayes.algebra import special_forms
from symbayes.algebra.precision import context

UNIT = 2.0**-53  # the relative error of one rounding
TINY = 2.0**-1072  # the absolute error of a result that underflows
SMALL = 1e-290  # below this a result may have underflowed
STIRLING_FROM = 10.0
LOG_ROOT_TAU = 0.9189385332046728
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_LONG = 4096


@cache
def scipy_special() -> Any:
    return import_module("scipy.special")


def from_scipy(name: str) -> Callable[..., Any]:
    return lambda *args: getattr(scipy_special(), name)(*args)


def elementwise(form: Callable[..., Any], *arrays: Any) -> tuple[Any, Any]:
    """A multiprecision form over arrays, with its error bounds."""
    ctx = context()
    with ctx.workprec(64):
        values = np.vectorize(lambda *at: float(form(ctx, *map(ctx.mpf, at))), otypes=[float])(*arrays)
    return values, 2 * UNIT * np.abs(np.where(np.isfinite(values), values, 0))


def patched(form: Callable[..., Any], values: Any, errors: Any, good: Any, *arrays: Any) -> tuple[Any, Any]:
    """`values` and `errors` where `good`, and those of a costlier `form` elsewhere."""
    if np.all(good):
        return values, errors
    values, errors, good, *operands = map(np.array, np.broadcast_arrays(values, errors, good, *arrays))
    values[~good], errors[~good] = form(*(operand[~good] for operand in operands))
    return values, errors


def _all_above(x: Any, bound: float) -> bool:
    """A test that lets the usual case, with nothing at an edge, skip several passes."""
    return bool(x.min(initial=np.inf) > bound)


def pole_gap(x: Any) -> Any:
    return x if _all_above(x, 0) else np.where(x > 0, x, np.abs(x - np.rint(x)))


def log_step(gap: Any, strict: Any) -> Any:
    if _all_above(gap, 0) or (not np.any(strict) and gap.min() == 0):
        return np.float64(0)
    return np.log(np.heaviside(gap, 1 - strict))


def veto(term: Any, total: Any) -> Any:
    return total if _all_above(term, -np.inf) else np.where(term > -np.inf, total, term)


def require(term: Any, value: Any) -> Any:
    return value if _all_above(term, -np.inf) else np.where(term > -np.inf, value, np.nan)


def unless_vetoed(term: Any, value: Any) -> Any:
    return value if _all_above(term, -np.inf) else np.where(term > -np.inf, value, 0.0)


def weigh(weight: Any, log: Any) -> Any:
    return np.where(np.isinf(log) & (weight == 0), 0.0, weight * log)


def log_sub_exp(x: Any, y: Any) -> Any:
    gap = np.where(y == -np.inf, y, y - x)
    return x + np.where(gap > -1, np.log(-np.expm1(gap)), np.log1p(-np.exp(gap)))


def stirling_series(x: Any, terms: int = len(_STIRLING)) -> Any:
    """log Gamma(x) - (x - 1/2) log x + x - log(2 pi)/2, for x >= STIRLING_FROM."""
    inverse = 1 / x
    square = inverse * inverse
    return reduce(lambda value, term: value * square + term, _STIRLING[-terms:]) * inverse


def log_gamma(x: Any) -> Any:
    """On long arrays, a form with no branches: SciPy's own spends most of its time mispredicting them."""
    if x.size < _LONG or not _all_above(x, SMALL) or x.max() > 1e15:
        return scipy_special().gammaln(x)
    small = x < STIRLING_FROM
    if not small.any():
        return scipy_special().gammaln(x)
    y = x * (x + 9)
    rising = y * (y + 8) * (y + 14) * (y + 18) * (y + 20)  # x (x + 1) ... (x + 9)
    z = x + 10.0 * small
    return (z - 0.5) * (np.log(z) - 1) + (stirling_series(z) + (LOG_ROOT_TAU - 0.5) - small * np.log(rising))


def log_gamma_floor(x: Any) -> float:
    """The absolute error of `log_gamma`, in units, beside its relative one."""
    return 24.0 if x.size < _LONG else 160.0


def underflow(value: Any, depth: Any) -> Any:
    """In units, the error of a tail below exp(-depth). SciPy flushes the least floats to 0, with no flag."""
    return (np.abs(value) < 1e-305) * (np.exp(-depth) + TINY) / UNIT


def gamma_sign(x: Any) -> Any:
    if _all_above(x, 0):
        return np.float64(1)
    return np.where((x < 0) & (x % 2 > 1), -1.0, 1.0)


def polygamma(order: Any, x: Any) -> Any:
    special = scipy_special()
    if np.all(order == 0):
        return special.psi(x)
    return special.polygamma(order, x)


def _scaled_bessel(name: str, sign: int, form: Callable[..., Any]) -> Callable[..., Any]:
    def log_bessel(p: Any, x: Any) -> tuple[Any, Any]:
        scaled = np.log(getattr(scipy_special(), name)(p, x))
        errors = UNIT * (600 + 8 * (np.abs(scaled) + np.abs(p)) + 2 * np.abs(x))
        good = (np.abs(scaled) < 650) & (np.abs(p) < 1000) & ((p >= 0) | (sign < 0))
        return patched(partial(elementwise, form), scaled + sign * x, errors, good, p, x)

    return log_bessel


log_bessel_i = _scaled_bessel("ive", 1, special_forms.log_bessel_i)
log_bessel_k = _scaled_bessel("kve", -1, special_forms.log_bessel_k)
