"""Sorting the arguments of `observe` into each sample's rows and the known values."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_bound, as_scalar
from symbayes.algebra.symbols import listing
from symbayes.data.summary import Summary
from symbayes.data.table import Table, frame_columns, read_table
from symbayes.distributions.values import as_data, is_sequence
from symbayes.errors import DataError, suggestion
from symbayes.inference.accumulation import reread
from symbayes.inference.known_values import observed_keys, substituted
from symbayes.inference.state import State
from symbayes.inference.statistics import (
    columns_of,
)
from symbayes.inference.structure import Sample, Structure
from symbayes.integration.binding import binder

Columns = dict[str, Any]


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
            given[symbol] = _as_data(symbol.name, value) if symbol in observed_keys(structure) else value
    rest = {name: value for name, value in columns.items() if name not in {symbol.name for symbol in given}}
    return (substituted(state, given) if given else state), rest


def _as_data(name: str, value: Any) -> Any:
    """One value or nested sequences, read as data are."""
    if is_sequence(value):
        return [_as_data(name, item) for item in value]
    return as_bound(as_data(read_table({name: value}).column(name).tolist()[0]))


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
