"""Reading the arguments of `observe` for a sample that is summarised by matrices."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.entries import entries
from symbayes.algebra.matrix.numbers import Numbers, decimals
from symbayes.algebra.matrix.reading import as_matrix, sizes_from
from symbayes.algebra.special import LogGamma
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, listing
from symbayes.data.columns import read_column
from symbayes.data.gram import gram_of
from symbayes.data.table import WEIGHTS, frame_columns, require_valid
from symbayes.errors import DataError, ModelError
from symbayes.inference.matrix.arrays import read_design
from symbayes.inference.matrix.samples import design_of, is_summarised, sample_statistics
from symbayes.inference.matrix.summary import MatrixSummary, Outcomes, Regressed, Single, Values, Vectors
from symbayes.inference.structure import Sample
from symbayes.integration.binding import broken
from symbayes.integration.matrix.laws import TOTAL_SLACK, MatrixMember

# Longer tables are referred to, not copied, so that a fit needs little memory.
_MOST_COPIED = 2_000_000


def take_sample(
    sample: Sample, known: Values, values: tuple[Any, ...], columns: dict[str, Any], weights: Any
) -> tuple[MatrixSummary | None, dict[str, Any]]:
    """The summary of this sample's new observations, if any, and the columns that are not its own."""
    law = sample.row
    assert isinstance(law, MatrixMember) and is_summarised(law)
    columns = dict(columns)
    if len(values) > 1:
        raise DataError(f"Give the data as one table, or by name: observe({sample.names[0]}=...).")
    if values:
        data = values[0]
    elif all(name in columns for name in sample.names):
        own = {name: columns.pop(name) for name in sample.names}
        data = own if isinstance(law.variable, sp.Tuple) else own[sample.names[0]]
    else:
        return None, columns
    if isinstance(data, MatrixSummary):
        if weights is not None or not any(key.name.startswith(_stem(sample)) for key in data.values):
            raise DataError("A summary goes with the model that made it, and takes no weights.")
        return data, columns
    if isinstance(data, list | tuple) and not data:
        return None, {name: value for name, value in columns.items() if np.size(value)}
    design = None if sample.limits else design_of(law)
    if design is not None and all(symbol.name in columns for symbol in design):
        given = {symbol: columns.pop(symbol.name) for symbol in design}
        return _regression(given | {law.variable: data}, weights), columns
    if sample.limits:
        return _repeated(sample, known, data, weights), columns
    if weights is not None:
        raise DataError("Weights go with rows, and this model has one observation.")
    return _single(law, known, data), columns


def _stem(sample: Sample) -> str:
    statistics = sample_statistics(sample)
    return statistics.mean.name.removesuffix("mean") if statistics else sample.names[0]


