"""A statistic from the tally of all the distinct rows: written out, or as a `RowSum`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symbayes.data.block import Block, value_at
from symbayes.data.block_totals import undefined
from symbayes.data.plan import Job
from symbayes.data.statistic import Statistic
from symbayes.data.table import WEIGHTS, Table
from symbayes.data.tally import Tally, as_rows, explicit_sum, has_symbols
from symbayes.data.totals import Totals, empty_totals, extreme, is_rational
from symbayes.errors import DataError
from symbayes.numeric.rows import Rows, RowSum

# The most distinct rows for which a sum is written out.
_EXPLICIT_WITH_UNKNOWNS = 12
_EXPLICIT_NUMBERS = 32
_EXPLICIT_FRACTIONS = 128

_NOT_REAL = (sp.nan, sp.oo, -sp.oo, sp.zoo, sp.I)


def from_tally(job: Job, tally: Tally | None, table: Table, keep_rows: bool) -> Totals | None:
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


def _extreme_from_tally(job: Job, tally: Tally | None, table: Table) -> Totals | None:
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


def _at(expr: sp.Expr, job: Job, row: tuple[Any, ...]) -> sp.Expr:
    return value_at(expr, job.names, *row)


def _first_undefined(job: Job, exprs: tuple[sp.Expr, ...], tally: Tally, table: Table) -> DataError:
    row = next(row for row in tally if any(_at(expr, job, row).has(*_NOT_REAL) for expr in exprs))
    block = Block({name: table.column(name) for name in table.arrays}, range(table.size))
    matches = [block.columns[name] == value for name, value in zip(job.names, row, strict=True)]
    if WEIGHTS in block.columns:
        matches.append(block.columns[WEIGHTS] != 0)
    return undefined(block, int(np.argmax(np.logical_and.reduce(matches))), job)
