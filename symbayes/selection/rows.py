"""A model's observations in blocks that share one formula for the log likelihood of a row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import WORKING_BITS
from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import partition, size
from symbayes.algebra.substitution import MAX_UNROLLED, make_sum, substitute
from symbayes.algebra.sums import Limit
from symbayes.algebra.symbols import free, stand_in
from symbayes.data.table import WEIGHTS, Table
from symbayes.decision.actions import MAX_EXACT_SIZE
from symbayes.derivation.recorder import silently
from symbayes.errors import DataError, LimitError
from symbayes.inference.accumulation import reread
from symbayes.inference.joint import log_event, model_facts, require_mass_one, row_factor
from symbayes.inference.state import Observed, State
from symbayes.inference.statistics import columns_of
from symbayes.inference.structure import Sample
from symbayes.integration.binding import binder
from symbayes.integration.laws import Law
from symbayes.numeric.compiler import compile_expression
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.rows import Rows, RowSum

# More distinct rows than this are added up in floats, even if the data are exact.
MAX_EXACT_ROWS = 40

Values = Mapping[sp.Basic, sp.Basic]


@dataclass(frozen=True, eq=False)
class Block:
    """Rows with the log likelihood `log`, in the parameters and the `columns`; each stands `counts` times.

    A symbolic sample has `limits` and no rows. `law` is the row's own density, unless it is censored.
    `without` gives the model less one copy of a row, where that can be done.
    """

    log: sp.Expr
    facts: Facts
    columns: Mapping[sp.Expr, np.ndarray] = field(default_factory=dict)
    counts: np.ndarray = field(default_factory=lambda: np.ones(1, int))
    limits: tuple[Limit, ...] = ()
    law: Law | None = None
    without: Callable[[int], State] | None = None

    def row(self, place: int) -> dict[sp.Basic, sp.Basic]:
        return {entry: as_number(column[place]) for entry, column in self.columns.items()}

    def only(self, chosen: np.ndarray) -> Block:
        columns = {entry: column[chosen] for entry, column in self.columns.items()}
        return replace(self, columns=columns, counts=self.counts[chosen], without=None)

    def is_numeric(self, term: sp.Expr, values: Values) -> bool:
        """Whether the term is a number in every row."""
        hidden = substitute(term, dict.fromkeys(self.columns, stand_in("column")))
        symbols = free(sp.Tuple(hidden, *values.values())) - {stand_in("column"), *values}
        entries = (each for column in self.columns.values() if column.dtype == object for each in column)
        return not (self.limits or symbols or any(isinstance(e, sp.Basic) and free(e) for e in entries))

    def evaluate(self, term: sp.Expr, values: Values) -> np.ndarray:
        """A numeric term in each row; `values` holds the numbers for its other symbols."""
        inputs = {entry: stand_in(f"column{place}") for place, entry in enumerate(self.columns)}
        function = compile_expression((*inputs.values(), *values), substitute(term, inputs))
        arrays = (column.astype(float, copy=False) for column in self.columns.values())
        return np.broadcast_to(function(*arrays, *values.values()), self.counts.shape)

    def _varies(self, term: sp.Expr) -> bool:
        return term.has(*self.columns)

    def total(self, term: sp.Expr, values: Values) -> sp.Expr:
        """The term added up over the rows: exactly if they are few and exact, or in symbols."""
        numeric, few = self.is_numeric(term, values), len(self.counts) <= MAX_EXACT_ROWS
        rounded = any(column.dtype.kind == "f" for column in self.columns.values())
        if numeric and (
            rounded
            or not few
            or size(term) > MAX_EXACT_SIZE
            or sp.Tuple(term, *values.values()).atoms(Opaque)
        ):
            # What is the same in every row is worked out once, since that part may cancel.
            shared, own = (sp.Add(*side) for side in partition(sp.Add.make_args(term), self._varies))
            constant = compile_expression(tuple(values), shared)(*values.values())
            total = constant * self.counts.sum() + self.counts @ self.evaluate(own, values)
            return sp.Float(total, precision=WORKING_BITS)
        term = binder(values)(term)
        if self.limits:
            return make_sum(term, *self.limits)
        if not few and all(column.dtype != object for column in self.columns.values()):
            names = {entry: sp.Symbol(f"{getattr(entry, 'base', entry).name}_") for entry in self.columns}
            rows = Rows({names[entry].name: column for entry, column in self.columns.items()}, self.counts)
            return RowSum(substitute(term, names), rows)
        return sp.Add(*(int(count) * binder(self.row(k))(term) for k, count in enumerate(self.counts)))


def as_number(value: Any) -> sp.Expr:
    """A datum in SymPy; a float keeps its binary value."""
    if isinstance(value, float):
        return sp.Float(value, precision=WORKING_BITS)
    return sp.sympify(value.item() if isinstance(value, np.generic) else value, strict=True)


def frequencies(weights: Any, rows: int) -> np.ndarray:
    counts = np.ones(rows) if weights is None else np.asarray(weights, dtype=float)
    if (counts % 1 != 0).any():
        raise DataError(
            f"Weights are read here as numbers of equal rows, but one is {counts[counts % 1 != 0][0]}. "
            "Use whole numbers."
        )
    return counts


def distinct_rows(columns: list[np.ndarray], counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of one of each distinct row that counts at all, and how often it stands."""
    present = np.flatnonzero(counts)
    if any(column.dtype == object for column in columns) or not present.size:
        return present, counts[present]
    order = present[np.lexsort([column[present] for column in columns])]
    changes = np.any([column[order[1:]] != column[order[:-1]] for column in columns], axis=0)
    starts = np.flatnonzero(np.append(True, changes))
    return order[starts], np.add.reduceat(counts[order], starts)


