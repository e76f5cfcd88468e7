"""The special functions in multiprecision. Each takes an mpmath context, then numbers of that context.

mpmath's series hang or fail at large parameters. There we integrate the defining kernel, which is
unimodal in a log or logit variable, outwards from its mode.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from itertools import count, islice
from typing import Any

from mpmath.calculus.quadrature import GaussLegendre
from mpmath.libmp import NoConvergence

from symbayes.algebra.precision import guard_bits
from symbayes.errors import LimitError

Form = Callable[..., Any]
SERIES_LIMIT = 200  # mpmath's own series are quick while no parameter is larger
MOST_PANELS = 2000


def _guarded(form: Form) -> Form:
    @wraps(form)
    def guarded(ctx: Any, *args: Any) -> Any:
        if any(ctx.isnan(arg) for arg in args):
            return ctx.nan
        with ctx.extraprec(guard_bits(ctx, *args)):
            value = form(ctx, *args)
        return +value if isinstance(value, ctx.mpf) else ctx.nan

    return guarded


def as_exponent(ctx: Any, x: Any) -> Any:
    """x, or an infinity where even the exponent of exp(x) would be too long to work with."""
    return x * ctx.inf if ctx.mag(x) > 20_000 else x


def exp(ctx: Any, x: Any) -> Any:
    return ctx.exp(as_exponent(ctx, x))


def log_gamma(ctx: Any, a: Any) -> Any:
    if ctx.isnan(a):
        return a
    return ctx.inf if ctx.isinf(a) or ctx.isnpint(a) else ctx.loggamma(a).real


@_guarded
def log_beta(ctx: Any, a: Any, b: Any) -> Any:
    if a == 0 or b == 0:
        return ctx.inf
    return log_gamma(ctx, a) + log_gamma(ctx, b) - log_gamma(ctx, a + b)


def polygamma(ctx: Any, order: Any, a: Any) -> Any:
    if order < 0 or not ctx.isint(order):
        return ctx.nan
    if a == 0:  # the limit from the right, where shapes live
        return ctx.inf if order % 2 else ctx.ninf
    return ctx.nan if ctx.isnan(a) or ctx.isnpint(a) else ctx.psi(int(order), a)


def log_sum_exp(ctx: Any, *terms: Any) -> Any:
    if any(ctx.isnan(term) for term in terms):
        return ctx.nan
    top = max(range(len(terms)), key=terms.__getitem__)
    if ctx.isinf(terms[top]):
        return terms[top]
    rest = ctx.fsum(exp(ctx, term - terms[top]) for k, term in enumerate(terms) if k != top)
    return terms[top] + ctx.log1p(rest)


def log_one_minus_exp(ctx: Any, x: Any) -> Any:
    if not x <= 0:
        return ctx.nan
    return ctx.log(-ctx.expm1(x)) if x > -1 else ctx.log1p(-exp(ctx, x))


def log_phi(ctx: Any, z: Any) -> Any:
    half = log_gamma_sf(ctx, ctx.mpf(0.5), ctx.ldexp(ctx.fmul(z, z, exact=True), -1)) - ctx.ln2
    return log_one_minus_exp(ctx, half) if z > 0 else half


@lru_cache(maxsize=32)
def _gauss_nodes(ctx: Any, bits: int) -> list[tuple[Any, Any]]:
    return GaussLegendre(ctx).calc_nodes(max(4, bits.bit_length() - 4), bits)


def _log_integral_from(ctx: Any, log_kernel: Form, start: Any, direction: int, size: Any) -> Any:
    """The log of the integral over the half line from `start` along which the kernel falls.

    `size` is that of the kernel's coefficients, whose rounding sets the accuracy that can be reached.
    """
    nodes = _gauss_nodes(ctx, -(-ctx.prec // 128) * 128)
    top, panels = log_kernel(start), count()

    def height(distance: Any) -> Any:
        drop = log_kernel(start + direction * distance) - top
        return ctx.exp(drop) if drop > -2 * ctx.prec else ctx.zero

    def panel(left: Any, width: Any) -> Any:
        if next(panels) > MOST_PANELS:
            raise LimitError("The integral for a special function does not settle at these parameters.")
        half = width / 2
        return half * ctx.fdot((weight, height(left + half * (1 + node))) for node, weight in nodes)

    def refined(left: Any, width: Any, whole: Any, tolerance: Any) -> Any:
        half = width / 2
        first, second = panel(left, half), panel(left + half, half)
        if abs(first + second - whole) <= tolerance:
            return first + second
        return refined(left, half, first, tolerance) + refined(left + half, half, second, tolerance)

    width = ctx.one
    while height(width) < 0.01:
        width /= 2
    noise = ctx.ldexp(1, guard_bits(ctx, top, size) - 8 - ctx.prec)
    left, total = ctx.zero, ctx.zero
    while height(left) * width > noise * total:
        whole = panel(left, width)
        total += refined(left, width, whole, noise * (total + whole))
        left, width = left + width, 2 * width
    return top + ctx.log(total)


def _log_integral(ctx: Any, log_kernel: Form, slope: Form, size: Any) -> Any:
    """The log of the integral of a unimodal kernel over the whole line."""
    low, high = -ctx.one, ctx.one
    while slope(low) < 0:
        low *= 2
    while slope(high) > 0:
        high *= 2
    while (slope(low) - slope(high)) * (high - low) > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) > 0 else (low, middle)
    return log_sum_exp(ctx, *(_log_integral_from(ctx, log_kernel, low, side, size) for side in (-1, 1)))


def _continued_fraction(ctx: Any, terms: Iterator[tuple[Any, Any]]) -> Any | None:
    """a1/(b1 + a2/(b2 + ...)) by Lentz's method, or None if it converges slowly."""
    numerator, upper = next(terms)
    lower = 1 / upper
    value, upper = numerator * lower, ctx.inf
    tiny, close = ctx.ldexp(1, -4 * ctx.prec), ctx.ldexp(1, 8 - ctx.prec)
    settled = False
    for numerator, denominator in islice(terms, ctx.prec**2 // 16):
        lower = 1 / (denominator + numerator * lower or tiny)
        upper = denominator + numerator / upper or tiny
        change = upper * lower
        value *= change
        was_settled, settled = settled, abs(change - 1) < close
        if settled and was_settled:
            return value
    return None


def _softplus(ctx: Any, t: Any) -> Any:
    return max(t, 0) + ctx.log(1 + ctx.exp(-abs(t)))


def _log_beta_near_tail(ctx: Any, a: Any, b: Any, x: Any, rest: Any) -> Any:
    """log I_x(a, b), for x below about the mean; `rest` is 1 - x."""

    def terms() -> Iterator[tuple[Any, Any]]:
        yield ctx.one, ctx.one
        for m in count():
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), ctx.one
            yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), ctx.one

    fraction = _continued_fraction(ctx, terms())
    if fraction is None:
        mass = _log_integral_from(
            ctx, lambda t: a * t - (a + b) * _softplus(ctx, t), ctx.log(x / rest), -1, a + b
        )
    else:
        mass = a * ctx.log(x) + b * ctx.log(rest) + ctx.log(fraction / a)
    return mass - log_beta(ctx, a, b)


