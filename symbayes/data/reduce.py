"""Validate a table and reduce it to the statistics that a model needs, block by block.

Each statistic takes the first route that suits it: float columns are summed in floats, polynomials
in exact columns in integers, and anything else over a tally of the distinct rows. Only if that tally
overflows is there a second pass, in floats.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from symbayes.data.block import Block, as_polynomial, value_at
from symbayes.data.columns import is_lazy, is_whole, read_column
from symbayes.data.statistic import COUNT, Check, Statistic
from symbayes.data.summary import Summary
from symbayes.data.sums import exact_sum, power_sums
from symbayes.data.table import WEIGHTS, Table, require_valid
from symbayes.data.tally import Tally, as_rows, explicit_sum, has_symbols, merge_tallies, tally_block
from symbayes.data.totals import Totals, empty_totals, extreme, is_rational
from symbayes.errors import DataError
from symbayes.numeric.rows import Rows, RowSum

__all__ = ["Check", "Statistic", "reduce_table"]

# The most distinct rows for which a sum is written out.
_EXPLICIT_WITH_UNKNOWNS = 12
_EXPLICIT_NUMBERS = 32
_EXPLICIT_FRACTIONS = 128

_NOT_REAL = (sp.nan, sp.oo, -sp.oo, sp.zoo, sp.I)


@dataclass(frozen=True)
class _Job:
    """One statistic. `weighted` has the row weights multiplied in; `unknowns` are its other symbols."""

    statistic: Statistic
    weighted: Statistic
    names: tuple[str, ...]
    inputs: tuple[str, ...]
    unknowns: tuple[sp.Basic, ...]
    polynomials: tuple[Any, ...] | None


@dataclass(frozen=True)
class _Plan:
    jobs: tuple[_Job, ...]
    checks: tuple[Check, ...]
    whole_weights: bool = False
    floats_only: bool = False


@dataclass
class _Partial:
    """What some rows have contributed: totals by the job's place, and tallies by their columns."""

    totals: dict[int, Totals] = field(default_factory=dict)
    tallies: dict[tuple[str, ...], Tally | None] = field(default_factory=dict)

    def absorb(self, other: _Partial, plan: _Plan) -> _Partial:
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
    plan = _plan(statistics, checks, tuple(table.arrays))
    if not keep_rows:
        _require_fixed_size(plan)
    if WEIGHTS in table.arrays and _has_whole_weights(table):
        plan = replace(plan, whole_weights=True)
    partial = _reduce(table, plan)
    held, left_over = {}, []
    for place, job in enumerate(plan.jobs):
        if place in partial.totals:
            held[job.statistic] = partial.totals[place]
        elif job.names not in partial.tallies:
            held[job.statistic] = empty_totals(job.statistic.kind, len(job.statistic.summands))
        elif totals := _from_tally(job, partial.tallies[job.names], table, keep_rows):
            held[job.statistic] = totals
        else:
            left_over.append(job)
    if left_over:
        in_floats = _reduce(table, _Plan(tuple(left_over), (), floats_only=True))
        held.update((job.statistic, in_floats.totals[place]) for place, job in enumerate(left_over))
    return Summary.of(held, next(iter(table.names), None), frozenset(plan.checks))


@lru_cache(maxsize=256)
def _plan(statistics: tuple[Statistic, ...], checks: tuple[Check, ...], keys: tuple[str, ...]) -> _Plan:
    columns = {sp.Symbol(name) for name in keys}
    decidable = tuple(check for check in checks if check.expr.free_symbols <= columns)
    wanted = dict.fromkeys((COUNT, *statistics))
    needed = [s for s in wanted if not (s.kind == "mean" and replace(s, kind="spread") in wanted)]
    return _Plan(tuple(_job(statistic, columns) for statistic in needed), decidable)


def _job(statistic: Statistic, columns: set[sp.Symbol]) -> _Job:
    weighted = statistic
    if sp.Symbol(WEIGHTS) in columns and not statistic.is_extreme:
        weighted = replace(statistic, weight=statistic.weight * sp.Symbol(WEIGHTS))
    names, inputs = (tuple(sorted(map(str, s.symbols & columns))) for s in (statistic, weighted))
    unknowns = tuple(sorted(statistic.symbols - columns, key=str))
    parts = weighted.summands or (weighted.value, weighted.weight)
    polynomials = (None,) if unknowns else tuple(map(as_polynomial, parts))
    return _Job(statistic, weighted, names, inputs, unknowns, None if None in polynomials else polynomials)


