"""Determinants and inverses of small symmetric matrices of formulas, by elimination."""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import reduced, size
from symbayes.algebra.logs import refine
from symbayes.algebra.probing import leaves, probes
from symbayes.algebra.results import evaluated
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free
from symbayes.errors import LimitError
from symbayes.numeric.compiler import evaluate

_MAX_SIZE = 20_000
_NEGLIGIBLE = 1e-11  # The share of a diagonal entry below which its pivot is rounding error.


class Eliminated(NamedTuple):
    """The pivots multiply to the determinant. If one is 0 they stop before it, and there is no inverse."""

    pivots: tuple[sp.Expr, ...]
    inverse: sp.ImmutableMatrix | None


def shortened(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The expression in a short form."""
    if size(expr) > _MAX_SIZE:
        raise LimitError("This formula would be too long to read. Give values to its symbols first.")
    if not free(expr):
        return evaluated(expr)
    short = reduced(refine(expr, facts), facts)
    return sp.Mul(*(part for each in short.args for part in _turned(each, facts))) if short.is_Mul else short


def _turned(factor: sp.Expr, facts: Facts) -> list[sp.Expr]:
    """A bracket the way round that is positive, or else that has fewer minus signs; and the sign."""
    base, power = factor.as_base_exp()
    if not (base.is_Add and power.is_Integer):
        return [factor]
    minuses = sum(term.could_extract_minus_sign() for term in base.args)
    sign = sp.S(facts.sign(base) or (-1 if 2 * minuses > len(base.args) else 1))
    return [sign**power, (sign * base) ** power]


@lru_cache(maxsize=256)
def eliminate(matrix: sp.ImmutableMatrix, facts: Facts) -> Eliminated:
    """Gauss-Jordan elimination down the diagonal, as suits a matrix that should be positive definite."""
    rows = matrix.tolist()
    pivots: list[sp.Expr] = []
    for k, line in enumerate(rows):
        pivot = line[k]
        if pivot == 0 or (pivot != matrix[k, k] and _vanishes(pivot / matrix[k, k], facts)):
            return Eliminated(tuple(pivots), None)
        pivots.append(pivot)
        line[k] = sp.S.One
        line[:] = [shortened(entry / pivot, facts) for entry in line]
        for other in rows:
            if other is not line and (factor := other[k]) != 0:
                other[k] = sp.S.Zero
                other[:] = [shortened(a - factor * b, facts) for a, b in zip(other, line, strict=True)]
    upper = [[rows[min(i, j)][max(i, j)] for j in range(len(rows))] for i in range(len(rows))]
    return Eliminated(tuple(pivots), sp.ImmutableMatrix(upper))


def _vanishes(ratio: sp.Expr, facts: Facts) -> bool:
    """Whether it is 0 at every test point, as when the algebra has missed a cancellation."""
    if not free(ratio):
        return abs(evaluate(ratio)) < _NEGLIGIBLE**2
    # A sum over rows counts as one symbol.
    ratio = substitute(ratio, {node: sp.Dummy(positive=True) for node in _totals(ratio)})
    values = [evaluate(substitute(ratio, point)) for point in probes(leaves([ratio]), facts, 2, scale=3)]
    return bool(values) and all(abs(value) < _NEGLIGIBLE for value in values)


def _totals(expr: sp.Basic) -> list[sp.Basic]:
    if getattr(expr, "limits", None) and expr.has(sp.Indexed):
        return [expr]
    return [node for arg in expr.args for node in _totals(arg)]
