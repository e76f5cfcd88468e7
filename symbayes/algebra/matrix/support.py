"""Where a vector or a matrix lives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.entrywise import at_least
from symbayes.algebra.matrix.nodes import definite
from symbayes.algebra.support import Support

Kind = Literal["real", "simplex", "counts", "definite"]


@dataclass(frozen=True)
class MatrixSupport(Support):
    """All real columns; those of probabilities, or of counts, that add up to `total`; or covariance matrices.

    For a tuple of symbols, each has this support, and its ends are those of one entry.
    """

    kind: Kind = "real"
    total: sp.Expr | None = None

    @staticmethod
    def of(kind: Kind, total: sp.Expr | None = None) -> MatrixSupport:
        ends = (-sp.oo, sp.oo) if total is None else (sp.S.Zero, total)
        return MatrixSupport(*ends, discrete=kind == "counts", kind=kind, total=total)

    def map(self, function: Callable[[sp.Expr], sp.Expr]) -> Support:
        total = None if self.total is None else function(self.total)
        return replace(self, upper=function(self.upper), total=total)

    def conditions(self, variable: sp.Expr, *, interior: bool = False) -> list[Condition]:
        if not variable.is_Matrix:
            return super().conditions(variable, interior=interior)
        if self.kind == "real":
            return []
        if self.kind == "definite":
            return definite(variable)
        return at_least(variable, strict=interior and not self.discrete)

    def __str__(self) -> str:
        return {
            "real": "the real vectors",
            "definite": "the positive definite matrices",
            "simplex": "the probabilities that add up to 1",
            "counts": f"the counts that add up to {self.total}",
        }[self.kind]
