"""The score of data that the posterior has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symbayes.algebra.substitution import Sequence
from symbayes.algebra.symbols import free_in
from symbayes.decision.actions import brief
from symbayes.derivation.recorder import silently
from symbayes.errors import DataError, ImproperError, NoClosedFormError
from symbayes.inference.state import State
from symbayes.inference.statistics import columns_of
from symbayes.integration.expectation import NEVER
from symbayes.integration.moments import expected
from symbayes.integration.operations import normalised
from symbayes.printing.objects import Typeset
from symbayes.selection.criteria import estimate
from symbayes.selection.rows import Block
from symbayes.selection.sources import Source, source_for


@dataclass(frozen=True)
class Score(Typeset):
    """For `n` new rows: the sum of their log predictive densities, and the predictive mean's squared error.

    The last is None if a row is censored or has several variables, or if the predictive has no mean.
    `monte_carlo_error` is that of the first.
    """

    log_predictive_density: sp.Expr
    mean_squared_error: sp.Expr | None
    n: int
    method: str
    monte_carlo_error: float | None = None

    def __repr__(self) -> str:
        density, error = brief(self.log_predictive_density), brief(self.mean_squared_error)
        return f"Score(log_predictive_density={density}, mean_squared_error={error}, n={self.n})"


def emptied(state: State) -> State:
    """The state without its observations, its sample sizes and its other columns, ready for new rows."""
    samples = state.structure.samples
    own = {axis.key for sample in samples for axis in sample.row.axes}
    sizes = free_in(limit[2] for sample in samples if len(sample.limits) == 1 for limit in sample.limits)
    columns = free_in(entry for sample in samples for entry in columns_of(state.structure, sample))
    values = {
        key: value
        for key, value in state.values.items()
        if key not in own | sizes and not (key in columns and isinstance(value, Sequence))
    }
    return replace(state, values=values, observed=None, events=())


def _residual(block: Block) -> sp.Expr | None:
    """The observation less its mean, given the parameters."""
    if block.law is None or len(block.law.axes) > 1:
        return None
    variable = block.law.axis.variable
    with silently():
        mean = expected(normalised(block.law, block.facts).law, variable, block.facts)
    return None if NEVER in mean.conditions else variable - mean.as_expression()


def _squared_error(source: Source, size: int) -> sp.Expr | None:
    try:
        residuals = list(map(_residual, source.blocks))
        if None in residuals:
            return None
        value = estimate("MSE", source.squared_error(residuals) / size, "of the predictive mean")
    except (ImproperError, NoClosedFormError):
        return None
    return None if value is sp.nan else value


def score(state: State, new: State, draws: Any, rng: Any) -> Score:
    source = source_for(state, "The score", draws, rng, new=new)
    size = int(sum(block.counts.sum() for block in source.blocks))
    if not size or any(block.limits for block in source.blocks):
        raise DataError("A score needs at least one new observation.")
    total = source.total("density")
    density = estimate("lpd", total, "add up over the new rows")
    return Score(
        density, _squared_error(source, size), size, source.method_for("density"), source.error_of(total)
    )
