"""The correction of an intrinsic Bayes factor, which trains improper priors on each smallest set of rows."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np
import sympy as sp

from symbayes.algebra.entry import WORKING_BITS
from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.substitution import Sequence
from symbayes.algebra.symbols import free, listing, stand_in
from symbayes.derivation.recorder import record, silently
from symbayes.derivation.steps import Remark
from symbayes.errors import DataError, ImproperError, LimitError, ModelError
from symbayes.inference.joint import joint_density
from symbayes.inference.state import State
from symbayes.inference.statistics import columns_of
from symbayes.integration.binding import binder
from symbayes.selection.masses import derive_mass
from symbayes.selection.rows import Block, frequencies

MAX_TRAINING_SETS = 1_000_000
AVERAGES = ("arithmetic", "geometric", "median")


def _columns(state: State) -> dict[sp.IndexedBase, np.ndarray]:
    """The model's columns with each row written out, in the order of the observed values."""
    samples = state.valued.samples
    if (
        len(samples) > 1
        or len(samples[0].limits) != 1
        or state.events
        or not state.observed
        or not state.present[0]
    ):
        raise DataError(
            "An intrinsic Bayes factor needs one flat sample, observed in full. Use fraction= instead."
        )
    table = state.observed[0].rows
    counts = frequencies(table.weights, table.size)
    _limited(counts.sum())
    named = {entry.base: symbol.name for entry, symbol in columns_of(state.valued, samples[0]).items()}
    columns = {
        base: np.repeat(table.column(name).astype(float), counts.astype(int))
        for base, name in named.items()
        if name in table.names
    }
    order = np.argsort(next(iter(columns.values())), kind="stable")
    return {base: column[order] for base, column in columns.items()}


def _limited(sets: float) -> None:
    if sets > MAX_TRAINING_SETS:
        raise LimitError(f"There are more than {MAX_TRAINING_SETS:,} training sets. Use fraction= instead.")


def _log_masses(state: State, columns: dict[sp.IndexedBase, np.ndarray], sets: np.ndarray) -> np.ndarray:
    """The log marginal density of each training set, from one formula; nan where its integral diverges."""
    ((_, first, last),), size = state.valued.samples[0].limits, sets.shape[1]
    symbols = {base: tuple(stand_in(f"{base}_{k}") for k in range(size)) for base in columns}
    values = {base: Sequence(own, int(first)) for base, own in symbols.items()}
    put = binder(values | {symbol: first + size - 1 - (last - symbol) for symbol in free(last)})
    arrays = {s: columns[base][sets[:, k]] for base, own in symbols.items() for k, s in enumerate(own)}
    block, logs = Block(sp.S.Zero, NO_FACTS, arrays, np.ones(len(sets))), np.full(len(sets), np.nan)
    try:
        with silently():
            solved = derive_mass(joint_density(state.valued, state.present)).map(put)
        if not block.is_numeric(solved.log_mass, {}):
            raise DataError(
                f"An intrinsic Bayes factor needs values for {listing(free(solved.log_mass) - set(arrays))}."
            )
        proper = np.ones(len(sets), bool)
        for condition in solved.conditions:
            gaps = block.evaluate(condition.gap, {})
            proper &= gaps > 0 if condition.strict else gaps >= 0
        if proper.any():
            logs[proper] = block.only(proper).evaluate(solved.log_mass, {})
    except ImproperError:
        pass  # so few rows leave the posterior improper
    return logs


def log_correction(first: State, second: State, average: str) -> sp.Expr:
    """The log of the average, over the training sets, of the Bayes factor of `second` against `first`."""
    if average not in AVERAGES:
        raise ModelError(f"intrinsic is one of {', '.join(map(repr, AVERAGES))}, not {average!r}.")
    columns = [_columns(state) for state in (first, second)]
    rows = len(next(iter(columns[0].values())))
    for size in range(1, min(rows, 1 + max(len(s.structure.axes) for s in (first, second))) + 1):
        _limited(math.comb(rows, size))
        sets = np.array(list(combinations(range(rows), size)))
        logs = _log_masses(second, columns[1], sets) - _log_masses(first, columns[0], sets)
        if (logs := logs[np.isfinite(logs)]).size:
            break
    else:
        raise ImproperError("No small set of the rows makes both posteriors proper. Use fraction= instead.")
    record(Remark(f"There are {logs.size:,} sets of {size} of the rows that make both posteriors proper."))
    middle = np.sort(logs)[(logs.size - 1) // 2 : logs.size // 2 + 1] if average == "median" else logs
    value = logs.mean() if average == "geometric" else np.logaddexp.reduce(middle) - math.log(middle.size)
    return sp.Float(float(value), precision=WORKING_BITS)
