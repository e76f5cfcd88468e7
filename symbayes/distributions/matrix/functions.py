"""`lambdify` and `source`, for formulas and densities that hold whole matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.matrix.affine import in_scalar_form
from symbayes.algebra.matrix.entries import sized_entries
from symbayes.algebra.matrix.nodes import LogDet, MatrixScalar, Trace
from symbayes.algebra.matrix.numbers import Numbers, decimals, to_sympy
from symbayes.algebra.matrix.products import as_numbers, canonical
from symbayes.algebra.matrix.reading import as_matrix, dimensions, fitted, sizes_from
from symbayes.algebra.results import present
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, listing
from symbayes.distributions.matrix.evaluation import log_density_formula, vector_density_at
from symbayes.errors import DataError, ModelError
from symbayes.integration.binding import binder, check_parameters
from symbayes.integration.laws import Law
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.numeric.functions import formula_function, map_scalars, scalars_of
from symbayes.numeric.matrix_source import matrix_source
from symbayes.numeric.signature import flat, is_group, resolve, unpacked

_WHOLE = (MatrixScalar, sp.MatMul, sp.MatAdd, sp.Inverse, sp.Transpose, sp.Trace, sp.Determinant)


def needs_matrices(subject: Any, args: Any = ()) -> bool:
    """Whether a law or a formula is more than scalars in the entries of matrices, or only in their sizes."""
    if isinstance(subject, Law):
        return is_of_vectors(subject) or any(symbol.is_Matrix for symbol in subject.symbols)
    parts = [part for part in scalars_of(subject) if isinstance(part, sp.Basic)]
    if any(isinstance(part, sp.MatrixSymbol) or part.has(*_WHOLE) for part in parts):
        return True
    given = any(isinstance(arg, sp.MatrixSymbol) for arg in flat(args))
    return given and not any(part.has(sp.MatrixSymbol) for part in parts)


def _working_form(expr: Any) -> sp.Basic:
    """SymPy's own traces and determinants, written with the nodes that can be evaluated."""
    expr = sp.sympify(expr, strict=True)
    if expr.is_Matrix:
        return canonical(expr)
    expr = in_scalar_form(expr).replace(
        lambda node: isinstance(node, sp.log) and isinstance(node.args[0], sp.Determinant),
        lambda node: LogDet(node.args[0].arg),
    )
    expr = expr.replace(sp.Trace, lambda matrix: Trace(matrix, sp.Identity(matrix.rows)))
    return expr.replace(lambda node: isinstance(node, MatrixScalar), lambda node: node.func(*node.args))


class _Arguments:
    """The symbols that the user's arguments stand for."""

    def __init__(self, args: Any, needed: frozenset[sp.Basic]) -> None:
        self.shape = tuple(args) if is_group(args) else (args,)
        self.needed = needed | dimensions(needed)
        names = {symbol.name for symbol in self.needed}
        self.symbols = [
            arg if isinstance(arg, sp.MatrixSymbol) and arg.name not in names else resolve(arg, self.needed)
            for arg in flat(self.shape)
        ]
        if len(set(self.symbols)) < len(self.symbols):
            raise ModelError("A symbol is among the arguments twice.")
        given = frozenset().union(*map(free, self.symbols))
        if missing := needed - given - dimensions(self.symbols):
            raise ModelError(f"The formula depends on {listing(missing)}. Add that to the arguments.")

    def read(
        self, values: Sequence[Any], kept: Any = ()
    ) -> tuple[dict[sp.Basic, sp.Basic], dict[sp.Basic, Any]]:
        """The matrices and single numbers, at their binary values; and the arrays and whatever is `kept`."""
        known, arrays = {}, {}
        try:
            for symbol, value in zip(self.symbols, unpacked(self.shape, values), strict=True):
                if not symbol.is_Matrix and self.needed.isdisjoint(free(symbol)):
                    continue
                if symbol in kept or (not symbol.is_Matrix and np.ndim(value)):
                    arrays[symbol] = value
                elif symbol.is_Matrix:
                    known[symbol] = fitted(symbol, as_matrix(value, symbol, data=True))
                elif not np.isfinite(value := float(value)):
                    arrays[symbol] = value
                else:
                    known[symbol] = (
                        sp.Integer(int(value)) if value.is_integer() else to_sympy(decimals(value))
                    )
            return known | sizes_from(known), arrays
        except ModelError as error:
            raise DataError(str(error)) from None