def _log_beta_tail(ctx: Any, a: Any, b: Any, x: Any, rest: Any) -> Any:
    if a < 0 or b < 0 or ctx.isinf(a + b):
        return ctx.nan
    with ctx.extraprec(guard_bits(ctx, 1 / a, 1 / b) - 24):
        if x * (b + 1) < rest * (a + 1):
            return _log_beta_near_tail(ctx, a, b, x, rest)
        return log_one_minus_exp(ctx, _log_beta_near_tail(ctx, b, a, rest, x))


@_guarded
def log_beta_cdf(ctx: Any, a: Any, b: Any, x: Any) -> Any:
    if x >= 1 or (a == 0 and x >= 0):
        return ctx.zero
    return ctx.ninf if x <= 0 or b == 0 else _log_beta_tail(ctx, a, b, x, 1 - x)


@_guarded
def log_beta_sf(ctx: Any, a: Any, b: Any, x: Any) -> Any:
    if x >= 1 or (a == 0 and x >= 0):
        return ctx.ninf
    return ctx.zero if x <= 0 or b == 0 else _log_beta_tail(ctx, b, a, 1 - x, x)


def _log_gamma_tail(ctx: Any, a: Any, x: Any, upper: bool) -> Any:
    if x == ctx.inf or (a == 0 and x >= 0):
        return ctx.ninf if upper else ctx.zero
    if x <= 0 or a == ctx.inf:
        return ctx.zero if upper else ctx.ninf
    if a < 0:
        return ctx.nan
    # Just above a small shape the upper fraction is slow, and the lower one loses few digits.
    above = x > a + 1 and x > 12

    def terms() -> Iterator[tuple[Any, Any]]:
        yield ctx.one, (x + 1 - a if above else a)
        for m in count(1):
            if above:
                yield m * (a - m), x + 2 * m + 1 - a
            else:
                yield -(a + m - 1) * x, a + 2 * m - 1
                yield m * x, a + 2 * m

    with ctx.extraprec(guard_bits(ctx, 1 / a)):
        fraction = _continued_fraction(ctx, terms())
        if fraction is None:
            mass = _log_integral_from(ctx, lambda t: a * t - ctx.exp(t), ctx.log(x), 1 if above else -1, a)
        else:
            mass = a * ctx.log(x) - x + ctx.log(fraction)
        near = mass - ctx.loggamma(a)
        return near if above == upper else log_one_minus_exp(ctx, near)