def _less_row(state: State, place: int, originals: np.ndarray, row: int) -> State:
    observed = list(state.observed or ())
    table = observed[place].rows
    weights = frequencies(table.weights, table.size).astype(np.int64)
    weights[originals[row]] -= 1
    observed[place] = reread(state, place, Observed((Table(table.arrays | {WEIGHTS: weights}, table.size),)))
    return replace(state, observed=tuple(observed))


def _less_event(state: State, place: int, _row: int) -> State:
    events = [event._replace(weight=event.weight - int(k == place)) for k, event in enumerate(state.events)]
    return replace(state, events=tuple(event for event in events if event.weight != 0))


def _less_observation(state: State, sample: Sample, _row: int) -> State:
    own = {axis.key for axis in sample.row.axes}
    values = {key: value for key, value in state.values.items() if key not in own}
    return replace(state, values=values, observed=state.observed or (Observed(),) * len(state.present))


def _table_blocks(state: State, place: int, shape: Block) -> Iterator[Block]:
    sample, table = state.valued.samples[place], (state.observed or ())[place].rows
    named = columns_of(state.valued, sample)
    columns = {
        entry: table.column(symbol.name) for entry, symbol in named.items() if symbol.name in table.names
    }
    index, first, _ = sample.limits[0]
    rest = substitute(sp.Tuple(*sample.row.expressions), dict.fromkeys(columns, stand_in("column")))
    if index in free(rest):
        columns[index] = np.arange(int(first), int(first) + table.size)
    originals, counts = distinct_rows(list(columns.values()), frequencies(table.weights, table.size))
    columns = {entry: column[originals] for entry, column in columns.items()}
    block = replace(
        shape, columns=columns, counts=counts, without=partial(_less_row, state, place, originals)
    )
    if not rest.has(sp.Indexed):
        yield block
    else:
        yield from _by_parameter(state, block, [block.row(row) for row in range(_limited(len(counts)))])


def _limited(rows: int) -> int:
    if rows > MAX_UNROLLED:
        raise LimitError(
            f"Rows with indexed parameters are taken one by one, up to {MAX_UNROLLED:,} of them."
        )
    return rows


