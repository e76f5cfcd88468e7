"""Data arrays as a compiled formula sees them: rectangular or ragged, and read by whole-number indices."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symbayes.errors import DataError, LimitError, ModelError

MOST_TERMS = 10**9


@dataclass(frozen=True, eq=False)
class DataTable:
    """`values` by position; or, given `lengths`, ragged rows laid end to end."""

    name: str
    values: np.ndarray
    lengths: np.ndarray | None = None

    def size(self, axis: int, *, by_row: bool) -> Any:
        """The length along an axis; `by_row`, the length of each row."""
        if self.lengths is None:
            return np.full(len(self.values), self.values.shape[1]) if by_row else self.values.shape[axis]
        if axis == 1 and not by_row:
            raise DataError(f"The formula needs rows of one length, but those of {self.name} differ.")
        return self.lengths if by_row else len(self.lengths)

    def nested(self) -> list[Any]:
        if self.lengths is None:
            return self.values.tolist()
        return [row.tolist() for row in np.split(self.values, np.cumsum(self.lengths)[:-1])]

    def take(self, *indices: Any) -> Any:
        places = [np.asarray(index).astype(np.intp) for index in indices]
        sizes = (
            self.values.shape if self.lengths is None else (len(self.lengths), self.lengths.max(initial=0))
        )
        for index, place, size in zip(indices, places, sizes, strict=True):
            if np.any((place != index) | (place < 0) | (place >= size)):
                raise DataError(f"The formula reads past the {size} entries of {self.name}.")
        if self.lengths is None:
            return self.values[tuple(places)].astype(float)
        row, column = places
        # A short row is read past its end only for terms that the sum leaves out.
        start = np.cumsum(self.lengths)[row] - self.lengths[row]
        return np.where(column < self.lengths[row], self.values.take(start + column, mode="clip"), np.nan)


def real_array(values: Any, name: str = "An argument") -> np.ndarray:
    """`values` as an array of real numbers, not copied if it is one."""
    try:
        array = np.asarray(values)
        if np.ma.is_masked(values):
            raise DataError(f"{name} has masked entries. Remove or fill them.")
        if array.dtype.kind in "biuf":
            return array
        if array.dtype.kind == "O" and not any(item is None or isinstance(item, str) for item in array.flat):
            return array.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must hold real numbers that fit a float, but is {reprlib.repr(values)}.")


def read_table(base: sp.Basic, values: Any, dimensions: int) -> DataTable:
    """The user's array for `base`, checked against the way that the formula indexes it."""
    name = str(base)
    if dimensions == 2 and isinstance(base, sp.IndexedBase) and isinstance(values, list | tuple):
        rows = [real_array(row, name) for row in values]
        if all(row.ndim == 1 for row in rows) and len({row.size for row in rows}) > 1:
            return DataTable(name, np.concatenate(rows), np.array([row.size for row in rows]))
    array = real_array(values, name)
    if isinstance(base, sp.MatrixSymbol):
        if array.ndim == 1 and 1 in base.shape:
            array = array.reshape((-1, 1) if base.cols == 1 else (1, -1))
        if any(
            size.is_Integer and size != found for size, found in zip(base.shape, array.shape, strict=False)
        ):
            raise DataError(f"{name} must have shape {base.shape}, not {array.shape}.")
    if array.ndim != dimensions:
        raise DataError(f"{name} must be an array of {dimensions} dimension(s), but has shape {array.shape}.")
    return DataTable(name, array)


def index_range(first: Any, last: Any) -> tuple[Any, Any]:
    """The ends of a sum, checked."""
    if np.any(first % 1 != 0) or np.any(last % 1 != 0):
        raise ModelError("The limits of a sum or product must be whole numbers.")
    if np.any(last - first >= MOST_TERMS):
        raise LimitError(f"A sum or product may have at most {MOST_TERMS:,} terms.")
    if np.any(last < first - 1):
        raise ModelError("A sum or product runs backwards: its last index is below its first.")
    return first, last
