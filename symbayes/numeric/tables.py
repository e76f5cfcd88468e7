"""Data arrays as a compiled formula sees them: rectangular or ragged, and read by whole-number indices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from symbayes.errors import DataError, LimitError, ModelError

MOST_TERMS = 10**9


@dataclass(frozen=True, eq=False)
class DataTable:
    """`values` by position; or, given `lengths`, ragged rows laid end to end."""

    name: str
    values: np.ndarray
    lengths: np.ndarray | None = None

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


def index_range(first: Any, last: Any) -> tuple[Any, Any]:
    """The ends of a sum, checked."""
    if np.any(first % 1 != 0) or np.any(last % 1 != 0):
        raise ModelError("The limits of a sum or product must be whole numbers.")
    if np.any(last - first >= MOST_TERMS):
        raise LimitError(f"A sum or product may have at most {MOST_TERMS:,} terms.")
    if np.any(last < first - 1):
        raise ModelError("A sum or product runs backwards: its last index is below its first.")
    return first, last
