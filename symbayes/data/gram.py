"""The cross products of a table's columns, in one blocked pass and with no digit lost to squaring."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal, localcontext
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.matrix.numbers import DIGITS, Gram, Numbers, decimals, to_sympy
from symbayes.data.columns import require_finite
from symbayes.data.table import WEIGHTS, require_valid
from symbayes.errors import LimitError

MAX_COLUMNS = 1_000
# Products of two slices, summed over a block, fit in a float's 53 bits.
_SLICE_BITS = 20
_EXACT_ROWS = 1 << 13
_SLICES = 5
# Past this many entries, a well-conditioned table is first shortened by QR.
_QR_FROM = 100_000
_QR_ENTRIES = 8_000  # a block this small stays in the cache, and on one thread
_QR_CONDITION = 1e3


def gram_of(parts: Sequence[np.ndarray], names: tuple[str, ...], weights: np.ndarray | None = None) -> Gram:
    """Z'Z, where Z has the columns of the 2-D `parts` side by side, and each row counts by its weight."""
    if len(names) > MAX_COLUMNS + 1:
        raise LimitError(f"A table may have {MAX_COLUMNS:,} columns, and this has {len(names) - 1:,}.")
    count: Any = len(parts[0])
    arrays = [*parts] if weights is None else [*parts, weights]
    exact = all(array.dtype.kind != "f" for array in arrays)
    if weights is not None:
        require_valid(WEIGHTS, weights)
        count = Decimal(float(weights.sum())) if weights.dtype.kind == "f" else weights.astype(object).sum()
        count = int(count) if count == int(count) else count
    if exact and (weights is not None or not all(map(_fits_floats, parts))):
        table = np.hstack([part.astype(object) for part in parts]) + 0
        products = (table if weights is None else table * weights.astype(object)[:, None]).T @ table
    else:
        products = None if exact else _through_factors(parts, weights)
        if products is None:
            blocks = _finite(_blocks(parts, weights, _EXACT_ROWS), names)
            products = _cross_products(blocks, len(names), exact)
    return Gram(Numbers(products, exact), names, to_sympy(count) if count else sp.S.Zero)


def _fits_floats(part: np.ndarray) -> bool:
    return part.dtype != object and -(2**53) < int(part.min(initial=0)) <= int(part.max(initial=0)) < 2**53


def _blocks(parts: Sequence[np.ndarray], weights: np.ndarray | None, rows: int) -> Iterator[np.ndarray]:
    ends = np.cumsum([0, *(part.shape[1] for part in parts)])
    for start in range(0, len(parts[0]), rows):
        block = np.empty((min(rows, len(parts[0]) - start), ends[-1]), order="F")
        for part, first, last in zip(parts, ends, ends[1:], strict=False):
            block[:, first:last] = part[start : start + rows]
        if weights is not None:
            block *= np.sqrt(weights[start : start + rows, None].astype(float))
        yield block


def _finite(blocks: Iterable[np.ndarray], names: tuple[str, ...]) -> Iterator[np.ndarray]:
    for number, block in enumerate(blocks):
        if not np.isfinite(block).all():
            for name, column in zip(names, block.T, strict=True):
                require_finite(name, column, number * _EXACT_ROWS)
        yield block


def _through_factors(parts: Sequence[np.ndarray], weights: np.ndarray | None) -> np.ndarray | None:
    """R'R for the table's QR factor; None if the table is short, or if float64 would cost it digits."""
    width = sum(part.shape[1] for part in parts)
    if len(parts[0]) * width < _QR_FROM or len(parts[0]) < 4 * width:
        return None
    with np.errstate(all="ignore"):
        upper = _upper_factor(parts, weights, width)
        lengths = np.linalg.norm(upper, axis=0)
    if not (np.isfinite(lengths).all() and lengths.all()) or np.linalg.cond(upper / lengths) > _QR_CONDITION:
        return None
    return _cross_products([upper], width, exact=False)


def _upper_factor(parts: Sequence[np.ndarray], weights: np.ndarray | None, width: int) -> np.ndarray:
    """Each block is replaced by its triangular factor, until one block is left."""
    from scipy.linalg.lapack import dgeqrf

    rows = max(_QR_ENTRIES // width, 16 * width)
    factors = np.zeros((-(-len(parts[0]) // rows), width, width))
    for factor, block in zip(factors, _blocks(parts, weights, rows), strict=True):
        factor[: len(block)] = dgeqrf(block, lwork=64 * width, overwrite_a=True)[0][:width]
    factors *= np.triu(np.ones((width, width)))
    return factors[0] if len(factors) == 1 else _upper_factor([factors.reshape(-1, width)], None, width)


def _cross_products(blocks: Iterable[np.ndarray], width: int, exact: bool) -> np.ndarray:
    """Each column is cut into slices so short that BLAS multiplies them without rounding."""
    total = np.zeros((width, width), dtype=object)
    with localcontext(DIGITS):
        for block in blocks:
            exponents = np.frexp(np.abs(block).max(axis=0))[1]
            rest = np.ldexp(block, -exponents)
            slices: list[np.ndarray] = []
            while len(slices) < _SLICES and (not slices or rest.any()):
                rest *= 2.0**_SLICE_BITS
                slices.append(np.rint(rest))
                rest -= slices[-1]
            depth = len(slices)
            levels = np.zeros((2 * depth - 1, width, width), dtype=np.int64)
            for j, k in combinations_with_replacement(range(depth), 2):
                pair = (slices[j].T @ slices[k]).astype(np.int64)
                levels[j + k] += pair if j == k else pair + pair.T
            whole = levels[0].astype(object)
            for level in levels[1:]:
                whole = (whole << _SLICE_BITS) + level
            if exact:
                shifts = np.add.outer(exponents, exponents).astype(object)
                total += (whole << shifts) >> (2 * depth * _SLICE_BITS)
            else:
                units = np.array([Decimal(2) ** int(each - depth * _SLICE_BITS) for each in exponents])
                total += whole * units[:, None] * units
    return total if exact or total.any() else decimals(total)
