"""Choosing how the sums over rows are found: by formula, by quadrature, or from draws."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.symbols import free
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Remark
from symbayes.errors import DataError
from symbayes.inference.posterior import posterior
from symbayes.inference.state import State
from symbayes.integration.laws import Plate
from symbayes.numeric.integrals import dimensions
from symbayes.selection.exact import Exact
from symbayes.selection.importance import weighted_draws
from symbayes.selection.rows import blocks_of, pooled_blocks
from symbayes.selection.simulation import Lookup, Simulated, read_draws, symbol_values

Source = Exact | Simulated


def source_for(
    state: State, purpose: str, draws: Any, rng: Any, *, pooled: bool = False, new: State | None = None
) -> Source:
    """The posterior of `state` with its own rows, or with those of `new`. If `pooled`, only their total matters."""
    if new is None and not any(state.present) and not state.events:
        raise DataError(f"{purpose} needs at least one observation.")
    axes, held_out = state.valued.axes, new is not None
    by_row = not pooled or not any(data.reported for data in state.observed or ())
    if draws is not None:
        arrays = read_draws(draws, axes)
        log_weights, method = np.zeros(len(next(iter(arrays.values())))), "posterior draws"
    else:
        law, facts = posterior(state, ())._proper
        if dimensions(sp.Tuple(*law.expressions)) < 2 or law.symbols:
            blocks = pooled_blocks(state, purpose) if pooled else blocks_of(new or state, purpose)
            return Exact(state, law, facts, blocks, held_out)
        with silently():
            points, log_weights = weighted_draws(state, rng)
        arrays = {axis.key: symbol_values(axis, points[axis.variable]) for axis in axes}
        method = "importance sampling"
    record(Remark(f"Each expectation is an average over {len(log_weights):,} draws, by {method}."))
    blocks = blocks_of(new or state, purpose) if by_row else pooled_blocks(state, purpose)
    return Simulated(blocks, axes, _lookup(state, arrays), log_weights, method, held_out)


def _lookup(state: State, arrays: dict[sp.Basic, np.ndarray]) -> Lookup:
    plates = {prior.axis.key: prior for prior in state.valued.priors if isinstance(prior, Plate)}

    def lookup(entry: sp.Expr, _rows: slice) -> np.ndarray:
        if not entry.is_Indexed:
            return arrays[entry]
        values, plate = arrays[entry.base], plates[entry.base]
        firsts = {index: first for index, first, _ in plate.limits}
        places = [k - firsts[own] for k, own in zip(entry.indices, plate.axis.symbol.indices, strict=True)]
        if free(sp.Tuple(*places)) or any(
            k >= size for k, size in zip(places, values.shape[1:], strict=True)
        ):
            raise DataError(f"The draws have no column for {entry}.")
        return values[(slice(None), *map(int, places))]

    return lookup
