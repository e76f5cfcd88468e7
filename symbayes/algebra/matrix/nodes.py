"""Scalars made from matrices. They commute, so a log kernel that holds them is an ordinary sum."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra.facts import Condition, Facts
from symbayes.algebra.intervals import ANYTHING, NONNEGATIVE, POSITIVE, Range
from symbayes.algebra.matrix import products
from symbayes.algebra.matrix.entries import MAX_INVERTED, can_write, determinant, entries, entry, has_sizes
from symbayes.algebra.matrix.numbers import MAX_EXACT_SIZE, to_sympy
from symbayes.algebra.matrix.products import Matrix, Word, as_numbers, core, is_identity, is_zero, terms
from symbayes.algebra.special import LogGamma
from symbayes.algebra.symbols import free


def inert_log(expr: sp.Expr) -> sp.Expr:
    return -sp.oo if expr == 0 else sp.log(expr, evaluate=not free(expr))


class MatrixScalar(sp.Expr):
    """A real function of matrices, which is a number as soon as they are."""

    is_commutative = True
    is_number = False
    text: ClassVar[str]
    tex: ClassVar[str]

    def __new__(cls, *args: Any) -> sp.Expr:
        given = [sp.sympify(arg, strict=True) for arg in args]
        return cls.of(*(products.canonical(arg) if arg.is_Matrix else arg for arg in given))

    @classmethod
    def of(cls, *args: Any) -> sp.Expr:
        """The simplest form, for arguments in canonical form."""
        raise NotImplementedError

    @classmethod
    def _held(cls, *args: Any) -> sp.Expr:
        return sp.Basic.__new__(cls, *args)

    def written_out(self) -> sp.Expr:
        """The same in the entries of the matrices, whose sizes are numbers."""
        raise NotImplementedError

    def range_under(self, facts: Facts) -> Range:
        return ANYTHING

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr | None:
        if not has_sizes(self) or symbol.is_Matrix:
            return None
        return self.written_out().diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        return self.text.format(*(printer._print(arg) for arg in self.args))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = self.latex(printer)
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def latex(self, printer: Any) -> str:
        return self.tex.format(*(printer._print(arg) for arg in self.args))


def _bracketed(printer: Any, matrix: Matrix, kinds: Any = (sp.MatAdd, sp.MatMul)) -> str:
    text = printer._print(matrix)
    return rf"\left({text}\right)" if isinstance(matrix, kinds) else text


def _row_latex(printer: Any, column: Matrix) -> str:
    return rf"{{{_bracketed(printer, column)}}}^{{T}}"


class Dot(MatrixScalar):
    """a'b, for two columns."""

    text = "dot({0}, {1})"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        if any(map(is_zero, args)):
            return sp.S.Zero
        (left, a), (right, b) = map(core, args)
        if not (free(a) or free(b)):
            return left * right * entry(products.multiply(products.transpose(a), b), 0, 0)
        return left * right * cls._held(a, b)

    def written_out(self) -> sp.Expr:
        return (entries(self.args[0]).T * entries(self.args[1]))[0]

    def latex(self, printer: Any) -> str:
        return f"{_row_latex(printer, self.args[0])} {_bracketed(printer, self.args[1], sp.MatAdd)}"


class Quadratic(MatrixScalar):
    """u'Wu for a column u and a positive semidefinite W; u'u if there is no W."""

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        if any(map(is_zero, args)):
            return sp.S.Zero
        scalar, column = core(args[0])
        factor, weight = core(args[1]) if args[1:] else (sp.S.One, products.identity(column.rows))
        factor *= scalar**2
        if is_identity(weight) and (gram := products.table_of(column)):
            column = products.coefficients(column)
            if (known := as_numbers(column)) is not None:
                return factor * gram.squared_length(known)
            centred = cls.of(products.multiply(gram.factors[0], column), gram.factors[1])
            return factor * (opened(centred) if column.rows <= MAX_EXACT_SIZE else centred)
        if not free(column) and (is_identity(weight) or not free(weight)):
            return factor * Dot.of(column, products.multiply(weight, column))
        return factor * (cls._held(column) if is_identity(weight) else cls._held(column, weight))

    @property
    def weight(self) -> Matrix:
        return self.args[1] if self.args[1:] else products.identity(self.args[0].rows)

    def written_out(self) -> sp.Expr:
        u, weight = entries(self.args[0]), entries(self.weight)
        pairs = [(i, j) for i, j in weight.todok() if i <= j]
        return sp.Add(*(u[i] * u[j] * weight[i, j] * (1 if i == j else 2) for i, j in pairs))

    def range_under(self, facts: Facts) -> Range:
        return NONNEGATIVE

    def _sympystr(self, printer: Any) -> str:
        return f"quadratic({printer.stringify(self.args, ', ')})"

    def latex(self, printer: Any) -> str:
        column, *weight = self.args
        if not weight:
            return rf"\left\|{printer._print(column)}\right\|^{{2}}"
        middle = _bracketed(printer, weight[0], sp.MatAdd)
        return f"{_row_latex(printer, column)} {middle} {_bracketed(printer, column, sp.MatAdd)}"


