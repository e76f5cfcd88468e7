"""The posterior of a function of several parameters, such as a difference or a ratio."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.symbols import by_name, free, stand_in_for
from symbayes.distributions import Density
from symbayes.inference.matrix.marginals import posterior_of
from symbayes.inference.predictive import average, future_law, predicted
from symbayes.inference.state import State
from symbayes.integration.laws import Atom
from symbayes.integration.matrix.parts import in_entries
from symbayes.notation import parse_expression


def posterior_of_any(state: State, wanted: tuple[Any, ...]) -> Density:
    """The posterior of parameters, or of one formula in them, which may be text."""
    wanted = tuple(_read(each, state) for each in wanted)
    if len(wanted) == 1 and isinstance(wanted[0], sp.Expr) and not wanted[0].is_Matrix:
        quantity = as_scalar(wanted[0])
        if len(_unknowns_in(quantity, state)) > 1:
            return _of_formula(state, Atom(stand_in_for(quantity), quantity))
    return posterior_of(state, wanted)


def _of_formula(state: State, formula: Atom) -> Density:
    if not formula.value.has(sp.MatrixSymbol):
        return predicted(state, future_law(state, Density.of(formula)))
    # A vector has entries only once the data have given it a length.
    whole = posterior_of(state, ())
    law, (value,) = in_entries(whole.law, formula.value)
    return whole._like(average(law, Atom(formula.variable, value), whole.facts))


def _read(wanted: Any, state: State) -> Any:
    """Text is a formula, unless it is a name."""
    names = [str(axis.variable) for axis in state.structure.axes]
    names += [label for labels in state.labels.values() for label in labels]
    if not isinstance(wanted, str) or wanted.isidentifier() or wanted in names:
        return wanted
    return parse_expression(wanted, by_name(state.structure.symbols))


def _unknowns_in(expr: sp.Basic, state: State) -> set[sp.Basic]:
    """The parameters, with each entry of an indexed one or of a vector counted by itself."""
    if {axis.key.name for axis in state.structure.axes}.isdisjoint(symbol.name for symbol in free(expr)):
        return set()
    return {expr} if expr.is_symbol else set().union(*(_unknowns_in(arg, state) for arg in expr.args))