@_guarded
def log_gamma_cdf(ctx: Any, a: Any, x: Any) -> Any:
    return _log_gamma_tail(ctx, a, x, upper=False)


@_guarded
def log_gamma_sf(ctx: Any, a: Any, x: Any) -> Any:
    return _log_gamma_tail(ctx, a, x, upper=True)


def _log_series(ctx: Any, name: str, *args: Any) -> Any:
    try:
        return ctx.log(getattr(ctx, name)(*args))
    except ZeroDivisionError:
        return ctx.inf
    except (NoConvergence, ValueError) as error:
        shown = ", ".join(ctx.nstr(arg, 6) for arg in args)
        raise LimitError(f"{name}({shown}) is too slow to converge; use smaller parameters.") from error


def _is_small(*values: Any) -> bool:
    return all(abs(value) <= SERIES_LIMIT for value in values)


def _log_beta_average(ctx: Any, a: Any, b: Any, log_factor: Form, slope: Form, size: Any) -> Any:
    """log E[factor(u)] for u ~ Beta(a, b); both functions take u and 1 - u."""

    def log_kernel(t: Any) -> Any:
        odds = ctx.exp(t)
        rest = 1 / (1 + odds)
        return a * t + (a + b) * ctx.log(rest) + log_factor(odds * rest, rest)

    def kernel_slope(t: Any) -> Any:
        u, rest = 1 / (1 + ctx.exp(-t)), 1 / (1 + ctx.exp(t))
        return a * rest - b * u + u * rest * slope(u, rest)

    return _log_integral(ctx, log_kernel, kernel_slope, a + b + size) - log_beta(ctx, a, b)


@_guarded
def log_kummer(ctx: Any, a: Any, b: Any, z: Any) -> Any:
    if _is_small(a, b) or (_is_small(z) and abs(a) <= b) or not 0 < a < b or ctx.isinf(z):
        return _log_series(ctx, "hyp1f1", a, b, z)
    return _log_beta_average(ctx, a, b - a, lambda u, rest: z * u, lambda u, rest: z, abs(z))


@_guarded
def log_gauss(ctx: Any, a: Any, b: Any, c: Any, z: Any) -> Any:
    if not 0 < b < c:
        a, b = b, a
    if z == 1:
        return log_beta(ctx, b, c - a - b) - log_beta(ctx, b, c - b) if c > a + b else ctx.inf
    if _is_small(a, b, c) or not (0 < b < c and ctx.ninf < z < 1):
        return _log_series(ctx, "hyp2f1", a, b, c, z)
    gap = 1 - z
    return _log_beta_average(
        ctx,
        b,
        c - b,
        lambda u, rest: -a * ctx.log(rest + gap * u),
        lambda u, rest: a * z / (rest + gap * u),
        abs(a),
    )


@_guarded
def log_tricomi(ctx: Any, a: Any, b: Any, z: Any) -> Any:
    if z == 0:
        return log_gamma(ctx, 1 - b) - log_gamma(ctx, a - b + 1) if b < 1 else ctx.inf
    if _is_small(a, b) or not (a > 0 and 0 < z < ctx.inf):
        return _log_series(ctx, "hyperu", a, b, z)
    return _log_integral(
        ctx,
        lambda t: a * t - z * ctx.exp(t) + (b - a - 1) * _softplus(ctx, t),
        lambda t: a - z * ctx.exp(t) + (b - a - 1) / (1 + ctx.exp(-t)),
        a + abs(b),
    ) - ctx.loggamma(a)


@_guarded
def log_bessel_k(ctx: Any, p: Any, x: Any) -> Any:
    if not 0 < x < ctx.inf:
        return ctx.nan if x < 0 else -ctx.log(x)
    if _is_small(p):
        return _log_series(ctx, "besselk", p, x)
    return (
        _log_integral(ctx, lambda t: p * t - x * ctx.cosh(t), lambda t: p - x * ctx.sinh(t), abs(p) + x)
        - ctx.ln2
    )


@_guarded
def log_bessel_i(ctx: Any, p: Any, x: Any) -> Any:
    if x == ctx.inf:
        return x
    if p <= SERIES_LIMIT or x <= 0:
        return _log_series(ctx, "besseli", p, x)
    return p * ctx.log(x / 2) - x - ctx.loggamma(p + 1) + log_kummer(ctx, p + 0.5, 2 * p + 1, 2 * x)
