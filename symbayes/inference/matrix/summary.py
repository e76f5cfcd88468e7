"""What is kept of observed vectors and of a regression's rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symbayes.algebra.matrix.numbers import Columns, Gram, Numbers
from symbayes.algebra.matrix.products import multiply
from symbayes.errors import DataError
from symbayes.integration.matrix.laws import Statistics

Values = dict[sp.Basic, sp.Basic]


@dataclass(frozen=True, eq=False)
class MatrixSummary:
    """Observations known by matrices, which `observe` takes in place of the rows. They merge with `+`."""

    count: sp.Expr

    @property
    def values(self) -> Values:
        """The value of each symbol that the observations settle."""
        raise NotImplementedError

    def __add__(self, other: MatrixSummary) -> MatrixSummary:
        if not self._matches(other):
            raise DataError("These rows do not have the same columns as the earlier ones.")
        return replace(self._joined(other), count=self.count + other.count)

    def __radd__(self, other: object) -> MatrixSummary:
        return self if other == 0 else NotImplemented

    def _matches(self, other: MatrixSummary) -> bool:
        return type(other) is type(self) and self.values.keys() == other.values.keys()

    def _joined(self, other: MatrixSummary) -> MatrixSummary:
        raise DataError("The model is for n = 1 observation, and has it already.")

    def __repr__(self) -> str:
        return f"Summary of {self.count} rows"


@dataclass(frozen=True, eq=False, repr=False)
class Single(MatrixSummary):
    """One observation, as it is."""

    given: Values

    @property
    def values(self) -> Values:
        return self.given


@dataclass(frozen=True, eq=False, repr=False)
class Vectors(MatrixSummary):
    """The cross products of a column of ones and the vectors. `known` holds what each row must agree on."""

    symbols: Statistics
    gram: Gram
    log_factorials: sp.Expr
    known: Values

    @cached_property
    def values(self) -> Values:
        """Eliminating the column of ones leaves the mean in its row, and the centred cross products below."""
        upper, pivots = self.gram.factors
        rest, weights = (Numbers(each.array[1:, 1:], each.exact) for each in (upper, pivots))
        return self.known | {
            self.symbols.mean: Numbers(upper.array[:1, 1:].T, upper.exact),
            self.symbols.scatter: multiply(rest.transposed(), weights, rest),
            self.symbols.log_factorials: self.log_factorials,
        }

    def _matches(self, other: MatrixSummary) -> bool:
        return isinstance(other, Vectors) and (self.gram.names, self.known) == (other.gram.names, other.known)

    def _joined(self, other: MatrixSummary) -> MatrixSummary:
        assert isinstance(other, Vectors)
        return replace(
            self, gram=self.gram + other.gram, log_factorials=self.log_factorials + other.log_factorials
        )


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(MatrixSummary):
    """How often each outcome came up."""

    symbol: sp.MatrixSymbol
    counts: Numbers

    @property
    def values(self) -> Values:
        return {self.symbol: self.counts}

    def _joined(self, other: MatrixSummary) -> MatrixSummary:
        assert isinstance(other, Outcomes)
        return replace(self, counts=self.counts.combined(other.counts, np.add))


Batch = tuple[list[np.ndarray], np.ndarray | None]


@dataclass(frozen=True, eq=False, repr=False)
class Regressed(MatrixSummary):
    """A regression's matrices side by side, y last. `batches` has the rows and weights, if they are kept."""

    widths: tuple[tuple[sp.MatrixSymbol, int], ...]
    gram: Gram
    named: bool
    batches: tuple[Batch, ...] | None = None

    @cached_property
    def values(self) -> Values:
        found, start = {}, 0
        for symbol, width in self.widths:
            found[symbol] = Columns(self.gram, start, start := start + width)
        return found

    def _matches(self, other: MatrixSummary) -> bool:
        if not isinstance(other, Regressed) or self.widths != other.widths:
            return False
        return not (self.named and other.named) or self.gram.names == other.gram.names

    def _joined(self, other: MatrixSummary) -> MatrixSummary:
        assert isinstance(other, Regressed)
        kept = None if self.batches is None or other.batches is None else self.batches + other.batches
        first, second = (self, other) if self.named else (other, self)
        return replace(first, gram=first.gram + second.gram, batches=kept)