def _require_fixed_size(plan: _Plan) -> None:
    for job in plan.jobs:
        if job.unknowns:
            raise DataError(
                f"This model has no summary of fixed size: it needs {job.statistic}, which depends on "
                f"{', '.join(map(str, job.unknowns))}. Observe the rows themselves."
            )


def _has_whole_weights(table: Table) -> bool:
    weights = table.arrays[WEIGHTS]
    if weights.dtype.kind != "f":
        return False
    parts = [weights] if is_lazy(weights) else (arrays[WEIGHTS] for _, arrays in table.slices())
    return all(is_whole(part).all() for part in parts)


def _reduce(table: Table, plan: _Plan, first_row: int = 0) -> _Partial:
    parts: Iterable[_Partial]
    if table.lazy:
        parts = _reduce_chunks(table, plan)
    else:
        parts = (_reduce_block(_block(arrays, first_row + k, plan), plan) for k, arrays in table.slices())
    parts = iter(parts)
    return reduce(lambda total, part: total.absorb(part, plan), parts, next(parts, _Partial()))


def _reduce_chunks(table: Table, plan: _Plan) -> tuple[_Partial, ...]:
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

    plan: _Plan

    def __call__(self, chunk: dict[str, Any], first_row: int) -> _Partial:
        arrays = {name: read_column(name, values, first_row) for name, values in chunk.items()}
        return _reduce(Table(arrays, len(next(iter(arrays.values())))), self.plan, first_row)


def _block(arrays: dict[str, np.ndarray], first_row: int, plan: _Plan) -> Block:
    """The rows of positive weight, once all have passed the checks."""
    for name, column in arrays.items():
        require_valid(name, column, first_row)
    block = Block(arrays, range(first_row, first_row + len(column)))
    for check in plan.checks:
        block.validate(check)
    if plan.whole_weights:
        block.make_exact(WEIGHTS)
    return block.where(block.columns[WEIGHTS] != 0) if WEIGHTS in arrays else block


def _reduce_block(block: Block, plan: _Plan) -> _Partial:
    partial = _Partial()
    for place, job in enumerate(plan.jobs if len(block) else ()):
        exact, symbolic = block.is_exact(job.inputs), block.is_symbolic(job.inputs)
        if exact and job.polynomials and not (symbolic and job.statistic.is_extreme):
            partial.totals[place] = _in_integers(block, job, job.polynomials)
        elif job.unknowns or symbolic or (exact and not plan.floats_only):
            if job.names not in partial.tallies:
                partial.tallies[job.names] = tally_block(block, job.names)
        elif job.statistic.is_extreme:
            partial.totals[place] = _extreme_in_floats(block, job)
        else:
            partial.totals[place] = _in_floats(block, job)
    return partial


def _in_integers(block: Block, job: _Job, polynomials: tuple[Any, ...]) -> Totals:
    if job.statistic.is_extreme:
        values, weights = map(block.numerators, polynomials)
        return _extreme_of(values[weights > 0], job.statistic.kind, Fraction(1, polynomials[0].denominator))
    sums = (
        exact_sum(block.numerators(p)) if p.terms[0][1] else p.terms[0][0] * len(block) for p in polynomials
    )
    units = (1 if p.denominator == 1 else Fraction(1, p.denominator) for p in polynomials)
    return Totals(tuple(total * unit for total, unit in zip(sums, units, strict=True)))


def _extreme_in_floats(block: Block, job: _Job) -> Totals:
    if job.statistic.weight != 1:
        block = block.where(block.floats(job.statistic.weight) > 0)
    values = block.floats(job.statistic.value)
    _require_finite(block, job, [values])
    return _extreme_of(values, job.statistic.kind, 1)._replace(rounded=bool(len(values)))


def _extreme_of(values: np.ndarray, kind: str, unit: Fraction | int) -> Totals:
    if not len(values):
        return empty_totals(kind, 1)
    return Totals((Fraction(values.item(values.argmin() if kind == "min" else values.argmax())) * unit,))


