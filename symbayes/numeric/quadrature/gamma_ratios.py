"""Gamma(a + k)/Gamma(a) as a product, since at a huge `a` the two logs cancel all their digits."""

from collections import Counter, defaultdict

import numpy as np
import sympy as sp

from symbayes.algebra.logs import plain_log
from symbayes.algebra.special import LogGamma
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.rows import RowSum

_MOST_FACTORS = 100


def without_gamma_ratios(log: sp.Expr) -> sp.Expr:
    terms: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    powers: dict[sp.Expr, Counter[int]] = defaultdict(Counter)
    for term in sp.Add.make_args(log):
        scale, node = term.as_coeff_Mul()
        if (found := _shifted_gammas(node)) is not None:
            base, counts = found
            terms[base].append(term)
            powers[base].update({shift: scale * count for shift, count in counts.items()})
    changes = []
    for base, counts in powers.items():
        if sum(counts.values()) == 0:
            changes += [-term for term in terms[base]]
            changes += [
                sum(count for shift, count in counts.items() if shift > step) * plain_log(base + step)
                for step in range(min(counts), max(counts))
            ]
    return sp.Add(log, *changes) if changes else log


def _shifted_gammas(node: sp.Expr) -> tuple[sp.Expr, dict[int, int]] | None:
    """For a sum of log Gamma(base + k) over small whole k: the base, and how often each k occurs."""
    summand = node.summand if isinstance(node, RowSum) else node
    if not isinstance(summand, LogGamma):
        return None
    entries = tuple(node.bound_symbols) if isinstance(node, RowSum) else ()
    shift, base = summand.args[0].as_independent(*(summand.free_symbols - set(entries)), as_Add=True)
    if base == 0 or base.has(*entries) or not (entries or shift.is_Integer):
        return None
    shifts = np.atleast_1d(compile_expression(entries, shift)(*node.rows.floats) if entries else float(shift))
    weights = node.rows.weights if entries and node.rows.weights is not None else np.ones(len(shifts), int)
    if weights.dtype.kind not in "iu" or not np.isin(shifts, np.arange(_MOST_FACTORS + 1)).all():
        return None
    return base, {int(k): int(weights[shifts == k].sum()) for k in np.unique(shifts)}
