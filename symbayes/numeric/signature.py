"""Matches the arguments that a user names to a formula's symbols, data arrays and sizes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.facts import NO_FACTS
from symbayes.algebra.statistics import Reduction
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, free_in, listing
from symbayes.errors import DataError, ModelError
from symbayes.numeric.lowering import Table
from symbayes.numeric.tables import DataTable, read_table

Limits = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
_ARRAYS = (sp.IndexedBase, sp.MatrixSymbol)


class Size(NamedTuple):
    """`symbol` is the length of an array along `axis`, plus `excess`. If indexed, it is each row's length."""

    symbol: sp.Basic
    slot: int
    axis: int
    excess: int


def _entries(expr: sp.Basic, limits: Limits) -> Iterator[tuple[sp.Expr, Limits]]:
    """Each entry of an array that `expr` reads, with the ranges of the indices that are bound there."""
    if not any(isinstance(symbol, _ARRAYS) for symbol in free(expr)):
        return
    if isinstance(expr, sp.Indexed | MatrixElement):
        yield expr, limits
    if isinstance(expr, sp.Sum | sp.Product | Reduction):
        limits = {**limits, **{index: (first, last) for index, first, last in expr.limits}}
    for part in expr.args:
        yield from _entries(part, limits)


def _ends(index: sp.Expr, limits: Limits) -> list[sp.Expr]:
    return [index.xreplace({bound: ends[side] for bound, ends in limits.items()}) for side in (0, 1)]


def is_group(arg: Any) -> bool:
    return isinstance(arg, list | tuple | sp.Tuple | sp.MatrixBase)


def flat(args: Any) -> list[Any]:
    return [leaf for arg in args for leaf in flat(arg)] if is_group(args) else [args]


def resolve(arg: Any, symbols: frozenset[sp.Basic]) -> sp.Basic:
    """The formula's own symbol for a name, or for a symbol of the same name."""
    if isinstance(arg, sp.Idx):
        arg = arg.label
    if isinstance(arg, sp.Indexed) and not free_in(arg.indices) <= symbols:
        arg = arg.base  # x[i], where the formula sums over i
    if not isinstance(arg, str | sp.Expr) or (isinstance(arg, sp.Expr) and arg.is_number):
        raise ModelError(f"An argument is a symbol or its name, not {arg!r}.")
    if arg in symbols or isinstance(arg, sp.Dummy) or not isinstance(arg, (str, sp.Symbol, *_ARRAYS)):
        return arg
    name = arg if isinstance(arg, str) else arg.name
    found = [symbol for symbol in symbols if symbol.name == name and not isinstance(symbol, sp.Dummy)]
    if len(found) > 1:
        raise ModelError(f"The formula has {len(found)} different symbols named {name}. Pass the one meant.")
    return found[0] if found else sp.Symbol(name)


@dataclass(frozen=True)
class Signature:
    """`inputs` are what the compiler takes: one for each of the user's arguments, then the `sizes`."""

    shape: tuple[Any, ...]  # the arguments as given, some perhaps grouped
    named: tuple[sp.Basic, ...]
    inputs: tuple[sp.Basic, ...]
    swaps: tuple[tuple[sp.Basic, sp.Basic], ...]
    tables: tuple[tuple[sp.Basic, Table], ...]
    sizes: tuple[Size, ...]
    unused: frozenset[int]

    @property
    def is_plain(self) -> bool:
        """Whether the user's values go to the compiler as they are."""
        return not self.tables and not any(map(is_group, self.shape))

    def rewrite(self, expr: sp.Basic) -> sp.Basic:
        """The formula in terms of the inputs."""
        return substitute(expr, dict(self.swaps))

    def bind(self, values: Sequence[Any]) -> list[Any]:
        """The user's values as the compiler's inputs."""
        bound = list(unpacked(self.shape, values))
        if not self.tables:
            return bound
        for slot in self.unused:  # it may be data that this formula happens not to need
            bound[slot] = 0.0
        for base, (slot, origins) in self.tables:
            if slot < len(bound):
                bound[slot] = read_table(base, bound[slot], len(origins))
        found: dict[sp.Basic, tuple[Any, DataTable]] = {}
        for symbol, slot, axis, excess in self.sizes:
            table = bound[slot]
            size = table.size(axis, by_row=isinstance(symbol, sp.IndexedBase)) + excess
            first, other = found.setdefault(symbol, (size, table))
            if not np.array_equal(first, size):
                raise DataError(f"{other.name} gives {symbol} = {first}, but {table.name} gives {size}.")
        return bound + [
            DataTable(str(symbol), size) if isinstance(symbol, sp.IndexedBase) else size
            for symbol, (size, _) in found.items()
        ]


