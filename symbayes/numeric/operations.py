"""The table of operations: each one's value in every kind of arithmetic, and how it spreads errors.

Error rules are written once, against a library `m` of these same operations. So a rule serves arrays,
multiprecision numbers, and the tracer that turns it into code.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from symbayes.algebra import special_forms
from symbayes.algebra.precision import guard_bits
from symbayes.numeric import doubled, float_forms, float_tails
from symbayes.numeric.doubled import LOG_ERROR, PAIR_UNIT
from symbayes.numeric.float_forms import UNIT, from_scipy

Form = Callable[..., Any]
SCALAR_NAMES = MappingProxyType({"inf": math.inf, "nan": math.nan})


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    array: Form
    precise: Form  # takes an mpmath context first
    spreads: tuple[Form, ...] = ()  # per operand, (m, its error, value, *operands) -> error of the value
    ulps: float | None = 0  # its own relative rounding, in units; None if `array` returns its own bounds
    floor: Form | None = None  # (m, value, *operands) -> further rounding, in units
    scalar: Form | None = None  # on Python floats, where that is quicker; it may raise
    rational: Form | None = None  # exact, on fractions
    doubled: Form | None = None  # on pairs of floats; it gives a pair, or bounds if `array` does
    doubled_error: Form | None = None  # (value's high part, *pairs) -> its rounding
    gains: tuple[float, ...] | None = None  # per operand, a constant ratio of relative errors
    log_slope: Form | None = None  # (m, value, x) -> a bound on |x f'(x)|, a short cut for `spreads`
    bilinear: bool = False  # the operands' errors also multiply
    ranges: bool = False  # it may overflow or underflow
    chooses: bool = False  # its value is one of its operands
    poles: bool = False  # an infinite value at an operand that is not positive is no overflow
    slow: bool = False  # costly in multiprecision
    infix: str | None = None
    inline: str | None = None  # the text of `scalar`
    opaque: Any = None  # the node that computes it, if any


def _real(name: str) -> Form:
    """An mpmath function, with nan for a complex value."""

    def form(ctx: Any, *args: Any) -> Any:
        value = getattr(ctx, name)(*args)
        return value if isinstance(value, ctx.mpf) else ctx.nan

    return form


def _growing(name: str) -> dict[str, Any]:
    return {"ranges": True, "precise": lambda ctx, x: getattr(ctx, name)(special_forms.as_exponent(ctx, x))}


def _anywhere(form: Form) -> dict[str, Any]:
    """The forms of a function that reads the same on floats, fractions and multiprecision numbers."""
    return {"scalar": form, "rational": form, "precise": lambda ctx, *args: ctx.convert(form(*args))}


def _written(names: str, text: str) -> dict[str, Any]:
    """The same for a function short enough that scalar code holds its text, which saves a call."""
    template = re.sub(r"[a-z]+", lambda word: _placeholder(word[0], names.split()), text)
    return {
        "inline": template,
        **_anywhere(eval(f"lambda {', '.join(names.split())}: {text}", dict(SCALAR_NAMES))),
    }


def _placeholder(word: str, names: list[str]) -> str:
    return f"{{{names.index(word)}}}" if word in names else word


def _arithmetic(name: str, form: Form, infix: str, *spreads: Form, **fields: Any) -> Operation:
    fields = {"array": form, "ulps": 1, **_anywhere(form), **fields}
    return Operation(name, spreads=spreads, infix=infix, **fields)


def _elementary(name: str, spread: Form, array_name: str = "", **fields: Any) -> Operation:
    forms = {"array": getattr(np, array_name or name), "scalar": getattr(math, name), "precise": _real(name)}
    return Operation(name, spreads=(spread,), **{"ulps": 4, **forms, **fields})


def _step(name: str, array: Form, text: str, *more: Form) -> Operation:
    """A function that jumps where its first operand is 0."""
    spreads = (lambda m, e, v, x, *rest: m.doubt(x, e), *more)
    forms = _written("x strict" if more else "x", text)
    return Operation(name, array, spreads=spreads, log_slope=lambda m, v, x: 0, **forms)


def _same(m: Any, e: Any, *values: Any) -> Any:
    return e


def _ignored(m: Any, e: Any, *values: Any) -> Any:
    return 0


def _saturating(m: Any, e: Any, v: Any, x: Any) -> Any:
    return e * m.minimum(1.2, 4 * m.exp(2 * (e - abs(x))))


def _near_poles(m: Any, e: Any, v: Any, x: Any) -> Any:
    return m.doubt(m.pole_gap(x), e)


def _near_integers(m: Any, e: Any, v: Any, x: Any) -> Any:
    return m.doubt(x - m.floor(x + 0.5), e)


def _loggamma_slope(m: Any, v: Any, x: Any) -> Any:
    return abs(v) + abs(x) * 1.5 + 1


def _loggamma_spread(m: Any, e: Any, v: Any, x: Any) -> Any:
    return _loggamma_slope(m, v, x) * m.ratio(e, m.pole_gap(x))


def _sum_error(v: Any, x: Any, y: Any) -> Any:
    """0 for two plain floats, which lets a comparison at an exact tie be settled."""
    lows = np.abs(x[1]) + np.abs(y[1])
    return np.minimum(lows, 2.0**-51 * lows + PAIR_UNIT / 8 * np.abs(v))


def _product_error(v: Any, x: Any, y: Any) -> Any:
    return PAIR_UNIT * np.abs(v) * ((x[1] != 0) | (y[1] != 0))


def _pair_error(relative: float, absolute: float = 0) -> Form:
    return lambda v, *pairs: relative * np.abs(v) + absolute


def _precise_divide(ctx: Any, x: Any, y: Any) -> Any:
    return x / y if y else x * ctx.inf


def _precise_erfc(ctx: Any, x: Any) -> Any:
    if x < 10:
        return ctx.erfc(max(x, -ctx.prec))
    with ctx.extraprec(guard_bits(ctx, x * x)):
        return special_forms.exp(ctx, special_forms.log_gamma_sf(ctx, ctx.mpf(0.5), x * x))


def _precise_power(ctx: Any, x: Any, y: Any) -> Any:
    if not ctx.isfinite(x) or not ctx.isfinite(y):
        with np.errstate(all="ignore"):
            return ctx.mpf(float(np.power(float(x), float(y))))
    if x > 0 and y:
        with ctx.extraprec(24 + min(max(0, ctx.mag(y)), 20_000)):
            return special_forms.exp(ctx, y * ctx.log(x)) if x != 1 else x
    return ctx.inf if x == 0 and y < 0 else _real("power")(ctx, x, y)


def _precise_gamma(ctx: Any, x: Any) -> Any:
    return (ctx.nan if x else ctx.inf) if ctx.isnpint(x) else ctx.gamma(x)


def _precise_log_sub_exp(ctx: Any, x: Any, y: Any) -> Any:
    return x if y == ctx.ninf else x + special_forms.log_one_minus_exp(ctx, y - x)


def _if_close(m: Any, e: Any, v: Any, x: Any) -> Any:
    """An operand's error matters to a maximum only if that operand might be the one chosen."""
    return m.select(m.positive(abs(x - v) - 2 * e), 0.0, e)