def _in_floats(block: Block, job: _Job) -> Totals:
    value, weight, summands = job.weighted.value, job.weighted.weight, job.weighted.summands
    weights = None if weight == 1 else block.floats(weight)
    sums = power_sums(block.floats(value), weights, max(2, len(summands)))
    if sums is not None:
        return Totals(tuple(sums[-len(summands) :]), rounded=True)
    # The value is undefined in some rows. Those are allowed only where the summands have limits.
    regular = np.isfinite(block.floats(value)) & np.isfinite(block.floats(weight))
    edge = block.where(~regular)
    limits = [edge.floats(summand) for summand in summands]
    _require_finite(edge, job, limits)
    at_edge = Totals(tuple(sum(map(Fraction, limit.tolist())) for limit in limits), rounded=True)
    return at_edge.merge(_in_floats(block.where(regular), job), "sum")


def _require_finite(block: Block, job: _Job, arrays: list[np.ndarray]) -> None:
    finite = np.logical_and.reduce([np.isfinite(array) for array in arrays])
    if not finite.all():
        raise _undefined(block, int(np.argmin(finite)), job)


def _undefined(block: Block, index: int, job: _Job) -> DataError:
    return block.error(index, job.names, f"where {job.statistic.value} is not a finite real number")


def _from_tally(job: _Job, tally: Tally | None, table: Table, keep_rows: bool) -> Totals | None:
    """None where floats must do instead."""
    statistic = job.statistic
    if statistic.is_extreme:
        return _extreme_from_tally(job, tally, table)
    if tally is None:
        if not job.unknowns:
            return None
        rows = Rows({name: table.column(name) for name in job.names}, table.weights)
        return Totals(tuple(RowSum(summand, rows) for summand in statistic.summands))
    if len(tally) <= _most_explicit(statistic, bool(job.unknowns)) or has_symbols(tally):
        sums = tuple(explicit_sum(summand, job.names, tally) for summand in statistic.summands)
        if any(total.has(*_NOT_REAL) for total in sums):
            raise _first_undefined(job, statistic.summands, tally, table)
        return Totals(sums)
    rows = as_rows(job.names, tally)
    sums = tuple(RowSum(summand, rows) for summand in statistic.summands)
    if job.unknowns:
        return Totals(sums)
    distinct = Block(dict(rows.columns), range(len(tally)))
    if not all(np.isfinite(distinct.floats(summand)).all() for summand in statistic.summands):
        return None
    if keep_rows:
        return Totals(sums)
    return Totals(tuple(sp.Rational(total.evalf(40)) for total in sums), rounded=True)


def _extreme_from_tally(job: _Job, tally: Tally | None, table: Table) -> Totals | None:
    statistic = job.statistic
    if tally is None or (len(tally) > _EXPLICIT_FRACTIONS and job.unknowns):
        if job.unknowns:
            raise DataError(f"Finding {statistic} needs a value for {job.unknowns[0]}. Give it with .subs().")
        return None
    values = [
        _at(statistic.value, job, row)
        for row in tally
        if _at(statistic.weight, job, row).is_positive is not False
    ]
    if any(value.has(*_NOT_REAL) for value in values):
        raise _first_undefined(job, (statistic.value,), tally, table)
    if values and all(value.is_number for value in values) and not all(map(is_rational, values)):
        values = [(min if statistic.kind == "min" else max)(values, key=lambda value: value.evalf(30))]
    return Totals((extreme(statistic.kind, values),)) if values else empty_totals(statistic.kind, 1)


@lru_cache(maxsize=256)
def _most_explicit(statistic: Statistic, has_unknowns: bool) -> int:
    if has_unknowns:
        return _EXPLICIT_WITH_UNKNOWNS
    rational = all(summand.is_rational_function() for summand in statistic.summands)
    return _EXPLICIT_FRACTIONS if rational else _EXPLICIT_NUMBERS


def _at(expr: sp.Expr, job: _Job, row: tuple[Any, ...]) -> sp.Expr:
    return value_at(expr, job.names, *row)


def _first_undefined(job: _Job, exprs: tuple[sp.Expr, ...], tally: Tally, table: Table) -> DataError:
    row = next(row for row in tally if any(_at(expr, job, row).has(*_NOT_REAL) for expr in exprs))
    block = Block({name: table.column(name) for name in table.arrays}, range(table.size))
    matches = [block.columns[name] == value for name, value in zip(job.names, row, strict=True)]
    if WEIGHTS in block.columns:
        matches.append(block.columns[WEIGHTS] != 0)
    return _undefined(block, int(np.argmax(np.logical_and.reduce(matches))), job)
