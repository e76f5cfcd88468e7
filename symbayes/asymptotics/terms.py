"""A sum over rows of one function of linear predictors, and its derivatives of any order, in float64."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.symbols import free
from symbayes.asymptotics.partials import Partials, partials
from symbayes.asymptotics.predictors import in_predictors
from symbayes.numeric.compiler import compile_float
from symbayes.numeric.opaque import Opaque

Array = np.ndarray

_BLOCK = 1 << 14  # Rows at a time, so that the temporaries stay in cache.
_SERIAL_PRODUCT = 1 << 17  # BLAS shares out a larger product among threads, which stall on a busy machine.


@dataclass(frozen=True, eq=False)
class Term:
    """The weighted sum over the rows of `expr`, in `symbols` that stand for predictors, and in `columns`.

    Predictor k is the parameters at `places[k]` times `designs[k]`, which has one array for each of them.
    """

    expr: sp.Expr
    symbols: tuple[sp.Symbol, ...]
    places: tuple[list[int], ...]
    designs: tuple[list[Array], ...]
    columns: dict[sp.Symbol, Array]
    weights: Array

    @staticmethod
    def of(
        row: sp.Expr,
        parameters: tuple[sp.Symbol, ...],
        columns: dict[sp.Symbol, Array] | None = None,
        weights: Array | None = None,
    ) -> Term:
        """The sum of `row` over the columns; with none, just `row`."""
        if not columns or weights is None:
            own = [k for k, symbol in enumerate(parameters) if symbol in free(row)]
            designs = tuple([np.ones(1)] for _ in own)
            return Term(
                row, tuple(parameters[k] for k in own), tuple([k] for k in own), designs, {}, np.ones(1)
            )

        def column(expr: sp.Expr) -> Array:
            if expr in columns:
                return columns[expr]
            names = [name for name in columns if name in free(expr)]
            values = compile_float(names, expr)(*(columns[name] for name in names))
            return np.broadcast_to(values, weights.shape)

        expr, predictors = in_predictors(row, parameters)
        return Term(
            expr,
            tuple(each.symbol for each in predictors),
            tuple([parameters.index(parameter) for parameter, _ in each.columns] for each in predictors),
            tuple([column(slope) for _, slope in each.columns] for each in predictors),
            {name: values for name, values in columns.items() if name in free(expr)},
            weights,
        )

    def thinned(self, most: int) -> Term:
        """A seeded sample of the rows, weighted to stand for them all."""
        if len(self.weights) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).integers(len(self.weights), size=most))
        return replace(
            self,
            designs=tuple([column[rows] for column in design] for design in self.designs),
            columns={name: column[rows] for name, column in self.columns.items()},
            weights=self.weights[rows] * (len(self.weights) / most),
        )

    def _partials(self, *, guarded: bool = False) -> Partials:
        return partials(self.expr, self.symbols, tuple(self.columns), guarded)

    def _blocks(
        self, functions: Partials, points: Array, length: int = _BLOCK
    ) -> Iterator[tuple[slice, list[Array], list[Array]]]:
        """Block by block: the rows, their designs, and the inputs of the functions."""
        for start in range(0, len(self.weights), length):
            rows = slice(start, start + length)
            designs = [np.array([column[rows] for column in design]) for design in self.designs]
            inputs = [points[..., at] @ design for at, design in zip(self.places, designs, strict=True)]
            if len(self.weights) == 1 and points.ndim == 1:
                inputs = [float(value[0]) for value in inputs]
            yield rows, designs, functions.extended(inputs + [each[rows] for each in self.columns.values()])

    def _row_values(self, points: Array, guarded: bool) -> Iterator[tuple[slice, Array]]:
        functions = self._partials(guarded=guarded)
        (value,) = functions.of_order(0)
        for rows, _, inputs in self._blocks(functions, points, max(1, _BLOCK // len(points))):
            yield rows, np.broadcast_to(value(inputs), (len(points), len(self.weights[rows])))

    def row_values(self, points: Array) -> Array:
        """For each point, the unweighted value of each row."""
        return np.hstack([values for _, values in self._row_values(points, guarded=False)])

    def values(self, points: Array, *, guarded: bool = False) -> Array:
        """The sum at each point."""
        parts = (values @ self.weights[rows] for rows, values in self._row_values(points, guarded))
        return reduce(np.add, parts)

    def add_derivatives(self, point: Array, tensors: Sequence[Array]) -> None:
        """Add to each tensor the derivatives of the order that is its number of dimensions."""
        # The slope of a total such as n*log(p) cancels far more than one row's, and costs little to guard.
        functions = self._partials(guarded=len(self.weights) == 1 and not self.expr.atoms(Opaque))
        wanted = [(tensor, each) for tensor in tensors for each in functions.of_order(tensor.ndim)]
        totals: list[Any] = [0.0] * len(wanted)
        for rows, designs, inputs in self._blocks(
            functions, point, _BLOCK if tensors[-1].ndim < 3 else 1_024
        ):
            for k, (_, partial) in enumerate(wanted):
                totals[k] += _moment(
                    self.weights[rows] * partial(inputs), [designs[j] for j in partial.places]
                )
        for (tensor, (places, _, _)), total in zip(wanted, totals, strict=True):
            arrangements = {
                tuple(places[k] for k in order): order for order in permutations(range(len(places)))
            }
            for arranged, order in arrangements.items():
                tensor[np.ix_(*(self.places[k] for k in arranged))] += np.transpose(total, order)

    def add_score_products(self, point: Array, total: Array) -> None:
        """Add the sum over the rows of each one's gradient times its transpose."""
        functions = self._partials()
        for rows, designs, inputs in self._blocks(functions, point):
            scores = np.zeros((len(point), len(self.weights[rows])))
            for partial in functions.of_order(1):
                scores[self.places[partial.places[0]]] = designs[partial.places[0]] * partial(inputs)
            total += _moment(self.weights[rows], [scores, scores])


def _moment(weights: Array, designs: list[Array]) -> Array:
    """The weighted sum over the rows of the outer product of their designs."""
    if len(designs) < 2:
        return designs[0] @ weights if designs else weights.sum()
    half = len(designs) // 2
    left, right = (reduce(_row_products, part) for part in (designs[:half], designs[half:]))
    left, step = left * weights, max(256, _SERIAL_PRODUCT // (len(left) * len(right)))
    parts = (left[:, k : k + step] @ right[:, k : k + step].T for k in range(0, len(weights), step))
    return reduce(np.add, parts).reshape([len(design) for design in designs])


def _row_products(first: Array, second: Array) -> Array:
    return (first[:, None] * second[None]).reshape(-1, first.shape[1])