def _share(m: Any, e: Any, v: Any, term: Any) -> Any:
    """The error that a term passes to a log of a sum, by its share of that sum."""
    return m.exp(term - v + e) * e


def _tail(name: str, pull: Form, width: Form, *logs: Form, edge: Form) -> Operation:
    """A log tail. Its slopes are about those of the log density, plus one over the spread.

    They fade with the value on the side where the probability nears 1.
    """

    def rule(position: int, slope: Form, gap: Form) -> Form:
        def spread(m: Any, e: Any, v: Any, *operands: Any) -> Any:
            size = abs(slope(m, *operands)) + m.sqrt(width(m, *operands)) + 2
            return size * m.minimum(1.0, 2 * abs(v)) * m.ratio(e, gap(m, operands[position]))

        return spread

    spreads = (*(rule(k, log, lambda m, a: a) for k, log in enumerate(logs)), rule(-1, pull, edge))
    tail = getattr(float_tails, name)
    return Operation(name, tail.in_floats, tail.precise, spreads, None, doubled=tail.in_pairs, slow=True)


def _gamma_tail(name: str) -> Operation:
    return _tail(
        name, lambda m, a, x: x - a, lambda m, a, x: a, lambda m, a, x: a * m.log(x / a), edge=lambda m, x: x
    )


def _beta_tail(name: str) -> Operation:
    return _tail(
        name,
        lambda m, a, b, x: a - (a + b) * x,
        lambda m, a, b, x: m.minimum(a, b),
        lambda m, a, b, x: a * m.log(x * (a + b) / a),
        lambda m, a, b, x: b * m.log((1 - x) * (a + b) / b),
        edge=lambda m, x: x * (1 - x),
    )


