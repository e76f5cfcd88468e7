"""Formulas as functions of the arguments that a user names, data arrays included."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.substitution import Sequence, substitute
from symbayes.algebra.symbols import free
from symbayes.errors import ModelError
from symbayes.numeric.compiler import Compiled, program
from symbayes.numeric.integrals import Quadrature, Series
from symbayes.numeric.lowering import is_log_like
from symbayes.numeric.opaque import Opaque
from symbayes.numeric.signature import Signature, signature

_NUMERIC = MappingProxyType({sp.Integral: Quadrature, sp.Sum: Series})


def as_formula(value: Any) -> Any:
    """A scalar formula, or a matrix, tuple, list or mapping of them, in SymPy's terms."""
    if isinstance(value, Mapping):
        return {key: as_formula(part) for key, part in value.items()}
    if isinstance(value, list | tuple | sp.Tuple):
        return (list if isinstance(value, list) else tuple)(map(as_formula, value))
    try:
        expr = sp.sympify(value, strict=True)
    except sp.SympifyError:
        raise ModelError(
            f"Expected a SymPy expression or a density, but got a {type(value).__name__}."
        ) from None
    expr = expr.xreplace({index: index.label for index in expr.atoms(sp.Idx)})
    return expr.replace(_needs_quadrature, lambda node: _NUMERIC[type(node)](*node.args))


def _needs_quadrature(node: sp.Basic) -> bool:
    if type(node) is sp.Sum:
        return any(end.is_infinite for limit in node.limits for end in limit[1:])
    return type(node) is sp.Integral and all(len(limit) == 3 for limit in node.limits)


def map_scalars(change: Callable[[Any], Any], formula: Any, matrix: Callable[[list[list[Any]]], Any]) -> Any:
    """The structure of `formula`, with each scalar changed and each matrix built from its rows."""
    if isinstance(formula, dict):
        return {key: map_scalars(change, part, matrix) for key, part in formula.items()}
    if isinstance(formula, list | tuple):
        return type(formula)(map_scalars(change, part, matrix) for part in formula)
    if isinstance(formula, sp.MatrixBase):
        return matrix([[change(entry) for entry in row] for row in formula.tolist()])
    return change(formula)


def scalars_of(formula: Any) -> list[sp.Basic]:
    found: list[sp.Basic] = []
    map_scalars(found.append, formula, list)
    return found


def _exact(values: Any) -> Any:
    if isinstance(values, list):
        return tuple(map(_exact, values))
    return sp.Rational(values) if np.isfinite(values) else sp.Float(values)


class _DataWrittenIn:
    """Integrals and roots take only scalars. Where they read data, each call writes the data in."""

    def __init__(self, arguments: Signature, expr: sp.Basic, relative: bool, digits: int | None) -> None:
        self._arguments, self._expr, self._options = arguments, expr, (relative, digits)

    def __call__(self, *values: Any) -> Any:
        inputs, tables = self._arguments.inputs, dict(self._arguments.tables)
        known = {
            base: Sequence(_exact(values[slot].nested()), origins[0])
            for base, (slot, origins) in tables.items()
        }
        limits = {limit for node in self._expr.atoms(sp.Sum, sp.Product) for limit in node.limits}
        for symbol, value in zip(inputs, values, strict=True):
            if symbol not in known and np.ndim(value) == 0 and any(symbol in free(limit) for limit in limits):
                known[symbol] = _exact(value)
        expr = substitute(_as_sums(self._expr), known)
        return Compiled(program(inputs, expr, self._arguments.tables), *self._options)(*values)


def _as_sums(expr: sp.Basic) -> sp.Basic:
    return expr.replace(sp.Product, lambda factor, *limits: sp.exp(sp.Sum(sp.log(factor), *limits)))


def _opaque_parts(expr: sp.Basic) -> Iterator[sp.Basic]:
    return (node for node in sp.preorder_traversal(expr) if isinstance(node, Opaque))


def compile_scalar(
    arguments: Signature, expr: sp.Basic, digits: int | None, relative: bool | None = None
) -> Callable[..., Any]:
    """A function of the bound arguments. By default the tolerance is relative, unless `expr` is a log."""
    expr = arguments.rewrite(expr)
    relative = not is_log_like(expr) if relative is None else relative
    data = dict(arguments.tables).keys()
    if data and any(data & free(node) for node in _opaque_parts(expr)):
        return _DataWrittenIn(arguments, expr, relative, digits)
    return Compiled(program(arguments.inputs, expr, arguments.tables), relative, digits)


def _stacked(rows: list[list[Any]]) -> np.ndarray:
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


class _Function:
    def __init__(self, arguments: Signature, formula: Any, digits: int | None) -> None:
        self._arguments, self._formula = arguments, formula
        self._parts = {expr: compile_scalar(arguments, expr, digits) for expr in scalars_of(formula)}

    def __call__(self, *values: Any) -> Any:
        inputs = self._arguments.bind(values)
        results = {expr: part(*inputs) for expr, part in self._parts.items()}
        return map_scalars(results.__getitem__, self._formula, _stacked)


def formula_function(args: Any, formula: Any, digits: int | None = None) -> Callable[..., Any]:
    """The function that `sb.lambdify` gives for anything but a density."""
    formula = as_formula(formula)
    arguments = signature(args, scalars := scalars_of(formula))
    if arguments.is_plain and scalars == [formula]:
        return compile_scalar(arguments, formula, digits)
    return _Function(arguments, formula, digits)