class Trace(MatrixScalar):
    """tr(AB), for symmetric A and B."""

    text = "trace({0}, {1})"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        if any(map(is_zero, args)):
            return sp.S.Zero
        (left, a), (right, b) = map(core, args)
        if any(isinstance(x, sp.Inverse) and x.arg == y for x, y in ((a, b), (b, a))):
            return left * right * a.rows
        if (first := as_numbers(a)) is not None and (second := as_numbers(b)) is not None:
            total = first.combined(second, lambda x, y: np.sum(x * y.T, keepdims=True))
            return left * right * to_sympy(total.array.item())
        return left * right * cls._held(a, b)

    def written_out(self) -> sp.Expr:
        return (entries(self.args[0]) * entries(self.args[1])).trace()

    def range_under(self, facts: Facts) -> Range:
        return NONNEGATIVE if all(definiteness(arg, facts) is not None for arg in self.args) else ANYTHING

    def latex(self, printer: Any) -> str:
        inner = " ".join(_bracketed(printer, arg, sp.MatAdd) for arg in self.args)
        return rf"\operatorname{{tr}}\left({inner}\right)"


class LogDet(MatrixScalar):
    """log det A, for a positive definite A."""

    takes_determinant = True
    text = "logdet({0})"
    tex = r"\log\left|{0}\right|"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        scalar, matrix = core(args[0])
        outside = matrix.rows * inert_log(scalar)
        if is_identity(matrix):
            return outside
        if isinstance(matrix, sp.Inverse):
            return outside - cls.of(matrix.arg)
        if (known := as_numbers(matrix)) is not None:
            return outside + known.log_determinant()
        return outside + cls._held(matrix)

    def written_out(self) -> sp.Expr:
        return sp.Add(*map(inert_log, determinant(self.args[0])))


class LeastPivot(MatrixScalar):
    """Positive just where a matrix is symmetric and positive definite: the least pivot of its elimination."""

    takes_determinant = True
    text = "least_pivot({0})"
    tex = r"\operatorname{{least\ pivot}}\left({0}\right)"

    @classmethod
    def of(cls, *args: Matrix) -> sp.Expr:
        scalar, matrix = core(args[0])
        if is_identity(matrix):
            return scalar
        if (known := as_numbers(matrix)) is not None:
            return scalar * to_sympy(min(known.inversion.pivots, default=1)) if known.inversion else sp.S.Zero
        return scalar * cls._held(matrix)

    def written_out(self) -> sp.Expr:
        matrix = entries(self.args[0])
        minors = [sp.Mul(*determinant(matrix[:k, :k])) for k in range(1, matrix.rows + 1)]
        pivots = (minor / earlier for minor, earlier in zip(minors, [1, *minors], strict=False))
        return sp.Min(*pivots, evaluate=False)

    def range_under(self, facts: Facts) -> Range:
        (matrix,) = self.args
        if isinstance(matrix, sp.MatrixSymbol | sp.MatrixBase):
            return ANYTHING
        return {True: POSITIVE, False: NONNEGATIVE, None: ANYTHING}[_by_terms(matrix, facts)]