class MatrixFunction:
    """Each call works the matrices out in long decimals, and compiles whatever scalars are left."""

    def __init__(self, args: Any, formula: Any, digits: int | None) -> None:
        self._formula, self._digits = map_scalars(_working_form, formula, sp.ImmutableMatrix), digits
        self._arguments = _Arguments(args, frozenset().union(*map(free, scalars_of(self._formula))))

    def __call__(self, *values: Any) -> Any:
        known, arrays = self._arguments.read(values)

        def value(expr: sp.Basic) -> Any:
            bound = substitute(expr, known)
            if bound.is_Matrix and self._digits is None and isinstance(numbers := as_numbers(bound), Numbers):
                return numbers.floats.copy()
            if bound.is_Number and self._digits is None:
                return float(bound)
            if needs_matrices(bound := present(bound) if bound.is_Matrix else _with_determinants(bound)):
                return _one_at_a_time(bound, arrays)
            return formula_function(list(arrays), bound, self._digits)(*arrays.values())

        return map_scalars(value, self._formula, np.array)


def _with_determinants(expr: sp.Basic) -> sp.Basic:
    return expr.replace(sp.Determinant, lambda matrix: sized_entries(canonical(matrix)).det())


def _one_at_a_time(expr: sp.Basic, arrays: dict[sp.Basic, Any]) -> np.ndarray:
    if not arrays:
        raise ModelError(f"{expr} cannot be compiled. Write it with sums, products, transposes and inverses.")
    function, points = MatrixFunction(list(arrays), expr, None), np.broadcast(*arrays.values(), 0)
    results = np.array([function(*point[:-1]) for point in points])
    return results.reshape(*points.shape, *results.shape[1:])


class MatrixDensityFunction:
    """A log density. `scalar` compiles that of scalar variables, once the matrices in it are known."""

    def __init__(self, args: Any, law: Law, digits: int | None, scalar: Callable[..., Any]) -> None:
        self._law, self._digits, self._scalar = law, digits, scalar
        self._arguments = _Arguments(args, law.symbols | {axis.key for axis in law.axes})

    def __call__(self, *values: Any) -> Any:
        variables = [axis.variable for axis in self._law.axes]
        known, arrays = self._arguments.read(values, variables)
        if any(np.ndim(arrays[key]) for key in arrays.keys() - variables):
            return self._for_each(values)
        if others := arrays.keys() - variables:
            raise ModelError(f"The density needs a finite value for {listing(others)}.")
        for variable in (each for each in variables if each.is_Matrix):
            shape = np.shape(arrays[variable])
            length = shape[0] if len(shape) == 2 and shape[1] == 1 else shape[-1] if shape else 1
            known |= {
                size: sp.Integer(length) for size in variable.shape if size.is_Symbol and size not in known
            }
        law = self._law.map(binder(known))
        check_parameters(law)
        point = {str(variable): arrays[variable] for variable in variables}
        if not is_of_vectors(law):
            return self._scalar(law, variables, self._digits)(*point.values())
        if self._digits is None:
            return vector_density_at(law, point, log=True)
        exact = {
            name: as_matrix(value, name, data=True) if np.ndim(value) else value
            for name, value in point.items()
        }
        return formula_function([], log_density_formula(law, exact), self._digits)()

    def _for_each(self, values: Sequence[Any]) -> np.ndarray:
        """Scalar arguments broadcast against each other, with one value of each matrix."""
        pairs = dict(zip(self._arguments.symbols, unpacked(self._arguments.shape, values), strict=True))
        scalars = [symbol for symbol in pairs if not symbol.is_Matrix]
        single = MatrixDensityFunction(list(pairs), self._law, self._digits, self._scalar)
        points = np.broadcast(*(pairs[symbol] for symbol in scalars), 0)
        results = np.array(
            [single(*(pairs | dict(zip(scalars, at, strict=False))).values()) for at in points]
        )
        return results.reshape(*points.shape, *results.shape[1:])


def source_with_matrices(args: Any, subject: Any) -> str:
    """The code does not test a density's support."""
    if not isinstance(subject, Law | sp.Basic):
        raise ModelError("Write the code for one matrix formula at a time.")
    expr = subject.log_density if isinstance(subject, Law) else _working_form(subject)
    arguments = _Arguments(args, free(expr))
    if any(map(is_group, arguments.shape)):
        raise ModelError("Beside matrices, give the arguments one by one, without groups.")
    return matrix_source(arguments.symbols, expr)
