"""The functions that text may call, guarded so that SymPy is never asked to work out a vast number."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symbayes.algebra.special import Exp, LogGamma
from symbayes.errors import LimitError, ModelError

MAX_DIGITS = 400
"""The most digits in an exact number."""

_MAX_BITS = int(MAX_DIGITS * math.log2(10))
_MAX_LOG = 10**8  # Of a constant that is kept unevaluated.
_MAX_FACTORIAL = 170  # Larger ones are kept unevaluated.
_MAX_ROOT = 12  # Of a higher root of an integer, SymPy may raise the factors to vast powers.
_MAX_ROOT_BITS = 256
_MAX_CONSTANT_NESTING = 8
_MAX_HYPERBOLIC_NESTING = 2


def number(text: str) -> sp.Rational:
    """A decimal, exactly."""
    digits, _, exponent = text.lower().partition("e")
    if len(text) > MAX_DIGITS or len(digits) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise too_large()
    value = Fraction(text)
    return sp.Rational(value.numerator, value.denominator)


def too_large() -> LimitError:
    return LimitError(f"The text has a number of over {MAX_DIGITS:,} digits, the limit. Use a symbol for it.")


def bits(expr: sp.Expr) -> int:
    """The length of the longest number in `expr`."""
    return max((max(abs(r.p), r.q).bit_length() for r in expr.atoms(sp.Rational)), default=0)


def combine(operation: Callable[..., sp.Expr], operands: list[sp.Expr]) -> sp.Expr:
    """A sum or a product."""
    factors = [factor for operand in operands for factor in sp.Mul.make_args(operand)]
    if operation is sp.Mul:
        length = sum(bits(factor) for factor in factors if factor.is_Rational)
        rooted = sum(bits(factor.base) for factor in factors if factor.is_Pow and factor.base.is_Rational)
    else:
        length, rooted = sum(q.bit_length() for q in {f.q for f in factors if f.is_Rational}), 0
    if length > 4 * _MAX_BITS or rooted > 4 * _MAX_ROOT_BITS:
        raise too_large()
    result = operation(*operands)
    if any(bits(term.as_coeff_Mul()[0]) > _MAX_BITS for term in sp.Add.make_args(result)):
        raise too_large()
    return result


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if _is_cheap_power(base, exponent):
        return base**exponent
    constant, rest = base.as_independent(*base.free_symbols, as_Add=False)
    if not constant.is_positive or not exponent.is_number or constant == 1:
        raise too_large()
    return _inert_exp(exponent * sp.log(constant)) * power(rest, exponent)


def _is_cheap_power(base: sp.Expr, exponent: sp.Expr) -> bool:
    if isinstance(base, sp.Piecewise):
        return all(_is_cheap_power(value, exponent) for value, _ in base.args)
    for factor in sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        if not root.is_number or root in (0, 1, -1) or exponent == -1:
            continue
        constant = (inner * exponent).as_independent(*(inner * exponent).free_symbols, as_Add=True)[0]
        size = _size(constant) * max(bits(root), 2, math.log2(1 + _size(root)))
        is_root = constant.is_Rational and constant.q > 1 and root.is_Rational
        if size > _MAX_BITS or (is_root and (constant.q > _MAX_ROOT or bits(root) > _MAX_ROOT_BITS)):
            return False
    return True


def _size(constant: sp.Expr) -> float:
    """The magnitude of a finite constant, and 0 for anything else."""
    if not constant.is_number or constant.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
        return 0.0
    value = abs(constant.evalf(5))
    return float(value) if value.is_Float else 0.0


def require_tractable(expr: sp.Expr) -> None:
    """Refuse the nestings for which SymPy's questions about signs take exponential time."""
    kinds: tuple[type, ...]
    if expr.is_number:
        limit, kinds, what = (
            _MAX_CONSTANT_NESTING,
            (sp.Pow, sp.Function),
            "A constant nests powers or functions",
        )
    else:
        limit, kinds, what = _MAX_HYPERBOLIC_NESTING, (HyperbolicFunction,), "Hyperbolic functions are nested"
    if _nesting(expr, kinds) > limit:
        raise LimitError(f"{what} more than {limit} deep, which is the limit.")
    expands = isinstance(expr, HyperbolicFunction | sp.besseli | sp.besselk)
    if expands and any(_size(part.exp) > _MAX_ROOT for part in expr.atoms(sp.Pow)):
        raise LimitError(f"In text, a power inside {type(expr).__name__} is at most {_MAX_ROOT}.")


@lru_cache(maxsize=4096)
def _nesting(expr: sp.Basic, kinds: tuple[type, ...]) -> int:
    return isinstance(expr, kinds) + max((_nesting(arg, kinds) for arg in expr.args), default=0)


def _inert_exp(exponent: sp.Expr) -> sp.Expr:
    if _size(exponent) > _MAX_LOG:
        raise too_large()
    return Exp(exponent)


def _exp(exponent: sp.Expr) -> sp.Expr:
    # SymPy turns exp(c*log(b)) into b**c.
    for term in sp.Add.make_args(exponent):
        if _size(term) > _MAX_LOG:
            raise too_large()
        for log in sp.Mul.make_args(term):
            if isinstance(log, sp.log) and not _is_cheap_power(log.args[0], term / log):
                return _inert_exp(exponent)
    return sp.exp(exponent)