def definite(matrix: Matrix) -> list[Condition]:
    """The conditions for a matrix to be positive definite."""
    scalar, inner = core(matrix)
    if is_zero(inner):
        return [Condition(sp.S.Zero)] if inner.rows != 0 else []
    if isinstance(inner, sp.Inverse):
        return [Condition(scalar), *definite(inner.arg)]
    if isinstance(inner, sp.MatrixBase) and products.is_diagonal(inner):
        return [Condition(scalar), *map(Condition, inner.diagonal())]
    if isinstance(inner, sp.MatrixBase) and inner.rows <= MAX_INVERTED:
        minors = (sp.Mul(*determinant(inner[:k, :k])) for k in range(1, inner.rows + 1))
        return [Condition(scalar), *map(Condition, minors)]
    return [Condition(scalar), Condition(LeastPivot.of(inner))]


def unmet(condition: Condition) -> str:
    """Words for a condition on matrices that the data break."""
    for pivot in condition.gap.atoms(LeastPivot):
        return f"{pivot.args[0]} is not positive definite, since there are too few different observations"
    if condition.gap.has(Quadratic):
        return "the fit is exact, so nothing is left to estimate the variance from"
    return f"it would need {condition}"


def definiteness(matrix: Matrix, facts: Facts) -> bool | None:
    """True if the matrix is provably positive definite, False if only semidefinite; else None."""
    gaps = [condition.gap for condition in definite(matrix)]
    return True if all(map(facts.positive, gaps)) else False if all(map(facts.nonnegative, gaps)) else None


def _by_terms(matrix: Matrix, facts: Facts) -> bool | None:
    answers = []
    for scalar, word in terms(matrix):
        if not facts.nonnegative(scalar) or (answer := _of_word(word, facts)) is None:
            return None
        answers.append(answer and facts.positive(scalar))
    return any(answers)


def _of_word(word: Word, facts: Facts) -> bool | None:
    """A'WA is semidefinite if W is."""
    if len(word) == 1:
        known = as_numbers(word[0])
        if known is not None:
            return True if not known.names and known.inversion else False if known.names else None
        return definiteness(word[0], facts) if isinstance(word[0], _FACTUAL) else None
    if word and (products.transpose(word[0]) != word[-1] or _of_word(word[1:-1], facts) is None):
        return None
    return False


_FACTUAL = (sp.MatrixSymbol, sp.MatrixBase, sp.Inverse, sp.MatAdd, sp.Identity)


class LogMultiGamma(MatrixScalar):
    """The log multivariate gamma function of order d: d(d - 1)/4 log(pi) + sum of log Gamma(a - k/2)."""

    text = "logmultigamma({0}, {1})"
    tex = r"\log \Gamma_{{{1}}}\left({0}\right)"

    @classmethod
    def of(cls, *args: sp.Expr) -> sp.Expr:
        value, order = args
        if not order.is_Integer:
            return cls._held(value, order)
        gammas = (LogGamma(value - sp.Rational(k, 2)) for k in range(order))
        return sp.Add(order * (order - 1) / 4 * sp.log(sp.pi), *gammas)


def _is_short(node: sp.Basic) -> bool:
    """Past an inverse, every entry of a long vector appears in every term."""
    sizes = [size for symbol in node.atoms(sp.MatrixSymbol) for size in symbol.shape if size.is_Integer]
    return not node.has(sp.Inverse) or max(sizes, default=0) <= MAX_EXACT_SIZE


def opened(expr: sp.Basic, *, symbols: bool = True) -> sp.Basic:
    """The expression with its nodes written out; those with a `MatrixSymbol` only if `symbols`."""
    nodes = [
        node
        for node in expr.atoms(MatrixScalar)
        if not node.has(sp.MatrixSymbol) or (symbols and _is_short(node))
    ]
    ready = {node: node.written_out() for node in nodes if has_sizes(node) and can_write(node)}
    return opened(expr.xreplace(ready), symbols=symbols) if ready else expr


def holds_matrices(node: sp.Basic) -> bool:
    """Whether the node must be rebuilt by `rebuilt`."""
    return bool(node.is_Matrix) or isinstance(node, MatrixScalar | MatrixElement)


def rebuilt(node: sp.Basic, args: list[Any]) -> sp.Basic:
    """The node with other arguments, and with whatever is then known worked out."""
    if isinstance(node, MatrixScalar):
        return opened(node.of(*args), symbols=False)
    return entry(*args) if isinstance(node, MatrixElement) else products.rebuilt(node, args)
