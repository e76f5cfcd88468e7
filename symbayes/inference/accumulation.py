"""Adding a batch of rows to what a sample has seen."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.substitution import Sequence
from symbayes.algebra.symbols import listing
from symbayes.data.reduce import reduce_table
from symbayes.data.summary import Summary
from symbayes.data.table import Table, read_table
from symbayes.errors import DataError
from symbayes.inference.matrix.observations import require_agreement
from symbayes.inference.state import Observed, State
from symbayes.inference.statistics import (
    column_name,
    columns_of,
    row_checks,
    rows_have_positions,
    sufficient_statistics,
)


def summary_of(state: State, place: int, table: Table, *, mergeable: bool = False) -> Summary:
    structure = state.valued
    sample = structure.samples[place]
    columns = set(map(sp.Symbol, table.names))
    needed = sufficient_statistics(structure, sample, mergeable)
    ready = tuple(statistic for statistic in needed if mergeable or statistic.symbols <= columns)
    if not mergeable and any(structure.unknown(statistic.value) for statistic in needed):
        ready = ()  # every answer goes back to the rows, so nothing is worth working out beforehand
    return reduce_table(table, ready, row_checks(structure, sample), keep_rows=not mergeable)


def with_known_columns(state: State, place: int, table: Table, first_row: int) -> Table:
    """The table with the columns that were given through `subs`."""
    extra = {}
    for entry in columns_of(state.structure, state.structure.samples[place]):
        value = state.values.get(getattr(entry, "base", None))
        if value is not None and column_name(entry) not in table.names:
            rows = (
                value.values[first_row : first_row + table.size]
                if isinstance(value, Sequence)
                else [value] * table.size
            )
            if len(rows) != table.size:
                raise DataError(f"The columns differ in length: {entry.base} has {len(value.values)} values.")
            extra[column_name(entry)] = [float(row) if row.is_Float else row for row in rows]
    return Table(table.arrays | read_table(extra).arrays, table.size) if extra else table


def reread(state: State, place: int, data: Observed) -> Observed:
    if data.matrices is not None:
        require_agreement(state.values, data.matrices)
        return data
    if data.reported:
        checks = row_checks(state.valued, state.valued.samples[place])
        return replace(
            data,
            summary=data.summary and data.summary.validate(checks, state.structure.samples[place].names[0]),
        )
    fresh = Observed()
    for table in data.tables:
        fresh = appended(state, place, fresh, table)
    return fresh


def appended(state: State, place: int, data: Observed, batch: Table | Summary) -> Observed:
    if isinstance(batch, Summary):
        sample = state.valued.samples[place]
        if rows_have_positions(state.valued, sample):
            raise DataError("This model needs the rows themselves, in their order, and not a Summary.")
        summary, tables = batch.validate(row_checks(state.valued, sample), sample.names[0]), data.tables
    else:
        batch = with_known_columns(state, place, batch, sum(table.size for table in data.tables))
        if not batch.size:
            return data
        if batch.weights is not None and rows_have_positions(state.structure, state.structure.samples[place]):
            raise DataError("Weights cannot be used where a row's position or its own parameter matters.")
        if data.tables and set(batch.names) != set(data.tables[0].names):
            raise DataError(
                f"Earlier rows had the columns {listing(data.tables[0].names)}. Give the same ones."
            )
        summary, tables = summary_of(state, place, batch), (*data.tables, batch.frozen())
    merged = summary if data.summary is None else data.summary + summary
    return Observed(tables, merged, data.reported or isinstance(batch, Summary))
