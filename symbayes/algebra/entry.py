"""The way in for users' numbers, names and expressions: exact, bounded in size, never evaluated as text."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.errors import LimitError, ModelError

MAX_NODES = 10_000
MAX_DEPTH = 100
# Floats are carried with more bits than they are shown with, so that the algebra adds no rounding error.
WORKING_BITS = 128

_FRACTION_BELOW = 1_000
_MAX_DENOMINATOR = 10**6


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    whole = math.ceil(low)
    if whole <= high:
        return Fraction(whole)
    return whole - 1 + 1 / _simplest_between(1 / (high - whole + 1), 1 / (low - whole + 1))


def exact(number: object) -> sp.Expr:
    """A Python or NumPy number in SymPy. A float is the small fraction that it stands for, if any."""
    if isinstance(number, numbers.Integral | np.bool_):
        return sp.Integer(int(number))
    if isinstance(number, Fraction | sp.Rational):
        return sp.Rational(number.numerator, number.denominator)
    if isinstance(number, Decimal) and number.is_finite():
        return exact(Fraction(number))
    if isinstance(number, sp.Float) and number._prec > 53:
        return number
    value = float(number)  # type: ignore[arg-type]
    if math.isnan(value):
        raise ModelError("A formula cannot hold NaN.")
    if math.isinf(value):
        return sp.oo if value > 0 else -sp.oo
    binary = Fraction(value)
    if binary.denominator == 1 or (abs(value) >= _FRACTION_BELOW and binary.denominator <= 1024):
        return exact(binary)
    if 0.5 / _MAX_DENOMINATOR < abs(value) < _FRACTION_BELOW:
        slack = 4 * Fraction(math.ulp(value))
        simplest = _simplest_between(abs(binary) - slack, abs(binary) + slack)
        if simplest.denominator <= _MAX_DENOMINATOR:
            return exact(simplest if value > 0 else -simplest)
    return sp.Float(value, precision=WORKING_BITS)


def as_datum(value: object) -> sp.Expr:
    """A data value in SymPy. Unlike in a formula, a float keeps its binary value."""
    return (
        sp.Float(value, precision=WORKING_BITS)
        if isinstance(value, float)
        else sp.sympify(value, strict=True)
    )


def as_bound(value: sp.Expr) -> sp.Expr:
    """A datum that is to meet a bound. The float nearest 11/10 is then at 11/10, not just past it."""
    if not value.is_Float:
        return value
    fraction = exact(float(value))
    return sp.Float(fraction, precision=WORKING_BITS) if float(fraction) == float(value) else value


def check_size(expr: sp.Basic) -> None:
    """Refuse an expression past the limits, without recursing into it."""
    level, count = [expr], 1
    for _ in range(MAX_DEPTH):
        level = [arg for node in level for arg in node.args]
        count += len(level)
        if count > MAX_NODES:
            raise LimitError(
                f"The expression has more than {MAX_NODES:,} nodes. "
                "Write the density of one observation, and give the data to observe()."
            )
        if not level:
            return
    raise LimitError(f"The expression is nested more than {MAX_DEPTH} deep.")


def as_expression(value: object) -> sp.Basic:
    """A number, a name or a SymPy object, in the form that the engine works on."""
    if isinstance(value, str):
        if not value.isidentifier():
            raise ModelError(
                f"{value!r} is not a name. Pass a SymPy expression, or the whole density as text, "
                'as in "x ~ Poisson(rate=2*theta)".'
            )
        return sp.Symbol(value)
    if isinstance(value, sp.Basic):
        check_size(value)
        if value.has(sp.nan, sp.zoo, sp.I):
            raise ModelError(f"{value} is not real: it holds NaN, a division by zero or the imaginary unit.")
        swaps = {number: exact(number) for number in value.atoms(sp.Float)}
        return value.xreplace(swaps | {index: index.label for index in value.atoms(sp.Idx)})
    if isinstance(value, numbers.Real | Decimal | np.bool_):
        return exact(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return as_expression(value.item())
    raise ModelError(f"Expected a number, a name or a SymPy expression, but got a {type(value).__name__}.")


def as_scalar(value: object) -> sp.Expr:
    """As `as_expression`, for a place that needs one real quantity."""
    expr = as_expression(value)
    if expr.has(sp.Xor):
        raise ModelError(f"In SymPy, ^ is exclusive or, so this reads {expr}. Write ** for a power.")
    if not isinstance(expr, sp.Expr) or expr.is_Matrix or isinstance(expr, sp.IndexedBase):
        raise ModelError(f"Expected a scalar quantity, but got {expr}.")
    return expr


def as_event(value: object) -> Boolean:
    """A relation, or relations joined by &, | and ~."""
    if isinstance(value, bool | np.bool_):
        raise ModelError(
            f"The event is the Python value {value}: == compares expressions. Write sp.Eq(x, 0)."
        )
    event = as_expression(value)
    if not isinstance(event, Boolean) or isinstance(event, sp.Symbol):
        raise ModelError(f"An event is a relation such as x > 5 or sp.Eq(x, 0), but got {event}.")
    return event
