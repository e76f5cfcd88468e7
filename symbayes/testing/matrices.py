"""Inputs that must be covariance matrices, or probabilities or counts with a fixed sum."""

from __future__ import annotations

from collections.abc import Iterable
from random import Random
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.entrywise import Least, Total
from symbayes.algebra.matrix.nodes import LeastPivot, MatrixScalar
from symbayes.integration.matrix.laws import TOTAL_SLACK


class Constraint(NamedTuple):
    """`names` are positive definite, positive, or together add up to `total`, a number or another name."""

    kind: str
    names: tuple[str, ...]
    total: Any = None


def constraints_in(conditions: Iterable[Condition]) -> tuple[tuple[Constraint, ...], list[Condition]]:
    """What random draws would never meet by chance, and the conditions that are left."""
    conditions = list(conditions)
    gaps, found, left = {each.gap for each in conditions}, [], []
    for condition in conditions:
        gap = condition.gap
        tied = gap.is_Add and not gaps.isdisjoint([-gap, 2 * TOTAL_SLACK - gap])
        parts = [term.args[0] if isinstance(term, Total) else term for term in sp.Add.make_args(gap)]
        parts = [part for part in parts if part.is_symbol]
        if isinstance(gap, Least | LeastPivot) and gap.args[0].is_symbol:
            found.append(Constraint(type(gap).__name__, (gap.args[0].name,)))
        elif tied and (parts[1:] or any(part.is_Matrix for part in parts)):
            total = sp.Add(*(-term for term in gap.args if term.could_extract_minus_sign()))
            amount = total.name if total.is_Symbol else round(total) if total.is_number else None
            found += [Constraint("sum", tuple(part.name for part in parts), amount)] * (amount is not None)
        elif not tied and not gap.has(MatrixScalar):
            left.append(condition)
    return tuple(found), left


def meet(
    constraints: Iterable[Constraint], point: dict[str, Any], whole: frozenset[str], random: Random
) -> None:
    """Change the drawn values so that they meet the constraints."""
    rng = np.random.default_rng(random.getrandbits(32))
    for kind, names, total in sorted(set(constraints), key=str):
        if not all(name in point for name in names):
            continue
        first = point[names[0]]
        if kind == "Least":
            point[names[0]] = abs(first)
        elif kind == "LeastPivot":
            root = rng.normal(size=(len(first), len(first) + 2))
            point[names[0]] = root @ root.T
        else:
            shares = rng.dirichlet(np.full(np.size(first) * len(names), 2.0))
            values = rng.multinomial(int(point.get(total, total)), shares) if names[0] in whole else shares
            parts = values.tolist() if names[1:] else [values.reshape(np.shape(first))]
            point.update(zip(names, parts, strict=True))
