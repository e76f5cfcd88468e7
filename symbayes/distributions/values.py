"""Reading the values that users give to known symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_datum, as_expression, as_scalar
from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.matrix.nodes import LeastPivot
from symbayes.algebra.matrix.reading import as_matrix, dimensions, fitted, sizes_from
from symbayes.algebra.results import present
from symbayes.algebra.substitution import Entry, Sequence, substitute
from symbayes.algebra.sums import Limit
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, look_up
from symbayes.errors import DataError, ModelError
from symbayes.integration.binding import broken

Values = dict[sp.Basic, sp.Basic]


def is_sequence(value: object) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and (isinstance(value, sp.Tuple) or not isinstance(value, str | sp.Basic))


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if is_sequence(value) else as_scalar(value)


def _key(name: object, symbols: frozenset[sp.Basic]) -> sp.Basic:
    """A name must be one of the symbols'; a symbol stands for the one of its name, if there is one."""
    if isinstance(name, str):
        return look_up(name, symbols)
    key = as_expression(name)
    if key in symbols or not isinstance(key, sp.Symbol | sp.IndexedBase):
        return key
    return next((symbol for symbol in symbols if symbol.name == key.name), key)


def read_values(
    given: Mapping[Any, Any],
    symbols: frozenset[sp.Basic],
    entries: Iterable[sp.Indexed],
    limits: Iterable[Limit],
) -> Values:
    """The values by symbol. A sequence also gives the lengths of the ranges that its indices run over."""
    ranges = {index: (first, last) for index, first, last in limits}
    entries = sorted(set(entries), key=str)
    values: Values = {}
    lengths: Values = {}
    for name, value in given.items():
        key = _key(name, symbols | dimensions(symbols))
        if isinstance(key, sp.MatrixSymbol):
            values[key] = fitted(key, as_matrix(value, key))
            continue
        if not is_sequence(value):
            values[key] = as_scalar(value)
            if not isinstance(key, sp.Symbol | sp.Indexed | sp.IndexedBase) and len(free(key)) == 1:
                axis = Axis(key)
                values[axis.symbol] = axis.chart.inverse().at(values[key], axis.facts)
            continue
        base, fixed = (key.base, len(key.indices)) if isinstance(key, sp.Indexed) else (key, 0)
        own = [entry for entry in entries if entry.base == base]
        if not own and (isinstance(base, sp.IndexedBase) or base not in symbols):
            continue
        if not own:
            raise ModelError(f"{key} takes one value, not a sequence.")
        nested = _nested(value)
        indices = next((e.indices for e in own if all(i in ranges for i in e.indices)), own[0].indices)
        fixed = fixed if fixed < len(indices) else 0
        first = ranges.get(indices[fixed], (sp.S.One,))[0]
        origin = int(first) if first.is_Integer else 1
        values[key if fixed else base] = Sequence(nested, origin)
        _note_lengths(key, nested, [ranges.get(index) for index in indices[fixed:]], origin, lengths)
    for symbol, length in lengths.items():
        if values.setdefault(symbol, length) != length:
            raise ModelError(f"The value given for {symbol} does not match the length of the sequences.")
    return values | sizes_from(values)


def _note_lengths(
    key: sp.Basic, nested: tuple[Any, ...], ranges: list[Any], origin: int, lengths: Values
) -> None:
    outer, *inner = ranges
    found = [length_as_value(outer[0], outer[1], len(nested), key)] if outer else []
    if inner and inner[0] and all(isinstance(group, tuple) for group in nested):
        sizes = [length_as_value(inner[0][0], inner[0][1], len(group), key) for group in nested]
        symbol = next(iter(sizes[0]), None) if sizes else None
        if isinstance(symbol, sp.Indexed):
            sizes = [{symbol.base: Sequence(tuple(size[symbol] for size in sizes), origin)}]
        found += sizes
    for symbol, length in (pair for each in found for pair in each.items()):
        if lengths.setdefault(symbol, length) != length:
            raise DataError(
                f"Sequences differ in length: {key} makes {symbol} {length}, not {lengths[symbol]}."
            )


def length_as_value(first: sp.Expr, last: sp.Expr, count: Any, owner: object) -> Values:
    """The value of the symbol in a range's end that gives the range this length."""
    offset, symbol = (last - first + 1).as_coeff_Add()
    if symbol == 0 and sp.S(count) - offset != 0:
        raise DataError(f"The model is for {offset} values of {owner}, but there are {present(sp.S(count))}.")
    return {symbol: count - offset} if isinstance(symbol, sp.Symbol | sp.Indexed) else {}


def check_values(values: Values, facts: Facts, extra: Iterable[Condition] = ()) -> None:
    """Refuse values that break what the formulas took for granted."""
    assumed = [
        Condition(key, bool(key.is_positive))
        for key in values
        if isinstance(key, sp.Symbol) and key.is_nonnegative
    ]
    for condition in (*facts.known, *extra, *assumed):
        for gap in _each_entry(substitute(condition.gap, values)):
            if gap != condition.gap and not gap.has(sp.Sum) and broken([Condition(gap, condition.strict)]):
                for pivot in condition.gap.atoms(LeastPivot):
                    raise ModelError(f"{present(pivot.args[0])} must be symmetric and positive definite.")
                raise ModelError(f"The values given break the condition {_readable(condition)}.")
    for key, value in values.items():
        whole = key in facts.integers or (isinstance(key, sp.Symbol) and key.is_integer)
        if whole and isinstance(value, sp.Number) and not value.is_Integer:
            raise ModelError(f"{key} must be a whole number, but is {present(value)}.")


def _readable(condition: Condition) -> sp.Basic:
    return Condition(present(condition.gap), condition.strict).relation()


def _each_entry(gap: sp.Expr) -> list[sp.Expr]:
    """A gap that holds entries of sequences, for each value of their index."""
    entry = next(iter(gap.atoms(Entry)), None)
    if entry is None or len(entry.args) != 3 or not entry.args[2].is_Symbol:
        return [gap]
    _, sequence, index = entry.args
    return [substitute(gap, {index: sp.Integer(sequence.origin + k)}) for k in range(len(sequence.values))]


def as_data(values: Any) -> Any:
    """Numbers or nested lists of them, in SymPy. A whole float is a count; any other stays as it is."""
    if isinstance(values, list):
        return tuple(map(as_data, values))
    return as_datum(int(values) if isinstance(values, float) and values.is_integer() else values)
