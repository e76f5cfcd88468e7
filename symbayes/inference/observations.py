"""The state after `observe`, and the summary that `summarize` gives."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symbayes.algebra.entry import as_event, as_scalar
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, listing
from symbayes.data.summary import Summary
from symbayes.errors import DataError
from symbayes.inference.accumulation import appended, summary_of, with_known_columns
from symbayes.inference.batches import Columns, read_batches
from symbayes.inference.joint import Event
from symbayes.inference.known_values import check_sizes
from symbayes.inference.state import Observed, State
from symbayes.inference.statistics import (
    column_name,
)
from symbayes.integration.binding import binder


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
    check_sizes(state)
    return state


def _with_rows(state: State, values: tuple[Any, ...], keywords: Columns, weights: Any) -> State:
    state, batches = read_batches(state, values, keywords, weights)
    data = list(state.observed or ())
    for place, batch in batches.items():
        data[place] = appended(state, place, data[place], batch)
    return replace(state, observed=tuple(data))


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
        else summary_of(state, place, with_known_columns(state, place, batch, 0), mergeable=True)
    )