def _read_weights(weights: Any, rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    column = np.asarray(read_column(WEIGHTS, weights))
    if column.ndim and len(column) != rows:
        raise DataError(f"There are {rows:,} rows, but {len(column):,} weights.")
    require_valid(WEIGHTS, column := np.broadcast_to(column, rows))
    return column


def _regression(given: dict[sp.MatrixSymbol, Any], weights: Any) -> Regressed | None:
    read = {symbol: read_design(values, symbol.name) for symbol, values in given.items()}
    parts = [array for array, _ in read.values()]
    if len({len(part) for part in parts}) > 1:
        lengths = ", ".join(f"{len(array):,} for {symbol}" for symbol, (array, _) in read.items())
        raise DataError(f"The numbers of rows differ: {lengths}.")
    if parts[-1].shape[1] != 1:
        raise DataError(f"{list(given)[-1]} is one column, not {parts[-1].shape[1]}.")
    names = [
        own or [symbol.name if symbol.cols == 1 else f"{symbol}[:, {k}]" for k in range(array.shape[1])]
        for symbol, (array, own) in read.items()
    ]
    weights = _read_weights(weights, len(parts[0]))
    gram = gram_of(parts, (*(name for group in names[:-1] for name in group), list(given)[-1].name), weights)
    if sum(part.size for part in parts) <= _MOST_COPIED:
        parts, weights = [part.copy() for part in parts], None if weights is None else weights.copy()
    widths = tuple((symbol, part.shape[1]) for symbol, part in zip(given, parts, strict=True))
    named = any(own for _, own in list(read.values())[:-1])
    return Regressed(gram.count, widths, gram, named, ((parts, weights),)) if gram.count else None


def _rows(law: MatrixMember, known: Values, data: Any) -> np.ndarray:
    """One row an observation. A flat sequence of the vector's length is one observation."""
    names = [axis.key.name for axis in law.axes]
    if (frame := frame_columns(data)) is not None and set(names) <= frame.keys():
        data = {name: np.atleast_1d(frame[name]) for name in names} if len(names) > 1 else frame[names[0]]
    elif frame is not None and isinstance(law.variable, sp.Tuple):
        raise DataError(f"The data need the columns {listing(names)}; they have {listing(frame)}.")
    rows, size = read_design(data, str(law.variable))[0], substitute(law.size, known)
    if rows.shape[1] == 1 and size != 1 and (size == len(rows) or free(size)):
        rows = rows.T
    if size != rows.shape[1] and not free(size):
        raise DataError(f"Each observation of {law.variable} has {size} values, not {rows.shape[1]}.")
    return rows


def _whole_numbers(rows: np.ndarray, name: object, most: Any = np.inf) -> np.ndarray:
    floats = rows.astype(float)
    bad = ~((floats >= 0) & (floats <= most) & (floats == np.floor(floats)) & np.isfinite(floats))
    if bad.any():
        wanted = "0 or more" if most == np.inf else f"from 0 to {most}"
        row = int(np.argmax(bad.any(axis=1)))
        raise DataError(f"Row {row} of {name} holds {rows[bad][0]}, but needs whole numbers, {wanted}.")
    return rows if rows.dtype == object else rows.astype(np.int64)


def _trials(law: MatrixMember, known: Values, rows: np.ndarray) -> Values:
    """The number of trials, if it was a symbol. Every row must add up to it."""
    trials, totals = substitute(sp.S(law.support.total), known), rows.sum(axis=1)
    wanted = totals[0] if trials.is_Symbol else trials
    if free(sp.S(wanted)) or (totals != int(wanted)).any():
        row = 0 if free(sp.S(wanted)) else int(np.argmax(totals != int(wanted)))
        raise DataError(f"Row {row} of {law.variable} adds up to {totals[row]}, but trials is {wanted}.")
    return {law.support.total: sp.Integer(int(wanted))} if sp.S(law.support.total).is_Symbol else {}


def _repeated(sample: Sample, known: Values, data: Any, weights: Any) -> MatrixSummary | None:
    law, symbols = sample.row, sample_statistics(sample)
    assert isinstance(law, MatrixMember) and symbols is not None
    if law.rule.labelled:
        return _outcomes(law, symbols.total, substitute(law.size, known), data, weights)
    rows, settled, log_factorials = _rows(law, known, data), {}, sp.S.Zero
    weights = _read_weights(weights, len(rows))
    if law.rule.kind == "counts":
        rows = _whole_numbers(rows, law.variable)
        settled = _trials(law, known, rows)
        values, places = np.unique(rows, return_inverse=True)
        tally = _tally(
            places.ravel(), None if weights is None else np.repeat(weights, rows.shape[1]), len(values)
        )
        log_factorials = sp.Add(
            *(w * LogGamma(int(v) + 1) for v, w in zip(values, entries(tally), strict=True))
        )
    names = ("1", *(f"{law.variable}[{k}]" for k in range(rows.shape[1])))
    gram = gram_of([np.broadcast_to(np.int64(1), (len(rows), 1)), rows], names, weights)
    return Vectors(gram.count, symbols, gram, log_factorials, settled) if gram.count else None


def _tally(places: np.ndarray, weights: np.ndarray | None, size: int) -> Numbers:
    if weights is None or weights.dtype.kind == "f":
        counts = np.bincount(places, weights, minlength=size)[:, None]
        return Numbers(counts.astype(object), True) if weights is None else Numbers(decimals(counts), False)
    counts = np.zeros(size, dtype=object)
    np.add.at(counts, places, weights.astype(object) + 0)
    return Numbers(counts[:, None], True)


def _outcomes(law: MatrixMember, symbol: Any, size: sp.Expr, data: Any, weights: Any) -> Outcomes | None:
    if free(size):
        raise DataError(f"Give the number of outcomes, {size}, or the prior's values, before the data.")
    if (frame := frame_columns(data)) is not None:
        data = frame.get(law.variable.name, data)
    rows = read_design(data if np.ndim(data) else [data], law.variable.name)[0]
    if rows.shape[1] != 1:
        raise DataError(f"The data for {law.variable} are a flat list of outcomes.")
    places = _whole_numbers(rows, law.variable, int(size) - 1)[:, 0].astype(np.int64)
    counts = _tally(places, _read_weights(weights, len(rows)), int(size))
    return Outcomes(count, symbol, counts) if (count := sp.Add(*entries(counts))) else None


def _single(law: MatrixMember, known: Values, data: Any) -> Single:
    if law.rule.labelled:
        if _outcomes(law, None, substitute(law.size, known), data, None) is None or np.size(data) != 1:
            raise DataError(f"The model is for n = 1 value of {law.variable}.")
        return Single(sp.S.One, {law.variable: sp.Integer(int(np.ravel(data)[0]))})
    rows = (
        read_design(data, str(law.variable))[0] if law.rule.kind == "definite" else _rows(law, known, data).T
    )
    if law.rule.kind != "definite" and rows.shape[1] != 1:
        raise DataError(f"The model is for n = 1 value of {law.variable}, but there are {rows.shape[1]}.")
    counted = law.rule.kind == "counts"
    rows = _whole_numbers(rows.T, law.variable).T if counted else rows
    given = _trials(law, known, rows.T) if counted else {}
    try:
        value = as_matrix(rows, law.variable, data=True)
    except ModelError as error:
        raise DataError(str(error)) from None
    split = isinstance(law.variable, sp.Tuple)
    given |= dict(zip(law.variable, entries(value), strict=True)) if split else {law.variable: value}
    needs = [each for axis in law.axes for each in axis.support.conditions(axis.variable)]
    needs += [replace(each, gap=each.gap + TOTAL_SLACK) for each in law.ties]
    if broken(Condition(substitute(each.gap, known | given), each.strict) for each in needs):
        raise DataError(f"The value of {law.variable} is not among {law.support}.")
    return Single(sp.S.One, given)


def require_agreement(known: Values, summary: MatrixSummary) -> None:
    """The data must fit the values that the model already has."""
    try:
        sizes_from(known | summary.values)
    except ModelError as error:
        raise DataError(str(error)) from None
    for key, value in summary.values.items():
        if known.get(key, value) != value:
            raise DataError(f"{key} already has a value, and the data give it another.")
