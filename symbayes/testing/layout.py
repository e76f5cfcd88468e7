"""How long the arrays among a formula's arguments may be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from random import Random

import sympy as sp

from symbayes.algebra.symbols import free, free_in
from symbayes.numeric.signature import Signature
from symbayes.testing.domains import Point, name_of


class Layout:
    """An array that gives a size such as `n` may have any length. The rest must fit the formula's limits."""

    def __init__(self, arguments: Signature, exprs: Sequence[sp.Basic]) -> None:
        self._arguments, self._tables = arguments, dict(arguments.tables)
        self._sizes = {(size.slot, size.axis): size.symbol for size in arguments.sizes}
        ends = {
            limit[2] for expr in exprs for node in expr.atoms(sp.Sum, sp.Product) for limit in node.limits
        }
        indices = {index for expr in exprs for entry in expr.atoms(sp.Indexed) for index in entry.indices}
        self._last_literal = max((int(index) for index in ends | indices if index.is_Integer), default=None)
        self._lengths = [str(arg) for arg in free_in(ends) & set(arguments.named) - set(self._tables)]

    def draw(self, random: Random, longest: int) -> tuple[dict[str, tuple[int, ...]], Point]:
        """The shape of each input, and the values of the inputs that state a length."""
        lengths: dict[sp.Basic | None, int] = defaultdict(lambda: random.randint(min(2, longest), longest))

        def length(slot: int, axis: int, origin: int) -> int:
            size = self._sizes.get((slot, axis))
            if size is None and self._last_literal is not None and not self._lengths:
                return self._last_literal + 1 - origin
            return lengths[size]

        shapes = {}
        for slot, arg in enumerate(self._arguments.named):
            if isinstance(arg, sp.MatrixSymbol):
                shapes[str(arg)] = tuple(
                    int(size) if size.is_Integer else lengths[size] for size in arg.shape
                )
            elif arg in self._tables:
                shapes[str(arg)] = tuple(length(slot, *each) for each in enumerate(self._tables[arg].origins))
            else:
                own = arg.has(sp.Indexed) or len(free(arg)) != 1  # unlike sigma**2, which is drawn as sigma
                shapes[str(arg) if own else name_of(*free(arg))] = ()
        return shapes, dict.fromkeys(self._lengths if self._tables else (), lengths[None])
