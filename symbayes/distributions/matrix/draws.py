"""Random vectors and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.integration.matrix.laws import COVARIANCE, MatrixMember
from symbayes.numeric.matrices import Stacked


def draw_vectors(
    law: MatrixMember, rng: np.random.Generator, count: int, given: dict[sp.Expr, np.ndarray]
) -> dict[sp.Expr, np.ndarray]:
    """`count` draws, one a row, each given its own values of the symbols in `given`."""
    stacked = Stacked(
        {
            key: values[..., None] if key.is_Matrix and values.ndim == 2 else values
            for key, values in given.items()
        }
    )

    def number(keyword: str, value: sp.Expr) -> Any:
        if law.rule.keywords[keyword] == COVARIANCE:
            return stacked.root(value)
        return stacked.matrix(value) if value.is_Matrix else stacked.scalar(value)

    draws = law.rule.draw(rng, count, **{key: number(key, value) for key, value in law.parameters.items()})
    if isinstance(law.variable, sp.Tuple):
        return dict(zip(law.variable, draws[..., 0].T, strict=True))
    return {law.variable: draws if law.rule.kind == "definite" else draws[..., 0]}
