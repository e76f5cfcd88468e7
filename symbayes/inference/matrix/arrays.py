"""Reading tables of numbers: arrays, nested lists and data frames."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.data.columns import is_symbolic, read_column
from symbayes.data.table import frame_columns
from symbayes.errors import DataError


def read_design(values: Any, name: str = "X") -> tuple[np.ndarray, tuple[str, ...]]:
    """A 2-D array, and the names of its columns if it has any. A flat sequence is one column.

    An array of numbers is neither copied nor searched for NaN.
    """
    if (columns := frame_columns(values)) is not None:
        names = tuple(columns)
        if hasattr(values, "to_numpy") and {str(each.dtype) for each in columns.values()} == {"float64"}:
            return np.asarray(values.to_numpy(), dtype=float), names  # a view, where the frame allows one
        return _side_by_side([_numbers(key, column) for key, column in columns.items()], name), names
    if isinstance(values, sp.MatrixBase):
        values = values.tolist()
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise DataError(f"{name} has masked entries. Drop those rows.")
    array = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if array.ndim == 1:
        return _numbers(name, values if array.dtype == object else array).reshape(-1, 1), ()
    if array.ndim != 2:
        raise DataError(f"The data for {name} are a table with one row an observation, or a flat list.")
    if array.dtype.kind in "biuf":
        return array, ()
    return _side_by_side(
        [_numbers(f"{name}[:, {k}]", each.tolist()) for k, each in enumerate(array.T)], name
    ), ()


def _numbers(name: str, values: Any) -> np.ndarray:
    column = np.asarray(read_column(name, values))
    if column.ndim != 1 or is_symbolic(column):
        raise DataError(f"The data for {name} must be numbers, one a row. Give symbols through subs().")
    return column


def _side_by_side(columns: list[np.ndarray], name: str) -> np.ndarray:
    if len({len(column) for column in columns}) != 1:
        raise DataError(f"{name} needs one or more columns, all of one length.")
    inexact = any(column.dtype.kind == "f" for column in columns)
    whole = np.result_type(*(column.dtype for column in columns))
    kind = float if inexact else object if whole.kind == "f" else whole
    return np.array(columns, dtype=kind).T
