"""Random matrices that satisfy a set of facts, for checking formulas with numbers."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.matrix.entrywise import Least, Total
from symbayes.algebra.matrix.nodes import LeastPivot
from symbayes.algebra.matrix.numbers import Numbers
from symbayes.algebra.matrix.reading import dimensions
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in

Point = dict[sp.Basic, sp.Basic]

_SIZES = range(2, 7)
_TRIES = 60


def random_matrices(
    exprs: Iterable[sp.Basic],
    facts: Facts,
    rng: random.Random,
    sizes: Mapping[sp.Basic, sp.Basic] | None = None,
) -> Point:
    """Exact values for the matrices in the expressions, their dimensions, and symbols that have a fixed sum.

    Different dimensions differ, and no matrix is diagonal, since either would hide a wrong formula.
    `sizes` holds values to keep, such as an earlier point; a matrix in it is drawn again.
    """
    symbols = free_in(exprs)
    matrices = sorted((symbol for symbol in symbols if symbol.is_Matrix), key=str)
    kept = {key: value for key, value in (sizes or {}).items() if not key.is_Matrix}
    related = symbols.union(*(free(fact.gap) for fact in facts.known))
    unsized = sorted(dimensions(related) - kept.keys(), key=str)
    point: Point = {}
    for _ in range(_TRIES):
        lengths = rng.sample(_SIZES, len(unsized)) if len(unsized) <= len(_SIZES) else [2] * len(unsized)
        point = dict(zip(unsized, map(sp.Integer, lengths), strict=True))
        point |= {matrix: _matrix(matrix, facts, rng, kept | point) for matrix in matrices}
        _meet_totals(point, symbols, facts, rng, kept)
        gaps = (Condition(substitute(fact.gap, kept | point), fact.strict) for fact in facts.known)
        if not any(Facts().holds(gap) is False for gap in gaps if not free(gap.gap)):
            break
    return point


def _matrix(symbol: sp.MatrixSymbol, facts: Facts, rng: random.Random, sizes: Point) -> Numbers:
    rows, columns = (int(substitute(size, sizes)) for size in symbol.shape)
    counts = symbol.cols == 1 and facts.nonnegative(Least.of(symbol))
    values = [rng.randint(1, 5) if counts else rng.randint(-9, 9) for _ in range(rows * columns)]
    array = np.array(values, dtype=object).reshape(rows, columns)
    if symbol.rows == symbol.cols and facts.nonnegative(LeastPivot.of(symbol)):
        return Numbers(array @ array.T + 9 * np.eye(rows, dtype=object), True).scaled(sp.Rational(1, 40))
    return Numbers(array, True) if counts else Numbers(array, True).scaled(sp.Rational(1, 4))


def _meet_totals(
    point: Point, symbols: frozenset[sp.Basic], facts: Facts, rng: random.Random, kept: Point
) -> None:
    """Probabilities add up to 1, and counts to their number of trials."""
    gaps = {fact.gap for fact in facts.known if not fact.strict}
    for gap in sorted((gap for gap in gaps if -gap in gaps and gap.is_Add), key=str):
        parts = [term for term in gap.args if term.is_Symbol or isinstance(term, Total)]
        total = sp.Add(*parts) - gap
        column = next((part.args[0] for part in parts if isinstance(part, Total)), None)
        if symbols.isdisjoint(free_in(parts)) or (column is None and len(parts) < 2):
            continue
        if total.is_Symbol and total not in kept:
            point.setdefault(total, sp.Integer(rng.randint(4, 9)))
        if not (whole := substitute(total, kept | point)).is_Integer:
            continue
        length = len(parts) if column is None else int(point[column].rows)
        picks = rng.choices(range(length), k=int(whole) if whole > 1 else 9 * length)
        counts = np.bincount(picks, minlength=length) + (whole == 1)
        value = Numbers(counts.astype(object)[:, None], True).scaled(whole / int(counts.sum()))
        point |= dict(zip(parts, value.explicit, strict=True)) if column is None else {column: value}
