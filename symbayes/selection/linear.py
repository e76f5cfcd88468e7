"""A normal linear regression, one row at a time.

A row sees the coefficients only through its own mean, x'beta. So the posterior of that one number and of the
variance takes the place of the whole, and the terms follow as for any scalar model.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.matrix.products import split
from symbayes.algebra.symbols import stand_in
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Given, Remark
from symbayes.distributions.families import Normal
from symbayes.errors import DataError, NoClosedFormError
from symbayes.inference.matrix.linear import linear_fit, linear_rows
from symbayes.inference.matrix.samples import design_of
from symbayes.inference.matrix.state import observed
from symbayes.inference.state import State
from symbayes.integration.laws import Law, Member, chain
from symbayes.selection.rows import Block, frequencies
from symbayes.selection.simulation import Lookup

MEAN, RESIDUAL, LEVERAGE = map(stand_in, ("eta", "r", "h"))
# A row of zeros has no leverage, and the terms are continuous there.
_LEAST_LEVERAGE = 1e-100

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def regression_rows(state: State) -> Rows | None:
    """X, y and the frequencies, of the rows that count; None unless the model is an observed regression."""
    if (found := linear_rows(state)) is None:
        return None
    design, response, weights = found
    counts = frequencies(weights, len(response))
    kept = slice(None) if counts.all() else counts > 0
    return design[kept], response[kept], counts[kept]


def _block(state: State, columns: dict[sp.Expr, np.ndarray], counts: np.ndarray) -> Block:
    variance = state.bind(split(state.structure.samples[0].row.values[1])[0])  # type: ignore[attr-defined]
    row = Member(RESIDUAL, Normal, (MEAN, variance))
    return Block(row.log_density, row.assumed(NO_FACTS.assume_positive(LEVERAGE)), columns, counts, law=row)


def _less_row(state: State, rows: Rows, row: int) -> State:
    (design, response, counts), law = rows, state.structure.samples[0].row
    columns = {(design_of(law) or [])[0].name: design, law.axes[0].key.name: response}
    return observed(replace(state, observed=None), (), columns, counts - (np.arange(len(counts)) == row))


@lru_cache(maxsize=2)
def _projection(state: State, scored: State) -> tuple[dict[sp.Expr, np.ndarray], Member | None]:
    """Each row's residual and leverage, and the posterior of the variance. Every criterion needs the same."""
    if (fit := linear_fit(state)) is None:
        raise NoClosedFormError(
            "This regression's posterior is not normal given the variance, or holds symbols. "
            "Give them values, or pass draws= from a sampler."
        )
    design, response, _ = regression_rows(scored)  # type: ignore[misc]
    whitened = design @ np.linalg.inv(fit.factor)
    leverages = np.maximum(np.einsum("ij,ij->i", whitened, whitened), _LEAST_LEVERAGE)
    return {RESIDUAL: response - design @ fit.mean, LEVERAGE: leverages}, fit.variance_law


def projected(state: State, scored: State, rows: Rows) -> tuple[Law, Block]:
    """The posterior of a row's mean, measured from its fitted value, and of the variance; and the rows."""
    columns, variance = _projection(state, scored)
    block, variances = _block(state, columns, rows[2]), [variance] if variance else []
    spread = sp.Mul(LEVERAGE, *(law.variable for law in variances))
    law = chain([Member(MEAN, Normal, (sp.S.Zero, spread)), *variances])
    record(
        Remark(
            "Measure a row's response, {0}, and its mean, {1}, from its fitted value. Its leverage is {2}.",
            (RESIDUAL, MEAN, LEVERAGE),
        ),
        Given("what the row depends on", law),
    )
    return law, replace(block, without=partial(_less_row, state, rows))


def drawn(state: State, rows: Rows, arrays: dict[sp.Basic, np.ndarray]) -> tuple[Block, Lookup]:
    """The rows, and the means that draws of the coefficients give them."""
    design, response, counts = rows
    coefficients = next(values for key, values in arrays.items() if key.is_Matrix)
    if coefficients.shape[1] != design.shape[1]:
        raise DataError(
            f"Each draw of the coefficients has {design.shape[1]} values, not {coefficients.shape[1]}."
        )

    def lookup(entry: sp.Expr, chosen: slice) -> np.ndarray:
        return design[chosen] @ coefficients.T if entry == MEAN else arrays[entry]

    return _block(state, {RESIDUAL: response}, counts), lookup
