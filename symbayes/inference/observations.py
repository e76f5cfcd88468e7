"""Reading the arguments of `observe` and `subs` into a new state."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.entry import as_bound, as_event, as_scalar
from symbayes.algebra.facts import NO_FACTS, Facts
from symbayes.algebra.substitution import Sequence, substitute
from symbayes.algebra.symbols import free, free_in, listing
from symbayes.data.reduce import reduce_table
from symbayes.data.summary import Summary
from symbayes.data.table import Table, frame_columns, read_table
from symbayes.distributions.values import as_data, check_values, is_sequence, read_values
from symbayes.errors import DataError, ModelError, suggestion
from symbayes.inference.joint import Event, model_facts, normalised_priors
from symbayes.inference.matrix.observations import require_agreement
from symbayes.inference.matrix.samples import is_summarised
from symbayes.inference.state import Observed, State
from symbayes.inference.statistics import (
    column_name,
    columns_of,
    row_checks,
    rows_have_positions,
    sufficient_statistics,
)
from symbayes.inference.structure import Sample, Structure
from symbayes.integration.binding import binder

Columns = dict[str, Any]


def substituted(state: State, given: dict[Any, Any]) -> State:
    """The state with values for known symbols. Data that were already observed are checked against them."""
    structure = state.structure
    entries = sp.Tuple(*(expr for law in structure.laws for expr in law.expressions)).atoms(sp.Indexed)
    values = read_values(given, structure.symbols, entries, structure.limits)
    if fixed := [key for key in values if structure.unknown(key)]:
        raise ModelError(f"{listing(fixed)} is a parameter. To fix it, give it a PointMass prior.")
    for key, value in values.items():
        if state.values.get(key, value) != value:
            if isinstance(key, sp.Dummy) or key in free_in(limit[2] for limit in structure.limits):
                raise DataError(f"The model is for {state.values[key]} values, but there are {value}.")
            raise ModelError(f"{key} already has a value.")
    renamed = {key: value for key, value in values.items() if not isinstance(value, Sequence) and free(value)}
    if any(map(structure.unknown, renamed.values())):
        raise ModelError("The value of a known symbol cannot involve a parameter. Write it into the model.")
    new = replace(state, values=state.values | values)
    _check_sizes(new)
    _ = new.known_values  # checks the shapes of the matrices
    check_values(values, NO_FACTS, (each for law in structure.laws for each in law.stated_anywhere))
    _ = new.valued  # checks each density's domain, with the family's own words
    check_values(
        {k: v for k, v in new.values.items() if k not in _observed_keys(structure)}, _domains(structure)
    )
    for sample in structure.samples:
        if sample.row.axes[0].key in new.values and not is_summarised(sample.row):
            _check_known_rows(new, sample)
    if state.observed is None:
        return new
    return replace(new, observed=tuple(reread(new, k, data) for k, data in enumerate(state.observed)))


def _observed_keys(structure: Structure) -> set[sp.Basic]:
    return {axis.key for sample in structure.samples for axis in sample.row.axes}


def _domains(structure: Structure) -> Facts:
    """What known symbols must satisfy. A typed prior may turn improper, so its conditions are left out."""
    typed = [each.gap for each in normalised_priors(structure)[2]]
    return model_facts(structure).without(lambda gap: gap in typed or structure.unknown(gap))


def _check_sizes(state: State) -> None:
    """A sample size that the user fixed must be the number of observations."""
    counts: dict[sp.Expr, sp.Expr] = {}
    for sample, data in zip(state.structure.samples, state.observed or (), strict=False):
        if (
            data.count != 0
            and sample.limits
            and counts.setdefault(sample.limits[-1][2], data.count) != data.count
        ):
            raise DataError(f"The samples share the size {sample.limits[-1][2]}, but differ in length.")
        if len(sample.limits) > 1 or (data.summary is None and not state.events):
            continue
        _, first, last = sample.limits[0] if sample.limits else (None, sp.S.One, sp.S.One)
        wanted = substitute(last - first + 1, state.values)
        own = [event.weight for event in state.events if event.law.axes[0].key.name in sample.names]
        rows = data.count if data.reported else sum(table.size for table in data.tables)
        if wanted.is_Integer and rows + sum(own) not in (0, wanted):
            raise DataError(
                f"The model is for n = {wanted} values of {sample.names[0]}, but there are {rows + sum(own)}."
            )


def _check_known_rows(state: State, sample: Sample) -> None:
    """Values given for the observed variable itself are data, and are checked as such."""
    place = state.structure.samples.index(sample)
    columns = {}
    for entry in columns_of(state.structure, sample):
        value = state.values.get(entry.base if entry.is_Indexed else entry)
        if value is not None:
            columns[column_name(entry)] = _flattened(value.values) if isinstance(value, Sequence) else value
    reduce_table(read_table(columns), (), row_checks(state.valued, state.valued.samples[place]))


def _flattened(values: Any) -> list[Any]:
    return [leaf for value in values for leaf in (_flattened(value) if isinstance(value, tuple) else [value])]


def _summary(state: State, place: int, table: Table, *, mergeable: bool = False) -> Summary:
    structure = state.valued
    sample = structure.samples[place]
    columns = set(map(sp.Symbol, table.names))
    needed = sufficient_statistics(structure, sample, mergeable)
    ready = tuple(statistic for statistic in needed if mergeable or statistic.symbols <= columns)
    if not mergeable and any(structure.unknown(statistic.value) for statistic in needed):
        ready = ()  # every answer goes back to the rows, so nothing is worth working out beforehand
    return reduce_table(table, ready, row_checks(structure, sample), keep_rows=not mergeable)


def _with_known_columns(state: State, place: int, table: Table, first_row: int) -> Table:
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
        fresh = _appended(state, place, fresh, table)
    return fresh


def _appended(state: State, place: int, data: Observed, batch: Table | Summary) -> Observed:
    if isinstance(batch, Summary):
        sample = state.valued.samples[place]
        if rows_have_positions(state.valued, sample):
            raise DataError("This model needs the rows themselves, in their order, and not a Summary.")
        summary, tables = batch.validate(row_checks(state.valued, sample), sample.names[0]), data.tables
    else:
        batch = _with_known_columns(state, place, batch, sum(table.size for table in data.tables))
        if not batch.size:
            return data
        if batch.weights is not None and rows_have_positions(state.structure, state.structure.samples[place]):
            raise DataError("Weights cannot be used where a row's position or its own parameter matters.")
        if data.tables and set(batch.names) != set(data.tables[0].names):
            raise DataError(
                f"Earlier rows had the columns {listing(data.tables[0].names)}. Give the same ones."
            )
        summary, tables = _summary(state, place, batch), (*data.tables, batch.frozen())
    merged = summary if data.summary is None else data.summary + summary
    return Observed(tables, merged, data.reported or isinstance(batch, Summary))


def _column_names(structure: Structure) -> list[str]:
    return sorted(symbol.name for symbol in structure.known if not isinstance(symbol, sp.Dummy))


def _named_columns(state: State, values: tuple[Any, ...], keywords: Columns) -> Columns:
    """The data by name. A frame may have other columns too; a keyword may not."""
    structure = state.structure
    known = _column_names(structure) if keywords else []
    for name in keywords.keys() - set(known):
        raise DataError(
            f"The model has no data named {name}; it has {listing(known)}.{suggestion(name, known)}"
        )
    if len(values) > 1 or not (values or keywords):
        raise DataError("Give the data as one list, array or frame, or by name, as in observe(y=..., t=...).")
    if not values:
        return keywords
    observed = [name for sample in structure.samples for name in sample.names]
    if (
        frame := None if isinstance(values[0], list | tuple | Summary) else frame_columns(values[0])
    ) is not None:
        if frame.keys().isdisjoint(observed):
            raise DataError(f"The data have no column {listing(observed)}; they have {listing(frame)}.")
        return {name: frame[name] for name in _column_names(structure) if name in frame} | keywords
    if len(observed) > 1 and is_sequence(values[0]) and not len(values[0]):
        return dict.fromkeys(observed, ())
    if len(structure.samples) > 1:
        raise DataError(
            f"Say which sample the data belong to: observe({', '.join(f'{name}=...' for name in observed)})."
        )
    if len(observed) > 1:
        rows = np.array(values[0], ndmin=2)
        if rows.shape[1:] != (len(observed),):
            raise DataError(f"Each observation has a value for each of {', '.join(observed)}.")
        return dict(zip(observed, rows.T, strict=True)) | keywords
    return {observed[0]: values[0]} | keywords


def _as_column(state: State, symbol: sp.Symbol) -> State:
    """A known symbol that turns out to differ from row to row, such as a number of trials."""
    structure = state.structure
    users = [sample for sample in structure.samples if symbol in sample.row.symbols]
    if (
        len(users) != 1
        or len(users[0].limits) != 1
        or any(symbol in prior.symbols for prior in structure.priors)
    ):
        raise DataError(f"{symbol} takes one value in this model.")
    (sample,), base = users, sp.IndexedBase(symbol.name)
    row = sample.row.map(binder({symbol: base[sample.limits[0][0]]}))
    samples = tuple(Sample(row, each.limits, None) if each is sample else each for each in structure.samples)
    values = {base if key == symbol else key: value for key, value in state.values.items()}
    promoted = replace(state, structure=replace(structure, samples=samples), values=values)
    observed = state.observed and tuple(reread(promoted, k, data) for k, data in enumerate(state.observed))
    return replace(
        promoted, observed=observed, values={key: value for key, value in values.items() if key != base}
    )


def _take_known_values(state: State, columns: Columns) -> tuple[State, Columns]:
    """Move what is not a column of a flat table into the known values."""
    structure = state.structure
    flat = {
        symbol.name
        for sample in structure.samples
        if len(sample.limits) == 1
        for symbol in columns_of(structure, sample).values()
    }
    if columns.keys() <= flat:
        return state, columns
    given = {}
    for symbol in sorted(structure.known, key=str):
        if symbol.name in columns.keys() - flat:
            value = columns[symbol.name]
            single = any(not sample.limits and symbol.name in sample.names for sample in structure.samples)
            if isinstance(symbol, sp.Symbol) and is_sequence(value):
                read_table(
                    {name: column for name, column in columns.items() if name in flat or name == symbol.name}
                )
                distinct = set(np.asarray(value).tolist())
                if len(distinct) != 1 and not single:
                    state = _as_column(state, symbol)
                    continue
                if single and len(value) != 1:
                    raise DataError(f"The model is for n = 1 value of {symbol}, but there are {len(value)}.")
                value = distinct.pop()
            if (
                isinstance(symbol, sp.Symbol)
                and symbol in state.values
                and not single
                and state.values[symbol] != as_scalar(value)
            ):
                state = _as_column(state, symbol)
                continue
            if single and symbol in state.values:
                raise DataError(f"The model is for n = 1 value of {symbol}, and has it already.")
            given[symbol] = _as_data(symbol.name, value) if symbol in _observed_keys(structure) else value
    rest = {name: value for name, value in columns.items() if name not in {symbol.name for symbol in given}}
    return (substituted(state, given) if given else state), rest


def _as_data(name: str, value: Any) -> Any:
    """One value or nested sequences, read as data are."""
    if is_sequence(value):
        return [_as_data(name, item) for item in value]
    return as_bound(as_data(read_table({name: value}).column(name).tolist()[0]))


def _with_event(state: State, event: Any, columns: Columns, weight: Any) -> State:
    holds, structure = as_event(event), state.structure
    named = {symbol.name for symbol in free(holds)}
    samples = [sample for sample in structure.samples if named & set(sample.names)]
    if len(samples) != 1 or structure.unknown(holds):
        raise DataError(
            f"An observed event is about one sample's variable and no parameter, but this is {holds}."
        )
    (sample,) = samples
    plain = {entry: sp.Symbol(column_name(entry)) for entry in sample.entries if not structure.unknown(entry)}
    values = {
        entry: as_scalar(columns[symbol.name]) for entry, symbol in plain.items() if symbol.name in columns
    }
    law = sample.row.map(binder(plain | values))
    if missing := [
        entry for entry in plain if entry not in values and column_name(entry) not in sample.names
    ]:
        raise DataError(f"Give that observation's {listing(map(column_name, missing))} too, as a keyword.")
    leaves = {*holds.atoms(sp.Indexed), *(s for s in free(holds) if isinstance(s, sp.Symbol))}
    holds = substitute(
        holds, {leaf: sp.Symbol(column_name(leaf)) for leaf in leaves if column_name(leaf) in sample.names}
    )
    count = sp.S.One if weight is None else as_scalar(weight)
    if count.is_negative:
        raise DataError(f"The weight is {count}, but weights must be 0 or more.")
    new = [Event(law, holds, count)] if count != 0 else []
    return replace(state, events=(*state.events, *new))


def _is_event(value: object) -> bool:
    return isinstance(value, Boolean) and not isinstance(value, sp.Symbol)


def observed(state: State, values: tuple[Any, ...], keywords: Columns, weights: Any) -> State:
    """The state with more data."""
    if state.observed is None:
        state = replace(state, observed=(Observed(),) * len(state.structure.samples))
    only = values[0] if len(values) == 1 else None
    if isinstance(only, bool | np.bool_) or _is_event(only):
        state = _with_event(state, only, keywords, weights)
    elif isinstance(only, list | tuple) and any(map(_is_event, only)):
        if keywords or weights is not None:
            raise DataError("Observe events one at a time when they have weights or other columns.")
        for event in filter(_is_event, only):
            state = _with_event(state, event, {}, None)
        state = _with_rows(state, ([value for value in only if not _is_event(value)],), {}, None)
    else:
        state = _with_rows(state, values, keywords, weights)
    _check_sizes(state)
    return state


def _with_rows(state: State, values: tuple[Any, ...], keywords: Columns, weights: Any) -> State:
    state, batches = read_batches(state, values, keywords, weights)
    data = list(state.observed or ())
    for place, batch in batches.items():
        data[place] = _appended(state, place, data[place], batch)
    return replace(state, observed=tuple(data))


def read_batches(
    state: State, values: tuple[Any, ...], keywords: Columns, weights: Any
) -> tuple[State, dict[int, Table | Summary]]:
    """Each sample's new rows, and the state with any known values that came with them."""
    columns = _named_columns(state, values, keywords)
    empty = [name for name, value in columns.items() if isinstance(value, list | tuple) and not value]
    if len(empty) == len(columns):
        return state, {}
    state, columns = _take_known_values(state, columns)
    batches: dict[int, Table | Summary] = {}
    for place, sample in enumerate(state.structure.samples):
        own = [
            symbol.name for symbol in columns_of(state.structure, sample).values() if symbol.name in columns
        ]
        if not own or own[0] not in sample.names:
            continue
        if missing := set(sample.names) - set(own):
            raise DataError(f"Each observation needs {listing(missing)} too.")
        first = columns[own[0]]
        batches[place] = (
            first
            if isinstance(first, Summary)
            else read_table({name: columns[name] for name in own}, weights)
        )
    if columns and not batches:
        raise DataError(
            f"Give the observed {listing(state.structure.samples[0].names)} together with {listing(columns)}."
        )
    if weights is not None and not any(isinstance(batch, Table) for batch in batches.values()):
        raise DataError("Weights go with a flat list of rows.")
    return state, batches


def summarized(state: State, values: tuple[Any, ...], keywords: Columns, weights: Any) -> Summary:
    with_values, batches = read_batches(state, values, keywords, weights)
    if with_values.structure != state.structure or with_values.values != state.values:
        raise DataError(
            "A summary holds only the model's columns. Give a known symbol its value with subs(), "
            "or write it with an index if it differs from row to row."
        )
    if len(batches) > 1 or len(state.structure.samples[next(iter(batches), 0)].limits) != 1:
        raise DataError("A summary is of one sample, given as a flat list of rows.")
    place, batch = next(iter(batches.items()), (0, Summary(n=0)))
    return (
        batch
        if isinstance(batch, Summary)
        else _summary(state, place, _with_known_columns(state, place, batch, 0), mergeable=True)
    )