def _index_values(state: State, limits: tuple[Limit, ...]) -> list[dict[sp.Basic, sp.Basic]]:
    rows: list[dict[sp.Basic, sp.Basic]] = [{}]
    for index, *ends in reversed(limits):
        spans = [[state.bind(substitute(end, row)) for end in ends] for row in rows]
        rows = [row | {index: k} for row, (a, b) in zip(rows, spans, strict=True) for k in sp.Range(a, b + 1)]
        _limited(len(rows))
    return rows


def _by_parameter(state: State, block: Block, rows: list[dict[sp.Basic, sp.Basic]]) -> Iterator[Block]:
    """A block for each set of rows that share their entries of the indexed parameters."""
    assert block.law is not None
    exprs, unknown = sp.Tuple(block.log, *block.law.expressions), state.valued.unknown
    entries = sorted(exprs.atoms(sp.Indexed), key=str)
    indices = [key for key in rows[0] if key.is_Symbol]
    known = [entry for entry in entries if not unknown(entry)] + indices
    known += [axis.symbol for axis in block.law.axes if axis.symbol not in known]
    groups = defaultdict(list)
    for place, row in enumerate(rows):
        put = binder(state.values | row)
        groups[tuple((entry, put(entry)) for entry in entries if unknown(entry))].append(
            (place, list(map(put, known)))
        )
    for parameters, members in groups.items():
        places, table = zip(*members, strict=True)
        put = binder(dict(parameters))
        columns = {
            entry: np.array(column, dtype=object)
            for entry, column in zip(known, zip(*table, strict=True), strict=True)
        }
        without = block.without and partial(among, block.without, places)
        counts = np.broadcast_to(block.counts, len(rows))[list(places)]
        yield Block(put(block.log), block.facts, columns, counts, (), block.law.map(put), without)


def among(without: Callable[[int], State], places: tuple[int, ...], row: int) -> State:
    return without(places[row])


def _known_facts(state: State, purpose: str) -> Facts:
    for sample in state.valued.samples:
        require_mass_one(state.valued, sample.row, purpose)
    return model_facts(state.valued).without(state.valued.unknown)


def blocks_of(state: State, purpose: str) -> list[Block]:
    """Every observation of the model, the censored ones included."""
    structure, facts = state.valued, _known_facts(state, purpose)
    blocks: list[Block] = []
    for place, sample in enumerate(structure.samples):
        if not state.present[place]:
            continue
        shape = Block(row_factor(structure, sample).log, facts, law=sample.row)
        if sample.row.axes[0].key in state.values:
            without = None if sample.limits else partial(_less_observation, state, sample)
            blocks += _by_parameter(
                state, replace(shape, without=without), _index_values(state, sample.limits)
            )
        elif state.observed is None:
            limits = tuple(
                (index, state.sized(first), state.sized(last)) for index, first, last in sample.limits
            )
            blocks.append(replace(shape, limits=limits))
        else:
            blocks += _table_blocks(state, place, shape)
    for place, event in enumerate(state.events):
        log = binder(state.scalars)(log_event(event._replace(weight=sp.S.One), model_facts(state.structure)))
        counts = frequencies([event.weight], 1)
        blocks.append(Block(log, facts, counts=counts, without=partial(_less_event, state, place)))
    return blocks


def pooled_blocks(state: State, purpose: str) -> list[Block]:
    """The whole log likelihood as one row, where it can be written so. That needs only a summary."""
    facts = _known_facts(state, purpose)
    with silently():
        joint = state.bound_joint()
    if any(factor.limits for factor in joint.likelihood):
        return blocks_of(state, purpose)
    for table in (table for data in state.observed or () for table in data.tables):
        frequencies(table.weights, 0)
    frequencies([event.weight for event in state.events], 0)
    return [Block(sp.Add(*(factor.log for factor in joint.likelihood), state.bind(joint.constant)), facts)]
