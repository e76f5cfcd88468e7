"""Validate a table and reduce it to the statistics that a model needs, block by block.

Each statistic takes the first route that suits it: float columns are summed in floats, polynomials
in exact columns in integers, and anything else over a tally of the distinct rows. Only if that tally
overflows is there a second pass, in floats.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from symbayes.data.block import Block
from symbayes.data.block_totals import extreme_in_floats, in_floats, in_integers
from symbayes.data.columns import is_lazy, is_whole, read_column
from symbayes.data.plan import Plan, make_plan, require_fixed_size
from symbayes.data.statistic import Check, Statistic
from symbayes.data.summary import Summary
from symbayes.data.table import WEIGHTS, Table, require_valid
from symbayes.data.tally import Tally, merge_tallies, tally_block
from symbayes.data.tally_totals import from_tally
from symbayes.data.totals import Totals, empty_totals

__all__ = ["Check", "Statistic", "reduce_table"]


@dataclass
class _Partial:
    """What some rows have contributed: totals by the job's place, and tallies by their columns."""

    totals: dict[int, Totals] = field(default_factory=dict)
    tallies: dict[tuple[str, ...], Tally | None] = field(default_factory=dict)

    def absorb(self, other: _Partial, plan: Plan) -> _Partial:
        for place, totals in other.totals.items():
            kind = plan.jobs[place].statistic.kind
            self.totals[place] = self.totals[place].merge(totals, kind) if place in self.totals else totals
        for names, tally in other.tallies.items():
            self.tallies[names] = merge_tallies(self.tallies.get(names, {}), tally)
        return self


def reduce_table(
    table: Table, statistics: tuple[Statistic, ...], checks: tuple[Check, ...] = (), keep_rows: bool = False
) -> Summary:
    """The summary of a table, whose first column is the one that `Summary.mean` and the like describe.

    With `keep_rows`, a statistic that has no short form is a `RowSum` holding the rows. A check that
    involves symbols other than the columns cannot be decided, and is left to the caller.

    >>> from symbayes.data.table import read_table
    >>> spread = Statistic("spread", sp.Symbol("x"))
    >>> reduce_table(read_table({"x": [2, 0, 3, 2]}), (spread,)).value(spread, "x")
    19/4
    """
    plan = make_plan(statistics, checks, tuple(table.arrays))
    if not keep_rows:
        require_fixed_size(plan)
    if WEIGHTS in table.arrays and _has_whole_weights(table):
        plan = replace(plan, whole_weights=True)
    partial = _reduce(table, plan)
    held, left_over = {}, []
    for place, job in enumerate(plan.jobs):
        if place in partial.totals:
            held[job.statistic] = partial.totals[place]
        elif job.names not in partial.tallies:
            held[job.statistic] = empty_totals(job.statistic.kind, len(job.statistic.summands))
        elif totals := from_tally(job, partial.tallies[job.names], table, keep_rows):
            held[job.statistic] = totals
        else:
            left_over.append(job)
    if left_over:
        second = _reduce(table, Plan(tuple(left_over), (), floats_only=True))
        held.update((job.statistic, second.totals[place]) for place, job in enumerate(left_over))
    return Summary.of(held, next(iter(table.names), None), frozenset(plan.checks))


def _has_whole_weights(table: Table) -> bool:
    weights = table.arrays[WEIGHTS]
    if weights.dtype.kind != "f":
        return False
    parts = [weights] if is_lazy(weights) else (arrays[WEIGHTS] for _, arrays in table.slices())
    return all(is_whole(part).all() for part in parts)


def _reduce(table: Table, plan: Plan, first_row: int = 0) -> _Partial:
    parts: Iterable[_Partial]
    if table.lazy:
        parts = _reduce_chunks(table, plan)
    else:
        parts = (_reduce_block(_block(arrays, first_row + k, plan), plan) for k, arrays in table.slices())
    parts = iter(parts)
    return reduce(lambda total, part: total.absorb(part, plan), parts, next(parts, _Partial()))


def _reduce_chunks(table: Table, plan: Plan) -> tuple[_Partial, ...]:
    import dask
    import dask.array as da

    (sizes,) = next(filter(is_lazy, table.arrays.values())).chunks
    chunks = {name: da.asarray(array).rechunk((sizes,)).to_delayed() for name, array in table.arrays.items()}
    task = dask.delayed(_ChunkReducer(plan))
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    return dask.compute(*(task({n: c[k] for n, c in chunks.items()}, row) for k, row in enumerate(starts)))


@dataclass(frozen=True)
class _ChunkReducer:
    """Keeps the plan out of a task's arguments, which Dask takes apart."""

    plan: Plan

    def __call__(self, chunk: dict[str, Any], first_row: int) -> _Partial:
        arrays = {name: read_column(name, values, first_row) for name, values in chunk.items()}
        return _reduce(Table(arrays, len(next(iter(arrays.values())))), self.plan, first_row)


def _block(arrays: dict[str, np.ndarray], first_row: int, plan: Plan) -> Block:
    """The rows of positive weight, once all have passed the checks."""
    for name, column in arrays.items():
        if name not in plan.summed:
            require_valid(name, column, first_row)
    block = Block(arrays, range(first_row, first_row + len(column)))
    for check in plan.checks:
        block.validate(check)
    if plan.whole_weights:
        block.make_exact(WEIGHTS)
    return block.where(block.columns[WEIGHTS] != 0) if WEIGHTS in arrays else block


def _reduce_block(block: Block, plan: Plan) -> _Partial:
    partial = _Partial()
    for place, job in enumerate(plan.jobs if len(block) else ()):
        exact, symbolic = block.is_exact(job.inputs), block.is_symbolic(job.inputs)
        if exact and job.polynomials and not (symbolic and job.statistic.is_extreme):
            partial.totals[place] = in_integers(block, job, job.polynomials)
        elif job.unknowns or symbolic or (exact and not plan.floats_only):
            if job.names not in partial.tallies:
                partial.tallies[job.names] = tally_block(block, job.names)
        elif job.statistic.is_extreme:
            partial.totals[place] = extreme_in_floats(block, job)
        else:
            partial.totals[place] = in_floats(block, job)
    return partial
