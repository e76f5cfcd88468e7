"""Looking for a point that breaks an inequality which could not be proved."""

from __future__ import annotations

from itertools import product

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.probing import Point, leaves, probes
from symbayes.algebra.substitution import substitute
from symbayes.numeric.compiler import compile_expression

_GRID = np.concatenate(
    [10.0 ** np.arange(-9, -2), np.linspace(0.01, 0.99, 50), 1 - 10.0 ** np.arange(-3, -10, -1)]
)
_DRAWS = 400


def _spread(variable: sp.Expr, facts: Facts, generator: np.random.Generator) -> np.ndarray:
    """Values all over a variable's range, out to its far ends."""
    span = facts.range_of(variable)
    low, high, share = float(span.low), float(span.high), generator.permutation(np.resize(_GRID, _DRAWS))
    if np.isfinite(low) and np.isfinite(high):
        values = low + (high - low) * share
    else:
        odds = share / (1 - share)
        values = low + odds if np.isfinite(low) else high - odds if np.isfinite(high) else odds - 1 / odds
    return np.clip(np.round(values), np.ceil(low), np.floor(high)) if facts.is_integer(variable) else values


def negative_point(condition: Condition, facts: Facts, variables: list[sp.Expr]) -> str | None:
    """Words for values of `variables` that break the condition, if some do whatever the other symbols are."""
    if facts.holds(Condition(condition.gap, strict=False)):
        return None
    symbols = leaves([condition.gap])
    moving = [symbol for symbol in symbols if symbol in variables]
    others = [symbol for symbol in symbols if symbol not in variables]
    related = [fact for fact in facts.known if not set(moving).isdisjoint(leaves([fact.gap]))]
    others += [symbol for symbol in leaves(fact.gap for fact in related) if symbol not in symbols]
    found = None
    # The other symbols are most often meant to be positive, or to be probabilities.
    trials = product((1, 6, 0.01, 1000), (facts.assume_positive(*others), facts)) if others else [(1, facts)]
    for seed, (scale, known) in enumerate(trials):
        for fixed in probes(others, known, 3 if others else 1, scale=scale, seed=seed):
            if (found := _search(condition, related, fixed, moving, facts)) is None:
                return None
    return found


def _search(
    condition: Condition, related: list[Condition], fixed: Point, moving: list[sp.Expr], facts: Facts
) -> str | None:
    generator = np.random.default_rng(0)
    fixed = fixed | {variable: variable for variable in moving}  # so that t[g[i]] keeps its label
    local = facts.assume(*(Condition(substitute(fact.gap, fixed), fact.strict) for fact in related))
    values = [_spread(variable, local, generator) for variable in moving]

    def gap_of(inequality: Condition) -> np.ndarray:
        return np.broadcast_to(
            compile_expression(tuple(moving), substitute(inequality.gap, fixed))(*values), _DRAWS
        )

    failing = gap_of(condition) < -1e-10
    for fact in related:
        failing = failing & (gap_of(fact) >= 0)
    if not failing.any():
        return None
    simplest = min(
        np.flatnonzero(failing), key=lambda row: sum(abs(np.log(abs(v[row]) + 1e-30)) for v in values)
    )
    return ", ".join(f"{variable} = {v[simplest]:.3g}" for variable, v in zip(moving, values, strict=True))
