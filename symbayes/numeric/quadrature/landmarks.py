"""Reading off an integrand where it may jump, bend, peak or blow up."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import sympy as sp

from symbayes.algebra.calculus import derivative
from symbayes.algebra.forms import linear_in
from symbayes.algebra.special import LogIndicator, LogSumExp
from symbayes.numeric.compiler import compile_float
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.quadrature.logs import log_and_sign
from symbayes.numeric.quadrature.problem import Array
from symbayes.numeric.roots import crossing
from symbayes.numeric.rows import RowSum

MOST_ORIGINS = 6
MOST_CROSSINGS = 64
MOST_ROW_BENDS = 5000  # With more rows than this, a bend at each is left to the halving.


def _switches(node: sp.Basic) -> Iterator[sp.Expr]:
    """The expressions at whose zeros the node jumps."""
    if isinstance(node, LogIndicator | sp.Heaviside | sp.sign):
        yield node.args[0]
    elif isinstance(node, sp.core.relational.Relational | sp.KroneckerDelta):
        yield node.args[0] - node.args[1]


def _bends(node: sp.Basic) -> Iterator[sp.Expr]:
    if isinstance(node, sp.Abs):
        yield node.args[0]
    elif isinstance(node, sp.Max | sp.Min):
        yield from (first - second for first, second in combinations(node.args, 2))


def _factors(expr: sp.Expr) -> Iterator[sp.Expr]:
    if expr.is_Mul:
        for factor in expr.args:
            yield from _factors(factor)
    elif expr.is_Pow or isinstance(expr, sp.Abs):
        yield from _factors(expr.args[0])
    else:
        yield expr


def _poles(node: sp.Basic) -> Iterator[sp.Expr]:
    """The expressions at whose zeros the exponential of the node may be infinite."""
    if isinstance(node, sp.log) or (node.is_Pow and not (node.exp.is_Integer and node.exp > 0)):
        yield from _factors(node.args[0])


def _components(node: sp.Basic) -> Iterator[sp.Expr]:
    """The logs of the terms of a mixture, any of which may be a spike that the others hide."""
    if isinstance(node, LogSumExp):
        yield from node.args
    elif isinstance(node, sp.log | sp.Abs) and node.args[0].is_Add:
        yield from (log_and_sign(term)[0] for term in node.args[0].args)


def _zero(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    line = linear_in(expr, variable)
    return -line[1] / line[0] if line and line[0] != 0 else None


class Landmarks:
    """`origins` are exact places of jumps and singularities; `marks` gives the other notable places."""

    def __init__(self, integrand: sp.Expr, variable: sp.Symbol, inputs: Sequence[sp.Symbol]) -> None:
        self._variable, self._inputs = variable, tuple(inputs)
        known = {variable, *inputs}
        nodes = list(dict.fromkeys(sp.preorder_traversal(integrand)))

        def usable(parts: Iterator[sp.Expr]) -> list[sp.Expr]:
            return [p for p in dict.fromkeys(parts) if variable in p.free_symbols and p.free_symbols <= known]

        def zeros(parts: list[sp.Expr]) -> list[sp.Expr]:
            return list(dict.fromkeys(zero for part in parts if (zero := _zero(part, variable)) is not None))

        switches = usable(factor for node in nodes for gap in _switches(node) for factor in _factors(gap))
        bends = usable(gap for node in nodes for gap in _bends(node))
        sharp = zeros(switches + usable(base for node in nodes for base in _poles(node)))
        self.origins = [zero for zero in sharp if zero != 0][:MOST_ORIGINS]
        self._jumps = [zero for zero in sharp if zero != 0][MOST_ORIGINS:]
        self._centres = zeros(bends + usable(node for node in nodes if node.is_Add))
        self._curves = [
            gap for gap in switches + bends if not linear_in(gap, variable) and not gap.atoms(Opaque)
        ]
        terms = usable(term for node in nodes for term in _components(node))
        slopes = usable(derivative(term, variable) for term in terms if not term.atoms(Opaque))
        self._centres += zeros(slopes)
        # A single product, such as a/v or exp(v), keeps its sign.
        self._slopes = [slope for slope in slopes if slope.has(sp.Add) and not linear_in(slope, variable)]
        self._sums = [
            (node, Landmarks(node.summand, variable, (*node.bound_symbols, *inputs)))
            for node in nodes
            if isinstance(node, RowSum)
        ]
        self._sharp, self._bends = sharp, zeros(bends)
        self._squares = zeros(usable(node.base for node in nodes if node.is_Pow))

    def marks(self, columns: Sequence[Array], lower: Array, upper: Array) -> Array:
        """A row of points for each integral: bends, the centres of terms, and both sides of each jump."""
        count = len(lower)
        centres, jumps = (self._values(places, columns, count) for places in (self._centres, self._jumps))
        jumps = np.hstack(
            [jumps, *(self._crossings(gap, columns, centres, lower, upper) for gap in self._curves)]
        )
        summits = [self._crossings(slope, columns, centres, lower, upper) for slope in self._slopes]
        centres = np.hstack([centres, *summits])
        for node, row in self._sums:
            jumps = np.hstack([jumps, *row._by_row(row._sharp, node, columns, count, MOST_ROW_BENDS)])
            centres = np.hstack([centres, *row._by_row(row._bends, node, columns, count, MOST_ROW_BENDS)])
        margin = 8 * np.spacing(np.abs(jumps))
        return np.hstack([centres, jumps - margin, jumps + margin])

    def hints(self, columns: Sequence[Array], count: int, most: int) -> Array:
        """Where single rows of data would put a peak."""
        found = (
            part for node, row in self._sums for part in row._by_row(row._squares, node, columns, count, most)
        )
        return np.hstack([np.empty((count, 0)), *found])

    def _values(self, places: list[sp.Expr], columns: Sequence[Array], count: int) -> Array:
        values = [compile_float(self._inputs, place)(*columns) + np.zeros(count) for place in places]
        return np.reshape(values, (len(places), count)).T

    def _by_row(
        self, places: list[sp.Expr], node: RowSum, columns: Sequence[Array], count: int, most: int
    ) -> Iterator[Array]:
        """Each place for every row of the data, or for evenly spaced ranks if there are too many."""
        size = node.rows.size
        ranks = np.linspace(0, size - 1, min(size, most)).round().astype(int)
        for place in places:
            values = compile_float(self._inputs, place)(
                *node.rows.floats, *(column[:, None] for column in columns)
            )
            yield np.sort(np.broadcast_to(values, (count, size)), axis=1)[:, ranks]

    def _crossings(
        self, gap: sp.Expr, columns: Sequence[Array], centres: Array, lower: Array, upper: Array
    ) -> Array:
        """Where a curve changes sign, as far as a fine grid shows."""
        function = compile_float((self._variable, *self._inputs), gap)
        ladder = np.broadcast_to(10.0 ** np.arange(-15, 15, 1 / 16), (len(lower), 480))
        even = lower[:, None] + (upper - lower)[:, None] * np.linspace(0, 1, 257)
        grid = np.hstack([ladder, -ladder, even, centres])
        inside = np.isfinite(grid) & (grid >= lower[:, None]) & (grid <= upper[:, None])
        grid = np.sort(np.where(inside, grid, np.nan), axis=1)
        heights = function(grid, *(column[:, None] for column in columns))
        changes = ((heights[:, 1:] > 0) != (heights[:, :-1] > 0)) & ~np.isnan(
            heights[:, 1:] + heights[:, :-1]
        )
        place = np.cumsum(changes, axis=1) - 1
        row, cell = np.nonzero(changes & (place < MOST_CROSSINGS))
        direction = np.where(heights[row, cell] > 0, -1, 1)
        found = np.full((len(lower), min(place.max() + 1, MOST_CROSSINGS)), np.nan)
        found[row, place[row, cell]] = crossing(
            lambda x, which: direction[which] * function(x, *(column[row[which]] for column in columns)),
            grid[row, cell],
            grid[row, cell + 1],
        )
        return found
