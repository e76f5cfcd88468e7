"""Matrix products, quadratic forms and determinants, in plain text and in LaTeX."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.matrix import products
from symbayes.algebra.matrix.entrywise import Least, LogDot, LogGammas, Total
from symbayes.algebra.matrix.nodes import Dot, LeastPivot, Quadratic, Trace, opened
from symbayes.algebra.special import LogGamma
from symbayes.algebra.substitution import make_sum, substitute
from symbayes.algebra.symbols import free, fresh_name
from symbayes.printing.expressions import Arrangement, signed


def by_entries(expr: sp.Basic) -> sp.Basic:
    """Sums over a column's entries as ordinary sums, where the columns are plain enough to index."""
    if not expr.has(LogDot, LogGammas, Total):
        return expr
    expr = opened(expr, symbols=False)
    nodes = expr.atoms(LogDot, LogGammas, Total)
    index, sums = sp.Symbol(fresh_name("kjl", free(expr))), {}
    for node in nodes:
        entries = [_entry(column, index) for column in node.args]
        if None not in entries:
            first, last = entries[0], entries[-1]
            term = first if isinstance(node, Total) else LogGamma(first)
            term = first * sp.log(last) if isinstance(node, LogDot) else term
            sums[node] = make_sum(term, (index, 1, node.args[0].rows))
    return substitute(expr, sums)


def _entry(column: sp.MatrixExpr, index: sp.Symbol) -> sp.Expr | None:
    terms = []
    for scalar, (first, *others) in products.terms(column):
        if others or not isinstance(first, sp.MatrixSymbol | sp.OneMatrix):
            return None
        terms.append(scalar * (sp.IndexedBase(first.name)[index] if first.is_symbol else 1))
    return sp.Add(*terms)


class MatrixArrangement(Arrangement):
    """A subclass supplies `transposed`."""

    def transposed(self, text: str) -> str:
        raise NotImplementedError

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, Quadratic | Dot | Trace) and expr not in self.values:
            return self._scalar(expr)
        if isinstance(expr, LogDot | LogGammas | Total) and expr not in self.values:
            expr = by_entries(expr)
        if isinstance(expr, sp.Rel) and isinstance(expr.lhs, LeastPivot | Least) and expr.rhs == 0:
            kind = "definite" if isinstance(expr.lhs, LeastPivot) else "in every entry"
            sign = "positive" if expr.rel_op == ">" else "non-negative"
            return self._print(expr.lhs.args[0]) + self.words(f" {sign} {kind}")
        return super()._print(expr, **settings)

    def exponentiated(self, log_expr: sp.Expr) -> str:
        return super().exponentiated(by_entries(log_expr))

    def _scalar(self, node: Quadratic | Dot | Trace) -> str:
        if isinstance(node, Trace):
            return self.words("tr") + self.brackets(self.product([self._letter(arg) for arg in node.args]))
        first, *middle = node.args
        right = [*middle, first] if isinstance(node, Quadratic) else middle
        return self.product([self.transposed(self._letter(first, tight=True)), *map(self._letter, right)])

    def _letter(self, matrix: sp.MatrixExpr, *, tight: bool = False) -> str:
        text = self._print(matrix)
        loose = isinstance(matrix, sp.MatAdd) or text.startswith("-")
        compound = isinstance(matrix, sp.MatMul | sp.Inverse | sp.Transpose) or "^" in text
        return self.brackets(text) if loose or (tight and compound) else text

    def _print_MatMul(self, expr: sp.MatMul) -> str:
        word = [self._letter(arg) for arg in expr.args if arg.is_Matrix]
        scalar = sp.Mul(*(arg for arg in expr.args if not arg.is_Matrix))
        negative, factors = signed(scalar)
        front = [self.operand(sp.Mul(*factors), closed=True)] if factors else []
        return "-" * negative + self.product(front + word)

    def _print_MatAdd(self, expr: sp.MatAdd) -> str:
        return self._sum(
            sorted(expr.args, key=lambda term: (self._print(term).startswith("-"), not term.is_symbol))
        )

    def _print_Inverse(self, expr: sp.Inverse) -> str:
        return self.raised(self._letter(expr.arg, tight=True), sp.S.NegativeOne)

    def _print_Transpose(self, expr: sp.Transpose) -> str:
        return self.transposed(self._letter(expr.arg, tight=True))

    def _print_Identity(self, expr: sp.Identity) -> str:
        return "I"
