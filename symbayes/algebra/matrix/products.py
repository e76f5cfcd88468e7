"""The canonical form of a matrix expression: a scalar times a word, whose letters may be sums.

Sums are never multiplied out, so a residual such as y - X*beta stays whole. Known numbers fold as they meet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import gcd
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from symbayes.algebra.forms import product, reduced, tidy
from symbayes.algebra.matrix.numbers import Columns, Gram, Numbers, decimals, to_number
from symbayes.algebra.symbols import free
from symbayes.errors import ModelError

Matrix: TypeAlias = sp.MatrixExpr
Word = tuple[Matrix, ...]


class Unit(sp.MatrixExpr):
    """The column of a given length that is 1 at `index`, counted from 0, and 0 elsewhere."""

    def __new__(cls, index: Any, length: Any) -> Unit:
        return sp.Basic.__new__(cls, sp.S(index), sp.S(length))

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        return self.args[1], sp.S.One

    def _entry(self, i: Any, j: Any, **_: Any) -> sp.Expr:
        return sp.KroneckerDelta(self.args[0], i)

    def _sympystr(self, printer: Any) -> str:
        return f"unit({printer._print(self.args[0])})"

    def _latex(self, printer: Any) -> str:
        return f"e_{{{printer._print(self.args[0])}}}"


def identity(size: Any) -> Matrix:
    """SymPy's own constructors refuse a size such as 3.5, which is what weighted rows may count for."""
    return sp.Basic.__new__(sp.Identity, sp.S(size))


def zeros(rows: Any, columns: Any) -> Matrix:
    return sp.Basic.__new__(sp.ZeroMatrix, sp.S(rows), sp.S(columns))


def is_zero(matrix: Matrix) -> bool:
    return isinstance(matrix, sp.ZeroMatrix)


def is_identity(matrix: Matrix) -> bool:
    return isinstance(matrix, sp.Identity)


def split(matrix: Matrix) -> tuple[sp.Expr, Word]:
    """The scalar and the word."""
    if not isinstance(matrix, sp.MatMul):
        return sp.S.One, (matrix,)
    word = tuple(arg for arg in matrix.args if arg.is_Matrix)
    return sp.Mul(*matrix.args[: -len(word)]), word


def core(matrix: Matrix) -> tuple[sp.Expr, Matrix]:
    """The scalar, and the matrix that it multiplies."""
    scalar, word = split(matrix)
    return scalar, _joined(sp.S.One, word)


def terms(matrix: Matrix) -> list[tuple[sp.Expr, Word]]:
    scalar, word = split(matrix)
    if len(word) == 1 and isinstance(word[0], sp.MatAdd):
        return [(product(scalar, inner), part) for inner, part in map(split, word[0].args)]
    return [] if is_zero(matrix) else [(scalar, word)]


def _joined(scalar: sp.Expr, word: Word) -> Matrix:
    if scalar == 0:
        return zeros(word[0].rows, word[-1].cols)
    if scalar != 1 and not free(scalar) and isinstance(word[-1], Numbers):
        scalar, word = sp.S.One, (*word[:-1], word[-1].scaled(scalar))
    factors = (*sp.Mul.make_args(scalar), *word) if scalar != 1 else word
    return factors[0] if len(factors) == 1 else sp.Basic.__new__(sp.MatMul, *factors)


def as_numbers(matrix: Matrix) -> Numbers | None:
    """The matrix as `Numbers`, if it is known in full."""
    if isinstance(matrix, Numbers):
        return matrix
    scalar, word = split(matrix)
    (leaf, *others) = word
    if others or free(matrix):
        return None
    if not isinstance(leaf, Numbers):
        if not isinstance(leaf, sp.Identity | sp.ZeroMatrix | sp.OneMatrix | Unit):
            return None
        array = np.full(tuple(map(int, leaf.shape)), int(isinstance(leaf, sp.OneMatrix)), dtype=object)
        if is_identity(leaf):
            np.fill_diagonal(array, 1)
        elif isinstance(leaf, Unit):
            array[int(leaf.args[0]), 0] = 1
        leaf = Numbers(array, True)
    return leaf if scalar == 1 else leaf.scaled(scalar)


