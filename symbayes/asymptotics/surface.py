"""A target with all its numbers in, as numeric functions of the coordinates."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from symbayes.algebra.substitution import Sequence, substitute
from symbayes.algebra.symbols import free, listing, stand_in
from symbayes.asymptotics.target import Target
from symbayes.asymptotics.terms import Array, Term
from symbayes.errors import DataError, NoClosedFormError
from symbayes.inference.joint import row_factor
from symbayes.inference.state import Observed
from symbayes.inference.statistics import columns_of
from symbayes.numeric.compiler import evaluate


@dataclass(frozen=True, eq=False)
class Surface:
    """The sum of some terms, on the box from `lower` to `upper`."""

    terms: tuple[Term, ...]
    lower: Array
    upper: Array

    @staticmethod
    def of(target: Target, terms: Iterable[Term]) -> Surface:
        # Past an end that moves with other coordinates, the terms themselves are undefined.
        ends = [
            side * np.inf if target.unknown(end) else _number(end, target)
            for axis in target.axes
            for side, end in zip((-1, 1), axis.support.ends, strict=True)
        ]
        return Surface(tuple(terms), *np.reshape(ends, (-1, 2)).T)

    @property
    def rows(self) -> int:
        return max(len(term.weights) for term in self.terms)

    def thinned(self, most: int) -> Surface:
        return replace(self, terms=tuple(term.thinned(most) for term in self.terms))

    def values(self, points: Array, *, guarded: bool = False) -> Array:
        """The sum at each row of `points`; -oo outside the box, and where it is undefined."""
        inside = ((points >= self.lower) & (points <= self.upper)).all(axis=1)
        values = np.full(len(points), -np.inf)
        if inside.any():
            with np.errstate(all="ignore"):
                values[inside] = sum(term.values(points[inside], guarded=guarded) for term in self.terms)
        return np.where(np.isnan(values), -np.inf, values)

    def derivatives(self, point: Array, *orders: int) -> list[Array]:
        tensors = [np.zeros((len(point),) * order) for order in orders]
        with np.errstate(all="ignore"):
            for term in self.terms:
                term.add_derivatives(point, tensors)
        return tensors

    def expansion(self, point: Array) -> tuple[float, Array, Array]:
        value, gradient, hessian = self.derivatives(point, 0, 1, 2)
        return float(value), gradient, hessian


def require_numbers(expr: sp.Basic, target: Target, columns: Iterable[sp.Basic] = ()) -> None:
    """Refuse a numeric search while a symbol has no value."""
    if unknown := free(expr) - {*target.symbols, *columns}:
        raise NoClosedFormError(
            f"The maximum of the {target.noun} over {listing(target.variables)} has no closed form. "
            f"Observe data, and give values to every other symbol: {listing(unknown)}."
        )


def _number(expr: sp.Expr, target: Target) -> float:
    require_numbers(expr, target)
    return evaluate(expr)


def plain_term(expr: sp.Expr, target: Target) -> Term:
    require_numbers(expr, target)
    return Term.of(expr, target.symbols)


class Surfaces:
    """A target's numeric functions. They leave out the `constant` of a sample known by its statistics."""

    def __init__(self, target: Target) -> None:
        state = target.state
        tabled = [k for k, data in enumerate(state.observed or ()) if data.tables and not data.reported]
        by_rows = {k: term for k in tabled if target.tangled and (term := _row_term(target, k)) is not None}
        others = tuple(Observed() if k in by_rows else data for k, data in enumerate(state.observed or ()))
        self._rest = replace(target, state=replace(state, observed=others)) if by_rows else target
        rest = [plain_term(self._rest.likelihood, target)] * (self._rest.likelihood != 0 or not by_rows)
        self.likelihood = Surface.of(target, [*by_rows.values(), *rest])
        priors = [plain_term(target.prior, target)] * target.with_prior
        self.whole = Surface.of(target, [*self.likelihood.terms, *priors])

    @property
    def constant(self) -> sp.Expr:
        return self._rest.constant


def observation_terms(target: Target) -> list[Term]:
    """The log likelihood with a row for each observation, those known only in part included."""
    state, terms = target.state, []
    for place in (k for k, here in enumerate(state.present) if here):
        if (term := _row_term(target, place)) is None:
            raise DataError("This needs the observations themselves, as a flat list of rows.")
        terms.append(term)
    for log, weight in target.events:
        terms.append(replace(plain_term(log, target), weights=np.array([_number(weight, target)])))
    return terms


def _row_term(target: Target, place: int) -> Term | None:
    """One sample, unless its rows are not those of a flat table."""
    state, structure = target.state, target.state.valued
    sample = structure.samples[place]
    row = target.plain(row_factor(structure, sample).log)
    if not sample.limits:
        return plain_term(state.bind(row), target)
    data = state.observed[place] if state.observed else Observed()
    columns: dict[sp.Expr, Array] = {}
    for entry, name in columns_of(structure, sample).items():
        if (data.tables or data.reported) and name.name in data.rows.names:
            columns[entry] = data.rows.column(name.name).astype(float, copy=False)
        elif isinstance(given := state.values.get(entry.base), Sequence) and len(sample.limits) == 1:
            columns[entry] = np.array([_number(value, target) for value in given.values])
    if not columns or not columns.keys() >= row.atoms(sp.Indexed):
        return None
    size, (index, first, _) = len(next(iter(columns.values()))), sample.limits[0]
    names = {entry: stand_in(str(entry)) for entry in columns}
    row = state.sized(substitute(row, names))
    named = {names[entry]: column for entry, column in columns.items()}
    if index in free(row):
        named[index] = np.arange(size) + float(first)
    require_numbers(row, target, named)
    weights = data.rows.weights if data.tables else None
    if weights is None:
        return Term.of(row, target.symbols, named, np.ones(size))
    counted = weights != 0
    named = {name: column[counted] for name, column in named.items()}
    return Term.of(row, target.symbols, named, weights[counted].astype(float))
