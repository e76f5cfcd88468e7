"""Exact sums of expressions that are not polynomials, from the distinct rows and how often each occurs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_datum
from symbayes.data.block import Block, value_at
from symbayes.data.columns import read_column
from symbayes.data.sums import SHORT, exact_sum
from symbayes.data.table import WEIGHTS
from symbayes.numeric.rows import Rows, starts_of_runs

Tally = dict[tuple[Any, ...], Any]
"""The total weight of each distinct row."""

MAX_DISTINCT = 2048

_MAX_MERGED_BITS = 64


def tally_block(block: Block, names: tuple[str, ...]) -> Tally | None:
    """None if there are too many distinct rows, unless they hold symbols, for which there is no other way."""
    weights = block.columns.get(WEIGHTS)
    columns = [block.columns[name] for name in names]
    if len(block) <= SHORT or not names or any(column.dtype == object for column in columns):
        tally: Tally = {}
        counts = [1] * len(block) if weights is None else weights.tolist()
        for row, count in zip(block.rows(names), counts, strict=True):
            tally[row] = tally.get(row, 0) + count
        return tally if len(tally) <= MAX_DISTINCT or block.is_symbolic(block.columns) else None
    order = np.lexsort(columns) if len(columns) > 1 or weights is not None else None
    columns = [np.sort(column) if order is None else column[order] for column in columns]
    starts = np.flatnonzero(starts_of_runs(columns))
    if len(starts) > MAX_DISTINCT:
        return None
    if weights is None:
        counts = np.diff(starts, append=len(block)).tolist()
    else:
        counts = [_total(group) for group in np.split(weights[order], starts[1:])]
    return dict(zip(zip(*(column[starts].tolist() for column in columns), strict=True), counts, strict=True))


def merge_tallies(left: Tally | None, right: Tally | None) -> Tally | None:
    if left is None or right is None:
        return None
    merged = left | {row: left.get(row, 0) + weight for row, weight in right.items()}
    return merged if len(merged) <= MAX_DISTINCT or has_symbols(merged) else None


def has_symbols(tally: Tally) -> bool:
    return any(isinstance(value, sp.Basic) for row, weight in tally.items() for value in (*row, weight))


def explicit_sum(expr: sp.Expr, names: tuple[str, ...], tally: Tally) -> sp.Expr:
    """The weighted sum of `expr`, written out."""
    return sp.Add(*(_term(expr, names, weight, *row) for row, weight in tally.items()))


def as_rows(names: tuple[str, ...], tally: Tally) -> Rows:
    ordered = sorted(tally)
    columns = {name: read_column(name, [row[k] for row in ordered]) for k, name in enumerate(names)}
    return Rows(columns, read_column(WEIGHTS, [tally[row] for row in ordered]))


@lru_cache(maxsize=1024)
def merge_logs(total: sp.Expr) -> sp.Expr:
    """Whole multiples of logs of rationals as one log, while its argument stays short.

    >>> merge_logs(-3 * sp.log(2) + sp.log(sp.Rational(4, 5)))
    -log(10)
    """
    powers, others = [], []
    for term in sp.Add.make_args(total):
        multiple, rest = term.as_coeff_Mul()
        if multiple.is_Integer and isinstance(rest, sp.log) and rest.args[0].is_Rational:
            powers.append((rest.args[0], multiple))
        else:
            others.append(term)
    bits = sum(abs(int(multiple)) * max(base.p, base.q).bit_length() for base, multiple in powers)
    if len(powers) < 2 or bits > _MAX_MERGED_BITS:
        return total
    return sp.Add(sp.log(sp.Mul(*(base**multiple for base, multiple in powers))), *others)


@lru_cache(maxsize=4096, typed=True)
def _term(expr: sp.Expr, names: tuple[str, ...], weight: Any, *row: Any) -> sp.Expr:
    return as_datum(weight) * value_at(expr, names, *row)


def _total(weights: np.ndarray) -> Any:
    return float(weights.sum(dtype=float)) if weights.dtype.kind == "f" else exact_sum(weights.astype(object))