def unpacked(shape: Sequence[Any], values: Any) -> Iterator[Any]:
    if not hasattr(values, "__len__") or len(values) != len(shape):
        given = len(values) if hasattr(values, "__len__") else 1
        raise TypeError(f"Expected {len(shape)} arguments {tuple(shape)}, but got {given}.")
    for arg, value in zip(shape, values, strict=True):
        yield from unpacked(arg, value) if is_group(arg) else [value]


def _swaps(named: Sequence[sp.Basic], exprs: Sequence[sp.Basic]) -> dict[sp.Basic, sp.Basic]:
    """A private symbol for each argument that is an expression. With sigma**2 given, sigma is its root."""
    swaps = {arg: sp.Dummy() for arg in named if not isinstance(arg, (sp.Symbol, *_ARRAYS))}
    left = free_in(substitute(expr, swaps) for expr in exprs) - set(named)
    for arg, stand_in in list(swaps.items()):
        if len(free(arg)) == 1 and free(arg) <= left and not arg.has(sp.Indexed):
            axis = Axis(arg)
            swaps[axis.symbol] = axis.chart.inverse().at(stand_in, NO_FACTS)
    return swaps


def _layout(inputs: list[sp.Basic], exprs: Sequence[sp.Basic]) -> tuple[dict[sp.Basic, Table], list[Size]]:
    """Where each array's indices start, and the sizes that the arrays give. Adds those to `inputs`."""
    reach: dict[sp.Basic, list[list[list[sp.Expr]]]] = defaultdict(list)
    for entry, limits in (use for expr in exprs for use in _entries(expr, {})):
        reach[entry.args[0]].append([_ends(index, limits) for index in entry.args[1:]])
    for matrix in (arg for arg in inputs if isinstance(arg, sp.MatrixSymbol)):
        reach[matrix] = [[[sp.S.Zero, size - 1] for size in matrix.shape]]
    tables: dict[sp.Basic, Table] = {}
    sizes: dict[tuple[sp.Basic, int, int], int] = {}
    given = set(inputs)
    for slot, base in enumerate(inputs):  # it grows, as ragged data give arrays of lengths
        if base not in reach:
            continue
        if len({len(use) for use in reach[base]}) > 1:
            raise ModelError(f"{base} is written with different numbers of indices.")
        axes = [[end for use in reach[base] for end in use[axis]] for axis in range(len(reach[base][0]))]
        tables[base] = Table(slot, tuple(0 if sp.S.Zero in ends else 1 for ends in axes))
        for axis, ends in enumerate(axes if base in given else ()):
            for offset, last in (end.as_coeff_Add() for end in ends):
                symbol = last.base if isinstance(last, sp.Indexed) and axis == 1 else last
                bounds = any(symbol in free(use[axis][1] - use[axis][0]) for use in reach[base])
                if isinstance(symbol, sp.Symbol | sp.IndexedBase) and symbol not in given and bounds:
                    excess = tables[base].origins[axis] - 1 - int(offset)
                    sizes[symbol, slot, axis] = min(excess, sizes.get((symbol, slot, axis), excess))
                    inputs += [symbol] * (symbol not in inputs)
    return tables, [Size(*key, excess) for key, excess in sizes.items()]


def signature(args: Any, exprs: Sequence[sp.Basic]) -> Signature:
    """Match `args`, one argument or several, to the formulas, and refuse a symbol that gets no value."""
    if isinstance(args, set | frozenset):
        raise ModelError("A set has no order. Give the arguments as a list.")
    shape = tuple(args) if is_group(args) or isinstance(args, Iterator | Mapping) else (args,)
    symbols = free_in(exprs)
    named = tuple(resolve(arg, symbols) for arg in flat(shape))
    if twice := {arg for arg in named if named.count(arg) > 1}:
        raise ModelError(f"{listing(twice)} is among the arguments twice.")
    swaps = _swaps(named, exprs)
    exprs = [substitute(expr, swaps) for expr in exprs]
    inputs, needed = [swaps.get(arg, arg) for arg in named], free_in(exprs)
    unused = frozenset(slot for slot, arg in enumerate(inputs) if arg not in needed)
    tables, sizes = _layout(inputs, exprs)
    if missing := needed - set(inputs):
        raise ModelError(f"The formula depends on {listing(missing)}. Add that to the arguments.")
    unused -= {slot for slot, _ in tables.values()}
    return Signature(
        shape, named, tuple(inputs), tuple(swaps.items()), tuple(tables.items()), tuple(sizes), unused
    )
