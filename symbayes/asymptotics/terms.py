"""A sum over rows of one function of linear predictors, and its derivatives of any order, in float64."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import permutations

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.special import Exp
from symbayes.algebra.symbols import free
from symbayes.asymptotics.predictors import in_predictors
from symbayes.numeric.compiler import compile_expression, compile_float

Array = np.ndarray
Partials = dict[tuple[int, ...], sp.Expr]

_BLOCK = 1 << 13  # Rows at a time, so that the temporaries stay in cache.


class _Sigmoid(sp.Function):
    """1/(1 + exp(-z)), whose derivatives in this form neither overflow nor cancel."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * _Sigmoid(-self.args[0])


class _Softplus(sp.Function):
    """log(1 + exp(z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return _Sigmoid(self.args[0])


def _is_softplus(node: sp.Basic) -> bool:
    return isinstance(node, sp.log) and isinstance(node.args[0] - 1, sp.exp | Exp)


@lru_cache(maxsize=1_024)
def _partials(expr: sp.Expr, symbols: tuple[sp.Symbol, ...], order: int) -> Partials:
    """The derivatives of one order that are not 0, each once, by the places of their symbols."""
    if not order:
        return {(): expr.replace(_is_softplus, lambda node: _Softplus((node.args[0] - 1).args[0]))}
    slopes = {
        (*places, k): derivative(lower, symbol)
        for places, lower in _partials(expr, symbols, order - 1).items()
        for k, symbol in enumerate(symbols)
        if k >= max(places, default=0) and symbol in free(lower)
    }
    return {places: slope for places, slope in slopes.items() if slope != 0}


@lru_cache(maxsize=1_024)
def _compiled(
    expr: sp.Expr, symbols: tuple[sp.Symbol, ...], columns: tuple[sp.Symbol, ...], order: int, guarded: bool
) -> list[tuple[tuple[int, ...], list[int], Callable[..., Array]]]:
    """For each derivative: its places, which of the symbols and the columns it takes, and its function."""
    found, inputs = [], (*symbols, *columns)
    for places, partial in (_partials(expr, symbols, order) if order else {(): expr}).items():
        plain = partial.replace(_Sigmoid, lambda z: 1 / (1 + sp.exp(-z)))
        plain = plain.replace(_Softplus, lambda z: sp.log(1 + sp.exp(z)))
        slots = [k for k, symbol in enumerate(inputs) if symbol in free(plain)]
        function = (compile_expression if guarded else compile_float)([inputs[k] for k in slots], plain)
        found.append((places, slots, function))
    return found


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

    def _blocks(
        self, points: Array, length: int = _BLOCK
    ) -> Iterator[tuple[slice, list[Array], list[Array]]]:
        """Block by block: the rows, their designs, and the values of the predictors and the columns."""
        for start in range(0, len(self.weights), length):
            rows = slice(start, start + length)
            designs = [np.array([column[rows] for column in design]) for design in self.designs]
            inputs = [
                points[..., places] @ design for places, design in zip(self.places, designs, strict=True)
            ]
            if len(self.weights) == 1 and points.ndim == 1:
                inputs = [float(value[0]) for value in inputs]
            yield rows, designs, inputs + [column[rows] for column in self.columns.values()]

    def _functions(
        self, order: int, guarded: bool = False
    ) -> list[tuple[tuple[int, ...], list[int], Callable[..., Array]]]:
        # A total such as n*log(p) cancels far more than one row does, and costs little to guard.
        return _compiled(
            self.expr, self.symbols, tuple(self.columns), order, guarded or len(self.weights) == 1
        )

    def _row_values(self, points: Array, guarded: bool) -> Iterator[tuple[slice, Array]]:
        ((_, slots, function),) = self._functions(0, guarded)
        for rows, _, inputs in self._blocks(points, max(16, 16 * _BLOCK // max(16, len(points)))):
            values = function(*(inputs[k] for k in slots))
            yield rows, np.broadcast_to(values, (len(points), len(self.weights[rows])))

    def row_values(self, points: Array) -> Array:
        """For each point, the unweighted value of each row."""
        return np.hstack([values for _, values in self._row_values(points, guarded=False)])

    def values(self, points: Array, *, guarded: bool = False) -> Array:
        """The sum at each point."""
        parts = (values @ self.weights[rows] for rows, values in self._row_values(points, guarded))
        return reduce(np.add, parts)

    def add_derivatives(self, point: Array, tensors: Sequence[Array]) -> None:
        """Add to each tensor the derivatives of the order that is its number of dimensions."""
        functions = [(tensor, *each) for tensor in tensors for each in self._functions(tensor.ndim)]
        totals = [0.0] * len(functions)
        for rows, designs, inputs in self._blocks(point, _BLOCK >> 3 * (tensors[-1].ndim > 2)):
            for k, (_, places, slots, function) in enumerate(functions):
                weights = self.weights[rows] * function(*(inputs[slot] for slot in slots))
                totals[k] += _moment(weights, [designs[place] for place in places])
        for (tensor, places, _, _), total in zip(functions, totals, strict=True):
            arrangements = {
                tuple(places[k] for k in order): order for order in permutations(range(len(places)))
            }
            for arranged, order in arrangements.items():
                tensor[np.ix_(*(self.places[k] for k in arranged))] += np.transpose(total, order)

    def add_score_products(self, point: Array, total: Array) -> None:
        """Add the sum over the rows of each one's gradient times its transpose."""
        for rows, designs, inputs in self._blocks(point):
            scores = np.zeros((len(point), len(self.weights[rows])))
            for (place,), slots, function in self._functions(1):
                scores[self.places[place]] = designs[place] * function(*(inputs[k] for k in slots))
            total += _moment(self.weights[rows], [scores, scores])


def _moment(weights: Array, designs: list[Array]) -> Array:
    """The weighted sum over the rows of the outer product of their designs, by one matrix product."""
    if len(designs) < 2:
        return designs[0] @ weights if designs else weights.sum()
    half = len(designs) // 2
    left, right = (reduce(_row_products, part) for part in (designs[:half], designs[half:]))
    return ((left * weights) @ right.T).reshape([len(design) for design in designs])


def _row_products(first: Array, second: Array) -> Array:
    return (first[:, None] * second[None]).reshape(-1, first.shape[1])
