"""Sums that follow from other sums: that of (x - 1)**2 from those of 1, x and x**2."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp


@lru_cache(maxsize=1024)
def combination(
    target: sp.Expr, known: tuple[sp.Expr, ...], columns: frozenset[sp.Basic]
) -> tuple[sp.Expr, ...] | None:
    """Coefficients, free of the columns, that make `target` from the known summands; None if none do.

    >>> x = sp.Symbol("x")
    >>> combination((x - 3) ** 2, (sp.S.One, x, x**2), frozenset([x]))
    (9, -6, 1)
    """
    if target in known:
        return tuple(sp.Integer(k == known.index(target)) for k in range(len(known)))
    vectors = [_coefficients(expr, columns) for expr in (*known, target)]
    terms = list(dict.fromkeys(term for vector in vectors for term in vector))
    system = sp.Matrix(len(terms), len(vectors), lambda row, k: vectors[k].get(terms[row], 0))
    solved, pivots = system.rref()
    if len(known) in pivots:
        return None
    return tuple(solved[pivots.index(k), -1] if k in pivots else sp.S.Zero for k in range(len(known)))


def _coefficients(expr: sp.Expr, columns: frozenset[sp.Basic]) -> dict[sp.Expr, sp.Expr]:
    # A log of a power or product is left whole, for want of signs; log(1/x) is -log(x) wherever it is real.
    expr = expr.replace(
        lambda e: isinstance(e, sp.log) and e.args[0].is_Pow and e.args[0].exp == -1,
        lambda e: -sp.log(e.args[0].base),
    )
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(sp.expand(expr)):
        coefficient, rest = term.as_independent(*columns, as_Add=False) if columns else (term, sp.S.One)
        if coefficient != 0:
            coefficients[rest] = coefficients.get(rest, 0) + coefficient
    return coefficients
