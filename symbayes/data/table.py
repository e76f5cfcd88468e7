"""Named columns of equal length, with optional row weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symbayes.data.columns import is_lazy, read_column, require_finite
from symbayes.errors import DataError

BLOCK_ROWS = 1 << 18
"""Rows handled at a time: enough to hide Python's overhead, few enough to stay in the processor's cache."""

WEIGHTS = "the weights"
"""The key of the row weights among a table's arrays, worded for error messages."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of data. Make one with `read_table`."""

    arrays: dict[str, Any]
    size: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in self.arrays if name != WEIGHTS)

    @property
    def weights(self) -> np.ndarray | None:
        return self.column(WEIGHTS) if WEIGHTS in self.arrays else None

    @property
    def exact(self) -> bool:
        return all(array.dtype.kind != "f" for array in self.arrays.values())

    @property
    def lazy(self) -> bool:
        return any(map(is_lazy, self.arrays.values()))

    def column(self, name: str) -> np.ndarray:
        """One column, in memory and read-only."""
        array = self.arrays[name]
        column = read_column(name, array.compute()) if is_lazy(array) else array.view()
        require_valid(name, column)
        column.flags.writeable = False
        return column

    def frozen(self) -> Table:
        """The same rows, safe from later changes to the arrays that they were read from."""
        return Table({name: _private(array) for name, array in self.arrays.items()}, self.size)

    def same_data(self, other: Table) -> bool:
        """Whether both hold the same values and weights, row for row, whatever their types."""
        if self.size != other.size or set(self.names) != set(other.names):
            return False
        return not self.size or all(
            bool((self._filled(name) == other._filled(name)).all()) for name in (*self.names, WEIGHTS)
        )

    def slices(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each block's first row and arrays."""
        for start in range(0, self.size, BLOCK_ROWS):
            yield start, {name: array[start : start + BLOCK_ROWS] for name, array in self.arrays.items()}

    def _filled(self, name: str) -> Any:
        return self.arrays.get(name, np.broadcast_to(np.int64(1), self.size))


def read_table(columns: Mapping[str, object], weights: object = None) -> Table:
    """A table from columns in any usual form, matched by position. Scalars repeat down the rows.

    Long arrays are neither copied nor scanned here: `reduce_table` checks them in its one pass.

    >>> table = read_table({"x": [2, 0, 7], "trials": 10})
    >>> table.size, table.column("trials").tolist()
    (3, [10, 10, 10])
    """
    given = dict(columns) if weights is None else {**columns, WEIGHTS: weights}
    arrays = {name: read_column(name, values) for name, values in given.items()}
    lengths = {name: len(array) for name, array in arrays.items() if array.ndim}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{length:,} for {name}" for name, length in lengths.items())
        raise DataError(f"The columns differ in length: {listed}. Give one value a row, or one for all rows.")
    size = next(iter(lengths.values()), 1 if columns else 0)
    for name, array in arrays.items():
        if not array.ndim:
            arrays[name] = np.broadcast_to(array, size)
        if size <= BLOCK_ROWS and not is_lazy(array):
            require_valid(name, arrays[name])
    return Table(arrays, size)


def require_valid(name: str, column: np.ndarray, first_row: int = 0) -> None:
    """Refuse values that are not finite, and negative weights."""
    require_finite(name, column, first_row)
    if name != WEIGHTS:
        return
    if column.dtype == object:
        negative = np.array([getattr(w, "is_negative", None) or (w < 0) is True for w in column], dtype=bool)
    else:
        negative = column < 0
    if negative.any():
        row = int(np.argmax(negative))
        raise DataError(f"Row {first_row + row} has weight {column[row]}, but weights must be 0 or more.")


def frame_columns(data: Any) -> dict[str, Any] | None:
    """The columns of a data frame, mapping or structured array by name; None for anything else.

    >>> frame_columns({sp.Symbol("x"): [1, 2]}), frame_columns([1, 2])
    ({'x': [1, 2]}, None)
    """
    if isinstance(data, Mapping):
        keys = list(data)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        keys = list(data.dtype.names)
    elif hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
        raise DataError("The data are a lazy frame. Call .collect() on it first.")
    elif hasattr(type(data), "columns"):
        keys = list(getattr(data, "column_names", data.columns))
    else:
        return None
    columns = {str(getattr(key, "base", key)): data[key] for key in keys}
    if len(columns) < len(keys):
        raise DataError(f"Two columns have one name, among {', '.join(map(str, keys))}. Rename one.")
    return columns


def concatenate(tables: Iterable[Table]) -> Table:
    """The rows of each table in turn. Rows without weights weigh 1."""
    everything = list(tables)
    filled = [table for table in everything if table.size] or everything[:1]
    if len(filled) == 1:
        return filled[0]
    if len({frozenset(table.names) for table in filled}) > 1:
        listed = "; ".join(", ".join(table.names) for table in filled)
        raise DataError(f"The batches of data have different columns ({listed}). Give the same ones in each.")
    names = dict.fromkeys(name for table in filled for name in table.arrays)
    arrays = {name: _joined(name, [table._filled(name) for table in filled]) for name in names}
    return Table(arrays, sum(table.size for table in filled))


def _joined(name: str, parts: list[Any]) -> Any:
    kinds = {part.dtype.kind for part in parts}
    if "O" not in kinds and ("f" in kinds or np.result_type(*(part.dtype for part in parts)).kind != "f"):
        return np.concatenate(parts)
    # NumPy would join uint64 to int64 in floats, and leave floats among exact objects.
    return read_column(name, [value for part in parts for value in np.asarray(part).tolist()])


def _private(array: Any) -> Any:
    if is_lazy(array):
        return array.copy()
    if _is_read_only_map(array):
        return array
    return np.broadcast_to(array[:1].copy(), len(array)) if array.strides == (0,) else array.copy()


def _is_read_only_map(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.mode == "r":
            return True
        array = array.base
    return False
