"""The density of vectors and matrices at a point, or at many."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.entries import entries
from symbayes.algebra.matrix.reading import as_matrix, sizes_from
from symbayes.algebra.results import exponentiate, merge_logs, present
from symbayes.algebra.substitution import substitute
from symbayes.algebra.support import Axis
from symbayes.algebra.symbols import listing
from symbayes.errors import DataError, ModelError
from symbayes.integration.binding import broken
from symbayes.integration.laws import Chain, Law
from symbayes.integration.matrix.laws import TOTAL_SLACK, MatrixMember
from symbayes.numeric.matrices import Stacked


def _is_symbolic(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_symbolic, value))
    return isinstance(value, sp.Basic | sp.MatrixBase | str)


def _by_axis(law: Law, point: Any) -> dict[Axis, Any]:
    """A value for each axis, from a mapping by name, or from the value of the one vector."""
    if not isinstance(point, Mapping):
        vectors = (part.variable for part in law.walk() if isinstance(part, MatrixMember))
        point = {next(vectors, law.axes[0].variable): point}
    given = {}
    for key, value in point.items():
        if not isinstance(key, tuple | sp.Tuple):
            given[str(key)] = value
            continue
        if _is_symbolic(value):
            parts = list(entries(as_matrix(value, "The point")))
        else:
            parts = list(np.moveaxis(_columns(value, len(key), key)[..., 0], -1, 0))
        if len(parts) != len(key):
            raise DataError(f"A value of {key} has {len(key)} entries.")
        given |= dict(zip(map(str, key), parts, strict=True))
    if given.keys() != {str(axis.variable) for axis in law.axes}:
        names = listing(axis.variable for axis in law.axes)
        raise ModelError(f"The point must give {names}, but gives {listing(given)}.")
    return {axis: given[str(axis.variable)] for axis in law.axes}


def _floats(value: Any) -> np.ndarray:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise DataError("A point is an array of numbers, with rows of equal length.") from None


def _columns(value: Any, size: int, name: object) -> np.ndarray:
    """One column, or many whose entries lie along the last axis."""
    array = _floats(value)
    if array.shape == (size, 1):
        return array
    if array.shape[-1:] != (size,):
        raise DataError(f"A value of {name} has {size} entries, but this has the shape {array.shape}.")
    return array[..., None]


def _array(axis: Axis, value: Any) -> np.ndarray:
    variable = axis.variable
    if not variable.is_Matrix:
        return _floats(value)
    if getattr(axis.support, "kind", None) != "definite":
        return _columns(value, int(variable.rows), variable)
    if (array := _floats(value)).shape[-2:] != variable.shape:
        raise DataError(f"A value of {variable} is {variable.rows} by {variable.cols}, not {array.shape}.")
    return array


def _membership(law: Law) -> list[Condition]:
    ties = [tie for part in law.walk() if isinstance(part, MatrixMember) for tie in part.ties]
    ranges = [each for axis in law.axes for each in axis.support.conditions(axis.variable)]
    return ranges + [replace(tie, gap=tie.gap + TOTAL_SLACK) for tie in ties]


def _log_form(law: Law) -> sp.Expr:
    return sp.Add(*map(_log_form, law.factors)) if isinstance(law, Chain) else law.log_form


def _in_floats(law: Law, values: dict[Axis, Any]) -> Any:
    given = {axis.variable: _array(axis, value) for axis, value in values.items()}
    for axis in (axis for axis in values if axis.symbol != axis.variable):
        back = axis.chart.inverse().at(plain := sp.Dummy(), Axis(plain, axis.support).facts)
        given[axis.symbol] = Stacked({plain: given[axis.variable]}).scalar(back)
    inside: Any = np.True_
    unknown: Any = np.False_
    for condition in _membership(law):
        gap = Stacked(given).scalar(condition.gap, relative=False)
        inside = inside & (gap > 0 if condition.strict else gap >= 0)
    for axis in values:
        array, own = given[axis.variable], (-1, -2) * axis.variable.is_Matrix
        unknown = unknown | np.isnan(array).any(axis=own)
        inside = inside & (
            np.isfinite(array) & ((array == np.floor(array)) | (not axis.support.discrete))
        ).all(own)
    for axis in (axis for axis in values if getattr(axis.support, "kind", None) == "definite"):
        given[axis.variable] = np.where(
            inside[..., None, None], given[axis.variable], np.eye(axis.variable.rows)
        )
    with np.errstate(all="ignore"):
        log = Stacked(given).scalar(_log_form(law), relative=False)
    return np.where(unknown, np.nan, np.where(inside, log, -np.inf))


def log_density_formula(law: Law, point: Any) -> sp.Expr:
    """At one point, in the working form."""
    values = _by_axis(law, point)
    mapping: dict[sp.Basic, sp.Basic] = {}
    whole = True
    for axis, value in values.items():
        if axis.variable.is_Matrix:
            named = isinstance(value, str)
            point = (
                sp.MatrixSymbol(as_scalar(value).name, *axis.variable.shape)
                if named
                else as_matrix(value, "The point")
            )
            numbers = [] if point.has(sp.MatrixSymbol) or not axis.support.discrete else list(entries(point))
        else:
            numbers = [point := as_scalar(value)]
            mapping[axis.symbol] = axis.chart.inverse().at(point, law.facts)
        mapping[axis.variable] = point
        whole &= not axis.support.discrete or all(each.is_integer is not False for each in numbers)
    mapping |= sizes_from(mapping)
    if not whole or broken(Condition(substitute(c.gap, mapping), c.strict) for c in _membership(law)):
        return -sp.oo
    return substitute(_log_form(law), mapping)


def vector_density_at(law: Law, point: Any, *, log: bool) -> Any:
    """Floats for Python or NumPy numbers when nothing is free; else a formula that holds on the support."""
    values = _by_axis(law, point)
    if law.symbols or any(map(_is_symbolic, values.values())):
        formula = log_density_formula(law, point)
        return present(merge_logs(formula) if log else exponentiate(formula))
    result = _in_floats(law, values)
    with np.errstate(over="ignore"):
        result = result if log else np.exp(result)
    return result if result.ndim else float(result)
