"""From whatever holds a user's values to a one-dimensional array.

Integers keep an integer dtype and floats a float one. Fractions, very large integers and SymPy
expressions are held as objects.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from numbers import Integral, Rational, Real
from typing import Any

import numpy as np
import sympy as sp

from symbayes.errors import DataError, LimitError

MAX_GENERATED = 10_000_000
"""The most values taken from a generator or a range, which may have no end."""

_MAX_DECIMAL_EXPONENT = 1_000


def is_lazy(values: object) -> bool:
    return hasattr(values, "__dask_graph__")


def read_column(name: str, values: Any, first_row: int = 0) -> Any:
    """An array of one dimension, or of none for a scalar. Arrays are not copied or searched for NaN."""
    if is_lazy(values):
        return _lazy_column(name, values)
    if isinstance(values, Mapping | Set):
        raise DataError(f"The data for {name} are a {type(values).__name__}. Give a list, one value a row.")
    if isinstance(values, list | tuple):
        return _from_items(name, values, first_row)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values) and values.ndim == 1:
        raise _not_a_number(name, "masked", first_row + int(np.argmax(values.mask)))
    if hasattr(values, "__array__") and values is not np.ma.masked:
        return _from_array(name, np.asarray(values), first_row)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | np.ndarray):
        return _from_items(name, _generated(name, values), first_row)
    return _from_items(name, [values], first_row).reshape(())


def require_finite(name: str, column: np.ndarray, first_row: int = 0) -> None:
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        row = int(np.argmin(np.isfinite(column)))
        raise _not_a_number(name, str(column[row]), first_row + row)


def is_whole(column: np.ndarray) -> np.ndarray:
    return np.floor(column) == column


def as_integers(column: np.ndarray) -> np.ndarray:
    """Whole floats as exact integers."""
    if np.abs(column).max(initial=0) < np.float64(2**63):
        return column.astype(np.int64)
    return np.array([int(value) for value in column], dtype=object)


def is_symbolic(column: np.ndarray) -> bool:
    return column.dtype == object and any(isinstance(value, sp.Basic) for value in column)


def _lazy_column(name: str, values: Any) -> Any:
    array = values.to_dask_array(lengths=True) if hasattr(values, "to_dask_array") else values
    if not hasattr(array, "compute_chunk_sizes"):
        raise DataError(f"The data for {name} are a {type(values).__name__}. Give a Dask array or series.")
    _require_flat(name, array.shape)
    if not array.ndim:
        return read_column(name, array.compute())
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def _generated(name: str, values: Iterable[Any]) -> list[Any]:
    items = list(islice(values, MAX_GENERATED + 1))
    if len(items) > MAX_GENERATED:
        raise LimitError(
            f"The data for {name} yield more than {MAX_GENERATED:,} values. "
            "Give a NumPy array, or summarize them in pieces and add the summaries."
        )
    return items


def _from_array(name: str, array: np.ndarray, first_row: int) -> np.ndarray:
    _require_flat(name, array.shape)
    if array.dtype.kind in "iuf":
        return array
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind in "mM":
        raise DataError(f"The data for {name} are dates or durations. Convert them to numbers of one unit.")
    return _from_items(name, array.ravel().tolist(), first_row).reshape(array.shape)


def _require_flat(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) > 1:
        raise DataError(
            f"The data for {name} have shape {shape}, but one value a row is needed. "
            "Pick one column, or flatten them with .ravel()."
        )


def _from_items(name: str, items: list[Any] | tuple[Any, ...], first_row: int) -> np.ndarray:
    types = set(map(type, items))
    if not types <= {int, bool, float, np.float64}:
        items = [_number(name, item, row) for row, item in enumerate(items, first_row)]
        types = set(map(type, items))
    if not types <= {int, bool, float, np.float64, Fraction}:
        return np.array([sp.sympify(item, strict=True) for item in items], dtype=object)
    inexact = bool(types & {float, np.float64})
    try:
        return np.array(items, dtype=float if inexact else object if Fraction in types else np.int64)
    except OverflowError:
        if inexact:
            raise DataError(f"The data for {name} mix floats with a number too large for a float.") from None
        return np.array([int(item) for item in items], dtype=object)


def _number(name: str, item: Any, row: int) -> int | float | Fraction | sp.Expr:
    if isinstance(item, np.ndarray) and not item.ndim and item is not np.ma.masked:
        item = item.item()
    if isinstance(item, Decimal) and item.is_finite() and abs(item.adjusted()) <= _MAX_DECIMAL_EXPONENT:
        item = Fraction(item)
    if item is sp.true or item is sp.false:
        return int(bool(item))
    if isinstance(item, Integral | np.bool_) and not isinstance(item, np.timedelta64):
        return int(item)
    if isinstance(item, Rational) and not isinstance(item, np.timedelta64):
        return int(item.numerator) if item.denominator == 1 else Fraction(item)
    if isinstance(item, Real | sp.Float) and math.isfinite(item):
        return float(item)
    if isinstance(item, sp.Expr) and _may_be_real(item):
        return item
    if isinstance(item, Iterable) and not isinstance(item, str | bytes) and item is not np.ma.masked:
        raise DataError(f"Row {row} of {name} is a {type(item).__name__}, but one number a row is needed.")
    raise _not_a_number(name, repr(item), row)


def _may_be_real(expr: sp.Expr) -> bool:
    return not (expr.is_Matrix or expr.is_real is False or expr.has(sp.nan, sp.oo, -sp.oo, sp.zoo))


def _not_a_number(name: str, shown: str, row: int) -> DataError:
    return DataError(
        f"Row {row} of {name} is {shown[:60]}, which is not a finite real number. Correct or drop that row."
    )
