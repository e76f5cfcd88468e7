"""Checking that models describe the same observations, without which their evidences cannot be compared."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.substitution import Sequence, substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import free, stand_in
from symbayes.data.statistic import Statistic
from symbayes.errors import DataError, ModelError
from symbayes.inference.matrix.linear import linear_rows
from symbayes.inference.state import Observed, State
from symbayes.inference.structure import Sample
from symbayes.selection.rows import distinct_rows

_VALUE = stand_in("value")
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class _Seen:
    """What one model saw of one variable: numbers with their weights, only a summary of them, or symbols."""

    name: str
    measure: tuple[bool, sp.Expr]
    values: np.ndarray | None = None
    weights: np.ndarray | None = None
    summary: Observed | None = None
    symbolic: Any = None

    def total(self, power: int) -> float | None:
        """The sum of a power of the values, where it is known."""
        if self.summary is None:
            assert self.values is not None
            return math.fsum(self.values**power * (1 if self.weights is None else self.weights))
        if power == 0:
            return float(self.summary.count)
        try:
            return float(
                self.summary.value(Statistic("sum", sp.Symbol(self.name) ** power), self.name, ("", 1))
            )
        except DataError:
            return None


def _leaves(value: Any) -> list[sp.Basic]:
    value = value.values if isinstance(value, Sequence) else value
    return (
        [leaf for part in value for leaf in _leaves(part)]
        if isinstance(value, tuple | sp.MatrixBase)
        else [value]
    )


def _seen_of(state: State, place: int, sample: Sample, axis: Axis) -> _Seen:
    name, data = axis.key.name, state.observed and state.observed[place]
    measure = axis.support.discrete, substitute(axis.variable, {axis.symbol: _VALUE})
    if (rows := linear_rows(state)) is not None:
        values, weights = rows[1:]
    elif axis.key in state.values:
        values, weights = np.array(_leaves(state.values[axis.key]), dtype=object), None
    elif not data:
        sizes = [str(state.sized(last - first + 1)) for _, first, last in sample.limits]
        return _Seen(name, measure, symbolic=(name, sizes))
    elif data.matrices is not None:
        return _Seen(name, measure, symbolic=(data.count, list(data.matrices.values.values())))
    elif data.reported:
        return _Seen(name, measure, summary=data)
    else:
        values, weights = data.rows.column(name), data.rows.weights
    exact = (
        [*values, *(() if weights is None else weights)]
        if object in (values.dtype, getattr(weights, "dtype", None))
        else []
    )
    if any(isinstance(value, sp.Basic) and free(value) for value in exact):
        return _Seen(name, measure, symbolic=list(map(str, exact)))
    return _Seen(name, measure, values.astype(float), None if weights is None else weights.astype(float))


def _seen(state: State) -> Iterator[_Seen]:
    for place, sample in enumerate(state.valued.samples):
        if state.present[place]:
            yield from (_seen_of(state, place, sample, axis) for axis in sample.row.axes)


def _tally(parts: list[_Seen]) -> np.ndarray:
    values = np.concatenate([part.values for part in parts])
    weights = np.concatenate([np.ones_like(p.values) if p.weights is None else p.weights for p in parts])
    places, counts = distinct_rows([values], weights)
    return np.concatenate([values[places], counts])


def _agree(first: list[_Seen], second: list[_Seen]) -> bool:
    if not (first and second) or any(part.symbolic is not None for part in first + second):
        return [part.symbolic for part in first] == [part.symbolic for part in second]
    if all(part.summary is None for part in first + second):
        return np.array_equal(_tally(first), _tally(second))
    totals = [[[part.total(power) for part in parts] for parts in (first, second)] for power in range(3)]
    known = [[math.fsum(side) for side in pair] for pair in totals if None not in pair[0] + pair[1]]  # type: ignore[arg-type]
    return all(math.isclose(*pair, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE) for pair in known)


def _events(state: State) -> Counter[sp.Basic]:
    counts: Counter[sp.Basic] = Counter()
    for event in state.events:
        counts[substitute(event.holds, {event.law.axes[0].symbol: _VALUE}).canonical] += event.weight
    return counts


def _named(parts: list[_Seen], name: str) -> list[_Seen]:
    return [part for part in parts if part.name == name]


def require_same_data(states: Mapping[Any, State]) -> None:
    """The rows' order does not matter, nor how they are grouped by weights, nor the variables' names."""
    (name, state), *others = states.items()
    first = list(_seen(state))
    for other_name, other in others:
        second = list(_seen(other))
        names = {part.name for part in first}
        groups = [(first, second)]
        if names == {part.name for part in second}:
            groups = [(_named(first, own), _named(second, own)) for own in names]
        if not all(_agree(*group) for group in groups) or _events(state) != _events(other):
            raise DataError(
                f"The models {name} and {other_name} saw different data, so they cannot be compared. "
                "Observe the same values in both."
            )
        if any({part.measure for part in left} != {part.measure for part in right} for left, right in groups):
            raise ModelError(
                f"The models {name} and {other_name} measure the data differently, as a mass and a density "
                "do, or densities of y and of log(y). Write both likelihoods for the same quantity."
            )