def rough(name: str, form: Form, size: int, array: Form | None = None, gain: float = 8) -> Operation:
    """An operation with no rules of its own: its slopes get a generous bound from the operands' sizes."""

    def rule(position: int) -> Form:
        def spread(m: Any, e: Any, v: Any, *operands: Any) -> Any:
            scale = gain * (1 + abs(v) + sum(abs(operand) for operand in operands))
            return scale * m.ratio(e, operands[position])

        return spread

    array = array or (lambda *arrays: float_forms.elementwise(form, *arrays))
    return Operation(name, array, form, tuple(map(rule, range(size))), None, slow=True)


_PRODUCT: dict[str, Any] = {
    "gains": (1, 1),
    "bilinear": True,
    "ranges": True,
    "doubled": doubled.multiply,
    "doubled_error": _product_error,
}
_EXTREME = (lambda m, e, v, x, y: _if_close(m, e, v, x), lambda m, e, v, x, y: _if_close(m, e, v, y))
_BY_OTHER = (lambda m, e, v, x, y: e * abs(y), lambda m, e, v, x, y: e * abs(x))

# fmt: off
_TABLE = (
    _arithmetic("add", operator.add, "{} + {}", _same, _same, doubled=doubled.add, doubled_error=_sum_error),
    _arithmetic("subtract", operator.sub, "{} - {}", _same, _same,
                doubled=doubled.subtract, doubled_error=_sum_error),
    _arithmetic("negate", operator.neg, "-{}", _same, ulps=0, gains=(1,), doubled=doubled.negate),
    _arithmetic("absolute", abs, "abs({})", _same, ulps=0, gains=(1,), doubled=doubled.absolute),
    _arithmetic("multiply", operator.mul, "{} * {}", *_BY_OTHER, **_PRODUCT),
    # A product in which 0 beats an infinite log. Generated code multiplies, and leaves nan to be redone.
    _arithmetic("weigh", operator.mul, "{} * {}", *_BY_OTHER, **_PRODUCT, array=float_forms.weigh,
                precise=lambda ctx, x, y: x if x == 0 and ctx.isinf(y) else x * y),
    _arithmetic("divide", operator.truediv, "{} / {}",
                lambda m, e, v, x, y: e / abs(y), lambda m, e, v, x, y: abs(v) * m.ratio(e, y),
                precise=_precise_divide, gains=(1, 1), ranges=True,
                doubled=doubled.divide, doubled_error=_pair_error(2 * PAIR_UNIT)),
    Operation("power", np.power, _precise_power,
              (lambda m, e, v, x, y: abs(v) * m.grow(abs(y) * m.ratio(e, x)),
               lambda m, e, v, x, y: abs(v) * m.grow(e * abs(m.log(abs(x))))),
              ulps=4, scalar=math.pow, ranges=True),
    _elementary("sqrt", lambda m, e, v, x: v * m.ratio(e, x), ulps=1, gains=(0.51,),
                doubled=doubled.sqrt, doubled_error=_pair_error(PAIR_UNIT)),
    _elementary("exp", lambda m, e, v, x: m.exp(x + e) * e, ulps=3, precise=special_forms.exp, ranges=True,
                doubled=doubled.exp, doubled_error=_pair_error(4 * LOG_ERROR)),
    _elementary("expm1", lambda m, e, v, x: m.exp(x + e) * e, **_growing("expm1")),
    _elementary("log", lambda m, e, v, x: m.ratio(e, x), ulps=2, log_slope=lambda m, v, x: 1,
                doubled=doubled.log, doubled_error=_pair_error(2 * PAIR_UNIT, LOG_ERROR)),
    _elementary("log1p", lambda m, e, v, x: m.ratio(e, 1 + x), ulps=2,
                doubled=doubled.log1p, doubled_error=_pair_error(2 * PAIR_UNIT, LOG_ERROR)),
    _elementary("sin", _same),
    _elementary("cos", _same),
    _elementary("tan", lambda m, e, v, x: m.ratio(e, m.cos(x)) / abs(m.cos(x)), ulps=8),
    _elementary("asin", lambda m, e, v, x: m.ratio(e, 1 - abs(x)) * m.sqrt(1 - abs(x)), "arcsin", ulps=8),
    _elementary("acos", lambda m, e, v, x: m.ratio(e, 1 - abs(x)) * m.sqrt(1 - abs(x)), "arccos", ulps=8),
    _elementary("atan", lambda m, e, v, x: m.grow(e / (1 + abs(x))) / (1 + abs(x)) * 8, "arctan", ulps=8),
    _elementary("sinh", lambda m, e, v, x: (1 + abs(v)) * m.grow(e), ulps=8, **_growing("sinh")),
    _elementary("cosh", lambda m, e, v, x: v * m.grow(e), ulps=8, **_growing("cosh")),
    _elementary("tanh", _saturating, ulps=8),
    _elementary("asinh", _same, "arcsinh", ulps=8),
    _elementary("acosh", lambda m, e, v, x: m.ratio(e, x - 1) * m.minimum(1.0, v), "arccosh", ulps=8),
    _elementary("atanh", lambda m, e, v, x: m.ratio(e, 1 - abs(x)), "arctanh", ulps=8),
    Operation("erf", from_scipy("erf"), _real("erf"), (_saturating,), 8, scalar=math.erf),
    Operation("erfc", from_scipy("erfc"), _precise_erfc,
              (lambda m, e, v, x: v * m.grow(e * (2 * abs(x) + 2 + e)),), 8,
              lambda m, v, x: 3 * v * m.minimum(x * x, 800.0) + m.underflow(v, x * x),
              scalar=math.erfc, ranges=True),
    Operation("erfinv", from_scipy("erfinv"), lambda ctx, x: ctx.erfinv(x) if abs(x) <= 1 else ctx.nan,
              (lambda m, e, v, x: m.ratio(e, 1 - abs(x)),), 8),
    Operation("log_phi", from_scipy("log_ndtr"), special_forms.log_phi,
              (lambda m, e, v, x: (abs(x) + 1 + e) * m.minimum(e, 2 * abs(v) * m.grow(e * (abs(x) + 1))),),
              16,
              lambda m, v, x: 6 * m.minimum(abs(v), 1.0) * m.minimum(x * x, 1600.0)
              + m.underflow(v, x * x / 2), ranges=True, slow=True,
              doubled=doubled.log_phi, doubled_error=lambda v, x: doubled.log_phi_error(v, x[0])),
    Operation("log_add_exp", np.logaddexp, special_forms.log_sum_exp,
              (lambda m, e, v, x, y: _share(m, e, v, x), lambda m, e, v, x, y: _share(m, e, v, y)),
              1, lambda m, v, x, y: m.softened(x, y)),
    Operation("log_sub_exp", float_forms.log_sub_exp, _precise_log_sub_exp,
              (lambda m, e, v, x, y: m.grow(_share(m, e, v, x)),
               lambda m, e, v, x, y: m.grow(_share(m, e, v, y))),
              8, lambda m, v, x, y: 6 * abs(x) + 4 * m.softened(x, y)),
    Operation("gamma", from_scipy("gamma"), _precise_gamma,
              (lambda m, e, v, x: abs(v) * m.grow(_loggamma_spread(m, e, m.log_gamma(x), x)),),
              16, scalar=math.gamma, ranges=True, poles=True),
    Operation("log_gamma", float_forms.log_gamma, special_forms.log_gamma, (_loggamma_spread,),
              4, lambda m, v, x: m.log_gamma_floor(x), poles=True, scalar=math.lgamma,
              doubled=doubled.log_gamma, doubled_error=lambda v, x: doubled.log_gamma_error(v, x[0])),
    # x itself if positive, and otherwise its distance from the nearest pole of the gamma function.
    Operation("pole_gap", float_forms.pole_gap, lambda ctx, x: x if x > 0 else abs(x - ctx.nint(x)),
              (_same,), inline="{0} if {0} > 0.0 else abs({0} - round({0}))",
              rational=lambda x: x if x > 0 else abs(x - round(x))),
    Operation("gamma_sign", float_forms.gamma_sign, spreads=(_near_poles,),
              **_anywhere(lambda x: -1 if -1 < x < 0 or (x < 0 and x % 2 > 1) else 1)),
    Operation("polygamma", float_forms.polygamma, special_forms.polygamma,
              (_ignored, lambda m, e, v, k, x: (k + 2) * (abs(v) + m.is_zero(k)) * m.ratio(e, m.pole_gap(x))),
              4, lambda m, v, k, x: 4 * m.is_zero(k) + 12 * k * abs(v) + (1 + abs(v)) / UNIT * m.positive(-x),
              poles=True),
    _gamma_tail("log_gamma_cdf"),
    _gamma_tail("log_gamma_sf"),
    _beta_tail("log_beta_cdf"),
    _beta_tail("log_beta_sf"),
    rough("log_bessel_i", special_forms.log_bessel_i, 2, float_forms.log_bessel_i, gain=2),
    rough("log_bessel_k", special_forms.log_bessel_k, 2, float_forms.log_bessel_k, gain=2),
    # Truth values are the numbers 0 and 1.
    _step("positive", lambda x: (x > 0) * 1.0, "1 if x > 0 else 0"),
    _step("nonnegative", lambda x: (x >= 0) * 1.0, "1 if x >= 0 else 0"),
    _step("is_zero", lambda x: (x == 0) * 1.0, "1 if x == 0 else 0"),
    _step("sign", np.sign, "1 if x > 0 else -1 if x < 0 else x"),
    _step("log_step", float_forms.log_step,
          "0.0 if x > 0.0 or (x == 0.0 and not strict) else -inf if x <= 0.0 else nan", _ignored),
    Operation("floor", np.floor, _real("floor"), (_near_integers,),
              inline="{} // 1.0", rational=math.floor),
    Operation("minimum", np.minimum, spreads=_EXTREME, chooses=True,
              **_anywhere(lambda x, y: x if x < y or x != x else y)),
    Operation("maximum", np.maximum, spreads=_EXTREME, chooses=True,
              **_anywhere(lambda x, y: x if x > y or x != x else y)),
    Operation("select", np.where, chooses=True, **_written("test x y", "x if test else y"),
              spreads=(_same, lambda m, e, v, test, *_: m.select(test, e, 0.0),
                       lambda m, e, v, test, *_: m.select(test, 0.0, e)),
              doubled=lambda test, x, y: (np.where(test[0], x[0], y[0]), np.where(test[0], x[1], y[1]))),
    # A sum, unless one of its terms is the log of an indicator that fails.
    Operation("veto", float_forms.veto, chooses=True,
              **_written("term total", "total if term > -inf else term"),
              spreads=(_same, lambda m, e, v, term, total: m.unless_vetoed(term, e)),
              doubled=lambda term, total: (float_forms.veto(term[0], total[0]),
                                           float_forms.unless_vetoed(term[0], total[1]))),
    # A value, or nan if the log of an indicator shows that a parameter is outside its domain.
    Operation("require", float_forms.require, chooses=True,
              **_written("term value", "value if term > -inf else nan"),
              spreads=(_same, lambda m, e, v, term, value: m.unless_vetoed(term, e)),
              doubled=lambda term, value: (float_forms.require(term[0], value[0]),
                                           float_forms.unless_vetoed(term[0], value[1]))),
    # A number to take out of exponents. Any would do, so it has no error.
    Operation("shift", lambda x: np.where(np.isfinite(x), x, 0.0), spreads=(_ignored,),
              **_anywhere(lambda x: x if abs(x) < math.inf else 0)),
    # The rest serve only the error rules.
    Operation("ratio", lambda e, x: e / np.maximum(np.abs(x) - e, e == 0),
              **_written("e x", "e / (abs(x) - e) if abs(x) > e else e and inf")),
    Operation("underflow", float_forms.underflow, lambda ctx, v, depth: ctx.zero, inline="0.0"),
    Operation("log_gamma_floor", float_forms.log_gamma_floor, **_written("x", "24.0")),
    Operation("grow", np.expm1, **_anywhere(lambda t: t * (1 + t) if t < 1 else math.inf)),
    Operation("doubt", lambda x, e: np.where((e == 0) | (np.abs(x) > 2 * e), 0.0, np.inf),
              **_written("x e", "0.0 if abs(x) > 2.0 * e or e == 0.0 else inf")),
    Operation("unless_vetoed", float_forms.unless_vetoed,
              **_written("term e", "e if term > -inf else 0.0")),
    Operation("softened", lambda x, y: (4 + (gap := np.fmin(np.abs(x - y), 800))) * np.exp(-gap),
              lambda ctx, x, y: (4 + abs(x - y)) * ctx.exp(-abs(x - y)) if abs(x - y) < 1e6 else ctx.zero),
)
# fmt: on
OPERATIONS = MappingProxyType({operation.name: operation for operation in _TABLE})


class Library:
    """The operations as attributes, each in the form that `choose` picks."""

    def __init__(self, choose: Callable[[Operation], Form]) -> None:
        self._choose = choose

    def __getattr__(self, name: str) -> Form:
        if name not in OPERATIONS:
            raise AttributeError(name)
        form = self.__dict__[name] = self._choose(OPERATIONS[name])
        return form


def spread_error(m: Any, operation: Operation, value: Any, operands: Any, errors: Any, rounding: Any) -> Any:
    """`rounding` plus what the operands' errors do to the value. None stands for no error."""
    parts = [] if rounding is None else [rounding]
    for rule, error in zip(operation.spreads, errors, strict=True):
        if error is not None and rule is not _ignored:
            parts.append(rule(m, error, value, *operands))
    if operation.bilinear and all(error is not None for error in errors):
        parts.append(errors[0] * errors[1])
    return sum(parts[1:], parts[0]) if parts else None
