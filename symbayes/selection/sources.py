"""Choosing how the sums over rows are found: by formula, by quadrature, or from draws."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.special import LogIndicator, LogSumExp
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free
from symbayes.derivation.recorder import record, recording, silently
from symbayes.derivation.steps import Heading, Remark
from symbayes.distributions.sampling import sample
from symbayes.errors import DataError, NoClosedFormError
from symbayes.inference.matrix.samples import is_summarised
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.integration.binding import is_named
from symbayes.integration.laws import Atom, Formula, Law, Mix, Plate
from symbayes.numeric.integrals import dimensions
from symbayes.selection.exact import Exact
from symbayes.selection.grid import grid_of
from symbayes.selection.importance import weighted_draws
from symbayes.selection.linear import MEAN, Rows, drawn, projected, regression_rows
from symbayes.selection.outcomes import outcome_source
from symbayes.selection.rows import MAX_EXACT_ROWS, Block, blocks_of, pooled_blocks
from symbayes.selection.simulation import Lookup, Simulated, read_draws, symbol_values

_DRAWS = 2**16
_MAX_NESTED_ROWS = 200

Source = Exact | Simulated


def source_for(
    state: State, purpose: str, draws: Any, rng: Any, *, pooled: bool = False, new: State | None = None
) -> Source:
    """The posterior of `state` with its rows, or with those of `new`. If `pooled`, their total will do."""
    if new is None and not any(state.present) and not state.events:
        raise DataError(f"{purpose} needs at least one observation.")
    axes, held_out, scored = state.valued.axes, new is not None, new or state
    arrays = None if draws is None else read_draws(draws, axes)
    if (rows := regression_rows(scored)) is not None:
        if recording() and arrays is None:
            posterior(state, ())
        record(Heading(purpose))
        return _regression(state, scored, rows, arrays)
    if arrays is None and (outcomes := outcome_source(state, scored, purpose)) is not None:
        return outcomes
    if any(is_summarised(sample.row) for sample in state.structure.samples) or any(
        axis.symbol.is_Matrix for axis in axes
    ):
        raise NoClosedFormError(
            f"{purpose} is for models of scalar observations, and for regressions that have their data."
        )
    reported = any(data.reported for data in state.observed or ())
    if arrays is not None:
        log_weights, method = _equal_weights(arrays), "posterior draws"
        blocks = (pooled_blocks if pooled and reported else blocks_of)(scored, purpose)
        return Simulated(blocks, axes, _lookup(state, arrays), log_weights, method, held_out)
    law, facts = posterior(state, ())._proper
    record(Heading(purpose))
    depth = 0 if law.symbols else dimensions(sp.Tuple(*law.expressions))
    blocks = (pooled_blocks if pooled and (depth < 2 or reported) else blocks_of)(scored, purpose)
    if depth > 1 or (depth == 1 and _suits_sampling(law, blocks)):
        with silently():
            points, log_weights = weighted_draws(state, rng)
        method = "importance sampling"
    elif purpose in ("WAIC", "DIC") and _suits_draws(law, blocks):
        points, log_weights, method = sample(law, _DRAWS, rng), np.zeros(_DRAWS), "posterior draws"
    elif depth == 1 and _suits_grid(law, blocks):
        nodes, log_weights = grid_of(law)
        points, method = {law.axis.variable: nodes}, "quadrature"
    else:
        return Exact(state, law, facts, blocks, held_out)
    record(Remark(f"Each expectation is a weighted average over {len(log_weights):,} points, by {method}."))
    arrays = {axis.key: symbol_values(axis, points[axis.variable]) for axis in axes}
    return Simulated(blocks, axes, _lookup(state, arrays), log_weights, method, held_out)


def _suits_draws(law: Law, blocks: list[Block]) -> bool:
    """The mean log of a mixture likelihood would be a double integral for each component and each row."""
    several = isinstance(law, Mix) and len(law.axes) > 1 and is_named(law) and not law.symbols
    plain = not any(isinstance(part, Plate) for part in law.walk())
    return several and plain and any(block.log.has(LogSumExp) for block in blocks)


def _suits_grid(law: Law, blocks: list[Block]) -> bool:
    """With many rows, adaptive quadrature for each would take too long."""
    smooth = isinstance(law, Formula) and len(law.axes) == 1 and not law.axis.support.discrete
    return smooth and _count_smooth_rows(blocks) > MAX_EXACT_ROWS


def _suits_sampling(law: Law, blocks: list[Block]) -> bool:
    """The same, where variables with closed forms stand beside the numeric one."""
    plain = not any(isinstance(part, Mix | Atom | Plate) for part in law.walk())
    smooth = plain and len(law.axes) > 1 and not any(axis.support.discrete for axis in law.axes)
    return smooth and _count_smooth_rows(blocks) > _MAX_NESTED_ROWS


def _count_smooth_rows(blocks: list[Block]) -> int:
    """0 if any row bounds the parameters."""
    return (
        0
        if any(block.log.has(LogIndicator) for block in blocks)
        else sum(len(block.counts) for block in blocks)
    )


def _equal_weights(arrays: dict[sp.Basic, np.ndarray]) -> np.ndarray:
    return np.zeros(len(next(iter(arrays.values()))))


def _regression(state: State, scored: State, rows: Rows, arrays: dict[sp.Basic, np.ndarray] | None) -> Source:
    held_out = scored is not state
    if arrays is None:
        law, block = projected(state, scored, rows)
        return Exact(state, law, block.facts, [block], held_out)
    block, lookup = drawn(state, rows, arrays)
    axes = (Axis(MEAN), *(axis for axis in state.valued.axes if not axis.variable.is_Matrix))
    return Simulated([block], axes, lookup, _equal_weights(arrays), "posterior draws", held_out)


def _lookup(state: State, arrays: dict[sp.Basic, np.ndarray]) -> Lookup:
    plates = {prior.axis.key: prior for prior in state.valued.priors if isinstance(prior, Plate)}

    def lookup(entry: sp.Expr, _rows: slice) -> np.ndarray:
        if not entry.is_Indexed:
            return arrays[entry]
        if (single := sp.Symbol(str(entry))) in arrays:
            return arrays[single]
        values, plate = arrays.get(entry.base, np.empty((0,) * (1 + entry.rank))), plates[entry.base]
        firsts = {index: first for index, first, _ in plate.limits}
        places = [k - firsts[own] for k, own in zip(entry.indices, plate.axis.symbol.indices, strict=True)]
        if free(sp.Tuple(*places)) or any(
            k >= size for k, size in zip(places, values.shape[1:], strict=True)
        ):
            raise DataError(f"The draws have no column for {entry}.")
        return np.moveaxis(values, 0, -1)[tuple(map(int, places))]

    return lookup