def _is_written(leaf: Matrix) -> bool:
    return isinstance(leaf, sp.MatrixBase) or as_numbers(leaf) is not None


def _written(leaf: Matrix) -> sp.ImmutableMatrix:
    return leaf if (numbers := as_numbers(leaf)) is None else numbers.explicit


def explicit(matrix: sp.MatrixBase) -> Matrix:
    """The canonical form of a matrix that is written out."""
    entries = list(matrix)
    if not any(map(free, entries)):
        values = np.array([to_number(entry) for entry in entries], dtype=object).reshape(matrix.shape)
        exact = all(entry.is_Rational for entry in entries)
        return Numbers(values if exact else decimals(values), exact)
    if matrix.rows == matrix.cols > 1:
        shared = _content([entry for entry in entries if entry != 0])
        if free(shared):
            rest = sp.ImmutableMatrix(*matrix.shape, [product(entry, 1 / shared) for entry in entries])
            return scale(shared, sp.Identity(rest.rows) if rest == sp.eye(rest.rows) else explicit(rest))
    return sp.ImmutableMatrix(matrix)


def _number_and_rest(scalar: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """SymPy multiplies a number into a sum, so -a/2 - b/2 counts as -1/2 and a + b."""
    if not scalar.is_Add:
        return scalar.as_coeff_Mul()
    number, rest = scalar.primitive()
    return (-number, -rest) if all(term.could_extract_minus_sign() for term in rest.args) else (number, rest)


def _content(scalars: list[sp.Expr]) -> sp.Expr:
    """The factor that every one of the scalars has."""
    numbers, rests = zip(*map(_number_and_rest, scalars), strict=True)
    shared = [sp.S.NegativeOne] * all(number < 0 for number in numbers)
    if all(number.is_Rational for number in numbers):
        shared.append(sp.Rational(gcd(*(each.p for each in numbers)), gcd(*(each.q for each in numbers))))
    tables = [rest.as_powers_dict() for rest in rests]
    for base in tables[0]:
        powers = [table.get(base, sp.S.Zero) for table in tables]
        if all(sp.S(power).is_Rational and power * powers[0] > 0 for power in powers):
            shared.append(base ** min(powers, key=abs))
    return sp.Mul(*shared)


def scale(scalar: Any, matrix: Matrix) -> Matrix:
    own, word = split(matrix)
    return matrix if is_zero(matrix) else _joined(tidy(product(sp.S(scalar), own)), word)


def add(*matrices: Matrix) -> Matrix:
    groups: dict[Word, list[sp.Expr]] = defaultdict(list)
    for scalar, word in (term for matrix in matrices for term in terms(matrix)):
        groups[word].append(scalar)
    totals = {word: reduced(sp.Add(*group)) if group[1:] else group[0] for word, group in groups.items()}
    totals = {word: scalar for word, scalar in totals.items() if scalar != 0}
    if not totals:
        return zeros(*matrices[0].shape)
    shared = _content(list(totals.values()))
    parts = _folded([(tidy(product(scalar, 1 / shared)), word) for word, scalar in totals.items()])
    return scale(shared, parts[0] if len(parts) == 1 else sp.Basic.__new__(sp.MatAdd, *parts))


def subtract(first: Matrix, second: Matrix) -> Matrix:
    return add(first, scale(-1, second))


def _folded(parts: list[tuple[sp.Expr, Word]]) -> list[Matrix]:
    """The terms, with those that are written out added up."""
    leaves = [word[0] for _, word in parts if len(word) == 1]
    if any(isinstance(leaf, sp.MatrixBase) for leaf in leaves):
        written = {word for _, word in parts if len(word) == 1 and _is_written(word[0])}
        known = [scalar * _written(word[0]) for scalar, word in parts if word in written]
        total = explicit(sum(known[1:], known[0]).applyfunc(tidy))
        return [total, *(_joined(*part) for part in parts if part[1] not in written)]
    fold = any(_is_written(leaf) and not is_identity(leaf) for leaf in leaves)
    others = []
    sums: dict[sp.Expr, Numbers] = {}
    for scalar, word in parts:
        if not fold or len(word) > 1 or (numbers := as_numbers(word[0])) is None:
            others.append(_joined(scalar, word))
            continue
        number, symbolic = scalar.as_coeff_Mul() if free(scalar) else (scalar, sp.S.One)
        numbers = numbers if number == 1 else numbers.scaled(number)
        sums[symbolic] = sums[symbolic].combined(numbers, np.add) if symbolic in sums else numbers
    known = [
        _joined(scalar, (numbers,)) for scalar, numbers in sums.items() if numbers.array.any() or not others
    ]
    return [*known, *others]


def multiply(*matrices: Matrix) -> Matrix:
    if any(map(is_zero, matrices)):
        return zeros(matrices[0].rows, matrices[-1].cols)
    scalars = []
    word: list[Matrix] = []
    waiting = list(matrices)
    while waiting:
        scalar, (letter, *rest) = split(waiting.pop(0))
        scalars.append(scalar)
        waiting[:0] = rest
        if is_identity(letter):
            continue
        if word and (met := _met(word[-1], letter)) is not None:
            word.pop()
            waiting[:0] = met
        else:
            word = _cancelled([*word, letter])
    return _joined(tidy(product(*scalars)), tuple(word) or (identity(matrices[0].rows),))


def _met(left: Matrix, right: Matrix) -> list[Matrix] | None:
    """Factors with the same product as two neighbours, if there are simpler ones."""
    if isinstance(left, sp.Transpose) and (gram := table_of(left.arg)) and table_of(right):
        if isinstance(left.arg, Columns):
            whole = isinstance(right, Columns)
            block = gram.block(left.arg.place, right.place if whole else slice(None))
            return [block] if whole else [block, coefficients(right)]
        return [transpose(coefficients(left.arg)), gram.products, coefficients(right)]
    if isinstance(left, Numbers) and isinstance(right, Numbers):
        return [left.combined(right, np.dot)]
    if isinstance(left, sp.MatrixBase) and left.cols == 1 < left.rows and right == left.T:
        return None  # an outer product is known to be semidefinite and of rank 1
    pair = left, right
    if any(isinstance(each, Numbers | sp.MatrixBase) for each in pair) and all(map(_is_written, pair)):
        return [explicit((_written(left) * _written(right)).applyfunc(tidy))]
    return _into_sum(left, terms(right)) if isinstance(right, sp.MatAdd) else None


def _into_sum(left: Matrix, parts: list[tuple[sp.Expr, Word]]) -> list[Matrix] | None:
    """A factor goes inside the brackets only if it folds into every term, or cancels in each."""
    undone = split(left.arg)[1] if isinstance(left, sp.Inverse) else (_inverse_of(left),)
    folds = isinstance(left, Numbers) and all(isinstance(word[0], Numbers) for _, word in parts)
    if folds or all(word[: len(undone)] == undone for _, word in parts):
        return [add(*(scale(scalar, multiply(left, *word)) for scalar, word in parts))]
    return None


def _inverse_of(letter: Matrix) -> Matrix:
    return sp.Basic.__new__(sp.Inverse, letter, sp.S.NegativeOne)


def _cancelled(word: list[Matrix]) -> list[Matrix]:
    """The word, less a matrix and its inverse that end it."""
    for place, letter in enumerate(word):
        if isinstance(letter, sp.Inverse):
            undone = list(split(letter.arg)[1])
            if word[place + 1 :] == undone:
                return word[:place]
            if place == len(word) - 1 and word[-1 - len(undone) : -1] == undone:
                return word[: -1 - len(undone)]
    return word


def table_of(matrix: Matrix) -> Gram | None:
    """The table whose columns every term combines."""
    firsts = [word[0] for _, word in terms(matrix)]
    tables = [
        first.gram
        if isinstance(first, Columns)
        else table_of(first)
        if isinstance(first, sp.MatAdd)
        else None
        for first in firsts
    ]
    return tables[0] if tables and all(tables) else None


def coefficients(matrix: Matrix) -> Matrix:
    """C, where the matrix is Z C for the table Z that `table_of` gives."""
    if isinstance(matrix, Columns):
        return matrix.selection
    return add(*(scale(scalar, _placed(word)) for scalar, word in terms(matrix)))


def _placed(word: Word) -> Matrix:
    first, *rest = word
    if isinstance(first, Columns) and len(rest) == 1 and isinstance(known := rest[0], Numbers):
        array = np.zeros((len(first.gram.names), known.array.shape[1]), dtype=object)
        array[first.place] = known.array
        return Numbers(array if known.exact else decimals(array), known.exact)
    return multiply(coefficients(first), *rest)


def transpose(matrix: Matrix) -> Matrix:
    scalar, word = split(matrix)
    return _joined(scalar, tuple(map(_transposed, reversed(word))))


def _transposed(letter: Matrix) -> Matrix:
    if isinstance(letter, sp.Transpose):
        return letter.arg
    if isinstance(letter, Numbers):
        return letter.transposed()
    if isinstance(letter, sp.MatrixBase | sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
        return letter.T
    return sp.Basic.__new__(sp.Transpose, letter)


def inverse(matrix: Matrix) -> Matrix:
    scalar, inner = core(matrix)
    if is_zero(inner):
        raise ModelError("A matrix of zeros has no inverse.")
    if isinstance(inner, sp.Inverse):
        inner = inner.arg
    elif isinstance(inner, Numbers):
        inner = inner.inverted()
    elif isinstance(inner, sp.MatrixBase) and is_diagonal(inner):
        inner = explicit(sp.diag(*(1 / entry for entry in inner.diagonal())))
    elif not is_identity(inner):
        inner = _inverse_of(inner)
    return scale(1 / scalar, inner)


def is_diagonal(matrix: sp.MatrixBase) -> bool:
    return all(i == j for i, j in matrix.todok())


def outer(column: Matrix) -> Matrix:
    return multiply(column, transpose(column))


def column_of(entries: Iterable[sp.Expr]) -> Matrix:
    return explicit(sp.ImmutableMatrix(list(entries)))


def rebuilt(node: Matrix, args: list[Any]) -> Matrix:
    """A node of the same kind with other arguments, which are in canonical form."""
    if isinstance(node, sp.MatrixBase):
        return explicit(node.func(*args))
    if isinstance(node, sp.MatAdd):
        return add(*args)
    if isinstance(node, sp.MatMul):
        scalars = [arg for arg in args if not arg.is_Matrix]
        return scale(sp.Mul(*scalars), multiply(*(arg for arg in args if arg.is_Matrix)))
    if isinstance(node, sp.Transpose):
        return transpose(args[0])
    if isinstance(node, sp.MatPow) and args[1].is_Integer and 0 < abs(args[1]) <= 16:
        return multiply(*[args[0] if args[1] > 0 else inverse(args[0])] * abs(int(args[1])))
    if isinstance(node, sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix | sp.OneMatrix | Unit):
        leaf = sp.Basic.__new__(type(node), *args)
        return as_numbers(leaf) if isinstance(leaf, Unit | sp.OneMatrix) and not free(leaf) else leaf
    other = node.func(*args)
    if all(sp.S(size).is_Integer for size in other.shape):
        return explicit(other.as_explicit())
    if isinstance(node, sp.DiagMatrix):
        return other
    raise ModelError(f"{node} is not built from sums, products, transposes and inverses of matrices.")


def canonical(matrix: Matrix) -> Matrix:
    return _canonical(matrix) if matrix.args else matrix


@lru_cache(maxsize=1_024)
def _canonical(matrix: Matrix) -> Matrix:
    return rebuilt(matrix, [canonical(arg) if arg.is_Matrix else arg for arg in matrix.args])