def _gamma_ratio(function: Any, log_form: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    def guarded(*args: sp.Expr) -> sp.Expr:
        largest = max(map(_size, args))
        if not all(arg.is_number for arg in args) or largest <= _MAX_FACTORIAL:
            return function(*args)
        if not all(arg.is_nonnegative for arg in args) or largest > _MAX_LOG:
            raise too_large()
        return _inert_exp(log_form(*args))

    return guarded


def _small(function: Any, limit: float = _MAX_FACTORIAL) -> Callable[..., sp.Expr]:
    """For functions whose cost grows with a constant argument."""

    def guarded(*args: sp.Expr) -> sp.Expr:
        if max(map(_size, args)) > limit:
            raise LimitError(f"In text, {function.__name__} takes constants up to {limit:g}. Use a symbol.")
        return function(*args)

    return guarded


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    # SymPy multiplies out k factors, and expands them, whenever k is an integer and n is a number.
    if n.is_number and k.is_number and not n.is_Rational:
        return _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1))
    if n.is_Integer and k.is_Integer and n >= 0 and not 20 < k <= n - 20 and bits(n) <= 64:
        return sp.binomial(n, k)
    return _gamma_ratio(sp.binomial, lambda n, k: LogGamma(n + 1) - LogGamma(k + 1) - LogGamma(n - k + 1))(
        n, k
    )


def _piecewise(*cases: Any) -> sp.Expr:
    for case in cases:
        if not (isinstance(case, tuple) and len(case) == 2 and is_value(case[0]) and is_condition(case[1])):
            raise ModelError(
                "Piecewise takes pairs of a value and a condition: Piecewise((x, x > 0), (0, True))."
            )
    if any(condition.has(sp.Sum, sp.Product, sp.Piecewise) for _, condition in cases):
        raise ModelError("In text, a condition of a Piecewise cannot hold a Sum, a Product or a Piecewise.")
    return sp.Piecewise(*cases)


def _log(value: sp.Expr, base: sp.Expr = sp.E) -> sp.Expr:
    return sp.log(value) / sp.log(base)


def _over_indices(operation: Any) -> Callable[..., sp.Expr]:
    def build(term: Any, *limits: Any) -> sp.Expr:
        well_formed = all(isinstance(r, tuple) and len(r) == 3 and all(map(is_value, r)) for r in limits)
        if not (is_value(term) and well_formed and all(limit[0].is_Symbol for limit in limits)):
            raise ModelError(f"Write {operation.__name__}(term, (i, 1, n)).")
        if any(end.is_integer is False and end.is_finite for limit in limits for end in limit[1:]):
            raise ModelError(f"The limits of a {operation.__name__} must be integers.")
        if (total := operation(term, *limits)).is_number:
            raise ModelError(
                f"In text, a {operation.__name__} must hold symbols. Write a constant as a number."
            )
        return total

    return build


def is_unreal(expr: sp.Expr) -> bool:
    return (expr.evalf(5) if expr.is_number else expr).has(sp.nan, sp.zoo, sp.I, sp.AccumBounds)


def is_value(item: object) -> bool:
    return isinstance(item, sp.Expr)


def is_condition(item: object) -> bool:
    return isinstance(item, sp.logic.boolalg.Boolean) and not is_value(item)


@dataclass(frozen=True)
class Function:
    """`accepts` tells the arguments that are of the right sort."""

    build: Callable[..., Any]
    least: int = 1
    most: int = 1
    accepts: Callable[[object], bool] = is_value


_MANY = 20
_gamma = _gamma_ratio(sp.gamma, LogGamma)
_beta = _gamma_ratio(sp.beta, lambda a, b: LogGamma(a) + LogGamma(b) - LogGamma(a + b))
_BOUNDED = (sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.erf, sp.erfc)
_PLAIN = (sp.asin, sp.acos, sp.atan, sp.asinh, sp.atanh, sp.sign, sp.Abs)

FUNCTIONS: dict[str, Function] = {
    **{function.__name__: Function(function) for function in _PLAIN},
    **{f.__name__: Function(_small(f, _MAX_LOG)) for f in _BOUNDED},
    **{f.__name__: Function(_small(f, 1e15)) for f in (sp.floor, sp.ceiling)},
    **{f.__name__: Function(_small(f)) for f in (sp.digamma, sp.zeta)},
    **{f.__name__: Function(_small(f), 2, 2) for f in (sp.besseli, sp.besselk)},
    **{f.__name__: Function(f, 2, 2) for f in (sp.Eq, sp.Ne)},
    **{f.__name__: Function(f, 1, _MANY, is_condition) for f in (sp.And, sp.Or)},
    **{f.__name__: Function(_over_indices(f), 2, 5, lambda _: True) for f in (sp.Sum, sp.Product)},
    **dict.fromkeys(("gamma", "Gamma", "Γ"), Function(_gamma)),
    **dict.fromkeys(("beta", "Beta"), Function(_beta, 2, 2)),
    **dict.fromkeys(("binomial", "choose"), Function(_binomial, 2, 2)),
    **dict.fromkeys(("loggamma", "lgamma"), Function(LogGamma)),
    **dict.fromkeys(("Min", "min"), Function(sp.Min, 2, _MANY)),
    **dict.fromkeys(("Max", "max"), Function(sp.Max, 2, _MANY)),
    "abs": Function(sp.Abs),
    "exp": Function(_exp),
    "log": Function(_log, 1, 2),
    "ln": Function(sp.log),
    "logit": Function(lambda p: sp.log(p / (1 - p))),
    **dict.fromkeys(("expit", "logistic", "sigmoid"), Function(lambda x: 1 / (1 + _exp(-x)))),
    **dict.fromkeys(("Phi", "Φ"), Function(lambda x: (1 + _small(sp.erf, _MAX_LOG)(x / sp.sqrt(2))) / 2)),
    "sqrt": Function(lambda x: power(x, sp.S.Half)),
    "factorial": Function(_gamma_ratio(sp.factorial, lambda n: LogGamma(n + 1))),
    "Heaviside": Function(sp.Heaviside, 1, 2),
    "Piecewise": Function(_piecewise, 1, _MANY, lambda _: True),
}
